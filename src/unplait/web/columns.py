"""What the columns of a sample sheet hold, for showing and for offering in forms."""

from typing import Any

import pandas as pd

from unplait.core.columns import is_grouping, is_named
from unplait.core.levels import as_labels, ordered_levels
from unplait.core.subjects import find_subjects
from unplait.notes import prefixed

MOST_LEVELS = 30


def describe_columns(sheet: pd.DataFrame) -> list[dict[str, Any]]:
    described = []
    with prefixed(None):
        subject = getattr(find_subjects(sheet, None), "name", None)
    for name, column in sheet.items():
        distinct, numeric = int(column.nunique()), pd.api.types.is_numeric_dtype(column)
        counts = as_labels(column).value_counts() if 0 < distinct <= MOST_LEVELS else None
        described.append(
            {
                "name": str(name),
                "numeric": numeric,
                "grouping": bool(is_grouping(column)) and name != subject,
                "subject": name == subject,
                "distinct": distinct,
                "missing": int(column.isna().sum()),
                "levels": []
                if counts is None
                else [[level, int(counts[level])] for level in ordered_levels(column)],
                "range": [float(column.min()), float(column.max())] if numeric and distinct else None,
            }
        )
    return described


def likely_group(columns: list[dict[str, Any]]) -> str | None:
    groupings = [column["name"] for column in columns if column["grouping"]]
    return min(
        groupings,
        key=lambda name: (
            not is_named(name, "outcome"),
            len(name.split()) > 1,
            is_named(name, "batch", "event", "background"),
        ),
        default=None,
    )


def is_groups(column: dict[str, Any]) -> bool:
    return len(column["levels"]) > 1


def varies(column: dict[str, Any]) -> bool:
    return is_groups(column) or (column["numeric"] and column["distinct"] > 1)
