"""Genes' profiles across the samples, made free of their level."""

import numpy as np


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


def column_means(values: np.ndarray) -> np.ndarray:
    """Over the samples, which are the last axis but one. NaN where there are no values."""
    seen = ~np.isnan(values)
    counts = seen.sum(axis=-2)
    return np.sum(values, axis=-2, where=seen, dtype=float) / np.where(counts > 0, counts, np.nan)


def profiles_of(logs: np.ndarray, scaling: str = "z", were_logs: bool = True) -> np.ndarray:
    """From conditions × samples × genes in memory. With z, the product of two rows is their correlation."""
    values = working_values(logs, scaling, were_logs)
    means = column_means(values)
    if scaling == "z":
        return unit_rows(scaled(values, means, np.ones_like(means)))
    return scaled(values, means, means)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-20)


def coherence(profiles: np.ndarray) -> float:
    """The mean correlation between rows of unit length."""
    size, total = len(profiles), profiles.sum(axis=0, dtype=float)
    return float((total @ total - size) / (size * (size - 1))) if size > 1 else np.nan
