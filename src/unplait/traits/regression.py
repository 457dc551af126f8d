"""Least squares of many traits on each of many variants, with covariates, by one product of matrices (Shabalin 2012)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtri, ndtri, stdtr, stdtrit

from unplait.compiled import kernel
from unplait.stats.arrays import taken_out
from unplait.stats.linear import basis_of
from unplait.traits.mixed import Families, families_of, heritabilities

SIGNIFICANT = 0.05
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
    # samples × (traits + models × covariates): each trait's residuals at length 1, and then each model's basis of the
    # covariates. Among relatives, both are made so that a product with raw dosages is one of whitened vectors.
    directions: np.ndarray
    lengths: np.ndarray  # of those residuals
    df: int
    families: Families
    heritabilities: np.ndarray  # of the models; with no relatives there is one, of 0
    models: np.ndarray  # for each trait
    control: np.ndarray  # for each trait, the λ by which t² is divided


class Scanned(NamedTuple):
    """For one block of variants and one cohort."""

    status: np.ndarray  # variants
    facts: np.ndarray  # 2 × variants: the allele's frequency, and the calls
    lengths: np.ndarray  # variants × models: of the residuals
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
    values: np.ndarray,
    design: np.ndarray,
    relatedness: sparse.csr_array,
    samples: np.ndarray | slice,
    traits: np.ndarray,
    ranked: bool,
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
    families, lengths, bases = families_of(relatedness[samples][:, samples]), np.empty(varies.sum()), []
    shares, models = np.unique(heritabilities(residuals, basis, families), return_inverse=True)
    for model, share in enumerate(shares):
        whitened, columns = np.linalg.qr(families.scaled(basis, share, -0.5))[0], models == model
        left = taken_out(families.scaled(residuals[:, columns], share, -0.5), whitened)
        lengths[columns] = np.linalg.norm(left, axis=0)
        residuals[:, columns] = families.scaled(left / lengths[columns], share, -0.5)
        bases.append(families.scaled(whitened, share, -0.5))
    directions, df = np.hstack([residuals, *bases]).astype(np.float32), len(basis) - basis.shape[1] - 1
    return Cohort(
        samples, traits[varies], directions, lengths, df, families, shares, models, np.ones(len(models))
    )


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


def scan(dosages: np.ndarray, cohort: Cohort, limits: Limits, cut: float, top: int) -> Scanned:
    """Centres `dosages`, which are those of the cohort's samples, in place.

    The strong tests have `evidence` past `cut`, and are among the block's `top` or may be significant.
    """
    facts, traits = np.empty((3, len(dosages))), len(cohort.traits)
    _centre(dosages, facts)
    products = dosages @ cohort.directions
    explained = products[:, traits:].reshape(len(dosages), len(cohort.heritabilities), -1)
    left = facts[2, :, None] - np.einsum("ijk,ijk->ij", explained, explained)
    if cohort.heritabilities.any():
        weights = (1 / cohort.families.variances(cohort.heritabilities) - 1).astype(np.float32)
        left += np.square(cohort.families.vectors @ dosages.T).T @ weights
    minor = np.minimum(facts[0], 1 - facts[0]) * (1 + 1e-4)
    reasons = [
        facts[1] < max(1, limits.call_rate * dosages.shape[1] - 1e-9),
        (minor < limits.frequency) | (2 * minor * facts[1] < limits.copies),
        left.min(axis=1) <= _SMALLEST_SHARE * np.maximum(facts[2], 1),
    ]
    status = np.select(reasons, [UNCALLED, RARE, FLAT], TESTED)
    lengths = np.sqrt(np.where(status[:, None] == TESTED, left, np.inf))
    inverse = (1 / lengths).astype(np.float32)
    r = products[:, :traits] * (inverse if inverse.shape[1] == 1 else inverse.take(cohort.models, axis=1))
    if len(inflated := np.flatnonzero(cohort.control > 1)):
        r[:, inflated] /= np.sqrt(1 + (cohort.control[inflated] - 1) * unexplained(r[:, inflated]))
    histogram, above, best = (np.zeros(size, np.int64) for size in (BINS, traits, traits))
    median = stdtrit(cohort.df, 0.75)
    _tally(
        r, np.flatnonzero(status == TESTED), median / np.sqrt(cohort.df + median**2), histogram, above, best
    )
    edge = np.count_nonzero(np.cumsum(histogram[::-1])[::-1][1:] >= top) / BINS
    significant = chdtri(1, SIGNIFICANT / max(1, int((status == TESTED).sum())))
    cut = max(cut, min(float(evidence(np.array(edge), cohort.df)), significant))
    strong = np.flatnonzero(np.abs(r) >= np.float32(np.sqrt(-np.expm1(-cut / cohort.df)) * (1 - 1e-6)))
    return Scanned(
        status, facts[:2], lengths, r, histogram, above, best, strong[status[strong // traits] == TESTED]
    )


def slopes(found: Scanned, cohort: Cohort, variants: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """The effects for r = 1. Genomic control shrinks r and leaves the effect, so it widens the standard error."""
    control, r = cohort.control[traits], found.r[variants, traits]
    plain = cohort.lengths[traits] / found.lengths[variants, cohort.models[traits]]
    return np.asarray(plain * np.sqrt(control / (1 + (control - 1) * r**2)))


def unexplained(r: np.ndarray) -> np.ndarray:
    return np.maximum(1 - np.square(r, dtype=float), 1e-7)


def evidence(r: np.ndarray, df: np.ndarray | int) -> np.ndarray:
    """Orders tests as their p-values do, at far less cost. It is a little more than the χ² with the same p."""
    return -df * np.log(unexplained(r))


def p_values(r: np.ndarray, df: np.ndarray | int) -> np.ndarray:
    return 2 * stdtr(df, -np.abs(r) * np.sqrt(df / unexplained(r)))
