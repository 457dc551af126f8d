"""Forms, and the jobs that they start."""

import shlex
import shutil
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from unplait.data import FOLDER
from unplait.errors import InputError
from unplait.web.analyses import ANALYSES, find_analysis
from unplait.web.datasets import Role
from unplait.web.forms import Form, Unanswerable
from unplait.web.site import TheSite

router = APIRouter()
_DEMO: dict[str, Role] = {"influenza.tsv.gz": "expression", "influenza_samples.tsv": "sheet"}


class Request(BaseModel):
    analysis: str
    answers: dict[str, Any] = {}
    name: str = ""


@router.get("/analyses")
def analyses() -> list[dict[str, Any]]:
    return [analysis.describe() for analysis in ANALYSES]


@router.post("/form")
def form(site: TheSite, request: Request) -> dict[str, Any]:
    analysis, asked = find_analysis(request.analysis), Form(site, request.answers, final=False)
    try:
        words = analysis.ask(asked)
    except InputError as lack:
        return analysis.describe() | {
            "fields": asked.fields,
            "hint": asked.hint,
            "problem": str(lack),
            "needs_data": isinstance(lack, Unanswerable),
        }
    out = site.jobs.destination(request.name or analysis.name_for(asked))
    command = shlex.join(["unplait", *words, "-o", str(out)])
    return analysis.describe() | {
        "fields": asked.fields,
        "hint": asked.hint,
        "name": out.name,
        "command_line": command,
    }


@router.post("/jobs")
def start(site: TheSite, request: Request) -> dict[str, str]:
    analysis, asked = find_analysis(request.analysis), Form(site, request.answers, final=True)
    words = analysis.ask(asked)
    return {"id": site.jobs.start(words, request.name or analysis.name_for(asked), request.model_dump())}


@router.post("/demo")
def demo(site: TheSite) -> dict[str, str]:
    """The study is added too, so that there is something to try the other analyses on."""
    if not any(set(_DEMO) <= set(dataset.state["roles"]) for dataset in site.datasets.all()):
        key = site.datasets.create("influenza").id
        for name, role in _DEMO.items():
            shutil.copyfile(FOLDER / name, site.datasets.place_for(key, name))
            site.datasets.add(key, name, role)
    return {"id": site.jobs.start(["demo"], "demo", None)}


@router.get("/jobs/{key}")
def job(site: TheSite, key: str) -> dict[str, Any]:
    described = site.jobs.describe(key)
    result = site.catalogue.at(Path(described["out"])) if described["state"] == "done" else None
    return described | {"result": result and result.id}


@router.get("/jobs/{key}/snapshot")
def snapshot(site: TheSite, key: str) -> Response:
    return Response(site.jobs.snapshot(key), media_type="application/octet-stream")


@router.post("/jobs/{key}/cancel")
def cancel(site: TheSite, key: str) -> None:
    site.jobs.cancel(key)


@router.delete("/jobs/{key}")
def dismiss(site: TheSite, key: str) -> None:
    site.jobs.dismiss(key)
