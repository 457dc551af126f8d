"""The gates of a map's folder as they are now. An edit of gates.json, or drawing in the app, outdates its other files."""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from unplait.errors import concerning, listing, parsing, require
from unplait.io.gates import Gate, GateFile, inside, parse_gates
from unplait.io.lazy import element, opened
from unplait.io.results import is_as_written, whole_file
from unplait.io.text import MAX_LIST_CELLS, read_text
from unplait.notes import note

MAP_FILE, GATES_FILE, GATE_SETS, DRAWN_GATES = "map.h5ad", "gates.json", "gates.gmt", "drawn-gates.json"
GATE_MEANS = ("gate_means.tsv", "gate_means.parquet")
_DRAWN_OVER = ".drawn-over"
_MADE_FROM_GATES = (MAP_FILE, GATE_SETS, "gates.tsv", "map.tsv", *GATE_MEANS)


def map_folder(source: object) -> Path | None:
    """The map's folder that a path stands for: itself, its gates.json, or an unedited file made from its gates."""
    if not isinstance(source, str | Path) or not os.path.exists(given := Path(source).expanduser()):  # noqa: PTH110, as it takes any length
        return None
    for path in (given, given.resolve()):
        if path.is_dir():
            return path if _holds_gates(path) else None
        if path.name in (GATES_FILE, *_MADE_FROM_GATES) and _holds_gates(path.parent):
            return path.parent if path.name == GATES_FILE or is_as_written(path) else None
    return None


def _holds_gates(folder: Path) -> bool:
    def has(*names: str) -> bool:
        return any((folder / name).is_file() for name in names)

    return has(GATES_FILE, DRAWN_GATES) and has(MAP_FILE, GATE_SETS)


def read_gate_file(path: Path) -> GateFile:
    with concerning(path):
        return parse_gates(read_text(path, MAX_LIST_CELLS))


def _digest(content: GateFile) -> str:
    """Of what a file says, however it is laid out."""
    return hashlib.sha256(json.dumps([content.map, *map(vars, content.gates)]).encode()).hexdigest()[:16]


def mark_as_drawn(folder: Path) -> None:
    """Record which gates.json the drawn gates came after. The files' times would not outlive a copy."""
    if (folder / GATES_FILE).is_file():
        digests = (_digest(read_gate_file(folder / name)) for name in (DRAWN_GATES, GATES_FILE))
        with whole_file(folder / _DRAWN_OVER) as partial:
            partial.write_text(" ".join(digests), encoding="utf-8")


def gates_file(folder: Path) -> Path:
    """Drawn gates count, unless gates.json was edited, or the map made again, after they were drawn."""
    own, drawn, mark = folder / GATES_FILE, folder / DRAWN_GATES, folder / _DRAWN_OVER
    if not (own.is_file() and drawn.is_file()):
        return drawn if drawn.is_file() else own
    now, under = read_gate_file(drawn), read_gate_file(own)
    marked, _, marked_under = (read_text(mark) if mark.is_file() else "").strip().partition(" ")
    if marked == _digest(now):
        return drawn if marked_under == _digest(under) else own
    return drawn if len({now.map, under.map} - {None}) < 2 else own


def gates_changed(folder: Path) -> bool:
    """Whether the current gates may differ from those that the folder's tables were made from."""
    path = gates_file(folder)
    if path.name == DRAWN_GATES:
        return True
    return not is_as_written(path) and read_gate_file(path).gates != first_gates(folder).gates


def first_gates(folder: Path) -> GateFile:
    """The gates that the folder's tables were made from."""
    if not (path := folder / MAP_FILE).is_file():
        return GateFile(())
    with concerning(path), parsing("an unplait map"), opened(path) as root:
        return parse_gates(root["uns/gates"].asstr()[()])


def current_gates(folder: Path) -> tuple[Gate, ...]:
    """Each with its genes, also where the file gives only its polygon."""
    path = gates_file(folder)
    if path.name == DRAWN_GATES:
        note(f"Used the gates that were drawn in the app, from {path}.")
        return gates_in(path)
    if (folder / DRAWN_GATES).is_file():
        note(f"Used {path}, which changed after the gates in {DRAWN_GATES} were drawn.")
    first = {gate.number: gate for gate in first_gates(folder).gates}
    return tuple(
        replace(gate, annotation="") if _outgrew_annotation(gate, first.get(gate.number)) else gate
        for gate in gates_in(path)
    )


def _outgrew_annotation(gate: Gate, first: Gate | None) -> bool:
    """An edit that changed most of a gate's genes left behind the name of a pathway that the old ones were rich in."""
    if first is None or gate.annotation != first.annotation:
        return False
    now, then = set(gate.genes), set(first.genes)
    return len(now & then) <= len(now | then) / 2


def gates_in(path: Path) -> tuple[Gate, ...]:
    """Those of one file. A polygon that comes without genes gets them from the map beside it."""
    content = read_gate_file(path)
    bare = [gate for gate in content.gates if gate.polygon and not gate.genes]
    if not bare or content.map not in (None, first_gates(path.parent).map or content.map):
        return content.gates
    with concerning(path):
        require(
            path.with_name(MAP_FILE).is_file(),
            f"gives no genes for {listing(gate.name for gate in bare)}, and has no map beside it. Give it to 'unplait gate' as --gates.",
        )
        genes, conditions, positions = _points(path.with_name(MAP_FILE))
        return tuple(
            _filled(gate, genes, conditions, positions) if gate in bare else gate for gate in content.gates
        )


def _points(path: Path) -> tuple[pd.Index, list[str], np.ndarray]:
    """The genes, the conditions, and conditions × genes × 2."""
    with concerning(path), parsing("an unplait map"), opened(path) as root:
        genes, settings = element(root["var"]).index, json.loads(element(root["uns/settings"]))
        return (
            genes,
            settings["conditions"],
            root["varm/positions"][:].reshape(len(genes), -1, 2).swapaxes(0, 1),
        )


def _filled(gate: Gate, genes: pd.Index, conditions: list[str], positions: np.ndarray) -> Gate:
    assert gate.polygon
    if gate.condition is not None:
        require(
            gate.condition in conditions,
            f"{gate.name} is drawn on {gate.condition!r}, and the map's conditions are: {listing(conditions)}.",
        )
        positions = positions[conditions.index(gate.condition)]
    return gate.holding(genes, conditions, inside(gate.polygon, positions.reshape(-1, 2)))
