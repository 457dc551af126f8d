"""Samples × features tables, such as activities, and the result folders that hold them."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from unplait.errors import InputError, concerning, listing, parsing, require
from unplait.genes.species import gene_share
from unplait.io.expression import prepared_files, read_table
from unplait.io.gate_means import current_means, outdated_means
from unplait.io.grid import read_grid
from unplait.io.numbers import NotANumber, classify, find_style, to_numbers
from unplait.io.results import read_record
from unplait.io.sheets import frame_from_grid
from unplait.io.table import not_a_number
from unplait.io.text import MAX_LIST_CELLS, existing

FEATURE_TABLES = ("activities", "scores", "fractions", "gate_means")


def result_file(folder: Path, stem: str) -> Path | None:
    return next(
        (path for ending in (".tsv", ".parquet") if (path := folder / f"{stem}{ending}").is_file()), None
    )


def feature_file(path: Path) -> Path:
    """The path itself, or the table of features in a result folder."""
    if not path.is_dir() or path.suffix == ".zarr":
        return path
    for stem in FEATURE_TABLES:
        if found := result_file(path, stem):
            return found
    if (z_scores := path / "z_scores.tsv.gz").is_file():
        return z_scores
    if prepared := prepared_files(path):
        return prepared[0]
    raise InputError(f"{path}: holds no table of activities, scores or expression. Name the file itself.")


def read_features(path: Path) -> pd.DataFrame:
    path = feature_file(path)
    if folder := outdated_means(path):
        return current_means(folder).values
    with concerning(path):
        table = read_table(path)
    return pd.DataFrame(table.values, table.rows.index.rename("sample"), table.columns.index)


def read_named_numbers(path: Path) -> pd.Series:
    """A column of names and one of numbers, with or without a header. Names with no number are left out."""
    with concerning(path):
        grid = read_grid(existing(path), MAX_LIST_CELLS)
        numbers, words = (kind.reshape(grid.width, -1) for kind in classify(grid.cells))
        numeric = numbers.sum(axis=1) > words[:, 1:].sum(axis=1)
        if grid.width == 2 and numeric.all():
            numeric[0] = False  # Entrez ids
        require(
            numeric.sum() == 1 and grid.width > 1, "should have a column of names, and one column of numbers."
        )
        column = int(np.argmax(numeric))
        names = grid.column(int(np.argmin(numeric)))
        first = int(words[column, 0] and not gene_share(names[:1]))
        require(
            not words[column, first:].any(),
            f"has text in place of a number on line {listing(grid.lines[first:][words[column, first:]])}.",
        )
        cells = grid.block(range(first, grid.height), [column])
        with parsing("numbers"):
            return pd.Series(to_numbers(cells, find_style(cells)), names[first:]).dropna()


def read_result_table(path: Path, numbers: Collection[str] = ()) -> pd.DataFrame:
    """A table that a verb wrote. Its cells are text, but for the columns named."""
    grid = read_grid(existing(path))
    table = frame_from_grid(grid)
    for column, name in enumerate(table.columns):
        if name in numbers:
            cells = grid.block(range(grid.height - len(table), grid.height), [column])
            try:
                table.isetitem(column, to_numbers(cells, find_style(cells[:2000])))
            except NotANumber as error:
                line = grid.lines[error.position - len(table)]
                raise not_a_number(cells[error.position].as_py(), f"line {line:,}", name) from None
    return table


def qualified_names(names: pd.Series, matches: pd.Series) -> pd.Series:
    """LVs' names, for showing without their evidence: a weak one says so."""
    return names.mask(matches == "weak", "weakly " + names)


def describe_features(path: Path) -> pd.DataFrame:
    """If a verb wrote these activities or gate means: the features' names and top genes."""
    if folder := outdated_means(path):
        return current_means(folder).descriptions
    name = {"gate_means": "gates.tsv", "activities": "latent_variables.tsv"}.get(path.stem)
    if not (name and path.with_name(name).is_file() and read_record(path.parent)):
        return pd.DataFrame()
    table = read_result_table(path.with_name(name))
    table = table.set_index("lv" if path.stem == "activities" else "name")
    names = table["annotation"] if "annotation" in table else qualified_names(table["name"], table["match"])
    return pd.DataFrame({"name": names, "top_genes": table["top_genes"]})
