"""How much of a feature's variance an annotation accounts for. Descriptive: there is no test here."""

import numpy as np


def adjusted_r2(values: np.ndarray, predictor: np.ndarray, *, groups: bool) -> np.ndarray:
    """For samples × features, by group codes or by a straight line. NaN for a feature with missing values."""
    centred = values - values.mean(axis=0)
    total = np.sum(centred**2, axis=0)
    if groups:
        codes = np.unique(predictor, return_inverse=True)[1]
        sums = (codes == np.arange(codes.max() + 1)[:, None]) @ centred
        explained, terms = np.sum(sums**2 / np.bincount(codes)[:, None], axis=0), int(codes.max())
    else:
        line = predictor - predictor.mean()
        explained, terms = (line @ centred) ** 2 / (line @ line), 1
    unexplained = 1 - explained / np.where(total > 0, total, np.nan)
    return 1 - unexplained * (len(values) - 1) / max(len(values) - 1 - terms, 1)
