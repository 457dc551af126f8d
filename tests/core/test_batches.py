"""A batch reaches the test, whether the design omits it or the values were corrected for it."""

import numpy as np
import pandas as pd
import pytest
from every_verb import clean, sets
from helpers import run, save, shared, tsv

import unplait
from unplait.errors import InputError


@pytest.fixture(scope="module")
def lupus():
    """One sample of each patient, in two real batches."""
    folder = shared("data/mixtures/lupus_blood")
    sheet = tsv(folder / "samples.tsv").query("group != 'control'")
    sheet = sheet.sort_values("batch", ascending=False, kind="stable").drop_duplicates("subject")
    return tsv(folder / "expression.tsv.gz", nrows=600).T.loc[sheet.index], sheet["batch"]


def split(lupus, most=10, name="batch"):
    """Twelve against twelve, at random but for the batch."""
    logs, batches = lupus
    first, second = (batches[batches == batch].sample(12, random_state=0) for batch in (1, 2))
    sheet = pd.concat([first, second]).to_frame(name)
    sheet.insert(0, "group", np.repeat(["control", "case"] * 2, [most, 12 - most, 12 - most, most]))
    return logs.loc[sheet.index], sheet


def cases(*arguments, **options):
    table = unplait.compare(*arguments, **options).table
    return table[table["contrast"] == "case - control"].set_index("feature").sort_index()


@pytest.fixture(scope="module")
def explicit(lupus):
    return cases(*split(lupus), "~ group + batch")


@pytest.mark.parametrize(
    "name", ["batch", "Batch", "batch:ch1", "seq_batch", "BatchID", "plate", "scan date", "batch_1", "SeqBatch",
             "seqbatch", "batches", "run_date"]
)  # fmt: skip
def test_an_omitted_batch_is_adjusted_for_and_said(lupus, explicit, name, caplog):
    logs, sheet = split(lupus, name=name)
    ours = cases(logs, sheet, "~ group")
    assert f"Adjusted for the batch {name!r}" in caplog.text
    np.testing.assert_allclose(ours["t"], explicit["t"], atol=1e-6)
    assert ours["fdr"].min() > 0.05


def test_the_adjustment_can_be_turned_off_or_named(lupus):
    logs, sheet = split(lupus)
    plain = cases(logs, sheet[["group"]], "~ group")
    pd.testing.assert_frame_equal(cases(logs, sheet, "~ group", batch="none"), plain)
    assert np.mean(plain["p"] < 0.05) > np.mean(cases(logs, sheet, "~ group")["p"] < 0.05)
    named = cases(logs, sheet.rename(columns={"batch": "freezer"}), "~ group", batch="freezer")
    pd.testing.assert_frame_equal(named, cases(logs, sheet, "~ group"))


@pytest.mark.parametrize(
    "words",
    [
        "compare --design group",
        "compare --design group --test wilcoxon",
        "analyse",
        "gsea --by group",
        "prepare --combat --batch batch",
        "prepare --combat --batch batch --protect group",
    ],
)
def test_full_confounding_is_refused(lupus, words, tmp_path):
    logs, sheet = split(lupus, 12)
    sheet.to_csv(tmp_path / "sheet.csv")
    verb, *options = words.split()
    study = [save(logs, tmp_path / "study.tsv"), "--samples", tmp_path / "sheet.csv"]
    assert "confounded" in run(verb, *study, *options, "-o", tmp_path / "out", "--no-report")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("cell_type", ["T", "B"] * 12),
        ("site", ["colon", "ileum", "rectum"] * 8),
        ("tissue", ["blood"] * 12 + ["skin"] * 12),
        ("Run", [f"SRR{number}" for number in range(24)]),
        ("batch", ["one"] * 24),
        ("study_group", ["x", "y"] * 12),
        ("days on study", [0, 7] * 12),
        ("time in study", [0, 7] * 12),
    ],
)
def test_other_columns_are_not_added(lupus, name, labels):
    logs, sheet = split(lupus)
    sheet = sheet[["group"]]
    assert unplait.compare(logs, sheet.assign(**{name: labels}), "~ group").adjustments() == []


def test_a_batch_in_the_design_is_not_added_again(lupus):
    assert unplait.compare(*split(lupus), "~ group + batch").adjustments() == []
    assert unplait.compare(*split(lupus), "~ batch").adjustments() == []


def test_analyse_adjusts_every_lens():
    sheet = clean().sheet[["group"]].assign(batch=np.repeat(list("abab"), [12, 4, 4, 12]))
    ours = unplait.analyse(clean().logs, sheet, prior=sets())
    assert "batch" in ours.findings()[0]
    assert len(ours.lenses) == 3
    for name, lens in ours.lenses.items():
        truth = unplait.compare(lens.frame(), sheet, "~ group + batch").table.query(
            "contrast == 'tb - control'"
        )
        np.testing.assert_allclose(
            ours.comparison.loc[ours.comparison["lens"] == name, "p"], np.sort(truth["p"])
        )


@pytest.mark.parametrize("steps", ["--combat", "--combat --protect group", "--within-study z"])
def test_a_corrected_batch_reaches_the_test_and_the_groups_are_kept(lupus, steps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    logs, sheet = split(lupus, name="freezer")
    changed = logs.std().nlargest(200).index[-60:]
    logs.loc[sheet["group"] == "case", changed] += 1
    sheet.to_csv("sheet.csv")
    study = [save(logs, "study.tsv"), "--samples", "sheet.csv", "--batch", "freezer", "--no-report"]
    assert run("prepare", *study, *steps.split(), "-o", "prepared") is None
    assert run("compare", "prepared", "--design", "group", "-o", "out", "--no-report") is None
    ours, truth = tsv("out/comparison.tsv").sort_index(), cases(logs, sheet, "~ group + C(freezer)")
    changed = truth.index.isin(changed)
    assert ours["t"].corr(truth["t"]) > 0.95
    assert ours["t"][changed].mean() == pytest.approx(truth["t"][changed].mean(), rel=0.15)
    assert np.mean(ours["p"][~changed] < 0.05) < np.mean(truth["p"][~changed] < 0.05) + 0.02


def test_a_corrected_frame_remembers_its_batch(lupus):
    logs, sheet = split(lupus, name="freezer")
    corrected = unplait.prepare_expression(logs, sheet, combat=True, batch="freezer", protect="group")
    assert unplait.compare(corrected, sheet[["group"]], "~ group").batches == ("freezer",)
    scores = unplait.score_gene_sets(corrected, {str(n): list(corrected.columns[n::20]) for n in range(20)})
    assert unplait.compare(scores, sheet[["group"]], "~ group").batches == ("freezer",)
    with pytest.raises(InputError, match="confounded"):
        unplait.compare(corrected, split(lupus, 12)[1][["group"]], "~ group")


def test_a_group_with_a_batch_to_itself_loses_only_its_own_contrasts(lupus, tmp_path):
    logs, sheet = split(lupus)
    third = lupus[1].drop(sheet.index)[:4].index
    whole = pd.concat([sheet, pd.DataFrame({"group": "other", "batch": 3}, third)]).rename_axis("sample")
    whole.to_csv(tmp_path / "sheet.csv")
    study = [save(lupus[0].loc[whole.index], tmp_path / "study.tsv"), "--samples", tmp_path / "sheet.csv"]
    assert run("compare", *study, "--design", "group", "-o", tmp_path / "out") is None
    table = tsv(tmp_path / "out/comparison.tsv")
    assert set(table.dropna(subset="p")["contrast"]) == {"case - control"}
    truth = cases(logs, sheet, "~ group + batch")["effect"].dropna()
    np.testing.assert_allclose(
        table.query("contrast == 'case - control'")["effect"][truth.index], truth, atol=1e-4
    )


def test_combat_does_not_make_the_genes_look_more_precise(lupus, explicit):
    logs, sheet = split(lupus)
    corrected = unplait.prepare_expression(logs, sheet, combat=True)
    np.testing.assert_allclose(cases(corrected, sheet, "~ group")["se"], explicit["se"], rtol=0.005)
    bare = pd.DataFrame(corrected.to_numpy(), corrected.index, corrected.columns)
    assert (cases(bare, sheet, "~ group")["se"] / explicit["se"]).mean() < 0.98


def test_a_rank_test_in_batches_cannot_pass_what_ranks_can_show():
    """The groups are sorted perfectly in both batches, which one labelling in 36 is."""
    sheet = pd.DataFrame({"group": ["control", "control", "case", "case"] * 2, "batch": list("aaaabbbb")})
    sheet = sheet.add_prefix("s", axis=0)
    values = pd.DataFrame({"x": [1, 1, 2, 2, 3, 3, 4, 4.1], "y": [3, 1, 4, 1, 5, 9, 2, 6.5]}, sheet.index)
    assert 0.01 < cases(values, sheet, "~ group", test="wilcoxon").loc["x", "p"] < 0.06
