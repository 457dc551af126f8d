"""The outer loop: train without some studies, and score them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unplait.classify.dataset import Dataset
from unplait.classify.pool import Pool
from unplait.classify.settings import Settings
from unplait.classify.tuning import Task, Trials
from unplait.progress import track
from unplait.threads import in_background, own_threads

OTHER_FOLDS = 3


class Variant(NamedTuple):
    features: str
    learner: str
    top: int | None  # None where the inner loop chose


class Split(NamedTuple):
    repeat: int
    disease: int
    cohort: int  # the held-out one that has cases
    test: np.ndarray  # the rows of that cohort, and of some cohorts without the disease
    shares: np.ndarray  # for each of them: 1 / the number of this cohort's splits that it is in
    seed: int


@dataclass(frozen=True)
class Run:
    split: Split
    scores: dict[Variant, np.ndarray]  # log odds of the test rows


def can_be_tested(pool: Pool, disease: int) -> bool:
    return len(pool.cohorts_with(disease)) > 1


def splits(pool: Pool, diseases: Sequence[int], repeat: int, random: np.random.Generator) -> Iterator[Split]:
    """Each cohort with cases is held out with each third of the other cohorts in turn.

    So one classifier scores both sides of each comparison, and it has seen no sample of either's study.
    """
    for disease in diseases:
        own = pool.cohorts_with(disease)
        others = np.setdiff1d(pool.cohorts[pool.roles(disease) == 2], own)
        folds = max(1, min(OTHER_FOLDS, len(others)))
        for cohort in own.tolist():
            order = random.permutation(others)
            for fold in range(folds):
                test = np.flatnonzero(np.isin(pool.cohorts, [cohort, *order[fold::folds]]))
                shares = np.where(pool.cohorts[test] == cohort, 1 / folds, 1.0)
                yield Split(repeat, disease, cohort, test, shares, int(random.integers(2**31)))


def run_all(data: Dataset, settings: Settings, each_top: bool) -> list[Run]:
    diseases = [disease for disease in data.diseases if can_be_tested(data.pool, disease)]
    tops = [None, *sorted(set(settings.tops))] if each_top and len(set(settings.tops)) > 1 else [None]
    runs = []
    for repeat in range(settings.repeats if diseases else 0):
        scaling, splitting = np.random.default_rng([settings.seed, repeat]).spawn(2)
        held_out = data.held_out(scaling)

        def run(split: Split, held_out: dict[str, np.ndarray] = held_out) -> Run:
            return run_split(data.pool, split, held_out, settings, tops)

        runs += on_all_cores(
            run, list(splits(data.pool, diseases, repeat, splitting)), f"Testing, round {repeat + 1}"
        )
    return runs


def run_split(
    pool: Pool, split: Split, held_out: dict[str, np.ndarray], settings: Settings, tops: Sequence[int | None]
) -> Run:
    training = np.ones(len(pool.labels), bool)
    training[split.test] = False
    test, scores = {kind: values[split.test] for kind, values in held_out.items()}, {}
    for learner in dict.fromkeys(settings.learners):
        trials = Trials(Task(pool, split.disease, training, learner, split.seed), settings.tops)
        known: dict[int, np.ndarray] = {}  # feature sets share their members
        for name in settings.compared:
            for top in tops:
                if blend := trials.blend(name, top):
                    for member in blend.members:
                        if id(member) not in known:
                            known[id(member)] = member.log_odds(test[member.kind])
                    parts = np.array([known[id(member)] for member in blend.members])
                    scores[Variant(name, learner, top)] = blend.combine(parts)
    return Run(split, scores)


def on_all_cores(function: Callable[[Any], Any], items: Sequence[Any], description: str) -> list[Any]:
    with own_threads() as cores:
        return list(track(in_background(function, items, cores), description, len(items)))
