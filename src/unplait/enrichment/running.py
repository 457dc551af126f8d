"""Gene set enrichment analysis on arrays (Subramanian et al. 2005): running scores, and their null distributions."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unplait.compiled import kernel
from unplait.progress import track
from unplait.stats.arrays import shuffled_within
from unplait.stats.fdr import benjamini_hochberg, empirical_p
from unplait.threads import in_background, own_threads

_BATCH = 50
_ROUNDING = 1 - 1e-6  # so that a relabelling equal to the real one counts as a tie
# Given a seed and a number, that many rankings by chance: their orders, and the weights in each order.
Shuffler = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]


class Significance(NamedTuple):
    nes: np.ndarray
    p: np.ndarray
    fdr: np.ndarray


@kernel
def _extremes(
    orders: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    sets: np.ndarray,
    sizes: np.ndarray,
    scores: np.ndarray,
) -> None:
    """One walk down each ranking serves every set, since a running score peaks only at the set's own genes."""
    genes = orders.shape[1]
    state = np.empty((len(sizes), 6))  # 1 / total weight, step down, weight so far, hits, highest, lowest
    for ranking in range(len(orders)):
        order, weight = orders[ranking], weights[ranking]
        state[:] = 0.0
        for rank in range(genes):
            for entry in range(starts[order[rank]], starts[order[rank] + 1]):
                state[sets[entry], 0] += weight[rank]
        for each in range(len(sizes)):
            state[each, 0], state[each, 1] = 1 / state[each, 0], 1 / (genes - sizes[each])
        for rank in range(genes):
            for entry in range(starts[order[rank]], starts[order[rank] + 1]):
                each = sets[entry]
                rise = weight[rank] * state[each, 0]
                before = state[each, 2] - (rank - state[each, 3]) * state[each, 1]
                state[each, 2] += rise
                state[each, 3] += 1.0
                state[each, 4], state[each, 5] = (
                    max(state[each, 4], before + rise),
                    min(state[each, 5], before),
                )
        for each in range(len(sizes)):
            scores[ranking, each] = state[each, 4] if state[each, 4] > -state[each, 5] else state[each, 5]


def step_weights(metric: np.ndarray, power: float) -> np.ndarray:
    # A set whose genes are all at zero then climbs in equal steps.
    return np.maximum(np.abs(metric, dtype=float) ** power, 1e-100)


def enrichment_scores(orders: np.ndarray, weights: np.ndarray, by_gene: sparse.csr_array) -> np.ndarray:
    """Rankings × sets: where each running score is furthest from zero. `by_gene` is genes × sets."""
    sizes = np.bincount(by_gene.indices, minlength=by_gene.shape[1])
    scores = np.empty((len(orders), len(sizes)))
    starts, sets = by_gene.indptr.astype(np.uint32), by_gene.indices.astype(np.uint32)
    _extremes(
        np.array(orders, np.int64, order="C"), np.array(weights, order="C"), starts, sets, sizes, scores
    )
    return scores


def running_score(ranks: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One set's score just before and just after each of its genes, given their sorted ranks from 0."""
    rises = weights[ranks] / weights[ranks].sum()
    after = np.cumsum(rises) - (ranks - np.arange(len(ranks))) / (len(weights) - len(ranks))
    return after - rises, after


def signal_to_noise(values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from labellings × samples (True for a case) to each gene's (mean₁ − mean₀) / (SD₁ + SD₀).

    A group's SD is at least a fifth of the gene's overall SD. GSEA's floor, a fifth of the mean, would replace nearly
    every SD of log values. A gene with under two values in a group gets 0.
    """
    centres, seen = np.nanmean(values, axis=0, dtype=float), ~np.isnan(values)
    centred = np.where(seen, values - centres, 0)
    parts = [np.ones((len(values), 1)) if seen.all() else seen.astype(float), centred, centred**2]
    totals = [part.sum(axis=0) for part in parts]
    floors = 0.2 * np.sqrt(totals[2] / (totals[0] - 1))

    def moments(counts: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = sums / np.maximum(counts, 1)
        sds = np.sqrt(np.maximum(squares - sums * means, 0) / np.maximum(counts - 1, 1))
        return means, np.maximum(sds, np.where(counts < 2, np.inf, floors))

    def metric(cases: np.ndarray) -> np.ndarray:
        among = [cases.astype(float) @ part for part in parts]
        high, high_sds = moments(*among)
        low, low_sds = moments(*(total - part for total, part in zip(totals, among, strict=True)))
        return (high - low) / (high_sds + low_sds)

    return metric


def shuffled_labels(
    metric: Callable[[np.ndarray], np.ndarray], cases: np.ndarray, strata: np.ndarray, power: float
) -> Shuffler:
    """Relabelling keeps the correlation between genes. Only samples of one stratum, a pair or a batch, swap labels."""

    def shuffle(random: np.random.Generator, number: int) -> tuple[np.ndarray, np.ndarray]:
        values = metric(shuffled_within(cases, strata, number, random))
        orders = np.argsort(-values, axis=1)
        return orders, step_weights(np.take_along_axis(values, orders, axis=1), power)

    return shuffle


def null_scores(shuffle: Shuffler, by_gene: sparse.csr_array, permutations: int, seed: int) -> np.ndarray:
    """Permutations × sets. Each batch has its own seed, so the number of threads does not matter."""
    starts = range(0, permutations, _BATCH)

    def batch(start: int) -> np.ndarray:
        rankings = shuffle(np.random.default_rng([seed, 1 + start]), min(_BATCH, permutations - start))
        return enrichment_scores(*rankings, by_gene).astype(np.float32)

    with own_threads() as cores:
        return np.vstack(list(track(in_background(batch, starts, cores), "Permuting", len(starts))))


def shuffled_genes(weights: np.ndarray) -> Shuffler:
    """The null for a ranked list: the same values, on other genes."""

    def shuffle(random: np.random.Generator, number: int) -> tuple[np.ndarray, np.ndarray]:
        orders = np.array([random.permutation(len(weights)) for _ in range(number)])
        return orders, np.broadcast_to(weights, orders.shape)

    return shuffle


def significance(scores: np.ndarray, null: np.ndarray) -> Significance:
    """Each score is normalised by, and tested against, the null scores of its own sign.

    The FDR pools the normalised scores of all sets and both signs: one FDR for each sign would let twice as many
    studies of noise find something. What was observed counts as a permutation, so neither p nor the FDR is ever zero.
    """
    nes, p, pooled = np.zeros(len(scores)), np.ones(len(scores)), []
    for sign in (1, -1):
        own, chance = np.flatnonzero(sign * scores > 0), np.maximum(sign * null, 0)
        counts = np.count_nonzero(chance, axis=0)
        means = chance.sum(axis=0, dtype=float) / np.maximum(counts, 1)
        means = np.where(counts > 0, means, np.abs(null).mean(axis=0))
        p[own] = (1 + np.sum(chance[:, own] >= np.abs(scores[own]) * _ROUNDING, axis=0)) / (1 + counts[own])
        nes[own] = scores[own] / means[own]
        pooled.append((chance / means.astype(np.float32))[chance > 0])
    among_all = empirical_p((np.abs(nes) * _ROUNDING).astype(np.float32), np.concatenate(pooled))
    return Significance(nes, p, benjamini_hochberg(among_all))
