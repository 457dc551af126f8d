"""Whether samples with the same label are more alike than their design explains."""

import numpy as np

from unplait.stats.arrays import shuffled_within, taken_out
from unplait.stats.linear import basis_of

_MOST_SAMPLES, _SHUFFLES = 400, 500
_FEWEST_FEATURES, _MOST_FEATURES = 100, 2000
_LEAST_SHARE = 0.1


def shared_variance(values: np.ndarray, design: np.ndarray, labels: np.ndarray, cells: np.ndarray) -> float:
    """The share of their variance that samples with one label have in common, or 0 if that could be chance.

    A label of -1 is none. Chance is what the labels give when shuffled among samples in the same cell of the design.
    """
    rows = np.flatnonzero(labels >= 0)
    rows = rows[np.argsort(labels[rows], kind="stable")][:_MOST_SAMPLES]
    values, labels, cells = values[rows], labels[rows], cells[rows]
    first, second = np.nonzero(np.triu(labels[:, None] == labels, 1))
    complete = np.flatnonzero(~np.isnan(values).any(axis=0))
    # The well-measured half, since noise at the floor is nobody's.
    levels = values[:, complete].mean(axis=0)
    wanted = int(np.clip(len(complete) // 8, _FEWEST_FEATURES, _MOST_FEATURES))
    if len(complete) > 2 * wanted:
        complete = complete[levels >= np.median(levels)]
    left = taken_out(values[:, complete].astype(float), basis_of(design, rows))
    sds = left.std(axis=0)
    kept = np.argsort(-sds, kind="stable")[: min(wanted, np.sum(sds > 1e-9))]
    if not len(first) or not len(kept):
        return 0.0
    scores = left[:, kept] / sds[kept]
    likeness = scores @ scores.T / len(kept)
    orders = shuffled_within(np.arange(len(rows)), cells, _SHUFFLES, np.random.default_rng(0))
    own = likeness[first, second].mean()
    chance = np.array([likeness[order[first], order[second]].mean() for order in orders])
    share = float((own - chance.mean()) / (1 - chance.mean()))
    # A few samples have few shuffles, and the best of those may be luck, so it must be the stronger.
    luck = np.mean(chance >= own - 1e-9)
    return share if np.mean(chance > own + 1e-9) <= 0.02 and share >= _LEAST_SHARE + np.sqrt(luck) else 0.0
