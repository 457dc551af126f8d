"""A fitted signature, and its file. docs/formats.md describes that."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.features import Featurizer
from unplait.core.reference import Reference
from unplait.errors import require
from unplait.io.saved import plain_index, reading_saved, write_saved
from unplait.survival.clinical import Covariate
from unplait.survival.featurizers import featurizer_at, featurizer_from

VERSION = 2


@dataclass(frozen=True)
class Signature:
    """Risk = Σ weight × z-score of a gene or feature + Σ coefficient × (covariate − its training mean)."""

    weights: pd.Series  # of the inputs that count
    factors: np.ndarray  # those inputs × a few factors: how they covary, from which absent ones are estimated
    reference: Reference  # of every input, so that another platform can be recognised
    on_genes: bool
    keep_ids: bool  # its genes are as they were written
    covariates: list[Covariate]
    clinical: pd.DataFrame  # for each covariate term: coefficient and mean
    percentiles: np.ndarray  # 0 to 100, of the training patients' risks
    method: str
    featurizer: Featurizer | None = None  # what makes its features from expression, where that is known
    model: str | None = None  # the fingerprint of the model whose LVs they are


def save_signature(signature: Signature, path: str | Path) -> None:
    columns, uns = signature.reference.parts()
    inputs = signature.reference.means.index
    columns["weight"] = signature.weights.reindex(inputs, fill_value=0.0).to_numpy()
    if signature.featurizer:
        uns["featurizer"] = signature.featurizer.parts()
    described = {
        "on_genes": signature.on_genes,
        "keep_ids": signature.keep_ids,
        "covariates": signature.covariates,
        "clinical": signature.clinical.to_dict("split"),
        "method": signature.method,
        "model": signature.model,
    }
    write_saved(
        path,
        "survival_signature",
        VERSION,
        var=pd.DataFrame(columns, plain_index(inputs)),
        uns={
            **uns,
            "factors": signature.factors,
            "percentiles": signature.percentiles,
            "signature": json.dumps(described),
        },
    )


def load_signature(path: str | Path) -> Signature:
    with reading_saved(path, "survival_signature", VERSION) as data:
        inputs, uns = data.var.set_axis(plain_index(data.var_names)), data.uns
        described = json.loads(uns["signature"])
        weights = inputs["weight"][inputs["weight"] != 0]
        require(
            len(weights) == len(uns["factors"])
            and np.isfinite(weights).all()
            and len(uns["percentiles"]) == 101,
            "its parts do not fit together. Fit the signature again.",
        )
        described["covariates"] = [Covariate(*each) for each in described["covariates"]]
        described["clinical"] = pd.DataFrame(**described["clinical"], dtype=float)
        if "featurizer" in uns:
            described["featurizer"] = featurizer_from(uns["featurizer"])
        elif uns["format_version"] == 1:
            sources, described["keep_ids"] = (
                described.pop("origin"),
                described["keep_ids"] and described["on_genes"],
            )
            described |= {"featurizer": featurizer_at(sources), "model": sources.get("fingerprint")}
        return Signature(
            weights, uns["factors"], Reference.from_saved(data), percentiles=uns["percentiles"], **described
        )


def sources_of(path: str | Path) -> dict[str, Any]:
    """The files that a signature of version 1 reads when it is opened. Later ones read none."""
    with reading_saved(path, "survival_signature", VERSION) as data:
        return dict(json.loads(data.uns["signature"]).get("origin", {}))
