"""Tables with one row for each gene in each sample, as the tidyverse and qPCR software write them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unplait.errors import listing, require
from unplait.io.layout import GENE_HEADER, SAMPLE_HEADER
from unplait.io.table import Table, labels
from unplait.notes import note


def widened(table: Table) -> Table:
    """Any other table passes through. Unwidened, all the samples would be merged as one's repeated genes."""
    rows, ids = pd.factorize(table.rows.index)
    if not 2 < len(ids) <= 0.6 * len(rows):
        return table
    titles = table.columns.index
    numbered = np.array([bool(SAMPLE_HEADER.fullmatch(title)) for title in titles])
    keys = {titles[at]: table.values[:, at] for at in np.flatnonzero(numbered)} | dict(table.rows.items())
    for title in sorted(keys, key=lambda title: not SAMPLE_HEADER.fullmatch(title)):
        columns, names = pd.factorize(labels(keys[title]).index)
        pairs = len(np.unique(rows * len(names) + columns))
        # The ids and this column must cross, with few gaps.
        if len(names) < 2 or pairs < len(ids) * len(names) / 2:
            continue
        titled = SAMPLE_HEADER.fullmatch(title) or GENE_HEADER.fullmatch(title)
        # A wide table may have two spots for each gene, so without such a title only the plainest case counts.
        if not titled and (pairs < len(rows) or len(titles) > 2):
            continue
        layout = f"has a row for each {table.rows.index.name or 'id'} in each {title}"
        require(pairs == len(rows), f"{layout}, and several for some. Average those, or name them apart.")
        require(
            np.sum(~numbered) == 1,
            f"{layout}, with several columns of numbers ({listing(titles[~numbered])}). Keep only the one to analyse.",
        )
        values = np.full((len(ids), len(names)), np.nan)
        values[rows, columns] = table.values[:, np.argmin(numbered)]
        note(
            f"The table {layout}. Spread its column {titles[np.argmin(numbered)]!r} into {len(names):,} columns."
        )
        return replace(
            table, values=values, rows=labels(ids, name=table.rows.index.name), columns=labels(names)
        )
    return table
