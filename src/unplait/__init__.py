"""Turn a gene expression table into a few named, testable biological signals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unplait import plot as plot
    from unplait.comparison.compare import compare as compare
    from unplait.comparison.meta import meta_analyse as meta_analyse
    from unplait.comparison.ranking import rank_studies as rank_studies
    from unplait.errors import InputError as InputError
    from unplait.io.databases import build_prior as build_prior
    from unplait.io.gene_sets import read_gene_sets as read_gene_sets
    from unplait.io.recount3 import fetch_recount3 as fetch_recount3
    from unplait.io.sheets import read_samples as read_samples
    from unplait.io.tsv import write_gmt as write_gmt
    from unplait.latent.api import project as project
    from unplait.latent.api import score_gene_sets as score_gene_sets
    from unplait.latent.assessment import assess as assess
    from unplait.latent.compendium import summarise as summarise
    from unplait.latent.estimator import PLIER as PLIER
    from unplait.latent.storage import save_reference as save_reference
    from unplait.latent.subsampling import subsample as subsample
    from unplait.prepare.api import prepare_expression as prepare_expression
    from unplait.prepare.api import read_expression as read_expression
    from unplait.prepare.pseudobulk import pseudobulk as pseudobulk

# Each name is imported at first use, so that `import unplait` and --help cost nothing.
_HOMES = {
    "InputError": "errors",
    "PLIER": "latent.estimator",
    "analyse": "overview.analysis",
    "assess": "latent.assessment",
    "compare": "comparison.compare",
    "meta_analyse": "comparison.meta",
    "prepare_expression": "prepare.api",
    "project": "latent.api",
    "score_gene_sets": "latent.api",
    "subsample": "latent.subsampling",
    "save_reference": "latent.storage",
    "build_prior": "io.databases",
    "fetch_recount3": "io.recount3",
    "pseudobulk": "prepare.pseudobulk",
    "per_cell": "prepare.pseudobulk",
    "rank_studies": "comparison.ranking",
    "summarise": "latent.compendium",
    "read_expression": "prepare.api",
    "read_gene_sets": "io.gene_sets",
    "read_samples": "io.sheets",
    "write_gmt": "io.tsv",
    "deconvolve": "cells.api",
    "build_signature": "cells.api",
    "residual_profiles": "cells.api",
    "cssam": "cells.api",
    "across_diseases": "diseases.api",
    "DiseaseClassifier": "classify.estimator",
    "gene_map": "genemap.api",
    "enrich": "enrichment.api",
    "gsea": "enrichment.api",
    "SurvivalSignature": "survival.estimator",
    "associate_genotypes": "traits.api",
    "remove_lvs": "traits.api",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("unplait")
    if name == "plot":
        return import_module("unplait.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'unplait' has no attribute {name!r}")
    return getattr(import_module(f"unplait.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "plot"])
