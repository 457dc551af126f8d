"""The genes that many data sets move in one direction, and how many chance would give."""

import numpy as np
import pandas as pd

from unplait.notes import note


def expected_sharing(calls: np.ndarray, cohorts: np.ndarray) -> np.ndarray:
    """For n = 0, 1...: the mean number of genes called in at least n data sets, over all permutations of the genes.

    `calls` is genes × data sets: 1, 0, or NaN if not measured. Each data set keeps its number of calls. Those of one
    cohort share samples, so they are permuted together, among the genes that the same ones of them measured.
    """
    chances = np.zeros((len(calls), calls.shape[1] + 1))
    chances[:, 0] = 1
    for cohort in np.unique(cohorts):
        own = calls[:, cohorts == cohort]
        counts, patterns = (
            np.nansum(own, axis=1).astype(int),
            pd.DataFrame(np.isnan(own)).groupby(list(range(own.shape[1]))).ngroup().to_numpy(),
        )
        steps = np.zeros((patterns.max() + 1, own.shape[1] + 1))
        np.add.at(steps, (patterns, counts), 1)
        steps = (steps / steps.sum(axis=1, keepdims=True))[patterns]
        before, chances = chances, chances * steps[:, :1]
        for added in range(1, steps.shape[1]):
            chances[:, added:] += before[:, :-added] * steps[:, added, None]
    return np.cumsum(chances.sum(axis=0)[::-1])[::-1]


def common_response(
    effects: pd.DataFrame, differs: pd.DataFrame, cohorts: np.ndarray, fdr: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From genes × the cluster's data sets: each gene's counts and verdict, and the FDR of each count."""
    measured = effects.notna()
    genes, levels = pd.DataFrame({"common": "", "measured": measured.sum(axis=1), "fdr": 1.0}), []
    for direction, moved in (("up", effects > 0), ("down", effects < 0)):
        calls = (moved & differs).astype(float).where(measured).to_numpy()
        counts = np.nansum(calls, axis=1).astype(int)
        observed = np.cumsum(np.bincount(counts, minlength=calls.shape[1] + 1)[::-1])[::-1]
        expected = expected_sharing(calls, cohorts)
        rates = np.minimum.accumulate(np.minimum(expected / np.maximum(observed, 1), 1))
        common = (rates[counts] < fdr) & (counts > calls.shape[1] / 2)
        genes[f"{direction}_in"], genes["fdr"] = counts, np.minimum(genes["fdr"], rates[counts])
        genes.loc[common, "common"] = direction
        if not common.any() and (most := int(np.sum(counts > calls.shape[1] / 2))):
            note(
                f"Called no gene commonly {direction}: {most:,} are {direction} in most of the cluster, but the best FDR is "
                f"{rates[counts.max()]:.2g}. More studies would lower it; --common-fdr accepts more."
            )
        level = {
            "at_least": range(len(rates)),
            "genes": observed,
            "by_chance": expected,
            "fdr": np.where(observed, rates, np.nan),
        }
        levels.append(pd.DataFrame({"direction": direction, **level})[1:])
    genes["mean_effect"] = effects.mean(axis=1)
    order = np.lexsort(
        (-genes["mean_effect"].abs(), -genes[["up_in", "down_in"]].max(axis=1), genes["common"] == "")
    )
    genes = genes.iloc[order][["common", "up_in", "down_in", "measured", "mean_effect", "fdr"]]
    return genes[genes["measured"] > 0], pd.concat(levels, ignore_index=True)
