"""Matrices that stay on disk, and are read a few rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from unplait.errors import concerning, parsing
from unplait.io.stamps import Stamp, unchanged

Step = Callable[[np.ndarray], np.ndarray]
_VALUES_A_READ = 1 << 22
_PROBE_VALUES = 12_000_000
_PROBE_RUNS = 40


@contextmanager
def opened(path: Path, stamp: Stamp | None = None) -> Iterator[Any]:
    """The root group of an HDF5 file or a Zarr store, which must not change meanwhile, or have since `stamp`."""
    with unchanged(path, stamp):
        if path.is_dir():
            import zarr

            yield zarr.open_group(path, mode="r")
        else:
            import h5py

            with h5py.File(path, "r", locking=False) as file:
                yield file


def element(stored: Any) -> Any:
    """A table, text or dictionary of an AnnData file, read whole."""
    from anndata.io import read_elem

    return read_elem(stored)


def as_matrix(stored: Any) -> Any:
    """A stored array, dense or sparse, as something that can be sliced."""
    if hasattr(stored, "shape"):
        return stored
    from anndata.io import sparse_dataset

    return sparse_dataset(stored)


@dataclass(frozen=True)
class Stored:
    """Where a matrix is. It holds no open file, so it can be sent to a worker."""

    path: Path
    key: str
    shape: tuple[int, int]
    origin: str  # the user's file, which may have been converted into `path`
    stamp: Stamp | None = None  # from when its labels were read
    transposed: bool = False

    def chunks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """These rows, which ascend, in parts of bounded size."""
        # In step with the chunks that files tend to have, so that none is read twice.
        step = max(64, _VALUES_A_READ // self.shape[1] // 256 * 256) * (4 if self.transposed else 1)
        # A short gap is cheaper to read through than to seek over.
        breaks = np.flatnonzero((np.diff(rows) > 64) | (np.diff(rows // step) > 0)) + 1
        with concerning(self.origin), parsing("a matrix"), opened(self.path, self.stamp) as root:
            matrix = as_matrix(root[self.key])
            for start, stop in pairwise([0, *breaks, len(rows)]):
                span = slice(int(rows[start]), int(rows[stop - 1]) + 1)
                chunk = matrix[:, span].T if self.transposed else matrix[span]
                chunk = chunk if chunk.shape[0] == stop - start else chunk[rows[start:stop] - span.start]
                chunk = chunk.toarray() if sparse.issparse(chunk) else chunk
                yield np.ascontiguousarray(chunk, float if chunk.dtype == np.float64 else np.float32)


@dataclass(frozen=True)
class _Piece:
    stored: Stored
    rows: np.ndarray
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Rows:
    """Rows of stored matrices, with the steps that each row goes through as it is read. Indexing reads."""

    pieces: tuple[_Piece, ...]
    width: int

    @classmethod
    def of(cls, stored: Stored) -> Rows:
        return cls((_Piece(stored, np.arange(stored.shape[0])),), stored.shape[1])

    def __len__(self) -> int:
        return sum(len(piece.rows) for piece in self.pieces)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def size(self) -> int:
        return len(self) * self.width

    @property
    def T(self) -> Rows:
        (piece,) = self.pieces
        return Rows.of(
            replace(piece.stored, shape=piece.stored.shape[::-1], transposed=not piece.stored.transposed)
        )

    def select(self, rows: slice | np.ndarray) -> Rows:
        """A slice, or ascending positions, without reading them."""
        wanted = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        starts = np.cumsum([0, *(len(piece.rows) for piece in self.pieces)])
        cuts = np.searchsorted(wanted, starts)
        pieces = (
            replace(
                self.pieces[number],
                rows=self.pieces[number].rows[wanted[cuts[number] : cuts[number + 1]] - starts[number]],
            )
            for number in np.flatnonzero(np.diff(cuts))
        )
        return Rows(tuple(pieces), self.width)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        chosen, values, filled = self.select(rows), np.empty((0, self.width), np.float32), 0
        for piece in chosen.pieces:
            for chunk in piece.stored.chunks(piece.rows):
                for step in piece.steps:
                    chunk = step(chunk)
                if not filled:
                    values = np.empty(chosen.shape, chunk.dtype)
                elif chunk.itemsize > values.itemsize:
                    values = values.astype(chunk.dtype)
                values[filled : filled + len(chunk)] = chunk
                filled += len(chunk)
        return values


# Samples × genes, in memory or not. The functions below treat both alike.
Matrix = Any


def mapped(values: Matrix, step: Step, width: int) -> Matrix:
    """Apply a step that acts on each row alone: at once, or whenever rows are read."""
    if isinstance(values, Rows):
        return Rows(tuple(replace(piece, steps=(*piece.steps, step)) for piece in values.pieces), width)
    return step(values)


def take_columns(values: Matrix, columns: np.ndarray) -> Matrix:
    if np.array_equal(columns, np.arange(values.shape[1])):
        return values
    return mapped(values, lambda rows: np.take(rows, columns, axis=1), len(columns))


def take_rows(values: Matrix, rows: slice | np.ndarray) -> Matrix:
    return values.select(rows) if isinstance(values, Rows) else values[rows]


def stacked(parts: Sequence[Matrix]) -> Matrix:
    if isinstance(parts[0], Rows):
        return Rows(tuple(piece for part in parts for piece in part.pieces), parts[0].width)
    return parts[0] if len(parts) == 1 else np.vstack(parts)


def probe_rows(values: Matrix) -> slice | np.ndarray:
    """The rows to learn a table's scale and normalisation from: all those in memory, or short runs spread over a file."""
    length = max(4, _PROBE_VALUES // values.shape[1] // _PROBE_RUNS)
    if not isinstance(values, Rows) or len(values) <= length * _PROBE_RUNS:
        return slice(None)
    return np.add.outer(
        np.linspace(0, len(values) - length, _PROBE_RUNS).astype(int), np.arange(length)
    ).ravel()
