"""Whether an LV really follows the gene sets that it uses."""

import numpy as np
import pandas as pd
from scipy import sparse

from unplait.genes.sets import Membership
from unplait.latent.algebra import ridge_inverse
from unplait.latent.gram import Gram
from unplait.latent.solver import State
from unplait.stats.auc import auc_and_p, auc_test, rank_sum
from unplait.stats.fdr import benjamini_hochberg

_FOLDS = 5
_MOST_TESTS = 3
_MOST_HIDDEN = 0.6


def hide_genes(genes: int, share: float, random: np.random.Generator) -> np.ndarray:
    """A gene is hidden from all sets at once. Hidden from one set only, it would still be pulled up by the others."""
    return random.permutation(genes) < round(genes * share)


def associations(
    loadings: np.ndarray, weights: pd.DataFrame, prior: Membership, tested: np.ndarray
) -> pd.DataFrame:
    """For each set that an LV uses: do its tested members outrank the tested genes in none of the LV's sets?

    Both sides are hidden genes. Visible genes would not do as the background, since the sets were chosen on them.
    """
    prior, loadings = prior.subset(genes=np.flatnonzero(tested)), loadings[tested]
    rows = []
    for lv, (key, column) in enumerate(zip(weights.columns, weights.to_numpy().T, strict=True)):
        used = np.flatnonzero(column > 0)
        outside = np.ones(len(loadings), bool)
        for gene_set in used:
            outside[prior.members(gene_set)] = False
        background = np.sort(loadings[outside, lv])
        for gene_set in used[np.argsort(-column[used])]:
            members = loadings[prior.members(gene_set), lv]
            rows.append(
                (key, prior.sets[gene_set], column[gene_set], *auc_test(members, background), len(members))
            )
    table = pd.DataFrame(rows, columns=["lv", "gene_set", "weight", "auc", "p", "genes_tested"])
    table = table.astype({"weight": float, "auc": float, "p": float, "genes_tested": int})
    table.insert(5, "fdr", benjamini_hochberg(table["p"].to_numpy()))
    return table


def number_of_tests(share: float) -> int:
    return min(_MOST_TESTS, int(_MOST_HIDDEN / share + 1e-9)) if share else 0


def folds_of(genes: int, share: float, random: np.random.Generator) -> np.ndarray:
    """For each gene, the test after which its sets are revealed, from 1 up; or 0 if they are known from the start."""
    size = round(genes * share)
    if not size:
        return np.zeros(genes, int)
    folds = 1 + random.permutation(genes) // size
    return np.where(folds <= number_of_tests(share), folds, 0)


def tests_on(fold: np.ndarray, membership: sparse.csc_array, state: State) -> np.ndarray:
    """Rank tests on some hidden genes, of each LV with each set that it uses now or used at an earlier test.

    A row has the LV, the set, its members in the fold, their wins over the background, the pairs, and the variance.
    """
    # Before shrinkage the loadings have no ties, which would skew the test.
    loadings, membership, pairs = state.unshrunk[fold], membership[fold], state.weights > 0
    pairs[tuple(state.tests[:, :2].T.astype(int))] = True
    rows = []
    for lv in np.flatnonzero(pairs.any(axis=1)):
        members = {
            gene_set: membership.indices[membership.indptr[gene_set] : membership.indptr[gene_set + 1]]
            for gene_set in np.flatnonzero(pairs[lv])
        }
        background = np.sort(np.delete(loadings[:, lv], np.concatenate(list(members.values()))))
        for gene_set, genes in members.items():
            rows.append((lv, gene_set, len(genes), *rank_sum(loadings[genes, lv], background)))
    return np.array(rows, float).reshape(-1, 6)


def pooled_associations(tests: np.ndarray, weights: pd.DataFrame) -> pd.DataFrame:
    """One test for each set that an LV ends with, from its tests on all the folds.

    Each fold is new to the fit when it is tested, so the folds add as independent evidence. The FDR also counts the
    pairs that the fit later dropped, since it dropped them after seeing their folds.
    """
    columns = ["lv", "gene_set", "genes_tested", "wins", "pairs", "variance"]
    pooled = (
        pd.DataFrame(tests, columns=columns).astype({"lv": int, "gene_set": int}).groupby(columns[:2]).sum()
    )
    results = [auc_and_p(*row) for row in pooled[columns[3:]].to_numpy()]
    pooled["auc"], pooled["p"] = np.reshape(results, (-1, 2)).T
    pooled["fdr"] = benjamini_hochberg(pooled["p"].to_numpy())
    lvs, sets = np.nonzero(weights.to_numpy().T)
    kept = pooled.reindex(pd.MultiIndex.from_arrays([lvs, sets]))
    table = pd.DataFrame(
        {
            "lv": weights.columns[lvs],
            "gene_set": weights.index[sets],
            "weight": weights.to_numpy()[sets, lvs],
            **{name: kept[name].to_numpy() for name in ("auc", "p", "fdr")},
            "genes_tested": kept["genes_tested"].fillna(0).to_numpy(int),
        }
    )
    return table.iloc[np.lexsort((-table["weight"], lvs))].reset_index(drop=True)


def predicted_loadings(gram: Gram, state: State, random: np.random.Generator) -> np.ndarray:
    """The preprint's pseudo cross-validation: each gene's loadings from activities that the other genes gave."""
    folds = random.permutation(len(state.loadings)) % _FOLDS
    predicted = np.empty_like(state.loadings)
    for fold in range(_FOLDS):
        kept = state.loadings * (folds != fold)[:, None]
        projector = kept @ ridge_inverse(kept.T @ kept, state.lambda2)
        product, overlap = gram.times(projector)
        predicted[folds == fold] = product[folds == fold] @ ridge_inverse(overlap, state.lambda1)
    return predicted
