"""GEO's series matrix and SOFT files."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from unplait.errors import InputError, listing, require
from unplait.genes import OTHER
from unplait.io.grid import parse_grid, split_line
from unplait.io.layout import table_from_grid
from unplait.io.probe_maps import probe_map_from_grid
from unplait.io.table import Table, labels

_TAXA = {"Homo sapiens": "human", "Mus musculus": "mouse"}


def is_geo(text: str) -> bool:
    return bool(
        re.match(r'\s*"?(!Series_|!Sample_|\^(DATABASE|DATASET|SERIES|SAMPLE|PLATFORM|Annotation))', text)
    )


def as_tab_separated(rows: Iterable[list[str]]) -> str:
    return "\n".join("\t".join(re.sub(r'[\t\n"]', " ", cell) for cell in row) for row in rows) + "\n"


def _as_downloaded(text: str) -> str:
    """A series matrix that a spreadsheet saved again has quotes around its marks, or commas between its cells."""
    found = re.search(r'!series_matrix_table_begin("?).*\n[^\t,;\n]*([\t,;])', text)
    if not found or found.groups() == ("", "\t"):
        return text
    return as_tab_separated(split_line(line, found[2]) for line in text.split("\n"))


def read_geo(text: str) -> Table:
    text = _as_downloaded(text)
    if re.search(r"^!series_matrix_table_begin", text, re.M):
        table = _first_table(text, "series_matrix", series_matrix_sheet(text))
    elif "!dataset_table_begin" in text:
        table = _first_table(text, "dataset", _dataset_sheet(text))
    else:
        table = _family(text)
    platforms = sorted(
        set(
            re.findall(r"^!(?:Series_platform_id|Sample_platform_id|dataset_platform)\W+(GPL\d+)", text, re.M)
        )
    )
    organisms = set(
        re.findall(r'^!(?:Sample_organism_ch1|dataset_sample_organism)\W+([^"\t\n]+)', text, re.M)
    )
    species = _TAXA.get(organisms.pop().strip(), OTHER) if len(organisms) == 1 else None
    return replace(table, platform=" and ".join(platforms) or "unknown", species=species, certain=True)


def embedded_table(text: str, kind: str) -> tuple[str, int]:
    """The lines between a table's begin and end marks, and the number of the first."""
    begin = re.search(rf"^!{kind}_table_begin.*\n", text, re.M)
    if not begin:
        return "", 0
    end = text.find(f"!{kind}_table_end", begin.end())
    require(end >= 0, "ends inside its table, so it is cut short. Download it again.")
    return text[begin.end() : end], text.count("\n", 0, begin.end()) + 1


def _no_values(text: str) -> InputError:
    files = re.findall(r"^!Series_supplementary_file\W+\S*/([^\s\"/]+)", text, re.M)
    return InputError(
        "this GEO file has an empty table, as is usual for sequencing. The values are in the series' supplementary "
        f"files{f' ({listing(files)})' if files else ''}: give one of those, with this file as --samples."
    )


def _first_table(text: str, kind: str, sheet: pd.DataFrame) -> Table:
    body, line = embedded_table(text, kind)
    if body.strip().count("\n") < 1:
        raise _no_values(text)
    grid = parse_grid(body, line, "\t")
    others = [column for column, name in enumerate(grid.row(0)) if not name.startswith("GSM")]
    table, _ = table_from_grid(grid, others if len(others) < grid.width else ())
    return replace(table, columns=sheet.reindex(table.columns.index))


def _described(fields: Iterable[tuple[str, str]]) -> dict[str, str]:
    """One sample's title, source and characteristics."""
    described = {}
    for key, value in fields:
        if key.startswith("characteristics") and ":" in value:
            key, value = value.split(":", 1)
        elif key not in ("title", "source_name_ch1", "characteristics_ch1"):
            continue
        if value.strip():
            described[key.strip().removesuffix("_ch1")] = value.strip()
    return described


def series_matrix_sheet(text: str) -> pd.DataFrame:
    rows = [split_line(line, "\t") for line in re.findall(r"^!Sample_(.*)", text, re.M)]
    samples = next((list(filter(None, row[1:])) for row in rows if row[0] == "geo_accession"), [])
    require(
        len(set(samples)) == len(samples),
        "its line !Sample_geo_accession names a sample twice. Download it again.",
    )
    described = [
        _described((row[0], row[column]) for row in rows if len(row) > column)
        for column in range(1, len(samples) + 1)
    ]
    return pd.DataFrame(described, index=labels(samples).index)


def _dataset_sheet(text: str) -> pd.DataFrame:
    sheet: dict[str, dict[str, str]] = defaultdict(dict)
    for subset in text.split("!dataset_table_begin")[0].split("^SUBSET")[1:]:
        fields = dict(re.findall(r"^!subset_(\w+) = (.*)", subset, re.M))
        for sample in fields.get("sample_id", "").split(","):
            sheet[fields.get("type", "subset")][sample.strip()] = fields.get("description", "")
    return pd.DataFrame(sheet)


def _family(text: str) -> Table:
    """A series' SOFT file: a table for the platform, and one for each sample."""
    platform, *samples = re.split(r"^\^SAMPLE = ", text, flags=re.M)
    values, sheet = {}, {}
    for sample in samples:
        body, line = embedded_table(sample, "sample")
        if body.strip().count("\n") >= 1:
            name, grid = sample.split("\n", 1)[0].strip(), parse_grid(body, line, "\t")
            table, _ = table_from_grid(
                grid, [column for column, title in enumerate(grid.row(0)) if title != "VALUE"]
            )
            require(name not in values, f"has two samples called {name}. Download it again.")
            values[name] = pd.Series(table.values[:, 0], table.rows.index)
            if not table.rows.index.is_unique:
                values[name] = values[name].groupby(level=0, sort=False).mean()
            sheet[name] = _described(re.findall(r"^!Sample_(\w+) = (.*)", sample, re.M))
    if not values:
        raise _no_values(text)
    require(
        platform.count("^PLATFORM") <= 1,
        "holds several platforms. Give the series matrix file of each instead.",
    )
    frame = pd.DataFrame(values)
    body, line = embedded_table(platform, "platform")
    probe_map = probe_map_from_grid(parse_grid(body, line, "\t")) if body.strip() else {}
    return Table(frame.to_numpy(), labels(frame.index), pd.DataFrame(sheet).T, probe_map=probe_map)


def geo_sheet(text: str) -> pd.DataFrame:
    if "!series_matrix_table_begin" in text:
        return series_matrix_sheet(_as_downloaded(text))
    return read_geo(text).columns
