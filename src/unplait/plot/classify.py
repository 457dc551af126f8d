"""Figures of how classifiers did on held-out studies, and of their predictions."""

import numpy as np
import pandas as pd

from unplait.classify.evaluation import ALL, CONTROLS, OTHERS, TUNED, Evaluation
from unplait.classify.settings import FEATURE_SETS
from unplait.errors import require
from unplait.io.sheets import Sheet
from unplait.plot.features import activities
from unplait.plot.style import GREY, INK, Figure, colour, panels, short, styled

_MOST_DISEASES = 8


def _shade(features: object) -> str:
    return INK if features == "auto" else colour(list(FEATURE_SETS).index(str(features)) - 1)


def _sides(table: pd.DataFrame) -> list[str]:
    require(len(table), "no disease was tested on a held-out study, so there is nothing to draw.")
    return [side for side in (CONTROLS, OTHERS) if side in set(table["against"])]


@styled
def roc(evaluation: Evaluation) -> Figure:
    """A row for each disease, and a curve for each held-out study."""
    curves, sides = evaluation.curves, _sides(evaluation.curves)
    aucs = evaluation.of_main(evaluation.by_study).set_index(["disease", "study", "against"])["auc"].to_dict()
    diseases = list(curves["disease"].unique()[:_MOST_DISEASES])
    figure, axes = panels(len(diseases) * len(sides), 3.9, 3.1, len(sides))
    for panel, (disease, side) in zip(
        axes, ((disease, side) for disease in diseases for side in sides), strict=True
    ):
        panel.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        lines, names = [], []
        for position, (study, rows) in enumerate(
            curves[curves["disease"] == disease].groupby("study", sort=False)
        ):
            if len(own := rows[rows["against"] == side]):
                lines += panel.step(
                    own["false_positive_rate"], own["sensitivity"], where="post", color=colour(position)
                )
                names.append(f"{short(study, 22)}  {aucs[disease, study, side]:.2f}")
        if 0 < len(lines) <= 10:
            panel.legend(
                lines, names, loc="lower right", fontsize=7.5, handlelength=1, frameon=True, edgecolor="none"
            )
        ticks = [0, 0.5, 1]
        panel.set(
            title=f"{short(disease, 24)} against {side}",
            xlabel="false positive rate",
            ylabel="sensitivity",
            xticks=ticks,
            yticks=ticks,
        )
    return figure


@styled
def feature_sets(evaluation: Evaluation) -> Figure:
    """Each feature set's and learner's mean AUC, with its 95% interval. Pale points are the held-out studies."""
    summary, studies = (table[table["top"] == TUNED] for table in (evaluation.summary, evaluation.by_study))
    sides, diseases = _sides(summary), list(summary["disease"].unique()[:_MOST_DISEASES])
    variants = list(dict.fromkeys(zip(summary["features"], summary["learner"], strict=True)))
    several = summary["learner"].nunique() > 1
    figure, axes = panels(
        len(diseases) * len(sides), 3.9, 0.7 + 0.19 * len(variants), len(sides), sharey=True, sharex=True
    )
    for panel, (disease, side) in zip(
        axes, ((disease, side) for disease in diseases for side in sides), strict=True
    ):
        means, points = (
            table[(table["disease"] == disease) & (table["against"] == side)] for table in (summary, studies)
        )
        panel.axvline(0.5, color=GREY, linewidth=0.8)
        for table, style in ((points, {"alpha": 0.3, "s": 12, "linewidths": 0}), (means, {"s": 22})):
            rows = [variants.index(key) for key in zip(table["features"], table["learner"], strict=True)]
            shades = [_shade(name) for name in table["features"]]
            if rows:
                panel.scatter(table["auc"], rows, color=shades, **style)
        panel.hlines(rows, means["low"], means["high"], colors=shades or None)
        panel.set_title(f"{short(disease, 24)} against {side}")
    names = [
        f"{features}, {learner.replace('_', ' ')}" if several else features for features, learner in variants
    ]
    axes[0].set_yticks(range(len(variants)), names)
    axes[0].set_ylim(len(variants) - 0.4, -0.6)
    for panel in axes[-len(sides) :]:
        panel.set_xlabel("AUC")
    return figure


@styled
def against_top(evaluation: Evaluation, disease: str | None = None) -> Figure:
    """The mean AUC against the number of features (Wang's Figures 6 and 7): of one disease, or over all."""
    summary = evaluation.summary[evaluation.summary["top"] != TUNED]
    require(len(summary), "this needs an evaluation with several values of top.")
    disease = disease or (ALL if ALL in set(summary["disease"]) else summary["disease"].iloc[0])
    summary = summary[summary["disease"] == disease]
    sides, learners = _sides(summary), list(summary["learner"].unique())
    figure, axes = panels(len(learners) * len(sides), 4.2, 2.9, len(sides), sharey=True)
    for panel, (learner, side) in zip(
        axes, ((learner, side) for learner in learners for side in sides), strict=True
    ):
        own = summary[(summary["learner"] == learner) & (summary["against"] == side)]
        for position, (features, rows) in enumerate(own.groupby("features", sort=False)):
            errors = np.array([rows["auc"] - rows["low"], rows["high"] - rows["auc"]]).clip(0)
            tops = np.log10(rows["top"].astype(int)) + 0.018 * (position - own["features"].nunique() / 2)
            panel.errorbar(
                tops,
                rows["auc"],
                errors,
                color=_shade(features),
                label=features,
                marker="o",
                markersize=3,
                elinewidth=0.5,
            )
        ticks = own["top"].unique()
        panel.set_xticks(np.log10(ticks.astype(int)), ticks)
        panel.set(
            title=f"{short(disease, 20)} against {side}, {learner.replace('_', ' ')}",
            xlabel="top features",
            ylabel="AUC",
        )
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7, fontsize=8)
    return figure


def by_group(table: pd.DataFrame, samples: Sheet, by: str) -> Figure:
    """Samples × diseases, as points by a column of the sample sheet."""
    figure = activities(table, samples, by, list(table.columns[:12]), label="probability")
    for panel in figure.axes:
        panel.set(ylim=(-0.03, 1.03), yticks=[0, 0.5, 1])
    return figure


@styled
def probabilities(table: pd.DataFrame) -> Figure:
    """Samples × diseases, as bars: for a few patients."""
    shown = table.head(12)
    figure, axes = panels(len(shown), 2.4, 0.8 + 0.22 * table.shape[1], sharey=True)
    for panel, (sample, row) in zip(axes, shown.iterrows(), strict=True):
        panel.barh(range(len(row)), row, color=colour(0))
        panel.axvline(0.5, color=GREY, linewidth=0.8)
        panel.set(title=short(sample, 28), xlim=(0, 1), xticks=[0, 0.5, 1], xlabel="probability")
    axes[0].set_yticks(range(table.shape[1]), [short(name, 24) for name in table])
    axes[0].invert_yaxis()
    return figure
