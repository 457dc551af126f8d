"""The options of a comparison."""

from dataclasses import dataclass

from unplait.errors import require, require_choice


@dataclass(frozen=True)
class Question:
    design: str
    """Columns of the sample sheet, as a formula: "~ group", "~ group + age", "~ group * time"."""
    subject: str | None = None
    """The column that says which samples come from the same person. By default one that the sheet and the values show; "none" for no such column."""
    reference: list[str] | None = None
    """A column's reference level, as COLUMN=VALUE. By default the control, or else the first in order."""
    contrast: list[str] | None = None
    """A contrast of your own, such as "tb - (control + latent) / 2". Repeat it for more. By default all pairs."""
    test: str = "moderated"
    """moderated (as limma), wilcoxon (also signed-rank, and Kruskal-Wallis with Dunn's test), pearson or spearman."""
    trend: bool = False
    """Let the prior variance depend on a feature's mean."""
    baseline: str | None = None
    """Test changes from each subject's baseline, given as COLUMN=VALUE."""
    strata: list[str] | None = None
    """A column whose values are each analysed apart. With several, each combination is."""
    batch: str | None = None
    """The column of batches to adjust for. By default one plainly called a batch, or that the values were corrected for; "none" for no adjustment."""

    def __post_init__(self) -> None:
        require_choice("test", self.test, ("moderated", "wilcoxon", "pearson", "spearman"))
        require(
            self.test == "moderated" or not (self.contrast or self.trend),
            "--contrast and --trend are for the moderated test.",
        )
