"""The default: fractions of blood cells from the built-in markers and a few textbook facts.

The numbers here are round ones, model-labelled from textbook knowledge.
"""

import numpy as np
import pandas as pd

from unplait.cells import markers
from unplait.cells.linear import shares
from unplait.cells.marker_tables import Estimate, gains_of, marker_levels, marker_table, weigh_markers
from unplait.core.study import Study
from unplait.errors import concerning, listing, require
from unplait.genes import OTHER
from unplait.genes.catalogue import gene_lengths
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import GeneSets, align_sets
from unplait.io.gene_sets import read_gene_sets
from unplait.notes import note, prefixed

NEUTROPHILS, MONOCYTES, B, NK, CD4, CD8 = COMMON = (
    "Neutrophils",
    "Monocytes",
    "B cells",
    "NK cells",
    "CD4 T cells",
    "CD8 T cells",
)
PLATELETS, ERYTHROID, EOSINOPHILS = "Platelets", "Erythroid cells", "Eosinophils"
PLASMA, DENDRITIC = "Plasma cells", "Plasmacytoid dendritic cells"
MAIN = (*COMMON, PLATELETS, ERYTHROID)
TYPES = (*MAIN, EOSINOPHILS, PLASMA, DENDRITIC)

# How strongly a cell expresses each set of markers. Monocytes and plasma cells hold more RNA than lymphocytes do;
# only some T cells express a given marker of CD4 or CD8 cells; and cytotoxic cells share genes. Platelets and
# erythroid cells outnumber all the rest but hold little RNA, so their unit is nominal.
_EXPRESSION: dict[str, dict[str, float]] = {
    NEUTROPHILS: {NEUTROPHILS: 1, MONOCYTES: 0.15},
    MONOCYTES: {MONOCYTES: 3, NEUTROPHILS: 0.03},
    B: {B: 1},
    NK: {NK: 1, CD8: 0.15},
    CD4: {CD4: 0.5, CD8: 0.35},
    CD8: {CD8: 0.6, NK: 0.1},
    "T cells": {CD4: 1, CD8: 1},
    PLATELETS: {PLATELETS: 10},
    ERYTHROID: {ERYTHROID: 20},
    EOSINOPHILS: {EOSINOPHILS: 1},
    PLASMA: {PLASMA: 10},
    DENDRITIC: {DENDRITIC: 3},
}
# Healthy adults, for each 100 mononuclear cells, which whole blood and PBMC have in the same proportions.
_TYPICAL = {
    "human": {MONOCYTES: 19, B: 9, NK: 12, CD4: 38, CD8: 21, PLASMA: 0.3, DENDRITIC: 0.6},
    "mouse": {MONOCYTES: 6, B: 50, NK: 5, CD4: 22, CD8: 16, PLASMA: 0.3, DENDRITIC: 0.6},
}
# Neutrophils' share of white cells is expected near 2% (PBMC) or 58% (whole blood). Between and beyond, what is seen
# is believed: the first row is what is seen, and the second what is then expected.
_NEUTROPHILS = np.array([[0, 0.02, 0.08, 0.15, 0.25, 0.35, 0.6, 0.75, 1], [0, 0.02, 0.02, 0.15, 0.25, 0.58, 0.6, 0.75, 1]])  # fmt: skip
_EOSINOPHILS_A_NEUTROPHIL = 0.04
# Variances, in natural logs, of a cell type's level: from the platform, a marker, the cohort and the person.
_PLATFORM, _MARKER, _COHORT, _PERSON = 0.15, 2.0, 0.12, 0.25
_FEWEST_MARKERS, _FEWEST_COMMON_TYPES = 10, 4
_TYPICAL_LENGTH = 3000
# The strongest white-cell markers, relative to a sample's top tenth of genes. In blood they are near 1.
_DOUBTFUL, _FAINT, _SILENT = 0.6, 0.15, 0.02
_IMMUNE = ("Macrophages", "Mast cells", "Microglia")


def blood_fractions(study: Study, model: pd.DataFrame | None = None) -> pd.DataFrame:
    """Samples × cell types. Given a model from `learn_blood`, no sample's result depends on the others."""
    study = study.unlogged()
    return apply_blood(study, learn_blood(study) if model is None else model).fractions


def blood_markers(study: Study) -> GeneSets:
    """The measured markers of each cell type, and of all T cells, under the study's own ids."""
    with concerning(study.source), prefixed(None):
        require(
            study.species != OTHER,
            f"its ids ({listing(study.genes[:3])}) are not human or mouse genes, so the built-in blood markers do not "
            "apply. Give your own with --markers or --signature. To read rat symbols as mouse ones, say --species mouse.",
        )
        built_in = {
            name: genes for name, genes in read_gene_sets("blood_cells").items() if name in _EXPRESSION
        }
        measured = study.genes[~np.isnan(study.values).all(axis=0)]
        found = align_sets(built_in, measured, study.species, keep_ids=study.keep_ids).to_sets()
        number = len(set().union(*found.values()))
        if number < _FEWEST_MARKERS:
            genes = sorted(set().union(*built_in.values()))
            raise too_few_in_common(number, _FEWEST_MARKERS, study.genes, genes, "the blood markers")
        absent = [name for name in COMMON if not found[name]]
        require(
            len(COMMON) - len(absent) >= _FEWEST_COMMON_TYPES,
            f"has no marker of {listing(absent)}. Give a table with all its genes, or your own --markers.",
        )
    if study.species == "mouse":
        note(f"Mapped the human blood markers to {number} mouse orthologs.")
    if absent := [name for name in TYPES if not found[name]]:
        note(f"Left out {listing(absent)}, of which no marker was measured. The other cell types sum to 1.")
    if thin := [name for name in TYPES if 0 < len(found[name]) < 3]:
        note(f"Only one or two markers were measured for {listing(thin, 11)}, so those are rough.")
    if not (found[CD4] and found[CD8]):
        found["T cells"] = []  # they would all be put down to the one kind
    return {name: sorted(found[name]) for name in _EXPRESSION if found[name]}


def learn_blood(study: Study, *, any_tissue: bool = False) -> pd.DataFrame:
    """What is learned from the samples, without their labels: a row for each marker.

    The columns are markers (the set), gene, weight, offset and gain (the platform's, for the whole set).
    """
    study = study.unlogged()
    model = marker_table(blood_markers(study))
    with concerning(study.source):
        model, levels = weigh_markers(model, _signal(study, model))
        if not any_tissue:
            _require_blood(study, float(np.nanmedian(_strongest(levels))))
    gains = _gains(levels, model["markers"].value_counts(), study.species)
    return model.assign(gain=gains[model["markers"]].to_numpy())


def apply_blood(study: Study, model: pd.DataFrame) -> Estimate:
    """Each sample alone. A cell type of which a sample has no marker measured is NaN in it."""
    study = study.unlogged()
    table, fit = marker_levels(model, _signal(study, model), study.samples)
    levels, expression = table.to_numpy(), _expression(list(table.columns))
    amounts = markers.unmix(levels / gains_of(model), expression.to_numpy())
    unseen = np.isnan(levels[:, expression.index.get_indexer(expression.columns)])
    fractions = np.where(unseen, np.nan, shares(np.where(unseen, 0, amounts)))
    strongest = _strongest(table)
    fractions[strongest < _SILENT] = np.nan
    with concerning(study.source):
        require(
            np.any(strongest >= _SILENT),
            "no sample has blood markers above its background. Check --scale, or for another tissue give --markers or --signature.",
        )
    if (faint := strongest < _FAINT).any():
        note(
            f"Blood markers are faint in {faint.sum():,} of {len(faint):,} samples ({listing(study.samples[faint], 4)}). "
            "If those are not blood, their fractions are shares of the few blood cells in them, and may be noise."
        )
    fit["marker_level"] = strongest
    return Estimate(pd.DataFrame(fractions, study.samples, expression.columns), fit)


def _require_blood(study: Study, strongest: float) -> None:
    """Any tissue has some blood in it, and would get fractions that look plausible."""
    if strongest >= _DOUBTFUL:
        return
    with prefixed(None):
        sets = read_gene_sets("tissue_cells", "brain_cells")
        tissues = align_sets(sets, study.genes, study.species, keep_ids=study.keep_ids)
    some, stronger = study.values[:: max(1, len(study.samples) // 20)], []
    for position, name in enumerate(tissues.sets):
        if name not in _IMMUNE and len(members := tissues.members(position)) >= 5:
            levels = markers.level(
                markers.measure(some, members), np.ones(len(members)), np.zeros(len(members))
            )[0]
            stronger += [name] * bool(np.mean(levels > strongest) > 0.5)
    cause = (
        f"the markers of {listing(stronger, 3)} are stronger than those of white cells"
        if stronger
        else "the markers of white cells are barely above its background"
    )
    require(
        strongest >= _FAINT and not stronger,
        f"does not look like blood: {cause}. For another tissue give --signature or --markers. For the shares of the blood cells in it, say --method blood.",
    )


def _strongest(levels: pd.DataFrame) -> np.ndarray:
    return np.fmax.reduce(levels.filter([*COMMON, "T cells"]).to_numpy(), axis=1)


def _signal(study: Study, model: pd.DataFrame) -> markers.Signal:
    columns = study.columns(model["gene"])
    factors = np.where(columns >= 0, 1.0, np.nan)
    if study.scale != "linear":
        factors *= np.nan_to_num(_TYPICAL_LENGTH / gene_lengths(model["gene"], study.species), nan=1)
    return markers.measure(study.values, columns, factors)


def _expression(sets: list[str]) -> pd.DataFrame:
    """Sets of markers × the cell types that have their own among them."""
    types = [name for name in TYPES if name in sets]
    table = np.array([[_EXPRESSION[row].get(name, 0) for name in types] for row in sets], float)
    return pd.DataFrame(table, sets, types)


def _gains(levels: pd.DataFrame, sizes: pd.Series, species: str) -> pd.Series:
    """How much too high each set of markers reads on this platform.

    Where the study's typical sample differs from textbook blood, the difference is split between the platform and
    the people in proportion to their variances.
    """
    centres, expression = levels.median(), _expression(list(levels.columns))
    seen = pd.Series(markers.unmix(centres.to_numpy()[None], expression.to_numpy())[0], expression.columns)
    platform = _PLATFORM + _MARKER / sizes[centres.index]
    typical = pd.Series(_TYPICAL[species]).reindex(seen.index).dropna()
    mononuclear = typical.index.intersection(pd.Index(COMMON))
    expected = seen.copy()
    expected[typical.index] = typical * seen[mononuclear].sum() / typical[mononuclear].sum()
    if NEUTROPHILS in seen and species == "human":
        others = seen[mononuclear].sum()
        share = np.interp(seen[NEUTROPHILS] / (seen[NEUTROPHILS] + others), *_NEUTROPHILS)
        expected[NEUTROPHILS] = others * share / (1 - share)
    if NEUTROPHILS in seen and EOSINOPHILS in seen:
        expected[EOSINOPHILS] = _EOSINOPHILS_A_NEUTROPHIL * expected[NEUTROPHILS]
    usual = expression @ expected
    # Sorted cells of several kinds can average out to blood, so each sample is judged, and not their median.
    departures = np.log(shares(levels[mononuclear].to_numpy()) / shares(usual[mononuclear].to_numpy()[None]))
    allowed = 3 * np.sqrt(platform[mononuclear].to_numpy() + _COHORT + _PERSON)
    if np.mean(np.any(np.abs(departures) > allowed, axis=1) | (_strongest(levels) < _FAINT)) >= 0.5:
        note(
            "Half of the samples or more are unlike whole blood and PBMC, so the cell types' sizes rest on marker levels alone, "
            "and are rougher than their changes between samples."
        )
        return pd.Series(1.0, centres.index)
    gains = (centres / usual) ** (platform / (platform + _COHORT + _PERSON / len(levels)))
    if NEUTROPHILS in seen and seen[NEUTROPHILS] < 0.1 * seen[mononuclear].sum():
        gains[NEUTROPHILS] = max(gains[NEUTROPHILS], 1)  # clean PBMC, and not a dim platform
    return gains
