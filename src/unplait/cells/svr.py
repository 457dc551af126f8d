"""Linear ν-support-vector regression, solved in the primal, where it has only as many unknowns as cell types.

    minimise ‖w‖² / 2 + ν n ε + Σ max(0, |y − Xw − b| − ε)

Each gene gives two hinges, one for each side of the tube. Mehrotra's interior-point method takes about 15 steps,
each of which solves one system in (w, b, ε).
"""

import numpy as np

from unplait.cells.least_squares import solve_gram
from unplait.compiled import kernel

_GAP = 1e-7  # the objective is strongly convex in w, so w is then within 5e-4
_MOST_STEPS = 60


def svr_weights(design: np.ndarray, targets: np.ndarray, nu: float) -> np.ndarray:
    """w (m × k) for a design (n × k) and each row of targets (m × n), with C = 1."""
    n, k = design.shape
    columns, unknowns = np.ones((k + 1, n)), np.zeros((len(targets), k + 2))
    columns[:k] = design.T
    space = (
        np.empty((12, 2 * n)),
        np.empty((3, k + 2)),
        np.empty((2, k + 2, k + 2)),
        np.empty(k + 2, np.int64),
    )
    for target, z in zip(np.ascontiguousarray(targets, float), unknowns, strict=True):
        _solve(columns, target, nu, z, *space)
    return unknowns[:, :k]


@kernel
def _solve(
    columns: np.ndarray,
    y: np.ndarray,
    nu: float,
    z: np.ndarray,
    long: np.ndarray,
    short: np.ndarray,
    square: np.ndarray,
    free: np.ndarray,
) -> None:
    """Hinge i is ξ ≥ ±(y − fit) − ε, with slack s and multiplier α; ξ ≥ 0 has the multiplier u = 1 − α."""
    last, n = columns.shape
    alpha, u, xi, s, weight, pull = long[0], long[1], long[2], long[3], long[4], long[5]
    aim_s, aim_xi, d_alpha, d_s, d_xi, work = long[6], long[7], long[8], long[9], long[10], long[11]
    right, dz, system = short[0], short[1], square[0]
    # This start satisfies every equation, and the steps keep it so.
    for i in range(2 * n):
        side = y[i] if i < n else -y[i - n]
        alpha[i], u[i], xi[i], s[i] = nu / 2, 1 - nu / 2, max(side, 0.0) + 0.3, max(-side, 0.0) + 0.3
    for _ in range(_MOST_STEPS):
        gap = 0.0
        for i in range(2 * n):
            gap += alpha[i] * s[i] + u[i] * xi[i]
            weight[i] = alpha[i] * u[i] / (xi[i] * alpha[i] + s[i] * u[i])
            aim_s[i], aim_xi[i] = -s[i], -xi[i]
        if not gap > _GAP:
            return
        for a in range(last):
            column, tilt = columns[a], 0.0
            for i in range(n):
                work[i] = column[i] * (weight[i] + weight[n + i])
                tilt += column[i] * (weight[i] - weight[n + i])
            for b in range(a + 1):
                system[a, b] = system[b, a] = _dot(work, columns[b])
            system[a, last] = system[last, a] = tilt
        system[last, last] = system[last - 1, last - 1]
        for a in range(last - 1):
            system[a, a] += 1
        step = 0.0
        for stage in range(2):
            total = -nu * n
            for i in range(2 * n):
                pull[i] = alpha[i] + weight[i] * (aim_s[i] - aim_xi[i])
                total += pull[i]
            for i in range(n):
                work[i] = pull[i] - pull[n + i]
            for a in range(last):
                right[a] = _dot(work, columns[a]) - (z[a] if a < last - 1 else 0.0)
            right[last] = total
            solve_gram(system, right, False, dz, short[2], square[1], free)
            for i in range(n):
                work[i] = 0.0
            for a in range(last):
                column, change = columns[a], dz[a]
                for i in range(n):
                    work[i] += change * column[i]
            for i in range(n):
                work[n + i] = -work[i]
            widen = dz[last]
            for i in range(2 * n):
                d_alpha[i] = weight[i] * (aim_s[i] - aim_xi[i] - work[i] - widen)
            for i in range(2 * n):
                d_s[i] = aim_s[i] - s[i] * d_alpha[i] / alpha[i]
                d_xi[i] = aim_xi[i] + xi[i] * d_alpha[i] / u[i]
            for i in range(2 * n):
                work[i] = max(-d_alpha[i] / alpha[i], d_alpha[i] / u[i], -d_s[i] / s[i], -d_xi[i] / xi[i])
            reach = 0.995
            for i in range(2 * n):
                if work[i] > reach:
                    reach = work[i]
            step = 0.995 / reach
            if stage == 0:
                hoped = 0.0
                for i in range(2 * n):
                    moved = step * d_alpha[i]
                    hoped += (alpha[i] + moved) * (s[i] + step * d_s[i]) + (u[i] - moved) * (
                        xi[i] + step * d_xi[i]
                    )
                centre = (hoped / gap) * (hoped / gap) * hoped / (4 * n)
                for i in range(2 * n):
                    aim_s[i] += (centre - d_alpha[i] * d_s[i]) / alpha[i]
                    aim_xi[i] += (centre + d_alpha[i] * d_xi[i]) / u[i]
        for i in range(2 * n):
            alpha[i] += step * d_alpha[i]
            u[i] -= step * d_alpha[i]
        for i in range(2 * n):
            s[i] += step * d_s[i]
            xi[i] += step * d_xi[i]
        for a in range(last + 1):
            z[a] += step * dz[a]


@kernel
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    """Over the length of the second."""
    total = 0.0
    for i in range(len(second)):
        total += first[i] * second[i]
    return total
