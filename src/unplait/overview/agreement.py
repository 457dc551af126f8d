"""Which LVs, gates and cell types are the same signal."""

from collections.abc import Mapping
from itertools import combinations

import pandas as pd

from unplait.core.features import Features

LEAST_CORRELATION = 0.7
# A strong disease moves everything at once, so features must also have genes in common.
LEAST_OVERLAP, FEWEST_SHARED = 0.2, 2
_PAIR = ["lens", "feature", "other_lens", "other_feature"]


def correlations(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """Spearman's, over the samples that both have whole."""
    left, right = (
        left.dropna(axis=1, how="all")
        .dropna()
        .align(right.dropna(axis=1, how="all").dropna(), join="inner", axis=0)
    )
    first, second = ((ranks - ranks.mean()) / ranks.std(ddof=0) for ranks in (left.rank(), right.rank()))
    return first.T @ second / len(first)


def pair_features(lenses: Mapping[str, Features]) -> pd.DataFrame:
    """Every pair of features from two lenses, with their correlation and the genes that they share."""
    rows = []
    for (name, lens), (other_name, other) in combinations(lenses.items(), 2):
        theirs = {feature: set(genes) for feature, genes in other.genes.items()}
        for feature, row in correlations(lens.values, other.values).iterrows():
            own = set(lens.genes.get(feature, ()))
            for partner, r in row.dropna().items():
                genes = theirs.get(partner, set())
                shared = len(own & genes)
                overlap = shared / max(1, min(len(own), len(genes)))
                rows.append((name, feature, other_name, partner, r, shared, overlap))
    pairs = pd.DataFrame(rows, columns=[*_PAIR, "correlation", "shared_genes", "overlap"])
    same = (
        (pairs["correlation"] >= LEAST_CORRELATION)
        & (pairs["overlap"] >= LEAST_OVERLAP)
        & (pairs["shared_genes"] >= FEWEST_SHARED)
    )
    return pairs.assign(same=same).sort_values(["same", "correlation"], ascending=False, ignore_index=True)


def group_signals(pairs: pd.DataFrame) -> pd.DataFrame:
    """Join the same pairs, strongest first, into signals with one feature of a lens at most. Signal 1 has the most."""
    groups: dict[tuple[str, str], dict[tuple[str, str], float]] = {}
    for pair in pairs[pairs["same"]].itertuples():
        ends = (pair.lens, pair.feature), (pair.other_lens, pair.other_feature)
        left, right = (groups.get(end, {end: pair.correlation}) for end in ends)
        # Or a gate of lymphocytes would chain B and T cells into one signal.
        if {lens for lens, _ in left}.isdisjoint(lens for lens, _ in right):
            joined = dict.fromkeys(sorted([*left, *right]), pair.correlation)
            groups |= dict.fromkeys(joined, joined)
    signals = sorted({tuple(group): group for group in groups.values()}.values(), key=len, reverse=True)
    rows = [(number, *member, r) for number, group in enumerate(signals, 1) for member, r in group.items()]
    return pd.DataFrame(rows, columns=["signal", "lens", "feature", "correlation"])
