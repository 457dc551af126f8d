"""The settings of a fit, as the command line and the estimator both offer them."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from unplait.errors import require, require_choice

K_RULES = ("noise", "elbow", "multiplier", "permutation")
# What each method takes for a setting that was not given.
_BY_METHOD: dict[str, dict[str, Any]] = {
    "sparse": {"k_rule": "noise", "tol": 2.5e-5},  # its steps are up to 5 times as long
    "plier": {"k_rule": "elbow", "tol": 1e-6, "annotated_share": 0.7, "alpha": 0.9},
}
_ONLY_IN_PLIER = ("lambda3", "annotated_share", "alpha")
FEWEST_REFITS = 20


@dataclass(frozen=True)
class Settings:
    method: str | None = None
    """sparse, the default, or plier, the procedure of the R package. An option that only plier has chooses plier."""
    k_rule: str | None = None
    """How the number of LVs is chosen when not given: noise (the default), elbow (plier's), multiplier or permutation."""
    stability: bool = False
    """Refit on halves of the samples, and give each LV a stability from 0 to 1."""
    consensus: bool = False
    """Average each LV's loadings over those refits. Implies stability."""
    refits: int = FEWEST_REFITS
    """The number of those refits."""
    holdout: float = 0.2
    """The share of genes whose gene sets are hidden for each test of the associations. With 0, no LV is named."""
    lambda1: float | None = None
    """The pull of the loadings towards the gene sets. By default a third of the k-th singular value; in plier, half."""
    lambda2: float | None = None
    """The ridge penalty on the activities. The k-th singular value by default."""
    lambda3: float | None = None
    """plier only: the penalty that keeps the gene sets few. Tuned to the annotated share by default."""
    annotated_share: float | None = None
    """plier only: the share of LVs that should use a gene set. 0.7 by default."""
    alpha: float | None = None
    """plier only: the lasso's part of the penalty on gene sets, 0.9 by default. The rest is ridge."""
    candidates: int = 10
    """How many gene sets each LV puts forward."""
    own_candidates: bool = False
    """Keep each LV to its own candidates, and do not pool those of all LVs."""
    min_set_size: int = 10
    """Drop the gene sets with fewer measured genes."""
    all_genes: bool = False
    """Keep the genes that are in no gene set."""
    unlogged: bool = False
    """Fit on the linear scale, as the published models were, and not on logs."""
    random_start: bool = False
    """Start from random loadings, and not from the principal components."""
    tol: float | None = None
    """Stop when the activities' relative squared change is below this. By default 2.5e-5; in plier, 1e-6."""
    max_iter: int = 350
    """The most iterations."""
    seed: int = 0
    """Decides the hidden genes, and anything else that is random."""

    def __post_init__(self) -> None:
        if self.method is not None:
            require_choice("method", self.method, tuple(_BY_METHOD))
        if self.k_rule is not None:
            require_choice("k_rule", self.k_rule, K_RULES)
        require(
            self.method != "sparse" or not self.plier_options,
            f"only method plier has {' and '.join(self.plier_options)}. Leave that out, or choose plier.",
        )
        require(0 <= self.holdout <= 0.5, f"holdout must be from 0 to 0.5, not {self.holdout}.")
        for name in ("lambda1", "lambda2", "lambda3"):
            value = getattr(self, name)
            require(value is None or 0 < value < float("inf"), f"{name} must be above 0, not {value}.")
        for name in ("annotated_share", "alpha"):
            value = getattr(self, name)
            require(value is None or 0 <= value <= 1, f"{name} must be from 0 to 1, not {value}.")
        whole = {"candidates": 1, "min_set_size": 1, "max_iter": 1, "seed": 0, "refits": FEWEST_REFITS}
        for name, least in whole.items():
            value = getattr(self, name)
            require(
                isinstance(value, Integral) and int(value) >= least,
                f"{name} must be a whole number from {least} up, not {value}.",
            )
        require(self.tol is None or self.tol >= 0, f"tol must be 0 or more, not {self.tol}.")

    @property
    def plier_options(self) -> list[str]:
        return [name for name in _ONLY_IN_PLIER if getattr(self, name) is not None]

    def resolved(self) -> Settings:
        """With the method, and all that follows from it, filled in. The solver takes these."""
        method = self.method or ("plier" if self.plier_options else "sparse")
        unset = {name: value for name, value in _BY_METHOD[method].items() if getattr(self, name) is None}
        return replace(self, method=method, stability=self.stability or self.consensus, **unset)
