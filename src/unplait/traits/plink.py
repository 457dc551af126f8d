"""PLINK 1's binary set: people in .fam, variants in .bim, and their calls in .bed, at two bits each."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from unplait.errors import InputError, concerning, count, listing, require
from unplait.io.text import MAX_SHEET_CELLS, read_text, suffix
from unplait.progress import track

ENDINGS = (".bed", ".bim", ".fam")
BIM_LABELS = ["chrom", "variant", "centimorgans", "pos", "allele", "other_allele"]
_MAGIC = b"\x6c\x1b\x01"
# For each byte, four people's copies of A1, from the lowest bits up.
_COPIES = np.array([2, np.nan, 1, 0], np.float32)[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]
_REMEDY = "Copy the three files again, from one run of PLINK."

Piece = tuple[bytes, list[str]]  # rows of the .bed, and their lines of the .bim


@dataclass(frozen=True)
class Fileset:
    bed: Path
    bim: Path
    variants: int
    families: list[str]
    people: list[str]

    @property
    def width(self) -> int:
        """The bytes of one variant."""
        return -(-len(self.people) // 4)

    @property
    def spellings(self) -> list[list[str]]:
        """The ways to name the people: IID, FID_IID, and FID where only that tells them apart."""
        joined = [f"{family}_{person}" for family, person in zip(self.families, self.people, strict=True)]
        by_family = len(set(self.people)) < len(set(self.families)) == len(self.families)
        return [self.people, joined, *[self.families] * by_family]

    def check_distinct(self, wanted: Collection[str]) -> None:
        """For those who go by their IID."""
        uses = Counter(self.people)
        if shared := [at for at, name in enumerate(self.people) if uses[name] > 1 and name in wanted]:
            raise InputError(
                f"its .fam has the IID {self.people[shared[0]]!r} more than once. "
                f"Name the samples as FID_IID, such as {self.spellings[1][shared[0]]}, or give each its own IID."
            )

    def pieces(self, step: int) -> Iterator[Piece]:
        lines, starts = _lines(self.bim), range(0, self.variants, step)
        with self.bed.open("rb") as file:
            file.seek(len(_MAGIC))
            for _ in track(starts, "Reading genotypes, in blocks", len(starts)):
                yield file.read(step * self.width), list(islice(lines, step))

    def read(self, piece: Piece, columns: np.ndarray) -> tuple[np.ndarray, pa.Array]:
        """Variants × the people in `columns`, and each variant's label."""
        packed, lines = piece
        calls = _COPIES.take(np.frombuffer(packed, np.uint8), axis=0).reshape(len(lines), -1)
        labels = ["\t".join(line.split()) + "\t" for line in lines]
        return calls.take(columns, axis=1), pa.array(labels, pa.large_binary())


def plink_files(given: str | Path) -> list[Path]:
    """The .bed, .bim and .fam that go with one of them, or with their prefix. None for any other path."""
    path = Path(given).expanduser()
    named = path.suffix in ENDINGS
    files = [Path(f"{path.with_suffix('') if named else path}{ending}") for ending in ENDINGS]
    return files if (named or not path.is_file()) and any(map(Path.is_file, files)) else []


def open_plink(given: str | Path) -> Fileset | None:
    if not (files := plink_files(given)):
        require(
            suffix(Path(given)) not in ENDINGS or not Path(given).exists(),
            "can be read only unpacked, beside the rest of its set, as NAME.bed, NAME.bim and NAME.fam.",
        )
        return None
    absent = [file.name for file in files if not file.is_file()]
    require(
        not absent,
        f"this PLINK set lacks {listing(absent)}. Put its .bed, .bim and .fam in one folder, under one name.",
    )
    bed, bim, fam = files
    with concerning(fam):
        lines = filter(str.strip, read_text(fam, MAX_SHEET_CELLS).split("\n"))
        rows = [_cells(line, "FID, IID, father, mother, sex and phenotype") for line in lines]
        require(rows, "is empty.")
        require(rows[0][1].upper() != "IID", "has a header, which a .fam must not. Delete that line.")
    with concerning(bim):
        variants = sum(1 for line in _lines(bim) if _cells(line, "chromosome, id, cM, position, A1 and A2"))
    fileset = Fileset(bed, bim, variants, [row[0] for row in rows], [row[1] for row in rows])
    with concerning(bed):
        _check_bed(fileset)
    return fileset


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from filter(str.strip, file)


def _cells(line: str, expected: str) -> list[str]:
    if len(cells := line.split()) != 6:
        raise InputError(
            f"the line {line.strip()[:60]!r} has {count(len(cells), 'cell')}, and needs 6 between spaces or tabs: "
            f"{expected}. The file may be cut short."
        )
    return cells


def _check_bed(fileset: Fileset) -> None:
    people, width = len(fileset.people), fileset.width
    with fileset.bed.open("rb") as file:
        magic, start = file.read(len(_MAGIC)), file.read(1000 * width)
    require(
        magic != b"\x6c\x1b\x00",
        "has a row for each person, as early versions of PLINK wrote. Rewrite it with 'plink --make-bed'.",
    )
    require(magic == _MAGIC, f"does not start as PLINK's .bed files do. {_REMEDY}")
    size, expected = fileset.bed.stat().st_size, len(_MAGIC) + fileset.variants * width
    require(
        size == expected,
        f"has {size:,} bytes, but the {count(fileset.variants, 'variant')} of the .bim and the {people:,} people of "
        f"the .fam need {expected:,}. One of them is cut short, or from another set. {_REMEDY}",
    )
    # Up to three lost lines of the .fam leave the size right, but their calls show in bits that should be padding.
    spare = np.frombuffer(start, np.uint8)[width - 1 :: width].astype(int) >> 2 * (people % 4 or 4)
    require(
        len(np.unique(spare)) <= 1, f"has calls for more than the {people:,} people of the .fam. {_REMEDY}"
    )
