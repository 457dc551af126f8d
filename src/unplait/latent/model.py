"""A fitted model, and the tables that describe it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unplait.core.reference import Reference
from unplait.errors import listing, require
from unplait.genes.sets import GeneSets, Membership
from unplait.io.features import qualified_names

NAMING_FDR = 0.05
# LVs of noise stay below this.
STABLE_FROM = 0.2
ASSOCIATION_COLUMNS = ["lv", "gene_set", "weight", "auc", "p", "fdr", "genes_tested"]


def lv_keys(k: int) -> pd.Index:
    return pd.Index([f"LV{number}" for number in range(1, k + 1)], dtype=object)


@dataclass(frozen=True)
class Model:
    loadings: pd.DataFrame  # Z: genes × LVs
    weights: pd.DataFrame  # U: gene sets × LVs
    prior: Membership  # with the hidden genes
    hidden: np.ndarray  # for each gene, whether the fit was blind to its sets to the end
    associations: pd.DataFrame
    lambda1: float
    lambda2: float
    lambda3: float  # NaN if no gene set was ever fitted
    species: str
    keep_ids: bool
    scale: str  # what it was trained on: log, z or linear
    reference: Reference | None  # the training means and SDs, which a model trained in batches lacks
    variance: np.ndarray  # the share of the training variance in each LV
    singular_values: np.ndarray
    changes: np.ndarray  # the solver's relative change at each iteration
    provenance: dict[str, Any]
    stability: np.ndarray | None = None  # of each LV, if there were refits
    flags: np.ndarray | None = (
        None  # for each LV, what technical thing it follows; None if there were no samples
    )

    @property
    def lvs(self) -> pd.Index:
        return self.loadings.columns

    @classmethod
    def bare(cls, loadings: pd.DataFrame, lambda2: float, species: str, keep_ids: bool, scale: str) -> Model:
        """All that a projection needs, with no gene sets."""
        sets, nothing = pd.Index([], dtype=object, name="gene_set"), np.empty(0)
        return cls(
            loadings=loadings,
            weights=pd.DataFrame(index=sets, columns=loadings.columns, dtype=float),
            prior=Membership(loadings.index, sets, sparse.csc_array((len(loadings), 0), dtype=bool)),
            hidden=np.zeros(len(loadings), bool),
            associations=pd.DataFrame(dict.fromkeys(ASSOCIATION_COLUMNS, nothing)).astype(
                {"lv": object, "gene_set": object}
            ),
            lambda1=np.nan,
            lambda2=lambda2,
            lambda3=np.nan,
            species=species,
            keep_ids=keep_ids,
            scale=scale,
            reference=None,
            variance=np.full(loadings.shape[1], np.nan),
            singular_values=nothing,
            changes=nothing,
            provenance={},
        )

    @property
    def projected_scale(self) -> str:
        return str(self.provenance.get("project_on", self.scale))

    @property
    def genes(self) -> pd.Index:
        return self.loadings.index

    def key(self, lv: str | int) -> str:
        """'LV7', from 7 or 'lv7'."""
        key = "LV" + str(lv).upper().removeprefix("LV")
        require(key in self.lvs, f"the model has no {lv}. Its LVs are {listing(self.lvs, 3)}.")
        return key

    @cached_property
    def best_associations(self) -> pd.DataFrame:
        """For each named LV, the confirmed gene set with the best support.

        Support is the AUC less about two standard errors, so that two lucky genes do not outrank twenty good ones.
        """
        confirmed = self.associations[self.associations["fdr"] < NAMING_FDR]
        confirmed = confirmed.assign(
            support=confirmed["auc"] - 0.5 / np.sqrt(np.maximum(confirmed["genes_tested"], 1))
        )
        return (
            confirmed.sort_values("support", ascending=False, kind="stable")
            .drop_duplicates("lv")
            .set_index("lv")
        )

    @property
    def names(self) -> pd.Series:
        """Each LV's name, or '' where no association has an FDR below 0.05."""
        return self.best_associations["gene_set"].astype(object).reindex(self.lvs, fill_value="")

    @property
    def matches(self) -> pd.Series:
        support = self.best_associations["support"].reindex(self.lvs)
        return pd.Series(
            np.select([support >= 0.75, support >= 0.65, support.notna()], ["strong", "fair", "weak"], ""),
            self.lvs,
            object,
        )

    @property
    def labels(self) -> pd.Series:
        return qualified_names(self.names, self.matches)

    @property
    def best_first(self) -> pd.Index:
        """The named LVs by support, and then the others by variance."""
        named = self.best_associations.index
        return named.append(
            self.lvs[np.argsort(-self.variance, kind="stable")].difference(named, sort=False)
        ).rename("lv")

    @cached_property
    def fingerprint(self) -> str:
        """Tells models apart, since LV7 of one has nothing to do with LV7 of another."""
        return hashlib.sha256(np.ascontiguousarray(self.loadings.to_numpy()).tobytes()).hexdigest()[:16]

    @cached_property
    def descriptions(self) -> dict[str, dict[str, str]]:
        """What travels with the activities, so that a comparison can say what each LV is."""
        return {
            "name": self.labels.to_dict(),
            "top_genes": {lv: ", ".join(genes) for lv, genes in self.gene_sets(10).items()},
        }

    @property
    def trust(self) -> dict[str, np.ndarray]:
        """The stabilities and the flags, where the model has them."""
        return {
            name: values for name in ("stability", "flags") if (values := getattr(self, name)) is not None
        }

    def table(self) -> pd.DataFrame:
        """One row for each LV."""
        best = self.best_associations.reindex(self.lvs)
        columns = {
            "name": self.names,
            "match": self.matches,
            **{column: best[column] for column in ("auc", "p", "fdr")},
            "variance": self.variance,
            "gene_sets": (self.weights > 0).sum(),
            "top_genes": self.descriptions["top_genes"],
            **self.trust,
        }
        return pd.DataFrame(columns, index=self.lvs).rename_axis("lv")

    def in_prior(self, lv: str) -> np.ndarray:
        """For each gene, whether a set that this LV uses holds it."""
        held = np.zeros(len(self.genes), bool)
        for gene_set in np.flatnonzero(self.weights[lv].to_numpy() > 0):
            held[self.prior.members(gene_set)] = True
        return held

    def _ranked(self, number: int, markers: bool) -> dict[str, np.ndarray]:
        require(number >= 1, f"the number of genes must be 1 or more, not {number}.")
        scores = self.loadings.to_numpy()
        if markers and scores.shape[1] > 1:
            runner_up = np.partition(scores, -2, axis=1)[:, -2:-1]
            scores = scores - runner_up
        ranked = {}
        for lv, column in zip(self.lvs, np.ascontiguousarray(scores.T), strict=True):
            least = np.partition(column, -number)[-number] if number < len(column) else 0
            positive = np.flatnonzero((column > 0) & (column >= least))
            ranked[lv] = positive[np.argsort(-column[positive], kind="stable")[:number]]
        return ranked

    def top_genes(self, number: int = 50, *, markers: bool = False) -> pd.DataFrame:
        """Each LV's genes by loading. Markers load on it above any other LV, and are ranked by that margin."""
        tables = [
            pd.DataFrame(
                {
                    "lv": lv,
                    "rank": np.arange(1, len(rows) + 1),
                    "gene": self.genes[rows],
                    "loading": self.loadings[lv].to_numpy()[rows],
                    "in_prior": self.in_prior(lv)[rows],
                    "hidden": self.hidden[rows],
                }
            )
            for lv, rows in self._ranked(number, markers).items()
        ]
        return pd.concat(tables, ignore_index=True)

    def gene_sets(self, number: int = 50, *, markers: bool = False) -> GeneSets:
        """The same genes as top_genes, as a set for each LV."""
        return {lv: list(self.genes[rows]) for lv, rows in self._ranked(number, markers).items()}


def model_of(fitted: Any) -> Model:
    """The model of a fitted PLIER, or the model itself."""
    model = getattr(fitted, "model_", fitted)
    require(isinstance(model, Model), "expected a fitted PLIER. Call fit() first, or PLIER.load().")
    return model
