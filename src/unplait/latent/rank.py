"""The number of LVs."""

from statistics import NormalDist

import numpy as np
from scipy import sparse

from unplait.latent.gram import Gram
from unplait.progress import track

PERMUTATIONS = 20
# Singular values this far below the first are rounding error.
_NEGLIGIBLE = 1e-3
# Margins above the edge of the noise, in units of the Tracy-Widom law. Pure noise passes the first once in 500 times.
# Once something is there, the second serves: an LV too many costs far less than one too few.
_FIRST_MARGIN, _LATER_MARGIN = 3.0, -1.0
_LEAST_LIMIT = 30
_ROOM = 1.15  # a component that lowers as many genes as it raises needs two LVs
_FALSE_SET_CHANCE = 0.002
_LEAST_NEW_SHARE = 0.4
_SETS_AT_ONCE = 256
RULE_TEXT = {
    "noise": f"the components and gene sets that stand above the noise, and {_ROOM - 1:.0%} more, up to {_LEAST_LIMIT} or twice the elbow of the singular values",
    "elbow": "twice the elbow of the singular values, as in R PLIER",
    "multiplier": "1.3 times the elbow of the singular values, as in MultiPLIER",
    "permutation": f"the components that beat {PERMUTATIONS} permutations of each gene, at p ≤ 0.1",
}


def examined_values(n_samples: int) -> int:
    """How much of the spectrum the elbow is sought in."""
    return n_samples if n_samples <= 500 else max(200, round(n_samples / 4))


def independent(singular_values: np.ndarray) -> int:
    return int(np.sum(singular_values > _NEGLIGIBLE * singular_values[0]))


def elbow(singular_values: np.ndarray) -> int:
    """One past the first position where the smoothed curvature of the spectrum falls to its median."""
    if len(singular_values) < 5:
        return 1
    curvature = np.abs(np.diff(singular_values, 2))
    smooth = tukey_smooth(curvature)
    smooth += tukey_smooth(curvature - smooth)
    return int(np.argmax(smooth <= np.median(smooth))) + 2


def choose_k(rule: str, singular_values: np.ndarray, gram: Gram, random: np.random.Generator) -> int:
    """For the rule "noise", this is the most that `noise_rule` then looks at."""
    if rule == "permutation":
        return _beyond_permutations(singular_values, gram, random)
    k = round(elbow(singular_values) * (1.3 if rule == "multiplier" else 2))
    # With few samples the elbow is erratic, and may fall among components that are plainly real.
    return min(max(k, _LEAST_LIMIT) if rule == "noise" else k, int(0.9 * gram.n_samples))


def noise_rule(
    gram: Gram, values: np.ndarray, vectors: np.ndarray, membership: sparse.csc_array, freedom: int
) -> int:
    """At most as many LVs as there are components here."""
    k = _above_noise(values, vectors, gram.diagonal, freedom)
    if k < len(values):
        k += _among_sets(gram, values[:k], vectors[:, :k], membership, freedom)
    return min(round(k * _ROOM), len(values))


def _above_noise(values: np.ndarray, vectors: np.ndarray, squares: np.ndarray, freedom: int) -> int:
    """How many of these components are stronger than noise could be, given each gene's sum of squares.

    The noise is what the components found so far leave of each gene, so a strong component cannot hide a weak one.
    """
    k, genes = 0, len(vectors)
    left, leverage = squares.astype(float), np.zeros(genes)
    while k < min(len(values), freedom - 1, genes - 1):
        variances = np.maximum(left, 0) / (freedom - k) / np.maximum(1 - leverage, 1e-3)
        roots = np.sqrt([genes, freedom])
        margin = (_LATER_MARGIN if k else _FIRST_MARGIN) * np.sum(1 / roots) ** (1 / 3) / roots.sum()
        found = int(np.sum(values**2 > (1 + margin) * _noise_edge(variances, freedom - k)))
        if found <= k:
            break
        shares = vectors[:, k:found].astype(float) ** 2
        left, leverage, k = left - shares @ values[k:found] ** 2, leverage + shares.sum(axis=1), found
    return k


def _among_sets(
    gram: Gram, values: np.ndarray, vectors: np.ndarray, membership: sparse.csc_array, freedom: int
) -> int:
    """How many more LVs the gene sets show, too faint for the spectrum, beside these components.

    In noise, the sum of a set's genes varies as much as the genes do apart, times a chi-square. A set counts if its
    sum varies more, and largely in a way that neither the components nor the sets counted before it explain.
    """
    sets, freedom = membership.shape[1], freedom - len(values)
    if not sets or freedom < 2:
        return 0

    def overlaps(chosen: np.ndarray) -> np.ndarray:
        return gram.times(membership[:, chosen].astype(np.float32).toarray())[1].astype(float)

    scaled = vectors * values
    explained, apart = membership.T @ scaled, membership.T @ (gram.diagonal - np.sum(scaled**2, axis=1))
    whole = np.concatenate(
        [np.diag(overlaps(part)) for part in np.array_split(np.arange(sets), -(-sets // _SETS_AT_ONCE))]
    )
    spread = 2 / (9 * freedom)  # Wilson and Hilferty's quantile
    ratio = (1 - spread + NormalDist().inv_cdf(1 - _FALSE_SET_CHANCE / sets) * np.sqrt(spread)) ** 3
    needed = np.maximum(np.maximum(ratio * apart, _LEAST_NEW_SHARE * whole), 1e-30)
    best = np.argsort((np.sum(explained**2, axis=1) - whole) / needed, kind="stable")[:_SETS_AT_ONCE]
    left, needed, found = overlaps(best) - explained[best] @ explained[best].T, needed[best], 0
    while left[(top := np.argmax(np.diag(left) / needed)), top] > needed[top]:
        left, found = left - np.outer(left[top], left[top] / left[top, top]), found + 1
    return found


def _noise_edge(variances: np.ndarray, samples: int) -> float:
    """The largest eigenvalue of the scatter of independent genes with these variances (Silverstein's equation)."""
    points = max(variances.max(), 1e-30) * (1 + np.geomspace(1e-4, 1e3, 120))[:, None]
    return float(np.min(points[:, 0] * (samples + np.sum(variances / (points - variances), axis=1))))


def _beyond_permutations(singular_values: np.ndarray, gram: Gram, random: np.random.Generator) -> int:
    if gram.scores is None:
        return int(
            np.sum(np.minimum.accumulate(singular_values > _noise_spectrum(gram)[: len(singular_values)]))
        )
    exceeded = np.zeros(len(singular_values))
    for _ in track(range(PERMUTATIONS), "Permuting", PERMUTATIONS):
        null = Gram.of(random.permuted(gram.scores, axis=0), stored=gram.n_samples > gram.scores.shape[1])
        exceeded += null.singular_values()[: len(singular_values)] >= singular_values
    return int(np.sum(np.maximum.accumulate(exceeded / PERMUTATIONS) <= 0.1))


def _noise_spectrum(gram: Gram) -> np.ndarray:
    """Without the samples there is nothing to permute, but with many, permuted data follow Marchenko and Pastur's law."""
    short, long = sorted((gram.n_genes, gram.n_samples - 1))
    values = np.linspace(np.sqrt(long) + np.sqrt(short), np.sqrt(long) - np.sqrt(short), 10_000)
    density = np.sqrt(np.abs((values[0] ** 2 - values**2) * (values**2 - values[-1] ** 2))) / np.maximum(
        values, 1e-9
    )
    variance = gram.total / (short * long)
    return np.sqrt(variance) * np.interp(
        np.arange(short + 1) / short, np.cumsum(density) / density.sum(), values
    )


def tukey_smooth(values: np.ndarray) -> np.ndarray:
    """Tukey's 3RS3R: running medians of three until stable, flat pairs split, and the medians again."""
    return _repeated_medians(_split_pairs(_repeated_medians(values)))


def _median(*three: float) -> float:
    return sorted(three)[1]


def _repeated_medians(values: np.ndarray) -> np.ndarray:
    smooth = values.copy()
    while not np.array_equal(
        inner := np.median([smooth[:-2], smooth[1:-1], smooth[2:]], axis=0), smooth[1:-1]
    ):
        smooth[1:-1] = inner
    smooth[0] = _median(3 * smooth[1] - 2 * smooth[2], smooth[1], smooth[0])
    smooth[-1] = _median(3 * smooth[-2] - 2 * smooth[-3], smooth[-2], smooth[-1])
    return smooth


def _split_pairs(values: np.ndarray) -> np.ndarray:
    """Treat each half of a two-point peak or valley as the end of a series."""
    split = values.copy()
    for left in range(2, len(values) - 3):
        level = values[left]
        if level == values[left + 1] and (values[left - 1] - level) * (values[left + 2] - level) > 0:
            split[left] = _median(level, values[left - 1], 3 * values[left - 1] - 2 * values[left - 2])
            split[left + 1] = _median(level, values[left + 2], 3 * values[left + 2] - 2 * values[left + 3])
    return split
