"""The verbs of web."""

from typing import Any

VERBS: list[Any] = []
