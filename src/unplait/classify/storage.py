"""Classifiers as h5ad files: arrays and JSON, and no pickle. docs/formats.md describes them."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.classify.composition import Composition
from unplait.classify.features import Recipe
from unplait.classify.likeness import Likeness, Profile
from unplait.classify.model import Classifier
from unplait.classify.rules import Blend, Member
from unplait.classify.verdicts import verdict
from unplait.errors import require
from unplait.io.saved import plain_index, reading_saved, write_saved
from unplait.stats import Z_95

VERSION = 2
_ARRAYS = ("columns", "centre", "basis")
_FIELDS = ("kind", "learner", "setting", "slope", "offset", "inner_auc")


def _packed(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {
        "values": table.to_numpy(),
        "rows": table.index.to_numpy(object),
        "columns": table.columns.to_numpy(object),
    }


def _unpacked(parts: dict[str, Any] | None) -> pd.DataFrame | None:
    return (
        None
        if parts is None
        else pd.DataFrame(parts["values"], plain_index(parts["rows"]), plain_index(parts["columns"]))
    )


def save_classifier(classifier: Classifier, path: str | Path) -> None:
    recipe, composition = classifier.recipe, classifier.recipe.composition
    description = {
        "recipe": {name: getattr(recipe, name) for name in ("nonnegative", "ridge", "species", "keep_ids")},
        "kinds": recipe.kinds,
        "cell_types": list(composition.cell_types),
        "composition": {name: getattr(composition, name) for name in ("measured", "method", "markers")},
        "control": classifier.control,
        "diseases": classifier.diseases.to_dict("index"),
        "blends": {
            disease: {
                "weights": blend.weights,
                "product": blend.product,
                "members": [{name: getattr(member, name) for name in _FIELDS} for member in blend.members],
            }
            for disease, blend in classifier.blends.items()
        },
    }
    # By number, since a disease's name may not suit HDF5.
    members = {
        f"{number}-{member.kind}": {"rule": member.rule, **{name: getattr(member, name) for name in _ARRAYS}}
        for number, blend in enumerate(classifier.blends.values())
        for member in blend.members
    }
    tables = {"loadings": recipe.loadings, "signature": composition.signature}
    uns = {
        "description": json.dumps(description),
        "members": members,
        "features": {name: column.to_numpy() for name, column in classifier.features.items()},
        **{name: _packed(table) for name, table in tables.items() if table is not None},
    }
    if likeness := classifier.likeness:
        uns["likeness"] = {
            "means": np.array([profile.means for profile in likeness.profiles.values()]),
            "typical": np.array([profile.typical for profile in likeness.profiles.values()]),
            "control_limit": likeness.control_limit,
        }
    write_saved(path, "classifier", VERSION, var=pd.DataFrame(index=plain_index(recipe.genes)), uns=uns)


def load_classifier(path: str | Path) -> Classifier:
    with reading_saved(path, "classifier", VERSION) as data:
        uns, described = data.uns, json.loads(data.uns["description"])
        recipe = Recipe(
            kinds=tuple(described["kinds"]),
            genes=plain_index(data.var_names, "gene"),
            composition=Composition(
                plain_index(described["cell_types"]),
                signature=_unpacked(uns.get("signature")),
                **described["composition"],
            ),
            loadings=_unpacked(uns.get("loadings")),
            **described["recipe"],
        )
        blends = {}
        for number, (disease, blend) in enumerate(described["blends"].items()):
            members = tuple(
                Member(**fields, **uns["members"][f"{number}-{fields['kind']}"])
                for fields in blend["members"]
            )
            blends[disease] = Blend(members, tuple(blend["weights"]), blend["product"])
            for member in members:
                healthy = np.zeros((1, len(recipe.names(member.kind))))
                require(
                    np.isfinite(member.log_odds(healthy)).all(),
                    "is damaged: its coefficients are not numbers.",
                )
        diseases = pd.DataFrame.from_dict(described["diseases"], orient="index").rename_axis("disease")
        if uns["format_version"] == 1:
            diseases["status"] = _statuses_from_aucs(diseases)
        return Classifier(
            recipe,
            blends,
            diseases,
            pd.DataFrame(
                {
                    name: uns["features"][name]
                    for name in ("disease", "features", "feature", "importance", "share_of_runs")
                }
            ),
            described["control"],
            _likeness(uns["likeness"], list(blends), len(recipe.genes)) if "likeness" in uns else None,
        )


def _likeness(parts: dict[str, Any], diseases: list[str], genes: int) -> Likeness:
    require(parts["means"].shape == (len(diseases), genes), "is damaged: its profiles do not fit its genes.")
    profiles = map(Profile, parts["means"], parts["typical"].tolist(), strict=True)
    return Likeness(dict(zip(diseases, profiles, strict=True)), float(parts["control_limit"]))


def _statuses_from_aucs(diseases: pd.DataFrame) -> list[str]:
    """Version 1 kept no intervals. These are from the SD of an AUC by chance, with as many negatives as cases."""
    margins = Z_95 * np.sqrt((2 * diseases["cases"] + 1) / 12) / diseases["cases"]
    return list(
        map(
            verdict, diseases["auc_controls"] - margins, diseases["auc_other_diseases"] - margins, strict=True
        )
    )
