"""What changes within cells: residual profiles and csSAM, for a study and its sample sheet."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from unplait.cells import differences
from unplait.cells.composition import by_subject, fewer_types, with_fractions
from unplait.cells.merging import FEWEST_SAMPLES
from unplait.core.covariates import Names, beside_groups, column_terms
from unplait.core.levels import as_labels, find_level, ordered_levels, split_assignment, subject_column
from unplait.core.study import Data, Study
from unplait.errors import InputError, count, listing, require
from unplait.io.sheets import sheet_column
from unplait.notes import note, prefixed
from unplait.stats.arrays import mean_of_seen
from unplait.stats.fdr import benjamini_hochberg

WHOLE = "whole sample"
MOST_GROUPS, MOST_PERMUTATIONS = 30, 100_000
_FEWEST_TO_TEST = 3


@dataclass(frozen=True)
class Residuals:
    residuals: pd.DataFrame  # samples × genes, linear; a control's are from a fit that left it out
    z_scores: pd.DataFrame  # the same, standardised on the controls
    profiles: pd.DataFrame  # cell types × genes: each type's expression in the controls
    fractions: pd.DataFrame  # samples × cell types, as they were used
    differences: pd.DataFrame  # gene, contrast, effect, relative, t, p, fdr: is a group's mean residual zero?
    samples: pd.DataFrame  # group, control, and the typical size of the sample's z-scores
    explained: pd.Series  # the share of each gene's variance in controls that the fractions predict


@dataclass(frozen=True)
class CellDifferences:
    table: (
        pd.DataFrame
    )  # gene, contrast, cell_type, effect, d, p, fdr; plain SAM is the cell type "whole sample"
    fractions: pd.DataFrame

    def counts(self, fdr: float = 0.1) -> pd.DataFrame:
        """How many genes are higher and lower, for each contrast and cell type."""
        found, table = self.table["fdr"] < fdr, self.table
        marks = pd.DataFrame(
            {"higher": found & (table["d"] > 0), "lower": found & (table["d"] < 0), "tested": 1}
        )
        return marks.groupby([table["contrast"], table["cell_type"]], sort=False).sum().reset_index()


def _groups(sheet: pd.DataFrame, column: str, reference: str | None) -> tuple[pd.Series, list[str]]:
    groups = sheet_column(sheet, column, complete=False)
    require(groups.notna().any(), f"column {groups.name!r} is empty.")
    levels = ordered_levels(groups, reference)
    require(
        len(levels) <= MOST_GROUPS,
        f"column {groups.name!r} has {len(levels):,} values, and the limit is {MOST_GROUPS} groups.",
    )
    return as_labels(groups), levels


def _subjects(sheet: pd.DataFrame, subject: str | None, used: list[str]) -> np.ndarray:
    column = subject_column(sheet, subject, used)
    return np.arange(len(sheet)) if column is None else pd.factorize(column)[0]


def find_residuals(
    study: Study, sheet: pd.DataFrame, reference: str, given: Data, subject: str | None, nonnegative: bool
) -> Residuals:
    from unplait.cells import least_squares
    from unplait.cells.residuals import apply_residuals, fit_residuals

    column, value = split_assignment(reference)
    try:
        find_level(sheet_column(sheet, column, complete=False), value)
    except InputError as error:
        raise InputError(
            f"residuals need controls to learn each cell type's normal expression from, but {error}"
        ) from None
    study, fractions = with_fractions(study, given)
    sheet = sheet.loc[study.samples]
    groups, levels = _groups(sheet, column, value)
    controls, subjects = (groups == levels[0]).to_numpy(), _subjects(sheet, subject, [str(groups.name)])
    people = pd.unique(subjects[controls])
    fractions = fewer_types(fractions, [controls], len(people), "controls")
    values, parts = study.values.astype(float, copy=False), fractions.to_numpy()
    own_values, own_parts = by_subject(subjects[controls], values[controls], parts[controls])
    fit = fit_residuals(own_values, own_parts, nonnegative=nonnegative)
    residuals = apply_residuals(values, parts, fit.profiles)
    for position, person in enumerate(people):
        rows = np.flatnonzero(subjects == person)
        if len(rows) == 1:
            residuals[rows] = fit.left_out[position]
        else:
            others = people != person
            profiles = least_squares.fit(own_parts[others], own_values[others], nonnegative=nonnegative)
            residuals[rows] = apply_residuals(values[rows], parts[rows], profiles)
    means, centres = mean_of_seen(own_values.T), mean_of_seen(residuals[controls].T)
    variances, seen = (
        mean_of_seen((own_values - means).T ** 2),
        np.sum(~np.isnan(residuals[controls]), axis=0),
    )
    sds = np.sqrt(mean_of_seen((residuals[controls] - centres).T ** 2) * seen / np.maximum(seen - 1, 1))
    kept = (variances > 1e-12 * means**2) & (sds > 0)
    require(kept.any(), "no gene varies between the controls.")
    if not kept.all():
        note(
            f"Dropped {count(int((~kept).sum()), 'gene')} constant in the controls, or measured in too few of them."
        )
    genes, residuals, left_out = study.genes[kept], residuals[:, kept], fit.left_out[:, kept]
    z = (residuals - centres[kept]) / sds[kept]
    tests = []
    for level in levels[1:]:
        rows = (groups == level).to_numpy()
        own, own_fractions = by_subject(subjects[rows], residuals[rows], parts[rows])
        if len(own) < _FEWEST_TO_TEST:
            note(f"Did not test {level}, which has under {_FEWEST_TO_TEST} independent samples.")
            continue
        tests.append(
            _test(own, own_fractions, left_out, own_parts, genes, means[kept], f"{level} - {levels[0]}")
        )
    spread = np.sqrt(mean_of_seen(np.minimum(z**2, 25)))
    return Residuals(
        pd.DataFrame(residuals, study.samples, genes, copy=False),
        pd.DataFrame(z, study.samples, genes, copy=False),
        pd.DataFrame(fit.profiles[:, kept], fractions.columns, genes),
        fractions,
        pd.concat(tests, ignore_index=True) if tests else pd.DataFrame(columns=_TEST_COLUMNS),
        pd.DataFrame({"group": groups, "control": controls, "departure": spread}, study.samples),
        pd.Series(1 - mean_of_seen(left_out.T**2) / variances[kept], genes),
    )


_TEST_COLUMNS = ["gene", "contrast", "effect", "relative", "t", "p", "fdr"]


def _test(
    residuals: np.ndarray,
    fractions: np.ndarray,
    left_out: np.ndarray,
    control_fractions: np.ndarray,
    genes: pd.Index,
    means: np.ndarray,
    contrast: str,
) -> pd.DataFrame:
    from unplait.cells.residuals import mean_residual_test

    effect, t, p = mean_residual_test(residuals, fractions, left_out, control_fractions)
    columns = genes, contrast, effect, effect / means, t, p, benjamini_hochberg(p)
    return pd.DataFrame(dict(zip(_TEST_COLUMNS, columns, strict=True))).sort_values(["p", "gene"])


def find_differences(
    study: Study,
    sheet: pd.DataFrame,
    group: str,
    reference: str | None,
    given: Data,
    covariates: Names,
    subject: str | None,
    method: str,
    permutations: int,
    seed: int,
) -> CellDifferences:
    """Each group against the reference, on the samples of those two alone."""
    require(
        10 <= permutations <= MOST_PERMUTATIONS, f"--permutations must be from 10 to {MOST_PERMUTATIONS:,}."
    )
    require(
        method == "cssam" or given is None, "plain SAM uses no fractions. Leave out --fractions or --method."
    )
    labelled = _groups(sheet, group, reference)[0].notna().to_numpy()
    if not labelled.all():
        note(
            f"Left out {count(int((~labelled).sum()), 'sample')} with no {group}: {listing(study.samples[~labelled])}."
        )
    study = study.of_samples(np.flatnonzero(labelled))
    linear, fractions = (
        with_fractions(study, given) if method == "cssam" else (None, sheet.loc[study.samples, []])
    )
    logged = study.of_samples(study.samples.get_indexer(fractions.index)).normalised()
    sheet = sheet.loc[fractions.index]
    groups, levels = _groups(sheet, group, reference)
    require(
        len(levels) > 1,
        f"column {groups.name!r} has one value only ({levels[0]}), so there is nothing to compare.",
    )
    note(f"The reference level of {groups.name!r} is {levels[0]}.")
    terms = column_terms(sheet, covariates)
    subjects = _subjects(sheet, subject, [str(groups.name), *terms])
    masks = {level: (groups == level).to_numpy() for level in levels}
    sizes = {level: len(set(subjects[mask])) for level, mask in masks.items()}
    fewest = _FEWEST_TO_TEST if linear is None else FEWEST_SAMPLES
    small = [level for level in levels if sizes[level] < fewest]
    require(
        levels[0] not in small and len(small) < len(levels) - 1,
        f"each group needs {fewest} independent samples, and there are fewer in {listing(small)}."
        + (" Plain SAM (--method sam) needs 3." if linear else ""),
    )
    if small:
        note(f"Did not test {listing(small)}, with under {fewest} independent samples.")
    levels = [level for level in levels if level not in small]
    if linear:
        smallest = min(sizes[level] for level in levels)
        fractions = fewer_types(
            fractions, [masks[level] for level in levels], smallest, "samples in the smallest group"
        )
    tables = []
    for level in levels[1:]:
        rows, contrast = masks[level] | masks[levels[0]], f"{level} - {levels[0]}"
        pair = _Pair(
            rows,
            masks[level][rows],
            subjects[rows],
            beside_groups(sheet[rows], terms, str(groups.name)),
            contrast,
        )
        with prefixed(f"{contrast}: "):
            tables.append(pair.test(logged, pd.DataFrame({WHOLE: 1.0}, sheet.index), permutations, seed))
            if linear:
                tables.append(pair.test(linear, fractions, permutations, seed))
    return CellDifferences(pd.concat(tables, ignore_index=True), fractions)


@dataclass(frozen=True)
class _Pair:
    """Two groups. All but `rows` are for their samples alone."""

    rows: np.ndarray
    cases: np.ndarray
    subjects: np.ndarray
    covariates: np.ndarray
    contrast: str

    def test(self, study: Study, fractions: pd.DataFrame, permutations: int, seed: int) -> pd.DataFrame:
        units = 2 * self.subjects + self.cases
        values, parts, covariates = by_subject(
            units, study.values[self.rows].astype(float), fractions.to_numpy()[self.rows], self.covariates
        )
        people, cases = pd.unique(units) // 2, pd.unique(units) % 2 == 1
        # A person in both groups swaps labels with no one else.
        strata = np.where(np.bincount(people)[people] > 1, people, -1)
        require(
            differences.is_estimable(parts, cases, covariates),
            f"for {self.contrast}, the cell types and covariates cannot all be told apart. Use fewer of either.",
        )
        kept = np.ptp(values, axis=0) > 0
        require(
            kept.any(),
            "no gene varies and is measured in every sample. Fill the gaps with 'unplait prepare --impute'.",
        )
        if not kept.all():
            note(f"Did not test {count(int((~kept).sum()), 'gene')} with missing values or no variation.")
        # On the linear scale noise grows with a gene's level, so each is taken relative to its mean.
        means = values[:, kept].mean(axis=0) if study.scale == "linear" else np.ones(kept.sum())
        found = differences.permutation_test(
            values[:, kept] / means, parts, cases, covariates, permutations, seed, strata
        )
        genes = study.genes[kept].to_numpy()
        order = np.argsort(-np.abs(found.d), axis=1, kind="stable")
        numbers = found._replace(effect=found.effect * means)._asdict()
        return pd.DataFrame(
            {
                "gene": genes[order.ravel()],
                "contrast": self.contrast,
                "cell_type": np.repeat(fractions.columns.to_numpy(), len(genes)),
                **{name: np.take_along_axis(part, order, axis=1).ravel() for name, part in numbers.items()},
            }
        )
