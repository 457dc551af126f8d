"""Counts as CPM, TPM or RPKM."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from unplait.core.study import Study
from unplait.errors import count, require
from unplait.genes import OTHER
from unplait.genes.catalogue import gene_lengths
from unplait.genes.identifiers import locate, to_symbols
from unplait.io.features import read_named_numbers
from unplait.io.lazy import mapped
from unplait.notes import note, prefixed


def lengths_of(study: Study, given: Path | None) -> np.ndarray:
    """Each gene's length in bases, or NaN."""
    if given:
        table = read_named_numbers(given)
        with prefixed(None):
            table = table.groupby(
                table.index if study.keep_ids else to_symbols(table.index.to_numpy(), study.species)
            ).max()
        lengths, source = (
            np.append(table.to_numpy(), np.nan)[locate(study.genes, table.index, exact=study.keep_ids)],
            given.name,
        )
    elif study.lengths is not None:
        lengths, source = study.lengths.reindex(study.genes).to_numpy(float), "the file's Length column"
    else:
        require(
            study.species != OTHER,
            "the built-in gene lengths are for human and mouse. Give yours with --gene-lengths.",
        )
        lengths, source = gene_lengths(study.genes, study.species), "the built-in table of exon lengths"
    known = lengths > 0
    require(
        known.mean() > 0.2,
        f"{source} has lengths for only {known.sum():,} of the {len(known):,} genes. Give them with --gene-lengths.",
    )
    require(
        np.median(lengths[known]) > 50,
        f"the lengths in {source} are too small to be in bases. Give them as whole numbers.",
    )
    note(f"Took gene lengths from {source}, and dropped {count(int((~known).sum()), 'gene')} without one.")
    return np.where(known, lengths, np.nan)


def per_million(counts: np.ndarray, unit: str, lengths: np.ndarray | None) -> np.ndarray:
    """With lengths, the genes that have none are left out, after they have counted towards the library size."""
    totals = np.nansum(counts, axis=1, keepdims=True, dtype=float)
    if lengths is not None:
        known = ~np.isnan(lengths)
        counts = np.compress(known, counts, axis=1) / (lengths[known] / 1000).astype(counts.dtype)
        totals = np.nansum(counts, axis=1, keepdims=True, dtype=float) if unit == "tpm" else totals
    return counts * (1e6 / np.where(totals > 0, totals, np.nan)).astype(counts.dtype)


def to_unit(study: Study, unit: str, given_lengths: Path | None) -> Study:
    require(
        study.scale in ("counts", "coverage"),
        f"--to {unit} needs counts, and these are not. Use --to linear, or say --scale counts.",
    )
    if unit == "counts":
        return study
    lengths = None if unit == "cpm" else lengths_of(study, given_lengths)
    genes: pd.Index = study.genes if lengths is None else study.genes[~np.isnan(lengths)]
    note(f"Converted to {unit.upper()}.")
    return replace(
        study,
        values=mapped(study.values, lambda counts: per_million(counts, unit, lengths), len(genes)),
        genes=genes,
        scale="linear",
    )
