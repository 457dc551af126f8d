"""Carry a model to a study: line up the genes, choose the means and SDs, and solve."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.blocks import Block, split, with_known, with_shared_batches
from unplait.core.features import Features
from unplait.core.reference import MIN_REFERENCE_SAMPLES, Reference, check_references
from unplait.core.study import Data, Study
from unplait.errors import InputError, concerning, count, listing, require
from unplait.genes import OTHER
from unplait.genes.identifiers import locate, match_genes, too_few_in_common
from unplait.io.lazy import take_columns
from unplait.io.saved import plain_index
from unplait.io.sheets import Sheet
from unplait.io.workspace import Workspace, key_of
from unplait.latent.model import Model
from unplait.latent.projection import MIN_COVERAGE, Projector, Solved
from unplait.notes import note
from unplait.prepare.harmonise import rescale_within
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading
from unplait.progress import track

MIN_GENE_SHARE = 0.05
BYTES_AN_ACTIVITY = 12  # float32, with the copies that writing takes


@dataclass(frozen=True)
class Projection:
    features: Features  # samples × LVs, NaN where too little of an LV was measured
    coverage: pd.Series  # for each LV, the share of its squared loadings that was measured
    samples: pd.DataFrame  # for each sample: explained, distance, genes
    reference: Reference | None  # the means and SDs used, unless each batch had its own
    chance: float  # what `explained` would be for noise

    @property
    def activities(self) -> pd.DataFrame:
        return self.features.frame()


@dataclass(frozen=True)
class Transfer:
    """A model as a featurizer, with the means and SDs that its first study was scored on."""

    model: Model
    reference: Reference | None

    def features(self, study: Study) -> Features:
        reference, reason = self.reference, "it has none"
        if reference:
            reason = reference.other_kind(study) or reference.other_platform(study) or ""
            require(not reason or len(study.samples) >= MIN_REFERENCE_SAMPLES, reason)
        if reason:
            note(
                "Projected with this study's own means and SDs, since those of the training data do not suit it."
            )
        return project_study(self.model, study, None if reason else reference).features

    def parts(self) -> dict[str, Any]:
        model, parts = self.model, {}
        if self.reference:
            columns, described = self.reference.parts()
            parts["reference"] = {
                "genes": self.reference.means.index.to_numpy(object),
                **columns,
                **described,
            }
        return parts | {
            "kind": "model",
            "loadings": model.loadings.to_numpy(),
            "genes": model.genes.to_numpy(object),
            "lvs": model.lvs.to_numpy(object),
            "lambda2": model.lambda2,
            "species": model.species,
            "keep_ids": model.keep_ids,
            "scale": model.projected_scale,
        }

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Transfer:
        loadings = pd.DataFrame(
            parts["loadings"], plain_index(parts["genes"], "gene"), plain_index(parts["lvs"])
        )
        model = Model.bare(
            loadings,
            float(parts["lambda2"]),
            str(parts["species"]),
            bool(parts["keep_ids"]),
            str(parts["scale"]),
        )
        saved = parts.get("reference")
        return cls(model, saved and Reference.from_parts(saved["genes"], saved, saved))


def load_for(
    model: Model, data: Data, samples: Sheet | None, reading: Reading, workspace: Workspace | None = None
) -> Study:
    """A model of other features, or another species, is matched on the ids as written."""
    if model.species == OTHER:
        reading = replace(reading, species=OTHER, keep_ids=reading.keep_ids or model.keep_ids)
    return load_study(data, samples, reading, lambda: model.genes, workspace)


def model_columns(model: Model, genes: pd.Index, species: str, keep_ids: bool) -> np.ndarray:
    """For each gene of the model, its position among a study's genes, or -1."""
    require(
        species != OTHER or keep_ids or model.species == OTHER,
        f"its ids ({listing(genes[:4])}) are not human or mouse genes, so none of its {len(genes):,} can be matched with the "
        f"{len(model.genes):,} of this {model.species} model ({listing(model.genes[:4])}). Check the kind of id, or say --species or --keep-ids.",
    )
    return match_genes(model.genes, model.species, model.keep_ids, genes, species, keep_ids)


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
    if batches is not None and study.origin.batch != batches.name:
        study = study.in_batches(batches)
    with concerning(study.source):
        if isinstance(reference, Reference):
            require(
                batches is None,
                "a saved reference cannot be combined with batches, which have their own means and SDs.",
            )
            reference.require_same_kind(study)
            normalisation, chosen = reference.normalisation, None
        else:
            on_linear = model.projected_scale == "linear"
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
            used = Reference.fit(study, normalisation, chosen, workspace)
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
                *normalisation.fields().values(),
                *(part for block in blocks for part in (block.batches, block.reference)),
                *blocks[0].known.get(0, ()),
            )
            if workspace.inputs
            else ""
        )
        solved = _solve_blocks(blocks, projector, workspace, key)
        return _labelled(model, solved, projector.coverage, study, used, relative=reference is None)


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


def _labelled(
    model: Model,
    solved: Solved,
    coverage: np.ndarray,
    study: Study,
    reference: Reference | None,
    *,
    relative: bool,
) -> Projection:
    absent, samples = np.isnan(solved.activities), study.samples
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
    activities = Features(
        pd.DataFrame(solved.activities, samples, model.lvs, copy=False),
        study.sheet,
        study.origin_of("activities", model=model.fingerprint, relative=relative),
        pd.DataFrame(model.descriptions),
        featurizer=Transfer(model, reference),
    )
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


def training_reference(model: Model) -> Reference:
    if model.reference is None:
        raise InputError(
            "this model has no training means and SDs, because it was imported or trained in batches. Use the study's own, "
            "its reference samples, or a reference saved from the same platform."
        )
    return model.reference


def standardised_genes(
    model: Model, study: Study, genes: list[str], batches: pd.Series | None = None
) -> pd.DataFrame:
    """Z-scores of some of the model's genes, NaN for those that the study lacks. Of a streamed study, in some samples."""
    study = study.probed()
    if batches is not None:
        batches = batches[study.samples]
        company = batches.duplicated(keep=False).to_numpy()
        if not company.all():
            study, batches = study.of_samples(np.flatnonzero(company)), batches[company]
    study = study.normalised(study.normalisation(model.scale == "linear"))
    values = study.align(pd.Index(genes), model.species, model.keep_ids)
    return pd.DataFrame(rescale_within(values, batches, "z"), study.samples, genes)
