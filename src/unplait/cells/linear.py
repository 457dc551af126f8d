"""Cells mix on the linear scale, so that is where everything here works."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unplait.core.study import Study
from unplait.errors import concerning, require
from unplait.notes import note

# Of this many genes, some pass 2^6.5 = 90 in any usual unit. In base 10 hardly any passes 6.5.
_MANY_GENES, _LOWEST_TOP = 2000, 6.5
_REMEDY = "Give the values as they were before, or use 'deconvolve --method scores'."


def unlogged(study: Study) -> Study:
    """Linear values or counts, none negative. Each sample is treated alone, and every gene is kept."""
    with concerning(study.source):
        require(study.scale != "z", f"holds z-scores, which have lost the genes' levels. {_REMEDY}")
        values = study.values[:]
        if study.scale != "log":
            if negative := np.count_nonzero(values < 0):
                note(f"Set {negative:,} negative values to zero.")
                values = np.maximum(values, 0)
            return replace(study, values=values)
        require(
            not _is_centred(values),
            f"holds log ratios or centred values, which have lost the genes' levels. {_REMEDY}",
        )
        require(np.nanmax(values) < 60, "has values too large to be logs. Check --scale.")
        name, base = _base(values)
    note(f"Undid the logs, taking them to be in base {name}.")
    return replace(study, values=np.exp2(values * np.log2(base), dtype=float), scale="linear")


def _base(logs: np.ndarray) -> tuple[str, float]:
    """log(x + 1) of values per million or per ten thousand, as Scanpy and Seurat write, shows its base by its totals."""
    some = logs[:20].astype(float)
    if np.nanmin(some, initial=1) == 0:
        for name, base in (("e", np.e), ("10", 10.0)):
            totals = np.nansum(base**some - 1, axis=1)
            if any(np.all((totals > 0.9 * whole) & (totals < 1.01 * whole)) for whole in (1e4, 1e6)):
                return name, base
    require(
        logs.shape[1] < _MANY_GENES or np.nanmax(logs) > _LOWEST_TOP,
        f"holds logs that never pass {_LOWEST_TOP}, so they can hardly be in base 2. Undo them, and give linear values.",
    )
    return "2", 2.0


def comparable(study: Study) -> Study:
    """Linear values that can be compared between samples: counts are filtered, and scaled by library size."""
    study = unlogged(study)
    return study if study.scale == "linear" else study.normalised(study.normalisation(unlogged=True))


def _is_centred(logs: np.ndarray) -> bool:
    some = logs[:, :: max(1, logs.shape[1] // 2000)]
    some = some[:, ~np.isnan(some).all(axis=0)]
    means = np.nanmean(some, axis=0)
    return bool(np.mean(some < 0) > 0.25 and np.median(np.abs(means)) < 0.5)


def positions(study: Study, genes: pd.Series | pd.Index) -> np.ndarray:
    return study.genes.get_indexer(pd.Index(genes.to_numpy(object)))


def values_of(study: Study, genes: pd.Series | pd.Index) -> np.ndarray:
    """Samples × these genes, with NaN for those that the study lacks. Counts are per million."""
    columns = positions(study, genes)
    values = np.where(columns >= 0, study.values[:, columns], np.nan).astype(float)
    if study.scale in ("counts", "coverage"):
        totals = np.nansum(study.values, axis=1, keepdims=True, dtype=float)
        values *= 1e6 / np.where(totals > 0, totals, np.nan)
    return values


def shares(amounts: np.ndarray) -> np.ndarray:
    """Each row scaled to sum to 1, or NaN if it holds nothing."""
    totals = amounts.sum(axis=1, keepdims=True)
    return amounts / np.where(totals > 0, totals, np.nan)
