"""Figures across diseases: those of Wang et al. (2016)."""

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from unplait.cells.within import WHOLE
from unplait.diseases.analysis import AcrossDiseases
from unplait.diseases.similarity import alike_together
from unplait.errors import require
from unplait.plot.heat import draw_heat, draw_tree
from unplait.plot.style import BLUE, INK, ORANGE, PALETTE, Figure, colour, panels, short, styled

_MOST_GENES, _MOST_NAMED, _MOST_TYPES = 1500, 80, 12


def _name(axis: matplotlib.axis.Axis, names: pd.Index, cluster: pd.Index | tuple = ()) -> None:
    if len(names) > _MOST_NAMED:
        return
    upright = axis.axes.xaxis is axis
    axis.set_ticks(
        range(len(names)),
        [short(name, 34) for name in names],
        fontsize=8 if len(names) < 35 else 6,
        rotation=90 * upright,
    )
    for label, name in zip(axis.get_ticklabels(), names, strict=True):
        label.set_color(ORANGE if name in cluster else INK)


def _genes_in_order(table: pd.DataFrame) -> pd.DataFrame:
    """More rows than a figure can show are thinned evenly."""
    table = table.dropna(how="all")
    table = table.iloc[:: -(-len(table) // _MOST_GENES) or 1]
    return table.loc[alike_together(table)]


def _dot(axes: Axes, marks: np.ndarray) -> None:
    rows, columns = np.nonzero(marks)
    axes.plot(columns, rows, "o", color="white", markersize=3.5, markeredgecolor=INK, markeredgewidth=0.6)


@styled
def profiles(result: AcrossDiseases) -> Figure:
    """The informative genes' fold changes, and the data sets' correlations under their tree (Figure 1)."""
    names, cohorts = result.datasets.index, result.datasets["cohort"].to_numpy()
    figure = Figure(figsize=(11, min(6 + len(names) / 15, 9)), layout="constrained")
    axes = figure.subplot_mosaic(
        [["genes", "tree"], ["genes", "pairs"]], height_ratios=[1, 7], width_ratios=[4, 5]
    )
    image = draw_heat(axes["genes"], _genes_in_order(result.fold_changes.loc[result.informative]), 2)
    figure.colorbar(image, label="log2 fold change", shrink=0.4, aspect=14, pad=0.02, location="left")
    figure.colorbar(
        draw_heat(axes["pairs"], result.similarity, 1), label="Spearman's ρ", shrink=0.45, aspect=14, pad=0.02
    )
    _dot(axes["pairs"], (cohorts[:, None] == cohorts) & ~np.eye(len(names), dtype=bool))
    for axis in (axes["genes"].xaxis, axes["pairs"].xaxis, axes["pairs"].yaxis):
        _name(axis, names, result.cluster)
    draw_tree(axes["tree"], result.tree, marked=names.isin(result.cluster), width=1)
    return figure


@styled
def sharing(result: AcrossDiseases) -> Figure:
    """The genes shared by at least n data sets of the cluster, beside those of chance."""
    require(len(result.cluster), "there is no cluster, and so no shared genes to draw.")
    figure, axes = panels(2, 3.6, 2.6, sharey=True)
    for panel, direction, shade in zip(axes, ("up", "down"), (ORANGE, BLUE), strict=True):
        own = result.sharing[result.sharing["direction"] == direction]
        panel.bar(own["at_least"], own["genes"], color=shade, label="observed")
        panel.plot(
            own["at_least"], own["by_chance"], "o-", color=INK, markersize=3, linewidth=1, label="by chance"
        )
        panel.set(title=direction.title(), xlabel="in at least so many data sets")
        panel.locator_params(axis="x", integer=True)
    _counts_axis(axes[0], "y", result.sharing["genes"].max())
    axes[0].set_ylabel("genes")
    axes[1].legend()
    return figure


def _counts_axis(axes: Axes, which: str, largest: int) -> None:
    """Logarithmic, but with a place for 0."""
    ticks = [0, *(10**power for power in range(len(str(int(largest)))))]
    getattr(axes, f"set_{which}scale")("symlog", linthresh=1, linscale=0.5)
    getattr(axes, f"{which}axis").set_ticks(ticks, [f"{tick:,}" for tick in ticks])


@styled
def cell_sources(result: AcrossDiseases) -> Figure:
    """The common genes across cell types (Figure 2)."""
    require(
        result.cell_sources.notna().any(axis=None),
        "there are no common genes, or no cell types to show them in.",
    )
    figure, axes = panels(2, 4.5, 5.2)
    limit, unit = (2, "z-score") if result.from_sorted_cells else (0.8, "correlation with the fraction")
    for panel, direction in zip(axes, ("up", "down"), strict=True):
        own = _genes_in_order(
            result.cell_sources[result.genes.loc[result.cell_sources.index, "common"] == direction]
        )
        panel.set_title(f"Commonly {direction}: {(result.genes['common'] == direction).sum():,} genes")
        if own.empty:
            panel.set_axis_off()
            continue
        image = draw_heat(panel, own, limit)
        _name(panel.xaxis, own.columns)
        _name(panel.yaxis, own.index[: len(own) * (len(own) <= 30)])
    figure.colorbar(image, ax=axes, label=unit, shrink=0.5, aspect=14, pad=0.02)
    return figure


@styled
def cell_changes(result: AcrossDiseases) -> Figure:
    """Each cell type's t statistic in each data set, a panel for each method (Figure 3)."""
    require(len(result.cell_changes), "no study has cell fractions.")
    methods = list(result.cell_changes.groupby("method", sort=False))
    figure, axes = panels(
        len(methods), 7 if len(methods) == 1 else 5.5, 2.2 + 0.2 * min(len(result.datasets), 50), across=2
    )
    for panel, (method, rows) in zip(axes, methods, strict=True):
        t, p = (rows.pivot(index="dataset", columns="cell_type", values=name) for name in ("t", "p"))
        t = t.loc[alike_together(t), alike_together(t.T, centred=False)]
        image = draw_heat(panel, t, 6)
        _dot(panel, (p.loc[t.index, t.columns] < 0.05).to_numpy())
        _name(panel.xaxis, t.columns)
        _name(panel.yaxis, t.index, result.cluster)
        panel.set_title("Measured fractions" if method == "measured" else f"Fractions by the method {method}")
    figure.colorbar(image, ax=axes, label="t, cases against controls", shrink=0.6, aspect=14, pad=0.02)
    return figure


@styled
def within_cells(result: AcrossDiseases) -> Figure:
    """The numbers of genes that differ by SAM, and within each cell type by csSAM (Figure 4)."""
    require(len(result.within_cells), "neither SAM nor csSAM was run.")
    table = result.within_cells.assign(genes=result.within_cells["higher"] + result.within_cells["lower"])
    names = result.datasets.index[result.datasets.index.isin(table["dataset"])]
    table["row"] = names.get_indexer(table["dataset"])
    whole, typed = table[table["cell_type"] == WHOLE], table[table["cell_type"] != WHOLE]
    # Markers of one data set are spread over its bar, so that equal counts stay visible.
    by_row = typed.groupby("row")["row"]
    typed = typed.assign(y=typed["row"] + 0.7 * ((by_row.cumcount() + 0.5) / by_row.transform("size") - 0.5))
    figure, (axes,) = panels(1, 9, max(3, 1 + 0.32 * min(len(names), 60)))
    handles: list = [axes.barh(whole["row"], whole["genes"], color="#DDE2E7")]
    labels = ["whole sample (SAM)"]
    for position, (name, rows) in enumerate(typed.groupby("cell_type", sort=False)):
        marker = "osD^"[position // len(PALETTE) % 4]
        handles += axes.plot(
            rows["genes"], rows["y"], marker, color=colour(position), markersize=4.5, markeredgewidth=0
        )
        labels.append(short(name, 32))
    _counts_axis(axes, "x", table["genes"].max())
    _name(axes.yaxis, names, result.cluster)
    axes.set(xlabel="genes that differ", xlim=(-0.15, None), ylim=(len(names) - 0.4, -0.6))
    figure.legend(handles, labels, loc="outside right upper", fontsize=8)
    return figure


@styled
def cell_similarity(result: AcrossDiseases) -> Figure:
    """The data sets' correlations within each cell type. A bar marks those of the cluster."""
    require(result.cell_similarity, "csSAM was run on under two data sets.")
    tables = list(result.cell_similarity.items())[:_MOST_TYPES]
    figure, axes = panels(len(tables), 2.4, 2.3)
    for panel, (name, table) in zip(axes, tables, strict=True):
        image, rows = draw_heat(panel, table, 1), np.flatnonzero(table.index.isin(result.cluster))
        panel.vlines(
            np.full(len(rows), -0.5 - len(table) / 30),
            rows - 0.5,
            rows + 0.5,
            color=ORANGE,
            linewidth=4,
            clip_on=False,
        )
        panel.set_title(short(name, 30))
    figure.colorbar(image, ax=axes, label="Spearman's ρ", shrink=min(1, 4 / len(tables)), aspect=14, pad=0.02)
    return figure
