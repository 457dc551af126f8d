"""How genes move between the conditions of a paired map."""

from itertools import pairwise

import numpy as np
import pandas as pd

from unplait.errors import require
from unplait.genemap.density import radius
from unplait.genemap.model import GeneMap
from unplait.genemap.profiles import coherence
from unplait.io.gates import inside

_FEWEST_GENES = 5
_MOST, _A_PART = 0.5, 0.2  # shares of a gate's genes


def regions(gene_map: GeneMap) -> np.ndarray:
    """Conditions × genes: the gate in whose part of the map each point lies.

    A gate drawn on one condition follows its genes, and so says nothing of where they go. Its part of the map is
    its polygon, or else the surroundings of its points in that condition.
    """
    from scipy.spatial import KDTree

    require(
        gene_map.conditions,
        "this map is not paired, so nothing moves. Make it with --subject and --condition.",
    )
    labels, positions = np.zeros(len(gene_map.positions), int), gene_map.positions
    for gate in gene_map.gates:
        members = gene_map.members(gate)
        if gate.polygon:
            members = inside(gate.polygon, positions)
        elif not gate.by_condition:
            points = gene_map.points_of(gate.condition or gene_map.conditions[0])
            tree = KDTree(positions[points])
            gaps, closest = tree.query(positions)
            members = members[points][closest]
            spacing = tree.query(positions[points][closest[members]], min(6, tree.n))[0][:, -1]
            members[members] = gaps[members] <= 2 * spacing
        labels[members] = gate.number
    return labels.reshape(len(gene_map.conditions), -1)


def moves(gene_map: GeneMap) -> pd.DataFrame:
    """From each condition to the next: how many genes go from each gate to each other. Gate 0 is ungated."""
    tables = []
    for (first, before), (second, after) in pairwise(
        zip(gene_map.conditions, regions(gene_map), strict=True)
    ):
        genes = pd.Series(gene_map.genes).groupby([before, after]).agg(genes="size", members=", ".join)
        table = genes.rename_axis(["from_gate", "to_gate"]).reset_index()
        table.insert(3, "share", table["genes"] / table.groupby("from_gate")["genes"].transform("sum"))
        table.insert(0, "to_condition", second)
        table.insert(0, "from_condition", first)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def gate_fates(gene_map: GeneMap) -> pd.DataFrame:
    """What becomes of each gate's genes in the next condition.

    `shift` is their median distance moved, as a share of the map's radius. `same_pattern` is the correlation, over
    subjects, of their mean before and after.
    """
    labels = regions(gene_map)
    places = gene_map.positions.reshape(*labels.shape, 2)
    profiles = gene_map.profiles().reshape(*labels.shape, -1)
    rows = []
    for step, (first, second) in enumerate(pairwise(gene_map.conditions)):
        for gate in gene_map.gates:
            if (own := labels[step] == gate.number).sum() < _FEWEST_GENES:
                continue
            shares = pd.Series(labels[step + 1, own]).value_counts(normalize=True)
            before, after = profiles[step, own], profiles[step + 1, own]
            means = before.mean(axis=0), after.mean(axis=0)
            rows.append(
                (
                    *(gate.number, first, second, int(own.sum()), _fate(gate.number, shares)),
                    ", ".join(map(str, shares.index[shares >= min(_A_PART, shares.max())])),
                    shares.get(gate.number, 0.0),
                    np.median(np.linalg.norm(places[step + 1, own] - places[step, own], axis=1))
                    / radius(gene_map.positions),
                    means[0] @ means[1] / max(np.linalg.norm(means[0]) * np.linalg.norm(means[1]), 1e-12),
                    *(coherence(before), coherence(after)),
                )
            )
    columns = "gate from_condition to_condition genes fate to_gates stayed shift same_pattern coherence_before coherence_after"
    return pd.DataFrame(rows, columns=columns.split())


def _fate(gate: int, shares: pd.Series) -> str:
    """`shares` are of the gate's genes by where they go, largest first."""
    parts = shares[(shares.index > 0) & (shares >= _A_PART)]
    if len(parts) > 1:
        return "splits"
    if parts.sum() < _MOST:
        return "scatters"
    return "stays" if parts.index[0] == gate else "moves"
