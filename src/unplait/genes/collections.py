"""The gene-set collections that come with unplait."""

from pathlib import Path
from typing import NamedTuple

from unplait.data import FOLDER


class Collection(NamedTuple):
    species: str
    content: str
    source: str
    default_for: tuple[str, ...]


_BOTH = ("human", "mouse")
_TEXTBOOK = "unplait's own, model-labelled from textbook knowledge (MIT)"
_PEGASUS = "Pegasus 1.10.2, Broad Institute (BSD-3-Clause)"
COLLECTIONS = {
    "hallmark": Collection("human", "well-defined states and processes", "MSigDB 7.5.1 (CC BY 4.0)", _BOTH),
    "reactome": Collection(
        "human", "pathways of up to 300 genes", "Reactome, as in MSigDB 7.5.1 (CC BY 4.0)", _BOTH
    ),
    "wikipathways": Collection(
        "human", "pathways of up to 300 genes", "WikiPathways, as in MSigDB 7.5.1 (CC BY 4.0)", ()
    ),
    "go_bp": Collection(
        "human", "biological processes of 10 to 1,000 genes", "Gene Ontology 2022-07-01 (CC BY 4.0)", ()
    ),
    "btm": Collection("human", "blood transcription modules", "Li et al. 2014, from BTM 1.1.5 (MIT)", _BOTH),
    "blood_cells": Collection("human", "markers of blood cell types", _TEXTBOOK, _BOTH),
    "tissue_cells": Collection("human", "markers of stromal and organ cell types", _TEXTBOOK, _BOTH),
    "brain_cells": Collection("mouse", "markers of brain cell types", _TEXTBOOK, _BOTH),
    "human_subtypes": Collection("human", "markers of immune and lung subtypes", _PEGASUS, ("human",)),
    "mouse_subtypes": Collection(
        "mouse", "markers of immune, brain, liver and lung subtypes", _PEGASUS, ("mouse",)
    ),
}
DEFAULT = "default"


def default_collections(species: str) -> list[str]:
    return [name for name, collection in COLLECTIONS.items() if species in collection.default_for]


def enrichment_collections(species: str) -> list[str]:
    """What a gene list is tested against, unless the user says otherwise."""
    return ["go_bp", "wikipathways", *default_collections(species)]


def collection_path(name: str) -> Path:
    return FOLDER / f"{name}.gmt.gz"
