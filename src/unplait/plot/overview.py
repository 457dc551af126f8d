"""The figure of agreement between the lenses."""

import numpy as np

from unplait.errors import require
from unplait.overview.agreement import correlations
from unplait.overview.analysis import Analysis
from unplait.plot.style import INK, Figure, panels, short, styled

_MOST_SIGNALS = 12


@styled
def agreement(analysis: Analysis) -> Figure:
    """Correlations between the features that two lenses or more share, with a box round each signal."""
    require(len(analysis.signals), "no two lenses found the same signal, so there is nothing to draw.")
    chosen = analysis.signal_table()["signal"][:_MOST_SIGNALS]
    members = analysis.signals.set_index("signal").loc[chosen]
    values = analysis.features()[members["feature"]]
    inches = 0.19 * len(members)
    figure, (axes,) = panels(1, inches + 5.2, inches + 1.5)
    image = axes.imshow(correlations(values, values), cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    places = np.arange(len(members))
    titles = (members["feature"] + "  " + members["name"].str.replace("_", " ")).str.strip()
    axes.set_xticks(places, [short(name, 16) for name in members["feature"]], rotation=90, fontsize=8)
    axes.set_yticks(places, [short(title, 50) for title in titles], fontsize=8)
    for signal in chosen:
        low, high = places[members.index == signal][[0, -1]] + (-0.5, 0.5)
        axes.plot([low, high, high, low, low], [low, low, high, high, low], color=INK, linewidth=1.2)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, label="Spearman correlation", shrink=0.6)
    return figure
