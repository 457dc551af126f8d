"""Gene lists and their backgrounds, from files, map folders and models."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.errors import InputError, concerning, listing, require
from unplait.genes.sets import GeneSets
from unplait.io.features import read_result_table
from unplait.io.findings import findings
from unplait.io.gene_sets import gather_sets
from unplait.io.grid import Grid, read_grid
from unplait.io.map_folders import DRAWN_GATES, GATE_SETS, GATES_FILE, MAP_FILE
from unplait.io.results import read_record
from unplait.io.set_tables import STATISTIC, gene_column
from unplait.io.text import existing
from unplait.notes import prefixed

MEASURED = "genes.tsv"


def is_map(source: object) -> bool:
    """A map's folder, or a file in it that holds its gates."""
    return isinstance(source, str | Path) and (_folder_of(Path(source)) / GATE_SETS).is_file()


def _folder_of(path: Path) -> Path:
    in_map = (
        path.name in (GATE_SETS, GATES_FILE, DRAWN_GATES, MAP_FILE) and path.with_name(MEASURED).is_file()
    )
    return path.parent if in_map else path


def is_ids(source: object) -> bool:
    return isinstance(source, list | tuple | set | frozenset | np.ndarray | pd.Index | pd.Series)


def read_lists(source: Any, species: str = "human") -> GeneSets:
    """From a map's folder, anything that holds gene sets, or the ids themselves."""
    if is_ids(source):
        ids = sorted(source, key=str) if isinstance(source, set | frozenset) else source
        source = {"list": list(dict.fromkeys(ids))}
    lists = gather_sets(source, species)
    require(any(lists.values()), "the list of genes is empty.")
    return lists


def choose_lists(lists: GeneSets, wanted: Sequence[str | int] | str | int | None) -> GeneSets:
    """Some of the lists, by name in any letter case. A number stands for the gate or LV with that number."""
    if wanted is None or wanted == []:
        return lists
    chosen = {}
    for name in map(str, [wanted] if isinstance(wanted, str | int) else wanted):
        keys = {_key(name), f"gate{name}", f"lv{name}"}
        found = [name] if name in lists else [title for title in lists if _key(title) in keys]
        require(len(found) == 1, f"no single list is called {name!r}. The lists are: {listing(lists, 20)}.")
        chosen[found[0]] = lists[found[0]]
    return chosen


def _key(name: str) -> str:
    return name.casefold().replace(" ", "").replace("_", "")


def map_background(source: Path) -> tuple[pd.Index, dict[str, Any]]:
    """The genes that a map's study measured, and the options with which it was read."""
    folder = _folder_of(source)
    with concerning(folder):
        require(
            (folder / MEASURED).is_file(), f"has no {MEASURED}. Give the measured genes with --background."
        )
    with concerning(folder / MEASURED):
        table = read_result_table(folder / MEASURED)
    if "detected" in table:
        table = table[table["detected"].str.lower().isin(["true", "1", "yes"])]
    return pd.Index(table.iloc[:, 0], dtype=object), (read_record(folder) or {}).get("options", {})


def ids_of(source: Any) -> Collection[str] | None:
    """The ids in a plain list, a file of one column or a table of results. None for an expression table."""
    if is_ids(source) or isinstance(source, Mapping):
        return list(dict.fromkeys(gene for genes in read_lists(source).values() for gene in genes))
    if (grid := _small_grid(source)) is None:
        return None
    if grid.width > 1 and not any(STATISTIC.fullmatch(title) or title == "gate" for title in grid.row(0)[1:]):
        return None
    return ids_of(read_lists(source) if grid.width == 1 else list(filter(None, _gene_column(grid))))


def tested_genes(source: Any) -> list[str] | None:
    """If this is a whole table of tests, the genes that had one."""
    grid = _small_grid(source) if isinstance(source, str | Path) and Path(source).is_file() else None
    if grid is None or (found := findings([grid.column(column) for column in range(grid.width)])) is None:
        return None
    return list(dict.fromkeys(filter(None, np.array(_gene_column(grid), object)[found.tested])))


def _gene_column(grid: Grid) -> list[str]:
    return gene_column([grid.column(column) for column in range(grid.width)])[1:]


def _small_grid(source: Any) -> Grid | None:
    if not isinstance(source, str | Path):
        return None
    with concerning(source):
        path = existing(source)
    # A table of results is a few megabytes at most, so a large study is not read twice.
    if path.is_dir() or path.stat().st_size > 20_000_000:
        return None
    try:
        with prefixed(None):
            return read_grid(path)
    except InputError:
        return None
