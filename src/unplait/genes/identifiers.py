"""From ids as written to current symbols, and from one species to another."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unplait.errors import InputError, count, listing
from unplait.genes import OTHER
from unplait.genes.catalogue import Kind, look_up, matches, missing, orthologs
from unplait.genes.dates import DATE_LIKE, genes_for_date
from unplait.notes import note, prefixed

_KIND_NAMES = {
    Kind.ENSEMBL: "Ensembl id",
    Kind.ENTREZ: "Entrez id",
    Kind.PREVIOUS: "old symbol",
    Kind.ALIAS: "other name",
}


def to_symbols(ids: Sequence[str] | np.ndarray, species: str, *, rows_of_table: bool = True) -> np.ndarray:
    """The current symbol for each id. An unknown id stays as written, and one that must go is None.

    In a table, a row under an alias is not merged into another row: the alias has usually meant another gene.
    """
    written = np.asarray(ids, dtype=object)
    if species == OTHER or len(written) == 0:
        return written
    symbols, kinds = look_up(written, species)
    dates = matches(written, DATE_LIKE) & np.isin(kinds, (Kind.UNKNOWN, Kind.ENTREZ))
    numbers = matches(written, r"\d+$")
    if numbers.mean() > 0.5 or np.sum(numbers & ~dates) > np.sum(numbers & dates):
        dates &= ~numbers  # Entrez ids, and not a spreadsheet's day numbers
    symbols[dates], kinds[dates] = None, Kind.UNKNOWN
    _repair_punctuation(written, symbols, kinds, species)
    if rows_of_table:
        aliases = np.flatnonzero(kinds == Kind.ALIAS)
        rivals = pd.Series(written[aliases]).str.upper().groupby(symbols[aliases]).transform("nunique") > 1
        clashes = aliases[
            pd.Index(symbols[aliases]).isin(symbols[kinds < Kind.ALIAS]) | rivals.to_numpy(bool)
        ]
        kinds[clashes] = Kind.UNKNOWN
    unknown = (kinds == Kind.UNKNOWN) & ~dates
    symbols[unknown] = written[unknown]
    changes = [count(int(np.sum(kinds == kind)), name) for kind, name in _KIND_NAMES.items() if kind in kinds]
    if recased := int(np.sum((kinds == Kind.SYMBOL) & (symbols != written))):
        changes.append(f"{count(recased, 'symbol')} spelled another way")
    if changes:
        note(f"Mapped to current {species} symbols: {', '.join(changes)}.")
    if unknown.any():
        note(
            f"Kept as written {count(int(unknown.sum()), 'id')} that fit no single {species} gene: {listing(written[unknown], 3)}."
        )
    if dates.any():
        _restore_dates(written, symbols, np.flatnonzero(dates), species)
    return symbols


def _repair_punctuation(written: np.ndarray, symbols: np.ndarray, kinds: np.ndarray, species: str) -> None:
    """HLA.A, as R's make.names leaves it."""
    odd = np.flatnonzero((kinds == Kind.UNKNOWN) & matches(written, r"[\w-]+\.[a-z]"))
    if len(odd):
        found = look_up([name.replace(".", "-") for name in written[odd]], species)
        sure = found.kinds <= Kind.PREVIOUS
        symbols[odd[sure]], kinds[odd[sure]] = found.symbols[sure], found.kinds[sure]


def _restore_dates(written: np.ndarray, symbols: np.ndarray, rows: np.ndarray, species: str) -> None:
    taken = set(symbols)
    for row in rows:
        genes = genes_for_date(written[row], species, taken)
        symbols[row] = genes[0] if len(genes) == 1 else None
    lost = missing(symbols[rows])
    if not lost.all():
        restored = (f"{written[row]} as {symbols[row]}" for row in rows[~lost])
        note(
            f"Restored {count(int((~lost).sum()), 'symbol')} that a spreadsheet had made dates: {listing(restored, 30)}."
        )
    if lost.any():
        note(
            f"Dropped {count(int(lost.sum()), 'date')} that fit no single gene: {listing(written[rows[lost]], 30)}."
        )


def translate(symbols: Sequence[str] | np.ndarray, source: str, target: str) -> np.ndarray:
    """Symbols of one species as those of another, None where there is no one-to-one ortholog."""
    if source == target or OTHER in (source, target):
        return np.asarray(symbols, dtype=object)
    translated = orthologs(symbols, source, target)
    note(
        f"Mapped {np.sum(~missing(translated)):,} of {len(translated):,} {source} genes to their {target} orthologs."
    )
    return translated


def locate(
    wanted: Sequence[str] | np.ndarray, genes: Sequence[str] | np.ndarray, *, exact: bool
) -> np.ndarray:
    """The position of each wanted gene among `genes`, or -1. Unless exact, letter case does not matter."""

    def positions(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
        index = pd.Index(among, dtype=object)
        usable = np.flatnonzero(index.notna() & ~index.duplicated(keep=False))
        return np.append(usable, -1)[index[usable].get_indexer(pd.Index(keys, dtype=object))]

    def upper(names: np.ndarray) -> np.ndarray:
        return np.array([name and name.upper() for name in names], dtype=object)

    wanted, genes = np.asarray(wanted, dtype=object), np.asarray(genes, dtype=object)
    found = positions(wanted, genes)
    if not exact and (found < 0).any():
        found[found < 0] = positions(upper(wanted[found < 0]), upper(genes))
    return found


def match_genes(
    wanted: pd.Index | pd.Series,
    species: str,
    as_written: bool,
    genes: pd.Index,
    own_species: str,
    keep_ids: bool,
) -> np.ndarray:
    """The position of each wanted gene among a table's, or -1. Each side has a species, and may have unmapped ids."""
    names = wanted.to_numpy(object)
    if keep_ids or (as_written and species == OTHER):
        return locate(names, genes, exact=True)
    if as_written:
        with prefixed(None):
            names = to_symbols(names, species)
    return locate(names, translate(genes.to_numpy(), own_species, species), exact=False)


def too_few_in_common(
    common: int, needed: int, genes: Sequence[str], other: Sequence[str], name: str
) -> InputError:
    return InputError(
        f"only {common:,} of its {len(genes):,} genes are among the {len(other):,} of {name}, and at least "
        f"{needed:,} are needed. Its ids look like {listing(genes[:4])}; those of {name} look like "
        f"{listing(other[:4])}. Check the kind of id, --species and --keep-ids, and whether genes are in rows."
    )
