"""Times, events and covariates, from a sample sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.core.covariates import Names, column_terms
from unplait.core.levels import as_labels, find_level, ordered_levels, split_assignment, subject_column
from unplait.errors import InputError, count, listing, require
from unplait.io.sheets import sheet_column
from unplait.notes import note

_BAD = r"dead|death|died|deceased|expired|event|relapsed?|recurr(ed|ence)|progress(ed|ion)|metastasis|failed|failure"
# cBioPortal writes 1:DECEASED and 0:LIVING.
_EVENT = re.compile(rf"(\d\W*)?({_BAD}|recurred/progressed|dead with tumou?r|uncensored)\W*", re.I)
_NO_EVENT = re.compile(
    rf"(\d\W*)?(alive|living|live|surviv(ed|or)|censor(ed)?|lost to follow.?up|(not?|non)\W*({_BAD})|({_BAD}|disease).?free)\W*",
    re.I,
)
_YES, _NO = re.compile(r"1|true|yes|y|t", re.I), re.compile(r"0|false|no|n|f", re.I)
_UNKNOWN = re.compile(r"\W*(unknown|missing|not (reported|available|applicable|evaluated))\W*|[-.?]+", re.I)
# In a column with such a name, 1 means no event in some studies and an event in others.
_EITHER_WAY = re.compile(r"cens|alive|living|surviv(ed|or)", re.I)


@dataclass(frozen=True)
class FollowUp:
    """The patients with a known outcome, in order of time, and of id among ties."""

    times: pd.Series
    events: pd.Series  # boolean
    meaning: str  # which value was taken as the event


def _known(column: pd.Series) -> pd.Series:
    labels = as_labels(column)
    return labels.mask(labels.map(lambda label: bool(_UNKNOWN.fullmatch(str(label)))))


def _times(column: pd.Series) -> pd.Series:
    given = column if pd.api.types.is_numeric_dtype(column) else _known(column)
    times = pd.to_numeric(given, errors="coerce").astype(float)
    if len(words := given[given.notna() & ~np.isfinite(times)]):
        raise InputError(
            f"column {column.name!r} holds {listing(words.unique(), 4)} for {listing(words.index, 4)}. Times must be "
            "numbers, such as the days from diagnosis to the event or to the last follow-up."
        )
    require(
        not (times < 0).any(),
        f"column {column.name!r} has negative times, for {listing(times.index[times < 0], 20)}. Correct them, or leave "
        "those cells blank to leave the patients out.",
    )
    return times


def _event_levels(labels: pd.Series) -> list[str]:
    levels = ordered_levels(labels)
    if all(_EVENT.fullmatch(level) or _NO_EVENT.fullmatch(level) for level in levels):
        return [level for level in levels if _EVENT.fullmatch(level)]
    either_way = _EITHER_WAY.search(str(labels.name))
    if not either_way and all(_YES.fullmatch(level) or _NO.fullmatch(level) for level in levels):
        return [level for level in levels if _YES.fullmatch(level)]
    if not either_way and levels == ["1", "2"]:
        return ["2"]  # as R's Surv reads them
    raise InputError(
        f"column {labels.name!r} holds {listing(levels, 10)}, and which of them is the event is not clear"
        f"{' from a column of that name' if either_way else ''}. Say it, as in --event '{labels.name}={levels[-1]}'. "
        "Put commas between several values."
    )


def _events(sheet: pd.DataFrame, event: str) -> tuple[pd.Series, str]:
    name, stated = split_assignment(event) if "=" in event and event not in sheet else (event, None)
    labels = _known(sheet_column(sheet, name, complete=False))
    levels = ordered_levels(labels)
    if stated is None:
        chosen = _event_levels(labels)
    else:
        chosen = [
            find_level(labels, value) for value in ([stated] if stated in levels else stated.split(","))
        ]
    others = [level for level in levels if level not in chosen]
    require(
        chosen,
        f"column {labels.name!r} has no events: it holds only {listing(others)}. Survival analysis needs patients who had "
        f"the event. If that value is the event, say so, as in --event '{labels.name}=VALUE'.",
    )
    meaning = f"{labels.name} = {' or '.join(chosen)} as the event"
    meaning += f", and {listing(others)} as censored" if others else ", so that nobody is censored"
    return labels.isin(chosen).astype(float).mask(labels.isna()), meaning


def read_follow_up(sheet: pd.DataFrame, time: str, event: str, subject: str | None) -> FollowUp:
    """`event` is a column, or COLUMN=VALUE."""
    times, (events, meaning) = _times(sheet_column(sheet, time, complete=False)), _events(sheet, event)
    require(times.name != events.name, "--time and --event name the same column.")
    known = times.notna() & events.notna()
    if len(blank := sheet.index[~known].difference(sheet.attrs.get("absent", []), sort=False)):
        note(f"Left out {count(len(blank), 'sample')} with no time or no event status: {listing(blank, 20)}.")
    times = times[known].sort_index().sort_values(kind="stable")
    had_event = events[times.index] == 1
    require(had_event.any(), f"no sample has both a time and an event, taking {meaning}.")
    require(
        times.nunique() > 2 or len(times) < 10,
        f"column {times.name!r} holds only the times {listing(as_labels(times).unique())}. Are --time and --event the right way round?",
    )
    subjects = subject_column(sheet[known], subject)
    if subjects is not None and subjects.duplicated().any():
        raise InputError(
            f"column {subjects.name!r} gives several samples for {listing(as_labels(subjects[subjects.duplicated()]).unique())}, "
            "who would count as several patients. Keep one sample for each in the sheet. If these are different "
            "people, say --subject none."
        )
    note(f"Took {meaning}: {count(int(had_event.sum()), 'event')} in {count(len(times), 'patient')}.")
    return FollowUp(times, had_event, meaning)


class Covariate(NamedTuple):
    column: str
    levels: Sequence[str]  # the reference first; empty for a number


def plan_covariates(sheet: pd.DataFrame, columns: Names) -> list[Covariate]:
    """Which are numbers and which groups, by the rules of any design, which also refuse confounding."""
    if not (terms := column_terms(sheet, columns)):
        return []
    from unplait.core.design import build_design

    design = build_design(" + ".join(terms.values()), sheet)
    return [Covariate(title, design.levels(variable)) for variable, title in design.titles.items()]


def covariate_terms(sheet: pd.DataFrame, covariates: Sequence[Covariate]) -> pd.DataFrame:
    """Samples × terms: a number as it is, and 0 or 1 for each level but the reference."""
    terms = {}
    for name, levels in covariates:
        column = sheet_column(sheet, name)
        if not levels:
            require(pd.api.types.is_numeric_dtype(column), f"column {name!r} must hold only numbers.")
            terms[name] = column
            continue
        labels, known = as_labels(column), [level.casefold() for level in levels]
        new = labels[~labels.str.casefold().isin(known)].unique()
        require(
            not len(new),
            f"column {name!r} holds {listing(new)}, but the signature was trained on {listing(levels, 20)}.",
        )
        for level, key in zip(levels[1:], known[1:], strict=True):
            terms[f"{name}: {level} - {levels[0]}"] = labels.str.casefold() == key
    return pd.DataFrame(terms, sheet.index, dtype=float)
