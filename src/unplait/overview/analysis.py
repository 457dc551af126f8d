"""A study through the three lenses, with the tests of each and their agreement."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from unplait.cells.api import Deconvolution, deconvolve
from unplait.comparison.compare import answer, design_of
from unplait.comparison.question import Question
from unplait.comparison.tables import FINDING_FDR, Comparison
from unplait.core.factors import evident_design
from unplait.core.features import Features
from unplait.core.formula import formula_of, term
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
from unplait.notes import note, recording
from unplait.overview.agreement import group_signals, pair_features
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading

TITLES = {"latent": "Latent variables", "cells": "Cell composition", "map": "Gene map"}
_NOUNS = {"latent": "LV", "cells": "cell type", "map": "gate"}
_GENES_OF_AN_LV = 100
_FEWEST_FOR_STABILITY = 12


@dataclass
class Analysis:
    """What each lens found. One that does not suit the study is absent, and `skipped` says why."""

    study: Study
    model: Model | None = None
    cells: Deconvolution | None = None
    gated: Gated | None = None
    lenses: dict[str, Features] = field(
        default_factory=dict
    )  # latent, cells and map; .values is samples × features
    skipped: dict[str, str] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)
    signals: pd.DataFrame = field(default_factory=pd.DataFrame)
    comparison: pd.DataFrame = field(default_factory=pd.DataFrame)
    design: str = ""
    method: str = ""
    variables: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by contrast, the sheet's columns
    adjustments: list[str] = field(default_factory=list)  # a sentence on what the design gained, if anything

    @property
    def sheet(self) -> pd.DataFrame:
        return self.study.sheet

    def features(self) -> pd.DataFrame:
        """Samples × the features of all lenses."""
        return pd.concat([self.sheet[[]], *(lens.values for lens in self.lenses.values())], axis=1)

    def names(self) -> dict[str, str]:
        return {feature: name for lens in self.lenses.values() for feature, name in lens.names.items()}

    def findings(self) -> list[str]:
        """A sentence for each lens."""
        lines = list(self.adjustments)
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
    by: str | None = None,
    subject: str | None = None,
    batch: str | None = None,
    reference: str | list[str] | None = None,
    prior: SetSources = DEFAULT,
    signature: Data = None,
    markers: SetSources | None = None,
    seed: int = 0,
    **reading: Any,
) -> Analysis:
    """LVs, cell fractions and gates, what differs in each, and which are one signal. The options are those of `unplait analyse`."""
    with recording():  # so that a note which several lenses make is shown once
        require(not (by and design), "give --by or --design, and not both.")
        study = load_study(data, samples, Reading(**reading), lambda: ids_in_sets(prior))
        question = None
        if (
            design := formula_of([term(by)])
            if by
            else design or _evident_design(study.sheet, [subject, batch])
        ):
            references = [reference] if isinstance(reference, str) else reference
            # Before the lenses, since a mistake in the design should not wait for them, and they need its subjects.
            study, question = _settled(study, Question(design, subject, references, batch=batch))
            subject = question.subject
        result = Analysis(study)
        with _lens(result, "cells", asked=signature is not None or markers is not None):
            result.cells = deconvolve(study, signature=signature, markers=markers, seed=seed)
            result.lenses["cells"] = result.cells.features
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
    inputs = Inputs([], result.study, None)
    model, activities = fit_and_judge(inputs, Request(prior, None, settings, None), Workspace(), subject)
    assert activities is not None
    result.model = model
    result.lenses["latent"] = replace(activities, genes=model.gene_sets(_GENES_OF_AN_LV))


def _map(result: Analysis, prior: SetSources, subject: str | None, seed: int) -> None:
    sets = None if isinstance(prior, str) and prior == DEFAULT else prior
    options = Scope(subject=subject), Filters(), Embedding(seed=seed), Gating(), sets, Reading(), Workspace()
    result.gated = make_map(result.study, None, *options)
    if result.gated.map.gates:
        result.lenses["map"] = result.gated.map.features()


def _test(result: Analysis, question: Question) -> None:
    """Compare each lens's features, and renumber the signals so that those that differ most come first."""
    tests = {
        name: answer(
            replace(lens, sheet=result.sheet.loc[lens.values.index], descriptions=pd.DataFrame()), question
        )
        for name, lens in result.lenses.items()
    }
    table = pd.concat([test.table.assign(lens=name) for name, test in tests.items()], ignore_index=True)
    first = next(iter(tests.values()))
    result.comparison = _named(table.sort_values("p", kind="stable", ignore_index=True), result)
    result.design, result.method = question.design, _methods(tests)
    result.adjustments = first.adjustments()
    result.variables = first.variables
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


def _evident_design(sheet: pd.DataFrame, besides: list[str | None]) -> str | None:
    taken = {name.casefold() for name in besides if name}
    if design := evident_design(sheet, [name for name in sheet if name.casefold() in taken]):
        note(f"Compared by the design {design}. --design chooses another, or adjusts for more.")
    elif len(sheet.columns):
        note('Nothing was compared. Say what to compare with --design, such as "~ group + age".')
    return design


def _settled(study: Study, question: Question) -> tuple[Study, Question]:
    """With the subjects that the genes show, so that every lens has the same."""
    logs = study.log()
    subjects = design_of(
        Features(pd.DataFrame(logs.values, logs.samples, copy=False), study.sheet, study.origin), question
    ).subjects
    if subjects is None:
        return study, replace(question, subject="none")
    return study.with_column(subjects), replace(question, subject=str(subjects.name))


def _methods(tests: dict[str, Comparison]) -> str:
    methods = {name: test.method for name, test in tests.items()}
    usual = next(iter(methods.values()))
    return usual + (", and fractions without moderation" if methods.get("cells", usual) != usual else "")


def _named(table: pd.DataFrame, result: Analysis) -> pd.DataFrame:
    names = [
        result.lenses[lens].names.get(feature, "")
        for lens, feature in zip(table["lens"], table["feature"], strict=True)
    ]
    key = [column for column in ("signal", "lens", "feature") if column in table]
    return table[key].assign(name=names).join(table.drop(columns=key))
