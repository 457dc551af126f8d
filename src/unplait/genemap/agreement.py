"""How alike two maps, or two clusterings, of the same points are."""

import numpy as np
from scipy import special

from unplait.genemap.density import density_grid, radius

_CELLS, _REACH, _BANDWIDTH = 64, 2.5, 0.08  # the last two in radii of the map
_ANGLES = 72


def jensen_shannon(first: np.ndarray, second: np.ndarray) -> float:
    """In bits, so from 0 for equal distributions to 1."""
    middle = (first + second) / 2
    return float((special.rel_entr(first, middle) + special.rel_entr(second, middle)).sum() / (2 * np.log(2)))


def _standard(positions: np.ndarray) -> np.ndarray:
    return (positions - positions.mean(axis=0)) / radius(positions)


def aligned(positions: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Turned, mirrored and scaled to lie over the target's same points (Procrustes)."""
    left, _, right = np.linalg.svd(_standard(positions).T @ _standard(target))
    return _standard(positions) @ left @ right * radius(target) + target.mean(axis=0)


def map_divergence(first: np.ndarray, second: np.ndarray) -> float:
    """The Jensen-Shannon divergence of two maps' densities, at the rotation and reflection that make it least."""
    target = density_grid(_standard(first), _REACH, _CELLS, _BANDWIDTH)
    # Turning from the best fit of the points makes the result independent of how the second map lay.
    start, least = _standard(aligned(second, first)), 1.0
    for angle in np.linspace(0, 2 * np.pi, _ANGLES, endpoint=False):
        turned = start @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        for mirror in ((1, 1), (-1, 1)):
            least = min(
                least, jensen_shannon(target, density_grid(turned * mirror, _REACH, _CELLS, _BANDWIDTH))
            )
    return least


def shared_neighbours(first: np.ndarray, second: np.ndarray) -> float:
    """The share of the neighbours in one points × k table that the other has too."""
    both = np.sort(np.hstack([first, second]), axis=1)
    return float(np.sum(both[:, 1:] == both[:, :-1]) / first.size)


def best_match(members: np.ndarray, labels: np.ndarray) -> tuple[int, float]:
    """The label above 0 that overlaps these points most, by Jaccard's index, and that index."""
    sizes = np.bincount(labels)
    common = np.bincount(labels[members], minlength=len(sizes))
    indices = common / np.maximum(sizes + members.sum() - common, 1)
    indices[0] = 0
    return int(indices.argmax()), float(indices.max())
