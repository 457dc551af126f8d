"""The principal components of the genotypes that are ancestry, and not chance or LD."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from unplait.traits.markers import by_part
from unplait.traits.mixed import families_of

_MOST_AXES = 40
_TRACY_WIDOM = 3.27  # p = 0.001
_FAMILY, _LARGE_FAMILY = 3, 12  # the eigenvalues of 5 siblings, and of 23
# An axis's strength is its sum of r² with the markers, beyond chance. What pruning leaves of LD often reaches the
# first bound, and stays far below the second.
_FAINT, _STRONG = 5, 60
_GAP = 1.5  # LD takes eigenvalues somewhat past the limit of chance, but leaves none this far from the next
_AGREEMENT_IF_APART, _AGREEMENT = 0.65, 0.8  # between the scores from the two ends of the markers


def ancestry_axes(
    similarity: np.ndarray, markers: np.ndarray, relatedness: sparse.csr_array | None, pruned: bool = True
) -> np.ndarray:
    """People × axes. While the relatives are not known, only axes that no ordinary family could make."""
    people = len(similarity)
    families = families_of(sparse.csr_array(similarity.shape) if relatedness is None else relatedness)
    # A person with gaps, or with rare alleles, would otherwise be an axis alone.
    spread = np.sqrt(np.maximum(similarity.diagonal(), 1e-6))[:, None]

    def independent(columns: np.ndarray) -> np.ndarray:
        return families.scaled(columns / spread, 1, -0.5)

    whitened = independent(independent(similarity).T)
    start = np.random.default_rng(0).normal(size=people)
    most = min(_MOST_AXES, people // 4, len(markers) // 4)
    values, vectors = eigsh(whitened, most, v0=start, tol=1e-4)
    values, vectors = values[::-1].astype(float), vectors[:, ::-1]
    strength = (values - 1) * len(markers) / people
    limits = _limits_of_chance(whitened, values)
    apart = values > _GAP * np.append(limits[1:], limits[-1])
    clear = (values > limits) & (strength > _FAINT) & (apart | pruned)
    if relatedness is None:
        kept = np.logical_and.accumulate(clear & (values > _FAMILY))
        # Beyond their axis, siblings differ half as much as strangers do, and people of one ancestry about as much.
        shares = np.square(vectors[:, kept])
        left = (1 - shares @ values[kept]) / np.maximum(1 - shares.sum(axis=1), 0.1) * spread[:, 0] ** 2
        kept[kept.copy()] = (left @ shares > 0.75 * np.median(left)) | (values[kept] > _LARGE_FAMILY)
    else:  # Many equal axes, as of many populations, hide one another from the test until the last.
        kept = np.logical_or.accumulate(clear[::-1])[::-1]
    if (doubtful := kept & ~((strength > _STRONG) & pruned)).any():
        least = np.where(apart[doubtful], _AGREEMENT_IF_APART, _AGREEMENT)
        kept[doubtful] = _widespread(independent(markers.T), vectors[:, doubtful], least)
    return np.asarray(spread * families.scaled(vectors[:, kept], 1, 0.5) * np.sqrt(values[kept]))


def _limits_of_chance(similarity: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Patterson et al. (2006): for each eigenvalue, given those from it on, whose spread shows the effective markers."""
    rest = len(similarity) - 1 - np.arange(len(values))
    total = np.trace(similarity, dtype=float) - np.cumsum(values) + values
    squares = np.einsum("ij,ij->", similarity, similarity, dtype=float) - np.cumsum(values**2) + values**2
    effective = (rest + 2) / np.maximum(rest * squares / np.maximum(total, 1e-6) ** 2 - 1, 1e-6)
    roots = np.sqrt(effective) + np.sqrt(rest)
    limit = (roots**2 + _TRACY_WIDOM * roots * (effective**-0.5 + rest**-0.5) ** (1 / 3)) / effective
    return np.asarray(limit * total / rest)


def _widespread(columns: np.ndarray, vectors: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Which axes show all along the markers, which are `columns`. Those of an LD block, or an inversion, do not."""
    loadings, width = columns.T @ vectors, 2 * columns.shape[1] // 5
    first, last = (columns[:, end] @ loadings[end] for end in (slice(width), slice(-width, None)))
    agreement = (first * last).sum(axis=0) / np.linalg.norm(first, axis=0) / np.linalg.norm(last, axis=0)
    parts = by_part(np.square(loadings))
    return np.asarray((agreement > least) & (np.median(parts, axis=0) > 0.5 * parts.mean(axis=0)))
