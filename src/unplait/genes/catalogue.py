"""Look-ups in the built-in tables of human and mouse genes."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from unplait.data import FOLDER

# ENSG00000141510.17, TP53_ENSG00000141510 and gene:ENSG00000141510.
_AROUND_ENSEMBL = r"^(ENS[A-Z]*G\d{11})[._|:].*$|^[^|]*[_|: (](ENS[A-Z]*G\d{11})(?:[._|:)].*)?$"
# gene-TP53 from a GFF file, 'TP53 from a spreadsheet, TP53|7157 from TCGA and TP53 (7157) from DepMap.
_AROUND_SYMBOL = r"^GENE[:-]|^'|\|\d+$| \(\d+\)$"


class Kind(IntEnum):
    """What an id turned out to be. Stronger evidence comes first."""

    SYMBOL = 0
    ENSEMBL = 1
    ENTREZ = 2
    PREVIOUS = 3
    ALIAS = 4
    UNKNOWN = 5


class Found(NamedTuple):
    symbols: np.ndarray  # None where no single gene fits
    kinds: np.ndarray


@cache
def _table(name: str) -> pa.Table:
    return pq.ParquetFile(FOLDER / f"{name}.parquet").read()


def _rows(name: str, column: str, keys: pa.Array) -> pa.Table:
    """The table's row for each key, with nulls for keys that it lacks."""
    table = _table(name)
    # Hashing the few keys, and not the whole table, is several times quicker.
    table = table.filter(pc.is_in(table[column], value_set=keys))
    return table.take(pc.index_in(keys, value_set=table[column].combine_chunks()))


def _strings(ids: Iterable[str]) -> pa.Array:
    return pa.array(np.asarray(ids if hasattr(ids, "shape") else list(ids), dtype=object), pa.string())


def look_up(ids: Iterable[str], species: str) -> Found:
    """The current symbol for each id, whatever its letter case or Ensembl version."""
    keys = pc.utf8_upper(_strings(ids))
    keys = pc.replace_substring_regex(keys, _AROUND_ENSEMBL, r"\1\2")
    keys = pc.replace_substring_regex(keys, _AROUND_SYMBOL, "")
    rows = _rows(f"{species}_identifiers", "key", keys)
    kinds = pc.if_else(pc.is_null(rows["symbol"]), int(Kind.UNKNOWN), rows["kind"])
    return Found(rows["symbol"].to_numpy().copy(), kinds.to_numpy().copy())


def probe_symbols(probes: Iterable[str]) -> np.ndarray:
    """The gene of each Affymetrix or Illumina probe, or None."""
    keys = pc.replace_substring(pc.utf8_upper(_strings(probes)), "_PM_", "_")
    keys = pc.replace_substring_regex(keys, r"^X(\d)", r"\1")  # as R's make.names leaves them
    return _rows("probes", "probe", keys)["symbol"].to_numpy()


def orthologs(symbols: Iterable[str], source: str, target: str) -> np.ndarray:
    """The one-to-one ortholog of each current symbol, or None."""
    return _rows("orthologs", source, _strings(symbols))[target].to_numpy()


def gene_lengths(symbols: Iterable[str], species: str) -> np.ndarray:
    """The bases in each gene's exons, or NaN."""
    return _rows(f"{species}_lengths", "symbol", _strings(symbols))["length"].to_numpy().astype(float)


def matches(ids: Iterable[str], pattern: str) -> np.ndarray:
    """Which ids fit a regular expression from their start, in any letter case."""
    return pc.match_substring_regex(_strings(ids), f"^(?:{pattern})", ignore_case=True).to_numpy(False)


def missing(symbols: np.ndarray) -> np.ndarray:
    return np.asarray(pd.isna(symbols))


def symbols_of(species: str) -> np.ndarray:
    table = _table(f"{species}_identifiers")
    return table.filter(pc.equal(table["kind"], int(Kind.SYMBOL)))["symbol"].to_numpy()
