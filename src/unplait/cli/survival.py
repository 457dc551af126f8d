"""The verbs of survival."""

from typing import Any

VERBS: list[Any] = []
