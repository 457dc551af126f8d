"""Settle which axis holds the genes, and which gene each row is."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unplait.errors import InputError, count, listing, require
from unplait.genes import OTHER
from unplait.genes.catalogue import matches, missing, probe_symbols
from unplait.genes.identifiers import to_symbols
from unplait.genes.species import (
    ANY_ENSEMBL_GENE,
    PROBE,
    TRANSCRIPT,
    are_row_numbers,
    detect_species,
    gene_share,
)
from unplait.io.layout import GENE_HEADER, SAMPLE_HEADER
from unplait.io.probe_maps import gene_column
from unplait.io.table import Table
from unplait.notes import note

KnownIds = Callable[[], Collection[str]]
_RECOGNISED = 0.2


def samples_in_rows(table: Table, stated: str | None, known: KnownIds) -> Table:
    """The table as samples × genes. `known` gives the ids of the user's own sets or model, which need not be genes."""
    axis = stated or (table.genes_in if table.certain else _gene_axis(table, known))
    if axis != table.genes_in:
        note(f"Read the genes from the {axis}, and the samples from the {table.genes_in}.")
    return table.transposed() if axis == "rows" else table


def _gene_axis(table: Table, known: KnownIds) -> str:
    ids = {"rows": table.rows.index, "columns": table.columns.index}
    usual, other = table.genes_in, "columns" if table.genes_in == "rows" else "rows"
    usual_share = gene_share(ids[usual])
    if usual_share > 0.5 and (len(ids[usual]) >= len(ids[other]) or not ids[usual].str.isdecimal().all()):
        return usual
    shares = {usual: usual_share, other: gene_share(ids[other])}
    # Numbers are often valid Entrez ids by chance, so a few numbered samples must not pass for genes.
    for axis, opposite in ((usual, other), (other, usual)):
        if len(ids[axis]) < len(ids[opposite]) and ids[axis].str.isdecimal().all():
            shares[axis] = 0
    if max(shares.values()) >= _RECOGNISED:
        return max(shares, key=lambda axis: shares[axis])
    if len(table.rows.columns) and gene_column(dict(table.rows.items())):
        return "rows"
    own = known()
    shared = {axis: labels.isin(own).sum() for axis, labels in ids.items()}
    if max(shared.values()) > 2 * min(shared.values()):
        return max(shared, key=lambda axis: shared[axis])
    corner = str(table.rows.index.name)
    if GENE_HEADER.fullmatch(corner) or SAMPLE_HEADER.fullmatch(corner):
        return "rows" if GENE_HEADER.fullmatch(corner) else "columns"
    if usual == "columns" or len(ids["rows"]) >= 5 * len(ids["columns"]):
        note(f"The ids do not show which axis holds the genes. Took the {len(ids[usual]):,} {usual}.")
        return usual
    raise InputError(
        f"cannot tell whether the genes are its rows ({listing(ids['rows'], 3)}) or its columns "
        f"({listing(ids['columns'], 3)}). Say which with --genes-in rows or --genes-in columns."
    )


def name_genes(
    table: Table, species: str | None, keep_ids: bool, probe_map: Mapping[str, str]
) -> tuple[np.ndarray, str, bool]:
    """Each column's gene (None to drop it), the species, and whether the columns are transcripts."""
    ids = table.columns.index.to_numpy(object, copy=True)
    transcripts = bool(matches(ids[:: max(1, len(ids) // 500)], TRANSCRIPT).mean() > 0.5) and not keep_ids
    if not keep_ids:
        ids = _gene_ids(table, ids, transcripts, probe_map or table.probe_map)
    named = ids != ""
    require(named.any(), "none of its rows has a gene id.")
    if not named.all():
        note(f"Dropped {count(int((~named).sum()), 'row')} with no gene, or with several.")
    if not (species := species or table.species):
        species = OTHER if keep_ids and table.platform else detect_species(ids[named])
    if species == OTHER and not keep_ids:
        note("The ids are not human or mouse genes, so they are used as written.")
    ids[named] = ids[named] if keep_ids else to_symbols(ids[named], species)
    ids[~named] = None
    return ids, species, transcripts


def _gene_ids(table: Table, ids: np.ndarray, transcripts: bool, probe_map: Mapping[str, str]) -> np.ndarray:
    """The ids themselves if they are genes; otherwise genes from a map, with '' where there is none."""
    what = "transcript" if transcripts else "probe"
    if probe_map:
        loose = {probe.split(".")[0]: gene for probe, gene in probe_map.items()} if transcripts else {}
        genes = np.array(
            [probe_map.get(name) or loose.get(name.split(".")[0].split("|")[0], "") for name in ids],
            dtype=object,
        )
        if np.any(genes != "") or not gene_share(ids):
            require(
                np.mean(genes != "") >= 0.1,
                f"only {np.sum(genes != ''):,} of its {len(ids):,} ids ({listing(ids[:3])}) are among the "
                f"{len(probe_map):,} of the map ({listing(list(probe_map)[:3])}). Is it the map of this platform?",
            )
            note(f"Mapped {count(int(np.sum(genes != '')), what)} to genes with the platform's table.")
            return genes
    some = ids[:: max(1, len(ids) // 500)]
    numeric = matches(some, r"\d+$").mean() > 0.5
    probes = transcripts or matches(some, PROBE).mean() > 0.3
    # A GEO file's numbers are probes; any other ids of its may be genes.
    probes = probes or (table.platform is not None and (numeric or gene_share(ids) < _RECOGNISED))
    if not probes and not len(table.columns.columns):
        return ids
    recognised = not probes and gene_share(ids) >= _RECOGNISED
    if (not recognised or numeric) and (found := gene_column(dict(table.columns.items()))):
        note(f"Took the genes from column {found[0]!r}.")
        return np.array(found[1], dtype=object)
    if not probes:
        return ids
    if transcripts and matches(some, rf"[^|]*\|({ANY_ENSEMBL_GENE})").all():  # GENCODE's long names
        return np.array([name.split("|")[1] if "|" in name else "" for name in ids], dtype=object)
    symbols = probe_symbols(ids)
    if numeric or are_row_numbers(ids) or missing(symbols).mean() > 0.5:
        platform = f" of platform {table.platform}" if table.platform else ""
        remedy = (
            "the GTF file that they were quantified with" if transcripts else "the platform's table from GEO"
        )
        raise InputError(
            f"its ids ({listing(ids[:3])}) are {what} ids{platform}, which the built-in map does not cover. Give {remedy}, "
            f"or a table of two columns ({what} and gene), with --id-map. To use them as they are, say --keep-ids."
        )
    note(f"Mapped {count(int(np.sum(~missing(symbols))), 'probe')} to genes with the built-in map.")
    return np.where(missing(symbols), "", symbols)


@dataclass(frozen=True)
class Merging:
    """How the columns of a table become one column for each gene."""

    genes: pd.Index
    targets: np.ndarray  # for each column, the position of its gene, or -1
    rule: str  # sum, mean or max

    @classmethod
    def plan(cls, names: np.ndarray, rule: str) -> Merging:
        targets, genes = pd.factorize(names)
        if repeats := int(np.sum(targets >= 0)) - len(genes):
            repeated = genes[np.bincount(targets[targets >= 0]) > 1]
            note(
                f"Merged {repeats + len(repeated):,} rows into {count(len(repeated), 'gene')} by their {rule}: {listing(sorted(repeated), 3)}."
            )
        return cls(pd.Index(genes, dtype=object, name="gene"), targets, rule)

    def apply(self, values: np.ndarray) -> np.ndarray:
        if len(self.genes) == len(self.targets):
            return values
        order = np.argsort(self.targets, kind="stable")[np.sum(self.targets < 0) :]
        sizes = np.bincount(self.targets[order])
        merged = np.take(values, order[np.cumsum(sizes) - sizes], axis=1)
        if (repeated := sizes > 1).any():
            parts = np.take(values, order[np.repeat(repeated, sizes)], axis=1)
            starts, seen = np.cumsum(sizes[repeated]) - sizes[repeated], np.isfinite(parts)
            if self.rule == "max":
                merged[:, repeated] = np.fmax.reduceat(np.where(seen, parts, np.nan), starts, axis=1)
            else:
                totals = np.add.reduceat(np.where(seen, parts, 0), starts, axis=1, dtype=float)
                numbers = np.add.reduceat(seen, starts, axis=1, dtype=float)
                divisors = numbers if self.rule == "mean" else 1.0
                merged[:, repeated] = totals / np.where(numbers > 0, divisors, np.nan)
        return merged
