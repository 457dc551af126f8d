"""The labelled table that every expression format ends as."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from unplait.errors import InputError, listing, require
from unplait.notes import note


@dataclass(frozen=True)
class Table:
    """Numbers with their labels, as the file had them. Which axis holds the genes is settled later."""

    values: Any  # rows × columns: an array, or Rows that are still on disk
    rows: pd.DataFrame  # ids in the index, annotations in the columns
    columns: pd.DataFrame
    genes_in: str = "rows"  # the format's habit, which the ids may overrule
    certain: bool = False  # the format fixes the axis
    scale: str | None = None  # where the format says what the values are
    platform: str | None = None  # set when the ids are probes, whatever they look like
    species: str | None = None
    probe_map: dict[str, str] = field(default_factory=dict)
    earlier: dict[str, Any] = field(default_factory=dict)  # what unplait knew of a DataFrame that it returned
    record: dict[str, Any] = field(default_factory=dict)  # the run.json of the verb that wrote the file

    def with_values(self, values: Any) -> Table:
        return replace(self, values=values)

    def transposed(self) -> Table:
        axis = "rows" if self.genes_in == "columns" else "columns"
        return replace(self, values=self.values.T, rows=self.columns, columns=self.rows, genes_in=axis)


def labels(ids: Any, annotations: dict[str, Any] | None = None, name: str | None = None) -> pd.DataFrame:
    index = pd.Index(
        [
            label.strip() if type(label) is str else _text(label)
            for label in (ids.tolist() if hasattr(ids, "tolist") else ids)
        ],
        dtype=object,
        name=name,
    )
    # A factor keeps the order of its levels.
    columns = {
        key: pd.Categorical(values) if getattr(values, "dtype", None) == "category" else np.asarray(values)
        for key, values in (annotations or {}).items()
    }
    return pd.DataFrame(columns, index=index)


def _text(label: object) -> str:
    if isinstance(label, str):
        return label.strip()
    if isinstance(label, bytes):
        return label.decode()
    if isinstance(label, float):
        return "" if np.isnan(label) else repr(float(label)).removesuffix(".0")
    return "" if label is None or label is pd.NA else str(label)


def table_from_frame(frame: pd.DataFrame, genes_in: str) -> Table:
    """A DataFrame's text columns are annotations; the first holds the ids if the index only counts rows."""
    require(frame.size, "the table is empty.")
    kinds = frame.dtypes.to_list()
    not_numeric = {kind for kind in set(kinds) if not pd.api.types.is_numeric_dtype(kind)}
    text = [position for position, kind in enumerate(kinds) if kind in not_numeric] if not_numeric else []
    annotations, converted = {}, {}
    for position in text:
        cells = frame.iloc[:, position].astype(object)
        numbers = pd.to_numeric(cells, errors="coerce")
        wrong = np.flatnonzero(numbers.isna() & cells.notna())
        if len(wrong) > len(cells) / 2 or (position == 0 and isinstance(frame.index, pd.RangeIndex)):
            annotations[position] = cells.to_numpy()
        elif len(wrong):
            raise not_a_number(
                cells.iloc[wrong[0]], f"row {frame.index[wrong[0]]!r}", frame.columns[position]
            )
        else:
            converted[position] = numbers
    ids, name = frame.index, frame.index.name
    if annotations and list(map(str, ids[:2])) in (["0", "1"], ["1", "2"]) and 0 in annotations:
        ids, name = annotations[0], frame.columns[0]
    kept = [position for position in range(frame.shape[1]) if position not in annotations]
    require(kept, "the table has no column of numbers.")
    numeric = frame.iloc[:, kept].copy() if text else frame
    for position, numbers in converted.items():
        numeric.isetitem(kept.index(position), numbers)
    named = {
        str(frame.columns[position]): cells for position, cells in annotations.items() if cells is not ids
    }
    if named:
        note(f"Took these columns as annotations, and not as values: {listing(named)}.")
    single = all(kind == np.float32 for kind in set(numeric.dtypes))
    nullable = {"na_value": np.nan} if not all(isinstance(kind, np.dtype) for kind in set(kinds)) else {}
    values = numeric.to_numpy(np.float32 if single else np.float64, **nullable)
    return Table(
        values,
        labels(ids, named, name),
        labels(numeric.columns),
        genes_in,
        earlier=frame.attrs.get("unplait", {}),
    )


def not_a_number(cell: object, row: str, column: object) -> InputError:
    return InputError(
        f"{row}, column {column!r} holds {cell!r}, which is not a number. Correct it, or leave it empty."
    )
