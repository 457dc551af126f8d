"""What a method learns about markers, as a table with a row for each: markers (its set), gene, weight, offset, gain."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.cells import markers
from unplait.errors import require
from unplait.genes.sets import GeneSets
from unplait.stats.arrays import mean_of_seen, row_correlations


class Estimate(NamedTuple):
    fractions: pd.DataFrame  # samples × cell types
    fit: pd.DataFrame  # samples × measures of how well each was fitted


def marker_table(sets: GeneSets) -> pd.DataFrame:
    return pd.DataFrame([(name, gene) for name in sets for gene in sets[name]], columns=["markers", "gene"])


def marker_rows(table: pd.DataFrame) -> dict[str, np.ndarray]:
    names = table["markers"].to_numpy(object)
    return {name: np.flatnonzero(names == name) for name in dict.fromkeys(names)}


def gains_of(table: pd.DataFrame) -> np.ndarray:
    return table.drop_duplicates("markers")["gain"].to_numpy(float)


def weigh_markers(table: pd.DataFrame, signal: markers.Signal) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with weights and offsets, and the level of each set in each sample."""
    measured = ~np.isnan(signal.logs).all(axis=0)
    require(measured.any(), "its genes all have the same value in each sample.")
    table, signal = table[measured].reset_index(drop=True), signal.of(measured)
    weights, offsets = np.empty((2, len(table)))
    for rows in marker_rows(table).values():
        weights[rows], offsets[rows] = markers.weigh(signal.of(rows))
    table = table.assign(weight=weights, offset=offsets)
    return table, marker_levels(table, signal, pd.RangeIndex(len(signal.logs)))[0]


def marker_levels(
    table: pd.DataFrame, signal: markers.Signal, samples: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Samples × sets, and how far each sample's markers lie from their set's level, in log2."""
    weights, offsets = table["weight"].to_numpy(float), table["offset"].to_numpy(float)
    levels, fitted = {}, np.empty(signal.logs.shape)
    for name, rows in marker_rows(table).items():
        levels[name], fitted[:, rows] = markers.level(signal.of(rows), weights[rows], offsets[rows])
    fit = {
        "rmse": np.sqrt(mean_of_seen((signal.logs - fitted) ** 2, weights)) / np.log(2),
        "correlation": row_correlations(signal.logs, fitted),
    }
    return pd.DataFrame(levels, samples), pd.DataFrame(fit, samples)
