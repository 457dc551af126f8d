"""The levels of a sample sheet's column: their order, and which is the reference."""

import re
from itertools import product

import numpy as np
import pandas as pd

from unplait.errors import InputError, listing, require
from unplait.io.sheets import level_name, sheet_column

# In order of precedence.
REFERENCES = [
    re.compile(rf"({names})s?", re.I)
    for names in (
        r"(healthy|normal|negative|untreated)?.?(control|ctrl|ctl)|reference|ref",
        r"healthy(.?(donor|subject|volunteer))?|hc|normal|placebo|sham|wt|wild.?type|baseline|parental|na[iï]ve|"
        r"un.?(treated|trt|stim(ulated)?|infected|exposed|vaccinated|induced|transfected|affected)|"
        r"veh(icle)?|mock|dmso|pbs|saline|(empty.?)?vector|non.?(target(ing)?|tumou?r)|ntc|"
        r"(si|sh|sg)?.?(nc|scr(ambled?)?)|(si|sh|sg).?(control|ctrl|ctl|nt|luc|gfp)",
        r"none|no|false|negative|before|pre|pre.?treatment",
    )
]


def as_labels(column: pd.Series) -> pd.Series:
    return column.map(level_name, na_action="ignore").astype(object)


def _natural(label: str) -> list[tuple[float, str]]:
    """So that day 2 comes before day 10, and day -1 before both."""
    parts = re.findall(r"(^-?\d+\.?\d*|\d+\.?\d*)|(\D+)", label.casefold())
    return [(float(number), "") if number else (np.inf, text) for number, text in parts]


def _matching(levels: list[str], wanted: str) -> str | None:
    text = " ".join(str(wanted).split())
    return (
        text
        if text in levels
        else next((each for each in levels if each.casefold() == text.casefold()), None)
    )


def find_level(column: pd.Series, wanted: str) -> str:
    levels = ordered_levels(column)
    if (found := _matching(levels, wanted)) is None:
        raise InputError(
            f"column {column.name!r} has no value {wanted!r}. Its values are: {listing(levels, 20)}."
        )
    return found


def ordered_levels(column: pd.Series, reference: str | None = None) -> list[str]:
    """The reference first: the one named, a factor's first, the one called control or the like, or the first in order."""
    present = set(as_labels(pd.Series(column.dropna().unique())))
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = [level for level in map(level_name, column.cat.categories) if level in present]
        first = next(iter(levels), None)
    else:
        levels = sorted(sorted(present), key=_natural)
        first = _control_among(levels)
    if reference is not None:
        first = find_level(column, reference)
    return sorted(levels, key=lambda level: level != first)


def _control_among(levels: list[str]) -> str | None:
    """By its name, or by what is left of that without the words that all share, as of PBS_24h and LPS_24h."""
    words = [re.findall(r"[^\W_]+", level) for level in levels]
    shared = set.intersection(*map(set, words)) if words else set()
    for names in (levels, [" ".join(word for word in own if word not in shared) for own in words]):
        for pattern, (level, name) in product(REFERENCES, zip(levels, names, strict=True)):
            if pattern.fullmatch(name):
                return level
    return None


def split_assignment(text: str, sheet: pd.DataFrame) -> tuple[pd.Series, str]:
    """The column and the value of COLUMN=VALUE. Either may hold a = of its own."""
    ways = [(text[: found.start()].strip(), text[found.end() :].strip()) for found in re.finditer("=", text)]
    ways = [way for way in ways if all(way)]
    require(ways, f"expected COLUMN=VALUE, such as group=control, and not {text!r}.")
    titles = {title.casefold() for title in sheet}
    name, value = next((way for way in reversed(ways) if way[0].casefold() in titles), ways[0])
    return sheet_column(sheet, name, complete=False), value


def select_samples(sheet: pd.DataFrame, assignment: str) -> np.ndarray:
    """Which samples have COLUMN=VALUE, or any value of COLUMN=A,B."""
    column, value = split_assignment(assignment, sheet)
    values = [value] if _matching(ordered_levels(column), value) else value.split(",")
    return as_labels(column).isin([find_level(column, each) for each in values]).to_numpy()
