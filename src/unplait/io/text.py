"""From a path to text."""

from pathlib import Path

from charset_normalizer import from_bytes
from xopen import xopen

from unplait.errors import parsing, require

MAX_TEXT_BYTES = 1 << 30
MAX_CELLS = 200_000_000
_PIECE_BYTES = 1 << 24


def existing(path: str | Path) -> Path:
    path = Path(path).expanduser()
    require(path.exists(), "no such file. Check the spelling and the folder.")
    return path


def suffix(path: Path) -> str:
    """The ending that tells the format: '.tsv' for 'a.TSV.gz'."""
    endings = [ending for ending in map(str.lower, path.suffixes) if ending not in (".gz", ".bz2", ".xz")]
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


def read_bytes(path: Path, refusal: str, most_cells: int | None = None) -> bytes:
    """A file, unpacked. It is measured first, so that a small archive of a huge file is refused without taking memory."""
    require(not path.is_dir(), "is a folder. Name the files in it.")
    with xopen(path, "rb", threads=0) as file:
        size = cells = 0
        while piece := file.read(_PIECE_BYTES):
            size += len(piece)
            if most_cells:
                cells += piece.count(b"\n") + max(map(piece.count, (b"\t", b",", b";")))
            require(size <= MAX_TEXT_BYTES and cells <= (most_cells or 0), refusal)
            last = piece
    require(size, "is empty.")
    if size > len(last):
        with xopen(path, "rb", threads=0) as file:
            last = file.read()
    return bytes(last)


def read_text(path: Path) -> str:
    refusal = (
        f"is past the limit of {MAX_TEXT_BYTES >> 20:,} MB or {MAX_CELLS:,} cells for a text file that is read whole. "
        "With --stream, the verbs fit, project, prepare and summarise take a larger expression table."
    )
    with parsing("text"):
        return decode(read_bytes(path, refusal, MAX_CELLS))
