"""Blocks of samples, each knowing how its samples are to be standardised. A table in memory is one block."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from unplait.core.batches import batch_rows
from unplait.core.moments import Moments
from unplait.io.lazy import Matrix, Rows, take_rows
from unplait.io.workspace import Workspace
from unplait.progress import track

BLOCK_VALUES = 16_000_000
_FEWEST_ROWS, _MOST_ROWS = 1024, 8192


@dataclass(frozen=True)
class Standard:
    """What z-scores are taken against: the means of the controls, and the SDs of all the samples.

    The SDs of a few controls alone would fit them better than any other sample, and so make every other group look
    different from them.
    """

    controls: Moments
    everyone: Moments

    def __add__(self, other: Standard) -> Standard:
        return Standard(self.controls + other.controls, self.everyone + other.everyone)

    @property
    def means(self) -> np.ndarray:
        return self.controls.means

    @property
    def sds(self) -> np.ndarray:
        return np.where(self.controls.counts > 0, self.everyone.sds, np.nan)


@dataclass(frozen=True)
class Block:
    rows: slice
    values: Matrix
    batches: np.ndarray  # a code for each sample
    reference: np.ndarray  # for each sample, whether it counts towards its batch's means
    known: dict[int, tuple[np.ndarray, np.ndarray]] = field(
        default_factory=dict
    )  # means and SDs found beforehand

    def read(self) -> np.ndarray:
        return self.values[:]

    def members(self) -> Iterator[tuple[int, slice | np.ndarray]]:
        codes = np.unique(self.batches)
        return (
            (int(code), slice(None) if len(codes) == 1 else np.flatnonzero(self.batches == code))
            for code in codes
        )

    def moments(self, values: np.ndarray, rows: slice | np.ndarray) -> Standard:
        everyone, controls = Moments.of(values[rows]), self.reference[rows]
        return Standard(everyone if controls.all() else Moments.of(values[rows][controls]), everyone)

    def by_batch(self, values: np.ndarray) -> Iterator[tuple[slice | np.ndarray, np.ndarray, np.ndarray]]:
        """Each batch's rows in this block, with its means and SDs."""
        for code, rows in self.members():
            if code in self.known:
                yield rows, *self.known[code]
            else:
                moments = self.moments(values, rows)
                yield rows, moments.means, moments.sds


def split(
    values: Matrix, batches: pd.Series | None = None, reference: np.ndarray | None = None
) -> list[Block]:
    """Blocks end where a batch does if they can, since a batch within one block needs no pass of its own."""
    total = len(values)
    codes = np.zeros(total, int)
    for code, rows in enumerate(batch_rows(batches, total).values()):
        codes[rows] = code
    step = (
        int(np.clip(BLOCK_VALUES // values.shape[1], _FEWEST_ROWS, _MOST_ROWS))
        if isinstance(values, Rows)
        else total
    )
    edges, blocks, start = np.flatnonzero(np.diff(codes)) + 1, [], 0
    while start < total:
        stop = min(start + step, total)
        if stop < total and len(near := edges[(edges > start + step // 2) & (edges <= stop)]):
            stop = int(near[-1])
        rows = slice(start, stop)
        blocks.append(
            Block(
                rows,
                take_rows(values, rows),
                codes[rows],
                np.ones(stop - start, bool) if reference is None else reference[rows],
            )
        )
        start = stop
    return blocks


def batch_moments(blocks: list[Block], wanted: set[int], workspace: Workspace) -> dict[int, Standard]:
    """One pass over the blocks that hold these batches."""

    def measure(block: Block) -> dict[int, Standard]:
        values = block.read()
        return {code: block.moments(values, rows) for code, rows in block.members() if code in wanted}

    blocks = [block for block in blocks if not wanted.isdisjoint(block.batches)]
    totals: dict[int, Standard] = {}
    for found in track(workspace.map(measure, blocks), "Measuring the genes", len(blocks)):
        totals |= {
            code: totals[code] + moments if code in totals else moments for code, moments in found.items()
        }
    return totals


def with_known(blocks: list[Block], known: dict[int, tuple[np.ndarray, np.ndarray]]) -> list[Block]:
    return [
        replace(block, known={code: known[code] for code, _ in block.members() if code in known})
        for block in blocks
    ]


def with_shared_batches(blocks: list[Block], workspace: Workspace) -> list[Block]:
    """Measure first the batches that span several blocks."""
    seen = np.bincount(np.concatenate([np.unique(block.batches) for block in blocks]))
    shared = set(np.flatnonzero(seen > 1).tolist())
    if not shared:
        return blocks
    needed = 40 * len(shared) * blocks[0].values.shape[1]
    workspace.require_memory(
        needed,
        f"standardising {len(shared):,} batches that are spread through the data",
        "Put each batch's samples together.",
    )
    return with_known(
        blocks,
        {
            code: (moments.means, moments.sds)
            for code, moments in batch_moments(blocks, shared, workspace).items()
        },
    )
