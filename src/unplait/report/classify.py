"""The pages of classify: their sections, for the template `simple`."""

from typing import Any

import pandas as pd

from unplait.classify.evaluation import TUNED, Evaluation
from unplait.classify.model import Classifier
from unplait.classify.prediction import Prediction
from unplait.classify.training import Training
from unplait.core.levels import is_grouping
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
            f"interval for these studies; a new one may differ as much as they do from each other.{untested}",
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
        "title": f"Classifiers tested on {title}",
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
    table, sheet = prediction.probabilities, prediction.sheet
    named = reference.partition("=")[0].strip().casefold()
    columns = [name for name, column in sheet.items() if is_grouping(column)]
    sections: list[Section] = [
        {
            "heading": f"By {column}",
            "figure": plot.by_group(table, sheet, str(column)),
        }
        for column in sorted(columns, key=lambda name: str(name).casefold() != named)[:1]
    ] or [
        {
            "heading": "Each sample" if len(table) <= 12 else "The first samples",
            "figure": plot.probabilities(table),
        }
    ]
    sections[0]["text"] = (
        "Each disease is judged alone, against controls and the other diseases of the training studies, as if it were as "
        "likely as not beforehand. A rare disease is far less probable than this, and an illness that training never saw "
        "may resemble any. These are for research, and are no diagnosis."
    )
    shown = table.round(3)
    shown.insert(0, "reference", prediction.is_reference.map({True: "yes", False: ""}), allow_duplicates=True)
    sections += [
        {
            "heading": "How far to trust each classifier",
            "text": f"{_AUC} Coverage is the share of a classifier's features that these data have.",
            "table": _diseases(classifier.diseases).join(prediction.coverage),
        },
        {"heading": "Probabilities", "table": shown if prediction.is_reference.any() else table.round(3)},
    ]
    return {
        "title": f"Predictions for {title}",
        "subtitle": count(len(table), "sample"),
        "sections": sections,
    }
