"""The pages of deconvolve, signature, residuals and cssam."""

from typing import Any

import pandas as pd

from unplait.cells.api import Deconvolution
from unplait.cells.building import Signature
from unplait.cells.within import WHOLE, CellDifferences, Residuals
from unplait.errors import count, listing
from unplait.plot import cells
from unplait.plot.features import activities
from unplait.prepare.annotations import telling_views

_MOST_SAMPLES_DRAWN, _MOST_VIEWS, _TOP_GENES = 2000, 2, 200
_METHODS = {
    "blood": "The levels of built-in markers (model-labelled from textbook knowledge), with each marker weighted by how "
    "well it follows the others of its cell type. Changes between samples are more reliable than absolute sizes, which "
    "lean on textbook blood. Platelets and erythroid cells are in nominal units, and not counts.",
    "weighted markers": "The levels of your markers, each weighted by how well it follows the others of its cell type. "
    "Changes between samples are more reliable than absolute sizes.",
    "dsa": "DSA: the mean of each cell type's markers, scaled so that each sample's sum is near 1. Changes between "
    "samples are more reliable than absolute sizes.",
    "scores": "The mean log2 level of each cell type's markers, as in MCP-counter. These are scores, and not fractions: "
    "compare one between samples, and never with another cell type's.",
    "weighted": "Non-negative least squares on the signature, with genes weighted by their expected noise, and similar cell types sharing what the data cannot divide.",
    "nnls": "Non-negative least squares on the signature.",
    "svr": "ν-support-vector regression on the signature, as in CIBERSORT.",
}
_MARKER_FIT = (
    "RMSE is how far a sample's markers lie from the level of their cell type, in log2. A sample far above the rest has "
    "markers that disagree, as after activation or degradation."
)
_SIGNATURE_FIT = (
    "RMSE and correlation compare a sample with the blend of the signature that was fitted to it, both standardised. "
    "The p-value is against mixtures drawn at random from all the samples' values, so it alone depends on the others."
)


def deconvolution_content(result: Deconvolution, sheet: pd.DataFrame, by: list[str] | None) -> dict[str, Any]:
    learned, table = result.deconvolver, result.table
    method = (
        "weighted markers" if learned.method == "weighted" and not learned.from_signature else learned.method
    )
    summary = table.quantile([0, 0.5, 1]).set_axis(["lowest", "median", "highest"]).T.rename_axis("cell_type")
    if not learned.from_signature:
        summary["markers"] = learned.table["markers"].value_counts()
    first: dict[str, Any] = {
        "heading": result.kind.capitalize(),
        "text": f"{_METHODS[method]} {result.dependence}",
        "table": summary,
    }
    sections = [first]
    if result.kind == "fractions":
        first["figure"] = cells.fractions(table)
    drawn = table.iloc[:: -(-len(table) // _MOST_SAMPLES_DRAWN)]
    for view in telling_views(drawn, sheet.loc[drawn.index], by)[: len(by) if by else _MOST_VIEWS]:
        shown = list(view.explained.index[:4])
        figure = activities(
            drawn, sheet.loc[drawn.index], view.column, shown, lines=view.lines, label=result.kind[:-1]
        )
        text = "The cell types that follow it most. This describes and does not test: unplait compare gives p-values."
        sections.append({"heading": f"By {view.column}", "text": text, "figure": figure})
    if result.kind == "fractions":
        fit: dict[str, Any] = {"heading": "How well each sample was fitted"}
        if len(table) == 1 and not (learned.from_signature or learned.is_reference):
            fit["text"] = (
                "With one sample, markers cannot be checked against one another, so the fit says nothing."
            )
        else:
            fit["text"] = _SIGNATURE_FIT if learned.from_signature else _MARKER_FIT
            fit |= {"figure": cells.fit(result.fit), "table": result.fit.sort_values("rmse", ascending=False)}
        sections.append(fit)
    sections.append({"heading": "Each sample", "table": table})
    return {
        "subtitle": f"{count(len(table), 'sample')}, {count(table.shape[1], 'cell type')}",
        "sections": sections,
    }


def signature_content(built: Signature) -> dict[str, Any]:
    markers = [built.markers.get(name, []) for name in built.signature.index]
    table = pd.DataFrame(
        {
            "profiles": built.sizes,
            "markers": list(map(len, markers)),
            "genes": [listing(own, 10) for own in markers],
        }
    )
    text = (
        f"The condition number is {built.condition:.3g}. The lower it is, the better the cell types are told apart. "
        "Give this folder to unplait deconvolve, with --signature or --markers."
    )
    return {
        "subtitle": f"{count(built.signature.shape[1], 'gene')}, {len(table)} cell types",
        "sections": [
            {"heading": "Signature", "text": text, "figure": cells.signature(built.signature), "table": table}
        ],
    }


def residual_content(result: Residuals) -> dict[str, Any]:
    text = (
        f"Each gene was fitted on the fractions of {listing(result.fractions.columns, 30)} in the controls, and each "
        "control's residuals come from a fit that left it out. A gene left of zero is predicted worse than by its mean. "
        "On the right, z-scores are capped at 5, and controls lie near 1."
    )
    sections = [
        {"heading": "The fit", "text": text, "figure": cells.residuals(result.explained, result.samples)}
    ]
    for contrast, table in list(result.differences.groupby("contrast", sort=False))[:6]:
        text = (
            f"At FDR < 0.05, {count(int(sum(table['fdr'] < 0.05)), 'gene')} changed beyond what composition explains. "
            "The effect is the mean residual, and relative is its ratio to the controls' mean expression. Errors in the "
            "fractions leave some of the composition in the residuals."
        )
        sections.append(
            {"heading": contrast, "text": text, "table": table.drop(columns="contrast").head(_TOP_GENES)}
        )
    controls = result.samples["control"].sum()
    return {
        "subtitle": f"{count(len(result.samples), 'sample')}, of which {controls:,} are controls",
        "sections": sections,
    }


def difference_content(result: CellDifferences, fdr: float) -> dict[str, Any]:
    counts, whole = result.counts(fdr), result.table["cell_type"] == WHOLE
    text = f"Genes at FDR < {fdr:g}, from permuted labels. The whole sample is plain SAM, which also finds changes of composition."
    sections = [
        {"heading": "How many genes differ", "text": text, "figure": cells.counts(counts), "table": counts}
    ]
    within = (
        "The effect is the change in a pure sample of that cell type, on the linear scale. The test has little power "
        "for rare cell types, or with few samples, so finding no genes is no evidence that none changed."
    )
    for heading, text, rows in (
        ("Within cell types", within, ~whole),
        ("In the whole sample", "The effect is the difference in log2 expression.", whole),
    ):
        if rows.any():
            sections.append(
                {"heading": heading, "text": text, "table": result.table[rows].nsmallest(_TOP_GENES, "p")}
            )
    return {"subtitle": f"{count(len(result.fractions), 'sample')}", "sections": sections}
