"""Figures that others have published."""

# The length of a list, the best published recall that we found, and its model.
RECORDS = {
    "Gowalla": (20, 0.1941, "ChebyCF"),
    "Yelp2018": (20, 0.0749, "EGCF"),
    "YelpGBSR": (20, 0.1323, "SGIL"),
    "DoubanBook": (20, 0.1809, "SGIL"),
    "DBbook": (50, 0.4642, "CIKGRec"),
}
