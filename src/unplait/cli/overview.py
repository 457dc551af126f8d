"""The verbs that take a study through all three lenses."""

from pathlib import Path
from typing import Any

from unplait.cli.cells import write_deconvolution
from unplait.cli.common import (
    DEFAULT_READING,
    AdjustedBatch,
    Expression,
    NoReport,
    Out,
    ReadingOptions,
    Run,
    Samples,
    Seed,
    Subject,
    running,
    title_of,
)
from unplait.cli.genemap import write_map
from unplait.cli.latent import Prior, write_fit
from unplait.data import FOLDER
from unplait.errors import count
from unplait.genes.collections import DEFAULT

_SIGNALS_SAID = 6


def analyse(
    expression: Expression,
    /,
    *,
    out: Out,
    samples: Samples = None,
    by: str | None = None,
    design: str | None = None,
    subject: Subject = None,
    batch: AdjustedBatch = None,
    reference: list[str] | None = None,
    prior: Prior = None,
    signature: Path | None = None,
    markers: list[str] | None = None,
    seed: Seed = 0,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Find pathways, cell types and gene groups, test them, and show where they agree. Start here.

    Parameters
    ----------
    by
        The column of the sample sheet to compare by. By default the one that plainly holds the groups, with any that was crossed with it.
    design
        In place of --by, a formula such as "~ group + age".
    reference
        A column's reference level, as COLUMN=VALUE. By default the control, or else the first in order.
    signature
        For a tissue other than blood: a matrix of genes × cell types.
    markers
        Or each cell type's marker genes.
    """
    with running("analyse", locals(), [Path(name) for name in [*(prior or []), *(markers or [])]]) as run:
        from unplait.io.gene_sets import ids_in_sets
        from unplait.overview import analysis
        from unplait.prepare.loading import load_study

        study = load_study(expression, samples, reading, lambda: ids_in_sets(prior or DEFAULT))
        read = list(run.record["notes"])
        result = analysis.analyse(
            study,
            design=design,
            by=by,
            subject=subject,
            batch=batch,
            reference=reference,
            prior=prior or DEFAULT,
            signature=signature,
            markers=markers,
            seed=seed,
        )
        result.notes = {lens: [*read, *notes] for lens, notes in result.notes.items()}
        _write(run, result, title_of(expression), prior or [DEFAULT])


def demo(*, out: Out = Path("demo"), no_report: NoReport = False) -> None:
    """Analyse the built-in influenza study."""
    with running("demo", locals()) as run:
        from unplait.overview import analysis

        result = analysis.analyse(FOLDER / "influenza.tsv.gz", FOLDER / "influenza_samples.tsv", "~ outcome")
        introduction = (
            "Seventeen volunteers were given influenza virus, and gave blood 15 times over the next 108 hours (Huang et al., 2011). "
            "Nine fell ill, and eight stayed healthy. The lenses were told none of this."
        )
        _write(run, result, "an influenza challenge", [DEFAULT], introduction)


def _write(run: Run, result: Any, title: str, prior: list[str], introduction: str = "") -> None:
    if result.model:
        with run.part("latent", "fit", result.notes["latent"]) as part:
            activities = result.lenses["latent"]
            write_fit(part, result.model, activities, result.study, title=title, prior=prior)
    if result.cells:
        with run.part("cells", "deconvolve", result.notes["cells"]) as part:
            write_deconvolution(part, result.cells, title)
    if result.gated:
        with run.part("map", "map", result.notes["map"]) as part:
            write_map(part, result.gated, title)
    run.table("signals.tsv", result.signals)
    run.table("agreement.tsv", result.agreement)
    if result.design:
        run.table("comparison.tsv", result.comparison)
    run.summary += result.findings()
    signals = result.signal_table()
    run.say(f"{count(len(signals), 'signal')} seen through more than one lens" + ":."[signals.empty])
    for row in signals.head(_SIGNALS_SAID).itertuples():
        run.say(f"  {row.features}: {row.name}")

    def content() -> dict[str, Any]:
        from unplait.report.overview import overview_content

        return overview_content(result) | {"title": title, "introduction": introduction}

    run.report("overview", content)
