"""A fitted signature, and its file. docs/formats.md describes that."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.reference import Reference
from unplait.errors import require
from unplait.io.saved import reading_saved, write_saved
from unplait.latent.storage import plain_index, reference_from, reference_parts
from unplait.stats.sketch import Sketch
from unplait.survival.clinical import Covariate

VERSION = 2


@dataclass(frozen=True)
class Signature:
    """Risk = Σ weight × z-score of a gene or feature + Σ coefficient × (covariate − its training mean)."""

    weights: pd.Series  # of the inputs that count
    factors: np.ndarray  # those inputs × a few factors: how they covary, from which absent ones are estimated
    reference: Reference  # of every input, so that another platform can be recognised
    on_genes: bool
    keep_ids: bool
    covariates: list[Covariate]
    clinical: pd.DataFrame  # for each covariate term: coefficient and mean
    percentiles: np.ndarray  # 0 to 100, of the training patients' risks
    method: str
    origin: dict[str, Any]  # how features are made from expression, where that is known
    baseline: pd.Series | None  # of steady genes, if each patient's overall level is taken out
    sketches: list[Sketch]  # of the training patients: on all the inputs, and then on those with a weight


def save_signature(signature: Signature, path: str | Path) -> None:
    columns, uns = reference_parts(signature.reference)
    inputs = signature.reference.means.index
    columns["weight"] = signature.weights.reindex(inputs, fill_value=0.0).to_numpy()
    if signature.baseline is not None:
        columns["baseline"] = signature.baseline.reindex(inputs).to_numpy()
    described = {
        "on_genes": signature.on_genes,
        "keep_ids": signature.keep_ids,
        "covariates": signature.covariates,
        "clinical": signature.clinical.to_dict("split"),
        "method": signature.method,
        "origin": signature.origin,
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
            "sketches": {str(number): each.to_arrays() for number, each in enumerate(signature.sketches)},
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
        # Version 1 has neither of these.
        described["baseline"] = inputs["baseline"].dropna() if "baseline" in inputs else None
        described["sketches"] = [
            Sketch.from_arrays(arrays) for _, arrays in sorted(uns.get("sketches", {}).items())
        ]
        return Signature(
            weights, uns["factors"], reference_from(data), percentiles=uns["percentiles"], **described
        )
