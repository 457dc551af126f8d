"""Projection and gene-set scores, as functions."""

from pathlib import Path
from typing import Any

import pandas as pd

from unplait.core.reference import Reference, choose_reference
from unplait.core.study import Data, Study
from unplait.enrichment.scores import score_sets
from unplait.errors import concerning, count, require
from unplait.io.gene_sets import SetSources, ids_in_sets
from unplait.io.resources import Resources
from unplait.io.sheets import Sheet, sheet_column
from unplait.io.workspace import Workspace, working
from unplait.latent.exchange import open_model
from unplait.latent.model import Model
from unplait.latent.transfer import Projection, load_for, project_study, training_reference
from unplait.notes import note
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
    scheduler: str | None = None,
    work_dir: Path | None = None,
    **reading: Any,
) -> Projection:
    """Score a study on a model's LVs. The options are those of `unplait project`.

    `model` is a fitted PLIER, a path, or the name of a published model. `reference` says whose means and SDs to use:
    by default the study's own; "COLUMN=VALUE" to centre on some of its samples; "training"; or a saved reference.
    """
    model = open_model(model)
    with working(Resources(scheduler=scheduler, work_dir=work_dir)) as workspace:
        study = load_for(model, data, samples, Reading(**reading), workspace)
        return project_loaded(
            model, study, reference, batch, workspace, zero_fill=zero_fill, unlogged=unlogged
        )


def project_loaded(
    model: Model,
    study: Study,
    reference: str | Path | Reference | None,
    batch: str | None,
    workspace: Workspace,
    *,
    zero_fill: bool = False,
    unlogged: bool | None = None,
) -> Projection:
    chosen = (
        reference
        if isinstance(reference, Reference)
        else choose_reference(reference, study.sheet, lambda: training_reference(model), Reference.load)
    )
    if isinstance(chosen, Reference):
        with concerning(study.source):
            require(not (complaint := chosen.other_platform(study)), str(complaint))
        note(f"Took the means and SDs from a saved reference of {count(chosen.n_samples, 'sample')}.")
    batches = sheet_column(study.sheet, batch) if batch else None
    return project_study(model, study, chosen, batches, workspace, zero_fill=zero_fill, unlogged=unlogged)


def score_gene_sets(
    data: Data,
    sets: SetSources = "default",
    samples: Sheet | None = None,
    *,
    reference: str | None = None,
    batch: str | None = None,
    min_set_size: int = 5,
    **reading: Any,
) -> pd.DataFrame:
    """Samples × gene sets: the mean z-score of each set's genes. `reference` is "COLUMN=VALUE", to centre on those."""
    study = load_study(data, samples, Reading(**reading), lambda: ids_in_sets(sets))
    return score_sets(study, sets, reference, batch, min_set_size).frame()
