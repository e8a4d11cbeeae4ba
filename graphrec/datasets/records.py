"""The public splits on which today's records are set. None of them may be redistributed."""

from typing import ClassVar

import pandas as pd

from graphrec.data.interactions import parse_adjacency
from graphrec.datasets.base import PublicDataset, github
from graphrec.datasets.public import MOVIELENS_TERMS
from graphrec.tables import Source, TextFile

_LIGHT_GCN = "gusye1234/LightGCN-PyTorch/947ca2b/data"


class _Lists(PublicDataset):
    """Each line of a file is an id, and then the ids that belong to it."""

    def interactions(self) -> list[Source]:
        return [self.pairs(pattern) for pattern in self.parts]

    def pairs(self, pattern: str, first: str = "user", second: str = "item") -> pd.DataFrame:
        """A file's lists as a table of two columns, in the file's order."""
        owners, members, *_ = parse_adjacency(TextFile(self.find(pattern)).text(), pattern)
        return pd.DataFrame({first: owners.raw(), second: members.raw()})


class Gowalla(_Lists):
    """LightGCN's training and test parts of Gowalla: 1,027,370 check-ins."""

    parts = ("gowalla/train.txt*", "gowalla/test.txt")
    downloads = github("gowalla", f"{_LIGHT_GCN}/gowalla", "train.txt", "test.txt")
    terms = "None stated. Cite Cho, Myers and Leskovec, KDD 2011, and Wang et al., SIGIR 2019."


class Yelp2018(_Lists):
    """LightGCN's training and test parts of Yelp: 1,561,406 reviews."""

    parts = ("yelp2018/train.txt*", "yelp2018/test.txt")
    downloads = github("yelp2018", f"{_LIGHT_GCN}/yelp2018", "train.txt", "test.txt")
    terms = "Those of the Yelp Dataset Challenge 2018. The split is by He et al., SIGIR 2020."


class DBbook(_Lists):
    """CIKGRec's training and test parts of DBbook2014: 65,961 likes, and 134,223 triples."""

    parts = ("dbbook2014-kg/train.txt", "dbbook2014-kg/test.txt")
    tables = {"knowledge": "dbbook2014-kg/kg_final.txt", "links": "same_id"}
    downloads = github(
        "dbbook2014-kg",
        "laowangzi/CIKGRec/4cd310f/data/dbbook2014",
        *(f"{name}.txt" for name in ("train", "test", "kg_final")),
    )
    terms = "DBpedia's triples are under CC BY-SA. The split is by Hu et al., AAAI 2025."


class _GBSR(_Lists):
    terms = "None stated. Cite Yang et al., KDD 2024."

    def __init_subclass__(cls, folder: str) -> None:
        cls.parts = (f"{folder}/train.txt*", f"{folder}/test.txt")
        cls.tables = {"trust": f"{folder}/trust.txt*"}

    def side_tables(self) -> dict[str, Source]:
        return {"trust": self.pairs(self.tables["trust"], "truster", "trustee")}


class DoubanBook(_GBSR, folder="douban-book-gbsr"):
    """GBSR's training and test parts of Douban: 598,420 likes of books, with friends.

    Its publisher (``yimutianyang/KDD24-GBSR`` on GitHub) has only NumPy files. Write them as
    ``train.txt``, ``test.txt`` and ``trust.txt``: on each line a user, then their items or friends.
    """


class YelpGBSR(_GBSR, folder="yelp-gbsr"):
    """GBSR's training and test parts of Yelp: 450,884 reviews, with friends.

    Make its files as for :class:`DoubanBook`.
    """


class _Sequences(_Lists):
    """Each user's last item is the test part, and the one before it the validation part."""

    reading = {"ordered": True}

    def events(self) -> pd.DataFrame:
        """Every row, with each user's oldest first."""
        return self.pairs(self.parts[0])

    def interactions(self) -> list[Source]:
        events = self.events()
        later = events.groupby("user").cumcount(ascending=False)
        return [events[later > 1], events[later == 1], events[later == 0]]


class MovieLens1MSequences(_Sequences):
    """SASRec's MovieLens 1M in three parts: 999,611 films in the order of watching, with no times.

    Write ``data/ml-1m.txt`` of ``kang205/SASRec`` on GitHub as one line for each user.
    """

    parts = ("ml-1m-seq/sequences.txt*",)
    terms = f"{MOVIELENS_TERMS} This version is by Kang and McAuley, ICDM 2018."


class AmazonBeauty(_Sequences):
    """S3-Rec's Amazon Beauty in three parts: 198,502 dated reviews, with brands and categories.

    ``sequences.txt`` is ``data/Beauty.txt`` of ``RUCAIBox/CIKM2020-S3Rec`` on GitHub. Write its
    items' attributes, and the Unix time of each review, in the same layout.
    """

    parts = ("amazon-beauty/sequences.txt",)
    terms = "None stated. Cite McAuley et al., SIGIR 2015, and Zhou et al., CIKM 2020."

    def events(self) -> pd.DataFrame:
        times = self.pairs("amazon-beauty/times.txt*", second="time").time
        return super().events().assign(time=times)

    def side_tables(self) -> dict[str, Source]:
        return {"items": self.pairs("amazon-beauty/attributes.txt", "item", "attribute")}


class CiteULike(PublicDataset):
    """citeulike-t in two parts: 134,860 saved articles, with each article's words as entities.

    The test part holds the articles whose id is divisible by 5, so all of them are cold.
    """

    parts = ("citeulike-t/users.dat",)
    downloads = github(
        "citeulike-t", "js05212/citeulike-t/4f103c6", "users.dat", "mult.dat", "vocabulary.dat"
    )
    terms = "None stated. Cite Wang, Chen and Li, IJCAI 2013."

    def interactions(self) -> list[Source]:
        saved = self._counted(self.parts[0]).rename_axis("user").reset_index(name="item")
        return [saved[saved.item % 5 > 0], saved[saved.item % 5 == 0]]

    def side_tables(self) -> dict[str, Source]:
        words = pd.Series(self._lines("citeulike-t/vocabulary.dat"))
        used = self._counted("citeulike-t/mult.dat*").map(words)
        facts = pd.DataFrame({"head": used.index, "relation": "word", "tail": "word=" + used})
        return {"knowledge": facts, "links": "same_id"}

    def _lines(self, pattern: str) -> list[str]:
        return TextFile(self.find(pattern)).text().splitlines()

    def _counted(self, pattern: str) -> pd.Series:
        """Ids by the number of their line, which starts with their count."""
        cells = pd.Series(self._lines(pattern)).str.split().str[1:].explode().dropna()
        return cells.str.partition(":")[0].astype(int)


class Tmall(_Lists):
    """HGIB's training and test purchases on Tmall: 107,629 in all.

    ``pairs(Tmall.views)`` and ``pairs(Tmall.carts)`` give the training period's other events.
    Write each file of ``data/taobao`` in ``zhy99426/HGIB`` on GitHub as one line for each user.
    """

    parts = ("tmall/buy.txt", "tmall/test.txt")
    views: ClassVar = "tmall/view.txt*"
    carts: ClassVar = "tmall/cart.txt"
    terms = "None stated. Cite Cheng et al., WWW 2023, and Zhang et al., RecSys 2025."
