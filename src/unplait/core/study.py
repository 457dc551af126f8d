"""Expression with its sample sheet, genes, species and scale, after the choice of samples."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.normalisation import (
    COUNTED,
    Normalisation,
    learn_from_counts,
    learn_from_levels,
    linear_offset,
)
from unplait.core.origin import Origin
from unplait.core.selection import choose_samples
from unplait.core.subjects import person_column, shown_by_genes
from unplait.errors import InputError, concerning, listing, require
from unplait.genes import OTHER
from unplait.genes.catalogue import missing
from unplait.genes.identifiers import match_genes, translate
from unplait.io.lazy import Matrix, mapped, probe_rows, take_columns, take_rows
from unplait.io.sheets import Sheet
from unplait.notes import note

# A DataFrame, AnnData, a path, a Study, or a list of them.
Data = Any
_NO_LEVELS = "which have lost the genes' levels. Give the values as they were before. For cell types, 'deconvolve --method scores' needs no levels"


@dataclass(frozen=True)
class Study:
    values: Matrix  # samples × genes: on disk, or an array that may be the caller's own, so never written to
    genes: pd.Index
    sheet: pd.DataFrame  # indexed by sample
    scale: str
    species: str
    keep_ids: bool
    source: str = ""  # for messages
    lengths: pd.Series | None = None  # of the genes, where the file gave them
    base: float | None = 2.0  # of logs; None where it cannot be 2, and nothing shows what it is
    origin: Origin = field(default_factory=Origin)

    @property
    def samples(self) -> pd.Index:
        return self.sheet.index

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values[:], self.samples, self.genes, copy=True)

    def chosen(self, samples: Sheet | None, where: Sequence[str] = (), exclude: Sequence[str] = ()) -> Study:
        """With a further sheet, or fewer samples."""
        if samples is None and not where and not exclude:
            return self
        sheet, rows = choose_samples(self.sheet, samples, where, exclude)
        return replace(self.of_samples(rows) if len(rows) < len(self.sheet) else self, sheet=sheet)

    def of_samples(self, rows: slice | np.ndarray) -> Study:
        return replace(self, values=take_rows(self.values, rows), sheet=self.sheet.iloc[rows])

    def of_genes(self, columns: np.ndarray) -> Study:
        return replace(self, values=take_columns(self.values, columns), genes=self.genes[columns])

    def with_column(self, column: pd.Series) -> Study:
        """The values stay as they are, and so does their normalisation, if it was learned."""
        study = replace(self, sheet=self.sheet.assign(**{str(column.name): column}))
        if "_log" in self.__dict__:
            study.__dict__.update(_learned=self._learned, _log=replace(self._log, sheet=study.sheet))
        return study

    def in_batches(self, batches: pd.Series | None) -> Study:
        """For a verb that deals with each batch apart. The batch then reaches any later test."""
        if batches is None:
            return self
        return replace(self.with_column(batches), origin=replace(self.origin, batch=str(batches.name)))

    def with_subject(self, named: str | None) -> Study:
        """A column that was named as the subject then reaches any later test."""
        column = person_column(self.sheet, named) if named else None
        return (
            self if column is None else replace(self, origin=replace(self.origin, subject=str(column.name)))
        )

    def origin_of(self, kind: str, **facts: Any) -> Origin:
        """Of features that are made from this study."""
        subject = self.origin.subject
        if not subject and isinstance(self.values, np.ndarray):
            subject = shown_by_genes(self.sheet, lambda: self.log().values)
        return self.origin.derived(kind, **{"subject": subject, **facts})

    def probed(self) -> Study:
        """In memory: all the samples if they are there already, and otherwise a few hundred."""
        if isinstance(self.values, np.ndarray):
            return self
        rows = probe_rows(self.values)
        return replace(self, values=self.values[rows], sheet=self.sheet.iloc[rows])

    def normalisation(self, unlogged: bool = False, *, levelled: bool = False) -> Normalisation:
        """It is learned once, whichever scale is asked for.

        If `levelled`, each sample's overall level is taken out with no evidence of depth: that is for a model of
        single patients, whose own level cannot be checked against others'.
        """
        learned = self._learn(levelled=True) if levelled else self._learned
        if unlogged and self.scale != "z":
            if self.scale == "log":
                self._require_base()
            learned = replace(
                learned, unlogged=True, offset=0.0 if self.scale == "linear" else learned.offset
            )
        learned.describe()
        return learned

    @property
    def carries_depth(self) -> bool:
        """Whether values that are not counts show depth or loading."""
        return self._learned.anchors is not None

    @cached_property
    def _learned(self) -> Normalisation:
        return self._learn(levelled=False)

    def _learn(self, *, levelled: bool) -> Normalisation:
        base, settled = self.base or 2.0, self.origin.normalised and not levelled
        if self.scale == "z" or (self.scale == "log" and settled):
            return Normalisation(self.scale, base=base)
        with concerning(self.source):
            some = self.probed()
            if self.scale in COUNTED:
                return learn_from_counts(some.values, self.genes, self.scale)
            if settled:
                return Normalisation(self.scale, linear_offset(some.values))
            batches = pd.factorize(some.sheet[name])[0] if (name := self.origin.batch) in some.sheet else None
            return learn_from_levels(some.values, self.genes, self.scale, base, batches, always=levelled)

    def normalised(self, normalisation: Normalisation) -> Study:
        """By another study's normalisation, or by this one's own, which is applied only once."""
        return self._log if normalisation is self.__dict__.get("_learned") else self._applied(normalisation)

    def _applied(self, normalisation: Normalisation) -> Study:
        genes = normalisation.kept(self.genes)
        kept = self.of_genes(self.genes.get_indexer(genes)) if len(genes) < len(self.genes) else self
        values = mapped(kept.values, normalisation.step(genes), len(genes))
        if normalisation.anchors is not None and isinstance(values, np.ndarray) and len(values) > 2:
            # A gene with one value throughout was not measured, and must not come to follow the depth.
            flat = np.flatnonzero((kept.values == kept.values[0]).all(axis=0))
            values[:, flat] = replace(normalisation, anchors=None).step(genes[flat])(kept.values[:, flat])
        return replace(
            kept,
            values=values,
            scale=normalisation.result,
            base=self.base and 2.0,
            origin=replace(self.origin, normalised=True),
        )

    def log(self) -> Study:
        """Log2 values in which depth plays no part. Z-scores stay as they are."""
        return self.normalised(self.normalisation())

    @cached_property
    def _log(self) -> Study:
        return self._applied(self._learned)

    def linear(self) -> Study:
        """Linear values that can be compared between samples."""
        self._require_levels()
        return self.normalised(self.normalisation(unlogged=True))

    def unlogged(self) -> Study:
        """Linear values or counts, none negative. Each sample is treated alone, and every gene is kept."""
        self._require_levels()
        values = self.values[:]
        if self.scale == "log":
            return replace(self, values=self._undo_logs(values), scale="linear")
        if negative := np.count_nonzero(values < 0):
            note(f"Set {negative:,} negative values to zero.")
            values = np.maximum(values, 0)
        return self if values is self.values else replace(self, values=values)

    def _undo_logs(self, logs: np.ndarray) -> np.ndarray:
        undoing = Normalisation("log", unlogged=True, base=self._require_base())
        undoing.describe()
        return undoing.step(self.genes)(logs.astype(float, copy=False))

    def _require_base(self) -> float:
        with concerning(self.source):
            require(
                self.base,
                "holds logs that are too low to be in base 2, and nothing shows their base. Say it with --scale ln, "
                "--scale log10 or --scale log2.",
            )
        return self.base or 2.0

    def _require_levels(self) -> None:
        with concerning(self.source):
            require(self.scale != "z", f"holds z-scores, {_NO_LEVELS}.")
            if self.scale == "log":
                some = self.probed().values[:, :: max(1, len(self.genes) // 2000)]
                some = some[:, ~np.isnan(some).all(axis=0)]
                centred = np.mean(some < 0) > 0.25 and np.median(np.abs(np.nanmean(some, axis=0))) < 0.5
                require(not centred, f"holds log ratios or centred values, {_NO_LEVELS}.")
                require(np.nanmax(some) < 60, "has values too large to be logs. Check --scale.")

    def as_species(self, species: str) -> Study:
        if self.keep_ids or species == self.species or OTHER in (species, self.species):
            return self
        symbols = translate(self.genes.to_numpy(), self.species, species)
        kept = np.flatnonzero(~missing(symbols))
        return replace(self.of_genes(kept), genes=pd.Index(symbols[kept], name="gene"), species=species)

    def columns(
        self, genes: pd.Index | pd.Series, species: str | None = None, as_written: bool = False
    ) -> np.ndarray:
        """The position of each of these genes, or -1. They may be of another species, or have ids `as_written`."""
        return match_genes(
            genes, species or self.species, as_written, self.genes, self.species, self.keep_ids
        )

    def align(
        self, genes: pd.Index | pd.Series, species: str | None = None, as_written: bool = False
    ) -> np.ndarray:
        """Samples × these genes, with NaN for those that the study lacks."""
        columns = self.columns(genes, species, as_written)
        return np.where(columns >= 0, take_columns(self.values, np.maximum(columns, 0))[:], np.nan)


def check_sample_ids(samples: pd.Index) -> None:
    require("" not in samples, "a sample has no id. Give each sample one.")
    if not samples.is_unique:
        repeated = samples[samples.duplicated()].unique()
        raise InputError(
            f"sample ids are repeated: {listing(repeated, 20)}. Give each sample its own id, and each file once."
        )
