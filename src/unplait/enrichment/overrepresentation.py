"""From whatever holds gene lists, and whatever says which genes were measured, to a table of tests."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unplait.enrichment.background import SIGNIFICANT_FDR, Background, best_names
from unplait.enrichment.lists import choose_lists, ids_of, is_map, map_background, read_lists, tested_genes
from unplait.enrichment.sampled import Compared, contrast_names
from unplait.errors import InputError, concerning, count, listing, require
from unplait.genes import OTHER
from unplait.genes.collections import enrichment_collections
from unplait.genes.identifiers import to_symbols, too_few_in_common, translate
from unplait.genes.sets import GeneSets, align_sets
from unplait.genes.species import detect_species
from unplait.io.gene_sets import SetSources, gather_sets
from unplait.io.set_tables import NothingSignificant
from unplait.notes import note, prefixed
from unplait.prepare.reading import Reading

ANNOTATED = "annotated"
# Rows past this p are left out where a table of all tests would be longer than a spreadsheet holds.
_LONG_TABLE_P, _MOST_ROWS = 0.05, 100_000


class Measured(NamedTuple):
    genes: pd.Index
    species: str
    keep_ids: bool
    gave_lists: bool = False  # the lists are named as these genes are, so they need no mapping


@dataclass(frozen=True)
class Enrichment:
    table: pd.DataFrame  # a row for each list and each set that it overlaps
    lists: pd.DataFrame  # a row for each list: its name, sizes, best FDR and number of enriched sets
    background: int  # the number of genes
    gene_sets: int  # the number tested
    on_samples: bool = False  # p is from the samples of a comparison, and not from the overlap


def _named(ids: Any, reading: Reading) -> Measured:
    written = np.array(list(ids), dtype=object)
    species = reading.species or detect_species(written)
    symbols = written if reading.keep_ids else to_symbols(written, species)
    return Measured(pd.Index(symbols, dtype=object).dropna().unique(), species, reading.keep_ids)


def _of_map(folder: Path, reading: Reading) -> Measured:
    genes, options = map_background(folder)
    species = reading.species or options.get("species") or detect_species(genes.to_numpy())
    return Measured(genes, species, reading.keep_ids or bool(options.get("keep_ids")))


def measured_genes(source: Any, lists: GeneSets, reading: Reading) -> Measured:
    if is_map(source):
        return _of_map(Path(source), reading)
    if (ids := ids_of(source)) is not None:
        return _named(ids, reading)
    from unplait.prepare.loading import load_study

    study = load_study(source, None, reading, lambda: set().union(*lists.values()))
    # Genes with no reads, or with one value throughout, could never have been listed.
    study = study.log()
    values = study.values[:]
    varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
    if varies.any() and not varies.all():
        note(f"Left out {count(int((~varies).sum()), 'gene')} with one value throughout.")
    return Measured(study.genes[varies] if varies.any() else study.genes, study.species, study.keep_ids)


def _annotated(lists: GeneSets, sets: SetSources | None, reading: Reading) -> Measured:
    """With nothing known of what was measured: every gene of the gene sets, and of the lists."""

    with prefixed(None):
        own = _named(sorted(set().union(*lists.values())), reading)
        require(
            sets is not None or own.species != OTHER,
            f"the ids ({listing(own.genes, 4)}) are not human or mouse genes, so the built-in gene sets do not apply. "
            "Give your own with --sets, or say --species.",
        )
        genes = own.genes
        given = enrichment_collections(own.species) if sets is None else sets
        for source in given if isinstance(given, list | tuple) else [given]:
            ids = sorted(set().union(*gather_sets(source, own.species).values()))
            theirs = _named(ids, replace(reading, species=OTHER if own.species == OTHER else None))
            symbols = theirs.genes if own.keep_ids else translate(theirs.genes, theirs.species, own.species)
            genes = genes.union(pd.Index(symbols, dtype=object).dropna(), sort=False)
    note(f"The background is the {len(genes):,} genes of the gene sets and the list.")
    return own._replace(genes=genes)


def lists_and_background(
    source: Any, background: Any, sets: SetSources | None, reading: Reading, top_genes: int
) -> tuple[GeneSets, Measured]:
    # A model and a map are known by what they have, since their packages lie above this one.
    model = getattr(source, "model_", source)
    own = None
    if hasattr(model, "loadings") and not isinstance(model, pd.DataFrame):
        lists, own = model.gene_sets(top_genes), Measured(model.genes, model.species, model.keep_ids)
    elif hasattr(source, "gates") and not isinstance(source, pd.DataFrame):
        detected = source.statistics.genes[source.detected]
        lists, own = (
            source.gene_sets(),
            Measured(detected, source.settings["species"], source.settings["keep_ids"]),
        )
    else:
        tested = tested_genes(source)
        background = tested if background is None else background
        try:
            lists = read_lists(source)
        except NothingSignificant:
            lists = {Path(source).name.split(".")[0]: []}
    if isinstance(background, str | Path) and str(background) == ANNOTATED:
        return lists, _annotated(lists, sets, reading)
    if background is not None:
        with prefixed("Background: "):
            return lists, measured_genes(background, lists, reading)
    own = _of_map(Path(source), reading) if is_map(source) else own
    if own is None:
        raise InputError(
            "a list needs the genes that were measured, or whatever the tissue expresses looks enriched. Give them with "
            f"--background, as the expression file or a list. If any gene could have been listed, say --background {ANNOTATED}."
        )
    return lists, own._replace(gave_lists=True)


def over_representation(
    lists: GeneSets,
    measured: Measured,
    sets: SetSources | None,
    only: Any,
    min_set_size: int,
    max_set_size: int | None,
    source: object = None,
) -> Enrichment:
    with concerning(source):
        lists = choose_lists(lists, only)
        with prefixed("Lists: "):
            found = align_sets(
                lists, measured.genes, measured.species, keep_ids=measured.keep_ids or measured.gave_lists
            ).to_sets()
        found = {name: found[name] for name in lists}
        listed, inside = (set().union(*each.values()) for each in (lists, found))
        if listed and not inside:
            raise too_few_in_common(0, 1, sorted(listed), measured.genes, "the background")
        if min(map(len, found.values())) == len(measured.genes):
            raise InputError(
                "the list holds every gene of the background, so nothing can be enriched. The background should be "
                "all the genes that were measured."
            )
    if len(inside) < len(listed):
        note(
            f"The {len(listed):,} ids listed are {count(len(inside), 'gene')} of the background. The rest were left out."
        )
    prepared = Background.of(
        measured.genes,
        measured.species,
        sets,
        keep_ids=measured.keep_ids,
        min_set_size=min_set_size,
        max_set_size=max_set_size,
    )
    tested = len(prepared.membership.sets)
    long = len(found) > 1 and len(found) * tested > _MOST_ROWS
    if long:
        note(f"The table has only the tests with p up to {_LONG_TABLE_P}. The FDR counts all of them.")
    table = prepared.test(found, max_p=_LONG_TABLE_P if long else 1.0)
    return _summarised(table, lists, found, prepared)


def of_comparison(
    compared: Compared, sets: SetSources | None, only: Any, min_set_size: int, max_set_size: int | None
) -> Enrichment:
    """Each contrast has a list of the genes that are higher, and one of the lower. Each set is tested once, in the
    samples, and stands under the list of its own direction."""
    genes, data = compared.table.dropna(subset="p"), compared.data
    prepared = Background.of(
        genes["feature"],
        data.species,
        sets,
        keep_ids=data.keep_ids,
        min_set_size=min_set_size,
        max_set_size=max_set_size,
    )
    tests, lists, own = compared.test_sets(prepared.membership), {}, {}
    for contrast, rows in genes.groupby(contrast_names(genes), sort=False):
        for side, sign in (("higher", 1), ("lower", -1)):
            name = f"{side}: {contrast}"  # figures cut a long name at its end
            lists[name] = list(
                rows.loc[(rows["fdr"] < SIGNIFICANT_FDR) & (sign * rows["effect"] > 0), "feature"]
            )
            own[name] = tests.loc[contrast][sign * tests.loc[contrast, "effect"] > 0]
    lists = choose_lists(lists, only)
    table = pd.concat([prepared.describe(name, lists[name], own[name]) for name in lists], ignore_index=True)
    return replace(_summarised(table, lists, lists, prepared), on_samples=True)


def _summarised(table: pd.DataFrame, lists: GeneSets, found: GeneSets, prepared: Background) -> Enrichment:
    names = pd.Index(list(found), dtype=object, name="list")
    significant = (table["fdr"] < SIGNIFICANT_FDR).groupby(table["list"]).sum()
    summary = {
        "name": best_names(table, list(found)),
        "fdr": table.groupby("list")["fdr"].min().reindex(names),
        "enriched_sets": significant.reindex(names, fill_value=0),
        "listed": [len(genes) for genes in lists.values()],
        "measured": [len(genes) for genes in found.values()],
    }
    return Enrichment(
        table, pd.DataFrame(summary, names), len(prepared.membership.genes), len(prepared.membership.sets)
    )
