"""The verbs of diseases."""

from typing import Any

VERBS: list[Any] = []
