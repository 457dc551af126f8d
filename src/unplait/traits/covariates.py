"""Columns of the sample sheet, as terms of a model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unplait.io.sheets import sheet_column
from unplait.prepare.design import build_design


def column_names(sheet: pd.DataFrame, given: Sequence[str]) -> list[str]:
    """As the sheet spells them. One entry may hold several, between commas."""
    names = [
        part for name in given for part in ([name] if name in sheet else name.split(",")) if part.strip()
    ]
    return list(dict.fromkeys(str(sheet_column(sheet, name, complete=False).name) for name in names))


def with_intercept(sheet: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """The intercept comes first."""
    if not columns:
        return np.ones((len(sheet), 1))
    return build_design(" + ".join(f"`{name}`" for name in columns), sheet).matrix
