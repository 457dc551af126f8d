"""How alike the data sets' profiles are, and which form a tight cluster."""

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from unplait.stats.arrays import unit_rows

FEWEST_GENES = 20


def informative_genes(p: pd.DataFrame, top: int) -> pd.Index:
    """Of genes × data sets: those among the best of any, and measured in more than half."""
    best = set().union(*(own.nsmallest(top).dropna().index for _, own in p.items()))
    return p.index[p.index.isin(best) & (p.notna().mean(axis=1) > 0.5)]


def spearman(profiles: pd.DataFrame) -> pd.DataFrame:
    """Between columns, each pair on the genes that both measured."""
    return profiles.corr("spearman", min_periods=FEWEST_GENES)


def tree_of(correlations: np.ndarray) -> np.ndarray:
    """Complete linkage on 1 − r. A correlation that is not known counts as 0."""
    distances = np.maximum(1 - np.nan_to_num(correlations), 0)
    return hierarchy.linkage(distances[np.triu_indices(len(distances), 1)], "complete")


def in_tree_order(correlations: pd.DataFrame) -> tuple[pd.Index, np.ndarray]:
    """The leaves from left to right, and the tree with its leaves numbered in that order."""
    tree = tree_of(correlations.to_numpy())
    leaves = hierarchy.leaves_list(tree)
    numbers = np.append(np.argsort(leaves), np.arange(len(leaves), 2 * len(leaves)))
    tree[:, :2] = numbers[tree[:, :2].astype(int)]
    return correlations.index[leaves], tree


def leaf_order(correlations: pd.DataFrame) -> pd.Index:
    return correlations.index if len(correlations) < 3 else in_tree_order(correlations)[0]


def alike_together(table: pd.DataFrame, *, centred: bool = True) -> pd.Index:
    """The rows in the order of a clustering on Pearson's correlation, for a heat map. A gap counts as 0.

    Without centring, rows that are high throughout stay apart from those that are low.
    """
    values = unit_rows(table.fillna(0).to_numpy(float), centred=centred)
    return leaf_order(pd.DataFrame(values @ values.T, table.index))


def tight_cluster(
    correlations: np.ndarray, cohorts: np.ndarray, differs: np.ndarray, least: float
) -> np.ndarray:
    """A mask of the branch with the most cohorts in which some gene differs, and in which every pair reaches `least`.

    Data sets that share their controls correlate for that reason alone. So do those with no effect at all, since
    chance too moves the cells. Hence it takes two such cohorts.
    """
    branches = hierarchy.fcluster(tree_of(correlations), 1 - least, "distance")

    def merit(members: np.ndarray) -> tuple[int, int, float]:
        return (
            len(set(cohorts[members & differs])),
            members.sum(),
            np.nan_to_num(correlations[members][:, members]).mean(),
        )

    best = max((branches == branch for branch in np.unique(branches)), key=merit)
    return best & (merit(best)[0] > 1)


def mean_between(correlations: pd.DataFrame, cohorts: pd.Series) -> float:
    """The mean over the pairs of these data sets that share no one."""
    numbers = cohorts.to_numpy()
    pairs = correlations.reindex(index=cohorts.index, columns=cohorts.index).to_numpy()[
        numbers[:, None] != numbers
    ]
    return float(pd.Series(pairs, dtype=float).mean())
