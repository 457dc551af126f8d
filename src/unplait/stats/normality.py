"""The omnibus test of D'Agostino and Pearson (1973), on what a design leaves unexplained."""

import numpy as np

FEWEST_VALUES = 8


def residuals(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    """Of least squares, for each column of samples × features. A missing value leaves out its sample."""
    seen = ~np.isnan(values)
    filled = np.where(seen, values, 0).astype(float)
    fitted = design @ (np.linalg.pinv(design) @ filled)
    for feature in np.flatnonzero(~seen.all(axis=0) & seen.any(axis=0)):
        rows = seen[:, feature]
        fitted[:, feature] = design @ np.linalg.lstsq(design[rows], filled[rows, feature])[0]
    left = filled - fitted
    # What is left of a perfect fit is rounding.
    left[:, np.abs(left * seen).max(axis=0) <= 1e-10 * np.abs(filled).max(axis=0)] = 0
    return np.where(seen, left, np.nan)


def omnibus(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column: its number of values, K² and p. They are NaN for a constant, or for under 8 values."""
    seen = ~np.isnan(values)
    counts = seen.sum(axis=0)
    n = np.where(counts >= FEWEST_VALUES, counts, np.nan)
    centred = np.where(seen, values - np.sum(values, axis=0, where=seen) / n, 0)
    squares = centred * centred
    variance = squares.sum(axis=0) / n
    variance[variance == 0] = np.nan
    skewness = (squares * centred).sum(axis=0) / n / variance**1.5
    kurtosis = (squares * squares).sum(axis=0) / n / variance**2
    statistic = _skewness_z(skewness, n) ** 2 + _kurtosis_z(kurtosis, n) ** 2
    return counts, statistic, np.exp(-statistic / 2)


def _skewness_z(skewness: np.ndarray, n: np.ndarray) -> np.ndarray:
    """D'Agostino (1970)."""
    scaled = skewness * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    beta = 3 * (n**2 + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w2 = np.sqrt(2 * (beta - 1)) - 1
    return np.arcsinh(scaled * np.sqrt((w2 - 1) / 2)) / np.sqrt(np.log(w2) / 2)


def _kurtosis_z(kurtosis: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Anscombe and Glynn (1983)."""
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standard = (kurtosis - 3 * (n - 1) / (n + 1)) / np.sqrt(variance)
    skew = (
        6
        * (n**2 - 5 * n + 2)
        / ((n + 7) * (n + 9))
        * np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    )
    a = 6 + 8 / skew * (2 / skew + np.sqrt(1 + 4 / skew**2))
    return (1 - 2 / (9 * a) - np.cbrt((1 - 2 / a) / (1 + standard * np.sqrt(2 / (a - 4))))) / np.sqrt(
        2 / (9 * a)
    )
