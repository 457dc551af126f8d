"""Choose the genes that tell cell types apart, from the log2 values of pure samples (samples × genes)."""

import numpy as np


def by_fold(logs: np.ndarray, codes: np.ndarray, most: int, fold: float) -> list[np.ndarray]:
    """Each type's genes that stand highest above the next type, less one standard error, and by at least `fold`."""
    sizes = np.bincount(codes)
    means = np.array([logs[codes == code].mean(axis=0) for code in range(len(sizes))])
    variances = np.sum((logs - means[codes]) ** 2, axis=0) / max(len(logs) - len(sizes), 1)
    second, first = np.argsort(means, axis=0)[-2:]
    genes = np.arange(logs.shape[1])
    lead = (
        means[first, genes]
        - means[second, genes]
        - np.sqrt(variances * (1 / sizes[first] + 1 / sizes[second]))
    )
    order = np.argsort(-lead, kind="stable")
    order = order[lead[order] >= np.log2(fold)]
    return [order[first[order] == code][:most] for code in range(len(sizes))]


def by_gap(logs: np.ndarray, codes: np.ndarray, gap: float) -> list[np.ndarray]:
    """The PLIER paper's rule: a gene marks the types whose every sample lies over `gap` above all other samples.

    Where there are several such gaps, the highest is used. Related types can share a marker.
    """
    types = range(codes.max() + 1)
    lows, highs = (
        np.array([extreme(logs[codes == code], axis=0) for code in types]) for extreme in (np.min, np.max)
    )
    order = np.argsort(-lows, axis=0)
    lows, highs = (np.take_along_axis(values, order, axis=0) for values in (lows, highs))
    wide = lows[:-1] - np.maximum.accumulate(highs[::-1], axis=0)[::-1][1:] > gap
    marks = wide.any(axis=0) & (np.argsort(order, axis=0) <= wide.argmax(axis=0))
    return [np.flatnonzero(row) for row in marks]
