"""A map as map.h5ad: the samples × mapped genes table, with the map in `varm` and the rest in `uns`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from unplait.errors import concerning, require
from unplait.genemap.filters import FilterStatistics
from unplait.genemap.gate_files import gates_as_json, gates_from_json, read_gates
from unplait.genemap.model import GeneMap
from unplait.genemap.pairing import Pairing
from unplait.io.map_folders import MAP_FILE, map_folder
from unplait.io.saved import reading_saved, saved_kind, write_saved

_KIND, _VERSION = "map", 1
_MOST_VALUES_COMPRESSED = 5_000_000


def is_saved_map(source: object) -> bool:
    if not isinstance(source, str | Path):
        return False
    path = Path(source)
    with concerning(path):
        return (path / MAP_FILE).is_file() or (
            path.is_file() and path.suffix == ".h5ad" and saved_kind(path) == _KIND
        )


def save_map(gene_map: GeneMap, path: str | Path) -> None:
    statistics, pairing = gene_map.statistics, gene_map.pairing
    by_gene = gene_map.positions.reshape(-1, len(gene_map.genes), 2).transpose(1, 0, 2)
    write_saved(
        path,
        _KIND,
        _VERSION,
        compress=gene_map.values.size + statistics.examples.size <= _MOST_VALUES_COMPRESSED,
        X=gene_map.values.to_numpy(),
        obs=pd.DataFrame({"condition": pairing.condition, "subject": pairing.subject}, gene_map.values.index),
        var=pd.DataFrame(index=gene_map.genes),
        varm={"positions": by_gene.reshape(len(by_gene), -1), "start": gene_map.start},
        uns={
            # As JSON, since HDF5 cannot take every name and value that a user's sheet may hold.
            "sheet": json.dumps({name: column.tolist() for name, column in gene_map.sheet.items()}),
            "settings": json.dumps(gene_map.settings | {"conditions": pairing.conditions}),
            "gates": gates_as_json(gene_map),
            "costs": gene_map.costs,
            "detected": gene_map.detected,
            "statistics": vars(statistics) | {"genes": statistics.genes.to_numpy(object)},
        },
    )


def open_map(source: str | Path | GeneMap) -> GeneMap:
    """A map.h5ad, or the folder that holds one. A map in its folder has the current gates of that."""
    if isinstance(source, GeneMap):
        return source
    with reading_saved(source, _KIND, _VERSION) as data:
        settings, parts = json.loads(data.uns["settings"]), data.uns["statistics"]
        samples, genes = (
            pd.Index(data.obs_names, object, name="sample"),
            pd.Index(data.var_names, object, name="gene"),
        )
        pairing = Pairing(
            settings.pop("conditions"), data.obs["condition"].to_numpy(), data.obs["subject"].to_numpy()
        )
        positions = data.varm["positions"].reshape(len(genes), pairing.shape[0], 2).transpose(1, 0, 2)
        require(np.isfinite(positions).all(), "is damaged: some genes have no position. Make the map again.")
        gene_map = GeneMap(
            pd.DataFrame(data.X, samples, genes, copy=False),
            _sheet(json.loads(data.uns["sheet"]), samples),
            pairing,
            np.ascontiguousarray(positions).reshape(-1, 2),
            data.varm["start"],
            data.uns["costs"],
            FilterStatistics(
                pd.Index(parts["genes"], object, name="gene"),
                parts["means"],
                parts["cvs"],
                parts["examples"],
                int(parts["samples"]),
                float(parts["floor"]),
                bool(parts["standardised"]),
            ),
            data.uns["detected"],
            settings,
        )
        gates = gates_from_json(data.uns["gates"], gene_map)
    folder = map_folder(source)
    return gene_map.with_gates(read_gates(folder, gene_map) if folder else gates)


def _sheet(columns: dict[str, list[object]], samples: pd.Index) -> pd.DataFrame:
    """Labels as objects, as read_samples gives them under any pandas."""
    sheet = pd.DataFrame(columns, samples)
    return sheet.astype(
        dict.fromkeys(sheet.columns.difference(sheet.select_dtypes("number").columns), object)
    )
