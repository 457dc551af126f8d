"""Apply a signature to new patients, on its own platform or another."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from unplait.core.blocks import Standard
from unplait.core.features import Features
from unplait.core.moments import Moments
from unplait.core.reference import MIN_REFERENCE_SAMPLES, choose_reference
from unplait.core.study import Data, Study
from unplait.enrichment.scores import SetMeans
from unplait.errors import InputError, concerning, count, listing, require
from unplait.genes import OTHER
from unplait.genes.identifiers import too_few_in_common
from unplait.io.features import feature_file
from unplait.io.sheets import Sheet
from unplait.notes import note
from unplait.prepare.features import features_or_study
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading
from unplait.stats.arrays import mean_of_seen
from unplait.survival.absent import weighted_sums
from unplait.survival.clinical import covariate_terms, read_follow_up
from unplait.survival.featurizers import featurizer_of, model_featurizer
from unplait.survival.signature import Signature

if TYPE_CHECKING:
    from unplait.survival.performance import Performance

LEAST_COVERAGE = 0.25
FEWEST_FOR_OWN_SCALE = 8
_EXAMINED = 200


@dataclass(frozen=True)
class Prediction:
    risks: pd.DataFrame  # risk, group, percentile, coverage and in_training
    inputs: pd.DataFrame  # the signature's genes or features: weight, and whether each was measured
    reference: str  # in words: whose means and SDs were used
    percentiles: np.ndarray  # 0 to 100, of those same patients' risks
    sheet: pd.DataFrame
    signature: Signature

    def evaluate(self, time: str = "time", event: str = "event", subject: str | None = None) -> Performance:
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


def read_patients(data: Data, samples: Sheet | None, reading: Reading) -> tuple[Study, Features | None]:
    """Expression; or features, which are then held as a study too."""
    source = data[0] if isinstance(data, list | tuple) and len(data) == 1 else data
    found = features_or_study(source, samples, reading)
    if isinstance(found, Study):
        return found, None
    if not isinstance(source, str | Path):
        return found.as_study(), found
    path = feature_file(Path(source))
    return found.as_study(str(path)), replace(found, featurizer=featurizer_of(path.parent))


def _columns(signature: Signature, wanted: pd.Index, study: Study) -> np.ndarray:
    return study.columns(wanted, signature.reference.species, signature.keep_ids)


def _is_panel(signature: Signature, study: Study) -> bool:
    """Whether the signature's own genes were picked out, so that what they share is the risk and not a level."""
    own, known = (
        np.sum(_columns(signature, each.index, study) >= 0)
        for each in (signature.weights, signature.reference.means)
    )
    return bool(own > len(study.genes) / 2 and known < len(signature.reference.means) / 2)


def _normalised(signature: Signature, study: Study, *, as_trained: bool) -> Study:
    """Without each sample's overall level, if the training patients were without theirs."""
    trained, panel = signature.reference.normalisation, _is_panel(signature, study)
    if as_trained:
        return study.normalised(replace(trained, anchors=None) if panel else trained)
    levelled = not panel and (trained.anchors is not None or trained.profile is not None)
    return study.normalised(study.normalisation(levelled=levelled))


def _mismatch(signature: Signature, study: Study) -> str | None:
    """Why the training means and SDs do not suit these samples, if they do not."""
    reference = signature.reference
    if why := reference.other_kind(study):
        return why
    some = study.of_samples(slice(None, None, -(-len(study.samples) // _EXAMINED)))
    values = _normalised(signature, some, as_trained=True).align(
        reference.means.index, None, signature.keep_ids
    )
    shifts = np.abs(mean_of_seen(values, axis=0) - reference.means.to_numpy()) / reference.sds.to_numpy()
    if not len(shifts := shifts[~np.isnan(shifts)]):
        return None
    # A third of an SD is a batch. Few patients or few features can stray further by chance, or by being unusual.
    limit = (1 / 3 + 1.35 / np.sqrt(len(some.samples))) * (1 + 2 / np.sqrt(len(shifts)))
    if (typical := np.median(shifts)) < limit:
        return None
    return f"its typical {'gene' if signature.on_genes else 'feature'} lies {typical:.1f} SDs from the training mean, as on another platform"


def _whose_scale(signature: Signature, study: Study, asked: str | None) -> tuple[np.ndarray | None, str]:
    """The samples that give the means, or None for the training patients, and the same in words."""
    size, chosen = len(study.samples), choose_reference(asked, study.sheet, lambda: signature.reference)
    everyone, own = np.ones(size, bool), f"this study's {count(size, 'sample')}"
    if isinstance(chosen, np.ndarray):
        number = count(int(chosen.sum()), "sample")
        require(chosen.sum() >= MIN_REFERENCE_SAMPLES, f"{number} with {asked} cannot give means and SDs.")
        return chosen, f"the {number} with {asked}"
    if asked == "study":
        require(
            size >= MIN_REFERENCE_SAMPLES,
            f"{count(size, 'sample')} cannot give means and SDs. Leave out --reference.",
        )
        return everyone, own
    why = (
        "its features were not scored against the training patients (gates and sets can be, by training on expression with them as --genes)"
        if study.origin.relative
        else _mismatch(signature, study)
    )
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


def _read(signature: Signature, data: Data, samples: Sheet | None, reading: Reading, model: Any) -> Study:
    reference = signature.reference
    if signature.on_genes:
        require(model is None, "--model is for a signature on LVs, and this one is on genes.")
        if reference.species == OTHER:
            reading = replace(reading, species=OTHER, keep_ids=reading.keep_ids or signature.keep_ids)
        return load_study(data, samples, reading, lambda: reference.means.index)
    study, features = read_patients(data, samples, reading)
    with concerning(study.source or data):
        if features is None and not study.genes.isin(signature.weights.index).any():
            featurizer = signature.featurizer or (None if model is None else model_featurizer(model))
            require(
                featurizer,
                f"holds genes, but the signature is on the features {listing(signature.weights.index, 4)}. Give a table of "
                "those, such as the folder that project, score or deconvolve writes. For LVs, --model also serves.",
            )
            assert featurizer
            features = featurizer.features(study)
        # Features in rows are read as genes would be, but must be left on their own scale.
        features = features or Features(study.frame(), study.sheet)
        given = features.origin.model if model is None else model_featurizer(model).model.fingerprint  # type: ignore[attr-defined]
        require(
            not (signature.model and given) or signature.model == given,
            "these are the LVs of another model than the signature's, and its LV1 has nothing to do with theirs. "
            "Project the study on the signature's model.",
        )
        own, theirs = signature.featurizer, features.featurizer
        require(
            not (isinstance(own, SetMeans) and isinstance(theirs, SetMeans))
            or all(set(theirs.sets.get(name, genes)) == set(genes) for name, genes in own.sets.items()),
            "its gates or sets have the signature's names but other genes. Give the expression file itself.",
        )
    return features.as_study(study.source)


def predict_risk(
    signature: Signature,
    data: Data,
    samples: Sheet | None,
    reference: str | None,
    reading: Reading,
    model: Any = None,
) -> Prediction:
    needed = [each.column for each in signature.covariates]
    given, weights = _read(signature, data, samples, reading, model), signature.weights
    with concerning(samples):
        require(
            not needed or len(given.sheet.columns),
            f"this signature has the covariates {listing(needed)}. Give them in a sample sheet, with --samples.",
        )
        clinical = covariate_terms(given.sheet, signature.covariates)
    with concerning(given.source):
        study = given.as_species(signature.reference.species)
        _require_enough(signature, study, _columns(signature, weights.index, study) >= 0)
        chosen, whose = _whose_scale(signature, given, reference)
        study = _normalised(
            signature, study, as_trained=chosen is None and not signature.reference.other_kind(study)
        )
        values = study.align(weights.index, None, signature.keep_ids).astype(float)
        if chosen is None:
            means, sds = (
                each[weights.index].to_numpy()
                for each in (signature.reference.means, signature.reference.sds)
            )
        else:
            standard = Standard(Moments.of(values[chosen]), Moments.of(values))
            means, sds = standard.means, standard.sds
        scores = (values - means) / np.where(sds > 1e-6 * np.abs(means), sds, np.nan)
        measured = ~np.isnan(scores).all(axis=0)
        share = _require_enough(signature, study, measured)
    note(f"Took the means, SDs and median risk from {whose}.")
    if not measured.all():
        note(
            f"Estimated {(~measured).sum():,} of the signature's {len(weights):,} inputs, with {1 - share:.0%} of its weight, "
            f"from the others. They are absent or constant here: {listing(weights.index[~measured], 10)}."
        )
    scored = score_patients(signature, scores, clinical, LEAST_COVERAGE)
    with concerning(given.source):
        require(
            scored["risk"][slice(None) if chosen is None else chosen].count(),
            "no sample has enough values for a risk.",
        )
    # Those who set the scale also set the median: the training median means nothing on another scale.
    yardstick = signature.percentiles if chosen is None else percentiles_of(scored["risk"][chosen])
    risks = risk_table(scored, yardstick, signature.reference.recognise(study, signature.keep_ids))
    if len(blank := risks.index[risks["risk"].isna()]):
        note(f"Gave no risk to {count(len(blank), 'sample')} with too few values: {listing(blank, 20)}.")
    described = pd.DataFrame({"weight": weights, "measured": np.where(measured, "yes", "no")})
    return Prediction(risks, described.rename_axis("feature"), whose, yardstick, given.sheet, signature)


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
