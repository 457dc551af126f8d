"""Models and references as h5ad files. docs/formats.md describes them."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unplait.core.normalisation import Normalisation
from unplait.core.reference import Reference
from unplait.errors import require
from unplait.genes.sets import Membership
from unplait.io.saved import reading_saved, write_saved
from unplait.latent.model import Model

MODEL_VERSION = 2
REFERENCE_VERSION = 1


def plain_index(names: Any, name: str | None = None) -> pd.Index:
    return pd.Index(np.asarray(names, dtype=object), dtype=object, name=name)


def _arrays(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {str(name): column.to_numpy() for name, column in table.items()}


def normalisation_fields(normalisation: Normalisation) -> dict[str, Any]:
    fields = {
        "scale": normalisation.scale,
        "offset": normalisation.offset,
        "unlogged": normalisation.unlogged,
    }
    if (profile := normalisation.profile) is not None:
        fields |= {"profile_genes": profile.index.to_numpy(object), "profile": profile.to_numpy()}
    return fields


def normalisation_from(fields: dict[str, Any]) -> Normalisation:
    profile = (
        pd.Series(fields["profile"], plain_index(fields["profile_genes"], "gene"))
        if "profile" in fields
        else None
    )
    return Normalisation(str(fields["scale"]), float(fields["offset"]), profile, bool(fields["unlogged"]))


def reference_parts(reference: Reference) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    described = {
        "n_samples": reference.n_samples,
        "species": reference.species,
        **normalisation_fields(reference.normalisation),
    }
    return {"mean": reference.means.to_numpy(), "sd": reference.sds.to_numpy()}, {"reference": described}


def reference_from(data: Any) -> Reference:
    fields, genes = data.uns["reference"], plain_index(data.var_names, "gene")
    means, sds = (pd.Series(data.var[name].to_numpy(), genes) for name in ("mean", "sd"))
    return Reference(means, sds, normalisation_from(fields), int(fields["n_samples"]), str(fields["species"]))


def save_reference(reference: Reference, path: str | Path) -> None:
    columns, uns = reference_parts(reference)
    write_saved(
        path,
        "reference",
        REFERENCE_VERSION,
        var=pd.DataFrame(columns, plain_index(reference.means.index)),
        uns=uns,
    )


def load_reference(path: str | Path) -> Reference:
    with reading_saved(path, "reference", REFERENCE_VERSION) as data:
        return reference_from(data)


def save_model(model: Model, path: str | Path) -> None:
    columns, uns = reference_parts(model.reference) if model.reference else ({}, {})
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
        columns = ["lv", "gene_set", "weight", "auc", "p", "fdr", "genes_tested"]
        return Model(
            loadings=pd.DataFrame(np.ascontiguousarray(data.X.T), genes, lvs),
            weights=pd.DataFrame(data.obsm["U"].T, sets, lvs),
            prior=Membership(genes, sets, sparse.csc_array(data.varm["prior"], dtype=bool)),
            hidden=data.var["hidden"].to_numpy(bool),
            associations=pd.DataFrame({name: uns["associations"][name] for name in columns}),
            **{name: float(uns["penalties"][name]) for name in ("lambda1", "lambda2", "lambda3")},
            species=str(uns["species"]),
            keep_ids=bool(uns["keep_ids"]),
            scale=str(uns["scale"]),
            reference=reference_from(data) if "reference" in uns else None,
            variance=data.obs["variance"].to_numpy(),
            singular_values=uns["singular_values"],
            changes=uns["changes"],
            provenance=json.loads(uns["provenance"]),
            stability=data.obs["stability"].to_numpy() if "stability" in data.obs else None,
            flags=data.obs["flags"].to_numpy(object) if "flags" in data.obs else None,
        )
