"""The verbs that test what differs."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from unplait.cli.common import DEFAULT_READING, NoReport, Out, ReadingOptions, Samples, running, title_of
from unplait.comparison.question import Question


def compare(
    table: Path,
    /,
    *,
    out: Out,
    samples: Samples = None,
    question: Annotated[Question, Parameter(name="*", group="The test")],
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Test which features differ between groups, or follow a number.

    Parameters
    ----------
    table
        A samples × features table, the folder that fit, project, score, deconvolve, residuals or map wrote, or an expression file.
    """
    with running("compare", locals()) as run:
        from unplait.comparison.compare import answer
        from unplait.comparison.saved import is_of_genes, save_samples
        from unplait.comparison.tables import findings_by_contrast
        from unplait.errors import concerning
        from unplait.prepare.features import load_features

        data = load_features(table, samples, reading)
        with concerning(samples):
            result = answer(data, question)
        run.record |= {"model": data.origin.model, "method": result.method}
        if is_of_genes(data):
            run.record |= save_samples(result, run.folder)
            run.samples(result.given.sheet, data.origin)
        run.table("comparison.tsv", result.table)
        if len(result.f_tests):
            run.table("f_tests.tsv" if "F" in result.f_tests else "kruskal_wallis.tsv", result.f_tests)
        if len(result.normality):
            run.table("normality.tsv", result.normality)
        run.summary += result.adjustments()
        counts = findings_by_contrast(result.table)
        for row in counts.head(12).to_dict("records"):
            where = f" in {row['stratum']}" if "stratum" in row else ""
            run.say(
                f"{row['contrast']}{where}: {row['higher']:,} higher and {row['lower']:,} lower of {row['tested']:,}, at FDR < 0.05."
            )
        if len(counts) > 12:
            run.say(f"And {len(counts) - 12:,} more contrasts.")
        if skewed := int((result.normality["suggests"] == "rank").sum()):
            run.say(
                f"{skewed:,} of {len(result.normality):,} fail the normality test (1 in 20 would by chance); normality.tsv suggests a test for each."
            )

        def content() -> dict[str, Any]:
            from unplait.report.comparison import comparison_content

            return comparison_content(result, question) | {"title": title_of([table])}

        run.report("compare", content)


def meta(
    comparisons: Annotated[list[Path], Parameter(consume_multiple=True)],
    /,
    *,
    out: Out,
    contrast: list[str] | None = None,
    fdr: float = 0.05,
    no_report: NoReport = False,
) -> None:
    """Pool several comparisons, and find what they agree on.

    Parameters
    ----------
    comparisons
        Folders that compare wrote, or their comparison.tsv files.
    contrast
        The contrast to pool. Repeat it if the studies name their groups differently.
    fdr
        Below this, a feature counts as differing in a study.
    """
    with running("meta", locals()) as run:
        from unplait.comparison.meta import meta_analyse

        result = meta_analyse(comparisons, contrast, fdr=fdr)
        run.table("meta_analysis.tsv", result.table)
        run.table("studies.tsv", result.studies)
        agreed = result.table.loc[result.table["same_direction"], "differs_in"].value_counts().to_dict()
        run.say(
            f"{agreed.get('all', 0):,} of {len(result.table):,} features differ in every study and in one direction; {agreed.get('most', 0):,} more in most."
        )

        def content() -> dict[str, Any]:
            from unplait import plot

            found = {
                name: rows.loc[rows["fdr"] < fdr, "feature"]
                for name, rows in result.studies.groupby("study", sort=False)
            }
            overlap = plot.overlap(found) if any(map(len, found.values())) else None
            return {
                "result": result,
                "studies": list(found),
                "agreed": agreed,
                "fdr": fdr,
                "forest": plot.forest(result),
                "overlap": overlap,
            }

        run.report("meta", content)
