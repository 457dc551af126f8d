"""Figures of survival signatures."""

from __future__ import annotations  # help() must not look for names that only type checkers import

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unplait.plot.style import BLUE, GREY, INK, ORANGE, Figure, dots, short, styled

if TYPE_CHECKING:
    from unplait.survival.performance import Performance
    from unplait.survival.predicting import Prediction

_SHADES = {"low": BLUE, "high": ORANGE}
_MOST_STEPS = 600


@styled
def kaplan_meier(performance: Performance) -> Figure:
    """Each risk group's curve with its 95% band, a tick for each censored patient, and the numbers at risk."""
    figure = Figure(figsize=(6.4, 4.3))
    axes = figure.add_axes((0.15, 0.29, 0.81, 0.61))
    end = float(performance.patients["time"].max()) or 1.0
    axes.set(xlim=(0, end * 1.02), ylim=(0, 1.03), ylabel="share without the event")
    axes.set_xlabel(short(performance.time_name))
    ticks = [tick for tick in axes.get_xticks() if 0 <= tick <= end]
    below = axes.get_xaxis_transform()
    axes.text(-0.17, -0.23, "Number at risk", transform=axes.transAxes, color=INK)
    for row, (group, curve) in enumerate(performance.curves().groupby("group", sort=False)):
        shade, height = _SHADES[group], -0.31 - 0.075 * row
        at_risk = np.append(curve["at_risk"], 0)[curve["time"].searchsorted(ticks)]
        axes.text(-0.17, height, f"{group} risk", color=shade, transform=axes.transAxes)
        for tick, number in zip(ticks, at_risk, strict=True):
            axes.text(tick, height, f"{number:,}", ha="center", color=shade, transform=below)
        curve = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, _MOST_STEPS).astype(int))]
        times, (share, low, high) = (
            np.r_[0, curve["time"]],
            (np.r_[1, curve[name]] for name in ("survival", "low", "high")),
        )
        axes.fill_between(times, low, high, step="post", color=shade, alpha=0.13, linewidth=0)
        axes.step(times, share, where="post", color=shade, label=f"{group} risk")
        censored = curve[curve["censored"] > 0]
        axes.plot(censored["time"], censored["survival"], "|", color=shade, markersize=5)
    axes.legend(loc="lower left")
    if pd.notna(performance.headline["hazard_ratio"]):
        axes.set_title(
            f"{performance.headline.name.capitalize()}, high against low risk:\n{performance.split_text()}",
            size=8.5,
        )
    return figure


@styled
def coefficients(terms: pd.DataFrame, most: int = 25) -> Figure:
    """The strongest terms: the change in log hazard for one SD of each, with a 95% interval where there is one."""
    shown = terms.head(most).sort_values("per_sd")
    names = shown["name"] if "name" in shown else [""] * len(shown)
    labels = [short(f"{key}  {name}".strip(), 44) for key, name in zip(shown.index, names, strict=True)]
    left, height = 0.3 + 0.075 * max(map(len, labels)), 0.65 + 0.19 * max(len(shown), 3)
    figure = Figure(figsize=(left + 4.2, height))
    axes = figure.add_axes((left / (left + 4.2), 0.5 / height, 4 / (left + 4.2), 1 - 0.6 / height))
    rows, effects = np.arange(len(shown)), shown["per_sd"].to_numpy()
    shades = np.where(effects > 0, ORANGE, BLUE).tolist()
    if "se" in shown:
        margins = 1.96 * (shown["se"] * shown["per_sd"] / shown["coefficient"]).to_numpy()
        axes.hlines(rows, effects - margins, effects + margins, shades, linewidth=1)
    else:
        axes.hlines(rows, 0, effects, GREY, linewidth=1)
    axes.scatter(effects, rows, 18, shades, zorder=3)
    axes.axvline(0, color=INK, linewidth=0.7)
    for row, label in enumerate(labels):
        axes.text(-0.02, row, label, ha="right", va="center", size=8, transform=axes.get_yaxis_transform())
    axes.set(yticks=[], ylim=(-0.7, len(shown) - 0.3), xlabel="log hazard ratio for one SD (higher is worse)")
    return figure


@styled
def risks(prediction: Prediction) -> Figure:
    """New patients on the distribution of the reference patients' risks."""
    table = prediction.risks
    figure = Figure(figsize=(6.4, 3.0))
    axes = figure.add_axes((0.11, 0.16, 0.85, 0.8))
    axes.plot(prediction.percentiles, np.arange(101), color=GREY, label="reference patients")
    axes.axvline(prediction.percentiles[50], color=INK, linewidth=0.7, linestyle=":")
    for group, shade in _SHADES.items():
        if len(part := table[table["group"] == group]):
            size = {"markersize": 7} if len(table) <= 5 else {}
            dots(
                axes,
                part["risk"].to_numpy(),
                part["percentile"].to_numpy(),
                shade,
                label=f"{group} risk",
                **size,
            )
    if len(table) <= 5:
        for name, row in table.dropna().iterrows():
            axes.annotate(
                short(name, 20), (row["risk"], row["percentile"]), (7, -8), textcoords="offset points"
            )
    axes.set(xlabel="risk", ylabel="percentile")
    axes.legend(loc="upper left")
    return figure
