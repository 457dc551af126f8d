"""The network of an LV's top genes."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from unplait.latent.model import model_of
from unplait.latent.network import gene_links
from unplait.plot.style import GREY, INK, ORANGE, Figure, feature_title, short, styled

_WIDTH, _HEIGHT = 5.8, 4.4
_ROOM = np.array([0.62, 0.36])  # inches that a gene and its name need


def _layout(number: int, first: np.ndarray, second: np.ndarray, steps: int = 150) -> np.ndarray:
    """Fruchterman and Reingold's springs, in inches, and then a push apart for names that would overlap."""
    turn = np.arange(number) * np.pi * (3 - np.sqrt(5))
    places = np.sqrt((np.arange(number) + 0.5) / number)[:, None] * np.c_[np.cos(turn), np.sin(turn)]
    linked = np.zeros((number, number))
    linked[first, second] = linked[second, first] = 1
    rest = 1.6 / np.sqrt(number)
    for heat in np.linspace(0.2, 0.002, steps):
        offsets = places[:, None] - places
        distance = np.maximum(np.linalg.norm(offsets, axis=2), 1e-3)
        force = (
            np.einsum("ijk,ij->ik", offsets, (rest / distance) ** 2 - linked * distance / rest) - 1.5 * places
        )
        places += heat * force / np.maximum(np.linalg.norm(force, axis=1, keepdims=True), heat)
    low, high = np.array([0.45, 0.55]), np.array([_WIDTH - 0.45, _HEIGHT - 0.5])
    span = np.ptp(places, axis=0)
    places = low + (high - low) * np.where(
        span > 0, (places - places.min(axis=0)) / np.maximum(span, 1e-9), 0.5
    )
    for _ in range(40):
        offsets = (places[:, None] - places) / _ROOM
        distance = np.maximum(np.linalg.norm(offsets, axis=2), 1e-3)
        push = np.einsum("ijk,ij->ik", offsets, np.maximum(1.1 - distance, 0) / distance)
        places = np.clip(places + 0.4 * push * _ROOM, low, high)
    return places


@styled
def network(model: Any, lv: str | int, number: int = 30, least: float = 0.3) -> Figure:
    """An LV's top genes, sized by loading, and linked where their loadings on the other LVs correlate."""
    model = model_of(model)
    lv = model.key(lv)
    top = model.loadings[lv].nlargest(number)
    top = top[top > 0]
    figure = Figure(figsize=(_WIDTH, _HEIGHT))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(0, _HEIGHT))
    axes.set_axis_off()
    axes.text(0.1, _HEIGHT - 0.1, feature_title(lv, model.labels[lv], 80), va="top")
    if top.empty:
        return figure
    links = gene_links(model, lv, list(top.index), least)
    first, second = (top.index.get_indexer(links[end]) for end in ("gene", "other"))
    places, held = _layout(len(top), first, second), model.in_prior(lv)[model.genes.get_indexer(top.index)]
    lines = np.stack([places[first], places[second]], axis=1)
    axes.add_collection(
        LineCollection(list(lines), colors="#CDD3DA", linewidths=2 * links["correlation"] ** 2 + 0.3),
        autolim=False,
    )
    axes.scatter(
        places[:, 0],
        places[:, 1],
        s=30 + 130 * top / top.max(),
        c=np.where(held, ORANGE, GREY),
        edgecolors="white",
        zorder=2,
    )
    for gene, (x, y), inside in zip(top.index, places, held, strict=True):
        axes.text(
            x,
            y - 0.21,
            short(gene, 12),
            ha="center",
            fontsize=8,
            color=INK,
            fontweight="bold" if inside else "normal",
        )
    return figure
