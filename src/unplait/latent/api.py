"""Projection and gene-set scores, as functions."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.blocks import split
from unplait.core.levels import select_samples
from unplait.core.reference import Reference
from unplait.core.study import Data, Study
from unplait.errors import concerning, count, require
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import align_sets
from unplait.io.gene_sets import SetSources, gather_sets, ids_in_sets
from unplait.io.resources import Resources
from unplait.io.sheets import Sheet, sheet_column
from unplait.io.workspace import Workspace, working
from unplait.latent.exchange import open_model
from unplait.latent.model import Model
from unplait.latent.storage import load_reference
from unplait.latent.transfer import (
    Projection,
    check_references,
    foreign_samples,
    load_for,
    project_study,
    training_reference,
)
from unplait.notes import note, prefixed
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading


def project(
    model: Any,
    data: Data,
    samples: Sheet | None = None,
    *,
    reference: str | Path | Reference | None = None,
    batch: str | None = None,
    zero_fill: bool = False,
    unlogged: bool | None = None,
    scale: str | None = None,
    species: str | None = None,
    keep_ids: bool = False,
    scheduler: str | None = None,
    work_dir: Path | None = None,
) -> Projection:
    """Score a study on a model's LVs. The options are those of `unplait project`.

    `model` is a fitted PLIER, a path, or the name of a published model. `reference` says whose means and SDs to use:
    by default the study's own; "COLUMN=VALUE" for some of its samples; "training"; or a saved reference.
    """
    model = open_model(model)
    with working(Resources(scheduler=scheduler, work_dir=work_dir)) as workspace:
        study = load_for(model, data, Reading(scale, species, keep_ids), workspace)
        sheet = study.sheet(samples)
        return project_loaded(
            model, study, sheet, reference, batch, workspace, zero_fill=zero_fill, unlogged=unlogged
        )


def project_loaded(
    model: Model,
    study: Study,
    sheet: pd.DataFrame,
    reference: str | Path | Reference | None,
    batch: str | None,
    workspace: Workspace,
    *,
    zero_fill: bool = False,
    unlogged: bool | None = None,
) -> Projection:
    chosen = choose_reference(model, study, sheet, reference)
    batches = sheet_column(sheet, batch) if batch else None
    return project_study(model, study, chosen, batches, workspace, zero_fill=zero_fill, unlogged=unlogged)


def choose_reference(
    model: Model, study: Study, sheet: pd.DataFrame, reference: str | Path | Reference | None
) -> Reference | np.ndarray | None:
    if reference is None or reference == "study":
        return None
    if isinstance(reference, str) and "=" in reference and not Path(reference).exists():
        chosen = select_samples(sheet, reference)
        note(f"Took the means and SDs from the {count(int(chosen.sum()), 'sample')} with {reference}.")
        return chosen
    if not isinstance(reference, Reference):
        require(
            reference == "training" or Path(reference).exists(),
            f"the reference {str(reference)!r} is not COLUMN=VALUE, 'training', or a saved reference.h5ad.",
        )
        reference = training_reference(model) if reference == "training" else load_reference(reference)
    with concerning(study.source):
        complaint = foreign_samples(study, reference)
        require(not complaint, str(complaint))
    note(f"Took the means and SDs from a saved reference of {count(reference.n_samples, 'sample')}.")
    return reference


def score_gene_sets(
    data: Data,
    sets: SetSources = "default",
    samples: Sheet | None = None,
    *,
    reference: str | None = None,
    batch: str | None = None,
    min_set_size: int = 5,
    scale: str | None = None,
    species: str | None = None,
    keep_ids: bool = False,
) -> pd.DataFrame:
    """Samples × gene sets: the mean z-score of each set's genes. `reference` is "COLUMN=VALUE", or None for all samples."""
    study = load_study(data, Reading(scale, species, keep_ids), lambda: ids_in_sets(sets))
    sheet = study.sheet(samples)
    chosen = select_samples(sheet, reference) if reference else None
    with concerning(study.source):
        study = study.normalised()
        scores = np.empty(study.values.shape, np.float32)
        batches = sheet_column(sheet, batch) if batch else None
        require(
            len(sheet) > 2, "scores compare each sample with the others, so they need at least 3 samples."
        )
        check_references(len(sheet), chosen, batches)
        for rows, means, sds in split(study.values, batches, chosen)[0].by_batch(study.values):
            scores[rows] = (study.values[rows] - means) / sds
        seen = ~np.isnan(scores)
        usable = np.flatnonzero(seen.any(axis=0))
        with prefixed("Gene sets: "):
            given = gather_sets(sets, study.species)
            membership = align_sets(given, study.genes[usable], study.species, keep_ids=study.keep_ids)
        large = np.flatnonzero(membership.sizes >= max(min_set_size, 1))
        if not len(large):
            raise too_few_in_common(
                int(membership.sizes.max(initial=0)),
                min_set_size,
                study.genes,
                sorted(ids_in_sets(given)),
                "the gene sets",
            )
    note(
        f"Scored {count(len(large), 'gene set')} of {len(given):,} (those with at least {min_set_size} measured genes)."
    )
    members = membership.matrix[:, large].astype(np.float32)
    sizes = membership.sizes[large] if seen[:, usable].all() else seen[:, usable].astype(np.float32) @ members
    means = np.where(seen, scores, 0)[:, usable] @ members / np.where(sizes > 0, sizes, np.nan)
    return pd.DataFrame(means.astype(np.float32), study.samples, membership.sets[large])
