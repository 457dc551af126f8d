"""Means, SDs and z-scores of genes, with missing values left out."""

from dataclasses import dataclass

import numpy as np

from unplait.compiled import kernel

_VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Moments:
    """For each gene: the values seen, their mean, and their squared deviations. Two of these merge exactly."""

    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Moments:
        counts, sums, squares, origins = np.zeros((4, values.shape[1]))
        for rows in row_blocks(*values.shape):
            _accumulate(np.ascontiguousarray(values[rows]), counts, origins, sums, squares)
        shifts = sums / np.maximum(counts, 1)
        return cls(counts, origins + shifts, np.maximum(squares - sums * shifts, 0))

    def __add__(self, other: Moments) -> Moments:
        counts = self.counts + other.counts
        gaps, share = other.means - self.means, other.counts / np.maximum(counts, 1)
        return Moments(
            counts, self.means + gaps * share, self.squares + other.squares + gaps**2 * self.counts * share
        )

    def __getitem__(self, genes: np.ndarray) -> Moments:
        return Moments(self.counts[genes], self.means[genes], self.squares[genes])

    @property
    def sds(self) -> np.ndarray:
        """NaN for a gene that does not vary, beyond rounding."""
        sds = np.sqrt(self.squares / np.maximum(self.counts - 1, 1))
        return np.where(sds > 1e-10 * np.abs(self.means), sds, np.nan)


def row_blocks(rows: int, columns: int) -> list[slice]:
    """Slices of rows that are enough for BLAS to be quick, and few enough to stay in the cache."""
    step = max(256, _VALUES_AT_ONCE // max(columns, 1))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


@kernel
def _accumulate(
    values: np.ndarray, counts: np.ndarray, origins: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    # Deviations from each gene's first value keep a small variance beside a large mean.
    for sample in range(values.shape[0]):
        for gene in range(values.shape[1]):
            value = np.float64(values[sample, gene])
            seen = value == value
            origin = value if seen and counts[gene] == 0 else origins[gene]
            deviation = value - origin if seen else 0.0
            origins[gene] = origin
            counts[gene] += 1.0 if seen else 0.0
            sums[gene] += deviation
            squares[gene] += deviation * deviation


@kernel
def _standardise(
    values: np.ndarray,
    means: np.ndarray,
    factors: np.ndarray,
    scores: np.ndarray,
    gaps: np.ndarray,
    norms: np.ndarray,
) -> None:
    for sample in range(values.shape[0]):
        unseen, norm = 0, np.float32(0)
        for gene in range(values.shape[1]):
            score = np.float32((values[sample, gene] - means[gene]) * factors[gene])
            seen = score == score
            score = score if seen else np.float32(0)
            scores[sample, gene] = score
            unseen += 0 if seen else 1
            norm += score * score
        gaps[sample], norms[sample] = unseen, norm


def z_scores(
    values: np.ndarray, means: np.ndarray, sds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Float32 z-scores with 0 where there is none; for each sample, how many those are, and its sum of squares."""
    scores, gaps, norms = (
        np.empty(values.shape, np.float32),
        np.empty(len(values), np.int64),
        np.empty(len(values)),
    )
    _standardise(np.ascontiguousarray(values), np.ascontiguousarray(means), 1 / sds, scores, gaps, norms)
    return scores, gaps, norms
