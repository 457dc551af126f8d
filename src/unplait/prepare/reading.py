"""The options for reading and preparing expression."""

from dataclasses import dataclass
from pathlib import Path

from unplait.errors import require, require_choice
from unplait.genes import OTHER, SPECIES

SCALES = ("counts", "linear", "log", "z", "coverage")


@dataclass(frozen=True)
class Reading:
    """How to read expression. What is left unset is worked out from the data."""

    scale: str | None = None
    """What the values are: counts, linear (TPM, intensities), log, z, or coverage (recount3)."""
    species: str | None = None
    """human, mouse or other."""
    keep_ids: bool = False
    """Match ids exactly as written, with no mapping of aliases, probes or orthologs."""
    id_map: Path | None = None
    """Genes for probe or transcript ids: a GTF file, a GEO platform table, or a table of two columns."""
    collapse: str = "mean"
    """How repeated genes merge: mean or max. Counts and transcripts are always summed."""
    genes_in: str | None = None
    """rows or columns, for a table whose ids do not show it."""
    layer: str | None = None
    """The AnnData layer or Bioconductor assay to read, in place of X or the first."""

    def __post_init__(self) -> None:
        require_choice("collapse", self.collapse, ("mean", "max"))
        for name, choices in (
            ("scale", SCALES),
            ("species", (*SPECIES, OTHER)),
            ("genes_in", ("rows", "columns")),
        ):
            if getattr(self, name) is not None:
                require_choice(name, getattr(self, name), choices)


@dataclass(frozen=True)
class Preparation:
    """What `prepare` does after reading, in this order."""

    drop_single_cell: bool = False
    """Leave out single-cell runs: those with over 70% zeros, and those that recount3 or ARCHS4 marks as such."""
    to: str = "log"
    """The scale to write: log, linear, or from counts also counts, cpm, tpm or rpkm."""
    gene_lengths: Path | None = None
    """For tpm and rpkm: a table of genes and their lengths in bases. By default the file's own, or the built-in ones."""
    genes_of: list[str] | None = None
    """Keep only the genes of these gene sets: a file or a built-in collection. Repeat it for more."""
    impute: bool = False
    """Fill missing values from the 10 nearest genes."""
    quantile: bool = False
    """Give all samples one distribution."""
    quantile_target: Path | None = None
    """An expression file whose distribution they get."""
    batch: str | None = None
    """The column of the sample sheet that tells the batches. By default each file is one."""
    combat: bool = False
    """Remove batch effects with ComBat."""
    protect: list[str] | None = None
    """A column whose effect ComBat must keep, such as the disease. Repeat it for more."""
    within_study: str | None = None
    """Scale each gene within each batch: z for z-scores, or unit for 0 to 1."""

    def __post_init__(self) -> None:
        require_choice("to", self.to, ("log", "linear", "counts", "cpm", "tpm", "rpkm"))
        if self.within_study is not None:
            require_choice("within_study", self.within_study, ("z", "unit"))
        require(self.combat or not self.protect, "--protect is for --combat.")
        require(self.to == "log" or not self.combat, "ComBat needs a log scale, so leave out --to.")
        require(
            self.combat or self.within_study or not self.batch, "--batch needs --combat or --within-study."
        )
