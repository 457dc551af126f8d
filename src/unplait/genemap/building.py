"""From a study, or from part of an earlier map, to a map with no gates yet."""

import hashlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.study import Study
from unplait.enrichment.lists import read_lists
from unplait.errors import concerning, count, require
from unplait.genemap.filters import Selection
from unplait.genemap.gate_files import read_positions
from unplait.genemap.measuring import Measured, measure_genes, neighbours_in_blocks
from unplait.genemap.model import GeneMap
from unplait.genemap.neighbours import Neighbours, affinities, nearest, neighbour_count
from unplait.genemap.pairing import Pairing
from unplait.genemap.settings import Embedding, Filters
from unplait.genemap.tsne import START_SPREAD, Callback, embed
from unplait.genes.identifiers import locate, to_symbols, too_few_in_common
from unplait.genes.sets import align_sets
from unplait.io.gene_sets import SetSources, ids_in_sets
from unplait.io.lazy import take_columns
from unplait.io.text import existing
from unplait.io.workspace import Workspace
from unplait.notes import note, prefixed

PERPLEXITY = 50.0
FEWEST_GENES, MOST_POINTS = 10, 200_000
MOST_VALUES_KEPT = 20_000_000
_FEWEST_SAMPLES_KEPT = 1000


def map_study(
    study: Study,
    sheet: pd.DataFrame,
    pairing: Pairing,
    filters: Filters,
    embedding: Embedding,
    workspace: Workspace,
    only: SetSources | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> tuple[GeneMap, Study]:
    """Also returns the mapped genes' logs in all the samples, which the map itself may not hold."""
    with concerning(study.source):
        measured = measure_genes(study, pairing, embedding.scaling, filters.min_expression, workspace)
        selection = _select(measured, filters, only)
        genes = np.flatnonzero(selection.kept)
        genes = genes[measured.study.genes[genes].argsort()]
        perplexity = choose_perplexity(len(genes), pairing, embedding.perplexity)
    mapped = measured.study.of_genes(genes)
    kept = pairing.spread(max(_FEWEST_SAMPLES_KEPT, MOST_VALUES_KEPT // len(genes)) // pairing.shape[0])
    whole = len(kept) == pairing.shape[1]
    rows = np.arange(len(sheet)) if whole else np.flatnonzero(np.isin(pairing.subject, kept))
    if not whole:
        note(
            f"The filters, distances and gate means use all {len(sheet):,} samples. The saved map keeps an even spread "
            f"of {len(rows):,}, for gating and displays."
        )
    values = take_columns(measured.study.values, genes)[rows].astype(np.float32, copy=False)
    settings |= asdict(selection.filters) | {
        "scale": study.scale,
        "species": study.species,
        "keep_ids": study.keep_ids,
        "samples": len(sheet),
        "within": None,
    }
    nowhere = np.empty((0, 2))
    bare = GeneMap(
        pd.DataFrame(values, study.samples[rows], mapped.genes.rename("gene"), copy=False),
        sheet.iloc[rows],
        pairing.of_samples(rows),
        nowhere,
        nowhere,
        nowhere,
        measured.statistics,
        selection.detected,
        settings,
    )
    k = neighbour_count(len(genes) * pairing.shape[0], perplexity)
    neighbours = None if whole else neighbours_in_blocks(measured, genes, k, workspace)
    return lay_out(bare, replace(embedding, perplexity=perplexity), callback, neighbours), mapped


def _select(measured: Measured, filters: Filters, only: SetSources | None) -> Selection:
    statistics, study = measured.statistics, measured.study
    if only is not None and filters.min_cv is None:
        filters = replace(filters, min_cv=0.0)
    selection = statistics.select(filters, measured.detections)
    used, paired = selection.filters, bool(measured.pairing.conditions)
    if dropped := int((~selection.detected).sum()):
        note(
            f"Dropped {count(dropped, 'gene')} that are constant, or do not reach {used.min_expression:.4g} in "
            f"{count(used.min_samples or 0, 'sample')}{' of every condition' * paired}."
        )
    if used.min_cv:
        note(
            f"Kept the {selection.kept.sum():,} of {selection.detected.sum():,} genes whose coefficient of variation is at "
            f"least {used.min_cv:.3g} times their decile's median{', in some condition' * paired}."
        )
    elif statistics.standardised and only is None:
        note(
            "Z-scores do not show which genes vary most, so all are mapped. Give the values before scaling, if you can."
        )
    if only is None:
        return selection
    with prefixed("Genes: "):
        sets = read_lists(only, study.species)
        wanted = align_sets(sets, study.genes, study.species, keep_ids=study.keep_ids).matrix.sum(axis=1) > 0
    if wanted.sum() < FEWEST_GENES:
        raise too_few_in_common(
            int(wanted.sum()), FEWEST_GENES, study.genes, sorted(ids_in_sets(sets)), "--genes"
        )
    note(f"Mapped {np.sum(selection.kept & wanted):,} of the {len(ids_in_sets(sets)):,} genes given.")
    return selection._replace(kept=selection.kept & wanted)


def map_again(
    earlier: GeneMap, gate: int | str | None, embedding: Embedding, callback: Callback | None = None
) -> GeneMap:
    """A new map of an earlier one's genes, or of those in one of its gates."""
    chosen = None if gate is None else earlier.gate(gate)
    values = earlier.values if chosen is None else earlier.values.loc[:, earlier.genes.isin(chosen.genes)]
    require(
        embedding.scaling in ("z", earlier.settings["scaling"]),
        f"--scaling {embedding.scaling} changes the filters too, so give the expression file in place of the map.",
    )
    if chosen:
        note(
            f"Mapped the {count(values.shape[1], 'gene')} of {chosen.name}. Its parts are gated on what they do not all share."
        )
    settings = earlier.settings | ({"within": chosen.name} if chosen else {})
    bare = replace(earlier, values=values, settings=settings, gates=(), whole=None, cache={})
    perplexity = choose_perplexity(values.shape[1], earlier.pairing, embedding.perplexity)
    return lay_out(bare, replace(embedding, perplexity=perplexity), callback)


def choose_perplexity(genes: int, pairing: Pairing, wanted: float | None) -> float:
    points = genes * pairing.shape[0]
    require(
        genes >= FEWEST_GENES,
        f"only {count(genes, 'gene')} would be mapped, and a map needs {FEWEST_GENES}. Give more genes, or lower --min-cv, --min-expression or --min-samples.",
    )
    require(
        points <= MOST_POINTS,
        f"the map would have {points:,} points, and the limit is {MOST_POINTS:,}. Raise --min-cv, or choose conditions with --level.",
    )
    most = (points - 1) // 3
    if wanted is None:
        if most < PERPLEXITY:
            note(f"Lowered the perplexity to {most}, the most that {count(genes, 'gene')} allow.")
        return min(PERPLEXITY, float(most))
    require(
        3 * wanted <= points - 1,
        f"a perplexity of {wanted:g} needs at least {3 * wanted + 1:,.0f} genes, and {genes:,} would be mapped. "
        f"Use --perplexity {most} or less, or keep more genes.",
    )
    return wanted


def lay_out(
    bare: GeneMap,
    embedding: Embedding,
    callback: Callback | None = None,
    neighbours: Neighbours | None = None,
) -> GeneMap:
    perplexity, conditions = embedding.perplexity or PERPLEXITY, bare.pairing.shape[0]
    start = random_start(bare.genes, embedding.seed)
    if embedding.start:
        start = _saved_start(Path(embedding.start), bare, start)
    if neighbours is None:
        k = neighbour_count(len(start) * conditions, perplexity)
        neighbours = nearest(bare.profiles(embedding.scaling), k)
    layout = embed(
        affinities(neighbours, perplexity), np.tile(start, (conditions, 1)), embedding.max_iter, callback
    )
    settings = bare.settings | asdict(embedding) | {"start": embedding.start and str(embedding.start)}
    settings |= {
        "iterations": int(layout.costs[-1, 0]),
        "cost": float(layout.costs[-1, 1]),
        "ended": layout.ended,
    }
    if layout.ended == "ran out of iterations" and layout.costs[-2, 1] > 1.005 * layout.costs[-1, 1]:
        note(
            f"Warning: the map was still changing after {embedding.max_iter:,} iterations. Raise --max-iter."
        )
    return replace(bare, positions=layout.positions, start=start, costs=layout.costs, settings=settings)


def random_start(genes: pd.Index, seed: int) -> np.ndarray:
    """A gene's start depends on its name and the seed alone, so that maps with other filters come out alike."""
    digests = b"".join(hashlib.blake2b(f"{seed} {gene}".encode(), digest_size=8).digest() for gene in genes)
    uniform = np.frombuffer(digests, "<u4").reshape(-1, 2) / 2**32
    return (START_SPREAD * np.sqrt(12) * (uniform - 0.5)).astype(np.float32)


def _saved_start(path: Path, bare: GeneMap, start: np.ndarray) -> np.ndarray:
    """Genes that the file lacks start at random."""
    with concerning(path):
        table = read_positions(existing(path / "start.tsv" if path.is_dir() else path), "gene")
        require(table is not None, "should have the columns gene, x and y, as start.tsv and map.tsv do.")
        assert table is not None
        table, exact = table.drop_duplicates("gene"), bare.settings["keep_ids"]
        with prefixed(None):
            ids = (
                table["gene"].to_numpy()
                if exact
                else to_symbols(table["gene"].to_numpy(), bare.settings["species"])
            )
        rows = locate(bare.genes, ids, exact=exact)
        if np.sum(rows >= 0) < 3:
            raise too_few_in_common(
                int(np.sum(rows >= 0)), 3, list(table["gene"]), list(bare.genes), "the map"
            )
        given = table[["x", "y"]].to_numpy()[rows[rows >= 0]]
        require(
            given.std(axis=0).all(),
            "puts every gene on one line. Give positions that differ in both x and y.",
        )
    if not 0.1 < given.std() / START_SPREAD < 10:
        given = (given - given.mean(axis=0)) * START_SPREAD / given.std()
    note(f"Started {len(given):,} of the {len(start):,} genes from their positions in {path.name}.")
    start[rows >= 0] = given
    return start
