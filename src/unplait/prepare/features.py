"""The way in for a samples × features table, with all that its result folder or its attrs remember."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.features import Features
from unplait.core.normalisation import COUNTED, as_reads, expressed, library_sizes
from unplait.core.origin import ATTRS, EXPRESSION, RESIDUALS, Origin, recall
from unplait.core.selection import choose_samples
from unplait.core.study import Data, Study, check_sample_ids
from unplait.errors import concerning, count, listing, require
from unplait.genes.species import gene_share
from unplait.io.features import FEATURE_TABLES, describe_features, feature_file, read_features, result_file
from unplait.io.gate_means import outdated_means
from unplait.io.results import is_as_written, read_record
from unplait.io.sheets import Sheet, match_sheet, sheet_ids
from unplait.io.table import Table, labels
from unplait.notes import note, prefixed
from unplait.prepare.loading import as_table, load_study
from unplait.prepare.reading import Reading
from unplait.stats.linear import log_cpm

_RESIDUAL_TABLES = ("residuals.tsv.gz", "z_scores.tsv.gz")
_NO_FIT = (
    "holds residuals, which can be tested only with the fit that made them. Give the table as 'unplait residuals' "
    "writes it now, in its folder, or as residual_profiles returns it."
)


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
        if origin.kind == RESIDUALS:
            table = _with_controls_in_fit(table.transposed() if path else table, path, data)
        elif not origin.kind or origin.kind == EXPRESSION or reading.scale:
            axis = _axis_of_genes(table, samples if samples is not None else beside, reading)
            if axis != "features":
                return load_study(
                    table, beside if samples is None else samples, replace(reading, genes_in=axis)
                )
        check_sample_ids(table.rows.index)
    own = table.rows.rename_axis("sample")
    if "origin" in table.earlier:
        own = recall(table.earlier, own)[1]
    elif beside:
        with prefixed(None):
            own = origin.restore(match_sheet(beside, own.index)[0])
    sheet, rows = choose_samples(own, samples, reading.where or (), reading.exclude or ())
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
    descriptions = describe_features(path) if path else pd.DataFrame(table.earlier.get("descriptions"))
    featurizer = getattr(getattr(table.earlier, "source", None), "featurizer", None)
    origin = replace(origin, kind="") if origin.kind == EXPRESSION else origin
    return Features(values, sheet, origin, descriptions, featurizer=featurizer)


def _origin(path: Path | None, record: dict[str, Any], table: Table) -> Origin:
    if "origin" in table.earlier:
        return Origin.from_record(table.earlier["origin"])
    if path and record.get("command") == "residuals" and path.name in _RESIDUAL_TABLES:
        return replace(Origin.of_run(record), kind=RESIDUALS)
    if not (path and record and path.stem in FEATURE_TABLES):
        return Origin("")
    if "origin" not in record and "=" in str(record.get("options", {}).get("reference")):
        note(
            "Warning: these were scaled by the SDs of their reference samples alone, which makes any other group look "
            f"different from a few of those. Run 'unplait {record['command']}' again."
        )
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


def _with_controls_in_fit(table: Table, path: Path | None, frame: Any) -> Table:
    """A control's residuals are from a fit that left it out, and the others share the error of one fit.

    With every sample's residuals from that one fit, a test that has the fractions as covariates is exact.
    """
    values = pd.DataFrame(table.values, table.rows.index, table.columns.index, copy=True)
    if path:
        fitted = path.with_name(path.name.replace(".", "_in_fit.", 1))
        require(is_as_written(path) and fitted.is_file(), _NO_FIT)
        in_fit = read_features(fitted).T
    else:
        source = getattr(frame.attrs[ATTRS], "source", None)
        require(source is not None and source[0].reindex_like(values).equals(values), _NO_FIT)
        in_fit = source[1]  # type: ignore[index]
    controls = values.index.intersection(in_fit.index)
    values.loc[controls] = in_fit.loc[controls, values.columns].to_numpy(values.to_numpy().dtype)
    return replace(table, values=values.to_numpy(), rows=labels(values.index))


def genes_as_features(study: Study) -> Features:
    """Whole counts keep their library sizes, from which a test takes each value's precision."""
    about: dict[str, Any] = {"species": study.species, "keep_ids": study.keep_ids}
    if study.scale not in COUNTED or np.isnan(study.values.sum()) or not study.values.any(axis=1).all():
        logs = study.log()
        values = pd.DataFrame(logs.values, logs.samples, logs.genes, copy=False)
        return Features(values, study.sheet, logs.origin, unit="log2 expression", **about)
    counts = as_reads(study.values, study.scale)
    kept = expressed(counts)
    counts = np.compress(kept, counts, axis=1).astype(float, copy=False)
    sizes = library_sizes(counts)
    note("Took log2 CPM, with TMM library sizes.")
    values = pd.DataFrame(log_cpm(counts, sizes), study.samples, study.genes[kept], copy=False)
    return Features(values, study.sheet, study.origin, unit="log2 CPM", library_sizes=sizes, **about)
