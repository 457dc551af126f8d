"""The pages of classify: their sections, for the template `simple`."""

from typing import Any

import pandas as pd

from unplait.classify.evaluation import TUNED, Evaluation
from unplait.classify.model import Classifier
from unplait.classify.prediction import UNLIKE, Prediction
from unplait.classify.training import Training
from unplait.classify.verdicts import FAILED, WHY_FAILED
from unplait.core.columns import is_grouping
from unplait.errors import count, listing
from unplait.plot import classify as plot

Section = dict[str, Any]
_AUC = (
    "The AUC is the chance that a case scores above a negative: 0.5 is guessing. A classifier that only detects "
    "illness does well against controls, and badly against other diseases."
)


def _subtitle(evaluation: Evaluation) -> str:
    studies = evaluation.studies
    return f"{count(studies['samples'].sum(), 'sample')} from {len(studies):,} {'study' if len(studies) == 1 else 'studies'}"


def _tests(evaluation: Evaluation) -> list[Section]:
    """What the held-out studies showed."""
    untested = (
        f" Not independently tested, for want of a second study: {listing(evaluation.untested, 100)}."
        if evaluation.untested
        else ""
    )
    failed = [name for name in evaluation.curves["disease"].unique() if evaluation.status(name) == FAILED]
    failures = f" Failed, as not above chance against controls: {listing(failed, 100)}." if failed else ""
    if evaluation.curves.empty:
        return [
            {
                "heading": "Tests on held-out studies",
                "text": f"Nothing is known of how well this works on a new study.{untested}",
            }
        ]
    features, learner = evaluation.main
    sections = [
        {
            "heading": "Tests on held-out studies",
            "text": f"With the features {features} and the learner {learner.replace('_', ' ')}. {_AUC} Low and high bound a 95% "
            f"interval for these studies; a new one may differ as much as they do from each other.{failures}{untested}",
            "table": evaluation.of_main(evaluation.summary),
        },
        {
            "heading": "ROC curves",
            "text": "Each curve is a held-out study, with its AUC. No sample of a test study was trained or tuned on, and no "
            "control that set a sample's scale was scored with it.",
            "figure": plot.roc(evaluation),
        },
    ]
    if len(evaluation.by_disease):
        sections.append({"heading": "Which diseases are confused", "table": evaluation.by_disease})
    if len(evaluation.summary.groupby(["features", "learner"])) > 1:
        text = "Means with 95% intervals; pale points are single studies. Picking the best here flatters it. The set auto makes its choice without the test study."
        sections.append(
            {"heading": "Feature sets and learners", "text": text, "figure": plot.feature_sets(evaluation)}
        )
    if (evaluation.summary["top"] != TUNED).any():
        sections.append({"heading": "The number of features", "figure": plot.against_top(evaluation)})
    return sections


def _studies(evaluation: Evaluation) -> list[Section]:
    text = "Studies of one cohort share people, and are held out together. Genes counts those of the filtered list that a study has."
    shared = (
        [{"heading": "People in two studies", "table": evaluation.overlaps}]
        if len(evaluation.overlaps)
        else []
    )
    return [{"heading": "The studies", "text": text, "table": evaluation.studies}, *shared]


def evaluation_page(evaluation: Evaluation, title: str) -> dict[str, Any]:
    sections = [*_tests(evaluation), *_studies(evaluation)]
    return {
        "title": f"Evaluation of classifiers on {title}",
        "subtitle": _subtitle(evaluation),
        "sections": sections,
    }


def training_page(training: Training, title: str) -> dict[str, Any]:
    classifier, evaluation = training.classifier, training.evaluation
    sets = classifier.gene_sets()
    genes = pd.DataFrame(
        {
            "disease": list(sets),
            "genes": [len(own) for own in sets.values()],
            "steadiest": [listing(own, 25) for own in sets.values()],
        }
    )
    steady = {
        "heading": "Genes chosen in more than half of the runs",
        "text": "The file genes.gmt has them all.",
        "table": genes,
    }
    sections = [
        {"heading": "The classifiers", "table": _diseases(classifier.diseases)},
        *_tests(evaluation),
        *([steady] if sets else []),
        {
            "heading": "What each classifier is made of",
            "text": "A member's weight follows its AUC in the inner loop. That AUC chose the settings, so it is too hopeful, and for a disease with one study far too hopeful.",
            "table": classifier.members(),
        },
        *_studies(evaluation),
    ]
    return {
        "title": f"Classifiers trained on {title}",
        "subtitle": _subtitle(evaluation),
        "sections": sections,
    }


def _diseases(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(
        columns={"auc_controls": "AUC against controls", "auc_other_diseases": "AUC against other diseases"}
    )


def prediction_page(
    classifier: Classifier, prediction: Prediction, reference: str, title: str
) -> dict[str, Any]:
    failed = classifier.with_status(FAILED)
    withheld = f" There is no probability of {listing(failed, 100)}: {WHY_FAILED}" if failed else ""
    trust = {
        "heading": "How far to trust each classifier",
        "text": f"{_AUC} Coverage is the share of a classifier's features that these data have.{withheld}",
        "table": _diseases(classifier.diseases).join(prediction.coverage),
    }
    sections = [trust]
    if prediction.calls.notna().any():
        named = reference.partition("=")[0].strip().casefold()
        columns = [str(name) for name, column in prediction.sheet.items() if is_grouping(column)]
        column = min(columns, key=lambda name: name.casefold() != named, default=None)
        sections = [
            _calls(classifier, prediction, column),
            *_drawn(prediction, column),
            trust,
            _listed(prediction),
        ]
    return {
        "title": f"Predictions for {title}",
        "subtitle": count(len(prediction.calls), "sample"),
        "sections": sections,
    }


def _calls(classifier: Classifier, prediction: Prediction, column: str | None) -> Section:
    calls = prediction.calls.rename("call")
    marks = (
        "This classifier was saved by an earlier release, and cannot mark samples that are unlike every trained class."
        if classifier.likeness is None
        else f"Marked as unlike every trained class ({UNLIKE}), and so not called or drawn: "
        f"{count(int(prediction.unlike_training.sum()), 'sample')}."
    )
    return {
        "heading": "Calls",
        "text": f"A call is the likeliest disease, or {classifier.control} where none passes a half. {marks} An illness "
        "that training never saw can still pass for one that it did. These are for research, and are no diagnosis.",
        "table": calls.value_counts().to_frame("samples")
        if column is None
        else pd.crosstab(calls, prediction.sheet[column]),
    }


def _drawn(prediction: Prediction, column: str | None) -> list[Section]:
    table = prediction.probabilities[prediction.calls != UNLIKE].dropna(axis=1, how="all")
    if table.empty:
        return []
    text = (
        "Each disease is judged alone, against controls and the other diseases of the training studies, as if it were as "
        "likely as not beforehand. A rare disease is far less probable than this."
    )
    if column is not None and prediction.sheet.loc[table.index, column].nunique() > 1:
        figure = plot.by_group(table, prediction.sheet.loc[table.index], column)
        return [{"heading": f"By {column}", "text": text, "figure": figure}]
    heading = "Each sample" if len(table) <= 12 else "The first samples"
    return [{"heading": heading, "text": text, "figure": plot.probabilities(table)}]


def _listed(prediction: Prediction) -> Section:
    table = prediction.probabilities.round(3)
    table.insert(0, "call", prediction.calls, allow_duplicates=True)
    if prediction.is_reference.any():
        marks = prediction.is_reference.map({True: "yes", False: ""})
        table.insert(0, "reference", marks, allow_duplicates=True)
    return {"heading": "Probabilities", "table": table}
