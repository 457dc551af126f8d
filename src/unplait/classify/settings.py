"""The options of training and evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from unplait.errors import require, require_choice

AUTO = "auto"
# The kinds of feature that each set uses.
FEATURE_SETS = {
    AUTO: ("expression", "pattern", "residuals", "fractions", "lvs"),
    "expression": ("expression",),
    "pattern": ("pattern",),
    "residuals": ("residuals",),
    "fractions": ("fractions",),
    "product": ("residuals", "fractions"),
    "lvs": ("lvs",),
}
GENE_KINDS = ("expression", "pattern", "residuals")
LEARNER_NAMES = ("elastic_net", "svm", "forest")
TOPS = (30, 100, 300, 1000)
REPEATS, MAX_REPEATS = 3, 100


@dataclass(frozen=True)
class Settings:
    label: str = "group"
    control: Sequence[str] | str | None = None
    diseases: Sequence[str] = ()  # all, if none is named
    features: Sequence[str] = (AUTO,)  # the first is the one that is saved, and drawn in most detail
    learners: Sequence[str] = LEARNER_NAMES[:1]
    tops: Sequence[int] = TOPS
    subject: str | None = None
    signature: Any = None
    signature_scale: str | None = None
    markers: Any = None
    method: str | None = None
    ols: bool = False
    model: Any = None
    repeats: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        for name in self.features:
            require_choice("features", name, FEATURE_SETS)
        for name in self.learners:
            require_choice("learner", name, LEARNER_NAMES)
        require(self.tops and min(self.tops) >= 1, "top must be at least 1.")
        require(1 <= self.repeats <= MAX_REPEATS, f"repeats must be from 1 to {MAX_REPEATS}.")
        require(self.seed >= 0, "the seed cannot be negative.")
        require(
            self.model is not None or "lvs" not in self.features, "LVs need a model. Give one with --model."
        )
        require(self.model is None or "lvs" in self.kinds, "--model is for the features auto and lvs.")

    @property
    def kinds(self) -> tuple[str, ...]:
        wanted = {kind for name in self.features for kind in FEATURE_SETS[name]}
        return tuple(
            kind
            for kind in FEATURE_SETS[AUTO]
            if kind in wanted and (kind != "lvs" or self.model is not None)
        )

    @property
    def compared(self) -> list[str]:
        """The feature sets to evaluate. The default brings all those that it is made from."""
        others = [name for name, kinds in FEATURE_SETS.items() if set(kinds) <= set(self.kinds)]
        return list(dict.fromkeys([*self.features, *(others if AUTO in self.features else [])]))
