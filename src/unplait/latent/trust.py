"""How far to trust each LV of a new model: its stability, and its flags."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unplait.core.features import Features
from unplait.core.study import Study
from unplait.core.subjects import find_subjects
from unplait.errors import concerning, require
from unplait.io.workspace import Workspace
from unplait.latent.compendium import Inputs, fit_inputs
from unplait.latent.fit import MIN_SAMPLES, Request, penalty_weights, variance_shares
from unplait.latent.flags import flags_of
from unplait.latent.gram import Gram
from unplait.latent.model import Model
from unplait.latent.transfer import project_study, standardised_genes
from unplait.notes import note, prefixed

# Refits of a compendium use this many of its samples, or this many for each LV if that is more.
MOST_SAMPLES, SAMPLES_AN_LV = 4000, 8
_SMALL_BATCH = 6


def fit_and_judge(
    inputs: Inputs, request: Request, workspace: Workspace, subject: str | None = None
) -> tuple[Model, Features | None]:
    """The model with all that is known of its LVs, and the activities of the samples, which a summary lacks."""
    study, settings = inputs.study, request.settings.resolved()
    if study and study.scale == "log" and settings.method == "plier":
        # That method is there to reproduce R PLIER, which takes logs as they are.
        study = replace(study, origin=replace(study.origin, normalised=True))
        inputs = replace(inputs, study=study)
    require(
        not (settings.stability and inputs.summaries),
        "stability comes from refits on the samples, and a summary holds none. Give the expression files instead.",
    )
    units = _units(study, inputs.batches, subject) if study and settings.stability else None
    model = fit_inputs(inputs, request, workspace)
    if study is None:
        return model, None
    if units is not None:
        model = _with_stability(model, study, inputs.batches, units, request)
    with prefixed(None):
        scored = study.with_subject(subject)
        activities = project_study(model, scored, model.reference, inputs.batches, workspace).features
    flags = flags_of(activities.values, study).reindex(model.lvs, fill_value="")
    return replace(model, flags=flags.to_numpy(object)), activities


def _units(study: Study, batches: pd.Series | None, subject: str | None) -> pd.Series:
    """What each sample must stay with when the samples are halved, or the halves would not be independent."""
    units = find_subjects(study.sheet, subject)
    if units is None and batches is not None and batches.value_counts().median() < _SMALL_BATCH:
        units = batches
    units = study.samples.to_series() if units is None else units
    with concerning(study.source):
        require(
            len(units) < MIN_SAMPLES or units.nunique() > 1,
            "its samples are all of one subject or batch, so they have no independent halves for stability.",
        )
    return units.astype(str)


def _drawn(samples: pd.Index, batches: pd.Series | None, number: int, seed: int) -> np.ndarray:
    """Rows at random. Batches come whole, up to a twentieth of the draw, since each is standardised apart."""
    random = np.random.default_rng(seed)
    rows = random.permutation(samples.argsort())
    if batches is not None:
        codes = pd.Series(pd.factorize(batches.to_numpy()[rows], sort=True)[0])
        quota = max(number // 20, number // codes.nunique())
        kept = (codes.groupby(codes).cumcount() < quota).to_numpy()
        places = random.permutation(codes.nunique())[codes[kept]]
        rows = rows[kept][np.argsort(places, kind="stable")]
    return np.sort(rows[:number])


def _with_stability(
    model: Model, study: Study, batches: pd.Series | None, units: pd.Series, request: Request
) -> Model:
    from unplait.latent.stability import Refits

    settings, most = request.settings.resolved(), max(MOST_SAMPLES, SAMPLES_AN_LV * len(model.lvs))
    if len(study.samples) > most:
        rows = _drawn(study.samples, batches, most, settings.seed)
        note(f"The refits use {len(rows):,} of the samples, so they may understate the stability.")
        study = replace(study, values=study.values[rows], sheet=study.sheet.iloc[rows])
    elif not isinstance(study.values, np.ndarray):
        study = replace(study, values=study.values[:])
    with prefixed(None):
        table = standardised_genes(model, study, list(model.genes), batches).sort_index()
        weights = penalty_weights(request.set_weights, model.prior.sets)
    scores = np.nan_to_num(np.array(table, np.float32, order="C"), copy=False)
    groups = np.zeros(len(scores), int) if batches is None else pd.factorize(batches[table.index])[0]
    codes = pd.factorize(units[table.index], sort=True)[0]
    stability, loadings = Refits(scores, groups, codes, model.prior.matrix, weights, settings).judge(
        model.loadings.to_numpy()
    )
    if settings.consensus:
        model = replace(
            model,
            loadings=pd.DataFrame(loadings, model.genes, model.lvs),
            variance=variance_shares(Gram.of(scores, stored=False), loadings, model.lambda2),
        )
    return replace(model, stability=stability)
