"""The verbs of cell composition."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from unplait.cli.common import (
    DEFAULT_READING,
    AdjustedBatch,
    By,
    Expression,
    Groups,
    NoReport,
    Only,
    Out,
    ReadingOptions,
    ReferenceGroup,
    Run,
    Samples,
    Seed,
    Subject,
    columns_named,
    running,
    title_of,
)
from unplait.errors import count

if TYPE_CHECKING:
    from unplait.cells.api import Deconvolution

Fractions = Annotated[
    Path | None,
    Parameter(
        help="Measured fractions (samples × cell types), or a folder that deconvolve wrote. By default those of blood are estimated."
    ),
]
_MOST_LINES = 14


def deconvolve(
    expression: Expression,
    /,
    *,
    out: Out,
    signature: Path | None = None,
    markers: list[str] | None = None,
    method: str | None = None,
    signature_scale: str | None = None,
    reference: Path | None = None,
    permutations: int = 200,
    seed: Seed = 0,
    samples: Samples = None,
    by: By = None,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Estimate the fraction of each cell type in each sample. Blood needs no options.

    Parameters
    ----------
    signature
        A matrix of genes × cell types, such as CIBERSORT's, or a folder that signature wrote.
    markers
        Each cell type's marker genes: a file of gene sets, a built-in collection, or a folder that signature wrote.
    method
        blood (the default), weighted (the default with a signature or markers), svr or nnls (with a signature), dsa or scores (with markers, built-in or yours).
    signature_scale
        linear or log, if the signature's scale is misjudged.
    reference
        A folder that deconvolve wrote for a study of the same platform. New samples, even one, get the fractions that it would give them.
    permutations
        Random mixtures for the p-value of a signature's fit; 0 for none.
    """
    with running("deconvolve", locals(), [Path(name) for name in markers or []]) as run:
        from unplait.cells import api
        from unplait.cells.references import known_ids
        from unplait.prepare.loading import load_study

        study = load_study(expression, samples, reading, lambda: known_ids(signature, markers))
        by = columns_named(study.sheet, by)
        result = api.deconvolve(
            study,
            signature=signature,
            markers=markers,
            method=method,
            signature_scale=signature_scale,
            reference=reference,
            permutations=permutations,
            seed=seed,
        )
        write_deconvolution(run, result, title_of(expression), by)


def write_deconvolution(run: Run, result: Deconvolution, title: str, by: list[str] | None = None) -> None:
    from unplait.cells.storage import save_deconvolver

    learned, sheet = result.deconvolver, result.features.sheet
    run.record |= {"method": learned.method, "dependence": result.dependence}
    run.by_sample(result.kind, result.table)
    run.by_sample("fit", result.fit)
    if learned.from_signature:
        run.table("signature_used.tsv", learned.table)
    else:
        run.table("markers.tsv", learned.table.rename(columns={"markers": "cell_type"}))
    if learned.is_reference:
        save_deconvolver(learned, run.folder)
    run.samples(sheet, result.features.origin)
    run.say(
        f"Estimated the {result.kind} of {count(result.table.shape[1], 'cell type')} in {count(len(sheet), 'sample')}, by the method {learned.method}."
    )
    if result.kind == "fractions":
        means = result.table.mean().nlargest(6)
        run.say("On average: " + ", ".join(f"{name} {mean:.1%}" for name, mean in means.items()) + ".")
    run.say(result.dependence)

    def content() -> dict[str, Any]:
        from unplait.report.cells import deconvolution_content

        return deconvolution_content(result, sheet, by) | {"title": f"Cell composition of {title}"}

    run.report("simple", content)


def signature(
    expression: Expression,
    /,
    *,
    out: Out,
    samples: Samples = None,
    cell_type: str | None = None,
    rule: str = "fold",
    per_type: int = 150,
    gap: float = 2.0,
    genes: str | None = None,
    only: Only = None,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Build a signature and markers for deconvolve, from sorted cells or labelled single cells.

    Parameters
    ----------
    cell_type
        The column of the sample sheet, or of AnnData's obs, that holds the cell types. Samples with a blank are left out.
    rule
        fold: each type's genes that stand highest above the next type. gap: the PLIER paper's expression gap.
    per_type
        For the rule fold: the most genes for each cell type.
    gap
        For the rule gap: the least gap between the high samples and all others, in log2.
    genes
        Use exactly these genes: a list, a GMT file or a map's folder.
    """
    with running("signature", locals(), [Path(genes or "-")]) as run:
        from unplait.cells.building import choose_genes, pure_profiles
        from unplait.cells.references import MARKERS_FILE, SIGNATURE_FILE
        from unplait.io.tsv import write_gmt

        pure = pure_profiles(expression, samples, cell_type, reading)
        built = choose_genes(*pure, rule, per_type, gap, genes, only)
        run.table(SIGNATURE_FILE, built.signature.T.rename_axis("gene"))
        write_gmt(built.markers, run.folder / MARKERS_FILE)
        types, number = built.signature.shape
        run.say(
            f"Built a signature of {count(number, 'gene')} for {types} cell types, with condition number {built.condition:.3g}."
        )

        def content() -> dict[str, Any]:
            from unplait.report.cells import signature_content

            return signature_content(built) | {"title": f"A signature from {title_of(expression)}"}

        run.report("simple", content)


def residuals(
    expression: Expression,
    /,
    *,
    out: Out,
    samples: Samples = None,
    reference: str = "group=control",
    fractions: Fractions = None,
    subject: Subject = None,
    batch: AdjustedBatch = None,
    ols: bool = False,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Find the expression that each sample's cell fractions do not explain.

    Parameters
    ----------
    reference
        COLUMN=VALUE: the controls, from which each cell type's normal expression is learned.
    ols
        Fit by ordinary least squares, which lets a cell type's expression be negative.
    """
    with running("residuals", locals()) as run:
        from unplait.cells.api import residual_profiles
        from unplait.prepare.loading import load_study

        study = load_study(expression, samples, reading)
        result = residual_profiles(
            study, None, reference, fractions=fractions, subject=subject, batch=batch, ols=ols
        )
        run.samples(result.sheet, result.origin)
        for name, table in (
            ("residuals", result.residuals),
            ("z_scores", result.z_scores),
            ("profiles", result.profiles),
            *((f"{name}_in_fit", table) for name, table in result.in_fit.items()),
        ):
            run.table(f"{name}.tsv.gz", table.astype("float32").T.rename_axis("gene"))
        run.table("differences.tsv", result.differences)
        run.by_sample("fractions_used", result.fractions)
        run.by_sample("departures", result.samples)
        run.say(
            f"Fitted {count(result.residuals.shape[1], 'gene')} on {result.fractions.shape[1]} cell types in {result.samples['control'].sum():,} controls."
        )
        for contrast, table in list(result.differences.groupby("contrast", sort=False))[:_MOST_LINES]:
            run.say(
                f"{contrast}: {count(int(sum(table['fdr'] < 0.05)), 'gene')} changed beyond composition, at FDR < 0.05."
            )

        def content() -> dict[str, Any]:
            from unplait.report.cells import residual_content

            return residual_content(result) | {"title": f"Residual profiles of {title_of(expression)}"}

        run.report("simple", content)


def cssam(
    expression: Expression,
    /,
    *,
    out: Out,
    samples: Samples = None,
    by: Groups = None,
    reference: ReferenceGroup = None,
    fractions: Fractions = None,
    covariates: list[str] | None = None,
    subject: Subject = None,
    batch: AdjustedBatch = None,
    method: str = "cssam",
    permutations: int = 200,
    fdr: float = 0.1,
    seed: Seed = 0,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Test which genes differ between groups within each cell type, beside plain SAM.

    Parameters
    ----------
    by
        The column of the sample sheet that holds the groups. By default group.
    covariates
        Columns of the sample sheet to adjust for: age,sex. Write C(site) for numbers that are groups.
    method
        cssam, or sam for plain SAM alone, which needs no fractions.
    fdr
        The false discovery rate at which genes are counted.
    """
    with running("cssam", locals()) as run:
        from unplait.cells import api
        from unplait.errors import require
        from unplait.prepare.loading import load_study

        require(0 < fdr < 1, "--fdr must be between 0 and 1.")
        result = api.cssam(
            load_study(expression, samples, reading),
            by=by,
            reference=reference,
            fractions=fractions,
            covariates=covariates,
            subject=subject,
            batch=batch,
            method=method,
            permutations=permutations,
            seed=seed,
        )
        counts = result.counts(fdr)
        run.table("differences.tsv", result.table)
        run.table("counts.tsv", counts)
        if method == "cssam":
            run.by_sample("fractions_used", result.fractions)
        for row in counts.head(_MOST_LINES).itertuples():
            run.say(
                f"{row.contrast}, {row.cell_type}: {row.higher:,} higher and {row.lower:,} lower, at FDR < {fdr:g}."
            )
        if len(counts) > _MOST_LINES:
            run.say(f"And {len(counts) - _MOST_LINES:,} more, in counts.tsv.")

        def content() -> dict[str, Any]:
            from unplait.report.cells import difference_content

            return difference_content(result, fdr) | {
                "title": f"Differences within cell types in {title_of(expression)}"
            }

        run.report("simple", content)
