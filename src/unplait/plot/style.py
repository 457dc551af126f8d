"""One look for every figure."""

import io
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart, and then Tol's.
PALETTE = [
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#332288",
    "#882255",
    "#999933",
    "#44AA99",
    "#000000",
    "#999999",
]
BLUE, ORANGE, GREY, INK = PALETTE[0], PALETTE[1], "#B5BCC4", "#22303C"
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # a fixed place saves measuring the axes
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#7A8590",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "unplait",
    "text.parse_math": False,  # a $ in a user's name is just a $
    "axes.formatter.use_mathtext": False,
}


class Figure(matplotlib.figure.Figure):
    """Keeps its style when saved, and shows in a notebook without pyplot."""

    def savefig(self, *args: Any, **options: Any) -> None:
        with matplotlib.rc_context(STYLE):
            super().savefig(*args, **options)

    def _repr_svg_(self) -> str:
        text = io.StringIO()
        self.savefig(
            text,
            format="svg",
            dpi=150,
            metadata={"Date": None, "Creator": None, "Format": None, "Type": None},
        )
        return text.getvalue()


def styled[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    @wraps(draw)
    def wrapper(*args: Arguments.args, **options: Arguments.kwargs) -> Figure:
        with matplotlib.rc_context(STYLE):
            return draw(*args, **options)

    return wrapper


def panels(
    number: int, width: float = 2.7, height: float = 2.6, across: int = 4, **shared: Any
) -> tuple[Figure, list[Axes]]:
    across = max(1, min(across, number))
    down = max(1, -(-number // across))
    figure = Figure(figsize=(width * across, height * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **shared).ravel())
    for spare in axes[number:]:
        spare.remove()
    return figure, axes[:number]


def colour(position: int) -> str:
    return PALETTE[position % len(PALETTE)]


def short(text: object, most: int = 48) -> str:
    text = str(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def feature_title(key: str, name: object = "", width: int = 29) -> str:
    """'LV7 HALLMARK INTERFERON...', on two lines at most."""
    text = f"{key}  {name.replace('_', ' ')}" if isinstance(name, str) and name else key
    return "\n".join(textwrap.wrap(text, width, max_lines=2, placeholder="…"))


def dots(axes: Axes, x: np.ndarray, y: np.ndarray, shade: str, **options: Any) -> None:
    """Points that get smaller as they get many, and become an image before they would bloat a page."""
    size = float(np.clip(40 / np.sqrt(len(x) + 20), 1.5, 4.5))
    options = {"markersize": size, "alpha": 0.75, **options}
    axes.plot(
        x,
        y,
        "o",
        color=shade,
        markeredgewidth=0,
        rasterized=len(x) > 500,
        **options,
    )


def level_ticks(axes: Axes, levels: list[str]) -> None:
    crowded = sum(len(level) + 1 for level in levels) > 26
    axes.set_xticks(range(len(levels)), [short(level, 20) for level in levels])
    if crowded:
        for label in axes.get_xticklabels():
            label.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")
    axes.set_xlim(-0.6, len(levels) - 0.4)
