"""What is to be compared: features as they are, or genes after preparation."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from unplait.core.normalisation import as_reads, expressed, library_sizes
from unplait.core.study import Data, Study, check_sample_ids
from unplait.errors import concerning, count, listing, require
from unplait.genes.species import gene_share
from unplait.io.features import describe_features, feature_file, read_features, result_file
from unplait.io.gate_means import outdated_means
from unplait.io.results import read_record
from unplait.io.sheets import Sheet, read_samples, sheet_ids
from unplait.notes import note
from unplait.prepare.loading import as_table, load_study
from unplait.prepare.reading import Reading
from unplait.stats.linear import log_cpm


@dataclass(frozen=True)
class Measurements:
    values: pd.DataFrame  # samples × features
    sheet: pd.DataFrame
    descriptions: pd.DataFrame  # of LVs: name and top_genes
    unit: str
    library_sizes: np.ndarray | None = None  # set for counts, whose values are log CPM
    model: str | None = None  # the fingerprint of the model that gave the features


def load_measurements(data: Data, samples: Sheet | None, reading: Reading) -> Measurements:
    found = features_or_study(data, samples, reading)
    return measure_genes(found, sheet_beside(data, samples)) if isinstance(found, Study) else found


def sheet_beside(data: Data, samples: Sheet | None) -> Sheet | None:
    """The sheet that was given, or else the one that a verb wrote beside these data."""
    if samples is None and isinstance(data, str | Path):
        folder = feature_file(Path(data)).parent
        return result_file(folder, "samples") if read_record(folder) else None
    return samples


def features_or_study(data: Data, samples: Sheet | None, reading: Reading) -> Measurements | Study:
    """Features as they are, or expression that is yet to be normalised."""
    path = feature_file(Path(data)) if isinstance(data, str | Path) else None
    samples = sheet_beside(data, samples)
    with concerning(path):
        table = as_table(read_features(path) if path and outdated_means(path) else path or data, reading)
        ids = set() if samples is None else sheet_ids(samples)
        in_rows, in_columns = (axis.index.isin(ids).sum() for axis in (table.rows, table.columns))
        # Where the sheet does not show the samples' axis, the ids and the format's habit must.
        by_sample = (
            in_rows > in_columns
            if in_rows != in_columns
            else table.rows.index.name == "sample" or table.genes_in == "columns"
        )
        if reading.scale or not by_sample or gene_share(table.columns.index) >= 0.2:
            if in_rows != in_columns and not reading.genes_in:
                reading = replace(reading, genes_in="columns" if in_rows > in_columns else "rows")
            return load_study(table, reading)
        check_sample_ids(table.rows.index)
    values = pd.DataFrame(table.values, table.rows.index.rename("sample"), table.columns.index, copy=False)
    if not np.isfinite(table.values.sum()):
        note(
            f"Treated {count(int(np.sum(~np.isfinite(table.values))), 'missing or infinite value')} as not measured."
        )
        values = values.where(np.isfinite(values))
    remembered = getattr(data, "attrs", {})
    descriptions, model = (
        describe_features(path) if path else (pd.DataFrame(remembered.get("lvs")), remembered.get("model"))
    )
    require(
        values.columns.is_unique,
        f"features are repeated: {listing(values.columns[values.columns.duplicated()])}. Give each its own name.",
    )
    sheet = read_samples(table.rows if samples is None else samples, values.index)
    return Measurements(values, sheet, descriptions, "activity" if model else "value", None, model)


def measure_genes(study: Study, samples: Sheet | None) -> Measurements:
    sheet, counted = study.sheet(samples), study.scale in ("counts", "coverage")
    if not counted or np.isnan(study.values.sum()) or not study.values.any(axis=1).all():
        logged = study.normalised()
        return Measurements(
            pd.DataFrame(logged.values, logged.samples, logged.genes, copy=False),
            sheet,
            pd.DataFrame(),
            "log2 expression",
        )
    counts = as_reads(study.values, study.scale)
    kept = expressed(counts)
    counts = np.compress(kept, counts, axis=1).astype(float, copy=False)
    sizes = library_sizes(counts)
    note("Took log2 CPM, with TMM library sizes.")
    return Measurements(
        pd.DataFrame(log_cpm(counts, sizes), study.samples, study.genes[kept], copy=False),
        sheet,
        pd.DataFrame(),
        "log2 CPM",
        sizes,
    )
