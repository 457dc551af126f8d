"""What a signature is made of: genes, or features such as LVs, and how those come from expression."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.comparison.measurements import features_or_study, sheet_beside
from unplait.core.study import Data, Study
from unplait.enrichment.lists import is_map, read_lists
from unplait.errors import InputError, listing, require
from unplait.genes import OTHER
from unplait.genes.sets import GeneSets, align_sets
from unplait.io.features import feature_file
from unplait.io.gene_sets import gather_sets
from unplait.io.results import read_record
from unplait.io.sheets import Sheet
from unplait.notes import note, prefixed
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading
from unplait.stats.arrays import mean_about, mean_of_seen


@dataclass(frozen=True)
class Inputs:
    study: Study  # features are held as a study too, of no species and on a scale that is left alone
    sheet: pd.DataFrame
    on_genes: bool
    origin: dict[str, Any] = field(default_factory=dict)
    names: pd.Series | None = None  # of LVs


def _single(data: Data) -> Data:
    return data[0] if isinstance(data, list | tuple) and len(data) == 1 else data


def read_genes(data: Data, samples: Sheet | None, reading: Reading, known: Collection[str] = ()) -> Inputs:
    study = load_study(data, reading, lambda: known)
    return Inputs(study, study.sheet(sheet_beside(_single(data), samples)), True)


def read_inputs(data: Data, samples: Sheet | None, reading: Reading) -> Inputs:
    data = _single(data)
    if isinstance(data, list | tuple | Study):
        return read_genes(data, samples, reading)
    found = features_or_study(data, samples, reading)
    if isinstance(found, Study):
        return Inputs(found, found.sheet(sheet_beside(data, samples)), True)
    path = feature_file(Path(data)) if isinstance(data, str | Path) else None
    origin = (_origin(path.parent) if path else {}) | ({"fingerprint": found.model} if found.model else {})
    study = _as_study(found.values, str(path or ""))
    return Inputs(study, found.sheet, False, origin, found.descriptions.get("name"))


def _as_study(features: pd.DataFrame, source: str) -> Study:
    names = pd.Index(features.columns.astype(str), dtype=object)
    return Study(features.to_numpy(float), names, features[[]], "log", OTHER, True, source)


def _found(source: object) -> str:
    """A file by its full path, so that it is found from any folder; a built-in name as it is."""
    return str(Path(str(source)).resolve() if Path(str(source)).exists() else source)


def _origin(folder: Path) -> dict[str, Any]:
    """From the record of the verb that wrote the features. They are `relative` if centred on their own samples."""
    record = read_record(folder) or {}
    command, options = record.get("command"), record.get("options", {})
    if (folder / "model.h5ad").is_file():
        return {"model": _found(folder / "model.h5ad"), "reference": "training"}
    if command == "project":
        files = {"model": _found(options.get("model")), "reference": _found(folder / "reference.h5ad")}
        return files | {"relative": options.get("reference") in (None, "study")}
    if is_map(folder):
        return {"gates": read_lists(folder)}
    if command == "score":
        with suppress(InputError), prefixed(None):
            sets = gather_sets(options.get("sets") or "default", options.get("species") or "human")
            return {"sets": sets, "relative": not options.get("reference")}
    if command == "deconvolve":
        from unplait.cells.storage import REFERENCE_FILE

        if saved := options.get("reference") or (REFERENCE_FILE in record["outputs"] and folder):
            return {"fractions": {"reference": _found(saved)}}
        given = {"signature": options.get("signature") and _found(options["signature"])}
        given["markers"] = [_found(each) for each in options.get("markers") or []] or None
        return {"fractions": given | {name: options.get(name) for name in ("method", "signature_scale")}}
    return {}


def derive_features(given: Inputs, origin: dict[str, Any], names: pd.Index, model: Any) -> Inputs:
    """The features of a signature, for a study of genes."""
    study, made = given.study, {}
    if model is not None or "model" in origin:
        features, relative = _activities(study, origin, model)
        made = {"fingerprint": features.attrs["model"], "relative": relative}
    elif "gates" in origin:
        features, made = _gate_means(study, origin["gates"])
    elif "sets" in origin:
        from unplait.latent.api import score_gene_sets

        require(
            len(study.samples) > 2,
            "this signature was trained on a table of scores, which are relative to a cohort. For single patients, "
            "train it on the expression file, with the gates or sets as --genes.",
        )
        features, made = score_gene_sets(study, origin["sets"], min_set_size=1), {"relative": True}
    elif "fractions" in origin:
        from unplait.cells.api import deconvolve

        features = deconvolve(study, permutations=0, **origin["fractions"]).table
    else:
        raise InputError(
            f"holds genes, but the signature is on the features {listing(names, 4)}. Give a table of those, such as the "
            "folder that project, score or deconvolve writes. For LVs, --model also serves."
        )
    return replace(given, study=_as_study(features, study.source), on_genes=False, origin=made)


def _gate_means(study: Study, gates: GeneSets) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Mean log expression, as a map has it. Without some of a gate's genes, its level is not the training one."""
    study = study.normalised()
    with prefixed(None):
        found = align_sets(gates, study.genes, study.species, keep_ids=study.keep_ids)
    values = study.values[:]
    levels, means = (
        np.nan_to_num(mean_of_seen(values, axis=0)),
        np.full((len(values), len(found.sets)), np.nan),
    )
    for gate in np.flatnonzero(found.sizes).tolist():
        own = found.members(gate)
        means[:, gate] = mean_about(values[:, own], levels[own])
    listed = sum(map(len, gates.values()))
    if absent := listed - int(found.sizes.sum()):
        note(f"The gates lack {absent:,} of their {listed:,} genes here.")
    return pd.DataFrame(means, study.samples, found.sets), {"relative": bool(absent)}


def _activities(study: Study, origin: dict[str, Any], model: Any) -> tuple[pd.DataFrame, bool]:
    """And whether they are relative to this study's own mean."""
    from unplait.latent.api import project
    from unplait.latent.exchange import PUBLISHED, open_model

    if model is None:
        model = origin["model"]
        require(
            model in PUBLISHED or Path(model).exists(),
            f"the signature is on the LVs of {model}, which is no longer there. Give that model with --model.",
        )
    opened = open_model(model)
    try:
        return project(opened, study, reference=origin.get("reference", "training")).activities, False
    except InputError:
        if len(study.samples) < 3:
            raise
    note("Projected with this study's own means and SDs, since those of the training data do not suit it.")
    return project(opened, study).activities, True
