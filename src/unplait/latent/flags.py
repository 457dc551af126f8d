"""LVs that may be technical: those that follow a batch, the sequencing depth or a single sample."""

import re

import numpy as np
import pandas as pd

from unplait.core.columns import is_named
from unplait.core.normalisation import COUNTED
from unplait.core.study import Study

LEAST_EXPLAINED = 0.5
_CHANCE = 0.05  # of any false flag of one kind in a model
_PLACE = re.compile(
    r"(.*[ _.-])?(centre|center|site|lab|platform|instrument)([ _.-]?(id|no|number|name))?", re.I
)
_DEPTH = re.compile(
    r"(seq(uencing)?.?|read.?)?depth|lib(rary)?.?size|((total|mapped|n|num).?)?reads|(total|n).?counts?(.?rna)?",
    re.I,
)


def flags_of(activities: pd.DataFrame, study: Study) -> pd.Series:
    """For each LV, what accounts for half of its variance or more, beyond chance; or ''."""
    activities = activities.dropna(axis=1, how="all").dropna()
    found: list[pd.Series] = [_one_sample(activities)]
    depths = {}
    if study.scale in COUNTED:
        probed = study.probed()
        depths["depth"] = pd.Series(np.nansum(probed.values, axis=1, dtype=float), probed.samples)
    for name, column in study.sheet.items():
        if is_named(name, "batch") or _PLACE.fullmatch(str(name)):
            found.append(_by_groups(activities, column.reindex(activities.index).dropna(), f"batch ({name})"))
        elif _DEPTH.fullmatch(str(name)) and pd.api.types.is_numeric_dtype(column):
            depths[f"depth ({name})"] = column
    for flag, depth in depths.items():
        logs = np.log(depth[depth > 0].astype(float)).reindex(activities.index).dropna()
        if logs.nunique() > 2:
            found.append(_flagged(activities.loc[logs.index].corrwith(logs) ** 2, 1, len(logs), flag))
    return pd.concat(found).groupby(level=0).agg("; ".join)


def _one_sample(activities: pd.DataFrame) -> pd.Series:
    values, samples = activities.to_numpy(), len(activities)
    means = values.mean(axis=0)
    extremes = np.maximum(values.max(axis=0) - means, means - values.min(axis=0))
    explained = pd.Series(extremes**2 * samples / (samples - 1) ** 2, activities.columns) / _variances(
        activities
    )
    flagged = _flagged(explained, 1, samples, "", tries=samples)
    centred = activities[flagged.index] - activities[flagged.index].mean()
    return centred.abs().idxmax().map("one sample ({})".format).astype(object)


def _by_groups(activities: pd.DataFrame, groups: pd.Series, flag: str) -> pd.Series:
    known = activities.loc[groups.index] if len(groups) < len(activities) else activities
    grouped = known.groupby(pd.factorize(groups)[0])
    between = grouped.size() @ (grouped.mean() - known.mean()) ** 2
    return _flagged(between / (len(known) - 1) / _variances(known), grouped.ngroups - 1, len(known), flag)


def _variances(activities: pd.DataFrame) -> np.ndarray:
    """Without the float64 copies that pandas would make of a large table. Activities have means near 0."""
    values = activities.to_numpy()
    squares = np.einsum("ij,ij->j", values, values, dtype=float) - values.sum(axis=0, dtype=float) ** 2 / max(
        len(values), 1
    )
    return np.maximum(squares, 1e-300) / max(len(values) - 1, 1)


def _flagged(explained: pd.Series, terms: int, samples: int, flag: str, tries: int = 1) -> pd.Series:
    """By the F test of an R² with this many terms."""
    left = samples - 1 - terms
    large = explained[
        (left * terms > 0) & (1 - (1 - explained) * (samples - 1) / max(left, 1) >= LEAST_EXPLAINED)
    ]
    if len(large):
        from scipy.special import betainc

        large = large[
            betainc(left / 2, terms / 2, 1 - large.clip(upper=1)) * tries * len(explained) < _CHANCE
        ]
    return pd.Series(flag, large.index, object)
