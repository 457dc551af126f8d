"""Movies of a gene map, as GIF files."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from unplait.errors import require
from unplait.genemap.displays import Display, display
from unplait.genemap.model import GeneMap
from unplait.io.results import whole_file
from unplait.plot.genemap import COLOUR_MAPS, colour_scale, draw_points, frame_axes, point_colours
from unplait.plot.style import INK, Figure, short, styled

_STEPS, _STEP_MS, _PAUSE_MS = 10, 70, 900


@styled
def _stage(gene_map: GeneMap, shown: Display) -> Figure:
    figure = Figure(figsize=(5.9 if shown.palette in COLOUR_MAPS else 5, 5.2), dpi=90)
    axes = figure.add_axes((0, 0, 5 / figure.get_figwidth(), 0.95))
    frame_axes(axes, gene_map.positions)
    draw_points(axes, gene_map.positions[gene_map.points_of(shown.condition)], INK, 5).set_animated(True)
    axes.set_title("", x=0.03).set_animated(True)
    if shown.palette in COLOUR_MAPS:
        figure.colorbar(colour_scale(shown), figure.add_axes((0.86, 0.25, 0.02, 0.5)), label=shown.label)
    return figure


def _write_gif(
    figure: Figure, frames: Iterable[tuple[np.ndarray, np.ndarray, str, int]], path: str | Path
) -> None:
    """Each frame is positions, colours, a title and milliseconds. Only the points and the title are drawn again."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    canvas, axes = FigureCanvasAgg(figure), figure.axes[0]
    canvas.draw()
    background, points, images, durations = canvas.copy_from_bbox(figure.bbox), axes.collections[0], [], []
    for positions, colours, text, milliseconds in frames:
        canvas.restore_region(background)
        points.set(offsets=positions, facecolor=colours)
        axes.draw_artist(points)
        axes.draw_artist(axes.set_title(short(text, 60), loc="left", x=0.03, parse_math=False))
        images.append(
            Image.fromarray(np.array(canvas.buffer_rgba())[..., :3]).quantize(
                method=Image.Quantize.FASTOCTREE
            )
        )
        durations.append(milliseconds)
    with whole_file(Path(path)) as partial:
        images[0].save(
            partial,
            "GIF",
            save_all=True,
            append_images=images[1:],
            duration=durations,
            loop=0,
            optimize=False,
        )


def movie(gene_map: GeneMap, displays: Iterable[Display], path: str | Path) -> None:
    """Write a GIF of one display after another, such as each sample's ranks."""
    displays = list(displays)
    points = gene_map.points_of(displays[0].condition)
    frames = (
        (gene_map.positions[points], point_colours(gene_map, shown)[points], shown.title, 500)
        for shown in displays
    )
    _write_gif(_stage(gene_map, displays[0]), frames, path)


def animation(gene_map: GeneMap, path: str | Path, colour_by: str | None = None) -> None:
    """Write a GIF of the genes moving from condition to condition. They keep the colours of their gates in one, by default the first."""
    require(
        gene_map.conditions,
        "this map is not paired, so nothing moves. Make it with --subject and --condition.",
    )
    shown = display(gene_map, "gate", condition=colour_by or gene_map.conditions[0])
    points = gene_map.points_of(shown.condition)
    order = np.argsort(shown.values[points] > 0, kind="stable")
    colours, names = point_colours(gene_map, shown)[points][order], gene_map.conditions
    places = gene_map.positions.reshape(len(names), -1, 2)[:, order]
    along = np.linspace(0, 1, max(3, min(_STEPS, 60 // len(names))) + 1)[1:-1]

    def frames() -> Iterator[tuple[np.ndarray, np.ndarray, str, int]]:
        yield places[0], colours, names[0], _PAUSE_MS
        for step, (before, after) in enumerate(pairwise(places)):
            for share in along**2 * (3 - 2 * along):
                yield (
                    before + share * (after - before),
                    colours,
                    f"{names[step]} → {names[step + 1]}",
                    _STEP_MS,
                )
            yield after, colours, names[step + 1], _PAUSE_MS

    _write_gif(_stage(gene_map, shown), frames(), path)
