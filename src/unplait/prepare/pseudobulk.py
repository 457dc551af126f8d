"""Single cells summed into one sample for each person and cell type, and results carried back to the cells."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unplait.core.covariates import Names
from unplait.core.levels import as_labels, select_samples
from unplait.core.selection import choose_samples
from unplait.errors import concerning, count, listing, require
from unplait.io.annotated import is_anndata, open_container
from unplait.io.lazy import as_matrix, opened
from unplait.io.sheets import sheet_column
from unplait.io.text import existing
from unplait.notes import note
from unplait.prepare.reading import Reading
from unplait.progress import track

_VALUES_AT_ONCE = 1 << 26


def pseudobulk(
    cells: Any,
    sample: str,
    cell_type: str | None = None,
    *,
    layer: str | None = None,
    min_cells: int = 10,
    where: Names = None,
    exclude: Names = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Counts (samples × genes) and their sample sheet, from AnnData or its file. `sample` and `cell_type` are columns of obs.

    The counts are taken from `layer`, or else from the layer "counts" if there is one, or else from X.
    `where` chooses cells by their annotations, and `exclude` leaves out samples.
    """
    choice = Reading(where=where, exclude=exclude)  # type: ignore[arg-type]
    if is_anndata(cells):
        layer = layer or ("counts" if "counts" in cells.layers else None)
        require(
            layer is None or layer in cells.layers,
            f"has no layer {layer!r}. Its layers are: {list(filter(None, cells.layers))}.",
        )
        return _sum_cells(
            cells.layers[layer] if layer else cells.X,
            cells.obs,
            cells.var_names,
            sample,
            cell_type,
            min_cells,
            choice,
        )
    with concerning(cells), opened(path := existing(Path(cells))) as root:
        table = open_container(
            path, layer or ("counts" if "layers" in root and "counts" in root["layers"] else None)
        )
        return _sum_cells(
            as_matrix(root[table.values.pieces[0].stored.key]),
            table.rows,
            table.columns.index,
            sample,
            cell_type,
            min_cells,
            choice,
        )


def per_cell(
    table: pd.DataFrame, cells: Any, sample: str | None = None, cell_type: str | None = None
) -> pd.DataFrame:
    """A samples × features table with a row for each of AnnData's observations, ready for its obsm.

    Given the `sample` and `cell_type` that `pseudobulk` was given, each cell gets the row of its group. Otherwise rows
    are matched by name. Those with no match are NaN.
    """
    obs = cells.obs if is_anndata(cells) else cells
    ids = _pseudobulk_ids(obs, sample, cell_type) if sample else obs.index
    found = pd.Index(ids).isin(table.index)
    require(
        found.any(),
        f"the table's samples ({listing(table.index, 3)}) are none of the AnnData's ({listing(pd.unique(ids), 3)}). "
        "For single cells, give the --sample and --cell-type that pseudobulk was given.",
    )
    if not found.all():
        note(f"The table has no row for {count(int((~found).sum()), 'observation')}, which are left empty.")
    return table.reindex(ids).set_axis(obs.index).astype(np.float32)


def _pseudobulk_ids(obs: pd.DataFrame, sample: str, cell_type: str | None) -> pd.Series:
    """For each cell, 'sample:type', or NaN where either is unknown."""
    ids, *types = (
        as_labels(sheet_column(obs, name, complete=False).astype(object))
        for name in filter(None, (sample, cell_type))
    )
    return ids.str.cat(types[0].to_numpy(), sep=":") if types else ids


def _chosen(obs: pd.DataFrame, sample: str, choice: Reading) -> np.ndarray:
    ids = _pseudobulk_ids(obs, sample, None)
    samples = pd.DataFrame(index=pd.Index(ids.dropna().unique(), dtype=object))
    kept = ids.isin(choose_samples(samples, None, (), choice.exclude or ())[0].index).to_numpy()
    for condition in choice.where or ():
        kept = kept & select_samples(obs, condition)
    require(kept.any(), "no cell is left. Check the columns, --where and --exclude.")
    return kept


def _sum_cells(
    matrix: Any,
    obs: pd.DataFrame,
    genes: pd.Index,
    sample: str,
    cell_type: str | None,
    min_cells: int,
    choice: Reading,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    obs = obs.reset_index(drop=True)
    grouped = obs.groupby(
        _pseudobulk_ids(obs, sample, cell_type).where(_chosen(obs, sample, choice)).to_numpy()
    )
    codes, sizes = grouped.ngroup().fillna(-1).to_numpy(int), grouped.size()
    labelled = np.flatnonzero(codes >= 0)
    members = sparse.csc_array(
        (np.ones(len(labelled)), (codes[labelled], labelled)), shape=(len(sizes), len(obs))
    )
    totals = np.zeros((len(sizes), len(genes)))
    # A matrix stored by column is read by column.
    by_column = getattr(matrix, "format", "") == "csc"
    length, across = matrix.shape[:: -1 if by_column else 1]
    starts = range(0, length, max(1, _VALUES_AT_ONCE // across))
    for start in track(starts, "Summing cells", len(starts)):
        span = slice(start, min(start + starts.step, length))
        block = matrix[:, span] if by_column else matrix[span]
        numbers = block.data if sparse.issparse(block) else np.asarray(block)
        require(
            np.all(numbers >= 0) and np.sum(numbers != np.round(numbers)) <= 0.5 * np.count_nonzero(numbers),
            "its values are not raw counts, and normalised ones cannot be summed. Name the layer that holds the counts with --layer.",
        )
        summed = members @ block if by_column else members[:, span] @ block
        totals[:, span if by_column else slice(None)] += (
            summed.toarray() if sparse.issparse(summed) else summed
        )
    kept = (sizes >= min_cells).to_numpy()
    require(
        kept.any(),
        f"no combination of {sample} and {cell_type} has {min_cells} cells. Check the columns, or lower --min-cells.",
    )
    note(
        f"Summed {count(int(sizes[kept].sum()), 'cell')} into {count(int(kept.sum()), 'sample')}. Left out {count(len(obs) - len(labelled), 'cell')} "
        f"with no label or not chosen, and {count(int((~kept).sum()), 'group')} of under {min_cells} cells."
    )
    # What is the same for all the cells of a group, such as age or genotype, describes the new sample.
    shared = obs.columns[(grouped.nunique(dropna=False) == 1).all()]
    sheet = grouped.first()[shared].assign(cells=sizes)[kept]
    sheet.index.name = "pseudobulk"
    return pd.DataFrame(totals[kept], sheet.index.rename("sample"), pd.Index(genes, name="gene")), sheet
