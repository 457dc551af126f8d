"""Cox's partial likelihood, with Efron's rule for ties. Patients are always in order of time."""

import math
from typing import NamedTuple

import numpy as np

from unplait.compiled import kernel

_MOST_STEPS = 40
# Keeps a direction that the data say nothing about solvable. It then has an enormous standard error.
_JITTER = 1e-10


class Outcome(NamedTuple):
    times: np.ndarray  # ascending
    events: np.ndarray  # boolean

    def of(self, rows: np.ndarray) -> Outcome:
        return Outcome(self.times[rows], self.events[rows])


class CoxFit(NamedTuple):
    coefficients: np.ndarray
    errors: np.ndarray
    finite: bool  # false where the likelihood rises for ever along some direction

    @property
    def p(self) -> np.ndarray:
        """Wald's."""
        return np.array([math.erfc(abs(z) / math.sqrt(2)) for z in self.coefficients / self.errors])


@kernel
def cox_loss(
    scores: np.ndarray, times: np.ndarray, events: np.ndarray, used: np.ndarray, scale: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """−log likelihood of the patients used, its gradient in the scores and its Hessian's diagonal, all times `scale`."""
    size, top = len(scores), -1e300
    for i in range(size):
        top = max(top, scores[i]) if used[i] else top
    hazards, at_risk = np.empty(size), np.empty(size)
    gradient, curvature = np.empty(size), np.empty(size)
    total = 0.0
    for i in range(size - 1, -1, -1):
        hazards[i] = np.exp(scores[i] - top) if used[i] else 0.0
        total += hazards[i]
        at_risk[i] = total
    loss, first, second, start = 0.0, 0.0, 0.0, 0
    while start < size:
        stop, deaths, dying = start, 0, 0.0
        while stop < size and times[stop] == times[start]:
            if events[stop] and used[stop]:
                deaths, dying, loss = deaths + 1, dying + hazards[stop], loss - (scores[stop] - top)
            stop += 1
        # Those who die at this time leave the risk set by degrees, so they bear less of it than the others.
        own_first, own_second = first, second
        for death in range(deaths):
            left = 1 - death / deaths
            inverse = 1 / (at_risk[start] - (1 - left) * dying)
            loss -= np.log(inverse)
            first, second = first + inverse, second + inverse * inverse
            own_first, own_second = own_first + left * inverse, own_second + left * left * inverse * inverse
        for i in range(start, stop):
            expected = hazards[i] * (own_first if events[i] else first)
            gradient[i] = scale * (expected - (1.0 if events[i] and used[i] else 0.0))
            curvature[i] = scale * (
                expected - hazards[i] * hazards[i] * (own_second if events[i] else second)
            )
        start = stop
    return scale * loss, gradient, curvature


@kernel
def _risk_set_means(
    values: np.ndarray, hazards: np.ndarray, times: np.ndarray, events: np.ndarray, means: np.ndarray
) -> None:
    """For each event, the mean of the features among those at risk, weighted by hazard."""
    width = values.shape[1]
    sums, dying_sums = np.empty(width), np.empty(width)
    for j in range(width):
        sums[j] = 0.0
    total, row, last = 0.0, 0, len(times) - 1
    while last >= 0:
        i, deaths, dying = last, 0, 0.0
        for j in range(width):
            dying_sums[j] = 0.0
        while i >= 0 and times[i] == times[last]:
            dies = 1 if events[i] else 0
            total, deaths, dying = total + hazards[i], deaths + dies, dying + dies * hazards[i]
            for j in range(width):
                sums[j] += hazards[i] * values[i, j]
                dying_sums[j] += dies * hazards[i] * values[i, j]
            i -= 1
        for death in range(deaths):
            gone = death / deaths
            for j in range(width):
                means[row, j] = (sums[j] - gone * dying_sums[j]) / (total - gone * dying)
            row += 1
        last = i


def fit_cox(values: np.ndarray, outcome: Outcome) -> CoxFit:
    """Maximum likelihood by Newton's method, for patients × a few features of about unit scale."""
    values = np.ascontiguousarray(values, float)
    (size, width), (times, events) = values.shape, outcome
    everyone, jitter = np.ones(size, bool), _JITTER * np.eye(width)
    means = np.empty((np.count_nonzero(events), width))
    coefficients = step = np.zeros(width)
    best, information = np.inf, jitter
    for _ in range(_MOST_STEPS):
        scores = values @ (coefficients + step)
        loss, gradient, _ = cox_loss(scores, times, events, everyone, 1.0)
        if not (loss <= best + 1e-9 and np.isfinite(gradient).all()):
            step = step / 2
            continue
        best, coefficients = loss, coefficients + step
        _risk_set_means(values, np.exp(scores - scores.max()), times, events, means)
        information = (values.T * (gradient + events)) @ values - means.T @ means + jitter
        slopes = -gradient @ values
        step = np.linalg.solve(information, slopes)
        if slopes @ step < 1e-12:
            break
    errors = np.sqrt(np.abs(np.linalg.inv(information).diagonal()))
    return CoxFit(coefficients + step, errors, bool(errors.max(initial=0) < 1e3))
