"""Gene sets from GMT files, tables and the built-in collections."""

import gzip
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from unplait.errors import InputError, concerning, listing, require
from unplait.genes import OTHER
from unplait.genes.collections import COLLECTIONS, DEFAULT, collection_path, default_collections
from unplait.genes.sets import GeneSets, combine
from unplait.genes.species import gene_share
from unplait.io import rds
from unplait.io.grid import WORKBOOKS, Grid, clean_name, read_grid, split_line, workbook_rows
from unplait.io.layout import GENE_HEADER, table_from_grid
from unplait.io.numbers import classify
from unplait.io.table import Table, labels, table_from_frame
from unplait.io.text import read_text, suffix
from unplait.notes import prefixed

OneSource: TypeAlias = str | Path | Mapping[str, Collection[str]] | pd.DataFrame
SetSources: TypeAlias = OneSource | Sequence[OneSource]
_SET_HEADER = re.compile(
    r"(gene.?)?set.*|pathway.*|term.*|cell.*|module.*|signature.*|gs.name|source|name|gate|lv", re.I
)
_MEMBER_HEADER = re.compile(rf"{GENE_HEADER.pattern}|target|members?|markers?|id", re.I)


def read_gene_sets(*sources: OneSource, species: str = "human") -> GeneSets:
    """Gene sets, as a dictionary from name to gene ids as written.

    A source is a GMT file, a table of two columns (set and gene), a 0/1 membership matrix, the name of a built-in
    collection, or "default", which is the default prior for `species`.
    """
    return combine([collection for source in sources for collection in _collections(source, species)])


def gather_sets(sources: SetSources, species: str) -> GeneSets:
    return read_gene_sets(*(sources if isinstance(sources, list | tuple) else [sources]), species=species)


def _collections(source: OneSource, species: str) -> list[Mapping[str, Collection[str]]]:
    if isinstance(source, pd.DataFrame):
        if source.shape[1] == 2 and not all(map(pd.api.types.is_numeric_dtype, source.dtypes)):
            return [_from_pairs([list(labels([name, *cells]).index) for name, cells in source.items()])]
        return [_from_matrix(table_from_frame(source, "rows"))]
    if isinstance(source, Mapping):
        require(
            not any(isinstance(genes, str) for genes in source.values()),
            "each gene set must be a list of genes.",
        )
        return [{str(name): [str(gene).strip() for gene in genes] for name, genes in source.items()}]
    require(
        isinstance(source, str | Path),
        f"gene sets cannot be a {type(source).__name__}. Give a file, a name or a dictionary.",
    )
    name, path = str(source).lower(), Path(source).expanduser()
    if not path.is_file() and (name in COLLECTIONS or name == DEFAULT):
        require(
            species != OTHER,
            "the ids are not human or mouse genes, so the built-in gene sets do not apply. Give your own with --prior, "
            "or use --no-prior. To read rat symbols as mouse ones, say --species mouse.",
        )
        return [_built_in(each) for each in (default_collections(species) if name == DEFAULT else [name])]
    with concerning(source):
        require(
            path.exists(),
            f"no such file or built-in collection. The collections are: {listing([DEFAULT, *COLLECTIONS], 30)}.",
        )
        sets = _read_file(path)
        require(
            any(sets.values()),
            "holds no gene sets. Expected GMT, two columns (set and gene), or a 0/1 matrix.",
        )
        return [sets]


def _built_in(name: str) -> GeneSets:
    """These files are clean, and large enough for the care that users' files need to take time."""
    rows = (
        line.split("\t") for line in gzip.decompress(collection_path(name).read_bytes()).decode().splitlines()
    )
    return {row[0]: row[2:] for row in rows}


def _read_file(path: Path) -> GeneSets:
    if suffix(path) == ".gmt":
        return _read_gmt(path)
    if suffix(path) in rds.R_FILES:
        content = rds.read_r_object(path)
        return read_gene_sets(content if isinstance(content, dict) else rds.r_frame(content))
    try:
        grid = read_grid(path)
        if grid.width == 1:
            return {
                path.name.split(".")[0]: [
                    gene for gene in grid.column(0) if not _MEMBER_HEADER.fullmatch(gene)
                ]
            }
        return _from_grid(grid)
    except InputError:
        # Rows of different lengths are GMT under another name, unless they start as a table does.
        rows = _rows(path)
        if len({len(row) for row in rows[:5]}) == 1 or np.median([len(row) for row in rows] or [0]) < 4:
            raise
        return _from_rows(rows)


def _rows(path: Path) -> list[list[str]]:
    if suffix(path) in WORKBOOKS:
        rows = workbook_rows(path)
    else:
        text = read_text(path)
        delimiter = "\t" if "\t" in text else max(",;", key=text.count)
        rows = [split_line(line, delimiter) for line in text.split("\n")]
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
    return [row for row in rows if len(row) > 1 and not row[0].startswith("#")]


def _read_gmt(path: Path) -> GeneSets:
    return _from_rows(_rows(path))


def _from_rows(rows: list[list[str]]) -> GeneSets:
    # The second cell is a description, but some writers leave it out.
    seconds = [row[1] for row in rows]
    start = 1 if all(seconds) and gene_share(seconds) > 0.8 and seconds != [row[0] for row in rows] else 2
    sets = (
        {clean_name(row[0]): list(dict.fromkeys(filter(None, map(clean_name, row[start:]))))} for row in rows
    )
    return combine(list(sets))


def _from_grid(grid: Grid) -> GeneSets:
    header = grid.row(0)
    members = [column for column, name in enumerate(header) if _MEMBER_HEADER.fullmatch(name)]
    owners = [column for column, name in enumerate(header) if _SET_HEADER.fullmatch(name)]
    rows = range(1, min(grid.height, 200))
    cells = grid.block(rows, range(1, grid.width))
    if set(cells.to_pylist()) <= {"TRUE", "FALSE", "True", "False", "0", "1", "0.0", "1.0", "x", "X", ""}:
        genes = np.array(grid.column(0, 1), dtype=object)
        marks = [
            [cell.upper() in ("TRUE", "1", "1.0", "X") for cell in grid.column(column, 1)]
            for column in range(1, grid.width)
        ]
        return _from_matrix(Table(np.array(marks).T, labels(genes), labels(header[1:])))
    if grid.width == 2 or (members and owners and not classify(grid.block(rows, owners[:1]))[0].all()):
        return _from_pairs(
            [grid.column(column) for column in ((0, 1) if grid.width == 2 else (owners[0], members[0]))]
        )
    require(
        classify(cells)[0].mean() > 0.5,
        "is not GMT, two columns (set and gene) or a 0/1 matrix. If it is GMT, end its name in .gmt.",
    )
    return _from_matrix(table_from_grid(grid)[0])


def _from_pairs(columns: list[list[str]]) -> GeneSets:
    def is_genes(cells: list[str]) -> tuple[bool, bool, float, int]:
        named = bool(_MEMBER_HEADER.fullmatch(cells[0])), not _SET_HEADER.fullmatch(cells[0])
        return *named, round(gene_share(cells), 1), len(set(cells))

    names, genes = sorted(columns, key=is_genes)
    # A header is told by its words, or by a set name that never comes again.
    headed = bool(_MEMBER_HEADER.fullmatch(genes[0])) or (
        names.count(names[0]) == 1 and not gene_share(genes[:1])
    )
    sets: dict[str, dict[str, None]] = defaultdict(dict)
    for name, cell in zip(names[headed:], genes[headed:], strict=True):
        if name:
            sets[name].update(dict.fromkeys(filter(None, re.split(r"\s*[,;]\s+|[,;](?=\D)", cell))))
    return {name: list(members) for name, members in sets.items()}


def _from_matrix(table: Table) -> GeneSets:
    if gene_share(table.columns.index) > max(0.2, gene_share(table.rows.index)):
        table = table.transposed()
    values = np.nan_to_num(table.values.astype(float))
    require(
        np.isin(values, (0, 1)).all(),
        "a membership matrix may hold only 0 and 1. Is this an expression table?",
    )
    return combine(
        [
            {name: list(table.rows.index[column > 0])}
            for name, column in zip(table.columns.index, values.T, strict=True)
        ]
    )


def ids_in_sets(sources: SetSources | None) -> set[str]:
    with prefixed(None):
        return set() if sources is None else set().union(*gather_sets(sources, "human").values())
