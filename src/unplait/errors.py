"""The one error that users are meant to see, and helpers for its wording."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike


class InputError(ValueError):
    """A mistake in the input or the options. The message names the cause and the remedy."""

    located = False


@contextmanager
def concerning(source: object) -> Iterator[None]:
    """Put the name of a file before any InputError raised inside, unless it has one already. Data in memory have no name."""
    try:
        yield
    except InputError as error:
        if isinstance(source, str | PathLike) and source and not error.located:
            error.args, error.located = (f"{source}: {error}",), True
        raise


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an InputError."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        cause = str(error).strip().split("\n")[0][:200] or type(error).__name__
        raise InputError(
            f"cannot be read as {what} ({cause}). If the file is damaged or cut short, copy or save it again."
        ) from error


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_choice(name: str, value: object, choices: Iterable[object]) -> None:
    allowed = list(choices)
    require(value in allowed, f"{name} cannot be {value!r}. Choose from: {listing(allowed, 30)}.")


def listing(names: Iterable[object], most: int = 6) -> str:
    """'a, b, c and 4 more'."""
    items = [str(name)[:60] for name in names]
    shown = ", ".join(items[:most]) or "none"
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def count(number: int, noun: str) -> str:
    """'1 gene', '2,000 genes'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
