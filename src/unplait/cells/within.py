"""What changes within cells: residual profiles and csSAM, for a study and its sample sheet."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unplait.cells import differences
from unplait.cells.composition import by_subject, fewer_types, with_fractions
from unplait.cells.merging import FEWEST_SAMPLES
from unplait.core.covariates import Names, column_terms
from unplait.core.design import Design
from unplait.core.features import Features
from unplait.core.formula import formula_of, term
from unplait.core.levels import as_labels, find_level, ordered_levels, split_assignment
from unplait.core.origin import RESIDUALS, Origin, remember
from unplait.core.study import Data, Study
from unplait.errors import InputError, count, listing, require
from unplait.io.sheets import sheet_column
from unplait.notes import note, prefixed
from unplait.stats.arrays import mean_of_seen
from unplait.stats.fdr import benjamini_hochberg
from unplait.stats.linear import with_independent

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
    in_fit: dict[
        str, pd.DataFrame
    ]  # the controls' residuals and z_scores from the fit to all of them, for tests
    sheet: pd.DataFrame
    origin: Origin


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


def _design(
    study: Study,
    groups: pd.Series,
    reference: str,
    terms: dict[str, str],
    subject: str | None,
    batch: str | None,
) -> Design:
    """Samples with no label are one more group. One group alone still has its subjects."""
    compared = [term(str(groups.name), as_groups=True)] * (groups.nunique() > 1)
    sheet = study.sheet.assign(**{str(groups.name): groups.fillna("")})
    values = (
        study.log().values
        if study.scale != "linear"
        else np.log2(study.values + np.nanmean(study.values) / 100)
    )
    return Design.of(
        sheet,
        formula_of([*compared, *terms.values()]),
        {str(groups.name): reference} if compared else None,
        subject=subject,
        batch=batch,
        values=values,
        origin=study.origin,
        besides=[str(groups.name)],
    )


def find_residuals(
    study: Study, reference: str, given: Data, subject: str | None, batch: str | None, nonnegative: bool
) -> Residuals:
    from unplait.cells import least_squares
    from unplait.cells.residuals import apply_residuals, fit_residuals, mean_residual_test

    try:
        column, value = split_assignment(reference, study.sheet)
        find_level(column, value)
    except InputError as error:
        raise InputError(
            f"residuals need controls to learn each cell type's normal expression from, but {error}"
        ) from None
    study, fractions = with_fractions(study, given)
    groups, levels = _groups(study.sheet, str(column.name), value)
    design = _design(study, groups, levels[0], {}, subject, batch)
    controls, subjects = (groups == levels[0]).to_numpy(), design.subject_codes
    people = pd.unique(subjects[controls])
    fractions = fewer_types(fractions, [controls], len(people), "controls")
    values, parts = study.values.astype(float, copy=False), fractions.to_numpy()
    own_values, own_parts = by_subject(subjects[controls], values[controls], parts[controls])
    fit = fit_residuals(own_values, own_parts, nonnegative=nonnegative)
    residuals = apply_residuals(values, parts, fit.profiles)
    fitted = residuals.copy()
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
    in_fit = pd.DataFrame(fitted[:, kept], study.samples, genes, copy=False)
    covariates = fractions if study.origin.covariates is None else fractions.join(study.origin.covariates)
    origin = study.origin.derived(RESIDUALS, covariates=covariates)
    tests = []
    for level in levels[1:]:
        rows, contrast = (groups == level).to_numpy(), f"{level} - {levels[0]}"
        own, own_fractions = by_subject(subjects[rows], residuals[rows], parts[rows])
        if len(own) < _FEWEST_TO_TEST:
            note(f"Did not test {level}, which has under {_FEWEST_TO_TEST} independent samples.")
            continue
        if design.adjustments.size:
            pair = Features(in_fit, study.sheet, origin).of_samples(rows | controls)
            found = _adjusted_test(pair, str(groups.name), levels[0], design, batch)
        else:
            found = mean_residual_test(own, own_fractions, left_out, own_parts)
        tests.append(_table(genes, contrast, means[kept], *found))
    spread = np.sqrt(mean_of_seen(np.minimum(z**2, 25)))
    tested = {"residuals": in_fit[controls], "z_scores": (in_fit[controls] - centres[kept]) / sds[kept]}
    return Residuals(
        _remembering(
            pd.DataFrame(residuals, study.samples, genes, copy=False),
            tested["residuals"],
            origin,
            study.sheet,
        ),
        _remembering(
            pd.DataFrame(z, study.samples, genes, copy=False), tested["z_scores"], origin, study.sheet
        ),
        pd.DataFrame(fit.profiles[:, kept], fractions.columns, genes),
        fractions,
        pd.concat(tests, ignore_index=True) if tests else pd.DataFrame(columns=_TEST_COLUMNS),
        pd.DataFrame({"group": groups, "control": controls, "departure": spread}, study.samples),
        pd.Series(1 - mean_of_seen(left_out.T**2) / variances[kept], genes),
        tested,
        study.sheet,
        origin,
    )


_TEST_COLUMNS = ["gene", "contrast", "effect", "relative", "t", "p", "fdr"]


def _remembering(
    table: pd.DataFrame, in_fit: pd.DataFrame, origin: Origin, sheet: pd.DataFrame
) -> pd.DataFrame:
    return remember(table.copy(), origin, sheet, (table, in_fit), left_out=True)


def _adjusted_test(
    data: Features, group: str, control: str, design: Design, batch: str | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With batches, the groups, the batches and the fractions are fitted together."""
    from unplait.comparison.compare import answer
    from unplait.comparison.question import Question

    subject = "none" if design.subjects is None else str(design.subjects.name)
    if design.subjects is not None:
        data = replace(data, sheet=data.sheet.assign(**{subject: design.subjects}))
    with prefixed(None):
        table = answer(
            data, Question(term(group, as_groups=True), subject, [f"{group}={control}"], batch=batch)
        ).table
    effect, t, p = table.set_index("feature").loc[data.values.columns, ["effect", "t", "p"]].to_numpy().T
    return effect, t, p


def _table(
    genes: pd.Index, contrast: str, means: np.ndarray, effect: np.ndarray, t: np.ndarray, p: np.ndarray
) -> pd.DataFrame:
    columns = genes, contrast, effect, effect / means, t, p, benjamini_hochberg(p)
    return pd.DataFrame(dict(zip(_TEST_COLUMNS, columns, strict=True))).sort_values(["p", "gene"])


def find_differences(
    study: Study,
    group: str,
    reference: str | None,
    given: Data,
    covariates: Names,
    subject: str | None,
    batch: str | None,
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
    labelled = _groups(study.sheet, group, reference)[0].notna().to_numpy()
    if not labelled.all():
        note(
            f"Left out {count(int((~labelled).sum()), 'sample')} with no {group}: {listing(study.samples[~labelled])}."
        )
        study = study.of_samples(np.flatnonzero(labelled))
    linear, fractions = with_fractions(study, given) if method == "cssam" else (None, study.sheet[[]])
    if len(fractions) < len(study.samples):
        study = study.of_samples(study.samples.get_indexer(fractions.index))
    logged, sheet = study.log(), study.sheet
    groups, levels = _groups(sheet, group, reference)
    require(
        len(levels) > 1,
        f"column {groups.name!r} has one value only ({levels[0]}), so there is nothing to compare.",
    )
    terms = column_terms(sheet, covariates)
    design = _design(logged, groups, levels[0], terms, subject, batch)
    subjects = design.subject_codes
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
        with prefixed(None):
            own = _design(
                logged.of_samples(np.flatnonzero(rows)), groups[rows], levels[0], terms, "none", batch
            )
        beside = own.matrix[:, own.terms["v0",].stop :]
        pair = _Pair(rows, masks[level][rows], subjects[rows], own.batch_codes, beside, contrast)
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
    batches: np.ndarray
    covariates: np.ndarray
    contrast: str

    def test(self, study: Study, fractions: pd.DataFrame, permutations: int, seed: int) -> pd.DataFrame:
        units = 2 * self.subjects + self.cases
        values, parts, covariates = by_subject(
            units, study.values[self.rows].astype(float), fractions.to_numpy()[self.rows], self.covariates
        )
        # If everyone was run in every batch, their averages do not differ by batch.
        covariates = with_independent(np.ones((len(values), 1)), covariates)[:, 1:]
        people, cases = pd.unique(units) // 2, pd.unique(units) % 2 == 1
        # A person in both groups swaps labels with no one else, and the others within their batch.
        batches = pd.Series(self.batches).groupby(units, sort=False).first().to_numpy()
        strata = np.where(np.bincount(people)[people] > 1, people, -1 - batches)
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
