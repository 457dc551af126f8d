"""Figures of how good a model is, and how well it suits a study."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from unplait.core.levels import as_labels, ordered_levels
from unplait.io.sheets import sheet_column
from unplait.latent.model import NAMING_FDR
from unplait.latent.projection import MIN_COVERAGE
from unplait.latent.transfer import Projection
from unplait.plot.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Figure,
    colour,
    dots,
    level_ticks,
    panels,
    short,
    styled,
)


def _histogram(
    axes: Axes, values: pd.Series, label: str, counted: str, span: tuple[float, float] | None = (0, 1)
) -> None:
    axes.stairs(*np.histogram(values.dropna().clip(*span or (None, None)), 25, span), fill=True, color=BLUE)
    axes.set(xlabel=label, ylabel=counted)
    axes.locator_params(axis="y", integer=True, nbins=5)


@styled
def suitability(projection: Projection) -> Figure:
    """How much of each LV was measured, and how much of each sample the model reconstructs."""
    figure, (left, right) = panels(2, 4, 2.4)
    _histogram(left, projection.coverage, "share of an LV's loadings measured", "LVs")
    _histogram(
        right, projection.samples["explained"], "share of a sample's variation reconstructed", "samples"
    )
    for axes, line in ((left, MIN_COVERAGE), (right, projection.chance)):
        axes.axvline(line, color=ORANGE, linestyle="--", linewidth=1)
    return figure


@styled
def coverage(summary: pd.Series, sparsity: pd.DataFrame) -> Figure:
    """A model's coverage, and the sparsity of its LVs."""
    figure, (shares, genes, sets) = panels(3, 3.4, 2.4)
    titles = {
        "pathway_coverage": "gene sets\nwith an LV",
        "lvs_with_a_pathway": "LVs with\na gene set",
        "held_out_coverage": "held-out sets\nwith an LV",
    }
    known = summary.reindex(list(titles)).dropna()
    shares.bar_label(shares.bar([titles[name] for name in known.index], known, color=BLUE), fmt="{:.0%}")
    shares.set(ylim=(0, 1.1), ylabel="share")
    _histogram(genes, sparsity["share_of_genes"], "share of genes with a loading", "LVs")
    _histogram(sets, sparsity["gene_sets"], "gene sets used", "LVs", None)
    return figure


@styled
def held_out(table: pd.DataFrame) -> Figure:
    """For each gene set that the model never saw, its best LV's AUC."""
    figure, (axes,) = panels(1, 4.6, 2.8)
    found = (table["fdr"] < NAMING_FDR).to_numpy()
    for chosen, shade, label in ((~found, GREY, "not found"), (found, BLUE, "FDR < 0.05")):
        dots(axes, table["genes"].to_numpy()[chosen], table["auc"].to_numpy()[chosen], shade, label=label)
    axes.set(xlabel="genes in the set", ylabel="AUC of its best LV")
    axes.legend()
    return figure


@styled
def separation(table: pd.DataFrame) -> Figure:
    """For each pair of related groups of gene sets, the LVs that only one has, and that both share."""
    figure, (axes,) = panels(1, 7, 1.2 + 0.5 * len(table))
    left = np.zeros(len(table))
    for column, shade in (("first_only", BLUE), ("both", GREY), ("second_only", ORANGE)):
        sizes = table[column].str.count("LV").to_numpy()
        axes.barh(range(len(table)), sizes, left=left, color=shade, label=column.replace("_", " "))
        left += sizes
    axes.set_yticks(
        range(len(table)),
        [
            f"{short(first, 28)}\nand {short(second, 28)}"
            for first, second in zip(table["first"], table["second"], strict=True)
        ],
    )
    axes.set_xlabel("LVs")
    axes.locator_params(axis="x", integer=True)
    figure.legend(loc="outside right upper")
    return figure


@styled
def matches(table: pd.DataFrame) -> Figure:
    """How well each LV agrees with its best match in another model."""
    figure, (axes,) = panels(1, 4.6, 3.2)
    if "activities_r" not in table:
        _histogram(axes, table["loadings_r"], "correlation of loadings with the best match", "LVs")
        return figure
    named = (table["name"] != "").to_numpy()
    for chosen, shade, label in ((~named, GREY, "no name"), (named, BLUE, "named")):
        dots(
            axes,
            table["loadings_r"].to_numpy()[chosen],
            table["activities_r"].to_numpy()[chosen],
            shade,
            label=label,
        )
    axes.set(xlabel="correlation of loadings with the best match", ylabel="correlation of their activities")
    axes.legend(loc="lower right")
    return figure


@styled
def components(table: pd.DataFrame, by: str | None = None) -> Figure:
    """The samples on the first two principal components of all, named and unnamed LVs."""
    parts = dict(list(table.groupby("lvs", sort=False)))
    figure, axes = panels(len(parts), 3.5, 3.2)
    levels = ordered_levels(sheet_column(table, by, complete=False)) if by else [""]
    for panel, (title, rows) in zip(axes, parts.items(), strict=True):
        groups = (
            as_labels(sheet_column(rows, by, complete=False)).to_numpy() if by else np.full(len(rows), "")
        )
        for position, level in enumerate(levels):
            own = rows[groups == level]
            dots(
                panel,
                own["pc1"].to_numpy(),
                own["pc2"].to_numpy(),
                colour(position),
                markersize=3 if len(rows) > 200 else 5,
            )
        panel.set(
            title=f"{title} LVs",
            xlabel=f"PC1 ({rows['pc1_variance'].iloc[0]:.0%})",
            ylabel=f"PC2 ({rows['pc2_variance'].iloc[0]:.0%})",
        )
    if by and len(levels) <= 12:
        figure.legend(
            axes[0].lines,
            [short(level, 22) for level in levels],
            loc="outside right upper",
            title=short(by, 20),
            fontsize=8,
        )
    return figure


@styled
def subsampling(table: pd.DataFrame) -> Figure:
    """Each measure by training set. A point is one fit, and a bar the mean."""
    shown = ["latent_variables", "pathway_coverage", "lvs_with_a_pathway", "held_out_coverage"]
    measures = [name for name in table if name in shown or name.startswith("separates ")]
    groups = list(table.groupby(["kind", "training_set"], sort=False))
    figure, axes = panels(
        len(measures), max(3.4, 0.3 * len(groups) + 1), 2.8, across=3 if len(groups) < 10 else 2
    )
    for panel, measure in zip(axes, measures, strict=True):
        for position, ((kind, _), rows) in enumerate(groups):
            values = rows[measure].to_numpy(float)
            dots(
                panel,
                position + np.linspace(-0.2, 0.2, len(values) + 2)[1:-1],
                values,
                BLUE if kind == "size" else ORANGE,
            )
            panel.plot([position - 0.3, position + 0.3], [values.mean()] * 2, color=INK, linewidth=1.5)
        level_ticks(panel, [title for (_, title), _ in groups])
        panel.set(title=short(measure.replace("_", " ").replace("lvs", "LVs"), 44), xlabel="training samples")
    return figure
