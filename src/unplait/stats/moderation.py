"""Empirical Bayes shrinkage of variances towards those of the other features (Smyth 2004; Law et al. 2014)."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma


class Moderated(NamedTuple):
    variances: np.ndarray
    df: np.ndarray  # for t: each feature's own and the prior's, at most those of all features together
    prior_df: float


def moderate(
    variances: np.ndarray,
    df: np.ndarray,
    trend_on: np.ndarray | None = None,
    wanted: bool = True,
    dependence: float = 0.0,
) -> Moderated:
    """Fit a scaled F distribution to the variances by the moments of their logs. NaN variances stay NaN.

    Estimates that are correlated, by `dependence`, agree more than their features do, and their mean shares their
    error. Both make the prior worth less than it seems.
    """
    usable = np.isfinite(variances) & (df > 0)
    if not wanted or usable.sum() < 3:
        return Moderated(variances, df, 0.0)
    own, half = variances[usable], df[usable] / 2
    own = np.maximum(own, 1e-5 * (np.median(own) or 1.0))
    halves, which = np.unique(half, return_inverse=True)
    logs = np.log(own) - (digamma(halves) - np.log(halves))[which]
    basis = np.ones((len(own), 1)) if trend_on is None else _natural_splines(trend_on[usable])
    coefficients, _, rank, _ = np.linalg.lstsq(basis, logs)
    expected = basis @ coefficients
    excess = (
        np.sum((logs - expected) ** 2) / (len(own) - rank)
        - (1 - 2 * dependence) * polygamma(1, halves)[which].mean()
    )
    shrunken = np.full(len(variances), np.nan)
    if excess > 0:
        prior_df = 2 * _inverse_trigamma(excess)
        prior = np.exp(expected + digamma(prior_df / 2) - np.log(prior_df / 2))
        shrunken[usable] = (2 * half * variances[usable] + prior_df * prior) / (2 * half + prior_df)
    else:
        prior_df = np.inf
        shrunken[usable] = own.mean() if basis.shape[1] == 1 else np.exp(expected)
    return Moderated(shrunken, np.minimum(df + prior_df, 2 * half.sum()), prior_df)


def _natural_splines(x: np.ndarray) -> np.ndarray:
    """Natural cubic splines with up to four knots, at quantiles of x."""
    knots = np.unique(np.quantile(x, np.linspace(0, 1, 1 + sum(len(x) >= size for size in (3, 6, 30)))))
    if len(knots) < 2:
        return np.ones((len(x), 1))
    x, knots = (x - knots[0]) / np.ptp(knots), (knots - knots[0]) / np.ptp(knots)
    cubes = [np.maximum(x - knot, 0) ** 3 / (1 - knot) for knot in knots[:-1]]
    return np.column_stack([np.ones(len(x)), x, *(cube - cubes[-1] for cube in cubes[:-1])])


def _inverse_trigamma(value: float) -> float:
    """Newton's method on 1 / trigamma, which is nearly straight."""
    root = 0.5 + 1 / value
    for _ in range(100):
        at_root = polygamma(1, root)
        step = at_root * (1 - at_root / value) / polygamma(2, root)
        root += step
        if abs(step) < 1e-12 * root:
            break
    return float(root)
