"""A saved gene map with the gates drawn on it. Those go in a file beside the result's own, which stay as they were written."""

import os
import sys
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from unplait.core.levels import ordered_levels
from unplait.errors import InputError, require
from unplait.genemap import api
from unplait.genemap.gate_files import gates_as_json
from unplait.genemap.model import GeneMap
from unplait.io.gate_means import current_means
from unplait.io.gates import COLOURS, MOST_GATES, Gate
from unplait.io.map_folders import DRAWN_GATES, MAP_FILE, gates_file, map_folder, mark_as_drawn
from unplait.notes import prefixed
from unplait.web.answers import drawing
from unplait.web.catalogue import Result
from unplait.web.keeping import free_name, kept
from unplait.web.problems import Conflict, NotFound

MOST_SAMPLES_LISTED = 2000
ENRICHED_FDR = 0.05
FEWEST_IN_A_MEAN = 3  # where expression is withheld: a smaller group's mean all but gives it away
_USUALLY_ENRICHED = 300  # listing the genes of every set would take longer than the tests
_saving = threading.Lock()


@kept(3)
def _opened(result: Result) -> GeneMap:
    with prefixed(None):
        return _as_shown(api.open_map(result.whole()), result)


def _as_shown(gene_map: GeneMap, result: Result) -> GeneMap:
    """Without the ids and annotations that are withheld, so that no page or message can tell them."""
    if result.shows(MAP_FILE):
        return gene_map
    chosen = [
        name
        for name in gene_map.groupings
        if result.shows_column(name) and _smallest_group(gene_map, name) >= FEWEST_IN_A_MEAN
    ]
    numbers = pd.RangeIndex(len(gene_map.values), name="sample")
    return replace(
        gene_map,
        values=gene_map.values.set_axis(numbers),
        sheet=gene_map.sheet[chosen].set_axis(numbers),
        settings=gene_map.settings | {"people": None},
    )


def _smallest_group(gene_map: GeneMap, column: str) -> int:
    """Samples with no value count as a group, since their mean follows from the others'."""
    cells = pd.DataFrame(
        {"group": gene_map.sheet[column].to_numpy(), "condition": gene_map.pairing.condition}
    )
    return int(cells.value_counts(dropna=False).min())


@kept(3)
def _gated(result: Result, revision: str) -> GeneMap:
    opened, folder = _opened(result), map_folder(result.whole())
    with prefixed(None):
        return opened.with_gates(api.read_gates(folder, opened)) if folder else opened


def current(result: Result) -> tuple[GeneMap, str]:
    """With a revision, which changes whenever the map or its gates do."""
    revision = result.revision
    return _gated(result, revision), revision


def layout(gene_map: GeneMap, result: Result) -> dict[str, Any]:
    import matplotlib

    def ramp(name: str) -> list[str]:
        return [matplotlib.colors.to_hex(matplotlib.colormaps[name](step / 31)) for step in range(32)]

    with drawing:
        ramps = {"sequential": ramp("viridis"), "diverging": ramp("RdBu_r")}
    x, y = gene_map.positions.T.tolist()
    return {
        "genes": list(gene_map.genes),
        "conditions": gene_map.conditions,
        "across": gene_map.settings.get("condition"),
        "x": x,
        "y": y,
        "samples": list(gene_map.values.index[:MOST_SAMPLES_LISTED]) if result.shows(MAP_FILE) else [],
        "draws_samples": draws_samples(result),
        "groupings": [
            {"name": name, "levels": ordered_levels(gene_map.sheet[name])} for name in gene_map.groupings
        ],
        "colours": COLOURS,
        "ramps": ramps,
    }


def draws_samples(result: Result) -> bool:
    """Whether a figure may have a point for each sample's gate mean."""
    return result.shows(MAP_FILE) or bool(result.features)


def gates_of(result: Result) -> dict[str, Any]:
    gene_map, revision = current(result)
    return {
        "revision": revision,
        "list": [vars(gate) for gate in gene_map.gates],
        "labels": gene_map.labels.tolist(),
    }


def find_gate(gene_map: GeneMap, number: int) -> Gate:
    gate = next((gate for gate in gene_map.gates if gate.number == number), None)
    if gate is None:
        raise NotFound(f"the map has no gate {number}. Another tab may have deleted it.")
    return gate


def _free_numbers(gates: Iterable[dict[str, Any]], start: int = 1) -> Iterable[int]:
    """Those whose default names are free too."""
    used = {str(gate.get(key)) for gate in gates for key in ("number", "name")}
    return (
        number for number in range(start, start + 4 * MOST_GATES) if not {str(number), f"gate{number}"} & used
    )


def save_gates(result: Result, revision: str, given: list[dict[str, Any]]) -> dict[str, Any]:
    """A gate that comes with no genes gets those inside its polygon, and one with no number the next."""
    require(len(given) <= MOST_GATES, f"a map takes at most {MOST_GATES:,} gates.")
    with _saving:
        gene_map, latest = current(result)
        if revision != latest:
            raise Conflict("another tab or window changed these gates first. Its gates are shown now.")
        highest = max((each["number"] for each in given if type(each.get("number")) is int), default=0)
        numbers, gates = iter(_free_numbers(given, highest + 1)), []
        for each in given:
            gate = Gate.from_dict(each if "number" in each else each | {"number": next(numbers)})
            if "genes" not in each:
                gate = api.polygon_gate(
                    gene_map, gate.polygon, gate.number, gate.name, gate.colour, gate.condition
                )
                with prefixed(None):
                    gate = api.annotated(gene_map, [gate])[0] if gate.genes else gate
            gene_map.points_of(gate.condition)  # refuses a condition that there is not
            gates.append(gate)
        gated, path = gene_map.with_gates(gates), result.folder / DRAWN_GATES
        if path.exists() and gates_file(result.folder) != path:  # outdated, but somebody's work
            path.replace(
                path.with_stem(free_name(path.stem, [each.stem for each in result.folder.iterdir()]))
            )
        api.write_gates(gated, path)
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        mark_as_drawn(result.folder)
        return gates_of(result)


def found_gates(
    gene_map: GeneMap, found: Iterable[Gate], beside: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Numbered around the gates that they will stand beside."""
    numbered = (
        replace(Gate.numbered(number, gate.genes), condition=gate.condition, by_condition=gate.by_condition)
        for number, gate in zip(_free_numbers(beside), found, strict=False)
    )
    with prefixed(None):
        return [vars(gate) for gate in api.annotated(gene_map, numbered)]


def enrichment(gene_map: GeneMap, gate: Gate) -> pd.DataFrame:
    try:
        with prefixed(None):
            table = api.gate_enrichment(gene_map, [gate], top=_USUALLY_ENRICHED)
            if (table["fdr"] < ENRICHED_FDR).all():
                table = api.gate_enrichment(gene_map, [gate], top=sys.maxsize)
    except InputError:  # no built-in gene set fits these ids
        return pd.DataFrame()
    return table[table["fdr"] < ENRICHED_FDR].drop(columns="gate")


def genes_of(gene_map: GeneMap, gate: Gate) -> pd.DataFrame:
    return pd.DataFrame({"gene": sorted(gate.genes)}).assign(
        mean=lambda table: gene_map.values.mean().reindex(table["gene"]).to_numpy()
    )


def write_current(result: Result, path: Path) -> None:
    """The gates as they are now, in the form that the name asks for."""
    from unplait.io.tsv import write_table

    gene_map = current(result)[0]
    if path.suffix == ".json":
        path.write_text(gates_as_json(gene_map), encoding="utf-8")
    elif path.suffix == ".gmt":
        api.write_gate_sets(gene_map, path)
    else:
        with prefixed(None):
            write_table(current_means(result.whole()).values, path)


def warm_up(result: Result) -> None:
    gene_map = current(result)[0]
    enrichment(gene_map, Gate.numbered(1, gene_map.genes[:20]))
