"""Fractions from a signature matrix (genes × cell types), for mixtures (samples × genes). Each sample is fitted alone."""

from collections.abc import Callable

import numpy as np

from unplait.cells import least_squares
from unplait.cells.linear import shares
from unplait.cells.svr import svr_weights
from unplait.progress import track
from unplait.stats.arrays import row_correlations, rows_alike
from unplait.stats.fdr import empirical_p
from unplait.threads import in_background, own_threads

NUS = (0.25, 0.5, 0.75)
_VALUES_A_TASK = 10_000
# Between counting noise (0.5) and noise in proportion to the level (1). Chosen on the mixtures of docs/benchmarks.md.
_NOISE_POWER = 0.6


def nnls(signature: np.ndarray, mixtures: np.ndarray) -> np.ndarray:
    return shares(least_squares.fit(signature, mixtures.T).T)


def svr(signature: np.ndarray, mixtures: np.ndarray) -> np.ndarray:
    """CIBERSORT's method (Newman 2015): of three values of ν, the one whose fractions fit best."""
    design, targets = _standardised(signature, None), _standardised(mixtures, 1)
    tried = np.array([shares(np.maximum(svr_weights(design, targets, nu), 0)) for nu in NUS])
    errors = np.nan_to_num(np.sum((tried @ design.T - targets) ** 2, axis=2), nan=np.inf)
    return tried[errors.argmin(axis=0), np.arange(len(targets))]


def weighted(signature: np.ndarray, mixtures: np.ndarray) -> np.ndarray:
    """Non-negative least squares in which a gene's noise grows with its level plus the typical gene's.

    Unweighted, the few highest genes decide the fit. The level is half the sample's own and half the last fit's.
    """
    types = signature.shape[1]
    amounts, grams = np.zeros((len(mixtures), types)), np.empty((len(mixtures), types, types))
    products, variances = np.empty_like(amounts), np.empty(len(mixtures))
    for row, mixture in enumerate(mixtures):
        levels = mixture
        for _ in range(4):
            weights = (levels + np.median(levels[levels > 0])) ** -_NOISE_POWER
            design, target = signature * weights[:, None], mixture * weights
            amounts[row] = least_squares.fit(design, target[:, None])[:, 0]
            levels = (signature @ amounts[row] + mixture) / 2
        grams[row], products[row] = design.T @ design, target @ design
        misfit = np.sum((target - design @ amounts[row]) ** 2) + 1e-14 * (target @ target)
        variances[row] = misfit / (len(target) - types)
    return shares(_off_zero(grams / variances[:, None, None], products / variances[:, None], amounts))


def _off_zero(grams: np.ndarray, products: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Minimise a·G·a / 2 − b·a − Σ log a, by damped Newton steps from the best fit.

    The best fit puts a cell type at exactly zero whenever a similar one does slightly better. This is near the mean
    of all the fits that the noise allows, which shares between them.
    """
    diagonals = np.einsum("skk->sk", grams)
    measured = diagonals > 0
    amounts = amounts + np.where(measured, diagonals, np.inf) ** -0.5
    for _ in range(100):
        slopes = amounts * (np.einsum("sjk,sk->sj", grams, amounts) - products) - measured
        curvatures = grams * amounts[:, :, None] * amounts[:, None, :] + np.eye(amounts.shape[1])
        steps = np.linalg.solve(curvatures, slopes[:, :, None])[:, :, 0]
        amounts = amounts * (1 - steps / np.maximum(1, 1.5 * steps.max(axis=1, keepdims=True)))
        if np.abs(steps).max() < 1e-7:
            break
    return amounts


METHODS = {"weighted": weighted, "svr": svr, "nnls": nnls}


def fit_mixtures(
    method: Callable[[np.ndarray, np.ndarray], np.ndarray], signature: np.ndarray, mixtures: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fractions, and CIBERSORT's RMSE and correlation, on the genes that each sample has.

    They are NaN for a sample with no more genes than cell types, or with one value for all.
    """
    fractions = np.full((len(mixtures), signature.shape[1]), np.nan)
    rmse, correlation = np.full((2, len(mixtures)), np.nan)
    seen = ~np.isnan(mixtures)
    varied = np.fmax.reduce(mixtures, axis=1) > np.fmin.reduce(mixtures, axis=1)
    alike = rows_alike(seen, np.flatnonzero(varied & (seen.sum(axis=1) > signature.shape[1])))
    step = max(1, _VALUES_A_TASK // len(signature))
    tasks = [rows[start : start + step] for rows in alike for start in range(0, len(rows), step)]

    def work(rows: list[int]) -> None:
        design, targets = signature[seen[rows[0]]], mixtures[rows][:, seen[rows[0]]]
        fractions[rows] = method(design, targets)
        fitted, targets = fractions[rows] @ _standardised(design, None).T, _standardised(targets, 1)
        rmse[rows] = np.sqrt(np.mean((fitted - targets) ** 2, axis=1))
        correlation[rows] = row_correlations(fitted, targets)

    with own_threads() as cores:
        for _ in track(in_background(work, tasks, cores), "Fitting samples", len(tasks)):
            pass
    return fractions, rmse, correlation


def permutation_p(
    method: Callable[[np.ndarray, np.ndarray], np.ndarray],
    signature: np.ndarray,
    values: np.ndarray,
    correlations: np.ndarray,
    permutations: int,
    seed: int,
) -> np.ndarray:
    """How often a mixture drawn at random from the signature genes' `values` is fitted as well."""
    pool = np.sort(values[~np.isnan(values)])
    drawn = np.random.default_rng(seed).choice(pool, (permutations, len(signature)))
    return empirical_p(correlations, np.nan_to_num(fit_mixtures(method, signature, drawn)[2], nan=-1))


def _standardised(values: np.ndarray, axis: int | None) -> np.ndarray:
    return (values - values.mean(axis, keepdims=True)) / (values.std(axis, ddof=1, keepdims=True) + 1e-300)
