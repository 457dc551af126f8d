"""Read an expression file of any format."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from unplait.errors import InputError, concerning, parsing, require
from unplait.io import annotated, counters, gct, geo, rds, recount3
from unplait.io.grid import grid_of_rows, parse_grid, read_grid, workbook_rows
from unplait.io.layout import table_from_grid
from unplait.io.probe_maps import probe_map_from_grid, probe_map_from_gtf
from unplait.io.results import checksum, read_record
from unplait.io.table import Table, labels, table_from_frame
from unplait.io.text import WORKBOOKS, existing, read_text, suffix

MAX_VALUES_IN_MEMORY = 1_000_000_000
_PARQUET = (".parquet", ".pq")


def prepared_files(folder: Path) -> list[Path]:
    """The expression that prepare or pseudobulk wrote in a folder, if any."""
    return [file for name in ("expression.tsv.gz", "expression.h5ad") if (file := folder / name).is_file()]


def expression_files(source: str | Path) -> list[Path]:
    """The file itself; the expression that prepare wrote in a folder; or the recount3 studies anywhere under one."""
    with concerning(source):
        path = existing(source)
        if not path.is_dir() or suffix(path) == ".zarr":
            return [path]
        prepared = prepared_files(path)
        found = prepared or sorted(
            file for file in path.rglob("*.gene_sums.*.gz") if recount3.SUMS.fullmatch(file.name)
        )
        require(
            found, "is a folder with no recount3 studies and no prepared expression. Name the files in it."
        )
    return found


def is_text(path: Path) -> bool:
    return suffix(path) not in (*annotated.CONTAINERS, *rds.R_FILES, *_PARQUET, *WORKBOOKS)


def read_table(path: str | Path, layer: str | None = None) -> Table:
    path = existing(path)
    if suffix(path) not in annotated.CONTAINERS:
        return recognise(read_plain(path, layer), path)
    table = annotated.open_container(path, layer)
    require(
        table.values.size <= MAX_VALUES_IN_MEMORY,
        f"has {table.values.size:,} values, and the limit is {MAX_VALUES_IN_MEMORY:,}, except for fit, project, prepare and summarise.",
    )
    require(table.values.size, "has no values.")
    values = table.values.T[:].T if annotated.is_stored_by_column(table.values) else table.values[:]
    return recognise(table.with_values(values), path)


def recognise(table: Table, path: Path) -> Table:
    """Add what the files beside this one say of it: recount3's metadata, or the scale and sheet that prepare wrote."""
    if table.scale == "coverage":
        return replace(table, columns=recount3.annotations(path, table.columns))
    record = read_record(path.parent) if path.name.startswith("expression.") else None
    if record and "scale" in record and record["outputs"].get(path.name) == checksum(path):
        table = replace(table, scale=record["scale"], record=record)
        if (
            "samples.tsv" in record["outputs"]
            and table.genes_in == "rows"
            and path.with_name("samples.tsv").is_file()
        ):
            grid = read_grid(path.with_name("samples.tsv"))
            sheet = labels(
                grid.column(0, 1),
                {name: grid.column(column, 1) for column, name in enumerate(grid.row(0)) if column},
            )
            return replace(table, columns=sheet[~sheet.index.duplicated()].reindex(table.columns.index))
    return table


def read_plain(path: Path, layer: str | None = None) -> Table:
    """Any format but the containers."""
    ending = suffix(path)
    if ending in rds.R_FILES:
        return rds.read_rds_table(path, layer)
    require(layer is None, rds.NO_LAYERS)
    if ending in _PARQUET:
        return table_from_frame(read_parquet(path), "rows")
    if ending in WORKBOOKS:
        if geo.is_geo((rows := workbook_rows(path))[0][0]):
            return geo.read_geo(geo.as_tab_separated(rows))
        return counters.interpret(*table_from_grid(grid_of_rows(rows)), path, "")
    text = read_text(path)
    if geo.is_geo(text):
        return geo.read_geo(text)
    if gct.is_gct(text):
        return gct.read_gct(text)
    if ending in (".gmt", ".cls") or text.startswith("Status\t"):
        what = {".gmt": "gene sets, for --prior", ".cls": "class labels, for --samples"}.get(
            ending, "featureCounts' summary"
        )
        raise InputError(f"holds {what}, and not expression values.")
    require(
        not text.startswith("rail_id\t"),
        "holds recount3's metadata, for --samples. The values are in the gene_sums file.",
    )
    return counters.interpret(*table_from_grid(parse_grid(text)), path, text[:100])


def read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    with parsing("Parquet"):
        file = pyarrow.parquet.ParquetFile(path)
        require(
            file.metadata.num_rows * file.metadata.num_columns <= MAX_VALUES_IN_MEMORY,
            f"has more than the limit of {MAX_VALUES_IN_MEMORY:,} values.",
        )
        return file.read().to_pandas()


def read_probe_map(path: str | Path) -> dict[str, str]:
    """From a GTF file, a GEO platform table, or a table of two columns."""
    with concerning(path):
        path = existing(path)
        if suffix(path) in (".gtf", ".gff", ".gff3"):
            mapping = probe_map_from_gtf(path)
        elif suffix(path) not in WORKBOOKS and geo.is_geo(text := read_text(path)):
            mapping = probe_map_from_grid(parse_grid(*geo.embedded_table(text, "platform"), "\t"))
        else:
            mapping = probe_map_from_grid(read_grid(path))
        require(
            mapping,
            "gives no genes. Expected a GTF file, a GEO platform table, or two columns: probe and gene.",
        )
    return mapping
