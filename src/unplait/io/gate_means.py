"""Samples × gates of a map's folder, for its gates as they are now."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.errors import concerning, count, listing, parsing, require
from unplait.io.expression import read_table
from unplait.io.gates import Gate
from unplait.io.grid import read_grid
from unplait.io.lazy import element, opened
from unplait.io.map_folders import (
    GATE_MEANS,
    MAP_FILE,
    current_gates,
    first_gates,
    gates_changed,
    map_folder,
)
from unplait.io.results import is_as_written, read_record
from unplait.io.sheets import frame_from_grid
from unplait.notes import note

_TOP_GENES = 10


class GateMeans(NamedTuple):
    values: pd.DataFrame  # samples × gates
    descriptions: pd.DataFrame  # for each gate: name, which is its annotation, and top_genes
    genes: dict[str, list[str]]


def outdated_means(path: Path) -> Path | None:
    """The map's folder, if this is its table of gate means, and the gates changed after that was written."""
    if path.name not in GATE_MEANS:
        return None
    folder = map_folder(path) or map_folder(path.parent)
    return folder if folder and gates_changed(folder) else None


def current_means(folder: Path) -> GateMeans:
    """A gate whose genes are as they were keeps its column of the written table. The others are averaged anew."""
    gates = [gate for gate in current_gates(folder) if gate.genes]
    with concerning(folder):
        require(gates, "this map has no gates. Draw some, or loosen DBSCAN.")
        written, top_genes = _written(folder)
        first = first_gates(folder).gates if gates_changed(folder) else gates
        columns = {frozenset(gate.genes): gate.name for gate in first if gate.name in written}
        found = {
            gate.name: (written[name], top_genes.get(name, ""))
            for gate in gates
            if (name := columns.get(frozenset(gate.genes)))
        }
        if changed := [gate for gate in gates if gate.name not in found]:
            found |= _averaged(folder, changed, len(written))
        gates = [gate for gate in gates if gate.name in found]
        require(gates, "no gene of its gates is on the map. Write them as map.tsv has them.")
    names = pd.Index([gate.name for gate in gates], dtype=object)
    return GateMeans(
        pd.DataFrame({name: found[name][0] for name in names}, columns=names).rename_axis("sample"),
        pd.DataFrame(
            {"name": [gate.annotation for gate in gates], "top_genes": [found[name][1] for name in names]},
            names,
        ),
        {gate.name: list(gate.genes) for gate in gates},
    )


def _written(folder: Path) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table of means, and each gate's top genes."""
    path = next((folder / name for name in GATE_MEANS if (folder / name).is_file()), None)
    changed = gates_changed(folder)
    if path is None or (changed and not any(gate.genes for gate in first_gates(folder).gates)):
        return pd.DataFrame(), {}
    require(
        not (changed and read_record(folder)) or is_as_written(path),
        f"its gates and {path.name} were both changed. To use that table, copy it elsewhere. To use the gates, give "
        "the folder to 'unplait gate' as --gates.",
    )
    with concerning(path):
        table = read_table(path)
    listed = frame_from_grid(read_grid(tops)) if (tops := folder / "gates.tsv").is_file() else None
    return (
        pd.DataFrame(table.values, table.rows.index, table.columns.index),
        {} if listed is None else dict(zip(listed["name"], listed["top_genes"], strict=True)),
    )


def _averaged(folder: Path, gates: list[Gate], samples: int) -> dict[str, tuple[pd.Series, str]]:
    """Each gate's mean, and the genes that follow it best. `samples` is how many the written table has, or 0."""
    require(
        (folder / MAP_FILE).is_file(),
        f"its gates were changed, and it has no {MAP_FILE} to average them from.",
    )
    with parsing("an unplait map"), opened(folder / MAP_FILE) as root:
        values = pd.DataFrame(
            root["X"][:], *(element(root[axis]).index.astype(object) for axis in ("obs", "var"))
        )
        samples = samples or json.loads(element(root["uns/settings"]))["samples"]
    require(
        len(values) >= samples,
        f"its gates were changed, and the saved map keeps only {len(values):,} of the {samples:,} samples. To average "
        "them in all, run 'unplait map' on the expression, with this folder as --gates.",
    )
    if absent := sorted({gene for gate in gates for gene in gate.genes} - set(values.columns)):
        note(
            f"The gates have {count(len(absent), 'gene')} that the map lacks, and their means leave out: {listing(absent)}."
        )
    found = {}
    for gate in gates:
        own = values.loc[:, values.columns.isin(gate.genes)].astype(float)
        if own.shape[1]:
            # Centred first, so that a missing value of a high or low gene does not move the mean.
            levels = own.mean().fillna(0)
            mean = (own - levels).mean(axis=1) + levels.mean()
            with np.errstate(invalid="ignore", divide="ignore"):
                leading = own.corrwith(mean).sort_values(ascending=False, kind="stable").index[:_TOP_GENES]
            found[gate.name] = mean, ", ".join(leading)
    return found
