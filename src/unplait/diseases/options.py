"""The options of an analysis across diseases."""

from dataclasses import dataclass
from pathlib import Path

from unplait.errors import require


@dataclass(frozen=True)
class Survey:
    label: str = "group"
    """The column of each sample sheet that names the disease."""
    control: list[str] | None = None
    """The label of controls. By default the one called control, healthy or the like."""
    covariates: list[str] | None = None
    """Columns to adjust for, in the studies that have them: age,sex. By default age, sex and race; or say none."""
    subject: str | None = None
    """The column that says which samples come from the same person. By default subject, patient or the like."""
    batch: str | None = None
    """The column of batches to adjust for within each study, or none. By default one plainly called a batch."""
    top: int = 100
    """A gene is informative if it is among this many best of some data set."""
    fdr: float = 0.1
    """Below this, a gene differs in a data set."""
    min_correlation: float = 0.3
    """Every two data sets of the tight cluster correlate at least this well."""
    cluster: list[str] | None = None
    """Data sets, studies or diseases to take as the cluster instead, or all."""
    common_fdr: float = 0.05
    """The FDR of the common genes, which differ in more than half of the cluster at least."""
    signature: Path | None = None
    """A signature matrix to deconvolve with. Blood needs none."""
    signature_scale: str | None = None
    """linear or log, if the signature's scale is misjudged."""
    markers: list[str] | None = None
    """Marker genes to deconvolve with: a file of gene sets, or a built-in collection."""
    method: list[str] | None = None
    """A method of deconvolve, such as dsa or svr. Repeat it for a heat map by each; csSAM uses the first."""
    genes: list[Path] | None = None
    """Your own signature, to see how much of it is the common response: a list, genes with fold changes, or gene sets."""
    cells: Path | None = None
    """Expression of sorted cells, to show the common genes in. By default the fractions stand in for them."""
    cell_samples: Path | None = None
    """The sample sheet of those cells."""
    cell_type: str | None = None
    """Its column of cell types. By default each sample is a type."""
    permutations: int = 100
    """For csSAM and SAM. 0 leaves them out."""
    seed: int = 0

    def __post_init__(self) -> None:
        require(self.top >= 1, f"--top cannot be {self.top}. Give 1 or more.")
        for name, value in (("--fdr", self.fdr), ("--common-fdr", self.common_fdr)):
            require(0 < value <= 1, f"{name} lies between 0 and 1, and cannot be {value}.")
        require(
            -1 <= self.min_correlation <= 1,
            f"--min-correlation cannot be {self.min_correlation}. Give -1 to 1.",
        )
        require(
            self.permutations == 0 or 20 <= self.permutations <= 10_000,
            "--permutations is 0, or from 20 to 10,000.",
        )
        require(
            self.cells is not None or (self.cell_type is None and self.cell_samples is None),
            "--cell-type and --cell-samples describe --cells. Give that too.",
        )
        require(
            self.cell_samples is None or self.cell_type,
            "say which column of --cell-samples has the cell types, with --cell-type.",
        )
        require(
            "scores" not in map(str.lower, self.method or []),
            "the method scores gives no fractions. Choose another.",
        )
        require(self.seed >= 0, "--seed cannot be negative.")
