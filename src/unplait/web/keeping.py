"""What the app keeps: loaded results in memory, and its own small files on disk."""

import json
import os
import re
import threading
from collections.abc import Callable, Collection
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any

from unplait.errors import concerning, parsing, require
from unplait.io.results import whole_file


def kept[Loaded](most: int) -> Callable[[Callable[..., Loaded]], Callable[..., Loaded]]:
    """Keep the last few answers. Requests that arrive together wait for one load."""

    def decorate(load: Callable[..., Loaded]) -> Callable[..., Loaded]:
        cached, lock = lru_cache(most)(load), threading.RLock()

        @wraps(load)
        def once(*key: Any) -> Loaded:
            with lock:
                return cached(*key)

        return once

    return decorate


def write_state(path: Path, version: int, state: dict[str, Any]) -> None:
    """Whole or not at all, and on the disk before the page is told so."""
    with whole_file(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(json.dumps({"format_version": version, **state}))
        file.flush()
        os.fsync(file.fileno())


def read_state(path: Path, version: int) -> dict[str, Any]:
    with concerning(path), parsing("JSON"):
        require(not path.is_symlink(), "is a link, which the app does not follow.")
        state = json.loads(path.read_text(encoding="utf-8"))
        require(state.pop("format_version") <= version, "is from a newer release. Upgrade unplait.")
        return dict(state)


def private_folder(path: Path) -> Path:
    """Made, if need be, so that other users of the machine cannot look in."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def free_name(wanted: str, taken: Collection[str]) -> str:
    """A name for a folder, from whatever the user typed."""
    stem = re.sub(r"[^\w+-]+", "-", wanted).strip("-_")[:60] or "untitled"
    used = {name.casefold() for name in taken}
    names = (stem if number == 1 else f"{stem}-{number}" for number in range(1, len(used) + 2))
    return next(name for name in names if name.casefold() not in used)
