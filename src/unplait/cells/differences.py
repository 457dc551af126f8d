"""csSAM (Shen-Orr 2010): how two groups differ within each cell type. With one cell type, it is SAM (Tusher 2001).

Each gene is regressed on the fractions within each group, and the coefficients are contrasted:

    d = (a_case − a_reference) / (its standard error for unit noise × (s + s0))

s is the gene's residual SD, and s0 keeps genes that are quiet by chance from the top.
"""

from typing import NamedTuple

import numpy as np

from unplait.progress import track
from unplait.stats.arrays import shuffled_within, taken_out
from unplait.stats.fdr import benjamini_hochberg

_VALUES_AT_ONCE = 8_000_000


class Differences(NamedTuple):
    """Each is cell types × genes."""

    effect: np.ndarray
    d: np.ndarray
    p: np.ndarray
    fdr: np.ndarray


def is_estimable(fractions: np.ndarray, cases: np.ndarray, covariates: np.ndarray | None) -> bool:
    design = np.column_stack([_shared_design(fractions, covariates), fractions * cases[:, None]])
    norms = np.linalg.norm(design, axis=0)
    return bool(norms.all() and np.linalg.matrix_rank(design / norms, 1e-7) == len(norms) < len(design))


def permutation_test(
    values: np.ndarray,
    fractions: np.ndarray,
    cases: np.ndarray,
    covariates: np.ndarray | None,
    permutations: int,
    seed: int,
    strata: np.ndarray | None = None,
) -> Differences:
    """`values` have no NaN, and no constant gene. s0 is one number, so their noise should be of similar size.

    Labels are exchanged only between samples with the same code in `strata`. Codes from 0 up are paired people.
    """
    shared = np.linalg.qr(_shared_design(fractions, covariates))[0]
    # What no labelling can change is taken out once.
    errors, types = taken_out(values, shared), fractions.shape[1]
    bases, inverses = _contrasts(shared, fractions, cases[None])
    effects, units, sds = (part[0] for part in _regress(bases, inverses, errors, shared.shape[1]))
    fudge = fudge_factor(effects / units, sds[0])
    d = effects / units / (sds + fudge)
    order = np.argsort(np.abs(d), axis=1)
    # A labelling that repeats the real one must count against it, whatever the rounding.
    thresholds = np.take_along_axis(np.abs(d), order, axis=1).astype(np.float32) * np.float32(1 - 1e-4)

    def count_beyond(bases: np.ndarray, inverses: np.ndarray, errors: np.ndarray) -> np.ndarray:
        errors, beyond = errors.astype(np.float32), np.zeros(d.shape)
        starts = range(0, permutations, max(1, _VALUES_AT_ONCE // d.size))
        for start in track(starts, "Permuting", len(starts)):
            some = slice(start, start + starts.step)
            null, units, sds = _regress(bases[some], inverses[some], errors, shared.shape[1])
            for row in range(types):
                ordered = np.sort(
                    np.abs(null[:, row]) / units[:, row] / (sds[:, 0] + np.float32(fudge)), axis=None
                )
                beyond[row] += len(ordered) - ordered.searchsorted(thresholds[row])
        return beyond

    random = np.random.default_rng(seed)
    strata = np.full(len(cases), -1) if strata is None else strata
    labels = shuffled_within(cases, strata, permutations, random)
    beyond = count_beyond(*_contrasts(shared, fractions, labels), errors)
    if types > 1 and np.all(strata < 0):
        # Groups of unlike composition have unlike noise, which shuffled labels even out. Random signs keep it.
        signs = random.choice([-1.0, 1.0], (permutations, 1, len(cases)))
        flipped = np.concatenate([bases[0], shared.T]) * signs
        sizes = np.sqrt(np.maximum(1 - np.sum(shared**2, axis=1, keepdims=True), 1e-6))
        beyond = np.maximum(
            beyond, count_beyond(flipped, inverses.repeat(permutations, axis=0), errors / sizes)
        )
    genes = d.shape[1]
    p = (beyond + 1) / (permutations * genes + 1)
    fdr = np.array([benjamini_hochberg(row) for row in p])
    back = np.argsort(order, axis=1)
    return Differences(effects, d, *(np.take_along_axis(part, back, axis=1) for part in (p, fdr)))


def _contrasts(
    shared: np.ndarray, fractions: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each labelling, an orthonormal basis (types × samples) of what it adds, and the map from that to effects."""
    extra = fractions * labels[:, :, None]
    bases, triangles = np.linalg.qr(taken_out(extra, shared))
    return bases.transpose(0, 2, 1), np.linalg.pinv(triangles)


def _regress(
    bases: np.ndarray, inverses: np.ndarray, errors: np.ndarray, shared: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The effects, their standard errors for unit noise, and the genes' SDs. Further rows of a basis are nuisance."""
    inverses, types = inverses.astype(errors.dtype), inverses.shape[1]
    parts = (bases.reshape(-1, len(errors)).astype(errors.dtype) @ errors).reshape(*bases.shape[:2], -1)
    left = np.einsum("sg,sg->g", errors, errors) - np.einsum("ltg,ltg->lg", parts, parts)
    sds = np.sqrt(np.maximum(left, 0) / (len(errors) - shared - types))
    return inverses @ parts[:, :types], np.linalg.norm(inverses, axis=2, keepdims=True) + 1e-30, sds[:, None]


def fudge_factor(numerators: np.ndarray, sds: np.ndarray) -> float:
    """SAM's s0: the percentile of the SDs that makes the spread of d depend least on them."""
    windows = min(100, len(sds) // 20)
    candidates = np.quantile(sds, np.linspace(0.05, 1, 20)) + 1e-12
    if windows < 3:
        return float(candidates[0])
    kept = np.argsort(sds)[np.linspace(0, len(sds) - 1, min(len(sds), 5000) // windows * windows).astype(int)]
    d = np.abs(numerators[:, kept].T) / (sds[kept, None] + candidates[:, None, None])
    spreads = np.median(d.reshape(len(candidates), windows, -1), axis=2)
    return float(candidates[np.argmin(spreads.std(axis=1) / (spreads.mean(axis=1) + 1e-300))])


def _shared_design(fractions: np.ndarray, covariates: np.ndarray | None) -> np.ndarray:
    return (
        fractions
        if covariates is None
        else np.column_stack([fractions, covariates - covariates.mean(axis=0)])
    )
