"""Activities for samples, given the loadings: B = (ZᵀZ + λ₂ f I)⁻¹ ZᵀY over the observed genes, a share f of all."""

from typing import NamedTuple

import numpy as np

from unplait.core.moments import row_blocks, z_scores
from unplait.latent.algebra import ridge_inverse

# Below this share of its squared loadings, an LV's activity would mostly be guessed from other LVs.
MIN_COVERAGE = 0.1


class Solved(NamedTuple):
    activities: np.ndarray  # samples × LVs
    explained: np.ndarray  # for each sample, the share of its squared z-scores that the model reconstructs
    distances: np.ndarray  # for each sample, its root mean square z-score
    observed: np.ndarray  # for each sample, the number of genes used

    @classmethod
    def empty(cls, samples: int, lvs: int) -> Solved:
        return cls(
            np.empty((samples, lvs), np.float32), np.empty(samples), np.empty(samples), np.empty(samples, int)
        )

    def put(self, rows: slice | np.ndarray, part: Solved) -> None:
        for whole, piece in zip(self, part, strict=True):
            whole[rows] = piece


class Projector:
    """For data that have the model's genes `present`, in that order.

    With zero_fill, a gene that was not observed counts as being at its mean, as in MultiPLIER.
    """

    def __init__(self, loadings: np.ndarray, present: np.ndarray, ridge: float, zero_fill: bool) -> None:
        whole = loadings.astype(float, copy=False)
        seen = whole[present]
        self.loadings, self.overlap = seen.astype(np.float32), seen.T @ seen
        self.totals, self.ridge_per_gene = np.einsum("ij,ij->j", whole, whole), ridge / len(loadings)
        self.fixed_inverse = ridge_inverse(whole.T @ whole, ridge) if zero_fill else None
        self.complete = self._system(np.empty(0, int))

    @property
    def coverage(self) -> np.ndarray:
        """For each LV, the share of its squared loadings on genes that the data have."""
        return np.divide(
            np.diag(self.overlap), self.totals, out=np.ones(len(self.totals)), where=self.totals > 0
        )

    def _system(self, lost: np.ndarray) -> tuple[np.ndarray, np.ndarray, float | None]:
        """Without some more genes: ZᵀZ, the inverse to apply, and the ridge in it if it is of that ZᵀZ."""
        absent = self.loadings[lost].astype(float)
        overlap = self.overlap - absent.T @ absent
        if self.fixed_inverse is not None:
            return overlap, self.fixed_inverse, None
        ridge = self.ridge_per_gene * max(len(self.loadings) - len(lost), 1)
        return overlap, ridge_inverse(overlap, ridge), ridge

    def solve(self, values: np.ndarray, means: np.ndarray, sds: np.ndarray) -> Solved:
        """A gene with no SD, or a missing value, is not observed."""
        products, norms, gaps = (
            np.empty((len(values), len(self.totals))),
            np.empty(len(values)),
            np.empty(len(values), int),
        )
        for rows in row_blocks(*values.shape):
            scores, gaps[rows], norms[rows] = z_scores(values[rows], means, sds)
            products[rows] = scores @ self.loadings
        flat = np.isnan(sds)
        own_gaps = gaps > flat.sum()
        patterns: dict[bytes, list[int]] = {}
        for sample in np.flatnonzero(own_gaps).tolist():
            patterns.setdefault(np.flatnonzero(flat | np.isnan(values[sample])).tobytes(), []).append(sample)
        groups: list[tuple[np.ndarray, slice | np.ndarray]] = [
            (np.frombuffer(lost, np.intp), np.array(rows)) for lost, rows in patterns.items()
        ]
        if not own_gaps.all():
            groups.append((np.flatnonzero(flat), ~own_gaps if patterns else slice(None)))
        activities, gained = np.empty(products.shape, np.float32), np.empty(len(values))
        for lost, members in groups:
            overlap, inverse, ridge = self._system(lost) if len(lost) else self.complete
            own = products[members]
            solved = own @ inverse
            # ‖y‖² − ‖y − Z b‖², in which ZᵀZ b = Zᵀy − ridge b saves a product.
            gained[members] = np.einsum(
                "ij,ij->i", solved, 2 * own - solved @ overlap if ridge is None else own + ridge * solved
            )
            solved[:, np.diag(overlap) < MIN_COVERAGE * self.totals] = np.nan
            activities[members] = solved
        observed = len(self.loadings) - gaps
        return Solved(
            activities,
            gained / np.where(norms > 0, norms, np.nan),
            np.sqrt(norms / np.where(observed > 0, observed, np.nan)),
            observed,
        )
