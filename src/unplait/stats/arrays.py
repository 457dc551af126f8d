"""Small operations on arrays that many methods need. NaN is a value that was not measured."""

import numpy as np


def mean_of_seen(values: np.ndarray, weights: np.ndarray | None = None, axis: int = -1) -> np.ndarray:
    """The mean of the values that are not NaN; NaN, without a warning, where there are none."""
    seen = ~np.isnan(values)
    totals = (seen if weights is None else seen * weights).sum(axis=axis)
    sums = np.sum(values if weights is None else values * weights, axis=axis, where=seen, dtype=float)
    return sums / np.where(totals > 0, totals, np.nan)


def mean_about(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Each row's mean, in which a gap in a high or a low column does not move it. `levels` are the columns' means."""
    return mean_of_seen(values - levels) + levels.mean()


def unit_rows(rows: np.ndarray, *, centred: bool = False) -> np.ndarray:
    """Of length 1, or 0 for a row with nothing in it. Centred, the product of two is their correlation."""
    rows = rows - rows.mean(axis=1, keepdims=True) if centred else rows
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-20)


def row_correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's, between matching rows, over the places where both have a value."""
    seen = ~np.isnan(first + second)
    first, second = (
        np.where(seen, values - mean_of_seen(values, seen)[:, None], 0) for values in (first, second)
    )
    spread = np.sqrt(np.sum(first**2, axis=1) * np.sum(second**2, axis=1))
    return np.sum(first * second, axis=1) / np.where(spread > 0, spread, np.nan)


def rows_alike(marks: np.ndarray, among: np.ndarray | None = None) -> list[list[int]]:
    """The rows of a mask, or those `among` them, in groups that have the same pattern."""
    groups: dict[bytes, list[int]] = {}
    for row in range(len(marks)) if among is None else among.tolist():
        groups.setdefault(marks[row].tobytes(), []).append(row)
    return list(groups.values())


def shuffled_within(
    labels: np.ndarray, strata: np.ndarray, number: int, random: np.random.Generator
) -> np.ndarray:
    """Shuffles × samples. A label moves only among the samples with the same code in `strata`."""
    shuffles = np.tile(labels, (number, 1))
    for stratum in np.unique(strata):
        shuffles[:, strata == stratum] = random.permuted(shuffles[:, strata == stratum], axis=1)
    return shuffles


def taken_out(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Each column's residuals, from least squares on covariates with this orthonormal basis."""
    return values - basis @ (basis.T @ values)


def completed(deviations: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Samples × features about their means, with each NaN replaced by what the sample's other values predict.

    The model is probabilistic PCA: `basis` is features × factors, in units of the noise about them.
    """
    absent, filled = np.isnan(deviations), deviations.copy()
    for rows in rows_alike(absent, np.flatnonzero(absent.any(axis=1))):
        known = ~absent[rows[0]]
        own = basis[known]
        amounts = np.linalg.solve(
            own.T @ own + np.eye(own.shape[1]), own.T @ deviations[np.ix_(rows, known)].T
        )
        filled[np.ix_(rows, ~known)] = (basis[~known] @ amounts).T
    return filled
