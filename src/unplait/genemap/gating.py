"""Ways to gate a finished map, and to say what its gates hold."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unplait.enrichment.background import Background, best_names
from unplait.errors import InputError, require
from unplait.genemap.islands import by_size, find_islands, without_common_signal
from unplait.genemap.model import GeneMap
from unplait.genemap.neighbours import nearest_on_map
from unplait.io.gates import MOST_GATES, Gate, as_polygon, inside
from unplait.io.gene_sets import SetSources
from unplait.notes import note

MIN_POINTS = 10


def gate_of_points(
    gene_map: GeneMap, chosen: np.ndarray, number: int, condition: str | None, **rest: Any
) -> Gate:
    """`chosen` marks points of the one condition, or of all."""
    drawn_on = None if condition is None else gene_map.find_condition(condition)
    gate = Gate.numbered(number, (), condition=drawn_on, **rest)
    return gate.holding(gene_map.genes, gene_map.conditions, chosen)


def _gates_of_labels(gene_map: GeneMap, labels: np.ndarray, condition: str | None) -> tuple[Gate, ...]:
    return tuple(
        gate_of_points(gene_map, labels == number, number, condition) for number in range(1, labels.max() + 1)
    )


def polygon_gate(
    gene_map: GeneMap,
    polygon: Any,
    number: int | None = None,
    name: str | None = None,
    colour: str | None = None,
    condition: str | None = None,
) -> Gate:
    """The gate of the points inside a polygon. By default it takes the next free number."""
    corners = as_polygon(polygon)
    number = max((gate.number for gate in gene_map.gates), default=0) + 1 if number is None else number
    chosen = inside(corners, gene_map.positions[gene_map.points_of(condition)])
    return gate_of_points(gene_map, chosen, number, condition, name=name, colour=colour, polygon=corners)


def automatic_gates(gene_map: GeneMap, condition: str | None = None) -> tuple[Gate, ...]:
    points, profiles = gene_map.points_of(condition), gene_map.profiles("z")
    if gene_map.settings["within"]:
        profiles = without_common_signal(profiles, gene_map.pairing.shape[0])
    labels = find_islands(
        profiles[points],
        gene_map.positions[points],
        len(gene_map.genes),
        gene_map.settings["seed"],
        gene_map.profile_people,
    )
    return _gates_of_labels(gene_map, labels, condition)


def dbscan_gates(
    gene_map: GeneMap, eps: float | None = None, min_points: int | None = None, condition: str | None = None
) -> tuple[Gate, ...]:
    from sklearn.cluster import DBSCAN

    min_points = MIN_POINTS if min_points is None else min_points
    positions = gene_map.positions[gene_map.points_of(condition)].astype(float)
    require(eps is None or 0 < eps < np.inf, "--eps must be above 0.")
    require(
        2 <= min_points <= len(positions),
        f"--min-points must be from 2 to {len(positions):,}, the number of points.",
    )
    if eps is None:
        furthest = positions[nearest_on_map(positions, min_points - 1)[:, -1]]
        eps = max(float(f"{np.median(np.linalg.norm(furthest - positions, axis=1)):.3g}"), 1e-6)
        note(f"DBSCAN used --eps {eps:g}, within which half of the points have {min_points}.")
    labels = DBSCAN(eps, min_samples=min_points).fit_predict(positions) + 1
    require(
        labels.max() <= MOST_GATES,
        f"DBSCAN found {labels.max():,} gates, and a map takes at most {MOST_GATES:,}. Raise --eps or --min-points.",
    )
    return _gates_of_labels(gene_map, by_size(labels, len(gene_map.genes), 1), condition)


def gate_enrichment(
    gene_map: GeneMap, gates: Iterable[Gate] | None = None, sets: SetSources | None = None, top: int = 10
) -> pd.DataFrame:
    """The gene sets most over-represented in each gate, among the genes that were detected."""
    background = gene_map.cache.get("background") if sets is None else None
    if background is None:
        genes, settings = gene_map.statistics.genes[gene_map.detected], gene_map.settings
        background = Background.of(genes, settings["species"], sets, keep_ids=settings["keep_ids"])
        if sets is None:
            gene_map.cache["background"] = background
    lists = {gate.name: list(gate.genes) for gate in (gene_map.gates if gates is None else gates)}
    return background.test(lists, top=top).rename(columns={"list": "gate"})


def annotate(
    gene_map: GeneMap, gates: Iterable[Gate], sets: SetSources | None = None
) -> tuple[tuple[Gate, ...], pd.DataFrame | None]:
    """The gates with their annotations, and the enrichment behind those."""
    gates = tuple(gates)
    if not gates:
        return gates, None
    try:
        table = gate_enrichment(gene_map, gates, sets)
    except InputError:
        if sets is not None:
            raise
        note(
            "The built-in gene sets do not fit these ids, so the gates have no annotation. Give your own with --sets."
        )
        return gates, None
    names = best_names(table.rename(columns={"gate": "list"}), [gate.name for gate in gates])
    return tuple(replace(gate, annotation=names[gate.name]) for gate in gates), table


def annotated(gene_map: GeneMap, gates: Iterable[Gate], sets: SetSources | None = None) -> tuple[Gate, ...]:
    return annotate(gene_map, gates, sets)[0]
