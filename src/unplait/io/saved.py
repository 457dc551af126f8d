"""Saved objects: ordinary h5ad files that carry a kind and a format version, and no pickle."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.errors import concerning, parsing, require
from unplait.io.hdf5 import writing_h5ad
from unplait.io.results import whole_file
from unplait.io.text import existing, suffix

_MAPPINGS = ("obsm", "varm", "obsp", "varp", "layers", "uns")
_TIGHTEST_PACKING = 1100  # gzip reaches 1,032


def plain_index(names: Any, name: str | None = None) -> pd.Index:
    return pd.Index(np.asarray(names, dtype=object), dtype=object, name=name)


def write_saved(path: str | Path, kind: str, version: int, *, compress: bool = True, **parts: Any) -> None:
    """`parts` are the arguments of AnnData."""
    import anndata

    data = anndata.AnnData(**parts)
    data.uns.update(format=f"unplait {kind}", format_version=version)
    # Compression also gives every block a checksum, so damage does not go unseen.
    compression: dict[str, Any] = {"compression": "gzip", "compression_opts": 1} if compress else {}
    with whole_file(Path(path)) as partial, writing_h5ad(partial) as file:
        elements = {"X": data.X, "obs": data.obs, "var": data.var}
        # Newer releases of anndata list X among the layers, under None.
        elements |= {
            name: {key: part for key, part in getattr(data, name).items() if key} for name in _MAPPINGS
        }
        for name, element in elements.items():
            if element is not None:
                anndata.io.write_elem(file, name, element, dataset_kwargs=compression)


def saved_kind(path: Path) -> str | None:
    """What unplait saved in this file, if it did."""
    import h5py

    with parsing("an h5ad file"), h5py.File(path, "r") as file:
        name = file["uns/format"].asstr()[()] if "uns/format" in file and "uns/format_version" in file else ""
    return name.removeprefix("unplait ") if name.startswith("unplait ") else None


@contextmanager
def reading_saved(path: str | Path, kind: str, version: int) -> Iterator[Any]:
    """Yield the file as AnnData. A folder stands for the file of this kind in it."""
    import anndata
    import h5py

    with concerning(path), parsing(f"an unplait {kind}"):
        path = existing(path)
        if path.is_dir():
            path = path / f"{kind}.h5ad"
            require(path.exists(), f"has no {path.name}.")
        found = (
            None if suffix(path) in (".tsv", ".csv", ".txt", ".xlsx", ".gct", ".gmt") else saved_kind(path)
        )
        require(
            found == kind,
            f"is not an unplait {kind}{f', but a {found}' if found else ''}. Check the order of the arguments.",
        )
        with h5py.File(path, "r") as file:
            written, sizes = int(file["uns/format_version"][()]), list[int]()
            file.visititems(lambda _, part: sizes.append(getattr(part, "nbytes", 0)))
        require(
            sum(sizes) <= _TIGHTEST_PACKING * path.stat().st_size,
            f"declares {sum(sizes) >> 20:,} MB of values, which it cannot hold, so it is damaged. Save it again.",
        )
        require(
            written <= version,
            f"has format version {written}, which is newer than this release reads ({version}). Upgrade unplait.",
        )
        yield anndata.read_h5ad(path)
