"""Gates as files: our own JSON, a table of polygons, or any gene sets."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from unplait.errors import InputError, concerning, count, listing, require
from unplait.genemap.gating import polygon_gate
from unplait.genemap.model import GeneMap
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import align_sets
from unplait.io.features import read_result_table
from unplait.io.gates import MOST_GATES, Gate, GateFile, parse_gates
from unplait.io.gene_sets import SetSources, gather_sets, ids_in_sets
from unplait.io.grid import read_grid
from unplait.io.map_folders import (
    GATES_FILE,
    MAP_FILE,
    current_gates,
    first_gates,
    gates_changed,
    gates_file,
    map_folder,
    read_gate_file,
)
from unplait.io.results import whole_file
from unplait.io.text import MAX_LIST_CELLS, existing, read_text, suffix
from unplait.io.tsv import write_gmt
from unplait.notes import note, prefixed


def gates_as_json(gene_map: GeneMap) -> str:
    return GateFile(gene_map.gates, gene_map.fingerprint).as_json()


def write_gates(gene_map: GeneMap, path: str | Path) -> None:
    with whole_file(Path(path)) as partial:
        partial.write_text(gates_as_json(gene_map), encoding="utf-8")


def write_gate_sets(gene_map: GeneMap, path: str | Path) -> None:
    """The gates as a GMT file, described by their annotations."""
    write_gmt(gene_map.gene_sets(), path, {gate.name: gate.annotation or "na" for gate in gene_map.gates})


def read_gates(source: SetSources, gene_map: GeneMap, condition: str | None = None) -> tuple[Gate, ...]:
    """Gates for this map. Those of another map keep their genes, and lose their polygons.

    A map's folder, or a file of it, gives its current gates. `condition` is the one that other polygons were drawn on,
    unless they say otherwise.
    """
    if not isinstance(source, str | Path):
        return _from_sets(source, gene_map)
    with concerning(source):
        path = existing(source)
        folder = map_folder(path)
        if folder and (path.is_dir() or path.name in (GATES_FILE, MAP_FILE) or gates_changed(folder)):
            return _of_folder(folder, gene_map)
        path = path / GATES_FILE if path.is_dir() else path
        require(path.exists(), f"has no {GATES_FILE}. Name the file of gates itself.")
        if suffix(path) == ".json":
            gates = gates_from_json(read_text(path, MAX_LIST_CELLS), gene_map, condition)
        elif (table := read_positions(path, "gate")) is not None and "gene" not in table:
            gates = _from_polygons(table, gene_map, condition)
        else:
            gates = _from_sets(path, gene_map)
        return gene_map.with_gates(gates).gates


def _of_folder(folder: Path, gene_map: GeneMap) -> tuple[Gate, ...]:
    gates, drawn_on = current_gates(folder), read_gate_file(gates_file(folder)).map
    if drawn_on == gene_map.fingerprint:
        return gates
    return carried_over(gates, gene_map, drawn_on is None and first_gates(folder).map == gene_map.fingerprint)


def gates_from_json(text: str, gene_map: GeneMap, condition: str | None = None) -> tuple[Gate, ...]:
    content = parse_gates(text)
    drawn_here = content.map in (None, gene_map.fingerprint)
    gates = [
        polygon_gate(gene_map, gate.polygon, gate.number, gate.name, gate.colour, gate.condition or condition)
        if gate.polygon and not gate.genes and drawn_here
        else gate
        for gate in content.gates
    ]
    return tuple(gates) if content.map == gene_map.fingerprint else carried_over(gates, gene_map, drawn_here)


def carried_over(gates: Iterable[Gate], gene_map: GeneMap, keep_polygons: bool = False) -> tuple[Gate, ...]:
    """Gates from another map, by their genes."""
    conditions = set(gene_map.conditions)
    gates = tuple(
        replace(
            gate,
            polygon=gate.polygon if keep_polygons else None,
            condition=gate.condition if gate.condition in conditions else None,
            by_condition=gate.by_condition
            if conditions and conditions <= set(gate.by_condition or ())
            else None,
        )
        for gate in gates
    )
    wanted = pd.Index(sorted({gene for gate in gates for gene in gate.genes}))
    absent = wanted[~wanted.isin(gene_map.genes)]
    if len(absent) == len(wanted) > 0:
        raise too_few_in_common(0, 1, list(wanted), list(gene_map.genes), "the map")
    if len(absent):
        note(
            f"The gates keep {count(len(absent), 'gene')} that the map lacks, and their means leave out: {listing(absent)}."
        )
    return gates


def read_positions(path: Path, key: str) -> pd.DataFrame | None:
    """A table with the columns x, y and `key`, in any letter case. None if the file is something else."""
    header: list[str] = []
    with suppress(InputError):
        header = [] if suffix(path) == ".gmt" else read_grid(path, MAX_LIST_CELLS).row(0)
    if not {key, "x", "y"} <= set(map(str.lower, header)):
        return None
    table = read_result_table(path, ("x", "y", "X", "Y")).rename(columns=str.lower)
    require(table.columns.is_unique, "has two columns of one name. Rename one.")
    gaps = table[["x", "y"]].abs().lt(1e30).eq(False).any(axis=1)
    require(not gaps.any(), f"has no number for x or y of {listing(table.loc[gaps, key].unique())}.")
    return table


def _numbers(names: list[str]) -> list[int]:
    """Gates called 3 or gate3 keep their numbers."""
    found = [re.fullmatch(r"(?:gate ?)?([1-9]\d{0,5})", name, re.I) for name in names]
    numbers = [int(match[1]) for match in found if match]
    return numbers if len(set(numbers)) == len(names) else list(range(1, len(names) + 1))


def _from_polygons(table: pd.DataFrame, gene_map: GeneMap, condition: str | None) -> tuple[Gate, ...]:
    groups = dict(list(table.groupby("gate", sort=False)))
    require("" not in groups, "has a corner with no gate. Name the gate on every row.")
    require(len(groups) <= MOST_GATES, f"has more than {MOST_GATES:,} gates.")
    gates = []
    for number, (name, rows) in zip(_numbers(list(groups)), groups.items(), strict=True):
        require(
            len(rows) >= 3, f"gate {name} has {count(len(rows), 'corner')}, and a polygon needs 3 or more."
        )
        first: dict[str, Any] = rows.iloc[0].to_dict()
        colour, drawn_on = first.get("colour") or first.get("color"), first.get("condition") or condition
        gates.append(
            polygon_gate(
                gene_map, rows[["x", "y"]], number, None if name == str(number) else name, colour, drawn_on
            )
        )
    (left, low), (right, high) = gene_map.positions.min(axis=0), gene_map.positions.max(axis=0)
    extent = f"The map runs from {left:.3g} to {right:.3g} in x, and from {low:.3g} to {high:.3g} in y."
    require(any(gate.genes for gate in gates), f"no gene lies inside these polygons. {extent}")
    if empty := [gate.name for gate in gates if not gate.genes]:
        note(f"Warning: no gene lies inside {listing(empty)}. {extent}")
    return tuple(gates)


def _from_sets(source: SetSources, gene_map: GeneMap) -> tuple[Gate, ...]:
    species, measured = gene_map.settings["species"], gene_map.statistics.genes
    with prefixed("Gates: "):
        given = gather_sets(source, species)
        sets = align_sets(given, measured, species, keep_ids=gene_map.settings["keep_ids"]).to_sets()
    if not any(sets.values()):
        raise too_few_in_common(0, 1, sorted(ids_in_sets(given)), list(measured), "the study")
    numbers = _numbers(list(given))
    gates = [
        Gate.numbered(number, sets[name], None if name == str(number) else name)
        for number, name in zip(numbers, given, strict=True)
    ]
    return carried_over(gates, gene_map)
