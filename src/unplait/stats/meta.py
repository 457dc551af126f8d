"""Random-effects meta-analysis (DerSimonian and Laird 1986)."""

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from unplait.stats import Z_95


def random_effects(effects: np.ndarray, errors: np.ndarray) -> dict[str, np.ndarray]:
    """For studies × features, each feature in at least two studies. NaN is a study that lacks the feature."""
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
    return {
        "effect": mean,
        "se": error,
        "ci_low": mean - Z_95 * error,
        "ci_high": mean + Z_95 * error,
        "p": 2 * ndtr(-np.abs(mean) / error),
        # Allows for not knowing the variance between studies, which with few of them matters a great deal.
        "p_knapp_hartung": 2 * stdtr(df, -np.abs(mean) / (error * np.sqrt(np.maximum(scatter / df, 1)))),
        "tau2": between,
        "i2": excess / np.maximum(q, df),
        "q": q,
        "p_heterogeneity": chdtrc(df, q),
    }
