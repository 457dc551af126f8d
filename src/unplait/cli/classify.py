"""The verbs that train, evaluate and apply disease classifiers."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from unplait.classify.settings import AUTO, LEARNER_NAMES, REPEATS, TOPS, Settings
from unplait.cli.common import (
    DEFAULT_READING,
    Expression,
    NoReport,
    Out,
    ReadingOptions,
    Run,
    Samples,
    running,
    title_of,
)
from unplait.errors import count

if TYPE_CHECKING:
    from unplait.classify.evaluation import Evaluation

app = App(
    name="classify",
    help="Train, evaluate and apply classifiers that tell one disease from controls and from others.",
)
Studies = Annotated[
    Path,
    Parameter(
        help="A table with the columns study, expression and samples. Relative paths start from its folder."
    ),
]


@dataclass(frozen=True)
class Options:
    label: str = "group"
    """The column of the sample sheets that names each sample's disease."""
    control: list[str] | None = None
    """The label of healthy controls. Repeat it for more. By default the one called control, healthy or the like."""
    disease: list[str] | None = None
    """Make a classifier only for this disease; the others stay among the negatives. Repeat it for more."""
    top: list[int] | None = None
    """How many features to keep, by their t. Repeat it for a choice. By default 30, 100, 300 and 1000."""
    subject: str | None = None
    """The column that says whose each sample is. By default one called subject, patient or the like; none for no such."""
    model: str | None = None
    """A model whose LVs are to be features: a model.h5ad or its folder, or a published model's name."""
    signature: Path | None = None
    """A signature matrix for the cell fractions, in place of the built-in blood markers."""
    signature_scale: str | None = None
    """linear or log, if the signature's scale is misjudged."""
    markers: list[str] | None = None
    """Marker genes for the cell fractions: a file of gene sets, or a built-in collection."""
    method: str | None = None
    """The method of deconvolution, as in 'unplait deconvolve'."""
    ols: bool = False
    """Fit residuals by ordinary least squares, and not non-negative."""
    seed: int = 0

    def settings(self, features: list[str], learners: list[str], repeats: int) -> Settings:
        given = dict(vars(self))
        diseases, tops = given.pop("disease") or (), given.pop("top") or TOPS
        return Settings(
            diseases=diseases, features=features, learners=learners, tops=tops, repeats=repeats, **given
        )

    def inputs(self, studies: Path) -> list[Path]:
        from unplait.prepare.studies import study_files

        return [*study_files(studies), *map(Path, filter(None, [self.model, *(self.markers or [])]))]


SharedOptions = Annotated[Options, Parameter(name="*")]
DEFAULT_OPTIONS = Options()


@app.command(sort_key=0)
def train(
    studies: Studies,
    /,
    *,
    out: Out,
    options: SharedOptions = DEFAULT_OPTIONS,
    features: str = AUTO,
    learner: str = LEARNER_NAMES[0],
    repeats: int = 1,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Train a classifier for each disease, and test it on studies held out.

    Parameters
    ----------
    features
        expression, pattern, residuals, fractions, product (of the last two) or lvs. auto combines them, by how each does across the training studies.
    learner
        elastic_net, svm or forest.
    repeats
        How often the test is repeated, with other splits.
    """
    with running("classify train", locals(), options.inputs(studies)) as run:
        from unplait.classify import training
        from unplait.classify.storage import save_classifier
        from unplait.io.tsv import write_gmt

        trained = training.train(studies, options.settings([features], [learner], repeats), reading)
        classifier = trained.classifier
        save_classifier(classifier, run.folder / "classifier.h5ad")
        run.table("diseases.tsv", classifier.diseases)
        run.table("members.tsv", classifier.members())
        run.table("features.tsv", classifier.features)
        if sets := classifier.gene_sets():
            write_gmt(
                sets, run.folder / "genes.gmt", dict.fromkeys(sets, "chosen in more than half of the runs")
            )
        run.say(
            f"Trained {count(len(classifier.blends), 'classifier')} on {count(trained.evaluation.studies['samples'].sum(), 'sample')}."
        )
        _write_evaluation(run, trained.evaluation)

        def content() -> dict[str, Any]:
            from unplait.report.classify import training_page

            return training_page(trained, title_of([studies]))

        run.report("simple", content)


@app.command(sort_key=1)
def evaluate(
    studies: Studies,
    /,
    *,
    out: Out,
    options: SharedOptions = DEFAULT_OPTIONS,
    features: list[str] | None = None,
    learner: list[str] | None = None,
    repeats: int = REPEATS,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Compare feature sets, learners and numbers of features on studies held out.

    Parameters
    ----------
    features
        auto, expression, pattern, residuals, fractions, product or lvs. Repeat it for more. By default all.
    learner
        elastic_net (the default), svm or forest. Repeat it for more.
    repeats
        How often the test is repeated, with other splits.
    """
    with running("classify evaluate", locals(), options.inputs(studies)) as run:
        from unplait.classify.evaluation import evaluate_studies

        settings = options.settings(features or [AUTO], learner or [LEARNER_NAMES[0]], repeats)
        evaluation = evaluate_studies(studies, settings, reading)
        _write_evaluation(run, evaluation)

        def content() -> dict[str, Any]:
            from unplait.report.classify import evaluation_page

            return evaluation_page(evaluation, title_of([studies]))

        run.report("simple", content)


def _write_evaluation(run: Run, evaluation: Evaluation) -> None:
    from unplait.classify.verdicts import CONTROLS_ONLY, FAILED

    tables = {
        "studies": evaluation.studies,
        "overlaps": evaluation.overlaps,
        "auc": evaluation.summary,
        "auc_by_study": evaluation.by_study,
        "auc_by_disease": evaluation.by_disease,
        "roc": evaluation.curves,
        "held_out": evaluation.predictions,
    }
    for name, table in tables.items():
        if len(table):
            run.table(f"{name}.tsv", table)
    for disease, rows in evaluation.of_main(evaluation.summary).groupby("disease", sort=False):
        parts = [
            f"{row.auc:.2f} ({row.low:.2f} to {row.high:.2f}) against {row.against}"
            for row in rows.itertuples()
        ]
        run.say(f"{disease}: AUC {', '.join(parts)}, in held-out studies.")
        if (status := evaluation.status(str(disease))) in (FAILED, CONTROLS_ONLY):
            run.say(f"{disease}: {status}.")
    for disease in evaluation.untested:
        run.say(f"{disease}: not independently tested.")


@app.command(sort_key=2)
def predict(
    classifier: Annotated[
        Path, Parameter(help="The folder that 'classify train' wrote, or its classifier.h5ad.")
    ],
    expression: Expression,
    /,
    *,
    out: Out,
    samples: Samples = None,
    reference: str | None = None,
    fractions: Path | None = None,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Give each sample a probability for each disease, and mark those unlike every trained class.

    Parameters
    ----------
    reference
        The healthy controls to compare with: COLUMN=VALUE for some of the samples, or the reference.h5ad of an earlier prediction from the same platform.
    fractions
        Measured cell fractions, if the classifier was trained on such.
    """
    with running("classify predict", locals(), [Path(reference or "-")]) as run:
        from unplait.classify import prediction
        from unplait.classify.storage import load_classifier

        opened = load_classifier(classifier)
        result = prediction.predict(opened, expression, samples, reference, fractions, reading)
        # As 1 or 0, so that the table is all numbers and other verbs can read it.
        run.by_sample("predictions", result.probabilities.join(result.unlike_training.astype(float)))
        run.table("diseases.tsv", opened.diseases.join(result.coverage))
        if result.is_reference.any():
            result.reference.save(run.folder / "reference.h5ad")
        run.say(
            f"Scored {count(len(result.probabilities), 'sample')} for {count(result.probabilities.notna().any().sum(), 'disease')}."
        )
        if calls := [f"{name} {number:,}" for name, number in result.calls.value_counts().items()]:
            run.say(f"Calls: {', '.join(calls)}.")

        def content() -> dict[str, Any]:
            from unplait.report.classify import prediction_page

            return prediction_page(opened, result, reference or "", title_of(expression))

        run.report("simple", content)
