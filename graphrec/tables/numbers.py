"""Numbers, however they are written."""

import numpy as np
import pandas as pd

_YES_AND_NO = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_GROUPED = r"[+-]?[1-9]\d{{0,2}}[{}]\d{{3}}"


def to_numbers(values: pd.Series) -> np.ndarray:
    """As float64, with NaN for what is no number. A decimal comma is a point, and yes is 1."""
    if not pd.api.types.is_numeric_dtype(values):
        text = values.astype(str).str.normalize("NFKC").str.strip().str.lower()
        is_grouped = text.str.fullmatch(r"[+-]?\d{1,3}( \d{3})+([.,]\d+)?")
        text = text.mask(is_grouped, text.str.replace(" ", "")).str.replace(",", ".")
        values = pd.to_numeric(text.replace(_YES_AND_NO), errors="coerce")
    return values.to_numpy(np.float64, na_value=np.nan)


def may_be_thousands(values: pd.Series, is_count: bool) -> np.ndarray:
    """Marks text such as ``1,234``, unless other values show that its mark is a decimal one.

    A point is in doubt only beside decimal commas, or in counts of which others have none.
    """
    doubt = np.zeros(len(values), bool)
    if pd.api.types.infer_dtype(values) != "string":
        return doubt
    text = values.astype(str)
    has = {mark: text.str.contains(mark, regex=False).to_numpy(bool) for mark in ",."}
    for mark, is_possible in (
        (",", True),
        (".", has[","].any() or (is_count and not has["."].all())),
    ):
        grouped = text.str.fullmatch(_GROUPED.format(mark)).to_numpy(bool)
        if is_possible and grouped.sum() == has[mark].sum():
            doubt |= grouped
    return doubt
