"""Files in today's formats, as they were first written, and result folders of version 1."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from every_verb import clean
from helpers import planted, run, tsv

import unplait

SAVED = Path(__file__).parents[1] / "saved"
LOGS, SETS, TRUTH = planted(samples=60, genes=1100)
# The files were made from these, so they hold the anchors by which such a level is taken out.
LOADED = LOGS.add(np.linspace(-1, 1, 60), axis=0)


def recovered(activities):
    return min(activities.corrwith(TRUTH[name]).max() for name in TRUTH)


def test_model_3_and_reference_2():
    model = unplait.PLIER.load(SAVED / "model_3.h5ad")
    assert recovered(model.transform(LOADED)) > 0.95
    np.testing.assert_allclose(model.transform(LOGS + 0.7), model.transform(LOADED), atol=1e-3)
    centred = unplait.project(model, LOGS, reference=SAVED / "reference_2.h5ad").activities
    np.testing.assert_allclose(centred[::2].mean(), 0, atol=1e-3)


def test_summary_2():
    assert recovered(unplait.PLIER(SETS, 4).fit(SAVED / "summary_2.h5ad").transform(LOADED)) > 0.95


def test_survival_signature_2():
    signature = unplait.SurvivalSignature.load(SAVED / "survival_2.h5ad")
    assert signature.predict(LOGS).corr(TRUTH["planted 0"]) > 0.8


def as_version_1(folder):
    path = Path(folder, "run.json")
    path.write_text(
        json.dumps({key: value for key, value in json.loads(path.read_text()).items() if key != "origin"})
    )


@pytest.mark.parametrize("controls", [3, 16])
def test_earlier_scores_on_a_few_controls_are_not_compared_with_them(controls, tmp_path, monkeypatch):
    monkeypatch.chdir(clean().write(tmp_path))
    groups = pd.Series(["control"] * controls + ["case"] * (32 - controls), clean().sheet.index)
    clean().sheet.assign(group=groups).to_csv("sheet.csv")
    study = ["study.tsv", "--samples", "sheet.csv", "--sets", "sets.gmt", "--reference", "group=control"]
    assert run("score", *study, "-o", "scores", "--no-report") is None
    as_version_1("scores")
    message = run("compare", "scores", "--design", "group", "-o", "out", "--no-report")
    assert "'unplait score' again" in message if controls == 3 else message is None
    assert run("compare", "scores", "--design", "months", "-o", "out", "--no-report") is None


def test_earlier_residuals_open_but_are_not_tested(tmp_path, monkeypatch):
    monkeypatch.chdir(clean().write(tmp_path))
    study = ["study.tsv", "--samples", "sheet.csv", "--fractions", "fractions.csv"]
    assert run("residuals", *study, "-o", "within", "--no-report") is None
    as_version_1("within")
    Path("within/z_scores_in_fit.tsv.gz").unlink()
    scores = ["within/z_scores.tsv.gz", "--samples", "sheet.csv", "--scale", "z", "--sets", "sets.gmt"]
    assert run("score", *scores, "-o", "scores", "--no-report") is None
    assert len(tsv("scores/scores.tsv")) == 32
    for folder in ("within", "scores"):
        assert "the fit that made them" in run("compare", folder, "--design", "group", "-o", "out")
