"""The passes over the samples. They go block by block, so memory does not grow with a study that is on disk."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from unplait.core.blocks import BLOCK_VALUES
from unplait.core.moments import Moments
from unplait.core.study import Study
from unplait.errors import count, require
from unplait.genemap.filters import FilterStatistics, count_detections, default_floor, geometric_cv
from unplait.genemap.neighbours import Neighbours, nearest_in_gram
from unplait.genemap.pairing import Pairing
from unplait.genemap.profiles import scaled, tempering, working_values
from unplait.io.lazy import Matrix, take_columns
from unplait.io.workspace import Workspace
from unplait.progress import track
from unplait.threads import in_background

_EXAMPLES = 256
_LOWEST_PAPER_MEAN = 1.0


@dataclass(frozen=True)
class Measured:
    study: Study  # as logs
    pairing: Pairing
    scaling: str
    were_logs: bool
    statistics: FilterStatistics
    detections: np.ndarray  # conditions × genes
    centres: np.ndarray  # conditions × genes: what profiles are taken from,
    divisors: np.ndarray  # and what they are divided by


def measure_genes(
    study: Study, pairing: Pairing, scaling: str, level: float | None, workspace: Workspace
) -> Measured:
    were_logs, normalisation = study.scale in ("log", "z"), study.normalisation()
    require(
        scaling == "z" or study.scale != "z",
        f"holds z-scores, which have no mean for --scaling {scaling} to divide by.",
    )
    logged, offset = study.normalised(normalisation), normalisation.offset
    values: Matrix = logged.values

    def in_input_units(logs: np.ndarray) -> np.ndarray:
        return logs if were_logs else np.maximum(np.exp2(logs) - offset, 0) * (logs > np.log2(offset) + 1e-5)

    examples = in_input_units(pairing.arrange(values, pairing.spread(_EXAMPLES))).astype(np.float32)
    floor = default_floor(examples, offset if study.scale == "linear" else None)

    def measure(subjects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs = pairing.arrange(values, subjects)
        working = working_values(logs, scaling, were_logs)
        moments = np.empty((2, len(logs)), object)
        moments[0] = [Moments.of(part) for part in logs]
        moments[1] = moments[0] if working is logs else [Moments.of(part) for part in working]
        return moments, count_detections(in_input_units(logs), floor if level is None else level)

    blocks = pairing.blocks(len(logged.genes), BLOCK_VALUES)
    parts = track(workspace.map(measure, blocks), "Measuring the genes", len(blocks))
    (of_logs, of_working), detections = reduce(
        lambda one, other: tuple(map(add, one, other, strict=True)), parts
    )
    centres, sds = (np.array([getattr(each, name) for each in of_working]) for name in ("means", "sds"))
    if scaling == "z":
        cvs, divisors = geometric_cv(sds), np.sqrt([each.squares for each in of_working])
    else:
        if scaling == "paper" and were_logs:
            low = ((centres < _LOWEST_PAPER_MEAN) & ~np.isnan(sds) & (detections > 0)).any(axis=0)
            require(
                not low.any(),
                f"--scaling paper divides logs by their mean, which is near or below zero for {count(int(low.sum()), 'gene')}. "
                "Leave the option out, or use --scaling linear.",
            )
        divisors = np.where(centres > 0, centres, np.nan)
        cvs = sds / divisors
    means = np.array([each.means for each in of_logs])
    statistics = FilterStatistics(
        logged.genes, means, cvs, examples, pairing.shape[1], floor, study.scale == "z"
    )
    return Measured(logged, pairing, scaling, were_logs, statistics, detections, centres, divisors)


def neighbours_in_blocks(measured: Measured, genes: np.ndarray, k: int, workspace: Workspace) -> Neighbours:
    """Exact, from the points' inner products summed over all the samples."""
    pairing, values = measured.pairing, take_columns(measured.study.values, genes)
    points = len(genes) * pairing.shape[0]
    workspace.require_memory(
        9 * points**2, f"mapping {points:,} points over so many samples", "Raise --min-cv."
    )

    def read(subjects: np.ndarray) -> np.ndarray:
        working = working_values(pairing.arrange(values, subjects), measured.scaling, measured.were_logs)
        return scaled(working, measured.centres[:, genes], measured.divisors[:, genes])

    gram, blocks = np.zeros((points, points), np.float32), pairing.blocks(len(genes), BLOCK_VALUES // 2)
    sums, total = np.zeros(points, np.float32), 0.0
    for profiles in track(in_background(read, blocks), "Measuring the distances", len(blocks)):
        if measured.scaling == "z":
            weights = tempering(profiles, pairing.shape[1])
            profiles *= weights
            sums += profiles @ weights
            total += float(weights @ weights)
        gram += profiles @ profiles.T
    if total:  # centre and scale, as `weighted` does to the profiles themselves
        gram -= np.outer(sums, sums / total)
        lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-20))
        gram /= np.outer(lengths, lengths)
    return nearest_in_gram(gram, k)
