"""Gene sets and gene lists, from GMT files, tables and the built-in collections."""

import gzip
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import dropwhile, islice, zip_longest
from pathlib import Path
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd
import pyarrow as pa

from unplait.errors import InputError, concerning, count, listing, parsing, require
from unplait.genes import OTHER
from unplait.genes.collections import COLLECTIONS, DEFAULT, collection_path, default_collections
from unplait.genes.sets import GeneSets, combine
from unplait.genes.species import gene_share
from unplait.io import rds
from unplait.io.grid import WORKBOOKS, Grid, clean_name, parse_grid, read_grid, split_line, workbook_rows
from unplait.io.layout import GENE_HEADER, table_from_grid
from unplait.io.numbers import classify
from unplait.io.table import Table, labels, table_from_frame
from unplait.io.text import MAX_CELLS, read_text, suffix
from unplait.notes import note, prefixed


@runtime_checkable
class HasGeneSets(Protocol):
    def gene_sets(self) -> GeneSets: ...


OneSource: TypeAlias = str | Path | Mapping[str, Collection[str]] | pd.DataFrame | HasGeneSets
SetSources: TypeAlias = OneSource | Sequence[OneSource]
# What map, fit, prior, signature, classify and diseases write.
_IN_FOLDERS = ("gates.gmt", "top_genes.gmt", "prior.gmt", "markers.gmt", "genes.gmt", "gene_sets.gmt")
_SET_HEADER = re.compile(
    r"(gene.?)?set.*|pathway.*|term.*|cell.*|module.*|signature.*|gs.name|source|name|gate|cluster|lv", re.I
)
# Under these headings, sets may be bare numbers.
_GROUPING = re.compile(r"gate|cluster|module", re.I)
STATISTIC = re.compile(
    r"p|(adj.?)?p.?val(ue)?(.?adj)?|p.?adj|q.?val(ue)?|fdr|(avg.?)?(log2?.?)?(fc|fold.?change)|stat|score|rank|weight",
    re.I,
)
_SEPARATOR = re.compile(r"\s*[,;]\s+|[,;](?=\D)|[,;](?=\d+(?:[,;]|$))")
_WORD = re.compile(r"""[^\s,;"']+""")
_MARKS, _NO_MARKS = ("1", "1.0", "1,0", "TRUE", "X", "YES"), ("0", "0.0", "0,0", "FALSE", "NO", "NA", "")
_BINARY = re.compile(r"\s*[01]([.,]0*)?(e[-+]?0+)?\s*", re.I)
_WIDEST_RESULTS = 60  # columns
_NO_GATES = "this map has no gates. Draw some, or loosen DBSCAN."
_NOT_MARKS = "a membership matrix may hold only 0 and 1. Is this an expression table? For one list, give only its column of genes."
_EXPECTED = (
    "Expected GMT, two columns (set and gene), a column for each set, a 0/1 matrix, or a list of genes."
)
_MEMBER_HEADER = re.compile(
    rf"{GENE_HEADER.pattern}|target|members?|markers?|id|.*(symbol|gene.?name|gene.?id).*|(ensembl|entrez).*",
    re.I,
)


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
            return [_from_columns(columns, "list")]
        return [_from_matrix(table_from_frame(source, "rows"))]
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
        sets = _read_file(_in_folder(path) if path.is_dir() else path)
        require(
            any(sets.values()),
            f"holds no gene sets. {_EXPECTED}",
        )
        return [sets]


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
        return _from_json(read_text(path))
    text = None if ending in WORKBOOKS else read_text(path)
    if ending == ".gmt":
        return _from_rows(_rows(path, text))
    if ending == ".gmx":
        return _from_rows(_turned(_rows(path, text)))
    if text and (genes := _typed_list(text)):
        return {name: genes}
    try:
        return _from_grid(read_grid(path) if text is None else parse_grid(text), name)
    except InputError:
        # Rows of different lengths are GMT under another name, unless they start as a table does.
        rows = _rows(path, text)
        if rows and gene_share(rows[0]) <= 0.5 and _are_lists(columns := _turned(rows)):
            return _from_columns(columns, name)
        if len({len(row) for row in rows[:5]}) == 1 or np.median([len(row) for row in rows] or [0]) < 4:
            raise
        return _from_rows(rows)


def _from_json(text: str) -> GeneSets:
    """A list of genes under each name, or as MSigDB has them, under its geneSymbols."""
    with parsing("JSON"):
        content = json.loads(text)
    require(isinstance(content, dict), "should give a list of genes under the name of each set.")
    sets = {
        name: each.get("geneSymbols") if isinstance(each, dict) else each for name, each in content.items()
    }
    wrong = [name for name, genes in sets.items() if not isinstance(genes, list)]
    require(
        not wrong,
        f"should give a list of genes under the name of each set, and has none for {listing(wrong)}.",
    )
    return {name: _distinct(labels(genes).index) for name, genes in sets.items()}


def _typed_list(text: str) -> list[str]:
    """Genes as they are pasted: between commas or spaces, on one line or on several. Empty for anything else."""
    first, _, rest = text.strip().partition("\n")
    words = _WORD.findall(first)
    if "\t" in first or rest:
        # Two genes to a line are a regulator and its target, and a row with tabs among others is a set.
        if len(words) < 3 or gene_share(words) < 0.8 or "\t" in rest:
            return []
        words = _WORD.findall(text)
        return _distinct(words) if gene_share(words) >= 0.8 else []
    return _distinct(words)


def _distinct(cells: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, cells)))


def _rows(path: Path, text: str | None) -> list[list[str]]:
    if text is None:
        rows = workbook_rows(path)
    else:
        delimiter = "\t" if "\t" in text else max(",;", key=text.count)
        rows = [split_line(line, delimiter) for line in text.split("\n")]
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
    rows = [row for row in rows if row and not row[0].startswith("#")]
    return list(dropwhile(lambda row: len(row) == 1, rows))


def _turned(rows: list[list[str]]) -> list[list[str]]:
    """The columns under the first row's cells."""
    require(
        len(rows) * len(rows and rows[0]) <= MAX_CELLS // 10,
        f"has more than the limit of {MAX_CELLS // 10:,} cells for a column for each set. Save it as GMT.",
    )
    return [
        list(map(clean_name, column))
        for column in islice(zip_longest(*rows, fillvalue=""), len(rows and rows[0]))
    ]


def _from_rows(rows: list[list[str]]) -> GeneSets:
    rows = [row for row in rows if len(row) > 1]
    # The second cell is a description, but some writers leave it out.
    seconds = [row[1] for row in rows]
    start = 1 if all(seconds) and gene_share(seconds) > 0.8 and seconds != [row[0] for row in rows] else 2
    return combine([{clean_name(row[0]): _distinct(map(clean_name, row[start:]))} for row in rows])


def _from_grid(grid: Grid, name: str) -> GeneSets:
    header, cells = grid.row(0), grid.block(range(1, min(grid.height, 200)), range(1, grid.width))
    if len(cells) and not any(_GROUPING.fullmatch(title) or STATISTIC.fullmatch(title) for title in header):
        if _are_marks(cells):
            marks = grid.block(range(1, grid.height), range(1, grid.width)).dictionary_encode()
            if _are_marks(marks.dictionary):
                ticked = np.array([cell.strip().upper() in _MARKS for cell in marks.dictionary.to_pylist()])
                values = ticked[marks.indices.to_numpy()].reshape(grid.width - 1, -1)
                return _from_matrix(Table(values.T, labels(grid.column(0, 1)), labels(header[1:])))
        cells = cells.take(np.arange(0, len(cells), len(cells) // 5000 + 1))
        numbers = cells.filter(classify(cells)[0]).to_pylist()
        # A matrix with a stray cell or row is still a matrix, and a wide table of other numbers is a mistake.
        binary = sum(bool(_BINARY.fullmatch(cell)) for cell in numbers) > 0.75 * len(numbers) > len(cells) / 4
        if binary or (
            grid.width > _WIDEST_RESULTS and len(numbers) > len(cells) / 2 and gene_share(numbers) < 0.8
        ):
            return _from_matrix(table_from_grid(grid)[0])
    return _from_columns([grid.column(column) for column in range(grid.width)], name)


def _are_marks(cells: pa.Array) -> bool:
    return {cell.strip().upper() for cell in cells.unique().to_pylist()} <= {*_MARKS, *_NO_MARKS}


def _are_lists(columns: list[list[str]]) -> bool:
    """Whether each column is a set under its name. A column of sets' names, however like genes, repeats itself."""
    header = [column[0] for column in columns]
    if len(columns) < 2 or not all(header) or any(map(_MEMBER_HEADER.fullmatch, header)):
        return False
    members = ([cell for cell in column[1:] if cell and cell != "NA"] for column in columns)
    return gene_share(header) <= 0.5 and all(
        len(set(genes)) > 0.8 * len(genes) and gene_share(genes) > 0.5 for genes in members
    )


def _from_columns(columns: list[list[str]], name: str) -> GeneSets:
    """A column for each set; a column of genes beside one of their sets; or else one list, called `name`."""
    if len(columns) == 1:
        genes = [
            cell for cell in columns[0] if not (_MEMBER_HEADER.fullmatch(cell) or cell.startswith(("#", ">")))
        ]
        return {name: _distinct(genes)}
    remarks = [
        column
        for column in columns[2:]
        if sum(map(bool, column)) < len(column) / 2 and not gene_share(column)
    ]
    if _are_lists(lists := [column for column in columns if column not in remarks]):
        note(f"Took each column of {name} as a set of genes.")
        # R fills the shorter columns with NA.
        return combine(
            [{title: _distinct(gene for gene in genes if gene != "NA")} for title, *genes in lists]
        )
    genes = max(reversed(columns) if len(columns) == 2 else columns, key=_like_genes)
    require(
        len(columns) == 2 or _MEMBER_HEADER.fullmatch(genes[0]) or gene_share(genes) > 0.5,
        f"has no column of genes. {_EXPECTED} If it is GMT, end its name in .gmt.",
    )
    others = [column for column in columns if column is not genes]
    owners = [column for column in others if _SET_HEADER.fullmatch(column[0])] if len(others) > 1 else others
    for names in sorted(owners, key=lambda column: not _GROUPING.fullmatch(column[0])):
        if sets := _from_pairs(names, genes, leading=names is columns[0], alone=len(others) == 1):
            if unused := [column[0] for column in others if STATISTIC.fullmatch(column[0])]:
                note(f"Took every row of {name}, whatever it has under {listing(unused)}.")
            return sets
    require(
        any(
            _MEMBER_HEADER.fullmatch(column[0]) or gene_share(column) < 0.5
            for column in columns[2:] or columns
        )
        or len(columns) == 2,
        f"has genes in most columns, and no header. {_EXPECTED} If it is GMT, end its name in .gmt.",
    )
    require(
        len(columns) < 4
        or sum(map(_holds_numbers, others)) < 3
        or any(STATISTIC.fullmatch(column[0]) for column in others),
        _NOT_MARKS,
    )
    members = _distinct(genes[not gene_share(genes[:1]) :])
    note(f"Took all {count(len(members), 'gene')} of {name} as one list, whatever its other columns say.")
    return {name: members}


def _holds_numbers(column: list[str]) -> bool:
    numbers, words = classify(pa.array(column[1:200], pa.string()))
    return bool(numbers.any() and not words.any())


def _like_genes(column: list[str]) -> tuple[bool, bool, bool, float, int]:
    title = column[0]
    # Small numbers are also Entrez ids, so symbols count for more.
    share = round(gene_share(column), 1) / (1 + _holds_numbers(column))
    is_other = bool(_SET_HEADER.fullmatch(title) or STATISTIC.fullmatch(title))
    return (
        bool(GENE_HEADER.fullmatch(title)),
        bool(_MEMBER_HEADER.fullmatch(title)),
        not is_other,
        share,
        len(set(column)),
    )


def _from_pairs(names: list[str], genes: list[str], *, leading: bool, alone: bool) -> GeneSets:
    """Empty if the names only describe the genes, as fold changes and full names do."""
    title, numbered = names[0], _holds_numbers(names)
    grouping = bool(_GROUPING.fullmatch(title))
    if numbered and not grouping:
        whole = all(name.isdecimal() for name in names[1:] if name)
        if not (whole and alone) or STATISTIC.fullmatch(title):
            return {}
    # A header is told by its words, or by a set name that never comes again.
    headed = bool(_MEMBER_HEADER.fullmatch(genes[0])) or (
        names.count(title) == 1 and not gene_share(_SEPARATOR.split(genes[0]))
    )
    sets: dict[str, list[str]] = defaultdict(list)
    for name, cell in zip(names[headed:], genes[headed:], strict=True):
        if name:
            sets[title + name if grouping and name.isdecimal() else name] += _SEPARATOR.split(cell)
    named = _SET_HEADER.fullmatch(title) and title.lower() != "name"
    if (
        not named
        and (numbered or not (leading and alone) or gene_share(names) > 0.5)
        and np.median([len(each) for each in sets.values()] or [0]) < 2
    ):
        return {}
    # A map's genes in gate 0 are in none.
    return {name: _distinct(members) for name, members in sets.items() if not (grouping and name == "gate0")}


def _from_matrix(table: Table) -> GeneSets:
    if gene_share(table.columns.index) > max(0.2, gene_share(table.rows.index)):
        table = table.transposed()
    require(any(table.rows.index), "has no gene ids. Put them in the first column.")
    values = np.nan_to_num(table.values.astype(float))
    require(
        np.isin(values, (0, 1)).all(),
        _NOT_MARKS,
    )
    return combine(
        [
            {name: _distinct(table.rows.index[column > 0])}
            for name, column in zip(table.columns.index, values.T, strict=True)
        ]
    )


def ids_in_sets(sources: SetSources | None) -> set[str]:
    with prefixed(None):
        return set() if sources is None else set().union(*gather_sets(sources, "human").values())
