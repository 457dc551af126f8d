"""The verbs of enrichment."""

from typing import Any

VERBS: list[Any] = []
