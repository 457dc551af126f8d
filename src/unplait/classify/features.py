"""From one study to its features: expression, its pattern, residuals, fractions and LVs, each against its reference samples."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unplait.cells.merging import FEWEST_SAMPLES, merge_types, plan_merging
from unplait.cells.residuals import apply_residuals, fit_residuals
from unplait.classify.composition import Composition
from unplait.classify.scaling import against_reference, softened
from unplait.core.study import Study
from unplait.errors import InputError, count
from unplait.latent.projection import Projector
from unplait.notes import note, prefixed
from unplait.stats.arrays import mean_of_seen

FEWEST_CONTROLS = 3
FEWEST_GENES = 10
TEST_FOLDS = 10
_SMALLEST_FRACTION = 0.005


@dataclass(frozen=True)
class Recipe:
    """What makes the same features from any study."""

    kinds: tuple[str, ...]
    genes: pd.Index
    composition: Composition
    nonnegative: bool
    loadings: pd.DataFrame | None  # genes × LVs
    ridge: float
    species: str
    keep_ids: bool

    def names(self, kind: str) -> pd.Index:
        if kind == "lvs" and self.loadings is not None:
            return self.loadings.columns
        return self.composition.cell_types if kind == "fractions" else self.genes

    @property
    def uses_cells(self) -> bool:
        return "residuals" in self.kinds or "fractions" in self.kinds


@dataclass(frozen=True)
class Measured:
    """A study, lined up with a recipe."""

    logs: np.ndarray  # samples × the recipe's genes, NaN for those that are absent
    model_logs: np.ndarray  # the same for the genes of the LVs
    cells: Study | pd.DataFrame | None  # what is deconvolved; or measured fractions; or neither

    def of_samples(self, rows: np.ndarray) -> Measured:
        cells = self.cells
        if cells is not None:
            cells = cells.of_samples(rows) if isinstance(cells, Study) else cells.iloc[rows]
        return Measured(self.logs[rows], self.model_logs[rows], cells)


def measure(recipe: Recipe, study: Study, logs: Study, fractions: pd.DataFrame | None) -> Measured:
    """`study` is as it was read, and `logs` is normalised. `fractions` are measured ones."""
    cells: Study | pd.DataFrame | None = fractions
    if recipe.uses_cells and not recipe.composition.measured:
        try:
            with prefixed(None):
                cells = replace(study, source="").unlogged()
        except InputError as error:
            note_no_fractions(error)
    model_genes = recipe.genes[:0] if recipe.loadings is None else recipe.loadings.index
    aligned = (logs.align(genes).astype(np.float32) for genes in (recipe.genes, model_genes))
    return Measured(next(aligned), next(aligned), cells)


def note_no_fractions(error: InputError) -> None:
    note(f"Did without cell fractions and residuals: {error}")


def features(recipe: Recipe, measured: Measured, reference: np.ndarray) -> dict[str, np.ndarray]:
    """By kind, samples × features, NaN where a study cannot give them. `reference` is a mask."""
    found = {"expression": against_reference(measured.logs, reference)}
    fractions = _fractions(recipe, measured, reference) if recipe.uses_cells else None
    if fractions is not None and "fractions" in recipe.kinds:
        values = np.log(
            fractions.reindex(columns=recipe.composition.cell_types).to_numpy(float) + _SMALLEST_FRACTION
        )
        found["fractions"] = against_reference(values, reference)
    if fractions is not None and "residuals" in recipe.kinds:
        if (size := int(reference.sum())) >= FEWEST_SAMPLES:
            merged = merge_types(fractions, plan_merging(fractions[reference], size)).to_numpy(float)
            found["residuals"] = against_reference(
                _residuals(recipe, measured.logs, merged, reference), reference
            )
        else:
            note(
                f"Did without residuals: they need {FEWEST_SAMPLES} controls, and there are {count(size, 'control')}."
            )
    if recipe.loadings is not None:
        scores = against_reference(measured.model_logs, reference)
        found["lvs"] = against_reference(
            _activities(recipe.loadings.to_numpy(), recipe.ridge, scores), reference
        )
    return completed(recipe, found, len(reference))


def completed(recipe: Recipe, found: dict[str, np.ndarray], samples: int) -> dict[str, np.ndarray]:
    """Z-scores softened, their pattern added, and NaN for the recipe's other kinds.

    Expression is there whatever the recipe, since a sample's likeness to a class is judged on it.
    """
    found = {kind: softened(scores) for kind, scores in found.items()}
    if "expression" in found:
        # Which genes move, whatever the size of the response: severe illness of any kind moves them all.
        sizes = np.sqrt(mean_of_seen(found["expression"] ** 2))
        found["pattern"] = found["expression"] / np.maximum(sizes, 0.1).astype(np.float32)[:, None]
    return {
        kind: found[kind] if kind in found else np.full((samples, len(recipe.names(kind))), np.nan, "f4")
        for kind in dict.fromkeys(("expression", *recipe.kinds))
    }


def held_out_features(
    recipe: Recipe, measured: Measured, controls: np.ndarray, people: np.ndarray, random: np.random.Generator
) -> dict[str, np.ndarray]:
    """Each tenth of the people in turn, against the controls among the other nine tenths.

    The tenths are drawn without the labels, so a sample's own label has no effect on its features.
    """
    people = np.unique(people, return_inverse=True)[1]
    folds = (random.permutation(people.max() + 1) % TEST_FOLDS)[people]
    parts = []
    for fold in np.unique(folds):
        members = folds == fold
        too_few = np.sum(controls & ~members) < FEWEST_SAMPLES
        parts += [people == person for person in np.unique(people[members])] if too_few else [members]
    # Parts with no control share one reference.
    shared = np.any([part for part in parts if not (part & controls).any()] or [controls & False], axis=0)
    result = completed(recipe, {}, len(controls))
    for part in [shared, *(part for part in parts if (part & controls).any())]:
        if part.any() and np.sum(controls & ~part) >= FEWEST_CONTROLS:
            rows = np.flatnonzero(part | controls)
            with prefixed(None):
                found = features(recipe, measured.of_samples(rows), ~part[rows])
            for kind, values in found.items():
                result[kind][part] = values[part[rows]]
    return result


def _fractions(recipe: Recipe, measured: Measured, reference: np.ndarray) -> pd.DataFrame | None:
    if not isinstance(measured.cells, Study):
        return measured.cells
    try:
        return recipe.composition.estimate(measured.cells, reference)
    except InputError as error:
        note_no_fractions(error)
        return None


def _residuals(recipe: Recipe, logs: np.ndarray, fractions: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """As shares of each gene's level in the reference, so that genes are comparable."""
    values = np.exp2(logs, dtype=float)
    values[~(fractions.sum(axis=1) > 0)] = np.nan
    values /= mean_of_seen(values[reference].T)
    fit = fit_residuals(values[reference], fractions[reference], nonnegative=recipe.nonnegative)
    residuals = apply_residuals(values, fractions, fit.profiles)
    residuals[reference] = fit.left_out
    return residuals


def _activities(loadings: np.ndarray, ridge: float, scores: np.ndarray) -> np.ndarray:
    present = np.flatnonzero(~np.isnan(scores).all(axis=0))
    projector = Projector(loadings, present, ridge, zero_fill=False)
    return projector.solve(scores[:, present], np.zeros(len(present)), np.ones(len(present))).activities
