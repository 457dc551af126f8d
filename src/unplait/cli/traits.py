"""The verbs that use LVs as traits, or take them out."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from unplait.cli.common import (
    DEFAULT_READING,
    Expression,
    ModelSource,
    NoReport,
    Out,
    ReadingOptions,
    Samples,
    running,
    title_of,
)
from unplait.errors import concerning, count, listing
from unplait.traits.options import Scan

DEFAULT_SCAN = Scan()


def qtl(
    table: Path,
    genotypes: Path,
    /,
    *,
    out: Out,
    samples: Samples = None,
    options: Annotated[Scan, Parameter(name="*", group="The test")] = DEFAULT_SCAN,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Test every LV, or any other trait, against every genetic variant.

    Parameters
    ----------
    table
        A samples × features table, a folder of results that holds one, or an expression file.
    genotypes
        A VCF or a table of dosages from 0 to 2, which may be compressed; or PLINK's .bed, .bim, .fam or their prefix.
    """
    arguments = dict(locals())
    from unplait.traits.plink import plink_files

    filesets = [file for path in (genotypes, options.structure_from) if path for file in plink_files(path)]
    with running("qtl", arguments, filesets) as run:
        from unplait.traits.association import associate
        from unplait.traits.regression import SIGNIFICANT

        result = associate(table, genotypes, samples, options, reading)
        traits = result.traits
        run.record |= {"model": result.model, "tests": result.tests, "adjustment": result.adjustment.summary}
        run.table("qtl.tsv", result.table)
        run.table("traits.tsv", traits)
        if result.adjustment.ancestry.size:
            run.table("ancestry.tsv", result.adjustment.ancestry)
        if len(result.adjustment.relatives):
            run.table("relatives.tsv", result.adjustment.relatives)
        run.say(
            f"Tested {count(len(traits), 'trait')} against {count(traits['variants'].max(), 'variant')} in {len(result.values):,} people."
        )
        run.say(
            f"Traits with a variant at p < {SIGNIFICANT} after Bonferroni's correction for the variants: {(traits['significant'] > 0).sum():,}. "
            f"At an FDR of {SIGNIFICANT} across traits: {(traits['fdr'] < SIGNIFICANT).sum():,}."
        )

        def content() -> dict[str, Any]:
            from unplait.report.traits import qtl_sections

            title = f"{title_of([table])} against {genotypes.name}"
            return {"title": title, "subtitle": " ".join(run.summary), "sections": qtl_sections(result)}

        run.report("simple", content)


def remove(
    model: ModelSource,
    expression: Expression,
    /,
    *,
    out: Out,
    lv: list[str],
    keep: list[str] | None = None,
    samples: Samples = None,
    protect: list[str] | None = None,
    no_report: NoReport = False,
    reading: ReadingOptions = DEFAULT_READING,
) -> None:
    """Take LVs out of an expression table, so that what is nuisance for one question is set aside.

    Parameters
    ----------
    lv
        An LV to remove: 7, LV7 or its name. Repeat it for more.
    keep
        An LV whose effect is to stay, even where it is correlated with those removed.
    protect
        A column of the sample sheet whose effect is to stay.
    """
    with running("remove", locals(), [Path(model)]) as run:
        from unplait.latent.exchange import open_model
        from unplait.latent.transfer import load_for
        from unplait.traits.removal import remove_from

        opened = open_model(model)
        study = load_for(opened, expression, samples, reading)
        with concerning(study.source):
            result = remove_from(opened, study, lv, keep or [], protect or [])
        run.record |= {"model": opened.fingerprint, "scale": result.study.scale, "base": result.study.base}
        run.table("expression.tsv.gz", result.study.frame().astype("float32").T.rename_axis("gene"))
        run.by_sample("removed", result.activities)
        run.table("genes.tsv", result.genes.to_frame())
        run.table("latent_variables.tsv", result.lvs)
        run.samples(study.sheet, result.study.origin)
        run.say(
            f"Took {listing(result.activities.columns, 20)} out of {count(len(result.genes), 'gene')}, "
            f"and with that {result.genes.mean():.0%} of the average gene's variance."
        )

        def content() -> dict[str, Any]:
            from unplait.report.traits import removal_sections

            title = f"{title_of(expression)} without {listing(result.activities.columns)}"
            return {"title": title, "subtitle": run.summary[0], "sections": removal_sections(result)}

        run.report("simple", content)
