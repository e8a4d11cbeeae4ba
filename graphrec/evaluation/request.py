"""From a caller's wishes to a protocol."""

import re
from collections.abc import Sequence
from numbers import Integral

import pandas as pd
from torch_geometric.data import HeteroData

from graphrec.data import RATES, Ids
from graphrec.data.candidates import read_candidates
from graphrec.data.events import merge_repeats
from graphrec.data.likes import select_likes, without_zeros
from graphrec.data.schema import checked
from graphrec.errors import InputError, require_count
from graphrec.evaluation.ranking import RANKING_METRICS, RankingProtocol
from graphrec.evaluation.rating import RATING_METRICS, RatingProtocol
from graphrec.evaluation.result import Evaluation
from graphrec.serving import Recommender
from graphrec.serving.record import Training
from graphrec.tables import Source
from graphrec.torch_state import usual_defaults

_USUAL_RANKING_METRICS = ("precision", "recall", "hr", "ndcg", "map", "mrr", "coverage")


@usual_defaults()
def evaluate(
    recommender: Recommender,
    test: HeteroData,
    *,
    k: int | Sequence[int] | None = None,
    metrics: str | Sequence[str] | None = None,
    candidates: Source | None = None,
    exclude_seen: bool = True,
) -> Evaluation:
    """Measure a recommender on held-out interactions, which are matched to it by raw id.

    No test row is dropped: unknown users and items get their fallback scores.

    Args:
        recommender: What ``fit`` or ``load`` returned.
        test: A graph of the held-out interactions, such as the last part of ``split``.
        k: The cut-off of ranking metrics, or several. By default 10.
        metrics: Names such as ``"rmse"``, ``"ndcg"`` or ``"recall@20"``. By default those of the
            recommender's task, and the ranking ones too if ``k`` or ``candidates`` is given.
        candidates: A table of user and item. Each user's test items are ranked among these, seen
            or not, in place of all items.
        exclude_seen: Whether training and validation items are left out of a full ranking.

    Returns:
        An :class:`Evaluation`: the figures by name, with their ``counts`` and ``per_user`` values.
    """
    test = merge_repeats(checked(test))
    catalogue = recommender.catalogue
    require_match(catalogue.users, test, "test")
    if metrics is None:
        rates = recommender.task == "rating"
        ranks = not rates or k is not None or candidates is not None
        metrics = RATING_METRICS * rates + _USUAL_RANKING_METRICS * ranks
    errors, cuts = parse_metrics(metrics, 10 if k is None else k)

    results = []
    if errors and recommender.task != "rating":
        raise InputError(f"{errors[0]} needs predicted ratings, and this model was fitted to rank")
    if errors:
        rated = without_zeros(test) if recommender.training.zero_is_unrated else test
        results.append(RatingProtocol(catalogue, rated, errors)(recommender.scorer))
    if cuts:
        protocol = RankingProtocol(
            catalogue,
            _likes(test, recommender.training),
            cuts,
            candidates=None if candidates is None else read_candidates(candidates),
            exclude_seen=exclude_seen,
        )
        protocol.require_unseen("test")
        results.append(protocol(recommender.scorer))
    return Evaluation(
        {name: value for result in results for name, value in result.items()},
        {name: count for result in results for name, count in result.counts.items()},
        pd.concat([result.per_user for result in results], axis=1),
    )


def _likes(test: HeteroData, training: Training) -> HeteroData:
    if "rating" in test[RATES]:
        return select_likes(test, training.like_threshold(test[RATES].rating.numpy()))
    return test if training.counts_every_row else select_likes(test, None)


def require_match(users: Ids, held_out: HeteroData, name: str) -> None:
    """Refuse held-out data whose ids are evidently not the training data's."""
    if not held_out[RATES].num_edges:
        raise InputError(f"the {name} data has no interactions")
    # A part of a split keeps every node, so it matches even if only new users have rows in it.
    if (users.find(held_out["user"].raw_id) < 0).all():
        raise InputError(
            f"the {name} data matches no user of the training data: it has ids such as "
            f"'{held_out['user'].raw_id[-1]}', against '{users.raw[-1]}'"
        )


def parse_metrics(
    names: str | Sequence[str], k: int | Sequence[int]
) -> tuple[list[str], list[tuple[str, int]]]:
    """The rating metrics, and the ranking metrics with their cut-offs."""
    usual = [k] if isinstance(k, Integral | int | float) else list(k)
    errors, cuts = [], []
    for name in [names] if isinstance(names, str) else names:
        parts = re.fullmatch(r"(\w+)(?:@(\d+))?", name.strip().lower())
        if parts and parts[0] in RATING_METRICS:
            errors.append(parts[0])
        elif parts and parts[1] in RANKING_METRICS:
            for cut in [int(parts[2])] if parts[2] else usual:
                require_count("k", cut)
                cuts.append((parts[1], int(cut)))
        else:
            known = ", ".join(RATING_METRICS + RANKING_METRICS)
            raise InputError(f"no metric is named {name!r}; there are {known}")
    if not errors and not cuts:
        raise InputError("name at least one metric and one k")
    return errors, cuts
