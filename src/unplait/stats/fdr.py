"""False discovery rates, and p-values from permutations."""

import numpy as np


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """Adjusted p-values. Those that are NaN stay so, and do not count as tests."""
    p = np.asarray(p, dtype=float)
    order = np.argsort(p)[: np.sum(~np.isnan(p))]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def empirical_p(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """The share of the null values that are at least as large. What was observed counts as one, so p is never 0."""
    beyond = len(null) - np.sort(null).searchsorted(observed)
    return np.where(np.isnan(observed), np.nan, (beyond + 1) / (len(null) + 1))
