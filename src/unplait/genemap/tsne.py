"""t-SNE (van der Maaten and Hinton, 2008), with PRESTO's early stop.

The cost is KL(P‖Q), with q_ij = w_ij / Σw and w_ij = 1 / (1 + ‖y_i − y_j‖²). Up to tens of thousands of points, summing
over every pair in vector registers is quicker than any approximation; larger maps go to openTSNE.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from unplait.compiled import kernel
from unplait.progress import snapshot, track
from unplait.threads import own_threads

Callback = Callable[[int, float, np.ndarray], None]  # iteration, cost, positions
MOST_EXACT_POINTS = 35_000
START_SPREAD = 1e-4
LOWEST_COST = 0.2
_EXAGGERATION, _EXAGGERATED_STEPS = 12.0, 250
_MOMENTUM, _LONGEST_STEP = 0.8, 5.0
_STEPS_PER_CHECK = 25
_LEAST_FALL = 2e-4  # of the cost, from one check to the next
_LANES = 32


class Layout(NamedTuple):
    positions: np.ndarray
    costs: np.ndarray  # iteration and cost, at each check
    ended: str


def embed(
    affinities: sparse.csr_array,
    start: np.ndarray,
    max_iter: int = 1000,
    callback: Callback | None = None,
    *,
    quiet: bool = False,
) -> Layout:
    early = min(_EXAGGERATED_STEPS, max_iter // 4 // _STEPS_PER_CHECK * _STEPS_PER_CHECK)
    stages = [
        (min(_STEPS_PER_CHECK, max_iter - done), _EXAGGERATION if done < early else 1.0)
        for done in range(0, max_iter, _STEPS_PER_CHECK)
    ]
    descend: Any = _exactly if len(start) <= MOST_EXACT_POINTS else _by_interpolation
    costs: list[tuple[int, float]] = []
    ended = "ran out of iterations"
    with own_threads() as cores, closing(descend(affinities, start, stages, cores)) as descent:
        for stop, (positions, cost) in zip(
            count(_STEPS_PER_CHECK, _STEPS_PER_CHECK),
            descent if quiet else track(descent, "Mapping", len(stages)),
        ):
            costs.append((min(stop, max_iter), cost))
            snapshot(positions)
            if callback:
                callback(*costs[-1], positions)
            # The first steps without exaggeration may overshoot.
            if stop > early + 4 * _STEPS_PER_CHECK:
                if cost <= LOWEST_COST:
                    ended = f"reached a cost of {LOWEST_COST}"
                    break
                if costs[-3][1] - cost < 2 * _LEAST_FALL * cost:
                    ended = "stopped improving"
                    break
    return Layout(positions, np.array(costs), ended)


def _exactly(
    affinities: sparse.csr_array, start: np.ndarray, stages: list[tuple[int, float]], cores: int
) -> Iterator[tuple[np.ndarray, float]]:
    points = len(start)
    pairs = sparse.triu(affinities, 1, format="csr")
    rows, columns, weights = pairs.indptr.astype(np.int64), pairs.indices.astype(np.uint32), pairs.data
    firsts = np.repeat(np.arange(points), np.diff(rows))
    entropy = 2 * float(np.sum(weights * np.log(np.maximum(weights, 1e-37)), dtype=float))
    # The pairs are shared out by the number of points alone, so the map does not depend on the number of cores.
    shares = 1 if points < 1000 else 2 if points < 5000 else 8
    edges = np.round(points * (1 - np.sqrt(np.linspace(1, 0, shares + 1)))).astype(int)
    places = np.zeros((2, points + _LANES), np.float32)
    places[:, :points] = start.T
    forces = np.zeros((shares, 4, points + _LANES), np.float32)
    velocities, gains = np.zeros((2, points)), np.ones((2, points))
    workers = min(cores, shares)

    def work(worker: int) -> list[float]:
        return [
            _forces(places, points, edges[share], edges[share + 1], rows, columns, weights, forces[share])
            for share in range(worker, shares, workers)
        ]

    with ThreadPoolExecutor(workers) as pool:

        def measure() -> float:
            others = [pool.submit(work, worker) for worker in range(1, workers)]
            return 2 * sum(sorted(work(0) + [part for other in others for part in other.result()]))

        total = measure()
        for steps, exaggeration in stages:
            for _ in range(steps):
                _move(places, forces, total, exaggeration, velocities, gains)
                total = measure()
            x, y = places[:, :points]
            squares = (x[firsts] - x.take(columns)) ** 2 + (y[firsts] - y.take(columns)) ** 2
            cost = entropy + 2 * float(np.sum(weights * np.log(1 + squares), dtype=float)) + np.log(total)
            yield np.column_stack([x, y]), float(cost)


@kernel
def _forces(
    places: np.ndarray,
    points: int,
    first: int,
    last: int,
    rows: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    forces: np.ndarray,
) -> float:
    """Attraction and repulsion, in x and y, between these points and all later ones. Returns their sum of w."""
    zero, one, total = np.float32(0), np.float32(1), np.float64(0)
    x, y, pull_x, pull_y, push_x, push_y = places[0], places[1], forces[0], forces[1], forces[2], forces[3]
    for kind in range(4):
        for i in range(points):
            forces[kind, i] = zero
    for i in range(first, last):
        own_x, own_y, sum_x, sum_y, sum_w = x[i], y[i], zero, zero, zero
        # Unsigned indices need no test for wrapping round, which would keep the loop from being vectorised.
        for j in range(np.uint64(i + 1), np.uint64(points)):
            dx, dy = own_x - x[j], own_y - y[j]
            w = one / (one + dx * dx + dy * dy)
            fx, fy = w * w * dx, w * w * dy
            sum_x, sum_y, sum_w = sum_x + fx, sum_y + fy, sum_w + w
            push_x[j] -= fx
            push_y[j] -= fy
        push_x[i] += sum_x
        push_y[i] += sum_y
        total += sum_w
        sum_x, sum_y = zero, zero
        for entry in range(np.uint64(rows[i]), np.uint64(rows[i + 1])):
            other = columns[entry]
            dx, dy = own_x - x[other], own_y - y[other]
            w = weights[entry] / (one + dx * dx + dy * dy)
            sum_x, sum_y = sum_x + w * dx, sum_y + w * dy
            pull_x[other] -= w * dx
            pull_y[other] -= w * dy
        pull_x[i] += sum_x
        pull_y[i] += sum_y
    return total


@kernel
def _move(
    places: np.ndarray,
    forces: np.ndarray,
    total: float,
    exaggeration: float,
    velocities: np.ndarray,
    gains: np.ndarray,
) -> None:
    """One step with momentum and adaptive gains, at the learning rate of Belkina et al. (2019)."""
    points = velocities.shape[1]
    for axis in range(2):
        mean, squares = 0.0, 0.0
        for i in range(points):
            slope = 0.0
            for share in range(forces.shape[0]):
                slope += exaggeration * forces[share, axis, i] - forces[share, 2 + axis, i] / total
            onward = slope * velocities[axis, i] < 0
            gains[axis, i] = gains[axis, i] + 0.2 if onward else 0.8 * gains[axis, i] + 0.01
            step = _MOMENTUM * velocities[axis, i] - points / exaggeration * gains[axis, i] * slope
            velocities[axis, i] = min(max(step, -_LONGEST_STEP), _LONGEST_STEP)
            places[axis, i] += velocities[axis, i]
            mean += places[axis, i] / points
            squares += np.float64(places[axis, i]) ** 2 / points
        # Exaggeration shrinks a map without structure to a point, from which it could not recover.
        growth = max(1.0, START_SPREAD / np.sqrt(max(squares - mean * mean, 1e-30)))
        for i in range(points):
            places[axis, i] = (places[axis, i] - mean) * growth


def _by_interpolation(
    affinities: sparse.csr_array, start: np.ndarray, stages: list[tuple[int, float]], cores: int
) -> Iterator[tuple[np.ndarray, float]]:
    from openTSNE import TSNEEmbedding
    from openTSNE.affinity import PrecomputedAffinities

    given = PrecomputedAffinities(sparse.csr_matrix(affinities, dtype=float), normalize=False)
    places = TSNEEmbedding(start.astype(float), given, negative_gradient_method="fft", n_jobs=cores)
    for steps, exaggeration in stages:
        places.optimize(
            steps, exaggeration=exaggeration, momentum=_MOMENTUM, learning_rate="auto", inplace=True
        )
        places *= max(1.0, START_SPREAD / float(np.std(np.asarray(places))))
        yield np.array(places, np.float32), float(places.kl_divergence)
