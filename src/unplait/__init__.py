"""Turn a gene expression table into a few named, testable biological signals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unplait import plot as plot
    from unplait.cells.api import build_signature as build_signature
    from unplait.cells.api import cssam as cssam
    from unplait.cells.api import deconvolve as deconvolve
    from unplait.cells.api import residual_profiles as residual_profiles
    from unplait.classify.estimator import DiseaseClassifier as DiseaseClassifier
    from unplait.comparison.compare import compare as compare
    from unplait.comparison.meta import meta_analyse as meta_analyse
    from unplait.comparison.ranking import rank_studies as rank_studies
    from unplait.diseases.api import across_diseases as across_diseases
    from unplait.enrichment.api import enrich as enrich
    from unplait.enrichment.api import gsea as gsea
    from unplait.errors import InputError as InputError
    from unplait.genemap.api import gene_map as gene_map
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
    from unplait.overview.analysis import analyse as analyse
    from unplait.prepare.api import prepare_expression as prepare_expression
    from unplait.prepare.api import read_expression as read_expression
    from unplait.prepare.pseudobulk import per_cell as per_cell
    from unplait.prepare.pseudobulk import pseudobulk as pseudobulk
    from unplait.survival.estimator import SurvivalSignature as SurvivalSignature
    from unplait.traits.api import associate_genotypes as associate_genotypes
    from unplait.traits.api import remove_lvs as remove_lvs

# Each name is imported at first use, so that `import unplait` and --help cost nothing.
_HOMES = {
    "DiseaseClassifier": "classify.estimator",
    "InputError": "errors",
    "PLIER": "latent.estimator",
    "SurvivalSignature": "survival.estimator",
    "across_diseases": "diseases.api",
    "analyse": "overview.analysis",
    "assess": "latent.assessment",
    "associate_genotypes": "traits.api",
    "build_prior": "io.databases",
    "build_signature": "cells.api",
    "compare": "comparison.compare",
    "cssam": "cells.api",
    "deconvolve": "cells.api",
    "enrich": "enrichment.api",
    "fetch_recount3": "io.recount3",
    "gene_map": "genemap.api",
    "gsea": "enrichment.api",
    "meta_analyse": "comparison.meta",
    "per_cell": "prepare.pseudobulk",
    "prepare_expression": "prepare.api",
    "project": "latent.api",
    "pseudobulk": "prepare.pseudobulk",
    "rank_studies": "comparison.ranking",
    "read_expression": "prepare.api",
    "read_gene_sets": "io.gene_sets",
    "read_samples": "io.sheets",
    "remove_lvs": "traits.api",
    "residual_profiles": "cells.api",
    "save_reference": "latent.storage",
    "score_gene_sets": "latent.api",
    "subsample": "latent.subsampling",
    "summarise": "latent.compendium",
    "write_gmt": "io.tsv",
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
