"""The verbs that judge a model, or a training set."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from unplait.cli.common import (
    DEFAULT_READING,
    Batch,
    Expression,
    ModelSource,
    NoReport,
    Out,
    ReadingOptions,
    Samples,
    running,
    title_of,
)
from unplait.cli.latent import DEFAULT_SETTINGS, Prior, SettingsOptions
from unplait.genes.collections import DEFAULT

HeldOut = Annotated[
    list[str] | None, Parameter(help="Gene sets that were not in the prior: a file or a built-in collection.")
]
Separate = Annotated[
    list[tuple[str, str]] | None,
    Parameter(
        help="Two patterns for the names of related gene sets, such as neutrophil monocyte. Do they get LVs of their own?"
    ),
]


def assess(
    model: ModelSource,
    /,
    *,
    out: Out,
    held_out: HeldOut = None,
    separate: Separate = None,
    against: str | None = None,
    expression: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    samples: Samples = None,
    by: str | None = None,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Judge a model: its coverage, sparsity and agreement with another.

    Parameters
    ----------
    against
        Another model, to match LVs with.
    expression
        Samples to project, for the principal components and for matching LVs by their activities.
    by
        The column of the sample sheet to colour the samples by. By default study.
    """
    with running(
        "assess", locals(), [Path(source) for source in (model, against or "-", *(held_out or []))]
    ) as run:
        from unplait.io.sheets import sheet_column
        from unplait.latent import assessment
        from unplait.latent.exchange import open_model
        from unplait.latent.transfer import load_for

        opened = open_model(model)
        study = load_for(opened, expression, samples, reading) if expression else None
        result = assessment.assess(
            opened, held_out=held_out, separate=separate or (), against=against, data=study
        )
        if result.components is not None:
            by = (
                str(sheet_column(result.components, by, complete=False).name)
                if by
                else "study"
                if "study" in result.components
                else None
            )
        tables = {name: table for name, table in vars(result).items() if table is not None} | {
            "summary": result.summary.to_frame()
        }
        for name, table in tables.items():
            run.table(f"{name}.tsv", table)
        for measure, value in result.summary.items():
            run.say(f"{measure}: {value:.3g}")

        def content() -> dict[str, Any]:
            from unplait import plot

            figures: dict[str, Any] = {
                name: getattr(plot, name)(tables[name])
                for name in ("held_out", "separation", "matches")
                if name in tables
            }
            figures["coverage"] = plot.coverage(result.summary, result.sparsity)
            if len(opened.best_associations):
                figures["gene_sets"] = plot.gene_sets(opened)
            if result.components is not None:
                figures["components"] = plot.components(result.components, by)
            return {"title": title_of([Path(model)]), "result": result, "figures": figures, "by": by}

        run.report("assess", content)


def subsample(
    expression: Expression,
    /,
    *,
    out: Out,
    sizes: Annotated[list[int] | None, Parameter(consume_multiple=True)] = None,
    context: str | None = None,
    repeats: int = 5,
    prior: Prior = None,
    samples: Samples = None,
    batch: Batch = None,
    held_out: HeldOut = None,
    separate: Separate = None,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
    settings: SettingsOptions = DEFAULT_SETTINGS,
) -> None:
    """Fit models to subsets of a compendium, to see what more samples, or other ones, would gain.

    Parameters
    ----------
    sizes
        The numbers of samples to draw. By default all of them, a half, a quarter and so on.
    context
        A column of the sample sheet, such as the tissue. The samples of each value are also a training set.
    repeats
        The fits for each training set, each with its own seed.
    """
    with running(
        "subsample", locals(), [Path(source) for source in (*(prior or []), *(held_out or []))]
    ) as run:
        from unplait.io.gene_sets import ids_in_sets
        from unplait.latent import subsampling
        from unplait.prepare.loading import load_study

        study = load_study(expression, samples, reading, lambda: ids_in_sets(prior))
        table = subsampling.subsample(
            study,
            prior=prior or DEFAULT,
            sizes=sizes,
            context=context,
            batch=batch,
            repeats=repeats,
            held_out=held_out,
            separate=separate or (),
            **asdict(settings),
        )
        run.table("subsampling.tsv", table)
        means = (
            table.drop(columns="repeat").groupby(["kind", "training_set"], sort=False).mean().reset_index()
        )
        run.say(
            means[["training_set", "samples", "latent_variables", "pathway_coverage"]]
            .round(3)
            .to_string(index=False)
        )

        def content() -> dict[str, Any]:
            from unplait import plot

            text = "A point is one fit, and a bar the mean. Blue training sets were drawn at random; orange ones are contexts. Pathway coverage is the share of gene sets confirmed in some LV."
            section = {
                "heading": "What each training set gives",
                "text": text,
                "figure": plot.subsampling(table),
                "table": means,
            }
            return {
                "title": f"Subsets of {title_of(expression)}",
                "subtitle": f"{len(table):,} fits",
                "sections": [section],
            }

        run.report("simple", content)
