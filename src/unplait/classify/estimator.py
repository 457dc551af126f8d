"""Disease classifiers as a scikit-learn estimator."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from unplait.classify.evaluation import Evaluation, evaluate_studies
from unplait.classify.model import Classifier
from unplait.classify.prediction import Prediction, predict
from unplait.classify.settings import AUTO, LEARNER_NAMES, REPEATS, TOPS, Settings
from unplait.classify.storage import load_classifier, save_classifier
from unplait.classify.training import train
from unplait.core.batches import sample_labels
from unplait.core.covariates import Names
from unplait.core.study import Data
from unplait.errors import require
from unplait.io.sheets import Sheet
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading
from unplait.prepare.studies import Studies

_SHARED = ("label", "control", "subject", "signature", "signature_scale", "markers", "method", "ols", "model")
_READING = ("scale", "species", "keep_ids", "zeros", "no_normalise")


def _several(given: Any) -> tuple[Any, ...]:
    return () if given is None else (given,) if np.isscalar(given) else tuple(given)


class DiseaseClassifier(ClassifierMixin, BaseEstimator):
    """For each disease, a classifier against controls and all the other diseases, learned from several studies.

    The parameters are the options of `unplait classify train`, and docs/classify.md explains them. `reference` is
    for predictions that do not give their own.

    Attributes
    ----------
    diseases_ : for each disease, its cases, what held-out studies showed (`status`), and its AUCs
    evaluation_ : the tests on held-out studies, in full; a loaded classifier has none
    members_ : each kind of feature's weight and tuned settings
    features_ : the features in use, with their importances and how often the runs chose them
    gene_sets_ : for each disease, the genes chosen in more than half of the runs
    """

    def __init__(
        self,
        label: str = "group",
        control: str | Sequence[str] | None = None,
        *,
        diseases: str | Sequence[str] | None = None,
        features: str = AUTO,
        learner: str = LEARNER_NAMES[0],
        top: int | Sequence[int] = TOPS,
        subject: str | None = None,
        signature: Any = None,
        signature_scale: str | None = None,
        markers: Any = None,
        method: str | None = None,
        ols: bool = False,
        model: Any = None,
        repeats: int = 1,
        reference: Any = None,
        random_state: int | None = 0,
        scale: str | None = None,
        species: str | None = None,
        keep_ids: bool = False,
        zeros: str | None = None,
        no_normalise: bool = False,
    ) -> None:
        given = locals()
        for name in self._get_param_names():
            setattr(self, name, given[name])

    def _reading(self, **choice: Any) -> Reading:
        options = self.get_params(deep=False)
        return Reading(**{name: options[name] for name in _READING}, **choice)

    def _settings(self, **changes: Any) -> Settings:
        options = self.get_params(deep=False) | {
            name: value for name, value in changes.items() if value is not None
        }
        return Settings(
            diseases=_several(options["diseases"]),
            features=_several(options["features"]),
            learners=_several(options["learner"]),
            tops=_several(options["top"]),
            repeats=options["repeats"],
            seed=options["random_state"] or 0,
            **{name: options[name] for name in _SHARED},
        )

    def _studies(self, X: Data, y: Any, study: Any) -> Studies:
        if y is None:
            require(study is None, "`study` goes with one table X and its labels y.")
            return X
        whole = load_study(X, None, self._reading())
        labels = sample_labels(y, whole.sheet).rename(self.get_params(deep=False)["label"]).to_frame()
        names = (
            np.full(len(labels), "study") if study is None else sample_labels(study, whole.sheet).to_numpy()
        )
        return {
            name: (whole.of_samples(np.flatnonzero(names == name)), labels[names == name])
            for name in pd.unique(names)
        }

    def fit(
        self, X: Studies | Data, y: Any = None, *, study: Any = None, **choice: Names
    ) -> DiseaseClassifier:
        """X is a table of studies, its path, or a dictionary of (expression, sample sheet) by name.

        Or X is one table of expression, `y` its labels, and `study` says which study each sample is from.
        Here and in the other methods, `where` and `exclude` choose samples.
        """
        settings = self._settings()
        require(
            len(settings.features) == len(settings.learners) == 1,
            "fit takes one feature set and one learner. `evaluate` compares several.",
        )
        training = train(self._studies(X, y, study), settings, self._reading(**choice))
        self.evaluation_: Evaluation | None = training.evaluation
        return self._holding(training.classifier)

    def _holding(self, classifier: Classifier) -> DiseaseClassifier:
        self.classifier_, self.classes_ = classifier, np.array(list(classifier.blends), object)
        self.diseases_, self.features_ = classifier.diseases, classifier.features
        self.members_, self.gene_sets_ = classifier.members(), classifier.gene_sets()
        return self

    def evaluate(
        self,
        X: Studies | Data,
        y: Any = None,
        *,
        study: Any = None,
        features: Sequence[str] | None = None,
        learner: str | Sequence[str] | None = None,
        repeats: int = REPEATS,
        **choice: Names,
    ) -> Evaluation:
        """Compare feature sets, learners and numbers of features on held-out studies. It needs no fit, and makes none."""
        settings = self._settings(features=features, learner=learner, repeats=repeats)
        return evaluate_studies(self._studies(X, y, study), settings, self._reading(**choice))

    def apply(
        self,
        X: Data,
        samples: Sheet | None = None,
        *,
        reference: Any = None,
        fractions: Any = None,
        **choice: Names,
    ) -> Prediction:
        """The probabilities, marks and calls, the share of features measured, and a reference for later samples.

        `reference` is "COLUMN=VALUE" of the sample sheet, a mask of X's samples, a DataFrame of controls, a saved
        reference.h5ad, or the `.reference` of an earlier result.
        """
        check_is_fitted(self)
        reference = self.get_params(deep=False)["reference"] if reference is None else reference
        return predict(self.classifier_, X, samples, reference, fractions, self._reading(**choice))

    def predict_proba(
        self,
        X: Data,
        samples: Sheet | None = None,
        *,
        reference: Any = None,
        fractions: Any = None,
        **choice: Names,
    ) -> pd.DataFrame:
        """Samples × diseases. Each disease is judged alone, at even prior odds, so a row need not sum to 1.

        They mean nothing for a sample that `apply` and `predict` mark as unlike every trained class.
        """
        return self.apply(X, samples, reference=reference, fractions=fractions, **choice).probabilities

    def predict(
        self,
        X: Data,
        samples: Sheet | None = None,
        *,
        reference: Any = None,
        fractions: Any = None,
        **choice: Names,
    ) -> pd.Series:
        """The likeliest disease, the controls' label where none passes a half, or "unlike_training"."""
        return self.apply(X, samples, reference=reference, fractions=fractions, **choice).calls

    def save(self, path: str | Path) -> None:
        """As an h5ad file, which `unplait classify predict` also takes."""
        check_is_fitted(self)
        save_classifier(self.classifier_, path)

    @classmethod
    def load(cls, path: str | Path) -> DiseaseClassifier:
        """From a file, or the folder that `unplait classify train` wrote."""
        loaded = cls()
        loaded.evaluation_ = None
        return loaded._holding(load_classifier(path))
