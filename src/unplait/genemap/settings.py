"""The options of a gene map. What is left unset is chosen from the data."""

from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from unplait.errors import require, require_choice

SCALINGS = ("z", "linear", "paper")


@dataclass(frozen=True)
class Filters:
    min_expression: float | None = None
    """The level at which a gene counts as detected, in the input's units (CPM for counts). By default, above the table's floor."""
    min_samples: int | None = None
    """In how many samples, of every condition, a gene must be detected. By default a fifth; 0 turns this filter off."""
    min_cv: float | None = None
    """Keep genes whose coefficient of variation is this multiple of their decile's median. By default it keeps 1,500 to 4,000; 0 keeps all."""

    def __post_init__(self) -> None:
        require(isfinite(self.min_expression or 0), "--min-expression must be a number.")
        require((self.min_samples or 0) >= 0, "--min-samples cannot be negative.")
        require((self.min_cv or 0) >= 0, "--min-cv must be 0 or more.")


@dataclass(frozen=True)
class Embedding:
    scaling: str = "z"
    """What is mapped: z (log ratios to the gene's mean, over their SD), linear (linear values over their mean), or paper (values over their mean, with logs left as logs)."""
    perplexity: float | None = None
    """About how many neighbours each gene has. By default 50, or less for under 151 genes."""
    max_iter: int = 1000
    """The most steps of t-SNE. It stops sooner once its cost stops falling, or reaches 0.2."""
    start: Path | None = None
    """Starting positions: the start.tsv or map.tsv of an earlier map, or any table of gene, x and y."""
    seed: int = 0
    """For the starting positions."""

    def __post_init__(self) -> None:
        require_choice("--scaling", self.scaling, SCALINGS)
        require(self.perplexity is None or self.perplexity >= 2, "--perplexity must be 2 or more.")
        require(self.max_iter >= 100, "--max-iter must be 100 or more, or the map has no time to form.")
        require(self.seed >= 0, "--seed cannot be negative.")


@dataclass(frozen=True)
class Gating:
    gates: Path | None = None
    """Your own gates: a gates.json, a table of polygons (gate, x, y), or gene sets. By default gates are found automatically."""
    dbscan: bool = False
    """Gate with DBSCAN. --eps and --min-points imply it."""
    eps: float | None = None
    """DBSCAN's radius, in the map's units. By default, one that makes half of the points core points."""
    min_points: int | None = None
    """How many points DBSCAN needs within that radius. By default 10."""
    gate_on: str | None = None
    """On a paired map, gate this condition alone, and follow its genes through the others."""

    def __post_init__(self) -> None:
        require(
            self.gates is None or not self.by_dbscan, "give --gates or the options of DBSCAN, and not both."
        )

    @property
    def by_dbscan(self) -> bool:
        return self.dbscan or self.eps is not None or self.min_points is not None


@dataclass(frozen=True)
class Scope:
    subject: str | None = None
    """The column that says whose each sample is, or none. By default one called subject, patient or the like."""
    condition: str | None = None
    """For a paired map: the column of conditions or times. Each gene gets a point for each."""
    level: list[str] | None = None
    """A condition to map. Repeat it for each, in order. By default all, with the control or the earliest first."""
    genes: Path | None = None
    """Map only these genes: a list, or gene sets. They skip the CV filter, unless --min-cv is given."""
    gate: str | None = None
    """Map again the genes of this gate, by name or number. Give a map's folder in place of the expression."""
