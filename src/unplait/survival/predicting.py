"""Apply a signature to new patients, on its own platform or another."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from unplait.core.levels import select_samples
from unplait.core.study import Data, Study
from unplait.errors import InputError, concerning, count, listing, require
from unplait.genes import OTHER
from unplait.genes.identifiers import locate, to_symbols, too_few_in_common
from unplait.io.sheets import Sheet
from unplait.notes import note, prefixed
from unplait.prepare.reading import Reading
from unplait.prepare.scale import DESCRIPTIONS
from unplait.survival.absent import weighted_sums
from unplait.survival.clinical import covariate_terms, read_follow_up
from unplait.survival.inputs import Inputs, derive_features, read_genes, read_inputs
from unplait.survival.levelling import has_level, learn_baseline, levelled
from unplait.survival.signature import Signature

if TYPE_CHECKING:
    from unplait.survival.performance import Performance

LEAST_COVERAGE = 0.25
FEWEST_FOR_OWN_SCALE = 8
_SAME_KIND = ({"log", "z"}, {"counts", "coverage"})
_EXAMINED = 200


@dataclass(frozen=True)
class Prediction:
    risks: pd.DataFrame  # risk, group, percentile, coverage and in_training
    inputs: pd.DataFrame  # the signature's genes or features: weight, and whether each was measured
    reference: str  # in words: whose means and SDs were used
    percentiles: np.ndarray  # 0 to 100, of those same patients' risks
    sheet: pd.DataFrame
    signature: Signature

    def evaluate(self, time: str = "time", event: str = "event", subject: str | None = None) -> "Performance":
        """How well the risks foretell these patients' outcomes, which are columns of the sample sheet."""
        from unplait.survival.performance import on_cohort

        follow_up = read_follow_up(self.sheet[self.risks["risk"].notna()], time, event, subject)
        require(len(follow_up.times) > 2, "judging a signature needs at least 3 patients with an outcome.")
        table, trained = self.risks.loc[follow_up.times.index], self.signature.percentiles
        shared = (table["in_training"] == "yes").to_numpy()
        new = follow_up.of(~shared)
        # Where a sketch cannot tell, the whole training cohort still shows by its 101 percentiles.
        whole = len(table) == self.signature.reference.n_samples and np.allclose(
            percentiles_of(table["risk"]), trained, rtol=0, atol=1e-3 * np.ptp(trained)
        )
        if whole or len(new.times) < 3 or not new.events.any():
            note(
                "These patients trained the signature, or too few did not, so they give no p-values. 'survival fit' cross-validates it."
            )
            return on_cohort(follow_up, self.risks, True)
        if shared.any():
            note(
                f"Left out of the test {count(int(shared.sum()), 'patient')} who trained the signature: "
                f"{listing(table.index[shared], 10)}."
            )
        return replace(on_cohort(new, self.risks, False), left_out=int(shared.sum()))


def score_patients(
    signature: Signature, scores: np.ndarray, clinical: pd.DataFrame, least: float
) -> pd.DataFrame:
    """From z-scores of the signature's inputs. Coverage is the share of the weight that a patient has values for."""
    weights, terms = signature.weights.to_numpy(), signature.clinical
    coverage = (1 - np.isnan(scores) @ np.abs(weights) / np.abs(weights).sum()).round(9)
    risks = weighted_sums(scores, weights, signature.factors)
    risks += (clinical.to_numpy() - terms["mean"].to_numpy()) @ terms["coefficient"].to_numpy()
    return pd.DataFrame(
        {"risk": np.where(coverage >= least, risks, np.nan), "coverage": coverage}, clinical.index
    )


def percentiles_of(risks: pd.Series) -> np.ndarray:
    return np.nanpercentile(risks, np.arange(101))


def risk_table(scored: pd.DataFrame, yardstick: np.ndarray, in_training: np.ndarray | str) -> pd.DataFrame:
    risks = scored["risk"]
    # The margin keeps the median patient in one group, whatever the rounding.
    groups = pd.Series(np.where(risks > yardstick[50] + 1e-9, "high", "low"), risks.index, object)
    percentiles = np.interp(risks, yardstick, np.arange(101)).round(1)
    columns = {"risk": risks, "group": groups.where(risks.notna()), "percentile": percentiles}
    marks = pd.Series(in_training, risks.index, object)
    return pd.DataFrame(columns | {"coverage": scored["coverage"], "in_training": marks}).rename_axis(
        "sample"
    )


def _columns(signature: Signature, wanted: pd.Index, study: Study) -> np.ndarray:
    exact = study.keep_ids or signature.reference.species == OTHER
    names = wanted.to_numpy()
    if signature.keep_ids and not exact:
        with prefixed(None):
            names = to_symbols(names, signature.reference.species)
    return locate(names, study.genes, exact=exact and signature.on_genes)


def _same_kind(signature: Signature, study: Study) -> bool:
    kinds = {study.scale, signature.reference.normalisation.scale}
    return len(kinds) == 1 or kinds in _SAME_KIND


def _values(signature: Signature, wanted: pd.Index, study: Study) -> np.ndarray:
    """Samples × those of the signature's inputs, with NaN for the absent."""
    columns = _columns(signature, wanted, study)
    return np.where(columns >= 0, study.values[:, columns], np.nan).astype(float)


def _is_panel(signature: Signature, study: Study) -> bool:
    """Whether the signature's own genes were picked out, so that what they share is the risk and not a level."""
    own, known = (
        np.sum(_columns(signature, each.index, study) >= 0)
        for each in (signature.weights, signature.reference.means)
    )
    return bool(own > len(study.genes) / 2 and known < len(signature.reference.means) / 2)


def _levelled(signature: Signature, study: Study, own_scale: bool) -> Study:
    """Without each sample's overall level, if the training patients were without theirs."""
    counted = signature.reference.normalisation.profile is not None
    if not has_level(study) or (signature.baseline is None and not counted) or _is_panel(signature, study):
        return study
    if own_scale:
        baseline = learn_baseline(study)
        return (
            study if baseline is None else levelled(study, baseline, study.genes.get_indexer(baseline.index))
        )
    if signature.baseline is None:
        return study
    return levelled(study, signature.baseline, _columns(signature, signature.baseline.index, study))


def _in_training(signature: Signature, study: Study) -> np.ndarray:
    """yes, no, or unknown where the signature has no sketch that could tell from the study's inputs."""
    found, otherwise = np.zeros(len(study.samples), bool), "unknown"
    for sketch in signature.sketches:
        values = _values(signature, signature.reference.means.index[sketch.columns], study)
        found |= sketch.recognise(values)
        if sketch.can_tell(values):
            otherwise = "no"
            break
    return np.where(found, "yes", otherwise)


def _mismatch(signature: Signature, study: Study) -> str | None:
    """Why the training means and SDs do not suit these samples, if they do not."""
    reference = signature.reference
    if not _same_kind(signature, study):
        return f"it holds {DESCRIPTIONS[study.scale]}, and the training data were {DESCRIPTIONS[reference.normalisation.scale]}"
    some = study.of_samples(slice(None, None, -(-len(study.samples) // _EXAMINED)))
    some = _levelled(signature, some, False).normalised(reference.normalisation)
    columns = _columns(signature, reference.means.index, some)
    known = columns >= 0
    centres = pd.DataFrame(some.values[:, columns[known]]).mean().to_numpy()
    shifts = np.abs(centres - reference.means.to_numpy()[known]) / reference.sds.to_numpy()[known]
    if not len(shifts := shifts[~np.isnan(shifts)]):
        return None
    # A third of an SD is a batch. Few patients or few features can stray further by chance, or by being unusual.
    limit = (1 / 3 + 1.35 / np.sqrt(len(some.samples))) * (1 + 2 / np.sqrt(len(shifts)))
    if (typical := np.median(shifts)) < limit:
        return None
    return f"its typical {'gene' if signature.on_genes else 'feature'} lies {typical:.1f} SDs from the training mean, as on another platform"


def _choose_reference(
    signature: Signature, inputs: Inputs, asked: str | None
) -> tuple[np.ndarray | None, str]:
    """The samples that give the means and SDs, or None for the training patients, and the same in words."""
    study, size = inputs.study, len(inputs.sheet)
    if asked not in (None, "training", "study"):
        require("=" in str(asked), f"the reference {asked!r} is not 'training', 'study' or COLUMN=VALUE.")
        chosen = select_samples(inputs.sheet, str(asked))
        require(
            chosen.sum() >= 3, f"{count(int(chosen.sum()), 'sample')} with {asked} cannot give means and SDs."
        )
        return chosen, f"the {count(int(chosen.sum()), 'sample')} with {asked}"
    everyone, own = np.ones(size, bool), f"this study's {count(size, 'sample')}"
    if asked == "study":
        require(size >= 3, f"{count(size, 'sample')} cannot give means and SDs. Leave out --reference.")
        return everyone, own
    if inputs.origin.get("relative"):
        why: str | None = (
            "its features were not scored against the training patients (gates and sets can be, by training on expression with them as --genes)"
        )
    elif study.species != signature.reference.species and OTHER not in (
        study.species,
        signature.reference.species,
    ):
        why = f"it is of {study.species} genes, and the signature of {signature.reference.species} ones"
    else:
        why = _mismatch(signature, study)
    if why and asked is None:
        require(
            size >= FEWEST_FOR_OWN_SCALE,
            f"the training means and SDs do not suit it: {why}. With {count(size, 'sample')} it cannot give its own. Add "
            f"other patients measured the same way, to make at least {FEWEST_FOR_OWN_SCALE}. If it was measured as the "
            "training data were, check --scale, or say --reference training.",
        )
        return everyone, f"{own}, because {why}"
    if why:
        note(f"The training means and SDs may not suit this study: {why}.")
    return None, f"the {signature.reference.n_samples:,} training patients"


def _read(signature: Signature, data: Data, samples: Sheet | None, reading: Reading, model: Any) -> Inputs:
    reference = signature.reference
    if signature.on_genes:
        require(model is None, "--model is for a signature on LVs, and this one is on genes.")
        if reference.species == OTHER:
            reading = replace(reading, species=OTHER, keep_ids=reading.keep_ids or signature.keep_ids)
        return read_genes(data, samples, reading, reference.means.index)
    inputs = read_inputs(data, samples, reading)
    with concerning(inputs.study.source or data):
        if inputs.on_genes and not inputs.study.genes.isin(signature.weights.index).any():
            inputs = derive_features(inputs, signature.origin, signature.weights.index, model)
        # Features in rows are read as genes would be, but must be left on their own scale.
        inputs = replace(inputs, study=replace(inputs.study, scale="log"))
        trained, given = (each.origin.get("fingerprint") for each in (signature, inputs))
        require(
            not (trained and given) or trained == given,
            "these are the LVs of another model than the signature's, and its LV1 has nothing to do with theirs. "
            "Project the study on the signature's model.",
        )
        trained, given = (each.origin.get("sets") or each.origin.get("gates") for each in (signature, inputs))
        require(
            not (trained and given)
            or all(set(given.get(name, genes)) == set(genes) for name, genes in trained.items()),
            "its gates or sets have the signature's names but other genes. Give the expression file itself.",
        )
    return inputs


def predict_risk(
    signature: Signature,
    data: Data,
    samples: Sheet | None,
    reference: str | None,
    reading: Reading,
    model: Any = None,
) -> Prediction:
    needed = [each.column for each in signature.covariates]
    inputs, weights = _read(signature, data, samples, reading, model), signature.weights
    with concerning(samples):
        require(
            not needed or len(inputs.sheet.columns),
            f"this signature has the covariates {listing(needed)}. Give them in a sample sheet, with --samples.",
        )
        clinical = covariate_terms(inputs.sheet, signature.covariates)
    with concerning(inputs.study.source):
        study = inputs.study.as_species(signature.reference.species)
        _require_enough(signature, study, _columns(signature, weights.index, study) >= 0)
        chosen, whose = _choose_reference(signature, inputs, reference)
        as_trained = chosen is None and _same_kind(signature, study)
        given, study = study, _levelled(signature, study, chosen is not None)
        study = study.normalised(signature.reference.normalisation if as_trained else None)
        values = pd.DataFrame(_values(signature, weights.index, study))
        if chosen is None:
            means, sds = (
                each[weights.index].to_numpy()
                for each in (signature.reference.means, signature.reference.sds)
            )
        else:
            means, sds = values[chosen].mean().to_numpy(), values[chosen].std().to_numpy()
            # With the level taken out, a gene that was constant would seem to vary.
            sds = np.where(
                pd.DataFrame(_values(signature, weights.index, given)[chosen]).nunique() > 1, sds, 0
            )
        scores = (values.to_numpy() - means) / np.where(sds > 1e-6 * np.abs(means), sds, np.nan)
        measured = ~np.isnan(scores).all(axis=0)
        share = _require_enough(signature, study, measured)
    note(f"Took the means, SDs and median risk from {whose}.")
    if not measured.all():
        note(
            f"Estimated {(~measured).sum():,} of the signature's {len(weights):,} inputs, with {1 - share:.0%} of its weight, "
            f"from the others. They are absent or constant here: {listing(weights.index[~measured], 10)}."
        )
    scored = score_patients(signature, scores, clinical, LEAST_COVERAGE)
    with concerning(inputs.study.source):
        require(
            scored["risk"][slice(None) if chosen is None else chosen].count(),
            "no sample has enough values for a risk.",
        )
    # Those who set the scale also set the median: the training median means nothing on another scale.
    yardstick = signature.percentiles if chosen is None else percentiles_of(scored["risk"][chosen])
    risks = risk_table(scored, yardstick, _in_training(signature, study))
    if len(blank := risks.index[risks["risk"].isna()]):
        note(f"Gave no risk to {count(len(blank), 'sample')} with too few values: {listing(blank, 20)}.")
    described = pd.DataFrame({"weight": weights, "measured": np.where(measured, "yes", "no")})
    return Prediction(risks, described.rename_axis("feature"), whose, yardstick, inputs.sheet, signature)


def _require_enough(signature: Signature, study: Study, present: np.ndarray) -> float:
    weights = signature.weights.abs()
    if not present.any():
        raise too_few_in_common(0, 1, study.genes, weights.index, "the signature")
    if (share := weights[present].sum() / weights.sum()) < LEAST_COVERAGE:
        raise InputError(
            f"its {len(study.genes):,} ids hold only {present.sum():,} of the signature's {len(weights):,}, with {share:.0%} of "
            f"the weight, and {LEAST_COVERAGE:.0%} is needed. Its ids look like {listing(study.genes[:4])}; those absent "
            f"include {listing(weights.index[~present][:4])}. Train again with --genes limited to what this platform measures."
        )
    return float(share)
