"""A signature on features holds what made them, and no path."""

import shutil
from pathlib import Path

import anndata
import numpy as np
import pytest
from every_verb import clean, model, new_signature, sets
from helpers import run, tsv

import unplait

MAKERS = {
    "LVs": ["fit study.tsv --prior sets.gmt -k 4"],
    "projected": [
        "fit 1.tsv --prior sets.gmt -k 4",
        "project made0 study.tsv --samples sheet.csv --reference group=control",
    ],
    "gates": ["map study.tsv --sets sets.gmt"],
    "scores": ["score study.tsv --sets sets.gmt"],
    "blood": ["deconvolve study.tsv --permutations 0"],
    "fractions": ["deconvolve study.tsv --signature signature.tsv --permutations 0"],
}


@pytest.mark.parametrize("kind", MAKERS)
def test_it_predicts_after_its_sources_are_deleted(kind, tmp_path, monkeypatch):
    (home := tmp_path / "private_place").mkdir()
    monkeypatch.chdir(clean().write(home))
    for step, line in enumerate(MAKERS[kind]):
        assert run(*line.split(), "-o", f"made{step}", "--no-report") is None
    outcome = [
        "--samples",
        "sheet.csv",
        "--time",
        "months",
        "--event",
        "status",
        "--permutations",
        0,
        "--folds",
        3,
    ]
    assert run("survival", "fit", home / f"made{step}", *outcome, "-o", "fitted", "--no-report") is None
    truth = tsv("fitted/risk.tsv")["risk"]
    for path in ("fitted/survival_signature.h5ad", "study.tsv"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(home)
    saved = Path("survival_signature.h5ad")
    held = saved.read_bytes() + repr(anndata.read_h5ad(saved).uns).encode()
    assert not [word for word in (b"private_place", b"made0", b"sets.gmt", b"study.tsv") if word in held]
    assert run("survival", "predict", saved, "study.tsv", "-o", "new", "--no-report") is None
    assert truth.std() > 0
    np.testing.assert_allclose(tsv("new/risk.tsv")["risk"], truth, atol=5e-3)


FRAMES = {
    "projected": lambda logs: unplait.project(model(), logs).activities,
    "transformed": lambda logs: model().transform(logs),
    "scores": lambda logs: unplait.score_gene_sets(logs, sets()),
    "fractions": lambda logs: unplait.deconvolve(logs).fractions,
    "gates": lambda logs: unplait.gene_map(logs, sets=sets()).gate_means(),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_one_fitted_on_a_returned_frame_predicts_from_expression(kind, tmp_path):
    features = FRAMES[kind](clean().logs)
    signature = new_signature().set_params(folds=3).fit(features, clean().sheet)
    signature.save(tmp_path / "signature.h5ad")
    loaded = unplait.SurvivalSignature.load(tmp_path / "signature.h5ad")
    np.testing.assert_allclose(loaded.predict(clean().logs), signature.predict(features), atol=5e-3)
