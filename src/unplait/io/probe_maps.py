"""Which gene each probe or transcript belongs to."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from xopen import xopen

from unplait.errors import parsing, require
from unplait.genes.catalogue import matches
from unplait.genes.species import PROBE, TRANSCRIPT, gene_share
from unplait.io.grid import Grid

_GENE_COLUMN = re.compile(r"symbol|gene|entrez|identifier|hugo|hgnc|ensembl", re.I)
_LONGEST_LINE = 1 << 20


def single_gene(cell: object) -> str:
    """A cell of an annotation as one gene id, or '' where it names none or several."""
    if not isinstance(cell, str):
        return str(int(cell)) if isinstance(cell, int | float | np.number) and np.isfinite(cell) else ""
    # Affymetrix's gene_assignment reads "accession // symbol // title /// accession // ...".
    parts = [part.split("//") for part in cell.split("///")]
    genes = {fields[len(fields) > 1].strip() for fields in parts} - {"", "---", "NA", "--Control"}
    return genes.pop() if len(genes) == 1 else ""


def gene_column(annotations: Mapping[str, Sequence[object]]) -> tuple[str, list[str]] | None:
    """The annotation that best gives each row's gene, if any does."""
    best, most = None, 0.0
    for name, cells in annotations.items():
        genes = [single_gene(cell) for cell in cells]
        given = [gene for gene in genes if gene]
        numbers = bool(given) and matches(given, r"\d+$").mean() > 0.5
        if len(set(given)) <= len(genes) / 100 or matches(given, f"{PROBE}|{TRANSCRIPT}").mean() > 0.5:
            continue
        if numbers and not re.search(r"entrez|^gene(.?id)?$", name, re.I):
            continue
        share = gene_share(given)
        score = share * len(given) + len(genes) * bool(_GENE_COLUMN.search(name))
        if share >= 0.3 and score > most:
            best, most = (name, genes), score
    return best


def probe_map_from_grid(grid: Grid) -> dict[str, str]:
    """From a platform table, or from two columns with the probes first."""
    columns = [grid.column(column) for column in range(grid.width)]
    if grid.width == 2:
        probes_second = matches(columns[1], f"{PROBE}|{TRANSCRIPT}").mean() > 0.5
        probes, cells = columns[::-1] if probes_second else columns
        genes = [single_gene(cell) for cell in cells]
    else:
        found = gene_column({cells[0]: cells for cells in columns[1:]})
        probes, genes = columns[0], found[1] if found else []
    pairs = {pair for pair in zip(probes, genes, strict=False) if pair[1]}
    mapping = dict(pairs)
    ambiguous = {probe for probe, gene in pairs if mapping[probe] != gene}
    return {probe: gene for probe, gene in mapping.items() if probe not in ambiguous}


def probe_map_from_gtf(path: Path) -> dict[str, str]:
    transcript, gene = (
        re.compile(rf'\b{key}[ =]"?([^";\s]+)'.encode()) for key in ("transcript_id", "gene_id")
    )
    mapping = {}
    with parsing("a GTF file"), xopen(path, "rb", threads=0) as file:
        for line in iter(partial(file.readline, _LONGEST_LINE), b""):
            require(len(line) < _LONGEST_LINE, "has a line past the limit of 1 MB, so it is no GTF file.")
            if (
                (found := transcript.search(line))
                and found[1] not in mapping
                and (owner := gene.search(line))
            ):
                mapping[found[1]] = owner[1]
    return {key.decode(): value.decode() for key, value in mapping.items()}
