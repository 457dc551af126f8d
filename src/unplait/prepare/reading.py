"""The options for reading and preparing expression."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from unplait.errors import require, require_choice
from unplait.genes import OTHER, SPECIES

SCALES = ("counts", "linear", "log", "z", "coverage", "log2", "ln", "log10", "ct")


@dataclass(frozen=True)
class Reading:
    """How to read expression. What is left unset is worked out from the data."""

    scale: str | None = None
    """What the values are: counts, linear (TPM, intensities), log (or log2, ln, log10), z, ct (qPCR), or coverage (recount3)."""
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
    zeros: str | None = None
    """What a zero means: missing (not measured) or real. By default missing where no small values lead down to it."""
    no_normalise: bool = False
    """Leave TPM, intensities or logs as they are, even where whole samples differ as by depth or loading."""
    where: list[str] | None = field(default=None, hash=False)
    """Use only the samples with COLUMN=VALUE, or COLUMN=A,B for several values. Repeat it for more conditions."""
    exclude: list[str] | None = field(default=None, hash=False)
    """A sample to leave out of every step. Repeat it for more."""

    def __post_init__(self) -> None:
        for name in ("where", "exclude"):
            given = getattr(self, name)
            several = [] if given is None else [given] if isinstance(given, str | int) else given
            object.__setattr__(self, name, list(map(str, several)) or None)
        object.__setattr__(self, "id_map", self.id_map and Path(self.id_map))
        require_choice("collapse", self.collapse, ("mean", "max"))
        for name, choices in (
            ("scale", SCALES),
            ("species", (*SPECIES, OTHER)),
            ("genes_in", ("rows", "columns")),
            ("zeros", ("missing", "real")),
        ):
            if getattr(self, name) is not None:
                require_choice(name, getattr(self, name), choices)

    @classmethod
    def among(cls, options: dict[str, Any]) -> tuple[Reading, dict[str, Any]]:
        """From a function's keywords; with the others."""
        own = {each.name for each in fields(cls)}
        rest = {name: value for name, value in options.items() if name not in own}
        return cls(**{name: options[name] for name in own & set(options)}), rest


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
    """The column of the sample sheet that tells the batches. By default each file is one; ComBat on one file takes the column plainly called a batch."""
    combat: bool = False
    """Remove batch effects with ComBat."""
    protect: list[str] | None = None
    """A column whose effect ComBat must keep, such as the disease. Repeat it for more. By default the groups, if the sheet plainly has them; none for no column."""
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
