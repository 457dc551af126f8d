"""A map's tables, for files and for a workbook."""

from pathlib import Path

import numpy as np
import pandas as pd

from unplait.genemap.model import GeneMap
from unplait.genemap.movement import gate_fates, moves
from unplait.io.workbooks import write_sheets


def start_table(gene_map: GeneMap) -> pd.DataFrame:
    return pd.DataFrame(gene_map.start, gene_map.genes, ["x", "y"])


def gene_table(gene_map: GeneMap) -> pd.DataFrame:
    """Every measured gene, and how it fared in the filters. When paired, the CV is the largest of any condition."""
    statistics = gene_map.statistics
    columns = {
        "mean": statistics.means.mean(axis=0).astype(np.float32),
        "cv": np.minimum(np.fmax.reduce(statistics.cvs, axis=0), 1e30).astype(np.float32),
        "relative_cv": statistics.relative_cvs(gene_map.detected).clip(max=1e30).astype(np.float32),
        "detected": gene_map.detected.astype(int),
        "mapped": statistics.genes.isin(gene_map.genes).astype(int),
    }
    return pd.DataFrame(columns, statistics.genes.rename("gene"))


def write_workbook(gene_map: GeneMap, path: str | Path) -> None:
    """Coordinates, gates and values as an Excel workbook. Gene names stay text."""
    pairs = [(gate.name, gene) for gate in gene_map.gates for gene in gate.genes]
    sheets = {
        "map": gene_map.table(),
        "gates": gene_map.gate_table(),
        "gate genes": pd.DataFrame(pairs, columns=["gate", "gene"]),
        "gate means": gene_map.gate_means(),
        "log2 values": gene_map.values.T.astype(float).round(5),
    }
    if gene_map.conditions:
        # A cell holds at most 32,767 characters, too few for some lists of genes.
        sheets |= {"moves": moves(gene_map).drop(columns="members"), "fates": gate_fates(gene_map)}
    write_sheets(sheets, path)
