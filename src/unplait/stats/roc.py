"""AUCs from placement values, with intervals that allow for several samples from one person."""

import numpy as np

from unplait.stats import Z_95


def placements(scores: np.ndarray, others: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each score, the weight of the `others` below it. Ties count half."""
    order = np.argsort(others)
    ordered, below = others[order], np.append(0, np.cumsum(weights[order]))
    return (
        np.asarray(below[ordered.searchsorted(scores, "left")] + below[ordered.searchsorted(scores, "right")])
        / 2
    )


def influence_variance(influences: np.ndarray, people: np.ndarray) -> float:
    """DeLong's variance, from each sample's pull on the AUC. One person's samples pull together."""
    return float(np.sum(np.bincount(people, influences) ** 2))


def interval(auc: float, variance: float, most_trials: float) -> tuple[float, float]:
    """95%, by Wilson's formula. `most_trials` bounds the information, which at an AUC of 1 would seem endless."""
    trials = min(auc * (1 - auc) / variance, most_trials) if variance > 0 and 0 < auc < 1 else most_trials
    centre = auc + Z_95**2 / (2 * trials)
    half = Z_95 * np.sqrt(max(auc * (1 - auc), 0) / trials + Z_95**2 / (4 * trials**2))
    low, high = np.clip((centre + np.array([-half, half])) / (1 + Z_95**2 / trials), 0, 1)
    return float(low), float(high)
