"""AnnData, in memory or saved as h5ad or Zarr, and ARCHS4's HDF5."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unplait.errors import parsing, require
from unplait.io.hdf5 import writing_h5ad
from unplait.io.lazy import Rows, Stored, as_matrix, element, opened
from unplait.io.stamps import file_stamp
from unplait.io.table import Table, labels
from unplait.io.text import existing, suffix

CONTAINERS = (".h5ad", ".zarr", ".h5", ".hdf5")
_ARCHS4_COLUMNS = {
    "series_id": "study",
    "title": "title",
    "source_name_ch1": "source_name",
    "characteristics_ch1": "characteristics",
    "singlecellprobability": "single_cell_probability",
}


def is_anndata(data: object) -> bool:
    return hasattr(data, "obs") and hasattr(data, "var_names")


def _labelled(frame: pd.DataFrame) -> pd.DataFrame:
    return labels(frame.index, dict(frame.items()))


def _check_layer(layer: str | None, layers: list[str], has_x: bool) -> None:
    require(layer is None or layer in layers, f"has no layer {layer!r}. Its layers are: {layers}.")
    require(layer or has_x, f"has no X. Name one of its layers with --layer: {layers}.")


def table_from_anndata(data: Any, layer: str | None = None) -> Table:
    _check_layer(layer, list(filter(None, data.layers)), data.X is not None)
    values = (data.layers[layer] if layer else data.X)[:]
    return Table(
        values.toarray() if sparse.issparse(values) else np.asarray(values),
        _labelled(data.obs),
        _labelled(data.var),
        "columns",
    )


def open_container(path: Path, layer: str | None, origin: str | None = None) -> Table:
    """A table whose values are still on disk."""
    stamp = file_stamp(path, deep=False)
    with parsing("AnnData or ARCHS4's HDF5"), opened(path, stamp) as root:
        if "data" in root and "meta" in root:
            key, table = "data/expression", _archs4(root)
        else:
            require("obs" in root and "var" in root, "is neither AnnData nor ARCHS4's HDF5. Save it as h5ad.")
            uns = root.get("uns", {})
            require(
                not ("format" in uns and "format_version" in uns),
                "is a model, reference or summary that unplait saved, and not expression. Check the order of the arguments.",
            )
            _check_layer(layer, list(root.get("layers", ())), "X" in root)
            key = f"layers/{layer}" if layer else "X"
            about: dict[str, Any] = {
                "genes_in": "columns",
                **(element(uns["converted"]) if "converted" in uns else {}),
            }
            table = Table(None, _labelled(element(root["obs"])), _labelled(element(root["var"])), **about)
        shape = tuple(map(int, as_matrix(root[key]).shape))
    require(
        shape == (len(table.rows), len(table.columns)),
        f"is damaged: its matrix is {shape}, with {len(table.rows):,} and {len(table.columns):,} labels.",
    )
    stored = Stored(path.absolute(), key, (shape[0], shape[1]), origin or str(path), stamp)
    return table.with_values(Rows.of(stored))


def container_size(path: Path) -> float:
    with parsing("AnnData or ARCHS4's HDF5"), opened(path) as root:
        keys = [
            "X",
            "data/expression",
            *(f"layers/{name}" for name in (root.get("layers", ()))),
        ]
        element = next((root[key] for key in keys if key in root), None)
        return (
            0
            if element is None
            else float(
                np.prod(element.shape if hasattr(element, "shape") else element.attrs["shape"], dtype=float)
            )
        )


def _archs4(root: Any) -> Table:
    """Genes × samples of estimated counts. Releases differ in what they call the symbols."""
    genes, samples = root["meta/genes"], root["meta/samples"]
    symbols = next(name for name in ("symbol", "gene_symbol", "genes") if name in genes)
    annotations = {ours: samples[theirs][:] for theirs, ours in _ARCHS4_COLUMNS.items() if theirs in samples}
    annotations = {
        name: column if column.dtype.kind == "f" else labels(column).index
        for name, column in annotations.items()
    }
    return Table(
        None,
        labels(genes[symbols][:]),
        labels(samples["geo_accession"][:], annotations),
        certain=True,
        scale="counts",
    )


def is_stored_by_column(values: Rows) -> bool:
    """Whether it is a sparse matrix whose rows, as they will be read, are scattered over the whole file."""
    stored = values.pieces[0].stored
    with opened(stored.path, stored.stamp) as root:
        return bool(
            root[stored.key].attrs.get("encoding-type")
            == ("csr_matrix" if stored.transposed else "csc_matrix")
        )


def observations(path: Path) -> pd.DataFrame:
    require(suffix(path) == ".h5ad", "is not an h5ad file. Save the AnnData as one.")
    with parsing("AnnData"), opened(existing(path)) as root:
        return element(root["obs"])


def copy_with_table(source: Path, target: Path, key: str, table: pd.DataFrame) -> None:
    """Copy an h5ad file, whose values are never loaded, and add a table to the copy's obsm."""
    from anndata.io import write_elem

    require(re.fullmatch(r"\w+", key), "--key may have only letters, digits and underscores.")
    with opened(source) as root:
        require(f"obsm/{key}" not in root, f"already has obsm[{key!r}]. Choose another with --key.")
    shutil.copyfile(source, target)
    with writing_h5ad(target, "r+") as file:
        if "obsm" not in file:
            write_elem(file, "obsm", {})
        write_elem(file["obsm"], key, table.rename(columns=lambda name: name.replace("/", "|")))


def write_container(
    path: Path, blocks: Iterable[tuple[np.ndarray, pd.DataFrame]], columns: pd.DataFrame, uns: dict[str, Any]
) -> None:
    """Write an h5ad file from blocks of rows, each with its labels."""
    from anndata.io import write_elem

    def storable(frame: pd.DataFrame) -> pd.DataFrame:
        parts = {
            str(name).replace("/", "|") or "unnamed": column
            if column.dtype.kind in "fi"
            else column.astype(object).where(column.notna(), "").astype(str).astype(object)
            for name, column in frame.items()
        }
        return pd.DataFrame(parts, frame.index.astype(object).rename(None))

    with writing_h5ad(path) as file:
        width = len(columns)
        rows: list[pd.DataFrame] = []
        for values, labelled in blocks:
            if not rows:
                # Our own output is read by rows. A converted file may be read by columns too, which square chunks allow.
                chunks = (min(len(values), 128), min(width, 256)) if uns else (min(len(values), 32), width)
                matrix = file.create_dataset(
                    "X", (0, width), np.float32, maxshape=(None, width), chunks=chunks
                )
                matrix.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
            matrix.resize(len(matrix) + len(values), axis=0)
            matrix[-len(values) :] = values
            rows.append(labelled)
        for name, part in (("obs", storable(pd.concat(rows))), ("var", storable(columns)), ("uns", uns)):
            write_elem(file, name, part)
