"""Cells mix on the linear scale, so that is where everything here works."""

import numpy as np
import pandas as pd

from unplait.core.normalisation import COUNTED
from unplait.core.study import Study


def values_of(study: Study, genes: pd.Series | pd.Index) -> np.ndarray:
    """Samples × these genes, with NaN for those that the study lacks. Counts are per million."""
    values = study.align(genes).astype(float)
    if study.scale in COUNTED:
        totals = np.nansum(study.values, axis=1, keepdims=True, dtype=float)
        values *= 1e6 / np.where(totals > 0, totals, np.nan)
    return values


def shares(amounts: np.ndarray) -> np.ndarray:
    """Each row scaled to sum to 1, or NaN if it holds nothing."""
    totals = amounts.sum(axis=1, keepdims=True)
    return amounts / np.where(totals > 0, totals, np.nan)
