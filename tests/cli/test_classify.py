import json

import numpy as np
from helpers import follow, run, save, tsv
from simulated_diseases import blood_study, three_studies, write_studies

import unplait


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_studies(three_studies(), tmp_path)
    new, sheet, _ = blood_study(50, control=10, tb=6)
    save(new, "new.tsv"), save(new.iloc[[12]], "patient.tsv"), sheet.to_csv("new_samples.tsv", sep="\t")
    names = follow("classify.md")
    table = tsv("predicted/predictions.tsv")
    assert table.index.equals(new.index) and list(table) == ["sepsis", "sle", "tb", "unlike_training"]
    np.testing.assert_allclose(tsv("patient/predictions.tsv"), table.iloc[[12]], rtol=1e-4)
    np.testing.assert_allclose(names["probabilities"], table.iloc[:, :3], rtol=1e-6)
    assert set(unplait.read_gene_sets("classifier/genes.gmt")["tb"]) == set(
        names["classifier"].gene_sets_["tb"]
    )
    assert set(tsv("tested/auc.tsv")["top"]) == {"tuned", "20", "100"}
    assert len(json.loads((tmp_path / "classifier/run.json").read_text())["inputs"]) == 7
    assert "not independently tested" in (tmp_path / "classifier/report.html").read_text(encoding="utf-8")
    assert "needs a reference" in run("classify", "predict", "classifier", "patient.tsv", "-o", "none")
    assert not (tmp_path / "none").exists()


def test_names_stay_text(tmp_path):
    name = '=<img src="x">/1'
    studies = {
        key: (expression, sheet.replace("tb", name)) for key, (expression, sheet) in three_studies().items()
    }
    table, out = write_studies(studies, tmp_path), tmp_path / "out"
    assert (
        run("classify", "train", table, "--features", "expression", "--top", 20, "--disease", name, "-o", out)
        is None
    )
    assert '<img src="x"' not in (out / "report.html").read_text(encoding="utf-8")
    assert tsv(out / "diseases.tsv").index.tolist() == ["'" + name]
    assert unplait.DiseaseClassifier.load(out).classes_.tolist() == [name]
