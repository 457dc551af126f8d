"""Gene sets as features: the mean of each set's genes in each sample."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.blocks import split
from unplait.core.features import Features
from unplait.core.reference import check_references, choose_reference
from unplait.core.study import Study
from unplait.errors import concerning, count, require
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import GeneSets, Membership, align_sets
from unplait.io.gene_sets import SetSources, gather_sets, ids_in_sets
from unplait.io.sheets import sheet_column
from unplait.notes import note, prefixed
from unplait.stats.arrays import mean_about, mean_of_seen


@dataclass(frozen=True)
class SetMeans:
    """Gene sets as a featurizer. Gates are means of log expression, as a map has them, and scores of z-scores."""

    sets: GeneSets
    kind: str  # gates or sets

    def features(self, study: Study) -> Features:
        if self.kind == "gates":
            return self._gate_means(study)
        require(
            len(study.samples) > 2,
            "scores are relative to a cohort, so they need at least 3 samples. For single patients, train on the "
            "expression file, with the gates or sets as --genes.",
        )
        return score_sets(study, self.sets, None, None, 1)

    def _gate_means(self, study: Study) -> Features:
        study = study.log()
        with prefixed(None):
            found = align_sets(self.sets, study.genes, study.species, keep_ids=study.keep_ids)
        values = study.values[:]
        levels, means = (
            np.nan_to_num(mean_of_seen(values, axis=0)),
            np.full((len(values), len(found.sets)), np.nan),
        )
        for gate in np.flatnonzero(found.sizes).tolist():
            own = found.members(gate)
            means[:, gate] = mean_about(values[:, own], levels[own])
        listed = sum(map(len, self.sets.values()))
        if absent := listed - int(found.sizes.sum()):
            note(f"The gates lack {absent:,} of their {listed:,} genes here.")
        # Without some of a gate's genes, its level is not the one that it had.
        origin = study.origin_of("gate means", relative=bool(absent))
        return Features(pd.DataFrame(means, study.samples, found.sets), study.sheet, origin, featurizer=self)

    def among(self, names: pd.Index) -> SetMeans:
        return replace(self, sets={name: genes for name, genes in self.sets.items() if name in names})

    def parts(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "sets": json.dumps({name: list(genes) for name, genes in self.sets.items()}),
        }

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> SetMeans:
        return cls(json.loads(parts["sets"]), str(parts["kind"]))


def score_sets(
    study: Study, sets: SetSources, reference: str | None, batch: str | None, min_set_size: int
) -> Features:
    controls = choose_reference(reference, study.sheet)
    batches = sheet_column(study.sheet, batch) if batch else None
    with concerning(study.source):
        study = study.in_batches(batches).log()
        require(
            len(study.samples) > 2,
            "scores compare each sample with the others, so they need at least 3 samples.",
        )
        check_references(len(study.samples), controls, batches)
        scores = z_scores_of(study.values, batches, controls)
        usable = np.flatnonzero(~np.isnan(scores).all(axis=0))
        with prefixed("Gene sets: "):
            given = gather_sets(sets, study.species)
            membership = align_sets(given, study.genes[usable], study.species, keep_ids=study.keep_ids)
        large = np.flatnonzero(membership.sizes >= max(min_set_size, 1))
        if not len(large):
            most, ids = int(membership.sizes.max(initial=0)), sorted(ids_in_sets(given))
            raise too_few_in_common(most, min_set_size, study.genes, ids, "the gene sets")
    note(
        f"Scored {count(len(large), 'gene set')} of {len(given):,} (those with at least {min_set_size} measured genes)."
    )
    return Features(
        mean_scores(scores[:, usable], membership.subset(sets=large), study.samples),
        study.sheet,
        study.origin_of("scores", relative=controls is None),
        featurizer=SetMeans(given, "sets").among(membership.sets[large]),
    )


def z_scores_of(
    values: np.ndarray, batches: pd.Series | None = None, controls: np.ndarray | None = None
) -> np.ndarray:
    scores = np.empty(values.shape, np.float32)
    for rows, means, sds in split(values, batches, controls)[0].by_batch(values):
        scores[rows] = (values[rows] - means) / sds
    return scores


def mean_scores(scores: np.ndarray, membership: Membership, samples: pd.Index) -> pd.DataFrame:
    """Samples × sets, over the genes that each sample has."""
    seen, members = ~np.isnan(scores), membership.matrix.astype(np.float32)
    sizes = membership.sizes if seen.all() else seen.astype(np.float32) @ members
    means = np.where(seen, scores, 0) @ members / np.where(sizes > 0, sizes, np.nan)
    return pd.DataFrame(means.astype(np.float32), samples, membership.sets)
