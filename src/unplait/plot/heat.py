"""The parts of a clustered heat map."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.image import AxesImage

from unplait.plot.style import GREY, INK, ORANGE


def draw_heat(axes: Axes, table: Any, limit: float) -> AxesImage:
    """Blue to red about zero, with no ticks. A missing value is grey, since white would read as zero."""
    shades = matplotlib.colormaps["RdBu_r"].with_extremes(bad=GREY)
    image = axes.imshow(
        np.asarray(table, float), cmap=shades, vmin=-limit, vmax=limit, aspect="auto", interpolation="none"
    )
    axes.set(xticks=[], yticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return image


def draw_tree(
    axes: Axes,
    tree: np.ndarray,
    *,
    at_left: bool = False,
    marked: np.ndarray | None = None,
    width: float = 0.6,
) -> None:
    """SciPy's linkage, above a heat map in the order of its leaves. Branches of `marked` leaves alone are orange."""
    from scipy.cluster.hierarchy import leaves_list

    places = np.argsort(leaves_list(tree))
    nodes = [(float(place), 0.0, marked is not None and marked[leaf]) for leaf, place in enumerate(places)]
    branches = []
    for left, right, height, _ in tree:
        (x1, y1, in1), (x2, y2, in2) = nodes[int(left)], nodes[int(right)]
        corners = [(x1, y1), (x1, height), (x2, height), (x2, y2)]
        branches.append([(-y, x) for x, y in corners] if at_left else corners)
        nodes.append(((x1 + x2) / 2, height, in1 and in2))
    shades = [ORANGE if inside else INK for _, _, inside in nodes[len(places) :]]
    axes.add_collection(LineCollection(branches, colors=shades, linewidths=width))
    axes.autoscale_view()
    axes.set(**({"ylim": (len(places) - 0.5, -0.5)} if at_left else {"xlim": (-0.5, len(places) - 0.5)}))
    axes.set_axis_off()
