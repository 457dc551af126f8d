"""Jobs: the real command line, in a child process. All that is known of one is in files, so it outlives the server."""

import os
import re
import secrets
import shlex
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from unplait.errors import InputError, require
from unplait.io.results import read_record
from unplait.progress import WATCHER
from unplait.web.keeping import free_name, private_folder, read_state, write_state
from unplait.web.problems import NotFound

JOB_VERSION = 1
MOST_AT_ONCE = 4
_PROGRESS = re.compile(r"(.+): ([\d,]+) of ([\d,]+), about (.+) left")
_SECONDS_TO_TIDY = 3


class Jobs:
    def __init__(self, folder: Path, results: Path) -> None:
        self.folder, self.results = folder, results
        self._lock = threading.Lock()

    def _saved(self) -> dict[str, dict[str, Any]]:
        jobs = {}
        for path in sorted(self.folder.glob("*/job.json")):
            with suppress(InputError):
                jobs[path.parent.name] = read_state(path, JOB_VERSION)
        return jobs

    def _job(self, key: str) -> dict[str, Any]:
        if not (key.isalnum() and (self.folder / key / "job.json").is_file()):
            raise NotFound("there is no such job.")
        return read_state(self.folder / key / "job.json", JOB_VERSION)

    def destination(self, name: str) -> Path:
        running = [Path(job["out"]).name for job in self._saved().values() if _process(job)]
        return self.results / free_name(name, [*running, *(path.name for path in self.results.glob("*"))])

    def start(self, words: list[str], name: str, request: dict[str, Any] | None) -> str:
        """`request` is the form that asked for it, so that a job that fails can be put right."""
        with self._lock:
            require(
                sum(bool(_process(job)) for job in self._saved().values()) < MOST_AT_ONCE,
                f"{MOST_AT_ONCE} jobs are running already. Wait for one, or cancel it.",
            )
            key, out = secrets.token_hex(6), self.destination(name)
            words = [*words, "-o", str(out)]
            private_folder(self.results)
            folder = private_folder(private_folder(self.folder) / key)
            with (folder / "log").open("wb") as log:
                child = subprocess.Popen(
                    [sys.executable, "-P", "-m", "unplait", *words],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=os.environ | {WATCHER: str(folder / "snapshot"), "PYTHONIOENCODING": "utf-8"},
                    start_new_session=True,
                )
            job = {
                "command_line": shlex.join(["unplait", *words]),
                "out": str(out),
                "request": request,
                "started": time.time(),
                "pid": child.pid,
                "born": psutil.Process(child.pid).create_time(),
                "cancelled": False,
            }
            write_state(folder / "job.json", JOB_VERSION, job)
            threading.Thread(target=child.wait, daemon=True).start()
        return key

    def describe(self, key: str) -> dict[str, Any]:
        job = self._job(key)
        running = bool(_process(job))
        lines = (self.folder / key / "log").read_text(encoding="utf-8", errors="replace").splitlines()
        record = None if running else read_record(Path(job["out"]))
        # A later job may have taken the name that this one left free.
        finished = job.get("finished") or (record is not None and not job["cancelled"] and "error" not in job)
        state = (
            "running" if running else "done" if finished else "cancelled" if job["cancelled"] else "failed"
        )
        if state in ("done", "failed") and not {"finished", "error"} & set(job):
            job |= {"finished": True} if finished else {"error": _last_words(lines)}
            write_state(self.folder / key / "job.json", JOB_VERSION, job)
        step = _PROGRESS.fullmatch(lines[-1]) if lines and running else None
        return {
            "id": key,
            "name": Path(job["out"]).name,
            "out": job["out"],
            "state": state,
            "error": job.get("error"),
            "command_line": job["command_line"],
            "request": job["request"],
            "seconds": time.time() - job["started"],
            "progress": step
            and {
                "step": step[1],
                "share": int(step[2].replace(",", "")) / max(1, int(step[3].replace(",", ""))),
            },
            "log": [line for line in lines if not _PROGRESS.fullmatch(line)][-60:],
            "snapshot": (self.folder / key / "snapshot").exists(),
        }

    def unfinished(self) -> list[dict[str, Any]]:
        jobs = [self.describe(key) for key, job in self._saved().items() if not job.get("finished")]
        return sorted((job for job in jobs if job["state"] != "done"), key=lambda job: job["seconds"])

    def snapshot(self, key: str) -> bytes:
        self._job(key)
        path = self.folder / key / "snapshot"
        return path.read_bytes() if path.exists() else b""

    def cancel(self, key: str) -> None:
        job = self._job(key)
        if process := _process(job):
            write_state(self.folder / key / "job.json", JOB_VERSION, job | {"cancelled": True})
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                process.terminate()  # the command line then clears its unfinished output away
                for member in psutil.wait_procs(family, _SECONDS_TO_TIDY)[1]:
                    member.kill()

    def cancel_all(self) -> None:
        for key in self._saved():
            self.cancel(key)

    def dismiss(self, key: str) -> None:
        self.cancel(key)
        shutil.rmtree(self.folder / key)


def _process(job: dict[str, Any]) -> psutil.Process | None:
    """The job's process, if it still runs. Its time of birth tells it from a later one with the same number."""
    with suppress(psutil.Error):
        process = psutil.Process(job["pid"])
        if abs(process.create_time() - job["born"]) < 2 and process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None


def _last_words(lines: list[str]) -> str:
    for position in reversed(range(len(lines))):
        if lines[position].startswith("Error: "):
            return "\n".join(lines[position:]).removeprefix("Error: ")
    if any(line.startswith("Traceback") for line in lines):
        return f"unplait met a fault of its own: {lines[-1]}"
    return "the job stopped before it finished. It may have run out of memory, or the machine was restarted."
