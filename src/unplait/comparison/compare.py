"""Test every feature against a design."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unplait.comparison.guide import Tested
from unplait.comparison.linear import linear_tests, share_a_scale
from unplait.comparison.question import Question
from unplait.comparison.tables import Comparison, Tables
from unplait.core.batches import batch_columns, indicators
from unplait.core.design import Design
from unplait.core.features import Features
from unplait.core.formula import Formula
from unplait.core.levels import as_labels, ordered_levels, select_samples, split_assignment
from unplait.core.origin import RESIDUALS
from unplait.core.study import Data
from unplait.core.subjects import find_subjects
from unplait.errors import InputError, count, listing, require
from unplait.io.sheets import Sheet, sheet_column
from unplait.notes import note, prefixed
from unplait.prepare.features import load_features
from unplait.prepare.reading import Reading

_FEWEST_FOR_SDS = 10


class Stratum(NamedTuple):
    name: str | None
    data: Features
    design: Design


def compare(
    table: Data,
    samples: Sheet | None,
    design: str,
    *,
    subject: str | None = None,
    batch: str | None = None,
    reference: str | Sequence[str] | None = None,
    contrast: str | Sequence[str] | None = None,
    test: str = "moderated",
    trend: bool = False,
    baseline: str | None = None,
    strata: str | Sequence[str] | None = None,
    **reading: Any,
) -> Comparison:
    """Test what differs in a samples × features table, or in expression. The options are those of `unplait compare`.

    `samples` is the sample sheet; with None, the annotations of an AnnData serve.
    """
    references, contrasts, columns = (
        [given] if isinstance(given, str) else list(given or []) for given in (reference, contrast, strata)
    )
    question = Question(design, subject, references, contrasts, test, trend, baseline, columns, batch)
    return answer(load_features(table, samples, Reading(**reading)), question)


def answer(data: Features, question: Question) -> Comparison:
    require(
        len(data.sheet.columns),
        "there is nothing to compare by. Give a sample sheet, with a column beside the ids, with --samples.",
    )
    if (empty := np.isnan(np.fmax.reduce(data.values.to_numpy(), axis=1))).any():
        note(
            f"Left out {count(int(empty.sum()), 'sample')} with no values: {listing(data.sheet.index[empty], 20)}."
        )
        data = data.of_samples(~empty)
    given, moderated, batches = data, share_a_scale(data), None
    if question.baseline:
        data, batches = _changes(data, question)
    results, failures = [], []
    for name, own in _strata(data, question):
        with prefixed(f"{name}: " if name else ""):
            try:
                stratum = Stratum(name, own, design_of(own, question, batches))
                results.append((stratum, _test(stratum, question, moderated)))
            except InputError as error:
                if name is None:
                    raise
                failures.append(f"in {name}, {error}")
                note(f"Not tested: {error}")
    require(results, f"no stratum could be tested: {failures[0] if failures else ''}")
    result = _joined(results, data, given, question)
    if untested := result.table.loc[result.table["p"].isna(), "feature"].unique().tolist():
        note(
            f"Could not test {count(len(untested), 'feature')} in some contrast, for being constant or confounded, or having too few values: {listing(untested, 3)}."
        )
    require(
        result.table["p"].notna().any(),
        "nothing could be tested: the groups need replicates, from different subjects, and the values must vary.",
    )
    return result


def design_of(data: Features, question: Question, changed: dict[str, pd.DataFrame] | None = None) -> Design:
    """`changed` has, for changes from a baseline, each batch's columns less those of the baseline."""
    sheet, formula = data.sheet, Formula.parse(question.design, data.sheet)
    if question.baseline and (time := split_assignment(question.baseline, sheet)[0]).nunique() < 2:
        formula = formula.without(str(time.name))  # with one later time, the changes have no times to compare
    references = (split_assignment(text, sheet) for text in question.reference or [])
    design = Design.of(
        sheet,
        formula,
        {str(column.name): level for column, level in references},
        subject=question.subject,
        batch=question.batch if changed is None else "none",
        values=data.values.to_numpy(),
        origin=data.origin,
        besides=[str(sheet_column(sheet, name).name) for name in question.strata or []],
        as_groups=question.test == "wilcoxon",
    )
    for name, columns in (changed or {}).items():
        design = design.with_batch(sheet[name], columns.loc[sheet.index].to_numpy(), intercept=True)
    return design


def _test(stratum: Stratum, question: Question, moderated: bool) -> Tables:
    _, data, design = stratum
    if data.origin.kind != RESIDUALS:
        _refuse_scaling_on_a_group(data, design)
    if question.test == "moderated":
        return linear_tests(data, question, design, moderated)
    from unplait.comparison.nonparametric import rank_tests

    return rank_tests(data, question, design)


def _refuse_scaling_on_a_group(data: Features, design: Design) -> None:
    """The SDs of a few controls fit them better than anyone else, so any other group looks different."""
    name, _, level = (data.origin.scaled_on or "").partition("=")
    for variable, title in design.titles.items():
        if title.casefold() == name.strip().casefold():
            controls = design.data[variable].astype(str).str.casefold() == level.strip().casefold()
            require(
                not 0 < controls.sum() < _FEWEST_FOR_SDS,
                f"an earlier release scaled these values by the SDs of the {controls.sum()} samples with {name}={level} "
                "alone, which makes any other group look different. Run 'unplait project' or 'unplait score' again.",
            )
    # Residuals' z-scores that have lost their folder still show it.
    some = data.values.iloc[:, :: max(1, data.values.shape[1] // 200)]
    for variable in filter(design.levels, design.data) if some.shape[1] >= 100 else ():
        first = some[(design.data[variable] == design.levels(variable)[0]).to_numpy()]
        scaled = [
            np.mean((part.mean().abs() < 1e-3) & ((part.std() - 1).abs() < 1e-3)) for part in (first, some)
        ]
        require(
            scaled[0] < 0.9 or scaled[1] > 0.9,
            f"the values are z-scores on the samples with {design.titles[variable]}={design.levels(variable)[0]}, which "
            "makes any other group look different. Give the values as they were before; or, for residuals, the table in "
            "the folder that 'unplait residuals' wrote.",
        )


def _changes(data: Features, question: Question) -> tuple[Features, dict[str, pd.DataFrame]]:
    """Each later sample less its subject's baseline; and likewise each batch's columns."""
    sheet = data.sheet
    used = list(Formula.parse(question.design, sheet).titles.values())
    subjects = find_subjects(sheet, question.subject, known=data.origin.subject)
    require(subjects is not None, "--baseline needs --subject, to know whose baseline each sample has.")
    assert subjects is not None
    at_start = select_samples(sheet, str(question.baseline))
    if len(lacking := subjects[~subjects.isin(subjects[at_start])].unique()):
        note(
            f"Left out {count(len(lacking), 'subject')} with no baseline: {listing(as_labels(pd.Series(lacking)), 20)}."
        )
    later = ~at_start & subjects.isin(subjects[at_start]).to_numpy()
    require(later.any(), f"no subject has both a baseline ({question.baseline}) and a later sample.")

    def changed(table: pd.DataFrame) -> pd.DataFrame:
        starts = table[at_start].groupby(subjects[at_start], observed=True).mean()
        return table[later] - starts.loc[subjects[later]].to_numpy()

    batches = {
        str(column.name): changed(pd.DataFrame(indicators(column), sheet.index))
        for column in batch_columns(sheet, question.batch, [*used, str(subjects.name)], data.origin.batch)
    }
    origin = data.origin
    if origin.covariates is not None:
        origin = replace(origin, covariates=changed(origin.covariates.reindex(sheet.index)))
    values, unit = changed(data.values), f"change in {data.unit}"
    return replace(
        data, values=values, sheet=sheet[later], origin=origin, unit=unit, library_sizes=None, raw=False
    ), batches


def _strata(data: Features, question: Question) -> list[tuple[str | None, Features]]:
    if not question.strata:
        return [(None, data)]
    column = reduce(
        lambda left, right: left + ", " + right,
        (as_labels(sheet_column(data.sheet, name)) for name in question.strata),
    )
    return [(level, data.of_samples((column == level).to_numpy())) for level in ordered_levels(column)]


def _joined(
    results: list[tuple[Stratum, Tables]], data: Features, given: Features, question: Question
) -> Comparison:
    def stacked(which: str) -> pd.DataFrame:
        parts = [
            getattr(tables, which).assign(stratum=stratum.name) if stratum.name else getattr(tables, which)
            for stratum, tables in results
        ]
        table = pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]
        return table.join(data.descriptions, on="feature") if len(data.descriptions.columns) else table

    designs = [stratum.design for stratum, _ in results]
    found = [design.subjects for design in designs if design.subjects is not None]
    subject = str(found[0].name) if found else None
    if subject:
        # With no blanks, and also where it was read from the samples' ids.
        labels = pd.concat([each for each in found if each.name == subject]).reindex(given.sheet.index)
        labels = as_labels(given.sheet[subject]) if subject in given.sheet else labels
        sheet = given.sheet.assign(**{subject: labels.fillna("sample " + labels.index.to_series())})
        given, data = replace(given, sheet=sheet), replace(data, sheet=sheet.loc[data.sheet.index])
    return Comparison(
        stacked("table"),
        stacked("f_tests"),
        results[0][1].method,
        {name: columns for _, tables in results for name, columns in tables.variables.items()},
        data,
        given,
        replace(question, subject=subject or (question.subject if question.baseline else "none")),
        subject,
        tuple(dict.fromkeys(name for design in designs for name in design.batches)),
        tuple(
            Tested(own.values, design.matrix, None if design.subjects is None else design.subject_codes, name)
            for (name, own, design), _ in results
        ),
    )
