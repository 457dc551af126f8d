"""A rectangle of text cells, from a delimited file or a workbook, without the titles and blanks around it."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from unplait.errors import InputError, listing, parsing, require
from unplait.io.text import MAX_TEXT_BYTES, WORKBOOKS, read_text, suffix
from unplait.notes import note

MAX_COLUMNS = 250_000
MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS = 200 << 20, 100_000_000
_HEAD_LINES = 200
# What write_table puts before a name that a spreadsheet would run as a formula.
_ESCAPES = ("'=", "'+", "'-", "'@")


@dataclass(frozen=True)
class Grid:
    cells: pa.Array  # column after column
    lines: np.ndarray  # each row's number in the file
    width: int

    @classmethod
    def of(cls, table: pa.Table, lines: np.ndarray) -> Grid:
        chunks = [chunk for column in table.columns for chunk in column.chunks]
        return cls(pa.chunked_array(chunks, pa.large_string()).combine_chunks(), lines, table.num_columns)

    @property
    def height(self) -> int:
        return len(self.lines)

    def block(self, rows: Sequence[int] | np.ndarray, columns: Sequence[int] | np.ndarray) -> pa.Array:
        positions = np.add.outer(np.asarray(columns, dtype=int) * self.height, np.asarray(rows, dtype=int))
        return self.cells.take(positions.ravel())

    def row(self, row: int) -> list[str]:
        return _names(self.block([row], range(self.width)))

    def column(self, column: int, start: int = 0) -> list[str]:
        return _names(self.cells[column * self.height + start : (column + 1) * self.height])

    def filled(self) -> np.ndarray:
        """Rows × columns: which cells hold something."""
        return pc.not_equal(self.cells, "").to_numpy(False).reshape(self.width, self.height).T

    def subset(self, rows: np.ndarray, columns: np.ndarray) -> Grid:
        if len(rows) == self.height and len(columns) == self.width:
            return self
        return Grid(self.block(rows, columns), self.lines[rows], len(columns))


def clean_name(cell: str) -> str:
    cell = cell.strip()
    if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2:
        return cell[2:-1]  # how exports keep a spreadsheet from making SEPT2 a date
    return cell[1:] if cell.startswith(_ESCAPES) else cell


def _names(cells: pa.Array) -> list[str]:
    return [clean_name(cell) for cell in cells.to_pylist()]


def read_grid(path: Path, most_cells: int | None = None) -> Grid:
    """The table in a file. Its first row is the header, if it has one."""
    return (
        grid_of_rows(workbook_rows(path))
        if suffix(path) in WORKBOOKS
        else parse_grid(read_text(path, most_cells))
    )


def parse_grid(
    text: str, first_line: int = 1, delimiter: str | None = None, *, keep_columns: bool = False
) -> Grid:
    head = text.split("\n", _HEAD_LINES)[:_HEAD_LINES]
    require(any(line.strip() for line in head), "is empty.")
    delimiter = delimiter or find_delimiter(head)
    if delimiter == " ":
        text = squeezed(text)
        head = text.split("\n", _HEAD_LINES)[:_HEAD_LINES]
    rows = [split_line(line, delimiter) for line in head]
    width = _usual_width(row for row, line in zip(rows, head, strict=True) if not line.startswith("#"))[0]
    require(width <= MAX_COLUMNS, f"has {width:,} columns, and the limit is {MAX_COLUMNS:,}.")
    start = next((number for number, row in enumerate(rows) if len(row) >= width and any(row)), 0)
    header, above = [], max((number for number in range(start) if any(rows[number])), default=None)
    if above is not None and _is_short_header(rows[above], rows[start : start + 20], width):
        # R leaves out the corner cell. Other writers end only the rows below the header with a delimiter.
        ends_empty = not any(row[-1] for row in rows[start:] if len(row) == width)
        header = [*rows[above], ""] if ends_empty else ["", *rows[above]]
    table, lines = parse_rows(
        text[sum(map(len, head[:start])) + start :], delimiter, width, first_line + start
    )
    if header:
        top = pa.table([[cell] for cell in header], schema=table.schema)
        table, lines = pa.concat_tables([top, table]), np.append(lines[0] - 1, lines)
    return trim(Grid.of(table, lines), keep_columns)


def squeezed(text: str) -> str:
    """With single spaces between the cells of each line."""
    return "\n".join(" ".join(line.split()) for line in text.split("\n"))


def _is_short_header(row: list[str], below: list[list[str]], width: int) -> bool:
    if len(row) != width - 1 or row[0].startswith("#"):
        return False
    # Above two columns, a lone cell is a title if words follow it, and a sample's name if a number does.
    return width > 2 or below[0][1].lstrip("-")[:1].isdecimal() or not below[0][1]


def split_line(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return line.split(delimiter)
    with parsing("a table"):
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _usual_width(rows: Iterable[list[str]]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if any(row))
    width = max(widths, key=lambda width: (widths[width] * min(width, 2), width), default=1)
    return width, widths[width] / max(1, widths.total())


def find_delimiter(head: Sequence[str]) -> str:
    """The first of tab, semicolon, comma, bar and space that splits most lines alike."""
    lines = [line.strip(" ") for line in head if not line.startswith("#")][-30:]
    for delimiter in "\t;,| ":
        rows = [split_line(" ".join(line.split()) if delimiter == " " else line, delimiter) for line in lines]
        width, share = _usual_width(rows)
        if width > 1 and share >= (0.9 if delimiter == " " else 0.5):
            return delimiter
    return next(
        (delimiter for delimiter in "\t;," if sum(delimiter in line for line in lines) > len(lines) / 2), "\t"
    )


def parse_rows(text: str, delimiter: str, width: int, first_line: int) -> tuple[pa.Table, np.ndarray]:
    """Rows of exactly `width` cells, and their line numbers. Comments and a closing remark are passed over."""
    names = [str(column) for column in range(width)]
    odd: list[pyarrow.csv.InvalidRow] = []
    data = text.encode()
    with parsing("a table"):
        table = pyarrow.csv.read_csv(
            io.BytesIO(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: odd.append(row) or "skip",  # type: ignore[func-returns-value]
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    numbers = np.setdiff1d(np.arange(1, table.num_rows + len(odd) + 1), [row.number for row in odd])
    last_filled = numbers[np.flatnonzero(pc.not_equal(table[0], "").to_numpy())].max(initial=0)
    for row in odd:
        # A last line with no line end is what a cut-off download leaves, so it is no remark.
        remark = (
            row.actual_columns == 1 and row.number > last_filled and " " in row.text and "\n" not in row.text
        )
        if row.text.strip(delimiter + " ") and not row.text.startswith("#") and not remark:
            raise InputError(
                f"line {row.number + first_line - 1:,} has {row.actual_columns:,} cells where the others have {width:,} "
                f"(it starts {row.text[:30]!r}). The file may be cut short, or have a stray quote or delimiter."
            )
    return table, numbers + first_line - 1


def trim(grid: Grid, keep_columns: bool = False) -> Grid:
    """Drop empty rows and columns, and the titles and comments above the header."""
    filled = grid.filled()
    counts = filled.sum(axis=1)
    rows = np.flatnonzero(counts)
    require(len(rows), "is empty.")
    usual = np.median(counts[rows])
    top = [[cell for cell in grid.row(row) if cell] for row in rows[:2]]
    for position, row in enumerate(rows[:-1][:_HEAD_LINES]):
        cells, following = top[position], top[position + 1]
        lone = (
            counts[row] == 1
            and (
                usual > 2
                # pandas leaves the corner of a header empty, whereas a title starts in it.
                or (
                    usual == 2
                    and filled[row, filled[rows[-1]].argmax()]
                    and not following[-1].lstrip("-")[:1].isdecimal()
                )
            )
        )
        # "#gene" can start a header, if numbers follow it directly.
        comment = (
            bool(cells) and cells[0].startswith("#") and (counts[row] < usual or following[0].startswith("#"))
        )
        if not (lone or comment or counts[row] < usual / 2 or not cells):
            rows = rows[position:]
            break
        top.extend([cell for cell in grid.row(row) if cell] for row in rows[position + 2 : position + 3])
    return grid.subset(rows, np.flatnonzero(filled[rows].any(axis=0) | keep_columns))


def workbook_rows(path: Path) -> list[list[str]]:
    """The cells of a workbook's first sheet that holds a table, as text."""
    from python_calamine import CalamineWorkbook

    with parsing("a workbook"):
        packed = zipfile.is_zipfile(path)
        with zipfile.ZipFile(path) if packed else nullcontext() as archive:
            unpacked = sum(part.file_size for part in archive.infolist()) if archive else 0
    require(
        path.stat().st_size <= MAX_WORKBOOK_BYTES and unpacked <= MAX_TEXT_BYTES,
        f"is over the limit of {MAX_WORKBOOK_BYTES >> 20} MB, or {MAX_TEXT_BYTES >> 20:,} MB unpacked, for a workbook. Save it as TSV.",
    )
    if packed:
        with parsing("a workbook"), zipfile.ZipFile(path) as archive:
            for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
                with archive.open(name) as part:
                    _check_reach(part)
    with parsing("a workbook"), path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names
        }
        sizes = {name: sheet.height * sheet.width for name, sheet in sheets.items() if sheet.height}
        require(sizes, "is empty.")
        _check_size(max(sizes.values()), "a sheet")
        # A cover page or a list of samples is small beside the table.
        chosen = next(name for name, size in sizes.items() if size >= max(sizes.values()) / 10)
        if len(sizes) > 1:
            note(
                f"Read sheet {chosen!r} of {path.name}, and not {listing(name for name in sizes if name != chosen)}."
            )
        return [[_cell_text(cell) for cell in row] for row in sheets[chosen].to_python(skip_empty_area=False)]


def _check_reach(sheet: IO[bytes]) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far from the table could take all the memory."""
    piece, rows, columns = sheet.read(1 << 20), 0, 0
    declared = re.search(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', piece)
    if declared and _column_number(declared[1]) * int(declared[2]) <= MAX_WORKBOOK_CELLS:
        return
    # The declared size includes cells that are only formatted.
    while piece:
        if filled := re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', piece):
            rows = max(rows, int(filled[-1][1]))
            columns = max(columns, *map(_column_number, {letters for letters, _ in filled}))
            _check_size(rows * columns, f"a sheet that reaches row {rows:,} and column {columns:,}, which is")
        piece = piece[-100:] + more if (more := sheet.read(1 << 24)) else b""


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _check_size(cells: int, what: str) -> None:
    require(
        cells <= MAX_WORKBOOK_CELLS,
        f"has {what} past the limit of {MAX_WORKBOOK_CELLS:,} cells. Delete any stray cells, or save the table as TSV.",
    )


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat()[:10] if isinstance(cell, date) else str(cell)


def grid_of_rows(rows: list[list[str]]) -> Grid:
    cells = pa.array(np.array(rows, dtype=object).T.ravel(), pa.large_string())
    return trim(Grid(cells, np.arange(1, len(rows) + 1), len(rows[0])))
