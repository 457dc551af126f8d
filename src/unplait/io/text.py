"""From a path to text."""

from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes
from xopen import xopen

from unplait.errors import parsing, require

MAX_TEXT_BYTES = 1 << 30
MAX_CELLS = 200_000_000
# Cells that become Python strings take ten times the memory of those that become numbers.
MAX_SHEET_CELLS, MAX_LIST_CELLS = 50_000_000, 20_000_000
_PIECE_BYTES = 1 << 24
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def existing(path: str | Path) -> Path:
    path = Path(path).expanduser()
    require(path.exists(), "no such file. Check the spelling and the folder.")
    return path


def suffix(path: Path) -> str:
    """The ending that tells the format: '.tsv' for 'a.TSV.gz'."""
    endings = [ending for ending in map(str.lower, path.suffixes) if ending not in (".gz", ".bz2", ".xz")]
    if endings and endings[-1] in WORKBOOKS and path.is_file():
        # Sequencing companies call their tab-separated text .xls.
        with path.open("rb") as file:
            return endings[-1] if file.read(4) in (b"PK\3\4", b"\xd0\xcf\x11\xe0") else ".tsv"
    return endings[-1] if endings else ""


def decode(data: bytes) -> str:
    matches = from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0, preemptive_behaviour=False
    )
    # Valid UTF-8 is almost never anything else, though a lone ± or − can score better as Windows-1252.
    match = next((each for each in matches if "utf_8" in each.could_be_from_charset), matches.best())
    text = str(match) if match else "\0"
    require(
        "\0" not in text[:4096], "is not text, nor a format that unplait reads. Save it as TSV, CSV or .xlsx."
    )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _cells_in(piece: bytes) -> int:
    """About how many: the start of a piece shows its delimiter, and spaces count only where no other does."""
    start, codes = piece[:1_000_000], np.frombuffer(piece, np.uint8)
    delimiter = max(b"\t,;", key=start.count)
    delimiter = delimiter if delimiter in start else max(b" |", key=start.count)
    line_end = ord("\n" if b"\n" in start else "\r")
    return int(np.count_nonzero(codes == delimiter) + np.count_nonzero(codes == line_end))


def read_bytes(path: Path, refusal: str, most_cells: int | None = None) -> bytes:
    """A file, unpacked. It is measured first, so that a small archive of a huge file is refused without taking memory."""
    require(not path.is_dir(), "is a folder. Name the files in it.")
    with xopen(path, "rb", threads=0) as file:
        size = cells = 0
        while piece := file.read(_PIECE_BYTES):
            size += len(piece)
            if most_cells:
                cells += _cells_in(piece)
            require(size <= MAX_TEXT_BYTES and cells <= (most_cells or 0), refusal)
            last = piece
    require(size, "is empty.")
    if size > len(last):
        with xopen(path, "rb", threads=0) as file:
            last = file.read()
    return bytes(last)


def read_text(path: Path, most_cells: int | None = None) -> str:
    """`most_cells` is a lower limit than that of expression, for what is never so large."""
    refusal = (
        f"is past the limit of {MAX_TEXT_BYTES >> 20:,} MB or {most_cells or MAX_CELLS:,} cells for "
        + (
            "this kind of file. Check the order of the arguments, or leave out what is not needed."
            if most_cells
            else "a text file that is read whole. With --stream, the verbs fit, project, prepare and summarise take a larger expression table."
        )
    )
    with parsing("text"):
        return decode(read_bytes(path, refusal, most_cells or MAX_CELLS))
