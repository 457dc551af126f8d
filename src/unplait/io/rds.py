"""R's RDS and RData files. They are parsed, never run."""

import io
import warnings
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.errors import InputError, listing, parsing, require
from unplait.io import bioconductor
from unplait.io.rds_subset import copy_without_large_extras
from unplait.io.table import Table, labels, table_from_frame
from unplait.io.text import MAX_TEXT_BYTES, read_bytes, suffix

R_FILES = (".rds", ".rda", ".rdata")
NO_LAYERS = "has no layers: --layer is for AnnData and Bioconductor containers."


class Slots(dict[str, Any]):
    """What is read of an S4 object."""


def read_r_object(path: Path) -> Any:
    import rdata

    with parsing("an R file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # rdata warns of each R class that it leaves as a plain list
        content = read_bytes(
            path,
            f"is past the limit of {MAX_TEXT_BYTES >> 20:,} MB, unpacked, for an R file. Save it as h5ad.",
        )
        parsed = rdata.parser.parse_data(content, extension=".rds" if suffix(path) == ".rds" else ".rda")
        if suffix(path) != ".rds":
            objects = dict(_pairs(parsed.object))
            require(
                len(objects) == 1,
                f"holds several objects ({listing(objects)}). Save the one that you mean with saveRDS().",
            )
            parsed = replace(parsed, object=next(iter(objects.values())))
        if parsed.object.info.type is not rdata.parser.RObjectType.S4:
            return rdata.conversion.convert(parsed)
        return Slots(
            (name, rdata.conversion.convert(replace(parsed, object=slot)))
            for name, slot in _pairs(parsed.object.attributes)
            if name in bioconductor.SLOTS
        )


def _pairs(pairs: Any) -> Iterator[tuple[str, Any]]:
    """The names and unconverted values of an R pairlist."""
    while pairs.value is not None:
        yield (pairs.tag.referenced_object or pairs.tag).value.value.decode(), pairs.value[0]
        pairs = pairs.value[1]


def r_frame(matrix: Any) -> pd.DataFrame:
    """An R matrix or data frame. Without dimnames, the axes are numbered."""
    if isinstance(matrix, pd.DataFrame):
        return matrix
    return matrix.to_pandas() if hasattr(matrix, "to_pandas") else pd.DataFrame(matrix)


def read_r_sheet(path: Path) -> pd.DataFrame:
    content = read_r_object(path)
    return _table(content, None).columns if isinstance(content, dict) else r_frame(content)


def read_rds_table(path: Path, layer: str | None = None) -> Table:
    return _table(read_r_object(path), layer)


def _table(content: Any, layer: str | None) -> Table:
    if isinstance(content, Slots):
        with parsing("a Bioconductor container"):
            return bioconductor.table_from_slots(content, layer)
    require(layer is None, NO_LAYERS)
    sheet = None
    if isinstance(content, dict):  # edgeR's DGEList, limma's EList, or tximport's list
        sheet = content.get("samples", content.get("targets"))
        content = next((content[name] for name in ("counts", "E") if name in content), None)
    if not isinstance(content, pd.DataFrame) and not (
        hasattr(content, "to_pandas") and np.ndim(content) == 2
    ):
        raise InputError(
            "holds no matrix with gene and sample names, data frame, DGEList or Bioconductor container. "
            'In R, save the values alone: saveRDS(as.matrix(assay(x)), "expression.rds").'
        )
    table = table_from_frame(r_frame(content), "rows")
    if isinstance(sheet, pd.DataFrame) and len(sheet) == len(table.columns):
        table = replace(table, columns=labels(table.columns.index, dict(sheet.items())))
    return table


def read_r_list(path: Path, wanted: Collection[str]) -> dict[str, Any]:
    """Some elements of a saved list, without taking memory for the large ones among the others."""
    import rdata

    with parsing("an R list"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        slim = io.BytesIO()
        copy_without_large_extras(path, slim, wanted)
        parsed = rdata.parser.parse_data(slim.getvalue(), extension=".rds")
        slim.close()
        names = [
            str(name)
            for name in rdata.conversion.convert_attrs(parsed.object, rdata.conversion.convert)["names"]
        ]
        elements = zip(names, parsed.object.value, strict=True)
        return {name: rdata.conversion.convert(element) for name, element in elements if name in wanted}
