"""Test every feature against a design."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations

import numpy as np
import pandas as pd

from unplait.comparison.contrasts import Contrast, level_means, own_contrast, standard_contrasts
from unplait.comparison.guide import Tested, normality_table
from unplait.comparison.measurements import Measurements, load_measurements
from unplait.comparison.question import Question
from unplait.core.design import Design, build_design
from unplait.core.levels import as_labels, ordered_levels, select_samples, split_assignment, subject_column
from unplait.core.study import Data
from unplait.errors import InputError, count, listing, require
from unplait.io.sheets import Sheet, sheet_column
from unplait.notes import note, prefixed
from unplait.prepare.reading import Reading
from unplait.stats.fdr import benjamini_hochberg
from unplait.stats.linear import JointTest, Tests, fit_contrasts, voom_weights

FINDING_FDR = 0.05


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame  # feature, contrast, effect, t, p, fdr, se, ci_low, ci_high
    f_tests: pd.DataFrame  # feature, term, F, p, fdr; for Kruskal-Wallis, H in place of F
    method: str
    variables: dict[str, tuple[str, ...]]  # for each contrast, the sheet's columns that it is about
    data: Measurements  # the values that were tested
    subject: str | None = None  # the sheet's column of subjects, if samples were repeated
    tested: tuple[Tested, ...] = ()

    @cached_property
    def normality(self) -> pd.DataFrame:
        """D'Agostino and Pearson's test of each feature's residuals, and whether it suggests a t-test or a rank test."""
        return normality_table(self.tested)


def compare(
    table: Data,
    samples: Sheet | None,
    design: str,
    *,
    subject: str | None = None,
    reference: str | Sequence[str] | None = None,
    contrast: str | Sequence[str] | None = None,
    test: str = "moderated",
    trend: bool = False,
    baseline: str | None = None,
    strata: str | Sequence[str] | None = None,
    scale: str | None = None,
    species: str | None = None,
    keep_ids: bool = False,
) -> Comparison:
    """Test what differs in a samples × features table, or in expression. The options are those of `unplait compare`.

    `samples` is the sample sheet; with None, the annotations of an AnnData serve.
    """
    references, contrasts, columns = (
        [given] if isinstance(given, str) else list(given or []) for given in (reference, contrast, strata)
    )
    question = Question(design, subject, references, contrasts, test, trend, baseline, columns)
    return answer(load_measurements(table, samples, Reading(scale, species, keep_ids)), question)


def answer(data: Measurements, question: Question) -> Comparison:
    require(
        len(data.sheet.columns),
        "there is nothing to compare by. Give a sample sheet, with a column beside the ids, with --samples.",
    )
    unlisted, empty = (
        data.sheet.index.isin(data.sheet.attrs.get("absent", ())),
        np.isnan(np.fmax.reduce(data.values.to_numpy(), axis=1)),
    )
    if (unlisted | empty).any():
        note(
            f"Left out {count(int((unlisted | empty).sum()), 'sample')} not in the sheet, or with no values: {listing(data.sheet.index[unlisted | empty], 20)}."
        )
        data = _subset(data, ~(unlisted | empty))
    if question.baseline:
        data = _changes(data, question)
    result = _by_stratum(data, question) if question.strata else _test(data, question)
    if untested := result.table.loc[result.table["p"].isna(), "feature"].unique().tolist():
        note(
            f"Could not test {count(len(untested), 'feature')} in some contrast, for being constant or having too few values: {listing(untested, 3)}."
        )
    require(
        result.table["p"].notna().any(),
        "nothing could be tested: the groups need replicates, from different subjects, and the values must vary.",
    )
    if len(data.descriptions.columns):
        result = replace(
            result,
            table=result.table.join(data.descriptions, on="feature"),
            f_tests=result.f_tests.join(data.descriptions, on="feature"),
        )
    return result


def findings_by_contrast(table: pd.DataFrame) -> pd.DataFrame:
    found = table["fdr"] < FINDING_FDR
    counted = table.assign(
        tested=table["p"].notna(), higher=found & (table["effect"] > 0), lower=found & (table["effect"] < 0)
    )
    return (
        counted.groupby(["contrast", "stratum"] if "stratum" in table else ["contrast"], sort=False)[
            ["tested", "higher", "lower"]
        ]
        .sum()
        .reset_index()
    )


def _subset(data: Measurements, rows: np.ndarray) -> Measurements:
    sizes = None if data.library_sizes is None else data.library_sizes[rows]
    return replace(data, values=data.values[rows], sheet=data.sheet[rows], library_sizes=sizes)


def _changes(data: Measurements, question: Question) -> Measurements:
    subjects = subject_column(data.sheet, question.subject)
    require(subjects is not None, "--baseline needs --subject, to know whose baseline each sample has.")
    assert subjects is not None
    at_start = select_samples(data.sheet, str(question.baseline))
    starts = data.values[at_start].groupby(subjects[at_start]).mean()
    if len(lacking := subjects[~subjects.isin(starts.index)].unique()):
        note(
            f"Left out {count(len(lacking), 'subject')} with no baseline: {listing(as_labels(pd.Series(lacking)), 20)}."
        )
    later = ~at_start & subjects.isin(starts.index).to_numpy()
    require(later.any(), f"no subject has both a baseline ({question.baseline}) and a later sample.")
    changes = data.values[later] - starts.loc[subjects[later]].to_numpy()
    return replace(
        data, values=changes, sheet=data.sheet[later], unit=f"change in {data.unit}", library_sizes=None
    )


def _by_stratum(data: Measurements, question: Question) -> Comparison:
    column = reduce(
        lambda left, right: left + ", " + right,
        (as_labels(sheet_column(data.sheet, name)) for name in question.strata or []),
    )
    results, failures = {}, []
    for level in ordered_levels(column):
        with prefixed(f"{level}: "):
            try:
                results[level] = _test(_subset(data, (as_labels(column) == level).to_numpy()), question)
            except InputError as error:
                failures.append(f"in {level}, {error}")
                note(f"Not tested: {error}")
    require(results, f"no stratum could be tested: {failures[0] if failures else ''}")

    def stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(
            [table.assign(stratum=level) for level, table in zip(results, tables, strict=True)],
            ignore_index=True,
        )

    parts = list(results.values())
    variables = {name: columns for part in parts for name, columns in part.variables.items()}
    return Comparison(
        stacked([part.table for part in parts]),
        stacked([part.f_tests for part in parts]),
        parts[0].method,
        variables,
        data,
        next((part.subject for part in parts if part.subject), None),
        tuple(each._replace(stratum=level) for level, part in results.items() for each in part.tested),
    )


def _test(data: Measurements, question: Question) -> Comparison:
    references = dict(map(split_assignment, question.reference or []))
    design = build_design(
        _without_fixed_time(question, data.sheet),
        data.sheet,
        references,
        as_groups=question.test == "wilcoxon",
    )
    column = _subjects(data.sheet, question, design)
    subjects = None if column is None else pd.factorize(column)[0]
    result = (_with_model if question.test == "moderated" else _without_model)(
        data, question, design, subjects
    )
    subject = None if column is None else str(column.name)
    return replace(result, subject=subject, tested=(Tested(data.values, design.matrix, subjects),))


def _with_model(
    data: Measurements, question: Question, design: Design, subjects: np.ndarray | None
) -> Comparison:
    contrasts = standard_contrasts(design)
    if question.contrast:
        contrasts = [
            *(own_contrast(design, text) for text in question.contrast),
            *(replace(each, reported=False) for each in contrasts if each.term),
        ]
    elif question.baseline:
        contrasts += level_means(design)
    require(
        any(contrast.reported for contrast in contrasts),
        f"the design {question.design!r} has nothing to compare: no number, and no column with up to 30 groups.",
    )
    terms: dict[str, list[int]] = {}
    for position, contrast in enumerate(contrasts):
        if contrast.term:
            terms.setdefault(contrast.term, []).append(position)
    values, weights = data.values.to_numpy(), np.array([contrast.weights for contrast in contrasts])
    counts = data.library_sizes is not None
    if subjects is not None:
        from unplait.stats.repeated import fit_repeated

        tests, joint = fit_repeated(
            values, design.matrix, weights, subjects, list(terms.values()), trend=question.trend or counts
        )
        method = "moderated t-tests with variances that are robust to repeated sampling of subjects (cluster-robust, with Satterthwaite's degrees of freedom)"
    else:
        voom = data.library_sizes is not None and not question.trend
        precisions = (
            voom_weights(values, data.library_sizes, design.matrix)
            if voom and data.library_sizes is not None
            else None
        )
        tests, joint = fit_contrasts(
            values, design.matrix, weights, list(terms.values()), weights=precisions, trend=question.trend
        )
        method = (
            "moderated t-tests (Smyth, 2004)"
            + " with voom weights (Law et al., 2014)" * voom
            + " with a mean-variance trend" * question.trend
        )
    return _assemble(data, contrasts, tests, dict(zip(terms, joint, strict=True)), "F", method)


def _without_fixed_time(question: Question, sheet: pd.DataFrame) -> str:
    """With a baseline and one later time, the changes have no times to compare."""
    if not question.baseline:
        return question.design
    column = sheet_column(sheet, split_assignment(question.baseline)[0], complete=False)
    if column.nunique() > 1:
        return question.design
    return re.sub(
        rf"C\({re.escape(str(column.name))}\)|`?\b{re.escape(str(column.name))}\b`?",
        "1",
        question.design,
        flags=re.I,
    )


def _subjects(sheet: pd.DataFrame, question: Question, design: Design) -> pd.Series | None:
    """Whose each sample is, or None if the samples are independent."""
    column = subject_column(sheet, question.subject, design.titles.values())
    if column is None:
        return None
    require(
        column.name not in design.titles.values(),
        f"{column.name!r} is the subject, so leave it out of the design.",
    )
    return None if column.is_unique else column


def _without_model(
    data: Measurements, question: Question, design: Design, subjects: np.ndarray | None
) -> Comparison:
    from unplait.stats import ranks

    values = data.values.to_numpy(float)
    if question.baseline and not design.terms and question.test == "wilcoxon":
        changes = values if subjects is None else data.values.groupby(subjects).mean().to_numpy()
        return _assemble(
            data,
            [Contrast("change", np.empty(0), "")],
            ranks.signed_rank(changes),
            {},
            "H",
            "Wilcoxon signed-rank tests",
        )
    require(
        list(design.terms) == [("v0",)],
        f"the {question.test} test takes a design of one column. For covariates use the moderated test, or --strata.",
    )
    title, levels, column = design.titles["v0"], design.levels("v0"), design.data["v0"]
    correlating = question.test != "wilcoxon"
    require(
        not correlating or pd.api.types.is_numeric_dtype(data.sheet[title]),
        f"a correlation needs numbers, and column {title!r} holds groups.",
    )
    trait = data.sheet[title].to_numpy() if correlating else column.cat.codes.to_numpy(int)
    pairs = list(combinations(range(len(levels)), 2))
    names = [title] if correlating else [f"{levels[high]} - {levels[low]}" for low, high in pairs]
    contrasts = [Contrast(name, np.empty(0), "", (title,)) for name in names]
    if subjects is not None:
        means = data.values.groupby([trait, subjects]).mean()
        if len(means) > len(set(subjects)):
            require(
                not correlating,
                f"{title!r} varies within subjects, which a correlation cannot allow for. Use the moderated test.",
            )
            differences = [
                (means.loc[high] - means.loc[low]).dropna(how="all").to_numpy() for low, high in pairs
            ]
            note(
                f"Paired the samples by subject, leaving out those that lack a level. Pairs: {listing(f'{len(each)} for {name}' for name, each in zip(names, differences, strict=True))}."
            )
            tests = Tests(*np.concatenate([ranks.signed_rank(each) for each in differences], axis=1))
            return _assemble(data, contrasts, tests, {}, "H", "Wilcoxon signed-rank tests")
        note("Averaged each subject's samples.")
        values, trait = means.to_numpy(), means.index.get_level_values(0).to_numpy()
    if correlating:
        result = _assemble(
            data,
            contrasts,
            ranks.correlation(values, trait, ranked=question.test == "spearman"),
            {},
            "F",
            f"{question.test.title()} correlations",
        )
        return replace(result, table=result.table.assign(r2=result.table["effect"] ** 2))
    tests, overall = ranks.rank_sums(values, trait, pairs)
    return _assemble(
        data,
        contrasts,
        tests,
        {title: overall},
        "H",
        "Wilcoxon rank-sum tests" if len(levels) == 2 else "Kruskal-Wallis and Dunn's tests",
    )


def _assemble(
    data: Measurements,
    contrasts: list[Contrast],
    tests: Tests,
    joint: dict[str, JointTest],
    symbol: str,
    method: str,
) -> Comparison:
    features = data.values.columns.to_numpy(object)

    def long(key: str, names: list[str], columns: dict[str, np.ndarray]) -> pd.DataFrame:
        """One block of rows for each name, smallest p first."""
        order = np.argsort(columns["p"], axis=1, kind="stable")
        columns = columns | {
            "fdr": np.array([benjamini_hochberg(p) for p in columns["p"]]).reshape(order.shape)
        }
        numbers = {
            name: np.take_along_axis(column, order, axis=1).ravel() for name, column in columns.items()
        }
        return pd.DataFrame(
            {
                "feature": features[order.ravel()],
                key: np.repeat(np.array(names, object), len(features)),
                **numbers,
            },
            copy=False,
        )

    shown = [position for position, contrast in enumerate(contrasts) if contrast.reported]
    columns = {
        "effect": tests.effect,
        "t": tests.statistic,
        "p": tests.p,
        "fdr": tests.p,
        "se": tests.se,
        "ci_low": tests.low,
        "ci_high": tests.high,
    }
    table = long(
        "contrast",
        [contrasts[position].name for position in shown],
        {name: column[shown] for name, column in columns.items()},
    )
    statistics, p = np.array(list(joint.values())).reshape(-1, 2, len(features)).transpose(1, 0, 2)
    variables = {contrasts[position].name: contrasts[position].variables for position in shown}
    return Comparison(table, long("term", list(joint), {symbol: statistics, "p": p}), method, variables, data)
