"""Depth or loading in values that are not counts: a factor that all the genes of a sample share."""

import numpy as np

# Most genes of a smaller panel may move together for a biological reason.
FEWEST_GENES, _FEWEST_FOR_A_MODEL = 1000, 250
_MOST_SAMPLES, _MOST_ANCHORS, _FEWEST_ANCHORS = 400, 1000, 50
_MOST_PLATFORMS = 12
# Against a steady gene's SD: that of the samples' levels, and the farthest level.
_SPREAD, _FARTHEST = 0.25, 2.5
# The biweight ignores a gene beyond this many SDs of the genes that it heeds, or about 3 SDs of normal noise.
_REACH, _STEPS = 3.7, 8


def find_anchors(
    logs: np.ndarray, batches: np.ndarray | None = None, *, always: bool = False
) -> np.ndarray | None:
    """The steady genes by which to level the samples, or None if nothing shows that they need it. With `always`, they do.

    `logs` is samples × genes, with no offset, and not finite where nothing was detected. The evidence is a shift
    that is large beside the genes' own noise, and that low, middling and high genes all follow. Biology, and arrays
    that are already normalised, shift some of those and not the others.
    """
    rows = slice(None, None, -(-len(logs) // _MOST_SAMPLES))
    logs = logs[rows]
    seen = np.isfinite(logs)
    if np.sum(seen.any(axis=0)) < (fewest := _FEWEST_FOR_A_MODEL if always else FEWEST_GENES):
        return None
    measured = seen.sum(axis=1)
    whole = measured > np.median(measured) / 2
    genes = np.flatnonzero(seen[whole].mean(axis=0) >= 0.8)
    if whole.sum() < 2 or len(genes) < fewest / 2:
        return None
    values = np.where(seen, logs, np.nan)[whole][:, genes].astype(np.float32)
    means = np.nanmean(values, axis=0)
    values -= means
    if batches is not None:
        spread, labels = np.nanstd(values), np.unique(codes := batches[rows][whole])
        for batch in labels:
            values[codes == batch] -= np.nan_to_num(values[codes == batch]).mean(axis=0)
        if len(labels) > _MOST_PLATFORMS and np.nanstd(values) < spread / 2:
            return None  # a compendium, whose studies have no steady genes in common
    low, middle, high = np.array_split(np.argsort(means, kind="stable"), 3)
    # Genes that differ between the groups vary more, so they drop out of the anchors and cannot drag the level.
    steady = high = high if len(genes) >= 3 * _FEWEST_ANCHORS * 2 else np.concatenate([low, middle, high])
    for _ in range(3):
        sds = np.nanstd(values[:, high] - _medians(values[:, steady])[:, None], axis=0)
        steady = high[np.argsort(sds, kind="stable")[: min(len(high) // 2, _MOST_ANCHORS)]]
    if always:
        return genes[np.sort(steady)]
    shifts = _medians(values[:, steady])
    shifts -= shifts.mean()
    noise = max(float(np.median(sds)), 0.01)
    if shifts.std() < _SPREAD * noise and np.abs(shifts).max() < _FARTHEST * noise:
        return None
    slopes = [
        _medians(values[:, band]) @ shifts / (shifts @ shifts)
        for band in (low, middle, high[-len(high) // 3 :])
    ]
    return genes[np.sort(steady)] if min(slopes) > 0.3 and np.median(slopes) > 0.6 else None


def sample_levels(logs: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """How far each sample lies above the anchors' usual logs. 0 for one with too few of them.

    It is Tukey's biweight, which a minority of genes cannot move. No sample's level depends on another's.
    """
    seen = np.isfinite(logs)
    gaps = np.where(seen, logs - usual.astype(logs.dtype), np.nan)
    levels = _medians(gaps)[:, None]
    spreads, gaps = _medians(np.abs(gaps - levels))[:, None], np.nan_to_num(gaps)
    for _ in range(_STEPS):
        deviations = gaps - levels
        squares = np.square(deviations)
        weights = seen * np.square(
            np.maximum(1 - squares / np.maximum(np.square(_REACH * spreads), 1e-12), 0)
        )
        totals = np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
        levels = levels + np.einsum("ij,ij->i", weights, deviations)[:, None] / totals
        spreads = np.sqrt(np.einsum("ij,ij->i", weights, squares)[:, None] / totals)
    return np.where(seen.sum(axis=1) >= _FEWEST_ANCHORS, levels[:, 0], 0)


def _medians(values: np.ndarray) -> np.ndarray:
    """Of each row, without its NaN, which sort last; 0 for an empty row."""
    if not values.shape[1]:
        return np.zeros(len(values))
    ordered, sizes = np.sort(values, axis=1), np.sum(~np.isnan(values), axis=1, keepdims=True)
    middle = np.take_along_axis(ordered, np.hstack([(sizes - 1) // 2, sizes // 2]), axis=1)
    return np.nan_to_num(middle.mean(axis=1))
