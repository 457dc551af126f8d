"""The first pass: from blocks of samples to the count, means and scatter of the genes."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.core.blocks import Block, batch_moments, split, with_known, with_shared_batches
from unplait.core.moments import Moments, z_scores
from unplait.io.lazy import Matrix, probe_rows
from unplait.io.workspace import Workspace, key_of
from unplait.latent.algebra import add_lower_product, mirror_lower
from unplait.progress import track
from unplait.threads import in_background, own_threads

MAX_MISSING = 0.2
_BLOCKS_A_TASK = 8
_TASKS_A_ROUND = 64


class Sums(NamedTuple):
    """Of deviations from origins that every block shares, so two of these simply add."""

    products: np.ndarray  # genes × genes, lower triangle
    deviations: np.ndarray
    squares: np.ndarray
    counts: np.ndarray

    @classmethod
    def zero(cls, genes: int) -> Sums:
        return cls(np.zeros((genes, genes), np.float32), *np.zeros((3, genes)))

    def absorb(self, blocks: list[Block]) -> Iterator[int]:
        """Add the blocks, yielding after each how many are done. The next is read meanwhile."""
        with own_threads() as cores, ThreadPoolExecutor(cores) as pool:
            for done, (scores, counts) in enumerate(in_background(_centred, blocks), 1):
                measuring = pool.submit(Moments.of, scores)
                add_lower_product(self.products, scores, scores, each=pool.map)
                moments = measuring.result()
                self.deviations[:] += moments.means * len(scores)
                self.squares[:] += moments.squares + moments.means**2 * len(scores)
                self.counts[:] += counts
                yield done


def _added(first: Sums, second: Sums) -> Sums:
    return Sums(*(mine + theirs for mine, theirs in zip(first, second, strict=True)))


def _centred(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """The block's deviations, 0 where missing, and how many values each gene had."""
    values = block.read()
    parts = [(rows, z_scores(values[rows], means, sds)) for rows, means, sds in block.by_batch(values)]
    counts = (
        np.sum(~np.isnan(values), axis=0)
        if any(gaps.any() for _, (_, gaps, _) in parts)
        else np.full(values.shape[1], len(values))
    )
    if len(parts) == 1:
        return parts[0][1][0], counts
    scores = np.empty(values.shape, np.float32)
    for rows, (own, _, _) in parts:
        scores[rows] = own
    return scores, counts


def _sum_blocks(blocks: list[Block]) -> Sums:
    sums = Sums.zero(blocks[0].values.shape[1])
    list(sums.absorb(blocks))
    return sums


def _sum_all(blocks: list[Block], workspace: Workspace, key: str) -> Sums:
    saved = workspace.resume("first pass", key)
    done = int(saved.pop("done")) if saved else 0
    sums = Sums(**saved) if saved else Sums.zero(blocks[0].values.shape[1])
    left = blocks[done:]

    size = min(_BLOCKS_A_TASK, -(-len(blocks) // _TASKS_A_ROUND))
    rounds = range(0, len(left), size * _TASKS_A_ROUND)

    def on_cluster() -> Iterator[int]:
        for start in rounds:
            part = left[start : start + rounds.step]
            merged = workspace.reduce(
                _sum_blocks, _added, [part[first : first + size] for first in range(0, len(part), size)]
            )
            for total, more in zip(sums, merged, strict=True):
                total += more
            yield start + len(part)

    steps, number = (on_cluster(), len(rounds)) if workspace.client else (sums.absorb(left), len(left))
    for finished in track(steps, "First pass", number):
        workspace.save(
            "first pass", key, {"done": done + finished, **sums._asdict()}, when_due=finished < len(left)
        )
    return sums


def scatter_of(
    values: Matrix, batches: pd.Series | None, workspace: Workspace, key: str
) -> tuple[Moments, np.ndarray]:
    """The genes' moments and their centred scatter matrix; with batches, those of the z-scores within each.

    Values are centred before they are multiplied, or float32 would lose a small variance beside a large mean. The
    origin is the mean of a few hundred samples, which is close enough for the rest to be corrected afterwards.
    """
    blocks, genes = split(values, batches), values.shape[1]
    key = key_of(
        key,
        np.concatenate([block.batches for block in blocks]),
        [block.rows for block in blocks],
        batches is None,
    )
    if batches is not None:
        sums = _sum_all(with_shared_batches(blocks, workspace), workspace, key)
        return Moments(sums.counts, np.zeros(genes), sums.squares), mirror_lower(sums.products)

    def about(origins: np.ndarray) -> Sums:
        return _sum_all(with_known(blocks, {0: (origins, np.ones(genes))}), workspace, key_of(key, origins))

    def has_gaps(counts: np.ndarray) -> bool:
        return bool(np.any((counts < counts.max()) & (counts >= (1 - MAX_MISSING) * counts.max())))

    # A missing value stands at its gene's mean, so with any of those the origin has to be that mean exactly.
    probed = Moments.of(values[probe_rows(values)])
    exact = probed.counts.min() < probed.counts.max()
    origins = batch_moments(blocks, {0}, workspace)[0].means if exact else probed.means
    sums = about(origins)
    shifts = sums.deviations / np.maximum(sums.counts, 1)
    if not exact and has_gaps(sums.counts):
        del sums  # before another matrix of its size is made
        origins = origins + shifts
        sums = about(origins)
        shifts = sums.deviations / np.maximum(sums.counts, 1)
    correction = (shifts * np.sqrt(sums.counts.max())).astype(np.float32)[None]
    add_lower_product(sums.products, correction, -correction)
    return Moments(
        sums.counts, origins + shifts, np.maximum(sums.squares - sums.counts * shifts**2, 0)
    ), mirror_lower(sums.products)


def sample_digests(values: Matrix, workspace: Workspace) -> np.ndarray:
    """A number for each sample that depends on its values alone, by which a renamed sample is known. 0 if it has none."""

    def digests(block: Block) -> list[int]:
        rows = np.nan_to_num(block.read().astype(np.float32))
        return [int.from_bytes(hashlib.sha256(row.tobytes()).digest()[:7]) * bool(row.any()) for row in rows]

    blocks = split(values)
    return np.concatenate(list(track(workspace.map(digests, blocks), "Marking the samples", len(blocks))))
