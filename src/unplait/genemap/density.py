"""The density of a map's points."""

import numpy as np
from scipy import ndimage


def density_grid(positions: np.ndarray, reach: float, cells: int, bandwidth: float) -> np.ndarray:
    """A Gaussian kernel estimate on a square about the origin, as shares that sum to 1. Points beyond it count at its edge."""
    places = np.clip(((positions + reach) * (cells / (2 * reach))).astype(int), 0, cells - 1)
    counts = np.bincount(places[:, 0] * cells + places[:, 1], minlength=cells**2).reshape(cells, cells)
    return ndimage.gaussian_filter(counts / len(positions), bandwidth * cells / (2 * reach))


def radius(positions: np.ndarray) -> float:
    """The root mean square distance from the centre."""
    return max(float(np.sqrt(positions.var(axis=0, dtype=float).sum())), 1e-12)


def density_at_points(positions: np.ndarray, cells: int = 256) -> np.ndarray:
    """Relative to the densest point."""
    centred = positions - positions.mean(axis=0)
    reach = 1.1 * float(np.abs(centred).max()) + 1e-12
    grid = density_grid(centred, reach, cells, 0.25 * radius(centred) * len(positions) ** (-1 / 6))
    values = ndimage.map_coordinates(grid, ((centred + reach) * (cells / (2 * reach)) - 0.5).T, order=1)
    return values / values.max()
