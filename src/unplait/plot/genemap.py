"""Figures of a gene map."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, to_rgba, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon

from unplait.core.levels import as_labels, ordered_levels
from unplait.errors import require
from unplait.genemap.displays import Display, display
from unplait.genemap.model import GeneMap
from unplait.genemap.movement import moves, regions
from unplait.genemap.summaries import clustered_means
from unplait.io.sheets import sheet_column
from unplait.plot.heat import draw_heat, draw_tree
from unplait.plot.style import BLUE, GREY, INK, ORANGE, Figure, colour, dots, panels, short, styled

UNGATED = "#D3D7DC"
MOST_PANELS, _MOST_IN_LEGEND, _MOST_NAMED = 24, 32, 25
COLOUR_MAPS = {"sequential": "viridis", "diverging": "RdBu_r"}


def colour_scale(shown: Display) -> ScalarMappable:
    return ScalarMappable(Normalize(*shown.limits), COLOUR_MAPS[shown.palette])


def point_colours(gene_map: GeneMap, shown: Display) -> np.ndarray:
    colours = np.tile(to_rgba(UNGATED), (len(shown.values), 1))
    if shown.palette in COLOUR_MAPS:
        known = ~np.isnan(shown.values)
        colours[known] = colour_scale(shown).to_rgba(shown.values[known])
    elif shown.palette == "gates":
        for gate in gene_map.gates:
            colours[shown.values == gate.number] = to_rgba(gate.colour)
    else:
        colours[shown.values == (shown.kind == "highlight")] = to_rgba(
            ORANGE if shown.kind == "highlight" else INK
        )
    return colours


def frame_axes(axes: Axes, positions: np.ndarray) -> None:
    """The axes of t-SNE have no meaning, so they have no marks."""
    centre, reach = (
        (positions.min(axis=0) + positions.max(axis=0)) / 2,
        0.53 * np.ptp(positions, axis=0).max() + 1e-9,
    )
    axes.set(
        xlim=(centre[0] - reach, centre[0] + reach), ylim=(centre[1] - reach, centre[1] + reach), aspect=1
    )
    axes.set_axis_off()


def draw_points(axes: Axes, positions: np.ndarray, colours: Any, inches: float) -> Any:
    size = float(np.clip(750 * inches**2 / (len(positions) + 300), 1, 30))
    return axes.scatter(
        positions[:, 0], positions[:, 1], s=size, c=colours, linewidths=0, rasterized=len(positions) > 500
    )


def _draw(axes: Axes, gene_map: GeneMap, shown: Display, inches: float, numbers: bool = True) -> None:
    points = np.arange(len(shown.values))[gene_map.points_of(shown.condition)]
    if shown.kind in ("gate", "highlight"):
        points = points[np.argsort(shown.values[points] > 0, kind="stable")]
    draw_points(axes, gene_map.positions[points], point_colours(gene_map, shown)[points], inches)
    frame_axes(axes, gene_map.positions)
    axes.set_title(short(", ".join(filter(None, [shown.title, shown.condition])), int(13 * inches)))
    marked = points[shown.values[points] == 1] if shown.kind == "highlight" else []
    for point in marked if len(marked) <= _MOST_NAMED else []:
        name = short(gene_map.genes[point % len(gene_map.genes)], 14)
        axes.annotate(name, gene_map.positions[point], (3, 2), textcoords="offset points", fontsize=7)
    for gate in gene_map.gates if shown.kind != "plain" else ():
        if gate.polygon:
            axes.add_patch(Polygon(gate.polygon, fill=False, edgecolor=gate.colour, linewidth=1))
        own = gene_map.positions[points[gene_map.labels[points] == gate.number]]
        if numbers and shown.kind != "highlight" and len(own) and gate.number <= 3 * _MOST_IN_LEGEND:
            x, y = np.median(own, axis=0)
            box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": "none", "alpha": 0.9}
            axes.text(
                x,
                y,
                str(gate.number),
                ha="center",
                va="center",
                fontsize=8,
                weight="bold",
                bbox=box,
            )


def _key(owner: Any, gene_map: GeneMap, **options: Any) -> None:
    gates = gene_map.gates[:_MOST_IN_LEGEND]
    shades = [*(gate.colour for gate in gates), UNGATED]
    labels = [
        short(f"{gate.number}  {gate.title.removeprefix(f'gate{gate.number}').strip()}", 44)
        + f" ({len(gate.genes):,})"
        for gate in gates
    ]
    more = len(gene_map.gates) - len(gates)
    marks = [Line2D([], [], marker="o", linestyle="", color=shade) for shade in shades]
    title = "Gate (genes)" + f", and {more} more" * bool(more)
    owner.legend(
        marks, [*labels, "ungated"], title=title, alignment="left", fontsize=7.5, labelspacing=0.35, **options
    )


@styled
def scatter(gene_map: GeneMap, shown: Display | None = None) -> Figure:
    """The map, coloured by a display. By default by gate, with a legend."""
    shown = shown or display(gene_map)
    keyed = shown.palette == "gates" and bool(gene_map.gates)
    figure = Figure(figsize=(9.8 if keyed else 7, 6.2))
    axes = figure.add_axes((0.01, 0.01, 5.9 / figure.get_figwidth(), 0.95))
    _draw(axes, gene_map, shown, 5.9)
    if keyed:
        _key(figure, gene_map, loc="center left", bbox_to_anchor=(0.61, 0.5))
    elif shown.palette in COLOUR_MAPS:
        figure.colorbar(colour_scale(shown), figure.add_axes((0.87, 0.3, 0.02, 0.4)), label=shown.label)
    return figure


@styled
def legend(gene_map: GeneMap) -> Figure:
    """The gates' colours and names, on their own."""
    figure = Figure(figsize=(4.2, 0.6 + 0.15 * min(len(gene_map.gates), _MOST_IN_LEGEND)))
    _key(figure, gene_map, loc="center left")
    return figure


def _grid(number: int, spare: float) -> tuple[Figure, list[Axes], float]:
    """Square panels and their size in inches, with some spare at the right."""
    across = number if number <= 4 else 3 if number in (5, 6, 9) else 4
    inches, down = min(4.3, 9.2 / across), -(-number // across)
    width, height = inches * across + spare, (inches + 0.25) * down
    figure = Figure(figsize=(width, height))
    corners = [(each % across * inches / width, 1 - (each // across + 1) / down) for each in range(number)]
    return figure, [figure.add_axes((*corner, inches / width, inches / height)) for corner in corners], inches


@styled
def small_maps(maps: dict[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """A panel for each title, with its positions and colours."""
    figure, axes, inches = _grid(len(maps), 0)
    for panel, (title, (positions, colours)) in zip(axes, maps.items(), strict=True):
        draw_points(panel, positions, colours, inches)
        frame_axes(panel, positions)
        panel.set_title(short(title, int(13 * inches)))
    return figure


@styled
def side_by_side(gene_map: GeneMap, displays: Iterable[Display]) -> Figure:
    """Displays of one kind, such as those of each group or condition, on one colour scale."""
    displays = list(displays)
    require(
        len(displays) <= MOST_PANELS,
        f"that makes {len(displays):,} panels, and a figure takes {MOST_PANELS}. Add --movie to see them in turn.",
    )
    figure, axes, inches = _grid(len(displays), 0.9)
    for panel, shown in zip(axes, displays, strict=True):
        _draw(panel, gene_map, shown, inches, numbers=inches > 3)
    width, height = figure.get_size_inches()
    if displays[0].palette in COLOUR_MAPS:
        place = 1 - 0.8 / width, 0.5 - 0.9 / height, 0.12 / width, 1.8 / height
        figure.colorbar(colour_scale(displays[0]), figure.add_axes(place), label=displays[0].label)
    return figure


@styled
def filters(gene_map: GeneMap) -> Figure:
    """The genes that passed the filters, by mean and CV; and t-SNE's cost as it fell."""
    statistics, (figure, (left, right)) = gene_map.statistics, panels(2, 4.4, 2.9)
    means, cvs = statistics.means.mean(axis=0), np.log10(np.fmax.reduce(statistics.cvs, axis=0))
    mapped = statistics.genes.isin(gene_map.genes)
    for chosen, shade, name in ((~mapped, GREY, "not mapped"), (mapped, BLUE, "mapped")):
        dots(left, means[chosen], cvs[chosen], shade, label=f"{name} ({chosen.sum():,})")
    left.set(xlabel="mean log2 expression", ylabel="log10 coefficient of variation")
    left.legend(markerscale=3, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    right.plot(*gene_map.costs.T, color=BLUE)
    right.set(xlabel="iteration", ylabel="cost (Kullback-Leibler divergence)", ylim=(0, None))
    return figure


@styled
def heat_map(gene_map: GeneMap, by: str | None = None) -> Figure:
    """Gate means as z-scores, with gates and samples clustered by average linkage. `by` marks a column of the sheet."""
    scores, gate_tree, sample_tree = clustered_means(gene_map)
    height = 0.18 * scores.shape[1] + 1.9
    figure = Figure(figsize=(10, height))
    bottom, top = 0.9 / height, 1 - 0.85 / height
    axes = figure.add_axes((0.07, bottom, 0.62, top - bottom))
    image = draw_heat(axes, scores.T, 3)
    titles = {gate.name: short(gate.title, 48) for gate in gene_map.gates}
    axes.set_yticks(range(scores.shape[1]), [titles[name] for name in scores], fontsize=7.5)
    named = len(scores) <= 60
    axes.set_xticks(
        range(len(scores) * named),
        [short(name, 13) for name in scores.index if named],
        fontsize=6,
        rotation=90,
    )
    axes.set_xlabel("" if named else f"{len(scores):,} samples")
    axes.tick_params(labelleft=False, labelright=True)
    for tree, place, turned in (
        (gate_tree, (0.005, bottom, 0.06, top - bottom), True),
        (sample_tree, (0.07, top + 0.2 / height, 0.62, 0.6 / height), False),
    ):
        if tree is not None:
            draw_tree(figure.add_axes(place), tree, at_left=turned)
    if by:
        column = sheet_column(gene_map.sheet, by, complete=False)
        levels = ordered_levels(column)
        shades = {level: colour(position) for position, level in enumerate(levels)}
        strip = figure.add_axes((0.07, top + 0.03 / height, 0.62, 0.14 / height))
        marks = to_rgba_array([shades.get(label, "white") for label in as_labels(column)[scores.index]])
        strip.imshow(marks[None], aspect="auto", interpolation="none")
        strip.set_axis_off()
        handles = [Line2D([], [], marker="s", linestyle="", color=shade) for shade in shades.values()][:9]
        names = [short(level, 12) for level in levels[:9]]
        figure.legend(
            handles,
            names,
            title=short(by, 30),
            loc="upper left",
            bbox_to_anchor=(0.69, 1),
            ncols=3,
            fontsize=7,
            alignment="left",
            columnspacing=0.5,
            handletextpad=0,
        )
    figure.colorbar(
        image,
        figure.add_axes((0.72, 0.55 / height, 0.15, 0.1 / height)),
        orientation="horizontal",
        label="z-score",
    )
    return figure


@styled
def flow(gene_map: GeneMap) -> Figure:
    """Genes going from gate to gate. A band is as wide as its genes are many, and has the colour of the gate that they leave."""
    labels, table = regions(gene_map), moves(gene_map)
    shades = {0: GREY} | {gate.number: gate.colour for gate in gene_map.gates}
    figure, (axes,) = panels(1, min(10, 3 + 2 * len(labels)), 5.5)
    total, tops = labels.shape[1], []
    for step, row in enumerate(labels):
        sizes = pd.Series(row).value_counts().sort_index(key=lambda gates: gates.where(gates > 0, 2**31))
        tops.append(sizes.cumsum() - sizes + np.arange(len(sizes)) * 0.2 * total / max(len(sizes) - 1, 8))
        axes.bar(step, sizes, 0.12, tops[-1], color=[shades[gate] for gate in sizes.index], zorder=3)
        for gate, size in sizes[sizes > total / 50].items():
            text = str(gate or "none")
            axes.text(step + 0.08, tops[-1][gate] + size / 2, text, va="center", fontsize=7.5, zorder=4)
    along = np.linspace(0, 1, 16)
    bend, bands = along**2 * (3 - 2 * along), []
    for step, (_, rows) in enumerate(table.groupby("from_condition", sort=False)):
        leaving, arriving = tops[step].to_dict(), tops[step + 1].to_dict()
        rows = rows.sort_values(["from_gate", "to_gate"], key=lambda gates: gates.where(gates > 0, 2**31))
        for source, target, size in rows[["from_gate", "to_gate", "genes"]].to_numpy().tolist():
            edge = np.column_stack(
                [step + 0.06 + 0.88 * along, leaving[source] + (arriving[target] - leaving[source]) * bend]
            )
            bands.append((np.vstack([edge, np.add(edge, (0, size))[::-1]]), shades[source]))
            leaving[source] += size
            arriving[target] += size
    outlines, fills = zip(*bands, strict=True)
    axes.add_collection(
        PolyCollection(outlines, facecolors=fills, alpha=0.45, linewidths=0, rasterized=len(bands) > 500)
    )
    axes.set_xticks(range(len(labels)), [short(name, 16) for name in gene_map.conditions])
    axes.set(
        yticks=[],
        ylim=(1.22 * total, -0.02 * total),
        xlim=(-0.15, len(labels) - 0.7),
        xlabel=short(gene_map.settings["condition"]),
    )
    axes.spines[:].set_visible(False)
    return figure
