"""The worksheets that lie beside the table in a workbook."""

from pathlib import Path

import pandas as pd

from unplait.errors import parsing
from unplait.io.text import WORKBOOKS, suffix


def small_worksheets(path: Path, samples: int) -> dict[str, pd.DataFrame]:
    """As text, those about the size of a sheet for this many samples. A file of one table has none."""
    if suffix(path) not in WORKBOOKS:
        return {}
    most = 3 * samples + 20
    with parsing("a workbook"), pd.ExcelFile(path, engine="calamine") as workbook:
        names = workbook.sheet_names if len(workbook.sheet_names) > 1 else []
        sheets = {
            str(name): workbook.parse(name, dtype=str, nrows=most, keep_default_na=False) for name in names
        }
    return {name: sheet for name, sheet in sheets.items() if 0 < len(sheet) < most}
