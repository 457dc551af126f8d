"""Genes' profiles across the samples, made free of their level."""

import numpy as np

from unplait.stats.arrays import mean_of_seen, unit_rows

_EVENINGS, _HEAVIEST = 4, 2.0
_WIDEST_SAMPLE = 1.2  # times the usual spread


def working_values(logs: np.ndarray, scaling: str, were_logs: bool) -> np.ndarray:
    """The values whose mean and spread this scaling uses."""
    return logs if scaling == "z" or (scaling == "paper" and were_logs) else np.exp2(logs)


def scaled(values: np.ndarray, means: np.ndarray, divisors: np.ndarray) -> np.ndarray:
    """Points × samples, from conditions × samples × genes. A missing value counts as the gene's mean.

    Dividing by the mean leaves values about 1. Taking the 1 away changes no distance, and spares float32 its digits.
    """
    ratios = ((values - means[:, None]) / divisors[:, None]).astype(np.float32)
    ratios[~np.isfinite(ratios)] = 0
    return np.ascontiguousarray(ratios.transpose(0, 2, 1)).reshape(-1, values.shape[1])


def unit_profiles(logs: np.ndarray) -> np.ndarray:
    """From conditions × samples × genes. The product of two rows is their correlation."""
    means = mean_of_seen(logs, axis=-2)
    return unit_rows(scaled(logs, means, np.ones_like(means)))


def profiles_of(logs: np.ndarray, scaling: str = "z", were_logs: bool = True) -> np.ndarray:
    """What t-SNE is given."""
    if scaling == "z":
        profiles = unit_profiles(logs)
        return weighted(profiles, tempering(profiles, profiles.shape[1]))
    values = working_values(logs, scaling, were_logs)
    means = mean_of_seen(values, axis=-2)
    return scaled(values, means, means)


def tempering(profiles: np.ndarray, samples: int) -> np.ndarray:
    """Weights for these of the `samples` of unit profiles, so that a few odd ones do not decide which genes are close."""
    spreads = np.sqrt(np.einsum("ij,ij->j", profiles, profiles) * (samples / len(profiles)))
    return _WIDEST_SAMPLE / np.maximum(spreads, _WIDEST_SAMPLE)


def weighted(profiles: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Unit profiles whose products are weighted correlations."""
    rows = profiles * weights
    return unit_rows(rows - np.outer(rows @ weights / (weights @ weights), weights))


def coherence(profiles: np.ndarray) -> float:
    """The mean correlation between rows of unit length."""
    size, total = len(profiles), profiles.sum(axis=0, dtype=float)
    return float((total @ total - size) / (size * (size - 1))) if size > 1 else np.nan


def evened(profiles: np.ndarray) -> np.ndarray:
    """Unit profiles in which every sample has about the same spread.

    Where some samples are noisier than others, unrelated genes agree more often than shuffled ones do.
    """
    weights: np.ndarray = np.ones(profiles.shape[1], np.float32)
    even = profiles
    for _ in range(_EVENINGS):
        # Centring takes the most from the samples that weigh most.
        spreads = np.abs(even).mean(axis=0) / np.sqrt(1 - weights**2 / (weights @ weights))
        weights = weights / np.maximum(spreads, 1e-6)
        weights = np.minimum(weights / np.median(weights), _HEAVIEST)
        even = weighted(profiles, weights)
    return even
