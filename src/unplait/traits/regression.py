"""Least squares of many traits on each of many variants, with covariates, by one product of matrices (Shabalin 2012)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from unplait.compiled import kernel
from unplait.stats.arrays import taken_out
from unplait.stats.linear import basis_of

BINS = 8192  # of |r|, for the tests that are only counted
TESTED, UNCALLED, RARE, FLAT = range(4)
# Single precision cannot resolve less of a variant's, or a trait's, variance than this.
_SMALLEST_SHARE = 1e-4


class Limits(NamedTuple):
    frequency: float
    copies: float
    call_rate: float


@dataclass(frozen=True)
class Cohort:
    """Traits that were measured in the same samples."""

    samples: np.ndarray | slice
    traits: np.ndarray
    # samples × (traits + covariates): each trait's residuals at length 1, and then a basis of the covariates
    directions: np.ndarray
    lengths: np.ndarray  # of those residuals
    df: int


class Scanned(NamedTuple):
    """For one block of variants and one cohort."""

    status: np.ndarray  # variants
    facts: np.ndarray  # 3 × variants: the allele's frequency, the calls, and the length of the residuals
    r: np.ndarray  # variants × traits: partial correlations, 0 where not tested
    histogram: np.ndarray
    above_median: np.ndarray  # traits: the tests with p < 0.5
    best: np.ndarray  # traits: the variant with the largest |r|
    strong: np.ndarray  # positions in the flattened r


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Each column's ranks as normal quantiles. Ties share the mean of theirs."""
    quantiles, scores = ndtri((np.arange(len(values)) + 0.5) / len(values)), np.empty(values.shape)
    for column, own in enumerate(values.T):
        order = np.argsort(own)
        levels = np.append(0, np.cumsum(np.diff(own[order]) > 1e-10 * np.ptp(own)))
        scores[order, column] = (np.bincount(levels, quantiles) / np.bincount(levels))[levels]
    return scores


def cohort_of(
    values: np.ndarray, design: np.ndarray, samples: np.ndarray | slice, traits: np.ndarray, ranked: bool
) -> Cohort:
    """Ranks are those of the residuals, and are adjusted again (Sofer et al. 2019). Traits with no variation left drop out."""
    basis = basis_of(design, samples)
    own = values[samples][:, traits].astype(float)
    own -= own[0]
    residuals = taken_out(own, basis)
    varies = np.linalg.norm(residuals, axis=0) > 1e-6 * np.linalg.norm(own, axis=0)
    residuals = residuals[:, varies]
    if ranked:
        residuals = taken_out(normal_scores(residuals), basis)
    lengths = np.linalg.norm(residuals, axis=0)
    directions = np.hstack([residuals / lengths, basis]).astype(np.float32)
    return Cohort(samples, traits[varies], directions, lengths, len(basis) - basis.shape[1] - 1)


@kernel
def _centre(dosages: np.ndarray, facts: np.ndarray) -> None:
    """In place. A missing call becomes the mean."""
    for variant in range(len(dosages)):
        row, total, squares, calls = dosages[variant], np.float32(0), np.float32(0), np.int32(0)
        for sample in range(len(row)):
            called = row[sample] == row[sample]
            total += row[sample] if called else np.float32(0)
            calls += np.int32(called)
        mean = total / np.float32(calls if calls else 1)
        for sample in range(len(row)):
            value = row[sample] - mean if row[sample] == row[sample] else np.float32(0)
            row[sample] = value
            squares += value * value
        facts[0, variant], facts[1, variant], facts[2, variant] = mean / 2, calls, squares


@kernel
def _tally(
    r: np.ndarray,
    tested: np.ndarray,
    median: float,
    histogram: np.ndarray,
    above: np.ndarray,
    best: np.ndarray,
) -> None:
    largest = np.full(r.shape[1], -1, np.float32)
    for variant in tested:
        for trait in range(r.shape[1]):
            size = np.abs(r[variant, trait])
            histogram[np.uint64(min(size * BINS, BINS - 1))] += 1
            above[trait] += size > median
            if size > largest[trait]:
                largest[trait], best[trait] = size, variant


def scan(dosages: np.ndarray, cohort: Cohort, limits: Limits, cut: float) -> Scanned:
    """Centres `dosages`, which are those of the cohort's samples, in place. The strong tests have `evidence` past `cut`."""
    facts, traits = np.empty((3, len(dosages))), len(cohort.traits)
    _centre(dosages, facts)
    products = dosages @ cohort.directions
    left = facts[2] - np.einsum("ij,ij->i", products[:, traits:], products[:, traits:])
    minor = np.minimum(facts[0], 1 - facts[0]) * (1 + 1e-4)
    reasons = [
        facts[1] < max(1, limits.call_rate * dosages.shape[1] - 1e-9),
        (minor < limits.frequency) | (2 * minor * facts[1] < limits.copies),
        left <= _SMALLEST_SHARE * np.maximum(facts[2], 1),
    ]
    status = np.select(reasons, [UNCALLED, RARE, FLAT], TESTED)
    facts[2] = np.sqrt(np.where(status == TESTED, left, np.inf))
    r = products[:, :traits] * (1 / facts[2, :, None]).astype(np.float32)
    histogram, above, best = (np.zeros(size, np.int64) for size in (BINS, traits, traits))
    median = stdtrit(cohort.df, 0.75)
    _tally(
        r, np.flatnonzero(status == TESTED), median / np.sqrt(cohort.df + median**2), histogram, above, best
    )
    strong = np.flatnonzero(np.abs(r) >= np.float32(np.sqrt(-np.expm1(-cut / cohort.df)) * (1 - 1e-6)))
    return Scanned(status, facts, r, histogram, above, best, strong[status[strong // traits] == TESTED])


def unexplained(r: np.ndarray) -> np.ndarray:
    return np.maximum(1 - np.square(r, dtype=float), 1e-7)


def evidence(r: np.ndarray, df: np.ndarray | int) -> np.ndarray:
    """Orders tests as their p-values do, at far less cost. It is a little more than the χ² with the same p."""
    return -df * np.log(unexplained(r))


def p_values(r: np.ndarray, df: np.ndarray | int) -> np.ndarray:
    return 2 * stdtr(df, -np.abs(r) * np.sqrt(df / unexplained(r)))
