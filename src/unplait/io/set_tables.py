"""Gene sets in a table: a 0/1 matrix, a column for each set, genes beside their sets, or one list."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa

from unplait.errors import InputError, count, listing, require
from unplait.genes.sets import GeneSets, combine
from unplait.genes.species import gene_share
from unplait.io.findings import SIGNIFICANT, findings, member_rows
from unplait.io.grid import Grid
from unplait.io.layout import GENE_HEADER, table_from_grid
from unplait.io.numbers import classify
from unplait.io.table import Table, labels
from unplait.io.text import MAX_LIST_CELLS
from unplait.notes import note

_SET_HEADER = re.compile(
    r"(gene.?)?set.*|pathway.*|term.*|cell.*|module.*|signature.*|gs.name|source|name|gate|cluster|lv", re.I
)
# Under these headings, sets may be bare numbers.
_GROUPING = re.compile(r"gate|cluster|module", re.I)
STATISTIC = re.compile(
    r"p|(adj.?)?p.?val(ue)?(.?adj)?|p.?adj|q.?val(ue)?|fdr|(avg.?)?(log2?.?)?(fc|fold.?change)|stat|score|rank|weight",
    re.I,
)
_SEPARATOR = re.compile(r"\s*[,;]\s+|[,;](?=\D)|[,;](?=\d+(?:[,;]|$))")
_MARKS, _NO_MARKS = ("1", "1.0", "1,0", "TRUE", "X", "YES"), ("0", "0.0", "0,0", "FALSE", "NO", "NA", "")
_BINARY = re.compile(r"\s*[01]([.,]0*)?(e[-+]?0+)?\s*", re.I)
_WIDEST_RESULTS = 60  # columns
_NOT_MARKS = "a membership matrix may hold only 0 and 1. Is this an expression table? For one list, give only its column of genes."
EXPECTED = (
    "Expected GMT, two columns (set and gene), a column for each set, a 0/1 matrix, or a list of genes."
)
_MEMBER_HEADER = re.compile(
    rf"{GENE_HEADER.pattern}|target|members?|markers?|id|.*(symbol|gene.?name|gene.?id).*|(ensembl|entrez).*",
    re.I,
)


class NothingSignificant(InputError):
    """A whole table of tests was given as a list."""


def check_size(cells: int) -> None:
    require(
        cells <= MAX_LIST_CELLS, f"is past the limit of {MAX_LIST_CELLS:,} cells for gene sets. Use fewer."
    )


def distinct(cells: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, cells)))


def sets_from_grid(grid: Grid, name: str) -> GeneSets:
    header, cells = grid.row(0), grid.block(range(1, min(grid.height, 200)), range(1, grid.width))
    if len(cells) and not any(_GROUPING.fullmatch(title) or STATISTIC.fullmatch(title) for title in header):
        if _are_marks(cells):
            marks = grid.block(range(1, grid.height), range(1, grid.width)).dictionary_encode()
            if _are_marks(marks.dictionary):
                ticked = np.array([cell.strip().upper() in _MARKS for cell in marks.dictionary.to_pylist()])
                values = ticked[marks.indices.to_numpy()].reshape(grid.width - 1, -1)
                return sets_from_matrix(Table(values.T, labels(grid.column(0, 1)), labels(header[1:])))
        cells = cells.take(np.arange(0, len(cells), len(cells) // 5000 + 1))
        numbers = cells.filter(classify(cells)[0]).to_pylist()
        # A matrix with a stray cell or row is still a matrix, and a wide table of other numbers is a mistake.
        binary = sum(bool(_BINARY.fullmatch(cell)) for cell in numbers) > 0.75 * len(numbers) > len(cells) / 4
        if binary or (
            grid.width > _WIDEST_RESULTS and len(numbers) > len(cells) / 2 and gene_share(numbers) < 0.8
        ):
            return sets_from_matrix(table_from_grid(grid)[0])
    check_size(len(grid.cells))
    return sets_from_columns([grid.column(column) for column in range(grid.width)], name)


def _are_marks(cells: pa.Array) -> bool:
    return {cell.strip().upper() for cell in cells.unique().to_pylist()} <= {*_MARKS, *_NO_MARKS}


def are_lists(columns: list[list[str]]) -> bool:
    """Whether each column is a set under its name. A column of sets' names, however like genes, repeats itself."""
    header = [column[0] for column in columns]
    if len(columns) < 2 or not all(header) or any(map(_MEMBER_HEADER.fullmatch, header)):
        return False
    members = ([cell for cell in column[1:] if cell and cell != "NA"] for column in columns)
    return gene_share(header) <= 0.5 and all(
        len(set(genes)) > 0.8 * len(genes) and gene_share(genes) > 0.5 for genes in members
    )


def sets_from_columns(columns: list[list[str]], name: str) -> GeneSets:
    """A column for each set; a column of genes beside one of their sets; or else one list, called `name`."""
    if len(columns) == 1:
        genes = [
            cell for cell in columns[0] if not (_MEMBER_HEADER.fullmatch(cell) or cell.startswith(("#", ">")))
        ]
        return {name: distinct(genes)}
    remarks = list(filter(_is_remarks, columns[2:]))
    if are_lists(lists := [column for column in columns if column not in remarks]):
        note(f"Took each column of {name} as a set of genes.")
        # R fills the shorter columns with NA.
        return combine([{title: distinct(gene for gene in genes if gene != "NA")} for title, *genes in lists])
    genes = gene_column(columns)
    require(
        len(columns) == 2 or _MEMBER_HEADER.fullmatch(genes[0]) or gene_share(genes) > 0.5,
        f"has no column of genes. {EXPECTED} If it is GMT, end its name in .gmt.",
    )
    others = [column for column in columns if column is not genes]
    owners = [column for column in others if _SET_HEADER.fullmatch(column[0])] if len(others) > 1 else others
    for names in sorted(owners, key=lambda column: not _GROUPING.fullmatch(column[0])):
        pairs = partial(_from_pairs, leading=names is columns[0], alone=len(others) == 1)
        if sets := pairs(names, genes):
            markers = names[0].casefold() == "cluster"
            if (rows := member_rows(others, markers=markers)) is not None and not rows.all():
                require(
                    rows.any(), f"no row is significant{' and higher' * markers}, so there are no gene sets."
                )
                note(
                    f"Took the {rows.sum():,} rows of {name} that are significant{' and higher' * markers}, of {len(rows):,}."
                )
                return pairs([names[0], *compress(names[1:], rows)], [genes[0], *compress(genes[1:], rows)])
            if unused := [column[0] for column in others if STATISTIC.fullmatch(column[0])]:
                note(f"Took every row of {name}, whatever it has under {listing(unused)}.")
            return sets
    require(
        any(
            _MEMBER_HEADER.fullmatch(column[0]) or gene_share(column) < 0.5
            for column in columns[2:] or columns
        )
        or len(columns) == 2,
        f"has genes in most columns, and no header. {EXPECTED} If it is GMT, end its name in .gmt.",
    )
    require(
        len(columns) < 4
        or sum(map(_holds_numbers, others)) < 3
        or any(STATISTIC.fullmatch(column[0]) for column in others),
        _NOT_MARKS,
    )
    if found := findings(others):
        members = distinct(np.array(genes[1:], object)[found.significant])
        note(
            f"Took the {count(len(members), 'gene')} of {name} with {found.column} below {SIGNIFICANT} as the list."
        )
        if not members:
            raise NothingSignificant(
                f"no row has {found.column} below {SIGNIFICANT}, so there is no list of genes."
            )
        return {name: members}
    members = distinct(genes[not gene_share(genes[:1]) :])
    note(f"Took all {count(len(members), 'gene')} of {name} as one list, whatever its other columns say.")
    return {name: members}


def gene_column(columns: list[list[str]]) -> list[str]:
    return max(reversed(columns) if len(columns) == 2 else columns, key=_like_genes)


def _is_remarks(column: list[str]) -> bool:
    return not (_SET_HEADER.fullmatch(column[0]) or _holds_numbers(column) or gene_share(column) > 0.2)


def _holds_numbers(column: list[str]) -> bool:
    numbers, words = classify(pa.array(column[1:200], pa.string()))
    return bool(numbers.any() and not words.any())


def _like_genes(column: list[str]) -> tuple[bool, bool, bool, float, int]:
    title = column[0]
    # Small numbers are also Entrez ids, so symbols count for more.
    share = round(gene_share(column), 1) / (1 + _holds_numbers(column))
    is_other = bool(_SET_HEADER.fullmatch(title) or STATISTIC.fullmatch(title))
    return (
        bool(GENE_HEADER.fullmatch(title)),
        bool(_MEMBER_HEADER.fullmatch(title)),
        not is_other,
        share,
        len(set(column)),
    )


def _from_pairs(names: list[str], genes: list[str], *, leading: bool, alone: bool) -> GeneSets:
    """Empty if the names only describe the genes, as fold changes and full names do."""
    title, numbered = names[0], _holds_numbers(names)
    grouping = bool(_GROUPING.fullmatch(title))
    if numbered and not grouping:
        whole = all(name.isdecimal() for name in names[1:] if name)
        if not (whole and alone) or STATISTIC.fullmatch(title):
            return {}
    # A header is told by its words, or by a set name that never comes again.
    headed = bool(_MEMBER_HEADER.fullmatch(genes[0])) or (
        names.count(title) == 1 and not gene_share(_SEPARATOR.split(genes[0]))
    )
    sets: dict[str, list[str]] = defaultdict(list)
    for name, cell in zip(names[headed:], genes[headed:], strict=True):
        if name:
            sets[title + name if grouping and name.isdecimal() else name] += _SEPARATOR.split(cell)
    named = _SET_HEADER.fullmatch(title) and title.lower() != "name"
    if (
        not named
        and (numbered or not (leading and alone) or gene_share(names) > 0.5)
        and np.median([len(each) for each in sets.values()] or [0]) < 2
    ):
        return {}
    # A map's genes in gate 0 are in none.
    return {name: distinct(members) for name, members in sets.items() if not (grouping and name == "gate0")}


def sets_from_matrix(table: Table) -> GeneSets:
    if gene_share(table.columns.index) > max(0.2, gene_share(table.rows.index)):
        table = table.transposed()
    require(any(table.rows.index), "has no gene ids. Put them in the first column.")
    values = np.nan_to_num(table.values.astype(float))
    require(
        np.isin(values, (0, 1)).all(),
        _NOT_MARKS,
    )
    return combine(
        [
            {name: distinct(table.rows.index[column > 0])}
            for name, column in zip(table.columns.index, values.T, strict=True)
        ]
    )
