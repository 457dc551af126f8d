"""The outputs of read counters: STAR, htseq-count, RSEM, salmon, kallisto, featureCounts and recount3."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from unplait.errors import InputError
from unplait.io.layout import Layout
from unplait.io.long_tables import widened
from unplait.io.table import Table, labels
from unplait.notes import note

# For each per-sample format: columns that identify it, the last of which holds the counts.
_PER_SAMPLE = {
    "RSEM": ("FPKM", "expected_count"),
    "salmon": ("TPM", "NumReads"),
    "kallisto": ("tpm", "est_counts"),
    "the GDC's STAR": ("stranded_first", "unstranded"),
}
_ENDINGS = r"([._-]?(ReadsPerGene\.out|Aligned\..*|genes\.results|isoforms\.results|quant(\.genes)?|abundance|sorted|counts?|htseq)|\.(tab|tsv|txt|csv|sf|bam|sam|cram|gz))+$"
STAR_STRANDS = ("unstranded", "forward", "reverse")


def sample_name(path: Path) -> str:
    """The file's name without what the tool added, or its folder's where nothing is left."""
    return re.sub(_ENDINGS, "", path.name) or path.resolve().parent.name


def interpret(table: Table, layout: Layout, path: Path, preamble: str) -> Table:
    """Keep the counts of a counter's file, under the sample's name. Any other table passes through, widened if long."""
    names = list(table.columns.index)
    sample = labels([sample_name(path)])
    if not layout.headed:
        if len(names) == 3 and preamble.startswith("N_unmapped"):
            strands = labels(STAR_STRANDS, {"star_sample": [sample_name(path)] * 3})
            return replace(table, columns=strands, scale="counts", certain=True)
        if len(names) == 1:
            return replace(table, columns=sample, certain=True)
        raise InputError(
            f"has no header: its first line is already {table.rows.index[0]}'s. Add a line of sample names."
        )
    for tool, (marker, counts) in _PER_SAMPLE.items():
        if marker in names and counts in names:
            note(f"Read {tool} output: its {counts} column.")
            return replace(
                table,
                values=table.values[:, [names.index(counts)]],
                columns=sample,
                scale="counts",
                certain=True,
            )
    if layout.header[:2] == ["Geneid", "Chr"]:
        return replace(table, columns=labels(_alignment_names(names)), scale="counts", certain=True)
    if preamble.startswith("##annotation="):
        return replace(table, scale="coverage", certain=True)
    return widened(table)


def _alignment_names(paths: list[str]) -> list[str]:
    """featureCounts names its columns after whole paths."""
    short = [sample_name(Path(path)) for path in paths]
    return short if len(set(short)) == len(short) else paths


def choose_strand(tables: list[Table]) -> list[Table]:
    """STAR counts three ways. One way is chosen for all the samples, from the share of reads on each strand."""
    star = [table for table in tables if "star_sample" in table.columns]
    if not star:
        return tables
    totals = np.array([np.nansum(table.values, axis=0) for table in star])
    forward = totals[:, 1] / np.maximum(totals[:, 1] + totals[:, 2], 1)
    choices = np.select([forward > 0.8, forward < 0.2], [1, 2], 0)
    strand = int(choices[0]) if len(set(choices)) == 1 else 0
    reason = (
        f"{forward.mean():.0%} of reads are on the forward strand"
        if len(set(choices)) == 1
        else "the samples differ"
    )
    note(f"Read STAR's {STAR_STRANDS[strand]} counts (column {strand + 2}), since {reason}.")

    def chosen(table: Table) -> Table:
        sample = pd.DataFrame(index=pd.Index(table.columns["star_sample"].iloc[:1], name=None))
        return replace(table, values=table.values[:, [strand]], columns=sample)

    return [chosen(table) if "star_sample" in table.columns else table for table in tables]
