"""A signature and markers, from sorted cells or labelled single cells."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.cells.references import MOST_TYPES, name_of
from unplait.cells.selection import by_fold, by_gap
from unplait.core.levels import as_labels
from unplait.core.study import Data, Study
from unplait.enrichment.lists import choose_lists, read_lists
from unplait.errors import concerning, count, listing, require, require_choice
from unplait.genes import OTHER
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import GeneSets, align_sets
from unplait.io.annotated import CONTAINERS, is_anndata, open_container
from unplait.io.gene_sets import ids_in_sets
from unplait.io.sheets import Sheet, sheet_column
from unplait.io.text import existing, suffix
from unplait.notes import note
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading
from unplait.prepare.units import to_unit

# Single cells are told from samples by their zeros and their number.
_ZEROS_OF_A_CELL, _FEWEST_CELLS, _CELLS_EXAMINED = 0.5, 200, 200
_READS_OF_A_SAMPLE = 200_000
# A signature allows for a gene's level in the other types. Marker methods take it to be nothing, so they need more.
_SIGNATURE_FOLD, _MARKER_FOLD, _MOST_MARKERS, _FEWEST_MARKERS = 1.5, 4, 50, 5


@dataclass(frozen=True)
class Signature:
    signature: pd.DataFrame  # cell types × genes, linear
    markers: GeneSets
    sizes: pd.Series  # the samples or cells of each type

    @property
    def condition(self) -> float:
        """The matrix's condition number: the lower, the better the types are told apart."""
        return float(np.linalg.cond(self.signature.to_numpy()))


def pure_profiles(
    data: Data, samples: Sheet | None, cell_type: str | None, reading: Reading
) -> tuple[Study, pd.Series, pd.Series]:
    """Linear profiles, the cell type of each, and each type's number of samples or cells."""
    source = data[0] if isinstance(data, list | tuple) and len(data) == 1 else data
    if samples is None and cell_type and _is_sparse_container(source, reading.layer):
        from unplait.prepare.pseudobulk import pseudobulk

        counts, sheet = pseudobulk(
            source, cell_type, layer=reading.layer, where=reading.where, exclude=reading.exclude
        )
        study = load_study(
            counts,
            None,
            replace(reading, scale="counts", layer=None, genes_in="columns", where=None, exclude=None),
        )
        study = to_unit(replace(study, source=name_of(source)), "cpm", None)
        return study, study.samples.to_series(), sheet["cells"]
    study = load_study(data, samples, replace(reading, zeros=reading.zeros or "real"))
    labels = _labels(study, study.sheet, cell_type)
    study = study.of_samples(np.flatnonzero(labels.notna()))
    labels = labels.dropna()
    if _are_cells(study.values) and (
        study.scale != "counts" or np.median(np.nansum(study.values, axis=1)) < _READS_OF_A_SAMPLE
    ):
        with concerning(study.source):
            require(
                study.scale in ("counts", "linear"),
                "holds single cells on a log scale, whose base and size factors are unknown. Give their counts.",
            )
        note(f"Summed {count(len(labels), 'single cell')} by type, and scaled each sum to a million.")
        sums = study.frame().groupby(labels.to_numpy()).sum()
        study = replace(study, values=sums.to_numpy(), sheet=sums.iloc[:, :0], scale="counts")
        return to_unit(study, "cpm", None), study.samples.to_series(), labels.value_counts()
    study = study.unlogged()
    if study.scale != "linear":
        with concerning(study.source):
            study = to_unit(study, "cpm" if study.species == OTHER or study.keep_ids else "tpm", None)
    return study, labels, labels.value_counts()


def _labels(study: Study, sheet: pd.DataFrame, cell_type: str | None) -> pd.Series:
    if cell_type is None:
        require(
            sheet.columns.empty,
            f"say which column holds the cell types with --cell-type. The columns are: {listing(sheet.columns, 20)}.",
        )
        note("Took each sample to be one cell type. To name them, give --samples and --cell-type.")
        return study.samples.to_series()
    labels = as_labels(sheet_column(sheet, cell_type, complete=False))
    require(labels.notna().any(), f"column {cell_type!r} is empty.")
    if labels.isna().any():
        note(f"Left out {count(int(labels.isna().sum()), 'sample')} with no cell type.")
    return labels


def _are_cells(values: np.ndarray) -> bool:
    return len(values) >= _FEWEST_CELLS and np.mean(values[:_CELLS_EXAMINED] == 0) > _ZEROS_OF_A_CELL


def _is_sparse_container(source: Data, layer: str | None) -> bool:
    """Whether these are single cells in AnnData, which can be summed without being loaded."""
    if is_anndata(source):
        matrix = source.layers.get(layer or "counts", source.X)[:_CELLS_EXAMINED]
        return _are_cells(matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix))
    if not isinstance(source, str | Path) or suffix(Path(source)) not in CONTAINERS:
        return False
    with concerning(source):
        values = open_container(existing(source), layer).values[:_CELLS_EXAMINED]
    # Scaled values have no zeros, though a layer may hold their counts.
    return _are_cells(np.maximum(values, 0))


def choose_genes(
    study: Study,
    labels: pd.Series,
    sizes: pd.Series,
    rule: str,
    per_type: int,
    gap: float,
    genes: Any,
    only: Any,
) -> Signature:
    require_choice("rule", rule, ("fold", "gap"))
    require(per_type > 0 and gap >= 0, "--per-type must be at least 1, and --gap at least 0.")
    require(genes is not None or only is None, "--only chooses among the lists of --genes.")
    codes, types = pd.factorize(labels.to_numpy(), sort=True)
    with concerning(study.source):
        require(
            2 <= len(types) <= MOST_TYPES,
            f"a signature needs 2 to {MOST_TYPES} cell types, and there are {len(types):,} ({listing(types, 4)}). Check --cell-type.",
        )
        usable = ~np.isnan(study.values).any(axis=0) & np.any(study.values > 0, axis=0)
        require(usable.any(), "has no gene that was measured in every sample.")
        if not usable.all():
            note(f"Dropped {count(int((~usable).sum()), 'gene')} with missing values or only zeros.")
        order = study.genes.argsort()
        study = study.of_genes(order[usable[order]])
        # Without a floor, the largest ratios are between nothing and nearly nothing.
        floor = 0.02 * np.quantile(study.values.mean(axis=0), 0.9)
        if genes is not None:
            study = study.of_genes(_given_genes(study, genes, only, len(types)))
        logs = np.log2(study.values + floor, dtype=float)
        chosen = (
            by_fold(logs, codes, per_type, _SIGNATURE_FOLD) if rule == "fold" else by_gap(logs, codes, gap)
        )
        bare = [name for name, own in zip(types, chosen, strict=True) if not len(own)]
        remedy = "Merge it with the type that it resembles" + (", or lower --gap." if rule == "gap" else ".")
        require(not bare or genes is not None, f"no gene sets apart {listing(bare)}. {remedy}")
    if thin := [name for name, own in zip(types, chosen, strict=True) if len(own) < min(5, per_type)]:
        note(f"Under five genes set apart {listing(thin)}, so those fractions will be rough.")
    kept = np.arange(len(study.genes)) if genes is not None else pd.unique(np.concatenate(chosen))
    means = [study.values[codes == code][:, kept].mean(axis=0, dtype=float) for code in range(len(types))]
    index = pd.Index(types, name="cell_type")
    signature = pd.DataFrame(means, index, study.genes[kept])
    if rule == "fold":
        clear = by_fold(logs, codes, _MOST_MARKERS, _MARKER_FOLD)
        chosen = [own[: max(len(best), _FEWEST_MARKERS)] for own, best in zip(chosen, clear, strict=True)]
    sets = {name: list(study.genes[own]) for name, own in zip(types, chosen, strict=True) if len(own)}
    return Signature(signature, sets, sizes.reindex(index))


def _given_genes(study: Study, source: Any, only: Any, types: int) -> np.ndarray:
    sets = choose_lists(read_lists(source, study.species), only)
    found = np.unique(align_sets(sets, study.genes, study.species, keep_ids=study.keep_ids).matrix.indices)
    written = sorted(ids_in_sets(sets))
    if len(found) < (needed := max(types + 1, len(written) // 20)):
        raise too_few_in_common(len(found), needed, study.genes, written, "the gene sets")
    note(f"Used the {len(found):,} of the {len(written):,} given genes that were measured.")
    return found
