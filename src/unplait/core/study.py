"""A table of expression with known genes, species and scale."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.normalisation import Normalisation, learn_normalisation
from unplait.errors import InputError, concerning, listing, require
from unplait.genes import OTHER
from unplait.genes.catalogue import missing
from unplait.genes.identifiers import translate
from unplait.io.lazy import Matrix, mapped, probe_rows, take_columns, take_rows
from unplait.io.sheets import Sheet, read_samples

# A DataFrame, AnnData, a path, a Study, or a list of them.
Data = Any


@dataclass(frozen=True)
class Study:
    values: Matrix  # samples × genes: on disk, or an array that may be the caller's own, so never written to
    genes: pd.Index
    annotations: pd.DataFrame  # indexed by sample
    scale: str
    species: str
    keep_ids: bool
    source: str = ""  # for messages
    lengths: pd.Series | None = None  # of the genes, where the file gave them

    @property
    def samples(self) -> pd.Index:
        return self.annotations.index

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values[:], self.samples, self.genes, copy=True)

    def sheet(self, given: Sheet | None = None) -> pd.DataFrame:
        """The annotations that came with the data, and the columns of a sample sheet, which take precedence."""
        own = read_samples(self.annotations)
        if given is None:
            return own
        sheet = read_samples(given, self.samples)
        return sheet.assign(**dict(own.drop(columns=sheet.columns, errors="ignore").items()))

    def of_samples(self, rows: slice | np.ndarray) -> "Study":
        return replace(self, values=take_rows(self.values, rows), annotations=self.annotations.iloc[rows])

    def of_genes(self, columns: np.ndarray) -> "Study":
        return replace(self, values=take_columns(self.values, columns), genes=self.genes[columns])

    def probed(self) -> "Study":
        """In memory: all the samples if they are there already, and otherwise a few hundred."""
        rows = probe_rows(self.values)
        return replace(self, values=self.values[rows], annotations=self.annotations.iloc[rows])

    def normalisation(self, unlogged: bool = False) -> Normalisation:
        with concerning(self.source):
            values = self.values[:1] if self.scale in ("log", "z") else self.probed().values
            return learn_normalisation(values, self.genes, self.scale, unlogged)

    def normalised(self, normalisation: Normalisation | None = None) -> "Study":
        """On a log scale, unless the normalisation says otherwise."""
        normalisation = normalisation or self.normalisation()
        genes = normalisation.kept(self.genes)
        kept = self.of_genes(self.genes.get_indexer(genes)) if len(genes) < len(self.genes) else self
        return replace(
            kept,
            values=mapped(kept.values, normalisation.step(genes), len(genes)),
            scale=normalisation.result,
        )

    def as_species(self, species: str) -> "Study":
        if self.keep_ids or species == self.species or OTHER in (species, self.species):
            return self
        symbols = translate(self.genes.to_numpy(), self.species, species)
        kept = np.flatnonzero(~missing(symbols))
        return replace(self.of_genes(kept), genes=pd.Index(symbols[kept], name="gene"), species=species)


def check_sample_ids(samples: pd.Index) -> None:
    require("" not in samples, "a sample has no id. Give each sample one.")
    if not samples.is_unique:
        repeated = samples[samples.duplicated()].unique()
        raise InputError(
            f"sample ids are repeated: {listing(repeated, 20)}. Give each sample its own id, and each file once."
        )
