"""A table of tests from another tool, such as DESeq2, edgeR or limma, and which of its rows are significant."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unplait.io.numbers import classify, find_style, to_numbers

SIGNIFICANT = 0.05
_ADJUSTED = re.compile(
    r"adj(usted)?.?p.?(val(ue)?)?|p.?(val(ue)?s?)?.?adj(ust(ed)?)?|q.?val(ue)?|fdr(.?p.?val(ue)?)?", re.I
)
_RAW = re.compile(r"p|p.?val(ue)?", re.I)
_FOLD = re.compile(r"(avg.?)?log.?2?.?(fc|fold.?changes?)", re.I)
_FEWEST_ROWS = 20


class Findings(NamedTuple):
    column: str
    tested: np.ndarray  # masks of the rows under the header
    significant: np.ndarray


def findings(columns: list[list[str]]) -> Findings | None:
    """None unless the table has every test that was made: one that is already filtered is a list as it stands."""
    adjusted, raw, fold = (_numbers(columns, pattern) for pattern in (_ADJUSTED, _RAW, _FOLD))
    if (best := adjusted or raw) is None or np.sum(tested := ~np.isnan(best[1])) < _FEWEST_ROWS:
        return None
    # Among all the genes, some always have a large p, and hardly change.
    if np.nanmax((raw or best)[1], initial=0) < 0.3 or np.nanmax(best[1]) > 1:
        return None
    if fold and np.nanmin(np.abs(fold[1]), initial=np.inf) >= 0.25 and np.nanmedian((raw or best)[1]) < 0.2:
        return None
    if adjusted:
        return Findings(best[0], tested, best[1] < SIGNIFICANT)
    ordered = np.sort(best[1][tested])
    passing = ordered[ordered < SIGNIFICANT * np.arange(1, len(ordered) + 1) / len(ordered)]
    return Findings(f"the FDR of {best[0]}", tested, best[1] <= passing.max(initial=-1))


def member_rows(columns: list[list[str]], *, markers: bool) -> np.ndarray | None:
    """In a table that tests genes for several sets, the significant rows; of `markers`, only those that are higher."""
    adjusted, fold = (_numbers(columns, pattern) for pattern in (_ADJUSTED, _FOLD))
    if adjusted is None:
        return None
    return (adjusted[1] < SIGNIFICANT) & (fold[1] > 0 if markers and fold else True)


def _numbers(columns: list[list[str]], title: re.Pattern[str]) -> tuple[str, np.ndarray] | None:
    for name, *cells in columns:
        if cells and title.fullmatch(name):
            # Papers write "<0.001", and a row of units or a stray word does not make a column text.
            array = pa.array([cell.lstrip("<≤ ") for cell in cells], pa.string())
            if (words := classify(array)[1]).mean() <= 0.05:
                array = pc.if_else(pa.array(words), "", array)
                return name, to_numbers(array, find_style(array))
    return None
