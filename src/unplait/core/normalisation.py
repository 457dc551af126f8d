"""Bring values to a log scale on which sequencing depth plays no part."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unplait.errors import count, require
from unplait.notes import note

# recount3 sums coverage over bases. The length only sets which genes count as too low, and the offset.
ASSUMED_READ_LENGTH = 100
MIN_READS = 10
OFFSET_READS = 4


@dataclass(frozen=True)
class Normalisation:
    """What was learned from a study. It acts on each sample alone, so a new sample can be treated alike."""

    scale: str
    offset: float = 0.0  # added before the log
    profile: pd.Series | None = None  # for counts: the typical CPM of each gene that passed the filter
    unlogged: bool = False  # the result is to be on the linear scale

    @property
    def result(self) -> str:
        return "z" if self.scale == "z" else "linear" if self.unlogged else "log"

    def kept(self, genes: pd.Index) -> pd.Index:
        """Without the genes whose counts are too low."""
        return genes if self.profile is None else genes[genes.isin(self.profile.index)]

    def step(self, genes: pd.Index) -> Callable[[np.ndarray], np.ndarray]:
        """What to do to samples × these kept genes. Counts become CPM, and logs are taken to be in base 2."""
        profile = None if self.profile is None else self.profile[genes].to_numpy()
        scale, result, offset = self.scale, self.result, self.offset

        def normalise(values: np.ndarray) -> np.ndarray:
            if scale in ("log", "z"):
                return np.exp2(values) if result == "linear" else values
            linear = (
                np.maximum(values, 0)
                if profile is None
                else values / millions_of_reads(values, profile)[:, None].astype(values.dtype)
            )
            return linear if result == "linear" else np.log2(np.add(linear, offset, out=linear), out=linear)

        return normalise


def learn_normalisation(
    values: np.ndarray, genes: pd.Index, scale: str, unlogged: bool = False
) -> Normalisation:
    if unlogged and scale == "log":
        note("Undid the logs, taking them to be in base 2.")
    if scale in ("log", "z") or (unlogged and scale == "linear"):
        return Normalisation(scale, unlogged=unlogged)
    if scale == "linear":
        return Normalisation(scale, _linear_offset(values))
    counts = as_reads(values, scale)
    kept = expressed(counts)
    counts = counts[:, kept]
    totals = np.nansum(counts, axis=1, dtype=float)
    shares = np.nansum(counts[totals > 0] / totals[totals > 0, None], axis=0)
    profile = 1e6 * shares / shares.sum()
    # An offset of a few reads in the shallow samples: less, and their zeros would make depth a signal.
    offset = OFFSET_READS / float(np.nanquantile(millions_of_reads(counts, profile), 0.1))
    note(
        f"Scaled each sample by its TMM library size{'' if unlogged else f', and took log2(CPM + {offset:.3g})'}."
    )
    return Normalisation(scale, offset, pd.Series(profile, genes[kept]), unlogged)


def as_reads(values: np.ndarray, scale: str) -> np.ndarray:
    if scale != "coverage":
        return values
    note(f"Took {ASSUMED_READ_LENGTH} bases of coverage as one read.")
    return values / ASSUMED_READ_LENGTH


def expressed(counts: np.ndarray) -> np.ndarray:
    """Genes with about 10 reads, at the median depth, in a fifth of the samples (2 at least, 50 at most)."""
    totals = np.nansum(counts, axis=1, dtype=float)
    require(totals.any(), "every count is zero or missing. Check that this is the right file.")
    counts, totals = counts[totals > 0], totals[totals > 0]
    needed = min(len(counts), int(np.clip(np.ceil(len(counts) / 5), 2, 50)))
    kept = np.sum(counts >= (MIN_READS * totals / np.median(totals))[:, None], axis=0) >= needed
    require(
        kept.any(),
        f"no gene has {MIN_READS} reads in {count(needed, 'sample')}. If these are not bulk read counts, say what they are with --scale.",
    )
    if not kept.all():
        note(
            f"Dropped {count(int((~kept).sum()), 'gene')} without about {MIN_READS} reads in at least {count(needed, 'sample')}."
        )
    return kept


def _linear_offset(values: np.ndarray) -> float:
    negative = values[values < 0]
    top = float(np.quantile(values[values > 0], 0.99))
    offset = 1.0 if top >= 10 else top / 1000
    if len(negative):
        # Values below zero measure the background noise, which the log would otherwise blow up.
        offset = max(offset, float(-np.median(negative)) * min(1.0, 20 * len(negative) / values.size))
        note(f"Set {count(len(negative), 'negative value')} to zero.")
    note(f"Took log2(value + {offset:.3g}).")
    return offset


def millions_of_reads(counts: np.ndarray, profile: np.ndarray) -> np.ndarray:
    """Each sample's depth against a profile in CPM, by TMM. NaN for a sample with no reads."""
    return np.array([trimmed_ratio(row, profile, None) for row in counts])


def trimmed_ratio(sample: np.ndarray, reference: np.ndarray, totals: tuple[float, float] | None) -> float:
    """The typical ratio of a sample to a reference: the trimmed mean of M-values (Robinson and Oshlack 2010).

    The 30% most extreme ratios and the 5% most extreme abundances, on each side, are left out. Given both library
    sizes, the reference is itself a sample, and genes are weighted by their precision, as in edgeR.
    """
    both = (sample > 0) & (reference > 0)
    if not both.any():
        return np.nan
    own, other = sample[both].astype(float), reference[both]
    ratios = own / other
    kept = _central(ratios, 0.3) & _central(own * other, 0.05)
    if not kept.any():
        return float(np.median(ratios))
    weights = (
        None if totals is None else 1 / (1 / own[kept] - 1 / totals[0] + 1 / other[kept] - 1 / totals[1])
    )
    return float(np.exp(np.average(np.log(ratios[kept]), weights=weights)))


def _central(values: np.ndarray, trim: float) -> np.ndarray:
    """Those whose rank is not in the outer `trim` of either end. Ties share their mean rank."""
    cut = int(len(values) * trim)
    ordered = np.sort(values)
    low, high = ordered[cut], ordered[-1 - cut]

    def inside(value: float) -> bool:
        rank = (ordered.searchsorted(value, "left") + 1 + ordered.searchsorted(value, "right")) / 2
        return bool(cut + 1 <= rank <= len(values) - cut)

    return (values >= low if inside(low) else values > low) & (
        values <= high if inside(high) else values < high
    )


def library_sizes(counts: np.ndarray) -> np.ndarray:
    """Effective library sizes, as edgeR's TMM gives them. The reference is the sample with the most typical upper quartile."""
    totals = counts.sum(axis=1)
    upper = np.array([np.quantile(np.sort(row), 0.75) for row in counts]) / totals
    typical = (
        np.argmin(np.abs(upper - upper.mean()))
        if np.median(upper) > 0
        else np.argmax(np.sqrt(counts).sum(axis=1))
    )
    ratios = np.array(
        [
            trimmed_ratio(row, counts[typical], (total, totals[typical]))
            for row, total in zip(counts, totals, strict=True)
        ]
    )
    factors = np.nan_to_num(ratios * totals[typical] / totals, nan=1.0)
    return totals * factors / np.exp(np.log(factors).mean())
