"""Figures of over-representation and GSEA."""

from __future__ import annotations  # help() must not look for names that only type checkers import

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unplait.enrichment.background import SIGNIFICANT_FDR
from unplait.plot.style import BLUE, GREY, INK, ORANGE, Figure, colour, feature_title, short, styled

if TYPE_CHECKING:
    from unplait.enrichment.ranked import GSEA

_ROW_INCHES = 0.19


def _label(gene_set: str) -> str:
    return short(gene_set.replace("_", " "), 62)


def _rows_figure(rows: int, width: float, below: float) -> Figure:
    """Margins are set by hand: measuring many long labels would take longer than the analysis."""
    height = _ROW_INCHES * max(rows, 3) + below + 0.15
    figure = Figure(figsize=(width, height))
    figure.subplots_adjust(
        left=4.6 / width, right=1 - 1.2 / width, bottom=below / height, top=1 - 0.15 / height
    )
    return figure


def _strength(fdr: pd.Series | pd.DataFrame) -> np.ndarray:
    return -np.log10(np.maximum(fdr.to_numpy(float), 1e-300))


@styled
def top_sets(table: pd.DataFrame, number: int = 5, lists: Sequence[str] | None = None) -> Figure:
    """Each list's best gene sets, as bars of −log₁₀ FDR. A grey bar is not significant."""
    names = list(table["list"].unique()[:12] if lists is None else lists)
    shown = table[table["list"].isin(names)].groupby("list", sort=False).head(number)
    figure = _rows_figure(len(shown) + len(names) - 1, 9.5, 0.5)
    axes, row, rows, labels = figure.subplots(), 0, [], []
    for position, (name, tests) in enumerate(shown.groupby("list", sort=False)):
        here = row + np.arange(len(tests))
        shades = np.where(tests["fdr"] < SIGNIFICANT_FDR, colour(position), GREY).tolist()
        axes.hlines(here, 0, _strength(tests["fdr"]), shades, linewidth=10)
        axes.text(1.02, here.mean(), short(name, 16), va="center", transform=axes.get_yaxis_transform())
        rows += here.tolist()
        labels += [f"{_label(test.gene_set)}: {test.overlap}/{test.set_size}" for test in tests.itertuples()]
        row += len(tests) + 1
    for place, label in zip(rows, labels, strict=True):
        axes.text(
            -0.015, place, label, ha="right", va="center", size=7.5, transform=axes.get_yaxis_transform()
        )
    axes.axvline(-np.log10(SIGNIFICANT_FDR), color=INK, linewidth=0.7, linestyle=":")
    axes.set(yticks=[], ylim=(max(row, 2) - 1.2, -0.8), xlim=(0, None), xlabel="−log₁₀ FDR")
    return figure


@styled
def across_lists(table: pd.DataFrame, number: int = 2) -> Figure:
    """A heat map of each list's best sets in all the lists, which shows what is specific to one."""
    found = table[table["fdr"] < SIGNIFICANT_FDR]
    names = found["list"].unique()[:20]
    found = found[found["list"].isin(names)]
    sets = found.groupby("list", sort=False).head(number)["gene_set"].unique()
    grid = found.pivot(index="gene_set", columns="list", values="fdr").reindex(index=sets, columns=names)
    figure = _rows_figure(len(sets), 6.3 + 0.22 * len(names), 0.9)
    axes = figure.subplots()
    image = axes.pcolormesh(
        _strength(grid), cmap="Blues", vmin=-2, vmax=20, edgecolors="white", linewidth=0.5
    )
    for place, name in enumerate(sets):
        axes.text(-0.2, place + 0.5, _label(name), ha="right", va="center", size=7.5)
    axes.set_xticks(np.arange(len(names)) + 0.5, [short(name, 12) for name in names], rotation=90)
    axes.set(yticks=[], ylim=(len(sets), 0))
    width = figure.get_figwidth()
    box = axes.get_position()
    bar = figure.add_axes(
        (1 - 1.0 / width, box.y0, 0.12 / width, min(box.height, 1.5 / figure.get_figheight()))
    )
    figure.colorbar(image, bar, label="−log₁₀ FDR", ticks=[2, 10, 20]).ax.set_ylim(1.3, 20)
    return figure


@styled
def running_scores(result: GSEA, gene_sets: str | Sequence[str] | None = None) -> Figure:
    """GSEA's plot for each set: the running score, a mark at each of its genes, and the ranking's metric."""
    names = [gene_sets] if isinstance(gene_sets, str) else list(gene_sets or result.table.index[:6])
    across = min(3, len(names))
    down = -(-len(names) // across)
    width, height = 3.5 * across + 0.4, 3.5 * down
    figure, genes = Figure(figsize=(width, height)), len(result.ranking)
    thinned = np.unique(np.linspace(0, genes - 1, 400).astype(int))
    for position, name in enumerate(names):
        steps, test = result.running_score(name), result.table.loc[name]
        left, bottom = 0.8 + 3.5 * (position % across), 3.5 * (down - 1 - position // across)
        score, metric = (
            figure.add_axes((left / width, (bottom + up) / height, 2.75 / width, tall / height))
            for up, tall in ((1.15, 1.7), (0.5, 0.55))
        )
        shade, ranks = ORANGE if test["es"] > 0 else BLUE, steps["rank"].to_numpy()
        x = np.r_[0, np.column_stack([ranks - 1, ranks]).ravel(), genes]
        score.plot(x, np.r_[0, steps[["before", "after"]].to_numpy().ravel(), 0], color=shade, linewidth=1.3)
        score.axhline(0, color=GREY, linewidth=0.7)
        low, high = score.get_ylim()
        marks = np.tile([low - 0.12 * (high - low), low, np.nan], len(ranks))
        score.plot(np.repeat(ranks, 3), marks, color=INK, linewidth=0.4)
        score.set(xticks=[], xlim=(0, genes), ylim=(marks[0], high), ylabel="running score")
        score.set_title(
            f"{feature_title(name.replace('_', ' '), width=42)}\n"
            f"NES {test['nes']:+.2f}, p {test['p']:.2g}, FDR {test['fdr']:.2g}",
            size=8,
        )
        metric.fill_between(thinned + 1, result.ranking.to_numpy()[thinned], color=GREY, linewidth=0)
        top, end = (short(word, 14) for word in result.ends)
        metric.set(xlim=(0, genes), xlabel=f"← {top}  |  rank  |  {end} →")
        metric.set_ylabel(short(result.ranking.name, 15).replace(" to ", " to\n"), size=8)
        metric.locator_params(nbins=3)
        score.locator_params("y", nbins=4)
    return figure
