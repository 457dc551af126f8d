"""The verbs that prepare expression and gene sets."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from unplait.cli.common import (
    DEFAULT_READING,
    DEFAULT_RESOURCES,
    MOST_ROWS_AS_TEXT,
    Expression,
    LargeOptions,
    NoReport,
    Out,
    ReadingOptions,
    Samples,
    running,
    title_of,
)
from unplait.errors import count
from unplait.genes.collections import COLLECTIONS
from unplait.prepare.reading import Preparation

DEFAULT_STEPS = Preparation()


def prepare(
    expression: Expression,
    /,
    *,
    out: Out,
    samples: Samples = None,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
    steps: Annotated[Preparation, Parameter(name="*", group="Steps")] = DEFAULT_STEPS,
    resources: LargeOptions = DEFAULT_RESOURCES,
) -> None:
    """Write expression as a clean table of symbols × samples, or join studies into a compendium."""
    with running("prepare", locals(), [Path(source) for source in steps.genes_of or []]) as run:
        import pandas as pd

        from unplait.core.blocks import split
        from unplait.io.annotated import write_container
        from unplait.prepare.loading import STREAM_ABOVE_VALUES, load_study
        from unplait.prepare.pipeline import prepare_study
        from unplait.progress import track

        study = load_study(expression, samples, reading, workspace=run.workspace)
        study = prepare_study(study, steps, run.workspace)
        if study.values.size > STREAM_ABOVE_VALUES or len(study.samples) > MOST_ROWS_AS_TEXT:
            run.workspace.require_disk(4 * study.values.size, run.folder)
            blocks, annotations = split(study.values), study.sheet
            parts = track(run.workspace.map(lambda block: block.read(), blocks), "Writing", len(blocks))
            labelled = (
                (values, annotations.iloc[block.rows]) for values, block in zip(parts, blocks, strict=True)
            )
            write_container(run.folder / "expression.h5ad", labelled, pd.DataFrame(index=study.genes), {})
        else:
            # Single precision keeps seven digits, at half the text. Counts can need more.
            table = study.frame() if steps.to == "counts" else study.frame().astype("float32")
            run.table("expression.tsv.gz", table.T.rename_axis("gene"))
        run.record |= {"scale": study.scale, "base": study.base}
        run.samples(study.sheet, study.origin)
        run.say(f"{count(len(study.genes), 'gene')} × {count(len(study.samples), 'sample')}.")

        def content() -> dict[str, Any]:
            from unplait import plot

            text = (
                "Each sample's median, quartiles, and 5% and 95% points. Samples that are comparable line up."
            )
            section = {
                "heading": "The prepared samples",
                "text": text,
                "figure": plot.distributions(study.probed().frame()),
            }
            return {
                "title": f"{title_of(expression)}, prepared",
                "subtitle": run.summary[0],
                "sections": [section],
            }

        run.report("simple", content)


def gene_sets() -> None:
    """List the built-in gene-set collections, and their sources."""
    from unplait.io.gene_sets import read_gene_sets

    for name, collection in COLLECTIONS.items():
        default = (
            f"; in the default prior for {' and '.join(collection.default_for)}"
            if collection.default_for
            else ""
        )
        print(
            f"{name:<16}{len(read_gene_sets(name)):>6,} sets  {collection.content} ({collection.species}{default})"
        )
        print(f"{'':<29}Source: {collection.source}")
