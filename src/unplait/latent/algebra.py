"""Products and inverses in the shapes that the solver meets, arranged so that BLAS does them at full speed."""

from collections.abc import Callable
from typing import Any

import numpy as np

_UNPACKED_UP_TO = 900_000
_PANEL = 512


def short_product(wide: np.ndarray, tall: np.ndarray) -> np.ndarray:
    """wide @ tall. When the result is small, a sum over pieces lets BLAS skip its packing, and takes half the time."""
    step = _UNPACKED_UP_TO // (len(wide) * tall.shape[1])
    if step < 256:
        return wide @ tall
    return np.sum(
        [wide[:, start : start + step] @ tall[start : start + step] for start in range(0, len(tall), step)],
        axis=0,
    )


def add_lower_product(
    total: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    panel: int = _PANEL,
    each: Callable[..., Any] = map,
) -> None:
    """total += leftᵀ right, on and below the diagonal: half the work, and no second matrix of that size.

    `each` may be a pool's map. The longest panels go first, so that its threads finish together.
    """

    def add(start: int) -> None:
        total[start : start + panel, : start + panel] += (
            left[:, start : start + panel].T @ right[:, : start + panel]
        )

    list(each(add, reversed(range(0, len(total), panel))))


def mirror_lower(matrix: np.ndarray) -> np.ndarray:
    """Copy the lower triangle onto the upper, in place."""
    for start in range(0, len(matrix), _PANEL):
        stop = start + _PANEL
        corner = np.tril(matrix[start:stop, start:stop])
        matrix[start:stop, start:stop] = corner + np.tril(corner, -1).T
        matrix[:start, start:stop] = matrix[start:stop, :start].T
    return matrix


def symmetric_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """leftᵀ right, known to be symmetric."""
    size = left.shape[1]
    if size < _PANEL:
        return short_product(left.T, right)
    total = np.zeros((size, size), left.dtype)
    add_lower_product(total, left, right, -(-size // 4))
    return mirror_lower(total)


def ridge_inverse(matrix: np.ndarray, ridge: float) -> np.ndarray:
    """(matrix + ridge I)⁻¹, worked out in float64. Inverting by blocks is quicker, but unstable for correlated LVs."""
    shifted = matrix.astype(float)
    shifted.flat[:: len(matrix) + 1] += ridge
    return np.linalg.inv(shifted).astype(matrix.dtype, copy=False)


def eigen(matrix: np.ndarray, number: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The largest `number` eigenvalues, ascending, and their vectors; with None, all the values. Overwrites the matrix."""
    if len(matrix) <= 500:
        # SciPy has its own BLAS, whose idle threads would slow NumPy's for longer than this takes.
        values, vectors = np.linalg.eigh(matrix)
        return values[-(number or 0) :], vectors[:, -(number or 0) :]
    from scipy.linalg import eigh

    if number is None:
        return eigh(
            matrix.T, eigvals_only=True, overwrite_a=True, check_finite=False, driver="evd"
        ), np.empty(0)
    return eigh(
        matrix.T,
        subset_by_index=(len(matrix) - number, len(matrix) - 1),
        overwrite_a=True,
        check_finite=False,
    )
