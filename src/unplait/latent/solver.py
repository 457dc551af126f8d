"""Minimise ‖Y − ZB‖² + λ₁‖Z − CU‖² + λ₂‖B‖² + a penalty on U, with Z, U ≥ 0.

With W = Z (ZᵀZ + λ₂I)⁻¹, B = WᵀY. So Y Bᵀ = G W and B Bᵀ = WᵀG W, and B itself is never formed.
Method sparse also shrinks each LV's small loadings to 0, and takes longer steps.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from unplait.compiled import kernel
from unplait.errors import require
from unplait.latent.algebra import ridge_inverse
from unplait.latent.gram import Gram
from unplait.latent.regression import SetRegression, SetSelection
from unplait.latent.settings import Settings

PRIOR_FROM_ITERATION = 20
RETUNE_EVERY = 20
_STALL_LAG = 50
# Method sparse.
SELECT_EVERY = 5
LAST_SELECTION = 60  # sets that keep changing places would keep the fit from converging
_MOMENTUM = np.float32(0.8)
_SHRINKAGE, _MOST_SHRINKAGE = 3.5, 1.5  # in units of an LV's noise
_LEAST_SIZE = 0.1  # of an LV's squared loadings, as a share of λ₂


@dataclass
class State:
    """All that the next iteration depends on."""

    projector: np.ndarray  # W, genes × LVs
    loadings: np.ndarray  # Z
    weights: np.ndarray  # Uᵀ, LVs × sets
    lambda1: float
    lambda2: float
    lambda3: float | None
    changes: list[float] = field(default_factory=list)  # ‖ΔB‖² / ‖B‖² at each iteration
    # Method sparse: the last loadings before they were shrunk, W before momentum, and the tests so far.
    unshrunk: np.ndarray = field(default_factory=lambda: np.empty(0))
    plain_projector: np.ndarray = field(default_factory=lambda: np.empty(0))
    tests: np.ndarray = field(default_factory=lambda: np.empty((0, 6)))

    def arrays(self) -> dict[str, Any]:
        return vars(self) | {"lambda3": self.lambda3 or 0.0}

    @classmethod
    def from_arrays(cls, saved: dict[str, np.ndarray]) -> State:
        plain = {name: saved[name].tolist() for name in ("lambda1", "lambda2", "lambda3", "changes")}
        given: dict[str, Any] = {each.name: saved[each.name] for each in fields(cls)} | plain
        given["lambda3"] = given["lambda3"] or None
        return cls(**given)


def stop_reason(changes: list[float], settings: Settings) -> str | None:
    assert settings.tol is not None
    # In method sparse, the activities must stay still across an update of the sets.
    recent = 1 if settings.method == "plier" else SELECT_EVERY
    if len(changes) >= recent and max(changes[-recent:]) < settings.tol:
        return "converged"
    setbacks = 0
    for now, earlier in zip(changes[_STALL_LAG + 2 :], changes[2:], strict=False):
        setbacks += 1 if now > earlier else -(setbacks > 1)
    if setbacks > 5:
        return "stalled"
    return "out of iterations" if len(changes) >= settings.max_iter else None


def iterate(
    gram: Gram,
    regression: SetRegression | SetSelection | None,
    state: State,
    settings: Settings,
    until: int | None = None,
) -> Iterator[State]:
    """Advance the state in place, yielding after each iteration, until it stops or has done exactly `until`."""
    product, activity_overlap = gram.times(state.projector)
    zeros = np.zeros_like(product)  # NumPy compares with an array several times faster than with a scalar
    squares = np.diag(state.loadings.T @ state.loadings).astype(float)
    while not stop_reason(state.changes, settings) if until is None else len(state.changes) < until:
        iteration = len(state.changes) + 1
        inverse = ridge_inverse(activity_overlap, state.lambda1)
        target = product
        if isinstance(regression, SetSelection):
            if iteration % SELECT_EVERY == 2:
                regression.update(
                    np.maximum(state.unshrunk, zeros), state.weights, choose=iteration <= LAST_SELECTION
                )
            target = product.copy()
            regression.add_fitted(state.weights, state.lambda1, target)
        elif regression and iteration >= PRIOR_FROM_ITERATION:
            retune = settings.lambda3 is None and iteration % RETUNE_EVERY == 0
            state.lambda3 = regression.update(
                state.loadings, squares, state.weights, None if retune else state.lambda3
            )
            target = product.copy()
            regression.add_fitted(state.weights, state.lambda1, target)
        loadings = state.loadings
        if settings.method == "sparse":
            # Where λ₁ already takes a large share of the loadings, a threshold as well would lose a faint LV.
            kept = 1 - state.lambda1 * np.diag(inverse).astype(float)
            strengths = np.minimum(_SHRINKAGE * kept**2, _MOST_SHRINKAGE)
            _shrink(
                np.matmul(target, inverse, out=state.unshrunk),
                strengths,
                _LEAST_SIZE * state.lambda2,
                loadings,
            )
        else:
            np.maximum(np.matmul(target, inverse, out=loadings), zeros, out=loadings)
        overlap = loadings.T @ loadings
        squares = np.diag(overlap).astype(float)
        require(
            np.isfinite(squares).all(),
            f"the fit broke down at iteration {iteration}. Choose fewer LVs with -k, or larger penalties.",
        )
        projector = loadings @ ridge_inverse(overlap, state.lambda2)
        if settings.method == "sparse":
            last, state.plain_projector = state.plain_projector, projector
            if iteration > 2:
                projector = projector + _MOMENTUM * (projector - last)
        new_product, activity_overlap = gram.times(projector)
        state.changes.append(_relative_change(projector, new_product, state.projector, product))
        state.projector, product = projector, new_product
        yield state


@kernel
def _shrink(values: np.ndarray, strengths: np.ndarray, least_size: float, loadings: np.ndarray) -> None:
    """Lower each column by a threshold of its own, and clip it at 0.

    A column's negative values show the size of its noise. Two kinds of column are dense, and keep their small
    loadings: one with as much below 0 as above, like a batch effect; and one with few genes below 0, where genes
    that do not belong would put half. A faint column is scaled up, or the penalties would drive it to nothing.
    """
    genes, lvs = values.shape
    zero, one = np.float32(0), np.float32(1)
    above, below = np.zeros(lvs, np.float32), np.zeros(lvs, np.float32)
    negatives, largest = np.zeros(lvs, np.float32), np.zeros(lvs, np.float32)
    thresholds = np.zeros(lvs, np.float32)
    for gene in range(genes):
        for lv in range(lvs):
            value = values[gene, lv]
            above[lv] += value * value if value > zero else zero
            below[lv] += value * value if value < zero else zero
            negatives[lv] += one if value < zero else zero
            largest[lv] = value if value > largest[lv] else largest[lv]
    for lv in range(lvs):
        if 0 < below[lv] < above[lv]:
            noise = (below[lv] / negatives[lv] * (1 - below[lv] / above[lv])) ** 0.5
            at_zero = min(2 * negatives[lv] / genes, 1.0) ** 2
            thresholds[lv] = min(strengths[lv] * at_zero * noise, largest[lv] / 2)
        above[lv] = zero
    for gene in range(genes):
        for lv in range(lvs):
            value = values[gene, lv] - thresholds[lv]
            value = value if value > zero else zero
            loadings[gene, lv] = value
            above[lv] += value * value
    for lv in range(lvs):
        if 0 < above[lv] < least_size:
            factor = (least_size / above[lv]) ** 0.5
            for gene in range(genes):
                loadings[gene, lv] *= factor


@kernel
def _relative_change(
    projector: np.ndarray, product: np.ndarray, old_projector: np.ndarray, old_product: np.ndarray
) -> float:
    """tr(ΔWᵀ G ΔW) / tr(Wᵀ G W)."""
    new, new_image, old, old_image = (
        projector.ravel(),
        product.ravel(),
        old_projector.ravel(),
        old_product.ravel(),
    )
    change = size = 0.0
    for entry in range(len(new)):
        change += (new[entry] - old[entry]) * (new_image[entry] - old_image[entry])
        size += new[entry] * new_image[entry]
    return change / size if size > 0 else 0.0
