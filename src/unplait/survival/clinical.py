"""Times, events and covariates, from a sample sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.core.covariates import Names, column_terms
from unplait.core.design import Design
from unplait.core.formula import formula_of
from unplait.core.levels import as_labels, find_level, ordered_levels, split_assignment
from unplait.core.subjects import person_column
from unplait.errors import InputError, count, listing, require
from unplait.io.sheets import sheet_column
from unplait.notes import note
from unplait.stats.fisher import overlap_p

_BAD = r"dead|death|died|deceased|expired|event|relapsed?|recurr(ed|ence)|progress(ed|ion)|metastasis|failed|failure"
# cBioPortal writes 1:DECEASED and 0:LIVING.
_EVENT = re.compile(rf"(\d\W*)?({_BAD}|recurred/progressed|dead with tumou?r|uncensored)\W*", re.I)
_NO_EVENT = re.compile(
    rf"(\d\W*)?(alive|living|live|surviv(ed|or)|censor(ed)?|lost to follow.?up|(not?|non)\W*({_BAD})|({_BAD}|disease).?free)\W*",
    re.I,
)
_YES, _NO = re.compile(r"1|true|yes|y|t", re.I), re.compile(r"0|false|no|n|f", re.I)
_UNKNOWN = re.compile(
    r"\W*(unknown|missing|discrepancy|not (reported|available|applicable|evaluated))\W*|'?[-.?]+", re.I
)
# In a column with such a name, 1 means no event in some studies and an event in others.
_EITHER_WAY = re.compile(r"cens|alive|living|surviv(ed|or)", re.I)
# GDC keeps the time of a death in one column and that of a last visit in another. TCGA's older tables turn the names round.
_DEATH, _LAST_SEEN = (
    re.compile(rf"days[\W_]?to[\W_]?({what})|({what})_days_to", re.I)
    for what in ("death", r"(last[\W_]?)?follow[\W_]?up|last[\W_]?contact")
)


@dataclass(frozen=True)
class FollowUp:
    """The patients with a known outcome, in order of time, and of id among ties."""

    times: pd.Series
    events: pd.Series  # boolean
    meaning: str  # which value was taken as the event
    columns: frozenset[str]  # of the sheet, that these came from

    def of(self, kept: np.ndarray) -> FollowUp:
        return replace(self, times=self.times[kept], events=self.events[kept])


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


def _gdc_columns(sheet: pd.DataFrame, name: str) -> tuple[str, str] | None:
    """The columns of deaths and of last visits, if `name` is one of them and the sheet has the other."""
    for own, other in ((_DEATH, _LAST_SEEN), (_LAST_SEEN, _DEATH)):
        if own.search(name) and not other.search(name):
            # Of several: the fullest of those with the same prefix, or else of all.
            partners = [
                (other.sub("", title) == own.sub("", name), _known(sheet[title]).count(), title)
                for title in sheet
                if other.search(title) and not own.search(title) and _known(sheet[title]).count()
            ]
            if partners:
                return (name, max(partners)[2]) if own is _DEATH else (max(partners)[2], name)
    return None


def _follow_up_times(sheet: pd.DataFrame, time: str, events: pd.Series) -> tuple[pd.Series, tuple[str, ...]]:
    """With the columns that they came from."""
    column = sheet_column(sheet, time, complete=False)
    if not (pair := _gdc_columns(sheet, str(column.name))):
        return _times(column), (str(column.name),)
    death = _times(sheet[pair[0]])
    # The last visit of a patient who died is no time of death, so it counts only where that is not known.
    last_seen = _times(sheet[pair[1]].mask(death.notna() & (events == 1)))
    note(f"Took the time from {pair[0]!r} for those who died, and otherwise from {pair[1]!r}.")
    return np.fmax(death, last_seen).rename("days"), pair


def _require_blanks_by_chance(times: pd.Series, events: pd.Series, columns: Sequence[str]) -> None:
    """Leaving patients out is fair only if it has nothing to do with how they fared."""
    named = " or ".join(map(repr, columns))
    for status, who in ((0, "without the event"), (1, "with the event")):
        own, others = times[events == status], times[events == 1 - status]
        if own.empty or not others.count():
            continue
        # Nothing but zeros stands for blanks.
        zeros = len(own) > 2 and not own.any() and others.nunique() > 2
        lacking = len(own) if zeros else int(own.isna().sum())
        blanks = int(others.isna().sum())
        p = overlap_p(np.array([lacking]), np.array([len(own)]), lacking + blanks, len(own) + len(others))[0]
        if lacking == len(own) or (p < 0.001 and lacking / len(own) - blanks / len(others) > 0.1):
            raise InputError(
                f"column {named} has no time for {lacking:,} of the {count(len(own), 'patient')} {who}, and for "
                f"{blanks:,} of the other {len(others):,}. Leaving them out would bias the result. Give one column with "
                "the time to the event for those who had it, and to the last follow-up for the rest; GDC's days_to_death "
                "and days_to_last_follow_up also serve, if the sheet has both. If the times cannot be had, take those "
                "patients out of the sheet."
            )
    unknown, timed = int((times.notna() & events.isna()).sum()), times.count()
    require(
        (events == 0).any() or unknown <= 0.1 * timed,
        f"column {events.name!r} is blank for {unknown:,} of the {count(timed, 'patient')} with a time, and all the "
        "others had the event. Leaving them out would bias the result. If a blank means no event, write that in. "
        "Otherwise take those patients out of the sheet.",
    )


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
    named = "=" not in event or event in sheet
    column, stated = (
        (sheet_column(sheet, event, complete=False), None) if named else split_assignment(event, sheet)
    )
    labels = _known(column)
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
    events, meaning = _events(sheet, event)
    times, columns = _follow_up_times(sheet, time, events)
    require(events.name not in columns, "--time and --event name the same column.")
    _require_blanks_by_chance(times, events, columns)
    known = times.notna() & events.notna()
    if len(blank := sheet.index[~known]):
        note(f"Left out {count(len(blank), 'sample')} with no time or no event status: {listing(blank, 20)}.")
    times = times[known].sort_index().sort_values(kind="stable")
    had_event = events[times.index] == 1
    require(had_event.any(), f"no sample has both a time and an event, taking {meaning}.")
    require(
        times.nunique() > 2 or len(times) < 10,
        f"column {times.name!r} holds only the times {listing(as_labels(times).unique())}. Are --time and --event the right way round?",
    )
    subjects = person_column(sheet[known], subject)
    if subjects is not None and subjects.duplicated().any():
        raise InputError(
            f"column {subjects.name!r} gives several samples for {listing(as_labels(subjects[subjects.duplicated()]).unique())}, "
            "who would count as several patients. Keep one sample for each in the sheet. If these are different "
            "people, say --subject none."
        )
    note(f"Took {meaning}: {count(int(had_event.sum()), 'event')} in {count(len(times), 'patient')}.")
    return FollowUp(times, had_event, meaning, frozenset({*columns, str(events.name)}))


class Covariate(NamedTuple):
    column: str
    levels: Sequence[str]  # the reference first; empty for a number


def plan_covariates(sheet: pd.DataFrame, columns: Names) -> list[Covariate]:
    """Which are numbers and which groups, by the rules of any design, which also refuse confounding."""
    if not (terms := column_terms(sheet, columns)):
        return []
    design = Design.exactly(sheet, formula_of(terms.values()))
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
