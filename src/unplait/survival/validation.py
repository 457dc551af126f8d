"""Cross-validation that repeats every choice, and permutations that repeat the cross-validation."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unplait.progress import track
from unplait.stats.arrays import taken_out
from unplait.survival.cox import Outcome
from unplait.survival.learners import Learner, Problem
from unplait.survival.measures import concordance, log_rank_z
from unplait.threads import in_background, own_threads

# Once this many permutations have done as well as the real data, p is known well enough (Besag and Clifford 1991).
ENOUGH_AS_GOOD = 20
Method = Callable[[Problem], Learner]


class HeldOut(NamedTuple):
    """Each patient's score from the signature that never saw them, less the median of those it did see."""

    risks: np.ndarray
    concordance: float  # within folds, since each has a signature of its own
    error: float
    log_rank_z: float


class Permuted(NamedTuple):
    number: int
    concordance_p: float
    log_rank_p: float
    inflation: (
        float  # folds share training patients, so the usual standard errors are too small by this factor
    )


def make_folds(outcome: Outcome, number: int, seed: int) -> np.ndarray:
    """At random, but each with its share of early and late events, and of the censored."""
    size = len(outcome.times)
    rounds = np.tile(np.arange(number), (-(-size // number), 1))
    folds = np.empty(size, np.int64)
    dealt = np.random.default_rng(seed).permuted(rounds, axis=1).ravel()
    folds[np.argsort(~outcome.events, kind="stable")] = dealt[:size]
    return folds


def held_out(problem: Problem, learner: Learner) -> HeldOut:
    risks = np.empty(len(problem.folds))
    for fold in range(problem.folds.max() + 1):
        coefficients, inside = learner.coefficients(fold), problem.folds == fold
        chosen = np.flatnonzero(coefficients)
        scores = problem.values[:, chosen] @ coefficients[chosen]
        risks[inside] = scores[inside] - np.median(scores[~inside])
    outcome = problem.outcome
    return HeldOut(risks, *concordance(outcome, risks, problem.folds), log_rank_z(outcome, risks > 0))


def _shuffler(problem: Problem) -> Callable[[np.ndarray], np.ndarray]:
    """Covariates stay with their patients, and so does the part of each feature that they explain."""
    values, free = problem.values, problem.values.shape[1] - problem.forced
    if not problem.forced:
        return lambda order: values[order]
    rest = taken_out(values, np.linalg.qr(values[:, free:])[0])
    rest[:, free:] = 0
    explained = values - rest
    return lambda order: explained + rest[order]


def permute(problem: Problem, method: Method, observed: HeldOut, most: int, seed: int) -> Permuted:
    """How often the whole procedure does as well once the features are dealt to the wrong patients."""
    if not most or math.isnan(observed.concordance):
        return Permuted(0, math.nan, math.nan, 1.0)
    shuffle = _shuffler(problem)

    def once(number: int) -> tuple[float, float]:
        order = np.random.default_rng([seed, 1 + number]).permutation(len(problem.folds))
        shuffled = replace(problem, values=shuffle(order))
        result = held_out(shuffled, method(shuffled))
        return result.concordance, result.log_rank_z

    real, null, as_good = np.array([observed.concordance, observed.log_rank_z]) - 1e-12, [], np.zeros(2)
    with own_threads() as cores:
        for statistics in track(in_background(once, range(most), cores), "Permuting", most):
            null.append(statistics)
            as_good += statistics >= real
            if as_good.min() >= ENOUGH_AS_GOOD:
                break
    concordance_p, log_rank_p = map(_sequential_p, (np.array(null) >= real).T)
    spread = float(np.std([z for _, z in null], ddof=1)) if len(null) >= ENOUGH_AS_GOOD else 1.0
    return Permuted(len(null), concordance_p, log_rank_p, max(spread, 1.0))


def _sequential_p(as_good: np.ndarray) -> float:
    found = np.flatnonzero(as_good)
    if len(found) >= ENOUGH_AS_GOOD:
        return ENOUGH_AS_GOOD / float(found[ENOUGH_AS_GOOD - 1] + 1)
    return (len(found) + 1) / (len(as_good) + 1)
