"""Public data sets, and generated data with planted structure."""

import graphrec.pyg  # noqa: F401
from graphrec.datasets.base import PublicDataset
from graphrec.datasets.generator import Tables, generate
from graphrec.datasets.public import (
    AmazonMusic,
    AmazonToys,
    BookCrossing,
    Ciao,
    CiaoDVD,
    CiaoEATNN,
    Delicious,
    Epinions,
    FilmTrust,
    Gowalla,
    LastFM,
    LastFMCGAT,
    LastFMDeepCF,
    MovieLens1M,
    MovieLens1MKG,
    MovieLens100K,
    MovieLens100KKG,
    MovieLens100KU1,
)

__all__ = [
    "AmazonMusic",
    "AmazonToys",
    "BookCrossing",
    "Ciao",
    "CiaoDVD",
    "CiaoEATNN",
    "Delicious",
    "Epinions",
    "FilmTrust",
    "Gowalla",
    "LastFM",
    "LastFMCGAT",
    "LastFMDeepCF",
    "MovieLens1M",
    "MovieLens1MKG",
    "MovieLens100K",
    "MovieLens100KKG",
    "MovieLens100KU1",
    "PublicDataset",
    "Tables",
    "generate",
]
