"""The verbs that make, gate, draw and test a gene map."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from unplait.cli.common import (
    DEFAULT_READING,
    DEFAULT_RESOURCES,
    Expression,
    LargeOptions,
    NoReport,
    Out,
    ReadingOptions,
    Run,
    Samples,
    running,
    title_of,
)
from unplait.errors import count
from unplait.genemap.settings import Embedding, Filters, Gating, Scope

if TYPE_CHECKING:
    from unplait.genemap.pipeline import Gated

SavedMap = Annotated[Path, Parameter(name="map", help="The folder that map or gate wrote, or its map.h5ad.")]
GatingOptions = Annotated[Gating, Parameter(name="*", group="Gates")]
Sets = Annotated[
    list[str] | None,
    Parameter(
        help="Gene sets to annotate the gates with: a file or a built-in collection. By default GO and the built-in pathways."
    ),
]
Workbook = Annotated[bool, Parameter(help="Also write map.xlsx, with the coordinates, gates and values.")]
OwnGates = Annotated[
    Path | None,
    Parameter(help="Gates to use in place of the map's: a gates.json, a table of polygons, or gene sets."),
]
_SCOPE, _FILTERS, _EMBEDDING, _GATING = Scope(), Filters(), Embedding(), Gating()
_GATES_SAID = 8


def map_genes(
    expression: Expression,
    /,
    *,
    out: Out,
    samples: Samples = None,
    scope: Annotated[Scope, Parameter(name="*", group="What to map")] = _SCOPE,
    filters: Annotated[Filters, Parameter(name="*", group="Filters")] = _FILTERS,
    embedding: Annotated[Embedding, Parameter(name="*", group="t-SNE")] = _EMBEDDING,
    gating: GatingOptions = _GATING,
    sets: Sets = None,
    workbook: Workbook = False,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
    resources: LargeOptions = DEFAULT_RESOURCES,
) -> None:
    """Draw the variable genes on a map, and gate those that rise and fall together."""
    with running("map", locals(), _files([*expression, gating.gates, embedding.start], sets)) as run:
        from unplait.genemap.pipeline import make_map

        gated = make_map(expression, samples, scope, filters, embedding, gating, sets, reading, run.workspace)
        _write(run, gated, title_of(expression), workbook)


def gate(
    saved: SavedMap,
    /,
    *,
    out: Out,
    gating: GatingOptions = _GATING,
    sets: Sets = None,
    workbook: Workbook = False,
    no_report: NoReport = False,
) -> None:
    """Gate a saved map anew: automatically, by DBSCAN, or with your own polygons or gene lists."""
    with running("gate", locals(), _files([saved, gating.gates], sets)) as run:
        from unplait.genemap.pipeline import gate_map
        from unplait.genemap.storage import open_map

        _write(run, gate_map(open_map(saved), gating, sets), title_of([saved]), workbook)


def _files(paths: list[Path | None], sets: list[str] | None) -> list[Path]:
    """A map that is an input must not be replaced by the output."""
    return [*(path / "map.h5ad" for path in paths if path), *map(Path, sets or [])]


def _write(run: Run, gated: Gated, title: str, workbook: bool) -> None:
    from unplait.genemap import export
    from unplait.genemap.gate_files import GATES_FILE, write_gate_sets, write_gates
    from unplait.genemap.movement import gate_fates, moves
    from unplait.genemap.storage import MAP_FILE, save_map
    from unplait.notes import note

    result, gates = gated.map, gated.map.gate_table()
    sheet, means = result.whole or (result.sheet, result.gate_means())
    if len(sheet) < result.settings["samples"]:
        note(
            f"Warning: gate_means has only the {len(sheet):,} samples that the saved map keeps. For all "
            f"{result.settings['samples']:,}, run map on the expression with --gates."
        )
    run.record["map"] = result.settings
    run.table("map.tsv", result.table())
    run.table("gates.tsv", gates)
    run.table("genes.tsv", export.gene_table(result))
    run.table("start.tsv", export.start_table(result))
    run.by_sample("gate_means", means)
    if len(sheet.columns):
        run.by_sample("samples", sheet)
    if gated.enrichment is not None:
        run.table("enrichment.tsv", gated.enrichment)
    write_gate_sets(result, run.folder / "gates.gmt")
    write_gates(result, run.folder / GATES_FILE)
    save_map(result, run.folder / MAP_FILE)
    if workbook:
        export.write_workbook(result, run.folder / "map.xlsx")
    fates = gate_fates(result) if result.conditions else None
    if fates is not None:
        run.table("moves.tsv", moves(result))
        run.table("fates.tsv", fates)
    paired = f" in {len(result.conditions)} conditions" * bool(result.conditions)
    run.say(
        f"Mapped {count(len(result.genes), 'gene')}{paired}. {count(len(gates), 'gate')}, with {(result.labels > 0).mean():.0%} of the points."
    )
    for row in gates.head(_GATES_SAID).itertuples():
        run.say(f"  {row.name} ({row.genes:,}): {row.annotation or ', '.join(row.top_genes.split(', ')[:5])}")
    if len(gates) > _GATES_SAID:
        run.say(f"  and {len(gates) - _GATES_SAID:,} more, in gates.tsv")

    def content() -> dict[str, Any]:
        from unplait.plot.genemap import animation
        from unplait.report.genemap import map_content

        movie = run.folder / "movement.gif" if result.conditions else None
        if movie:
            animation(result, movie)
        return map_content(result, gated.enrichment, fates, movie) | {"title": title}

    run.report("genemap", content)


VERBS: list[Any] = [map_genes, gate]
