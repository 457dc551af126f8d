"""Write an h5ad file so that a full disk is an ordinary error."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class _Forgiving(io.FileIO):
    """HDF5 crashes the process after a write fails. So it is not told, and the failure is raised once it has closed the file."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return size

    def truncate(self, size: int | None = None, /) -> int:
        return 0 if self.failure else super().truncate(size)


@contextmanager
def writing_h5ad(path: Path, mode: str = "w") -> Iterator[Any]:
    """Yield the root of a new file, or with "r+" of an existing one, for anndata's write_elem."""
    import anndata
    import h5py

    with _Forgiving(path, mode[0] + "+") as raw:
        try:
            with h5py.File(raw, mode) as file, anndata.settings.override(allow_write_nullable_strings=True):
                file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
                yield file
        finally:
            if raw.failure:
                raise raw.failure
