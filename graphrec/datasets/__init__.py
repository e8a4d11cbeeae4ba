"""Public data sets, and generated data with planted structure."""

from graphrec.datasets.generator import Tables, generate
from graphrec.datasets.public import CiaoDVD, FilmTrust, MovieLens1M, MovieLens100K, PublicDataset

__all__ = [
    "CiaoDVD",
    "FilmTrust",
    "MovieLens1M",
    "MovieLens100K",
    "PublicDataset",
    "Tables",
    "generate",
]
