"""Fisher's exact test of a table with two columns."""

import numpy as np
from scipy.special import gammaln

_MOST_TABLES = 200_000


def fisher_p(inside: np.ndarray, totals: np.ndarray) -> float:
    """Two-sided: the chance of a table no more likely than this, in which `inside` of each row's total are chosen.

    It is exact where the tables can be listed, and otherwise comes from 200,000 random ones.
    """

    def log_ways(tables: np.ndarray) -> np.ndarray:
        return -np.sum(gammaln(tables + 1) + gammaln(totals - tables + 1), axis=-1)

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
