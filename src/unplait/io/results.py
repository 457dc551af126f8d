"""A folder of results that appears whole or not at all, and replaces only what unplait wrote."""

import hashlib
import json
import os
import secrets
import shutil
import socket
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from unplait.errors import InputError, concerning, listing, require

RECORD = "run.json"
_LOCK, _EARLIER = ".unplait-lock", "unplait-earlier-"
_PARTIAL = f".unplait-partial-{zlib.crc32(socket.gethostname().encode()):08x}-"
_WHOLE_HASH_BYTES = 1 << 28


def checksum(path: Path) -> str:
    """SHA-256 of a file. Past 256 MB, and for a Zarr store, it covers the sizes and 64 evenly spaced pieces of each file."""
    if (path / RECORD).is_file():
        parts = "".join(f"{part.name} {checksum(part)}" for part in sorted(path.iterdir()))
        return "folder-sha256:" + hashlib.sha256(parts.encode()).hexdigest()
    if path.is_file() and path.stat().st_size <= _WHOLE_HASH_BYTES:
        with path.open("rb") as file:
            return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()
    digest = hashlib.sha256()
    for part in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
        size = part.stat().st_size
        digest.update(f"{part.relative_to(path)} {size}".encode())
        with part.open("rb") as file:
            for start in range(0, size, max(1 << 20, size // 64)):
                file.seek(start)
                digest.update(file.read(1 << 14))
    return "sampled-sha256:" + digest.hexdigest()


def read_record(folder: Path) -> dict[str, Any] | None:
    """The run.json that unplait left in a folder, if there is one."""
    with suppress(OSError, ValueError):
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        if (
            isinstance(record, dict)
            and record.get("program") == "unplait"
            and isinstance(record.get("outputs"), dict)
        ):
            return record
    return None


def is_as_written(path: Path) -> bool:
    """Whether a verb wrote this file of a result, and nobody changed it since."""
    record = read_record(path.parent)
    return bool(record and path.is_file() and record["outputs"].get(path.name) == checksum(path))


def _replaceable(folder: Path, command: str, names: Iterable[str], inputs: Iterable[Path]) -> list[Path]:
    """The files of an earlier run that this one supersedes. Raises if anything else is in the way."""
    record = read_record(folder)
    earlier = {}
    if record:
        require(
            record.get("command") == command,
            f"holds the results of 'unplait {record.get('command')}', which this would replace. Choose another folder.",
        )
        listed = (path for path in folder.iterdir() if path.name in record["outputs"])
        earlier = {path.name: path for path in listed if record["outputs"][path.name] == checksum(path)}
        earlier[RECORD] = folder / RECORD
    elif aside := sorted(folder.glob(f"{_EARLIER}*/{RECORD}")):
        raise InputError(
            f"another run is replacing this result, or stopped while it did. {_kept_in(aside[0].parent)}"
        )
    foreign = [
        name
        for name in names
        if name not in earlier and ((folder / name).exists() or (folder / name).is_symlink())
    ]
    require(
        not foreign,
        f"already has {listing(foreign)}, which unplait did not write or which changed since. Choose another folder.",
    )
    for path in inputs if earlier else []:
        require(
            not _is_among(path, earlier.values()),
            f"{path} is an input, and would be replaced. Choose another folder.",
        )
    return sorted(earlier.values(), key=lambda path: path.name != RECORD)


def _is_among(source: Path, files: Iterable[Path]) -> bool:
    """Whether an input, or a file of an input folder, is one of these or lies inside one, wherever links lead."""
    parts = [
        Path(os.path.realpath(part)) for part in (source, *(source.iterdir() if source.is_dir() else ()))
    ]
    places = {place for part in parts for place in (part, *part.parents)}
    # The system compares the folders, since some disks ignore the case of names.
    return any(
        place.name == file.name and place.exists() and place.parent.samefile(file.parent)
        for file in map(Path.resolve, files)
        for place in places
    )


@contextmanager
def result_folder(folder: Path, record: dict[str, Any], inputs: list[Path]) -> Iterator[Path]:
    """Yield an empty folder to write into. If all goes well, its files and `record` then appear in `folder`."""
    with concerning(folder):
        require(folder.is_dir() or not folder.exists(), "is a file. Give a folder for -o.")
        _replaceable(folder, record["command"], [RECORD], inputs)
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    _clear_abandoned(nearest)
    staging = nearest / f"{_PARTIAL}{os.getpid()}-{secrets.token_hex(4)}"
    try:
        staging.mkdir()
    except OSError as error:
        raise InputError(
            f"{folder}: cannot be written ({error.strerror}). Choose another folder for -o."
        ) from error
    try:
        yield staging
        record["outputs"] = {path.name: checksum(path) for path in sorted(staging.iterdir())}
        (staging / RECORD).write_text(
            json.dumps(record, indent=1, default=str, ensure_ascii=False), encoding="utf-8"
        )
        with concerning(folder):
            _publish(staging, folder, record["command"], inputs)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _clear_abandoned(folder: Path) -> None:
    """Remove what killed runs of this machine left unfinished."""
    for staging in folder.glob(f"{_PARTIAL}[0-9]*"):
        import psutil

        process = staging.name.removeprefix(_PARTIAL).split("-")[0]
        if process.isdecimal() and not psutil.pid_exists(int(process)):
            shutil.rmtree(staging, ignore_errors=True)


def _publish(staging: Path, folder: Path, command: str, inputs: list[Path]) -> None:
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # another run got there first
            staging.rename(folder)
            return
    try:
        (folder / _LOCK).mkdir()
    except FileExistsError:
        raise InputError(f"another run is writing here. If none is, delete {folder / _LOCK}.") from None
    try:
        # run.json leaves first and arrives last: a folder without it is never taken for a whole result.
        new = sorted(staging.iterdir(), key=lambda path: path.name == RECORD)
        _exchange(folder, _replaceable(folder, command, [path.name for path in new], inputs), new)
    finally:
        (folder / _LOCK).rmdir()


def _exchange(folder: Path, old: list[Path], new: list[Path]) -> None:
    """The old files wait in a folder that nothing clears away, until the new ones are all in place."""
    aside = folder / f"{_EARLIER}{secrets.token_hex(4)}"
    moves = [*((path, aside / path.name) for path in old), *((path, folder / path.name) for path in new)]
    begun: list[tuple[Path, Path]] = []
    try:
        aside.mkdir()
        for source, target in moves:
            begun.append((source, target))  # first, since an interrupt can come just after the rename
            source.rename(target)
    except BaseException as error:
        _put_back(begun, aside)
        if isinstance(error, OSError) and begun:
            raise InputError(
                f"{begun[-1][0].name} cannot be replaced ({error.strerror or error}). If it is open in another program, "
                "close it and run again. The folder is as it was."
            ) from error
        raise
    shutil.rmtree(aside, ignore_errors=True)


def _put_back(begun: list[tuple[Path, Path]], aside: Path) -> None:
    try:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.rename(source)
    except BaseException as error:  # a second interrupt too
        raise InputError(
            f"the result could not be replaced, nor the folder put back as it was. {_kept_in(aside)}"
        ) from error
    with suppress(OSError):
        aside.rmdir()


def _kept_in(aside: Path) -> str:
    return f"Nothing was deleted: the earlier files that are not in place are in {aside}. Move them back, or choose another folder."


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a name to write to, and move that file to `path` once it is complete."""
    partial = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
