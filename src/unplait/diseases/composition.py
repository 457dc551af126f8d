"""What the cells do in each data set: their fractions, and the changes within them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.cells.api import deconvolve
from unplait.cells.composition import fewer_types, with_fractions
from unplait.cells.merging import FEWEST_SAMPLES, merge_types, plan_merging
from unplait.cells.within import WHOLE, find_differences
from unplait.core.features import Features
from unplait.core.levels import as_labels, ordered_levels
from unplait.diseases.datasets import PERSON, STATUS, Dataset
from unplait.diseases.options import Survey
from unplait.errors import InputError, listing
from unplait.io.sheets import sheet_column
from unplait.notes import note, prefixed
from unplait.prepare.harmonise import rescale
from unplait.prepare.loading import load_study
from unplait.prepare.studies import Labelled
from unplait.stats.arrays import mean_of_seen

_FEWEST_CONTROLS = 5


class Within(NamedTuple):
    counts: pd.DataFrame  # cell_type, higher, lower, tested
    profiles: pd.DataFrame  # genes × merged cell types: csSAM's d
    plan: dict[str, list[str]]  # the members of those


def estimate_fractions(source: Labelled, options: Survey) -> dict[str, pd.DataFrame]:
    """By method, the one to rely on first. A study that the built-in reference does not suit does without."""
    estimates = {}
    if source.fractions is not None:
        estimates["measured"] = with_fractions(source.study, source.fractions)[1]
    own = options.method or options.signature is not None or options.markers is not None
    for method in [name.lower() for name in options.method or []] or [None]:  # type: ignore[list-item]
        signature = None if method in ("blood", "dsa") else options.signature
        markers = None if method in ("blood", "svr", "nnls") or signature is not None else options.markers
        try:
            found = deconvolve(
                source.study,
                signature=signature,
                signature_scale=None if signature is None else options.signature_scale,
                markers=markers,
                method=method,
                permutations=0,
            )
            estimates[found.deconvolver.method] = found.fractions
        except InputError as error:
            if own:
                raise
            note(f"Did not estimate cell fractions: {error}")
    return estimates


def cell_changes(dataset: Dataset, fractions: pd.DataFrame) -> pd.DataFrame:
    values = fractions.reindex(dataset.source.sheet.index)
    changes = dataset.differences(
        Features(values, values[[]], dataset.source.study.origin.derived("fractions"))
    )
    return changes.loc[fractions.columns].rename_axis("cell_type").reset_index()


def changes_within(dataset: Dataset, fractions: pd.DataFrame | None, options: Survey) -> Within | None:
    """SAM, and csSAM where there are fractions and enough people."""
    study, smaller = dataset.source.study.of_samples(np.flatnonzero(dataset.rows)), int(dataset.people.min())
    attempts, plan = [("sam", "SAM")], {}
    if fractions is not None and smaller >= FEWEST_SAMPLES:
        attempts.insert(0, ("cssam", "csSAM"))
    elif fractions is not None:
        note(f"No csSAM, which needs {FEWEST_SAMPLES} people in each group.")
    for method, title in attempts:
        try:
            merged = None
            if method == "cssam" and fractions is not None:
                own = fractions.reindex(study.samples)
                groups = [(dataset.sheet[STATUS] == status).to_numpy() for status in ("case", "control")]
                own = fewer_types(own, groups, 1000, "samples of a group")
                with prefixed(None):
                    plan = plan_merging(own, smaller)
                if len(plan) < own.shape[1]:
                    note(
                        f"For csSAM on {smaller} people a group, merged the cell types into {listing(plan, 12)}."
                    )
                merged = merge_types(own, plan).where(own.notna().all(axis=1), axis=0)
            with prefixed(None):
                found = find_differences(
                    replace(study, sheet=dataset.sheet),
                    STATUS,
                    "control",
                    merged,
                    dataset.covariates,
                    PERSON,
                    dataset.batch,
                    method,
                    options.permutations,
                    options.seed,
                )
        except InputError as error:
            note(f"No {title}: {error}")
            continue
        typed = found.table[found.table["cell_type"] != WHOLE]
        profiles = {name: rows.set_index("gene")["d"] for name, rows in typed.groupby("cell_type")}
        counts = found.counts(options.fdr).drop(columns="contrast")
        return Within(
            counts,
            pd.DataFrame(profiles, dtype=np.float32),
            {name: plan[name] for name in plan if name in profiles},
        )
    return None


def following(
    logs: pd.DataFrame, fractions: pd.DataFrame, controls: np.ndarray
) -> tuple[pd.DataFrame, int] | None:
    """Genes × cell types: correlations among a study's controls, in which no disease can have a part. And their weight."""
    healthy = logs.index[controls].intersection(fractions.dropna().index)
    if len(healthy) < _FEWEST_CONTROLS:
        return None
    genes, types = (
        (table - table.mean()) / table.std().where(lambda sd: sd > 0)
        for table in (logs.loc[healthy], fractions.loc[healthy])
    )
    return genes.T @ types / (len(healthy) - 1), len(healthy) - 1


def pooled(parts: list[tuple[pd.DataFrame, int]], genes: pd.Index) -> pd.DataFrame:
    """The weighted mean over the studies that have each gene and cell type."""
    if not parts:
        return pd.DataFrame(index=genes)
    types = list(dict.fromkeys(name for table, _ in parts for name in table))
    values = np.array([table.reindex(index=genes, columns=types) for table, _ in parts], float)
    weights = np.array([weight for _, weight in parts])[:, None, None]
    return pd.DataFrame(mean_of_seen(values, weights, axis=0), genes, types)


def sorted_cells(options: Survey, species: str) -> pd.DataFrame:
    """Genes × cell types: each gene's mean log expression in each type, as z-scores across the types."""
    with prefixed("Sorted cells: "):
        study = load_study(options.cells, options.cell_samples).log().as_species(species)
        table = study.frame()
        if options.cell_type:
            types = sheet_column(study.sheet, options.cell_type, complete=False)
            table = table.groupby(as_labels(types)).mean().loc[ordered_levels(types)]
    return pd.DataFrame(rescale(table.to_numpy(float), "z").T, table.columns, table.index.rename(None))
