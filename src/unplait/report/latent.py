"""What goes into the reports on latent variables."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from unplait import plot
from unplait.latent.model import STABLE_FROM, Model
from unplait.latent.validation import number_of_tests
from unplait.plot.latent import gene_heat_map
from unplait.prepare.annotations import telling_views

# Drawing takes far longer than fitting, so a report draws the most telling; `unplait plot` draws any other.
MOST_GENE_FIGURES = 20
MOST_VIEWS = 5
MOST_SAMPLES_DRAWN = 5000
GENES_SHOWN = 15


def activity_views(
    activities: pd.DataFrame, sheet: pd.DataFrame, names: pd.Series, by: list[str] | None
) -> list[dict[str, Any]]:
    """For each column of the sheet, the four LVs that follow it most, of which at least two have a name."""
    views, activities = [], activities.iloc[:: -(-len(activities) // MOST_SAMPLES_DRAWN)]
    sheet = sheet.loc[activities.index]
    for view in telling_views(activities, sheet, by)[: len(by) if by else MOST_VIEWS]:
        named = view.explained.index[~names[view.explained.index].str.match("weakly |$")]
        shown = list(dict.fromkeys([*named[:2], *view.explained.index]))[:4]
        figure = plot.activities(activities, sheet, view.column, shown, lines=view.lines, names=names)
        views.append(
            {
                "column": view.column,
                "lines": view.lines,
                "lv": shown[0],
                "explained": view.explained[shown[0]],
                "figure": figure,
            }
        )
    return views


def model_content(model: Model) -> dict[str, Any]:
    table = model.table().loc[model.best_first]
    sets = {
        lv: pairs.sort_values("auc", ascending=False).drop(columns="lv")
        for lv, pairs in model.associations.groupby("lv")
    }
    searchable = {
        lv: " ".join([*genes, *(sets[lv]["gene_set"] if lv in sets else [])])
        for lv, genes in model.gene_sets(50).items()
    }
    return {
        "model": model,
        "searchable": searchable,
        "lvs": table,
        "named": table[table["name"] != ""],
        "sets": sets,
        "heat_map": plot.gene_sets(model),
    }


def fit_content(
    model: Model,
    activities: pd.DataFrame | None,
    sheet: pd.DataFrame,
    by: list[str] | None,
    scores_of: Callable[[list[str]], pd.DataFrame] | None,
) -> dict[str, Any]:
    """`scores_of` gives the z-scores of some genes, in all the samples or a fair part. A summary has no samples."""
    content: dict[str, Any] = model_content(model) | {
        "spectrum": plot.spectrum(model),
        "convergence": plot.convergence(model),
        "stability": None if model.stability is None else plot.stability(model),
        "stable_from": STABLE_FROM,
        "tests": number_of_tests(model.provenance["settings"]["holdout"]),
    }
    content["headlines"] = named = content["named"]
    if model.flags is not None:
        content["headlines"] = named.sort_values("flags", key=lambda flags: flags != "", kind="stable")
    top = model.gene_sets(GENES_SHOWN)
    drawn = [lv for lv in content["lvs"].index[:MOST_GENE_FIGURES] if top[lv]]
    if activities is None or scores_of is None:
        return content | {
            "views": [],
            "gene_figures": {lv: plot.loadings(model, lv, GENES_SHOWN) for lv in drawn},
        }
    scores = scores_of(sorted({gene for lv in drawn for gene in top[lv]}))
    shown = activities.loc[scores.index]
    return content | {
        "views": activity_views(activities, sheet, model.labels, by),
        "gene_figures": {lv: gene_heat_map(model, lv, scores[top[lv]], shown[lv]) for lv in drawn},
    }
