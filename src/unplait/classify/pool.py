"""The samples of all studies as arrays, with the weights, rankings and splits that training uses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unplait.compiled import kernel

CONTROL = -1
INNER_FOLDS = 10
MEASURED_IN_CASES = 0.8


@dataclass(frozen=True)
class Features:
    values: np.ndarray  # samples × features, NaN where a sample lacks one

    @cached_property
    def has_any(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.values).all(axis=1))

    def filled(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """What was not measured counts as being like the controls."""
        part = np.empty((int(rows.sum()), len(columns)), np.float32)
        _take(self.values, np.flatnonzero(rows), columns, part)
        return part

    def ranked(self, cases: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The features by falling |t|, among those measured in most cases. A sample of weight 0 plays no part."""
        sums = np.zeros((3, 2, self.values.shape[1]), np.float32)
        _sum_by_group(self.values, cases, weights.astype(np.float32), *sums)
        totals = sums[0]
        usable = np.flatnonzero((totals[0] >= MEASURED_IN_CASES * totals[0].max()) & (totals > 0).all(axis=0))
        means, squares = sums[1:, :, usable] / totals[:, usable]
        t = np.abs(means[0] - means[1]) / np.sqrt(np.maximum((squares - means**2).sum(axis=0), 1e-6))
        return usable[np.argsort(-t, kind="stable")]


@kernel
def _take(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, part: np.ndarray) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            value = values[rows[i], columns[j]]
            part[i, j] = value if value == value else 0


@kernel
def _sum_by_group(
    values: np.ndarray,
    cases: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Weighted, over the values that are not NaN. Cases are group 0."""
    for i in range(len(values)):
        group, weight = 0 if cases[i] else 1, weights[i]
        if weight > 0:
            for j in range(values.shape[1]):
                seen = values[i, j] == values[i, j]
                value = values[i, j] if seen else np.float32(0)
                totals[group, j] += weight if seen else np.float32(0)
                sums[group, j] += weight * value
                squares[group, j] += weight * value * value


@dataclass(frozen=True)
class Pool:
    features: dict[str, Features]  # by kind
    labels: np.ndarray  # each sample's disease as a number, or CONTROL
    studies: np.ndarray
    cohorts: np.ndarray  # studies that share a person are one cohort
    people: np.ndarray

    def roles(self, disease: int) -> np.ndarray:
        """0 for cases, 1 for controls, 2 for other diseases."""
        return np.where(self.labels == disease, 0, np.where(self.labels == CONTROL, 1, 2))

    def weights(self, disease: int, rows: np.ndarray) -> np.ndarray:
        """For all samples, 0 outside the mask `rows`. Cases get half, and controls and other diseases share the rest.

        Otherwise controls, who are many, would make it a test of being ill. A person counts once, and a study's
        group counts by the square root of its size.
        """
        roles, labels = self.roles(disease)[rows], self.labels[rows] + 1
        visits, groups = (
            np.unique(owner[rows] * (labels.max() + 1) + labels, return_inverse=True)[1]
            for owner in (self.people, self.studies)
        )
        own = 1 / np.bincount(visits)[visits]
        own /= np.sqrt(np.bincount(groups, own))[groups]
        shares = np.where(roles == 0, 0.5, 0.5 / max(1, len(np.unique(roles[roles > 0]))))
        weights = np.zeros(len(rows))
        weights[rows] = own * shares / np.bincount(roles, own)[roles]
        return weights

    def cohorts_with(self, disease: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.unique(self.cohorts[rows][self.labels[rows] == disease])

    def inner_folds(self, disease: int, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A fold for each sample, -1 outside `rows`: of whole cohorts if several have cases, or else of people."""
        by_cohort = len(self.cohorts_with(disease, rows)) > 1
        units = self.cohorts if by_cohort else self.people
        # Dealt in order of role, so that every fold gets its share of each.
        roles = np.full(units.max() + 1, 3)
        np.minimum.at(roles, units[rows], self.roles(disease)[rows])
        order = np.lexsort((random.random(len(roles)), roles))
        number = min(INNER_FOLDS, np.sum(roles == 0) // (1 if by_cohort else 2))
        return np.where(rows, (np.argsort(order) % max(number, 2))[units], -1)
