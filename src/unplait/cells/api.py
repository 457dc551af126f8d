"""Cell composition, as functions. The options are those of the verbs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from unplait.cells import deconvolution
from unplait.cells.building import Signature, choose_genes, pure_profiles
from unplait.cells.deconvolution import Deconvolver
from unplait.cells.featurizer import Fractions
from unplait.cells.marker_tables import Estimate
from unplait.cells.references import known_ids
from unplait.cells.storage import load_deconvolver
from unplait.cells.within import (
    MOST_PERMUTATIONS,
    CellDifferences,
    Residuals,
    find_differences,
    find_residuals,
)
from unplait.core.covariates import Names, column_and_reference
from unplait.core.features import Features
from unplait.core.study import Data, Study
from unplait.errors import concerning, require, require_choice
from unplait.io.gene_sets import SetSources
from unplait.io.sheets import Sheet
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading

_FEWEST_FOR_A_REFERENCE = 5


@dataclass(frozen=True)
class Deconvolution:
    features: Features  # samples × cell types: the fractions, or the scores
    fit: pd.DataFrame  # samples × measures of how well each was fitted
    deconvolver: Deconvolver
    dependence: str  # whether a sample's result depends on the others, in words

    @classmethod
    def of(cls, study: Study, estimate: Estimate, deconvolver: Deconvolver, dependence: str) -> Deconvolution:
        kind = "scores" if deconvolver.method == "scores" else "fractions"
        features = Features(
            estimate.fractions,
            study.sheet,
            study.origin_of(kind),
            genes=deconvolver.marker_genes,
            featurizer=Fractions(deconvolver),
        )
        return cls(features, estimate.fit, deconvolver, dependence)

    @property
    def table(self) -> pd.DataFrame:
        return self.features.frame()

    @property
    def kind(self) -> str:
        return self.features.origin.kind

    @property
    def fractions(self) -> pd.DataFrame:
        require(self.kind == "fractions", "the method scores gives no fractions. Use .scores.")
        return self.table

    @property
    def scores(self) -> pd.DataFrame:
        require(self.kind == "scores", "this method gives fractions. Use .fractions.")
        return self.table


def deconvolve(
    data: Data,
    samples: Sheet | None = None,
    *,
    signature: Data = None,
    markers: SetSources | Signature | None = None,
    method: str | None = None,
    signature_scale: str | None = None,
    reference: Deconvolution | str | Path | None = None,
    permutations: int = 200,
    seed: int = 0,
    **reading: Any,
) -> Deconvolution:
    """The fraction of each cell type in each sample. Blood needs no options.

    `signature` is a table of cell types and genes, its file, or what `build_signature` returned. `markers` is any
    source of gene sets. `method` is one of blood, weighted, svr, nnls, dsa and scores. `reference` is an earlier result
    from the same platform, or its folder: what was learned there is applied to each sample alone.
    """
    require(
        0 <= permutations <= MOST_PERMUTATIONS, f"--permutations must be from 0 to {MOST_PERMUTATIONS:,}."
    )
    if isinstance(signature, Signature):
        signature, signature_scale = signature.signature, "linear"
    sets = markers.markers if isinstance(markers, Signature) else markers
    study = load_study(data, samples, Reading(**reading), lambda: known_ids(signature, sets))
    if str(method).lower() != "scores":
        study = study.unlogged()
    if reference is None:
        learned = deconvolution.learn(study, signature, sets, method, signature_scale)
        estimate = deconvolution.apply(study, learned, permutations, seed)
        fit = estimate.fit
        misfit = (
            float(fit["rmse"].median()) if "rmse" in fit and len(fit) >= _FEWEST_FOR_A_REFERENCE else None
        )
        return Deconvolution.of(study, estimate, replace(learned, misfit=misfit), learned.dependence)
    require(
        signature is None and markers is None and method is None,
        "a reference has its own markers and method. Leave out --signature, --markers and --method.",
    )
    learned = reference.deconvolver if isinstance(reference, Deconvolution) else load_deconvolver(reference)
    require(
        learned.is_reference,
        f"a reference must be fractions from markers, for at least {_FEWEST_FOR_A_REFERENCE} samples.",
    )
    dependence = "A sample's fractions depend on the reference, and not on the other samples."
    return Deconvolution.of(study, deconvolution.apply_reference(study, learned), learned, dependence)


def build_signature(
    data: Data,
    samples: Sheet | None = None,
    cell_type: str | None = None,
    *,
    rule: str = "fold",
    per_type: int = 150,
    gap: float = 2.0,
    genes: Any = None,
    only: Sequence[str | int] | str | int | None = None,
    **reading: Any,
) -> Signature:
    """A signature and markers, from sorted samples or single cells whose types are in the column `cell_type`."""
    pure = pure_profiles(data, samples, cell_type, Reading(**reading))
    return choose_genes(*pure, rule, per_type, gap, genes, only)


def residual_profiles(
    data: Data,
    samples: Sheet | None = None,
    reference: str = "group=control",
    *,
    fractions: Data = None,
    subject: str | None = None,
    batch: str | None = None,
    ols: bool = False,
    **reading: Any,
) -> Residuals:
    """The expression that each sample's cell fractions do not explain, by a fit to the controls ("COLUMN=VALUE")."""
    study = load_study(data, samples, Reading(**reading))
    with concerning(study.source):
        return find_residuals(study, reference, _table(fractions), subject, batch, not ols)


def cssam(
    data: Data,
    samples: Sheet | None = None,
    by: str | None = None,
    *,
    reference: str | None = None,
    fractions: Data = None,
    covariates: Names = None,
    subject: str | None = None,
    batch: str | None = None,
    method: str = "cssam",
    permutations: int = 200,
    seed: int = 0,
    **reading: Any,
) -> CellDifferences:
    """The genes that differ from the reference group within each cell type, and in the whole sample (plain SAM)."""
    require_choice("method", method, ("cssam", "sam"))
    study = load_study(data, samples, Reading(**reading))
    by, reference = column_and_reference(by, reference)
    with concerning(study.source):
        return find_differences(
            study,
            by or "group",
            reference,
            _table(fractions),
            covariates,
            subject,
            batch,
            method,
            permutations,
            seed,
        )


def _table(fractions: Data) -> Data:
    return fractions.fractions if isinstance(fractions, Deconvolution) else fractions
