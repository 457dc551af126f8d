"""Sample sheets: reading one, and matching it to the samples."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from unplait.errors import InputError, concerning, count, listing, require
from unplait.io import gct, geo, rds
from unplait.io.annotated import CONTAINERS, open_container
from unplait.io.expression import read_parquet
from unplait.io.grid import Grid, grid_of_rows, parse_grid, workbook_rows
from unplait.io.numbers import NotANumber, classify, find_style, to_numbers
from unplait.io.table import labels
from unplait.io.text import MAX_SHEET_CELLS, WORKBOOKS, existing, read_text, suffix
from unplait.notes import note

type Sheet = pd.DataFrame | str | Path
# "None" and "-" are real levels, of a treatment or a marker.
_UNKNOWN = (
    r"(?i)unk(nown)?|missing|n\.?[adr]\.?|not (known|reported|recorded|available|determined|measured|done)"
)
_MOST_CODES = 4
_BLANK = (
    "",
    "NA",
    "N/A",
    "NAN",
    "NULL",
    "#N/A",
    "<NA>",
    "INF",
    "-INF",
    "INFINITY",
    "[NOT AVAILABLE]",
    "[NOT APPLICABLE]",
    "'--",
)
_RUN = re.compile(r"run|lane|(read|fastq|fq).?[12]?", re.I)


def read_samples(source: Sheet, samples: Sequence[str] | pd.Index | None = None) -> pd.DataFrame:
    """A sample sheet, indexed by sample id, with numbers as numbers and each label spelled one way.

    Given `samples`, the result has one row for each, in their order. Those missing from the sheet are named in a
    note, and their rows are empty.
    """
    if samples is not None:
        return match_sheet(source, pd.Index(samples))[0]
    with concerning(source):
        sheet = _opened(source, None)
        if isinstance(sheet.index, pd.RangeIndex) and not sheet.attrs.get("by_position"):
            sheet = sheet.set_index(sheet.columns[0])
        return _with_types(sheet)


def match_sheet(source: Sheet, samples: pd.Index) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each sample, and a mask of those that the sheet has."""
    with concerning(source):
        sheet = _opened(source, samples)
        if sheet.attrs.get("by_position"):
            require(
                len(sheet) == len(samples), f"has {len(sheet)} labels, but there are {len(samples)} samples."
            )
            note("Matched the CLS labels to the samples by position.")
            return _with_types(sheet.set_axis(samples)), np.ones(len(samples), bool)
        if not isinstance(sheet.index, pd.RangeIndex) and sheet.index.equals(samples):
            return _with_types(sheet), np.ones(len(samples), bool)
        sheet = _match(sheet, samples)
        return _with_types(sheet.reindex(samples)), samples.isin(sheet.index)


def _opened(source: Sheet, samples: pd.Index | None) -> pd.DataFrame:
    if not isinstance(source, pd.DataFrame):
        sheet = _read(existing(source))
        return _with_distinct_titles(sheet if samples is None else _upright(sheet, samples))
    repeated = source.columns[source.columns.duplicated()]
    require(
        repeated.empty, f"the sample sheet has more than one column called {listing(repeated)}. Rename one."
    )
    return source


def _with_types(sheet: pd.DataFrame) -> pd.DataFrame:
    typed = pd.DataFrame({str(name): _typed(column) for name, column in sheet.items()}, index=sheet.index)
    typed.attrs = (
        {"by_position": True} if sheet.attrs.get("by_position") and sheet.index.dtype.kind == "i" else {}
    )
    return typed.rename_axis("sample")


def _read(path: Path) -> pd.DataFrame:
    ending = suffix(path)
    if ending in CONTAINERS:
        table = open_container(path, None)
        return table.rows if table.genes_in == "columns" else table.columns
    if ending in rds.R_FILES:
        return rds.read_r_sheet(path)
    if ending == ".parquet":
        return read_parquet(path)
    if ending in WORKBOOKS:
        if geo.is_geo((rows := workbook_rows(path))[0][0]):
            return geo.geo_sheet(geo.as_tab_separated(rows))
        return frame_from_grid(grid_of_rows(rows))
    # A GEO file brings its values along.
    text = read_text(path, None if ending == ".soft" or "series_matrix" in path.name else MAX_SHEET_CELLS)
    if ending == ".cls":
        sheet = gct.read_cls(text)
        sheet.attrs["by_position"] = True
        return sheet
    return geo.geo_sheet(text) if geo.is_geo(text) else frame_from_grid(parse_grid(text))


def _upright(sheet: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """A sheet whose header holds samples' ids is on its side, or has no header."""
    named = sheet.columns.isin(samples)
    if not named.any() or not isinstance(sheet.index, pd.RangeIndex) or sheet.attrs:
        return sheet
    below = sheet.isin(set(samples)).sum().to_numpy()
    if named.sum() > max(1, below.max()):
        note("The sample sheet has its samples in columns, so it was turned.")
        return sheet.set_index(sheet.columns[0]).T
    if not (named[ids := below.argmax()] and below[ids]):
        return sheet
    others = "group" if len(named) == 2 else "column {}"
    titles = ["sample" if column == ids else others.format(column + 1) for column in range(len(named))]
    note(f"The sample sheet has no header, so its columns were called {listing(titles)}.")
    return pd.DataFrame([list(sheet.columns), *sheet.to_numpy().tolist()], columns=titles, dtype=object)


def _with_distinct_titles(sheet: pd.DataFrame) -> pd.DataFrame:
    """All the columns of one name are numbered, so that none is used by mistake for another."""
    repeated = sheet.columns.duplicated(keep=False)
    if not repeated.any():
        return sheet
    note(
        f"Numbered the sample sheet's columns that share a name: {listing(sheet.columns[repeated].unique())}."
    )
    return sheet.set_axis(
        [f"{title} ({at + 1})" if repeated[at] else title for at, title in enumerate(sheet.columns)], axis=1
    )


def _without_runs(sheet: pd.DataFrame) -> pd.DataFrame:
    """The sheets of SRA and nf-core have a row for each run of a sample. What differs between runs is left out."""
    if sheet.index.is_unique:
        return sheet
    differs = (sheet.groupby(level=0).nunique(dropna=False) > 1).any()
    if not any(_RUN.fullmatch(str(title)) for title in sheet.columns[differs]):
        return sheet
    note(
        f"Left out the columns that differ between the runs of one sample: {listing(sheet.columns[differs], 20)}."
    )
    return sheet.loc[:, ~differs]


def _has_banner(grid: Grid) -> bool:
    """Whether headings that each span several columns stand over the real header."""
    # cBioPortal's last comment gives each column a number.
    first = grid.row(0)
    if grid.height < 3 or not ("" in first[1:] or re.fullmatch(r"#\d+", "".join(first))):
        return False
    second = grid.row(1)
    comes_again = any(cell in grid.column(column, 2) for column, cell in enumerate(second))
    return all(second) and not comes_again and not classify(grid.block([1], range(grid.width)))[0].any()


def frame_from_grid(grid: Grid) -> pd.DataFrame:
    """The cells as text, under their header."""
    top = int(_has_banner(grid))
    header = [name or f"column {column + 1}" for column, name in enumerate(grid.row(top))]
    cells = np.array([grid.column(column, top + 1) for column in range(grid.width)], dtype=object).T
    return pd.DataFrame(cells, columns=header, dtype=object)


def _loose(ids: pd.Index) -> pd.Index:
    """Ids without the differences that R, featureCounts and spreadsheets introduce."""
    folded = (
        ids.str.casefold()
        .str.replace(r"^.*/|\.bam$", "", regex=True)
        .str.replace(r"[\s._-]+", ".", regex=True)
    )
    return folded.str.replace(r"^x?0*(?=\d)", "", regex=True)


def _positions(ids: pd.Index, samples: pd.Index) -> pd.Series:
    """For each row of the sheet, the position of its sample, or -1."""
    found = samples.get_indexer(ids)
    loose = _loose(samples)
    spare = np.flatnonzero(~loose.duplicated(keep=False) & ~np.isin(np.arange(len(samples)), found))
    if len(spare):
        found[found < 0] = np.append(spare, -1)[loose[spare].get_indexer(_loose(ids[found < 0]))]
    return pd.Series(found)


def _match(sheet: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    names = labels(samples).index
    candidates = {} if isinstance(sheet.index, pd.RangeIndex) else {None: sheet.index}
    best, rows, matched = None, pd.Series([], dtype=int), 0
    for name, ids in (candidates | dict(sheet.items())).items():
        found = _positions(labels(ids).index, names)
        if (number := found[found >= 0].nunique()) > matched:
            best, rows, matched = name, found[found >= 0], number
        if matched == len(samples):
            break
    if not matched:
        first = sheet.index if candidates or sheet.empty else sheet.iloc[:, 0]
        raise InputError(
            f"no column of the sample sheet holds the sample ids. The samples are {listing(samples, 4)}; "
            f"the sheet starts {listing(first, 4)}."
        )
    kept = (
        sheet.iloc[rows.index].drop(columns=[] if best is None else [best]).set_axis(samples[rows.to_numpy()])
    )
    kept = _without_runs(kept)
    kept = kept[~kept.reset_index(allow_duplicates=True).duplicated().to_numpy()]
    repeated = kept.index[kept.index.duplicated()].unique()
    require(
        repeated.empty,
        f"the sample sheet has different rows for the same sample: {listing(repeated)}. Keep one for each.",
    )
    if len(absent := samples.difference(kept.index, sort=False)):
        note(f"The sample sheet lacks {count(len(absent), 'sample')}: {listing(absent, 20)}.")
    if len(sheet) > len(rows):
        note(
            f"Passed over {count(len(sheet) - len(rows), 'row')} of the sample sheet with no sample in the data."
        )
    return kept


def label_key(label: str) -> str:
    """Labels that differ in case or spaces are one, but for genotypes such as AA, Aa and aa."""
    key = label.casefold().replace(" ", "")
    return label if len(key) == 2 and key[0] == key[1] else key


def _typed(column: pd.Series) -> pd.Series:
    if pd.api.types.is_bool_dtype(column):
        return column.astype(str).astype(object)
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    codes, distinct = pd.factorize(column.astype(object))
    text = pd.Series(
        [" ".join(unicodedata.normalize("NFKC", cell).split()) for cell in labels(distinct).index],
        dtype=object,
    )
    text = text.mask(text.str.upper().isin(_BLANK)) if len(text) else text
    cells = pa.array(text.fillna("").to_numpy(), pa.string())
    # 001 is an id, and a categorical column was made one on purpose.
    if not isinstance(column.dtype, pd.CategoricalDtype) and not any(
        cell[:1] == "0" and cell[1:2].isdigit() for cell in text.dropna()
    ):
        numbers, words = classify(cells)
        # Among ages, "unknown" is a blank. Beside a few codes, it may be a group of its own.
        unknown = words & text.str.fullmatch(_UNKNOWN, na=False).to_numpy(bool)
        if numbers.sum() > _MOST_CODES and unknown.any() and not (words & ~unknown).any():
            note(f"In column {column.name!r}, read {listing(text[unknown])} as blank.")
            cells, words = pa.array(text.mask(unknown).fillna("").to_numpy(), pa.string()), words & ~unknown
        if numbers.any() and not words.any():
            try:
                return pd.Series(np.append(to_numbers(cells, find_style(cells)), np.nan)[codes], column.index)
            except NotANumber, InputError:
                pass  # dates and the like
    uses, spellings = np.bincount(codes[codes >= 0], minlength=len(text)), text.to_list()
    commonest: dict[str, str] = {}
    for _, cell in sorted(
        (-used, cell) for used, cell in zip(uses.tolist(), spellings, strict=True) if isinstance(cell, str)
    ):
        commonest.setdefault(label_key(cell), cell)
    unified = text.map(lambda cell: commonest[label_key(cell)], na_action="ignore")
    if changed := sorted(
        {f"{old} as {new}" for old, new in zip(text.dropna(), unified.dropna(), strict=True) if old != new}
    ):
        note(f"In column {column.name!r}, read {listing(changed)}.")
    typed = pd.Series(np.append(unified.to_numpy(object), np.nan)[codes], column.index, dtype=object)
    if isinstance(column.dtype, pd.CategoricalDtype) and _was_put_in_order(column.cat.categories):
        places = column.cat.categories.get_indexer(distinct)
        return typed.astype(pd.CategoricalDtype(unified.iloc[np.argsort(places)].dropna().unique()))
    return typed


def _was_put_in_order(levels: pd.Index) -> bool:
    """R, pandas and AnnData sort a factor's levels unless they are told an order, and a sorted one says nothing."""
    names = [str(level) for level in levels]

    def numbered(name: str) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)

    return all(names != sorted(names, key=key) for key in (str, str.casefold, numbered))


def sheet_column(sheet: pd.DataFrame, name: str, *, complete: bool = True) -> pd.Series:
    """A column, by its name in any letter case. If complete, every sample must have a value."""
    require(len(sheet.columns), f"column {name!r} needs a sample sheet. Give one with --samples.")
    found = (
        [name] if name in sheet else [title for title in sheet if title.casefold() == name.strip().casefold()]
    )
    require(
        len(found) == 1,
        f"the sample sheet has no column {name!r}. Its columns are: {listing(sheet.columns, 20)}.",
    )
    column = sheet[found[0]]
    if complete and column.isna().any():
        raise InputError(
            f"column {found[0]!r} of the sample sheet has no value for {listing(column.index[column.isna()], 20)}. "
            "Fill it in, or leave those samples out."
        )
    return column


def level_name(value: object) -> str:
    """A label as text: 1, and not 1.0."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def sheet_ids(source: Sheet) -> set[str]:
    """Everything in a sheet that could be a sample's id."""
    with concerning(None if isinstance(source, pd.DataFrame) else source):
        sheet = source if isinstance(source, pd.DataFrame) else _read(existing(source))
    columns = [] if isinstance(sheet.index, pd.RangeIndex) else [sheet.index]
    columns += [
        column
        for _, column in sheet.items()
        if column.nunique() > len(column) / 2 and column.dtype.kind != "f"
    ]
    return {name for column in columns for name in labels(column).index}
