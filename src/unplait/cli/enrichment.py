"""The verbs of enrichment."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from unplait.cli.common import DEFAULT_READING, NoReport, Out, ReadingOptions, Samples, running, title_of
from unplait.errors import count

Sets = Annotated[
    list[str] | None,
    Parameter(
        help="Gene sets: a file, a map's folder or a built-in collection. Repeat it for more. By default GO's "
        "biological processes and the built-in pathways and markers."
    ),
]
MinSetSize = Annotated[int, Parameter(help="Leave out the sets with fewer measured genes.")]
MaxSetSize = Annotated[int | None, Parameter(help="Leave out the sets with more measured genes.")]


def _model_or_path(source: str) -> Any:
    path = Path(source)
    is_model = (
        any((path / name).exists() for name in ("model.h5ad", "Z.tsv"))
        if path.is_dir()
        else path.suffix.lower() in (".h5ad", ".rds", ".zip")
        or source.lower() in ("multiplier", "mousiplier")
    )
    if not is_model:
        return source
    from unplait.latent.exchange import open_model

    return open_model(source)


def enrich(
    lists: str,
    /,
    *,
    out: Out,
    background: Path | None = None,
    sets: Sets = None,
    only: list[str] | None = None,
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
        A map's folder, a model, a GMT file, or a file with one gene a line.
    background
        The measured genes: an expression file, or a list of genes. A map and a model know theirs.
    only
        Test only this list, gate or LV. Repeat it for more.
    top_genes
        How many genes of each LV make its list.
    """
    with running("enrich", locals(), [Path(source) for source in [lists, *(sets or [])]]) as run:
        from unplait.enrichment import api

        result = api.enrich(
            _model_or_path(lists),
            background,
            sets,
            only=only,
            top_genes=top_genes,
            min_set_size=min_set_size,
            max_set_size=max_set_size,
            reading=reading,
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
    only: list[str] | None = None,
    samples: Samples = None,
    group: str | None = None,
    case: str | None = None,
    control: str | None = None,
    subject: str | None = None,
    contrast: str | None = None,
    permutations: int = 1000,
    weight: float = 1.0,
    min_set_size: MinSetSize = 5,
    max_set_size: MaxSetSize = None,
    seed: int = 0,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Test whether gene sets are higher in one of two groups, or gather at one end of a ranked list.

    Parameters
    ----------
    data
        Expression files, with --group. Otherwise a file of genes and signed numbers, or the folder that compare wrote.
    only
        Test only this set or gate of --sets. Repeat it for more.
    group
        The column of the sample sheet that holds the two groups.
    case
        The group at the top of the ranking, where the column has more than two.
    control
        The group to compare it with. By default the one called control, or else the first in order.
    subject
        The column that says which samples come from the same person. By default one called subject or the like; none for no such column.
    contrast
        Which of compare's contrasts ranks the genes.
    permutations
        How many shuffles give the p-values.
    weight
        The power of the metric by which a gene counts. 0 uses ranks alone.
    seed
        The seed of the permutations.
    """
    with running("gsea", locals(), [Path(source) for source in sets or []]) as run:
        from unplait.enrichment import api

        result = api.gsea(
            data,
            sets,
            samples,
            group=group,
            case=case,
            control=control,
            subject=subject,
            contrast=contrast,
            only=only,
            permutations=permutations,
            weight=weight,
            min_set_size=min_set_size,
            max_set_size=max_set_size,
            seed=seed,
            reading=reading,
        )
        table = result.table
        run.table("gsea.tsv", table)
        run.table("ranking.tsv", result.ranking.to_frame())
        found = table["enriched_in"][table["fdr"] < 0.05]
        sides = (f"{(found == end).sum():,} {'in' if group else 'at the'} {end}" for end in result.ends)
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


VERBS: list[Any] = [enrich, gsea]
