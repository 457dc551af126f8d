"""Models and references as h5ad files. docs/formats.md describes them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from unplait.core.reference import Reference
from unplait.errors import require
from unplait.genes.sets import Membership
from unplait.io.saved import plain_index, reading_saved, write_saved
from unplait.latent.model import ASSOCIATION_COLUMNS, Model

MODEL_VERSION = 3


def _arrays(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {str(name): column.to_numpy() for name, column in table.items()}


def save_reference(reference: Reference, path: str | Path) -> None:
    """Keep a projection's `.reference`, for later samples of the same platform."""
    reference.save(path)


def save_model(model: Model, path: str | Path) -> None:
    columns, uns = model.reference.parts() if model.reference else ({}, {})
    uns |= {
        "gene_sets": model.prior.sets.to_numpy(object),
        "associations": _arrays(model.associations),
        "penalties": {name: getattr(model, name) for name in ("lambda1", "lambda2", "lambda3")},
        "provenance": json.dumps(model.provenance, default=lambda number: number.item()),
        **{
            name: getattr(model, name)
            for name in ("species", "keep_ids", "scale", "singular_values", "changes")
        },
    }
    write_saved(
        path,
        "model",
        MODEL_VERSION,
        X=model.loadings.to_numpy().T,
        obs=pd.DataFrame(
            {"name": model.names.to_numpy(object), "variance": model.variance, **model.trust},
            plain_index(model.lvs),
        ),
        var=pd.DataFrame({"hidden": model.hidden, **columns}, plain_index(model.genes)),
        obsm={"U": model.weights.to_numpy().T},
        varm={"prior": sparse.csc_matrix(model.prior.matrix, dtype=np.int8)},
        uns=uns,
    )


def load_model(path: str | Path) -> Model:
    with reading_saved(path, "model", MODEL_VERSION) as data:
        uns = data.uns
        genes, lvs, sets = (
            plain_index(data.var_names, "gene"),
            plain_index(data.obs_names),
            plain_index(uns["gene_sets"], "gene_set"),
        )
        require(
            np.isfinite(data.X).all() and uns["penalties"]["lambda2"] > 0,
            "is damaged: its loadings or penalties are not numbers.",
        )
        return Model(
            loadings=pd.DataFrame(np.ascontiguousarray(data.X.T), genes, lvs),
            weights=pd.DataFrame(data.obsm["U"].T, sets, lvs),
            prior=Membership(genes, sets, sparse.csc_array(data.varm["prior"], dtype=bool)),
            hidden=data.var["hidden"].to_numpy(bool),
            associations=pd.DataFrame({name: uns["associations"][name] for name in ASSOCIATION_COLUMNS}),
            **{name: float(uns["penalties"][name]) for name in ("lambda1", "lambda2", "lambda3")},
            species=str(uns["species"]),
            keep_ids=bool(uns["keep_ids"]),
            scale=str(uns["scale"]),
            reference=Reference.from_saved(data) if "reference" in uns else None,
            variance=data.obs["variance"].to_numpy(),
            singular_values=uns["singular_values"],
            changes=uns["changes"],
            provenance=json.loads(uns["provenance"]),
            stability=data.obs["stability"].to_numpy() if "stability" in data.obs else None,
            flags=data.obs["flags"].to_numpy(object) if "flags" in data.obs else None,
        )
