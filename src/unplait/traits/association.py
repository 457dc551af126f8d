"""Test every trait against every variant."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtri

from unplait.core.batches import batch_columns, indicators
from unplait.core.covariates import column_terms, with_intercept
from unplait.core.features import Features
from unplait.core.levels import as_labels
from unplait.core.study import Data
from unplait.core.subjects import person_column
from unplait.errors import concerning, count, listing, require
from unplait.io.features import feature_file
from unplait.io.results import read_record
from unplait.io.sheets import Sheet
from unplait.notes import note
from unplait.prepare.features import load_features
from unplait.prepare.loading import as_table
from unplait.prepare.reading import Reading
from unplait.stats.fdr import benjamini_hochberg
from unplait.stats.linear import by_missingness, with_independent
from unplait.traits.adjustment import Adjustment, adjustment_of, structure_of
from unplait.traits.control import controlled
from unplait.traits.genotypes import Genotypes, Source, genotypes_of, open_genotypes
from unplait.traits.options import Scan
from unplait.traits.regression import SIGNIFICANT, TESTED, Cohort, Limits, cohort_of, p_values, unexplained
from unplait.traits.scanning import Tally, scan_all
from unplait.traits.variants import describe, read_positions

MIN_DF = 5
INFLATED = 1.1


@dataclass(frozen=True)
class Associations:
    table: pd.DataFrame  # the best tests, smallest p first
    traits: pd.DataFrame  # by feature: its best variant, and how its tests went
    quantiles: pd.DataFrame  # expected and observed p-values, of all the tests
    values: pd.DataFrame  # samples × traits, before adjustment
    dosages: pd.DataFrame  # samples × traits: those of each trait's best variant
    tests: int
    model: str | None  # the fingerprint of the model that gave the traits
    adjustment: Adjustment  # what the genotypes showed of ancestry and relatives


def associate(
    traits: Data, genotypes: Any, samples: Sheet | None, options: Scan, reading: Reading
) -> Associations:
    positions = None if options.positions is None else read_positions(options.positions)
    with concerning(genotypes):
        source = open_genotypes(genotypes)
    data = load_features(
        traits if samples is not None else _oriented(traits, source, reading), samples, reading
    )
    with concerning(samples):
        covariates = column_terms(data.sheet, options.covariates or [])
        batches = batch_columns(data.sheet, options.batch, covariates, data.origin.batch)
        people = _people(data.sheet, covariates, options.subject, source.names)
    with concerning(genotypes):
        opened = genotypes_of(source, pd.Index(people.unique()), options.field, options.keep_filtered)
        _note_matching(people, opened)
    with concerning(samples):
        values, design = _by_person(
            data, people[people.isin(opened.samples)], opened.samples, covariates, batches
        )
    with concerning(genotypes):
        structure = structure_of(source, pd.Index(people.unique()), opened.samples, options)
    values, design = _by_genome(values, design, structure.genomes)
    ancestry = structure.ancestry_beyond(design)
    cohorts = _cohorts(
        values, np.hstack([design, ancestry]), structure.relatedness, options.transform == "rank"
    )
    cohorts = controlled(cohorts, structure)
    adjustment = adjustment_of(structure, ancestry.shape[1], cohorts, values, options)
    limits = Limits(options.min_maf, options.min_mac, options.min_call_rate)
    with concerning(genotypes):
        tally = scan_all(opened, cohorts, values.shape[1], limits, options.top)
        _note_variants(tally, options)
    result = _assemble(tally, opened.label_names, positions, values, data, adjustment)
    order = people[people.isin(opened.samples[structure.genomes])].unique()
    return replace(result, values=result.values.loc[order], dosages=result.dosages.loc[order])


def _oriented(traits: Data, source: Source, reading: Reading) -> Data:
    """With no sample sheet, the genotypes' ids show whether a file has its samples in rows."""
    if not isinstance(traits, str | Path) or read_record((path := feature_file(Path(traits))).parent):
        return traits
    with concerning(path):
        table, names = as_table(path, reading), source.names
    if table.rows.index.isin(names).sum() > table.columns.index.isin(names).sum():
        return replace(table, rows=table.rows.rename_axis("sample"))
    return table


def _people(
    sheet: pd.DataFrame, covariates: dict[str, str], subject: str | None, known: set[str]
) -> pd.Series:
    """For each sample that can be used, the id of its person. The genotypes may go by the subjects' ids or the samples'."""
    own, column = sheet.index.to_series(), person_column(sheet, subject, covariates)
    if column is None:
        return own
    people = as_labels(column)
    genotyped = own[own.isin(known)].groupby(people).first()
    return (
        people.map(genotyped).fillna(people) if len(genotyped) > len(known.intersection(people)) else people
    )


def _note_matching(people: pd.Series, genotypes: Genotypes) -> None:
    found = len(genotypes.samples)
    require(
        found >= MIN_DF + 2,
        f"has genotypes for only {found} of the {people.nunique():,} people with traits, and a test needs {MIN_DF + 2}. Check their ids.",
    )
    if len(lacking := people.index[~people.isin(genotypes.samples)]):
        note(f"Left out {count(len(lacking), 'sample')} with no genotypes: {listing(lacking, 20)}.")
    if genotypes.unused:
        note(
            f"Passed over {count(genotypes.unused, 'column')} of the genotypes with no sample among the traits."
        )


def _by_person(
    data: Features, people: pd.Series, order: pd.Index, columns: dict[str, str], batches: list[pd.Series]
) -> tuple[pd.DataFrame, np.ndarray]:
    sheet, values = data.sheet.loc[people.index], data.values.loc[people.index]
    names = [*columns, *(f"the batch {batch.name!r}" for batch in batches)]
    note(f"Adjusted for {listing(names, 30)}." if names else "Adjusted for no covariates.")
    matrix = with_intercept(sheet, columns)
    for batch in batches:
        matrix = with_independent(matrix, indicators(batch[people.index]))
    design = pd.DataFrame(matrix, people.index)
    if people.is_unique:
        values, design = values.set_axis(people), design.set_axis(people)
    else:
        note(
            f"Averaged the {len(people):,} samples within {len(order):,} people, who are the independent units."
        )
        values, design = values.groupby(people).mean(), design.groupby(people).mean()
    return values.loc[order].rename_axis("sample"), design.loc[order].to_numpy()


def _by_genome(
    values: pd.DataFrame, design: np.ndarray, genomes: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """The first person with each genome gets the mean of all who have it, and the others are left with no traits."""
    if (genomes == np.arange(len(genomes))).all():
        return values, design
    return (
        values.groupby(values.index[genomes]).mean().reindex(values.index),
        pd.DataFrame(design).groupby(genomes).transform("mean").to_numpy(),
    )


def _cohorts(
    values: pd.DataFrame, design: np.ndarray, relatedness: sparse.csr_array, ranked: bool
) -> list[Cohort]:
    numbers, positions = values.to_numpy(), np.arange(values.shape[1])
    every = (
        cohort_of(numbers, design, relatedness, rows, positions[columns], ranked)
        for rows, columns in by_missingness(numbers)
    )
    cohorts = [cohort for cohort in every if len(cohort.traits) and cohort.df >= MIN_DF]
    require(
        cohorts,
        f"no trait can be tested: each must vary beyond the covariates, in {design.shape[1] + MIN_DF + 1} people or more with genotypes.",
    )
    if len(lost := np.setdiff1d(positions, np.concatenate([cohort.traits for cohort in cohorts]))):
        note(
            f"Could not test {count(len(lost), 'trait')}, for being constant or having too few values: {listing(values.columns[lost])}."
        )
    if ranked:
        note("Turned each trait into normal scores, so effects are in SDs for each copy of the allele.")
    return cohorts


def _note_variants(tally: Tally, options: Scan) -> None:
    tested, *others = tally.statuses[np.argmax(tally.statuses[:, TESTED] + tally.statuses.any(axis=1))]
    reasons = [
        f"called in under {options.min_call_rate:.0%} of the samples (--min-call-rate)",
        f"with a minor allele under {options.min_maf:g} in frequency or {options.min_mac:g} in copies (--min-maf, --min-mac)",
        "with no variation beyond the covariates",
        f"without {options.field or 'DS or GT'}"
        + " or failing FILTER (--keep-filtered)" * (not options.keep_filtered),
    ]
    dropped = [
        f"{count(int(number), 'variant')} {reason}"
        for number, reason in zip([*others, tally.passed_over], reasons, strict=True)
        if number
    ]
    require(
        tested, f"has no variant that can be tested. It has {'; '.join(dropped) or 'no rows of genotypes'}."
    )
    for text in dropped:
        note(f"Left out {text}.")


def _assemble(
    tally: Tally,
    label_names: list[str],
    positions: pd.DataFrame | None,
    values: pd.DataFrame,
    data: Features,
    adjustment: Adjustment,
) -> Associations:
    hits, tested = tally.prune(), tally.statuses[:, TESTED]
    p, total = p_values(hits.r, hits.df), int(tested.sum())
    order = np.lexsort((hits.trait, -np.abs(hits.r), p))
    bonferroni = np.minimum(1, p * tested[hits.trait])[order]
    leads = ~pd.Index(hits.trait[order]).duplicated()
    wanted = leads | (bonferroni < SIGNIFICANT) | (np.arange(len(p)) < tally.top)
    hits, p, bonferroni = hits.take(order[wanted]), p[order[wanted]], bonferroni[wanted]
    levels, ranks = tally.distribution()
    # Benjamini and Hochberg's minimum over larger p-values runs over the tests kept, and over the counts of the rest.
    beyond = np.minimum.accumulate(np.append(levels * total / ranks, 1)[::-1])[::-1]
    fdr = np.minimum(benjamini_hochberg(p) * total / len(p), beyond[np.searchsorted(levels, p)])
    if len(p) < total and fdr[min(tally.top, len(p)) - 1] < SIGNIFICANT:
        note(
            f"More tests may have an FDR below {SIGNIFICANT} than the {len(p):,} that are written. Raise --top to see them."
        )
    se = hits.slope * np.sqrt(unexplained(hits.r) / hits.df)
    table = describe(hits.labels, label_names, positions).assign(
        frequency=hits.frequency.astype(np.float32),
        calls=hits.calls.astype(int),
        effect=(hits.r * hits.slope).astype(np.float32),
        se=se.astype(np.float32),
        t=(hits.r * hits.slope / se).astype(np.float32),
        p=p,
        bonferroni=bonferroni,
        fdr=fdr,
    )
    table.insert(0, "feature", values.columns.to_numpy(object)[hits.trait])
    if table["pos"].isna().all():
        note(
            "The variants have no positions. Give a table of them with --positions, for a plot along the genome."
        )
    traits = table.drop_duplicates("feature").set_index("feature").drop(columns="fdr")
    rows = values.columns.get_indexer(traits.index)
    traits = traits.assign(
        fdr=benjamini_hochberg(traits["bonferroni"].to_numpy()),
        significant=np.bincount(hits.trait, bonferroni < SIGNIFICANT, len(tested)).astype(int)[rows],
        variants=tested[rows],
        samples=values.count().to_numpy()[rows],
        inflation=_inflation(tally.above_median[rows], tested[rows]),
    ).join(adjustment.traits)
    # By chance alone the estimate has an SD of 2.3 / √variants, of which only the unlinked ones count.
    unlinked = np.minimum(traits["variants"], adjustment.markers or np.inf)
    if len(inflated := traits.index[traits["inflation"] > INFLATED + 10 / np.sqrt(unlinked)]):
        note(
            f"Warning: p-values are too small for most variants of {listing(inflated)} (inflation up to {traits['inflation'].max():.2f}). "
            "LD with a QTL does that in a small region. Otherwise ancestry, relatives or batches do: give genome-wide "
            "genotypes with --structure-from, or add batches to --covariates."
        )
    if len(data.descriptions.columns):
        table, traits = table.join(data.descriptions["name"], on="feature"), traits.join(data.descriptions)
    exact = min(tally.top, len(p), 1000)
    quantiles = pd.DataFrame(
        {
            "expected": (np.append(np.arange(1, exact + 1), ranks[ranks > exact]) - 0.5) / total,
            "observed": np.append(p[:exact], levels[ranks > exact]),
        }
    )
    dosages = pd.DataFrame(tally.leading.T, values.index, values.columns)
    return Associations(table, traits, quantiles, values, dosages, total, data.origin.model, adjustment)


def _inflation(above_median: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """The genomic-control λ: the factor on χ² that would put this share of the tests above its median."""
    return chdtri(1, 0.5) / chdtri(1, (above_median + 0.5) / (tested + 1))
