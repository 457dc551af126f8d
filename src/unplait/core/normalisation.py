"""Bring values to a log scale on which sequencing depth plays no part."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.depth import find_anchors, sample_levels
from unplait.errors import count, require
from unplait.io.saved import plain_index
from unplait.notes import note
from unplait.stats.arrays import mean_of_seen

DESCRIPTIONS = {
    "counts": "read counts",
    "coverage": "base coverage",
    "linear": "linear values (such as TPM or intensities)",
    "log": "log values",
    "z": "z-scores",
}
COUNTED = ("counts", "coverage")
# recount3 sums coverage over bases. The length only sets which genes count as too low, and the offset.
ASSUMED_READ_LENGTH = 100
MIN_READS = 10
OFFSET_READS = 4


@dataclass(frozen=True)
class Normalisation:
    """What was learned from a study. It acts on each sample alone, so a new sample can be treated alike."""

    scale: str
    offset: float = 0.0  # added before the log; for logs, what had been
    profile: pd.Series | None = None  # for counts: the typical CPM of each gene that passed the filter
    unlogged: bool = False  # the result is to be on the linear scale
    base: float = 2.0  # of logs
    anchors: pd.Series | None = None  # for other values that carry depth: the usual log2 of some steady genes

    @property
    def result(self) -> str:
        return "z" if self.scale == "z" else "linear" if self.unlogged else "log"

    def kept(self, genes: pd.Index) -> pd.Index:
        """Without the genes whose counts are too low."""
        return genes if self.profile is None else genes[genes.isin(self.profile.index)]

    def step(self, genes: pd.Index) -> Callable[[np.ndarray], np.ndarray]:
        """What to do to samples × these kept genes. Counts become CPM, and logs come to base 2."""
        profile = None if self.profile is None else self.profile[genes].to_numpy()
        columns = np.flatnonzero(genes.isin(() if self.anchors is None else self.anchors.index))
        usual = None if self.anchors is None else self.anchors[genes[columns]].to_numpy()
        scale, result, offset, to_base_2 = self.scale, self.result, self.offset, float(np.log2(self.base))

        def normalise(values: np.ndarray) -> np.ndarray:
            if scale in ("log", "z"):
                values = values if to_base_2 == 1 else values * to_base_2
                if usual is None:
                    return np.exp2(values) if result == "linear" else values
                linear = np.maximum(np.exp2(values) - offset, 0)
            elif profile is None:
                linear = np.maximum(values, 0)
            else:
                linear = values / millions_of_reads(values, profile)[:, None].astype(values.dtype)
            if usual is not None:
                linear /= np.exp2(sample_levels(_bare_logs(linear[:, columns]), usual))[:, None]
            return linear if result == "linear" else np.log2(np.add(linear, offset, out=linear), out=linear)

        return normalise

    def describe(self) -> None:
        """Note what the step does."""
        if self.profile is not None:
            logs = "" if self.unlogged else f", and took log2(CPM + {self.offset:.3g})"
            note(f"Scaled each sample by its TMM library size{logs}.")
        elif self.scale == "linear" and not self.unlogged:
            note(f"Took log2(value + {self.offset:.3g}).")
        elif self.scale == "log" and (self.unlogged or self.base != 2):
            done = "Undid the logs" if self.unlogged else "Changed the logs to base 2"
            note(f"{done}, taking them to be in base {base_name(self.base)}.")
        if self.anchors is not None:
            note(
                f"Normalised between the samples, on {len(self.anchors):,} steady genes, so that depth or loading plays no part. "
                "If whole samples really are higher or lower, say --no-normalise."
            )

    def fields(self) -> dict[str, Any]:
        """For saving. docs/formats.md describes them."""
        fields = {"scale": self.scale, "offset": self.offset, "unlogged": self.unlogged, "base": self.base}
        for name in ("profile", "anchors"):
            if (values := getattr(self, name)) is not None:
                fields |= {f"{name}_genes": values.index.to_numpy(object), name: values.to_numpy()}
        return fields

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Normalisation:
        profile, anchors = (
            pd.Series(fields[name], plain_index(fields[f"{name}_genes"], "gene")) if name in fields else None
            for name in ("profile", "anchors")
        )
        scale, offset, base = str(fields["scale"]), float(fields["offset"]), float(fields.get("base", 2))
        return cls(scale, offset, profile, bool(fields["unlogged"]), base, anchors)


def base_name(base: float) -> str:
    return "e" if base == math.e else f"{base:g}"


def learn_from_counts(values: np.ndarray, genes: pd.Index, scale: str) -> Normalisation:
    counts = as_reads(values, scale)
    kept = expressed(counts)
    counts = counts[:, kept]
    totals = np.nansum(counts, axis=1, dtype=float)
    shares = np.nansum(counts[totals > 0] / totals[totals > 0, None], axis=0)
    profile = 1e6 * shares / shares.sum()
    # An offset of a few reads in the shallow samples: less, and their zeros would make depth a signal.
    offset = OFFSET_READS / float(np.nanquantile(millions_of_reads(counts, profile), 0.1))
    return Normalisation(scale, offset, pd.Series(profile, genes[kept]))


def learn_from_levels(
    values: np.ndarray, genes: pd.Index, scale: str, base: float, batches: np.ndarray | None, *, always: bool
) -> Normalisation:
    """For linear values or logs. Depth is looked for within the batches, if those are dealt with apart."""
    if scale == "linear":
        offset, logs = linear_offset(values), _bare_logs(values)
    else:
        logs, offset = values if base == 2 else values * float(np.log2(base)), 0.0
        # Zeros that were logged with an offset must stay equal, whatever a sample's depth.
        floor = np.fmin.reduce(logs, axis=None)
        if np.mean(np.mean(logs == floor, axis=1) > 0.002) > 0.9:
            offset = float(np.exp2(floor))
            logs = _bare_logs(np.where(logs == floor, 0, np.exp2(logs) - offset))
    if (columns := find_anchors(logs, batches, always=always)) is None:
        return Normalisation(scale, offset if scale == "linear" else 0.0, base=base)
    own = logs[:, columns]
    usual = mean_of_seen(np.where(np.isfinite(own), own, np.nan), axis=0)
    return Normalisation(scale, offset, base=base, anchors=pd.Series(usual, genes[columns]).sort_index())


def _bare_logs(linear: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log2(linear)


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


def linear_offset(values: np.ndarray) -> float:
    negative = values[values < 0]
    top = float(np.quantile(values[values > 0], 0.99))
    offset = 1.0 if top >= 10 else top / 1000
    if len(negative):
        # Values below zero measure the background noise, which the log would otherwise blow up.
        offset = max(offset, float(-np.median(negative)) * min(1.0, 20 * len(negative) / values.size))
        note(f"Set {count(len(negative), 'negative value')} to zero.")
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
