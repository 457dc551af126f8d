from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated_diseases import blood_study, three_studies
from sklearn.metrics import roc_auc_score

from unplait import DiseaseClassifier
from unplait.classify import features
from unplait.classify.dataset import gather
from unplait.classify.runs import run_split, splits
from unplait.classify.settings import Settings

SETTINGS = Settings(tops=(20,))


@pytest.fixture(scope="module")
def data():
    return gather(three_studies(), SETTINGS)


def test_no_sample_is_scored_on_a_scale_that_its_person_helped_to_set(data, monkeypatch):
    """Each sample's one gene holds its number, and its feature here is a bit for each sample that set the scale."""

    def setters(recipe, measured, reference):
        bits = np.sum(2.0 ** measured.logs[reference, 0])
        return {"expression": np.full(measured.logs.shape, bits)}

    monkeypatch.setattr(features, "features", setters)
    recipe = replace(data.recipe, kinds=("expression",), genes=data.recipe.genes[:1])
    numbers, people = np.arange(24.0)[:, None], np.arange(24) // 2
    for size in (8, 20):
        found = features.held_out_features(
            recipe,
            features.Measured(numbers, numbers, None),
            np.arange(24) < size,
            people,
            np.random.default_rng(0),
        )
        for sample, bits in enumerate(found["expression"][:, 0].astype(int)):
            used = np.flatnonzero((bits >> np.arange(24)) & 1)
            assert len(used) >= 0.7 * size and used.max() < size and people[sample] not in people[used]


@pytest.mark.parametrize(("row", "label"), [(0, 2), (12, -1)])
def test_a_test_samples_label_affects_neither_its_features_nor_its_prediction(data, row, label):
    split = next(splits(data.pool, [data.labels.index("tb")], 0, np.random.default_rng(0)))
    labels = data.pool.labels.copy()
    assert split.test[row] == row and labels[row] != label
    labels[row], results = label, []
    for pool in (data.pool, replace(data.pool, labels=labels)):
        held_out = replace(data, pool=pool).held_out(np.random.default_rng(0))
        scores = run_split(pool, split, held_out, SETTINGS, [None]).scores
        assert len(scores) == 6
        results.append(
            np.concatenate(
                [*(values[row] for values in held_out.values()), [each[row] for each in scores.values()]]
            )
        )
    np.testing.assert_allclose(*results, rtol=1e-5, atol=1e-6)


def test_training_never_reads_a_test_studys_features(data):
    split = next(splits(data.pool, [data.labels.index("tb")], 0, np.random.default_rng(0)))
    held_out = {kind: each.values for kind, each in data.pool.features.items()}
    is_test = np.isin(np.arange(len(data.samples)), split.test)[:, None]
    spoilt = {
        kind: replace(each, values=np.where(is_test, 9 - each.values, each.values))
        for kind, each in data.pool.features.items()
    }
    first, second = (
        run_split(pool, split, held_out, SETTINGS, [None])
        for pool in (data.pool, replace(data.pool, features=spoilt))
    )
    np.testing.assert_array_equal(list(first.scores.values()), list(second.scores.values()))


def test_with_shuffled_labels_every_feature_set_guesses():
    """Measured fractions keep this quick. benchmarks/classify.py does the same on real studies."""
    tables = []
    for seed in range(8):
        random, studies = np.random.default_rng(seed), {}
        for number, disease in enumerate(["tb", "tb", "sle"]):
            expression, sheet, fractions = blood_study(10 * seed + number, control=7, **{disease: 12})
            sheet["group"] = random.permutation(sheet["group"])
            studies[str(number)] = {"expression": expression, "samples": sheet, "fractions": fractions}
        tables.append(DiseaseClassifier(top=20, random_state=seed).evaluate(studies, repeats=1).summary)
    table = pd.concat(tables)
    aucs = table.groupby(["features", "against"])["auc"].agg(["mean", "sem"])
    assert len(aucs) == 12 and (abs(aucs["mean"] - 0.5) < 3.5 * aucs["sem"]).all()
    assert abs(table["auc"].mean() - 0.5) < 0.06
    assert ((table["low"] < 0.5) & (table["high"] > 0.5)).mean() > 0.85


def test_studies_that_share_people_are_held_out_together_and_aucs_are_those_of_the_predictions():
    studies = three_studies(effect=0.15)
    expression, sheet, _ = blood_study(7, 0.15, control=8, tb=8)
    expression.iloc[8:10] = studies["a"][0].iloc[9:11].to_numpy()
    found = DiseaseClassifier(features="expression", top=20).evaluate(
        studies | {"again": (expression, sheet)}, repeats=1
    )
    assert found.studies["cohort"].tolist() == [1, 2, 3, 1]
    runs = [run for _, run in found.predictions.groupby("run")]
    assert [sorted(set(run["study"])) for run in runs] == [["a", "again", "c"], ["b", "c"]]
    aucs = found.by_study.query("study == 'b'").set_index("against")["auc"]
    for against, rows in {
        "controls": "study == 'b' and label != 'sepsis'",
        "other diseases": "label != 'control'",
    }.items():
        own = runs[1].query(rows)
        assert aucs[against] == pytest.approx(
            roc_auc_score(own["label"] == "tb", own["probability"]), abs=1e-4
        )
