"""Figures of any samples × features table against the sample sheet."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from unplait.core.levels import as_labels, ordered_levels
from unplait.errors import listing, require
from unplait.io.sheets import Sheet, read_samples, sheet_column
from unplait.plot.style import (
    BLUE,
    GREY,
    INK,
    Figure,
    colour,
    dots,
    feature_title,
    level_ticks,
    panels,
    short,
    styled,
)


@styled
def activities(
    table: pd.DataFrame,
    samples: Sheet,
    by: str,
    features: str | Sequence[str] | None = None,
    *,
    lines: str | None = None,
    names: Mapping[str, str] | pd.Series | None = None,
    label: str = "activity",
) -> Figure:
    """Features by a column of the sample sheet: points by group, a scatter plot, or with `lines` a time course."""
    chosen = (
        [features] if isinstance(features, str) else list(table.columns[:8] if features is None else features)
    )
    absent = [feature for feature in chosen if feature not in table]
    require(not absent, f"the table has no {listing(absent)}. It has {listing(table.columns)}.")
    sheet = read_samples(samples, table.index)
    column = sheet_column(sheet, by, complete=False)
    figure, axes = panels(len(chosen))
    for feature, panel in zip(chosen, axes, strict=True):
        if lines:
            _time_course(panel, table[feature], column, sheet_column(sheet, lines, complete=False))
        else:
            draw_by(panel, table[feature], column)
        panel.set_title(feature_title(feature, "" if names is None else names.get(feature, "")))
        panel.set_xlabel(short(column.name))
        panel.locator_params(axis="y", nbins=4)
    axes[0].set_ylabel(label)
    handles = [line for line in axes[0].lines if line.get_linestyle() == "-"]
    if lines and len(handles) <= 6:
        axes[0].legend(
            handles,
            [short(line.get_label(), 20) for line in handles],
            title=short(lines, 20),
            fontsize=8,
            loc="upper left",
        )
    return figure


def draw_by(axes: Axes, values: pd.Series, column: pd.Series) -> None:
    (_scatter if pd.api.types.is_numeric_dtype(column) and column.nunique() > 2 else _jitter)(
        axes, values, column
    )


def _jitter(axes: Axes, values: pd.Series, groups: pd.Series) -> None:
    levels, labels, random = ordered_levels(groups), as_labels(groups), np.random.default_rng(0)
    for position, level in enumerate(levels):
        own = values[labels == level].dropna().to_numpy()
        if len(own):
            dots(axes, position + random.uniform(-0.22, 0.22, len(own)), own, colour(position))
            axes.plot([position - 0.32, position + 0.32], [np.median(own)] * 2, color=INK, linewidth=1.5)
    level_ticks(axes, levels)


def _scatter(axes: Axes, values: pd.Series, trait: pd.Series) -> None:
    both = values.notna() & trait.notna()
    x, y = trait[both].to_numpy(), values[both].to_numpy()
    dots(axes, x, y, BLUE)
    if len(x) > 2 and np.ptp(x) and np.ptp(y):
        axes.margins(y=0.18)
        ends = np.array([x.min(), x.max()])
        axes.plot(ends, np.polyval(np.polyfit(x, y, 1), ends), color=INK, linewidth=1.2)
        axes.text(0.04, 0.99, f"R² = {np.corrcoef(x, y)[0, 1] ** 2:.2f}", transform=axes.transAxes, va="top")


def _time_course(axes: Axes, values: pd.Series, times: pd.Series, groups: pd.Series) -> None:
    """Each group's mean at each time, with a band of one standard error."""
    if not pd.api.types.is_numeric_dtype(times):
        steps = ordered_levels(times)
        times = times.map({step: position for position, step in enumerate(steps)}).astype(float)
        level_ticks(axes, steps)
    labels = as_labels(groups)
    for position, level in enumerate(ordered_levels(groups)):
        own = labels == level
        course = values[own].groupby(times[own]).agg(["mean", "sem"])
        dots(axes, times[own].to_numpy(), values[own].to_numpy(), colour(position), alpha=0.3, markersize=2.5)
        axes.plot(
            course.index,
            course["mean"],
            color=colour(position),
            label=level,
            marker="o" if len(course) < 5 else "",
            markersize=4,
        )
        axes.fill_between(
            course.index,
            course["mean"] - course["sem"],
            course["mean"] + course["sem"],
            color=colour(position),
            alpha=0.2,
            linewidth=0,
        )


@styled
def distributions(expression: pd.DataFrame, most: int = 300) -> Figure:
    """Each sample's quartiles, and its 5% and 95% points. Samples that are comparable line up."""
    values = expression.to_numpy()[:: max(1, len(expression) // most)]
    values = values[~np.isnan(values).all(axis=1)]
    low, lower, middle, upper, high = np.nanquantile(values, [0.05, 0.25, 0.5, 0.75, 0.95], axis=1)
    figure, (axes,) = panels(1, 8, 2.8)
    positions = np.arange(1, len(values) + 1)
    axes.vlines(positions, low, high, color=GREY, linewidth=0.8)
    axes.vlines(positions, lower, upper, color=BLUE, linewidth=min(8, 350 / len(values)))
    dots(axes, positions, middle, INK)
    axes.set(xlabel="samples, in the table's order", ylabel="expression", xticks=[])
    return figure
