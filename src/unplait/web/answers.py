"""Tables and figures as HTTP answers. Every table is searched, sorted, paged and downloaded the same way."""

import io
import json
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import numpy as np
import pandas as pd
from fastapi import Depends, Query, Response

from unplait.io.tsv import write_table

MOST_COLUMNS = 40
# A file is shown, if at all, as a page of no origin, which can neither reach the app nor load anything.
INERT = {
    "Content-Security-Policy": "sandbox allow-scripts; default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
}
drawing = threading.RLock()  # matplotlib's style is global


@dataclass
class Window:
    q: str = ""
    sort: str | None = None
    descending: bool = False
    offset: Annotated[int, Query(ge=0)] = 0
    limit: Annotated[int, Query(ge=1, le=500)] = 25
    download: bool = False


@dataclass
class Picture:
    format: Literal["svg", "png"] = "svg"
    download: bool = False


TheWindow = Annotated[Window, Depends()]
ThePicture = Annotated[Picture, Depends()]


def attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name.replace('/', '-'), safe='')}"}


def written(name: str, write: Callable[[Path], Any]) -> Response:
    """A download of what one of the library's writers puts in a file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"download{Path(name).suffix}"
        write(path)
        return Response(path.read_bytes(), media_type="application/octet-stream", headers=attachment(name))


def matching(table: pd.DataFrame, query: str, more: pd.Series | None = None) -> pd.DataFrame:
    """The rows that have every word in some column of text, or in `more`."""
    for word in query.split():
        texts = [column for _, column in table.items() if not pd.api.types.is_numeric_dtype(column)]
        found = np.zeros(len(table), bool)
        for text in [*texts, *([] if more is None else [more[table.index]])]:
            codes, distinct = pd.factorize(text)
            found |= np.append(distinct.astype(str).str.contains(word, case=False, regex=False), False)[codes]
        table = table[found]
    return table


def table_answer(
    table: pd.DataFrame,
    window: Window,
    name: str,
    *,
    more: pd.Series | None = None,
    detail: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows,
) -> Response:
    """`more` is text to search beside the cells. `detail` adds columns that cost too much to find for every row."""
    sortable = list(map(str, table.columns))
    table = matching(table, window.q, more)
    order = np.arange(len(table))
    if window.sort in sortable:
        column = table.iloc[:, sortable.index(window.sort)].reset_index(drop=True)
        order = column.sort_values(
            ascending=not window.descending, kind="stable", key=_natural
        ).index.to_numpy()
    if window.download:
        return written(
            f"{name}.tsv", lambda path: write_table(detail(table.iloc[order]).reset_index(drop=True), path)
        )
    page = detail(table.iloc[order[window.offset : window.offset + window.limit]])
    shown = page.iloc[:, :MOST_COLUMNS]
    content = {
        "columns": [
            {"name": str(title), "numeric": kind.kind in "fiu", "sortable": str(title) in sortable}
            for title, kind in shown.dtypes.items()
        ],
        "rows": [[_plain(cell) for cell in row] for row in shown.itertuples(index=False)],
        "total": len(table),
        "width": page.shape[1],
    }
    return Response(json.dumps(content), media_type="application/json")


def _natural(column: pd.Series) -> pd.Series:
    """LV2 before LV10."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    codes, distinct = pd.factorize(column.mask(column == ""))
    keys = (
        distinct.astype(str).str.casefold().str.replace(r"\d+", lambda found: found[0].zfill(12), regex=True)
    )
    return pd.Series(np.append(keys.argsort().argsort(), np.nan)[codes])


def _plain(cell: Any) -> Any:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if pd.isna(cell):
        return None
    return cell if isinstance(cell, int) or (isinstance(cell, float) and np.isfinite(cell)) else str(cell)


def figure_answer(draw: Callable[[], Any], picture: Picture, name: str) -> Response:
    headers = INERT | (attachment(f"{name}.{picture.format}") if picture.download else {})
    with drawing:
        figure = draw()
        if picture.format == "svg":
            svg = figure._repr_svg_().replace("'DejaVu Sans'", "Arial, Helvetica")
            return Response(svg, media_type="image/svg+xml", headers=headers)
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=300)
    return Response(image.getvalue(), media_type="image/png", headers=headers)
