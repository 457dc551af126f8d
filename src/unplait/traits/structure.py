"""Ancestry and relatives, from unlinked markers.

Only what stands clear of chance and of LD is kept. So unrelated people of one ancestry are left as they are, and a
variant is never adjusted for its own LD block, as it would be by the full relationship matrix of one chromosome.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from unplait.stats.arrays import taken_out
from unplait.stats.linear import basis_of
from unplait.traits.components import ancestry_axes
from unplait.traits.markers import SAME_GENOME, by_part, markers_of

FEWEST_MARKERS, FEWEST_PEOPLE, MOST_PEOPLE = 50, 12, 20_000
MANY_MARKERS = 500  # fewer may be of one region
_THIRD_DEGREE = 0.088  # midway, on a log scale, from first cousins to the next degree
_NOISIEST = 0.11  # past this SD of relatedness, strangers who share a few haplotypes look like twins


@dataclass(frozen=True)
class Structure:
    markers: np.ndarray  # markers × people
    ancestry: np.ndarray  # people × axes, each with its eigenvalue as its squared length
    relatedness: sparse.csr_array  # 0.5 for siblings, 0 for strangers, and no diagonal
    genomes: np.ndarray  # for each person, the first who has the same genome
    noise: float  # the SD of relatedness between strangers; infinite if there is too little to go by

    @classmethod
    def none(cls, markers: np.ndarray) -> Structure:
        people = markers.shape[1]
        return cls(
            markers, np.empty((people, 0)), sparse.csr_array((people, people)), np.arange(people), np.inf
        )

    @property
    def shows_relatives(self) -> bool:
        return self.noise <= _NOISIEST

    def ancestry_beyond(self, design: np.ndarray) -> np.ndarray:
        """The axes that the covariates leave, which may hold components of the user's own."""
        axes, lengths, _ = np.linalg.svd(taken_out(self.ancestry, basis_of(design)), full_matrices=False)
        return np.asarray(axes[:, lengths**2 > 0.25])


def find_structure(variants: np.ndarray) -> Structure:
    """Ancestry makes strangers look related, and families make axes, so each is found with the other taken out."""
    people = variants.shape[1]
    if people < FEWEST_PEOPLE:
        return Structure.none(variants)
    markers = _markers(variants)
    if len(markers) < FEWEST_MARKERS:
        return Structure.none(markers)
    similarity = _similarity(markers)
    axes = ancestry_axes(similarity, markers, None)
    relatedness, noise = _relatives(similarity, markers, axes)
    if ((genomes := _genomes(relatedness)) != np.arange(people)).any():
        del similarity
        return _with_each_genome_once(variants, genomes)
    axes = ancestry_axes(similarity, markers, relatedness)
    relatedness, noise = _relatives(similarity, markers, axes)
    return Structure(markers, axes, relatedness, genomes, noise)


def _markers(variants: np.ndarray) -> np.ndarray:
    """Pruned within a first guess at the ancestries."""
    unrelated = sparse.csr_array((variants.shape[1],) * 2)
    if len(variants) >= MANY_MARKERS:
        guess = ancestry_axes(_similarity(variants), variants, unrelated, pruned=False)
        if guess.size and len(markers := markers_of(variants, guess)) >= MANY_MARKERS:
            return markers
    # In one region, the axes of unpruned variants are its haplotypes.
    markers = markers_of(variants, variants[:0].T)
    if len(markers) >= FEWEST_MARKERS and (guess := ancestry_axes(_similarity(markers), markers, None)).size:
        return markers_of(variants, guess)
    return markers


def _similarity(markers: np.ndarray) -> np.ndarray:
    return np.asarray(markers.T @ markers / np.float32(len(markers)))


def _with_each_genome_once(variants: np.ndarray, genomes: np.ndarray) -> Structure:
    firsts, position = np.unique(genomes, return_inverse=True)
    distinct = variants.take(firsts, axis=1)
    found = find_structure(distinct - distinct.mean(axis=1, keepdims=True))
    pairs = found.relatedness.tocoo()
    return Structure(
        found.markers.take(position, axis=1),
        found.ancestry[position],
        sparse.csr_array((pairs.data, (firsts[pairs.row], firsts[pairs.col])), (len(genomes),) * 2),
        firsts[found.genomes][position],
        found.noise,
    )


def _genomes(relatedness: sparse.csr_array) -> np.ndarray:
    groups = connected_components(relatedness > SAME_GENOME, directed=False)[1]
    return np.asarray(np.unique(groups, return_index=True)[1][groups])


def _relatives(
    similarity: np.ndarray, markers: np.ndarray, axes: np.ndarray
) -> tuple[sparse.csr_array, float]:
    """The pairs who are more alike than their ancestry and chance make any two, and the SD of chance."""
    people, basis = len(axes), basis_of(np.column_stack([np.ones(len(axes)), axes])).astype(np.float32)
    left = taken_out(taken_out(similarity, basis).T, basis)
    spread = np.sqrt(np.maximum(left.diagonal(), 1e-6))
    left /= spread
    left /= spread[:, None]
    step = 1 + people // 500
    some = left[::step, ::step]
    low, centre = np.quantile(some[np.triu_indices(len(some), 1)], [0.1587, 0.5])
    noise = float((centre - low) / max(1 - centre, 1e-6))  # from the side that has no relatives
    least = max(_THIRD_DEGREE, -ndtri(0.01 / people**2) * noise) if noise <= _NOISIEST else np.inf
    first, second = np.nonzero(np.triu(left > centre + least * (1 - centre), 1))
    relatedness = (left[first, second] - centre) / (1 - centre)
    # Among strangers, a few pairs share one long segment. There are relatives only if some pair shares far more widely.
    closest, along = np.argsort(-relatedness)[:100], markers @ basis
    one, other = (markers[:, side[closest]] - along @ basis[side[closest]].T for side in (first, second))
    widely = np.median(by_part(one * other), axis=0) > least / 2
    if not (widely & (relatedness[closest] > least + noise / 2)).any():
        return sparse.csr_array(left.shape), noise
    upper = sparse.csr_array((relatedness, (first, second)), left.shape)
    return sparse.csr_array(upper + upper.T), noise
