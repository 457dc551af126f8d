"""Moderated t and F tests of contrasts in a linear model, for samples × features."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from unplait.stats.arrays import rows_alike, taken_out
from unplait.stats.moderation import moderate

_VALUES_AT_ONCE = 1 << 18


class Tests(NamedTuple):
    """Each is contrasts × features."""

    effect: np.ndarray
    se: np.ndarray
    statistic: np.ndarray
    p: np.ndarray
    low: np.ndarray  # of the 95% interval
    high: np.ndarray


class JointTest(NamedTuple):
    statistic: np.ndarray
    p: np.ndarray


def t_tests(effects: np.ndarray, errors: np.ndarray, df: np.ndarray) -> Tests:
    t = effects / np.where(errors > 0, errors, np.nan)
    distinct, which = np.unique(df, return_inverse=True)
    margins = errors * stdtrit(distinct, 0.975)[which].reshape(df.shape)
    return Tests(effects, errors, t, 2 * stdtr(df, -np.abs(t)), effects - margins, effects + margins)


def f_test(statistic: np.ndarray, df1: np.ndarray | int, df2: np.ndarray) -> JointTest:
    p = np.where(
        np.isinf(df2), chdtrc(df1, statistic * df1), fdtrc(df1, np.where(np.isinf(df2), 1, df2), statistic)
    )
    return JointTest(statistic, p)


def by_missingness(values: np.ndarray) -> Iterator[tuple[np.ndarray | slice, np.ndarray | slice]]:
    """Groups of features that were measured in the same samples: (samples, features)."""
    patchy = np.flatnonzero(np.isnan(values.sum(axis=0)))
    if len(patchy) < values.shape[1]:
        yield slice(None), np.setdiff1d(np.arange(values.shape[1]), patchy) if len(patchy) else slice(None)
    seen = ~np.isnan(values[:, patchy].T)
    for group in rows_alike(seen):
        if seen[group[0]].sum() > 1:
            yield seen[group[0]], patchy[group]


def unit_columns(design: np.ndarray, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same model with columns of length 1, so that tolerances do not depend on a covariate's units."""
    norms = np.linalg.norm(design, axis=0)
    return design / norms, contrasts / norms


def reduced_svd(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    kept = values > 1e-9
    return left[:, kept], values[kept], right[kept]


def rank_of(matrix: np.ndarray) -> int:
    """Whatever the units of the columns."""
    norms = np.linalg.norm(matrix, axis=0)
    return int(np.sum(np.linalg.svd(matrix / np.where(norms > 0, norms, 1), compute_uv=False) > 1e-7))


def with_independent(design: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A design of full rank, with those of the columns that add something to it."""
    if rank_of(whole := np.hstack([design, columns])) == whole.shape[1]:
        return whole
    for column in columns.T:
        if rank_of(wider := np.column_stack([design, column])) > design.shape[1]:
            design = wider
    return design


def basis_of(design: np.ndarray, samples: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Orthonormal, for the design's columns among these samples."""
    return reduced_svd((design / np.linalg.norm(design, axis=0))[samples])[0]


def estimable(contrasts: np.ndarray, reproduced: np.ndarray) -> np.ndarray:
    """1 for a contrast that the samples at hand determine, and NaN for one that they do not."""
    return np.where(
        np.linalg.norm(contrasts - reproduced, axis=1) < 1e-7 * np.linalg.norm(contrasts, axis=1), 1.0, np.nan
    )


def fit_contrasts(
    values: np.ndarray,
    design: np.ndarray,
    contrasts: np.ndarray,
    joint: Sequence[Sequence[int]] = (),
    *,
    weights: np.ndarray | None = None,
    trend: bool = False,
    moderated: bool = True,
    dependence: float = 0.0,
    widening: np.ndarray | float = 1.0,
) -> tuple[Tests, list[JointTest]]:
    """As limma's lmFit and eBayes. `joint` lists the groups of contrasts that each get an F test.

    A missing value leaves its sample out for that feature. A feature that never varies gets NaN throughout.
    Each feature's variance is multiplied by `widening` before it is moderated.
    """
    design, contrasts = unit_columns(design, contrasts)
    features = values.shape[1]
    effects, unscaled = np.full((2, len(contrasts), features), np.nan)
    variances, df, levels = np.full((3, features), np.nan)
    correlations = []
    for samples, columns in by_missingness(values):
        data = values[samples][:, columns]
        basis, sizes, directions = reduced_svd(design[samples])
        through = (
            contrasts
            @ directions.T
            / sizes
            * estimable(contrasts, contrasts @ directions.T @ directions)[:, None]
        )
        own = (
            _least_squares(data, basis, through)
            if weights is None
            else _weighted(data, weights[samples][:, columns], basis, through)
        )
        effects[:, columns], unscaled[:, columns], squares, levels[columns] = own
        df[columns] = len(data) - len(sizes)
        variances[columns] = squares / (len(data) - len(sizes) or np.nan)
        correlations.append((columns, through / np.linalg.norm(through, axis=1, keepdims=True)))
    shrunken = moderate(variances * widening, df, levels if trend else None, moderated, dependence)
    tests = t_tests(effects, unscaled * np.sqrt(shrunken.variances), shrunken.df)
    joint_tests = []
    for group in map(list, joint):
        # With weights, the contrasts' correlation is that of the unweighted design, as in limma.
        statistic = np.full(features, np.nan)
        for columns, directions in correlations:
            if np.isfinite(directions[group]).all():
                t = tests.statistic[group][:, columns]
                statistic[columns] = np.sum(
                    t * (np.linalg.inv(directions[group] @ directions[group].T) @ t), axis=0
                ) / len(group)
        joint_tests.append(f_test(statistic, len(group), df + shrunken.prior_df))
    return tests, joint_tests


def variance_dependence(values: np.ndarray, design: np.ndarray) -> float:
    """The mean correlation between the features' estimated variances, which is the square of that of their residuals."""
    basis = basis_of(design)
    left = taken_out(values[:, np.ptp(values, axis=0) > 0].astype(float), basis)
    features, df = left.shape[1], len(basis) - basis.shape[1]
    if features < 3 or df < 2:
        return 0.0
    left /= np.maximum(np.linalg.norm(left, axis=0), 1e-300)
    squares = np.sum(np.square(left @ left.T if len(left) < features else left.T @ left))
    # Unrelated residuals have 1 / df by chance.
    return max(0.0, float((squares - features) / features / (features - 1) - 1 / df) / (1 - 1 / df))


def _feature_blocks(values: np.ndarray) -> list[slice]:
    step = max(64, _VALUES_AT_ONCE // len(values))
    return [slice(start, start + step) for start in range(0, values.shape[1], step)]


def _least_squares(values: np.ndarray, basis: np.ndarray, through: np.ndarray) -> tuple[np.ndarray, ...]:
    """Effects, their unscaled errors, the residual sums of squares (NaN for a constant), and the means."""
    coordinates, (squares, means) = (
        np.empty((basis.shape[1], values.shape[1])),
        np.empty((2, values.shape[1])),
    )
    for block in _feature_blocks(values):
        data = values[:, block].astype(float)
        coordinates[:, block], means[block] = basis.T @ data, data.mean(axis=0)
        constant = (data == data[0]).all(axis=0)
        data -= basis @ coordinates[:, block]
        squares[block] = np.where(constant, np.nan, np.einsum("ij,ij->j", data, data))
    return through @ coordinates, np.linalg.norm(through, axis=1, keepdims=True), squares, means


def _weighted(
    values: np.ndarray, weights: np.ndarray, basis: np.ndarray, through: np.ndarray
) -> tuple[np.ndarray, ...]:
    size = basis.shape[1]
    pairs = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    (effects, unscaled), squares = np.empty((2, len(through), values.shape[1])), np.empty(values.shape[1])
    for block in _feature_blocks(values):
        data, own = values[:, block], weights[:, block]
        inverses = np.linalg.inv((own.T @ pairs).reshape(-1, size, size))
        coordinates = np.einsum("fab,bf->af", inverses, basis.T @ (own * data))
        residuals = data - basis @ coordinates
        effects[:, block], squares[block] = (
            through @ coordinates,
            np.einsum("ij,ij,ij->j", residuals, residuals, own),
        )
        unscaled[:, block] = np.sqrt(np.sum(through @ inverses * through, axis=2)).T
    return effects, unscaled, squares, values.mean(axis=0)


def log_cpm(counts: np.ndarray, library_sizes: np.ndarray) -> np.ndarray:
    values = (counts + 0.5) * (1e6 / (library_sizes[:, None] + 1))
    return np.log2(values, out=values)


def voom_weights(logs: np.ndarray, library_sizes: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Each value's precision, from the trend of the genes' SDs on their mean log count (Law et al. 2014)."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    basis = basis_of(design)
    coordinates, _, squares, means = _least_squares(logs, basis, np.eye(basis.shape[1]))
    depths = np.log2((library_sizes + 1) / 1e6)
    x, y = means + depths.mean(), np.sqrt(np.sqrt(squares / (len(logs) - basis.shape[1])))
    curve = lowess(y, x, frac=0.5, it=3, delta=0.01 * np.ptp(x))
    # The curve is straight between a few dozen points, and only those need searching.
    curve = curve[np.unique(curve[:, 0], return_index=True)[1]]
    slopes = np.diff(curve[:, 1]) / np.diff(curve[:, 0])
    curve = curve[np.concatenate([[True], np.abs(np.diff(slopes)) > 1e-10, [True]])]
    # Gene by gene, each search starts where the last ended.
    fitted = coordinates.T @ basis.T + depths
    roots = np.interp(np.nan_to_num(fitted, copy=False), curve[:, 0], curve[:, 1])
    return np.reciprocal(np.square(np.square(roots, out=roots), out=roots), out=roots).T
