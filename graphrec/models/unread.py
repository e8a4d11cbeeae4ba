"""Settings that a model's other settings, or its task, leave without any effect."""

from collections.abc import Iterator
from typing import Any

from graphrec.data import Task

# Names between spaces, and the circumstance in which they are not read.
type Unread = Iterator[tuple[str, str]]

_DESCENT = "method learning_rate network_rate batch_size max_steps weight_decay"
_RANKING = "objective negatives shared_negatives temperature popularity_weight sample_from fanouts"


def in_groups(model: Any, task: Task | None) -> Unread:
    """Among the shared groups of :mod:`graphrec.models.settings`."""
    own, groups = model.settings, {group.__name__ for group in model.groups}
    if "Descent" in groups and not model.descends:
        yield _DESCENT, "unless it takes gradient steps in batches"
    if "Ranking" in groups and task == "rating":
        yield _RANKING, "for ratings"
    if "Embeddings" in groups and (task == "rating" or not own["popularity_weight"]):
        yield "popularity_scale", "without a popularity_weight"
    if "Embeddings" in groups and own["objective"] != "softmax":
        yield "shared_negatives", f"with objective={own['objective']!r}"
    elif "Embeddings" in groups and own["shared_negatives"]:
        yield "negatives", "unless shared_negatives is None"
    if "Propagation" in groups and not own["layers"]:
        yield "edge_dropout own_embedding fanouts", "with layers=0"
    if "MatrixCompletion" in groups:
        if own["linear"]:
            yield "hidden dropout", "with linear=True"
            if task == "rating":
                yield "regularization", "for ratings, where shrinkage takes its place"
        else:
            yield "layers sample_from fanouts", "with linear=False"
        if task == "ranking":
            yield "ordinal bases shrinkage", "for ranking"
