"""What was done to the input. A note goes to standard error, and into every open record."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_logger = logging.getLogger("unplait")
_records: ContextVar[tuple[list[str], ...]] = ContextVar("records", default=())
_prefix: ContextVar[str | None] = ContextVar("prefix", default="")


def note(text: str, *, repeat: bool = False) -> None:
    """A repeat, which the user has seen before, is only recorded."""
    prefix = _prefix.get()
    if prefix is None:
        return
    text = prefix + text
    records = _records.get()
    if not (repeat or (records and text in records[0])):
        _logger.warning(text)
    for record in records:
        if text not in record:
            record.append(text)


@contextmanager
def recording() -> Iterator[list[str]]:
    """Collect the notes made inside."""
    record: list[str] = []
    token = _records.set((*_records.get(), record))
    try:
        yield record
    finally:
        _records.reset(token)


@contextmanager
def prefixed(prefix: str | None) -> Iterator[None]:
    """Say which input the notes made inside are about. None drops them, for work that repeats itself."""
    outer = _prefix.get()
    token = _prefix.set(None if outer is None or prefix is None else outer + prefix)
    try:
        yield
    finally:
        _prefix.reset(token)
