"""One pass over the genotypes, which keeps the best tests and counts the rest."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import chdtri

from unplait.threads import in_background, own_threads
from unplait.traits.genotypes import Genotypes
from unplait.traits.regression import (
    BINS,
    SIGNIFICANT,
    TESTED,
    Cohort,
    Limits,
    evidence,
    p_values,
    scan,
    slopes,
)

_TESTS_AT_ONCE = 1 << 22


class Hits(NamedTuple):
    trait: np.ndarray
    r: np.ndarray
    df: np.ndarray
    slope: np.ndarray  # the effect for r = 1
    frequency: np.ndarray
    calls: np.ndarray
    labels: pa.Array

    def take(self, rows: np.ndarray) -> Hits:
        return Hits(*(column.take(rows) for column in self))


def _joined(parts: list[Hits]) -> Hits:
    *numbers, labels = zip(*parts, strict=True)
    return Hits(*[np.concatenate(column) for column in numbers], pa.concat_arrays(labels))  # type: ignore[call-arg]


class _Part(NamedTuple):
    cohort: Cohort
    statuses: np.ndarray
    histogram: np.ndarray
    above_median: np.ndarray
    hits: Hits
    leaders: Hits  # for the traits whose best test so far may be here
    dosages: np.ndarray  # of those leaders


@dataclass
class Tally:
    """Nothing here grows with the variants, but for the significant tests."""

    top: int
    largest: np.ndarray  # for each trait, the best |r|
    leading: np.ndarray  # traits × samples: the dosages of its best variant
    statuses: np.ndarray  # traits × 4: the variants tested, and those not, by reason
    above_median: np.ndarray
    histograms: dict[int, np.ndarray] = field(default_factory=dict)  # of |r|, by degrees of freedom
    parts: list[Hits] = field(default_factory=list)
    passed_over: int = 0
    cut: float = 0.0
    _unpruned: int = 0

    def add(self, part: _Part) -> None:
        traits, df = part.cohort.traits, part.cohort.df
        self.statuses[traits] += part.statuses
        self.above_median[traits] += part.above_median
        self.histograms[df] = self.histograms.get(df, 0) + part.histogram
        better = np.flatnonzero(np.abs(part.leaders.r) > self.largest[part.leaders.trait])
        improved = part.leaders.trait[better]
        self.largest[improved], self.leading[improved] = np.abs(part.leaders.r[better]), part.dosages[better]
        self.parts.append(part.hits)
        self._unpruned += len(part.hits.r)
        if self._unpruned > self.top or len(self.parts) > 1000:
            self.prune()

    def prune(self) -> Hits:
        """Keep the top tests, each trait's best, and those that may yet be significant."""
        hits = _joined(self.parts)
        scores = evidence(hits.r, hits.df)
        if len(scores) > self.top:
            tested = self.statuses[:, TESTED]
            significant = chdtri(1, SIGNIFICANT / tested[tested > 0].min())
            self.cut = min(np.partition(scores, -self.top)[-self.top], significant)
        hits = hits.take(np.flatnonzero((scores >= self.cut) | (np.abs(hits.r) == self.largest[hits.trait])))
        self.parts, self._unpruned = [hits], 0
        return hits

    def distribution(self) -> tuple[np.ndarray, np.ndarray]:
        """Rising p-values, and for each the number of tests that are known to be at least as small."""
        used = {df: np.flatnonzero(counts) for df, counts in self.histograms.items()}
        p = np.concatenate([p_values(bins / BINS, df) for df, bins in used.items()])
        counts = np.concatenate([self.histograms[df][bins] for df, bins in used.items()])
        order = np.argsort(p)
        return p[order], np.cumsum(counts[order])


def scan_all(genotypes: Genotypes, cohorts: list[Cohort], traits: int, limits: Limits, top: int) -> Tally:
    samples = len(genotypes.samples)
    tally = Tally(
        top,
        np.full(traits, -1, np.float32),
        np.full((traits, samples), np.nan, np.float32),
        np.zeros((traits, 4), int),
        np.zeros(traits, int),
    )

    def test(dosages: np.ndarray, labels: pa.Array, cohort: Cohort) -> _Part:
        # The cut and the best so far only rise, so a worker that sees old ones merely keeps too much.
        found, width = scan(dosages, cohort, limits, tally.cut, top), len(cohort.traits)
        best = found.best * width + np.arange(width)
        best = best[
            (np.abs(found.r.take(best)) > tally.largest[cohort.traits]) & (found.status[found.best] == TESTED)
        ]

        def hits(positions: np.ndarray) -> Hits:
            rows, columns = np.divmod(positions, width)
            frequency, calls = found.facts[:, rows]
            df, slope = np.full(len(rows), cohort.df), slopes(found, cohort, rows, columns)
            return Hits(
                cohort.traits[columns],
                found.r.take(positions),
                df,
                slope,
                frequency,
                calls,
                labels.take(rows),
            )

        leaders, leading = hits(best), np.full((len(best), samples), np.nan, np.float32)
        leading[:, cohort.samples] = dosages[best // width] + 2 * leaders.frequency[:, None]
        kept = hits(np.union1d(found.strong, best) if len(best) else found.strong)
        return _Part(
            cohort,
            np.bincount(found.status, minlength=4),
            found.histogram,
            found.above_median,
            kept,
            leaders,
            leading,
        )

    def work(piece: Any) -> tuple[list[_Part], int]:
        block, step = genotypes.read(piece), max(1, _TESTS_AT_ONCE // traits)
        parts = []
        for start in range(0, len(block.dosages), step):
            for cohort in cohorts:
                own = block.dosages[start : start + step][:, cohort.samples]
                own = own.copy() if len(cohorts) > 1 else np.ascontiguousarray(own)
                parts.append(test(own, block.labels[start : start + step], cohort))
        return parts, block.passed_over

    with own_threads() as cores:
        for parts, passed_over in in_background(work, genotypes.pieces, min(cores, 8) + 1):
            tally.passed_over += passed_over
            for part in parts:
                tally.add(part)
    return tally
