"""Gate means, ordered for a heat map."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.errors import require
from unplait.genemap.model import GeneMap
from unplait.genemap.profiles import unit_profiles

_MOST_SAMPLES, _MOST_GATES = 400, 60


class Clustered(NamedTuple):
    scores: pd.DataFrame  # samples × gates, each in the order of its tree's leaves
    gate_tree: np.ndarray | None
    sample_tree: np.ndarray | None


def clustered_means(gene_map: GeneMap) -> Clustered:
    """Z-scores of the gate means, by average linkage on Euclidean distance. Of very many samples, an even spread."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    means = gene_map.with_gates(gene_map.gates[:_MOST_GATES]).gate_means().dropna(how="all")
    require(means.shape[1], "the map has no gates, so there are no means to draw.")
    means = means.iloc[np.linspace(0, len(means) - 1, min(len(means), _MOST_SAMPLES)).astype(int)]
    scores = unit_profiles(means.to_numpy()[None]).T * np.sqrt(len(means) - 1)
    trees = [linkage(rows, "average") if len(rows) > 1 else None for rows in (scores.T, scores)]
    gates, samples = ([0] if tree is None else leaves_list(tree) for tree in trees)
    return Clustered(pd.DataFrame(scores, means.index, means.columns).iloc[samples, gates], *trees)
