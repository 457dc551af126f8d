"""A sample's overall level: how much higher or lower all its genes read, as loading or a scanner makes them.

The values are samples × genes on a log scale, and NaN is not measured. This is for expression of many genes. In
features, z-scores or a small panel, what all the columns share is the signal.
"""

import numpy as np

from unplait.stats.arrays import mean_of_seen

_FEWEST_EXPRESSED, _MOST_STEADY = 1000, 2000
_MOST_AT_FLOOR = 0.2
# Tukey's biweight ignores a gene beyond this many SDs of the genes that it heeds, or about 3 SDs of normal noise.
_REACH = 3.7
_STEPS = 10
_SAMPLES_AT_ONCE = 200


def steady_means(logs: np.ndarray) -> np.ndarray:
    """The means of the genes that show the level best, which are well expressed and vary little. NaN for the rest."""
    means = mean_of_seen(logs, axis=0)
    # A gene that rests on a floor, such as the log of 0 + 1, does not follow the level.
    floored = np.isnan(logs) | (logs == np.fmin.reduce(logs, axis=0))
    genes = np.flatnonzero(floored.sum(axis=0) <= max(1, _MOST_AT_FLOOR * len(logs)))
    genes = genes[np.argsort(-means[genes], kind="stable")[: max(len(genes) // 2, _FEWEST_EXPRESSED)]]
    deviations = logs[:, genes] - means[genes]
    deviations -= _medians(deviations)
    steadiest = np.argsort(mean_of_seen(deviations**2, axis=0), kind="stable")
    genes = genes[steadiest[: min(len(genes) // 2, _MOST_STEADY)]]
    return np.where(np.isin(np.arange(len(means)), genes), means, np.nan)


def sample_levels(logs: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Each sample's typical difference from the means, which a minority of genes cannot move. 0 if it has none.

    Adding a number to a sample adds just that to its level, and no sample's level depends on another's.
    """
    genes, levels = np.flatnonzero(~np.isnan(means)), np.zeros(len(logs))
    for start in range(0, len(logs), _SAMPLES_AT_ONCE):
        rows = slice(start, start + _SAMPLES_AT_ONCE)
        levels[rows] = _biweight(logs[rows][:, genes] - means[genes])
    return levels


def _medians(rows: np.ndarray) -> np.ndarray:
    """As a column, with 0 for a row that is all NaN."""
    return np.array([[np.median(seen) if len(seen := row[~np.isnan(row)]) else 0.0] for row in rows])


def _biweight(rows: np.ndarray) -> np.ndarray:
    centres = _medians(rows)
    spreads = _medians(np.abs(rows - centres))
    for _ in range(_STEPS):
        deviations = rows - centres
        weights = np.fmax(1 - (deviations / np.fmax(_REACH * spreads, 1e-9)) ** 2, 0) ** 2
        centres += np.nan_to_num(mean_of_seen(deviations, weights))[:, None]
        spreads = np.sqrt(mean_of_seen(deviations**2, weights))[:, None]
    return centres[:, 0]
