"""From the marker genes of a cell type to its level in each sample, and from levels to fractions."""

from typing import NamedTuple

import numpy as np

from unplait.stats.arrays import mean_of_seen

# As many samples' worth of belief that a cell type's markers are equally good.
_PRIOR_SAMPLES = 10
_SMALLEST_VARIANCE = 1e-4
_OWN_MARKERS = 0.002
# The SD, in natural logs, of how strongly different cell types express their own markers.
_SCALE_SD = 0.7


class Signal(NamedTuple):
    """Markers above each sample's background, in units of its well-expressed genes."""

    logs: np.ndarray  # samples × markers: log(signal + floor)
    floors: np.ndarray  # for each sample, the signal that noise would hide
    units: np.ndarray  # for each sample, the unit on the input's scale

    def of(self, markers: np.ndarray) -> Signal:
        return self._replace(logs=self.logs[:, markers])


def measure(values: np.ndarray, markers: np.ndarray, factors: np.ndarray | float = 1.0) -> Signal:
    """`values` are linear, for all genes. The lowest tenth of a sample is its background, and the top tenth its unit."""
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    seen, zeros = np.sum(~np.isnan(values), axis=1), np.sum(values == 0, axis=1)
    background = ordered[rows, seen // 10].astype(float)
    if values.shape[1] < 2 * len(markers):
        background[:] = 0  # in a panel of markers, the lowest genes are those of rare cells
    top = ordered[rows, seen - 1 - (seen - zeros) // 10].astype(float)
    units = np.where(top > np.maximum(background, ordered[:, 0]), top, np.nan)
    floors = 0.5 * background / units + 0.002
    signal = np.maximum(values[:, markers] - background[:, None], 0) * factors / units[:, None]
    return Signal(np.log(signal + floors[:, None]), floors, units)


def weigh(signal: Signal) -> tuple[np.ndarray, np.ndarray]:
    """Weights and offsets for one cell type's markers.

    A true marker follows its cell type one for one in logs, so each is weighted by the inverse of its variance about
    the others. Those in the background agree with each other for no good reason, and count for little.
    """
    centres = mean_of_seen(signal.logs.T)
    deviations, samples = signal.logs - centres, np.sum(~np.isnan(signal.logs), axis=0)
    above = 1 - signal.floors[:, None] / np.exp(signal.logs)
    detected = np.maximum(mean_of_seen(above.T), 0.01)
    weights, uncertainty = detected, 0.0
    for _ in range(10):
        errors = deviations - mean_of_seen(deviations, weights)[:, None]
        # A marker helped to set the mean that it is judged by; without this, one would take all the weight.
        variances = mean_of_seen(errors.T**2) + uncertainty + _SMALLEST_VARIANCE
        variances = (samples * variances + _PRIOR_SAMPLES * np.median(variances)) / (samples + _PRIOR_SAMPLES)
        weights, uncertainty = detected / variances, 1 / np.sum(1 / variances)
    return weights / weights.sum(), centres - centres.mean()


def level(signal: Signal, weights: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The typical signal of one cell type's markers in each sample, and the logs that it predicts for them."""
    logs = mean_of_seen(signal.logs - offsets, weights)
    return np.maximum(np.exp(logs) - signal.floors, 0.01 * signal.floors), logs[:, None] + offsets


def unmix(levels: np.ndarray, expression: np.ndarray) -> np.ndarray:
    """Positive amounts (samples × types) for levels ≈ amounts @ expression.T, with errors in proportion to size.

    Multiplicative updates for the Itakura-Saito divergence. Levels that are NaN are left out. A faint pull towards
    what a type's own markers say keeps its neighbours from explaining it away.
    """
    seen = ~np.isnan(levels)
    levels, own = np.where(seen, levels, 1), np.argmax(expression, axis=0)
    amounts = naive = levels[:, own] / expression.max(axis=0)
    for _ in range(200):
        inverse = seen / (amounts @ expression.T)
        up, down = amounts * ((levels * inverse**2) @ expression), amounts * (inverse @ expression)
        amounts = amounts * (up + _OWN_MARKERS * naive / amounts) / (down + _OWN_MARKERS)
    return amounts


def anchored_scales(levels: np.ndarray) -> np.ndarray:
    """DSA's s, for which levels @ s is near 1, with a log-normal prior that all are alike. None can be zero."""
    samples, types = levels.shape
    logs = np.full(types, -np.log(levels.sum(axis=1).mean()))
    centring, misfit = np.eye(types) - 1 / types, 0.1**2
    for _ in range(100):
        parts = levels * np.exp(logs)
        totals = parts.sum(axis=1)
        slopes, errors = parts / totals[:, None], np.log(totals)
        # Errors are shared between samples, so more samples do not outweigh the prior: only a closer fit does.
        penalty = centring * samples * misfit / _SCALE_SD**2
        step = np.linalg.lstsq(slopes.T @ slopes + penalty, slopes.T @ errors + penalty @ logs)[0]
        logs -= np.clip(step, -0.5, 0.5)
        if samples > types:
            misfit = errors @ errors / (samples - types) + 1e-12
    return np.exp(logs)
