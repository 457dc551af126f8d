"""Progress on standard error: a bar in a terminal, a line now and then in a log, nothing for quick work."""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

BAR_AFTER_SECONDS = 1.0
# The web app names a file here when it starts a job, and then shows that job's progress as it happens.
WATCHER = "UNPLAIT_SNAPSHOT"
LINE_EVERY_SECONDS = 0.25 if WATCHER in os.environ else 5.0


def snapshot(positions: Any) -> None:
    """Show whoever watches this job the points × 2 array of an embedding, as it is now."""
    if name := os.environ.get(WATCHER):
        partial = Path(f"{name}.partial")
        with suppress(OSError):  # a lost frame is no reason to lose the job
            partial.write_bytes(positions.astype("<f4").tobytes())
            partial.replace(name)


def track[Item](items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    started = last_line = time.monotonic()
    terminal, bar = sys.stderr.isatty(), None
    with ExitStack() as stack:
        for done, item in enumerate(items, 1):
            yield item
            now = time.monotonic()
            if terminal and now - started > BAR_AFTER_SECONDS:
                if bar is None:
                    from rich.console import Console
                    from rich.progress import Progress

                    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                    task = bar.add_task(description, total=total, completed=done)
                bar.update(task, completed=done)
            elif now - last_line > LINE_EVERY_SECONDS:
                left = timedelta(seconds=round((now - started) * (total - done) / done))
                print(f"{description}: {done:,} of {total:,}, about {left} left", file=sys.stderr)
                last_line = now
