"""The verbs that make, gate, draw and test a gene map."""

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
    Seed,
    running,
    title_of,
)
from unplait.errors import count, require, require_choice
from unplait.genemap.settings import Embedding, Filters, Gating, Scope

if TYPE_CHECKING:
    from unplait.genemap.model import GeneMap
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
        write_map(run, gated, title_of(expression), workbook)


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

        write_map(run, gate_map(open_map(saved), gating, sets), title_of([saved]), workbook)


def _files(paths: list[Path | None], sets: list[str] | None) -> list[Path]:
    """A map that is an input must not be replaced by the output."""
    return [*(path / "map.h5ad" for path in paths if path), *map(Path, sets or [])]


def write_map(run: Run, gated: Gated, title: str, workbook: bool = False) -> None:
    from unplait.genemap import export
    from unplait.genemap.gate_files import write_gate_sets, write_gates
    from unplait.genemap.movement import gate_fates, moves
    from unplait.genemap.storage import save_map
    from unplait.io.map_folders import GATES_FILE, MAP_FILE
    from unplait.notes import note

    result, gates = gated.map, gated.map.gate_table()
    sheet, means = result.whole or (result.sheet, result.gate_means())
    if len(sheet) < result.settings["samples"]:
        note(
            f"Warning: gate_means has only the {len(sheet):,} samples that the saved map keeps. For all "
            f"{result.settings['samples']:,}, run map on the expression with --gates."
        )
    run.record["map"] = result.settings
    # A map made from a saved one was read as that one was, which `enrich` needs to know.
    run.record["options"] |= {name: result.settings[name] for name in ("species", "keep_ids")}
    run.table("map.tsv", result.table())
    run.table("gates.tsv", gates)
    run.table("genes.tsv", export.gene_table(result))
    run.table("start.tsv", export.start_table(result))
    run.by_sample("gate_means", means)
    run.samples(sheet, result.origin)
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
        from unplait.plot.map_movies import animation
        from unplait.report.genemap import map_content

        movie = run.folder / "movement.gif" if result.conditions else None
        if movie:
            animation(result, movie)
        return map_content(result, gated.enrichment, fates, movie) | {"title": title}

    run.report("genemap", content)


def _opened(saved: Path, gates: Path | None) -> GeneMap:
    from unplait.genemap.gate_files import read_gates
    from unplait.genemap.storage import open_map

    opened = open_map(saved)
    return opened.with_gates(read_gates(gates, opened)) if gates else opened


def display(
    saved: SavedMap,
    /,
    *,
    out: Out,
    show: str = "gate",
    sample: str | None = None,
    group: str | None = None,
    versus: str | None = None,
    by: str | None = None,
    genes: str | None = None,
    condition: str | None = None,
    gates: OwnGates = None,
    movie: bool = False,
    format: str = "png",
    no_report: NoReport = False,
) -> None:
    """Draw a saved map by gate, expression, rank, density or ratio, as a figure or a movie.

    Parameters
    ----------
    show
        plain, expression, relative (to the gene's mean), rank, density, gate, ratio, highlight, heat-map (of gate means) or flow (between conditions).
    sample
        The sample to show. By default the mean of all.
    group
        COLUMN=VALUE: show the mean of these samples.
    versus
        COLUMN=VALUE: for a ratio, the group to divide by.
    by
        A column of the sample sheet: a panel, or a frame, for each of its groups.
    genes
        The genes to highlight: a file, names with commas between, or the name of a built-in set.
    condition
        On a paired map, show this condition's points alone. In a movie of the gates, take the colours from it.
    movie
        Write movie.gif: across the samples or groups, or for gates across the conditions.
    format
        png, svg or pdf.
    """
    with running("display", locals(), [*_files([saved, gates], None), Path(genes or "-")]) as run:
        from unplait.report.genemap import as_data, draw_request

        require_choice("--format", format, ("png", "svg", "pdf"))
        require(not (by and (sample or group)), "give --by, or one sample or group, and not both.")
        drawn = draw_request(
            _opened(saved, gates),
            show,
            sample,
            group,
            versus,
            by,
            genes,
            condition,
            run.folder / "movie.gif" if movie else None,
        )
        for name, figure in drawn.figures.items():
            figure.savefig(run.folder / f"{name}.{format}", dpi=300)
        run.table("display.tsv", drawn.table)
        run.say(
            f"Drew {', '.join(sorted(path.name for path in run.folder.iterdir() if path.suffix != '.tsv'))}."
        )
        run.report(
            "genemap_display",
            lambda: {
                "title": title_of([saved]),
                "figure": drawn.figures.get("figure"),
                "movie": as_data(run.folder / "movie.gif") if movie else None,
            },
        )


def robustness(
    saved: SavedMap,
    /,
    *,
    out: Out,
    repeats: int = 2,
    perplexity: list[float] | None = None,
    clusters: list[Path] | None = None,
    gates: OwnGates = None,
    seed: Seed = 0,
    no_report: NoReport = False,
) -> None:
    """Test whether a map's gates survive other seeds, genes and samples, and compare them with other clusterings.

    Parameters
    ----------
    repeats
        How many times to map again with each change. 0 only compares the clusterings.
    perplexity
        A perplexity to try. Repeat it for more. By default half and twice the map's.
    clusters
        Your own clustering, such as WGCNA's modules: a table of gene and cluster, or gene sets. Repeat it for more.
    """
    with running("robustness", locals(), _files([saved, gates], None)) as run:
        from unplait.genemap import api

        opened, paths = _opened(saved, gates), clusters or []
        names = [path.name for path in paths]
        given = {path.name if names.count(path.name) == 1 else str(path): path for path in paths}
        compared = (
            api.compare_clusterings(opened, given, seed=seed)
            if opened.gates or given or not repeats
            else None
        )
        result = (
            api.robustness(opened, repeats=repeats, perplexities=perplexity, seed=seed) if repeats else None
        )
        if result:
            run.table("repeats.tsv", result.repeats)
            run.table("gate_robustness.tsv", result.gates)
            run.table("gate_repeats.tsv", result.details)
            means = result.repeats.groupby("change", sort=False)["divergence"].mean()
            run.say(
                f"Divergence from the map: {means.iloc[:-1].min():.3f} to {means.iloc[:-1].max():.3f}, and {means.iloc[-1]:.3f} for a random one. "
                f"{(result.gates['together'] >= 0.8).sum()} of {count(len(opened.gates), 'gate')} keep 80% of their neighbours within the gate."
            )
        if compared:
            run.table("clusters.tsv", compared.labels)
            run.table("agreement.tsv", compared.agreement)
            run.table("matches.tsv", compared.matches)
            scores = ", ".join(f"{row.method} {row.ari_gated:.2f}" for row in compared.agreement.itertuples())
            run.say(f"Adjusted Rand index with the gates: {scores}.")

        def content() -> dict[str, Any]:
            from unplait.report.genemap import robustness_sections

            title = f"Robustness of the map {title_of([saved])}"
            return {
                "title": title,
                "subtitle": run.summary[0],
                "sections": robustness_sections(result, compared),
            }

        run.report("simple", content)
