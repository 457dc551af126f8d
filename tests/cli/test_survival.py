"""The survival and enrichment verbs, and their pages of the manual."""

import shutil
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from helpers import follow, planted, run, save, shared, tsv
from mixtures import blood

import unplait
from unplait.web.columns import describe_columns

OUTCOME = ["--time", "months", "--event", "status"]
QUICK = ["--permutations", 0, "--no-report"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two cohorts, in which the first planted module shortens survival and marks the cases, and a map."""
    folder, random = tmp_path_factory.mktemp("cohorts"), np.random.default_rng(0)
    expression, sets, truth = planted(samples=130, genes=400, seed=5)
    death, last = random.exponential(20 * np.exp(-1.2 * truth["planted 0"])), random.exponential(60, 130)
    sheet = pd.DataFrame(
        {
            "months": np.minimum(death, last).round(1),
            "status": np.where(death < last, "Dead", "Alive"),
            "age": random.integers(30, 80, 130),
            "group": np.where(truth["planted 0"] > 0, "case", "control"),
        },
        expression.index.rename("sample"),
    )
    save(expression[:80], folder / "study.tsv")
    save(expression[80:], folder / "other.tsv")
    save(expression[80:81], folder / "one.tsv")
    sheet[:80].to_csv(folder / "patients.csv")
    sheet[80:].to_csv(folder / "other.csv")
    unplait.write_gmt(sets, folder / "sets.gmt")
    (folder / "genes.txt").write_text("\n".join(sets["planted 0"]))
    assert (
        run(
            "map",
            folder / "study.tsv",
            "--samples",
            folder / "patients.csv",
            "-o",
            folder / "map",
            "--no-report",
        )
        is None
    )
    return folder


@pytest.fixture
def here(folder):
    with chdir(folder):
        yield folder


@pytest.mark.parametrize("page", ["survival.md", "enrichment.md"])
def test_the_manual(here, page):
    follow(page, lambda words: None if words[0] == "map" else words)
    if page == "survival.md":
        assert "status = Dead as the event" in (here / "signature/report.html").read_text()
        assert list(tsv("risks/risk.tsv").reset_index().columns[:2]) == ["sample", "risk"]
        assert tsv("validated/performance.tsv").log_rank_p.iloc[0] < 0.01
    else:
        best = tsv("gates_in_other/gsea.tsv").iloc[0]
        assert best.enriched_in == "case" and best.p < 0.05
        assert set(best.leading_edge.split(", ")) <= set((here / "genes.txt").read_text().split())


@pytest.mark.parametrize("verb", ["fit", "map", "score"])
def test_a_signature_on_features_predicts_from_expression(here, verb):
    options = {"fit": ["--prior", "sets.gmt", "-k", 5], "score": ["--sets", "sets.gmt"]}
    if verb != "map":
        assert run(verb, "study.tsv", *options[verb], "-o", verb, "--no-report") is None
    assert (
        run("survival", "fit", verb, "--samples", "patients.csv", *OUTCOME, *QUICK, "-o", f"on_{verb}")
        is None
    )
    predict = ["survival", "predict", f"on_{verb}", "--no-report", "-o"]
    assert run(*predict, "new", "other.tsv", "--samples", "other.csv", *OUTCOME) is None
    assert tsv("new/performance.tsv").concordance.iloc[0] > 0.7
    message = run(*predict, "alone", "one.tsv")
    if verb == "score":
        assert "--genes" in message
    else:
        assert tsv("alone/risk.tsv").risk.iloc[0] == pytest.approx(tsv("new/risk.tsv").risk.iloc[0], abs=1e-4)
    if verb == "fit":
        assert run("fit", "other.tsv", *options[verb], "-o", "rival", "--no-report") is None
        assert "another model" in run(*predict, "wrong", "rival")
        shutil.move("fit", "moved")
        for more in ([], ["--model", "moved"]):
            assert run(*predict, "found", "other.tsv", *more) is None
            assert tsv("found/risk.tsv").risk.equals(tsv("new/risk.tsv").risk)
        assert run("enrich", "moved", "--sets", "sets.gmt", "-o", "lvs", "--no-report") is None
        assert {f"planted {number}" for number in range(4)} <= set(tsv("lvs/lists.tsv").name)


def test_a_signature_on_fractions_predicts_from_expression(tmp_path):
    mixtures = shared("data/mixtures/whole_blood/expression.tsv.gz")
    assert run("deconvolve", mixtures, "-o", tmp_path / "cells", *QUICK) is None
    fractions = tsv(tmp_path / "cells/fractions.tsv")
    pd.DataFrame({"months": 1 / fractions.max(axis=1), "status": 1}).to_csv(tmp_path / "sheet.csv")
    options = ["--samples", tmp_path / "sheet.csv", *OUTCOME, *QUICK]
    assert run("survival", "fit", tmp_path / "cells", *options, "-o", tmp_path / "signature") is None
    assert (
        run("survival", "predict", tmp_path / "signature", mixtures, "-o", tmp_path / "new", "--no-report")
        is None
    )
    np.testing.assert_allclose(
        tsv(tmp_path / "new/risk.tsv").risk, tsv(tmp_path / "signature/risk.tsv").risk, atol=1e-3
    )


def test_one_patient_gets_the_training_cohorts_fractions(tmp_path):
    expression, truth = blood()
    pd.DataFrame({"months": 1 / truth["Monocytes"], "status": 1}).to_csv(tmp_path / "sheet.csv")
    with chdir(tmp_path):
        assert run("deconvolve", save(expression, "blood.tsv"), "-o", "cells", *QUICK) is None
        assert (
            run("survival", "fit", "cells", "--samples", "sheet.csv", *OUTCOME, *QUICK, "-o", "fitted")
            is None
        )
        alone = unplait.SurvivalSignature.load("fitted").predict(expression[3:4])
    assert alone.iloc[0] == pytest.approx(tsv(tmp_path / "fitted/risk.tsv").risk.iloc[3], abs=1e-3)


def test_a_few_patients_centred_on_themselves_get_no_risks(here):
    few = unplait.read_expression("other.tsv")[:4]
    assert run("fit", "study.tsv", "--prior", "sets.gmt", "-k", 5, "-o", "few_lvs", "--no-report") is None
    assert (
        run("survival", "fit", "few_lvs", "--samples", "patients.csv", *OUTCOME, *QUICK, "-o", "few") is None
    )
    assert run("project", "few_lvs", save(few, "few.tsv"), "-o", "centred", "--no-report") is None
    for given in ("centred", save(2**few, "unlogged.tsv")):
        assert "at least 8" in run("survival", "predict", "few", given, "-o", "no")


def test_names_stay_text(here):
    unplait.write_gmt({"=<b>x</b>": (here / "genes.txt").read_text().split()}, "odd.gmt")
    assert run("enrich", "odd.gmt", "--sets", "odd.gmt", "--background", "study.tsv", "-o", "odd") is None
    assert "<b>x" not in (here / "odd/report.html").read_text()
    assert (here / "odd/enrichment.tsv").read_text().splitlines()[1].startswith("'=<b>x</b>\t'=")


def test_mistakes_name_their_file(here):
    assert run("survival", "predict", "map", "other.tsv", "-o", "no").startswith(
        "Error: map: has no survival_signature.h5ad"
    )
    fit = ["survival", "fit", "study.tsv", "--samples", "patients.csv", "-o", "no"]
    assert "patients.csv: column 'group' holds" in run(*fit, "--time", "months", "--event", "group")
    assert "The lists are: gate1" in run(*fit, *OUTCOME, "--genes", "map", "--only", "99")
    assert "--by" in run("gsea", "study.tsv", "-o", "no")
    assert "every gene of the background" in run(
        "enrich", "genes.txt", "--background", "genes.txt", "-o", "no"
    )
    assert not (here / "no").exists()


def test_gdcs_sheet_in_the_app_and_on_the_command_line(here):
    sheet = pd.read_csv("patients.csv", index_col=0)
    dead = sheet.status == "Dead"
    gdc = {"days_to_death": sheet.months.where(dead), "days_to_last_follow_up": sheet.months.mask(dead)}
    pd.DataFrame(gdc).assign(vital_status=sheet.status).to_csv("gdc.tsv", sep="\t", na_rep="'--")
    # The app offers only columns of numbers as the time.
    columns = describe_columns(unplait.read_samples("gdc.tsv"))
    assert [column["name"] for column in columns if column["numeric"]] == list(gdc)
    outcome = ["--samples", "gdc.tsv", "--time", "days_to_death", "--event", "vital_status"]
    assert run("survival", "fit", "study.tsv", *outcome, *QUICK, "-o", "gdc") is None
    np.testing.assert_allclose(tsv("gdc/held_out.tsv").time[sheet.index], sheet.months)
    assert run("survival", "predict", "gdc", "study.tsv", *outcome, "--no-report", "-o", "again") is None
    assert (tsv("again/risk.tsv").in_training == "yes").all()
