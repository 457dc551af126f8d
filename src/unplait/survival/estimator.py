"""A survival signature as a scikit-learn estimator."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from unplait.core.covariates import Names
from unplait.core.study import Data
from unplait.errors import require
from unplait.io.sheets import Sheet
from unplait.prepare.reading import Reading
from unplait.survival.fitting import fit_signature
from unplait.survival.options import PERMUTATIONS, Options
from unplait.survival.performance import Performance
from unplait.survival.predicting import Prediction, predict_risk
from unplait.survival.signature import load_signature, save_signature


def _labelled(X: Data, y: Any) -> tuple[Data, Any]:
    """A sheet is matched by id. What has no ids, such as an array, is matched by position."""
    if isinstance(X, np.ndarray):
        X = pd.DataFrame(X).add_prefix("x")
    if isinstance(y, np.ndarray):
        require(y.dtype.names, "y must be a table with a column of times and one of events.")
        y = pd.DataFrame(y)
    if isinstance(X, pd.DataFrame) and isinstance(y, pd.DataFrame):
        numbered = isinstance(X.index, pd.RangeIndex) or X.index.equals(y.index)
        ids = set(X.index.astype(str))
        if numbered or (
            isinstance(y.index, pd.RangeIndex)
            and all(ids.isdisjoint(cells.astype(str)) for _, cells in y.items())
        ):
            require(
                len(X) == len(y), f"X has {len(X):,} rows and y has {len(y):,}, with no ids to match them by."
            )
            X, y = X.set_axis(X.index.astype(str)), y.set_axis(X.index.astype(str))
    return X, y


class SurvivalSignature(BaseEstimator):
    """A risk score from genes, gates, LVs or cell fractions, by Cox regression.

    X is samples × genes on any scale, or samples × features, as a DataFrame, AnnData or a path. y is a sample sheet
    with the times, the events and any covariates.

    Parameters
    ----------
    genes
        The genes or features to start from: a list, a file, or a map's folder. Of several lists, each one's mean is
        a feature. By default all are candidates.
    only
        Which of several lists to use, by name or number.
    time, event
        Columns of y. `event` may be "COLUMN=VALUE".
    reference
        Whose means and SDs new samples are measured against: "training", "study" or "COLUMN=VALUE". By default the
        training patients', unless the samples come from another platform.
    model
        For a signature on LVs whose model was not found when it was fitted: that model.
    random_state
        The seed.

    The other parameters are those of `unplait survival fit`, and docs/survival.md explains them.

    Attributes
    ----------
    terms_ : the final model's features and covariates, with their coefficients
    risks_ : the training patients' risks and groups
    signature_ : what is saved
    """

    def __init__(
        self,
        genes: Any = None,
        *,
        only: Sequence[str | int] | str | int | None = None,
        time: str = "time",
        event: str = "event",
        covariates: Sequence[str] | str | None = None,
        method: str = Options.method,
        drop_above: float = Options.drop_above,
        l1_ratio: float = Options.l1_ratio,
        folds: int = Options.folds,
        subject: str | None = None,
        reference: str | None = None,
        model: Any = None,
        scale: str | None = None,
        species: str | None = None,
        keep_ids: bool = False,
        zeros: str | None = None,
        no_normalise: bool = False,
        random_state: int = 0,
    ) -> None:
        self.genes, self.only, self.time, self.event, self.covariates = genes, only, time, event, covariates
        self.method, self.drop_above, self.l1_ratio, self.folds = method, drop_above, l1_ratio, folds
        self.subject, self.reference, self.model, self.random_state = subject, reference, model, random_state
        self.scale, self.species, self.keep_ids = scale, species, keep_ids
        self.zeros, self.no_normalise = zeros, no_normalise

    def _reading(self, **choice: Any) -> Reading:
        return Reading(
            self.scale,
            self.species,
            self.keep_ids,
            zeros=self.zeros,
            no_normalise=self.no_normalise,
            **choice,
        )

    def fit(self, X: Data, y: Any = None, **choice: Names) -> SurvivalSignature:
        """Here and in the other methods, `where` and `exclude` choose samples."""
        covariates = [self.covariates] if isinstance(self.covariates, str) else list(self.covariates or [])
        options = Options(
            self.method,
            covariates,
            self.drop_above,
            self.l1_ratio,
            self.folds,
            self.subject,
            self.random_state,
        )
        X, y = _labelled(X, y)
        self._fitted = fit_signature(
            X, y, self.time, self.event, self.genes, self.only, options, self._reading(**choice), self.model
        )
        self.signature_, self.terms_, self.risks_ = (
            self._fitted.signature,
            self._fitted.terms,
            self._fitted.risks,
        )
        return self

    def validate(self, permutations: int = PERMUTATIONS) -> Performance:
        """Cross-validation on the training patients that repeats the selection, with p-values from permutations."""
        check_is_fitted(self)
        require(
            hasattr(self, "_fitted"), "a saved signature holds no patients. Use evaluate() on a new cohort."
        )
        return self._fitted.validate(permutations)

    def _predict(self, X: Data, samples: Sheet | None, **choice: Names) -> Prediction:
        check_is_fitted(self)
        return predict_risk(
            self.signature_, *_labelled(X, samples), self.reference, self._reading(**choice), self.model
        )

    def predict(self, X: Data, samples: Sheet | None = None, **choice: Names) -> pd.Series:
        """Each sample's risk: the log of its hazard against an average patient's. `samples` holds any covariates."""
        return self._predict(X, samples, **choice).risks["risk"]

    def predict_groups(self, X: Data, samples: Sheet | None = None, **choice: Names) -> pd.DataFrame:
        """The table that `survival predict` writes: risk, group, percentile, coverage and in_training."""
        return self._predict(X, samples, **choice).risks

    def evaluate(self, X: Data, y: Sheet, **choice: Names) -> Performance:
        """Concordance, the hazard ratio, the log-rank test and the curves, on the patients that the fit never saw."""
        return self._predict(X, y, **choice).evaluate(self.time, self.event, self.subject)

    def score(self, X: Data, y: Sheet) -> float:
        """Harrell's concordance."""
        return float(self.evaluate(X, y).headline["concordance"])

    def save(self, path: str | Path) -> None:
        check_is_fitted(self)
        save_signature(self.signature_, path)

    @classmethod
    def load(cls, path: str | Path, **parameters: Any) -> SurvivalSignature:
        """From a saved file, or the folder that `survival fit` wrote."""
        signature = load_signature(path)
        loaded = cls(**{"method": signature.method, **parameters})
        loaded.signature_ = signature
        return loaded
