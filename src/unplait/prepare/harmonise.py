"""Make samples and studies comparable. Everything here takes samples × genes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unplait.core.batches import batch_rows
from unplait.core.moments import Moments

NEIGHBOURS = 10


def _resampled(ordered: np.ndarray, size: int) -> np.ndarray:
    return (
        ordered
        if len(ordered) == size
        else np.interp(np.linspace(0, 1, size), np.linspace(0, 1, len(ordered)), ordered)
    )


def mean_quantiles(values: np.ndarray) -> np.ndarray:
    """The mean of the samples' sorted values."""
    rows = (np.sort(row[~np.isnan(row)]) for row in values)
    return np.mean([_resampled(row, values.shape[1]) for row in rows if len(row)], axis=0)


def quantile_normalise(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Give every sample the target's distribution. Ties share the value at their mean rank."""
    result = np.full(values.shape, np.nan)
    for sample, row in enumerate(values):
        seen = ~np.isnan(row)
        _, which, ties = np.unique(row[seen], return_inverse=True, return_counts=True)
        places = (np.cumsum(ties) - (ties + 1) / 2) / max(seen.sum() - 1, 1)
        result[sample, seen] = np.interp(places, np.linspace(0, 1, len(target)), target)[which]
    return result


def rescale_within(values: np.ndarray, batches: pd.Series | None, how: str) -> np.ndarray:
    result = np.empty(values.shape)
    for rows in batch_rows(batches, len(values)).values():
        result[rows] = rescale(values[rows], how)
    return result


def rescale(values: np.ndarray, how: str) -> np.ndarray:
    """Each gene as z-scores, or from 0 to 1 ("unit"). A constant gene becomes 0."""
    moments = Moments.of(values)
    if how == "z":
        origins, spans = moments.means, moments.sds
    else:
        origins = np.fmin.reduce(values, axis=0)
        spans = np.fmax.reduce(values, axis=0) - origins
    return (values - origins) / np.where(np.isnan(moments.sds), np.inf, spans)


def impute(values: np.ndarray) -> np.ndarray:
    """Fill each gap from the 10 genes nearest to its own (Troyanskaya et al. 2001).

    Genes are compared as z-scores, so that neighbours share a pattern and not merely a level.
    """
    from sklearn.impute import KNNImputer

    moments = Moments.of(values)
    sds = np.nan_to_num(moments.sds, nan=1.0)
    imputer = KNNImputer(n_neighbors=NEIGHBOURS, keep_empty_features=True)
    filled = imputer.fit_transform(((values - moments.means) / sds).T).T
    return np.where(np.isnan(values), moments.means + filled * np.nan_to_num(moments.sds), values)


def combat(
    values: np.ndarray, batches: Sequence[np.ndarray | slice], covariates: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Parametric ComBat (Johnson et al. 2007). The covariates' effects are kept.

    Also returns which genes were left alone, for being constant within some batch; and each gene's residual variance
    before over that after. ComBat narrows most genes, and a test that took that for precision would find too much.
    """
    flat = np.any([np.isnan(Moments.of(values[rows]).sds) for rows in batches], axis=0)
    result, data = values.astype(float), values[:, ~flat].astype(float)
    membership = np.zeros((len(data), len(batches)))
    for position, rows in enumerate(batches):
        membership[rows, position] = 1
    design = np.hstack([membership, covariates])
    effects = np.linalg.pinv(design) @ data
    sds = np.sqrt(np.mean((data - design @ effects) ** 2, axis=0))
    kept = membership.mean(axis=0) @ effects[: len(batches)] + covariates @ effects[len(batches) :]
    scores = (data - kept) / sds
    for rows in batches:
        shifts, variances = _shrunken_batch_effects(scores[rows])
        scores[rows] = (scores[rows] - shifts) / np.sqrt(variances)
    result[:, ~flat] = scores * sds + kept
    after, lost = result[:, ~flat], np.ones(len(flat))
    lost[~flat] = sds**2 / np.mean((after - design @ (np.linalg.pinv(design) @ after)) ** 2, axis=0)
    return result, flat, np.nan_to_num(lost, nan=1, posinf=1)


def _shrunken_batch_effects(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Posterior means, under a normal prior on the shifts and an inverse gamma one on the variances."""
    size, means, own = len(scores), scores.mean(axis=0), scores.var(axis=0, ddof=1)
    centre, spread = means.mean(), means.var(ddof=1)
    shape = 2 + own.mean() ** 2 / own.var(ddof=1)
    scale = own.mean() * (shape - 1)
    shifts, variances = means, own
    for _ in range(200):
        earlier = variances
        shifts = (spread * size * means + variances * centre) / (spread * size + variances)
        variances = (((size - 1) * own + size * (means - shifts) ** 2) / 2 + scale) / (size / 2 + shape - 1)
        if np.allclose(variances, earlier, rtol=1e-9, atol=0):
            break
    return shifts, variances
