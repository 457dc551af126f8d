"""What goes into the reports on gene maps."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd

from unplait import plot
from unplait.genemap.displays import display, display_series
from unplait.genemap.model import GeneMap
from unplait.plot import genemap as draw
from unplait.prepare.annotations import telling_views
from unplait.prepare.levels import is_grouping

_SETS_SHOWN, _VIEWS_SHOWN, _GENES_LISTED = 3, 2, 1500


def map_content(
    gene_map: GeneMap, enrichment: pd.DataFrame | None, fates: pd.DataFrame | None, movie: Path | None
) -> dict[str, Any]:
    gates = gene_map.gate_table().drop(columns="colour")
    if all(gate.name == f"gate{gate.number}" for gate in gene_map.gates):
        gates = gates.drop(columns="name")
    means, sheet = gene_map.with_gates(gene_map.gates).gate_means(), gene_map.sheet
    # Subjects differ in almost every gate, which makes a poor figure.
    views = [
        view
        for view in (telling_views(means, sheet) if means.shape[1] else [])
        if view.lines or not is_grouping(sheet[view.column]) or sheet[view.column].nunique() <= 6
    ]
    views = sorted(views, key=lambda view: -view.explained.iloc[:4].mean())[:_VIEWS_SHOWN]
    by = next(
        (
            name
            for view in views
            for name in (view.lines, view.column)
            if name and is_grouping(sheet[name], 6)
        ),
        None,
    )
    names = {gate.name: gate.annotation for gate in gene_map.gates}
    paired = gene_map.conditions[: draw.MOST_PANELS]
    return {
        "map": gene_map,
        "settings": gene_map.settings,
        "gates": gates,
        "members": {gate.number: " ".join(gate.genes[:_GENES_LISTED]) for gate in gene_map.gates},
        "overview": draw.scatter(gene_map),
        "density": draw.scatter(gene_map, display(gene_map, "density")),
        "filters": draw.filters(gene_map),
        "enrichment": None
        if enrichment is None
        else enrichment[enrichment["fdr"] < 0.05]
        .groupby("gate", sort=False)
        .head(_SETS_SHOWN)[["gate", "gene_set", "overlap", "set_size", "fold", "fdr"]],
        "by": by,
        "ranks": by and draw.side_by_side(gene_map, display_series(gene_map, "rank", by)),
        "heat_map": draw.heat_map(gene_map, by) if means.shape[1] else None,
        "views": [
            (
                view,
                plot.activities(
                    means,
                    sheet,
                    view.column,
                    view.explained.index[:4],
                    lines=view.lines,
                    names=names,
                    label="gate mean",
                ),
            )
            for view in views
        ],
        "conditions": paired
        and draw.side_by_side(gene_map, [display(gene_map, condition=name) for name in paired]),
        "flow": paired and draw.flow(gene_map),
        "fates": fates,
        "movie": movie and "data:image/gif;base64," + base64.b64encode(movie.read_bytes()).decode(),
    }
