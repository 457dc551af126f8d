"""PLIER as a scikit-learn estimator."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from unplait.core.batches import sample_labels
from unplait.core.covariates import Names
from unplait.core.features import Features
from unplait.core.study import Data
from unplait.errors import InputError, require, require_choice
from unplait.genes.collections import DEFAULT
from unplait.genes.sets import GeneSets
from unplait.io.gene_sets import SetSources
from unplait.io.resources import Resources
from unplait.io.sheets import Sheet
from unplait.io.tsv import write_gmt
from unplait.io.workspace import Workspace, working
from unplait.latent.compendium import gather
from unplait.latent.exchange import open_model
from unplait.latent.fit import Request
from unplait.latent.model import Model
from unplait.latent.settings import Settings
from unplait.latent.storage import save_model
from unplait.latent.transfer import load_for, project_study, training_reference
from unplait.latent.trust import fit_and_judge
from unplait.notes import recording
from unplait.prepare.reading import Reading

_READING = ("scale", "species", "keep_ids", "layer", "zeros", "no_normalise")
_SETTINGS = [field.name for field in fields(Settings) if field.name != "seed"]


class PLIER(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Latent variables (LVs) guided by gene sets: Y ≈ Z B, with Z ≈ C U.

    Data are samples × genes, as a DataFrame, AnnData or a path, on any scale and with any common kind of gene id.

    Parameters
    ----------
    prior
        Gene sets: a dictionary, a file, a built-in collection's name, or a list of these. None fits without any.
    n_components
        The number of LVs. By default `k_rule` chooses it.
    set_weights
        Relative penalties for some gene sets, by name. A lower weight favours a set; the others have 1.
    random_state
        The seed.

    The other parameters are those of `unplait fit`, and docs/fit.md explains them.

    Attributes
    ----------
    loadings_ : genes × LVs (Z)
    weights_ : gene sets × LVs (U)
    associations_ : each gene set that an LV uses, with its AUC, p and FDR
    latent_variables_ : one row for each LV, with its name, top genes, stability and flags
    model_ : all of these, and what else is saved
    """

    def __init__(
        self,
        prior: SetSources | None = DEFAULT,
        n_components: int | None = None,
        *,
        method: str | None = Settings.method,
        k_rule: str | None = Settings.k_rule,
        stability: bool = Settings.stability,
        consensus: bool = Settings.consensus,
        refits: int = Settings.refits,
        holdout: float = Settings.holdout,
        lambda1: float | None = None,
        lambda2: float | None = None,
        lambda3: float | None = None,
        annotated_share: float | None = Settings.annotated_share,
        alpha: float | None = Settings.alpha,
        candidates: int = Settings.candidates,
        own_candidates: bool = Settings.own_candidates,
        set_weights: Mapping[str, float] | None = None,
        min_set_size: int = Settings.min_set_size,
        all_genes: bool = Settings.all_genes,
        unlogged: bool = Settings.unlogged,
        random_start: bool = Settings.random_start,
        tol: float | None = Settings.tol,
        max_iter: int = Settings.max_iter,
        random_state: int | None = Settings.seed,
        scale: str | None = None,
        species: str | None = None,
        keep_ids: bool = False,
        layer: str | None = None,
        zeros: str | None = None,
        no_normalise: bool = False,
        stream: bool = False,
        work_dir: Path | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        given = locals()
        for name in self._get_param_names():
            setattr(self, name, given[name])

    def _reading(self, **choice: Any) -> Reading:
        options = self.get_params()
        return Reading(**{name: options[name] for name in _READING}, **choice)

    def _working(self) -> AbstractContextManager[Workspace]:
        options = self.get_params()
        return working(Resources(**{field.name: options[field.name] for field in fields(Resources)}))

    def _fit(
        self, X: Data, batch: Any, samples: Sheet | None, subject: str | None, **choice: Any
    ) -> Features | None:
        options = self.get_params()
        settings = Settings(seed=options["random_state"] or 0, **{name: options[name] for name in _SETTINGS})
        request = Request(options["prior"], options["n_components"], settings, options["set_weights"])
        with self._working() as workspace, recording() as notes:
            inputs = gather(X, samples, batch, self._reading(**choice), request.prior, workspace)
            model, activities = fit_and_judge(inputs, request, workspace, subject)
        self.model_ = replace(model, provenance=model.provenance | {"notes": notes})
        return activities

    def fit(
        self,
        X: Data,
        y: object = None,
        *,
        batch: Any = None,
        samples: Sheet | None = None,
        subject: str | None = None,
        where: Names = None,
        exclude: Names = None,
    ) -> PLIER:
        """X may also be a summary, or a list of tables, files and summaries.

        `batch` standardises within batches: a column of the sheet, a Series indexed by sample, or a list. The sheet is
        `samples`, with AnnData's obs. It also gives the flags their batches, and stability its `subject` column.
        `where` and `exclude` choose samples.
        """
        self._fit(X, batch, samples, subject, where=where, exclude=exclude)
        return self

    def fit_transform(
        self,
        X: Data,
        y: object = None,
        *,
        batch: Any = None,
        samples: Sheet | None = None,
        subject: str | None = None,
        where: Names = None,
        exclude: Names = None,
    ) -> pd.DataFrame:
        activities = self._fit(X, batch, samples, subject, where=where, exclude=exclude)
        if activities is None:
            raise InputError(
                "a summary holds no samples to score. Call fit, and then transform on the expression."
            )
        return activities.frame()

    def transform(self, X: Data, *, reference: str = "training", batch: Any = None) -> pd.DataFrame:
        """Activities, samples × LVs, solved on the genes that X has.

        Genes are standardised by the training means and SDs, or with reference="study" by those of X, as data from
        another platform must be. Given `batch`, each batch uses its own. `unplait.project` has more choices.
        """
        require_choice("reference", reference, ("training", "study"))
        model = self._model
        own = batch is not None or reference == "study"
        require(
            own or model.reference,
            'this model has no training means, being imported or trained in batches. Pass batch= or reference="study".',
        )
        with self._working() as workspace:
            study = load_for(model, X, None, self._reading(), workspace)
            if not own and (complaint := training_reference(model).other_platform(study)):
                raise InputError(f'{complaint} For the first, pass reference="study".')
            batches = None if batch is None else sample_labels(batch, study.sheet)
            return project_study(
                model, study, None if own else model.reference, batches, workspace
            ).activities

    def inverse_transform(self, activities: pd.DataFrame, *, standardised: bool = False) -> pd.DataFrame:
        """The data as the model reconstructs them: on the training scale (log), or as z-scores if standardised."""
        model = self._model
        if not isinstance(activities, pd.DataFrame):
            activities = pd.DataFrame(activities, columns=model.lvs)
        require(
            activities.columns.isin(model.lvs).all(),
            "the columns must be this model's LVs, as transform returns them.",
        )
        scores = activities @ model.loadings[activities.columns].T
        if standardised:
            return scores
        require(
            model.reference,
            "this model has no training means, being imported or trained in batches. Pass standardised=True.",
        )
        return scores * training_reference(model).sds + training_reference(model).means

    def top_genes(self, number: int = 50, *, markers: bool = False) -> pd.DataFrame:
        """Each LV's genes by loading. Markers load on it above any other LV, and are ranked by that margin."""
        return self._model.top_genes(number, markers=markers)

    def gene_sets(self, number: int = 50, *, markers: bool = False) -> GeneSets:
        """The same genes as `top_genes`, as a set for each LV."""
        return self._model.gene_sets(number, markers=markers)

    def write_gmt(self, path: str | Path, number: int = 50, *, markers: bool = False) -> None:
        write_gmt(self.gene_sets(number, markers=markers), path, self._model.names.to_dict())

    def save(self, path: str | Path) -> None:
        """Write the model as an h5ad file."""
        save_model(self._model, path)

    @classmethod
    def load(cls, path: str | Path) -> PLIER:
        """Read a model.h5ad or its folder, R PLIER's RDS, MousiPLIER's tables, or a published model by name."""
        return cls.from_model(open_model(path))

    @classmethod
    def from_model(cls, model: Model) -> PLIER:
        settings = dict(model.provenance.get("settings", {}))
        seed = settings.pop("seed", 0)
        as_written = model.keep_ids and "imported_from" not in model.provenance
        estimator = cls(
            {name: genes for name, genes in model.prior.to_sets().items() if genes} or None,
            len(model.lvs),
            random_state=seed,
            keep_ids=as_written,
            **settings,
        )
        estimator.model_ = model
        return estimator

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        return self._model.lvs.to_numpy(object)

    def set_output(self, *, transform: str | None = None) -> PLIER:
        """The output is always a pandas DataFrame. This lets a Pipeline ask for one."""
        require_choice("transform", transform, (None, "default", "pandas"))
        return self

    @property
    def _model(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    @property
    def loadings_(self) -> pd.DataFrame:
        return self._model.loadings

    @property
    def components_(self) -> pd.DataFrame:
        """The loadings as LVs × genes, as scikit-learn's decompositions give them."""
        return self._model.loadings.T

    @property
    def weights_(self) -> pd.DataFrame:
        return self._model.weights

    @property
    def associations_(self) -> pd.DataFrame:
        return self._model.associations

    @property
    def latent_variables_(self) -> pd.DataFrame:
        return self._model.table()

    @property
    def n_components_(self) -> int:
        return len(self._model.lvs)

    @property
    def n_iter_(self) -> int:
        return len(self._model.changes)
