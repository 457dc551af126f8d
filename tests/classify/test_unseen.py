"""Samples unlike every trained class, and classifiers that failed their test."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import run, save, shared, tsv
from simulated_diseases import biology, blood_study, three_studies, write_studies

from unplait import DiseaseClassifier
from unplait.classify.dataset import gather
from unplait.classify.likeness import learn_likeness
from unplait.classify.settings import Settings
from unplait.classify.storage import save_classifier
from unplait.notes import recording

SAVED, CONTROLS = Path(__file__).parents[1] / "saved", "group=control"


def with_unseen_disease():
    """It brings neutrophils as tuberculosis does, and changes other genes."""
    new, sheet, _ = blood_study(50, control=12, tb=10, unseen=10)
    new.loc[sheet["group"] == "unseen", biology()[0].columns[-60:]] += 1.5
    return new, sheet


@pytest.mark.parametrize("features", ["expression", "fractions"])
def test_an_unseen_disease_is_marked_and_never_called(features):
    new, sheet = with_unseen_disease()
    fitted = DiseaseClassifier(features=features, top=20, diseases="tb").fit(three_studies())
    result = fitted.apply(new, sheet, reference=CONTROLS)
    marked = result.unlike_training.groupby(sheet["group"]).mean()
    assert marked["unseen"] >= 0.8 and marked[["tb", "control"]].max() <= 0.2
    calls = fitted.predict(new, sheet, reference=CONTROLS)
    assert (calls == "unlike_training").tolist() == result.unlike_training.tolist()
    for row in (15, 25):
        assert fitted.predict(new.iloc[[row]], reference=result.reference).item() == calls.iloc[row]


def test_covid_is_not_called_tuberculosis_and_tuberculosis_still_is():
    def study(name):
        return tuple(shared(f"data/studies/{name}/{file}") for file in ("expression.tsv.gz", "samples.tsv"))

    def share_called(name, group):
        result = fitted.apply(*study(name), reference=CONTROLS)
        return result.calls[result.sheet["group"] == group].value_counts(normalize=True)

    fitted = DiseaseClassifier(
        control=["control", "latent_tb"], diseases="tb", features="expression", top=100
    )
    fitted.fit({name: study(name) for name in ("tb_london_array", "tb_sarcoid_bloom")})
    covid = share_called("covid19", "covid19")
    assert covid["unlike_training"] > 0.5 and covid.get("tb", 0) < 0.2
    assert share_called("tb_gambia", "tb").get("unlike_training", 0) < 0.2


def test_the_mark_is_in_the_table_the_summary_and_the_report(tmp_path, capsys):
    new, sheet = with_unseen_disease()
    save(new, tmp_path / "new.tsv"), sheet.to_csv(tmp_path / "sheet.csv")
    inputs = [tmp_path / "new.tsv", "--samples", tmp_path / "sheet.csv", "--reference", CONTROLS]
    assert run("classify", "predict", SAVED / "classifier_2.h5ad", *inputs, "-o", tmp_path / "out") is None
    marks = tsv(tmp_path / "out/predictions.tsv")["unlike_training"]
    assert marks[sheet["group"] == "unseen"].mean() >= 0.8 and marks[sheet["group"] != "unseen"].mean() < 0.2
    assert f"unlike_training {marks.sum():.0f}" in "".join(capsys.readouterr())
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert f"not called or drawn: {marks.sum():.0f} samples" in report


def test_a_gene_that_one_patient_has_is_not_kept():
    data = gather(three_studies(), Settings(features=("expression",)))
    disease, scores = data.labels.index("tb"), data.scores.copy()
    scores[np.flatnonzero(data.pool.labels == disease)[1:], 0] = np.nan
    means = learn_likeness(scores, data.pool, {"tb": disease}, 0).profiles["tb"].means
    assert np.isnan(means[0]) and not np.isin(means[1:], scores).any()


def no_signal(draw):
    return {str(number): blood_study(10 * draw + number, 0, control=10, tb=10)[:2] for number in range(3)}


def test_few_classifiers_at_chance_pass():
    """One in 40 should."""
    classifier = DiseaseClassifier(features="expression", top=20)
    statuses = [classifier.evaluate(no_signal(draw), repeats=1).status("tb") for draw in range(20)]
    assert sum(status.startswith("failed") for status in statuses) >= 18


def test_a_classifier_at_chance_is_not_called_tested_and_gives_no_probability(tmp_path, capsys):
    studies = no_signal(1)
    table, options = write_studies(studies, tmp_path), ["--features", "expression", "--top", 20]
    assert run("classify", "train", table, *options, "--no-report", "-o", tmp_path / "trained") is None
    assert "tb: failed" in "".join(capsys.readouterr())
    assert "tested" not in tsv(tmp_path / "trained/diseases.tsv").loc["tb", "status"]
    inputs = [tmp_path / "0.tsv", "--samples", tmp_path / "0_samples.csv", "--reference", CONTROLS]
    assert run("classify", "predict", tmp_path / "trained", *inputs, "-o", tmp_path / "out") is None
    assert tsv(tmp_path / "out/predictions.tsv").isna().all(axis=None)
    assert "no probability of tb" in (tmp_path / "out/report.html").read_text(encoding="utf-8")

    studies["other"] = blood_study(5, control=10, sle=10)[:2]
    fitted = DiseaseClassifier(features="expression", top=20).fit(studies)
    result = fitted.apply(*blood_study(6, control=10, sle=10)[:2], reference=CONTROLS)
    assert result.probabilities.isna().mean().to_dict() == {"sle": 0, "tb": 1}
    assert (result.calls == result.sheet["group"]).mean() > 0.8


def test_version_1_predicts_without_marks_and_is_held_to_its_test(tmp_path):
    loaded = DiseaseClassifier.load(SAVED / "classifier_1.h5ad")
    with recording() as notes:
        result = loaded.apply(*with_unseen_disease(), reference=CONTROLS)
    assert result.unlike_training.isna().all() and result.calls.notna().all()
    assert result.probabilities.notna().all(axis=None) and any("cannot mark" in note for note in notes)

    at_chance = loaded.diseases_.assign(auc_controls=0.55, status="tested on held-out studies")
    save_classifier(replace(loaded.classifier_, diseases=at_chance), tmp_path / "classifier.h5ad")
    with h5py.File(tmp_path / "classifier.h5ad", "r+") as file:
        file["uns/format_version"][()] = 1
    assert DiseaseClassifier.load(tmp_path).diseases_["status"].str.startswith("failed").all()
