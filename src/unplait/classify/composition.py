"""Where a classifier's cell fractions come from, in a form that can be saved and used on any study."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from unplait.cells import blood, deconvolution
from unplait.cells.building import Signature
from unplait.cells.composition import with_fractions
from unplait.cells.references import match_markers, match_signature
from unplait.classify.settings import Settings
from unplait.core.study import Study
from unplait.errors import concerning, listing, require, require_choice
from unplait.genes.sets import GeneSets
from unplait.notes import prefixed
from unplait.prepare.studies import Labelled


@dataclass(frozen=True)
class Composition:
    cell_types: pd.Index
    measured: bool = False  # the user gives each study's
    method: str | None = None
    signature: pd.DataFrame | None = None  # genes × cell types, linear
    markers: GeneSets | None = None

    @property
    def is_chosen(self) -> bool:
        return bool(self.method or self.markers) or self.signature is not None

    def estimate(self, study: Study, reference: np.ndarray) -> pd.DataFrame:
        """Only the reference samples are learned from, so no other sample affects another."""
        signature, scale = (None, None) if self.signature is None else (self.signature.T, "linear")
        learned = deconvolution.learn(
            study.of_samples(np.flatnonzero(reference)), signature, self.markers, self.method, scale
        )
        return deconvolution.apply(study, learned).fractions


def measured_fractions(study: Study, given: Any) -> pd.DataFrame:
    """A row for each sample, NaN for those that the table lacks."""
    return with_fractions(study, given)[1].reindex(study.samples)


def choose_composition(
    settings: Settings, studies: list[Labelled]
) -> tuple[Composition, list[pd.DataFrame | None]]:
    """With each study's measured fractions, if they are given."""
    signature, markers, method = (
        settings.signature,
        settings.markers,
        settings.method and settings.method.lower(),
    )
    estimated = [each.name for each in studies if each.fractions is None]
    chosen = signature is not None or markers is not None or method
    require(
        "residuals" in settings.kinds or "fractions" in settings.kinds or not chosen,
        "--signature, --markers and --method are for the features auto, residuals, fractions and product.",
    )
    if len(estimated) < len(studies):
        require(
            not estimated,
            f"give measured fractions for all the studies or for none. There are none for {listing(estimated)}.",
        )
        require(not chosen, "measured fractions need no --signature, --markers or --method.")
        tables = []
        for each in studies:
            with prefixed(f"{each.name}: "), concerning(f"study {each.name}"):
                tables.append(measured_fractions(each.study, each.fractions))
        return Composition(pd.Index(dict.fromkeys(name for table in tables for name in table)), True), [
            *tables
        ]
    require_choice("method", method or "blood", [name for name in deconvolution.METHODS if name != "scores"])
    require(signature is None or markers is None, "give a signature or markers, and not both.")
    # Matched once to the genes of all the studies, so that the classifier can carry them.
    genes = pd.Index(dict.fromkeys(gene for each in studies for gene in each.study.genes))
    everything = replace(studies[0].study, values=np.ones((1, len(genes))), genes=genes, source="")
    types = pd.Index(blood.TYPES)
    if signature is not None:
        given = (
            (signature.signature, everything, "linear")
            if isinstance(signature, Signature)
            else (signature, everything, settings.signature_scale)
        )
        signature = match_signature(*given)
        types = signature.columns
    elif markers is not None:
        markers = match_markers(
            markers.markers if isinstance(markers, Signature) else markers, everything, exclusive=True
        )
        types = pd.Index(list(markers))
    return Composition(types, False, method, signature, markers), [None] * len(studies)
