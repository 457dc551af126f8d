"""Genomic control, for structure that is too faint to see in the genotypes alone but that a trait follows."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtr, chdtrc, ndtr

from unplait.stats.fdr import benjamini_hochberg
from unplait.traits.regression import TESTED, Cohort, Limits, evidence, scan
from unplait.traits.structure import MANY_MARKERS, Structure

_CAP = 5.0  # on a marker's χ², so that true QTLs count for little
_FDR = 0.01
_AT_ONCE = 256
_LAMBDAS = np.geomspace(0.5, 100, 2000)
_CAPPED_MEANS = _LAMBDAS * chdtr(3, _CAP / _LAMBDAS) + _CAP * chdtrc(1, _CAP / _LAMBDAS)


def controlled(cohorts: list[Cohort], structure: Structure) -> list[Cohort]:
    """With a λ for each trait whose tests of the unlinked markers are inflated beyond doubt."""
    # In one region, a true QTL raises most of the markers.
    if len(structure.markers) < MANY_MARKERS or not np.isfinite(structure.noise):
        return cohorts
    inflation = np.concatenate([_inflation(cohort, structure.markers) for cohort in cohorts])
    # Relatedness between strangers has a variance of 1 / the effective markers, and a mean of χ² twice that.
    error = 1.1 * np.sqrt(2 * max(structure.noise**2, 1 / len(structure.markers)))
    inflation[benjamini_hochberg(ndtr(-np.log(inflation) / error)) >= _FDR] = 1
    ends = np.cumsum([len(cohort.traits) for cohort in cohorts])
    return [
        replace(cohort, control=own)
        for cohort, own in zip(cohorts, np.split(inflation, ends[:-1]), strict=True)
    ]


def _inflation(cohort: Cohort, markers: np.ndarray) -> np.ndarray:
    total, tested = np.zeros(len(cohort.traits)), 0
    for start in range(0, len(markers), _AT_ONCE):
        dosages = np.ascontiguousarray(markers[start : start + _AT_ONCE, cohort.samples] + 1)
        found = scan(dosages, cohort, Limits(0, 0, 0), np.inf, 1)
        # With half a degree of freedom less, the evidence is distributed as χ².
        total += np.minimum(evidence(found.r, cohort.df) * (1 - 0.5 / cohort.df), _CAP).sum(axis=0)
        tested += int((found.status == TESTED).sum())
    return np.asarray(np.interp(total / max(tested, 1), _CAPPED_MEANS, _LAMBDAS))
