"""What a sample sheet plainly asks to have compared."""

import re
from collections.abc import Collection
from itertools import combinations

import pandas as pd

from unplait.core.columns import determines, is_grouping, is_named
from unplait.core.formula import formula_of, term
from unplait.core.levels import as_labels
from unplait.stats.linear import rank_of

_VITAL = re.compile(r"(\d:)?(alive|living|dead|deceased|died)", re.I)
_FOLLOW_UP = re.compile(r".*(surviv|follow|(?<![a-z])(os|dss|[a-z]{1,2}f[si])(?![a-z])).*", re.I)
_MOST_TIMES = 6


def evident_groups(sheet: pd.DataFrame, besides: Collection[str] = ()) -> list[str]:
    """The one column that is plainly the groups, and any that was plainly crossed with it. Or else none."""
    columns = [
        str(name)
        for name, column in sheet.items()
        if name not in besides
        and (is_grouping(column) or _is_schedule(column))
        and not is_named(name, "unit", "batch", "background")
        and not _is_survival(column, sheet)
    ]
    # Numbers are groups only beside other groups.
    groupings = [name for name in columns if is_grouping(sheet[name])]
    leading = [name for name in groupings if is_named(name, "outcome")] or groupings
    if len(leading) > 1:
        exact = [name for name in leading if re.fullmatch(r"(?i)group|condition", name)]
        if all(_are_crossed(sheet[one], sheet[other]) for one, other in combinations(leading, 2)):
            return leading if len(leading) <= 3 else []
        leading = exact if len(exact) == 1 else [name for name in leading if re.fullmatch(r"[^\W_]+", name)]
    if len(leading) != 1:
        return []
    crossed = [
        name for name in columns if name != leading[0] and _are_crossed(sheet[leading[0]], sheet[name])
    ]
    factors = [name for name in crossed if is_named(name, "outcome", "time", "biology")]
    # Under any other name, only even numbers show that it was planned.
    factors = factors or [name for name in crossed if _are_balanced(sheet[leading[0]], sheet[name])]
    return [*leading, *factors] if len(factors) == 1 else leading


def evident_design(sheet: pd.DataFrame, besides: Collection[str] = ()) -> str | None:
    """Two factors interact if their combinations have replicates, in about equal numbers."""
    names = evident_groups(sheet, besides)
    terms = [term(name, as_groups=_is_schedule(sheet[name])) for name in names]
    if len(names) == 2 and _are_balanced(sheet[names[0]], sheet[names[1]], fewest=2):
        return formula_of([" * ".join(terms)])
    return formula_of(terms) if terms else None


def _are_balanced(first: pd.Series, second: pd.Series, fewest: int = 1) -> bool:
    sizes = pd.crosstab(as_labels(first), as_labels(second)).to_numpy()
    return bool(sizes.min() >= max(fewest, sizes.max() / 3))


def _is_schedule(column: pd.Series) -> bool:
    """A few set times or doses."""
    return (
        pd.api.types.is_numeric_dtype(column)
        and (is_named(column.name, "time") or "dose" in str(column.name).casefold())
        and 2 < column.nunique() <= min(_MOST_TIMES, len(column) / 4)
    )


def _are_crossed(first: pd.Series, second: pd.Series) -> bool:
    """Whether every sample has both, and the effects of each can be told apart with the other allowed for."""
    if first.isna().any() or second.isna().any() or determines(first, second) or determines(second, first):
        return False
    marks = [pd.get_dummies(as_labels(column), dtype=float) for column in (first, second)]
    parameters = sum(each.shape[1] for each in marks) - 1
    return rank_of(pd.concat(marks, axis=1).to_numpy()) == parameters < len(first) - 1


def _is_survival(column: pd.Series, sheet: pd.DataFrame) -> bool:
    """Those who are censored have not had the event yet, so they are no group."""
    labels = as_labels(column.dropna())
    censored = labels.str.contains("censor", case=False).any()
    if censored or labels.str.fullmatch(_VITAL).all() or is_named(column.name, "event"):
        return True
    followed = any(
        pd.api.types.is_numeric_dtype(other)
        and other.nunique() > max(_MOST_TIMES, other.count() / 3)
        and (is_named(name, "time") or _FOLLOW_UP.fullmatch(str(name)))
        for name, other in sheet.items()
    )
    marks = set(labels.str.casefold()) <= {"0", "1", "2", "yes", "no", "true", "false"}
    return (
        followed
        and marks
        and labels.nunique() == 2
        and not re.fullmatch(r"(?i)group|condition|treat\w*", str(column.name))
    )
