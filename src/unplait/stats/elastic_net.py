"""The elastic net for any smooth loss of a linear score η = b + X β, along a path of penalties λ. It minimises

    loss(η) + λ Σ w (α |β| + (1 − α) β² / 2),

with glmnet's conventions: features standardised, and penalty weights w that average 1. Each Newton step is solved
by coordinate descent over the features that the strong rule keeps, sped up by Anderson extrapolation.
"""

from collections.abc import Callable

import numpy as np

from unplait.compiled import kernel

# From the scores η: the loss (a mean over samples), its gradient in η, and the diagonal of its Hessian.
Loss = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
_MOST_STEPS = 500
_MOST_SWEEPS = 200
_HISTORY = 5


class Design:
    """Samples × features, with nothing missing, as the solver reads them. Many paths can share one."""

    def __init__(self, values: np.ndarray, intercept: bool = True, standardise: bool = True) -> None:
        self.intercept, self.means = intercept, values.mean(axis=0, dtype=float)
        # The intercept is one more feature. Single precision halves the time; gradients are refreshed in double.
        self.columns = np.full((values.shape[1] + 1, len(values)), intercept, np.float32)
        centred = np.subtract(values.T, self.means[:, None], out=self.columns[:-1], casting="same_kind")
        sds = np.sqrt(np.einsum("ij,ij->i", centred, centred) / len(values)).astype(float)
        varies = sds > 1e-10 * np.abs(self.means)
        self.factors = varies / np.where(varies & standardise, sds, 1)
        centred *= self.factors[:, None].astype(np.float32)


class ElasticNet:
    """Each call of `solve` starts from the solutions before it, so go from large penalties to small.

    A feature whose penalty weight is 0 is always in the model. `scores` holds η at the last solution.
    """

    def __init__(
        self,
        values: np.ndarray | Design,
        loss: Loss,
        alpha: float = 1.0,
        penalty_weights: np.ndarray | None = None,
        *,
        intercept: bool = True,
        standardise: bool = True,
        tolerance: float = 1e-8,
    ) -> None:
        design = values if isinstance(values, Design) else Design(values, intercept, standardise)
        self._design, self._columns, self._loss, self._alpha = design, design.columns, loss, float(alpha)
        features, samples = len(design.means), design.columns.shape[1]
        weights = np.ones(features) if penalty_weights is None else np.asarray(penalty_weights, float)
        self._weights = np.append(weights / (weights.mean() if weights.any() else 1), 0.0)
        self._beta, self.scores = np.zeros(features + 1), np.zeros(samples)
        self._slopes = np.zeros(features + 1)
        self._tolerance = tolerance * loss(self.scores)[0]
        self._minimise(1e30, self._weights == 0)
        penalised = self._weights > 0
        entry = np.max(np.abs(self._slopes[penalised]) / self._weights[penalised], initial=1e-12)
        self.largest_penalty = float(entry * (1 + 1e-5) / max(alpha, 1e-3))
        self._solved = [(self.largest_penalty, self._beta.copy())]

    def penalties(self, number: int = 100, ratio: float = 0.01) -> np.ndarray:
        """From the one at which the first feature is about to enter, down to `ratio` times that."""
        return self.largest_penalty * np.geomspace(1, ratio, number)

    def solve(self, penalty: float) -> tuple[np.ndarray, float]:
        """The coefficients, for the features as they were given, and the intercept (0 if there is none)."""
        last, beta = self._solved[-1]
        if len(self._solved) == 2 and penalty < last < self._solved[0][0]:
            # The path is smooth, so its last stretch points at the next solution.
            before, earlier = self._solved[0]
            reach = min(np.log(last / penalty) / np.log(before / last), 1.0)
            _carry_on(self._columns, earlier, reach, self._beta, self.scores)
        threshold = self._alpha * (2 * penalty - last) * self._weights
        self._minimise(float(penalty), (beta != 0) | (np.abs(self._slopes) >= threshold))
        self._solved = [(last, beta), (penalty, self._beta.copy())]
        coefficients = self._beta[:-1] * self._design.factors
        return coefficients, float(
            self._beta[-1] - self._design.means @ coefficients
        ) * self._design.intercept

    def path(self, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients, penalties × features, and intercepts."""
        coefficients, intercepts = zip(*map(self.solve, penalties), strict=True)
        return np.array(coefficients), np.array(intercepts)

    def _minimise(self, penalty: float, working: np.ndarray) -> None:
        lasso, ridge = penalty * self._alpha * self._weights, penalty * (1 - self._alpha) * self._weights
        beta, scores, best = self._beta, self.scores, np.inf
        safe_beta, safe_scores = beta, scores
        for _ in range(_MOST_STEPS):
            value, gradient, curvature = self._loss(scores)
            value += _penalty(beta, lasso, ridge)
            if not value <= best + self._tolerance:  # Newton's step went too far
                beta[:], scores[:] = (beta + safe_beta) / 2, (scores + safe_scores) / 2
                continue
            best, safe_beta, safe_scores = value, beta.copy(), scores.copy()
            arguments = (lasso, ridge, self._tolerance, working, beta, scores, self._slopes)
            if _newton_step(self._columns, gradient, curvature, *arguments):
                return


def logistic_loss(outcomes: np.ndarray, weights: np.ndarray | None = None) -> Loss:
    """The weighted mean of −log likelihood, for outcomes of 0 and 1."""
    shares = np.full(len(outcomes), 1 / len(outcomes)) if weights is None else weights / weights.sum()
    targets = outcomes.astype(float)
    return lambda scores: _logistic(scores, targets, shares)


@kernel
def _logistic(
    scores: np.ndarray, targets: np.ndarray, shares: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    total, gradient, curvature = 0.0, np.empty(len(scores)), np.empty(len(scores))
    for i in range(len(scores)):
        odds = np.exp(-abs(scores[i]))
        chance = (1.0 if scores[i] > 0 else odds) / (1 + odds)
        total += shares[i] * (max(scores[i], 0.0) - targets[i] * scores[i] + np.log(1 + odds))
        gradient[i] = shares[i] * (chance - targets[i])
        curvature[i] = shares[i] * max(chance * (1 - chance), 1e-5)
    return total, gradient, curvature


@kernel
def _penalty(beta: np.ndarray, lasso: np.ndarray, ridge: np.ndarray) -> float:
    total = 0.0
    for j in range(len(beta)):
        total += lasso[j] * abs(beta[j]) + ridge[j] * beta[j] * beta[j] / 2
    return total


@kernel
def _carry_on(
    columns: np.ndarray, earlier: np.ndarray, reach: float, beta: np.ndarray, scores: np.ndarray
) -> None:
    for j in range(len(beta)):
        if beta[j] != 0:
            step = reach * (beta[j] - earlier[j])
            step = step if (beta[j] + step) * beta[j] > 0 else -beta[j]
            beta[j] += step
            for i in range(len(scores)):
                scores[i] += step * columns[j, i]


@kernel
def _newton_step(
    columns: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    lasso: np.ndarray,
    ridge: np.ndarray,
    tolerance: float,
    working: np.ndarray,
    beta: np.ndarray,
    scores: np.ndarray,
    slopes: np.ndarray,
) -> bool:
    """Move `beta` and `scores` towards the minimum of the quadratic model. True if they were there already."""
    features, samples = columns.shape
    residuals, weights = np.empty(samples, np.float32), np.empty(samples, np.float32)
    for i in range(samples):
        residuals[i], weights[i] = -gradient[i], max(curvature[i], 1e-12)
    chosen, start, spreads, size = np.empty(features, np.int64), np.empty(features), np.empty(features), 0
    for j in range(features):
        start[j], spreads[j] = beta[j], -1.0
        if working[j]:
            chosen[size] = j
            size += 1
    first = _sweep(columns, chosen[:size], weights, lasso, ridge, spreads, residuals, beta, slopes)
    done = first < tolerance
    if done:
        for j in range(features):
            if not working[j]:
                slope = np.float32(0)
                for i in range(samples):
                    slope += columns[j, i] * residuals[i]
                slopes[j], working[j] = slope, abs(slope) > lasso[j]
                done = done and not working[j]
    else:
        size = 0
        for j in range(features):
            if beta[j] != 0:
                chosen[size] = j
                size += 1
        active = chosen[:size]
        past_beta, past_residuals = np.empty((_HISTORY + 1, size)), np.empty((_HISTORY + 1, samples))
        for sweep in range(_MOST_SWEEPS):
            change = _sweep(columns, active, weights, lasso, ridge, spreads, residuals, beta, slopes)
            # The model is only approximate, so solving it far beyond the first change is wasted.
            if change < max(tolerance / 2, first / 1000):
                break
            slot = sweep % (_HISTORY + 1)
            for position in range(size):
                past_beta[slot, position] = beta[active[position]]
            for i in range(samples):
                past_residuals[slot, i] = residuals[i]
            if slot == _HISTORY:
                _extrapolate(past_beta, past_residuals, active, weights, lasso, ridge, residuals, beta)
    for j in range(features):
        step = beta[j] - start[j]
        if step != 0:
            for i in range(samples):
                scores[i] += step * columns[j, i]
    return done


@kernel
def _sweep(
    columns: np.ndarray,
    chosen: np.ndarray,
    weights: np.ndarray,
    lasso: np.ndarray,
    ridge: np.ndarray,
    spreads: np.ndarray,
    residuals: np.ndarray,
    beta: np.ndarray,
    slopes: np.ndarray,
) -> float:
    """One pass of coordinate descent. Returns the largest gain. A negative spread is yet to be computed."""
    largest = 0.0
    for j in chosen:
        slope = np.float32(0)
        for i in range(len(residuals)):
            slope += columns[j, i] * residuals[i]
        slopes[j] = slope
        if beta[j] == 0 and abs(slope) <= lasso[j]:
            continue
        if spreads[j] < 0:
            spread = np.float32(0)
            for i in range(len(residuals)):
                spread += weights[i] * columns[j, i] * columns[j, i]
            spreads[j] = spread
        pull = slope + spreads[j] * beta[j]
        new = max(abs(pull) - lasso[j], 0.0) / (spreads[j] + ridge[j]) * (1 if pull > 0 else -1)
        step, beta[j] = np.float32(new - beta[j]), new
        for i in range(len(residuals)):
            residuals[i] -= step * weights[i] * columns[j, i]
        largest = max(largest, (spreads[j] + ridge[j]) * step * step)
    return largest


@kernel
def _extrapolate(
    past_beta: np.ndarray,
    past_residuals: np.ndarray,
    active: np.ndarray,
    weights: np.ndarray,
    lasso: np.ndarray,
    ridge: np.ndarray,
    residuals: np.ndarray,
    beta: np.ndarray,
) -> None:
    """Anderson's: the mixture of the last sweeps whose steps cancel best. It is kept only if it is better."""
    system, mixture = np.empty((_HISTORY, _HISTORY)), np.empty(_HISTORY)
    for a in range(_HISTORY):
        mixture[a] = 1.0
        for b in range(a + 1):
            total = 0.0
            for k in range(len(active)):
                total += (past_beta[a + 1, k] - past_beta[a, k]) * (past_beta[b + 1, k] - past_beta[b, k])
            system[a, b] = system[b, a] = total
        system[a, a] *= 1 + 1e-5
    for a in range(_HISTORY):  # Gauss-Jordan: LAPACK would take seconds to compile
        for b in range(_HISTORY):
            factor = system[b, a] / system[a, a] if b != a else 0.0
            mixture[b] -= factor * mixture[a]
            for c in range(_HISTORY):
                system[b, c] -= factor * system[a, c]
    total = 0.0
    for a in range(_HISTORY):
        mixture[a] /= system[a, a]
        total += mixture[a]
    for past in (past_beta, past_residuals):
        for k in range(past.shape[1]):
            mixed = 0.0
            for a in range(_HISTORY):
                mixed += mixture[a] * past[a + 1, k]
            past[0, k] = mixed / total
    gain = 0.0
    for i in range(len(residuals)):
        old, new = past_residuals[_HISTORY, i], past_residuals[0, i]
        gain += (old * old - new * new) / (2 * weights[i])
    for k in range(len(active)):
        j, old, new = active[k], past_beta[_HISTORY, k], past_beta[0, k]
        gain += lasso[j] * (abs(old) - abs(new)) + ridge[j] * (old * old - new * new) / 2
    if gain > 0:
        for i in range(len(residuals)):
            residuals[i] = past_residuals[0, i]
        for k in range(len(active)):
            beta[active[k]] = past_beta[0, k]
