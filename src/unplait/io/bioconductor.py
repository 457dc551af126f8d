"""Bioconductor's containers: ExpressionSet, and SummarizedExperiment with its heirs, such as DESeqDataSet."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unplait.errors import listing, require
from unplait.io.table import Table, labels
from unplait.notes import note

# The other slots can hold functions, which are of no use here.
SLOTS = (
    "assayData",
    "phenoData",
    "featureData",
    "assays",
    "colData",
    "NAMES",
    "elementMetadata",
    "rowRanges",
)
_MOST_DENSE_VALUES = 500_000_000


def table_from_slots(slots: dict[str, Any], layer: str | None) -> Table:
    if "assayData" in slots:
        assays = dict(slots["assayData"])
        genes, samples = (
            labels(frame.index, dict(frame.items()))
            for frame in (slots["featureData"].data, slots["phenoData"].data)
        )
    else:
        require(
            "assays" in slots and "colData" in slots,
            "holds an R object that is neither an ExpressionSet nor a SummarizedExperiment. In R, save the matrix alone.",
        )
        listed = slots["assays"].data.listData
        assays = listed if isinstance(listed, dict) else {str(n): assay for n, assay in enumerate(listed, 1)}
        samples = _annotations(slots["colData"].rownames, slots["colData"], "sample")
        ranges = slots.get("rowRanges")
        if ranges is None:
            genes = _annotations(slots["NAMES"], slots["elementMetadata"], "gene")
        else:
            named = ranges.partitioning if hasattr(ranges, "partitioning") else ranges.ranges
            genes = _annotations(named.NAMES, ranges.elementMetadata, "gene")
    chosen = layer or ("exprs" if "exprs" in assays else next(iter(assays)))
    require(chosen in assays, f"has no assay {chosen!r}. Its assays are: {listing(assays)}.")
    if len(assays) > 1:
        note(f"Read assay '{chosen}' of {listing(assays)}; --layer chooses another.")
    return Table(_dense(assays[chosen]), genes, samples, certain=True)


def _annotations(names: Any, frame: Any, what: str) -> pd.DataFrame:
    require(np.ndim(names) == 1, f"has no {what} names. In R, set its dimnames.")
    columns = getattr(frame, "listData", None) or {}
    return labels(names, {str(name): cells for name, cells in columns.items() if np.ndim(cells) == 1})


def _dense(assay: Any) -> np.ndarray:
    if hasattr(assay, "Dim"):
        require(
            np.prod(assay.Dim, dtype=float) <= _MOST_DENSE_VALUES,
            f"has more than the limit of {_MOST_DENSE_VALUES:,} values for an R file. Save it as h5ad.",
        )
        return np.asarray(sparse.csc_array((assay.x, assay.i, assay.p), tuple(assay.Dim)).toarray())
    require(np.ndim(assay) == 2, "keeps its values outside the file. In R, save as.matrix(assay(x)).")
    return np.asarray(np.ma.asarray(assay, float).filled(np.nan))
