"""The classifiers of several diseases, with what they need to read a new study."""

from dataclasses import dataclass

import pandas as pd

from unplait.classify.features import Recipe
from unplait.classify.likeness import Likeness
from unplait.classify.rules import Blend
from unplait.classify.settings import GENE_KINDS


@dataclass(frozen=True)
class Classifier:
    recipe: Recipe
    blends: dict[str, Blend]  # by disease
    diseases: pd.DataFrame  # by disease: cases, studies, status, auc_controls, auc_other_diseases
    features: pd.DataFrame  # disease, features, feature, importance, share_of_runs
    control: str  # the commonest label of controls
    likeness: Likeness | None  # None in a file of version 1

    def with_status(self, status: str) -> list[str]:
        return list(self.diseases.index[self.diseases["status"] == status])

    def members(self) -> pd.DataFrame:
        """A row for each disease and kind of feature."""
        return pd.DataFrame(
            {
                "disease": disease,
                "features": member.kind,
                "weight": round(weight, 4),
                "learner": member.learner,
                "top": len(member.columns),
                **member.setting,
                "inner_auc": round(member.inner_auc, 4),
            }
            for disease, blend in self.blends.items()
            for member, weight in zip(blend.members, blend.weights, strict=True)
        )

    def gene_sets(self) -> dict[str, list[str]]:
        """The genes chosen in more than half of the runs, the steadiest first. Members count by their weights."""
        sets = {}
        for disease, blend in self.blends.items():
            pairs = zip(blend.members, blend.weights, strict=True)
            weights = pd.Series(
                {member.kind: weight for member, weight in pairs if member.kind in GENE_KINDS}, dtype=float
            )
            own = self.features[
                (self.features["disease"] == disease) & self.features["features"].isin(weights.index)
            ]
            votes = own["share_of_runs"] * (weights / weights.sum()).reindex(own["features"]).to_numpy()
            shares = (
                votes.groupby(own["feature"], sort=False)
                .sum()
                .round(9)
                .sort_values(ascending=False, kind="stable")
            )
            if genes := list(shares.index[shares > 0.5]):
                sets[disease] = genes
        return sets
