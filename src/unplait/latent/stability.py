"""Whether an LV comes back in other samples: refits on pairs of halves that share no sample."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from unplait.latent.gram import Gram
from unplait.latent.procedure import Procedure
from unplait.latent.rank import independent
from unplait.latent.settings import Settings
from unplait.progress import track
from unplait.threads import own_threads

_MOST_AT_ONCE = 4  # each holds its own copy of half of the data


@dataclass(frozen=True)
class Refits:
    scores: np.ndarray  # samples × genes
    batches: np.ndarray  # a code for each sample
    units: np.ndarray  # a code from 0 up for each sample; those of one unit stay together
    membership: sparse.csc_array
    penalty_weights: np.ndarray
    settings: Settings

    def judge(self, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each LV's stability, and its consensus loadings.

        The stability is the mean correlation between its counterparts in the two halves. Against the LV itself a
        counterpart would do too well, since the two were fitted to some of the same noise.
        """
        splits = -(-self.settings.refits // 2)
        target, sizes = _unit_columns(loadings), np.linalg.norm(loadings, axis=0)
        stability, consensus = np.zeros(len(sizes)), loadings.copy()

        def pair(random: np.random.Generator) -> list[np.ndarray]:
            first = (random.permutation(self.units.max() + 1) % 2 == 0)[self.units]
            return [_matched(self._refit(rows, len(sizes), random), target) for rows in (first, ~first)]

        with own_threads() as cores, ThreadPoolExecutor(min(cores, _MOST_AT_ONCE)) as pool:
            randoms = np.random.default_rng([self.settings.seed, 1]).spawn(splits)
            for halves in track(pool.map(pair, randoms), "Refitting on halves", splits):
                units = [_unit_columns(half) for half in halves]
                stability += np.einsum("ij,ij->j", *units) / splits
                for half, unit in zip(halves, units, strict=True):
                    # A half that lacks the LV still has some nearest one, which should count for little.
                    likeness = np.maximum(np.einsum("ij,ij->j", unit, target), 0) ** 2
                    consensus += half * (likeness * sizes / np.maximum(np.linalg.norm(half, axis=0), 1e-20))
        consensus *= sizes / np.maximum(np.linalg.norm(consensus, axis=0), 1e-20)
        return np.clip(stability, 0, 1), consensus

    def _refit(self, rows: np.ndarray, k: int, random: np.random.Generator) -> np.ndarray:
        """From a start of its own, with as many of the k LVs as these samples allow."""
        scores, batches = self.scores[rows], self.batches[rows]
        # Centred as a whole, the two halves would have opposite means, and so a direction in common.
        for batch in (present := np.unique(batches)):
            scores[batches == batch] -= scores[batches == batch].mean(axis=0)
        if len(scores) == len(present) or not scores.any():
            return np.empty((scores.shape[1], 0), np.float32)
        gram = Gram.of(scores)
        values, vectors = gram.components(min(k, len(scores) - len(present)))
        k = independent(values)
        settings = replace(self.settings, holdout=0, lambda1=None, lambda2=None)
        procedure = Procedure(gram, self.membership, self.penalty_weights, settings, random)
        state = procedure.start(values[:k], vectors[:, :k], random)
        list(procedure.run(state))
        return state.loadings


def _unit_columns(loadings: np.ndarray) -> np.ndarray:
    centred = loadings - loadings.mean(axis=0)
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-20)


def _matched(loadings: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The columns paired one to one with those of the target, and zeros where none is left."""
    wanted, found = linear_sum_assignment(target.T @ _unit_columns(loadings), maximize=True)
    matched = np.zeros_like(target)
    matched[:, wanted] = loadings[:, found]
    return matched
