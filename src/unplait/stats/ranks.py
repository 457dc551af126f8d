"""Rank tests and correlations, for samples × features. A missing value leaves its sample out for that feature."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import stats
from scipy.special import chdtrc, ndtr, stdtr

from unplait.stats import Z_95
from unplait.stats.arrays import taken_out
from unplait.stats.linear import JointTest, Tests, by_missingness, reduced_svd
from unplait.threads import in_background

EXACT_BELOW = 50
# Larger groups are represented by this many of their quantiles when the effect is estimated.
_MOST_FOR_SHIFT = 100


def _per_pattern(
    values: np.ndarray,
    rows: int,
    test: Callable[[np.ndarray, np.ndarray | slice], Sequence[np.ndarray] | None],
) -> np.ndarray:
    results = np.full((rows, values.shape[1]), np.nan)
    for samples, columns in by_missingness(values):
        with np.errstate(divide="ignore", invalid="ignore"):
            if (result := test(values[samples][:, columns], samples)) is not None:
                results[:, columns] = result
    return results


def _representatives(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values.T, axis=1)
    if len(values) <= _MOST_FOR_SHIFT:
        return ordered
    return ordered[:, ((np.arange(_MOST_FOR_SHIFT) + 0.5) * len(values) / _MOST_FOR_SHIFT).astype(int)]


def _median_and_interval(
    differences: Callable[[slice], np.ndarray], features: int, margin: float
) -> np.ndarray:
    """Hodges and Lehmann's estimate. The interval is the differences within `margin`, as a share, of their middle."""
    result = np.full((3, features), np.nan)
    blocks = [slice(start, start + 64) for start in range(0, features, 64)]
    for block, ordered in zip(
        blocks, in_background(lambda block: np.sort(differences(block), axis=1), blocks), strict=True
    ):
        size = ordered.shape[1]
        result[0, block] = (ordered[:, (size - 1) // 2] + ordered[:, size // 2]) / 2
        if (outside := round((0.5 - margin) * size) - 1) >= 0:
            result[1:, block] = ordered[:, [outside, -1 - outside]].T
    return result


def _shift(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    margin = Z_95 * np.sqrt((len(high) + len(low) + 1) / (12 * len(high) * len(low)))
    above, below = _representatives(high), _representatives(low)
    return _median_and_interval(
        lambda rows: (above[rows, :, None] - below[rows, None, :]).reshape(
            -1, above.shape[1] * below.shape[1]
        ),
        len(above),
        margin,
    )


def _tests(shift: np.ndarray, z: np.ndarray, p: np.ndarray) -> list[np.ndarray]:
    return [shift[0], (shift[2] - shift[1]) / (2 * Z_95), z, p, shift[1], shift[2]]


def rank_sums(
    values: np.ndarray, groups: np.ndarray, pairs: Sequence[tuple[int, int]]
) -> tuple[Tests, JointTest]:
    """Kruskal-Wallis, and for each (low, high) pair of group codes, Dunn's test; with two groups, Wilcoxon's."""

    def test(data: np.ndarray, samples: np.ndarray | slice) -> list[np.ndarray]:
        codes, ranks = groups[samples], stats.rankdata(data, axis=0)
        sizes, variance = np.bincount(codes, minlength=groups.max() + 1), ranks.var(axis=0, ddof=1)
        means = (codes == np.arange(len(sizes))[:, None]) @ ranks / sizes[:, None]
        h = np.nansum(sizes[:, None] * (means - (len(data) + 1) / 2) ** 2, axis=0) / variance
        rows = [h, chdtrc(np.count_nonzero(sizes) - 1 or np.nan, h)]
        for low, high in pairs:
            if not sizes[low] * sizes[high]:
                rows += [np.full(data.shape[1], np.nan)] * 6
                continue
            error = np.sqrt(variance * (1 / sizes[low] + 1 / sizes[high]))
            z, first, second = (means[high] - means[low]) / error, data[codes == high], data[codes == low]
            continuity = len(data) / (2 * sizes[low] * sizes[high]) / error if len(sizes) == 2 else 0
            p = 2 * ndtr(-np.maximum(np.abs(z) - continuity, 0))
            if (
                len(sizes) == 2
                and sizes.max() < EXACT_BELOW
                and (untied := np.isclose(variance, len(data) * (len(data) + 1) / 12, rtol=1e-12)).any()
            ):
                p[untied] = stats.mannwhitneyu(first[:, untied], second[:, untied], method="exact").pvalue
            rows += _tests(_shift(first, second), z, p)
        return rows

    results = _per_pattern(values, 2 + 6 * len(pairs), test)
    return Tests(*results[2:].reshape(len(pairs), 6, -1).transpose(1, 0, 2)), JointTest(*results[:2])


def signed_rank(differences: np.ndarray) -> Tests:
    """Wilcoxon's signed-rank test of pairs × features. Differences of zero are left out."""

    def test(data: np.ndarray, _: object) -> list[np.ndarray]:
        size = len(data)
        ranks = stats.rankdata(np.abs(data), axis=0) - np.sum(data == 0, axis=0)
        signed = np.sign(data) * ranks
        total, error = signed.sum(axis=0), np.linalg.norm(signed, axis=0)
        p = np.where(error > 0, 2 * ndtr(-np.maximum(np.abs(total) - 1, 0) / error), np.nan)
        if (
            size < EXACT_BELOW
            and (untied := np.isclose(error**2, size * (size + 1) * (2 * size + 1) / 6, rtol=1e-12)).any()
        ):
            ways = np.ones(1)
            for rank in range(1, size + 1):
                ways = (np.pad(ways, (0, rank)) + np.pad(ways, (rank, 0))) / 2
            p[untied] = np.minimum(
                1, 2 * np.cumsum(ways)[((len(ways) - 1 - np.abs(total[untied])) / 2).round().astype(int)]
            )
        kept = _representatives(data)
        first, second = np.triu_indices(kept.shape[1])
        margin = Z_95 * np.sqrt((2 * size + 1) / (6 * size * (size + 1)))
        return _tests(
            _median_and_interval(
                lambda rows: (kept[rows][:, first] + kept[rows][:, second]) / 2, len(kept), margin
            ),
            total / error,
            p,
        )

    return Tests(*_per_pattern(differences, 6, test)[:, None])


def correlation(values: np.ndarray, trait: np.ndarray, covariates: np.ndarray, *, ranked: bool) -> Tests:
    """Pearson's or Spearman's coefficient, with Fisher's interval; partial, if there are covariates."""

    def test(data: np.ndarray, samples: np.ndarray | slice) -> list[np.ndarray] | None:
        basis = reduced_svd(np.column_stack([np.ones(len(data)), covariates[samples]]))[0]
        if (size := len(data) - basis.shape[1] + 1) < 4:
            return None
        x, y = (stats.rankdata(each, axis=0) if ranked else each for each in (trait[samples], data))
        varies = np.where((y == y[0]).all(axis=0), np.nan, 1)
        x, y = taken_out(x, basis), taken_out(y, basis)
        r = np.clip(varies * (x @ y) / (np.linalg.norm(x) * np.linalg.norm(y, axis=0)), -1, 1)
        t, error = (
            r * np.sqrt((size - 2) / (1 - r**2)),
            np.sqrt((1.06 if ranked else 1) / (size - 3)),
        )
        return [
            r,
            error * (1 - r**2),
            t,
            2 * stdtr(size - 2, -np.abs(t)),
            *np.tanh(np.arctanh(r) + np.array([[-Z_95], [Z_95]]) * error),
        ]

    return Tests(*_per_pattern(values, 6, test)[:, None])
