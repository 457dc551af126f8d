"""Which samples belong together."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.columns import is_named
from unplait.core.levels import as_labels
from unplait.errors import InputError, listing, require
from unplait.io.sheets import level_name, read_samples, sheet_column


def sample_labels(labels: Any, sheet: pd.DataFrame) -> pd.Series:
    """A label for every sample, from a column's name, a Series indexed by sample, or a list in the samples' order."""
    if isinstance(labels, str):
        return sheet_column(sheet, labels)
    if isinstance(labels, pd.Series) and not isinstance(labels.index, pd.RangeIndex):
        return sheet_column(read_samples(labels.to_frame("batch"), sheet.index), "batch")
    require(len(labels) == len(sheet), f"there are {len(labels):,} labels for {len(sheet):,} samples.")
    return sheet_column(
        read_samples(pd.DataFrame({"batch": list(labels)}, index=sheet.index.astype(str))), "batch"
    )


def batch_rows(labels: pd.Series | None, samples: int) -> dict[str, np.ndarray | slice]:
    """The rows of each batch. With no labels, all samples are one batch."""
    if labels is None:
        return {"": slice(0, samples)}
    batches = {level_name(name): rows for name, rows in labels.groupby(labels.to_numpy()).indices.items()}
    if small := [name for name, rows in batches.items() if len(rows) < 2]:
        raise InputError(
            f"these batches have one sample, too few to be standardised: {listing(small, 12)}. "
            "Merge them into another batch, or leave their samples out."
        )
    return batches


def batch_columns(
    sheet: pd.DataFrame, named: str | None, used: Collection[str] = (), corrected: str | None = None
) -> list[pd.Series]:
    """The batches to adjust for, as labels, the broadest first.

    They are the column that the values were `corrected` for, with the one `named` or else those plainly called a
    batch that put the samples in groups, unless they are `used` for something else. "none" says that there are none.
    """
    if named and named.casefold() == "none" and named not in sheet:
        return []
    if named:
        column = sheet_column(sheet, named)
        require(
            not column.is_unique,
            f"column {column.name!r} has another value for each sample, so it cannot be the batch.",
        )
        chosen = {column.name}
    else:
        chosen = {
            name
            for name, column in sheet.items()
            if is_named(name, "batch") and column.nunique() <= column.count() * 2 / 3
        }
    columns = [
        as_labels(column).fillna("")
        for name, column in sheet.items()
        if name in {*chosen, corrected} and name not in used and column.nunique() > 1
    ]
    return sorted(columns, key=pd.Series.nunique)


def indicators(labels: pd.Series) -> np.ndarray:
    """Samples × each label but the first."""
    codes = pd.factorize(labels, sort=True)[0]
    return (codes[:, None] == np.arange(1, codes.max() + 1)).astype(float)
