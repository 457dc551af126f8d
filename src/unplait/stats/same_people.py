"""Find the samples of two studies that come from one person, by their expression."""

import numpy as np

from unplait.stats.arrays import unit_rows

_GENES = 300
_FEWEST_GENES = 100
_FEWEST_SAMPLES = 6
# In 120 pairs of public blood studies, strangers reached 0.55, and the patients shared by two studies 0.73 to 0.79.
_LIKENESS = 0.65
_SDS_ABOVE_OTHERS = 5.0


def telling_genes(first_sds: np.ndarray, second_sds: np.ndarray) -> np.ndarray:
    """The genes that vary most in both studies, since those carry a person's genotype."""
    spreads = first_sds * second_sds
    varying = np.flatnonzero(spreads > 0)
    return varying if len(varying) <= _GENES else varying[np.argpartition(-spreads[varying], _GENES)[:_GENES]]


def same_people(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pairs of rows, from two tables of samples × the telling genes on a log scale, with nothing missing.

    Once the patterns that many samples share are damped, two samples from one person still correlate, and those of
    strangers do not.
    """
    if first.shape[1] < _FEWEST_GENES:
        return np.empty((0, 2), int)
    first, second = first.astype(float), second.astype(float)
    alike = _correlations(first, second) > 1 - 1e-9
    if min(len(first), len(second)) >= _FEWEST_SAMPLES:
        likeness = _correlations(_whitened(first), _whitened(second))
        alike |= likeness > max(_LIKENESS, _SDS_ABOVE_OTHERS * 1.48 * float(np.median(np.abs(likeness))))
    return np.argwhere(alike)


def _whitened(values: np.ndarray) -> np.ndarray:
    left, sizes, right = np.linalg.svd(
        (values - values.mean(axis=0)) / values.std(axis=0), full_matrices=False
    )
    return (left * np.minimum(sizes, np.median(sizes))) @ right


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return unit_rows(first, centred=True) @ unit_rows(second, centred=True).T
