"""Recognise the samples that trained a model, from a sketch that holds neither their ids nor their values.

A sample is kept as the signs of some random projections of its z-scores (Charikar 2002), which tell the angle between
it and a new sample. A new sample is recognised when one sketched sample is far nearer to it than all the rest.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from unplait.stats.arrays import completed, mean_of_seen, unit_rows
from unplait.stats.fdr import benjamini_hochberg

FEWEST_FEATURES = 4
_MOST_FEATURES, _MANY_FEATURES = 2000, 100
_SAMPLES_AT_ONCE = 500
_MOST_AXES, _SAMPLES_PER_AXIS = 10, 10
_LEAST_VARIANCE = 0.1
_MOST_SDS = 3
_NEIGHBOURS = 50
_FEWEST_FOR_A_SCALE = 4
_ROUNDS = 3
_FDR = 0.005
_LEAST_COSINE = 0.75
_WIDE_LEAD = 3
_CLOSE_BY_CHANCE = 0.02


class _Nearest(NamedTuple):
    """For each new sample, the sketched one that is nearest."""

    measured: np.ndarray  # how many features the new sample has
    cosine: np.ndarray
    distance: np.ndarray
    lead: np.ndarray  # how many times as far the next one lies
    p: np.ndarray  # for that lead


@dataclass(frozen=True)
class Sketch:
    columns: np.ndarray  # the features that it is made from
    means: np.ndarray
    sds: np.ndarray
    axes: np.ndarray  # those features × the few patterns that many samples share
    bits: np.ndarray  # samples × bytes, sorted, so that their order says nothing
    closest: float  # the distance, as 1 - cosine, within which hardly any two of them lie

    @classmethod
    def of(cls, values: np.ndarray, among: np.ndarray | None = None) -> Sketch:
        """From samples × features, or from the columns `among` them. NaN is a value that was not measured."""
        columns = np.arange(values.shape[1]) if among is None else among
        if len(columns) > _MOST_FEATURES:
            # Those that vary most outlast rounding and another normalisation.
            spreads = _moments(_some(values)[:, columns])[1]
            columns = np.sort(columns[np.argsort(-spreads, kind="stable")[:_MOST_FEATURES]])
        means, sds = _moments(values[:, columns])
        scores = _scores(values[:, columns], means, sds)
        axes = _shared_axes(np.nan_to_num(scores))
        damped = unit_rows(_damped(scores, axes))
        bits = np.packbits(damped @ _directions(len(columns), _bits_for(len(columns))) > 0, axis=1)
        # Among few features, strangers can tie, and a tie must show. Among many, it is one sample given twice.
        bits = np.unique(bits, axis=0) if len(columns) >= _MANY_FEATURES else bits[np.lexsort(bits.T)]
        neighbours = np.sort(_some(damped) @ damped.T)[:, -2]
        return cls(columns, means, sds, axes, bits, float(np.quantile(1 - neighbours, 0.02)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Sketch:
        columns, means, sds, axes, bits, closest = (np.asarray(arrays[field.name]) for field in fields(cls))
        return cls(columns, means, sds, axes, bits, float(closest))

    def recognise(self, values: np.ndarray) -> np.ndarray:
        """Which rows of samples × the sketch's `columns` were sketched. NaN marks what is absent.

        They are tried as they are, and as if each feature had been shifted and scaled: by the cohort's own means and
        SDs, and then by those of the likely matches, since strangers from another batch pull on the cohort's.
        """
        directions = _directions(len(self.columns), 8 * self.bits.shape[1])
        found = self._matched(self._nearest(_scores(values, self.means, self.sds), directions))
        likely = np.ones(len(values), bool)
        for _ in range(_ROUNDS):
            if likely.sum() < _FEWEST_FOR_A_SCALE or found.all():
                break
            nearest = self._nearest(_scores(values, *_moments(values[likely])), directions)
            matched = self._matched(nearest)
            found, likely = max(found, matched, key=np.sum), matched | (nearest.p < 0.02)
        return found

    def can_tell(self, values: np.ndarray) -> bool:
        """Whether enough features are present that a sample which is not recognised is a stranger."""
        present = ~np.isnan(values).all(axis=0)
        return bool(present.all() or (present.sum() >= _MANY_FEATURES and present.mean() >= 0.4))

    def _nearest(self, scores: np.ndarray, directions: np.ndarray) -> _Nearest:
        (width, number), measured = directions.shape, np.sum(~np.isnan(scores), axis=1)
        share = np.maximum(measured[:, None], 1) / width
        projections = (_damped(scores, self.axes) @ directions).astype(np.float32)
        # A sign that differs counts by the size of its projection, so the sample itself gives exactly 1.
        projections /= np.maximum(np.abs(projections).sum(axis=1, keepdims=True), 1e-20) * np.sqrt(share)
        signs = 2 * np.unpackbits(self.bits, axis=1).astype(np.float32) - 1
        blocks = np.array_split(projections, -(-len(scores) // _SAMPLES_AT_ONCE))
        cosines = np.vstack([np.sort(block @ signs.T)[:, : -_NEIGHBOURS - 1 : -1].copy() for block in blocks])
        # No distance is known more finely than the bits, and the features that are absent, allow.
        grain = min(width / number, 0.1) ** 2 / 4 + np.sqrt((1 / share - 1) * (1 / number + 0.5 / width))
        distances = np.maximum(1 - cosines, 0) + grain
        # Near a stranger, the samples lie as at random in some number of dimensions. Then these gaps are all
        # exponential with one mean (Hill 1975), whatever that number is, and the first can be tested against the rest.
        gaps = np.diff(np.log(distances), axis=1) * np.arange(1, distances.shape[1])
        first, rest = gaps[:, :1].sum(axis=1), gaps[:, 1:]
        p = (1 + first / np.maximum(rest.sum(axis=1), 1e-9)) ** -rest.shape[1]
        return _Nearest(measured, cosines[:, 0], distances[:, 0], np.exp(first), p)

    def _matched(self, nearest: _Nearest) -> np.ndarray:
        matched = benjamini_hochberg(nearest.p) < _FDR
        # That test is slow to believe where the samples form clusters. Among many features, a wide lead is enough.
        leading = nearest.lead > _WIDE_LEAD
        matched |= leading & (nearest.measured >= _MANY_FEATURES)
        # Among few it is enough if too many matches are closer than the sketched samples come to each other. These
        # also show how close a true match is.
        close = leading & (nearest.distance < self.closest / _WIDE_LEAD)
        if close.any() and bdtrc(close.sum() - 1, len(close), _CLOSE_BY_CHANCE) < _FDR / 10:
            matched |= close & (nearest.distance < 5 * np.median(nearest.distance[close]))
        # Two patients of a rare kind also stand apart from the rest, but are seldom as alike as one is to itself.
        return matched & (nearest.cosine > _LEAST_COSINE) & (nearest.measured >= FEWEST_FEATURES)


def _bits_for(width: int) -> int:
    """Two for each feature say little of any value. A handful of features need many more to tell samples apart."""
    return 256 if width <= 10 else int(np.clip(width // 4 * 8, 128, 512))


def _some(rows: np.ndarray) -> np.ndarray:
    return rows[:: -(-len(rows) // _SAMPLES_AT_ONCE)]


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = mean_of_seen(values, axis=0)
    sds = np.sqrt(mean_of_seen((values - means) ** 2, axis=0))
    return means, np.where(sds > 1e-6 * np.abs(means), sds, np.nan)


def _scores(values: np.ndarray, means: np.ndarray, sds: np.ndarray) -> np.ndarray:
    scores = np.clip((values - means) / sds, -_MOST_SDS, _MOST_SDS)
    # What many features share is the first thing that another normalisation changes.
    return scores - mean_of_seen(scores)[:, None] if len(means) >= _MANY_FEATURES else scores


def _shared_axes(scores: np.ndarray) -> np.ndarray:
    """The leading principal axes, in units of the variation that is left. No sample may make one of its own."""
    size, width = scores.shape
    rows = unit_rows(scores) * np.sqrt(width / size)
    variances, vectors = np.linalg.eigh(rows @ rows.T if width > size else rows.T @ rows)
    rank = min(_MOST_AXES, size // _SAMPLES_PER_AXIS, width - 1)
    rest, top = max(variances[-rank - 1], _LEAST_VARIANCE), slice(len(variances) - rank, None)
    directions = unit_rows(vectors[:, top].T @ rows).T if width > size else vectors[:, top]
    return directions * np.sqrt(np.maximum(variances[top] / rest - 1, 0))


def _damped(scores: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """With the shared patterns, in which strangers are alike, brought down to the size of the rest. Absent is 0."""
    directions, damping = unit_rows(axes.T), 1 - 1 / np.sqrt(1 + np.sum(axes**2, axis=0))
    return np.nan_to_num(scores - (completed(scores, axes) @ directions.T * damping) @ directions)


def _directions(width: int, number: int) -> np.ndarray:
    # NumPy promises never to change this older generator's numbers, on which a saved sketch depends.
    return np.random.RandomState(0).standard_normal((width, number))
