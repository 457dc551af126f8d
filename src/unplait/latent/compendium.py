"""Fit or summarise any mixture of expression and summaries, in memory or streamed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from unplait.core.batches import sample_labels
from unplait.core.normalisation import Normalisation
from unplait.core.study import Data, Study
from unplait.errors import concerning, require
from unplait.genes.identifiers import too_few_in_common
from unplait.io.gene_sets import SetSources, ids_in_sets
from unplait.io.lazy import Rows
from unplait.io.resources import Resources
from unplait.io.sheets import Sheet
from unplait.io.workspace import Workspace, working
from unplait.latent.fit import Request, check_size, choose_prior, fit_study, fit_summary, solver_memory
from unplait.latent.model import Model
from unplait.latent.settings import Settings
from unplait.latent.summary import Summary, is_summary, merge_summaries, summarise_study
from unplait.latent.transfer import BYTES_AN_ACTIVITY
from unplait.notes import prefixed
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading


@dataclass(frozen=True)
class Inputs:
    summaries: list[Summary]
    study: Study | None
    batches: pd.Series | None


def gather(
    data: Data,
    samples: Sheet | None,
    batch: Any,
    reading: Reading,
    prior: SetSources | None,
    workspace: Workspace,
) -> Inputs:
    sources = list(data) if isinstance(data, list | tuple) else [data]
    saved = [is_summary(source) for source in sources]
    summaries = [
        source if isinstance(source, Summary) else Summary.load(source)
        for source, kind in zip(sources, saved, strict=True)
        if kind
    ]
    if summaries and all(saved):
        require(
            batch is None and samples is None and not (reading.where or reading.exclude),
            "a summary is already standardised, so --batch, --samples, --where and --exclude apply only to new expression files.",
        )
        return Inputs(summaries, None, None)
    expression = [source for source, kind in zip(sources, saved, strict=True) if not kind]
    study = load_study(
        expression[0] if len(expression) == 1 else expression,
        samples,
        reading,
        lambda: ids_in_sets(prior),
        workspace,
    )
    batches = None if batch is None else sample_labels(batch, study.sheet)
    return Inputs(summaries, study.in_batches(batches), batches)


def summary_of(inputs: Inputs, request: Request, workspace: Workspace, *, mark: bool) -> Summary:
    """`mark` records what the samples are, for a summary that will be kept."""
    study, parts = inputs.study, inputs.summaries
    if study is None:
        return merge_summaries(parts)
    with concerning(study.source):
        if parts:
            study, normalisation, genes = _as_before(study, parts[0], inputs.batches is not None)
        else:
            normalisation = study.normalisation(request.settings.unlogged)
            with prefixed(None):  # the fit itself says which sets it used
                genes = choose_prior(
                    request, normalisation.kept(study.genes).sort_values(), study.species, study.keep_ids
                ).genes
        later = 0 if mark else solver_memory(len(genes), request.k) + _activity_bytes(study, request)
        new = summarise_study(
            study,
            normalisation,
            genes,
            inputs.batches,
            workspace,
            mark=mark or bool(parts),
            later_memory=later,
        )
    return merge_summaries([*parts, new])


def _as_before(study: Study, earlier: Summary, batched: bool) -> tuple[Study, Normalisation, pd.Index]:
    """New samples are prepared as an earlier summary's were, where they are of the same kind."""
    require(
        bool(earlier.batches) == batched,
        f"the summary was made {'with' if earlier.batches else 'without'} --batch, so the new samples must be too.",
    )
    study, normalisation = study.as_species(earlier.species), earlier.normalisation
    if batched or normalisation.scale != study.scale:
        normalisation = study.normalisation(normalisation.unlogged)
    genes = normalisation.kept(study.genes).intersection(earlier.genes).sort_values()
    if len(genes) < (needed := max(2, len(earlier.genes) // 10)):
        raise too_few_in_common(len(genes), needed, study.genes, earlier.genes, "the summary")
    return study, normalisation, genes


def _activity_bytes(study: Study, request: Request) -> int:
    """At a generous guess of k if it is still to be chosen."""
    return BYTES_AN_ACTIVITY * len(study.samples) * (request.k or 500)


def fit_inputs(inputs: Inputs, request: Request, workspace: Workspace) -> Model:
    study = inputs.study
    if study is not None and not inputs.summaries:
        if not isinstance(study.values, Rows):
            return fit_study(study, request, inputs.batches)
        with concerning(study.source):
            check_size(len(study.samples), request.k)
        workspace.require_disk(_activity_bytes(study, request))
    return fit_summary(
        summary_of(inputs, request, workspace, mark=False), request, workspace, keep=bool(inputs.summaries)
    )


def summarise(
    data: Data,
    samples: Sheet | None = None,
    *,
    batch: Any = None,
    prior: SetSources | None = None,
    unlogged: bool = False,
    scheduler: str | None = None,
    work_dir: Path | None = None,
    **reading: Any,
) -> Summary:
    """The count, means and scatter of expression, which `PLIER.fit` takes in its place. Summaries in a list are merged in.

    With `prior`, only its genes are kept. The options are those of `unplait summarise`.
    """
    with working(Resources(scheduler=scheduler, work_dir=work_dir)) as workspace:
        inputs = gather(data, samples, batch, Reading(**reading), prior, workspace)
        return summary_of(
            inputs, Request(prior, None, Settings(unlogged=unlogged, min_set_size=1)), workspace, mark=True
        )
