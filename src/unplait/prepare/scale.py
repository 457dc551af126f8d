"""Recognise what kind of values a table holds. Every verb takes the scale from here."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.core.normalisation import COUNTED, DESCRIPTIONS
from unplait.errors import InputError, listing, require

# No log of an expression value is this large: it would stand for a trillion.
_LOG_CEILING = 40
_VALUES_EXAMINED = 500_000
_FEWEST_GENES_EXAMINED = 100
_BASES = {"log2": 2.0, "ln": np.e, "log10": 10.0}
# Of so many genes, some pass this in base 2, in any usual unit: 2^6.5 = 90, and 2^11.5 = 2,900.
_LOWEST_TOPS = {2000: 6.5, 10_000: 11.5}
_ABUNDANT = re.compile(r"ACTB|GAPDH|B2M|PPIA|EEF1A1|RPLP0|RPL13A|RPS18|UBC|(RNA?)?18S\w*", re.I)
_LAST_CYCLES = (35, 40, 45, 50)
_WIDEST_PANEL = 1000
CT, CT_OR_LOG, CENTRED = "ct", "ct or log", "centred"
UNCLEAR = {
    CT_OR_LOG: "its values could be qPCR's Ct, where higher is less, or logs of intensities, where higher is more. "
    "Say --scale ct or --scale log.",
    CENTRED: "its values lie on both sides of zero, and are too large to be logs. If they are residuals, give the table "
    "in the folder that 'unplait residuals' wrote. To use them as they are, say --scale z.",
}


class Scale(NamedTuple):
    kind: str  # counts, coverage, linear, log, z or ct
    base: float | None = 2.0
    zeros_are_missing: bool = False


def settle_scale(values: np.ndarray, genes: pd.Index, stated: str | None, zeros: str | None) -> Scale:
    """For samples × genes. `stated` and `zeros` are what the user or the format says."""
    some = examined(values, genes)
    if stated in COUNTED:
        require(
            not np.any(some < 0),
            f"has negative values, so it does not hold {DESCRIPTIONS[stated]}. Check --scale.",
        )
    missing = zeros == "missing" or (
        zeros is None and stated not in (*COUNTED, "z") and _zeros_stand_apart(some)
    )
    if missing:
        some = np.where(some == 0, np.nan, some)
    kind = stated or detect_scale(some)
    if not stated and missing and kind == "counts":
        kind = "linear"
    if not stated and _in_range_of_cycles(some, 18):
        kind = _cycles_or_logs(values, genes, some)
    elif not stated and len(genes) <= _WIDEST_PANEL and _in_range_of_cycles(some, 10):
        # After pre-amplification, cycles are as low as ordinary logs.
        kind = CT_OR_LOG if _abundant_end(values, genes) == "low" else kind
    if kind in _BASES:
        return Scale("log", _BASES[kind], missing)
    return Scale(kind, _base(values) if kind == "log" else 2.0, missing)


def examined(values: np.ndarray, genes: pd.Index) -> np.ndarray:
    """Every sample, on some genes that do not depend on the order of the rows."""
    wanted = max(_FEWEST_GENES_EXAMINED, _VALUES_EXAMINED // len(values))
    if len(genes) > wanted:
        values = np.take(values, np.sort(genes.argsort()[:: len(genes) // wanted]), axis=1)
    return np.where(np.isfinite(values), values, np.nan).astype(float)


def _zeros_stand_apart(values: np.ndarray) -> bool:
    """Whether zeros mean "not measured". Real zeros are the end of a slope, with small values beside them."""
    filled = np.nan_to_num(values)
    values = values[filled.any(axis=1)][:, filled.any(axis=0)]
    zeros, others = values == 0, values[(values != 0) & ~np.isnan(values)]
    if not zeros.any() or np.mean(others < 0) > 0.25:
        return False
    logged, lowest = np.quantile(others, 0.999) <= _LOG_CEILING, np.quantile(others, 0.0005)
    if lowest >= (1.5 if logged else 20):
        # Single cells' logs have such a gap too, as one read is a large step.
        return bool(zeros.mean() < 0.6 or lowest > 8)
    if np.all(others == np.round(others)) or zeros.mean() > 0.6 or len(values) < 4:
        return False
    # Low genes may hide the gap. A high gene, though, does not reach zero without passing through the low values.
    levels = np.nansum(values, axis=0) / np.sum(np.nan_to_num(values) != 0, axis=0)
    high = values[:, levels >= np.quantile(levels, 0.75)]
    gone = high == 0
    # A few high genes are truly absent from some people, but real zeros are far commoner among the low ones.
    even = gone.mean() > zeros.mean() / 2
    many = gone.any(axis=0).sum() >= 5 if even else gone.mean() > 0.01 and gone.any(axis=0).mean() > 0.1
    faint = ~gone & (high < np.quantile(others, 0.1 if even else 0.5))
    return bool(many and gone.sum() > max(20, 5 * faint.sum()))


def _in_range_of_cycles(values: np.ndarray, lowest_median: float) -> bool:
    low, middle, top = np.nanquantile(values, [0.002, 0.5, 1])
    # Counts of this size vary at least as much as their mean.
    noisy = np.all(np.nan_to_num(values) % 1 == 0) and not _steadier_than_counts(values)
    return bool(low >= lowest_median / 4 and lowest_median <= middle <= 40 and top <= 50 and not noisy)


def _cycles_or_logs(values: np.ndarray, genes: pd.Index, some: np.ndarray) -> str:
    """qPCR's cycles and the logs of a mass spectrometer's intensities both lie from about 15 to 35."""
    top = np.nanmax(some)
    if (
        top in _LAST_CYCLES
        and np.sum(some == top) > max(2, 0.005 * some.size)
        and np.any(np.nan_to_num(some) % 1)
    ):
        return CT
    if end := _abundant_end(values, genes):
        return CT if end == "low" else "log"
    return "log" if len(genes) > _WIDEST_PANEL else CT_OR_LOG


def _abundant_end(values: np.ndarray, genes: pd.Index) -> str | None:
    """Whether the genes that are abundant in any cell have the low values or the high, if that is plain."""
    levels = pd.DataFrame(values[:200]).where(lambda table: table != 0).median().rank(pct=True).to_numpy()
    abundant = levels[[bool(_ABUNDANT.fullmatch(str(gene))) for gene in genes]]
    if not 2 <= len(abundant := abundant[~np.isnan(abundant)]) < len(genes):
        return None
    if np.median(abundant) <= max(0.15, (len(abundant) + 2) / 2 / len(genes)):
        return "low"
    return "high" if np.median(abundant) >= 0.7 else None


def _steadier_than_counts(values: np.ndarray) -> bool:
    """No count varies less than its mean, as a rounded log does."""
    table = pd.DataFrame(values)
    means = table.mean()
    if len(values) < 3:
        return bool(means.median() >= 3 and means.max() < 5 * means.median())
    return bool(np.sum(means >= 3) > len(means) / 10 and (table.var() / means)[means >= 3].median() < 0.4)


def _base(logs: np.ndarray) -> float | None:
    """A log shows its base if undoing it gives whole counts, or totals of a million or ten thousand."""
    some = logs[:20].astype(float)
    some = some[np.isfinite(some).any(axis=1)]
    if not some.size or (top := np.nanmax(some)) > _LOG_CEILING:
        return 2.0
    floor = np.nanmin(some)
    for base in _BASES.values():
        linear = base**some - (base**floor if floor <= 0 else 0)
        totals = np.nansum(linear, axis=1)
        if floor <= 0 and any(
            np.all((totals > 0.9 * whole) & (totals < 1.01 * whole)) for whole in (1e4, 1e6)
        ):
            return base
        few = linear[(linear > 0.5) & (linear < 20)]
        if len(np.unique(np.round(few))) > 5 and np.mean(np.abs(few - np.round(few)) < 0.05) > 0.95:
            return base if np.any(np.nan_to_num(some) % 1) else 2.0
    too_low = any(logs.shape[1] >= genes and top <= lowest for genes, lowest in _LOWEST_TOPS.items())
    return None if too_low else 2.0


def detect_scale(values: np.ndarray) -> str:
    """One of counts, linear, log, z and centred, for samples × genes."""
    seen = values[~np.isnan(values)]
    require(len(seen), "has no numbers: every cell is empty.")
    positive = seen[seen > 0]
    require(np.any(seen), "has only zeros.")
    top = np.quantile(seen, 0.999)
    if len(positive) < np.count_nonzero(seen):
        if _is_standardised(values):
            return "z"
        # Subtracting a background leaves many negative values too, but only small ones.
        low, high = np.quantile(seen, [0.01, 0.99])
        centred = np.mean(seen < 0) > 0.25 and -low > high / 20
        return "log" if top <= _LOG_CEILING else CENTRED if centred else "linear"
    whole = np.mean(positive == np.round(positive))
    if whole == 1:
        return "log" if seen.max() <= _LOG_CEILING and _steadier_than_counts(values) else "counts"
    if top <= _LOG_CEILING:
        # Small values can still be linear, such as shares of a total; those have a long tail.
        return "linear" if top > 15 * np.quantile(positive, 0.9) else "log"
    # Estimated counts are whole wherever a gene's reads were unambiguous. Large values may just be rounded.
    small = positive[positive < 100]
    return (
        "counts"
        if (len(small) > 20 and np.mean(small == np.round(small)) > 0.3) or _depth_varies(values)
        else "linear"
    )


def _is_standardised(values: np.ndarray) -> bool:
    complete = values[:, ~np.isnan(values).any(axis=0)]
    if len(values) < 3 or not complete.size:
        return False
    means, sds = complete.mean(axis=0), complete.std(axis=0, ddof=1)
    return bool(np.median(np.abs(means)) < 0.02 and np.median(np.abs(sds - 1)) < 0.02 + 1 / len(values))


def _depth_varies(values: np.ndarray) -> bool:
    """Whether whole samples are several times larger than others, as only unnormalised values are."""
    values = np.nan_to_num(values)
    totals, upper = values.sum(axis=1), np.quantile(values, 0.9, axis=1)
    spreads = [
        np.quantile(level, [0.05, 0.95]) for level in (totals, upper, np.quantile(values, 0.7, axis=1))
    ]
    together = np.ptp(upper) > 0 and np.ptp(totals) > 0 and np.corrcoef(totals, upper)[0, 1] > 0.8
    return bool(
        together
        and values.mean() > 100
        and all(high > 2 * low for low, high in spreads)
        and np.any(values == 0)
    )


def check_one_scale(values: np.ndarray, samples: pd.Index) -> None:
    """Refuse a table whose samples are on different scales."""
    if values.shape[1] < 50:
        return
    filled = np.nan_to_num(values)
    ordered = np.sort(filled, axis=1)
    middle, top = ordered[:, values.shape[1] // 2], ordered[:, -1 - values.shape[1] // 100]
    measured = np.maximum(np.count_nonzero(filled, axis=1), 1)
    fractional, negative = (
        (filled != np.round(filled)).sum(axis=1) / measured,
        (filled < 0).sum(axis=1) / measured,
    )
    small = (filled > 0) & (filled < 100)
    small_fractional = (small & (filled != np.round(filled))).sum(axis=1) / np.maximum(small.sum(axis=1), 1)
    logged = (top < 25) & (fractional > 0.5)
    for first, second, names in (
        (logged, top > 150, ("logged", "unlogged")),
        (
            logged & (negative > 0.3),
            logged & (negative == 0) & (middle > 3),
            ("centred on zero", "not centred"),
        ),
        (
            (top > 150) & (fractional == 0),
            (top > 150) & (small_fractional > 0.85),
            ("raw counts", "normalised"),
        ),
    ):
        if first.any() and second.any():
            raise InputError(
                f"the samples are on mixed scales. These look {names[0]}: {listing(samples[first], 4)}. These look "
                f"{names[1]}: {listing(samples[second], 4)}. Give each kind as its own file to 'unplait prepare', "
                "or state the scale with --scale if it is really one."
            )
