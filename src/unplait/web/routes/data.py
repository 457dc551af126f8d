"""Uploads, and the corrections to what was understood of them."""

from typing import Any

import pandas as pd
from fastapi import APIRouter, Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from unplait.core.levels import as_labels
from unplait.errors import InputError, require
from unplait.io.results import whole_file
from unplait.notes import prefixed
from unplait.web import datasets
from unplait.web.datasets import Corrections, Role
from unplait.web.problems import TooLarge
from unplait.web.site import TheSite

router = APIRouter(prefix="/data")
MOST_SAMPLES_EDITED = 1000


class NewStudy(BaseModel):
    name: str


class EditedSheet(BaseModel):
    columns: list[str]
    rows: list[list[str]]  # each starts with its sample


@router.post("")
def create(site: TheSite, study: NewStudy) -> dict[str, Any]:
    return site.datasets.create(study.name).describe()


@router.get("/{key}")
def understood(site: TheSite, key: str) -> dict[str, Any]:
    dataset = site.datasets.understood(key)
    files = [
        {
            "name": name,
            "role": role,
            "bytes": path.stat().st_size if (path := dataset.file(name)).exists() else 0,
        }
        for name, role in dataset.state["roles"].items()
    ]
    return dataset.state | dataset.describe() | {"files": files, "most_edited": MOST_SAMPLES_EDITED}


@router.patch("/{key}")
def correct(site: TheSite, key: str, corrections: Corrections) -> None:
    site.datasets.correct(key, corrections)


@router.delete("/{key}")
def delete(site: TheSite, key: str) -> None:
    site.datasets.delete(key)


@router.put("/{key}/files")
async def upload(site: TheSite, key: str, name: str, role: Role, request: Request) -> None:
    refusal = TooLarge(
        f"{name} is over the limit of {datasets.MOST_BYTES / 2**30:g} GB for an upload. Analyse it on the command line, and explore the result here."
    )
    if int(request.headers.get("content-length", 0)) > datasets.MOST_BYTES:
        raise refusal
    with whole_file(site.datasets.place_for(key, name)) as partial, partial.open("wb") as file:
        try:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > datasets.MOST_BYTES:
                    raise refusal
                file.write(chunk)
        except ClientDisconnect:
            raise InputError("the upload was cut short.") from None
    await run_in_threadpool(site.datasets.add, key, name, role)


@router.delete("/{key}/files")
def remove(site: TheSite, key: str, name: str) -> None:
    site.datasets.remove(key, name)


@router.get("/{key}/sheet")
def sheet(site: TheSite, key: str) -> EditedSheet:
    dataset = site.datasets.understood(key)
    study = dataset.study()[0]
    require(
        len(study.samples) <= MOST_SAMPLES_EDITED,
        f"the app edits sheets of up to {MOST_SAMPLES_EDITED:,} samples.",
    )
    with prefixed(None):
        table = study.chosen(
            dataset.sheet if "columns" in dataset.state.get("understood", {}) else None
        ).sheet
    table = table.reindex(study.samples)
    text = pd.DataFrame({name: as_labels(column) for name, column in table.items()}, table.index)
    return EditedSheet(
        columns=list(table.columns),
        rows=[["" if pd.isna(cell) else cell for cell in row] for row in text.itertuples()],
    )


@router.put("/{key}/sheet")
def save_sheet(site: TheSite, key: str, edited: EditedSheet) -> None:
    names = ["sample", *(name.strip() for name in edited.columns)]
    require(
        all(names) and len({name.casefold() for name in names}) == len(names),
        "give each column a name of its own.",
    )
    require(all(len(row) == len(names) for row in edited.rows), "each row needs a cell for each column.")
    site.datasets.save_sheet(key, pd.DataFrame(edited.rows, columns=names), "edited samples")
