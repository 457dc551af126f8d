"""Figures, for notebooks and reports alike. Each function returns a matplotlib Figure."""

from importlib import import_module
from typing import Any

# Imported at first use, so that one report does not wait for the libraries of another.
_HOMES = {
    "features": ["activities", "distributions"],
    "latent": ["convergence", "gene_sets", "loadings", "spectrum", "stability", "top_genes"],
    "gene_network": ["network"],
    "comparison": ["forest", "heat_map", "overlap", "splits", "volcano"],
    "assessment": [
        "components",
        "coverage",
        "held_out",
        "matches",
        "separation",
        "subsampling",
        "suitability",
    ],
}


_TOPICS = ["cells", "classify", "diseases", "enrichment", "genemap", "overview", "survival", "traits"]


def __getattr__(name: str) -> Any:
    if name in _TOPICS:
        return import_module(f"unplait.plot.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"unplait.plot.{module}"), name)
    raise AttributeError(f"module 'unplait.plot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(name for names in _HOMES.values() for name in names)
