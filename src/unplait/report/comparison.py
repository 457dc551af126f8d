"""What goes into the reports on comparisons."""

from typing import Any

import pandas as pd

from unplait import plot
from unplait.comparison.question import Question
from unplait.comparison.tables import FINDING_FDR, Comparison, findings_by_contrast
from unplait.core.columns import is_grouping, is_named

CONTRASTS_DRAWN = 4
ROWS_SHOWN = 500


def _axes(
    columns: tuple[str, ...], sheet: pd.DataFrame, design: set[str], question: Question, subject: str | None
) -> tuple[str, str | None]:
    """What goes along the x axis, and which column gets a line for each level."""
    others = [
        *columns,
        *sorted(design),
        *(name for name in sheet if name.casefold() in map(str.casefold, question.strata or [])),
    ]
    time = next(
        (name for name in others if is_named(name, "time") and sheet[name].nunique() <= len(sheet) / 2), None
    )
    group = next((name for name in others if name != time and is_grouping(sheet[name], 6)), None)
    if time and (time in columns or group in columns) and (group or subject):
        return time, group or subject
    if (
        len(columns) == 2
        and is_grouping(sheet[columns[0]], 6)
        and sheet[columns[1]].nunique() <= len(sheet) / 3
    ):
        return columns[1], columns[0]
    return columns[0], None


def comparison_content(result: Comparison, question: Question) -> dict[str, Any]:
    table, data = result.table.dropna(subset="p"), result.data
    names = data.descriptions.get("name")
    counts = findings_by_contrast(table)
    strongest = table.groupby("contrast", sort=False)["p"].min()
    contrasts = list(strongest.nsmallest(CONTRASTS_DRAWN).index)
    design = {name for columns in result.variables.values() for name in columns}
    sections: list[dict[str, Any]] = []
    for contrast in contrasts:
        rows = table[table["contrast"] == contrast].sort_values("p", kind="stable")
        leading = rows.drop_duplicates("feature")
        section = {
            "contrast": contrast,
            "top": leading.head(4),
            "figure": None,
            "overlap": None,
            "lines": None,
        }
        if columns := result.variables[contrast]:
            along, lines = _axes(columns, data.sheet, design, question, result.subject)
            shown = list(leading["feature"][:4])
            section |= {
                "lines": lines,
                "figure": plot.activities(
                    data.values[shown], data.sheet, along, shown, lines=lines, names=names, label=data.unit
                ),
            }
        if "stratum" in rows and (rows["fdr"] < FINDING_FDR).any():
            section["overlap"] = plot.overlap(
                {
                    name: own.loc[own["fdr"] < FINDING_FDR, "feature"]
                    for name, own in rows.groupby("stratum", sort=False)
                }
            )
        sections.append(section)
    best = table.nsmallest(ROWS_SHOWN, "p")
    found = best[best["fdr"] < FINDING_FDR].drop_duplicates("feature").head(30)
    heat_map = None
    if len(found) > 1 and (columns := result.variables[found["contrast"].iloc[0]]):
        heat_map = plot.heat_map(
            data.values[found.sort_values("effect", ascending=False)["feature"]],
            data.sheet[columns[0]],
            names,
        )
    return {
        "result": result,
        "question": question,
        "counts": counts,
        "skewed": result.normality[result.normality["suggests"] == "rank"].sort_values("p"),
        "sections": sections,
        "volcano": plot.volcano(result, contrasts),
        "heat_map": heat_map,
        "best": best.drop(columns="se").filter(
            [
                "feature",
                "name",
                "contrast",
                "stratum",
                "effect",
                "ci_low",
                "ci_high",
                "r2",
                "p",
                "fdr",
                "top_genes",
            ]
        ),
        "rows": len(table),
    }
