"""Any result: what it is, its files, and its tables."""

import shutil
from typing import Any

import pandas as pd
from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from unplait.errors import concerning, parsing, require
from unplait.io.results import RECORD
from unplait.web.answers import INERT, TheWindow, attachment, table_answer
from unplait.web.catalogue import Result
from unplait.web.datasets import MOST_BYTES
from unplait.web.keeping import kept
from unplait.web.site import TheResult, TheSite

router, editing = APIRouter(), APIRouter()
TABLES = (".tsv", ".tsv.gz", ".parquet")
_NAMES = ("sample", "gene", "feature", "study", "lv", "name", "list", "gene_set", "condition")


@router.get("/site")
def overview(site: TheSite) -> dict[str, Any]:
    results = site.catalogue.results()
    found = {
        "published": site.published,
        "results": [result.describe() for result in results],
        "opening": next((result.id for result in results if [result.folder] == site.named), None),
    }
    if site.published:
        return found
    return found | {
        "datasets": [dataset.describe() for dataset in site.datasets.all()],
        "jobs": site.jobs.unfinished(),
        "work_dir": str(site.work_dir),
        "upload_limit": MOST_BYTES,
    }


@router.get("/results/{result}")
def describe(result: TheResult, site: TheSite) -> dict[str, Any]:
    model, record = site.catalogue.model_of(result), result.record
    names = result.files if site.published else [*result.files, RECORD]
    described = result.describe() | {
        "summary": result.summary,
        "version": record.get("version"),
        "files": [
            {"name": name, "bytes": result.file(name).stat().st_size, "table": name.endswith(TABLES)}
            for name in names
        ],
        "model": model and model.id,
        "has_model": result.has_model,
        "has_map": result.has_map,
        "has_drawn_gates": result.has_drawn_gates,
        "has_features": bool(result.features),
        "has_report": "report.html" in names,
    }
    if site.published:
        return described
    from unplait.web.analyses import next_steps

    return described | {
        "folder": str(result.folder),
        "command_line": record.get("command_line"),
        "notes": record.get("notes", []),
        "next": next_steps(result),
        "deletable": result.folder.parent == site.jobs.results,
    }


@editing.delete("/results/{result}")
def delete(result: TheResult, site: TheSite) -> None:
    require(result.folder.parent == site.jobs.results, "the app deletes only the results that it made.")
    shutil.rmtree(result.folder)


@router.get("/results/{result}/files/{name}")
def file(result: TheResult, name: str, download: bool = False) -> FileResponse:
    shown = name == "report.html" and not download
    return FileResponse(
        result.file(name),
        media_type="text/html" if shown else "application/octet-stream",
        headers=INERT | ({} if shown else attachment(name)),
    )


@router.get("/results/{result}/tables/{name}")
def table(result: TheResult, name: str, window: TheWindow) -> Response:
    require(name.endswith(TABLES), f"{name} is not a table.")
    return table_answer(_table(result, name), window, name.split(".")[0])


@kept(3)
def _table(result: Result, name: str) -> pd.DataFrame:
    path = result.file(name)
    with concerning(path), parsing("a table"):
        if path.suffix == ".parquet":
            return pd.read_parquet(path).reset_index()
        options: dict[str, Any] = {"sep": "\t", "keep_default_na": False}
        header = pd.read_csv(path, nrows=0, **options).columns
        text = [title for title in header if title in _NAMES]  # a sample may be called 001, and a gene NA
        gaps = {title: ["NA"] for title in header if title not in text}
        read = pd.read_csv(path, dtype=dict.fromkeys(text, str), na_values=gaps, **options)
    for title in read.select_dtypes(exclude=["number", "bool"]):
        read[title] = read[title].str.replace(r"^'(?=[=+@-])", "", regex=True)
    return read
