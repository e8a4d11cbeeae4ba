"""The default threshold of a like."""

import numpy as np

ABOVE_ZERO = float(np.finfo(np.float32).tiny)

_LONGEST_SCALE = 10  # larger numbers are amounts, of which any is a like


def usual_threshold(largest_rating: float) -> float:
    return largest_rating / 2 if 0 < largest_rating <= _LONGEST_SCALE else ABOVE_ZERO
