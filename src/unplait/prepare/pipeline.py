"""The steps of `prepare`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unplait.core.batches import batch_columns, batch_rows
from unplait.core.blocks import Block, split, with_shared_batches
from unplait.core.covariates import beside_groups, column_terms
from unplait.core.factors import evident_groups
from unplait.core.formula import term
from unplait.core.study import Study
from unplait.errors import InputError, concerning, count, listing, require
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import align_sets
from unplait.io.annotated import open_container, write_container
from unplait.io.gene_sets import gather_sets, ids_in_sets
from unplait.io.lazy import Matrix, Rows, mapped
from unplait.io.sheets import sheet_column
from unplait.io.workspace import Workspace
from unplait.notes import note, prefixed
from unplait.prepare import harmonise
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Preparation
from unplait.prepare.units import to_unit
from unplait.progress import track

MAX_ZEROS = 0.7


def prepare_study(study: Study, steps: Preparation, workspace: Workspace) -> Study:
    """If the study is on disk, so is the result."""
    whole = steps.impute or steps.combat or steps.within_study == "unit"
    with concerning(study.source):
        if steps.drop_single_cell:
            study = _without_single_cells(study, workspace)
        labels = _batches(study.sheet, steps) if steps.combat or steps.within_study else None
        study = _to_scale(study.in_batches(labels), steps)
        if steps.genes_of:
            study = _genes_in_sets(study, steps.genes_of)
        if whole and isinstance(study.values, Rows):
            remedy = "Keep fewer genes with --genes-of, or use --within-study z, which works in blocks."
            workspace.require_memory(
                48 * study.values.size, "--impute, --combat or --within-study unit", remedy
            )
            study = replace(study, values=study.values[:])
        if steps.impute and (gaps := np.isnan(study.values)).any():
            kept = np.flatnonzero(gaps.mean(axis=0) <= 0.5)
            note(
                f"Imputed {count(int(gaps[:, kept].sum()), 'value')} from the {harmonise.NEIGHBOURS} nearest genes, and dropped "
                f"{count(len(study.genes) - len(kept), 'gene')} missing in over half of the samples."
            )
            study = replace(study, values=harmonise.impute(study.values[:, kept]), genes=study.genes[kept])
        if steps.quantile or steps.quantile_target:
            target = _target(study, steps, workspace)
            study = replace(
                study,
                values=mapped(
                    study.values, lambda rows: harmonise.quantile_normalise(rows, target), len(study.genes)
                ),
            )
            note(
                f"Quantile normalised the samples{f' to {steps.quantile_target.name}' if steps.quantile_target else ''}."
            )
        if steps.combat:
            study = _combat(study, labels, steps.protect)
        if steps.within_study:
            note(
                f"Scaled each gene to {'z-scores' if steps.within_study == 'z' else '0 to 1'}, within {count(1 if labels is None else labels.nunique(), 'group')} of samples."
            )
            study = replace(
                study,
                values=_rescaled(study, labels, steps.within_study, workspace),
                scale="z" if steps.within_study == "z" else "log",
                origin=replace(study.origin, normalised=True),
            )
    return study


def _batches(sheet: pd.DataFrame, steps: Preparation) -> pd.Series | None:
    if steps.batch or "study" in sheet:
        return sheet_column(sheet, steps.batch or "study")
    # ComBat is nothing without batches. Z-scores over the whole study are a thing to ask for.
    return next(iter(batch_columns(sheet, None)), None) if steps.combat else None


def _without_single_cells(study: Study, workspace: Workspace) -> Study:
    """By the rule of MousiPLIER's authors, and at the threshold that ARCHS4 advises."""
    blocks, sheet = split(study.values), study.sheet
    zeros = workspace.map(lambda block: np.mean(block.read() == 0, axis=1), blocks)
    single = np.concatenate(list(track(zeros, "Finding single cells", len(blocks)))) > MAX_ZEROS
    if "predicted_type" in sheet:
        single |= (sheet["predicted_type"] == "scrna-seq").to_numpy()
    if "single_cell_probability" in sheet:
        single |= (sheet["single_cell_probability"] > 0.5).to_numpy()
    require(
        not single.all(),
        f"every sample has over {MAX_ZEROS:.0%} zeros or is marked as a single cell, so none would be left.",
    )
    note(f"Dropped {count(int(single.sum()), 'single-cell run')}: {listing(study.samples[single])}.")
    return study.of_samples(np.flatnonzero(~single))


def _genes_in_sets(study: Study, sources: list[str]) -> Study:
    with prefixed("Gene sets: "):
        sets = gather_sets(sources, study.species)
        kept = np.unique(align_sets(sets, study.genes, study.species, keep_ids=study.keep_ids).matrix.indices)
    if len(kept) < (needed := max(1, min(len(study.genes), len(ids_in_sets(sets))) // 20)):
        raise too_few_in_common(len(kept), needed, study.genes, sorted(ids_in_sets(sets)), "the gene sets")
    note(f"Kept the {len(kept):,} of {len(study.genes):,} genes that are in the gene sets.")
    return study.of_genes(kept)


def _rescaled(study: Study, labels: pd.Series | None, how: str, workspace: Workspace) -> Matrix:
    if not isinstance(study.values, Rows):
        return harmonise.rescale_within(study.values, labels, how)

    def standardise(block: Block) -> tuple[np.ndarray, pd.DataFrame]:
        values = block.read()
        for rows, means, sds in block.by_batch(values):
            values[rows] = (values[rows] - means) / np.nan_to_num(sds, nan=np.inf)
        return values, study.sheet.iloc[block.rows, :0]

    # A row's z-scores depend on its batch, so they cannot wait until it is read.
    workspace.require_disk(8 * study.values.size)
    blocks, path = (
        with_shared_batches(split(study.values, labels), workspace),
        workspace.file("checkpoint-scores.h5ad"),
    )
    write_container(
        path,
        track(workspace.map(standardise, blocks), "Standardising", len(blocks)),
        pd.DataFrame(index=study.genes),
        {},
    )
    return open_container(path, None).values


def _to_scale(study: Study, steps: Preparation) -> Study:
    if steps.to not in ("log", "linear"):
        return to_unit(study, steps.to, steps.gene_lengths)
    return study.log() if steps.to == "log" else study.linear()


def _target(study: Study, steps: Preparation, workspace: Workspace) -> np.ndarray:
    """A target's quantiles are taken over the genes that it shares with the study, where there are enough."""
    if not steps.quantile_target:
        blocks = split(study.values)
        parts = track(
            workspace.map(lambda block: harmonise.mean_quantiles(block.read()) * len(block.batches), blocks),
            "Finding the quantiles",
            len(blocks),
        )
        return np.asarray(sum(parts)) / len(study.samples)
    with prefixed("Quantile target: "), concerning(steps.quantile_target):
        target = _to_scale(load_study(steps.quantile_target), steps)
    shared = target.genes.isin(study.genes)
    return harmonise.mean_quantiles(
        target.values[:, shared] if shared.sum() > 0.9 * len(study.genes) else target.values
    )


def _combat(study: Study, labels: pd.Series | None, protect: list[str] | None) -> Study:
    require(
        labels is not None and labels.nunique() > 1,
        "ComBat needs two or more batches: give several files, or --batch with a sample sheet.",
    )
    require(not np.isnan(study.values).any(), "ComBat cannot work with missing values. Add --impute.")
    assert labels is not None
    batches, sheet = batch_rows(labels, len(labels)), study.sheet
    if protect is None:
        terms = {name: term(name, as_groups=True) for name in evident_groups(sheet, [str(labels.name)])}
    else:
        terms = {} if protect == ["none"] and "none" not in sheet else column_terms(sheet, protect)
    try:
        kept = beside_groups(sheet, terms, str(labels.name))
    except InputError as error:
        if protect:
            raise
        raise InputError(
            f"ComBat would remove the differences of {listing(terms)} along with the batches: {error} To remove "
            "them all the same, say --protect none."
        ) from None
    values, flat, lost = harmonise.combat(study.values, list(batches.values()), kept)
    note(f"Removed the effects of {len(batches):,} batches with ComBat, protecting: {listing(terms)}.")
    if flat.any():
        note(f"ComBat left alone {count(int(flat.sum()), 'gene')} with no variation in some batch.")
    narrowed = dict(zip(study.genes, lost.round(3).tolist(), strict=True))
    return replace(study, values=values, origin=replace(study.origin, narrowed=narrowed))
