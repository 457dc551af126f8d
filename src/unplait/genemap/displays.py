"""What the points of a map are coloured by."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.levels import as_labels, ordered_levels, select_samples
from unplait.enrichment.lists import read_lists
from unplait.errors import count, listing, require, require_choice
from unplait.genemap.model import GeneMap
from unplait.genes import OTHER
from unplait.genes.collections import COLLECTIONS, enrichment_collections
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import GeneSets, align_sets
from unplait.io.gates import Gate
from unplait.io.gene_sets import SetSources, gather_sets
from unplait.io.sheets import sheet_column
from unplait.notes import note, prefixed
from unplait.stats.arrays import mean_of_seen

DISPLAYS = ("plain", "expression", "relative", "rank", "density", "gate", "ratio", "highlight")
BY_SAMPLE = ("expression", "relative", "rank")
MOST_FRAMES = 300


@dataclass(frozen=True)
class Display:
    kind: str
    values: np.ndarray  # one for each point; NaN where there is none
    title: str
    label: str  # of the colour scale
    limits: tuple[float, float]  # the same for every sample and group, so that they can be compared
    palette: str  # sequential, diverging, gates or none
    condition: str | None = None


def display(
    gene_map: GeneMap,
    kind: str = "gate",
    sample: str | None = None,
    group: str | None = None,
    versus: str | None = None,
    genes: SetSources | list[str] | None = None,
    condition: str | None = None,
) -> Display:
    """A value for each point. `group` and `versus` are COLUMN=VALUE; `genes` is a list of genes, or gene sets."""
    require_choice("the display", kind, DISPLAYS)
    require(sample is None or group is None, "give a sample or a group, and not both.")
    require(
        kind in BY_SAMPLE or sample is None,
        f"only these displays differ between samples: {listing(BY_SAMPLE)}. Choose one with --show.",
    )
    require(
        kind in (*BY_SAMPLE, "ratio") or group is None,
        f"only these displays differ between groups: {listing(BY_SAMPLE)}, ratio. Choose one with --show.",
    )
    require(kind == "ratio" or versus is None, "--versus is for --show ratio.")
    require(kind == "highlight" or genes is None, "--genes is for --show highlight.")
    if kind in BY_SAMPLE:
        shown = _of_samples(
            gene_map, kind, _chosen(gene_map, sample, group), sample or group or "all samples"
        )
    elif kind == "ratio":
        require(
            group and versus, "a ratio needs two groups, such as --group group=tb --versus group=control."
        )
        shown = _ratio(gene_map, str(group), str(versus))
    elif kind == "highlight":
        require(genes is not None, "say which genes to highlight, with --genes.")
        marked = np.tile(find_genes(gene_map, genes), gene_map.pairing.shape[0])
        title = f"{count(int(marked.sum()) // gene_map.pairing.shape[0], 'gene')} highlighted"
        shown = Display(kind, marked.astype(float), title, "", (0, 1), "none")
    elif kind == "density":
        from unplait.genemap.density import density_at_points

        values, points = np.zeros(len(gene_map.positions)), gene_map.points_of(condition)
        values[points] = density_at_points(gene_map.positions[points])
        shown = Display(kind, values, "Density", "density, relative to the highest", (0, 1), "sequential")
    elif kind == "gate":
        shown = Display(
            kind, gene_map.labels.astype(float), "Gates", "gate", (0, int(gene_map.labels.max())), "gates"
        )
    else:
        shown = Display(kind, np.zeros(len(gene_map.positions)), "", "", (0, 1), "none")
    if condition is None:
        return shown
    values, points = np.full(len(shown.values), np.nan), gene_map.points_of(condition)
    values[points] = shown.values[points]
    return replace(shown, values=values, condition=gene_map.find_condition(condition))


def _chosen(gene_map: GeneMap, sample: str | None, group: str | None) -> np.ndarray:
    samples = gene_map.values.index
    if sample is not None:
        spread = f" (it keeps {len(samples):,} of the study's)" * (
            gene_map.settings["samples"] > len(samples)
        )
        require(
            sample in samples,
            f"the map has no sample {sample!r}{spread}. Its samples are {listing(samples)}.",
        )
        return np.asarray(samples == sample)
    return np.ones(len(samples), bool) if group is None else select_samples(gene_map.sheet, group)


def _means(gene_map: GeneMap, values: np.ndarray, *groups: np.ndarray) -> list[np.ndarray]:
    """For each group, each point's mean. Where the groups span every condition, a point takes its own condition's samples."""
    within = [gene_map.pairing.condition == number for number in range(gene_map.pairing.shape[0])]
    if not all((group & own).any() for group in groups for own in within):
        within = [np.ones(len(values), bool)] * len(within)
    return [np.concatenate([mean_of_seen(values[group & own], axis=0) for own in within]) for group in groups]


def _of_samples(gene_map: GeneMap, kind: str, chosen: np.ndarray, title: str) -> Display:
    if kind not in gene_map.cache:
        values = gene_map.values.rank().to_numpy(np.float32) if kind == "rank" else gene_map.values.to_numpy()
        values = values - mean_of_seen(values, axis=0).astype(np.float32) if kind == "relative" else values
        low, high = np.nanquantile(values[:: max(1, len(values) // 100)], [0.01, 0.99]).tolist()
        limits = {
            "rank": (1, len(values)),
            "relative": (-max(-low, high), max(-low, high)),
            "expression": (low, high),
        }
        gene_map.cache[kind] = values, limits[kind]
    values, span = gene_map.cache[kind]
    unit = "z-score" if gene_map.settings["scale"] == "z" else "log2 expression"
    label = {
        "rank": "rank among the samples (1 is lowest)",
        "relative": f"{unit}, less the gene's mean",
        "expression": unit,
    }
    palette = "sequential" if kind == "expression" else "diverging"
    return Display(kind, _means(gene_map, values, chosen)[0], title, label[kind], span, palette)


def _ratio(gene_map: GeneMap, group: str, versus: str) -> Display:
    groups = (select_samples(gene_map.sheet, each) for each in (group, versus))
    ratios = np.subtract(*_means(gene_map, gene_map.values.to_numpy(), *groups))
    reach = float(np.quantile(np.abs(np.nan_to_num(ratios)), 0.98)) or 1.0
    label = "difference in z-scores" if gene_map.settings["scale"] == "z" else "log2 ratio"
    return Display("ratio", ratios, f"{group} over {versus}", label, (-reach, reach), "diverging")


def gene_lists(genes: Any, species: str) -> GeneSets:
    """From a list of genes, or gene sets. Text is a file, a built-in collection or set, or names with commas between."""
    if isinstance(genes, str) and not (genes.lower() in COLLECTIONS or os.path.exists(genes)):  # noqa: PTH110, as it takes any length
        built_in = (
            gather_sets(enrichment_collections(species), species)
            if species != OTHER and "," not in genes
            else {}
        )
        named = {name: members for name, members in built_in.items() if name.casefold() == genes.casefold()}
        return named or {"genes": [gene.strip() for gene in genes.split(",") if gene.strip()]}
    return read_lists(genes, species)


def find_genes(gene_map: GeneMap, genes: SetSources | list[str] | None) -> np.ndarray:
    """Which of the map's genes are among these, under any id."""
    species = gene_map.settings["species"]
    with prefixed(None):
        sets = gene_lists(genes, species)
        found = (
            align_sets(sets, gene_map.genes, species, keep_ids=gene_map.settings["keep_ids"]).matrix.sum(
                axis=1
            )
            > 0
        )
    wanted = sorted(set().union(*sets.values()))
    if not found.any():
        raise too_few_in_common(0, 1, list(gene_map.genes), wanted, "the genes to highlight")
    note(f"{found.sum():,} of the {count(len(wanted), 'gene')} to highlight are on the map.")
    return found


def display_series(
    gene_map: GeneMap, kind: str, by: str | None = None, condition: str | None = None
) -> Iterator[Display]:
    """One display for each sample, or for each group in a column of the sample sheet."""
    require(
        kind in BY_SAMPLE,
        f"only these displays differ between samples: {listing(BY_SAMPLE)}. Choose one with --show.",
    )
    if by is None:
        choices = [{"sample": sample} for sample in gene_map.values.index]
    else:
        column = sheet_column(gene_map.sheet, by, complete=False)
        choices = [{"group": f"{column.name}={level}"} for level in ordered_levels(column)]
    if len(choices) > MOST_FRAMES:
        note(
            f"Showed an even spread of {MOST_FRAMES} of the {len(choices):,} {'groups' if by else 'samples'}."
        )
        choices = [choices[each] for each in np.linspace(0, len(choices) - 1, MOST_FRAMES).astype(int)]
    return (display(gene_map, kind, condition=condition, **choice) for choice in choices)


def group_means(gene_map: GeneMap, gate: Gate | int | str, column: str) -> pd.DataFrame:
    """A gate's mean expression in each group, with its standard error over samples. `gate` is a Gate, a name or a number."""
    chosen = gate if isinstance(gate, Gate) else gene_map.gate(gate)
    means = (
        gene_map.with_gates([chosen]).gate_means().reindex(columns=[chosen.name])[chosen.name].astype(float)
    )
    groups = sheet_column(gene_map.sheet, column, complete=False)
    table = means.groupby(as_labels(groups)).agg(samples="count", mean="mean", se="sem")
    return table.reindex(ordered_levels(groups)).rename_axis("group").reset_index()
