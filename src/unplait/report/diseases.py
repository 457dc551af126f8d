"""What the report of diseases shows."""

from typing import Any

from unplait.diseases.analysis import AcrossDiseases
from unplait.diseases.options import Survey
from unplait.plot import diseases as draw

Section = dict[str, Any]


def sections(result: AcrossDiseases, options: Survey) -> list[Section]:
    shared = not result.datasets["cohort"].is_unique
    return [
        {
            "heading": "Which diseases look alike",
            "text": f"Left: log2 fold changes of the {len(result.informative):,} informative genes, grey where not measured. Right: "
            "Spearman's correlation of those profiles, clustered by complete linkage. The cluster's names are orange."
            + " A dot marks two data sets that share samples or people, which correlate for that reason too."
            * shared,
            "figure": draw.profiles(result),
            "table": result.datasets.replace({"in_cluster": {True: "yes", False: ""}}),
        },
        *_common(result, options),
        *_cells(result, options),
        *_confounders(result),
    ]


def _common(result: AcrossDiseases, options: Survey) -> list[Section]:
    if not len(result.cluster):
        return []
    common = result.genes[result.genes["common"] != ""]
    found: list[Section] = [
        {
            "heading": "The common response",
            "text": f"How many genes move one way (FDR < {options.fdr:g}) in at least so many of the cluster's {len(result.cluster)} data sets, "
            f"and how many would if each data set's genes were shuffled. A gene is common if it moves in more than half, at an FDR below {options.common_fdr:g}."
            + " None does: more studies, or larger ones, are needed."
            * common.empty,
            "figure": draw.sharing(result),
        }
        | ({"table": common} if len(common) else {})
    ]
    if len(result.signatures):
        text = (
            "The common share is the part of a signature that says only that someone is ill. The rest is in gene_sets.gmt; it is "
            "specific only as far as these studies can tell. A signature that came from one of them is bound to overlap."
        )
        found.append({"heading": "Your signature", "text": text, "table": result.signatures})
    if result.cell_sources.notna().any(axis=None):
        text = (
            "Each common gene's expression in the sorted cells, as z-scores across the cell types."
            if result.from_sorted_cells
            else "Each common gene's correlation with each cell type's fraction, among controls only. A gene follows the cells that "
            "express it, but fractions also follow one another, so this is indirect. --cells shows expression in sorted cells instead."
        )
        found.append(
            {
                "heading": "Which cells the common genes come from",
                "text": text,
                "figure": draw.cell_sources(result),
            }
        )
    return found


def _cells(result: AcrossDiseases, options: Survey) -> list[Section]:
    found: list[Section] = []
    if len(result.cell_changes):
        text = "The t statistic of each fraction, cases against controls, with the same covariates. A dot marks p < 0.05, and grey what could not be tested."
        found.append({"heading": "How the cells change", "text": text, "figure": draw.cell_changes(result)})
    if len(result.within_cells):
        text = (
            f"Genes at FDR < {options.fdr:g}: in the whole sample by SAM, and within each cell type by csSAM. Fewer within cells suggests "
            "a change of composition, but csSAM also has far less power, above all in small studies, where cell types are merged."
        )
        found.append({"heading": "Changes within cells", "text": text, "figure": draw.within_cells(result)})
    if result.cell_similarity:
        text = (
            "The same correlations, of csSAM's statistics, each clustered anew. If the cluster falls apart, changes within cells do "
            "not hold it together, or are too noisy to show it. The table has the mean over its independent pairs."
        )
        section = {
            "heading": "Likeness within cell types",
            "text": text,
            "figure": draw.cell_similarity(result),
        }
        found.append(section | ({"table": result.cohesion.to_frame()} if len(result.cluster) else {}))
    return found


def _confounders(result: AcrossDiseases) -> list[Section]:
    heading = "What the cluster goes with"
    if result.cluster_tests.empty:
        text = "Nothing could be tested. That needs data sets inside and outside the cluster, and columns such as platform and kind in the table of studies."
        return [{"heading": heading, "text": text}]
    text = (
        "Inside and outside are counts, or for a number, medians. Data sets that share people count once. With few studies these "
        "tests miss all but the strongest links, so a large p does not rule one out."
    )
    return [{"heading": heading, "text": text, "table": result.cluster_tests}]
