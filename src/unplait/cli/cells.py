"""The verbs of cells."""

from typing import Any

VERBS: list[Any] = []
