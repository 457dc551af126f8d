"""A lock on a folder. The system lets go of it when its process ends, so a killed run never blocks the next."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unplait.errors import InputError

_LOCK_FILE = "in-use.lock"


class InUse(InputError):
    """Another run holds the folder."""

    located = True


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder if need be."""
    path = folder / _LOCK_FILE
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        # The last holder may remove the file, and the folder, at any moment until the lock is ours.
        with suppress(FileNotFoundError):
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            try:
                _take(descriptor, folder)
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    break
                raise FileNotFoundError
            except BaseException:
                os.close(descriptor)
                raise
    try:
        yield
    finally:
        if sys.platform == "win32":  # which removes no file that anyone has open
            os.close(descriptor)
            with suppress(OSError):
                path.unlink()
        else:
            path.unlink(missing_ok=True)
            os.close(descriptor)


def _take(descriptor: int, folder: Path) -> None:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Any other error is from a network disk that has no locks, where a job must still run.
        if error.errno in (errno.EAGAIN, errno.EACCES):
            raise InUse(
                f"another run is working in {folder}. Wait for it to end, or choose another -o or --work-dir."
            ) from None
