"""Figures of cell composition."""

import numpy as np
import pandas as pd

from unplait.plot.features import draw_by
from unplait.plot.style import BLUE, GREY, INK, ORANGE, Figure, colour, dots, panels, short, styled

_MOST_BARS, _MOST_NAMED, _MOST_COLOURS = 400, 50, 11


@styled
def fractions(table: pd.DataFrame) -> Figure:
    """A stacked bar for each sample, in order of the commonest cell type. Past 400, evenly spaced ones."""
    table = table.dropna(how="all").fillna(0)
    order = table.mean().sort_values(ascending=False).index
    shown = table[order[:_MOST_COLOURS]]
    if len(order) > _MOST_COLOURS:
        shown = shown.assign(
            **{f"{len(order) - _MOST_COLOURS} others": table[order[_MOST_COLOURS:]].sum(axis=1)}
        )
    shown = shown.sort_values(order[0]).iloc[:: -(-len(shown) // _MOST_BARS)]
    figure, (axes,) = panels(1, 10, 3.8)
    edges, tops = np.arange(len(shown) + 1), shown.cumsum(axis=1).to_numpy().T
    layers = [
        axes.stairs(top, edges, baseline=top - shown[name].to_numpy(), fill=True, color=colour(position))
        for position, (name, top) in enumerate(zip(shown, tops, strict=True))
    ]
    named = len(shown) <= _MOST_NAMED
    if named:
        axes.vlines(edges, 0, 1, color="white", linewidth=1)
    axes.set_xticks(
        edges[:-1] + 0.5 if named else [], [short(name, 14) for name in shown.index[: len(shown) * named]]
    )
    axes.tick_params(axis="x", labelrotation=90, labelsize=7, length=0)
    axes.set(xlim=(0, max(len(shown), 6)), ylim=(0, 1), ylabel="fraction", xlabel="" if named else "samples")
    axes.legend(
        layers[::-1],
        [short(name, 30) for name in shown.columns[::-1]],
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )
    return figure


@styled
def fit(table: pd.DataFrame) -> Figure:
    """Each sample's error and correlation, with the three worst named."""
    table = table.dropna(subset=["rmse", "correlation"])
    figure, (axes,) = panels(1, 5.5, 3.2)
    dots(axes, table["rmse"].to_numpy(), table["correlation"].to_numpy(), BLUE)
    for name, row in table.nlargest(3, "rmse").iterrows():
        axes.annotate(
            short(name, 18), (row["rmse"], row["correlation"]), (4, 2), textcoords="offset points", fontsize=7
        )
    axes.set(xlabel="RMSE (lower is better)", ylabel="correlation with the fit")
    return figure


@styled
def signature(table: pd.DataFrame) -> Figure:
    """Cell types × genes, each gene relative to its highest type."""
    relative = (table / table.max()).to_numpy()
    figure, (axes,) = panels(1, 9, 1.2 + 0.25 * len(table))
    order = np.argsort(relative.argmax(axis=0), kind="stable")
    image = axes.imshow(
        relative[:, order], aspect="auto", cmap="Blues", vmin=0, vmax=1, interpolation="nearest"
    )
    axes.set_yticks(range(len(table)), [short(name, 30) for name in table.index])
    axes.set(xticks=[], xlabel=f"{table.shape[1]:,} genes")
    figure.colorbar(image, label="share of the highest", aspect=12)
    return figure


@styled
def residuals(explained: pd.Series, samples: pd.DataFrame) -> Figure:
    """How much of each gene the fractions predict in controls, and how far each sample departs from the fit."""
    figure, (left, right) = panels(2, 4.4, 3)
    heights, edges = np.histogram(explained.dropna().clip(-1, 1), 40, (-1, 1))
    left.stairs(heights, edges, fill=True, color=BLUE)
    left.axvline(0, color=INK, linewidth=0.8)
    left.set(xlabel="share of variance predicted in left-out controls", ylabel="genes")
    right.axhline(1, color=GREY, linewidth=0.8)
    draw_by(right, samples["departure"], samples["group"])
    right.set(ylabel="root mean square of z-scores")
    return figure


@styled
def counts(table: pd.DataFrame) -> Figure:
    """The number of genes found in the whole sample and within each cell type, for the first six contrasts."""
    contrasts = list(table.groupby("contrast", sort=False))[:6]
    height = 1.3 + 0.26 * len(contrasts[0][1])
    figure, axes = panels(len(contrasts), 5, height, across=2, sharex=True)
    for panel, (contrast, rows) in zip(axes, contrasts, strict=True):
        found = (rows["higher"] + rows["lower"]).to_numpy()
        bars = panel.barh(
            np.arange(len(rows)), np.log10(found + 1), color=[ORANGE] + [BLUE] * (len(rows) - 1)
        )
        panel.bar_label(bars, [f"{number:,}" for number in found], padding=3, fontsize=8)
        panel.set_yticks(range(len(rows)), [short(name, 30) for name in rows["cell_type"]])
        ticks = [0, 10, 100, 1000, 10_000]
        panel.set_xticks(np.log10(np.add(ticks, 1)), [f"{tick:,}" for tick in ticks])
        panel.set(title=short(contrast), xlabel="genes", xlim=(0, 5), ylim=(len(rows) - 0.4, -0.6))
    return figure
