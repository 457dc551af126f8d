"""Each point's nearest neighbours, exactly, and t-SNE's affinities between them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unplait.threads import in_background, own_threads

_PRODUCTS_AT_ONCE = 1 << 21
_BISECTIONS = 22


class Neighbours(NamedTuple):
    indices: np.ndarray  # points × k, in no order
    distances: np.ndarray  # squared


def nearest(profiles: np.ndarray, k: int, among: np.ndarray | None = None) -> Neighbours:
    """For the rows of points × samples, or just for those `among` them."""
    norms = np.einsum("ij,ij->i", profiles, profiles)
    return _nearest(lambda rows: profiles[rows] @ profiles.T, norms, k, among)


def nearest_in_gram(gram: np.ndarray, k: int) -> Neighbours:
    """The same from the points' inner products, which can be summed over blocks of samples."""
    return _nearest(lambda rows: gram[rows], gram.diagonal().copy(), k, None)


def _nearest(
    products: Callable[[np.ndarray], np.ndarray], norms: np.ndarray, k: int, among: np.ndarray | None
) -> Neighbours:
    def search(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gaps = products(rows)
        np.subtract(norms / 2, gaps, out=gaps)
        gaps[np.arange(len(rows)), rows] = np.inf
        found = np.argpartition(gaps, k - 1, axis=1)[:, :k].astype(np.int32)
        return found, np.maximum(2 * np.take_along_axis(gaps, found, axis=1) + norms[rows, None], 0)

    among = np.arange(len(norms)) if among is None else among
    step = max(128, _PRODUCTS_AT_ONCE // len(norms))
    with own_threads() as cores:
        parts = list(in_background(search, np.split(among, range(step, len(among), step)), min(cores, 8)))
    return Neighbours(*map(np.concatenate, zip(*parts, strict=True)))


def nearest_on_map(positions: np.ndarray, k: int) -> np.ndarray:
    """Points × k, nearest first."""
    from scipy.spatial import KDTree

    found = KDTree(positions).query(positions, min(k + 1, len(positions)))[1]
    # Among points in one place, a point need not come first in its own list.
    own = found == np.arange(len(found))[:, None]
    return np.where(own, found[:, :1], found)[:, 1:]


def neighbour_count(points: int, perplexity: float) -> int:
    return min(points - 1, int(3 * perplexity))


def affinities(neighbours: Neighbours, perplexity: float) -> sparse.csr_array:
    """Symmetric, and summing to 1. Each point's Gaussian is as wide as gives its neighbours this perplexity."""
    points, k = neighbours.indices.shape
    gaps = neighbours.distances - neighbours.distances.min(axis=1, keepdims=True)
    gaps = (gaps / np.maximum(gaps.mean(axis=1, keepdims=True), 1e-30)).astype(np.float32)
    log_precisions, step = np.zeros((points, 1), np.float32), 8.0
    for _ in range(_BISECTIONS):
        # The ceiling keeps the weights clear of denormal numbers, which are slow.
        energies = np.minimum(gaps * np.exp(log_precisions), 50)
        weights = np.exp(-energies)
        totals = weights.sum(axis=1)
        entropies = np.log(totals) + np.einsum("ij,ij->i", weights, energies) / totals
        log_precisions[:, 0] += np.where(entropies > np.log(perplexity), step, -step)
        step /= 2
    weights /= 2 * points * totals[:, None]
    rows = np.arange(0, points * k + 1, k, dtype=np.int32)
    one_way = sparse.csr_array((weights.ravel(), neighbours.indices.ravel(), rows), shape=(points, points))
    return (one_way + one_way.T).tocsr()
