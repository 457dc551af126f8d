"""The manual's jobs that span several verbs, from a real shell and from Python."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ORTHOLOGS, documented, human_genes, save, tsv

import unplait

HALLMARK = unplait.read_gene_sets("hallmark")
DRIVERS = [HALLMARK[f"HALLMARK_{name}"] for name in ("INTERFERON_GAMMA_RESPONSE", "MYOGENESIS")]
GENES = pd.Index([*DRIVERS[0], *DRIVERS[1][:80], *human_genes(700)]).unique()


def simulated(name, first, random):
    """The first Hallmark set follows `first`, and the second is noise."""
    values = random.uniform(6, 10, len(GENES)) + 0.4 * random.normal(size=(len(first), len(GENES)))
    for genes, activity in zip(DRIVERS, (first, random.normal(size=len(first))), strict=True):
        values += 0.5 * np.outer(activity, GENES.isin(genes))
    return pd.DataFrame(values.round(3), [f"{name}{number}" for number in range(len(first))], GENES)


def from_a_shell(page):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = 'unplait() { python -m unplait "$@" --no-report; }\n' + "".join(documented(page, "sh"))
    done = subprocess.run(
        ["bash", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    names = {}
    exec("".join(documented(page, "python")), names)
    return names


@pytest.fixture
def random(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return np.random.default_rng(0)


def test_one_model_many_studies(random):
    compendium = pd.concat([simulated(name, random.normal(size=30), random) for name in "xyz"])
    save(compendium, "compendium.tsv")
    pd.DataFrame({"study": compendium.index.str[0]}, compendium.index).to_csv("compendium.csv")
    for name in ("a", "b", "c", "mouse"):
        study = simulated(name, random.normal(size=12) + np.repeat([0, 3], 6), random)
        if name == "mouse":
            symbols = ORTHOLOGS.set_index("human")["mouse"]
            study = study[GENES.intersection(symbols.index)].rename(columns=symbols)
        save(study, f"{name}.tsv")
        pd.DataFrame({"group": np.repeat(["control", "ill"], 6)}, study.index).to_csv(f"{name}.csv")
    names = from_a_shell("studies.md")
    for table, ours in (
        (tsv("pooled/meta_analysis.tsv"), names["pooled"]),
        (tsv("mouse/comparison.tsv"), names["mouse"]),
    ):
        found = table[table["fdr"] < 0.05]
        assert found["name"].str.contains("INTERFERON").to_list() == [True] and found["effect"].iloc[0] > 0
        np.testing.assert_allclose(table["effect"], ours["effect"], rtol=1e-3)


def test_from_a_gate_to_survival(random):
    for table, sheet in (("tumours", "patients"), ("cohort", "cohort")):
        risk = random.normal(size=80)
        study = simulated(table, risk, random)
        save(study, f"{table}.tsv")
        outcomes = {
            "months": random.exponential(20 * np.exp(-risk)),
            "status": random.choice(["Dead", "Dead", "Alive"], 80),
        }
        pd.DataFrame(outcomes, study.index).to_csv(f"{sheet}.csv")
    names = from_a_shell("gate-to-survival.md")
    for enriched in (tsv("gate1/enrichment.tsv"), names["enriched"]):
        assert enriched["gene_set"].iloc[0] == "HALLMARK_INTERFERON_GAMMA_RESPONSE"
    concordance = tsv("validated/performance.tsv")["concordance"].iloc[0]
    assert concordance > 0.65 and concordance == pytest.approx(names["validated"]["concordance"].iloc[0])
