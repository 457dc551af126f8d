"""Find the header, the ids, the annotations and the numbers in a grid of cells."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from unplait.errors import InputError, listing, require
from unplait.genes.species import are_row_numbers, gene_share
from unplait.io.grid import Grid
from unplait.io.numbers import NotANumber, Style, classify, find_style, to_numbers
from unplait.io.table import Table, labels, not_a_number
from unplait.notes import note

GENE_HEADER = re.compile(
    r"#? ?(genes?|gene.?(ids?|symbols?|names?)|symbols?|id.ref|(probe|feature|protein)s?(.?set)?(.?id)?)",
    re.I,
)
SAMPLE_HEADER = re.compile(r"#? ?(samples?|subject|patient|run)(.?(ids?|names?))?", re.I)
# Columns and rows of numbers that are not measurements.
_NUMERIC_COLUMN = re.compile(
    r"(gene|exon|transcript|effective|eff)?.?(length|width|start|end|stop)(.?(bp|position))?|(gene.?)?(chr(om(osome)?)?(.?name)?|strand)|seqnames|copies"
    r"|(ncbi.?|entrez.?)?gene.?ids?|entrez.*|(hgnc|mgi|tax|probe).?id|gi|gc(.?content)?|gweight|description"
    r"|base.?mean|ave.?expr|log2?.?(fc|fold.?change)|lfcse|stat|(adj.)?p.?val(ue)?|padj|fdr|q.?value"
    r"|mean|average|median|total|sum|sd|stdev|.*detection.?p.*|.*avg.nbeads|.*bead.stderr",
    re.I,
)
_NUMERIC_ROW = re.compile(
    r"age(.?\(?years\)?)?|sex|gender|batch|group|class|label|condition|treatment|time(.?point)?|days?|hours?|weeks?|dose"
    r"|subject|patient|donor|rep(licate)?|rin|bmi|plate|lane|status|event|eweight",
    re.I,
)
_SUMMARY_ROW = re.compile(r"N_(unmapped|multimapping|noFeature|ambiguous)|__\w+|(grand )?total|sum", re.I)
_CELLS_EXAMINED = 20_000


@dataclass(frozen=True)
class Layout:
    """What each column of a grid is, and where its numbers start."""

    header: list[str]
    id_column: int
    annotation_columns: list[int]
    value_columns: list[int]
    first_row: int
    style: Style
    columns: pd.DataFrame  # the value columns' names, with the annotation rows
    headed: bool

    def numbers(self, grid: Grid, first_row: int) -> np.ndarray:
        rows = np.arange(first_row, grid.height)
        try:
            return to_numbers(grid.block(rows, self.value_columns), self.style).reshape(-1, len(rows)).T
        except NotANumber as error:
            position, row = divmod(error.position, len(rows))
            cells, column = grid.row(rows[row]), self.value_columns[position]
            where = f"line {grid.lines[rows[row]]:,} ({cells[self.id_column]})"
            raise not_a_number(cells[column], where, self.header[column]) from None

    def rows(self, grid: Grid, first_row: int) -> pd.DataFrame:
        annotations = {
            self.header[column]: grid.column(column, first_row) for column in self.annotation_columns
        }
        return labels(grid.column(self.id_column, first_row), annotations, self.header[self.id_column])


def find_layout(grid: Grid, not_values: Collection[int] = (), first_row: int | None = None) -> Layout:
    require(
        grid.width > 1, "has one column only. Expected ids in the first column, and numbers in the others."
    )
    require(grid.height > 1, "has a header and no rows.")
    examined = np.unique(
        np.linspace(1, grid.height - 1, max(12, min(400, _CELLS_EXAMINED // grid.width))).astype(int)
    )
    number, text = (
        kind.reshape(grid.width, -1) for kind in classify(grid.block(examined, range(grid.width)))
    )
    numeric = number.sum(axis=1) >= text.sum(axis=1)
    top = grid.row(0)
    id_column = _id_column(grid, top, numeric, examined) if numeric[0] else 0
    # Whatever precedes the ids is a column like any other, unless it only counts the rows.
    first_column = int(id_column > 0 and are_row_numbers(grid.column(0, 1)))
    others = [column for column in range(first_column, grid.width) if column != id_column]
    candidates = [column for column in others if numeric[column] and column not in not_values]
    require(
        candidates,
        f"has no column of numbers. Its first row reads {listing(top)}. Is it an expression table?",
    )

    headed = not _is_data(grid, top[id_column], candidates)
    first_row = first_row or (_first_row_of_numbers(grid, id_column, candidates) if headed else 0)
    above = [grid.row(row) for row in range(first_row)]
    # Group labels are sometimes put over the header, and not under it.
    # Firehose puts a row of one word, such as normalized_count, under the samples' names.
    position = next(
        (
            row
            for row, cells in enumerate(above)
            if GENE_HEADER.fullmatch(cells[id_column]) and len(set(cells)) > len(cells) / 2
        ),
        0,
    )
    header = above.pop(position) if headed else [f"column {column + 1}" for column in range(grid.width)]
    named = [column for column in candidates if _NUMERIC_COLUMN.fullmatch(header[column])]
    # Among genes, GC is a gene.
    if named and gene_share(header) > 0.5:
        named = [column for column in named if len(header[column]) > 4]
    values = [
        column for column in candidates if column not in named and (header[column] or number[column].any())
    ]
    require(values, f"has no column of expression values, only {listing(header)}.")
    if unnamed := [column + 1 for column in values if not header[column]]:
        raise InputError(
            f"the header has no name for column {listing(unnamed)}. Name each column of numbers."
        )
    annotations = sorted(set(others) - set(values))
    sheet = {
        cells[id_column] or f"row {row + 2}": [cells[column] for column in values]
        for row, cells in enumerate(above)
    }
    if annotations:
        note(
            f"Took these columns as annotations, and not as values: {listing((header[column] for column in annotations), 12)}."
        )
    if sheet:
        note(f"Took these rows as annotations, and not as values: {listing(sheet, 12)}.")
    style = find_style(grid.block(examined[examined >= first_row], values))
    columns = labels([header[column] for column in values], sheet)
    return Layout(header, id_column, annotations, values, first_row, style, columns, headed)


def _id_column(grid: Grid, top: list[str], numeric: np.ndarray, examined: np.ndarray) -> int:
    """Where the first column holds numbers: they are ids if they are whole and differ, and no column has better."""
    cells = grid.block(examined, [0]).to_pylist()
    whole = np.mean([cell.strip().isdecimal() for cell in cells if cell] or [1]) > 0.9
    named = (
        GENE_HEADER.fullmatch(top[0]) or SAMPLE_HEADER.fullmatch(top[0]) or _NUMERIC_COLUMN.fullmatch(top[0])
    )
    if are_row_numbers(grid.column(0, 1)) or not named:
        for column in np.flatnonzero(~numeric).tolist():
            ids = grid.block(examined, [column]).to_pylist()
            if (
                GENE_HEADER.fullmatch(top[column])
                or SAMPLE_HEADER.fullmatch(top[column])
                or gene_share(ids) > 0.5
            ):
                return int(column)
    require(
        named or not top[0] or (whole and len(set(cells)) > 0.8 * len(cells)),
        f"has no column of ids: its first column, {top[0]!r}, holds values ({listing(cells, 3)}). Put the ids there.",
    )
    return 0


def _is_data(grid: Grid, corner: str, columns: list[int]) -> bool:
    """Whether the first row is already a row of values. A header may be all numbers, but starts with no gene."""
    if not classify(grid.block([0], columns))[0].all() or GENE_HEADER.fullmatch(corner):
        return False
    return bool(_SUMMARY_ROW.fullmatch(corner)) or gene_share([corner]) > 0


def _first_row_of_numbers(grid: Grid, id_column: int, columns: list[int]) -> int:
    first = 1
    for row in range(1, min(grid.height, 100)):
        number, text = classify(grid.block([row], columns[:200]))
        label = grid.block([row], [id_column])[0].as_py().strip()
        if _NUMERIC_ROW.fullmatch(label) or (text.sum() > number.sum() and not gene_share([label])):
            first = row + 1
        elif row > first + 2 or gene_share([label]):
            break
    require(first < grid.height, "has no row of numbers. Is it an expression table?")
    return first


def table_from_grid(
    grid: Grid, not_values: Collection[int] = (), first_row: int | None = None
) -> tuple[Table, Layout]:
    # A spreadsheet saves cells formatted as percentages, such as cell fractions, with the sign.
    if sum(cell.endswith("%") for cell in grid.row(grid.height - 1)) >= max(2, grid.width / 2):
        grid = replace(grid, cells=pc.replace_substring_regex(grid.cells, r"^([\d\s.,]+?)\s?%\s*$", r"\1e-2"))
        note("Read each percentage as a share of 1.")
    layout = find_layout(grid, not_values, first_row)
    return Table(*rows_of_values(grid, layout, layout.first_row), layout.columns), layout


def rows_of_values(grid: Grid, layout: Layout, first_row: int) -> tuple[np.ndarray, pd.DataFrame]:
    values, rows = layout.numbers(grid, first_row), layout.rows(grid, first_row)
    summary = np.array([bool(_SUMMARY_ROW.fullmatch(name)) for name in rows.index])
    if summary.any():
        note(f"Dropped rows that are totals, and not genes: {listing(rows.index[summary])}.")
    remark = np.isnan(values).all(axis=1) & np.array([" " in name or name[:1] in "#" for name in rows.index])
    if (summary | remark).any():
        values, rows = values[~(summary | remark)], rows[~(summary | remark)]
    return values, rows
