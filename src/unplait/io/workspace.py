"""Where a large job keeps its unfinished work, and what runs its blocks."""

import hashlib
import logging
import os
import shutil
import tempfile
import time
import warnings
import zipfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from unplait.errors import InputError, concerning, require
from unplait.io.locks import InUse, locked
from unplait.io.resources import Resources
from unplait.io.results import whole_file
from unplait.io.stamps import Stamp, file_stamp, require_unchanged
from unplait.notes import note
from unplait.threads import in_background, own_threads

CHECKPOINT_SECONDS = 20.0
_MOST_BLOCKS_AT_ONCE = 4
_OURS = ("converted-*.h5ad", "checkpoint-*", ".partial-*-converted-*", ".partial-*-checkpoint-*")


def key_of(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if hasattr(part, "shape"):
            part = np.asarray(part)
            digest.update(
                repr(part.tolist()).encode() if part.dtype == object else np.ascontiguousarray(part).data
            )
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()[:24]


@dataclass
class Workspace:
    """With no folder, nothing is streamed or kept, and blocks run here."""

    folder: Path | None = None
    always_stream: bool = False
    client: Any = None
    inputs: str = ""  # the key of the files that are being streamed, and of how they are read
    _due: float = field(default_factory=lambda: time.monotonic() + CHECKPOINT_SECONDS)
    _watched: dict[Path, Stamp] = field(default_factory=dict)
    _lock: ExitStack | None = None

    def claim(self) -> None:
        """From now on, no other run may use the folder."""
        if self.folder and not self._lock:
            with ExitStack() as stack:
                stack.enter_context(locked(self.folder))
                self._lock = stack.pop_all()

    def release(self) -> bool:
        """Whether this run had the folder."""
        lock, self._lock = self._lock, None
        if lock:
            lock.close()
        return bool(lock)

    def watch(self, path: Path) -> Stamp:
        """Take a file as a streamed input, which must then stay as it is until the job ends."""
        with suppress(OSError):  # a job that keeps nothing needs no folder that it can write to
            self.claim()
        if path not in self._watched:
            self._watched[path] = file_stamp(path)
        return self._watched[path]

    def check_inputs(self) -> None:
        """Once the reading is done."""
        while self._watched:
            path, stamp = self._watched.popitem()
            with concerning(path):
                require_unchanged(path, stamp)

    def file(self, name: str) -> Path:
        assert self.folder
        self.claim()
        return self.folder / name

    def resume(self, stage: str, key: str) -> dict[str, np.ndarray] | None:
        """What `save` kept for this stage, if it was of the same input and options."""
        if not (self.folder and self.inputs and (path := self.file(f"checkpoint-{stage}.npz")).exists()):
            return None
        what = stage.split("-")[0]
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(path) as saved:
            if saved["key"] == self.inputs + key:
                arrays = {name: saved[name] for name in saved.files if name != "key"}
                note(f"Resumed the {what} from a checkpoint.")
                return arrays
        note(f"Started the {what} afresh: the checkpoint is of other input or options, or is damaged.")
        return None

    def save(self, stage: str, key: str, arrays: dict[str, Any], *, when_due: bool = False) -> None:
        if not (self.folder and self.inputs) or (when_due and time.monotonic() < self._due):
            return
        started = time.monotonic()
        with whole_file(self.file(f"checkpoint-{stage}.npz")) as partial:
            np.savez(partial, key=self.inputs + key, **arrays)
        if when_due and CHECKPOINT_SECONDS:
            # However large the checkpoints, they take at most a twentieth of the time.
            self._due = time.monotonic() + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - started))

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """The results in order. The next are worked on meanwhile, so reading overlaps with arithmetic."""
        if len(items) == 1 and not self.client:
            yield function(items[0])
        elif self.client:
            futures = deque(self._submit(self._tasks(function, items)))
            while futures:
                yield futures.popleft().result()
        else:
            with own_threads() as cores:
                yield from in_background(function, items, min(max(cores, 2), _MOST_BLOCKS_AT_ONCE))

    def reduce(
        self, function: Callable[[Any], Any], merge: Callable[[Any, Any], Any], items: Sequence[Any]
    ) -> Any:
        """On the cluster: merge the results in a fixed tree, so that losing a worker cannot change the answer."""
        from dask import delayed

        level = self._tasks(function, items)
        while len(level) > 1:
            level = [
                delayed(merge)(*level[start : start + 2]) if start + 1 < len(level) else level[start]
                for start in range(0, len(level), 2)
            ]
        return self._submit(level)[0].result()

    def _tasks(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        from dask import delayed

        # Wrapped, so that Dask neither looks inside them nor sends the function once for each task.
        shared = delayed(_Sealed(function), traverse=False)
        return [delayed(_Sealed.call)(shared, _Sealed(item)) for item in items]

    def _submit(self, tasks: list[Any]) -> list[Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return list(self.client.compute(tasks))

    def require_memory(self, needed: float, what: str, remedy: str) -> None:
        free = available_memory()
        require(
            needed < free,
            f"{what} needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. {remedy}",
        )

    def require_disk(self, needed: float, place: Path | None = None) -> None:
        if place := place or self.folder:
            place = next(folder for folder in (place, *place.absolute().parents) if folder.exists())
            free = shutil.disk_usage(place).free
            require(
                needed < free,
                f"this job needs about {needed / 1e9:.1f} GB of disk, and {place} has {free / 1e9:.1f} GB free. Free some, or choose another place with -o or --work-dir.",
            )


class _Sealed:
    def __init__(self, content: Any) -> None:
        self.content = content

    def call(self, item: _Sealed) -> Any:
        return self.content(item.content)


def available_memory() -> float:
    import psutil

    free = float(psutil.virtual_memory().available)
    # A container or a SLURM job may be allowed less than the machine has.
    with suppress(OSError, ValueError):
        group = Path("/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().split("0::")[-1].strip())
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                free = min(
                    free, int((folder / "memory.max").read_text()) - psutil.Process().memory_info().rss
                )
    return free


@contextmanager
def working(resources: Resources, beside: Path | None = None) -> Iterator[Workspace]:
    """A job's workspace. Its folder outlives a failure, so that the same command resumes; and success too, if the user named it."""
    with ExitStack() as stack:
        if resources.work_dir:
            folder = Path(resources.work_dir).absolute()
        elif beside:
            beside = beside.resolve()
            folder = (
                beside / ".unplait-work"
                if beside == Path.cwd()
                else beside.with_name(f".{beside.name}.unplait-work")
            )
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="unplait-")))
        client = (
            stack.enter_context(_cluster(resources)) if resources.scheduler or resources.workers else None
        )
        workspace = Workspace(folder, resources.stream or client is not None, client)
        try:
            yield workspace
            workspace.check_inputs()
            if folder.is_dir():
                with suppress(InUse):  # a job that streamed nothing leaves another's files alone
                    workspace.claim()
                    for pattern in _OURS[bool(resources.work_dir) :]:
                        for path in folder.glob(pattern):
                            path.unlink(missing_ok=True)
        except BaseException:
            if workspace.release() and (beside or resources.work_dir) and any(folder.glob("*")):
                note(f"Finished work is kept in {folder}, and the same command will use it.")
            raise
        finally:
            workspace.release()
            if not resources.work_dir:
                with suppress(OSError):
                    folder.rmdir()


@contextmanager
def _cluster(resources: Resources) -> Iterator[Any]:
    try:
        from dask import config
        from dask.system import CPU_COUNT
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError(
            "a cluster needs Dask. Install unplait with its dask extra, or: pip install 'dask[distributed]'."
        ) from None
    with ExitStack() as stack:
        address: Any = resources.scheduler
        if not address:
            threads = dict.fromkeys(
                ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"),
                max(1, CPU_COUNT // (resources.workers or 1)),
            )
            stack.enter_context(config.set({"distributed.nanny.pre-spawn-environ": threads}))
            # Dask passes these through our own environment, and leaves them there.
            for name in threads.keys() - os.environ.keys():
                stack.callback(os.environ.pop, name, None)
            options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
            address = stack.enter_context(
                LocalCluster(n_workers=resources.workers, threads_per_worker=1, memory_limit=0, **options)
            )
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {address}. Check the address, which looks like tcp://host:8786."
            ) from error
        yield client
