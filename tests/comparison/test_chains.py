"""What one verb made gets the test that suits it in the next."""

import numpy as np
import pandas as pd
import pytest
from every_verb import clean
from helpers import run, shared, tsv
from scipy import stats

import unplait
from unplait.errors import InputError


@pytest.fixture(scope="module")
def covid():
    folder = shared("data/studies/covid19")
    counts = unplait.read_expression(folder / "expression.tsv.gz")
    return counts, unplait.deconvolve(counts).fractions, tsv(folder / "samples.tsv")


def null_split(covid, each, seed):
    some = covid[2].query("group == 'control'").sample(2 * each, random_state=seed)
    return some.assign(group=["control", "case"] * each)


def p_values(table, sheet):
    return unplait.compare(table, sheet, "~ group").table.set_index("feature")["p"]


@pytest.fixture(scope="module")
def makers(covid):
    logs = unplait.prepare_expression(covid[0]).iloc[:, ::16]
    sets = {str(number): list(logs.columns[number::20]) for number in range(20)}
    model = unplait.PLIER(sets, 6).fit(logs.loc[covid[2]["group"] != "control"])
    return {
        "project": lambda sheet, **options: unplait.project(model, logs, sheet, **options).activities,
        "score": lambda sheet, **options: unplait.score_gene_sets(logs, sets, sheet, **options),
    }


@pytest.mark.parametrize("verb", ["project", "score"])
def test_centring_on_three_controls_does_not_change_the_test(covid, makers, verb):
    for seed in range(2):
        sheet = null_split(covid, 3, seed)
        centred = makers[verb](sheet, reference="group=control")
        np.testing.assert_allclose(
            centred[sheet["group"].reindex(centred.index) == "control"].mean(), 0, atol=1e-4
        )
        ours, truth = p_values(centred, sheet), p_values(makers[verb](sheet, reference="study"), sheet)
        np.testing.assert_allclose(ours, truth[ours.index], rtol=0.1)


def test_residuals_of_a_null_split_give_no_findings(covid):
    counts, fractions, _ = covid
    tables = []
    for seed in range(6):
        sheet = null_split(covid, 12, seed)
        found = unplait.residual_profiles(counts.iloc[:, :1200], sheet, fractions=fractions)
        tables.append(unplait.compare(found.z_scores, sheet, "~ group").table)
    assert 0.02 < np.mean(pd.concat(tables)["p"] < 0.05) < 0.08
    assert sum(table["fdr"].min() < 0.05 for table in tables) <= 1


def test_residuals_are_tested_alike_from_their_folder_and_refused_outside_it(tmp_path, monkeypatch):
    monkeypatch.chdir(clean().write(tmp_path))
    study = ["study.tsv", "--samples", "sheet.csv", "--fractions", "fractions.csv"]
    assert run("residuals", *study, "-o", "within", "--no-report") is None
    scores = unplait.residual_profiles("study.tsv", "sheet.csv", fractions="fractions.csv").z_scores
    truth = p_values(scores, clean().sheet)
    for source in ("within/z_scores.tsv.gz", "within"):
        assert run("compare", source, "--design", "group", "-o", "out", "--no-report") is None
        np.testing.assert_allclose(tsv("out/comparison.tsv")["p"][truth.index], truth, atol=1e-3)
    with pytest.raises(InputError, match="z-scores"):
        p_values((tmp_path / "within/z_scores.tsv.gz").rename("z_scores.tsv.gz"), clean().sheet)


@pytest.mark.parametrize("form", ["returned", "percent", "some types"])
def test_fractions_have_a_plain_tests_power(covid, form):
    _, fractions, sheet = covid
    plain = pd.DataFrame(fractions.to_numpy(), fractions.index, fractions.columns)
    given = {"returned": fractions, "percent": 100 * plain, "some types": plain.iloc[:, 1:]}[form]
    ours, truth = [], []
    for seed in range(10):
        some = sheet.groupby("group").sample(5, random_state=seed)
        ours.append(p_values(given, some)[given.columns] < 0.05)
        groups = (given.loc[rows.index] for _, rows in some.groupby("group"))
        truth.append(stats.ttest_ind(*groups).pvalue < 0.05)
    assert np.all(np.sum(ours, axis=0) >= np.sum(truth, axis=0) - 1)


def studies(number, spread, effect=0.0, features=1500):
    """Tests of 5 against 5, in studies whose true effects scatter about `effect`."""
    random = np.random.default_rng(0)
    sheet = pd.DataFrame({"group": ["control", "case"] * 5}).add_prefix("s", axis=0)
    for _ in range(number):
        values = random.normal(size=(10, features))
        values[1::2] += random.normal(effect, spread, features)
        yield unplait.compare(pd.DataFrame(values, sheet.index).add_prefix("feature "), sheet, "~ group")


@pytest.mark.parametrize(("number", "spread"), [(2, 1), (3, 0), (3, 0.5), (3, 2), (6, 1)])
def test_meta_is_calibrated(number, spread):
    table = unplait.meta_analyse(list(studies(number, spread))).table
    assert 0.03 < np.mean(table["p"] < 0.05) < 0.07
    np.testing.assert_allclose(table["fdr"], stats.false_discovery_control(table["p"]))
    assert table["fdr"].min() > 0.05
    assert np.mean((table["ci_low"] * table["ci_high"] > 0) == (table["p"] < 0.05)) > 0.999


def test_meta_keeps_its_power_where_studies_agree():
    """The mean of three effects has an error of √(0.4 / 3), so a z-test finds an effect of 1 in 78%."""
    assert np.mean(unplait.meta_analyse(list(studies(3, 0, 1))).table["p"] < 0.05) > 0.7


def test_residuals_keep_their_fit_through_gene_sets(tmp_path, monkeypatch):
    monkeypatch.chdir(clean().write(tmp_path))
    study = ["study.tsv", "--samples", "sheet.csv", "--fractions", "fractions.csv"]
    scores = ["within/z_scores.tsv.gz", "--samples", "sheet.csv", "--sets", "sets.gmt"]
    for command in (
        ["residuals", *study, "-o", "within"],
        ["score", *scores, "-o", "scores"],
        ["compare", "within", "--design", "group", "-o", "genes"],
        ["gsea", "genes", "--sets", "sets.gmt", "-o", "sets"],
    ):
        assert run(*command, "--no-report") is None
    ours, truth = unplait.compare("scores", None, "~ group"), tsv("sets/gsea.tsv")["p"]
    assert "the fit to" in ours.adjustments()[0]
    np.testing.assert_allclose(ours.table.set_index("feature")["p"][truth.index], truth, atol=1e-3)
