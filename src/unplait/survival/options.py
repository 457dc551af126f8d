"""The options of a survival signature."""

from dataclasses import dataclass

from unplait.errors import require, require_choice

METHODS = ("auto", "stepwise", "penalised", "mean")
PERMUTATIONS = 199


@dataclass(frozen=True)
class Options:
    method: str = "auto"
    """stepwise (PRESTO's: a Cox model, dropping weak terms, and a refit), penalised (an elastic net), or mean (the plain mean of the genes). auto is stepwise for a list with at least 2 events a feature, and otherwise penalised."""
    covariates: list[str] | None = None
    """Clinical columns of the sample sheet, which are never dropped or penalised: age,stage. Write C(stage) for numbers that are groups."""
    drop_above: float = 0.1
    """For stepwise: drop the terms with a larger p. 1 keeps them all."""
    l1_ratio: float = 0.2
    """For penalised: 1 is the lasso, which keeps the fewest features. Less shares the weight among correlated ones."""
    folds: int = 5
    """The folds of the cross-validation."""
    subject: str | None = None
    """The column that says whose each sample is, to check that no patient has two. none skips the check."""
    seed: int = 0
    """The seed of the folds and the permutations."""

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)
        require(0 < self.drop_above <= 1, "--drop-above is a p-value: above 0, and at most 1.")
        require(0.01 <= self.l1_ratio <= 1, "--l1-ratio must be from 0.01 to 1.")
        require(3 <= self.folds <= 20, "the folds must number from 3 to 20.")
        require(self.seed >= 0, "the seed cannot be negative.")
