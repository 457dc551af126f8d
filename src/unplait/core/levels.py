"""The levels of a sample sheet's column: their order, and which is the reference."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from unplait.errors import InputError, listing, require
from unplait.io.sheets import level_name, sheet_column
from unplait.notes import note

# In order of precedence.
REFERENCES = [
    re.compile(rf"({names})s?", re.I)
    for names in (
        r"(healthy|normal|negative|untreated)?.?(control|ctrl|ctl)|reference|ref",
        r"healthy(.?(donor|subject|volunteer))?|hc|normal|untreated|unstimulated|uninfected|vehicle|placebo|mock|sham|dmso|wt|wild.?type|baseline",
        r"none|no|false|negative|before|pre|pre.?treatment",
    )
]
TIME = re.compile(r".*(time|hour|day|week|month|visit).*", re.I)

OUTCOME = re.compile(
    r"group|condition|treatment|disease.*|diagnosis|status|outcome|genotype|phenotype|class", re.I
)
SUBJECT = re.compile(
    r"(subject|patient|donor|participant|individual|person|animal|mouse).?(id|no|number)?", re.I
)


def as_labels(column: pd.Series) -> pd.Series:
    return column.map(level_name, na_action="ignore").astype(object)


def _natural(label: str) -> list[tuple[float, str]]:
    """So that day 2 comes before day 10, and day -1 before both."""
    parts = re.findall(r"(^-?\d+\.?\d*|\d+\.?\d*)|(\D+)", label.casefold())
    return [(float(number), "") if number else (np.inf, text) for number, text in parts]


def find_level(column: pd.Series, wanted: str) -> str:
    levels = ordered_levels(column)
    found = [level for level in levels if level.casefold() == " ".join(str(wanted).split()).casefold()]
    if not found:
        raise InputError(
            f"column {column.name!r} has no value {wanted!r}. Its values are: {listing(levels, 20)}."
        )
    return found[0]


def ordered_levels(column: pd.Series, reference: str | None = None) -> list[str]:
    """The reference first: the one named, or the one called control or the like, or else the first in order."""
    levels = sorted(as_labels(pd.Series(column.dropna().unique())), key=_natural)
    usual = (level for pattern in REFERENCES for level in levels if pattern.fullmatch(level))
    first = next(usual, None) if reference is None else find_level(column, reference)
    return sorted(levels, key=lambda level: level != first)


def split_assignment(text: str) -> tuple[str, str]:
    column, equals, value = text.partition("=")
    require(
        equals and column.strip() and value.strip(),
        f"expected COLUMN=VALUE, such as group=control, and not {text!r}.",
    )
    return column.strip(), value.strip()


def select_samples(sheet: pd.DataFrame, assignment: str) -> np.ndarray:
    """Which samples have COLUMN=VALUE."""
    name, value = split_assignment(assignment)
    column = sheet_column(sheet, name, complete=False)
    return (as_labels(column) == find_level(column, value)).to_numpy()


def subject_column(sheet: pd.DataFrame, named: str | None, used: Collection[str] = ()) -> pd.Series | None:
    """Whose each sample is, or None if the samples are independent.

    With no column named, it is one called subject, patient or the like whose values repeat, unless the analysis has
    `used` it for something else. "none" says that there is no such column.
    """
    if named:
        return None if named.casefold() == "none" and named not in sheet else sheet_column(sheet, named)
    for name, column in sheet.items():
        # Two values are a yes and a no, or two strains, and not two people.
        if SUBJECT.fullmatch(str(name)) and name not in used and 2 < column.nunique() < column.count():
            note(
                f"Took samples with the same {name!r} to be from one subject. If they are not, say --subject none."
            )
            return as_labels(column).fillna("sample " + sheet.index.to_series().astype(str))
    return None


def is_grouping(column: pd.Series, most: int = 12) -> bool:
    """Whether a column reads best as a few groups. Numbers do only when there are two of them."""
    levels = column.nunique()
    return 2 <= levels <= min(column.count() / 2, 2 if pd.api.types.is_numeric_dtype(column) else most)
