"""Fisher's exact test: one-sided for many overlaps at once, and two-sided for a table with two columns."""

import math
from functools import lru_cache

import numpy as np

_TERMS_AT_ONCE = 2_000_000
_MOST_TABLES = 200_000


@lru_cache(maxsize=4)
def _log_factorials(largest: int) -> np.ndarray:
    return np.array([math.lgamma(number + 1) for number in range(largest + 1)])


def overlap_p(overlaps: np.ndarray, set_sizes: np.ndarray, drawn: int, total: int) -> np.ndarray:
    """The chance that `drawn` of `total` items hold at least each overlap with a set: Fisher's one-sided p.

    Thousands of sets have only hundreds of sizes, so each size's tail is summed once, from its far end.
    """
    logs = _log_factorials(total)
    p = np.ones(len(overlaps))
    wanted = np.flatnonzero(overlaps > 0)
    sizes, rows = np.unique(set_sizes[wanted], return_inverse=True)
    # Sizes are sorted, so a small block of them needs few terms.
    step = max(1, min(64, _TERMS_AT_ONCE // (drawn + 1)))
    for start in range(0, len(sizes), step):
        size = sizes[start : start + step, None]
        shared = np.arange(min(drawn, size[-1, 0]) + 1)
        only_set, neither = size - shared, total - size - drawn + shared
        margins = logs[size] + logs[total - size] + logs[drawn] + logs[total - drawn] - logs[total]
        cells = logs[shared] + logs[drawn - shared] + logs[np.abs(only_set)] + logs.take(neither, mode="clip")
        terms = np.exp(np.where((only_set >= 0) & (neither >= 0), margins - cells, -np.inf))
        tails = np.cumsum(terms[:, ::-1], axis=1)[:, ::-1]
        here = (rows >= start) & (rows < start + step)
        p[wanted[here]] = tails[rows[here] - start, overlaps[wanted[here]]]
    return np.minimum(p, 1.0)


def fisher_p(inside: np.ndarray, totals: np.ndarray) -> float:
    """Two-sided: the chance of a table no more likely than this, in which `inside` of each row's total are chosen.

    It is exact where the tables can be listed, and otherwise comes from 200,000 random ones.
    """

    factorials = _log_factorials(int(totals.max()))

    def log_ways(tables: np.ndarray) -> np.ndarray:
        return -np.sum(factorials[tables] + factorials[totals - tables], axis=-1)

    bound = log_ways(inside) + 1e-7
    if np.prod(totals[:-1] + 1.0) > _MOST_TABLES:
        drawn = np.random.default_rng(0).multivariate_hypergeometric(totals, inside.sum(), _MOST_TABLES)
        return float((np.sum(log_ways(drawn) <= bound) + 1) / (_MOST_TABLES + 1))
    free = np.indices(totals[:-1] + 1).reshape(len(totals) - 1, -1).T
    tables = np.column_stack([free, inside.sum() - free.sum(axis=1)])
    logs = log_ways(tables[(tables[:, -1] >= 0) & (tables[:, -1] <= totals[-1])])
    weights = np.exp(logs - logs.max())
    return float(weights[logs <= bound].sum() / weights.sum())


def odds_ratio(inside: np.ndarray, totals: np.ndarray) -> float:
    """Of the first row against the second: infinite where a cell that divides is empty."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.float64(inside[0] * (totals[1] - inside[1])) / (inside[1] * (totals[0] - inside[0])))
