"""The verb that compares diseases."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from unplait.cli.common import DEFAULT_READING, NoReport, Out, ReadingOptions, running
from unplait.diseases.options import Survey
from unplait.errors import count, listing

DEFAULT_SURVEY = Survey()


def diseases(
    studies: Path,
    /,
    *,
    out: Out,
    options: Annotated[Survey, Parameter(name="*", group="The analysis")] = DEFAULT_SURVEY,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Find which diseases look alike, the genes that they share, and how much of that is a change of cells.

    Parameters
    ----------
    studies
        A table with columns study, expression and samples. Others, such as platform and kind, are tested against the cluster.
    """
    arguments = locals().copy()
    from unplait.prepare.studies import study_files

    with running("diseases", arguments, [*study_files(studies), *map(Path, options.markers or [])]) as run:
        import pandas as pd

        from unplait.diseases.analysis import survey
        from unplait.io.tsv import write_gmt

        result = survey(studies, options, reading)
        by_type = {
            name: table.rename_axis(index="dataset", columns="other").unstack().swaplevel().dropna()
            for name, table in result.cell_similarity.items()
        }
        tables = {
            "datasets.tsv": result.datasets,
            "fold_changes.tsv.gz": result.fold_changes.astype("float32"),
            "fdr.tsv.gz": result.fdr,
            "similarity.tsv": result.similarity,
            "common_genes.tsv": result.genes,
            "sharing.tsv": result.sharing,
            "cell_sources.tsv": result.cell_sources,
            "cell_changes.tsv": result.cell_changes,
            "within_cells.tsv": result.within_cells,
            "cell_similarity.tsv": pd.concat(by_type, names=["cell_type"]).reset_index(name="correlation")
            if by_type
            else pd.DataFrame(),
            "cluster_tests.tsv": result.cluster_tests,
            "signatures.tsv": result.signatures,
            "signature_genes.tsv": result.signature_genes,
        }
        for name, table in tables.items():
            if table.size:
                run.table(name, table)
        write_gmt(result.gene_sets, run.folder / "gene_sets.gmt")
        verdicts = result.genes["common"]
        run.say(
            f"Compared {count(len(result.datasets), 'data set')} on {count(len(result.informative), 'informative gene')}."
        )
        run.say(
            f"The cluster has {len(result.cluster)} ({listing(result.cluster)}), with {(verdicts == 'up').sum():,} genes commonly up and {(verdicts == 'down').sum():,} down."
            if len(result.cluster)
            else "They form no tight cluster."
        )
        subtitle = " ".join(run.summary)
        for name, row in (
            result.signatures.query("measured > 0").head(10).iterrows() if len(result.signatures) else ()
        ):
            run.say(
                f"{name}: {row['common_share']:.0%} of its {row['measured']:,.0f} measured genes are common, against {row['share_by_chance']:.0%} of all genes."
            )

        def content() -> dict[str, Any]:
            from unplait.report.diseases import sections

            return {
                "title": f"Across the diseases of {studies.name}",
                "subtitle": subtitle,
                "sections": sections(result, options),
            }

        run.report("simple", content)
