"""How well a score or a split foretells survival. Patients are in order of time."""

import math
from typing import NamedTuple

import numpy as np

from unplait.compiled import kernel
from unplait.stats import Z_95
from unplait.survival.cox import Outcome


class Curve(NamedTuple):
    times: np.ndarray  # each distinct time
    at_risk: np.ndarray
    events: np.ndarray
    censored: np.ndarray
    survival: np.ndarray
    low: np.ndarray  # the 95% interval, from Greenwood's variance on the log-log scale
    high: np.ndarray


def _by_time(times: np.ndarray, *marks: np.ndarray) -> list[np.ndarray]:
    """The position at which each distinct time starts, and the number of each kind of mark at it."""
    starts = np.flatnonzero(np.append(True, times[1:] != times[:-1]))
    return [starts, *(np.add.reduceat(mark.astype(np.int64), starts) for mark in marks)]


def kaplan_meier(outcome: Outcome) -> Curve:
    starts, deaths, censored = _by_time(outcome.times, outcome.events, ~outcome.events)
    at_risk = len(outcome.times) - starts
    survival = np.cumprod(1 - deaths / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(np.cumsum(deaths / (at_risk * (at_risk - deaths)))) / np.abs(np.log(survival))
        low, high = (survival ** np.exp(sign * Z_95 * error) for sign in (1, -1))
    return Curve(outcome.times[starts], at_risk, deaths, censored, survival, low, high)


def log_rank_z(outcome: Outcome, high: np.ndarray) -> float:
    """Positive where the high group has more events than expected. Its square is the log-rank χ²."""
    starts, deaths, leaving = _by_time(outcome.times, outcome.events, high)
    at_risk = len(high) - starts
    share = np.cumsum(leaving[::-1])[::-1] / at_risk
    variance = np.sum(deaths * share * (1 - share) * (at_risk - deaths) / np.maximum(at_risk - 1, 1))
    excess = np.count_nonzero(outcome.events & high) - deaths @ share
    return float(excess / math.sqrt(variance)) if variance > 0 else 0.0


@kernel
def _tally(ranks: np.ndarray, steps: np.ndarray, asks: np.ndarray, enters: np.ndarray) -> np.ndarray:
    """For each patient who asks: how many entered at earlier steps, and by how many the lower ranks outnumber the higher."""
    size = len(ranks)
    tree, counts = np.zeros(size + 2), np.zeros((2, size))  # a Fenwick tree over the ranks
    entered, waiting = 0.0, 0
    for i in range(size):
        while steps[waiting] < steps[i]:
            node = ranks[waiting] + 1
            while enters[waiting] and node < len(tree):
                tree[node] += 1
                node += node & -node
            entered, waiting = entered + enters[waiting], waiting + 1
        if asks[i]:
            counts[0, i], counts[1, i] = entered, -entered
            for node in range(ranks[i], ranks[i] + 2):  # the ranks below, and then those up to its own
                while node > 0:
                    counts[1, i] += tree[node]
                    node -= node & -node
    return counts


def concordance(
    outcome: Outcome, scores: np.ndarray, strata: np.ndarray | None = None
) -> tuple[float, float]:
    """Harrell's C and its standard error, as R's survival package has them. Pairs are made within each stratum.

    C is the share of comparable pairs in which the patient with the higher score had the event first.
    """
    pairs, margins = np.zeros((2, len(scores)))
    everyone = np.arange(len(scores))
    for rows in (
        [everyone] if strata is None else (everyone[strata == each] for each in range(strata.max() + 1))
    ):
        # One who is censored at the time of an event outlived it.
        rows = rows[np.lexsort((~outcome.events[rows], outcome.times[rows]))]
        times, events = outcome.of(rows)
        steps = np.cumsum(np.append(True, (times[1:] != times[:-1]) | (events[1:] != events[:-1])))
        ranks, all_of_them = np.sort(scores[rows]).searchsorted(scores[rows]), np.ones(len(rows), bool)
        as_later = _tally(ranks, steps, all_of_them, events)
        as_earlier = _tally(ranks[::-1].copy(), -steps[::-1], events[::-1].copy(), all_of_them)[:, ::-1]
        pairs[rows], margins[rows] = as_earlier[0] + as_later[0], as_earlier[1] - as_later[1]
    if not (total := pairs.sum()):
        return math.nan, math.nan
    balance = margins.sum() / total
    return float(1 + balance) / 2, float(np.linalg.norm(margins - balance * pairs) / total)
