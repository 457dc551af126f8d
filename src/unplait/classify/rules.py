"""A trained classifier of one disease: a member for each kind of feature, and how their scores combine."""

from dataclasses import dataclass

import numpy as np

from unplait.classify.learners import LEARNERS, Rule, Setting
from unplait.stats.arrays import completed, mean_of_seen

MIN_SHARE_MEASURED = 0.1


@dataclass(frozen=True)
class Member:
    kind: str
    learner: str
    setting: Setting
    columns: np.ndarray  # its features, among all those of its kind
    rule: Rule
    centre: np.ndarray  # the training samples' mean
    basis: np.ndarray  # their main patterns, features × patterns, in units of the noise about them
    slope: float  # from the learner's score to log odds
    offset: float
    inner_auc: float  # in the inner loop, at the best setting, and so too hopeful

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        """From all the features of its kind. NaN for a sample that has too few of the member's."""
        values = features[:, self.columns].astype(float)
        seen = ~np.isnan(values)
        # Absent features get what the others predict for them. Zeros would make every patient look healthier.
        filled = np.where(seen, values, self.centre + completed(values - self.centre, self.basis))
        scores = LEARNERS[self.learner].scores(self.rule, filled)
        enough = seen.sum(axis=1) >= max(MIN_SHARE_MEASURED * len(self.columns), min(3, len(self.columns)))
        return np.where(enough, self.slope * scores + self.offset, np.nan)


@dataclass(frozen=True)
class Blend:
    """The weighted mean of the members' log odds, or the paper's product of their probabilities."""

    members: tuple[Member, ...]
    weights: tuple[float, ...]
    product: bool = False

    def log_odds(self, features: dict[str, np.ndarray]) -> np.ndarray:
        return self.combine(np.array([member.log_odds(features[member.kind]) for member in self.members]))

    def combine(self, parts: np.ndarray) -> np.ndarray:
        """Of the members' log odds. In a mean, the others stand in for a member that cannot score a sample."""
        if self.product:
            with np.errstate(invalid="ignore"):
                logs = np.minimum(-np.logaddexp(0, -parts).sum(axis=0), -1e-300)
            return logs - np.log(-np.expm1(logs))
        return mean_of_seen(parts, np.array(self.weights)[:, None], axis=0)


def probability(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(log_odds, -700, 700)))
