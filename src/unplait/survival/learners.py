"""The ways to weigh features into a risk score. Each can leave out any fold, and then repeats all its choices.

The last `forced` columns are covariates, which are never dropped or penalised.
"""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from unplait.stats.elastic_net import Design, ElasticNet
from unplait.survival.cox import CoxFit, Outcome, cox_loss, fit_cox

PENALTY_STEP = 0.75
MOST_PENALTIES = 22
# The path ends once this many penalties in a row have done no better on held-out patients.
PATIENCE = 2
TOLERANCE = 1e-5


@dataclass(frozen=True)
class Problem:
    values: np.ndarray  # patients × features, standardised and in order of time
    outcome: Outcome
    folds: np.ndarray
    forced: int


class Learner(Protocol):
    def coefficients(self, without: int | None = None) -> np.ndarray:
        """From every patient, or from those outside one fold."""


@dataclass(frozen=True)
class Stepwise:
    """PRESTO's: a Cox model of all the features, and then one of those with a small p."""

    problem: Problem
    drop_above: float

    def fits(self, without: int | None = None) -> tuple[CoxFit, np.ndarray, CoxFit]:
        """The first fit, the features kept, and the refit. If no feature qualifies, the best one stays."""
        rows = self.problem.folds != without
        values, outcome = self.problem.values[rows], self.problem.outcome.of(rows)
        first, free = fit_cox(values, outcome), values.shape[1] - self.problem.forced
        kept = (first.p <= self.drop_above) | (np.arange(values.shape[1]) >= free)
        if free:
            kept[first.p[:free].argmin()] = True
        return first, kept, first if kept.all() else fit_cox(values[:, kept], outcome)

    def coefficients(self, without: int | None = None) -> np.ndarray:
        _, kept, refit = self.fits(without)
        coefficients = np.zeros(len(kept))
        coefficients[kept] = refit.coefficients
        return coefficients


@dataclass
class _Path:
    """One training set's solutions, made as they are asked for."""

    net: ElasticNet
    solutions: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # coefficients, scores

    def at(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        while len(self.solutions) <= step:
            penalty = self.net.largest_penalty * PENALTY_STEP ** (len(self.solutions) + 1)
            self.solutions.append((self.net.solve(penalty)[0], self.net.scores.copy()))
        return self.solutions[step]


class Penalised:
    """An elastic net whose penalty is chosen by cross-validation among the training folds alone.

    The path without folds j and k serves twice, once to tune each of them, so nested validation on 5 folds takes
    15 paths and not 25. A penalty is a fraction of its own training set's largest, so nothing leaks through the grid.
    """

    def __init__(self, problem: Problem, l1_ratio: float) -> None:
        self.problem, self._l1_ratio = problem, l1_ratio
        self._design = Design(problem.values, intercept=False, standardise=False)
        width = problem.values.shape[1]
        self._weights = (np.arange(width) < width - problem.forced).astype(float)
        self._in_fold = problem.folds == np.arange(problem.folds.max() + 1)[:, None]
        self._paths: dict[frozenset[int], _Path] = {}

    def _used(self, without: frozenset[int]) -> np.ndarray:
        return ~self._in_fold[list(without)].any(axis=0)

    def _path(self, without: frozenset[int]) -> _Path:
        if without not in self._paths:
            used = self._used(without)
            arguments = (*self.problem.outcome, used, 1 / np.count_nonzero(used))
            net = ElasticNet(
                self._design,
                lambda scores: cox_loss(scores, *arguments),
                self._l1_ratio,
                self._weights,
                tolerance=TOLERANCE,
            )
            self._paths[without] = _Path(net)
        return self._paths[without]

    def best_step(self, outside: frozenset[int] = frozenset()) -> int:
        """By Verweij and van Houwelingen's loss: what a fold adds to the partial likelihood of the others."""
        outcome, available = self.problem.outcome, self._used(outside)
        inner = [outside | {fold} for fold in range(len(self._in_fold)) if fold not in outside]
        trainings = [(self._path(without), self._used(without)) for without in inner]
        best, least = 0, np.inf
        for step in range(MOST_PENALTIES):
            loss = 0.0
            for path, used in trainings:
                scores = path.at(step)[1]
                loss += (
                    cox_loss(scores, *outcome, available, 1.0)[0] - cox_loss(scores, *outcome, used, 1.0)[0]
                )
            if loss < least:
                best, least = step, loss
            elif step - best >= PATIENCE:
                break
        return best

    def coefficients(self, without: int | None = None) -> np.ndarray:
        outside = frozenset(() if without is None else [without])
        return self._path(outside).at(self.best_step(outside))[0]
