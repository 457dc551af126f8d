"""Gene maps from Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from unplait.core.study import Data
from unplait.genemap.clusterings import compare_clusterings
from unplait.genemap.displays import DISPLAYS, Display, display, display_series, group_means
from unplait.genemap.export import write_workbook
from unplait.genemap.gate_files import read_gates, write_gate_sets, write_gates
from unplait.genemap.gating import annotated, automatic_gates, dbscan_gates, gate_enrichment, polygon_gate
from unplait.genemap.model import GeneMap
from unplait.genemap.movement import gate_fates, moves
from unplait.genemap.pipeline import make_map
from unplait.genemap.robustness import robustness
from unplait.genemap.settings import Embedding, Filters, Gating, Scope
from unplait.genemap.storage import open_map, save_map
from unplait.genemap.tsne import Callback
from unplait.io.gates import Gate
from unplait.io.gene_sets import SetSources
from unplait.io.resources import Resources
from unplait.io.sheets import Sheet
from unplait.io.workspace import working
from unplait.prepare.reading import Reading

__all__ = [
    "DISPLAYS",
    "Display",
    "Filters",
    "Gate",
    "GeneMap",
    "annotated",
    "automatic_gates",
    "compare_clusterings",
    "dbscan_gates",
    "display",
    "display_series",
    "gate_enrichment",
    "gate_fates",
    "gene_map",
    "group_means",
    "moves",
    "open_map",
    "polygon_gate",
    "read_gates",
    "robustness",
    "save_map",
    "write_gate_sets",
    "write_gates",
    "write_workbook",
]


def gene_map(
    data: Data,
    samples: Sheet | None = None,
    *,
    subject: str | None = None,
    condition: str | None = None,
    levels: Sequence[str] | None = None,
    genes: Any = None,
    gate: int | str | None = None,
    min_expression: float | None = None,
    min_samples: int | None = None,
    min_cv: float | None = None,
    scaling: str = "z",
    perplexity: float | None = None,
    max_iter: int = 1000,
    start: str | Path | None = None,
    seed: int = 0,
    gates: Any = None,
    dbscan: bool = False,
    eps: float | None = None,
    min_points: int | None = None,
    gate_on: str | None = None,
    sets: SetSources | None = None,
    callback: Callback | None = None,
    **reading: Any,
) -> GeneMap:
    """Draw the variable genes on a map, and gate those that rise and fall together. The options are those of `unplait map`.

    `data` may be an earlier map, to map its `gate` again. `genes` is a list of genes or any gene sets, and `gates` a
    file of gates, gene sets or an earlier map. `callback` gets the iteration, the cost and the positions as they form.
    """
    with working(Resources()) as workspace:
        return make_map(
            data,
            samples,
            Scope(
                subject,
                condition,
                None if levels is None else list(map(str, levels)),
                genes,
                None if gate is None else str(gate),
            ),
            Filters(min_expression, min_samples, min_cv),
            Embedding(scaling, perplexity, max_iter, None if start is None else Path(start), seed),
            Gating(gates, dbscan, eps, min_points, gate_on),
            sets,
            Reading(**reading),
            workspace,
            callback,
        ).map
