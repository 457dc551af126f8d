"""A weighted sum of z-scores when some are absent: those that are present stand in for them."""

import numpy as np

from unplait.stats.arrays import completed

_MOST_FACTORS = 20
_LEAST_OWN_VARIANCE = 0.1


def common_factors(scores: np.ndarray) -> np.ndarray:
    """Features × factors F, with correlations near F Fᵀ off the diagonal: probabilistic PCA, above the noise."""
    size, width = scores.shape
    if width < 2:
        return np.zeros((width, 1))
    wide = width > size
    variances, vectors = np.linalg.eigh((scores @ scores.T if wide else scores.T @ scores) / (size - 1))
    rank = int(
        np.clip(np.sum(variances > (1 + np.sqrt(width / size)) ** 2), 1, min(_MOST_FACTORS, width - 1))
    )
    top, vectors = variances[-rank:], vectors[:, -rank:]
    directions = scores.T @ vectors / np.sqrt(top * (size - 1)) if wide else vectors
    return directions * np.sqrt(np.maximum(top - variances[:-rank].sum() / (width - rank), 0))


def weighted_sums(scores: np.ndarray, weights: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Each sample's expected sum, given the z-scores that it has. NaN marks the others."""
    noise = np.sqrt(np.maximum(1 - np.sum(factors**2, axis=1), _LEAST_OWN_VARIANCE))
    return completed(scores / noise, factors / noise[:, None]) @ (weights * noise)
