"""One small blood study, and each verb that reads expression as a call and as a command."""

import tempfile
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import ORTHOLOGS, save
from simulated_diseases import biology, blood_study

import unplait


@dataclass(frozen=True)
class Inputs:
    logs: pd.DataFrame  # samples × genes
    sheet: pd.DataFrame
    fractions: pd.DataFrame
    dosages: pd.DataFrame
    samples_in_rows: bool = False

    def renamed(self, names):
        tables = ("logs", "sheet", "fractions", "dosages")
        return replace(self, **{table: getattr(self, table).rename(names) for table in tables})

    def write(self, folder):
        """The files that the verbs take, with two more studies for those that need several."""
        if self.samples_in_rows:
            self.logs.to_csv(folder / "study.tsv", sep="\t")
        else:
            save(self.logs, folder / "study.tsv")
        for name in ("sheet", "fractions", "dosages"):
            getattr(self, name).to_csv(folder / f"{name}.csv")
        rows = ["study,expression,samples", "mine,study.tsv,sheet.csv"]
        for seed in (1, 2):
            save(clean(seed).logs.add_prefix(f"{seed}", axis=0), folder / f"{seed}.tsv")
            clean(seed).sheet[["group"]].add_prefix(f"{seed}", axis=0).to_csv(folder / f"{seed}.csv")
            rows.append(f"other{seed},{seed}.tsv,{seed}.csv")
        (folder / "studies.csv").write_text("\n".join(rows))
        unplait.write_gmt(sets(), folder / "sets.gmt")
        save(biology()[0], folder / "signature.tsv")
        return Path(folder)


@cache
def clean(seed=0):
    logs, sheet, fractions = blood_study(seed, effect=1.2, control=16, tb=16)
    logs, random = logs.loc[:, logs.columns.isin(ORTHOLOGS["human"])].copy(), np.random.default_rng(seed)
    for name in ("sle", "sepsis"):
        logs[biology()[1][name]] += random.normal(size=(32, 1))
    risk = logs[biology()[1]["sle"]].mean(axis=1)
    sheet["months"] = (random.gamma(4, 5, 32) * np.exp(risk.mean() - risk)).round(2)
    sheet["status"] = (random.random(32) < 0.85).astype(int)
    dosages = pd.DataFrame(random.binomial(2, 0.4, (32, 8)), sheet.index).add_prefix("rs")
    main = fractions.iloc[:, [0, 1, 4]]
    return Inputs(logs.round(3), sheet, main.assign(rest=1 - main.sum(axis=1)), dosages)


@cache
def sets():
    random, genes = np.random.default_rng(0), clean().logs.columns
    return biology()[1] | {
        f"decoy {number}": list(random.choice(genes, 20, replace=False)) for number in range(8)
    }


def fit(data):
    return unplait.PLIER(sets(), 4).fit(data)


@cache
def model():
    return fit(clean(1).logs)


@cache
def classifier():
    studies = {seed: (clean(seed).logs, clean(seed).sheet[["group"]]) for seed in (1, 2)}
    return new_classifier().fit(studies)


def new_classifier():
    return unplait.DiseaseClassifier(features="expression", top=20)


def new_signature():
    return unplait.SurvivalSignature(time="months", event="status")


@cache
def risk_signature():
    return new_signature().fit(clean().logs, clean().sheet)


def column(table, keys, value):
    return table.set_index(keys)[[value]]


STUDY, SHEET = "study.tsv", "sheet.csv"
# Each is run in a folder that Inputs.write filled, and gives a table of numbers.
CALLS = {
    "analyse": lambda: unplait.analyse(STUDY, SHEET, "~ group", prior="sets.gmt").features(),
    "fit": lambda: fit(STUDY).transform(STUDY),
    "project": lambda: unplait.project(model(), STUDY).activities,
    "score": lambda: unplait.score_gene_sets(STUDY, "sets.gmt", SHEET, reference="group=control"),
    "compare": lambda: column(unplait.compare(STUDY, SHEET, "~ group").table, "feature", "t"),
    "deconvolve": lambda: unplait.deconvolve(STUDY).fractions,
    "deconvolve by signature": lambda: (
        unplait.deconvolve(STUDY, signature="signature.tsv", permutations=0).fractions
    ),
    "signature": lambda: np.log2(unplait.build_signature(STUDY, SHEET, "group").signature.T),
    "residuals": lambda: unplait.residual_profiles(STUDY, SHEET, fractions="fractions.csv").z_scores,
    "cssam": lambda: unplait.cssam(STUDY, SHEET, fractions="fractions.csv", permutations=20).table.pivot(
        index="gene", columns="cell_type", values="d"
    ),
    "map": lambda: unplait.gene_map(STUDY, SHEET, sets="sets.gmt").gate_means(),
    "gsea": lambda: unplait.gsea(STUDY, "sets.gmt", SHEET, by="group", permutations=50).table[
        ["es", "nes", "p"]
    ],
    "survival fit": lambda: new_signature().fit(STUDY, SHEET).predict(STUDY).to_frame(),
    "survival predict": lambda: risk_signature().predict(STUDY).to_frame(),
    "classify train": lambda: (
        new_classifier().fit("studies.csv").predict_proba("1.tsv", "1.csv", reference="group=control")
    ),
    "classify predict": lambda: classifier().predict_proba(STUDY, SHEET, reference="group=control"),
    "diseases": lambda: unplait.across_diseases("studies.csv", permutations=20).fold_changes.filter(
        like="mine"
    ),
    "remove": lambda: unplait.remove_lvs(model(), STUDY, 1),
    "qtl": lambda: unplait.associate_genotypes(STUDY, "dosages.csv", SHEET).table.pivot(
        index="feature", columns="variant", values="t"
    ),
}
COMMANDS = [
    "analyse study.tsv --samples sheet.csv --by group --prior sets.gmt",
    "fit study.tsv --samples sheet.csv --prior sets.gmt -k 4",
    "project fit study.tsv --samples sheet.csv",
    "score study.tsv --samples sheet.csv --sets sets.gmt",
    "compare study.tsv --samples sheet.csv --design group",
    "deconvolve study.tsv --samples sheet.csv",
    "signature study.tsv --samples sheet.csv --cell-type group",
    "residuals study.tsv --samples sheet.csv --reference group=control --fractions fractions.csv",
    "cssam study.tsv --samples sheet.csv --fractions fractions.csv --permutations 20",
    "map study.tsv --samples sheet.csv --sets sets.gmt",
    "gsea study.tsv --samples sheet.csv --by group --sets sets.gmt --permutations 50",
    "survival fit study.tsv --samples sheet.csv --time months --event status --permutations 0",
    "survival predict survival study.tsv --samples sheet.csv --time months --event status",
    "classify train studies.csv --features expression --top 20",
    "classify predict classify study.tsv --samples sheet.csv --reference group=control",
    "diseases studies.csv --permutations 20",
    "remove fit study.tsv --lv 1",
    "qtl study.tsv dosages.csv --samples sheet.csv",
]


@cache
def _written(inputs):
    folder = tempfile.TemporaryDirectory()
    inputs().write(Path(folder.name))
    return folder


def outcome(verb, inputs):
    """`inputs` is a function that makes them."""
    with chdir(_written(inputs).name):
        return CALLS[verb]()


@cache
def usual(verb):
    return outcome(verb, clean)
