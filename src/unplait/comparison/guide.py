"""Whether a t-test or a rank test suits each feature."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.stats.normality import FEWEST_VALUES, omnibus, residuals

# With more samples, the test rejects departures far too small to trouble a t-test.
MOST_SAMPLES = 5000
LEVEL = 0.05


class Tested(NamedTuple):
    values: pd.DataFrame
    design: np.ndarray
    subjects: np.ndarray | None
    stratum: str | None = None


def normality_table(parts: tuple[Tested, ...]) -> pd.DataFrame:
    tables = [_table(part) for part in parts if FEWEST_VALUES <= len(part.values) <= MOST_SAMPLES]
    if not tables:
        return pd.DataFrame(columns=["feature", "values", "k2", "p", "suggests"])
    return pd.concat(tables, ignore_index=True).dropna(subset="p")


def _table(part: Tested) -> pd.DataFrame:
    left = residuals(part.values.to_numpy(), part.design)
    counts, statistics, p = omnibus(left if part.subjects is None else _one_for_each_subject(left, part))
    table = pd.DataFrame({"feature": part.values.columns, "values": counts, "k2": statistics, "p": p})
    table["suggests"] = np.where(p < LEVEL, "rank", "t")
    return table if part.stratum is None else table.assign(stratum=part.stratum)


def _one_for_each_subject(left: np.ndarray, part: Tested) -> np.ndarray:
    """The test needs independent values: a subject's change where the design varies within subjects, or else their mean."""
    levels = pd.Series(np.unique(part.design, axis=0, return_inverse=True)[1].ravel())
    first, last = (levels.groupby(part.subjects).transform(end) == levels for end in ("min", "max"))
    frame = pd.DataFrame(left)
    if first.all():
        return frame.groupby(part.subjects).mean().to_numpy()
    after, before = (
        frame[rows].groupby(np.asarray(part.subjects)[rows]).mean() for rows in (last & ~first, first & ~last)
    )
    return (after - before).to_numpy()
