"""The verbs that carry a model to a study, or to and from R."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from unplait.cli.common import (
    DEFAULT_READING,
    DEFAULT_RESOURCES,
    Batch,
    By,
    Expression,
    LargeOptions,
    MinSetSize,
    ModelSource,
    NoReport,
    Out,
    ReadingOptions,
    Samples,
    columns_named,
    running,
    title_of,
)
from unplait.cli.latent import write_model
from unplait.errors import count, require_choice
from unplait.genes.collections import DEFAULT


def project(
    model: ModelSource,
    expression: Expression,
    /,
    *,
    out: Out,
    samples: Samples = None,
    reference: str | None = None,
    batch: Batch = None,
    zero_fill: bool = False,
    unlogged: Annotated[bool | None, Parameter(negative="--logged")] = None,
    by: By = None,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
    resources: LargeOptions = DEFAULT_RESOURCES,
) -> None:
    """Score a study, however small, on the LVs of a model.

    Parameters
    ----------
    reference
        Whose means and SDs to use: COLUMN=VALUE to centre on some of the samples, "training" for the model's, or a saved reference.h5ad. By default the whole study's.
    zero_fill
        Count genes that were not measured as average, as MultiPLIER did. This shrinks the activities.
    unlogged
        Project linear values, or logs. By default, whichever the model expects.
    """
    with running("project", locals(), [Path(model), Path(reference or "-")]) as run:
        from unplait.latent.api import project_loaded
        from unplait.latent.exchange import open_model
        from unplait.latent.transfer import load_for

        opened = open_model(model)
        study = load_for(opened, expression, samples, reading, run.workspace)
        sheet = study.sheet
        by = columns_named(sheet, by)
        projection = project_loaded(
            opened, study, reference, batch, run.workspace, zero_fill=zero_fill, unlogged=unlogged
        )
        lvs = opened.table().drop(columns=["variance", "gene_sets", "p"])
        lvs.insert(2, "coverage", projection.coverage)
        run.record["model"] = opened.fingerprint
        run.by_sample("activities", projection.features.values)
        run.by_sample("reconstruction", projection.samples)
        run.table("latent_variables.tsv", lvs)
        run.samples(sheet, projection.features.origin)
        if projection.reference:
            projection.reference.save(run.folder / "reference.h5ad")
        run.say(
            f"Scored {count(len(sheet), 'sample')} on {projection.activities.notna().any().sum():,} of {len(lvs):,} LVs. "
            f"The model reconstructs {projection.samples['explained'].median():.0%} of the typical sample's variation."
        )

        def content() -> dict[str, Any]:
            from unplait import plot
            from unplait.report.latent import activity_views

            whose = (
                "all samples"
                if reference in (None, "study")
                else f"all samples, centred on those with {reference}"
                if "=" in str(reference)
                else "a saved reference"
            )
            return {
                "title": title_of(expression),
                "model_title": title_of([Path(model)]),
                "model": opened,
                "projection": projection,
                "lvs": lvs.loc[opened.best_first],
                "suitability": plot.suitability(projection),
                "views": activity_views(projection.activities, sheet, opened.labels, by),
                "reference_text": whose + (f" within each {batch}" if batch else ""),
            }

        run.report("project", content)


def score(
    expression: Expression,
    /,
    *,
    out: Out,
    sets: list[str] | None = None,
    samples: Samples = None,
    reference: str | None = None,
    batch: Batch = None,
    min_set_size: MinSetSize = 5,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Score each sample on each gene set, as the mean z-score of the set's genes.

    Parameters
    ----------
    sets
        Gene sets: a file or a built-in collection. Repeat it for more. By default those of the built-in prior.
    reference
        COLUMN=VALUE: the samples to centre on. By default all.
    """
    with running("score", locals(), [Path(source) for source in sets or []]) as run:
        from unplait.enrichment.scores import SetMeans, score_sets
        from unplait.io.gene_sets import ids_in_sets
        from unplait.io.tsv import write_gmt
        from unplait.prepare.loading import load_study

        study = load_study(expression, samples, reading, lambda: ids_in_sets(sets))
        found = score_sets(study, sets or DEFAULT, reference, batch, min_set_size)
        scores, sheet = found.values, found.sheet
        run.by_sample("scores", scores)
        run.samples(sheet, found.origin)
        assert isinstance(found.featurizer, SetMeans)
        write_gmt(found.featurizer.sets, run.folder / "sets.gmt")
        run.say(f"Scored {count(len(scores), 'sample')} on {count(scores.shape[1], 'gene set')}.")

        def content() -> dict[str, Any]:
            from unplait import plot
            from unplait.prepare.annotations import telling_views

            spread = scores.std().sort_values(ascending=False).rename_axis("gene_set")
            views = [
                {
                    "heading": f"By {view.column}",
                    "figure": plot.activities(
                        scores, sheet, view.column, view.explained.index[:4], lines=view.lines, label="score"
                    ),
                }
                for view in telling_views(scores, sheet)[:4]
            ]
            text = "A score is the mean z-score of a set's genes. It varies most where the genes move together. 'unplait compare' tests the scores."
            sections = [
                {"heading": "The gene sets that vary most", "text": text, "table": spread.to_frame("SD")},
                *views,
            ]
            return {
                "title": f"Gene-set scores of {title_of(expression)}",
                "subtitle": run.summary[0],
                "sections": sections,
            }

        run.report("simple", content)


def import_model(source: str, /, *, out: Out, trained_on: str = "log", no_report: NoReport = False) -> None:
    """Convert a model from R PLIER, or fetch a published one.

    Parameters
    ----------
    source
        An RDS file, a folder with Z.tsv, U.tsv and lambda.txt, MultiPLIER's zip, or the name multiplier or mousiplier.
    trained_on
        log or linear: the scale of its training data, which R does not record.
    """
    with running("import", locals(), [Path(source)]) as run:
        from unplait.latent.exchange import open_model

        require_choice("--trained-on", trained_on, ("log", "linear"))
        model = open_model(source, trained_on)
        write_model(run, model)
        lvs = {
            "heading": "Latent variables",
            "table": model.table().loc[model.best_first].drop(columns="variance"),
        }
        run.report(
            "simple",
            lambda: {
                "title": f"The model {title_of([Path(source)])}",
                "subtitle": run.summary[0],
                "sections": [lvs],
            },
        )


def export(model: ModelSource, /, *, out: Out) -> None:
    """Write a model as plain tables for R: Z, U, C, λ₂ and the associations."""
    with running("export", locals(), [Path(model)]) as run:
        from unplait.latent.exchange import open_model
        from unplait.latent.foreign import write_tables

        opened = open_model(model)
        write_tables(opened, run.folder)
        run.table("associations.tsv", opened.associations)
        run.table("latent_variables.tsv", opened.table())
        run.say('In R: Z <- as.matrix(read.delim("Z.tsv", row.names = 1, na.strings = ""))')
