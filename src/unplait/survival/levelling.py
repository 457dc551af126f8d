"""Take each patient's overall level out of expression, alike in training and in prediction."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unplait.core.moments import row_blocks
from unplait.core.study import Study
from unplait.genes import OTHER
from unplait.stats.arrays import mean_of_seen
from unplait.stats.level import sample_levels, steady_means

# Fewer are a panel, chosen for a purpose, and what they share may be just what it was made to measure.
FEWEST_GENES = 250
_FEWEST_STEADY_GENES = 50
_EXAMINED = 500


def has_level(study: Study) -> bool:
    """Counts lose theirs to TMM, and z-scores have none."""
    return study.scale in ("log", "linear") and len(study.genes) >= FEWEST_GENES


def learn_baseline(study: Study) -> pd.Series | None:
    """The mean logs of some steady genes, against which a level is measured. None if there is no level to take out."""
    if not has_level(study):
        return None
    logs = _logs(study.values[:: -(-len(study.samples) // _EXAMINED)], study.scale)
    baseline = pd.Series(steady_means(logs), study.genes).dropna()
    if len(baseline) < _FEWEST_STEADY_GENES:
        return None
    # Rows with unknown names may be scores. Genes differ in abundance, and scores all lie about zero.
    if study.species == OTHER:
        means = mean_of_seen(logs, axis=0)
        if np.nanmedian(np.abs(means)) < np.nanmedian(np.abs(logs - means)):
            return None
    return baseline


def levelled(study: Study, baseline: pd.Series, columns: np.ndarray) -> Study:
    """`columns` are where the study has the baseline's genes, or -1.

    Linear values are divided before any offset is added for the log, so that a factor leaves no trace.
    """
    values = np.array(study.values[:], np.result_type(study.values.dtype, np.float32))
    known = columns >= 0
    for rows in row_blocks(*values.shape):
        logs = _logs(values[rows][:, columns[known]], study.scale)
        levels = sample_levels(logs, baseline.to_numpy()[known])[:, None]
        values[rows] = values[rows] - levels if study.scale == "log" else values[rows] / np.exp2(levels)
    return replace(study, values=values)


def _logs(values: np.ndarray, scale: str) -> np.ndarray:
    return values if scale == "log" else np.log2(np.where(values > 0, values, np.nan))
