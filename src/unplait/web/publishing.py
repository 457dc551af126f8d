"""What a published site gives away. All else is withheld, so a file that a verb comes to write stays private."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from unplait.errors import listing, require
from unplait.io.map_folders import MAP_FILE
from unplait.io.results import RECORD

if TYPE_CHECKING:
    from unplait.web.catalogue import Result

REPORT = "report.html"
_OF_MODEL = "loadings.tsv.gz associations.tsv top_genes.tsv top_genes.gmt marker_genes.tsv marker_genes.gmt"
_OF_MAP = "map.tsv genes.tsv gates.tsv gates.gmt gates.json enrichment.tsv moves.tsv fates.tsv"
_OF_ANALYSIS = "signals.tsv agreement.tsv comparison.tsv"
# By verb, the files that are about genes, gene sets or features, and hold no sample, sample's value or path.
_OPEN_FILES = {
    "analyse": _OF_ANALYSIS,
    "demo": _OF_ANALYSIS,
    "fit": _OF_MODEL,
    "import": _OF_MODEL,
    "map": _OF_MAP,
    "gate": _OF_MAP,
    "robustness": "repeats.tsv gate_robustness.tsv gate_repeats.tsv clusters.tsv",
    "deconvolve": "markers.tsv",
    "signature": "markers.gmt",
    "residuals": "differences.tsv",
    "cssam": "differences.tsv",
    "compare": "comparison.tsv f_tests.tsv kruskal_wallis.tsv normality.tsv",
    "meta": "meta_analysis.tsv",
    "enrich": "enrichment.tsv lists.tsv",
    "gsea": "gsea.tsv ranking.tsv",
    "prior": "prior.gmt",
    "diseases": "common_genes.tsv gene_sets.gmt",
    "classify train": "diseases.tsv features.tsv genes.gmt",
    "survival fit": "coefficients.tsv performance.tsv",
    "survival predict": "performance.tsv",
    "qtl": "qtl.tsv",
}
# What a chosen file gives away that its name does not tell.
_HOLDS = {
    REPORT: "draws samples by their annotations, and may name samples and input files",
    MAP_FILE: "holds every sample's expression, and the whole sample sheet",
    "map.xlsx": "holds every sample's expression",
    "model.h5ad": "may name samples and input files",
    "samples.tsv": "is the whole sample sheet",
    "samples.parquet": "is the whole sample sheet",
}
_WITH_WHOLE_SHEET = {MAP_FILE, "samples.tsv", "samples.parquet"}


@dataclass(frozen=True)
class Shown:
    """What visitors may see of one result."""

    files: frozenset[str]
    annotations: frozenset[str]

    @property
    def has_any_column(self) -> bool:
        return bool(self.annotations or self.files & _WITH_WHOLE_SHEET)

    def has_column(self, name: str) -> bool:
        return name in self.annotations or bool(self.files & _WITH_WHOLE_SHEET)


@dataclass(frozen=True)
class Choices:
    """What the publisher adds: files, as NAME or RESULT/NAME, and columns of the sample sheets."""

    files: Sequence[str] = ()
    annotations: Sequence[str] = ()

    def of(self, result: str, command: str, outputs: Sequence[str]) -> Shown:
        allowed = {*_OPEN_FILES.get(command, "").split(), *self.files}
        files = (name for name in outputs if name != RECORD and {name, f"{result}/{name}"} & allowed)
        return Shown(frozenset(files), frozenset(self.annotations))


def check_choices(choices: Choices, results: list[Result]) -> None:
    """A mistyped name should not pass for a choice."""
    offered = {(result.name, name) for result in results for name in result.own_files}
    for name in choices.files:
        require(name != RECORD, f"{RECORD} is never published, since it names your own files.")
        require(
            any(name in (file, f"{result}/{file}") for result, file in offered),
            f"--share {name}: no result here has that file. They have: {listing(sorted({file for _, file in offered}), 60)}.",
        )
    if choices.annotations:
        columns = dict.fromkeys(column for result in results for column in _columns(result))
        unknown = [name for name in choices.annotations if name not in columns]
        require(
            not unknown, f"no sample sheet here has {listing(unknown)}. They have: {listing(columns, 60)}."
        )


def require_result(folder: Path, inside: list[Path]) -> None:
    require(
        inside[:1] == [folder.resolve()],
        f"{folder}: is not a result of unplait, and --publish serves only the results named."
        + f" Name those to publish, from: {listing((folder / path.relative_to(folder.resolve()) for path in inside), 30)}."
        * bool(inside),
    )


def _columns(result: Result) -> list[str]:
    from unplait.web.samples import whole_sheet

    return list(map(str, whole_sheet(result)))


def inventory(results: list[Result]) -> list[str]:
    """Lines that tell the publisher all that visitors get, and what they do not."""
    lines = []
    for result in results:
        assert result.shown
        pages = {
            "its LVs and their genes": result.has_model,
            "its map, conditions and gates, with each gene's mean": result.has_map,
            "each sample's id and values": result.features,
            "each sample's expression": result.has_map and result.shows(MAP_FILE),
        }
        parts = {
            "pages": [page for page, has in pages.items() if has],
            "files": [f"{name} ({_HOLDS[name]})" if name in _HOLDS else name for name in result.files],
            "annotations": list(filter(result.shown.has_column, _columns(result)))
            if result.shown.has_any_column
            else [],
            "withheld": [name for name in result.own_files if not result.shows(name)],
        }
        lines.append(f"{result.name}: unplait {result.command}")
        lines += [f"  {title}: {', '.join(names) or 'none'}" for title, names in parts.items()]
    return [*lines, "To show more, add --share FILE or --annotation COLUMN."]
