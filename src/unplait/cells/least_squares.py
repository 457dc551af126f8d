"""Least squares with no negative coefficient, for many targets that share one small design.

Lawson and Hanson's active-set method, on the Gram matrix. Leaving a row out is then a rank-one change, and the
full fit is a start that is nearly always right already.
"""

import numpy as np

from unplait.compiled import kernel

_SMALLEST_PIVOT = 1e-13
_SMALLEST_GRADIENT = 1e-11


def fit(design: np.ndarray, targets: np.ndarray, *, nonnegative: bool = True) -> np.ndarray:
    """Coefficients (k × m) for a design (n × k) and targets (n × m).

    A target's NaNs are left out of its fit, and one with fewer than k values gets NaN.
    """
    return _fit(design, targets, nonnegative, False)[0]


def fit_leaving_out(
    design: np.ndarray, targets: np.ndarray, *, nonnegative: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of `fit`, and each row's residuals (n × m) from a fit to the other rows."""
    return _fit(design, targets, nonnegative, True)


def _fit(
    design: np.ndarray, targets: np.ndarray, nonnegative: bool, leave_out: bool
) -> tuple[np.ndarray, np.ndarray]:
    norms = np.linalg.norm(design.astype(float), axis=0)
    norms[norms == 0] = 1
    unit, by_target = np.ascontiguousarray(design / norms), np.array(targets.T, float, order="C")
    gaps = np.isnan(by_target)
    by_target[gaps] = 0
    coefficients = np.full((len(by_target), len(norms)), np.nan)
    residuals = np.full((len(by_target), len(design) * leave_out), np.nan)
    _fit_all(unit, unit.T @ unit, by_target @ unit, by_target, gaps, nonnegative, coefficients, residuals)
    return (coefficients / norms).T, residuals.T


@kernel
def _fit_all(
    design: np.ndarray,
    full_gram: np.ndarray,
    products: np.ndarray,
    targets: np.ndarray,
    gaps: np.ndarray,
    nonnegative: bool,
    coefficients: np.ndarray,
    residuals: np.ndarray,
) -> None:
    rows, k = design.shape
    gram, reduced, factor = np.empty((k, k)), np.empty((k, k)), np.empty((k, k))
    product, solution, trial, free = np.empty(k), np.empty(k), np.empty(k), np.empty(k, np.int64)
    for target in range(len(targets)):
        for a in range(k):
            solution[a] = 0.0
            for b in range(k):
                gram[a, b] = full_gram[a, b]
        seen = rows
        for row in range(rows):
            if gaps[target, row]:
                seen -= 1
                _without(gram, design[row], gram)
        if seen < k:
            continue
        solve_gram(gram, products[target], nonnegative, solution, trial, factor, free)
        for a in range(k):
            coefficients[target, a] = solution[a]
        for row in range(residuals.shape[1]):
            if gaps[target, row] or seen == k:
                continue
            value = targets[target, row]
            _without(gram, design[row], reduced)
            for a in range(k):
                product[a] = products[target, a] - design[row, a] * value
                solution[a] = coefficients[target, a]
            solve_gram(reduced, product, nonnegative, solution, trial, factor, free)
            for a in range(k):
                value -= design[row, a] * solution[a]
            residuals[target, row] = value


@kernel
def _without(gram: np.ndarray, row: np.ndarray, result: np.ndarray) -> None:
    for a in range(len(row)):
        for b in range(len(row)):
            result[a, b] = gram[a, b] - row[a] * row[b]


@kernel
def solve_gram(
    gram: np.ndarray,
    product: np.ndarray,
    nonnegative: bool,
    solution: np.ndarray,
    trial: np.ndarray,
    factor: np.ndarray,
    free: np.ndarray,
) -> None:
    """Improve `solution` in place. The last three arguments are scratch space."""
    k, size, tolerance = len(product), 0, 0.0
    for a in range(k):
        tolerance = max(tolerance, _SMALLEST_GRADIENT * abs(product[a]))
        if solution[a] > 0 or not nonnegative:
            free[size] = a
            size += 1
    for _ in range(10 * k):
        # Cholesky, for the coefficients that are free. One that the others already explain is left at zero.
        for i in range(size):
            for j in range(i + 1):
                total = gram[free[i], free[j]]
                for c in range(j):
                    total -= factor[i, c] * factor[j, c]
                if j < i:
                    factor[i, j] = total * factor[j, j]
                else:
                    factor[i, i] = 1 / np.sqrt(total) if total > _SMALLEST_PIVOT else 0.0
            total = product[free[i]]
            for c in range(i):
                total -= factor[i, c] * trial[c]
            trial[i] = total * factor[i, i]
        step, blocking = 1.0, -1
        for i in range(size - 1, -1, -1):
            total = trial[i]
            for c in range(i + 1, size):
                total -= factor[c, i] * trial[c]
            trial[i] = total * factor[i, i]
            if nonnegative and trial[i] <= 0:
                now = solution[free[i]]
                if now == 0:
                    return  # only rounding let it in
                if now / (now - trial[i]) <= step:
                    step, blocking = now / (now - trial[i]), i
        kept = 0
        for i in range(size):
            a = free[i]
            solution[a] = trial[i] if blocking < 0 else solution[a] + step * (trial[i] - solution[a])
            if nonnegative and (i == blocking or solution[a] <= 0):
                solution[a] = 0.0
            else:
                free[kept] = a
                kept += 1
        size = kept
        if blocking >= 0:
            continue
        best, steepest = -1, tolerance
        for a in range(k):
            if nonnegative and solution[a] == 0:
                total = product[a]
                for i in range(size):
                    total -= gram[a, free[i]] * solution[free[i]]
                if total > steepest:
                    best, steepest = a, total
        if best < 0:
            return
        free[size] = best
        size += 1
