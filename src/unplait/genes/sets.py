"""Gene sets, and their alignment to the genes of a table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from unplait.errors import listing
from unplait.genes import OTHER
from unplait.genes.catalogue import missing
from unplait.genes.identifiers import locate, to_symbols, translate
from unplait.genes.species import detect_species, spelling_votes
from unplait.notes import note

GeneSets = dict[str, list[str]]


@dataclass(frozen=True)
class Membership:
    """Which genes are in which sets."""

    genes: pd.Index
    sets: pd.Index
    matrix: sparse.csc_array  # genes × sets, boolean

    def subset(
        self, genes: np.ndarray | slice = slice(None), sets: np.ndarray | slice = slice(None)
    ) -> Membership:
        return Membership(self.genes[genes], self.sets[sets], self.matrix[:, sets][genes, :])

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.matrix.indptr)

    def members(self, position: int | np.integer) -> np.ndarray:
        return self.matrix.indices[self.matrix.indptr[position] : self.matrix.indptr[position + 1]]

    def to_sets(self) -> GeneSets:
        return {name: list(self.genes[self.members(position)]) for position, name in enumerate(self.sets)}


def combine(collections: Sequence[Mapping[str, Collection[str]]]) -> GeneSets:
    """All the sets in one mapping. Different sets under one name are numbered, so that none is lost."""
    combined: GeneSets = {}
    renamed = []
    for name, genes in chain.from_iterable(collection.items() for collection in collections):
        unique_name, copies = name, 1
        while unique_name in combined and set(combined[unique_name]) != set(genes):
            copies += 1
            unique_name = f"{name} ({copies})"
        if copies > 1:
            renamed.append(unique_name)
        combined[unique_name] = list(genes)
    if renamed:
        note(f"Numbered gene sets that shared a name: {listing(renamed)}.")
    return combined


def align_sets(
    sets: Mapping[str, Collection[str]], genes: pd.Index, species: str, *, keep_ids: bool
) -> Membership:
    """Membership of a table's genes. The sets may use any ids, and each may be of either species."""
    names = sorted(sets)
    columns = np.repeat(np.arange(len(names)), [len(sets[name]) for name in names])
    written = np.fromiter(chain.from_iterable(sets[name] for name in names), dtype=object, count=len(columns))
    if keep_ids or species == OTHER:
        rows = locate(written, genes, exact=True)
    else:
        rows = np.full(len(written), -1)
        for source, entries in _entries_by_species(written, columns).items():
            codes, ids = pd.factorize(written[entries])
            symbols = to_symbols(ids, source, rows_of_table=False)
            symbols[~missing(symbols)] = translate(symbols[~missing(symbols)], source, species)
            rows[entries] = locate(symbols, genes, exact=source == OTHER)[codes]
    found = rows >= 0
    marks = (np.ones(found.sum(), dtype=bool), (rows[found], columns[found]))
    return Membership(genes, pd.Index(names), sparse.csc_array(marks, shape=(len(genes), len(names))))


def _entries_by_species(written: np.ndarray, columns: np.ndarray) -> dict[str, np.ndarray]:
    codes, ids = pd.factorize(written)
    overall = detect_species(ids)
    if overall != OTHER:
        votes = np.bincount(columns, spelling_votes(ids)[codes])
        if votes.min() < 0 < votes.max():
            mouse = (votes < 0) | ((votes == 0) & (overall == "mouse"))
            return {"human": ~mouse[columns], "mouse": mouse[columns]}
    return {overall: np.ones(len(written), dtype=bool)}
