"""The inner loop: choose the number of features, the learner's setting, and the weight of each kind of feature."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from unplait.classify.learners import LEARNERS, Learner
from unplait.classify.pool import Pool
from unplait.classify.rules import Blend, Member
from unplait.classify.settings import AUTO, FEATURE_SETS
from unplait.stats.elastic_net import ElasticNet, logistic_loss

FEWEST_CASES = 3
_PATTERNS = 20
_RUNS = 20
# A kind of feature whose inner AUC is lower by this much gets 1/e of the weight.
_AUC_SCALE = 0.025
# These rest on estimated fractions and a fit to few controls, and hold up less well in a new study.
_PRIOR_WEIGHTS = {"residuals": 0.25, "fractions": 0.25}


@dataclass(frozen=True)
class Task:
    """One disease, learned from the samples in the mask `rows`."""

    pool: Pool
    disease: int
    rows: np.ndarray
    learner: str
    seed: int


@dataclass(frozen=True)
class Trial:
    """How one kind of feature did in the inner loop, for each number of features and each setting."""

    task: Task
    kind: str
    tops: list[int]
    scores: np.ndarray  # tops × settings × all samples, NaN for those not scored
    aucs: np.ndarray  # tops × settings

    def position(self, top: int | None) -> int:
        """Of this number of features, or of the best."""
        return (
            int(self.aucs.max(axis=1).argmax()) if top is None else self.tops.index(min(top, self.tops[-1]))
        )

    def member(self, size: int) -> Member:
        """Trained on all the task's samples, with the number of features at that position and its best setting."""
        task, features = self.task, self.task.pool.features[self.kind]
        best, learner = int(self.aucs[size].argmax()), LEARNERS[task.learner]
        cases, weights = task.pool.labels == task.disease, task.pool.weights(task.disease, task.rows)
        columns = features.ranked(cases, weights)[: self.tops[size]]
        values = features.filled(task.rows, columns)
        rule = learner.rules(values, cases[task.rows], weights[task.rows], task.seed, best)[0]
        scored = ~np.isnan(self.scores[size, best])
        calibration = _calibrate(self.scores[size, best, scored], cases[scored], weights[scored])
        return Member(
            self.kind,
            task.learner,
            learner.settings[best],
            columns,
            rule,
            *_patterns(values),
            *calibration,
            float(self.aucs[size, best]),
        )

    def chosen_in_runs(self, member: Member) -> np.ndarray:
        """For each feature, the share of bootstrap runs that use it. Each run ranks the features afresh."""
        task, features = self.task, self.task.pool.features[self.kind]
        learner, random = LEARNERS[task.learner], np.random.default_rng(task.seed)
        cases, chosen = task.pool.labels == task.disease, np.zeros(features.values.shape[1])
        for _ in range(_RUNS):
            # The Bayesian bootstrap, of people: no group can come out empty.
            weights = task.pool.weights(task.disease, task.rows)
            weights *= random.exponential(size=task.pool.people.max() + 1)[task.pool.people]
            weights /= 2 * np.where(cases, weights[cases].sum(), weights[~cases].sum())
            columns = features.ranked(cases, weights)[: len(member.columns)]
            values, setting = features.filled(task.rows, columns), learner.settings.index(member.setting)
            rule = learner.rules(values, cases[task.rows], weights[task.rows], task.seed, setting)[0]
            chosen[columns] += learner.importances(rule) != 0
        return chosen / _RUNS


def try_kind(task: Task, kind: str, tops: Sequence[int]) -> Trial | None:
    """None if too few cases have this kind of feature. Features are ranked afresh in each fold."""
    pool, features, learner = task.pool, task.pool.features[kind], LEARNERS[task.learner]
    rows, cases = task.rows & features.has_any, pool.labels == task.disease
    if len(np.unique(pool.people[rows & cases])) < FEWEST_CASES:
        return None
    available = len(features.ranked(cases, pool.weights(task.disease, rows)))
    if not available:
        return None
    sizes = sorted({min(top, available) for top in tops})
    folds = pool.inner_folds(task.disease, rows, np.random.default_rng(task.seed))
    scores, aucs = np.full((len(sizes), len(learner.settings), len(rows)), np.nan), []
    for fold in range(folds.max() + 1):
        test, train = folds == fold, rows & (folds != fold)
        if not (cases & train).any() or not (~cases & train).any():
            continue
        weights = pool.weights(task.disease, train)
        order = features.ranked(cases, weights)[: sizes[-1]]
        if not len(order):
            continue
        own, other = (features.filled(part, order) for part in (train, test))
        for position, size in enumerate(sizes):
            scores[position][:, test] = held_out_scores(
                learner, own[:, :size], cases[train], weights[train], other[:, :size], task.seed
            )
        aucs.append(test)
    if not aucs:
        return None
    if len(pool.cohorts_with(task.disease, rows)) == 1:  # such folds are too small to judge one by one
        aucs = [np.any(aucs, axis=0)]
    roles = pool.roles(task.disease)
    merits = [
        _smooth_auc(scores[..., test], roles[test], pool.weights(task.disease, test)[test]) for test in aucs
    ]
    narrowed = Task(pool, task.disease, rows, task.learner, task.seed)
    return Trial(narrowed, kind, sizes, scores, np.mean(merits, axis=0))


class Trials:
    """A task's trials and members, each made once, for whichever feature sets ask for them."""

    def __init__(self, task: Task, tops: Sequence[int]) -> None:
        self.of = {kind: trial for kind in task.pool.features if (trial := try_kind(task, kind, tops))}
        self._members: dict[tuple[str, int], Member] = {}

    def blend(self, feature_set: str, top: int | None = None) -> Blend | None:
        """None if too few cases have the features. The default does with the kinds that they have."""
        kinds = list(self.of) if feature_set == AUTO else FEATURE_SETS[feature_set]
        if not kinds or not all(kind in self.of for kind in kinds):
            return None
        keys = [(kind, self.of[kind].position(top)) for kind in kinds]
        for kind, size in keys:
            if (kind, size) not in self._members:
                self._members[kind, size] = self.of[kind].member(size)
        return _blend([self._members[key] for key in keys], feature_set == "product")


def held_out_scores(
    learner: Learner, values: np.ndarray, cases: np.ndarray, weights: np.ndarray, test: np.ndarray, seed: int
) -> np.ndarray:
    """Settings × test samples."""
    test = test.astype(float)
    return np.array([learner.scores(rule, test) for rule in learner.rules(values, cases, weights, seed)])


def _blend(members: Sequence[Member], product: bool) -> Blend:
    """The better a member did in the inner loop, the more it counts. With few studies, choosing one is a gamble."""
    aucs = np.array([member.inner_auc for member in members])
    priors = np.array([_PRIOR_WEIGHTS.get(member.kind, 1.0) for member in members])
    weights = np.ones(len(aucs)) if product else priors * np.exp((aucs - aucs.max()) / _AUC_SCALE)
    return Blend(tuple(members), tuple((weights / weights.sum()).tolist()), product)


def _smooth_auc(scores: np.ndarray, roles: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The AUC that normal scores would have, averaged over controls and other diseases. A counted one has ties at 1."""
    moments = {}
    for role in np.unique(roles):
        own, shares = scores[..., roles == role], weights[roles == role] / weights[roles == role].sum()
        moments[role] = own @ shares, np.maximum(own**2 @ shares - (own @ shares) ** 2, 1e-12)
    if 0 not in moments or len(moments) == 1:
        return np.full(scores.shape[:-1], 0.5)
    mean, variance = moments.pop(0)
    gaps = [(mean - other) / np.sqrt(2 * (variance + spread)) for other, spread in moments.values()]
    return (1 + np.vectorize(math.erf)(gaps).mean(axis=0)) / 2


def _calibrate(scores: np.ndarray, cases: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Platt's scaling of the inner loop's scores. Where they show no skill, probabilities stay near a half."""
    net = ElasticNet(scores[:, None], logistic_loss(cases, weights), 0.0)
    (slope,), offset = net.solve(0.5 / len(scores))
    least = 0.05 / max(float(scores.std()), 1e-3)
    return (float(slope), offset) if slope > least else (least, -least * float(scores.mean()))


def _patterns(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the loadings of probabilistic PCA divided by its noise."""
    centre = values.mean(axis=0, dtype=float)
    centred, rank = values - centre, max(1, min(_PATTERNS, min(values.shape) // 3))
    span = centred[:, np.linspace(0, values.shape[1] - 1, min(2 * rank, values.shape[1])).astype(int)]
    for _ in range(2):
        span = np.linalg.qr(centred @ (centred.T @ span))[0]
    _, sizes, axes = np.linalg.svd(span.T @ centred, full_matrices=False)
    noise = (np.sum(centred**2) - np.sum(sizes[:rank] ** 2)) / max(values.shape[1] - rank, 1)
    return centre, axes[:rank].T * sizes[:rank] / np.sqrt(max(noise, 1e-3))
