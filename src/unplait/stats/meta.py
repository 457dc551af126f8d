"""Random-effects meta-analysis (DerSimonian and Laird 1986), with tests that allow for not knowing the heterogeneity."""

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri, stdtr

# The variances between studies that are tried, as multiples of a feature's typical variance within them.
_RATIOS = np.append(0, np.geomspace(0.1, 1e5, 30))
_PRIOR_FEATURES, _MOST_LEARNED_FROM = 5.0, 5000


def random_effects(effects: np.ndarray, errors: np.ndarray, p: np.ndarray) -> dict[str, np.ndarray]:
    """For studies × features, each feature in at least two studies. NaN is a study that lacks the feature.

    `p` are the studies' own, which tell how well each knew its error.
    """
    seen = np.isfinite(effects) & (errors > 0)
    effects, variances, df = (
        np.where(seen, effects, 0),
        np.where(seen, errors**2, np.inf),
        seen.sum(axis=0) - 1,
    )

    def pooled(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        total = weights.sum(axis=0)
        mean = np.sum(weights * effects, axis=0) / total
        return mean, total, np.sum(weights * (effects - mean) ** 2, axis=0)

    _, total, q = pooled(1 / variances)
    excess = np.maximum(q - df, 0)
    between = excess / (total - np.sum(variances**-2.0, axis=0) / total)
    mean, total, scatter = pooled(1 / (variances + between))
    error = total**-0.5
    # A small study's t has heavier tails than a normal. Its variance is widened to what would give its p.
    with np.errstate(divide="ignore", invalid="ignore"):
        widening = np.nan_to_num((effects / errors / ndtri(p / 2)) ** 2, nan=1, posinf=1)
    chances, sds = _null_errors(
        effects, variances * np.clip(widening, 1, 4), 1 / (variances + between) / total
    )
    margin = _margin(chances, sds)
    return {
        "effect": mean,
        "se": error,
        "ci_low": mean - margin,
        "ci_high": mean + margin,
        "p": np.minimum(_tail(np.abs(mean), chances, sds), 1),
        "p_knapp_hartung": 2 * stdtr(df, -np.abs(mean) / (error * np.sqrt(np.maximum(scatter / df, 1)))),
        "tau2": between,
        "i2": excess / np.maximum(q, df),
        "q": q,
        "p_heterogeneity": chdtrc(df, q),
    }


def _null_errors(
    effects: np.ndarray, variances: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each amount of heterogeneity × features: how likely it is, and the weighted mean's SD if it holds.

    A few studies say little of a feature's heterogeneity, but all the features together show which amounts occur. That
    distribution is fitted by EM, and each feature's own scatter then updates it (as in Ignatiadis and Sen 2023).
    """
    seen = np.isfinite(variances)
    typical = np.nanmedian(np.where(seen, variances, np.nan), axis=0)
    logs, sds = np.empty((2, len(_RATIOS), effects.shape[1]))
    for row, ratio in enumerate(_RATIOS):
        totals = np.where(seen, variances + ratio * typical, 1)
        precisions = seen / totals
        mean = np.sum(precisions * effects, axis=0) / precisions.sum(axis=0)
        # The restricted likelihood, which owes nothing to the mean that is to be tested.
        misfit = np.sum(np.log(totals) + precisions * (effects - mean) ** 2, axis=0) + np.log(
            precisions.sum(axis=0)
        )
        logs[row], sds[row] = -misfit / 2, np.sqrt(np.sum(weights**2 * totals, axis=0))
    likelihoods = np.exp(logs - logs.max(axis=0))
    some = likelihoods[:, np.argsort(typical, kind="stable")[:: -(-len(typical) // _MOST_LEARNED_FROM)]]
    # With few features this even start prevails, which gives about Knapp and Hartung's test.
    even = np.gradient(np.log1p(_RATIOS))
    prior = even = even / even.sum()
    for _ in range(200):
        prior = prior * (some @ (1 / (prior @ some))) + _PRIOR_FEATURES * even
        prior /= prior.sum()
    return prior[:, None] * likelihoods / (prior @ likelihoods), sds


def _tail(sizes: np.ndarray, chances: np.ndarray, sds: np.ndarray) -> np.ndarray:
    return 2 * np.sum(chances * ndtr(-sizes / sds), axis=0)


def _margin(chances: np.ndarray, sds: np.ndarray) -> np.ndarray:
    """The size that leaves 5% in the tails. They are convex, so Newton's steps rise to it from below."""
    margin = 1.95 * sds[0]
    for _ in range(12):
        density = np.sum(chances * np.exp(-((margin / sds) ** 2) / 2) / sds, axis=0) * np.sqrt(2 / np.pi)
        margin += (_tail(margin, chances, sds) - 0.05) / density
    return margin
