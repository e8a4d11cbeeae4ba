"""The public data sets of the five papers. None of them may be redistributed."""

from pathlib import Path
from typing import ClassVar

from graphrec.datasets.base import Download, PublicDataset, github

_LIBREC = "https://guoguibing.github.io/librec/datasets"
_GROUPLENS = "https://files.grouplens.org/datasets"
_TANG = "https://www.cse.msu.edu/~tangjili/datasetcode"

MOVIELENS_TERMS = "For research, citing Harper and Konstan, ACM TiiS 2015. No commercial use."
_HETREC_TERMS = "Not for commercial use. Cite Cantador, Brusilovsky and Kuflik, HetRec 2011."
_TANG_TERMS = "None stated. Cite Tang, Gao and Liu, WSDM 2012."


class FilmTrust(PublicDataset):
    """35,494 film ratings from 0.5 to 4, and 1,853 trust edges."""

    parts, tables = ("filmtrust/ratings.txt",), {"trust": "filmtrust/trust.txt"}
    downloads = (
        Download("filmtrust", f"{_LIBREC}/filmtrust.zip", "24d6b69f59a2a7d77226e43310066bb1"),
    )
    terms = "For research, citing Guo, Zhang and Yorke-Smith, IJCAI 2013."


class CiaoDVD(PublicDataset):
    """72,665 dated film ratings from 1 to 5, and 40,133 trust edges."""

    parts, tables = ("ciaodvd/movie-ratings.txt",), {"trust": "ciaodvd/trusts.txt"}
    reading = {"columns": {"rating": 4, "time": 5}}
    downloads = (Download("ciaodvd", f"{_LIBREC}/CiaoDVD.zip", "43a39e068e3fc494a7f7f7581293e2c2"),)
    terms = "For research, citing Guo, Zhang, Thalmann and Yorke-Smith, ASONAM 2014."


class Ciao(PublicDataset):
    """284,086 timed product ratings, and 111,781 trust edges."""

    parts, tables = ("ciao/rating_with_timestamp.mat",), {"trust": "ciao/trustnetwork.mat"}
    reading = {"columns": {"rating": 3, "time": 5}}
    downloads = (
        Download("ciao", f"{_TANG}/ciao_with_rating_timestamp.zip"),
        Download("ciao", f"{_TANG}/ciao.zip"),  # only if the first has no trust file
    )
    terms = _TANG_TERMS


class CiaoEATNN(PublicDataset):
    """EATNN's training, validation and test parts of Ciao: 147,995 likes, with trust."""

    parts = tuple(f"ciao-eatnn/{part}.csv" for part in ("train", "valid", "test"))
    tables = {"trust": "ciao-eatnn/trust.csv"}
    reading = {"columns": {"weight": None}}
    downloads = github(
        "ciao-eatnn",
        "chenchongthu/EATNN/4f8b539/data/ciao",
        *(f"{name}.csv" for name in ("trust", "train", "valid", "test")),
    )
    terms = f"{_TANG_TERMS} The split is by Chen et al., SIGIR 2019."


class Epinions(PublicDataset):
    """Product ratings from 1 to 5, and 355,754 trust edges."""

    parts, tables = ("epinions/rating.mat",), {"trust": "epinions/trustnetwork.mat"}
    reading = {"columns": {"rating": 3, "weight": None}}
    downloads = (Download("epinions", f"{_TANG}/epinions.zip"),)
    terms = _TANG_TERMS


class Delicious(PublicDataset):
    """SAMN's training, validation and test parts of Delicious: 8,390 bookmarks, with contacts."""

    parts = tuple(f"delicious-samn/{part}.csv" for part in ("train", "valid", "test"))
    tables = {"trust": "delicious-samn/trust.csv"}
    reading = {"columns": {"weight": None}}
    downloads = github(
        "delicious-samn",
        "chenchongthu/SAMN/21ff299/data/delicious",
        *(f"{name}.csv" for name in ("trust", "train", "valid", "test")),
    )
    terms = f"{_HETREC_TERMS} The split is by Chen et al., WSDM 2019."


class MovieLens100K(PublicDataset):
    """100,000 timed film ratings from 1 to 5."""

    parts: ClassVar[tuple[str, ...]] = ("ml-100k/u.data",)
    downloads: ClassVar[tuple[Download, ...]] = (
        Download(
            "ml-100k", f"{_GROUPLENS}/movielens/ml-100k.zip", "0e33842e24a9c977be4e0107933c0723"
        ),
    )
    terms = MOVIELENS_TERMS


class MovieLens100KU1(MovieLens100K):
    """The training and test parts ``u1`` of MovieLens 100K."""

    parts = ("ml-100k/u1.base", "ml-100k/u1.test")


class MovieLens100KKG(MovieLens100KU1):
    """The parts ``u1`` with 91,631 Freebase triples, as RecBole publishes them."""

    tables = {
        "knowledge": "ml-100k-recbole/ml-100k.kg*",
        "links": "ml-100k-recbole/ml-100k.link",
    }
    downloads = MovieLens100K.downloads + github(
        "ml-100k-recbole", "RUCAIBox/RecBole/7b02be5/dataset/ml-100k", "ml-100k.kg", "ml-100k.link"
    )
    terms = f"{MOVIELENS_TERMS} The links are by Zhao et al., Data Intelligence 2019."


class MovieLens1M(PublicDataset):
    """1,000,209 film ratings from 1 to 5."""

    parts = ("ml-1m/ratings*.dat*",)
    downloads: ClassVar[tuple[Download, ...]] = (
        Download("ml-1m", f"{_GROUPLENS}/movielens/ml-1m.zip", "c4d9eecfca2ab87c1945afe126590906"),
    )
    terms = MOVIELENS_TERMS


class MovieLens1MKG(MovieLens1M):
    """MovieLens 1M with MKR's 20,782 triples about 2,347 of its films."""

    tables = {
        "knowledge": "ml-1m-kg/kg.txt",
        "links": "ml-1m-kg/item_index2entity_id.txt",
    }
    downloads = MovieLens1M.downloads + github(
        "ml-1m-kg", "hwwang55/MKR/d6bb77c/data/movie", "kg.txt", "item_index2entity_id.txt"
    )
    terms = f"{MOVIELENS_TERMS} The graph is by Wang et al., WWW 2019."


class LastFM(PublicDataset):
    """92,834 play counts of artists, and 12,717 pairs of friends (HetRec 2011)."""

    parts = ("lastfm-hetrec/user_artists.dat",)
    tables = {"trust": "lastfm-hetrec/user_friends.dat"}
    downloads = (
        Download(
            "lastfm-hetrec",
            f"{_GROUPLENS}/hetrec2011/hetrec2011-lastfm-2k.zip",
            "296d61afe4e8632b173fc2dd3be20ce2",
        ),
    )
    terms = _HETREC_TERMS


class LastFMCGAT(PublicDataset):
    """CGAT's training, validation and test parts of Last.FM, with 15,518 triples.

    Its publisher (``stephenliu0423/CGAT`` on GitHub) has only NumPy arrays. Write each part's
    distinct pairs of user and liked item as text, and KGCN's numbered triples likewise.
    """

    parts = tuple(f"lastfm-cgat/{part}.txt" for part in ("train", "valid", "test"))
    tables = {"knowledge": "lastfm-kg/kg_final.txt", "links": "same_id"}
    terms = f"{_HETREC_TERMS} The graph is by Wang et al., WWW 2019."


class BookCrossing(PublicDataset):
    """69,873 likes of books, as many sampled 0s, and 151,500 triples.

    The files are what the preprocessing script of ``hwwang55/RippleNet`` on GitHub writes.
    """

    parts = ("book-crossing-kg/ratings_final.txt",)
    tables = {"knowledge": "book-crossing-kg/kg_final.txt", "links": "same_id"}
    terms = "None stated. Cite Ziegler et al., WWW 2005, and Wang et al., CIKM 2018."


class _DeepCF(PublicDataset):
    """A training part, and a test part of one item for each user."""

    reading = {"columns": {"rating": None, "weight": None}}
    terms = "None stated. Cite Deng et al., AAAI 2019."

    def __init_subclass__(cls, stem: str) -> None:
        names = [f"{stem}.{end}" for end in ("train.rating", "test.rating", "test.negative")]
        cls.parts = tuple(f"deepcf/{name}" for name in names[:2])
        cls.downloads = github("deepcf", "familyld/DeepCF/0d91a5d/Data", *names)

    @property
    def candidates(self) -> Path:
        """The 99 published negatives of each user, for ``evaluate(candidates=)``."""
        return self.find(self.parts[1].replace("rating", "negative"))


class AmazonMusic(_DeepCF, stem="AMusic"):
    """DeepCF's split of 46,087 reviews of music."""


class AmazonToys(_DeepCF, stem="AToy"):
    """DeepCF's split of 84,642 reviews of toys."""


class LastFMDeepCF(_DeepCF, stem="lastfm"):
    """DeepCF's split of 69,149 artists listened to."""
