"""A first pass over the genotypes, for common variants that are spread over the file; and those not in LD."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from unplait.stats.arrays import taken_out
from unplait.stats.linear import basis_of
from unplait.threads import in_background, own_threads
from unplait.traits.genotypes import Genotypes

MOST_MARKERS = 1 << 14
SAME_GENOME = 0.9  # a correlation that allows for errors and missing calls
_COMMON, _LINKED = 0.05, 0.2  # a minor allele frequency, and an r²
_PEOPLE_FOR_LD, _AT_ONCE = 200, 512


def sample_variants(genotypes: Genotypes, call_rate: float) -> np.ndarray:
    """Variants × people, in the file's order, each standardised. A missing call is 0."""
    markers = _evenly_spaced(genotypes, call_rate)
    if len(markers):
        markers -= np.nanmean(markers, axis=1, keepdims=True)
        markers[np.isnan(markers)] = 0
        spread = markers.std(axis=1, keepdims=True)
        markers /= np.where(spread > 1e-3, spread, np.inf)
    return markers


def markers_of(variants: np.ndarray, ancestry: np.ndarray) -> np.ndarray:
    """The variants that are not in LD, scaled by their spread, both within ancestries.

    Without `ancestry`, the variants that best tell ancestries apart are correlated, and most are lost.
    """
    if not ancestry.size:
        return variants[_unlinked(variants)]
    within = taken_out(variants.T, basis_of(ancestry).astype(np.float32)).T
    kept = _unlinked(within)
    return np.asarray(variants[kept] / np.maximum(within.std(axis=1)[kept], 0.2)[:, None])


def by_part(values: np.ndarray) -> np.ndarray:
    """From markers × anything, the means over each fifth of the markers."""
    return np.array([part.mean(axis=0) for part in np.array_split(values, 5)])


def _evenly_spaced(genotypes: Genotypes, call_rate: float) -> np.ndarray:
    """The length of the file is not known, so every other variant is dropped whenever there are too many."""

    def read(piece: Any) -> np.ndarray:
        return genotypes.read(piece).dosages

    parts, seen, step = [np.empty((0, len(genotypes.samples)), np.float32)], 0, 1
    places = np.empty(0, int)
    with own_threads() as cores:
        for dosages in in_background(read, genotypes.pieces, min(cores, 8) + 1):
            rows = np.arange(-seen % step, len(dosages), step)
            rows = rows[_common(dosages[rows], call_rate)]
            parts.append(dosages[rows])
            places, seen = np.append(places, seen + rows), seen + len(dosages)
            while len(places) > MOST_MARKERS:
                step *= 2
                parts, places = [np.vstack(parts)[places % step == 0]], places[places % step == 0]
    return np.vstack(parts)


def _common(dosages: np.ndarray, call_rate: float) -> np.ndarray:
    calls = (~np.isnan(dosages)).sum(axis=1)
    frequency = np.nansum(dosages, axis=1, dtype=float) / np.maximum(2 * calls, 1)
    return (calls >= call_rate * dosages.shape[1]) & (np.minimum(frequency, 1 - frequency) > _COMMON - 1e-9)


def _unlinked(markers: np.ndarray) -> np.ndarray:
    """Each marker is compared with all those kept, since a table need not be in the order of the genome."""
    units = markers.take(np.random.default_rng(0).permutation(markers.shape[1])[:_PEOPLE_FOR_LD], axis=1)
    # A genome that is there many times would make all the markers look linked.
    products = units.T @ units
    sizes = np.sqrt(products.diagonal())
    units = units.compress(~np.triu(products > SAME_GENOME * np.outer(sizes, sizes), 1).any(axis=0), axis=1)
    df = max(units.shape[1] - 2, 1)
    units -= units.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(units, axis=1)
    units /= np.maximum(lengths, 1e-3)[:, None]
    # Among few people, unlinked variants are well correlated by chance.
    chance = stdtrit(df, 1e-6) ** 2
    limit = np.sqrt(max(_LINKED, chance / (chance + df)))
    kept, varying = np.empty(0, int), np.flatnonzero(lengths > 1e-3)
    for start in range(0, len(varying), _AT_ONCE):
        rows = varying[start : start + _AT_ONCE]
        r = units[rows] @ units[kept].T
        rows = rows[np.abs(r, out=r).max(axis=1, initial=0) < limit]
        linked, free = np.triu(np.abs(units[rows] @ units[rows].T) >= limit, 1), np.ones(len(rows), bool)
        for row in np.flatnonzero(linked.any(axis=1)):
            if free[row]:
                free &= ~linked[row]
        kept = np.append(kept, rows[free])
    return kept
