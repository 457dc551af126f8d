"""Reading and preparation, as DataFrames."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.origin import remember
from unplait.core.study import Data, Study
from unplait.genes.species import detect_species
from unplait.io.sheets import Sheet
from unplait.io.workspace import Workspace
from unplait.notes import recording
from unplait.prepare.loading import load_study
from unplait.prepare.pipeline import prepare_study
from unplait.prepare.reading import Preparation, Reading
from unplait.prepare.scale import detect_scale, examined


def read_expression(*paths: Data, samples: Sheet | None = None, **reading: Any) -> pd.DataFrame:
    """Read expression as samples × genes, with current gene symbols and one column for each gene.

    The values stay on their own scale: each analysis brings them to the one that it needs. `reading` has the options
    of the command line: scale, species, keep_ids, id_map, collapse, genes_in, layer, zeros, no_normalise, where and
    exclude. Every function that reads expression takes them.
    """
    with recording() as notes:
        study = load_study(paths[0] if len(paths) == 1 else paths, samples, Reading(**reading))
    return remembering(study, notes)


def remembering(study: Study, notes: list[str]) -> pd.DataFrame:
    frame = study.frame()
    return remember(
        frame,
        study.origin,
        study.sheet,
        scale=study.scale,
        base=study.base,
        looked_like=detect_scale(examined(study.values, study.genes)),
        total=float(np.nansum(frame.to_numpy(), dtype=float)),
        species=None if study.species == detect_species(study.genes) else study.species,
        keep_ids=study.keep_ids,
        notes=notes,
    )


def prepare_expression(
    data: Data,
    samples: Sheet | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Expression on a log scale, as samples × genes. A list of tables is joined on their common genes.

    `options` are those of `read_expression`, and the steps of `unplait prepare`: drop_single_cell, to, gene_lengths, genes_of, impute, quantile,
    quantile_target, batch, combat, protect and within_study.
    """
    reading, steps = Reading.among(options)
    paths: dict[str, Any] = {
        name: Path(steps[name]) for name in ("gene_lengths", "quantile_target") if steps.get(name)
    }
    lists: dict[str, Any] = {
        name: [steps[name]]
        for name in ("protect", "genes_of")
        if isinstance(steps.get(name), str | Path | dict)
    }
    with recording() as notes:
        study = load_study(data, samples, reading)
        return remembering(
            prepare_study(study, Preparation(**(steps | paths | lists)), Workspace()),
            notes,
        )
