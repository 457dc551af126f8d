import json
import shlex

import numpy as np
import pandas as pd
import pytest
from helpers import documented, follow, planted, run, save, tsv

import unplait
from unplait.core.features import Features
from unplait.overview.agreement import group_signals, pair_features


def test_demo_finds_interferon_through_two_lenses(tmp_path):
    assert run("demo", "-o", tmp_path) is None
    signals, tests = tsv(tmp_path / "signals.tsv"), tsv(tmp_path / "comparison.tsv").set_index("feature")
    first = signals.loc[[1]]
    assert (
        set(first["lens"]) == {"latent", "map"} and first["name"].str.contains("interferon", case=False).any()
    )
    assert (tests.loc[first["feature"], "effect"] > 0).all() and (
        tests.loc[first["feature"], "fdr"] < 0.01
    ).all()
    assert not signals.reset_index().duplicated(["signal", "lens"]).any()
    assert "stability" in tsv(tmp_path / "latent/latent_variables.tsv")
    for folder, command in {"latent": "fit", "cells": "deconvolve", "map": "map"}.items():
        assert json.loads((tmp_path / folder / "run.json").read_text())["command"] == command
        assert f'href="{folder}/report.html"' in (tmp_path / "report.html").read_text()


@pytest.fixture
def counts(tmp_path, monkeypatch):
    """Two Hallmark sets drive the counts, and the first follows the groups."""
    monkeypatch.chdir(tmp_path)
    random, hallmark = np.random.default_rng(0), unplait.read_gene_sets("hallmark")
    drivers = [hallmark[f"HALLMARK_{name}"] for name in ("INTERFERON_ALPHA_RESPONSE", "MYOGENESIS")]
    genes = pd.Index([*drivers[0], *drivers[1], *planted()[0].columns]).unique()
    groups = np.repeat(["control", "treated"], 10)
    logs = random.uniform(6, 10, len(genes)) + 0.3 * random.normal(size=(20, len(genes)))
    for members, activity in zip(
        drivers, random.normal(size=(2, 20)) + [[4], [0]] * (groups == "treated"), strict=True
    ):
        logs += 0.4 * np.outer(activity, genes.isin(members))
    table = pd.DataFrame(random.poisson(2**logs), [f"s{number}" for number in range(20)], genes)
    pd.DataFrame({"group": groups, "sex": ["f", "m"] * 10}, table.index).to_csv("sheet.csv")
    return save(table, tmp_path / "counts.tsv")


def test_the_manual_on_planted_counts(counts, tmp_path):
    command = shlex.split(documented("analyse.md", "sh")[0])[1:]
    names = follow("analyse.md")
    signals = names["result"].signal_table()
    assert "INTERFERON" in signals["name"][0].upper() and signals["direction"].to_list() == ["higher", ""]
    np.testing.assert_allclose(
        tsv("analysed/comparison.tsv")["t"], names["result"].comparison["t"], rtol=1e-5
    )
    assert "Left out" in (tmp_path / "analysed/report.html").read_text()
    assert run("compare", "analysed/latent", "--design", "group", "-o", "chained", "--no-report") is None
    # A file that the user adds inside an earlier result is never replaced.
    (tmp_path / "analysed/map/mine.txt").write_text("notes")
    assert "changed since" in run(*command, "--no-report")
    assert (tmp_path / "analysed/map/mine.txt").exists()


def test_a_wrong_design_is_refused(counts):
    assert "no column" in run("analyse", counts, "--samples", "sheet.csv", "--by", "grop", "-o", "out")


def test_moving_together_without_shared_genes_is_not_one_signal():
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 1)) * [1, 1.1], columns=["a", "b"])
    lenses = {
        "latent": Features(values[["a"]].add_prefix("LV"), values[[]], genes={"LVa": ["x", "y", "z"]}),
        "map": Features(values, values[[]], genes={"a": ["p", "q"], "b": ["x", "y"]}),
    }
    assert group_signals(pair_features(lenses))["feature"].to_list() == ["LVa", "b"]
    assert group_signals(pair_features({"map": lenses["map"]})).empty
