"""Figures of comparisons and meta-analyses."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from unplait.comparison.meta import MetaAnalysis
from unplait.comparison.ranking import annotations_of
from unplait.comparison.tables import Comparison
from unplait.core.levels import as_labels, ordered_levels
from unplait.errors import listing, require
from unplait.io.sheets import Sheet, read_samples, sheet_column
from unplait.plot.features import draw_by
from unplait.plot.heat import draw_heat
from unplait.plot.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Figure,
    colour,
    dots,
    feature_title,
    panels,
    short,
    styled,
)
from unplait.prepare.harmonise import rescale

_MOST_SAMPLES = 600


@styled
def volcano(comparison: Comparison, contrasts: Sequence[str] | None = None, max_fdr: float = 0.05) -> Figure:
    """Effect against evidence, with a panel for each contrast (and stratum). The strongest findings are labelled."""
    table = comparison.table
    table = table[table["contrast"].isin(contrasts or table["contrast"].unique()[:6])].dropna(subset="p")
    require(
        len(table),
        f"there is no such contrast. The comparison has: {listing(comparison.table['contrast'].unique())}.",
    )
    groups = list(table.groupby(["contrast", "stratum"] if "stratum" in table else ["contrast"], sort=False))[
        :9
    ]
    figure, axes = panels(len(groups), 3.6, 3.2, across=2 if len(groups) == 4 else 3)
    for panel, (key, rows) in zip(axes, groups, strict=True):
        effect, height = rows["effect"].to_numpy(), -np.log10(np.maximum(rows["p"].to_numpy(), 1e-300))
        found = rows["fdr"].to_numpy() < max_fdr
        for chosen, shade in ((~found, GREY), (found & (effect < 0), BLUE), (found & (effect > 0), ORANGE)):
            dots(panel, effect[chosen], height[chosen], shade, markersize=2 if len(rows) > 1000 else 4.5)
        reach, placed = 1.25 * np.abs(effect).max() or 1, []  # type: ignore[var-annotated]
        for row in np.flatnonzero(found)[:30]:
            place = np.array([effect[row] / reach, height[row] / height.max()])
            if len(placed) < 8 and not any(np.all(np.abs(place - other) < (0.4, 0.06)) for other in placed):
                panel.annotate(
                    short(rows["feature"].iloc[row], 14),
                    (effect[row], height[row]),
                    (0, 3),
                    textcoords="offset points",
                    ha="center",
                    fontsize=7.5,
                )
                placed.append(place)
        panel.set(
            xlim=(-reach, reach),
            xlabel="effect",
            ylabel="−log₁₀ p",
            title=short(", ".join(map(str, key)), 44),
        )
        panel.margins(y=0.09)
    return figure


@styled
def heat_map(
    table: pd.DataFrame, groups: pd.Series, names: Mapping[str, str] | pd.Series | None = None
) -> Figure:
    """Samples × features as z-scores, with the samples in order of a column of the sample sheet."""
    numeric = pd.api.types.is_numeric_dtype(groups) and groups.nunique() > 6
    levels = [] if numeric else ordered_levels(groups)
    keys = (
        groups
        if numeric
        else as_labels(groups).map({level: position for position, level in enumerate(levels)})
    )
    order = keys.dropna().sort_values(kind="stable").index
    order = order[np.linspace(0, len(order) - 1, min(len(order), _MOST_SAMPLES)).astype(int)]
    labels = [
        short(feature_title(feature, "" if names is None else names.get(feature, ""), 200), 52)
        for feature in table
    ]
    figure, (axes,) = panels(1, 9, 0.17 * len(labels) + 1)
    image = draw_heat(axes, rescale(table.loc[order].to_numpy(float), "z").T, 3)
    axes.set_yticks(range(len(labels)), labels, fontsize=7.5)
    sizes = np.bincount(keys[order].to_numpy(int), minlength=len(levels)) if levels else np.empty(0)
    axes.set_xticks(np.cumsum(sizes) - sizes / 2 - 0.5, [short(level, 16) for level in levels])
    for edge in np.cumsum(sizes)[:-1]:
        axes.axvline(edge - 0.5, color=INK, linewidth=1)
    axes.set_xlabel(f"samples, by {short(groups.name)}")
    figure.colorbar(image, label="z-score", shrink=min(1, 8 / len(labels)), aspect=12, pad=0.02)
    return figure


@styled
def overlap(findings: Mapping[str, Sequence[str]]) -> Figure:
    """How many findings each combination of groups shares, and no other group has."""
    groups = {name: set(found) for name, found in findings.items()}
    combinations = Counter(
        tuple(item in found for found in groups.values()) for item in sorted(set().union(*groups.values()))
    ).most_common(15)
    figure = Figure(figsize=(3 + 0.4 * len(combinations), 2 + 0.25 * len(groups)), layout="constrained")
    bars, grid = figure.subplots(2, sharex=True, height_ratios=[1.8, 0.25 * len(groups)])
    bars.bar_label(
        bars.bar(range(len(combinations)), [size for _, size in combinations], color=BLUE), fontsize=8
    )
    bars.set(ylabel="findings", xticks=[], yticks=[])
    for position, (members, _) in enumerate(combinations):
        grid.plot([position] * len(groups), range(len(groups)), "o", color="#E1E5E9")
        grid.plot([position] * sum(members), np.flatnonzero(members), "o-", color=INK)
    grid.set_yticks(
        range(len(groups)), [f"{short(name, 24)} ({len(found):,})" for name, found in groups.items()]
    )
    grid.set_ylim(len(groups) - 0.5, -0.5)
    grid.tick_params(length=0)
    grid.spines[:].set_visible(False)
    return figure


@styled
def forest(meta: MetaAnalysis, features: str | Sequence[str] | None = None) -> Figure:
    """Each study's effect with its 95% interval, and the pooled effect as a diamond."""
    chosen = (
        [features]
        if isinstance(features, str)
        else list(meta.table.index[:6] if features is None else features)
    )
    require(
        set(chosen) <= set(meta.table.index),
        f"the meta-analysis has no {listing(set(chosen) - set(meta.table.index))}.",
    )
    studies = pd.Index(meta.studies["study"].unique())
    figure, axes = panels(len(chosen), 3.4, 1.4 + 0.22 * len(studies), across=3, sharey=True)
    for panel, feature in zip(axes, chosen, strict=True):
        own, pooled = meta.studies[meta.studies["feature"] == feature], meta.table.loc[feature]
        rows = studies.get_indexer(own["study"])
        panel.hlines(rows, own["ci_low"], own["ci_high"], color=colour(0))
        panel.plot(own["effect"], rows, "s", color=colour(0), markersize=5)
        corners = [pooled["ci_low"], pooled["effect"], pooled["ci_high"], pooled["effect"]]
        panel.fill(corners, len(studies) + np.array([0, -0.35, 0, 0.35]), color=ORANGE)
        panel.axvline(0, color=GREY, linewidth=1, zorder=0)
        panel.set(
            title=feature_title(feature, pooled.get("name", "")),
            xlabel=f"effect (I² = {pooled['i2']:.0%})",
            ylim=(len(studies) + 0.7, -0.7),
        )
        panel.set_yticks(range(len(studies) + 1), [*(short(study, 24) for study in studies), "pooled"])
    return figure


@styled
def splits(
    ranking: pd.DataFrame,
    table: pd.DataFrame,
    samples: Sheet,
    feature: str,
    study: str = "study",
    top: int = 8,
) -> Figure:
    """A feature in each of its best-ranked studies, by the annotation that best explains the split. The line is the split."""
    best = ranking[ranking["feature"] == feature].head(top)
    require(len(best), f"the ranking has no {feature}.")
    sheet = read_samples(samples, table.index)
    studies = as_labels(sheet_column(sheet, study, complete=False)).to_numpy()
    figure, axes = panels(len(best))
    for panel, row in zip(axes, best.to_dict("records"), strict=True):
        own = sheet[studies == row["study"]]
        annotations = dict(annotations_of({str(name): column.to_numpy() for name, column in own.items()}))
        draw_by(
            panel,
            table.loc[own.index, feature],
            pd.Series(annotations.get(row["annotation"], "all samples"), own.index),
        )
        panel.axhline(row["threshold"], color=GREY, linestyle="--", linewidth=1, zorder=0)
        panel.set(
            title=f"{row['rank']}. {short(row['study'], 28)}\nscore {row['score']:.2f}, silhouette {row['silhouette']:.2f}",
            xlabel=short(row["annotation"], 30),
        )
    axes[0].set_ylabel(feature)
    return figure
