"""Roughly the bytes that training takes."""

from graphrec.data import Sizes
from graphrec.errors import TooLarge
from graphrec.models import EASE, Model
from graphrec.training.batches import is_sampled

_LARGEST_INVERSE = 40_000


def bytes_needed(model: Model, task: str, sizes: Sizes, events: int) -> float:
    """A dozen copies of a table of vectors, and the edges sorted in both directions."""
    settings = model.settings
    tables, per_event = 48 * settings.get("factors", 1) * sum(sizes[:3]), 120
    if isinstance(model, EASE):
        if (side := min(sizes[:2])) > _LARGEST_INVERSE:
            raise TooLarge(
                f"EASE would invert a matrix of side {side:,} ({side**3 / 1e12:,.0f} TFLOP, "
                f"{12 * side**2 / 1e9:,.0f} GB) and stops at {_LARGEST_INVERSE:,}; try IALS"
            )
        tables += 12 * side**2
    if "solver" in settings or model.batch_by == "time":  # residuals, or a timeline and windows
        per_event = 200
    if "hide_targets" in settings and not is_sampled(model, task, events):
        per_event = 360  # each layer's attention on every edge
    return tables * (4 if settings.get("solver") == "gibbs" else 1) + per_event * events
