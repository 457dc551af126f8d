"""Train a classifier for each disease on all the studies, and say how it did on those held out."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from unplait.classify.dataset import Dataset, gather
from unplait.classify.evaluation import CONTROLS, OTHERS, Evaluation, evaluate
from unplait.classify.learners import LEARNERS
from unplait.classify.likeness import learn_likeness
from unplait.classify.model import Classifier
from unplait.classify.rules import Blend
from unplait.classify.runs import on_all_cores
from unplait.classify.settings import Settings
from unplait.classify.tuning import Task, Trials
from unplait.classify.verdicts import FAILED, WHY_FAILED
from unplait.errors import InputError, listing
from unplait.notes import note
from unplait.prepare.reading import Reading
from unplait.prepare.studies import Studies


@dataclass(frozen=True)
class Training:
    classifier: Classifier
    evaluation: Evaluation


def train(studies: Studies, settings: Settings, reading: Reading | None = None) -> Training:
    data = gather(studies, settings, reading)
    names = [data.labels[disease] for disease in data.diseases]
    fits = on_all_cores(lambda disease: _train_one(data, settings, disease), data.diseases, "Training")
    evaluation = evaluate(data, settings, each_top=False)
    classifier = Classifier(
        data.recipe,
        {name: blend for name, (blend, _) in zip(names, fits, strict=True)},
        _describe(data, evaluation),
        pd.concat([table for _, table in fits], ignore_index=True),
        str(data.samples["label"][data.pool.labels < 0].mode()[0]),
        learn_likeness(data.scores, data.pool, dict(zip(names, data.diseases, strict=True)), settings.seed),
    )
    if failed := classifier.with_status(FAILED):
        note(f"Will give no probability of {listing(failed, 30)}: {WHY_FAILED}")
    return Training(classifier, evaluation)


def _train_one(data: Dataset, settings: Settings, disease: int) -> tuple[Blend, pd.DataFrame]:
    """The classifier, and a table of the features that it or any bootstrap run uses."""
    everyone, name = np.ones(len(data.samples), bool), data.labels[disease]
    trials = Trials(
        Task(data.pool, disease, everyone, settings.learners[0], settings.seed % 2**31), settings.tops
    )
    blend = trials.blend(settings.features[0])
    if blend is None:
        raise InputError(
            f"too few people with {name} have the features {settings.features[0]}. Choose other --features, or other diseases with --disease."
        )
    tables = []
    for member in blend.members:
        features = data.recipe.names(member.kind)
        importances = np.zeros(len(features))
        importances[member.columns] = LEARNERS[member.learner].importances(member.rule)
        runs = trials.of[member.kind].chosen_in_runs(member)
        table = pd.DataFrame(
            {
                "disease": name,
                "features": member.kind,
                "feature": features,
                "importance": importances,
                "share_of_runs": runs,
            }
        )
        order = np.lexsort((-np.abs(importances), -runs))
        tables.append(table.iloc[order[(importances[order] != 0) | (runs[order] > 0)]])
    return blend, pd.concat(tables)


def _describe(data: Dataset, evaluation: Evaluation) -> pd.DataFrame:
    aucs = evaluation.of_main(evaluation.summary).set_index(["disease", "against"])["auc"]
    rows = {}
    for disease in data.diseases:
        name, cases = data.labels[disease], data.pool.labels == disease
        rows[name] = {
            "cases": int(cases.sum()),
            "studies": len(np.unique(data.pool.studies[cases])),
            "status": evaluation.status(name),
            "auc_controls": aucs.get((name, CONTROLS), np.nan),
            "auc_other_diseases": aucs.get((name, OTHERS), np.nan),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("disease")
