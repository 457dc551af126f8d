"""Figures of traits against genotypes."""

from __future__ import annotations  # help() must not look for names that only type checkers import

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from unplait.core.levels import ordered_levels
from unplait.errors import listing, require
from unplait.plot.style import BLUE, GREY, INK, ORANGE, Figure, dots, feature_title, panels, short, styled

if TYPE_CHECKING:
    from unplait.traits.association import Associations

_LABELLED = 8


def _height(p: pd.Series | float) -> np.ndarray:
    return np.asarray(-np.log10(np.maximum(p, 1e-300)))


def _chosen(result: Associations, features: str | Sequence[str]) -> list[str]:
    chosen = [features] if isinstance(features, str) else list(features)
    absent = [feature for feature in chosen if feature not in result.traits.index]
    require(not absent, f"{listing(absent)} was not tested. The traits are {listing(result.traits.index)}.")
    return chosen


def _title(result: Associations, feature: str, width: int) -> str:
    return feature_title(feature, result.traits.loc[feature].get("name"), width)


def _along_genome(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """The tests with a place x and a band, and the middle of each chromosome. Variants with no position come last."""
    placed = table["pos"].notna() & (table["chrom"] != "")
    codes, names = pd.factorize(table["chrom"].where(placed, "unplaced"))
    chrom = pd.Series(names.str.replace(r"(?i)^chr", "", regex=True)[codes], table.index)
    spread = max(table["pos"].max() / 4, 1) if placed.any() else 1
    ranks = pd.Series(pd.factorize(table["variant"].where(~placed), sort=True)[0], table.index)
    pos = table["pos"].where(placed, spread * ranks / max(ranks.max(), 1))
    order = sorted(ordered_levels(chrom), key=lambda name: (name == "unplaced", name in ("M", "MT")))
    spans = pos.groupby(chrom).agg(["min", "max"]).loc[order]
    widths = spans["max"] - spans["min"]
    room = widths + max(widths.sum(), 1) / 200
    starts = room.cumsum() - room
    band = chrom.map(pd.Series(np.arange(len(order)) % 2, order))
    return table.assign(x=pos + chrom.map(starts - spans["min"]), band=band), starts + widths / 2


@styled
def manhattan(result: Associations, features: str | Sequence[str] | None = None) -> Figure:
    """The best tests along the genome: of all traits at once, or a panel for each of `features`."""
    table, middles = _along_genome(result.table)
    chosen = [None] if features is None else _chosen(result, features)
    figure, axes = panels(len(chosen), 10, 3.4 if features is None else 2, across=1)
    low, high = table["x"].min(), table["x"].max()
    width = max(high - low, 1)
    ticks = middles[np.diff(middles // (width / 60), prepend=-9) > 0]
    for feature, panel in zip(chosen, axes, strict=True):
        own = table if feature is None else table[table["feature"] == feature]
        threshold = 0.05 / (
            result.traits["variants"].max() if feature is None else result.traits.loc[feature, "variants"]
        )
        found = (own["bonferroni"] < 0.05) & (own["feature"].map(result.traits["fdr"]) < 0.05)
        for rows, shade in (
            (own[~found & (own["band"] == 0)], BLUE),
            (own[~found & (own["band"] == 1)], GREY),
        ):
            dots(
                panel,
                rows["x"].to_numpy(),
                _height(rows["p"]),
                shade,
                markersize=2.5 if len(own) > 500 else 4,
            )
        dots(panel, own.loc[found, "x"].to_numpy(), _height(own.loc[found, "p"]), ORANGE, markersize=4.5)
        panel.axhline(float(_height(threshold)), color=INK, linewidth=0.7, linestyle="--")
        if feature is None:
            panel.axhline(float(_height(0.05 / result.tests)), color=INK, linewidth=0.7)
        else:
            panel.set_title(_title(result, feature, 110))
        panel.margins(y=0.12)
        panel.set(xlim=(low - width / 100, high + width / 100), ylabel="−log10 p")
        panel.set_ylim(bottom=float(_height(own["p"]).min()) - 0.1)
        panel.set_xticks([])
        panel.locator_params(axis="y", nbins=4)
        _label_peaks(panel, own[found].drop_duplicates("feature"), feature is None)
    axes[-1].set_xticks(ticks.to_numpy(), [short(name, 10) for name in ticks.index], fontsize=7)
    axes[-1].set_xlabel("chromosome" if list(middles.index) != ["unplaced"] else "variants, by name")
    return figure


def _label_peaks(axes: Axes, peaks: pd.DataFrame, with_trait: bool) -> None:
    taken: list[np.ndarray] = []
    limits = np.array([axes.get_xlim(), axes.get_ylim()])
    for peak in peaks.head(_LABELLED).to_dict("records"):
        point = (peak["x"], float(_height(peak["p"])))
        place = (np.array(point) - limits[:, 0]) / np.ptp(limits, axis=1)
        if not any((np.abs(place - other) < (0.2, 0.06)).all() for other in taken):
            taken.append(place)
            text = f"{short(peak['feature'], 14)} " * with_trait + short(peak["variant"], 22)
            side = "right" if place[0] > 0.85 else "left"
            axes.annotate(text, point, (0, 4), textcoords="offset points", fontsize=8, ha=side)


@styled
def quantiles(result: Associations) -> Figure:
    """The p-values of all tests against those of chance."""
    figure, (axes,) = panels(1, 3.6, 3.2)
    expected = _height(result.quantiles["expected"])
    axes.plot([0, expected.max()], [0, expected.max()], color=GREY, linewidth=1)
    dots(axes, expected, _height(result.quantiles["observed"]), BLUE, markersize=3)
    axes.set(xlabel="expected −log10 p", ylabel="observed −log10 p")
    return figure


@styled
def by_genotype(result: Associations, features: str | Sequence[str] | None = None) -> Figure:
    """Traits against the dosage of their best variant. By default the four strongest."""
    chosen = _chosen(result, list(result.traits.index[:4]) if features is None else features)
    figure, axes = panels(len(chosen))
    for feature, panel in zip(chosen, axes, strict=True):
        dosages, values, best = result.dosages[feature], result.values[feature], result.traits.loc[feature]
        dots(
            panel,
            dosages.to_numpy() + np.random.default_rng(0).uniform(-0.15, 0.15, len(dosages)),
            values.to_numpy(),
            BLUE,
        )
        for copies, median in values.groupby(dosages.round()).median().items():
            panel.plot([copies - 0.3, copies + 0.3], [median] * 2, color=INK, linewidth=1.5)
        allele = f"copies of {short(best['allele'], 8)} at " if best["allele"] else "dosage of "
        panel.set(
            title=_title(result, feature, 29), xticks=[0, 1, 2], xlabel=allele + short(best["variant"], 20)
        )
    return figure


@styled
def ancestry(components: pd.DataFrame) -> Figure:
    """People on the first two principal components of the genotypes, or in order along the only one."""
    figure, (axes,) = panels(1, 3.6, 3.2)
    first = components.iloc[:, 0]
    second = components.iloc[:, 1] if components.shape[1] > 1 else first.rank().rename("people, in order")
    dots(axes, first.to_numpy(), second.to_numpy(), BLUE)
    axes.set(xlabel=first.name, ylabel=second.name)
    return figure


@styled
def variance_removed(shares: pd.Series) -> Figure:
    """How many genes lost each share of their variance."""
    figure, (axes,) = panels(1, 6, 2.6)
    counts, edges = np.histogram(shares.dropna().clip(0, 1), 50, (0, 1))
    axes.stairs(counts, edges, color=BLUE, fill=True)
    axes.set(xlabel="share of the variance removed", ylabel="genes", xlim=(0, 1))
    return figure
