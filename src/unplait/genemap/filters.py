"""PRESTO's filters: detection, and the coefficient of variation against that of genes with a like mean."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.errors import require
from unplait.genemap.settings import Filters

FEWEST_GENES, USUAL_GENES, MOST_GENES = 1500, 2000, 4000
PAPER_CV = 1.5
_USUAL_POINTS = 8000


class Selection(NamedTuple):
    kept: np.ndarray
    detected: np.ndarray
    filters: Filters  # with the defaults filled in


@dataclass(frozen=True)
class FilterStatistics:
    """What the filters need to know of every measured gene. Trying thresholds on it takes milliseconds."""

    genes: pd.Index
    means: np.ndarray  # conditions × genes, of the logs
    cvs: np.ndarray  # conditions × genes; NaN for a constant gene
    examples: np.ndarray  # conditions × up to 256 samples × genes, in the input's units
    samples: int  # in each condition
    floor: float  # the default level of detection
    standardised: bool  # the input was z-scores, in which every gene varies alike

    def select(self, filters: Filters, detections: np.ndarray | None = None) -> Selection:
        """`detections` counts the samples in which each gene was detected. Without it, the examples stand for all."""
        level = self.floor if filters.min_expression is None else filters.min_expression
        needed = max(2, -(-self.samples // 5)) if filters.min_samples is None else filters.min_samples
        require(
            needed <= self.samples,
            f"--min-samples is {needed:,}, but there are only {self.samples:,} samples{' in a condition' * (len(self.means) > 1)}.",
        )
        if detections is None:
            detections = count_detections(self.examples, level) * (self.samples / self.examples.shape[1])
        detected = ((detections >= needed) & ~np.isnan(self.cvs)).all(axis=0)
        relative = self.relative_cvs(detected)
        multiple = filters.min_cv
        if multiple is None:
            multiple = 0.0 if self.standardised else default_multiple(relative[detected], len(self.means))
        return Selection(relative >= multiple, detected, Filters(level, needed, multiple))

    def relative_cvs(self, detected: np.ndarray) -> np.ndarray:
        """Each detected gene's CV over its decile's median, in the condition where that is largest."""
        relative = np.full(len(self.genes), np.nan)
        relative[detected] = np.max(
            [
                relative_cv(means[detected], cvs[detected])
                for means, cvs in zip(self.means, self.cvs, strict=True)
            ],
            axis=0,
        )
        return relative

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        """The range over which each filter is worth moving."""
        low, high = np.nanquantile(self.examples[0, :8], [0, 0.95])
        return {
            "min_expression": (min(float(low), self.floor), max(float(high), self.floor)),
            "min_samples": (0, self.samples),
            "min_cv": (0.0, 5.0),
        }


def count_detections(values: np.ndarray, level: float) -> np.ndarray:
    """Conditions × genes, from conditions × samples × genes. A value counts unless it is below the level by more than rounding."""
    return np.count_nonzero(values >= level - 1e-6 * max(abs(level), 1e-3), axis=1)


def default_floor(values: np.ndarray, offset: float | None) -> float:
    """Just above the lowest value, at which undetected genes pile up.

    For linear values it is the offset of their logs (1, for TPM), if that leaves plenty of genes.
    """
    if offset and np.sum(np.mean(values >= offset, axis=1).min(axis=0) >= 0.2) > MOST_GENES:
        return offset
    lowest = float(np.fmin.reduce(values, axis=None))
    above = values[values > lowest + 1e-5 * max(abs(lowest), 1e-3)]
    return float(above.min()) if len(above) else lowest


def geometric_cv(log2_sds: np.ndarray) -> np.ndarray:
    """The CV of log-normal values. Unlike the CV of the logs, it does not depend on where their zero lies."""
    return np.sqrt(np.expm1(np.minimum((np.log(2) * log2_sds) ** 2, 600)))


def relative_cv(means: np.ndarray, cvs: np.ndarray) -> np.ndarray:
    relative = np.empty(len(cvs))
    # Centred values have means that differ by rounding alone, and so share one decile.
    levels = means.round(2)
    if len(cvs):
        deciles = np.searchsorted(np.quantile(levels, np.linspace(0, 1, 11)[1:-1]), levels, side="right")
        for decile in np.unique(deciles):
            relative[deciles == decile] = cvs[deciles == decile] / np.median(cvs[deciles == decile])
    return relative


def default_multiple(relative: np.ndarray, conditions: int) -> float:
    """The paper's, unless that keeps too many genes or too few. With many conditions, fewer genes make enough points."""
    most = int(np.clip(_USUAL_POINTS // conditions, FEWEST_GENES, MOST_GENES))
    fewest, passing = min(USUAL_GENES, most), int(np.sum(relative >= PAPER_CV))
    if len(relative) <= fewest:
        return 0.0
    if fewest <= passing <= most:
        return PAPER_CV
    return float(np.sort(relative)[-(fewest if passing < fewest else most)])
