"""The verbs of survival."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from unplait.cli.common import (
    DEFAULT_READING,
    NoReport,
    Out,
    ReadingOptions,
    Run,
    Samples,
    Subject,
    running,
    title_of,
)
from unplait.errors import concerning, count, require
from unplait.survival.options import PERMUTATIONS, Options

if TYPE_CHECKING:
    from unplait.survival.performance import Performance

survival = App(name="survival", help="Learn a signature of survival, or apply one to new patients.")
Inputs = Annotated[
    list[Path],
    Parameter(
        help="Expression files, or a table of features, such as the folder that fit, project, map or deconvolve wrote.",
        consume_multiple=True,
    ),
]
_DEFAULT_OPTIONS = Options()


def _write_performance(run: Run, performance: Performance) -> None:
    run.record["event"] = performance.meaning
    run.table("performance.tsv", performance.table)
    run.table("curves.tsv", performance.curves())
    run.say(f"Took {performance.meaning}.")
    run.say(performance.summary())


@survival.command
def fit(
    expression: Inputs,
    /,
    *,
    out: Out,
    time: str,
    event: str,
    samples: Samples = None,
    genes: str | None = None,
    only: list[str] | None = None,
    options: Annotated[Options, Parameter(name="*")] = _DEFAULT_OPTIONS,
    permutations: int = PERMUTATIONS,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Learn a risk score by Cox regression, and judge it on patients that it did not see.

    Parameters
    ----------
    time
        The column with the time to the event, or to the last follow-up.
    event
        The column that says who had the event, such as 0 and 1, or Alive and Dead. COLUMN=VALUE names the value.
    genes
        The genes or features to start from: a list, a GMT file or a map's folder. Of several lists, each one's mean is a feature.
    only
        Use only this list of --genes, by name or number. One list gives its genes as the features.
    permutations
        At most this many shuffles give the p-values. They stop early when p is plainly large.
    """
    with running("survival fit", locals(), [Path(genes or "-")]) as run:
        from unplait.survival.fitting import fit_signature
        from unplait.survival.signature import save_signature

        fitted = fit_signature(expression, samples, time, event, genes, only, options, reading)
        signature, performance = fitted.signature, fitted.validate(permutations)
        save_signature(signature, run.folder / "survival_signature.h5ad")
        run.record["method"] = signature.method
        run.table("coefficients.tsv", fitted.terms)
        if fitted.first_fit is not None:
            run.table("first_fit.tsv", fitted.first_fit)
        run.by_sample("risk", fitted.risks)
        run.by_sample("held_out", performance.patients)
        kept = len(fitted.terms) - len(signature.clinical)
        run.say(
            f"The mean of {count(len(signature.weights), 'gene')} is the score."
            if signature.method == "mean"
            else f"A {signature.method} Cox model kept {kept:,} of {count(fitted.candidates, 'feature')}."
        )
        _write_performance(run, performance)

        def content() -> dict[str, Any]:
            from unplait.report.survival import fit_sections

            return {
                "title": f"A survival signature from {title_of(expression)}",
                "subtitle": " ".join(run.summary[:2]),
                "sections": fit_sections(fitted, performance),
            }

        run.report("simple", content)


@survival.command
def predict(
    signature: Path,
    expression: Inputs,
    /,
    *,
    out: Out,
    samples: Samples = None,
    time: str | None = None,
    event: str | None = None,
    reference: str | None = None,
    model: str | None = None,
    subject: Subject = None,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Give each new patient a risk. With their outcomes, judge the signature on them.

    Parameters
    ----------
    signature
        The folder that survival fit wrote, or its survival_signature.h5ad.
    time
        The column with the time to the event, or to the last follow-up.
    event
        The column that says who had the event, or COLUMN=VALUE.
    reference
        Whose means and SDs to use: training, study, or COLUMN=VALUE. By default the training patients', unless the samples come from another platform.
    model
        For a signature on LVs whose model was not found when it was fitted: that model.
    """
    with running("survival predict", locals()) as run:
        from unplait.survival.predicting import predict_risk
        from unplait.survival.signature import load_signature

        require((time is None) == (event is None), "judging a signature needs both --time and --event.")
        loaded = load_signature(signature)
        prediction = predict_risk(loaded, expression, samples, reference, reading, model)
        risks, performance = prediction.risks, None
        run.by_sample("risk", risks)
        run.table("features.tsv", prediction.inputs)
        if len(risks) == 1:
            row = risks.iloc[0]
            run.say(
                f"{risks.index[0]} has a risk of {row['risk']:+.2f}: in the {row['group']} group, and above "
                f"{row['percentile']:.0f}% of the training patients."
            )
        else:
            sizes = (f"{(risks['group'] == group).sum():,} at {group} risk" for group in ("high", "low"))
            run.say(f"Scored {count(risks['risk'].count(), 'sample')}: {' and '.join(sizes)}.")
        if shared := int((risks["in_training"] == "yes").sum()):
            run.say(
                f"Recognised {count(shared, 'sample')} from the signature's training, marked as in_training."
            )
        if time and event:
            with concerning(samples):
                performance = prediction.evaluate(time, event, subject)
            _write_performance(run, performance)

        def content() -> dict[str, Any]:
            from unplait.report.survival import prediction_sections

            return {
                "title": f"Risks for {title_of(expression)}",
                "subtitle": " ".join(run.summary[:2]),
                "sections": prediction_sections(prediction, performance),
            }

        run.report("simple", content)
