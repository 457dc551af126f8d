"""The way in for a samples × features table, with all that its result folder or its attrs remember."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.features import Features
from unplait.core.normalisation import COUNTED, as_reads, expressed, library_sizes
from unplait.core.origin import EXPRESSION, RESIDUALS, Origin, recall
from unplait.core.selection import choose_samples
from unplait.core.study import Data, Study, check_sample_ids
from unplait.errors import concerning, count, listing, require
from unplait.genes.species import gene_share
from unplait.io.features import FEATURE_TABLES, describe_features, feature_file, read_features, result_file
from unplait.io.gate_means import outdated_means
from unplait.io.results import read_record
from unplait.io.sheets import Sheet, match_sheet, read_samples, sheet_ids
from unplait.io.table import Table
from unplait.notes import note, prefixed
from unplait.prepare.loading import as_table, load_study, still_to_exclude
from unplait.prepare.reading import Reading
from unplait.stats.linear import log_cpm


def load_features(data: Data, samples: Sheet | None, reading: Reading) -> Features:
    """Features as they are, or genes after preparation."""
    found = features_or_study(data, samples, reading)
    return genes_as_features(found) if isinstance(found, Study) else found


def features_or_study(data: Data, samples: Sheet | None, reading: Reading) -> Features | Study:
    if isinstance(data, Features):
        data = data.frame()
    if isinstance(data, Study | list | tuple):
        return load_study(data, samples, reading)
    path = feature_file(Path(data)) if isinstance(data, str | Path) else None
    record = (path and read_record(path.parent)) or {}
    beside = result_file(path.parent, "samples") if path and record else None
    with concerning(path):
        table = as_table(read_features(path) if path and outdated_means(path) else path or data, reading)
        origin = _origin(path, record, table)
        if origin.kind in ("", EXPRESSION, RESIDUALS) or reading.scale:
            sheet = (
                Origin.of_run(record).restore(read_samples(beside)) if samples is None and beside else samples
            )
            axis = None if origin.kind == RESIDUALS else _axis_of_genes(table, sheet, reading)
            if axis != "features":
                return load_study(table, sheet, replace(reading, genes_in=axis))
        check_sample_ids(table.rows.index)
    own = table.rows.rename_axis("sample")
    if "origin" in table.earlier:
        own = recall(table.earlier, own)[1]
    elif beside:
        with prefixed(None):
            own = origin.restore(match_sheet(beside, own.index)[0])
    sheet, rows = choose_samples(own, samples, reading.where or (), still_to_exclude(reading, record))
    numbers = table.values if len(rows) == len(own) else table.values[rows]
    values = pd.DataFrame(numbers, sheet.index, table.columns.index, copy=False)
    if not np.isfinite(numbers.sum()):
        note(
            f"Treated {count(int(np.sum(~np.isfinite(numbers))), 'missing or infinite value')} as not measured."
        )
        values = values.where(np.isfinite(values))
    require(
        values.columns.is_unique,
        f"features are repeated: {listing(values.columns[values.columns.duplicated()])}. Give each its own name.",
    )
    remembered = table.earlier.get("descriptions")
    descriptions = describe_features(path) if path and not remembered else pd.DataFrame(remembered)
    featurizer = getattr(getattr(table.earlier, "source", None), "featurizer", None)
    origin = replace(origin, kind="") if origin.kind == EXPRESSION else origin
    return Features(values, sheet, origin, descriptions, featurizer=featurizer)


def _origin(path: Path | None, record: dict[str, Any], table: Table) -> Origin:
    if "origin" in table.earlier:
        return Origin.from_record(table.earlier["origin"])
    if not (path and record and path.stem in FEATURE_TABLES):
        return Origin("")
    return Origin.of_run(record)


def _axis_of_genes(table: Table, samples: Sheet | None, reading: Reading) -> str | None:
    """rows, columns, None if the sheet does not show it, or "features" if its columns are not genes."""
    ids = set() if samples is None else sheet_ids(samples)
    in_rows, in_columns = (axis.index.isin(ids).sum() for axis in (table.rows, table.columns))
    # Where the sheet does not show the samples' axis, the ids and the format's habit must.
    by_sample = (
        in_rows > in_columns
        if in_rows != in_columns
        else table.rows.index.name == "sample" or table.genes_in == "columns"
    )
    if not reading.scale and by_sample and gene_share(table.columns.index) < 0.2:
        return "features"
    return reading.genes_in or (None if in_rows == in_columns else "columns" if by_sample else "rows")


def genes_as_features(study: Study) -> Features:
    """Whole counts keep their library sizes, from which a test takes each value's precision."""
    about: dict[str, Any] = {"species": study.species, "keep_ids": study.keep_ids}
    if study.scale not in COUNTED or np.isnan(study.values.sum()) or not study.values.any(axis=1).all():
        logs = study.log()
        values = pd.DataFrame(logs.values, logs.samples, logs.genes, copy=False)
        unit = "residual" if study.origin.kind == RESIDUALS else "log2 expression"
        return Features(values, study.sheet, logs.origin, unit=unit, raw=study.carries_depth, **about)
    counts = as_reads(study.values, study.scale)
    kept = expressed(counts)
    counts = np.compress(kept, counts, axis=1).astype(float, copy=False)
    sizes = library_sizes(counts)
    note("Took log2 CPM, with TMM library sizes.")
    values = pd.DataFrame(log_cpm(counts, sizes), study.samples, study.genes[kept], copy=False)
    return Features(values, study.sheet, study.origin, unit="log2 CPM", library_sizes=sizes, **about)
