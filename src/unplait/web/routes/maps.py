"""A gene map, its displays and exports, and its gates."""

from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from unplait import plot
from unplait.errors import require
from unplait.io.map_folders import MAP_FILE
from unplait.io.tsv import write_table
from unplait.notes import prefixed
from unplait.web.answers import ThePicture, TheWindow, figure_answer, table_answer, written
from unplait.web.catalogue import Result
from unplait.web.problems import NotFound
from unplait.web.site import TheResult

router, editing = (APIRouter(prefix="/results/{result}/map") for _ in range(2))


def _maps() -> Any:
    return import_module("unplait.web.maps")  # late, since it brings Numba


def _map(result: TheResult) -> Any:
    return _maps().current(result)[0]


TheMap = Annotated[Any, Depends(_map)]


def _gate(gene_map: TheMap, number: int) -> Any:
    return _maps().find_gate(gene_map, number)


TheGate = Annotated[Any, Depends(_gate)]


@dataclass
class Colouring:
    kind: Literal["gate", "plain", "expression", "relative", "rank", "ratio", "density", "highlight"] = "gate"
    sample: str | None = None
    group: str | None = None
    versus: str | None = None
    condition: str | None = None
    genes: str = ""


def _require_published(shown: bool) -> None:
    if not shown:
        raise NotFound("the values of this map's samples are not published.")


def _display(result: TheResult, gene_map: TheMap, colouring: Annotated[Colouring, Depends()]) -> Any:
    if colouring.sample is not None:
        _require_published(result.shows(MAP_FILE))
    for group in filter(None, (colouring.group, colouring.versus)):
        require(
            result.shows(MAP_FILE) or any(group.startswith(f"{name}=") for name in gene_map.groupings),
            f"the samples cannot be grouped by {group}.",
        )
    with prefixed(None):
        return _maps().api.display(
            gene_map, **vars(colouring) | {"genes": colouring.genes.replace(",", " ").split() or None}
        )


TheDisplay = Annotated[Any, Depends(_display)]


class Edit(BaseModel):
    revision: str
    gates: list[dict[str, Any]]


class Search(BaseModel):
    method: Literal["automatic", "dbscan"]
    eps: float | None = None
    min_points: int | None = None
    condition: str | None = None
    beside: list[dict[str, Any]] = []


def _named(result: Result, what: str) -> str:
    return f"{result.name}-{what}"


@router.get("")
def layout(result: TheResult, gene_map: TheMap) -> Response:
    return JSONResponse(_maps().layout(gene_map, result))


@router.get("/display")
def display(shown: TheDisplay) -> Response:
    values = shown.values.astype(float).round(4).astype(object)
    values[~np.isfinite(shown.values)] = None
    return JSONResponse(
        {
            "values": values.tolist(),
            "label": shown.label,
            "limits": list(map(float, shown.limits)),
            "palette": shown.palette,
        }
    )


@router.get("/figure")
def figure(result: TheResult, gene_map: TheMap, shown: TheDisplay, picture: ThePicture) -> Response:
    return figure_answer(lambda: plot.genemap.scatter(gene_map, shown), picture, _named(result, shown.kind))


@router.get("/legend")
def legend(result: TheResult, gene_map: TheMap, picture: ThePicture) -> Response:
    return figure_answer(lambda: plot.genemap.legend(gene_map), picture, _named(result, "legend"))


@router.get("/table")
def table(result: TheResult, gene_map: TheMap) -> Response:
    names = {gate.number: gate.name for gate in gene_map.gates}
    points = gene_map.table().assign(gate_name=lambda points: points["gate"].map(names))
    return written(_named(result, "genes.tsv"), lambda path: write_table(points, path))


@router.get("/workbook")
def workbook(result: TheResult, gene_map: TheMap) -> Response:
    _require_published(result.shows(MAP_FILE))
    return written(f"{result.name}.xlsx", lambda path: _maps().api.write_workbook(gene_map, path))


@router.get("/gmt")
def gmt(result: TheResult) -> Response:
    return written(_named(result, "gates.gmt"), lambda path: _maps().write_current(result, path))


@router.get("/moves")
def moves(result: TheResult, gene_map: TheMap) -> Response:
    return written(_named(result, "moves.tsv"), lambda path: write_table(_maps().api.moves(gene_map), path))


@router.get("/gates")
def gates(result: TheResult) -> Response:
    return JSONResponse(_maps().gates_of(result))


@router.get("/gates/{number}/leading")
def gate_leading(gene_map: TheMap, gate: TheGate) -> list[str]:
    """The genes that follow the gate's mean best."""
    return list(filter(None, gene_map.with_gates([gate]).gate_table()["top_genes"][0].split(", ")))


@router.get("/gates/{number}/genes")
def gate_genes(gene_map: TheMap, gate: TheGate, window: TheWindow) -> Response:
    return table_answer(_maps().genes_of(gene_map, gate), window, f"{gate.name}-genes")


@router.get("/gates/{number}/enrichment")
def gate_enrichment(gene_map: TheMap, gate: TheGate, window: TheWindow) -> Response:
    return table_answer(_maps().enrichment(gene_map, gate), window, f"{gate.name}-enrichment")


@router.get("/gates/{number}/means")
def gate_means(gene_map: TheMap, gate: TheGate, by: str, window: TheWindow) -> Response:
    require(by in gene_map.sheet, f"the samples cannot be grouped by {by}.")
    return table_answer(_maps().api.group_means(gene_map, gate, by), window, f"{gate.name}-means")


@router.get("/gates/{number}/figure")
def gate_figure(result: TheResult, gene_map: TheMap, gate: TheGate, by: str, picture: ThePicture) -> Response:
    _require_published(_maps().draws_samples(result))
    require(by in gene_map.groupings, f"the samples cannot be grouped by {by}.")
    means = gene_map.with_gates([gate]).gate_means()
    require(means.shape[1], f"no gene of {gate.name} is on this map.")

    def draw() -> Any:
        drawn = plot.activities(means, gene_map.sheet[[by]], by, label="mean log2")
        drawn.set_size_inches(3.4, 1.7)
        return drawn

    return figure_answer(draw, picture, f"{gate.name}-by-{by}")


@editing.put("/gates")
def save(result: TheResult, edit: Edit) -> Response:
    return JSONResponse(_maps().save_gates(result, edit.revision, edit.gates))


@editing.post("/find")
def find(gene_map: TheMap, search: Search) -> Response:
    """Only proposes gates: they are saved like any other edit, so they can be undone like one."""
    api = _maps().api
    with prefixed(None):
        found = (
            api.dbscan_gates(gene_map, search.eps, search.min_points, search.condition)
            if search.method == "dbscan"
            else api.automatic_gates(gene_map, search.condition)
        )
    return JSONResponse(_maps().found_gates(gene_map, found, search.beside))
