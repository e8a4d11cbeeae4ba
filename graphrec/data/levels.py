"""Ratings as a few ordered levels."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

MOST_LEVELS = 10


def rating_levels(rating: Tensor) -> tuple[Tensor, Tensor]:
    """Each rating's level from 0, and each level's mean rating.

    With more than ten distinct ratings, the levels are equal parts of their range.
    """
    values = rating.new_tensor(np.sort(pd.unique(rating.cpu().numpy())))  # by hashing, not sorting
    if len(values) <= MOST_LEVELS:
        return torch.bucketize(rating.contiguous(), values), values
    part = (rating - values[0]) / (values[-1] - values[0]) * MOST_LEVELS
    level = part.long().clamp(max=MOST_LEVELS - 1).unique(return_inverse=True)[1]
    return level, (level.bincount(rating) / level.bincount()).to(rating.dtype)
