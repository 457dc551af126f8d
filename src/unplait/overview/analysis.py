"""A study through the three lenses, with the tests of each and their agreement."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from unplait.cells.api import Deconvolution, deconvolve
from unplait.comparison.compare import FINDING_FDR, Comparison, answer
from unplait.comparison.measurements import Measurements
from unplait.comparison.question import Question
from unplait.core.levels import OUTCOME, SUBJECT, is_grouping
from unplait.core.study import Data, Study
from unplait.errors import InputError, count, require
from unplait.genemap.pipeline import Gated, make_map
from unplait.genemap.settings import Embedding, Filters, Gating, Scope
from unplait.genes.collections import DEFAULT
from unplait.io.gene_sets import SetSources, ids_in_sets
from unplait.io.sheets import Sheet
from unplait.io.workspace import Workspace
from unplait.latent.compendium import Inputs
from unplait.latent.fit import Request
from unplait.latent.model import Model
from unplait.latent.settings import Settings
from unplait.latent.trust import fit_and_judge
from unplait.notes import note, prefixed, recording
from unplait.overview.agreement import Lens, group_signals, pair_features
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading

TITLES = {"latent": "Latent variables", "cells": "Cell composition", "map": "Gene map"}
_NOUNS = {"latent": "LV", "cells": "cell type", "map": "gate"}
_NUISANCE = re.compile(r"sex|gender|batch|plate|lane|run|rep(licate)?", re.I)
_GENES_OF_AN_LV = 100
_FEWEST_FOR_STABILITY = 12


@dataclass
class Analysis:
    """What each lens found. One that does not suit the study is absent, and `skipped` says why."""

    study: Study
    sheet: pd.DataFrame
    model: Model | None = None
    cells: Deconvolution | None = None
    gated: Gated | None = None
    lenses: dict[str, Lens] = field(
        default_factory=dict
    )  # latent, cells and map; .values is samples × features
    skipped: dict[str, str] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)
    signals: pd.DataFrame = field(default_factory=pd.DataFrame)
    comparison: pd.DataFrame = field(default_factory=pd.DataFrame)
    design: str = ""
    method: str = ""
    variables: list[str] = field(default_factory=list)  # the sheet's columns in the design

    def features(self) -> pd.DataFrame:
        """Samples × the features of all lenses."""
        return pd.concat([self.sheet[[]], *(lens.values for lens in self.lenses.values())], axis=1)

    def names(self) -> dict[str, str]:
        return {feature: name for lens in self.lenses.values() for feature, name in lens.names.items()}

    def findings(self) -> list[str]:
        """A sentence for each lens."""
        lines = []
        for name, lens in self.lenses.items():
            line = f"{TITLES[name]}: {count(lens.values.shape[1], _NOUNS[name])}"
            if self.design:
                found = self.comparison[
                    (self.comparison["lens"] == name) & (self.comparison["fdr"] < FINDING_FDR)
                ]
                line += f"; {found['feature'].nunique():,} with a difference at FDR < {FINDING_FDR}"
            lines.append(line + ".")
        return lines

    def signal_table(self) -> pd.DataFrame:
        """A row for each signal. With a design, each has the strongest test of its features."""
        # A cell type says most plainly what a signal is, and next an LV's name, which hidden genes confirmed.
        members = self.signals.assign(
            name=self.signals["name"].mask(self.signals["lens"] == "cells", self.signals["feature"])
        )
        named = members[members["name"] != ""].sort_values("lens", kind="stable")
        table = members.groupby("signal").agg(
            features=("feature", ", ".join), correlation=("correlation", "first")
        )
        table.insert(0, "name", named.groupby("signal")["name"].first().reindex(table.index, fill_value=""))
        if self.design:
            tests = (
                self.comparison.merge(members[["signal", "lens", "feature"]])
                .drop_duplicates("signal")
                .set_index("signal")
            )
            table["contrast"], table["fdr"] = tests["contrast"], tests["fdr"]
            table.insert(
                4,
                "direction",
                tests["effect"]
                .gt(0)
                .map({True: "higher", False: "lower"})
                .where(tests["fdr"] < FINDING_FDR, ""),
            )
        return table.reset_index()


def analyse(
    data: Data,
    samples: Sheet | None = None,
    design: str | None = None,
    *,
    subject: str | None = None,
    reference: list[str] | None = None,
    prior: SetSources = DEFAULT,
    signature: Data = None,
    markers: SetSources | None = None,
    seed: int = 0,
    scale: str | None = None,
    species: str | None = None,
    keep_ids: bool = False,
) -> Analysis:
    """LVs, cell fractions and gates, what differs in each, and which are one signal. The options are those of `unplait analyse`."""
    with recording():  # so that a note which several lenses make is shown once
        study = load_study(data, Reading(scale, species, keep_ids), lambda: ids_in_sets(prior))
        result = Analysis(study, sheet := study.sheet(samples))
        design = design or _evident_design(sheet)
        question = Question(design, subject, reference) if design else None
        if question:
            with prefixed(None):  # a mistake in the design should not wait for the lenses
                _compare(
                    pd.DataFrame(np.random.default_rng(0).normal(size=(len(sheet), 3)), sheet.index),
                    sheet,
                    question,
                )
        with _lens(result, "cells", asked=signature is not None or markers is not None):
            result.cells = deconvolve(study, signature=signature, markers=markers, seed=seed)
            result.lenses["cells"] = Lens(result.cells.table, {}, result.cells.deconvolver.marker_genes)
        with _lens(result, "latent", asked=False):
            _fit(result, prior, subject, seed)
        with _lens(result, "map", asked=False):
            _map(result, prior, subject, seed)
        require(
            len(result.skipped) < len(TITLES),
            "no lens suits this study. "
            + " ".join(f"{TITLES[name]}: {why}" for name, why in result.skipped.items()),
        )
        result.lenses = {name: result.lenses[name] for name in TITLES if name in result.lenses}
        result.agreement = pair_features(result.lenses)
        result.signals = _named(group_signals(result.agreement), result)
        if question and result.lenses:
            _test(result, question)
    return result


def _fit(result: Analysis, prior: SetSources, subject: str | None, seed: int) -> None:
    settings = Settings(stability=len(result.sheet) >= _FEWEST_FOR_STABILITY, seed=seed)
    inputs = Inputs([], result.study, result.sheet, None)
    model, activities = fit_and_judge(inputs, Request(prior, None, settings, None), Workspace(), subject)
    assert activities is not None
    result.model = model
    result.lenses["latent"] = Lens(activities, model.labels.to_dict(), model.gene_sets(_GENES_OF_AN_LV))


def _map(result: Analysis, prior: SetSources, subject: str | None, seed: int) -> None:
    sets = None if isinstance(prior, str) and prior == DEFAULT else prior
    options = Scope(subject=subject), Filters(), Embedding(seed=seed), Gating(), sets, Reading(), Workspace()
    result.gated = make_map(result.study, result.sheet, *options)
    if gates := (gene_map := result.gated.map).gates:
        names = {gate.name: gate.annotation for gate in gates}
        result.lenses["map"] = Lens(gene_map.gate_means(), names, gene_map.gene_sets())


def _test(result: Analysis, question: Question) -> None:
    """Compare each lens's features, and renumber the signals so that those that differ most come first."""
    tests = {name: _compare(lens.values, result.sheet, question) for name, lens in result.lenses.items()}
    table = pd.concat([test.table.assign(lens=name) for name, test in tests.items()], ignore_index=True)
    first = next(iter(tests.values()))
    result.comparison = _named(table.sort_values("p", kind="stable", ignore_index=True), result)
    result.design, result.method = question.design.replace("`", ""), first.method
    result.variables = list(dict.fromkeys(name for names in first.variables.values() for name in names))
    places = result.signal_table().set_index("signal")["fdr"].rank(method="first", na_option="bottom")
    renumbered = result.signals.assign(signal=result.signals["signal"].map(places).astype(int))
    result.signals = renumbered.sort_values("signal", kind="stable", ignore_index=True)


@contextmanager
def _lens(result: Analysis, name: str, *, asked: bool) -> Iterator[None]:
    """A lens that does not suit the study is left out, unless the user gave it options."""
    try:
        with recording() as result.notes[name]:
            yield
    except InputError as error:
        if asked:
            raise
        result.skipped[name] = str(error)
        note(f"{TITLES[name]} was left out: {error}")


def _evident_design(sheet: pd.DataFrame) -> str | None:
    """The one column that is plainly the groups to compare, if there is one."""
    groupings = [
        str(name)
        for name, column in sheet.items()
        if is_grouping(column) and not (SUBJECT.fullmatch(str(name)) or _NUISANCE.fullmatch(str(name)))
    ]
    chosen = [name for name in groupings if OUTCOME.fullmatch(name)] or groupings
    if len(chosen) == 1:
        note(f"Compared the groups of column {chosen[0]!r}. --design chooses another, or adjusts for more.")
        return f"~ `{chosen[0]}`"
    if len(sheet.columns):
        note('Nothing was compared. Say what to compare with --design, such as "~ group + age".')
    return None


def _compare(values: pd.DataFrame, sheet: pd.DataFrame, question: Question) -> Comparison:
    return answer(Measurements(values.rename(columns=str), sheet, pd.DataFrame(), "value"), question)


def _named(table: pd.DataFrame, result: Analysis) -> pd.DataFrame:
    names = [
        result.lenses[lens].names.get(feature, "")
        for lens, feature in zip(table["lens"], table["feature"], strict=True)
    ]
    key = [column for column in ("signal", "lens", "feature") if column in table]
    return table[key].assign(name=names).join(table.drop(columns=key))
