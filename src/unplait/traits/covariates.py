"""Columns of the sample sheet, as terms of a model."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from unplait.errors import listing
from unplait.io.sheets import sheet_column
from unplait.notes import note, prefixed
from unplait.prepare.design import build_design


def column_terms(sheet: pd.DataFrame, given: Sequence[str]) -> dict[str, str]:
    """Each column, as the sheet spells it, and its term. One entry may hold several, and C(name) makes one groups."""
    terms = {}
    for name in (
        part.strip() for entry in given for part in ([entry] if entry in sheet else entry.split(","))
    ):
        if name:
            grouped = None if name in sheet else re.fullmatch(r"C\((.+)\)", name)
            title = str(sheet_column(sheet, grouped[1] if grouped else name, complete=False).name)
            terms[title] = f"C(`{title}`)" if grouped else f"`{title}`"
    return terms


def with_intercept(sheet: pd.DataFrame, terms: dict[str, str]) -> np.ndarray:
    """The intercept comes first."""
    if not terms:
        return np.ones((len(sheet), 1))
    with prefixed(None):
        design = build_design(" + ".join(terms.values()), sheet)
    if numbers := [title for variable, title in design.titles.items() if not design.levels(variable)]:
        note(f"Used as numbers: {listing(numbers, 30)}. Write C(name) for a column whose numbers are groups.")
    return design.matrix
