"""What made a signature's features: found from their folder, and then saved inside the signature."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unplait.core.features import Featurizer
from unplait.core.reference import Reference
from unplait.enrichment.lists import is_map, read_lists
from unplait.enrichment.scores import SetMeans
from unplait.errors import InputError
from unplait.io.features import read_result_table
from unplait.io.gene_sets import gather_sets
from unplait.io.results import read_record
from unplait.notes import prefixed


def featurizer_from(parts: dict[str, Any]) -> Featurizer:
    if parts["kind"] == "model":
        from unplait.latent.transfer import Transfer

        return Transfer.from_parts(parts)
    if parts["kind"] == "cells":
        from unplait.cells.featurizer import Fractions

        return Fractions.from_parts(parts)
    return SetMeans.from_parts(parts)


def model_featurizer(model: Any, reference: Reference | None = None) -> Featurizer:
    from unplait.latent.exchange import open_model
    from unplait.latent.transfer import Transfer

    opened = open_model(model)
    return Transfer(opened, reference or opened.reference)


def featurizer_of(folder: Path) -> Featurizer | None:
    """Of the features that a verb wrote here. None if what made them is not known, or is gone."""
    record = read_record(folder) or {}
    command, options = record.get("command"), record.get("options", {})

    def found(source: object) -> str:
        """A relative path started from where the verb was run."""
        places = (Path(record.get("working_folder", "")), folder.absolute().parent, Path())
        return str(next((place / str(source) for place in places if (place / str(source)).exists()), source))

    if (folder / "model.h5ad").is_file():
        return featurizer_at({"model": folder / "model.h5ad"})
    if command == "project":
        sources = {"model": found(options.get("model")), "reference": folder / "reference.h5ad"}
        return featurizer_at(sources | {"fingerprint": record.get("model")})
    if is_map(folder):
        return SetMeans(read_lists(folder), "gates")
    if command == "score":
        kept = (
            [folder / "sets.gmt"]
            if "sets.gmt" in record["outputs"]
            else list(map(found, options.get("sets") or []))
        )
        with suppress(InputError), prefixed(None):
            return SetMeans(gather_sets(kept or "default", options.get("species") or "human"), "sets")
    if command != "deconvolve":
        return None
    given = {"method": record.get("method"), "signature_scale": options.get("signature_scale")}
    if "cell_reference.json" in record["outputs"]:
        given["reference"] = folder
    elif "signature_used.tsv" in record["outputs"]:
        given |= {"signature": folder / "signature_used.tsv", "signature_scale": "linear"}
    elif options.get("signature"):
        given["signature"] = found(options["signature"])
    else:
        table = read_result_table(folder / "markers.tsv")
        given["markers"] = table.groupby("cell_type", sort=False)["gene"].agg(list).to_dict()
    return featurizer_at({"fractions": given})


def featurizer_at(sources: dict[str, Any]) -> Featurizer | None:
    """From the files that hold its parts. A signature of version 1 lists those, in place of the parts."""
    with suppress(InputError), prefixed(None):
        if kind := next((name for name in ("gates", "sets") if name in sources), None):
            return SetMeans(sources[kind], kind)
        if "fractions" in sources:
            return _fractions(**sources["fractions"])
        if "model" in sources:
            saved = Path(sources.get("reference", ""))
            made: Any = model_featurizer(sources["model"], Reference.load(saved) if saved.is_file() else None)
            return made if sources.get("fingerprint") in (None, made.model.fingerprint) else None
    return None


def _fractions(
    reference: Any = None,
    signature: Any = None,
    markers: Any = None,
    method: Any = None,
    signature_scale: Any = None,
) -> Featurizer:
    from unplait.cells.deconvolution import Deconvolver
    from unplait.cells.featurizer import Fractions
    from unplait.cells.marker_tables import marker_table
    from unplait.cells.references import read_signature
    from unplait.cells.storage import load_deconvolver

    if reference:
        return Fractions(load_deconvolver(reference))
    if signature:
        profiles = read_signature(signature, signature_scale, as_written=True)
        table = replace(profiles, values=np.nan_to_num(profiles.values)).frame().T
        return Fractions(
            Deconvolver(method or "weighted", table.rename_axis(index="gene", columns=None), True)
        )
    sets = gather_sets(markers, "human") if markers else {}
    return Fractions(Deconvolver(method or ("weighted" if markers else "blood"), marker_table(sets)))
