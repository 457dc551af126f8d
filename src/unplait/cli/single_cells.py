"""The verbs that take single cells to samples, and results back to the cells."""

from pathlib import Path

from unplait.cli.common import Exclude, Out, Where, running
from unplait.errors import concerning, count


def pseudobulk(
    cells: Path,
    /,
    *,
    out: Out,
    sample: str,
    cell_type: str | None = None,
    layer: str | None = None,
    min_cells: int = 10,
    where: Where = None,
    exclude: Exclude = None,
) -> None:
    """Sum single cells into one sample for each donor and cell type.

    Parameters
    ----------
    cells
        AnnData, as h5ad or Zarr.
    sample
        The column of obs that names each cell's sample.
    cell_type
        The column that names its type.
    layer
        The layer with raw counts. By default the one called counts, or else X.
    min_cells
        Leave out the groups with fewer cells.
    """
    with running("pseudobulk", locals()) as run:
        from unplait.prepare import pseudobulk as summing

        counts, sheet = summing.pseudobulk(
            cells, sample, cell_type, layer=layer, min_cells=min_cells, where=where, exclude=exclude
        )
        run.record["scale"] = "counts"
        run.table("expression.tsv.gz", counts.T)
        run.by_sample("samples", sheet)
        run.say(f"{count(counts.shape[1], 'gene')} × {count(len(counts), 'sample')}, as counts.")


def annotate(
    cells: Path,
    table: Path,
    /,
    *,
    out: Out,
    sample: str | None = None,
    cell_type: str | None = None,
    key: str = "X_unplait",
) -> None:
    """Store activities, fractions or any such table in a copy of an AnnData file.

    Parameters
    ----------
    cells
        AnnData, as h5ad, of samples or of single cells.
    table
        A samples × features table, or the folder that holds it.
    sample
        For single cells, the column that pseudobulk was given. Each cell gets the values of its group.
    cell_type
        Likewise.
    key
        The table's name in obsm.
    """
    with running("annotate", locals()) as run, concerning(cells):
        from unplait.io.annotated import copy_with_table, observations
        from unplait.io.features import read_features
        from unplait.prepare.pseudobulk import per_cell

        values = per_cell(read_features(table), observations(cells), sample, cell_type)
        copy_with_table(cells, run.folder / "annotated.h5ad", key, values)
        run.say(
            f"annotated.h5ad has {count(values.shape[1], 'feature')} for {count(len(values), 'observation')}, in obsm[{key!r}]."
        )
