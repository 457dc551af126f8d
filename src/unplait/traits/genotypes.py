"""Genotypes from a VCF, a PLINK set, a dosage table or a DataFrame, as blocks of variants × samples."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from unplait.core.study import check_sample_ids
from unplait.errors import InputError, listing, parsing, require
from unplait.io.expression import is_text, read_parquet
from unplait.io.grid import Grid, clean_name, find_delimiter, parse_grid, read_grid, split_line
from unplait.io.sheets import read_samples
from unplait.io.table import labels
from unplait.io.text import WORKBOOKS, decode, existing, suffix
from unplait.notes import note, prefixed
from unplait.prepare.loading import as_table
from unplait.prepare.reading import Reading
from unplait.progress import track
from unplait.traits import parsing as kernels
from unplait.traits.plink import BIM_LABELS, Fileset, open_plink
from unplait.traits.variants import VCF_LABELS, label_columns

BLOCK_BYTES = 1 << 21
MAX_LINE_BYTES = 1 << 28
_HEAD_BYTES = 1 << 22
_VALUES_A_BLOCK = 1 << 20
_VCF_HEADER = re.compile(rb"^#CHROM\tPOS\t.*\n", re.M)
_BINARY = (".bcf", ".bgen", ".pgen", ".pvar", ".psam")


class Block(NamedTuple):
    dosages: np.ndarray  # variants × samples, NaN for a missing call; the reader's own, so free to change
    labels: pa.Array  # for each variant, the cells that describe it, each before a tab
    passed_over: int = 0


@dataclass(frozen=True)
class Genotypes:
    """`read` turns each of the pieces into a block, and can run on several threads."""

    samples: pd.Index  # those wanted that have genotypes, in the order of the blocks' columns
    unused: int  # the other columns
    label_names: list[str]
    pieces: Iterator[Any]
    read: Callable[[Any], Block]


@dataclass(frozen=True)
class Source:
    """What is known before the samples are. Exactly one of frame, grid, path and plink holds the values."""

    header: list[str]
    row_ids: list[list[str]] = field(default_factory=list)  # columns that could hold the samples
    frame: pd.DataFrame | None = None
    grid: Grid | None = None
    path: Path | None = None
    plink: Fileset | None = None
    start: int = 0  # of the first line of values
    delimiter: str = "\t"
    vcf: bool = False

    @property
    def names(self) -> set[str]:
        return set(self.header).union(*self.row_ids)


def open_genotypes(given: Any) -> Source:
    if not isinstance(given, str | Path):
        return _of_frame(given)
    if fileset := open_plink(given):
        return Source(fileset.people, fileset.spellings[1:], plink=fileset)
    path = existing(given)
    require(
        suffix(path) not in _BINARY,
        "is a binary format that unplait does not read. Convert it to VCF, with 'bcftools view' or 'plink2 --export vcf'.",
    )
    if suffix(path) in WORKBOOKS:
        return _of_grid(read_grid(path))
    if not is_text(path):
        return _of_frame(read_parquet(path) if suffix(path) in (".parquet", ".pq") else path)
    with parsing("genotypes"), path.open("rb") as stored, xopen(stored, "rb", threads=0) as file:
        head = file.read(_HEAD_BYTES)
        head += file.readline(MAX_LINE_BYTES)
        while head.startswith(b"##") and not _VCF_HEADER.search(head) and len(head) < MAX_LINE_BYTES:
            if not (more := file.read(len(head)) + file.readline(MAX_LINE_BYTES)):
                break
            head += more
    found = _VCF_HEADER.search(head.replace(b"\xef\xbb\xbf#", b"\n\n\n#", 1))
    if found and (header := decode(found[0]).rstrip().split("\t"))[8:9] == ["FORMAT"]:
        return Source([*map(str.strip, header)], path=path, start=found.end(), vcf=True)
    require(
        len(head) < MAX_LINE_BYTES,
        f"has a header or a line of over {MAX_LINE_BYTES >> 20} MB. Save it with the variants in rows.",
    )
    require(
        not head.startswith(b"##fileformat=VCF"),
        "is a VCF with no genotypes: it lacks a #CHROM line with FORMAT and the samples, between tabs.",
    )
    return _of_grid(read_grid(path)) if len(head) < _HEAD_BYTES or b"\0" in head else _of_head(head, path)


def _of_frame(given: Any) -> Source:
    if not isinstance(given, pd.DataFrame):
        table = as_table(given, Reading())
        given = pd.DataFrame(table.values[:], table.rows.index, table.columns.index, copy=False)
    require(given.size, "the genotype table is empty.")
    if isinstance(given.index, pd.RangeIndex) and not pd.api.types.is_numeric_dtype(given.iloc[:, 0]):
        given = given.set_index(given.columns[0])
    return Source(list(labels(given.columns).index), [list(labels(given.index).index)], frame=given)


def _of_grid(grid: Grid) -> Source:
    # PLINK's .raw has the family before the person.
    return Source(grid.row(0), [grid.column(column, 1) for column in range(min(2, grid.width))], grid=grid)


def _of_head(head: bytes, path: Path) -> Source:
    """A table too large to read whole before it is known to have its variants in rows."""
    lines = head.split(b"\n", 200)[:-1][:200]
    require(lines, f"has a line of over {MAX_LINE_BYTES >> 20} MB. Save it with the variants in rows.")
    text = decode(b"\n".join(lines) + b"\n")
    grid, delimiter = parse_grid(text, keep_columns=True), find_delimiter(text.split("\n"))
    require(grid.height > 1, "has no values below its header.")
    start = sum(len(line) + 1 for line in lines[: grid.lines[1] - 1])
    return Source(grid.row(0), _of_grid(grid).row_ids, path=path, start=start, delimiter=delimiter)


def _positions(ids: list[str], samples: pd.Index) -> pd.Series:
    """Where the samples are among the ids, for those that are. PLINK writes a person as FID_IID."""
    best = pd.Series([], dtype=int)
    doubled = [re.sub(r"^(?:0_(.+)|(.+)_\2)$", r"\1\2", name) for name in ids]
    for spelling in (ids, doubled, [name.partition("_")[2] for name in ids]):
        index = pd.Index(spelling, dtype=object)
        if spelling is ids:
            check_sample_ids(index[index.isin(samples)])
        sheet = pd.DataFrame({"at": np.arange(len(ids)) + 0.5}, index)[~index.duplicated(keep=False)]
        with prefixed(None), suppress(InputError):
            found = read_samples(sheet, samples)["at"].dropna().astype(int)
            best = found if len(found) > len(best) else best
        if len(best) >= min(len(samples), len(ids)) / 2:
            break
    return best.sort_values()


def genotypes_of(source: Source, samples: pd.Index, field: str | None, keep_filtered: bool) -> Genotypes:
    skipped = 9 * source.vcf
    axes = [source.header[skipped:], *source.row_ids]
    # Comparing ids loosely is slow for an axis of variants, so exact matches decide where there are many.
    found = [len(set(samples).intersection(ids)) for ids in axes]
    if max(found) < len(samples) / 2:
        found = [len(_positions(ids, samples)) for ids in axes]
    # A PLINK set's other ids are other spellings of its columns.
    if (axis := int(np.argmax(found))) and source.plink is None:
        return genotypes_of(_turned(source, axis - 1), samples, field, keep_filtered)
    if source.plink and not axis:
        source.plink.check_distinct(samples)
    across = _positions(axes[axis], samples) + skipped
    require(
        len(across),
        f"has none of the {len(samples):,} samples of the traits ({listing(samples, 4)}) among its "
        f"{len(source.header) - skipped:,} columns ({listing(source.header[skipped:], 4)}). "
        "If a column of the sample sheet holds the ids that the genotypes use, name it with --subject.",
    )
    kind = "a PLINK set" if source.plink else "a table of dosages"
    require(source.vcf or not field, f"is {kind}, and --field is for a VCF. Leave it out.")
    if source.plink:
        return _plink_blocks(source.plink, across)
    if source.frame is not None:
        return _frame_blocks(source.frame, source.header, across)
    described = dict(enumerate(VCF_LABELS)) if source.vcf else label_columns(source.header, set(across))
    roles = np.full(len(source.header), kernels.IGNORED)
    roles[list(described)], roles[across.to_numpy()] = kernels.LABEL, np.arange(len(across))
    use = (field != "DS", field != "GT", keep_filtered)
    return Genotypes(
        across.index,
        len(roles) - len(across) - (skipped or len(described)),
        list(described.values()),
        _file_pieces(source) if source.grid is None else _grid_pieces(source.grid),
        lambda piece: _parse(piece, source, roles, use),
    )


def _turned(source: Source, id_column: int) -> Source:
    """The same table, with the samples that were in rows in columns."""
    if source.frame is not None:
        return Source(source.row_ids[0], frame=source.frame.T)
    grid = source.grid or read_grid(Path(str(source.path)))
    pedigree = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
    columns = [id_column]
    columns += [at for at, name in enumerate(grid.row(0)) if at > id_column and name.upper() not in pedigree]
    cells = grid.cells.take(np.add.outer(np.arange(grid.height), np.array(columns) * grid.height).ravel())
    turned = Grid(cells, np.array(columns), grid.height)
    return Source(["variant", *turned.row(0)[1:]], grid=turned)


def _plink_blocks(fileset: Fileset, across: pd.Series) -> Genotypes:
    note("Counted allele A1, the fifth column of the .bim: effects are for each copy of it.")
    people, columns = len(fileset.people), across.to_numpy()
    pieces = fileset.pieces(max(1, _VALUES_A_BLOCK // people))
    return Genotypes(
        across.index,
        people - len(across),
        BIM_LABELS,
        pieces,
        lambda piece: Block(*fileset.read(piece, columns)),
    )


def _frame_blocks(frame: pd.DataFrame, header: list[str], across: pd.Series) -> Genotypes:
    described = label_columns(["", *header], set(across + 1))
    step, columns = max(1, _VALUES_A_BLOCK // len(across)), across.to_numpy()

    def read(start: int) -> Block:
        part = frame.iloc[start : start + step]
        with parsing("dosages from 0 to 2"):
            dosages = np.array(part.iloc[:, columns].to_numpy(np.float32, na_value=np.nan), order="C")
        if (wrong := (dosages < kernels.LOWEST) | (dosages > kernels.HIGHEST)).any():
            row, column = np.argwhere(wrong)[0]
            raise _not_a_dosage(f"{dosages[row, column]:g}", f"row {part.index[row]!r}", across.index[column])
        cells = [labels(part.iloc[:, at - 1] if at else part.index).index for at in described]
        return Block(
            dosages,
            pa.array(
                [("\t".join(row) + "\t").encode() for row in zip(*cells, strict=True)], pa.large_binary()
            ),
        )

    unused = len(header) + 1 - len(across) - len(described)
    return Genotypes(across.index, unused, list(described.values()), iter(range(0, len(frame), step)), read)


def _grid_pieces(grid: Grid) -> Iterator[bytes]:
    """As lines of text, so that one parser serves tables of every size."""
    step = max(1, _VALUES_A_BLOCK // grid.width)
    for start in range(1, grid.height, step):
        rows = np.arange(start, min(start + step, grid.height))
        cells = grid.cells.take(np.add.outer(rows, np.arange(grid.width) * grid.height).ravel())
        cells = pc.replace_substring_regex(cells, '[\t\n"]', " ").cast(pa.string())
        lines = pa.FixedSizeListArray.from_arrays(cells, grid.width).cast(pa.list_(pa.string()))
        yield ("\n".join(pc.binary_join(lines, "\t").to_pylist()) + "\n").encode()


def _file_pieces(source: Source) -> Iterator[bytearray]:
    path = Path(str(source.path))
    with parsing("genotypes"), path.open("rb") as stored, xopen(stored, "rb", threads=0) as file:
        file.read(source.start)
        for stop in track(
            [*np.linspace(0, path.stat().st_size, 100)[1:], np.inf], "Reading genotypes, per cent", 100
        ):
            while stored.tell() < stop and (size := file.readinto(piece := bytearray(BLOCK_BYTES))):  # type: ignore[attr-defined]
                piece[size:] = rest = file.readline(MAX_LINE_BYTES)
                require(len(rest) < MAX_LINE_BYTES, f"has a line of over {MAX_LINE_BYTES >> 20} MB.")
                if not piece.endswith(b"\n"):
                    piece += b"\n"
                yield piece


def _parse(piece: bytes | bytearray, source: Source, roles: np.ndarray, use: tuple[bool, ...]) -> Block:
    text, outcome = np.frombuffer(piece, np.uint8), kernels.FULL
    text.flags.writeable = False
    # A line has a byte for each column at least. Only sites with several alleles can need more room than that gives.
    room, label_room = len(text) // len(roles) + 2, len(text) + 1
    while outcome == kernels.FULL:
        out = np.empty((room, roles.max() + 1), np.float32)
        cells, ends = np.empty(label_room, np.uint8), np.zeros(room + 1, np.int64)
        outcome, rows, passed_over, line, column = (
            kernels.parse_vcf(text, use, roles, out, cells, ends)
            if source.vcf
            else kernels.parse_table(text, ord(source.delimiter), roles, out, cells, ends)
        )
        room, label_room = 2 * room, 2 * label_room
    if outcome != kernels.DONE:
        written = piece[line : piece.index(b"\n", line)].decode(errors="replace").strip(" \r")
        found = written.split() if source.delimiter == " " else split_line(written, source.delimiter)
        row = f"row {' '.join(found[:3]) if source.vcf else clean_name(found[0])[:60]!r}"
        if outcome == kernels.NOT_A_DOSAGE:
            raise _not_a_dosage(found[column], row, source.header[column], source.vcf)
        raise InputError(
            f"{row} has {column:,} cells where the header has {len(roles):,}. The file may be cut short, or have a stray delimiter."
        )
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(cells)]
    return Block(out[:rows], pa.Array.from_buffers(pa.large_binary(), rows, buffers), passed_over)


def _not_a_dosage(cell: str, row: str, sample: str, vcf: bool = False) -> InputError:
    wanted = (
        "a call of that site's alleles, with a DS from 0 to 2 for each ALT. Correct it, or choose a field with --field"
        if vcf
        else "a dosage from 0 to 2. Give the copies of one allele, and NA for a missing call"
    )
    return InputError(f"{row}, column {sample!r} holds {cell[:40]!r}, which is not {wanted}.")
