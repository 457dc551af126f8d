"""The sections of the enrichment reports."""

from typing import TYPE_CHECKING, Any

from unplait.enrichment.background import SIGNIFICANT_FDR
from unplait.plot import enrichment as plot
from unplait.plot.style import short

if TYPE_CHECKING:
    from unplait.enrichment.overrepresentation import Enrichment
    from unplait.enrichment.ranked import GSEA

_ON_SAMPLES = (
    "Each p is from a test of the set's mean z-score in the samples, with the comparison's design, which allows for "
    "correlation between genes."
)


def over_representation_sections(result: Enrichment) -> list[dict[str, Any]]:
    table, lists = result.table, result.lists
    named = lists.index[lists["name"] != ""]
    test = (
        f"A list has the genes with an FDR below 0.05. {_ON_SAMPLES} So a set can differ when none of its genes does alone."
        if result.on_samples
        else f"Each p is Fisher's exact one-sided test against a background of {result.background:,} genes, and the FDR is "
        "within a list. The test takes genes as independent, so for co-expressed genes it describes more than it proves."
    )
    sections: list[dict[str, Any]] = [
        {
            "heading": "The lists",
            "text": f"A list is named after its best gene set, if that has an FDR below 0.05. {test}",
            "table": lists,
        }
    ]
    if table.empty:
        return sections
    drawn = (named if len(named) else lists.index)[:12]
    sections.append(
        {
            "heading": "The best gene sets" + (f" of {len(drawn)} lists" if len(drawn) < len(lists) else ""),
            "text": "Beside each name: how many of the set's measured genes are in the list. The dotted line is an FDR of 0.05.",
            "figure": plot.top_sets(table, max(3, 20 // len(drawn)), drawn),
        }
    )
    if len(named) > 1:
        sections.append(
            {
                "heading": "The lists side by side",
                "text": "A blank cell is not significant.",
                "figure": plot.across_lists(table),
            }
        )
    best = table.groupby("list", sort=False).head(max(1, min(100, 500 // len(lists))))
    best = best.assign(genes=best["genes"].map(lambda genes: short(genes, 160)))
    sections.append(
        {
            "heading": "Each list's best tests",
            "text": "enrichment.tsv has the rest, and all the genes.",
            "table": best.drop(columns=["list_size", "expected"]),
        }
    )
    return sections


def gsea_sections(result: GSEA) -> list[dict[str, Any]]:
    table = result.table
    sides = [table[table["enriched_in"] == end] for end in result.ends]
    found = [side.index[side["fdr"] < SIGNIFICANT_FDR][:3] for side in sides]
    drawn = list(dict.fromkeys([*found[0], *found[1], *table.index[:6]]))[:6]
    null = {
        "samples": "The p-values come from shuffling the samples' labels, which allows for correlation between genes.",
        "genes": "The p-values come from random sets of genes. That ignores correlation between genes, so they are too "
        "small for co-expressed sets such as gates. Where you have the samples, give them with --by.",
        "": _ON_SAMPLES,
    }[result.permuted]
    shown = table.head(500)
    return [
        {
            "heading": "Running scores",
            "text": "Going down the ranking, the score rises at each gene of the set (the black marks) and falls elsewhere. "
            f"Its furthest point from zero is the ES, and the NES is that against chance. {null}",
            "figure": plot.running_scores(result, drawn),
        },
        {
            "heading": "The gene sets" if len(shown) == len(table) else "The best 500 gene sets",
            "text": "The leading edge is the set's genes up to the peak. gsea.tsv has every set, and all the genes.",
            "table": shown.assign(
                leading_edge=shown["leading_edge"].map(lambda genes: short(genes, 160))
            ).rename(columns={"es": "ES", "nes": "NES"}),
        },
    ]
