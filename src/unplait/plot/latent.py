"""Figures of a fitted model."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from unplait.core.study import Data
from unplait.errors import require
from unplait.latent.model import STABLE_FROM, Model, model_of
from unplait.latent.transfer import load_for, project_study, standardised_genes
from unplait.notes import prefixed
from unplait.plot.style import BLUE, GREY, INK, ORANGE, Figure, feature_title, panels, short, styled
from unplait.prepare.reading import Reading

_MOST_COLUMNS = 400


@styled
def gene_sets(
    model: Any, min_auc: float = 0.7, max_fdr: float = 0.05, top: int = 3, most_lvs: int = 24
) -> Figure:
    """The gene set × LV heat map: each LV's `top` sets that pass the filters, shaded by their weight within the LV."""
    pairs = model_of(model).associations
    pairs = pairs.assign(weight=pairs["weight"] / pairs.groupby("lv")["weight"].transform("max"))
    pairs = pairs[(pairs["auc"] >= min_auc) & ((pairs["fdr"] < max_fdr) | pairs["fdr"].isna().all())]
    leading = pairs.sort_values(["p", "auc"], ascending=[True, False]).groupby("lv", sort=False).head(top)
    lvs = leading["lv"].unique()[:most_lvs]
    sets = pd.unique(
        np.array([name for lv in lvs for name in leading.loc[leading["lv"] == lv, "gene_set"]], dtype=object)
    )
    if not len(lvs):
        figure = Figure(figsize=(6, 0.6))
        figure.text(
            0.5, 0.5, f"No association has AUC ≥ {min_auc} and FDR < {max_fdr}.", ha="center", va="center"
        )
        return figure
    weights = pairs.pivot(index="gene_set", columns="lv", values="weight").reindex(index=sets, columns=lvs)
    left, wide, tall = 0.2 + 0.072 * min(56, max(map(len, sets))), 0.26 * len(lvs), 0.17 * len(sets)
    width, height = left + wide + 1.1, max(tall, 1.4) + 0.7
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((left / width, (height - 0.6 - tall) / height, wide / width, tall / height))
    mesh = axes.pcolormesh(
        weights.fillna(0).to_numpy(), cmap="Blues", vmin=-0.15, vmax=1, edgecolors="white", linewidth=0.6
    )
    mesh.set_array(np.ma.masked_invalid(weights.to_numpy()))
    mesh.set_cmap(mesh.get_cmap().with_extremes(bad="#F3F5F7"))
    axes.set_axis_off()
    axes.invert_yaxis()
    for row, name in enumerate(sets):
        axes.text(-0.2, row + 0.5, short(name, 56), ha="right", va="center", fontsize=7.5)
    for column, lv in enumerate(lvs):
        axes.text(column + 0.5, -0.3, lv, ha="center", va="bottom", rotation=90, fontsize=8)
    bar = figure.colorbar(
        mesh,
        figure.add_axes(((left + wide + 0.2) / width, (height - 1.8) / height, 0.12 / width, 1.2 / height)),
        ticks=[0, 0.5, 1],
    )
    bar.ax.set_ylim(0, 1)
    bar.set_label("weight in the LV")
    return figure


def _draw_loadings(axes: Axes, model: Model, lv: str, genes: list[str]) -> None:
    rows = model.genes.get_indexer(genes)
    values, held = model.loadings[lv].to_numpy()[rows], model.in_prior(lv)[rows]
    bars = [[(0, row), (value, row)] for row, value in enumerate(values)]
    axes.add_collection(
        LineCollection(bars, colors=np.where(held, ORANGE, GREY), linewidths=8, capstyle="butt"),
        autolim=False,
    )
    top = max(values, default=1)
    axes.set(xlim=(0, top), ylim=(max(len(genes), 1) - 0.5, -0.5))
    # Plain text is several times quicker to draw than ticks, and a report has dozens of these.
    axes.set_axis_off()
    for row, (gene, inside) in enumerate(zip(genes, held, strict=True)):
        axes.text(
            -0.03 * top,
            row + 0.28,
            short(gene, 15),
            ha="right",
            fontsize=8,
            fontweight="bold" if inside else "normal",
        )
    axes.text(0, -0.9, f"loading, 0 to {top:.2g}", fontsize=8, color=INK)


@styled
def loadings(model: Any, lv: str | int, number: int = 25) -> Figure:
    """An LV's largest loadings. Genes in its gene sets are orange and bold."""
    model = model_of(model)
    lv, height = model.key(lv), 0.16 * number + 0.8
    figure = Figure(figsize=(4, height))
    _draw_loadings(
        figure.add_axes((0.3, 0.1 / height, 0.65, 1 - 0.8 / height)), model, lv, model.gene_sets(number)[lv]
    )
    figure.text(0.02, 1 - 0.1 / height, feature_title(lv, model.labels[lv], 50), va="top")
    return figure


def top_genes(model: Any, lv: str | int, data: Data, number: int = 20) -> Figure:
    """An LV's top genes across the samples of `data`, in order of activity. Genes in its gene sets are orange and bold."""
    model = model_of(model)
    lv = model.key(lv)
    with prefixed(None):
        study = load_for(model, data, None, Reading())
        scores = standardised_genes(model, study, model.gene_sets(number)[lv])
        return gene_heat_map(model, lv, scores, project_study(model, study).activities[lv])


@styled
def gene_heat_map(model: Model, lv: str, scores: pd.DataFrame, activity: pd.Series) -> Figure:
    """`scores` are z-scores, samples × the genes to show."""
    order = activity.dropna().sort_values().index
    order = order[np.linspace(0, len(order) - 1, min(len(order), _MOST_COLUMNS)).astype(int)]
    height = 0.16 * max(scores.shape[1], 1) + 0.85
    figure = Figure(figsize=(7.5, height))
    bottom, tall = 0.3 / height, 1 - 0.85 / height
    _draw_loadings(figure.add_axes((0.13, bottom, 0.16, tall)), model, lv, list(scores.columns))
    axes = figure.add_axes((0.31, bottom, 0.68, tall))
    axes.imshow(
        scores.loc[order].T.to_numpy().reshape(-1, len(order)),
        cmap="RdBu_r",
        vmin=-3,
        vmax=3,
        aspect="auto",
        interpolation="none",
    )
    axes.set_axis_off()
    figure.text(0.01, 1 - 0.2 / height, feature_title(lv, model.labels[lv], 110), fontweight="bold")
    figure.text(
        0.65,
        0.1 / height,
        "samples, from low to high activity;  blue is 3 SDs below a gene's mean, red 3 above",
        ha="center",
        fontsize=8,
    )
    return figure


@styled
def spectrum(model: Any) -> Figure:
    """The singular values, with the number of LVs marked."""
    model = model_of(model)
    k = len(model.lvs)
    values = model.singular_values[: max(3 * k, 50)]
    figure, (axes,) = panels(1, 4.4, 2.6)
    axes.plot(np.arange(1, len(values) + 1), values, "o-", color=BLUE, markersize=2.5, linewidth=1)
    axes.axvline(k, color=ORANGE, linestyle="--", linewidth=1)
    axes.set(xlabel="component", ylabel="singular value", ylim=(0, None), title=f"k = {k} (dashed)")
    return figure


@styled
def stability(model: Any) -> Figure:
    """Each LV's stability, from the highest down. Named LVs are blue, and flagged ones have a cross."""
    model = model_of(model)
    require(model.stability is not None, "this model has no stabilities. Fit it with --stability.")
    table = model.table().sort_values("stability", ascending=False, kind="stable")
    figure, (axes,) = panels(1, 7.5, 2.6)
    places, named = np.arange(1, len(table) + 1), (table["name"] != "").to_numpy()
    axes.vlines(places, 0, table["stability"], color=GREY, linewidth=0.7)
    for chosen, colour, label in ((named, BLUE, "named"), (~named, GREY, "no name")):
        axes.plot(places[chosen], table["stability"][chosen], "o", color=colour, markersize=4, label=label)
    if (flagged := (table["flags"] != "").to_numpy()).any():
        axes.plot(
            places[flagged],
            table["stability"][flagged] + 0.06,
            "x",
            color=ORANGE,
            markersize=4,
            label="flagged",
        )
    axes.axhline(STABLE_FROM, color=INK, linestyle="--", linewidth=0.8)
    axes.set(xlabel="LVs, most stable first", ylabel="stability", ylim=(-0.03, 1.1))
    if len(table) <= 60:
        axes.set_xticks(places, table.index.str.removeprefix("LV"), fontsize=6.5)
    axes.legend(loc="upper right", frameon=False, ncols=3)
    return figure


@styled
def convergence(model: Any) -> Figure:
    """The change in the activities at each iteration."""
    model = model_of(model)
    figure, (axes,) = panels(1, 4.4, 2.6)
    axes.plot(
        np.arange(1, len(model.changes) + 1),
        np.log10(np.maximum(model.changes, 1e-16)),
        color=BLUE,
        linewidth=1,
    )
    axes.set(
        xlabel="iteration",
        ylabel="log₁₀ relative change",
        title=f"{model.provenance.get('stop', 'imported')} after {len(model.changes)} iterations",
    )
    return figure
