"""G = Y Yᵀ, which is all that the solver needs of the data."""

from dataclasses import dataclass

import numpy as np

from unplait.latent.algebra import eigen, short_product, symmetric_product

# Up to this size a decomposition is cheap enough for float64; past the second, a whole one is too slow.
_DOUBLE_UP_TO = 1000
_EXACT_UP_TO = 5500
_POWER_STEPS = 6


@dataclass(frozen=True)
class Gram:
    """G as a stored matrix, as its factor, or both. Products use the stored matrix if there is one."""

    n_samples: int
    matrix: np.ndarray | None = None  # genes × genes
    scores: np.ndarray | None = None  # samples × genes: Yᵀ

    @classmethod
    def of(cls, scores: np.ndarray, stored: bool | None = None) -> Gram:
        """Y (YᵀW) costs less than G W while the samples are under half the genes."""
        samples, genes = scores.shape
        stored = samples >= genes / 2 if stored is None else stored
        return cls(samples, scores.T @ scores if stored else None, scores)

    def times(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """G W, and WᵀG W."""
        if self.matrix is not None:
            product = self.matrix @ weights
            return product, symmetric_product(weights, product)
        assert self.scores is not None
        activities = short_product(self.scores, weights)
        return self.scores.T @ activities, activities.T @ activities

    @property
    def n_genes(self) -> int:
        return len(self.matrix) if self.matrix is not None else np.shape(self.scores)[1]  # type: ignore[arg-type]

    @property
    def diagonal(self) -> np.ndarray:
        """Each gene's sum of squares."""
        if self.matrix is not None:
            return np.diag(self.matrix).astype(float)
        assert self.scores is not None
        return np.einsum("ij,ij->j", self.scores, self.scores).astype(float)

    @property
    def total(self) -> float:
        """The sum of squares of Y."""
        if self.matrix is not None:
            return float(np.trace(self.matrix, dtype=float))
        assert self.scores is not None
        return float(np.einsum("ij,ij->i", self.scores, self.scores).sum(dtype=float))

    def _small_side(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The smaller of YYᵀ and YᵀY, which have the same spectrum; and for the latter, the factor."""
        if self.scores is not None and (self.matrix is None or self.n_samples < len(self.matrix)):
            scores = self.scores.astype(float) if self.n_samples <= _DOUBLE_UP_TO else self.scores
            return scores @ scores.T, scores
        assert self.matrix is not None
        return self.matrix.astype(float if len(self.matrix) <= _DOUBLE_UP_TO else np.float32), None

    def singular_values(self) -> np.ndarray:
        """All of them, from the largest down."""
        values = eigen(self._small_side()[0], None)[0]
        return np.sqrt(np.maximum(values[::-1][: self.n_samples], 0), dtype=float)

    def components(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The largest singular values, and their vectors over the genes, each signed to sum to 0 or more."""
        side = self.n_genes if self.scores is None else min(self.scores.shape)
        width = number + max(50, number // 4)
        if side <= _EXACT_UP_TO or width > min(side, self.n_samples) / 3:
            small, factor = self._small_side()
            values, vectors = eigen(small, number)
        else:
            basis, factor = self._leading_subspace(width), None
            values, rotation = eigen(self.times(basis)[1].astype(float), number)
            vectors = basis @ rotation.astype(np.float32)
        values, vectors = (
            np.sqrt(np.maximum(values[::-1], 1e-30), dtype=float),
            np.ascontiguousarray(vectors[:, ::-1]),
        )
        if factor is not None:
            vectors = factor.T @ vectors / values
        return values, np.where(vectors.sum(axis=0, dtype=float) < 0, -vectors, vectors).astype(np.float32)

    def _leading_subspace(self, width: int) -> np.ndarray:
        """An orthonormal basis, by subspace iteration (Halko et al. 2011) from a fixed start."""
        basis = np.random.default_rng(0).standard_normal((self.n_genes, width), dtype=np.float32)
        for _ in range(_POWER_STEPS):
            image = self.times(basis)[0].astype(float)
            image /= np.linalg.norm(image, axis=0)
            # Cholesky QR: a fraction of the time of Householder's, and accurate enough in float64.
            factor = np.linalg.cholesky(image.T @ image + 1e-12 * np.eye(width))
            basis = (image @ np.linalg.inv(factor).T).astype(np.float32)
        return basis
