"""The verbs that fit and draw latent variables."""

from collections.abc import Sequence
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
    NoReport,
    Out,
    ReadingOptions,
    Run,
    Samples,
    Subject,
    columns_named,
    running,
    title_of,
)
from unplait.errors import count, require
from unplait.genes.collections import COLLECTIONS, DEFAULT, default_collections
from unplait.latent.settings import Settings

SettingsOptions = Annotated[Settings, Parameter(name="*", group="The model")]
DEFAULT_SETTINGS = Settings()
Prior = Annotated[
    list[str] | None,
    Parameter(
        help='Gene sets: a file or a built-in collection (see gene-sets). Repeat it to combine several; "default" is the built-in prior.'
    ),
]


def fit(
    expression: Expression,
    /,
    *,
    out: Out,
    prior: Prior = None,
    no_prior: bool = False,
    k: Annotated[int | None, Parameter(name=["--n-components", "-k"])] = None,
    samples: Samples = None,
    batch: Batch = None,
    subject: Subject = None,
    by: By = None,
    set_weights: Path | None = None,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
    settings: SettingsOptions = DEFAULT_SETTINGS,
    resources: LargeOptions = DEFAULT_RESOURCES,
) -> None:
    """Find latent variables (LVs), and name them after pathways and cell types.

    Parameters
    ----------
    expression
        Expression files, a folder of recount3 studies, or summaries.
    no_prior
        Fit without gene sets.
    k
        The number of LVs. Chosen from the data by default.
    set_weights
        A table of gene sets and their relative penalties. A lower weight favours a set.
    """
    with running("fit", locals(), [Path(source) for source in prior or []]) as run:
        require(not (prior and no_prior), "--prior and --no-prior contradict each other.")
        from unplait.io.features import read_named_numbers
        from unplait.latent.compendium import gather
        from unplait.latent.fit import Request
        from unplait.latent.trust import fit_and_judge

        prior = None if no_prior else prior or [DEFAULT]
        weights = read_named_numbers(set_weights).to_dict() if set_weights else None
        inputs = gather(expression, samples, batch, reading, prior, run.workspace)
        study, batches = inputs.study, inputs.batches
        by = columns_named(study.sheet, by) if study else None
        model, activities = fit_and_judge(
            inputs, Request(prior, k, settings, weights), run.workspace, subject
        )
        del inputs  # a summary's matrix is large
        write_fit(
            run,
            model,
            activities,
            study,
            title=title_of(expression),
            prior=prior,
            batches=batches,
            by=by,
        )


def write_fit(
    run: Run,
    model: Any,
    activities: Any,
    study: Any,
    *,
    title: str,
    prior: Sequence[str] | None = (DEFAULT,),
    batches: Any = None,
    by: list[str] | None = None,
) -> None:
    """A new model's tables, its samples' activities, and its report. A summary has no study and no activities."""
    import pandas as pd

    from unplait.latent.transfer import standardised_genes
    from unplait.notes import prefixed

    sheet = study.sheet if study else pd.DataFrame()
    model.provenance["notes"] = list(run.record["notes"])
    run.record["fit"] = {key: model.provenance[key] for key in ("k_chosen_by", "stop", "solver_seconds")} | {
        "method": model.provenance["settings"]["method"],
        "k": len(model.lvs),
        "iterations": len(model.changes),
    }
    write_model(run, model)
    if activities is not None:
        run.by_sample("activities", activities.values)
        run.samples(sheet, activities.origin)
    if model.provenance["n_samples"] > len(sheet):
        run.say("A summary holds no samples: 'unplait project' gives their activities.")

    def content() -> dict[str, Any]:
        from unplait.report.latent import fit_content

        names = [
            name
            for source in prior or []
            for name in (default_collections(model.species) if source == DEFAULT else [source])
        ]
        sources = [
            f"{name} ({COLLECTIONS[name].source})" if name in COLLECTIONS else Path(name).name
            for name in names
        ]
        with prefixed(None):
            drawn = fit_content(
                model,
                activities and activities.values,
                sheet,
                by,
                (lambda genes: standardised_genes(model, study, genes, batches)) if study else None,
            )
        input_scale = study.scale if study else model.reference.normalisation.scale if model.reference else ""
        return drawn | {
            "title": title,
            "prior_names": sources,
            "input_scale": input_scale,
        }

    run.report("fit", content)


def write_model(run: Run, model: Any) -> None:
    """The model and its tables."""
    from unplait.io.tsv import write_gmt
    from unplait.latent.model import STABLE_FROM
    from unplait.latent.storage import save_model

    table = model.table()
    run.record["model"] = model.fingerprint
    save_model(model, run.folder / "model.h5ad")
    run.table("loadings.tsv.gz", model.loadings)
    run.table("associations.tsv", model.associations)
    run.table("latent_variables.tsv", table)
    for stem, markers in (("top_genes", False), ("marker_genes", True)):
        run.table(f"{stem}.tsv", model.top_genes(markers=markers))
        write_gmt(model.gene_sets(markers=markers), run.folder / f"{stem}.gmt", model.names.to_dict())
    named = table.loc[model.best_associations.index]
    run.say(f"{count(len(table), 'latent variable')}, {len(named):,} with a name.")
    for lv, row in named.head(10).iterrows():
        run.say(f"  {lv:<6}{row['match']:<8}{row['name']}")
    if model.stability is not None:
        run.say(
            f"{sum(model.stability >= STABLE_FROM):,} came back in independent halves of the samples (stability ≥ {STABLE_FROM})."
        )
    if model.flags is not None and any(model.flags):
        run.say(
            f"Flagged {count(sum(model.flags != ''), 'LV')} as following a batch, the depth or one sample."
        )


def plot(
    result: Path,
    /,
    *,
    out: Out,
    lv: list[str] | None = None,
    by: list[str] | None = None,
    lines: str | None = None,
    samples: Samples = None,
    expression: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    min_auc: float = 0.7,
    max_fdr: float = 0.05,
    format: str = "svg",
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Save figures of a fit as files: the gene-set heat map, the spectrum, convergence, and any LV.

    Parameters
    ----------
    result
        The folder that fit wrote.
    lv
        An LV to draw, such as 7 or LV7. Repeat it for more.
    by
        A column of the sample sheet to draw those LVs' activities by.
    lines
        A column whose groups each get a line, which makes that figure a time course.
    expression
        The expression files, to draw those LVs' top genes across the samples.
    min_auc
        The heat map's least AUC.
    max_fdr
        The heat map's greatest FDR.
    format
        svg, pdf or png.
    """
    with running("plot", locals()) as run:
        from unplait import plot as draw
        from unplait.errors import require_choice
        from unplait.latent.storage import load_model
        from unplait.latent.transfer import load_for
        from unplait.prepare.features import load_features
        from unplait.prepare.reading import Reading

        require_choice("--format", format, ("svg", "pdf", "png"))
        require(lv or not (by or expression), "say which LVs to draw, with --lv.")
        model = load_model(result)
        keys = [model.key(name) for name in lv or []]
        figures = {"gene_sets": draw.gene_sets(model, min_auc, max_fdr)}
        if len(model.changes):
            figures |= {"spectrum": draw.spectrum(model), "convergence": draw.convergence(model)}
        if model.stability is not None:
            figures["stability"] = draw.stability(model)
        figures |= {f"{key}_loadings": draw.loadings(model, key) for key in keys}
        figures |= {f"{key}_network": draw.network(model, key) for key in keys}
        if expression:
            study = load_for(model, expression, samples, reading)
            figures |= {f"{key}_genes": draw.top_genes(model, key, study) for key in keys}
        for number, column in enumerate(by or [], 1):
            data = load_features(result, samples, Reading(where=reading.where, exclude=reading.exclude))
            figures[f"activities_{number}"] = draw.activities(
                data.values, data.sheet, column, keys, lines=lines, names=model.labels
            )
        for name, figure in figures.items():
            figure.savefig(run.folder / f"{name}.{format}", dpi=200)
        run.say(f"Drew {', '.join(figures)}.")
