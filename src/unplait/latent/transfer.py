"""Carry a model to a study: line up the genes, choose the means and SDs, and solve."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unplait.core.batches import batch_rows
from unplait.core.blocks import Block, batch_moments, split, with_known, with_shared_batches
from unplait.core.reference import Reference
from unplait.core.study import Data, Study
from unplait.errors import InputError, concerning, count, listing, require
from unplait.genes import OTHER
from unplait.genes.identifiers import locate, to_symbols, too_few_in_common, translate
from unplait.io.lazy import take_columns
from unplait.io.workspace import Workspace, key_of
from unplait.latent.model import Model
from unplait.latent.projection import MIN_COVERAGE, Projector, Solved
from unplait.latent.storage import normalisation_fields
from unplait.notes import note, prefixed
from unplait.prepare.harmonise import rescale_within
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading
from unplait.prepare.scale import DESCRIPTIONS
from unplait.progress import track

MIN_REFERENCE_SAMPLES = 3
MIN_GENE_SHARE = 0.05
BYTES_AN_ACTIVITY = 12  # float32, with the copies that writing takes
# In SDs, for the typical gene. Samples like the reference's own have 0.7.
FOREIGN_DISTANCE = 2.0
SAME_PLATFORM_CORRELATION = 0.88


@dataclass(frozen=True)
class Projection:
    activities: pd.DataFrame  # samples × LVs, NaN where too little of an LV was measured
    coverage: pd.Series  # for each LV, the share of its squared loadings that was measured
    samples: pd.DataFrame  # for each sample: explained, distance, genes
    reference: Reference | None  # the means and SDs used, unless each batch had its own
    chance: float  # what `explained` would be for noise


def load_for(model: Model, data: Data, reading: Reading, workspace: Workspace | None = None) -> Study:
    """A model of other features, or another species, is matched on the ids as written."""
    if model.species == OTHER:
        reading = replace(reading, species=OTHER, keep_ids=reading.keep_ids or model.keep_ids)
    return load_study(data, reading, lambda: model.genes, workspace)


def model_columns(model: Model, genes: pd.Index, species: str, keep_ids: bool) -> np.ndarray:
    """For each gene of the model, its position among a study's genes, or -1."""
    if keep_ids or model.species == OTHER:
        return locate(model.genes, genes, exact=True)
    require(
        species != OTHER,
        f"its ids ({listing(genes[:4])}) are not human or mouse genes, so none of its {len(genes):,} can be matched with the "
        f"{len(model.genes):,} of this {model.species} model ({listing(model.genes[:4])}). Check the kind of id, or say --species or --keep-ids.",
    )
    wanted = model.genes.to_numpy()
    if model.keep_ids:
        with prefixed("Model: "):
            wanted = to_symbols(wanted, model.species)
    return locate(wanted, translate(genes.to_numpy(), species, model.species), exact=False)


def project_study(
    model: Model,
    study: Study,
    reference: Reference | np.ndarray | None = None,
    batches: pd.Series | None = None,
    workspace: Workspace | None = None,
    *,
    zero_fill: bool = False,
    unlogged: bool | None = None,
) -> Projection:
    """`reference` is a saved one, a mask of the reference samples, or None for all the samples."""
    workspace = workspace or Workspace()
    with concerning(study.source):
        if isinstance(reference, Reference):
            _check_suits(reference, study, batches)
            normalisation, chosen = reference.normalisation, None
        else:
            on_linear = model.provenance.get("project_on", model.scale) == "linear"
            normalisation, chosen = (
                study.normalisation(on_linear if unlogged is None else unlogged),
                reference,
            )
            check_references(len(study.samples), chosen, batches)
        study = study.normalised(normalisation)
        columns = model_columns(model, study.genes, study.species, study.keep_ids)
        present = np.flatnonzero(columns >= 0)
        if len(present) < (
            needed := min(len(columns), max(len(model.lvs), round(MIN_GENE_SHARE * len(columns))))
        ):
            raise too_few_in_common(len(present), needed, study.genes, model.genes, "the model")
        note(f"The data have {len(present):,} of the model's {len(columns):,} genes.")
        workspace.require_memory(
            BYTES_AN_ACTIVITY * len(study.samples) * len(model.lvs),
            "holding the activities",
            "Project the samples in parts.",
        )

        used = reference if isinstance(reference, Reference) else None
        if not used and batches is None:
            # Of all the study's genes, so that the reference serves any model.
            moments = batch_moments(split(study.values, None, chosen), {0}, workspace)[0]
            size = len(study.samples) if chosen is None else int(chosen.sum())
            used = Reference(
                pd.Series(moments.means, study.genes),
                pd.Series(moments.sds, study.genes),
                normalisation,
                size,
                study.species,
            )
        if used:
            known = locate(study.genes[columns[present]], used.means.index, exact=study.keep_ids)
            varies = np.isfinite(np.append(used.sds.to_numpy(), np.nan)[known])
            if not varies.all():
                note(
                    f"Treated as not measured {count(int((~varies).sum()), 'gene')} with no variation in the reference."
                )
            require(varies.any(), "none of the model's genes varies in the reference.")
            present, known = present[varies], known[varies]
        order = np.argsort(columns[present])
        blocks = split(take_columns(study.values, columns[present[order]]), batches, chosen)
        if used:
            blocks = with_known(
                blocks, {0: (used.means.to_numpy()[known[order]], used.sds.to_numpy()[known[order]])}
            )
        else:
            blocks = with_shared_batches(blocks, workspace)
        projector = Projector(model.loadings.to_numpy(), present[order], model.lambda2, zero_fill)
        key = (
            key_of(
                model.fingerprint,
                zero_fill,
                *normalisation_fields(normalisation).values(),
                *(part for block in blocks for part in (block.batches, block.reference)),
                *blocks[0].known.get(0, ()),
            )
            if workspace.inputs
            else ""
        )
        return label(
            model, _solve_blocks(blocks, projector, workspace, key), projector.coverage, study.samples, used
        )


def _solve_blocks(blocks: list[Block], projector: Projector, workspace: Workspace, key: str) -> Solved:
    def solve(block: Block) -> Solved:
        values = block.read()
        solved = Solved.empty(len(values), len(projector.totals))
        for rows, means, sds in block.by_batch(values):
            solved.put(rows, projector.solve(values[rows], means, sds))
        return solved

    saved = workspace.resume("second pass", key)
    done = int(saved.pop("done")) if saved else 0
    whole = Solved(**saved) if saved else Solved.empty(blocks[-1].rows.stop, len(projector.totals))
    for position, part in enumerate(
        track(workspace.map(solve, blocks[done:]), "Scoring the samples", len(blocks) - done), done
    ):
        whole.put(blocks[position].rows, part)
        workspace.save("second pass", key, {"done": position + 1, **whole._asdict()}, when_due=True)
    return whole


def label(
    model: Model, solved: Solved, coverage: np.ndarray, samples: pd.Index, reference: Reference | None
) -> Projection:
    absent = np.isnan(solved.activities)
    require(
        not absent.all(),
        f"too few of the model's genes are measured and vary for any LV to be scored ({solved.observed.max():,} of {len(model.genes):,}).",
    )
    if absent.all(axis=0).any():
        note(
            f"Left empty the LVs with under {MIN_COVERAGE:.0%} of their loadings measured: {listing(model.lvs[absent.all(axis=0)], 20)}."
        )
    if absent.all(axis=1).any():
        note(f"Left empty the samples with too few values: {listing(samples[absent.all(axis=1)], 20)}.")
    quality = {"explained": solved.explained, "distance": solved.distances, "genes": solved.observed}
    activities = pd.DataFrame(solved.activities, samples, model.lvs, copy=False)
    activities.attrs = {"model": model.fingerprint, "lvs": model.descriptions}
    chance = min(1.0, len(model.lvs) / solved.observed.max())
    if (typical := np.nanmedian(solved.explained)) < chance + 0.03 * (1 - chance):
        note(
            f"Warning: the model reconstructs only {typical:.1%} of the typical sample, about as much as of noise. It does not suit this study."
        )
    return Projection(
        activities,
        pd.Series(coverage, model.lvs.rename("lv"), name="coverage"),
        pd.DataFrame(quality, samples),
        reference,
        chance,
    )


def _check_suits(reference: Reference, study: Study, batches: pd.Series | None) -> None:
    require(
        batches is None,
        "a saved reference cannot be combined with batches, which have their own means and SDs.",
    )
    kinds = {study.scale, reference.normalisation.scale}
    # A few z-scored samples cannot be told from logs; the distance from the reference shows a real mismatch.
    require(
        len(kinds) == 1 or kinds in ({"log", "z"}, {"counts", "coverage"}),
        f"holds {DESCRIPTIONS[study.scale]}, but the reference was made from {DESCRIPTIONS[reference.normalisation.scale]}. "
        "Give the same kind of values (--scale says what they are), or use the study's own means.",
    )
    require(
        study.keep_ids or study.species == reference.species,
        f"has {study.species} genes, but the reference is {reference.species}. Use the study's own means and SDs.",
    )


def check_references(samples: int, chosen: np.ndarray | None, batches: pd.Series | None) -> None:
    """That there are enough samples to give means and SDs, in each batch."""
    fewest = 2 if batches is not None and chosen is None else MIN_REFERENCE_SAMPLES
    for name, rows in batch_rows(batches, samples).items():
        size = int(np.sum((np.ones(samples, bool) if chosen is None else chosen)[rows]))
        require(
            size >= fewest,
            f"{f'batch {name} ' if name else ''}has {count(size, 'sample' if chosen is None else 'reference sample')}, and means and SDs need at least {fewest}. "
            "Use a saved reference from the same platform: --reference training, or the reference.h5ad of an earlier projection.",
        )
        if size < 10 and batches is None:
            note(
                f"Means and SDs from {size} samples are rough: with 3, a fifth of the activities have the wrong sign. A saved reference is better."
            )


def training_reference(model: Model) -> Reference:
    if model.reference is None:
        raise InputError(
            "this model has no training means and SDs, because it was imported or trained in batches. Use the study's own, "
            "its reference samples, or a reference saved from the same platform."
        )
    return model.reference


def foreign_samples(study: Study, reference: Reference) -> str | None:
    """A complaint if the samples are so far from a saved reference that the platform must differ."""
    _check_suits(reference, study, None)
    study = study.probed()
    study = study.of_samples(slice(None, None, max(1, len(study.samples) // 50))).normalised(
        reference.normalisation
    )
    columns = locate(reference.means.index, study.genes, exact=study.keep_ids)
    known = (columns >= 0) & reference.sds.notna().to_numpy()
    values, means = study.values[:, columns[known]], reference.means.to_numpy()[known]
    scores = (values - means) / reference.sds.to_numpy()[known]
    if np.isfinite(scores).sum() < 3 or (typical := np.nanmedian(np.abs(scores))) < FOREIGN_DISTANCE:
        return None
    # Severe illness also moves most genes, but it keeps their overall level and their order.
    likeness = pd.DataFrame(values).median().corr(pd.Series(means))
    if likeness > SAME_PLATFORM_CORRELATION and abs(np.nanmedian(scores)) < FOREIGN_DISTANCE:
        return None
    return (
        f"the typical gene lies {typical:.1f} SDs from the reference, so these samples come from another platform or "
        "normalisation, and their activities would show mostly that. Use the study's own means and SDs, or its controls."
    )


def standardised_genes(
    model: Model, study: Study, genes: list[str], batches: pd.Series | None = None
) -> pd.DataFrame:
    """Z-scores of some of the model's genes, NaN for those that the study lacks. Of a streamed study, in some samples."""
    study = study.probed()
    if batches is not None:
        batches = batches[study.samples]
        company = batches.duplicated(keep=False).to_numpy()
        study, batches = study.of_samples(np.flatnonzero(company)), batches[company]
    study = study.normalised(study.normalisation(model.scale == "linear"))
    columns = model_columns(model, study.genes, study.species, study.keep_ids)[model.genes.get_indexer(genes)]
    values = np.where(columns >= 0, study.values[:, columns], np.nan)
    return pd.DataFrame(rescale_within(values, batches, "z"), study.samples, genes)
