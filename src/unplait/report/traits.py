"""What the reports of qtl and remove show."""

from typing import TYPE_CHECKING, Any

from unplait.plot import traits as draw

if TYPE_CHECKING:
    from unplait.traits.adjustment import Adjustment
    from unplait.traits.association import Associations
    from unplait.traits.removal import Removal


def qtl_sections(result: Associations) -> list[dict[str, Any]]:
    traits = result.traits
    found = list(traits.index[traits["fdr"] < 0.05][:4])
    shown = [
        "name",
        "variant",
        "chrom",
        "pos",
        "allele",
        "effect",
        "p",
        "bonferroni",
        "fdr",
        "significant",
        "inflation",
        "heritability",
        "genomic_control",
    ]
    sections: list[dict[str, Any]] = [
        {
            "heading": "All traits along the genome",
            "text": "Each point is one of the best tests. The dashed line is Bonferroni's threshold for one trait, which one trait "
            "in twenty passes by chance. The solid line allows for all the traits too. Orange points are past the first, for traits with an FDR below 0.05.",
            "figure": draw.manhattan(result),
        },
        {
            "heading": "Each trait's best variant",
            "text": "Bonferroni corrects for the variants, and the FDR then for the traits. Significant counts the variants past "
            "the dashed line. Inflation is near 1 unless ancestry, relatives or batches confound the tests.",
            "table": traits.filter(shown).replace("", None).dropna(axis=1, how="all"),
        },
    ]
    if found:
        sections += [
            {
                "heading": "The strongest findings",
                "text": "Each point is a person, before adjustment for covariates. A missing call is drawn at the mean dosage.",
                "figure": draw.by_genotype(result, found),
            },
            {"heading": "Those traits along the genome", "figure": draw.manhattan(result, found)},
        ]
    return [
        *sections,
        _adjustment_section(result.adjustment),
        {
            "heading": "Observed and expected p-values",
            "text": f"All {result.tests:,} tests. Sound ones follow the line, and true findings leave it only at the right.",
            "figure": draw.quantiles(result),
        },
    ]


def _adjustment_section(adjustment: Adjustment) -> dict[str, Any]:
    section: dict[str, Any] = {"heading": "Ancestry and relatives", "text": adjustment.summary}
    if adjustment.ancestry.size:
        section["figure"] = draw.ancestry(adjustment.ancestry)
    if len(adjustment.relatives):
        section["table"] = adjustment.relatives.nlargest(100, "relatedness").set_index("person")
    return section


def removal_sections(result: Removal) -> list[dict[str, Any]]:
    return [
        {
            "heading": "What the genes lost",
            "figure": draw.variance_removed(result.genes),
            "table": result.genes.nlargest(100).to_frame(),
        },
        {
            "heading": "What the LVs lost",
            "text": "An LV that is correlated with one removed loses what they share, unless --keep names it.",
            "table": result.lvs.sort_values("variance_removed", ascending=False),
        },
    ]
