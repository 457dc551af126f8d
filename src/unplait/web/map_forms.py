"""The forms that make a gene map, make it again, and keep its gates as a result."""

from pathlib import Path
from typing import Any

from unplait.errors import InputError, count
from unplait.genemap.settings import Filters
from unplait.io.results import checksum
from unplait.notes import prefixed
from unplait.web.catalogue import Result
from unplait.web.forms import Form, Source, Unanswerable, of_dataset, option
from unplait.web.keeping import kept


@kept(1)
def _measured(source: Source, state: str, subject: str, condition: str, levels: tuple[str, ...]) -> Any:
    from unplait.genemap.measuring import measure_genes
    from unplait.genemap.pairing import pair_samples
    from unplait.io.workspace import Workspace

    assert source.dataset
    with prefixed(None):
        study = source.dataset.study()[0].chosen(source.sheet)
        pairing = pair_samples(
            study.sheet, subject if condition else None, condition or None, list(levels) or None
        )
        return measure_genes(study, pairing, "z", None, Workspace()).statistics


def _pairing(form: Form, study: Source, earlier: dict[str, Any]) -> tuple[str, str, list[str]]:
    condition = form.column(
        "condition",
        "Follow genes across",
        study,
        lambda column: len(column["levels"]) > 1 and not column["subject"],
        earlier.get("condition"),
        "For people or animals measured in several conditions or at several times. Each gene gets a point for each.",
        none="Nothing: one map of all the samples",
    )
    if not condition:
        return form.subject(study, earlier.get("subject")), "", []
    likely = earlier.get("subject") or next(
        (column["name"] for column in study.columns if column["subject"]), None
    )
    subject = form.column(
        "subject",
        "Same person or animal",
        study,
        lambda column: column["distinct"] > 2 and column["name"] != condition,
        likely,
    )
    every = study.levels(condition)
    default = [level for level in earlier.get("level") or every if level in every] or every
    levels = form.several("levels", "Conditions", {level: level for level in every}, default)
    return subject, condition, [] if levels == every else levels


def _filters(form: Form, statistics: Any, earlier: dict[str, Any]) -> list[str]:
    """With sliders and a count, if the genes have been measured."""
    usual = statistics and statistics.select(Filters()).filters
    questions = {
        "min_expression": ("Detected at or above", "In the units of the table; for counts, in CPM."),
        "min_samples": ("In at least this many samples", ""),
        "min_cv": (
            "Least variation",
            "As a multiple of that of genes with a like mean. 0 keeps all. From 1,500 to 4,000 genes make a good map.",
        ),
    }
    chosen = {}
    for name, (label, help) in questions.items():
        rest = statistics and getattr(usual, name)
        chosen[name] = form.number(
            name,
            label,
            f"{rest:.3g}" if statistics else "From the data",
            help,
            whole=name == "min_samples",
            slider=statistics and (*statistics.limits[name], rest),
            default=earlier.get(name),
        )
    if statistics:
        selection = statistics.select(Filters(**chosen))
        # Past some hundreds of samples, detection is judged here on a part of them.
        about = "About " * (statistics.examples.shape[1] < statistics.samples)
        form.hint = f"{about}{count(int(selection.kept.sum()), 'gene')} will be mapped, of {int(selection.detected.sum()):,} detected and {len(statistics.genes):,} measured."
    return [word for name, value in chosen.items() for word in option("--" + name.replace("_", "-"), value)]


def _embedding(form: Form, earlier: dict[str, Any]) -> list[str]:
    form.advanced = True
    perplexity = form.number(
        "perplexity",
        "Perplexity",
        "50",
        "About how many neighbours each gene has.",
        whole=False,
        default=earlier.get("perplexity"),
    )
    return [
        *option("--perplexity", perplexity),
        *form.seed(earlier.get("seed") or None),
        *option("--scaling", earlier.get("scaling") not in (None, "z") and earlier["scaling"]),
    ]


def _of_study(form: Form, study: Source, earlier: dict[str, Any], statistics: Any = None) -> list[str]:
    subject, condition, levels = _pairing(form, study, earlier)
    if study.dataset:
        statistics = _measured(study, str(study.dataset.state), subject, condition, tuple(levels))
    paired = [*option("--subject", subject), *option("--condition", condition), *option("--level", levels)]
    return ["map", *study.words, *paired, *_filters(form, statistics, earlier)]


def new_map(form: Form) -> list[str]:
    return [*_of_study(form, form.source(), {}), *_embedding(form, {})]


def _saved_map(form: Form) -> tuple[Result, Any]:
    from unplait.web.maps import current

    result = form.result(
        "source", "Map", lambda result: result.has_map, "There is no gene map yet. Make one first."
    )
    form.subject_matter = result.name
    return result, current(result)[0]


def _served_input(form: Form, result: Result, name: str | None) -> Path | None:
    """A file that a result was made from, if it lies unchanged in a served folder."""
    catalogue = form.site.catalogue
    for folder in [Path.cwd(), *result.folder.parents] if name else []:
        path = (folder / str(name)).resolve()
        if (
            catalogue.serves(path)
            and path.is_file()
            and checksum(path) == catalogue.inputs_of(result).get(str(name))
        ):
            return path
    return None


def _origins(form: Form, result: Result, gene_map: Any) -> dict[str, Source]:
    """The studies that this map may have come from, the likeliest first."""
    from unplait.web.columns import describe_columns

    options, inputs = (
        result.record.get("options", {}),
        {Path(path).parent for path in form.site.catalogue.inputs_of(result)},
    )
    datasets = sorted(form.datasets().items(), key=lambda item: item[1].folder not in inputs)
    found = {
        key: of_dataset(dataset)
        for key, dataset in datasets
        if gene_map.values.index.isin(dataset.state["understood"]["corner"]["samples"]).any()
    }
    paths = [_served_input(form, result, name) for name in ([] if found else options.get("expression") or [])]
    if paths and all(paths) and not options.get("id_map"):
        reading = [
            word
            for name in ("scale", "species", "keep_ids", "genes_in")
            for word in option("--" + name.replace("_", "-"), options.get(name))
        ]
        found["own"] = Source(
            Path(options["expression"][0]).name,
            list(filter(None, paths)),
            result.table("samples"),
            describe_columns(gene_map.sheet),
            reading,
        )
    return found


def remap(form: Form) -> list[str]:
    result, gene_map = _saved_map(form)
    earlier, origins = result.record.get("options", {}), _origins(form, result, gene_map)
    if origins:
        study = origins[form.choice("study", "Study", {key: source.name for key, source in origins.items()})]
        words = _of_study(form, study, earlier, gene_map.statistics)
    else:
        words, asked = ["map", str(result.whole())], _filters(form, gene_map.statistics, earlier)
        if asked != [
            word
            for name in vars(Filters())
            for word in option("--" + name.replace("_", "-"), earlier.get(name))
        ]:
            raise Unanswerable(
                "A map keeps only its own genes, so other filters need its expression table. Add that as a study."
            )
    keep = gene_map.gates and form.flag(
        "keep",
        "Keep the gates",
        True,
        "Each keeps its name, colour and genes, wherever those land. Otherwise gates are found anew.",
    )
    return [*words, *option("--gates", keep and form.gates(result, "gates.json")), *_embedding(form, earlier)]


def zoom(form: Form) -> list[str]:
    result, gene_map = _saved_map(form)
    if not gene_map.gates:
        raise InputError(f"{result.name} has no gates. Draw one first.")
    gates = {str(gate.number): gate for gate in gene_map.gates}
    gate = gates[
        form.choice(
            "gate",
            "Gate",
            {key: f"{gate.title} ({count(len(gate.genes), 'gene')})" for key, gate in gates.items()},
        )
    ]
    form.subject_matter += f"-{gate.name}"
    drawn = option("--gates", result.has_drawn_gates and form.gates(result, "gates.json"))
    return ["map", str(result.whole()), *option("--gate", gate.name), *drawn, *_embedding(form, {})]


def keep_gates(form: Form) -> list[str]:
    result = _saved_map(form)[0]
    return ["gate", str(result.whole()), *option("--gates", form.gates(result, "gates.json"))]
