"""Columns of the sample sheet that a user names, as terms of a model. Every --covariates is read here."""

import re
from collections.abc import Container, Sequence

import numpy as np
import pandas as pd

from unplait.core.design import Design
from unplait.core.formula import formula_of, term
from unplait.errors import listing
from unplait.io.sheets import sheet_column
from unplait.notes import note, prefixed

Names = str | Sequence[str] | None


def named_columns(given: Names, titles: Container[str]) -> dict[str, bool]:
    """Each name, and whether C(name) made it groups. One entry may hold several, unless it is among the `titles`."""
    entries = [given] if isinstance(given, str) else list(() if given is None else given)
    names = {}
    for name in (
        part.strip() for entry in entries for part in ([entry] if entry in titles else entry.split(","))
    ):
        if name:
            grouped = None if name in titles else re.fullmatch(r"C\(`?(.+?)`?\)", name)
            names[grouped[1] if grouped else name] = bool(grouped)
    return names


def column_terms(sheet: pd.DataFrame, given: Names) -> dict[str, str]:
    """Each column, as the sheet spells it, and its term."""
    terms = {}
    for name, grouped in named_columns(given, sheet.columns).items():
        title = str(sheet_column(sheet, name, complete=False).name)
        terms[title] = term(title, grouped)
    return terms


def with_intercept(sheet: pd.DataFrame, terms: dict[str, str]) -> np.ndarray:
    """The intercept comes first."""
    if not terms:
        return np.ones((len(sheet), 1))
    with prefixed(None):
        design = Design.exactly(sheet, formula_of(terms.values()))
    if numbers := [title for variable, title in design.titles.items() if not design.levels(variable)]:
        note(f"Used as numbers: {listing(numbers, 30)}. Write C(name) for a column whose numbers are groups.")
    return design.matrix


def beside_groups(sheet: pd.DataFrame, terms: dict[str, str], groups: str) -> np.ndarray:
    """The terms' part of a design that also has the column `groups`, with which they must not be confounded."""
    if not terms:
        return np.empty((len(sheet), 0))
    design = Design.exactly(sheet, formula_of([term(groups, as_groups=True), *terms.values()]))
    return design.matrix[:, design.terms["v0",].stop :]


def column_and_reference(by: str | None, reference: str | None) -> tuple[str | None, str | None]:
    """From --by and --reference. COLUMN=VALUE names both; beside --by, the value alone is enough."""
    if by and (reference or "").casefold().replace(" ", "").startswith(f"{by}=".casefold().replace(" ", "")):
        return by, str(reference).split("=", by.count("=") + 1)[-1].strip()
    column, equals, value = (part.strip() for part in (reference or "").rpartition("="))
    return (column, value) if equals and by is None else (by, reference)
