"""The verbs of enrichment."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from unplait.cli.common import (
    DEFAULT_READING,
    AdjustedBatch,
    Groups,
    MinSetSize,
    NoReport,
    Only,
    Out,
    ReadingOptions,
    ReferenceGroup,
    Samples,
    Seed,
    Subject,
    running,
    title_of,
)
from unplait.errors import count

Sets = Annotated[
    list[str] | None,
    Parameter(
        help="Gene sets: a file, a map's folder or a built-in collection. Repeat it for more. By default GO's "
        "biological processes and the built-in pathways and markers."
    ),
]
MaxSetSize = Annotated[int | None, Parameter(help="Leave out the sets with more measured genes.")]


def _model_or_path(source: str) -> Any:
    path = Path(source)
    is_model = (
        any((path / name).exists() for name in ("model.h5ad", "Z.tsv"))
        if path.is_dir()
        else path.suffix.lower() in (".h5ad", ".rds", ".zip")
        or source.lower() in ("multiplier", "mousiplier")
    )
    if not is_model or path.name == "map.h5ad":
        return source
    from unplait.latent.exchange import open_model

    return open_model(source)


def enrich(
    lists: str,
    /,
    *,
    out: Out,
    background: str | None = None,
    sets: Sets = None,
    only: Only = None,
    top_genes: int = 50,
    min_set_size: MinSetSize = 5,
    max_set_size: MaxSetSize = None,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Find the pathways and GO processes that gates, LVs or gene lists are rich in.

    Parameters
    ----------
    lists
        A map's folder, a model, the folder that compare wrote, a table of tests, a GMT file, or a file with one gene a line.
    background
        The measured genes: an expression file, or a list of genes. A map, a model and a whole table of tests know theirs. "annotated" takes every gene of the gene sets.
    top_genes
        How many genes of each LV make its list.
    """
    with running(
        "enrich", locals(), [Path(source) for source in [lists, background or "-", *(sets or [])]]
    ) as run:
        from unplait.enrichment import api

        result = api.enrich(
            _model_or_path(lists),
            background,
            sets,
            only=only,
            top_genes=top_genes,
            min_set_size=min_set_size,
            max_set_size=max_set_size,
            **asdict(reading),
        )
        run.table("enrichment.tsv", result.table)
        run.table("lists.tsv", result.lists)
        named = result.lists[result.lists["name"] != ""]
        run.say(
            f"Tested {count(len(result.lists), 'list')} on {count(result.gene_sets, 'gene set')}, against "
            f"{count(result.background, 'gene')}. Enriched at an FDR below 0.05: {len(named):,}."
        )
        for key, row in named.head(10).iterrows():
            run.say(f"  {key}: {row['name']} (FDR {row['fdr']:.1e})")

        def content() -> dict[str, Any]:
            from unplait.report.enrichment import over_representation_sections

            return {
                "title": f"Enrichment of {title_of([Path(lists)])}",
                "subtitle": run.summary[0],
                "sections": over_representation_sections(result),
            }

        run.report("simple", content)


def gsea(
    data: Annotated[list[Path], Parameter(consume_multiple=True)],
    /,
    *,
    out: Out,
    sets: Sets = None,
    only: Only = None,
    samples: Samples = None,
    by: Groups = None,
    case: str | None = None,
    reference: ReferenceGroup = None,
    subject: Subject = None,
    batch: AdjustedBatch = None,
    contrast: str | None = None,
    permutations: int = 1000,
    weight: float = 1.0,
    min_set_size: MinSetSize = 5,
    max_set_size: MaxSetSize = None,
    seed: Seed = 0,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Test whether gene sets are higher in one of two groups, or gather at one end of a ranked list.

    Parameters
    ----------
    data
        Expression files, with --by. Otherwise a file of genes and signed numbers, or the folder that compare wrote.
    case
        The group at the top of the ranking, where the column has more than two.
    contrast
        Which of compare's contrasts ranks the genes.
    permutations
        How many shuffles give the p-values.
    weight
        The power of the metric by which a gene counts. 0 uses ranks alone.
    """
    with running("gsea", locals(), [Path(source) for source in sets or []]) as run:
        from unplait.enrichment import api

        result = api.gsea(
            data,
            sets,
            samples,
            by=by,
            case=case,
            reference=reference,
            subject=subject,
            batch=batch,
            contrast=contrast,
            only=only,
            permutations=permutations,
            weight=weight,
            min_set_size=min_set_size,
            max_set_size=max_set_size,
            seed=seed,
            **asdict(reading),
        )
        table = result.table
        run.table("gsea.tsv", table)
        run.table("ranking.tsv", result.ranking.to_frame())
        found = table["enriched_in"][table["fdr"] < 0.05]
        sides = (
            f"{(found == end).sum():,} {'in' if result.permuted == 'samples' else 'at the'} {end}"
            for end in result.ends
        )
        run.say(
            f"Tested {count(len(table), 'gene set')} on {count(len(result.ranking), 'gene')}. "
            f"Enriched at an FDR below 0.05: {', and '.join(sides)}."
        )
        for name, row in table.head(5).iterrows():
            run.say(f"  {name}: NES {row['nes']:+.2f}, p {row['p']:.2g}, FDR {row['fdr']:.2g}")

        def content() -> dict[str, Any]:
            from unplait.report.enrichment import gsea_sections

            return {
                "title": f"GSEA of {title_of(data)}",
                "subtitle": run.summary[0],
                "sections": gsea_sections(result),
            }

        run.report("simple", content)
