"""From a study and gene sets to a model."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.metadata import version
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unplait.core.batches import batch_rows
from unplait.core.moments import Moments, z_scores
from unplait.core.reference import Reference
from unplait.core.study import Study
from unplait.errors import InputError, concerning, count, listing, require
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import Membership, align_sets
from unplait.io.gene_sets import SetSources, gather_sets
from unplait.io.workspace import Workspace, key_of
from unplait.latent import rank, validation
from unplait.latent.algebra import ridge_inverse
from unplait.latent.gram import Gram
from unplait.latent.model import Model, lv_keys
from unplait.latent.procedure import Procedure
from unplait.latent.scatter import MAX_MISSING
from unplait.latent.settings import Settings
from unplait.latent.solver import State, stop_reason
from unplait.latent.summary import Summary
from unplait.notes import note, prefixed
from unplait.progress import track

MIN_SAMPLES = 6
MIN_GENES = 50
MAX_SETS = 20_000


class NothingFound(InputError):
    """The data are as noise would be."""


@dataclass(frozen=True)
class Request:
    """What a fit is asked to do."""

    prior: SetSources | None
    k: int | None
    settings: Settings
    set_weights: Mapping[str, float] | None = None


def fit_study(study: Study, request: Request, batches: pd.Series | None = None) -> Model:
    """Genes and samples are put in order of name first, so the order in the file cannot matter."""
    with concerning(study.source):
        normalisation = study.normalisation(request.settings.unlogged)
        logged = study.normalised(normalisation)
        rows = _usable_samples(logged)
        check_size(len(rows), request.k)
        values = logged.values[rows]
        groups = batch_rows(None if batches is None else batches.iloc[rows], len(rows))
        moments = {name: Moments.of(values[members]) for name, members in groups.items()}
        usable = usable_genes(list(moments.values()), len(rows), logged.genes)
        prior = choose_prior(request, logged.genes[usable].sort_values(), study.species, study.keep_ids)
        columns = logged.genes.get_indexer(prior.genes)
        scores = np.empty((len(rows), len(columns)), np.float32)
        for name, members in groups.items():
            own = moments[name][columns]
            scores[members] = z_scores(np.take(values[members], columns, axis=1), own.means, own.sds)[0]
        reference = None
        if batches is None:
            reference = Reference.of(own, prior.genes, normalisation, len(rows), study.species)
        else:
            note(f"Standardised each gene within each of {len(groups):,} batches.")
        return fit_gram(
            Gram.of(scores),
            prior,
            request,
            len(groups),
            Workspace(),
            species=study.species,
            keep_ids=study.keep_ids,
            scale=logged.scale,
            reference=reference,
        )


def fit_summary(summary: Summary, request: Request, workspace: Workspace, *, keep: bool = True) -> Model:
    """Unless the summary is to be kept, its matrix is scaled where it lies."""
    samples = len(summary.samples)
    check_size(samples, request.k)
    require(
        summary.normalisation.unlogged or not request.settings.unlogged,
        "the summary was made of logs, so --unlogged needs a new one.",
    )
    usable = usable_genes([summary.moments], samples, summary.genes)
    prior = choose_prior(request, summary.genes[usable], summary.species, summary.keep_ids)
    workspace.require_memory(
        solver_memory(len(prior.genes), request.k) + 4 * len(prior.genes) ** 2 * keep,
        "the fit",
        "Give a smaller -k, or a prior with fewer genes.",
    )
    part = summary.on(prior.genes)
    matrix, reference = part.scatter.copy() if keep and part is summary else part.scatter, None
    if summary.batches:
        note(f"Standardised each gene within each of {len(summary.batches):,} batches.")
    else:
        sds = part.moments.sds
        matrix /= sds.astype(np.float32)
        matrix /= sds.astype(np.float32)[:, None]
        reference = Reference.of(part.moments, prior.genes, summary.normalisation, samples, summary.species)
    if gaps := int(samples * len(prior.genes) - part.moments.counts.sum()):
        note(f"Treated {count(gaps, 'missing or infinite value')} as not measured.")
    workspace.inputs = workspace.inputs or "summaries"
    context = {
        "species": summary.species,
        "keep_ids": summary.keep_ids,
        "scale": summary.normalisation.result,
        "reference": reference,
    }
    return fit_gram(Gram(samples, matrix), prior, request, len(summary.batches) or 1, workspace, **context)


def solver_memory(genes: int, k: int | None) -> float:
    """Bytes beyond G itself. Choosing k takes a copy of G."""
    return 60.0 * genes * (k or genes // 10) + (0 if k else 4 * genes**2)


def _usable_samples(study: Study) -> np.ndarray:
    measured = np.sum(~np.isnan(study.values), axis=1)
    empty = measured < np.median(measured) / 2
    if empty.any():
        note(
            f"Left out of the fit {count(int(empty.sum()), 'sample')} with most values missing: {listing(study.samples[empty], 20)}."
        )
    order = study.samples.argsort()
    return order[~empty[order]]


def check_size(samples: int, k: int | None) -> None:
    require(
        k is None or (isinstance(k, int | np.integer) and k >= 1),
        f"the number of LVs must be a whole number from 1 up, not {k}.",
    )
    require(
        samples >= MIN_SAMPLES,
        f"has {count(samples, 'sample')}, and a fit needs at least {MIN_SAMPLES}. Add samples, or use 'unplait project' "
        "to score these with a model that was fitted on a larger study.",
    )


def usable_genes(batches: list[Moments], samples: int, genes: pd.Index) -> np.ndarray:
    patchy = np.sum([moments.counts for moments in batches], axis=0) < (1 - MAX_MISSING) * samples
    constant = np.all([np.isnan(moments.sds) for moments in batches], axis=0) & ~patchy
    for dropped, reason in (
        (patchy, f"missing in over {MAX_MISSING:.0%} of samples"),
        (constant, "with no variation"),
    ):
        if dropped.any():
            note(f"Dropped {count(int(dropped.sum()), 'gene')} {reason}: {listing(genes[dropped], 3)}.")
    return ~patchy & ~constant


def choose_prior(request: Request, genes: pd.Index, species: str, keep_ids: bool) -> Membership:
    """The genes that are in some set, and then the sets that have enough of them."""
    settings = request.settings
    require(len(genes) >= 2, f"has {count(len(genes), 'usable gene')}, too few for a fit.")
    if request.prior is None:
        return Membership(genes, pd.Index([], dtype=object), sparse.csc_array((len(genes), 0), dtype=bool))
    with prefixed("Gene sets: "):
        sets = gather_sets(request.prior, species)
        require(
            len(sets) <= MAX_SETS,
            f"{len(sets):,} gene sets were given, and the limit is {MAX_SETS:,}. Use fewer collections.",
        )
        prior = align_sets(sets, genes, species, keep_ids=keep_ids)
    annotated, large = np.unique(prior.matrix.indices), prior.sizes >= settings.min_set_size
    if len(annotated) < 10 * MIN_GENES:
        ids = list(dict.fromkeys(chain.from_iterable(sets.values())))
        # A few matches among many ids are chance, whereas a small prior may well match whole.
        smaller = min(len(ids), len(genes))
        if len(annotated) < (
            needed := max(
                settings.min_set_size, min(MIN_GENES, smaller // 2), min(10 * MIN_GENES, smaller // 20)
            )
        ):
            raise too_few_in_common(len(annotated), needed, genes, ids, "the gene sets")
    require(
        large.any(),
        f"no gene set has {settings.min_set_size} of its genes. Lower --min-set-size, or give larger sets.",
    )
    prior = prior.subset(slice(None) if settings.all_genes else annotated, np.flatnonzero(large))
    note(
        f"Used {count(len(prior.sets), 'gene set')} of {len(sets):,} (those with at least {settings.min_set_size} measured genes), "
        f"and {count(len(prior.genes), 'gene')} of {len(genes):,}{'' if settings.all_genes else ' (those in some set)'}."
    )
    return prior


def fit_gram(
    gram: Gram, prior: Membership, request: Request, batches: int, workspace: Workspace, **context: Any
) -> Model:
    """`context` holds the fields of the model that describe the data."""
    settings = request.settings.resolved()
    if request.settings.method is None and settings.method == "plier":
        note(f"Used method plier, since only that has {' and '.join(request.settings.plier_options)}.")
    for_k, for_start, for_hiding = np.random.default_rng(settings.seed).spawn(3)
    key = (
        key_of(
            prior.genes,
            prior.sets,
            prior.matrix.indices,
            prior.sizes,
            request.k,
            settings,
            request.set_weights,
            gram.matrix[::100],
        )
        if workspace.inputs and gram.matrix is not None
        else ""
    )
    if settings.method == "plier":
        workspace.require_memory(
            48 * len(prior.sets) ** 2, f"a prior of {len(prior.sets):,} gene sets", "Use fewer collections."
        )
    procedure = Procedure(
        gram, prior.matrix, penalty_weights(request.set_weights, prior.sets), settings, for_hiding
    )
    if saved := workspace.resume("solver", key):
        spectrum, state = saved["spectrum"], State.from_arrays(saved)
    else:
        spectrum, values, vectors = _components(gram, prior, request.k, settings, batches, for_k)
        state = procedure.start(values, vectors, for_start)
    started = time.monotonic()
    for _ in track(procedure.run(state), "Fitting", settings.max_iter):
        workspace.save("solver", key, state.arrays() | {"spectrum": spectrum}, when_due=True)
    solved = time.monotonic()
    workspace.save("solver", key, state.arrays() | {"spectrum": spectrum})

    keys = lv_keys(state.loadings.shape[1])
    weights = pd.DataFrame(state.weights.T, prior.sets.rename("gene_set"), keys)
    hidden = procedure.hidden
    if hidden.any() or not len(prior.sets):
        associations = validation.associations(state.loadings, weights, prior, hidden)
    elif procedure.folds.any():
        associations = validation.pooled_associations(state.tests, weights)
    else:
        # The sets shaped these loadings, so a p-value would be far too small.
        predicted = validation.predicted_loadings(gram, state, for_hiding)
        associations = validation.associations(predicted, weights, prior, ~hidden).assign(
            p=np.nan, fdr=np.nan
        )
    provenance = {
        "version": version("unplait"),
        "settings": asdict(settings),
        "k_chosen_by": "the user" if request.k else rank.RULE_TEXT[str(settings.k_rule)],
        "stop": stop_reason(state.changes, settings),
        "solver_seconds": round(solved - started, 2),
        "n_samples": gram.n_samples,
        "n_batches": batches,
    }
    return Model(
        loadings=pd.DataFrame(state.loadings, prior.genes.rename("gene"), keys),
        weights=weights,
        prior=prior,
        hidden=hidden,
        associations=associations,
        lambda1=state.lambda1,
        lambda2=state.lambda2,
        lambda3=state.lambda3 or np.nan,
        variance=variance_shares(gram, state.loadings, state.lambda2),
        singular_values=spectrum,
        changes=np.array(state.changes),
        provenance=provenance,
        **context,
    )


def variance_shares(gram: Gram, loadings: np.ndarray, ridge: float) -> np.ndarray:
    """The share of the data's variance that each LV reproduces alone."""
    activity_squares = np.diag(gram.times(loadings @ ridge_inverse(loadings.T @ loadings, ridge))[1])
    return activity_squares * np.einsum("ij,ij->j", loadings, loadings, dtype=float) / gram.total


def _components(
    gram: Gram,
    prior: Membership,
    k: int | None,
    settings: Settings,
    batches: int,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The singular values to show, and the k values and vectors to start from."""
    limit, rule = min(gram.n_samples - batches, gram.n_genes), str(settings.k_rule)
    if k is None:
        spectrum = gram.singular_values()[: rank.examined_values(gram.n_samples)]
        k = min(rank.choose_k(rule, spectrum, gram, random), limit, rank.independent(spectrum))
        values, vectors = gram.components(max(k, 1))
        if rule == "noise":
            k = rank.noise_rule(gram, values, vectors, prior.matrix, gram.n_samples - batches)
        if not k:
            raise NothingFound(
                f"no component is stronger than in {'pure noise' if rule == 'noise' else 'permuted data'}, so there is nothing to find. "
                "To fit anyway, give -k."
            )
        note(f"Chose {count(k, 'LV')}: {rank.RULE_TEXT[rule]}.")
        return spectrum, values[:k], vectors[:, :k]
    too_many = (
        f"{k:,} LVs are too many: {gram.n_samples:,} samples and {gram.n_genes:,} genes allow at most {{:,}}"
    )
    remedy = ". Lower -k, or use 'unplait project' to score these samples with a model that was fitted on a larger study."
    require(k <= limit, too_many.format(limit) + remedy)
    # A few values past the k-th let the figure show where the cut fell.
    values, vectors = gram.components(min(limit, k + 10))
    independent = rank.independent(values)
    require(k <= independent, too_many.format(independent) + ", since some repeat others" + remedy)
    return values, values[:k], vectors[:, :k]


def penalty_weights(given: Mapping[str, float] | None, sets: pd.Index) -> np.ndarray:
    weights = pd.Series(given if given is not None and len(sets) else {}, dtype=float)
    require(
        np.all(np.isfinite(weights) & (weights >= 0)),
        "the gene sets' penalty weights must be numbers from 0 up.",
    )
    unused = weights.index.difference(sets)
    require(
        len(unused) < len(weights) or weights.empty,
        f"none of the weighted gene sets is in the fit: {listing(unused)}.",
    )
    if len(unused):
        note(
            f"Passed over the weights of {count(len(unused), 'gene set')} not in the fit: {listing(unused)}."
        )
    return weights.reindex(sets, fill_value=1.0).to_numpy(copy=True)
