"""Notice that a file changed, without reading it all."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unplait.errors import require

Stamp = tuple[tuple[str, int, int, int], ...]
_PIECES, _PIECE_BYTES = 8, 1 << 10


def file_stamp(path: Path, *, deep: bool = True) -> Stamp:
    """What changes when a file, or anything in a folder, does. Unless `deep`, only a folder's top files count."""
    with suppress(FileNotFoundError):
        files = sorted(filter(Path.is_file, path.glob("**/*" if deep else "*"))) if path.is_dir() else [path]
        # Of a folder's many files, an even spread is looked into.
        step = max(1, len(files) // 64)
        return tuple(_of_file(file, path, number % step == 0) for number, file in enumerate(files))
    return ()


def _of_file(file: Path, top: Path, look_inside: bool) -> tuple[str, int, int, int]:
    status, content = file.stat(), 0
    if look_inside:  # a copy can keep the size and the time of what it replaces
        with file.open("rb", buffering=0) as opened:
            for piece in range(_PIECES):
                opened.seek(status.st_size * piece // _PIECES)
                content = zlib.crc32(opened.read(_PIECE_BYTES), content)
    return str(file.relative_to(top)), status.st_size, status.st_mtime_ns, content


def require_unchanged(path: Path, stamp: Stamp, *, deep: bool = True) -> None:
    require(
        file_stamp(path, deep=deep) == stamp,
        "was changed, replaced or removed while it was being read. Run again once nothing is writing to it.",
    )


@contextmanager
def unchanged(path: Path, stamp: Stamp | None = None) -> Iterator[None]:
    """For one read of a file or a Zarr store, which must stay as it is now, or as its shallow `stamp` has it."""
    if stamp is None:
        stamp = file_stamp(path, deep=False)
    else:
        require_unchanged(path, stamp, deep=False)
    try:
        yield
    except Exception:
        require_unchanged(path, stamp, deep=False)  # the likelier cause
        raise
    require_unchanged(path, stamp, deep=False)
