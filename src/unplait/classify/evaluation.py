"""From the scores of held-out studies to AUCs, intervals and ROC curves."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unplait.classify.dataset import Dataset, gather
from unplait.classify.pool import CONTROL, Pool
from unplait.classify.rules import probability
from unplait.classify.runs import Run, Variant, can_be_tested, run_all
from unplait.classify.settings import Settings
from unplait.classify.verdicts import verdict
from unplait.errors import listing, require
from unplait.notes import note
from unplait.prepare.reading import Reading
from unplait.prepare.studies import Studies
from unplait.stats.roc import influence_variance, interval, placements

CONTROLS, OTHERS, ALL, TUNED = "controls", "other diseases", "all diseases", "tuned"
# Each test study also trains the classifiers of the others, so their AUCs rise and fall together. Without this
# factor on the variance of their mean, 95% intervals covered 90% of the time under shuffled labels.
_SHARED_TRAINING = 1.5
_VARIANT = ["features", "learner", "top"]
_FIGURES = ["auc", "low", "high", "cases", "negatives"]


@dataclass(frozen=True)
class Evaluation:
    """`against` is "controls", of the held-out study, or "other diseases". `low` and `high` bound a 95% interval."""

    summary: pd.DataFrame  # the mean over held-out studies, for each disease, feature set, learner and top
    by_study: pd.DataFrame
    # The rest are of the first feature set and learner.
    by_disease: pd.DataFrame  # against each other disease alone
    curves: pd.DataFrame  # the corners of each held-out study's ROC curves
    predictions: pd.DataFrame  # each test sample in each run
    untested: list[str]  # diseases with no second, independent study
    studies: pd.DataFrame
    overlaps: pd.DataFrame
    main: tuple[str, str]

    def of_main(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows of `summary` or `by_study` for the first feature set and learner."""
        return table[(table[_VARIANT] == [*self.main, TUNED]).all(axis=1)].drop(columns=_VARIANT)

    def status(self, disease: str) -> str:
        """For the first feature set and learner."""
        rows = self.of_main(self.summary)
        lows = rows[rows["disease"] == disease].set_index("against")["low"]
        return verdict(lows.get(CONTROLS, np.nan), lows.get(OTHERS, np.nan))


@dataclass(frozen=True)
class _Comparison:
    """One held-out study's cases against some negatives, over all its runs."""

    auc: float
    influences: np.ndarray  # of each sample of the pool
    scaling_variance: float
    cases: np.ndarray  # masks
    negatives: np.ndarray
    beaten: np.ndarray  # for each case, the share of negatives that score lower


def evaluate_studies(studies: Studies, settings: Settings, reading: Reading | None = None) -> Evaluation:
    data = gather(studies, settings, reading)
    require(
        any(can_be_tested(data.pool, disease) for disease in data.diseases),
        f"no disease ({listing(data.labels)}) has cases in two independent studies, so none can be tested on a study "
        "that it was not trained on. Add a study, or use 'classify train', which marks such a disease as not tested.",
    )
    return evaluate(data, settings, each_top=True)


def evaluate(data: Dataset, settings: Settings, each_top: bool) -> Evaluation:
    runs, pool = run_all(data, settings, each_top), data.pool
    main = Variant(settings.features[0], settings.learners[0], None)
    runs_of: dict[tuple[int, int], list[Run]] = defaultdict(list)
    for run in runs:
        for study in np.unique(
            pool.studies[run.split.test][pool.labels[run.split.test] == run.split.disease]
        ):
            runs_of[run.split.disease, int(study)].append(run)
    summary, by_study, by_disease, curves = [], [], [], []
    for variant in dict.fromkeys(variant for run in runs for variant in run.scores):
        named = [*variant[:2], TUNED if variant.top is None else str(variant.top)]
        groups: dict[tuple[str, str], list[_Comparison]] = defaultdict(list)
        for (disease, study), own in runs_of.items():
            name, study_name = data.labels[disease], data.studies.index[study]
            cases = (pool.labels == disease) & (pool.studies == study)
            controls = (pool.labels == CONTROL) & (pool.studies == study)
            for against, negatives in ((CONTROLS, controls), (OTHERS, pool.roles(disease) == 2)):
                if found := _compare(pool, own, variant, cases, negatives):
                    by_study.append([name, study_name, *named, against, *_figures(pool, [found])])
                    groups[name, against].append(found)
                    if variant == main:
                        curves += [[name, study_name, against, *corner] for corner in _corners(found.beaten)]
        if len({name for name, _ in groups}) > 1:
            for (_, against), members in list(groups.items()):
                groups[ALL, against] += members
        summary += [
            [name, *named, against, *_figures(pool, found), len(found)]
            for (name, against), found in groups.items()
        ]
    for disease in dict.fromkeys(disease for disease, _ in runs_of):
        for other in (number for number in range(len(data.labels)) if number != disease):
            found_in = [
                _compare(
                    pool, own, main, (pool.labels == disease) & (pool.studies == study), pool.labels == other
                )
                for (number, study), own in runs_of.items()
                if number == disease
            ]
            if members := [each for each in found_in if each]:
                by_disease.append(
                    [data.labels[disease], data.labels[other], *_figures(pool, members), len(members)]
                )
    tested = {run.split.disease for run in runs if main in run.scores}
    untested = [data.labels[disease] for disease in data.diseases if disease not in tested]
    if untested:
        note(
            f"Not independently tested, for want of a second, independent study with cases: {listing(untested, 30)}."
        )
    return Evaluation(
        _table(summary, "disease", *_VARIANT, "against", *_FIGURES, "studies"),
        _table(by_study, "disease", "study", *_VARIANT, "against", *_FIGURES),
        _table(by_disease, "disease", "against", *_FIGURES, "studies"),
        _table(curves, "disease", "study", "against", "false_positive_rate", "sensitivity"),
        _predictions(data, runs, main),
        untested,
        data.studies,
        data.overlaps,
        main[:2],
    )


def _table(rows: list[list[Any]], *columns: str) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(columns))


def _compare(
    pool: Pool, runs: list[Run], variant: Variant, cases: np.ndarray, negatives: np.ndarray
) -> _Comparison | None:
    """Every pair of a case and a negative that one classifier scored counts once a repeat."""
    wins, pairs, swing = np.zeros(len(cases)), np.zeros(len(cases)), 0.0
    scored = [run for run in runs if variant in run.scores]
    counts = np.bincount(pool.studies[negatives & (pool.labels != CONTROL)], minlength=pool.studies.max() + 1)
    controls = np.bincount(pool.studies[pool.labels == CONTROL])
    # A study's patients share the error in its controls' mean. Against another study it does not cancel.
    shares = counts / max(int(counts.sum()), 1)
    shares[pool.studies[cases][0]] -= bool(counts.any())
    shared_error = np.sqrt(np.sum(shares**2 / controls))
    for run in scored:
        rows, scores = run.split.test, run.scores[variant]
        own, other, healthy = (
            mask[rows] & ~np.isnan(scores) for mask in (cases, negatives, pool.labels == CONTROL)
        )
        if not own.any() or not other.any():
            continue
        weights = run.split.shares[other]
        wins[rows[own]] += placements(scores[own], scores[other], weights)
        pairs[rows[own]] += weights.sum()
        wins[rows[other]] += weights * placements(-scores[other], -scores[own], np.ones(own.sum()))
        pairs[rows[other]] += weights * own.sum()
        if shared_error and healthy.any():
            shift = shared_error * scores[healthy].std()
            higher, lower = (
                placements(scores[own] + step, scores[other], weights) for step in (shift, -shift)
            )
            swing += np.sum(higher - lower) / 2
    if not (total := pairs[cases].sum()):
        return None
    auc, cases, negatives = wins[cases].sum() / total, cases & (pairs > 0), negatives & (pairs > 0)
    influences = (wins - auc * pairs) / total
    for side in (cases, negatives):
        influences[side] *= np.sqrt(side.sum() / max(side.sum() - 1, 1))
    return _Comparison(
        float(auc), influences, (swing / total) ** 2, cases, negatives, wins[cases] / pairs[cases]
    )


def _figures(pool: Pool, found: list[_Comparison]) -> list[float]:
    """The mean AUC, its interval, and the numbers of cases and negatives."""
    auc = float(np.mean([each.auc for each in found]))
    variance = influence_variance(np.mean([each.influences for each in found], axis=0), pool.people)
    variance += sum(each.scaling_variance for each in found) / len(found) ** 2
    variance *= _SHARED_TRAINING if len(found) > 1 else 1
    sides = np.any([each.cases for each in found], axis=0), np.any([each.negatives for each in found], axis=0)
    cases, negatives = (len(np.unique(pool.people[side])) for side in sides)
    low, high = interval(auc, variance, 4 * cases * negatives / (cases + negatives))
    return [round(auc, 4), round(low, 4), round(high, 4), *(int(side.sum()) for side in sides)]


def _corners(beaten: np.ndarray) -> list[tuple[float, float]]:
    rates = np.sort(np.clip(1 - beaten, 0, 1)).round(4).tolist()
    return [
        (0.0, 0.0),
        *((rate, round(rank / len(rates), 4)) for rank, rate in enumerate(rates, 1)),
        (1.0, 1.0),
    ]


def _predictions(data: Dataset, runs: list[Run], variant: Variant) -> pd.DataFrame:
    parts = [
        data.samples.iloc[run.split.test].assign(
            disease=data.labels[run.split.disease],
            repeat=run.split.repeat + 1,
            run=number,
            probability=probability(run.scores[variant]),
        )
        for number, run in enumerate(runs, 1)
        if variant in run.scores
    ]
    columns = ["sample", "study", "label", "disease", "repeat", "run", "probability"]
    return pd.concat(parts, ignore_index=True)[columns] if parts else _table([], *columns)
