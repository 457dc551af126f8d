"""The regression of each LV's loadings on the gene sets.

In method plier, for each column z of Z, over a few candidate sets, with a free intercept b, minimise over u ≥ 0

    ‖z − b − C u‖² / 2n + λ₃ Σ w (α u + (1 − α) u² / 2s),    s = the SD of z,  w = the sets' penalty weights.

It needs only CᵀC, computed once, and the sparse product CᵀZ. Here U has one row for each LV.
"""

import numpy as np
from scipy import sparse

from unplait.compiled import kernel
from unplait.latent.settings import Settings

PENALTIES = np.exp(-np.arange(4, 12.01, 0.125))
_RIDGE = 25.0
_STRICTNESS = 1.2
_FEWEST_SETS = 10


class _Sets:
    def __init__(self, membership: sparse.csc_array, penalty_weights: np.ndarray, settings: Settings) -> None:
        self.settings, self.penalty_weights = settings, penalty_weights
        # Unsigned positions spare the kernels a test for negative ones.
        self.starts, self.members = membership.indptr.astype(np.int64), membership.indices.astype(np.uint32)
        self.counts = membership.astype(float)
        self.set_means = np.diff(self.starts) / membership.shape[0]

    def sums(self, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The means of Z, CᵀZ, and cov(Z, C)."""
        (genes, lvs), sets = loadings.shape, len(self.set_means)
        sums, covariances = np.zeros((sets, lvs), np.float32), np.empty((lvs, sets))
        means = (np.ones(genes, np.float32) @ loadings).astype(float) / genes
        _sum_over_sets(loadings, self.starts, self.members, means, self.set_means, sums, covariances)
        return means, sums, covariances

    def between(self, chosen: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """CᵀC and cov(C, C), of some sets."""
        counts, means = self.counts[:, chosen], self.set_means[chosen]
        overlaps = (counts.T @ counts).toarray(order="C")
        return overlaps, overlaps / counts.shape[0] - np.outer(means, means)

    def add_fitted(self, weights: np.ndarray, factor: float, target: np.ndarray) -> None:
        """target += factor × C U."""
        _add_sets(weights, factor, self.starts, self.members, target)


class SetSelection(_Sets):
    """Method sparse: a lasso on standardised sets and loadings chooses the sets, and least squares weighs them.

    The best of m unrelated sets correlates about √(2 ln m / n) with n loadings, so one threshold serves all LVs.
    """

    def correlations(self, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """cor(Z, C), and the SDs of Z and of C."""
        means, _, covariances = self.sums(loadings)
        squares = np.einsum("ij,ij->j", loadings, loadings) / len(loadings)
        sds = np.sqrt(np.maximum(squares - means**2, 1e-30))
        set_sds = np.sqrt(self.set_means * (1 - self.set_means))
        return covariances / np.outer(sds, np.where(set_sds > 0, set_sds, np.inf)), sds, set_sds

    def update(self, loadings: np.ndarray, weights: np.ndarray, *, choose: bool) -> None:
        """Set `weights` (Uᵀ) for these loadings. Unless it is to `choose`, no new set enters."""
        correlations, sds, set_sds = self.correlations(loadings)
        sets, allowed = len(set_sds), weights > 0
        relative = self.penalty_weights / max(self.penalty_weights.mean(), 1e-300)
        thresholds = _STRICTNESS * np.sqrt(2 * np.log(max(sets, _FEWEST_SETS)) / len(loadings)) * relative
        if choose:
            excess, best = correlations - thresholds, np.zeros(weights.shape, bool)
            _mark_largest(
                np.ascontiguousarray(excess.T, np.float32), min(self.settings.candidates, sets), best
            )
            best &= excess > 0
            allowed = best if self.settings.own_candidates else best | (best | allowed).any(axis=0)
        # Only the candidates' overlaps are formed, so a prior of any size costs little.
        pool = np.flatnonzero(allowed.any(axis=0))
        between, ones = self.between(pool)[1], np.ones(len(weights))
        covariances = np.ascontiguousarray((correlations * set_sds)[:, pool])
        allowed, fitted = np.ascontiguousarray(allowed[:, pool]), np.zeros(covariances.shape)
        if choose:
            penalties = np.outer(ones, (thresholds * set_sds)[pool])
            _descend(between, covariances.copy(), allowed, penalties, 1.0, ones, fitted)
            allowed = fitted > 0
        _descend(between, covariances, allowed, np.zeros(fitted.shape), 1.0, ones, fitted)
        weights[:] = 0
        weights[:, pool] = fitted * sds[:, None]


class SetRegression(_Sets):
    """Method plier."""

    def __init__(self, membership: sparse.csc_array, penalty_weights: np.ndarray, settings: Settings) -> None:
        super().__init__(membership, penalty_weights, settings)
        overlaps, self.between_sets = self.between(slice(None))
        # E diag(e / (e² + 25)) Eᵀ, for CᵀC = E diag(e) Eᵀ, without the decomposition.
        squared = overlaps.T @ overlaps
        squared[np.diag_indices_from(squared)] += _RIDGE
        self.screening = np.linalg.solve(squared, overlaps).astype(np.float32)

    def update(
        self, loadings: np.ndarray, squares: np.ndarray, weights: np.ndarray, penalty: float | None
    ) -> float:
        """Move `weights` (Uᵀ) to the solution for these loadings. With no penalty, one is tuned. Returns it."""
        settings, genes = self.settings, len(loadings)
        assert settings.alpha is not None and settings.annotated_share is not None
        means, sums, covariances = self.sums(loadings)
        allowed = np.zeros(weights.shape if settings.own_candidates else (1, len(sums)), bool)
        _mark_largest(self.screening @ sums, min(settings.candidates, len(sums)), allowed)
        # As in glmnet, the weights are relative: they average 1 over the candidates.
        relative = (
            self.penalty_weights
            / np.maximum(allowed @ self.penalty_weights / allowed.sum(axis=1), 1e-300)[:, None]
        )
        if penalty is None:
            # An LV has a set exactly when some candidate's covariance passes its threshold.
            passing = np.where(allowed, covariances / np.maximum(settings.alpha * relative, 1e-200), 0).max(
                axis=1
            )
            shares = np.mean(passing > PENALTIES[:, None], axis=1)
            penalty = float(PENALTIES[np.argmin(np.abs(shares - settings.annotated_share))])
        sds = np.sqrt(np.maximum(squares / genes - means**2, 1e-30))
        _descend(
            self.between_sets, covariances, allowed, penalty * relative, float(settings.alpha), sds, weights
        )
        return penalty


@kernel
def _sum_over_sets(
    loadings: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    means: np.ndarray,
    set_means: np.ndarray,
    sums: np.ndarray,
    covariances: np.ndarray,
) -> None:
    """CᵀZ, and from it cov(Z, C)."""
    genes, lvs = loadings.shape
    for gene_set in range(len(sums)):
        entry, end = starts[gene_set], starts[gene_set + 1]
        # Four genes at a time, since the rows are short and the loop's own cost would dominate.
        while entry + 4 <= end:
            a, b, c, d = members[entry], members[entry + 1], members[entry + 2], members[entry + 3]
            for lv in range(lvs):
                sums[gene_set, lv] += (loadings[a, lv] + loadings[b, lv]) + (
                    loadings[c, lv] + loadings[d, lv]
                )
            entry += 4
        for gene in members[entry:end]:
            for lv in range(lvs):
                sums[gene_set, lv] += loadings[gene, lv]
    share = 1 / genes
    for lv in range(lvs):
        for gene_set in range(len(sums)):
            covariances[lv, gene_set] = sums[gene_set, lv] * share - means[lv] * set_means[gene_set]


@kernel
def _mark_largest(scores: np.ndarray, number: int, marks: np.ndarray) -> None:
    """Mark each LV's sets with the largest scores: in its own row of `marks` or, if there is only one, in that."""
    best, where = np.empty(number, np.float32), np.zeros(number, np.int64)
    for lv in range(scores.shape[1]):
        best.fill(-np.inf)
        least = best[0]
        for gene_set in range(len(scores)):
            score = scores[gene_set, lv]
            if score > least:
                place = number - 1
                while place > 0 and score > best[place - 1]:
                    best[place], where[place] = best[place - 1], where[place - 1]
                    place -= 1
                best[place], where[place] = score, gene_set
                least = best[number - 1]
        for chosen in where:
            marks[lv % len(marks), chosen] = True


@kernel
def _descend(
    between_sets: np.ndarray,
    gradients: np.ndarray,
    allowed: np.ndarray,
    penalties: np.ndarray,
    alpha: float,
    sds: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Coordinate descent from the weights given. `gradients` enters as cov(z, C), and is used up.

    Sweeps visit only the sets in use and those about to enter; then the others are checked, until none would enter.
    """
    sets = len(between_sets)
    active, before, local = np.empty(sets, np.int64), np.empty(sets), np.empty(sets)
    for lv in range(len(weights)):
        u, gradient = weights[lv], gradients[lv]
        may_enter, penalty = allowed[lv % len(allowed)], penalties[lv % len(allowed)]
        ridge, size = (1 - alpha) / sds[lv], 0
        for j in range(sets):
            if u[j] > 0:
                u[j] *= may_enter[j]
                active[size], before[size] = j, 0.0
                size += 1
        for attempt in range(100):
            for position in range(size):
                j = active[position]
                moved = u[j] - before[position]
                for other in range(sets):
                    gradient[other] -= moved * between_sets[j, other]
            size, entering = 0, False
            for j in range(sets):
                if u[j] > 0 or (gradient[j] > alpha * penalty[j] + 1e-14 and may_enter[j]):
                    active[size], before[size], local[size] = j, u[j], gradient[j]
                    entering = entering or u[j] == 0
                    size += 1
            if size == 0 or (attempt > 0 and not entering):
                break
            for _ in range(1000):
                change = 0.0
                for position in range(size):
                    j = active[position]
                    variance = between_sets[j, j]
                    excess = local[position] + variance * u[j] - alpha * penalty[j]
                    step = (excess / (variance + ridge * penalty[j]) if excess > 0 else 0.0) - u[j]
                    if step != 0:
                        u[j] += step
                        for other in range(size):
                            local[other] -= step * between_sets[j, active[other]]
                        change = max(change, variance * step * step)
                if change < 1e-10 * sds[lv] ** 2:
                    break


@kernel
def _add_sets(
    weights: np.ndarray, factor: float, starts: np.ndarray, members: np.ndarray, target: np.ndarray
) -> None:
    for lv in range(weights.shape[0]):
        for gene_set in range(weights.shape[1]):
            if weights[lv, gene_set] > 0:
                amount = np.float32(factor * weights[lv, gene_set])
                for gene in members[starts[gene_set] : starts[gene_set + 1]]:
                    target[gene, lv] += amount
