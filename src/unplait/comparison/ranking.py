"""The studies in which a feature splits the samples in two, as in MousiPLIER."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.features import Features
from unplait.core.levels import as_labels
from unplait.core.study import Data
from unplait.errors import count, listing, require
from unplait.io.sheets import Sheet, sheet_column
from unplait.notes import note
from unplait.prepare.features import load_features
from unplait.prepare.reading import Reading
from unplait.stats.explained import adjusted_r2
from unplait.stats.splits import best_splits

MIN_STUDY_SIZE = 4
# Columns that pack several annotations: recount3 writes "key;;value|key;;value", and ARCHS4 "key: value,key: value".
_PACKED = {
    "sample_attributes": re.compile(r"([^|;]+);;([^|]*)"),
    "characteristics": re.compile(r"(?:^|[,\t])\s*([^,:\t]+): ([^,\t]*)"),
}


def rank_studies(
    table: Data,
    samples: Sheet | None,
    study: str = "study",
    *,
    features: Sequence[str] | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """For each feature, the studies in order of how clearly it splits their samples in two. See `unplait rank`."""
    return rank_features(load_features(table, samples, Reading(**reading)), study, features)


def rank_features(data: Features, study: str, features: Sequence[str] | None = None) -> pd.DataFrame:
    names = [feature_key(name, data.values.columns) for name in features or []]
    studies = sheet_column(data.sheet, study, complete=False)
    everyone = study_members(studies)
    members = rankable(everyone)
    require(
        members,
        f"no value of column {study!r} has {MIN_STUDY_SIZE} samples. Is it the column that names the studies?",
    )
    if small := len(everyone) - len(members):
        note(f"Passed over {count(small, 'value')} of {study!r} with under {MIN_STUDY_SIZE} samples.")
    return rank_members(
        data.values[names] if names else data.values, members, data.sheet.drop(columns=studies.name)
    )


def study_members(studies: pd.Series) -> dict[str, np.ndarray]:
    """The positions of each study's samples."""
    labels = as_labels(studies.astype("category"))  # so each name is written out once, and not once a sample
    return dict(labels.groupby(labels.to_numpy()).indices)


def rankable(members: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: rows for name, rows in members.items() if len(rows) >= MIN_STUDY_SIZE}


def rank_members(
    table: pd.DataFrame, members: Mapping[str, np.ndarray], annotations: pd.DataFrame | None = None
) -> pd.DataFrame:
    """The score is the silhouette of the worse group, less 0.5 / √(the size of the smaller).

    An outlier or a skewed tail has a high mean silhouette, because the large group dominates it; its own group does
    not hold together. The second term keeps the chance splits of tiny studies from the top.
    Finding the annotation behind each split takes most of the time, and changes no score.
    """
    names, values = list(table.columns), table.to_numpy()
    columns = (
        {} if annotations is None else {str(name): column.to_numpy() for name, column in annotations.items()}
    )
    results, sizes = np.full((len(members), len(names), 5), np.nan), np.empty((len(members), len(names)), int)
    best, agreement = np.full(sizes.shape, "", object), np.zeros(sizes.shape)
    for position, rows in enumerate(members.values()):
        own = values[rows].astype(float)
        best_splits(np.sort(np.ascontiguousarray(own.T), axis=1), results[position])
        sizes[position] = len(own) - np.isnan(own).sum(axis=0)
        if not columns:
            continue
        high = (own > results[position, :, 1]).astype(float)
        for name, annotation in annotations_of({name: column[rows] for name, column in columns.items()}):
            codes, levels = pd.factorize(annotation)
            groups = len(levels) <= len(rows) / 2
            if (
                len(levels) > 1
                and (known := codes >= 0).sum() > 0.8 * len(rows)
                and (groups or annotation.dtype.kind == "f")
            ):
                explained = adjusted_r2(high[known], (codes if groups else annotation)[known], groups=groups)
                better = explained > agreement[position]
                best[position, better], agreement[position, better] = name, explained[better]
    low, threshold, difference, silhouette, worse = results.T
    score = worse - 0.5 / np.sqrt(np.minimum(low, sizes.T - low))
    order = np.argsort(-score, axis=1, kind="stable")
    numbers = {
        "score": score,
        "silhouette": silhouette,
        "low": low,
        "high": sizes.T - low,
        "threshold": threshold,
        "difference": difference,
    }
    numbers |= {
        "annotation": np.where(agreement > 0.1, best, "").T,
        "annotation_r2": np.where(agreement > 0.1, agreement, np.nan).T,
    }
    ranking = pd.DataFrame(
        {
            "feature": np.repeat(np.array(names, object), len(members)),
            "rank": np.tile(np.arange(1, len(members) + 1), len(names)),
            "study": np.array(list(members), object)[order.ravel()],
            **{name: np.take_along_axis(column, order, axis=1).ravel() for name, column in numbers.items()},
        }
    )
    narrow = dict.fromkeys(("score", "silhouette", "threshold", "difference", "annotation_r2"), np.float32)
    return ranking.dropna(subset="score").astype({"low": int, "high": int} | narrow).reset_index(drop=True)


def feature_key(name: object, features: pd.Index) -> str:
    found = next((key for key in (str(name), f"LV{name}", str(name).upper()) if key in features), None)
    require(found, f"the table has no {name}. It has {listing(features)}.")
    return str(found)


def annotations_of(columns: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """One study's annotations, with the packed ones taken apart."""
    for name, column in columns.items():
        if name not in _PACKED or column.dtype != object:
            yield name, column
            continue
        pairs = [dict(_PACKED[name].findall(cell)) if isinstance(cell, str) else {} for cell in column]
        keys = dict.fromkeys(key for pair in pairs for key in pair)
        yield from ((key.strip(), np.array([pair.get(key) for pair in pairs], object)) for key in keys)
        if not keys:
            yield name, column
