"""How well scores separate two groups."""

import math

import numpy as np
from scipy import sparse


def auc_test(members: np.ndarray, others: np.ndarray) -> tuple[float, float]:
    """The AUC, and the one-sided Wilcoxon p that members score higher (normal, corrected for ties and continuity).

    `others` must be sorted, since it usually serves many tests.
    """
    return auc_and_p(*rank_sum(members, others))


def rank_sum(members: np.ndarray, others: np.ndarray) -> tuple[float, float, float]:
    """The pairs that members win, all the pairs, and the wins' variance by chance. Those of independent tests add."""
    pairs, total = len(members) * len(others), len(members) + len(others)
    if not pairs:
        return 0.0, 0.0, 0.0
    wins = (others.searchsorted(members, "left").sum() + others.searchsorted(members, "right").sum()) / 2
    ties = np.unique(np.concatenate([members, others]), return_counts=True)[1].astype(float)
    return wins, pairs, pairs / 12 * (total + 1 - np.sum(ties**3 - ties) / (total * (total - 1)))


def auc_and_p(wins: float, pairs: float, variance: float) -> tuple[float, float]:
    if not pairs:
        return math.nan, math.nan
    p = math.erfc((wins - pairs / 2 - 0.5) / math.sqrt(2 * variance)) / 2 if variance > 0 else 1.0
    return float(wins / pairs), p


def auc_matrix(scores: np.ndarray, membership: sparse.csc_array) -> tuple[np.ndarray, np.ndarray]:
    """The same test for every set against the genes outside it, on every column of scores: sets × columns."""
    from scipy.special import ndtr
    from scipy.stats import rankdata

    ranks = rankdata(scores, axis=0)
    sizes = np.diff(membership.indptr)[:, None].astype(float)
    pairs = sizes * (len(scores) - sizes)
    wins = membership.T.astype(float) @ ranks - sizes * (sizes + 1) / 2
    errors = np.sqrt(pairs / len(scores) * ranks.var(axis=0, ddof=1))
    return wins / pairs, np.where(
        errors > 0, ndtr(-(wins - pairs / 2 - 0.5) / np.maximum(errors, 1e-300)), 1.0
    )
