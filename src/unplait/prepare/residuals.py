"""Residuals, as the verbs after `residuals` read them.

A control's residuals are from a fit that left it out, and the others share the error of one fit. With every sample's
residuals from that one fit, a test that has the fractions as covariates is exact.
"""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from unplait.core.origin import RESIDUALS, Origin
from unplait.io.features import read_features
from unplait.io.results import is_as_written, read_record
from unplait.io.table import Table

_TABLES = ("residuals.tsv.gz", "z_scores.tsv.gz")


def from_one_fit(table: Table, path: Path | None) -> Table:
    """Any other table is returned as it is."""
    record = read_record(path.parent) if path and path.name in _TABLES else None
    if path and record and record.get("command") == "residuals":
        fitted = path.with_name(path.name.replace(".", "_in_fit.", 1))
        origin = replace(Origin.of_run(record), kind=RESIDUALS)
        in_fit = read_features(fitted).T if is_as_written(path) and fitted.is_file() else None
        table = table.transposed()
    elif table.earlier.get("left_out"):
        origin, source = Origin.from_record(table.earlier["origin"]), getattr(table.earlier, "source", None)
        in_fit = source[1] if source and source[0].reindex_like(_frame(table)).equals(_frame(table)) else None
    else:
        return table
    origin = replace(origin, fit_lost=in_fit is None)
    earlier = {"sheet": {}, **table.earlier, "origin": origin.record(table.rows), "left_out": False}
    table = replace(table, scale="z", earlier=earlier, certain=in_fit is not None)
    if in_fit is None:
        return table
    values = _frame(table)
    controls = values.index.intersection(in_fit.index)
    values.loc[controls] = in_fit.loc[controls, values.columns].to_numpy(table.values.dtype)
    return table.with_values(values.to_numpy())


def _frame(table: Table) -> pd.DataFrame:
    return pd.DataFrame(table.values, table.rows.index, table.columns.index, copy=True)
