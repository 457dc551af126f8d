"""What is known of a variant: its id, its place and its alleles."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unplait.errors import concerning, listing, require
from unplait.io.grid import read_grid
from unplait.io.sheets import frame_from_grid
from unplait.io.table import labels
from unplait.io.text import existing

VCF_LABELS = ["chrom", "pos", "variant", "other_allele", "allele"]
COLUMNS = ["variant", "chrom", "pos", "allele", "other_allele"]
_HEADINGS = {
    "variant": r"(snp|variant|marker|rs)?.?(id|name)?",
    "chrom": r"#?chr(om(osome)?)?",
    "pos": r"pos(ition)?|bp",
    "allele": r"counted|(effect.?)?allele|a1",
    "other_allele": r"ref|other.?allele|a2",
}
_PLACE_IN_ID = r"(?i)^(?P<chrom>(?:chr)?(?:\d{1,2}|[XYM]|MT))[:_](?P<pos>\d+)(?:\D|$)"


def label_columns(header: list[str], samples: Collection[int] = ()) -> dict[int, str]:
    """The columns that describe a variant, by position. Without a heading that says so, the id is the first other one."""
    spare = [at for at in range(len(header)) if at not in samples]
    found: dict[str, int] = {}
    for name, pattern in _HEADINGS.items():
        matching = [at for at in spare if header[at] and re.fullmatch(pattern, header[at], re.I)]
        found |= {name: matching[0]} if matching else {}
    # ALT is the allele counted, except in PLINK's tables, which name that one COUNTED.
    for at in [at for at in spare if header[at].upper() == "ALT"][:1]:
        found.setdefault("other_allele" if "allele" in found else "allele", at)
    if "variant" not in found and 0 in spare and 0 not in found.values():
        found["variant"] = 0
    require(
        "variant" in found or {"chrom", "pos"} <= set(found),
        f"has no column of variant ids, only {listing(header, 4)}. Put one first.",
    )
    return dict(sorted((at, name) for name, at in found.items()))


def read_positions(source: pd.DataFrame | str | Path) -> pd.DataFrame:
    """Chromosomes and positions, by variant."""
    with concerning(None if isinstance(source, pd.DataFrame) else source):
        if isinstance(source, pd.DataFrame):
            table = source if isinstance(source.index, pd.RangeIndex) else source.reset_index()
        else:
            table = frame_from_grid(read_grid(existing(source)))
        columns = label_columns([str(name) for name in table.columns])
        require(
            {"variant", "chrom", "pos"} <= set(columns.values()),
            f"the positions need columns called variant, chrom and pos, and have {listing(table.columns)}.",
        )
    cells = {name: labels(table.iloc[:, at]).index for at, name in columns.items()}
    return pd.DataFrame(cells).drop_duplicates("variant").set_index("variant")


def describe(cells: pa.Array, names: list[str], positions: pd.DataFrame | None) -> pd.DataFrame:
    """A row for each label. A place comes from the positions given, the table itself, or an id such as chr1:1234:A:G."""
    cells = pa.array([label.decode(errors="replace") for label in cells.to_pylist()], pa.string())
    split = pc.split_pattern(cells, "\t")
    columns = {name: pc.list_element(split, at) for at, name in enumerate(names)}
    if "variant" in names:
        columns["variant"] = pc.replace_substring_regex(columns["variant"], "^'([=+@-])", r"\1")
    if not {"chrom", "pos"} <= set(names):
        place = pc.extract_regex(columns["variant"], _PLACE_IN_ID)
        columns |= {name: pc.struct_field(place, name).fill_null("") for name in ("chrom", "pos")}
    blank = np.full(len(cells), "", object)
    table = pd.DataFrame(
        {name: columns[name].to_numpy(False) if name in columns else blank for name in COLUMNS}
    )
    if (unnamed := table["variant"].isin(["", "."])).any():
        parts = table.loc[unnamed, ["chrom", "pos", "other_allele", "allele"]].to_numpy()
        table.loc[unnamed, "variant"] = [":".join(filter(None, row)) for row in parts]
    if positions is not None:
        table.update(positions.reindex(table["variant"]).reset_index(drop=True))
    written = pa.array(table["pos"].to_numpy(object), pa.string())
    # Positions are whole, so a mark before three digits is one of thousands.
    whole = pc.replace_substring_regex(
        pc.replace_substring_regex(written, r"[.,]0{1,2}$", ""), r"[.,' \x{a0}\x{202f}](\d{3})", r"\1"
    )
    written = pc.if_else(pc.match_substring_regex(whole, r"^\d+$"), whole, written)
    table["pos"] = (
        pd.to_numeric(pd.Series(written.to_numpy(False)), errors="coerce")
        .replace([np.inf, -np.inf], np.nan)
        .round()
    )
    return table
