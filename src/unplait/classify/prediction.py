"""Apply a classifier to a new study, against its own reference samples or a saved reference."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.classify.composition import measured_fractions
from unplait.classify.features import (
    FEWEST_CONTROLS,
    FEWEST_GENES,
    Recipe,
    completed,
    features,
    measure,
)
from unplait.classify.model import Classifier
from unplait.classify.reference import Controls
from unplait.classify.rules import probability
from unplait.classify.scaling import typical_variance, z_scores
from unplait.classify.verdicts import CONTROLS_ONLY, FAILED, UNTESTED, WHY_FAILED
from unplait.core.reference import Reference, choose_reference
from unplait.core.study import Data, Study
from unplait.errors import InputError, concerning, count, listing, require
from unplait.genes import OTHER
from unplait.genes.identifiers import too_few_in_common
from unplait.io.sheets import Sheet
from unplait.io.workspace import Workspace
from unplait.notes import note, prefixed
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading

UNLIKE = "unlike_training"
_BYTES_A_VALUE = 40
_WHAT_IS_NEEDED = (
    "a classifier judges each sample against healthy controls from the same platform and laboratory, so it needs a "
    "reference. If the data include controls, give --samples SHEET --reference COLUMN=VALUE, such as group=control. "
    "That run saves them as reference.h5ad, and --reference with that file then serves for single patients."
)


@dataclass(frozen=True)
class Prediction:
    probabilities: pd.DataFrame  # samples × diseases; empty for a disease whose classifier failed its test
    unlike_training: pd.Series  # True for a sample that is like no class; missing where that cannot be judged
    calls: pd.Series  # the likeliest disease if it passes a half, or else the controls' label; or UNLIKE
    coverage: pd.Series  # for each disease, the share of its classifier's features that were measured
    is_reference: pd.Series
    sheet: pd.DataFrame
    reference: Controls  # to save, or to give for later samples


def predict(
    classifier: Classifier,
    data: Data,
    samples: Sheet | None,
    reference: Any,
    fractions: Any = None,
    reading: Reading | None = None,
) -> Prediction:
    """`reference` is "COLUMN=VALUE", a mask of the samples, a saved reference, or a DataFrame of controls."""
    require(reference is not None, _WHAT_IS_NEEDED)
    recipe, reading = classifier.recipe, reading or Reading()
    require(
        fractions is None or recipe.composition.measured,
        "this classifier estimates its own fractions. Leave out --fractions.",
    )
    reading = replace(reading, keep_ids=reading.keep_ids or recipe.keep_ids)
    if recipe.species == OTHER:
        reading = replace(reading, species=OTHER)
    study = load_study(data, samples, reading, lambda: recipe.genes)
    Workspace().require_memory(
        _BYTES_A_VALUE * len(study.samples) * len(study.genes),
        "predicting",
        "Save a reference from the controls, and predict the other samples in parts.",
    )
    sheet, chosen = study.sheet, reference
    if isinstance(reference, pd.DataFrame):
        own = load_study(reference, None, replace(reading, where=None, exclude=None), lambda: recipe.genes)
        chosen = Controls.of(own, np.ones(len(own.samples), bool))
    elif isinstance(reference, Reference):
        chosen = Controls(reference, None)
    elif isinstance(reference, str | Path):
        chosen = choose_reference(reference, sheet, load=Controls.load)
        require(chosen is not None, _WHAT_IS_NEEDED)
    given = None if fractions is None else measured_fractions(study, fractions)
    if recipe.composition.measured and recipe.uses_cells and given is None:
        note("The classifier was trained on measured cell fractions. Give them with --fractions.")
    with concerning(study.source):
        if isinstance(chosen, Controls):
            found, mask = _against_saved(recipe, study, chosen, given), np.zeros(len(sheet), bool)
        else:
            mask = np.asarray(chosen.reindex(study.samples) if isinstance(chosen, pd.Series) else chosen)
            require(
                mask.dtype == bool and mask.shape == (len(sheet),),
                "a reference mask needs True or False for each sample.",
            )
            _check_size(int(mask.sum()), FEWEST_CONTROLS + 1)
            found = _features(recipe, study, study.log(), mask, given)
            chosen = Controls.of(study, mask, given)
        probabilities, coverage = _score(classifier, found, study)
    unlike = _marks(classifier, found["expression"], probabilities)
    calls = _calls(classifier, probabilities, unlike)
    return Prediction(probabilities, unlike, calls, coverage, pd.Series(mask, study.samples), sheet, chosen)


def _check_size(size: int, fewest: int) -> None:
    require(
        size >= fewest,
        f"has {count(size, 'reference sample')}, and at least {fewest} are needed. Add controls, or give --reference "
        "the reference.h5ad of an earlier prediction from the same platform.",
    )
    if size < 10:
        note(f"A reference of {size} samples is rough, and all the predictions share its error.")


def _features(
    recipe: Recipe, study: Study, logs: Study, reference: np.ndarray, fractions: pd.DataFrame | None
) -> dict[str, np.ndarray]:
    measured = measure(recipe, study, logs.as_species(recipe.species), fractions)
    _check_genes(recipe, study, measured.logs)
    return features(recipe, measured, reference)


def _check_genes(recipe: Recipe, study: Study, values: np.ndarray) -> None:
    if (common := int((~np.isnan(values)).any(axis=0).sum())) < FEWEST_GENES:
        raise too_few_in_common(common, FEWEST_GENES, study.genes, recipe.genes, "the classifier")
    note(f"The data have {common:,} of the {len(recipe.genes):,} genes that the classifier was trained on.")


def _against_saved(
    recipe: Recipe, study: Study, controls: Controls, fractions: pd.DataFrame | None
) -> dict[str, np.ndarray]:
    reference = controls.reference
    _check_size(reference.n_samples, FEWEST_CONTROLS)
    known = reference.means.index
    if (
        common := int(np.sum(study.columns(known) >= 0))
    ) < FEWEST_GENES and study.species == reference.species:
        raise too_few_in_common(common, FEWEST_GENES, study.genes, known, "the reference")
    if reference.other_platform(study):
        raise InputError(
            "the typical gene lies far from the reference, so these samples come from another platform or normalisation, "
            "and predictions would show mostly that. Use controls that were measured and processed as they were."
        )
    note(f"Took a saved reference of {count(reference.n_samples, 'sample')}.")
    if controls.values is not None:
        joined, mask = controls.after(study)
        if fractions is not None:
            require(
                controls.fractions is not None,
                "the reference was saved without measured fractions. Make it again, with --fractions.",
            )
            fractions = pd.concat([fractions, controls.fractions]).set_axis(joined.samples)
        found = _features(recipe, joined, joined.normalised(reference.normalisation), mask, fractions)
        return {kind: values[~mask] for kind, values in found.items()}
    require(
        {"expression", "pattern"} & set(recipe.kinds),
        "this reference holds only means and SDs, and the classifier needs the samples. Use the reference.h5ad of 'classify predict'.",
    )
    if set(recipe.kinds) - {"expression", "pattern"}:
        note(
            "This reference holds only means and SDs, which serve for expression alone. That of 'classify predict' serves all features."
        )
    sds = (reference.sds if reference.control_sds is None else reference.control_sds).to_numpy()
    # The SDs go along as one more row, to be lined up with the classifier's genes in the same way.
    rows = np.vstack([reference.standardise(study) * reference.sds.to_numpy(), sds])
    values = replace(study, values=rows, genes=known).align(recipe.genes, recipe.species).astype(np.float32)
    size = np.array(reference.n_samples)
    scores = z_scores(values[:-1], values[-1] ** 2 * (size - 1), size, typical_variance(values[-1]))
    _check_genes(recipe, study, scores)
    return completed(recipe, {"expression": scores}, len(scores))


def _score(
    classifier: Classifier, found: dict[str, np.ndarray], study: Study
) -> tuple[pd.DataFrame, pd.Series]:
    columns, coverage = {}, {}
    for disease, blend in classifier.blends.items():
        columns[disease] = probability(blend.log_odds(found))
        shares = [
            np.mean((~np.isnan(found[member.kind][:, member.columns])).any(axis=0))
            for member in blend.members
        ]
        coverage[disease] = round(float(np.dot(shares, blend.weights)), 3)
    table = pd.DataFrame(columns, study.samples)
    absent = table.isna()
    if absent.all(axis=None):
        kinds = classifier.recipe.kinds
        lacking = [kind for kind in kinds if np.isnan(found[kind]).all()]
        require(
            len(lacking) < len(kinds) and not (lacking and "expression" not in kinds),
            f"cannot give the {' or '.join(lacking)} that the classifier needs. The notes above say why.",
        )
        used = classifier.features["feature"].unique()
        with prefixed(None):
            common = int(study.as_species(classifier.recipe.species).genes.isin(used).sum())
        raise too_few_in_common(common, max(common + 1, len(used) // 10), study.genes, used, "the classifier")
    if absent.all().any():
        note(
            f"Left empty {listing(table.columns[absent.all()], 20)}: under a tenth of the classifier's features were measured."
        )
    if absent.all(axis=1).any():
        note(f"Left empty the samples with too few values: {listing(table.index[absent.all(axis=1)], 20)}.")
    if partly := [
        f"{name} ({share:.0%})" for name, share in coverage.items() if share < 0.8 and not absent[name].all()
    ]:
        note(
            f"Only part of the features were measured for {listing(partly, 20)}. The rest were inferred from those, so expect less accuracy."
        )
    if failed := classifier.with_status(FAILED):
        table[failed] = np.nan
        note(f"Gave no probability of {listing(failed, 30)}: {WHY_FAILED}")
    if vague := classifier.with_status(CONTROLS_ONLY):
        note(f"Told from controls in held-out studies, but not from other diseases: {listing(vague, 30)}.")
    if untested := classifier.with_status(UNTESTED):
        note(f"Not independently tested: {listing(untested, 30)}.")
    return table, pd.Series(coverage, name="coverage").rename_axis("disease")


def _marks(classifier: Classifier, scores: np.ndarray, probabilities: pd.DataFrame) -> pd.Series:
    if classifier.likeness is None:
        note(
            "This classifier was saved by an earlier release, and cannot mark samples that are unlike every trained class. "
            "Train it again to have them marked."
        )
        return pd.Series(pd.NA, probabilities.index, "boolean", UNLIKE)
    marks = classifier.likeness.unlike(scores, probabilities).rename(UNLIKE)
    if marks.any():
        note(
            f"Marked {count(int(marks.sum()), 'sample')} as unlike every trained class, whatever the probabilities: "
            f"{listing(marks.index[marks])}."
        )
    return marks


def _calls(classifier: Classifier, probabilities: pd.DataFrame, unlike: pd.Series) -> pd.Series:
    best = probabilities.max(axis=1)
    likeliest = probabilities.fillna(0).idxmax(axis=1).where(best > 0.5, classifier.control)
    return likeliest.mask(unlike.fillna(False), UNLIKE).where(best.notna()).rename("prediction")
