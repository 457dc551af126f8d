"""Write tables as an Excel workbook in which names stay text: never dates, numbers, links or formulas."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from unplait.errors import require
from unplait.io.results import whole_file

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384


def write_sheets(tables: Mapping[str, pd.DataFrame], path: str | Path) -> None:
    """A sheet for each table. A named index becomes the first column."""
    import xlsxwriter

    for name, table in tables.items():
        require(
            len(table) < MOST_ROWS and table.shape[1] < MOST_COLUMNS,
            f"the sheet {name!r} would have {len(table):,} rows and {table.shape[1]:,} columns, more than Excel takes. Use the TSV files.",
        )
    with whole_file(Path(path)) as partial, xlsxwriter.Workbook(partial, {"constant_memory": True}) as book:
        # The text format also keeps Excel from converting a name when its cell is edited.
        text, heading = (
            book.add_format({"num_format": "@"}),
            book.add_format({"num_format": "@", "bold": True}),
        )
        for name, table in tables.items():
            table = table.reset_index(allow_duplicates=True) if table.index.name else table
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 1)
            sheet.set_column(0, table.shape[1] - 1, 14)
            for column, title in enumerate(table.columns):
                sheet.write_string(0, column, str(title), heading)
            numeric = [dtype.kind in "fiu" for dtype in table.dtypes]
            for row, cells in enumerate(table.to_numpy(object).tolist(), 1):
                for column, cell in enumerate(cells):
                    if cell is None or cell != cell:
                        continue
                    if numeric[column]:
                        sheet.write_number(row, column, cell)
                    else:
                        sheet.write_string(row, column, str(cell), text)
