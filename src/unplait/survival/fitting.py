"""From a study and its outcomes to a signature, and to an honest account of it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unplait.core.features import Features, Featurizer
from unplait.core.moments import Moments, row_blocks
from unplait.core.normalisation import COUNTED
from unplait.core.reference import Reference
from unplait.core.study import Data, Study
from unplait.enrichment.lists import choose_lists, read_lists
from unplait.enrichment.scores import SetMeans
from unplait.errors import concerning, count, listing, require
from unplait.genes import OTHER
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import Membership, align_sets
from unplait.io.sheets import Sheet
from unplait.notes import note, prefixed
from unplait.prepare.reading import Reading
from unplait.stats import Z_95
from unplait.stats.arrays import mean_of_seen
from unplait.stats.sketch import FEWEST_FEATURES, Sketch
from unplait.survival import performance as judged
from unplait.survival.absent import common_factors
from unplait.survival.clinical import FollowUp, covariate_terms, plan_covariates, read_follow_up
from unplait.survival.featurizers import model_featurizer
from unplait.survival.learners import Learner, Penalised, Problem, Stepwise
from unplait.survival.options import PERMUTATIONS, Options
from unplait.survival.predicting import percentiles_of, read_patients, risk_table, score_patients
from unplait.survival.signature import Signature
from unplait.survival.validation import Method, held_out, make_folds, permute

FEWEST_EVENTS, FEWEST_PATIENTS = 5, 10
EVENTS_PER_TERM = 2
MOST_PERMUTATIONS = 100_000


@dataclass(frozen=True)
class Fitted:
    signature: Signature
    terms: pd.DataFrame  # the features and covariates of the final model
    first_fit: pd.DataFrame | None  # for stepwise: every term, before the weak ones were dropped
    risks: pd.DataFrame  # of the training patients
    candidates: int
    follow_up: FollowUp
    _problem: Problem
    _method: Method
    _learner: Learner
    _seed: int

    def validate(self, permutations: int = PERMUTATIONS) -> judged.Performance:
        """Cross-validation that repeats the selection, with p-values from permutations that repeat both."""
        require(
            0 <= permutations <= MOST_PERMUTATIONS,
            f"permutations must number from 0 to {MOST_PERMUTATIONS:,}.",
        )
        problem, outcome = self._problem, self._problem.outcome
        result = held_out(problem, self._learner)
        null = permute(problem, self._method, result, permutations, self._seed)
        row = judged.judge(outcome, result.risks, result.risks > 0, problem.folds, null.inflation)
        row |= {"p": null.concordance_p, "log_rank_p": null.log_rank_p, "permutations": null.number}
        rows = {judged.CROSS_VALIDATION: row}
        if problem.forced:
            clinical = replace(problem, values=problem.values[:, -problem.forced :])
            alone = held_out(clinical, Stepwise(clinical, 1)).risks
            rows[judged.COVARIATES] = judged.judge(outcome, alone, alone > 0, problem.folds, null.inflation)
        own = self.risks.loc[self.follow_up.times.index]
        rows[judged.TRAINING] = judged.judge(
            outcome, own["risk"].to_numpy(), (own["group"] == "high").to_numpy()
        )
        if self.signature.method == "mean" and not problem.forced:
            # The split at a gate's median owes nothing to the outcomes, so the ordinary two-sided test holds.
            rows[judged.TRAINING]["log_rank_p"] = judged.log_rank_p(rows[judged.TRAINING])
        return judged.performance(rows, self.follow_up, result.risks, result.risks > 0)


def _usable(study: Study, noun: str) -> tuple[Study, Moments]:
    moments = Moments.of(study.values)
    # Rounding in single precision can pass for variation.
    usable = (moments.sds > 1e-6 * np.abs(moments.means)) & (moments.counts >= len(study.samples) / 2)
    require(usable.any(), f"no {noun} varies among the patients with an outcome.")
    if usable.all():
        return study, moments
    note(
        f"Left out {count(int((~usable).sum()), noun)} with one value, or missing in over half the patients: "
        f"{listing(study.genes[~usable], 3)}."
    )
    return study.of_genes(np.flatnonzero(usable)), moments[usable]


def _listed(genes: Any, only: Any, study: Study, noun: str) -> Membership:
    """The lists among the study's genes, in the order given."""
    lists = choose_lists(read_lists(genes, study.species), only)
    with prefixed("List: "):
        found = align_sets(lists, study.genes, study.species, keep_ids=study.keep_ids)
    found = found.subset(sets=found.sets.get_indexer(list(lists)))
    ids, present = sorted(set().union(*lists.values())), len(np.unique(found.matrix.indices))
    needed = max(1, len(ids) // 10) if len(lists) == 1 else 1
    if present < needed:
        raise too_few_in_common(present, needed, study.genes, ids, "the list")
    if present < len(ids):
        with prefixed(None):
            each = align_sets(
                {name: [name] for name in ids}, study.genes, study.species, keep_ids=study.keep_ids
            )
        note(
            f"Of the {len(ids):,} ids listed, {count(present, noun)} can be used. Absent or constant: "
            f"{listing(each.sets[each.sizes == 0], 20)}."
        )
    return found.subset(sets=np.flatnonzero(found.sizes))


def _recipes(lists: Membership | None, inputs: pd.Index, method: str) -> tuple[pd.Index, sparse.csc_array]:
    """The features, each as a weighted sum of inputs: one input, or the plain mean of a list."""
    if method == "mean":
        require(
            lists is not None and len(lists.sets) == 1,
            "--method mean needs one list of genes. Give it with --genes, and choose among several with --only.",
        )
    if lists is not None and (method == "mean" or len(lists.sets) > 1):
        return lists.sets, sparse.csc_array(lists.matrix.astype(float) @ sparse.diags_array(1 / lists.sizes))
    rows = np.arange(len(inputs)) if lists is None else lists.members(0)
    # In order of name, so that the order of a file's rows does not matter.
    rows = rows[np.argsort(inputs[rows].to_numpy(), kind="stable")]
    marks = (np.ones(len(rows)), (rows, np.arange(len(rows))))
    return inputs[rows], sparse.csc_array(marks, shape=(len(inputs), len(rows)))


def _choose_method(options: Options, listed: bool, features: int, forced: int, events: int) -> str:
    few = (features + forced) * EVENTS_PER_TERM <= events
    require(
        forced * EVENTS_PER_TERM <= events,
        f"the covariates make {count(forced, 'term')}, too many for {count(events, 'event')}. Use fewer, or merge levels.",
    )
    if options.method == "auto":
        if listed and not few:
            note(
                f"Used a penalised model: {count(features, 'feature')} are too many for the stepwise one on {events:,} events."
            )
        return "stepwise" if listed and few else "penalised"
    trained = events - -(-events // options.folds)
    require(
        options.method != "stepwise" or features + forced < trained,
        f"an ordinary Cox model cannot weigh {count(features + forced, 'term')} on the {count(trained, 'event')} of a training "
        "fold. Give a shorter list with --genes, or use --method penalised.",
    )
    return options.method


def _centred(
    inputs: np.ndarray, means: np.ndarray, recipes: sparse.csc_array, clinical: pd.DataFrame, precision: type
) -> np.ndarray:
    """Patients × features and then covariates, a block at a time so that a large cohort is copied only once."""
    width = recipes.shape[1]
    values: np.ndarray = np.empty((len(inputs), width + clinical.shape[1]), precision)
    values[:, width:] = clinical - clinical.mean()
    for rows in row_blocks(*inputs.shape):
        block = inputs[rows] - means
        block[np.isnan(block)] = 0
        values[rows, :width] = (
            block.take(recipes.indices, axis=1) if recipes.nnz == width else block @ recipes
        )
    return values


def _independent(values: np.ndarray, forced: int) -> np.ndarray:
    """The columns that the covariates and the columns before them do not determine, as fractions that sum to 1 do."""
    unexplained = np.abs(np.linalg.qr(np.roll(values, forced, axis=1)).R.diagonal())
    return np.roll(unexplained > 1e-4 * np.sqrt(len(values)), -forced)


def _term_table(names: pd.Index, sds: np.ndarray, per_sd: np.ndarray, fit: Any = None) -> pd.DataFrame:
    """A coefficient is per unit of the feature, as a Cox model of the values themselves gives it."""
    table = pd.DataFrame({"coefficient": per_sd / sds, "per_sd": per_sd}, names.rename("feature"))
    table["hazard_ratio"] = np.exp(table["coefficient"].clip(upper=700))
    if fit is not None:
        errors = fit.errors / sds
        for name, sign in (("hr_low", -1), ("hr_high", 1)):
            table[name] = np.exp((table["coefficient"] + sign * Z_95 * errors).clip(upper=700))
        table["se"], table["wald_p"] = errors, fit.p
    return table


def _sketches(values: np.ndarray, unlevelled: np.ndarray, used: np.ndarray) -> tuple[Sketch, ...]:
    """The second is for a cohort that has little but the signature's own genes, and so shows no overall level."""
    width = values.shape[1]
    sketches = [Sketch.of(values)] if width >= FEWEST_FEATURES else []
    if FEWEST_FEATURES <= len(used) < width / 2:
        sketches.append(Sketch.of(unlevelled, used))
    return tuple(sketches)


def _has_levels(study: Study) -> bool:
    """Rows with unknown names may be scores. Genes differ in abundance, and scores all lie about zero."""
    if study.species != OTHER or study.scale != "log":
        return True
    means = mean_of_seen(study.values, axis=0)
    return bool(np.nanmedian(np.abs(means)) >= np.nanmedian(np.abs(study.values - means)))


def _featurizer(features: Features, model: Any) -> Featurizer | None:
    found = features.featurizer
    if found is None and model is not None:
        found = model_featurizer(model)
    elif found is None and features.origin.model:
        note(
            "The model of these LVs was not found, so the signature will need it as --model to score expression."
        )
    return found.among(features.values.columns) if isinstance(found, SetMeans) else found


def _patients(study: Study, time: str, event: str, options: Options, source: object) -> FollowUp:
    sheet, empty = study.sheet, np.isnan(study.values).all(axis=1)
    if study.scale in COUNTED:
        empty |= ~(study.values > 0).any(axis=1)
    if empty.any():
        note(
            f"Left out {count(int(empty.sum()), 'sample')} with no values: {listing(sheet.index[empty], 20)}."
        )
    with concerning(source):
        follow_up = read_follow_up(sheet[~empty], time, event, options.subject)
        patients, events = len(follow_up.events), int(follow_up.events.sum())
        require(
            events >= max(FEWEST_EVENTS, options.folds) and patients >= FEWEST_PATIENTS,
            f"has {count(events, 'event')} in {count(patients, 'patient')}, and a signature needs at least "
            f"{max(FEWEST_EVENTS, options.folds)} in {FEWEST_PATIENTS}. 'survival predict' applies one from a larger cohort.",
        )
    return follow_up


def fit_signature(
    data: Data,
    samples: Sheet | None,
    time: str,
    event: str,
    genes: Any,
    only: Any,
    options: Options,
    reading: Reading,
    model: Any = None,
) -> Fitted:
    require(genes is not None or not only, "--only chooses among the lists of --genes.")
    everyone, features = read_patients(data, samples, reading)
    follow_up = _patients(everyone, time, event, options, samples)
    patients, noun = follow_up.times.index, "feature" if features else "gene"
    with concerning(samples):
        covariates = plan_covariates(everyone.sheet.loc[patients], options.covariates)
        require(
            not {each.column for each in covariates} & follow_up.columns,
            "the time and the event cannot be covariates.",
        )
        clinical = covariate_terms(everyone.sheet.loc[patients], covariates)
    given = everyone.of_samples(everyone.samples.get_indexer(patients))
    normalisation = given.normalisation(
        levelled=not (features or reading.no_normalise) and _has_levels(given)
    )
    with concerning(given.source):
        study, moments = _usable(given.normalised(normalisation), noun)
        lists = None if genes is None else _listed(genes, only, study, noun)
    names, recipes = _recipes(lists, study.genes, options.method)
    forced, outcome = clinical.shape[1], judged.outcome_of(follow_up)
    method = _choose_method(options, lists is not None, len(names), forced, int(outcome.events.sum()))

    # Standardising uses no outcome, so it need not be repeated in each fold. A missing value counts as average.
    values = _centred(
        study.values, moments.means, recipes, clinical, np.float32 if method == "penalised" else float
    )
    sds = np.sqrt(np.einsum("ij,ij->j", values, values, dtype=float) / (len(values) - 1))
    values /= np.where(sds > 0, sds, 1)
    kept = sds > 0 if method == "penalised" else _independent(values, forced)
    require(kept[: len(names)].any(), f"every {noun} is constant, or is determined by the covariates.")
    if not kept.all():
        note(f"Left out what the other terms determine: {listing(names[~kept[: len(names)]])}.")
        names, recipes = names[kept[: len(names)]], recipes[:, np.flatnonzero(kept[: len(names)])]
        values, sds = values[:, kept], sds[kept]

    problem = Problem(values, outcome, make_folds(outcome, options.folds, options.seed), forced)
    make: Method = (
        partial(Penalised, l1_ratio=options.l1_ratio)
        if method == "penalised"
        else partial(Stepwise, drop_above=options.drop_above)
    )
    learner = make(problem)
    per_sd = learner.coefficients()
    terms, first_fit = _describe(learner, names.append(clinical.columns), sds, per_sd, method)
    if features and "name" in features.descriptions:
        terms.insert(0, "name", features.descriptions["name"].reindex(terms.index).fillna("").to_numpy())

    per_unit = per_sd / sds
    weights = pd.Series(recipes @ per_unit[: len(names)] * moments.sds, study.genes)
    used = np.flatnonzero(weights)
    require(len(used), f"no {noun} adds anything to the covariates.")
    unlevelled = (
        study if normalisation.anchors is None else given.normalised(replace(normalisation, anchors=None))
    )
    sketches = _sketches(study.values, unlevelled.align(study.genes), used)
    reference = replace(
        Reference.of(moments, study.genes, normalisation, len(patients), study.species), sketches=sketches
    )
    scores = (study.values[:, used] - moments.means[used]) / moments.sds[used]
    signature = Signature(
        weights.iloc[used],
        common_factors(np.nan_to_num(scores)),
        reference,
        features is None,
        study.keep_ids,
        covariates,
        pd.DataFrame({"coefficient": per_unit[len(names) :], "mean": clinical.mean()}, clinical.columns),
        np.zeros(101),
        method,
        _featurizer(features, model) if features else None,
        features.origin.model if features else None,
    )
    scored = score_patients(signature, scores, clinical, 0)
    signature = replace(signature, percentiles=percentiles_of(scored["risk"]))
    risks = risk_table(scored, signature.percentiles, "yes").loc[
        everyone.samples.intersection(patients, sort=False)
    ]
    return Fitted(
        signature, terms, first_fit, risks, len(names), follow_up, problem, make, learner, options.seed
    )


def _describe(
    learner: Learner, names: pd.Index, sds: np.ndarray, per_sd: np.ndarray, method: str
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The final model's terms, the strongest first, and for stepwise the first fit's."""
    if not isinstance(learner, Stepwise):
        kept, first_fit = per_sd != 0, None
        terms = _term_table(names[kept], sds[kept], per_sd[kept])
    else:
        first, kept, refit = learner.fits()
        if not (first.finite and refit.finite):
            note(
                "A term separates the early events from the rest perfectly, so its coefficient has no finite estimate. "
                "Merge rare levels, or use --method penalised."
            )
        free = len(names) - learner.problem.forced
        if method == "stepwise" and first.p[:free].min() > learner.drop_above:
            note(f"No feature has a p of {learner.drop_above:g} or less, so the best one alone was kept.")
        terms = _term_table(names[kept], sds[kept], refit.coefficients, refit)
        first_fit = _term_table(names, sds, first.coefficients, first).assign(
            kept=np.where(kept, "yes", "no")
        )
    order = np.argsort(-terms["per_sd"].abs().to_numpy(), kind="stable")
    return terms.iloc[order], first_fit if method == "stepwise" else None
