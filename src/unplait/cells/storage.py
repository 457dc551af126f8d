"""What a marker method learned from a study, as a small JSON file."""

import json
from pathlib import Path

import pandas as pd

from unplait.cells.blood import TYPES
from unplait.cells.deconvolution import Deconvolver
from unplait.errors import concerning, parsing, require
from unplait.io.text import MAX_LIST_CELLS, existing, read_text

REFERENCE_FILE, _FORMAT, _VERSION = "cell_reference.json", "unplait cell reference", 1
_COLUMNS = {"markers": str, "gene": str, "weight": float, "offset": float, "gain": float}


def save_deconvolver(deconvolver: Deconvolver, folder: Path) -> None:
    content = {
        "format": _FORMAT,
        "format_version": _VERSION,
        "method": deconvolver.method,
        "rmse": deconvolver.misfit,
        "markers": deconvolver.table.to_dict("list"),
    }
    (folder / REFERENCE_FILE).write_text(json.dumps(content), encoding="utf-8")


def load_deconvolver(source: str | Path) -> Deconvolver:
    with concerning(source), parsing("a reference of deconvolve"):
        path = existing(source)
        if path.is_dir():
            path = path / REFERENCE_FILE
            require(
                path.is_file(),
                f"has no {REFERENCE_FILE}. deconvolve writes one when it learns fractions from markers in five samples or more.",
            )
        content = json.loads(read_text(path, MAX_LIST_CELLS))
        require(content.get("format") == _FORMAT, f"is not a {REFERENCE_FILE} that deconvolve wrote.")
        require(
            content["format_version"] <= _VERSION,
            f"has format version {content['format_version']}, which is newer than this release reads ({_VERSION}). Upgrade unplait.",
        )
        method, table = content["method"], pd.DataFrame(content["markers"])[list(_COLUMNS)].astype(_COLUMNS)
        known = method in ("weighted", "dsa") or (
            method == "blood" and table["markers"].isin([*TYPES, "T cells"]).all()
        )
        require(
            known
            and len(table)
            and (table.iloc[:, 2:].abs() < 1e30).all(axis=None)
            and (table["gain"] > 0).all(),
            "is damaged. Run deconvolve on its study again.",
        )
        return Deconvolver(method, table, misfit=float(content["rmse"]))
