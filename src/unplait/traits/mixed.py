"""A mixed model for relatives: traits covary as h × relatedness + (1 − h) × identity, with h from REML.

Relatedness is 0 between families, so its eigenvectors are sparse, and generalised least squares costs little more
than the ordinary kind.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from unplait.stats.linear import basis_of

# Traits with the same h share the work on each variant. In large families a small h matters, so those lie closer.
HERITABILITIES = np.array([0, 0.03, 0.07, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1])
# Estimates of relatedness are noisy, and need not be positive definite.
_SMALLEST_EIGENVALUE = 0.1


@dataclass(frozen=True)
class Families:
    """The eigenvectors of relatedness, but for those of people with no relative."""

    vectors: sparse.csr_array | np.ndarray  # eigenvectors × people
    values: np.ndarray

    def variances(self, heritability: float | np.ndarray) -> np.ndarray:
        """Along each eigenvector."""
        return 1 + np.multiply.outer(self.values - 1, heritability)

    def scaled(self, columns: np.ndarray, heritability: float, power: float) -> np.ndarray:
        """The covariance to this power, times `columns`. A power of −½ makes people independent."""
        change = self.variances(heritability) ** power - 1
        return np.asarray(
            columns + self.vectors.T @ (change.astype(columns.dtype)[:, None] * (self.vectors @ columns))
        )


def families_of(relatedness: sparse.csr_array) -> Families:
    """From a symmetric matrix with no diagonal."""
    people, family = relatedness.shape[0], connected_components(relatedness, directed=False)[1]
    sizes, order = np.bincount(family)[family], np.argsort(family, kind="stable")
    vectors, values = [sparse.csr_array((0, people))], [np.empty(0)]
    for size in np.unique(sizes[sizes > 1]):
        members = order[sizes[order] == size].reshape(-1, size)
        rows, columns = np.repeat(members, size, axis=1).ravel(), np.tile(members, size).ravel()
        found, bases = np.linalg.eigh(relatedness[rows, columns].reshape(-1, size, size) + np.eye(size))
        starts = np.arange(members.size + 1) * size
        vectors.append(
            sparse.csr_array((bases.swapaxes(1, 2).ravel(), columns, starts), (members.size, people))
        )
        values.append(found.ravel())
    stacked = sparse.csr_array(sparse.vstack(vectors), dtype=np.float32)
    return Families(
        # In one large pedigree, BLAS is the quicker.
        stacked.toarray() if stacked.nnz > 0.05 * stacked.shape[0] * people else stacked,
        np.maximum(np.concatenate(values), _SMALLEST_EIGENVALUE),
    )


def heritabilities(traits: np.ndarray, covariates: np.ndarray, families: Families) -> np.ndarray:
    """For each column of `traits`, the h with the highest restricted likelihood."""
    if not len(families.values):
        return np.zeros(traits.shape[1])
    along, deviances = np.square(families.vectors @ traits), []
    total, df = np.square(traits).sum(axis=0), len(traits) - covariates.shape[1]
    for heritability in HERITABILITIES:
        variances, whitened = (
            families.variances(heritability),
            families.scaled(covariates, heritability, -0.5),
        )
        explained = np.square(families.scaled(basis_of(whitened), heritability, -0.5).T @ traits).sum(axis=0)
        deviances.append(
            df * np.log(total + (1 / variances - 1) @ along - explained)
            + np.log(variances).sum()
            + np.linalg.slogdet(whitened.T @ whitened)[1]
        )
    return np.asarray(HERITABILITIES[np.argmin(deviances, axis=0)])
