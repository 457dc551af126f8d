"""Which samples are not independent: those of one person, pair, litter or library."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from unplait.core.batches import indicators
from unplait.core.columns import determines, is_named
from unplait.core.factors import evident_groups
from unplait.core.levels import as_labels
from unplait.errors import InputError
from unplait.io.sheets import sheet_column
from unplait.notes import note, prefixed
from unplait.stats.likeness import shared_variance

_LANE = re.compile(r"[ _.-](L0*\d|lane.?\d+)(?=$|[ _.-])", re.I)
_ID = re.compile(r".*\d.*|[A-Z]{1,4}|[a-z]")


def person_column(sheet: pd.DataFrame, named: str | None, used: Collection[str] = ()) -> pd.Series | None:
    """Whose each sample is, or None if no one gave two.

    With no column named, it is one called subject, patient or the like whose values repeat, unless the analysis has
    `used` it for something else. "none" says that there is no such column.
    """
    if named:
        return None if named.casefold() == "none" and named not in sheet else sheet_column(sheet, named)
    return _taken(
        next((column for column in _repeating(sheet, used) if is_named(column.name, "person")), None)
    )


def find_subjects(
    sheet: pd.DataFrame,
    named: str | None,
    used: Collection[str] = (),
    values: np.ndarray | None = None,
    design: np.ndarray | None = None,
    known: str | None = None,
) -> pd.Series | None:
    """As `person_column`, for any unit that gave several samples.

    Given the samples' `values` and their `design` matrix, a column under any name counts if it is laid out as
    subjects are, and its samples are alike. Likeness alone never joins samples. An earlier verb may have made a
    column `known`.
    """
    if named:
        return person_column(sheet, named)
    groups = [name for name in used if name in sheet and sheet[name].nunique() <= len(sheet) / 2]
    cells = (
        sheet.groupby(groups, dropna=False, observed=True).ngroup() if groups else pd.Series(0, sheet.index)
    )
    # Another name for the groups, such as the cell line that each genotype is, has no replicates to offer.
    columns = [
        column
        for column in _repeating(sheet, used)
        if is_named(column.name, "person") or not determines(cells, column)
    ]
    units = [column for column in columns if is_named(column.name, "unit") or column.name == known]
    if units:
        first = next((column for column in units if is_named(column.name, "person")), units[0])
        # The litter holds the mouse, and the patient the library.
        return _taken(min((unit for unit in units if determines(first, unit)), key=pd.Series.nunique))
    if values is None or design is None:
        return None
    libraries = pd.Series([_LANE.sub("", str(name)) for name in sheet.index], sheet.index, name="library")
    if libraries.nunique() < len(libraries) and "library" not in sheet:
        columns.append(libraries)
    for column in sorted(filter(_may_be_subjects, columns), key=pd.Series.nunique):
        if share := shared_variance(values, design, pd.factorize(column)[0], cells.to_numpy()):
            evidence = f"samples with the same {column.name!r} have {share:.0%} of their variation in common"
            if column is libraries or as_labels(column.dropna()).str.fullmatch(_ID).all():
                return _taken(column, f", since {evidence}")
            raise InputError(
                f"{evidence}, so they may not be independent. If each value is one person, animal or library, say "
                f"--subject {column.name}. If it is something else, add it to the design, or say --subject none."
            )
    return None


def shown_by_genes(sheet: pd.DataFrame, logs: Callable[[], np.ndarray]) -> str | None:
    """The column of subjects, for the sake of features that will be too few to show it."""
    if not any(map(_may_be_subjects, _repeating(sheet, ()))):
        return None
    groups = evident_groups(sheet)
    design = np.column_stack([np.ones(len(sheet)), *(indicators(as_labels(sheet[name])) for name in groups)])
    with suppress(InputError), prefixed(None):
        return getattr(find_subjects(sheet, None, groups, logs(), design), "name", None)
    return None


def _repeating(sheet: pd.DataFrame, used: Collection[str]) -> Iterator[pd.Series]:
    return (
        column
        for name, column in sheet.items()
        if name not in used and (2 - _are_two_people(column) < column.nunique() < column.count())
    )


def _are_two_people(column: pd.Series) -> bool:
    """Two values are more often a yes and a no, or two strains."""
    if not is_named(column.name, "person") or column.nunique() != 2:
        return False
    labels = as_labels(column.dropna().drop_duplicates())
    return set(labels) != {"0", "1"} and bool(labels.str.fullmatch(r".*\d.*|[A-D]").all())


def _may_be_subjects(column: pd.Series) -> bool:
    """Many labels with a few samples each. A few labels with many samples each are kinds, such as tissues."""
    # Replicate 1 of each group may be one experiment.
    replicate = re.search(r"rep|block|experiment", str(column.name), re.I)
    if is_named(column.name, "batch", "outcome", "time", "biology", "event") or (
        is_named(column.name, "background") and not replicate
    ):
        return False
    sizes = column.value_counts()
    sizes = sizes[sizes > 0]
    if pd.api.types.is_numeric_dtype(column) and (
        np.any(sizes.index % 1) or sizes[sizes > 1].sum() < len(column) / 2
    ):
        return False  # a measurement, with some ties
    as_ids = all(_ID.fullmatch(str(label)) for label in sizes.index)
    return bool(len(sizes) * (2 if as_ids else 1) >= sizes.median())


def _taken(column: pd.Series | None, why: str = "") -> pd.Series | None:
    if column is None:
        return None
    note(
        f"Took samples with the same {column.name!r} to be from one subject{why}. If they are not, say --subject none."
    )
    return as_labels(column).fillna("sample " + column.index.to_series().astype(str))
