"""The verbs of traits."""

from typing import Any

VERBS: list[Any] = []
