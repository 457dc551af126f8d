"""Which samples belong together."""

from typing import Any

import numpy as np
import pandas as pd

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
