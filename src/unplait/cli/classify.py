"""The verbs of classify."""

from typing import Any

VERBS: list[Any] = []
