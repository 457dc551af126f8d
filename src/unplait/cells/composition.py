"""The fractions that residuals and csSAM rest on: measured, or estimated from the same samples."""

from pathlib import Path

import numpy as np
import pandas as pd

from unplait.cells.blood import blood_fractions
from unplait.cells.linear import shares
from unplait.cells.merging import merge_types, plan_merging
from unplait.cells.references import MOST_TYPES, name_of
from unplait.core.study import Data, Study
from unplait.errors import concerning, count, listing, require
from unplait.io.features import feature_file, read_features
from unplait.io.sheets import read_samples
from unplait.io.table import labels
from unplait.notes import note

# What CIBERSORT writes beside its fractions.
_NOT_CELLS = r"(?i)p.?value|(pearson.)?correlation|rmse|absolute score.*"
_FEWEST_WITH_A_TYPE = 3


def with_fractions(study: Study, given: Data) -> tuple[Study, pd.DataFrame]:
    """The linear study and its fractions, for the samples that have both."""
    if given is None:
        note(
            "Estimated the fractions with the built-in blood reference. Measured ones can be given with --fractions."
        )
        fractions = blood_fractions(study)
    else:
        with concerning(name_of(given) or "the fractions"):
            fractions = _as_shares(_read(given, study.samples))
    known = fractions.notna().all(axis=1).to_numpy() & np.any(
        study.values > (-np.inf if study.scale == "log" else 0), axis=1
    )
    require(known.any(), "no sample has a fraction for every cell type. Leave out the types with gaps.")
    if not known.all():
        note(
            f"Left out {count(int((~known).sum()), 'sample')} with no fractions or no values: {listing(study.samples[~known])}."
        )
        study = study.of_samples(np.flatnonzero(known))
    return study.linear(), fractions[known]


def _read(given: Data, samples: pd.Index) -> pd.DataFrame:
    if isinstance(given, str | Path):
        require(
            feature_file(Path(given)).stem not in ("scores", "activities"),
            "holds scores, and not fractions. Use a method that gives fractions.",
        )
        given = read_features(Path(given))
    require(isinstance(given, pd.DataFrame), f"must be a table or a file, not {type(given).__name__}.")
    if isinstance(given.index, pd.RangeIndex) and given.shape[1] and given.dtypes.iloc[0].kind == "O":
        given = given.set_index(given.columns[0])
    table = given.set_axis(labels(given.index).index).set_axis(labels(given.columns).index, axis=1)
    if table.columns.isin(samples).sum() > table.index.isin(samples).sum():
        table = table.T
    table = table.loc[:, ~table.columns.str.fullmatch(_NOT_CELLS)]
    words = [name for name, column in table.items() if not pd.api.types.is_numeric_dtype(column)]
    require(not words, f"has text in {listing(words)}. Give one row for each sample, and only numbers.")
    require(
        2 <= table.shape[1] <= MOST_TYPES,
        f"should have a column for each of 2 to {MOST_TYPES} cell types, and has {table.shape[1]:,}.",
    )
    matched = read_samples(table, samples)[table.columns].astype(float)
    return matched.where(np.isfinite(matched))


def _as_shares(table: pd.DataFrame) -> pd.DataFrame:
    require(not np.any(table < -1e-9), "has negative values, so these are not fractions.")
    totals = table.sum(axis=1, skipna=False)
    if totals.median() > 5 and totals.max() <= 110 and table.max().max() <= 100:
        note("Took the fractions to be percentages.")
        table, totals = table / 100, totals / 100
    if totals.max() > 1.1:
        note("The fractions add up to more than 1, so each sample's were scaled to 1.")
        return pd.DataFrame(shares(table.to_numpy()), table.index, table.columns)
    if totals.mean() < 0.98 and "Other cells" not in table:
        note(f"The fractions add up to {totals.mean():.2f} on average, so the rest was added as Other cells.")
        table = table.assign(**{"Other cells": (1 - totals).clip(lower=0)})
    return table.where(totals > 0, axis=0)


def fewer_types(fractions: pd.DataFrame, groups: list[np.ndarray], samples: int, what: str) -> pd.DataFrame:
    """As many cell types as `samples` can fit, each of which is present in all the `groups` (masks)."""
    present = np.all(
        [np.sum(fractions[group] > 0, axis=0) >= min(_FEWEST_WITH_A_TYPE, samples) for group in groups],
        axis=0,
    )
    require(
        present.sum() > 1,
        f"under two cell types are above zero in {_FEWEST_WITH_A_TYPE} {what}. Check the fractions.",
    )
    if not present.all():
        note(
            f"Left out {listing(fractions.columns[~present], 30)}: above zero in under {_FEWEST_WITH_A_TYPE} {what}."
        )
    kept = fractions.loc[:, present]
    return merge_types(kept, plan_merging(kept, samples, what))


def by_subject(subjects: np.ndarray, *tables: np.ndarray) -> list[np.ndarray]:
    """One row for each subject: the mean of its samples. Mixing is linear, so the model holds for the means too."""
    if len(set(subjects)) == len(subjects):
        return list(tables)
    return [pd.DataFrame(table).groupby(subjects, sort=False).mean().to_numpy() for table in tables]
