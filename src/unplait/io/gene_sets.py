"""Gene sets and gene lists, from GMT files, tables and the built-in collections."""

import gzip
import json
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import dropwhile, islice, zip_longest
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from unplait.errors import InputError, concerning, listing, parsing, require
from unplait.genes import OTHER
from unplait.genes.collections import COLLECTIONS, DEFAULT, collection_path, default_collections
from unplait.genes.sets import GeneSets, combine
from unplait.genes.species import gene_share
from unplait.io import rds
from unplait.io.gates import FORMAT as GATES_FORMAT
from unplait.io.gates import Gate
from unplait.io.grid import clean_name, parse_grid, read_grid, split_line, workbook_rows
from unplait.io.map_folders import GATES_FILE, MAP_FILE, current_gates, gates_changed, gates_in, map_folder
from unplait.io.set_tables import (
    EXPECTED,
    NothingSignificant,
    are_lists,
    check_size,
    distinct,
    sets_from_columns,
    sets_from_grid,
    sets_from_matrix,
)
from unplait.io.table import labels, table_from_frame
from unplait.io.text import MAX_LIST_CELLS, WORKBOOKS, read_text, suffix
from unplait.notes import prefixed


@runtime_checkable
class HasGeneSets(Protocol):
    def gene_sets(self) -> GeneSets: ...


type OneSource = str | Path | Mapping[str, Collection[str]] | pd.DataFrame | HasGeneSets
type SetSources = OneSource | Sequence[OneSource]
# What map, fit, prior, signature, classify and diseases write.
_IN_FOLDERS = ("gates.gmt", "top_genes.gmt", "prior.gmt", "markers.gmt", "genes.gmt", "gene_sets.gmt")
_WORD = re.compile(r"""[^\s,;"']+""")
_NO_GATES = "this map has no gates. Draw some, or loosen DBSCAN."


def read_gene_sets(*sources: OneSource, species: str = "human") -> GeneSets:
    """Gene sets, as a dictionary from name to gene ids as written.

    A source is a GMT, GMX or JSON file, a table of sets and genes, a column for each set, a 0/1 membership matrix, a
    list of genes, a map or a fitted model, a folder of results, the name of a built-in collection, or "default",
    which is the default prior for `species`.
    """
    return combine([collection for source in sources for collection in _collections(source, species)])


def gather_sets(sources: SetSources, species: str) -> GeneSets:
    return read_gene_sets(*(sources if isinstance(sources, list | tuple) else [sources]), species=species)


def _collections(source: OneSource, species: str) -> list[Mapping[str, Collection[str]]]:
    if isinstance(source, pd.DataFrame):
        words = sum(
            pd.api.types.infer_dtype(cells) in ("string", "categorical") for _, cells in source.items()
        )
        if words > (source.shape[1] > 2):
            columns = [list(labels([name, *cells]).index) for name, cells in source.items()]
            return [sets_from_columns(columns, "list")]
        return [sets_from_matrix(table_from_frame(source, "rows"))]
    if isinstance(source, HasGeneSets):
        source = source.gene_sets()
        require(source, _NO_GATES)
    if isinstance(source, Mapping):
        require(
            not any(isinstance(genes, str) for genes in source.values()),
            "each gene set must be a list of genes.",
        )
        return [{str(name): [str(gene).strip() for gene in genes] for name, genes in source.items()}]
    require(
        isinstance(source, str | Path),
        f"gene sets cannot be a {type(source).__name__}. Give a file, a name or a dictionary.",
    )
    name, path = str(source).lower(), Path(source).expanduser()
    if not path.is_file() and (name in COLLECTIONS or name == DEFAULT):
        require(
            species != OTHER,
            "the ids are not human or mouse genes, so the built-in gene sets do not apply. Give your own with --prior, "
            "or use --no-prior. To read rat symbols as mouse ones, say --species mouse.",
        )
        return [_built_in(each) for each in (default_collections(species) if name == DEFAULT else [name])]
    with concerning(source):
        require(
            path.exists(),
            f"no such file or built-in collection. The collections are: {listing([DEFAULT, *COLLECTIONS], 30)}.",
        )
        folder = map_folder(path)
        if folder and (path.name in (GATES_FILE, MAP_FILE) or gates_changed(folder)):
            return [_from_gates(current_gates(folder))]
        sets = _read_file(_in_folder(path) if path.is_dir() else path)
        require(
            any(sets.values()),
            f"holds no gene sets. {EXPECTED}",
        )
        return [sets]


def _from_gates(gates: tuple[Gate, ...]) -> GeneSets:
    sets = {gate.name: list(gate.genes) for gate in gates if gate.genes}
    require(sets, _NO_GATES)
    return sets


def _in_folder(folder: Path) -> Path:
    found = [folder / name for name in _IN_FOLDERS if (folder / name).is_file()]
    require(found, f"holds none of {listing(_IN_FOLDERS)}. Name the file of genes itself.")
    require(found[0].stat().st_size or found[0].name != "gates.gmt", _NO_GATES)
    return found[0]


def _built_in(name: str) -> GeneSets:
    """These files are clean, and large enough for the care that users' files need to take time."""
    rows = (
        line.split("\t") for line in gzip.decompress(collection_path(name).read_bytes()).decode().splitlines()
    )
    return {row[0]: row[2:] for row in rows}


def _read_file(path: Path) -> GeneSets:
    ending, name = suffix(path), path.name.split(".")[0]
    if ending in rds.R_FILES:
        content = rds.read_r_object(path)
        return read_gene_sets(content if isinstance(content, dict) else rds.r_frame(content))
    if ending == ".json":
        return _from_json(path)
    text = (
        None
        if ending in WORKBOOKS
        else read_text(path, MAX_LIST_CELLS if ending in (".gmt", ".gmx") else None)
    )
    if ending == ".gmt":
        return _from_rows(_rows(path, text))
    if ending == ".gmx":
        return _from_rows(_turned(_rows(path, text)))
    if text and (genes := _typed_list(text)):
        return {name: genes}
    try:
        return sets_from_grid(read_grid(path) if text is None else parse_grid(text), name)
    except NothingSignificant:
        raise
    except InputError:
        # Rows of different lengths are GMT under another name, unless they start as a table does.
        rows = _rows(path, text)
        if rows and gene_share(rows[0]) <= 0.5 and are_lists(columns := _turned(rows)):
            return sets_from_columns(columns, name)
        if len({len(row) for row in rows[:5]}) == 1 or np.median([len(row) for row in rows] or [0]) < 4:
            raise
        return _from_rows(rows)


def _from_json(path: Path) -> GeneSets:
    """A list of genes under each name, or as MSigDB has them, under its geneSymbols; or gates."""
    with parsing("JSON"):
        content = json.loads(read_text(path, MAX_LIST_CELLS))
    require(isinstance(content, dict), "should give a list of genes under the name of each set.")
    if content.get("format") == GATES_FORMAT:
        return _from_gates(gates_in(path))
    sets = {
        name: each.get("geneSymbols") if isinstance(each, dict) else each for name, each in content.items()
    }
    wrong = [name for name, genes in sets.items() if not isinstance(genes, list)]
    require(
        not wrong,
        f"should give a list of genes under the name of each set, and has none for {listing(wrong)}.",
    )
    return {name: distinct(labels(genes).index) for name, genes in sets.items()}


def _typed_list(text: str) -> list[str]:
    """Genes as they are pasted: between commas or spaces, on one line or on several. Empty for anything else."""
    if len(text) > MAX_LIST_CELLS:
        return []
    first, _, rest = text.strip().partition("\n")
    words = _WORD.findall(first)
    if "\t" in first or rest:
        # Two genes to a line are a regulator and its target, and a row with tabs among others is a set.
        if len(words) < 3 or gene_share(words) < 0.8 or "\t" in rest:
            return []
        words = _WORD.findall(text)
        return distinct(words) if gene_share(words) >= 0.8 else []
    return distinct(words)


def _rows(path: Path, text: str | None) -> list[list[str]]:
    if text is None:
        rows = workbook_rows(path)
    else:
        delimiter = "\t" if "\t" in text else max(",;", key=text.count)
        check_size(text.count(delimiter) + text.count("\n"))
        rows = [split_line(line, delimiter) for line in text.split("\n")]
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
    rows = [row for row in rows if row and not row[0].startswith("#")]
    return list(dropwhile(lambda row: len(row) == 1, rows))


def _turned(rows: list[list[str]]) -> list[list[str]]:
    """The columns under the first row's cells."""
    check_size(len(rows) * len(rows and rows[0]))
    return [
        list(map(clean_name, column))
        for column in islice(zip_longest(*rows, fillvalue=""), len(rows and rows[0]))
    ]


def _from_rows(rows: list[list[str]]) -> GeneSets:
    rows = [row for row in rows if len(row) > 1]
    # The second cell is a description, but some writers leave it out.
    seconds = [row[1] for row in rows]
    start = 1 if all(seconds) and gene_share(seconds) > 0.8 and seconds != [row[0] for row in rows] else 2
    return combine([{clean_name(row[0]): distinct(map(clean_name, row[start:]))} for row in rows])


def ids_in_sets(sources: SetSources | None) -> set[str]:
    with prefixed(None):
        return set() if sources is None else set().union(*gather_sets(sources, "human").values())
