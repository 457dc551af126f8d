"""Which annotations of the samples the features follow most, to decide what is worth a figure."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.core.columns import is_grouping, is_named
from unplait.stats.explained import adjusted_r2


class View(NamedTuple):
    column: str
    lines: str | None  # for a time course, the column whose groups each get a line
    explained: pd.Series  # adjusted R² of each feature, largest first


def telling_views(features: pd.DataFrame, sheet: pd.DataFrame, wanted: list[str] | None = None) -> list[View]:
    """A view for each column that was asked for, or else for each that can be drawn, in the sheet's order."""
    groupings = [name for name, column in sheet.items() if is_grouping(column)]
    numeric = [
        name
        for name, column in sheet.items()
        if pd.api.types.is_numeric_dtype(column) and column.nunique() > 2
    ]
    views = []
    for name in wanted or [name for name in sheet if name in groupings or name in numeric]:
        column = sheet[name]
        course = is_named(name, "time") and name in numeric and column.nunique() <= column.count() / 4
        lines = next((other for other in groupings if sheet[other].nunique() <= 4), None) if course else None
        used = sheet[[name, lines] if lines else [name]].dropna()
        if len(used) > 2 and column.nunique() > 1:
            grouped = course or name not in numeric
            predictor = used.groupby(list(used)).ngroup() if grouped else used[name]
            explained = adjusted_r2(
                features.loc[used.index].to_numpy(), np.asarray(predictor), groups=grouped
            )
            views.append(
                View(
                    name, lines, pd.Series(explained, features.columns).dropna().sort_values(ascending=False)
                )
            )
    return sorted((view for view in views if len(view.explained)), key=lambda view: view.lines is None)
