"""The options of a test against genotypes."""

from dataclasses import dataclass
from pathlib import Path

from unplait.errors import require, require_choice


@dataclass(frozen=True)
class Scan:
    covariates: list[str] | None = None
    """Columns of the sample sheet to adjust for, such as sex, age and batch: sex,age,C(batch)."""
    batch: str | None = None
    """The column of batches to adjust for, or none. By default one plainly called a batch."""
    subject: str | None = None
    """The column with each sample's id among the genotypes. Samples of one person are averaged."""
    transform: str = "rank"
    """rank turns each trait into normal scores, so that outliers make no false findings; none leaves it."""
    field: str | None = None
    """Of a VCF: DS or GT. By default DS where there is one, and otherwise GT."""
    positions: Path | None = None
    """A table of variant, chrom and pos, for genotypes that do not say where they lie."""
    min_maf: float = 0.01
    """Leave out variants whose minor allele is rarer in the samples analysed."""
    min_mac: float = 5
    """Leave out variants with fewer copies of the minor allele."""
    min_call_rate: float = 0.9
    """Leave out variants that are called in a smaller share of the samples."""
    keep_filtered: bool = False
    """Test the records of a VCF that fail its FILTER too."""
    top: int = 50_000
    """How many of the best tests to write. Each trait's best, and every significant one, are written anyway."""
    structure: str = "auto"
    """auto adjusts for the ancestry and the relatives that the genotypes show; none uses only the covariates."""
    structure_from: Path | None = None
    """Genome-wide genotypes of the same people to find those in, when the ones tested are few or of one region."""

    def __post_init__(self) -> None:
        require_choice("transform", self.transform, ("rank", "none"))
        require_choice("structure", self.structure, ("auto", "none"))
        require(
            self.structure == "auto" or self.structure_from is None,
            "--structure none leaves no use for --structure-from. Give only one.",
        )
        if self.field is not None:
            require_choice("field", self.field, ("DS", "GT"))
        require(0 <= self.min_maf <= 0.5, f"--min-maf is a share from 0 to 0.5, and not {self.min_maf}.")
        require(
            0 <= self.min_call_rate <= 1,
            f"--min-call-rate is a share from 0 to 1, and not {self.min_call_rate}.",
        )
        require(self.min_mac >= 0, f"--min-mac cannot be {self.min_mac}. Give 0 or more.")
        require(self.top >= 1, f"--top cannot be {self.top}. Give 1 or more.")
