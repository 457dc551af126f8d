"""What goes into the reports on gene maps."""

import base64
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from unplait import plot
from unplait.core.columns import is_grouping
from unplait.errors import require, require_choice
from unplait.genemap.clusterings import Clusterings
from unplait.genemap.displays import DISPLAYS, display, display_series
from unplait.genemap.model import GeneMap
from unplait.genemap.movement import moves
from unplait.genemap.robustness import Robustness
from unplait.genemap.summaries import clustered_means
from unplait.plot import genemap as draw
from unplait.plot import map_checks, map_movies
from unplait.plot.style import Figure
from unplait.prepare.annotations import telling_views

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
    condition = str(gene_map.settings["condition"]).casefold()
    views.sort(key=lambda view: (view.column.casefold() != condition, -view.explained.iloc[:4].mean()))
    views = views[:_VIEWS_SHOWN]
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
        "movie": movie and as_data(movie),
    }


def as_data(movie: Path) -> str:
    return "data:image/gif;base64," + base64.b64encode(movie.read_bytes()).decode()


class Drawn(NamedTuple):
    figures: dict[str, Figure]
    table: pd.DataFrame  # the numbers behind them


def draw_request(
    gene_map: GeneMap,
    kind: str,
    sample: str | None,
    group: str | None,
    versus: str | None,
    by: str | None,
    genes: str | None,
    condition: str | None,
    movie: Path | None,
) -> Drawn:
    """What `unplait display` draws."""
    require_choice("--show", kind, (*DISPLAYS, "heat-map", "flow"))
    if kind in ("heat-map", "flow"):
        require(
            not (movie or sample or group or versus or genes or condition),
            f"--show {kind} takes only --by and --gates.",
        )
        if kind == "flow":
            return Drawn({"figure": draw.flow(gene_map)}, moves(gene_map))
        return Drawn({"figure": draw.heat_map(gene_map, by)}, clustered_means(gene_map).scores)
    require(
        not (movie and (sample or group)),
        "a movie shows every sample, or with --by every group. Leave out --sample and --group.",
    )
    if movie and kind == "gate" and not by:
        map_movies.animation(gene_map, movie, condition)
        return Drawn({"legend": draw.legend(gene_map)}, gene_map.table())
    if movie or by:
        displays = list(display_series(gene_map, kind, by, condition))
        figures = {} if movie else {"figure": draw.side_by_side(gene_map, displays)}
        if movie:
            map_movies.movie(gene_map, displays, movie)
    else:
        displays = [display(gene_map, kind, sample, group, versus, genes, condition)]
        figures = {"figure": draw.scatter(gene_map, displays[0])}
        if kind == "gate":
            figures["legend"] = draw.legend(gene_map)
    values = pd.DataFrame(
        {shown.title if by or movie else "value": shown.values.astype("f4") for shown in displays}
    )
    return Drawn(figures, pd.concat([gene_map.table(), values], axis=1).iloc[gene_map.points_of(condition)])


def robustness_sections(result: Robustness | None, compared: Clusterings | None) -> list[dict[str, Any]]:
    sections: list[dict[str, Any]] = []
    if result:
        sections += [
            {
                "heading": "The map, made again",
                "text": "Each repeat starts from new positions. Genes keep the colours of their original gates, so a gate that holds stays a patch of one colour, wherever it lands.",
                "figure": map_checks.repeats(result),
            },
            {
                "heading": "Against a random map",
                "text": "The divergence compares the maps' densities, at the rotation and reflection that suit best. It ignores which gene is where; the share of each gene's 30 neighbours that it keeps does not.",
                "figure": map_checks.divergence(result),
            },
        ]
    if result and result.map.gates:
        sections.append(
            {
                "heading": "How well each gate holds together",
                "text": "Together is the share of a gate's genes' five nearest neighbours that are of the same gate. Jaccard is its overlap with the best of the repeat's automatic gates: above 0.75 is a gate found again, and below 0.5 one whose borders are arbitrary.",
                "figure": map_checks.cohesion(result),
                "table": result.gates,
            }
        )
    if compared:
        sections.append(
            {
                "heading": "Other clusterings",
                "text": "The adjusted Rand index (ARI) is 1 for the same groups and 0 for chance. The gated one leaves out the ungated genes, which k-means and hierarchical clustering must put somewhere.",
                "figure": map_checks.clusterings(compared),
                "table": compared.agreement,
            }
        )
    return sections
