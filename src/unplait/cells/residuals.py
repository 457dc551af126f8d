"""Residual profiles (Wang 2016): the expression that a sample's cell fractions do not explain."""

from typing import NamedTuple

import numpy as np

from unplait.cells import least_squares
from unplait.stats.arrays import mean_of_seen


class ResidualFit(NamedTuple):
    profiles: np.ndarray  # cell types × genes: each type's expression in controls
    left_out: np.ndarray  # controls × genes: each one's residuals, from a fit to the others


def fit_residuals(values: np.ndarray, fractions: np.ndarray, *, nonnegative: bool = True) -> ResidualFit:
    """From the controls' linear values (samples × genes, with NaN where not measured) and their fractions."""
    return ResidualFit(*least_squares.fit_leaving_out(fractions, values, nonnegative=nonnegative))


def apply_residuals(values: np.ndarray, fractions: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """The residuals of samples that were not in the fit."""
    return values - fractions @ profiles


def mean_residual_test(
    residuals: np.ndarray, fractions: np.ndarray, left_out: np.ndarray, control_fractions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whether a group's residuals average zero: each gene's mean, t and p.

    The whole group shares the error of the controls' fit, which grows as its composition leaves theirs. A plain
    t-test of residuals overlooks that. Here it is added, as a sandwich variance of the least-squares prediction.
    """
    from scipy.special import stdtr

    means, sizes = mean_of_seen(residuals.T), np.sum(~np.isnan(residuals), axis=0)
    own_df = np.where(sizes > 1, sizes - 1, np.nan)
    own = mean_of_seen((residuals - means).T ** 2) / own_df
    inverse = np.linalg.pinv(control_fractions)
    influence, leverage = (
        (fractions.mean(axis=0) @ inverse) ** 2,
        np.sum(control_fractions * inverse.T, axis=1),
    )
    measured = np.sum(~np.isnan(left_out), axis=0) / len(left_out)
    shared = mean_of_seen(left_out.T**2 * (1 - leverage), influence) * influence.sum()
    shared /= np.where(measured > 0, measured, np.nan)
    shared_df = measured * (1 - leverage.mean()) * influence.sum() ** 2 / np.sum(influence**2)
    variances = np.where(own + shared > 0, own + shared, np.nan)
    t = means / np.sqrt(variances)
    return means, t, 2 * stdtr(variances**2 / (own**2 / own_df + shared**2 / shared_df), -np.abs(t))
