"""The verbs of genemap."""

from typing import Any

VERBS: list[Any] = []
