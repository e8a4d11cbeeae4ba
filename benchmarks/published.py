"""Figures that others have published."""

from typing import NamedTuple


class Record(NamedTuple):
    """The best that we found on a split, for lists of ``k``."""

    k: int
    recall: float
    ndcg: float
    model: str


RECORDS = {
    "Gowalla": Record(20, 0.1941, 0.1616, "ChebyCF"),
    "Yelp2018": Record(20, 0.0749, 0.0619, "EGCF"),
    "YelpGBSR": Record(20, 0.1323, 0.0787, "SGIL"),
    "DoubanBook": Record(20, 0.1809, 0.1627, "SGIL"),
    "DBbook": Record(50, 0.4642, 0.2494, "CIKGRec"),
    "AmazonBeauty": Record(10, 0.1008, 0.0611, "BSARec"),
    "MovieLens1MSequences": Record(10, 0.3207, 0.1858, "SASRec+"),
}
