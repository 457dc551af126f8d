import json

import numpy as np
import pandas as pd
import pytest
from helpers import follow, run, tsv
from populations import following, labelled, siblings, write_plink


@pytest.fixture
def cohort(study, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, truth = np.random.default_rng(0), study[2]["planted 1"]
    dosages = pd.DataFrame(random.binomial(2, 0.4, (200, 40)), [f"rs{at}" for at in range(200)], truth.index)
    dosages.iloc[7] = np.digitize(truth, [-0.5, 0.5])
    calls = dosages.replace({0: "0/0", 1: "0/1", 2: "1/1"}).rename(index={"rs7": "=<b>rs7"})
    front = {"#CHROM": np.arange(200) // 50 + 1, "POS": range(200), "ID": calls.index, "REF": "A", "ALT": "G"}
    front |= {"QUAL": ".", "FILTER": ".", "INFO": ".", "FORMAT": "GT"}
    pd.DataFrame(front, calls.index).join(calls).to_csv("genotypes.vcf.gz", sep="\t", index=False)
    pd.DataFrame({"sex": ["f", "m"] * 20, "age": range(40)}, truth.index).to_csv("samples.csv")
    return dosages


def test_the_manual(cohort, tmp_path):
    assert run("fit", "study.tsv", "--prior", "sets.gmt", "-k", 5, "-o", "model", "--no-report") is None
    names = follow("traits.md")
    best = tsv("qtl/traits.tsv").iloc[0]
    assert (best["variant"], best["name"], best["pos"]) == ("'=<b>rs7", "planted 1", 7) and best["fdr"] < 1e-6
    assert "<b>rs7" not in (tmp_path / "qtl/report.html").read_text()
    np.testing.assert_allclose(tsv("qtl/qtl.tsv")["p"], names["found"].table["p"])
    np.testing.assert_allclose(tsv("cleaned/expression.tsv.gz").T, names["cleaned"], rtol=1e-6)
    assert run("remove", "model", "study.tsv", "--lv", "Planted 1", "-o", "named", "--no-report") is None
    assert best.name in tsv("named/removed.tsv")
    assert run("qtl", "named", "genotypes.vcf.gz", "-o", "genes", "--no-report") is None
    assert len(tsv("genes/traits.tsv")) == 600 and tsv("genes/traits.tsv")["fdr"].min() > 0.01


def test_a_plain_table_of_traits_with_and_without_positions(cohort, study):
    cohort.to_csv("dosages.csv")
    study[2].rename_axis("person").to_csv("traits.csv")
    pd.DataFrame({"snp": cohort.index, "chr": "chr2", "pos": range(100, 300)})[5:].to_csv(
        "places.csv", index=False
    )
    assert run("qtl", "traits.csv", "dosages.csv", "-o", "bare") is None
    assert run("qtl", "traits.csv", "dosages.csv", "--positions", "places.csv", "-o", "placed") is None
    assert tsv("placed/traits.tsv").loc["planted 1", ["variant", "chrom", "pos"]].to_list() == [
        "rs7",
        "chr2",
        107,
    ]
    assert "dosages.csv: is a table" in run("qtl", "traits.csv", "dosages.csv", "--field", "DS", "-o", "no")


def test_a_plink_prefix_and_the_account_of_what_was_adjusted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    dosages, families = siblings(random, [2] * 40, 1000, fst=0.1)
    write_plink(tmp_path / "all", labelled(np.vstack([dosages, dosages[:1]]), "rs"))
    labelled(following(random, np.vstack([families, families[:1]]), 3), "trait").to_csv("traits.csv")
    assert run("qtl", "traits.csv", "all", "-o", "qtl") is None
    record, relatives = json.loads((tmp_path / "qtl/run.json").read_text()), tsv("qtl/relatives.tsv")
    assert {"all.bed", "all.bim", "all.fam"} < set(record["inputs"])
    assert "40 pairs of relatives" in record["adjustment"] and "heritability" in tsv("qtl/traits.tsv")
    assert record["adjustment"] in (tmp_path / "qtl/report.html").read_text()
    assert relatives.iloc[0].to_list() == ["p80", 1] and relatives["relatedness"][1:].between(0.3, 0.7).all()
    assert abs(np.corrcoef(tsv("qtl/ancestry.tsv")["PC1"][:80], np.arange(80) // 2 % 2)[0, 1]) > 0.95
    assert run("qtl", "traits.csv", "all.fam", "--structure", "none", "-o", "plain", "--no-report") is None
    assert not (tmp_path / "plain/relatives.tsv").exists()
