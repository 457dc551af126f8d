"""The verbs that gather a compendium, and search it."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from unplait.cli.common import (
    DEFAULT_READING,
    DEFAULT_RESOURCES,
    Batch,
    Exclude,
    LargeOptions,
    NoReport,
    Out,
    ReadingOptions,
    Samples,
    Where,
    running,
    title_of,
)
from unplait.errors import count, require

FEATURES_DRAWN = 6


def fetch(
    accessions: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    /,
    *,
    out: Out,
    species: str,
    everything: Annotated[bool, Parameter(name="--all")] = False,
    host: str | None = None,
) -> None:
    """Download studies and their metadata from recount3. Run it again to finish a download that stopped.

    Parameters
    ----------
    accessions
        SRA studies, such as SRP009615.
    species
        human or mouse.
    everything
        Every study of the species.
    host
        A mirror of recount3.
    """
    from unplait.io.recount3 import HOST, fetch_recount3

    require(bool(accessions) != everything, "give accessions or --all.")
    print(
        f"{count(len(fetch_recount3(accessions, species, out, host=host or HOST)), 'file')} of gene sums, with metadata, in {out}"
    )


def summarise(
    inputs: Annotated[list[Path], Parameter(consume_multiple=True)],
    /,
    *,
    out: Out,
    prior: list[str] | None = None,
    samples: Samples = None,
    batch: Batch = None,
    unlogged: bool = False,
    reading: ReadingOptions = DEFAULT_READING,
    resources: LargeOptions = DEFAULT_RESOURCES,
) -> None:
    """Save all that a fit needs of a compendium, or merge and extend such summaries.

    Parameters
    ----------
    inputs
        Expression files, earlier summaries, or both.
    prior
        Keep only the genes of these gene sets. By default all genes are kept.
    unlogged
        Summarise linear values, and not logs.
    """
    with running("summarise", locals(), [Path(source) for source in prior or []]) as run:
        from unplait.latent.compendium import gather, summary_of
        from unplait.latent.fit import Request
        from unplait.latent.settings import Settings

        request = Request(prior, None, Settings(unlogged=unlogged, min_set_size=1))
        summary = summary_of(
            gather(inputs, samples, batch, reading, prior, run.workspace), request, run.workspace, mark=True
        )
        summary.save(run.folder / "summary.h5ad")
        run.say(
            f"Summarised {count(len(summary.samples), 'sample')} on {count(len(summary.genes), 'gene')}. 'unplait fit' takes the folder in place of expression."
        )


def prior(
    *,
    out: Out,
    species: str,
    reactome: Path | None = None,
    cellmarker: Path | None = None,
    markers: list[str] | None = None,
    min_genes: int = 5,
) -> None:
    """Build a prior from Reactome's files, CellMarker's table and your own markers.

    Parameters
    ----------
    species
        human or mouse.
    reactome
        The folder with Ensembl2Reactome_All_Levels.txt, ReactomePathways.txt and ReactomePathwaysRelation.txt.
    cellmarker
        CellMarker's table, of version 1 or 2.
    markers
        More gene sets: a file, a list of genes, or a built-in collection such as brain_cells. Repeat it for more.
    min_genes
        Leave out the sets with fewer genes.
    """
    with running("prior", locals(), [Path(source) for source in markers or []]) as run:
        from unplait.io.databases import build_prior
        from unplait.io.tsv import write_gmt

        sets = build_prior(
            species, reactome=reactome, cellmarker=cellmarker, markers=markers, min_genes=min_genes
        )
        write_gmt(sets, run.folder / "prior.gmt")
        run.say(
            f"{count(len(sets), 'gene set')}, of {count(len(set().union(*sets.values())), 'gene')}, in prior.gmt."
        )


def rank(
    table: Path,
    /,
    *,
    out: Out,
    samples: Samples = None,
    study: str = "study",
    lv: list[str] | None = None,
    where: Where = None,
    exclude: Exclude = None,
    no_report: NoReport = False,
) -> None:
    """Find the studies in which an LV splits the samples in two, and what explains the split.

    Parameters
    ----------
    table
        Activities, or the folder that fit or project wrote.
    study
        The column of the sample sheet that names the studies.
    lv
        An LV to rank and draw, such as 41. Repeat it for more. By default all are ranked, and the six clearest drawn.
    """
    with running("rank", locals()) as run:
        from unplait.comparison.ranking import rank_features
        from unplait.prepare.features import load_features
        from unplait.prepare.reading import Reading

        data = load_features(table, samples, Reading(where=where, exclude=exclude))
        ranking = rank_features(data, study, lv)
        run.table("ranking.tsv", ranking)
        leaders = ranking[ranking["rank"] == 1].sort_values("score", ascending=False)
        for row in leaders.head(10).to_dict("records"):
            run.say(
                f"{row['feature']}: {row['study']}, {row['low']} against {row['high']}, score {row['score']:.2f}"
                + f", by {row['annotation']}" * bool(row["annotation"])
            )

        def content() -> dict[str, Any]:
            from unplait import plot

            names = data.descriptions.get("name", {})
            text = (
                "Each study's samples are split in two where they differ most. The score is below 0 for one outlier, and up to "
                "about 0.55 for noise; above that there are two clear groups. The annotation is the one that best accounts for the split."
            )
            sections: list[dict[str, Any]] = [
                {
                    "heading": "The best study for each LV",
                    "text": text,
                    "table": leaders.drop(columns=["rank", "threshold"]),
                }
            ]
            for feature in leaders["feature"][: len(lv or []) or FEATURES_DRAWN]:
                figure, best = (
                    plot.splits(ranking, data.values[[feature]], data.sheet, feature, study),
                    ranking[ranking["feature"] == feature].head(20),
                )
                sections.append(
                    {
                        "heading": f"{feature} {names.get(feature, '')}",
                        "figure": figure,
                        "table": best.drop(columns="feature"),
                    }
                )
            return {
                "title": f"Studies ranked on {title_of([table])}",
                "subtitle": f"{ranking['study'].nunique():,} studies",
                "sections": sections,
            }

        run.report("simple", content)
