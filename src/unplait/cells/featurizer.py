"""A deconvolver as a featurizer."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from unplait.cells import deconvolution
from unplait.cells.deconvolution import Deconvolver
from unplait.core.features import Features
from unplait.core.study import Study
from unplait.io.saved import plain_index


@dataclass(frozen=True)
class Fractions:
    deconvolver: Deconvolver

    def features(self, study: Study) -> Features:
        """By what was learned from the first study, or else by its signature or markers, matched to this one."""
        first = self.deconvolver
        if first.is_reference:
            estimate = deconvolution.apply_reference(study.unlogged(), first)
        else:
            signature, scale = (first.table.T, "linear") if first.from_signature else (None, None)
            markers = None if first.from_signature or first.method == "blood" else first.marker_genes or None
            estimate = deconvolution.apply(
                study, deconvolution.learn(study, signature, markers, first.method, scale)
            )
        origin = study.origin.derived("scores" if first.method == "scores" else "fractions")
        return Features(estimate.fractions, study.sheet, origin, featurizer=self)

    def parts(self) -> dict[str, Any]:
        own = self.deconvolver
        table = own.table.reset_index(drop=not own.from_signature)
        # Columns go by position, since a cell type's name may hold a slash, which HDF5 takes for a path.
        columns = {str(place): column.to_numpy() for place, (_, column) in enumerate(table.items())}
        parts = {
            "kind": "cells",
            "method": own.method,
            "from_signature": own.from_signature,
            "columns": columns,
        }
        return (
            parts
            | {"titles": table.columns.to_numpy(object)}
            | ({} if own.misfit is None else {"rmse": own.misfit})
        )

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Fractions:
        table = pd.DataFrame(
            {title: parts["columns"][str(place)] for place, title in enumerate(parts["titles"])}
        )
        if from_signature := bool(parts["from_signature"]):
            table = table.iloc[:, 1:].set_axis(plain_index(table.iloc[:, 0], "gene"))
        return cls(Deconvolver(str(parts["method"]), table, from_signature, misfit=parts.get("rmse")))
