"""Bring any expression file into a form that can be read in blocks. Each is converted once."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from xopen import xopen

from unplait.errors import parsing, require
from unplait.io import counters, gct, geo
from unplait.io.annotated import (
    CONTAINERS,
    container_size,
    is_stored_by_column,
    open_container,
    write_container,
)
from unplait.io.expression import is_text, read_plain, recognise
from unplait.io.grid import Grid, find_delimiter, parse_grid, parse_rows, squeezed
from unplait.io.layout import rows_of_values, table_from_grid
from unplait.io.results import whole_file
from unplait.io.stamps import unchanged
from unplait.io.table import Table
from unplait.io.text import decode, suffix
from unplait.io.workspace import Workspace, key_of

TEXT_BYTES_AT_ONCE = 1 << 25
# Text is rarely under 6 bytes a value, or gzip's output under 1.5.
_BYTES_A_VALUE = {False: 6.0, True: 1.5}


def estimated_values(path: Path) -> float:
    """About how many numbers a file holds, without reading them."""
    if suffix(path) in CONTAINERS:
        return container_size(path)
    return path.stat().st_size / _BYTES_A_VALUE[path.suffix.lower() in (".gz", ".bz2", ".xz")]


def open_table(path: Path, layer: str | None, workspace: Workspace) -> Table:
    """As read_table, but the values stay on disk."""
    stamp = workspace.watch(path)
    original = open_container(path, layer) if suffix(path) in CONTAINERS else None
    if original and not is_stored_by_column(original.values):
        return recognise(original, path)
    converted = workspace.file(f"converted-{key_of(str(path.resolve()), stamp, layer)}.h5ad")
    if not converted.exists():
        with whole_file(converted) as partial_file, unchanged(path):
            _convert(path, layer, original, partial_file, workspace)
    return recognise(open_container(converted, None, str(path)), path)


def _convert(
    path: Path, layer: str | None, original: Table | None, target: Path, workspace: Workspace
) -> None:
    if original:
        # Its columns are quick to read, so they become the rows of a dense copy.
        table = original.transposed()
        blocks: Iterator[tuple[np.ndarray, pd.DataFrame]] = (
            (table.values[rows], table.rows[rows]) for rows in _slices(*table.values.shape)
        )
    else:
        table, blocks = _text_blocks(path) if _is_large_plain_table(path) else _whole(path, layer)
    workspace.require_disk(4 * estimated_values(path))
    about = {
        name: value
        for name in ("genes_in", "certain", "scale", "platform", "species")
        if (value := getattr(table, name))
    }
    write_container(target, blocks, table.columns, {"converted": about})


def _slices(rows: int, width: int) -> Iterator[slice]:
    step = max(128, (1 << 24) // width // 128 * 128)
    return (slice(start, start + step) for start in range(0, rows, step))


def _whole(path: Path, layer: str | None) -> tuple[Table, Iterator[tuple[np.ndarray, pd.DataFrame]]]:
    (table,) = counters.choose_strand([read_plain(path, layer)])
    if table.probe_map:
        table = replace(
            table,
            probe_map={},
            rows=table.rows.assign(gene=[table.probe_map.get(probe, "") for probe in table.rows.index]),
        )
    return table, iter([(table.values, table.rows)])


def _pieces(path: Path) -> Iterator[str]:
    with parsing("text"), xopen(path, "rb", threads=0) as file:
        for piece in iter(partial(file.read, TEXT_BYTES_AT_ONCE), b""):
            yield decode(piece + file.readline(TEXT_BYTES_AT_ONCE))


def _is_large_plain_table(path: Path) -> bool:
    if not is_text(path):
        return False
    with parsing("text"), xopen(path, "rb", threads=0) as file:
        start, large = file.read(200), len(file.read(TEXT_BYTES_AT_ONCE)) == TEXT_BYTES_AT_ONCE
    # UTF-16 cannot be cut at a line's end by its bytes, and comes only from spreadsheets, which are small.
    return large and b"\0" not in start and not geo.is_geo(start.decode("latin-1"))


def _text_blocks(path: Path) -> tuple[Table, Iterator[tuple[np.ndarray, pd.DataFrame]]]:
    """The first piece of the file gives the layout, and the others are read by it."""
    pieces = _pieces(path)
    text = next(pieces)
    preamble = gct.read_preamble(text) if gct.is_gct(text) else None
    body = preamble.body if preamble else text
    delimiter = find_delimiter(body.split("\n", 200)[:200])
    grid = parse_grid(body, 3 if preamble else 1, delimiter, keep_columns=True)
    table, layout = table_from_grid(
        grid, *((preamble.annotation_columns, preamble.first_row) if preamble else ())
    )
    first = counters.interpret(table, layout, path, text[:100])
    require(
        first.values.shape == table.values.shape,
        "is too large for the output of one sample, or for a table with one value to a row. Save it with a column for each sample.",
    )
    width, lines, rows = grid.width, text.count("\n"), grid.height - layout.first_row

    def blocks(lines: int, rows: int) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
        yield first.values, first.rows
        for piece in pieces:
            more = Grid.of(
                *parse_rows(squeezed(piece) if delimiter == " " else piece, delimiter, width, lines + 1)
            )
            more = more.subset(np.flatnonzero(more.filled().any(axis=1)), np.arange(width))
            lines, rows = lines + piece.count("\n"), rows + more.height
            if more.height:
                yield rows_of_values(more, layout, 0)
        if preamble:
            preamble.check(rows, len(first.columns))

    return first, blocks(lines, rows)
