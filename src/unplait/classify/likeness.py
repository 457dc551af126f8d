"""Whether a sample looks like the class that it would be called.

A classifier only ranks the classes that it knows, and most acute illness raises the same genes, so an unseen disease
is called one of them. It differs in the proportions among those genes, which change little from study to study.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from unplait.classify.pool import CONTROL, MEASURED_IN_CASES, Pool
from unplait.stats import Z_95
from unplait.stats.arrays import mean_of_seen, row_correlations

_GENES = 200


@dataclass(frozen=True)
class Profile:
    """Of one disease."""

    means: np.ndarray  # its patients' mean z-score for each gene; NaN where too few of them have it
    typical: float  # the median correlation with it, of patients who were left out of the means

    def rejects(self, scores: np.ndarray) -> np.ndarray:
        """The samples with under half of the typical correlation, and further below it than chance explains."""
        correlations, genes = _correlations(scores, self.means)
        chance = Z_95 / np.sqrt(np.maximum(genes, 1))
        return np.asarray(correlations < np.minimum(self.typical / 2, self.typical - chance))


@dataclass(frozen=True)
class Likeness:
    profiles: dict[str, Profile]  # by disease
    control_limit: float  # the largest mean squared z-score that passes for a control's

    def unlike(self, scores: np.ndarray, probabilities: pd.DataFrame) -> pd.Series:
        """From samples × genes of z-scores. Missing for a sample that has no probability."""
        table = probabilities.fillna(0).to_numpy()
        rejected = np.column_stack([self.profiles[name].rejects(scores) for name in probabilities])
        rejected |= probabilities.isna().to_numpy()
        not_the_likeliest = rejected[np.arange(len(table)), table.argmax(axis=1)]
        not_any = rejected.all(axis=1) & (mean_of_seen(scores**2) > self.control_limit)
        marks = np.where(table.max(axis=1) > 0.5, not_the_likeliest, not_any)
        return pd.Series(marks, probabilities.index, "boolean").where(probabilities.notna().any(axis=1))


def learn_likeness(scores: np.ndarray, pool: Pool, diseases: dict[str, int], seed: int) -> Likeness:
    """`scores` are the z-scores of the pool's samples, in which no control had a say in its own."""
    sizes = mean_of_seen(scores[pool.labels == CONTROL] ** 2)
    return Likeness(
        {name: _profile(scores, pool, disease, seed) for name, disease in diseases.items()},
        # The controls of a new study, or of a smaller reference, may spread more than these few did.
        float(max(2 * np.nanmedian(sizes), np.nanquantile(sizes, 0.95))),
    )


def _profile(scores: np.ndarray, pool: Pool, disease: int, seed: int) -> Profile:
    def means(rows: np.ndarray) -> np.ndarray:
        values, weights = scores[rows], pool.weights(disease, rows)[rows]
        common = weights @ ~np.isnan(values) >= MEASURED_IN_CASES * weights.sum()
        return np.where(common, mean_of_seen(values, weights[:, None], axis=0), np.nan).astype(np.float32)

    cases = pool.labels == disease
    folds = pool.inner_folds(disease, cases, np.random.default_rng(seed))
    left_out = [
        _correlations(scores[folds == fold], means(cases & (folds != fold)))[0]
        for fold in np.unique(folds[cases])
    ]
    return Profile(means(cases), float(np.median(np.nan_to_num(np.concatenate(left_out)))))


def _correlations(scores: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's with the means, and the number of genes: those that the disease moves most, of those it has.

    Genes that fall are turned over, or any illness would correlate well by its rises and falls alone.
    """
    order = np.argsort(-np.abs(means), kind="stable")[: np.sum(~np.isnan(means))]
    own, expected = np.full((2, len(scores), _GENES), np.nan)
    for row, values in enumerate(scores):
        genes = order[~np.isnan(values[order])][:_GENES]
        own[row, : len(genes)] = values[genes] * np.sign(means[genes])
        expected[row, : len(genes)] = np.abs(means[genes])
    return row_correlations(own, expected), np.sum(~np.isnan(own), axis=1)
