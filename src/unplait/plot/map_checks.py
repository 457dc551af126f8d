"""Figures of how robust a gene map is, and of other clusterings on it."""

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array

from unplait.genemap.clusterings import Clusterings
from unplait.genemap.displays import display
from unplait.genemap.robustness import RANDOM, Robustness
from unplait.io.gates import COLOURS
from unplait.plot.genemap import UNGATED, point_colours, small_maps
from unplait.plot.style import BLUE, GREY, Figure, panels, short, styled


@styled
def repeats(result: Robustness) -> Figure:
    """One repeat of each change, turned to lie over the original, in the colours of the original's gates."""
    colours = point_colours(result.map, display(result.map))
    maps = {change: (places, colours[points]) for change, (points, places) in result.examples.items()}
    return small_maps({"the map": (result.map.positions, colours)} | maps)


@styled
def divergence(result: Robustness) -> Figure:
    """How far each repeat is from the original, beside a random map."""
    changes = list(result.examples)
    figure, axes = panels(2, 4.5, 0.25 * len(changes) + 0.8, sharey=True)
    labels = {
        "divergence": "Jensen-Shannon divergence (0 is equal)",
        "neighbours_kept": "share of neighbours kept",
    }
    rows = result.repeats["change"].map(changes.index)
    for panel, (column, label) in zip(axes, labels.items(), strict=True):
        means = result.repeats.groupby(rows)[column].mean()
        panel.barh(means.index, means, 0.65, color=[GREY if change == RANDOM else BLUE for change in changes])
        panel.plot(result.repeats[column], rows, "k.", markersize=3)
        panel.set_xlabel(label)
    axes[0].set_yticks(range(len(changes)), changes)
    axes[0].invert_yaxis()
    return figure


@styled
def cohesion(result: Robustness, most: int = 60) -> Figure:
    """For each gate and change: the share of its genes' nearest neighbours that are of the same gate."""
    gates = result.map.gates[:most]
    table = result.details.pivot_table("together", "gate", "change")
    table = table.reindex(index=[gate.number for gate in gates], columns=list(result.examples))
    figure, (axes,) = panels(1, 8.5, 0.18 * len(gates) + 1.6)
    image = axes.imshow(table, cmap="viridis", vmin=0, vmax=1, aspect="auto", interpolation="none")
    axes.set_yticks(range(len(gates)), [short(gate.title) for gate in gates], fontsize=7.5)
    axes.set_xticks(range(table.shape[1]), table.columns, rotation=35, ha="right", rotation_mode="anchor")
    figure.colorbar(image, label="together", shrink=min(1, 8 / len(gates)), aspect=12)
    return figure


@styled
def clusterings(result: Clusterings) -> Figure:
    """The gates on the map and on the first two principal components, and each other clustering on the map."""
    gates, positions = point_colours(result.map, display(result.map)), result.map.positions
    maps = {"gates": (positions, gates), "gates, on PC1 and PC2": (result.components, gates)}
    shades = to_rgba_array([*COLOURS, UNGATED])
    for method, column in result.labels.items():
        codes = pd.Index(column.value_counts().index).get_indexer(column)
        maps[str(method)] = positions, shades[np.where(codes < 0, -1, codes % len(COLOURS))]
    return small_maps(maps)
