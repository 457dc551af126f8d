"""What users bring holds through every verb that reads expression, and through its Python function."""

import inspect
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from every_verb import CALLS, COMMANDS, clean, outcome, usual
from helpers import ORTHOLOGS, run

import unplait
from unplait import InputError
from unplait.data import FOLDER

MOUSE = ORTHOLOGS.set_index("human")["mouse"].to_dict()
MARKUP = '=<img src="x">'


@cache
def ensembl():
    ids = pd.read_parquet(FOLDER / "human_identifiers.parquet").query("key.str.startswith('ENSG')")
    return (ids.drop_duplicates("symbol").set_index("symbol")["key"] + ".12").to_dict()


def with_logs(change):
    return replace(clean(), logs=change(clean().logs))


def counts(logs):
    random = np.random.default_rng(0)
    depths = random.uniform(5, 20, (len(logs), 1))
    return pd.DataFrame(random.poisson(2**logs * depths), logs.index, logs.columns)


def with_gaps(logs):
    gaps = logs.astype(float).mask(np.random.default_rng(0).random(logs.shape) < 0.003)
    gaps.iloc[3, 100] = np.inf
    return gaps.assign(TTN=np.nan)


def untidy_sheet():
    sheet = clean().sheet.assign(remarks=["see notes", *[""] * 31])
    sheet.iloc[[2, 20], 0] = [" Control", "TB "]
    extra = sheet.iloc[:2].add_prefix("other ", axis=0)
    return replace(clean(), sheet=pd.concat([extra, sheet.iloc[::-1, ::-1]]))


SAME = {
    "Ensembl ids": lambda: with_logs(lambda logs: logs.rename(columns=ensembl())),
    "samples in rows": lambda: replace(clean(), samples_in_rows=True),
    "an untidy sheet": untidy_sheet,
}
ALIKE = {
    "counts": lambda: with_logs(counts),
    "missing cells": lambda: with_logs(with_gaps),
    "constant genes": lambda: with_logs(lambda logs: logs.assign(TTN=7.0, MYH7=0.0)),
    "mouse": lambda: with_logs(lambda logs: logs.rename(columns=MOUSE)),
}
REFUSED = {
    "repeated: s00": lambda: with_logs(lambda logs: logs.rename({"s01": "s00"})),
    "holds 'low'": lambda: with_logs(lambda logs: logs.assign(TTN=["low", *range(31)])),
}
every_verb = pytest.mark.parametrize("verb", CALLS)


@every_verb
@pytest.mark.parametrize("form", SAME)
def test_the_same_result(verb, form):
    pd.testing.assert_frame_equal(outcome(verb, SAME[form]), usual(verb), rtol=1e-5)


@every_verb
@pytest.mark.parametrize("form", ALIKE)
def test_much_the_same_result(verb, form):
    human = {mouse: gene for gene, mouse in MOUSE.items()} if form == "mouse" else {}
    found, expected = outcome(verb, ALIKE[form]).rename(index=human, columns=human), usual(verb)
    if (verb, form) == ("signature", "counts"):
        # Counts are divided by the genes' lengths, so only the ratios between the types are as before.
        found, expected = (table.diff(axis=1).iloc[:, 1:] for table in (found, expected))
    assert expected.index.isin(found.index).mean() > 0.8
    found = found.reindex(expected.index)
    assert found.notna().mean(axis=None) > 0.8 and not np.isinf(found).any(axis=None)
    # LVs and gates may be numbered otherwise, so each column takes its best match.
    together = np.abs(pd.concat([expected.iloc[:, :40], found], axis=1).corr().to_numpy())
    width = min(40, expected.shape[1])
    assert np.median(np.nanmax(together[:width, width:], axis=1)) > 0.85


@every_verb
@pytest.mark.parametrize("message", REFUSED)
def test_the_same_refusal(verb, message):
    with pytest.raises(InputError, match=f"study.tsv: .*{message}"):
        outcome(verb, REFUSED[message])


def other_genes():
    others = ORTHOLOGS["human"][
        ORTHOLOGS["human"].str.match("OR|ZNF|KRT|SLC") & ~ORTHOLOGS["human"].isin(clean().logs)
    ]
    return with_logs(lambda logs: logs.set_axis(others[: logs.shape[1]], axis=1))


@pytest.mark.parametrize(
    "verb",
    [
        "fit",
        "project",
        "score",
        "deconvolve",
        "deconvolve by signature",
        "gsea",
        "survival predict",
        "classify train",
        "classify predict",
        "remove",
    ],
)
def test_too_few_genes_in_common(verb):
    with pytest.raises(InputError, match=r"only \d .*genes .*KRT.*, KRT"):
        outcome(verb, other_genes)


def test_diseases_names_a_study_with_no_genes_in_common(caplog):
    outcome("diseases", other_genes)
    assert re.search("mine shares? under 20 informative genes", caplog.text)


def one_sample():
    return with_logs(lambda logs: logs.iloc[:1])


@every_verb
def test_one_sample(verb):
    if verb in ("deconvolve by signature", "survival predict"):
        pd.testing.assert_frame_equal(outcome(verb, one_sample), usual(verb)[:1], rtol=1e-4)
    elif verb == "deconvolve":
        assert np.abs(outcome(verb, one_sample) - usual(verb)[:1]).max(axis=None) < 0.1
    else:
        with pytest.raises(InputError, match=r"\b(1|one|single|at least \d|compares two)\b"):
            outcome(verb, one_sample)


def test_every_command_on_all_of_it_at_once(tmp_path, monkeypatch):
    logs = with_gaps(counts(clean().logs)).assign(MYH7=0).rename(columns=ensembl())
    sheet = clean().sheet.replace("tb", f"{MARKUP}tb").iloc[::-1]
    given = replace(clean(), logs=logs, sheet=sheet, samples_in_rows=True).renamed(lambda name: MARKUP + name)
    monkeypatch.chdir(given.write(tmp_path))
    for command in COMMANDS:
        words = command.split()
        out = Path(words[0] if words[1] != "predict" else f"{words[0]}_predicted")
        assert run(*words, "-o", out) is None, command
        assert "not measured" in (out / "run.json").read_text(encoding="utf-8"), command
        for page in out.rglob("*.html"):
            assert '<img src="x' not in page.read_text(encoding="utf-8"), page
        for table in out.rglob("*.tsv"):
            assert not re.search(r'(^|\t)"?=', table.read_text(encoding="utf-8"), re.M), table


def test_notebooks_can_show_every_signature():
    """Annotations are evaluated then, so none may name what only type checkers import."""
    modules = [unplait, unplait.plot, *(getattr(unplait.plot, topic) for topic in unplait.plot._TOPICS)]
    found = [getattr(module, name) for module in modules for name in dir(module) if not name.startswith("_")]
    signatures = [inspect.signature(each) for each in found if inspect.isfunction(each)]
    assert len(signatures) > 50
