"""A model's LVs and genes, and the samples and studies of any result that has them."""

from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Depends, Query, Response

from unplait import plot
from unplait.errors import require
from unplait.web.answers import ThePicture, TheWindow, figure_answer, table_answer
from unplait.web.models import ModelPages, model_pages
from unplait.web.problems import NotFound
from unplait.web.site import TheResult, TheSite

if TYPE_CHECKING:
    from unplait.web.samples import SamplePages

router = APIRouter(prefix="/results/{result}")


def _model(result: TheResult, site: TheSite) -> ModelPages:
    holder = site.catalogue.model_of(result)
    if holder is None:
        raise NotFound(f"the model of {result.name} is not among the folders served.")
    return model_pages(holder)


def _samples(result: TheResult) -> Any:
    return import_module("unplait.web.samples").sample_pages(result)  # late, since it brings Numba


TheModel = Annotated[ModelPages, Depends(_model)]
if TYPE_CHECKING:
    TheSamples = SamplePages
else:
    TheSamples = Annotated[Any, Depends(_samples)]
Number = Annotated[int, Query(ge=2, le=100)]


@router.get("/model")
def model(pages: TheModel) -> dict[str, Any]:
    fitted = pages.model
    return {
        "lvs": len(fitted.lvs),
        "named": int((fitted.names != "").sum()),
        "genes": len(fitted.genes),
        "gene_sets": len(fitted.prior.sets),
        "samples": fitted.provenance.get("n_samples"),
        "species": fitted.species,
    }


@router.get("/lvs")
def lvs(pages: TheModel, window: TheWindow, site: TheSite) -> Response:
    answer = table_answer(pages.lvs, window, "latent_variables", more=pages.searchable)
    site.first_page_sent.set()
    return answer


@router.get("/lvs/{lv}")
def lv(pages: TheModel, lv: str) -> Response:
    order = list(pages.lvs["lv"])
    position = order.index(pages.key(lv))
    row = pages.lvs.assign(
        label=pages.labels[lv], previous=order[position - 1], next=order[(position + 1) % len(order)]
    )
    return Response(row.iloc[position].to_json(double_precision=15), media_type="application/json")


@router.get("/lvs/{lv}/genes")
def lv_genes(pages: TheModel, lv: str, window: TheWindow) -> Response:
    return table_answer(pages.weights(lv), window, f"{lv}_genes")


@router.get("/lvs/{lv}/gene-sets")
def lv_gene_sets(pages: TheModel, lv: str, window: TheWindow) -> Response:
    return table_answer(pages.gene_sets(lv), window, f"{lv}_gene_sets")


@router.get("/lvs/{lv}/loadings")
def lv_loadings(pages: TheModel, lv: str, picture: ThePicture, number: Number = 25) -> Response:
    return figure_answer(lambda: plot.loadings(pages.model, pages.key(lv), number), picture, f"{lv}_loadings")


@router.get("/lvs/{lv}/network")
def lv_network(
    pages: TheModel, lv: str, picture: ThePicture, number: Number = 30, least: float = 0.3
) -> Response:
    return figure_answer(
        lambda: plot.network(pages.model, pages.key(lv), number, least), picture, f"{lv}_network"
    )


@router.get("/lvs/{lv}/links")
def lv_links(
    pages: TheModel, lv: str, window: TheWindow, number: Number = 30, least: float = 0.3
) -> Response:
    from unplait.latent.network import gene_links

    genes = list(pages.weights(lv)["gene"][:number])
    return table_answer(gene_links(pages.model, lv, genes, least), window, f"{lv}_network")


@router.get("/genes")
def genes(pages: TheModel, q: str) -> list[str]:
    return pages.suggestions(q.strip()) if q.strip() else []


@router.get("/gene")
def gene(pages: TheModel, gene: str) -> dict[str, str]:
    return {"gene": pages.gene(gene)}


@router.get("/gene/lvs")
def gene_lvs(pages: TheModel, gene: str, window: TheWindow) -> Response:
    return table_answer(pages.lvs_of(gene), window, f"{gene}_lvs")


@router.get("/gene/gene-sets")
def gene_gene_sets(pages: TheModel, gene: str, window: TheWindow) -> Response:
    return table_answer(pages.sets_of(gene), window, f"{gene}_gene_sets")


@router.get("/studies")
def studies(pages: TheSamples, window: TheWindow) -> Response:
    return table_answer(pages.studies, window, "studies")


@router.get("/ranking")
def ranking(pages: TheSamples, feature: str, window: TheWindow) -> Response:
    require(pages.members, "the sample sheet has no column called study.")
    return table_answer(
        pages.ranking(feature),
        window,
        f"{feature}_studies",
        detail=lambda rows: pages.explained(feature, rows),
    )


@router.get("/study")
def study(pages: TheSamples, study: str = "", feature: str | None = None) -> dict[str, Any]:
    sheet = pages.sheet_of(study)
    return {
        "studies": len(pages.members),
        "samples": len(sheet),
        "drawn": len(pages.drawn(study, pages.features[0])[1]),
        "unit": pages.unit,
        "features": [[name, pages.names.get(name, "")] for name in pages.features],
        "annotations": pages.annotations(study),
        "facts": pages.facts(study),
        "best": pages.best_view(study, feature),
    }


@router.get("/study/features")
def study_features(pages: TheSamples, window: TheWindow, study: str = "", by: str | None = None) -> Response:
    return table_answer(pages.following(study, by), window, f"{study or 'all'}_features")


@router.get("/study/samples")
def study_samples(pages: TheSamples, feature: str, window: TheWindow, study: str = "") -> Response:
    shown, sheet = pages.values(study, None if window.download and study else feature), pages.sheet_of(study)
    return table_answer(
        shown.join(sheet, suffixes=("", " (sheet)")).reset_index(), window, f"{study or 'all'}_samples"
    )


@router.get("/study/figure")
def study_figure(
    pages: TheSamples, feature: str, picture: ThePicture, study: str = "", by: str = "", lines: str = ""
) -> Response:
    values, sheet = pages.drawn(study, feature)
    offered = pages.annotations(study)
    require({by, lines} <= {"", *offered}, "these samples cannot be drawn by that annotation.")
    require(not lines or sheet[lines].nunique() <= 40, f"{lines} has too many values for a line each.")
    used = sheet[list(dict.fromkeys(filter(None, (by, lines))))] if by else sheet[[]].assign(samples="all")

    def draw() -> Any:
        figure = plot.activities(
            values,
            used,
            by or "samples",
            lines=by and lines,
            names=pages.names,
            label=pages.unit,
        )
        figure.set_size_inches(5.6, 3.5)
        return figure

    return figure_answer(draw, picture, f"{feature}_by_{by or 'sample'}")
