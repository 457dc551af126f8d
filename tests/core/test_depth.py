"""Depth and loading are taken out of values on any scale, on evidence, and of nothing else."""

import numpy as np
import pandas as pd
import pytest
from helpers import run, save, shared, tsv

import unplait


def controls(study):
    folder = shared(f"data/{study}")
    sheet = tsv(folder / "samples.tsv")
    table = tsv(folder / "expression.tsv.gz", skiprows=lambda row: row % 8).T
    return table.loc[sheet.index[sheet["group"] == "control"]]


@pytest.fixture(scope="module")
def cpm():
    counts = controls("studies/covid19")
    return 1e6 * counts.div(counts.sum(axis=1), axis=0)


def halves(values, each=6):
    """The first samples, a sheet that splits them, and a column that is 1 for cases."""
    values = values.iloc[: 2 * each]
    sheet = pd.DataFrame({"group": ["control", "case"] * each}, values.index)
    return values, sheet, sheet.eq("case").to_numpy(float)


def effects(values, sheet, **options):
    return unplait.compare(values, sheet, "~ group", **options).table.set_index("feature").sort_index()


SCALES = {
    "linear": lambda values: values,
    "log2": lambda values: np.log2(values + 1),
    "ln": np.log1p,
}


@pytest.mark.parametrize(
    ("scale", "each", "depth"), [("linear", 10, 1.6), ("linear", 6, 0.8), ("log2", 3, 1.6), ("ln", 10, 1.6)]
)
def test_depth_in_one_group_is_no_finding(cpm, scale, each, depth, caplog):
    values, sheet, cases = halves(5 * cpm, each)
    ours = effects(SCALES[scale](values * depth**cases), sheet)
    assert "--no-normalise" in caplog.text
    assert abs(ours["effect"].median()) < 0.07
    assert np.sum(ours["fdr"] < 0.05) <= 2


def test_values_with_depth_are_noisier_where_they_are_low(cpm):
    values, sheet, cases = halves(20 * cpm, 3)
    scaled = values * 1.6**cases
    pd.testing.assert_frame_equal(
        effects(scaled, sheet, scale="linear"), effects(scaled, sheet, scale="linear", trend=True)
    )


def test_globin_in_the_cases_lowers_no_other_gene(cpm):
    values, sheet, cases = halves(cpm, 10)
    tpm = (values * (1 - 0.3 * cases)).assign(HBB=1 + 3e5 * cases[:, 0])
    ours = effects(tpm, sheet)
    assert list(ours.index[ours["fdr"] < 0.05]) == ["HBB"]
    assert abs(ours["effect"].median()) < 0.05


def test_a_fifth_of_the_genes_rising_does_not_move_the_rest(cpm):
    values, sheet, cases = halves(cpm, 10)
    values = values.loc[:, values.min() > 2]
    risen = np.arange(values.shape[1]) % 5 == 0
    ours = effects(values * 1.6**cases * 3 ** (cases * risen), sheet)["effect"].reindex(values.columns)
    assert abs(ours[~risen].median()) < 0.07
    assert ours[risen].median() == pytest.approx(np.log2(3), abs=0.1)


def test_the_option_turns_it_off_also_for_the_next_verb(cpm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values, sheet, cases = halves(cpm)
    logs = np.log2(values.loc[:, values.min() > 2]) + 0.7 * cases
    sheet.to_csv("sheet.csv")
    study = [save(logs, "study.tsv"), "--samples", "sheet.csv", "--no-normalise"]
    assert run("prepare", *study, "-o", "prepared", "--no-report") is None
    for source in (study, ["prepared"]):
        assert run("compare", *source, "--design", "group", "-o", "out", "--no-report") is None
        assert tsv("out/comparison.tsv")["effect"].mean() == pytest.approx(difference(logs).mean(), abs=0.01)


def difference(values):
    return (values.iloc[1::2].mean() - values.iloc[::2].mean()).sort_index()


@pytest.mark.parametrize("kind", ["panel", "features", "z-scores"])
def test_what_may_move_together_is_left_alone(cpm, kind):
    values, sheet, cases = halves(cpm)
    logs = np.log2(values.loc[:, values.min() > 2]) + cases
    given = {
        "panel": logs.iloc[:, :200],
        "features": logs.set_axis(range(logs.shape[1]), axis=1).add_prefix("measure "),
        "z-scores": (logs - logs.mean()) / logs.std(),
    }[kind]
    np.testing.assert_allclose(
        np.sort(effects(given, sheet)["effect"]), np.sort(difference(given)), atol=1e-4
    )


@pytest.mark.parametrize(
    "study", ["studies/burn", "mixtures/rat_liver_brain_lung", "studies/tb_sorted_cells"]
)
def test_normalised_arrays_are_left_alone(study):
    logs = unplait.read_expression(
        tsv(shared(f"data/{study}/expression.tsv.gz"), skiprows=lambda row: row % 8).T
    )
    prepared = unplait.prepare_expression(logs)
    np.testing.assert_allclose(prepared, logs[prepared.columns], atol=1e-4)


def test_loading_does_not_reach_scores(cpm):
    values, sheet, cases = halves(cpm, 10)
    logs = np.log2(values.loc[:, values.min() > 2])
    sets = {str(number): list(logs.columns[number::40]) for number in range(20)}
    ours = effects(unplait.score_gene_sets(logs + 0.7 * cases, sets), sheet)
    assert ours["fdr"].min() > 0.05
