"""Several studies, made ready for training: the paper's gene filters, features, and who is who."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from unplait.classify.composition import choose_composition
from unplait.classify.features import (
    FEWEST_CONTROLS,
    FEWEST_GENES,
    Measured,
    Recipe,
    features,
    held_out_features,
    measure,
)
from unplait.classify.pool import CONTROL, Features, Pool
from unplait.classify.settings import AUTO, Settings
from unplait.classify.tuning import FEWEST_CASES
from unplait.core.levels import find_level
from unplait.core.study import Study
from unplait.errors import InputError, concerning, count, listing, require
from unplait.genes.identifiers import too_few_in_common
from unplait.io.workspace import Workspace
from unplait.latent.exchange import open_model
from unplait.latent.model import Model
from unplait.latent.transfer import MIN_GENE_SHARE, model_columns
from unplait.notes import note, prefixed
from unplait.prepare.overlaps import cohorts, find_overlaps
from unplait.prepare.reading import Reading
from unplait.prepare.studies import Labelled, Studies, read_studies
from unplait.progress import track
from unplait.stats.arrays import mean_of_seen

MAX_DISEASES = 100
_LOW_SHARE, _MOST_MISSING = 0.25, 0.2
_BYTES_A_FEATURE = 20  # float32, for training and for testing, and the copies that joining them takes


@dataclass(frozen=True)
class Dataset:
    recipe: Recipe
    pool: Pool
    scores: np.ndarray  # the z-scores of expression, whichever kinds of feature the pool has
    measured: list[Measured]
    samples: pd.DataFrame  # study, sample, label, in the pool's order
    studies: pd.DataFrame  # by name: samples, controls, diseases, genes, cohort
    labels: list[str]  # the diseases, by their number in the pool
    diseases: list[int]  # those that get a classifier
    overlaps: pd.DataFrame

    def held_out(self, random: np.random.Generator) -> dict[str, np.ndarray]:
        """Every sample's features for when its study is the test study."""
        parts = []
        for number, measured in enumerate(track(self.measured, "Scaling test samples", len(self.measured))):
            rows = self.pool.studies == number
            controls, people = self.pool.labels[rows] == CONTROL, self.pool.people[rows]
            parts.append(held_out_features(self.recipe, measured, controls, people, random))
        return _stacked(parts)


def gather(source: Studies, settings: Settings, reading: Reading | None = None) -> Dataset:
    model = None if settings.model is None else open_model(settings.model)
    # One more than a reference needs, since each control is scored on the others.
    studies = read_studies(
        source,
        settings.label,
        settings.control,
        reading,
        subject=settings.subject,
        fewest_controls=FEWEST_CONTROLS + 1,
    )
    names, logs = [each.name for each in studies], []
    for each in studies:
        with prefixed(f"{each.name}: "):
            logs.append(each.study.log())
    overlaps = find_overlaps(studies, [study.frame() for study in logs])
    if len(overlaps):
        note("Studies that share a person are held out together.")
    samples = pd.concat(
        [
            pd.DataFrame({"study": each.name, "sample": each.labels.index, "label": each.labels.to_numpy()})
            for each in studies
        ],
        ignore_index=True,
    )
    codes, labels = pd.factorize(
        samples["label"].mask(np.concatenate([each.controls for each in studies])), sort=True
    )
    people = _people(studies, overlaps)
    diseases = _diseases(list(labels), codes, people, settings)

    composition, fractions = choose_composition(settings, studies)
    first = studies[0].study
    loadings, ridge = (None, 0.0) if model is None else _loadings(model, logs)
    recipe = Recipe(
        settings.kinds,
        _filtered_genes(names, logs),
        composition,
        not settings.ols,
        loadings,
        ridge,
        first.species,
        first.keep_ids,
    )
    Workspace().require_memory(
        _BYTES_A_FEATURE
        * len(samples)
        * sum(len(recipe.names(kind)) for kind in {"expression", *recipe.kinds}),
        "training",
        "Use fewer samples, or one kind of --features.",
    )
    measured, parts = [], []
    for each, study, table in zip(studies, logs, fractions, strict=True):
        with prefixed(f"{each.name}: "), concerning(f"study {each.name}"):
            measured.append(measure(recipe, each.study, study, table))
            parts.append(features(recipe, measured[-1], each.controls))
            _check_has_features(recipe, study, parts[-1], measured[-1], settings)
    if composition.is_chosen and all(np.isnan(part.get("fractions", 0)).all() for part in parts):
        # The default does without fractions, but the user asked for these. This raises the reason.
        composition.estimate(first, studies[0].controls)
    numbers, linked = (
        np.repeat(np.arange(len(studies)), [len(each.labels) for each in studies]),
        cohorts(names, overlaps),
    )
    stacked = _stacked(parts)
    pool = Pool(
        {kind: Features(stacked[kind]) for kind in recipe.kinds},
        codes,
        numbers,
        linked[numbers],
        people,
    )
    table = pd.DataFrame(
        {
            "samples": [len(each.labels) for each in studies],
            "controls": [int(each.controls.sum()) for each in studies],
            "diseases": [", ".join(each.diseases) for each in studies],
            "genes": [int((~np.isnan(each.logs)).any(axis=0).sum()) for each in measured],
            "cohort": linked + 1,
        },
        pd.Index(names, name="study"),
    )
    return Dataset(
        recipe, pool, stacked["expression"], measured, samples, table, list(labels), diseases, overlaps
    )


def _stacked(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {
        kind: np.ascontiguousarray(np.concatenate([part[kind] for part in parts]), np.float32)
        for kind in parts[0]
    }


def _filtered_genes(names: list[str], logs: list[Study]) -> pd.Index:
    """The paper's filters: each study's lowest quarter counts as missing, and a gene may miss a fifth of all samples."""
    seen = []
    for study in logs:
        values = study.values[:]
        means = mean_of_seen(values.T)
        # Z-scores no longer show which genes are low.
        low = -np.inf if study.scale == "z" else np.nanquantile(means, _LOW_SHARE)
        seen.append(pd.Series(np.sum(~np.isnan(values), axis=0) * (means >= low), study.genes))
    totals = pd.concat(seen).groupby(level=0).sum()
    genes = totals.index[totals >= (1 - _MOST_MISSING) * sum(len(study.samples) for study in logs)]
    examples = [
        f"{name} has {len(study.genes):,} ({listing(study.genes[:2])})"
        for name, study in zip(names, logs, strict=True)
    ]
    require(
        len(genes) >= FEWEST_GENES,
        f"only {count(len(genes), 'gene')} are expressed in {1 - _MOST_MISSING:.0%} of all samples, and at least {FEWEST_GENES} "
        f"are needed. Check that the studies have the same kind of id: {'; '.join(examples[:8])}.",
    )
    smallest = int(np.argmin([len(study.genes) for study in logs]))
    note(
        f"Kept {count(len(genes), 'gene')}: those above their study's lowest quarter in {1 - _MOST_MISSING:.0%} of all samples. "
        f"The study with fewest genes is {names[smallest]}, with {len(logs[smallest].genes):,}."
    )
    return pd.Index(genes, dtype=object, name="gene")


def _loadings(model: Model, logs: list[Study]) -> tuple[pd.DataFrame, float]:
    """On the genes that any study has, under the studies' ids, with the ridge that so many genes call for."""
    genes = pd.Index(dict.fromkeys(gene for study in logs for gene in study.genes))
    columns = model_columns(model, genes, logs[0].species, logs[0].keep_ids)
    present = columns >= 0
    if present.sum() < (
        needed := min(len(columns), max(len(model.lvs), round(MIN_GENE_SHARE * len(columns))))
    ):
        raise too_few_in_common(int(present.sum()), needed, genes, model.genes, "the model")
    return model.loadings[present].set_axis(genes[columns[present]]), model.lambda2 * float(present.mean())


def _check_has_features(
    recipe: Recipe, study: Study, found: dict[str, np.ndarray], measured: Measured, settings: Settings
) -> None:
    if (common := int((~np.isnan(measured.logs)).any(axis=0).sum())) < FEWEST_GENES:
        raise too_few_in_common(common, FEWEST_GENES, study.genes, recipe.genes, "the other studies")
    absent = [kind for kind in recipe.kinds if np.isnan(found[kind]).all()]
    if absent and (AUTO not in settings.features or len(absent) == len(recipe.kinds)):
        raise InputError(
            f"cannot give {' or '.join(absent)} (the notes above say why, or its controls do not vary). "
            "Use --features auto, which does without them, or take the study out."
        )


def _people(studies: list[Labelled], overlaps: pd.DataFrame) -> np.ndarray:
    """A number for each sample, the same for one person's samples in any study."""
    keys = [(each.name, sample) for each in studies for sample in each.labels.index]
    subjects = np.concatenate([each.people.to_numpy(object) for each in studies])
    people, rows = pd.factorize(subjects)[0], {key: row for row, key in enumerate(keys)}
    people = np.where(people < 0, len(people) + np.arange(len(people)), people)
    for study, sample, other_study, other_sample, _ in overlaps.itertuples(index=False):
        people[people == people[rows[other_study, other_sample]]] = people[rows[study, sample]]
    return pd.factorize(people)[0]


def _diseases(labels: list[str], codes: np.ndarray, people: np.ndarray, settings: Settings) -> list[int]:
    require(
        labels, f"every sample is a control. Column {settings.label!r} must also name at least one disease."
    )
    column = pd.Series(labels, name=settings.label)
    wanted = sorted({labels.index(find_level(column, name)) for name in settings.diseases}) or range(
        len(labels)
    )
    require(
        len(wanted) <= MAX_DISEASES,
        f"column {settings.label!r} has {len(wanted):,} labels, and the limit is {MAX_DISEASES}. Check --label, or choose some with --disease.",
    )
    enough = [number for number in wanted if len(np.unique(people[codes == number])) >= FEWEST_CASES]
    if rare := [labels[number] for number in wanted if number not in enough]:
        require(
            enough,
            f"a classifier needs {FEWEST_CASES} people with its disease, and there are fewer with {listing(rare)}.",
        )
        note(
            f"No classifier for {listing(rare, 20)}, with fewer than {FEWEST_CASES} people. They count among the other diseases."
        )
    note(
        f"Labels that count as diseases: {listing(labels, 30)}. To count one as controls, name it too with --control."
    )
    return enough
