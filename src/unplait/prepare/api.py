"""Reading and preparation, as DataFrames."""

from pathlib import Path
from typing import Any

import pandas as pd

from unplait.core.study import Data, Study
from unplait.genes.species import detect_species
from unplait.io.sheets import Sheet
from unplait.io.workspace import Workspace
from unplait.notes import recording
from unplait.prepare.loading import load_study
from unplait.prepare.pipeline import prepare_study
from unplait.prepare.reading import Preparation, Reading
from unplait.prepare.scale import detect_scale, examined


def read_expression(
    *paths: Data,
    scale: str | None = None,
    species: str | None = None,
    keep_ids: bool = False,
    id_map: str | Path | None = None,
    collapse: str = "mean",
    genes_in: str | None = None,
    layer: str | None = None,
) -> pd.DataFrame:
    """Read expression as samples × genes, with current gene symbols and one column for each gene.

    The values stay on their own scale: each analysis brings them to the one that it needs. The options are those of
    the command line.
    """
    reading = Reading(scale, species, keep_ids, Path(id_map) if id_map else None, collapse, genes_in, layer)
    with recording() as notes:
        study = load_study(paths[0] if len(paths) == 1 else paths, reading)
    return remembering(study, notes)


def remembering(study: Study, notes: list[str]) -> pd.DataFrame:
    frame = study.frame()
    # pandas carries attrs through arithmetic, so the scale holds only while the values look as they do now.
    frame.attrs["unplait"] = {
        "scale": study.scale,
        "looked_like": detect_scale(examined(study.values, study.genes)),
        "species": None if study.species == detect_species(study.genes) else study.species,
        "keep_ids": study.keep_ids,
        "notes": notes,
    }
    return frame


def prepare_expression(
    data: Data,
    samples: Sheet | None = None,
    *,
    scale: str | None = None,
    species: str | None = None,
    keep_ids: bool = False,
    **steps: Any,
) -> pd.DataFrame:
    """Expression on a log scale, as samples × genes. A list of tables is joined on their common genes.

    `steps` are the options of `unplait prepare`: drop_single_cell, to, gene_lengths, genes_of, impute, quantile,
    quantile_target, batch, combat, protect and within_study.
    """
    paths: dict[str, Any] = {
        name: Path(steps[name]) for name in ("gene_lengths", "quantile_target") if steps.get(name)
    }
    lists: dict[str, Any] = {
        name: [steps[name]]
        for name in ("protect", "genes_of")
        if isinstance(steps.get(name), str | Path | dict)
    }
    with recording() as notes:
        study = load_study(data, Reading(scale, species, keep_ids))
        return remembering(
            prepare_study(study, study.sheet(samples), Preparation(**(steps | paths | lists)), Workspace()),
            notes,
        )
