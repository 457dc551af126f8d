"""GCT 1.2 and 1.3 expression tables, and CLS class labels."""

import re
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from unplait.errors import require
from unplait.io.grid import parse_grid
from unplait.io.layout import table_from_grid
from unplait.io.table import Table


class Preamble(NamedTuple):
    body: str  # from the third line on
    annotation_columns: range
    first_row: int | None
    shape: tuple[int, int]

    def check(self, rows: int, samples: int) -> None:
        require(
            (rows, samples) == self.shape,
            f"declares {self.shape[0]:,} rows and {self.shape[1]:,} samples, but has {rows:,} and {samples:,}. "
            "If it is whole, correct its second line.",
        )


def is_gct(text: str) -> bool:
    return bool(re.match(r'"?#1\.[23]"?[\s,;]*\n', text))


def read_preamble(text: str) -> Preamble:
    _, sizes, body = [*text.split("\n", 2), ""][:3]
    numbers = [int(number) for number in re.findall(r"\d+", sizes)]
    require(
        len(numbers) in (2, 4),
        "its second line should give the numbers of rows and columns, as GCT requires.",
    )
    genes, samples, columns, rows = [*numbers, 1, 0][:4]
    return Preamble(body, range(1, columns + 1), rows + 1 if rows else None, (genes, samples))


def read_gct(text: str) -> Table:
    preamble = read_preamble(text)
    grid = parse_grid(preamble.body, 3)
    table, layout = table_from_grid(grid, preamble.annotation_columns, preamble.first_row)
    preamble.check(grid.height - layout.first_row, table.values.shape[1])
    return replace(table, certain=True)


def read_cls(text: str) -> pd.DataFrame:
    """Labels in the order of the expression file's samples. The index only counts them."""
    if re.match(r'.*[,;"]', text):  # saved by a spreadsheet
        text = re.sub('[,;"]', " ", text)
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    require(len(lines) >= 3, "a CLS file needs three lines: the sizes, the class names and the labels.")
    if lines[0].lower().startswith("#numeric"):
        traits = {
            name.lstrip("# "): values.split() for name, values in zip(lines[1::2], lines[2::2], strict=False)
        }
        require(
            len({len(values) for values in traits.values()}) == 1,
            "its traits have different numbers of values.",
        )
        return pd.DataFrame(traits)
    classes, given = lines[1].lstrip("#").split(), " ".join(lines[2:]).split()
    require(
        lines[0].split()[0] == str(len(given)),
        f"declares {lines[0].split()[0]} samples, but has {len(given)} labels.",
    )
    if not set(given) <= set(classes):
        codes = list(dict.fromkeys(given))
        require(
            len(codes) <= len(classes), f"has {len(codes)} kinds of label, but names {len(classes)} classes."
        )
        if set(codes) <= set(map(str, range(len(classes)))):
            # GenePattern reads 0 as the first class named, and GSEA the first label met.
            require(
                codes == sorted(codes, key=int),
                f"its first label is {codes[0]}, so programs disagree on which class that is. Write the class names as labels.",
            )
            codes = list(map(str, range(len(classes))))
        given = [classes[codes.index(label)] for label in given]
    return pd.DataFrame({"group": given})
