"""Whether a map and its gates survive other seeds, perplexities, genes and samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.errors import require
from unplait.genemap.agreement import aligned, best_match, map_divergence, shared_neighbours
from unplait.genemap.building import FEWEST_GENES, choose_perplexity, random_start
from unplait.genemap.islands import find_islands, without_common_signal
from unplait.genemap.model import GeneMap
from unplait.genemap.neighbours import affinities, nearest, nearest_on_map, neighbour_count
from unplait.genemap.pairing import FEWEST_SAMPLES
from unplait.genemap.profiles import profiles_of
from unplait.genemap.storage import open_map
from unplait.genemap.tsne import embed
from unplait.progress import track

RANDOM = "random map"
_NEIGHBOURS, _GATE_NEIGHBOURS = 30, 5


class Repeat(NamedTuple):
    change: str
    genes: np.ndarray  # positions among the map's
    subjects: np.ndarray
    perplexity: float
    seed: int


@dataclass(frozen=True)
class Robustness:
    map: GeneMap
    repeats: pd.DataFrame  # change, repeat, genes, samples, perplexity, divergence, neighbours_kept
    details: pd.DataFrame  # change, repeat, gate, together, jaccard
    examples: dict[
        str, tuple[np.ndarray, np.ndarray]
    ]  # for each change: the points of one repeat, and their places

    @property
    def gates(self) -> pd.DataFrame:
        """For each gate, over all the repeats: how its genes stay together, and how well gating finds it again."""
        real = self.details["change"] != RANDOM
        table = (
            self.details[real]
            .groupby("gate")
            .agg(
                together=("together", "mean"), least_together=("together", "min"), jaccard=("jaccard", "mean")
            )
        )
        table["together_by_chance"] = self.details[~real].groupby("gate")["together"].mean()
        return self.map.gate_table()[["gate", "name", "annotation", "genes"]].join(table, on="gate")


def robustness(
    gene_map: GeneMap | str | Path,
    *,
    repeats: int = 2,
    perplexities: Sequence[float] | None = None,
    seed: int = 0,
) -> Robustness:
    """Map again `repeats` times with each change, always from a new start. By default the perplexity is halved and doubled."""
    gene_map, random = open_map(gene_map), np.random.default_rng(abs(seed))
    require(1 <= repeats <= 100, "--repeats must be from 1 to 100.")
    plans = [(number, plan) for number in range(repeats) for plan in _plans(gene_map, perplexities, random)]
    logs, members = (
        gene_map.pairing.arrange(gene_map.values.to_numpy()),
        list(map(gene_map.members, gene_map.gates)),
    )
    rows, details = [], []
    examples: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    for number, plan in track(plans, "Repeating the map", len(plans)):
        points = np.add.outer(np.arange(len(logs)) * len(gene_map.genes), plan.genes).ravel()
        original = gene_map.positions[points]
        if plan.change == RANDOM:
            positions, labels = (
                random.uniform(original.min(axis=0), original.max(axis=0), original.shape),
                None,
            )
        else:
            positions, labels = _repeat(gene_map, logs[:, plan.subjects][:, :, plan.genes], plan)
        k = min(_NEIGHBOURS, len(points) // 3)
        around = nearest_on_map(positions, k)
        sizes = len(plan.genes), len(plan.subjects), plan.perplexity
        kept = shared_neighbours(nearest_on_map(original, k), around)
        rows.append((plan.change, number + 1, *sizes, map_divergence(original, positions), kept))
        for gate, own in zip(gene_map.gates, members, strict=True):
            if (size := (own := own[points]).sum()) > 1:
                together = own[around[own, : min(_GATE_NEIGHBOURS, size - 1)]].mean()
                found = np.nan if labels is None else best_match(own, labels)[1]
                details.append((plan.change, number + 1, gate.number, together, found))
        examples.setdefault(plan.change, (points, aligned(positions, original)))
    return Robustness(
        gene_map,
        pd.DataFrame(
            rows,
            columns=["change", "repeat", "genes", "samples", "perplexity", "divergence", "neighbours_kept"],
        ),
        pd.DataFrame(details, columns=["change", "repeat", "gate", "together", "jaccard"]),
        examples,
    )


def _plans(
    gene_map: GeneMap, perplexities: Sequence[float] | None, random: np.random.Generator
) -> Iterator[Repeat]:
    """The changes that PRESTO's authors tried."""
    (conditions, subjects), genes = gene_map.pairing.shape, len(gene_map.genes)
    usual, unit = gene_map.settings["perplexity"], "subject" if gene_map.conditions else "sample"

    def plan(
        change: str, kept: np.ndarray | None = None, size: int = subjects, perplexity: float = usual
    ) -> Repeat:
        kept = np.arange(genes) if kept is None else np.sort(kept)
        perplexity = min(perplexity, (len(kept) * conditions - 1) / 3)
        return Repeat(
            change,
            kept,
            np.sort(random.permutation(subjects)[:size]),
            perplexity,
            int(random.integers(2**31)),
        )

    yield plan("another seed")
    for value in perplexities or [
        each for each in (usual / 2, usual * 2) if 2 <= each < (genes * conditions - 1) / 3
    ]:
        require(value >= 2, "--perplexity must be 2 or more.")
        yield plan(f"perplexity {value:g}", perplexity=choose_perplexity(genes, gene_map.pairing, value))
    for share in (0.9, 0.5):
        if share * genes >= FEWEST_GENES:
            yield plan(f"{share:.0%} of the genes", random.permutation(genes)[: round(share * genes)])
    if genes >= 2 * FEWEST_GENES and not gene_map.statistics.standardised:
        statistics = gene_map.statistics
        variation = statistics.relative_cvs(gene_map.detected)[statistics.genes.get_indexer(gene_map.genes)]
        yield plan("the more variable half", np.argsort(-variation, kind="stable")[: genes // 2])
    for change, size in ((f"one {unit} fewer", subjects - 1), (f"half of the {unit}s", subjects // 2)):
        if size >= FEWEST_SAMPLES:
            yield plan(change, size=size)
    yield plan(RANDOM)


def _repeat(gene_map: GeneMap, logs: np.ndarray, plan: Repeat) -> tuple[np.ndarray, np.ndarray]:
    settings, start = gene_map.settings, random_start(gene_map.genes[plan.genes], plan.seed)
    profiles = profiles_of(logs, settings["scaling"], settings["scale"] in ("log", "z"))
    neighbours = nearest(profiles, neighbour_count(len(profiles), plan.perplexity))
    layout = embed(
        affinities(neighbours, plan.perplexity),
        np.tile(start, (len(logs), 1)),
        settings["max_iter"],
        quiet=True,
    )
    profiles = profiles_of(logs)
    if settings["within"]:
        profiles = without_common_signal(profiles, len(logs))
    people = None if gene_map.people is None else gene_map.people[plan.subjects]
    return layout.positions, find_islands(profiles, layout.positions, len(plan.genes), plan.seed, people)
