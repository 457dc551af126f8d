"""A sample that is left out, in any of three ways, is out of every step."""

from contextlib import chdir
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from every_verb import COMMANDS, clean
from helpers import run, save, tsv

import unplait
from unplait.errors import InputError

UNLISTED, EXCLUDED, FAILED = "s03", "s20", "s27"
MORE = [
    "prepare study.tsv --samples sheet.csv --quantile",
    "qtl fractions.csv dosages.csv --samples sheet.csv",
    "compare fractions.csv --samples sheet.csv --design group",
    "assess fit --expression study.tsv --samples sheet.csv --by group",
    "rank fractions.csv --samples sheet.csv --study group",
    "enrich sets.gmt --background study.tsv --sets sets.gmt",
]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """In `spoiled` the expression has three samples that failed, and in `absent` it never had them."""
    root, given, bad = tmp_path_factory.mktemp("selection"), clean(), [UNLISTED, EXCLUDED, FAILED]
    sheet = given.sheet.assign(qc=np.where(given.sheet.index == FAILED, "failed", ["ok", "fair"] * 16))
    logs = given.logs.copy()
    logs.loc[bad] = 2 ** np.random.default_rng(0).permuted(logs.loc[bad], axis=1)
    ways = {
        "absent": replace(
            given, logs=logs.drop(bad), sheet=sheet.drop(bad), fractions=given.fractions.drop(bad)
        ),
        "spoiled": replace(given, logs=logs, sheet=sheet.drop(UNLISTED)),
    }
    for way, inputs in ways.items():
        (root / way).mkdir()
        inputs.write(root / way)
        for seed in (1, 2):
            other = clean(seed).sheet[["group"]].assign(qc=["ok", "fair"] * 16)
            other.add_prefix(f"{seed}", axis=0).to_csv(root / way / f"{seed}.csv")
    with chdir(root / "absent"):
        for line in COMMANDS:
            if line.startswith(("fit", "survival fit", "classify train")):
                assert run(*line.split(), "-o", root / line.split()[0], "--no-report") is None
    return root


@pytest.mark.parametrize("line", COMMANDS + MORE, ids=lambda line: " ".join(line.split()[:3]))
def test_the_result_is_that_of_a_file_without_them(folders, line, tmp_path):
    verb, *rest = line.split()
    saved = {"fit", "survival", "classify"} - ({"fit"} if verb == "survival" else set())
    words = [verb, *(folders / word if word in saved else word for word in rest)]
    words += ["--samples", "sheet.csv"] * (verb == "remove")
    choice = ["--exclude", EXCLUDED, "--where", "qc=ok,fair"]
    if verb == "enrich":  # it takes no sheet
        choice = ["--exclude", f"{UNLISTED},{EXCLUDED}", "--exclude", FAILED]
    for way, options in (("absent", []), ("spoiled", choice)):
        with chdir(folders / way):
            assert run(*words, *options, "-o", tmp_path / way, "--no-report") is None
    tables = [path.name for path in (tmp_path / "absent").glob("*.tsv*")]
    assert tables
    for name in tables:
        ours, truth = (tsv(tmp_path / way / name) for way in ("spoiled", "absent"))
        pd.testing.assert_frame_equal(ours, truth, atol=1e-3, obj=name)


def test_conditions_are_all_met_and_numbers_are_values():
    sheet = clean().sheet.assign(day=[0, 7, 14, 28] * 8)
    chosen = unplait.read_expression(
        clean().logs, samples=sheet, where=["Group=TB", "day=0,14"], exclude="s16"
    )
    assert list(chosen.index) == list(sheet.query("group == 'tb' and day in (0, 14)").index.drop("s16"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "s99"}, "no sample s99"),
        ({"where": "group=flu"}, "control, tb"),
        ({"where": "colour=red"}, "colour"),
        ({"where": "group"}, "COLUMN=VALUE"),
        ({"where": ["group=tb", "group=control"]}, "no sample is left"),
    ],
)
def test_a_mistaken_choice_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        unplait.compare(clean().logs, clean().sheet, "~ group", **options)


def test_one_list_of_exclusions_serves_a_chain(tmp_path):
    with chdir(clean().write(tmp_path)):
        options = ["--samples", "sheet.csv", "--exclude", "s03", "--no-report"]
        assert run("score", "study.tsv", "--sets", "sets.gmt", *options, "-o", "scores") is None
        assert run("compare", "scores", "--design", "group", *options, "-o", "given") is None
        assert run("compare", "scores", "--design", "group", *options[2:], "-o", "kept") is None
        pd.testing.assert_frame_equal(tsv("kept/comparison.tsv"), tsv("given/comparison.tsv"))


def test_a_sample_that_is_left_out_has_no_say_in_the_counts_filter(tmp_path):
    counts = (2 ** (clean().logs - 5)).round()
    counts.loc["s03"] *= 1000
    ours = unplait.compare(save(counts, tmp_path / "counts.tsv"), clean().sheet.drop("s03"), "~ group")
    truth = unplait.compare(counts.drop("s03"), clean().sheet, "~ group")
    pd.testing.assert_frame_equal(ours.table, truth.table, atol=1e-4)
