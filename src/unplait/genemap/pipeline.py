"""The steps of `map` and `gate`, which the command line and Python share."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.core.blocks import split
from unplait.core.levels import find_level
from unplait.core.study import Data
from unplait.core.subjects import find_subjects
from unplait.enrichment.lists import read_lists
from unplait.errors import concerning, count, listing, require
from unplait.genemap.building import map_again, map_study
from unplait.genemap.gate_files import carried_over, read_gates
from unplait.genemap.gating import annotate, automatic_gates, dbscan_gates
from unplait.genemap.islands import FEWEST_SAMPLES
from unplait.genemap.model import GeneMap
from unplait.genemap.pairing import pair_samples
from unplait.genemap.settings import Embedding, Filters, Gating, Scope
from unplait.genemap.storage import is_saved_map, open_map
from unplait.genemap.tsne import Callback
from unplait.io.gene_sets import SetSources, ids_in_sets
from unplait.io.sheets import Sheet
from unplait.io.text import existing
from unplait.io.workspace import Workspace
from unplait.notes import note
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading
from unplait.progress import track


class Gated(NamedTuple):
    map: GeneMap
    enrichment: pd.DataFrame | None


def make_map(
    data: Data,
    samples: Sheet | None,
    scope: Scope,
    filters: Filters,
    embedding: Embedding,
    gating: Gating,
    sets: SetSources | None,
    reading: Reading,
    workspace: Workspace,
    callback: Callback | None = None,
) -> Gated:
    # A mistyped name should not wait for the embedding.
    ids_in_sets(sets)
    for given in (gating.gates, embedding.start):
        if isinstance(given, Path):
            with concerning(given):
                existing(given)
    source = data[0] if isinstance(data, list | tuple) and len(data) == 1 else data
    if isinstance(source, GeneMap) or is_saved_map(source):
        require(
            filters == Filters()
            and samples is None
            and not (reading.where or reading.exclude)
            and scope == Scope(gate=scope.gate),
            "a saved map keeps its samples, pairing and filters. To change them, give the expression file.",
        )
        earlier = open_map(source)
        if scope.gate is not None and gating.gates is not None:
            earlier, gating = (
                earlier.with_gates(read_gates(gating.gates, earlier)),
                replace(gating, gates=None),
            )
        return gate_map(map_again(earlier, scope.gate, embedding, callback), gating, sets)
    require(
        scope.gate is None,
        "--gate maps one gate of a saved map again. Give that map's folder in place of the expression.",
    )
    study = load_study(
        data,
        samples,
        reading,
        lambda: ids_in_sets(None if scope.genes is None else read_lists(scope.genes)),
        workspace,
    )
    sheet = study.sheet
    with concerning(study.source if samples is None else samples):
        pairing = pair_samples(sheet, scope.subject, scope.condition, scope.level)
        people = None if scope.condition else find_subjects(sheet, scope.subject)
    require(
        pairing.conditions or gating.gate_on is None,
        "--gate-on is for a paired map. Add --subject and --condition.",
    )
    if gating.gate_on is not None:
        find_level(pd.Series(pairing.conditions, name=scope.condition), gating.gate_on)
    bare, mapped = map_study(
        study,
        sheet,
        pairing,
        filters,
        embedding,
        workspace,
        scope.genes,
        callback,
        condition=scope.condition,
        people=None if people is None or people.is_unique else str(people.name),
    )
    origin = study.with_subject(scope.subject).origin_of("gate means").record(sheet)
    gated, enrichment = gate_map(replace(bare, settings=bare.settings | {"origin": origin}), gating, sets)
    if len(gated.values) < len(sheet):
        blocks = split(mapped.values)
        parts = workspace.map(lambda block: gated.means_of(block.read(), mapped.samples[block.rows]), blocks)
        gated = replace(gated, whole=(sheet, pd.concat(track(parts, "Averaging the gates", len(blocks)))))
    return Gated(gated, enrichment)


def gate_map(gene_map: GeneMap, gating: Gating, sets: SetSources | None) -> Gated:
    if isinstance(gating.gates, GeneMap):
        gates = carried_over(gating.gates.gates, gene_map)
    elif gating.gates is not None:
        gates = read_gates(gating.gates, gene_map, gating.gate_on)
    elif gating.by_dbscan:
        gates = dbscan_gates(gene_map, gating.eps, gating.min_points, gating.gate_on)
    else:
        gates = automatic_gates(gene_map, gating.gate_on)
        if gene_map.pairing.shape[1] < FEWEST_SAMPLES:
            note(
                f"Automatic gates need {FEWEST_SAMPLES} samples or subjects, to tell a signal from chance, so there are none."
            )
        elif not gates:
            note(
                "No group of genes agrees more than shuffled genes do, so there are no gates. t-SNE draws clumps in noise too."
            )
    gates, enrichment = annotate(gene_map, gates, sets)
    method = "given" if gating.gates is not None else "dbscan" if gating.by_dbscan else "automatic"
    gated = replace(gene_map.with_gates(gates), settings=gene_map.settings | {"gating": method})
    if (twice := np.flatnonzero(sum((gated.members(gate).astype(int) for gate in gates), 0) > 1)).size:
        genes = gated.genes[np.unique(twice % len(gated.genes))]
        note(
            f"Gates overlap in {count(len(genes), 'gene')}, which count in each, and have the last in map.tsv: {listing(genes)}."
        )
    return Gated(gated, enrichment)
