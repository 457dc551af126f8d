"""GSEA with labels: between two groups of a study, or on a ranked list."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.design import Design
from unplait.core.formula import term
from unplait.core.levels import as_labels, find_level, ordered_levels
from unplait.core.study import Study
from unplait.enrichment import running
from unplait.enrichment.background import MIN_SET_SIZE, measured_sets
from unplait.enrichment.sampled import Compared, contrast_names
from unplait.errors import concerning, count, listing, require
from unplait.genes.identifiers import to_symbols
from unplait.genes.sets import Membership
from unplait.genes.species import detect_species
from unplait.io.gene_sets import SetSources
from unplait.io.sheets import sheet_column
from unplait.notes import note
from unplait.prepare.reading import Reading
from unplait.stats.arrays import mean_of_seen, taken_out
from unplait.stats.linear import basis_of

FEWEST_RANKED = 20
MOST_NULL_SCORES = 100_000_000
_FEWER = "The folder of 'unplait compare' can be tested with fewer."


@dataclass(frozen=True)
class Testing:
    permutations: int = 1000
    weight: float = 1.0
    min_set_size: int = MIN_SET_SIZE
    max_set_size: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        require(10 <= self.permutations <= 1_000_000, "the permutations must number from 10 to 1,000,000.")
        require(0 <= self.weight <= 2, "the weight must be from 0 (ranks alone) to 2.")
        require(self.seed >= 0, "the seed cannot be negative.")


@dataclass(frozen=True)
class GSEA:
    table: pd.DataFrame  # a row for each gene set, the most significant first
    ranking: pd.Series  # each gene's metric, from high to low
    membership: Membership  # of the ranked genes, in that order
    weight: float
    ends: tuple[str, str]  # what the top and the bottom of the ranking mean
    permuted: str  # samples or genes; or nothing, where the sets' scores were tested

    def running_score(self, gene_set: str) -> pd.DataFrame:
        """The set's genes in order: each one's rank, and the score just before and just after it."""
        require(
            gene_set in self.membership.sets,
            f"{gene_set!r} was not tested. The gene sets are: {listing(self.table.index)}.",
        )
        ranks = np.sort(self.membership.members(self.membership.sets.get_loc(gene_set)))
        before, after = running.running_score(
            ranks, running.step_weights(self.ranking.to_numpy(), self.weight)
        )
        return pd.DataFrame({"rank": ranks + 1, "before": before, "after": after}, self.ranking.index[ranks])


def of_comparison(
    compared: Compared, contrast: str | None, sets: SetSources | None, testing: Testing
) -> GSEA:
    """The running scores describe the ranking by t. The direction, p and FDR are from the samples."""
    name, data = compared.contrast(contrast), compared.data
    rows = compared.table[contrast_names(compared.table) == name].dropna(subset="t")
    metric = pd.Series(rows["t"].to_numpy(), rows["feature"].to_numpy(), name=name)
    metric = metric.iloc[_order(metric, testing.seed)]
    result = _against_shuffled_genes(metric, data.species, data.keep_ids, sets, testing)
    tests = compared.test_sets(result.membership).loc[name]
    sides = np.where(tests["effect"] > 0, *result.ends).astype(object)
    table = result.table.loc[tests.index].assign(enriched_in=sides, p=tests["p"], fdr=tests["fdr"])
    return replace(result, table=table.rename_axis("gene_set"), permuted="")


def on_ranking(ranking: pd.Series, sets: SetSources | None, reading: Reading, testing: Testing) -> GSEA:
    require(pd.api.types.is_numeric_dtype(ranking), "a ranking needs a number for each gene.")
    values, ids = ranking.to_numpy(float), ranking.index.astype(str).to_numpy(object)
    finite = values[np.isfinite(values)]
    require(len(finite) and np.ptp(finite), "all genes have the same value, so there is no ranking.")
    if np.isinf(values).any():
        note(f"Gave {count(int(np.isinf(values).sum()), 'infinite value')} the most extreme finite one.")
    species = reading.species or detect_species(ids)
    genes = ids if reading.keep_ids else to_symbols(ids, species)
    named = pd.Series(values.clip(finite.min(), finite.max()), genes).dropna()
    metric = named.groupby(level=0).mean().rename(ranking.name or "value")
    if len(metric) < len(values):
        note(
            f"Ranked {len(metric):,} genes of {len(values):,} rows: repeats are averaged, and blanks left out."
        )
    if testing.weight and not metric.min() < 0 < metric.max():
        like_p = metric.min() >= 0 and 0.9 < metric.max() <= 1 and metric.quantile(0.75) > 0.3
        like_ranks = np.allclose(np.sort(finite) - finite.min(), np.arange(len(finite)))
        require(
            not (like_p or like_ranks),
            f"the values look like {'p-values' if like_p else 'ranks'}, so the weakest genes would count most. Give a signed "
            "statistic, such as t or the log fold change. To use their order alone, with the largest at the top, say --weight 0.",
        )
        note("The values all have one sign. The largest in size count most.")
    metric = metric.iloc[_order(metric, testing.seed)]
    if (tied := metric.duplicated(keep=False).mean()) > 0.2:
        note(f"{tied:.0%} of the genes share their value with another. Ties were put in random order.")
    note(
        "Shuffling genes ignores their correlation, so p is too small for co-expressed sets. With the samples, use "
        "--by, or give the folder of 'unplait compare'."
    )
    return _against_shuffled_genes(metric, species, reading.keep_ids, sets, testing)


def _against_shuffled_genes(
    metric: pd.Series, species: str, keep_ids: bool, sets: Any, testing: Testing
) -> GSEA:
    membership = _sets(metric, species, keep_ids, sets, testing)
    weights = running.step_weights(metric.to_numpy(), testing.weight)
    null = running.null_scores(
        running.shuffled_genes(weights), membership.matrix.tocsr(), testing.permutations, testing.seed
    )
    return _result(metric, membership, null, testing, ("top", "bottom"), "genes")


def _order(metric: pd.Series, seed: int) -> np.ndarray:
    """Ties go in random order, since the order of names or of a file would bring families together."""
    chance = np.random.default_rng(seed).permutation(len(metric))[np.argsort(np.argsort(metric.index))]
    return np.lexsort((chance, -metric.to_numpy()))


def _sets(metric: pd.Series, species: str, keep_ids: bool, sets: Any, testing: Testing) -> Membership:
    require(
        len(metric) >= FEWEST_RANKED,
        f"has {count(len(metric), 'gene')}, and a ranking needs at least {FEWEST_RANKED}. Rank all the measured genes.",
    )
    membership = measured_sets(
        metric.index, species, sets, keep_ids, testing.min_set_size, testing.max_set_size
    )
    require(
        len(membership.sets) * testing.permutations <= MOST_NULL_SCORES,
        f"{len(membership.sets):,} gene sets allow at most {MOST_NULL_SCORES // len(membership.sets):,} permutations. "
        "Ask for fewer, or give fewer sets.",
    )
    return membership


def _two_levels(column: pd.Series, case: str | None, control: str | None) -> tuple[str, str]:
    chosen = find_level(column, case) if case else None
    levels = [level for level in ordered_levels(column, control) if level != chosen]
    require(
        not (chosen and control and chosen == find_level(column, control)),
        "--case and --reference are the same.",
    )
    require(
        len(levels) >= 1 if chosen else len(levels) == 2,
        f"column {column.name!r} has the values {listing(ordered_levels(column), 20)}, and GSEA compares two. "
        "Name them with --case and --reference.",
    )
    return chosen or levels[1], levels[0]


def _by_subject(
    values: np.ndarray, cases: np.ndarray, batches: np.ndarray, subjects: pd.Series
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """One row for each subject in each group; which of those may swap labels; and whether they are pairs."""
    keys = [as_labels(subjects).to_numpy(), cases]
    means, batches = (
        pd.DataFrame(values).groupby(keys).mean(),
        pd.Series(batches).groupby(keys).first().to_numpy(),
    )
    if len(means) < len(values):
        note("Averaged each subject's samples within a group.")
    names = means.index.get_level_values(0)
    both, cases = names.duplicated(keep=False), means.index.get_level_values(1).to_numpy(bool)
    # A few people who crossed over must not cost the study all its other subjects.
    paired = bool(both.any() and both.sum() / 2 >= min(np.sum(cases & ~both), np.sum(~cases & ~both)))
    kept = both == paired
    if not kept.all():
        left = names[~kept].unique()
        note(f"Left out {count(len(left), 'subject')} {'not ' * paired}in both groups: {listing(left, 20)}.")
    return means.to_numpy()[kept], cases[kept], (pd.factorize(names)[0] if paired else batches)[kept], paired


def between_groups(
    study: Study,
    sets: SetSources | None,
    group: str,
    case: str | None,
    control: str | None,
    subject: str | None,
    batch: str | None,
    testing: Testing,
) -> GSEA:
    column = sheet_column(study.sheet, group, complete=False)
    case, control = _two_levels(column, case, control)
    labels = as_labels(column)
    if labels.isna().any():
        note(f"Left out the samples with no {column.name}: {listing(labels.index[labels.isna()], 20)}.")
    rows = np.flatnonzero(labels.isin([case, control]))
    # In order of name, so that the file's order does not choose the permutations.
    study = study.of_samples(rows[study.samples[rows].argsort()]).log()
    values, cases = study.values[:], (labels[study.samples] == case).to_numpy()
    require(
        min(cases.sum(), (~cases).sum()) >= 3,
        f"cannot compare {cases.sum():,} {case} with {(~cases).sum():,} {control}: each group needs at least 3. {_FEWER}",
    )
    title = str(column.name)
    design = Design.of(
        study.sheet,
        term(title, as_groups=True),
        {title: control},
        subject=subject,
        batch=batch,
        values=values,
        origin=study.origin,
    )
    if design.adjustments.size:
        # Without the labels, so that the real ones gain nothing over the shuffled.
        centred = values - (means := np.nan_to_num(mean_of_seen(values, axis=0)))
        basis = basis_of(np.column_stack([np.ones(len(values)), design.adjustments]))
        values = np.where(np.isnan(values), np.nan, taken_out(np.nan_to_num(centred), basis) + means)
    strata, paired = design.batch_codes, False
    if design.subjects is not None:
        values, cases, strata, paired = _by_subject(values, cases, strata, design.subjects)
    sizes = f"{cases.sum():,} {case} with {(~cases).sum():,} {control}"
    require(
        min(cases.sum(), (~cases).sum()) >= 3,
        f"cannot compare {sizes}: each group needs at least 3. {_FEWER}",
    )
    note(f"Compared {sizes}{', in pairs' * paired}.")
    labellings = math.prod(
        math.comb(int(np.sum(strata == each)), int(cases[strata == each].sum())) for each in set(strata)
    )
    if labellings < 200:
        note(
            f"These samples have only {labellings} labellings, so p cannot fall far below {min(2 / labellings, 1):.2g}. "
            "The folder of 'unplait compare' gives a stronger test."
        )
    seen = ~np.isnan(values)
    usable = (seen[cases].sum(axis=0) >= 2) & (seen[~cases].sum(axis=0) >= 2)
    usable &= np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
    if not usable.all():
        note(
            f"Left out {count(int((~usable).sum()), 'gene')} with one value, or under two values in a group."
        )
    values, genes = values[:, usable], study.genes[usable]
    metric = pd.Series(running.signal_to_noise(values)(cases[None])[0], genes, name="signal to noise")
    order = _order(metric, testing.seed)
    with concerning(study.source):
        membership = _sets(metric.iloc[order], study.species, study.keep_ids, sets, testing)
    # Relabellings sort the genes from an order that owes nothing to the real labels.
    shuffle = running.shuffled_labels(running.signal_to_noise(values), cases, strata, testing.weight)
    by_gene = membership.matrix.tocsr()[np.argsort(order)]
    null = running.null_scores(shuffle, by_gene, testing.permutations, testing.seed)
    return _result(metric.iloc[order], membership, null, testing, (case, control), "samples")


def _result(
    metric: pd.Series,
    membership: Membership,
    null: np.ndarray,
    testing: Testing,
    ends: tuple[str, str],
    permuted: str,
) -> GSEA:
    weights, genes = running.step_weights(metric.to_numpy(), testing.weight), metric.index.to_numpy()
    scores = running.enrichment_scores(np.arange(len(genes))[None], weights[None], membership.matrix.tocsr())[
        0
    ]
    edges = []
    for position, score in enumerate(scores):
        ranks = np.sort(membership.members(position))
        before, after = running.running_score(ranks, weights)
        edges.append(genes[ranks[: after.argmax() + 1] if score > 0 else ranks[before.argmin() :][::-1]])
    tests = running.significance(scores, null)
    table = pd.DataFrame(
        {
            "enriched_in": np.where(scores > 0, *ends).astype(object),
            "size": membership.sizes,
            "es": scores,
            **tests._asdict(),
            "leading_size": [len(edge) for edge in edges],
            "leading_edge": [", ".join(edge) for edge in edges],
        },
        membership.sets.rename("gene_set"),
    )
    order = np.lexsort((-np.abs(tests.nes), tests.fdr))
    return GSEA(table.iloc[order], metric.rename_axis("gene"), membership, testing.weight, ends, permuted)
