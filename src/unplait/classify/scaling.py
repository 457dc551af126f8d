"""Z-scores on a study's reference samples, in which a reference sample has no say in its own."""

import numpy as np

from unplait.core.moments import Moments

# As many samples' worth of belief that a gene varies like the typical one. With few controls, SDs near 0 are luck.
PRIOR_SAMPLES = 2.0
# Beyond this many SDs a z-score grows as a logarithm, so that no one gene or very ill person decides a fit.
_KNEE = 2.0


def against_reference(values: np.ndarray, reference: np.ndarray, prior: float = PRIOR_SAMPLES) -> np.ndarray:
    """For samples × features and a mask of the reference samples. Each of those is scored on the others."""
    moments = Moments.of(values[reference])
    counts, means, squares = (
        part.astype(np.float32) for part in (moments.counts, moments.means, moments.squares)
    )
    typical = typical_variance(moments.sds)
    deviations = np.asarray(values, np.float32) - np.where(
        np.isnan(moments.sds) | (counts < 3), np.nan, means
    )
    scores = z_scores(deviations, squares, counts, typical, prior)
    own = deviations[reference]
    wider = own * (counts / np.maximum(counts - 1, 1))
    scores[reference] = z_scores(wider, np.maximum(squares - own * wider, 0), counts - 1, typical, prior)
    return scores


def typical_variance(sds: np.ndarray) -> float:
    varying = sds[~np.isnan(sds)]
    return float(np.median(varying) ** 2) if len(varying) else 1.0


def z_scores(
    deviations: np.ndarray,
    squares: np.ndarray,
    counts: np.ndarray,
    typical: float,
    prior: float = PRIOR_SAMPLES,
) -> np.ndarray:
    """From deviations from the reference's mean, and the reference's own sum of squares and size."""
    variances = (squares + prior * typical) / (np.maximum(counts - 1, 1) + prior)
    return deviations / np.sqrt(np.maximum(variances, 1e-4 * typical))


def softened(scores: np.ndarray) -> np.ndarray:
    return _KNEE * np.arcsinh(scores / _KNEE)
