"""Samples × features, with what each feature is and how the table was made; and what makes one from a study."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from unplait.core.origin import Origin, remember
from unplait.core.study import Study
from unplait.genes import OTHER

_UNITS = {
    "activities": "activity",
    "scores": "score",
    "fractions": "fraction",
    "gate means": "mean log2 expression",
}


class Featurizer(Protocol):
    """A model, a deconvolver, gates or gene sets. It holds all that it needs, and no path."""

    def features(self, study: Study) -> Features: ...

    def parts(self) -> dict[str, Any]:
        """Arrays, numbers and text, to be saved inside a classifier or a signature."""
        ...


@dataclass(frozen=True)
class Features:
    values: pd.DataFrame  # samples × features
    sheet: pd.DataFrame
    origin: Origin = field(default_factory=lambda: Origin(""))
    descriptions: pd.DataFrame = field(default_factory=pd.DataFrame)  # of LVs and gates: name and top_genes
    genes: Mapping[str, Collection[str]] = field(default_factory=dict)  # those that stand for each feature
    unit: str = ""
    library_sizes: np.ndarray | None = None  # set for counts, whose values are log CPM
    raw: bool = False  # they carried depth, so like counts they are noisier where they are low
    species: str = OTHER  # if the features are genes
    keep_ids: bool = False
    featurizer: Featurizer | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", self.unit or _UNITS.get(self.origin.kind, "value"))

    @property
    def names(self) -> dict[str, str]:
        return dict(self.descriptions.get("name", {}))

    def of_samples(self, rows: np.ndarray) -> Features:
        """By a mask."""
        sizes = None if self.library_sizes is None else self.library_sizes[rows]
        return replace(self, values=self.values[rows], sheet=self.sheet[rows], library_sizes=sizes)

    def frame(self) -> pd.DataFrame:
        """What a public function returns: the values, which remember the rest."""
        values = self.values.copy(deep=False)
        return remember(values, self.origin, self.sheet, self, descriptions=self.descriptions.to_dict())

    def as_study(self, source: str = "") -> Study:
        """For a method that takes genes or features alike. They are of no species, and their scale is left alone."""
        names = pd.Index(self.values.columns.astype(str), dtype=object)
        origin = replace(self.origin, normalised=True)
        return Study(
            self.values.to_numpy(float), names, self.sheet, "log", OTHER, False, source, origin=origin
        )
