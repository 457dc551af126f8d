import json

import numpy as np
import pandas as pd
import pytest
from helpers import follow, run, save, tsv
from mixtures import blood, tissue


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expression, truth = blood()
    save(expression, "blood.tsv")
    save(expression.iloc[[4]], "patient.tsv")
    sheet = pd.DataFrame({"group": ["control", "ill"] * 15, "age": np.arange(30) % 7 + 20}, truth.index)
    sheet.rename_axis("sample").to_csv("sheet.tsv", sep="\t")
    kinds = list(truth)
    pure = pd.concat(
        [blood(0.01 + 1000 * (truth.columns == kind), 3, seed)[0] for seed, kind in enumerate(kinds, 1)]
    )
    save(pure, "sorted.tsv")
    pd.DataFrame({"type": np.repeat(kinds, 3)}, pure.index.rename("sample")).to_csv(
        "sorted_sheet.tsv", sep="\t"
    )
    names = follow("cells.md")
    fractions = tsv("fractions/fractions.tsv")
    assert fractions.index.name == "sample"
    assert tsv("patient/fractions.tsv").to_numpy() == pytest.approx(fractions.iloc[[4]].to_numpy())
    assert "depend on the other samples" in (tmp_path / "fractions/report.html").read_text()
    for folder in ("from_signature", "from_markers"):
        assert tsv(f"{folder}/fractions.tsv")["B cells"].corr(truth["B cells"]) > 0.9
    assert names["result"].fractions.to_numpy() == pytest.approx(fractions.to_numpy(), rel=1e-4)
    assert names["within"].table["d"].to_numpy() == pytest.approx(
        tsv("within/differences.tsv")["d"].to_numpy(), abs=1e-3
    )
    assert (
        run(
            "residuals",
            "blood.tsv",
            "--samples",
            "sheet.tsv",
            "--fractions",
            "fractions",
            "-o",
            "again",
            "--no-report",
        )
        is None
    )
    assert tsv("again/residuals.tsv.gz").to_numpy() == pytest.approx(
        tsv("residuals/residuals.tsv.gz").to_numpy(), abs=1e-2
    )
    assert run("deconvolve", "blood.tsv", "--method", "scores", "-o", "scores") is None
    assert not (tmp_path / "scores/fractions.tsv").exists()
    assert "not fractions" in run(
        "cssam", "blood.tsv", "--samples", "sheet.tsv", "--fractions", "scores", "-o", "no"
    )


def test_cibersorts_layout_logs_and_odd_names(tmp_path):
    expression, _, truth, profiles = tissue(sizes=(5,), genes=100, noise=0)
    profiles.index = ["=1+1", "<b>x</b>", "T cells $4$", "_d"]
    np.log2(profiles).T.rename_axis("Gene symbol").to_csv(tmp_path / "signature.txt", sep="\t")
    study, out = save(expression, tmp_path / "study.tsv"), tmp_path / "out"
    assert run("deconvolve", study, "--signature", tmp_path / "signature.txt", "-o", out) is None
    found = tsv(out / "fractions.tsv")
    assert found.columns[0] == "'=1+1" and found.to_numpy() == pytest.approx(truth.to_numpy(), abs=1e-3)
    assert "<b>x" not in (out / "report.html").read_text()
    assert any(
        "Signature: Undid the logs" in note for note in json.loads((out / "run.json").read_text())["notes"]
    )
    assert "nothing.tsv" in run("deconvolve", study, "--signature", tmp_path / "nothing.tsv", "-o", out)
