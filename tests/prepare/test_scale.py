"""Zeros for missing values, other bases, rounded logs and Ct values give the clean file's answer, or a question."""

import numpy as np
import pandas as pd
import pytest
from helpers import run, save, shared, tsv

import unplait
from unplait.errors import InputError


def read(study):
    folder = shared(f"data/studies/{study}")
    return tsv(folder / "expression.tsv.gz").T, tsv(folder / "samples.tsv")[["group"]]


@pytest.fixture(scope="module")
def burn():
    return read("burn")


@pytest.fixture(scope="module")
def covid():
    counts, sheet = read("covid19")
    return counts.loc[sheet.groupby("group").head(3).index], sheet


def table(values, sheet, **options):
    return unplait.compare(values, sheet, "~ group", **options).table.set_index("feature").sort_index()


@pytest.mark.parametrize("unlogged", [False, True])
@pytest.mark.parametrize(("genes", "share"), [(300, 0.1), (50, 0.3), (300, 0.01)])
def test_zeros_that_mean_not_measured(burn, unlogged, genes, share):
    values = burn[0].iloc[:, :genes]
    values = 2**values if unlogged else values
    lost = np.random.default_rng(0).random(values.shape) < share
    ours, truth = (table(values.mask(lost, filling), burn[1]) for filling in (0, np.nan))
    np.testing.assert_allclose(ours[["effect", "t"]], truth[["effect", "t"]], atol=1e-4)


def test_real_zeros_stay(covid):
    counts = covid[0].iloc[:, :1500]
    cpm = 1e6 * counts.div(covid[0].sum(axis=1), axis=0)
    for values in (counts, cpm, np.log2(cpm + 1), np.log2(counts + 1)):
        assert unplait.read_expression(values).notna().all(axis=None)


@pytest.mark.parametrize(("log", "unit"), [(np.log, "cpm"), (np.log10, "counts")])
def test_other_bases_are_undone_alike_by_every_verb(covid, log, unit):
    counts = covid[0]
    values = 1 + (counts if unit == "counts" else 1e6 * counts.div(counts.sum(axis=1), axis=0))
    for call in (
        lambda logs: unplait.prepare_expression(logs, to="linear"),
        lambda logs: unplait.deconvolve(logs).fractions,
    ):
        np.testing.assert_allclose(call(log(values)), call(np.log2(values)), atol=1e-3, rtol=1e-3)


def test_an_arrays_natural_logs_are_not_undone_in_base_two(burn):
    logs = burn[0].iloc[:6]
    with pytest.raises(InputError, match="--scale ln"):
        unplait.prepare_expression(logs * np.log(2), to="linear")
    ours = unplait.prepare_expression(logs * np.log(2), to="linear", scale="ln")
    np.testing.assert_allclose(ours, unplait.prepare_expression(logs, to="linear"), rtol=1e-3)


@pytest.mark.parametrize("source", ["array", "counts"])
def test_logs_rounded_to_whole_numbers_are_logs(burn, covid, source):
    logs, sheet = (burn[0], burn[1]) if source == "array" else (np.log2(covid[0] + 1), covid[1])
    rounded = logs.iloc[:, :1500].round().astype(int)
    pd.testing.assert_frame_equal(table(rounded, sheet), table(rounded, sheet, scale="log"))


def panel(burn, *also):
    logs = burn[0]
    return logs[list(dict.fromkeys([*logs.std().nlargest(40).index, *also]))]


def test_ct_values_as_low_as_logs_are_asked_about(burn):
    with pytest.raises(InputError, match="--scale ct or --scale log"):
        table(22 - panel(burn, "ACTB", "GAPDH", "B2M"), burn[1])


def test_ct_values_with_reference_genes_are_turned_over(burn, tmp_path):
    logs = panel(burn, "ACTB", "GAPDH", "B2M")
    burn[1].to_csv(tmp_path / "sheet.csv")
    study = [save(35 - logs, tmp_path / "ct.tsv"), "--samples", tmp_path / "sheet.csv"]
    assert run("compare", *study, "--design", "group", "-o", tmp_path / "out", "--no-report") is None
    ours = tsv(tmp_path / "out/comparison.tsv").sort_index()
    np.testing.assert_allclose(ours["effect"], table(logs, burn[1])["effect"], atol=1e-3)


@pytest.mark.parametrize("digits", [0, 2])
def test_values_that_may_be_ct_are_asked_about(burn, digits):
    cycles = (35 - panel(burn)).round(digits)
    with pytest.raises(InputError, match="--scale ct or --scale log"):
        table(cycles, burn[1])
    ours, truth = table(cycles, burn[1], scale="ct"), table(cycles, burn[1], scale="log")
    np.testing.assert_allclose(ours["t"], -truth["t"], atol=1e-3)


def test_ct_values_are_turned_over_once(burn, tmp_path):
    logs = panel(burn, "ACTB", "GAPDH", "B2M")
    assert (
        run("prepare", save(30 - logs / 1.5, tmp_path / "ct.tsv"), "-o", tmp_path / "out", "--no-report")
        is None
    )
    for prepared in (tmp_path / "out", unplait.read_expression(30 - logs / 1.5)):
        np.testing.assert_allclose(
            table(prepared, burn[1])["effect"], table(logs, burn[1])["effect"] / 1.5, atol=1e-3
        )


def test_a_proteomes_logs_are_not_ct(burn):
    logs = burn[0].iloc[:, :1500]
    np.testing.assert_allclose(table(logs + 18, burn[1])["effect"], table(logs, burn[1])["effect"], atol=1e-3)
