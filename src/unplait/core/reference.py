"""The means and SDs that z-scores are measured against."""

from dataclasses import dataclass

import pandas as pd

from unplait.core.normalisation import Normalisation


@dataclass(frozen=True)
class Reference:
    """Each gene's mean and SD in some samples, and how those samples were normalised."""

    means: pd.Series
    sds: pd.Series
    normalisation: Normalisation
    n_samples: int
    species: str
