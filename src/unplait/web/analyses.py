"""The analyses that the app offers: for each, its questions, and the command line that the answers make."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from unplait.core.formula import formula_of, term
from unplait.genes.collections import COLLECTIONS, DEFAULT
from unplait.web import map_forms, outcome_forms
from unplait.web.catalogue import Result
from unplait.web.columns import is_groups, varies
from unplait.web.forms import Form, Source, option
from unplait.web.problems import NotFound


@dataclass(frozen=True)
class Analysis:
    key: str
    title: str
    about: str
    suffix: str  # of the result's name
    ask: Callable[[Form], list[str]]
    takes: Callable[[Result], Any] | None = None  # which results can feed it
    through: str = "source"  # the question that such a result answers
    listed: bool = True  # or reached only from a result

    def describe(self) -> dict[str, Any]:
        return {"key": self.key, "title": self.title, "about": self.about, "listed": self.listed}

    def name_for(self, form: Form) -> str:
        return f"{form.subject_matter}-{self.suffix}"


def _reference_level(form: Form, source: Source, by: str) -> str:
    """COLUMN=VALUE, or '' for a number."""
    grouped = (by == source.group and source.control) or any(
        column["name"] == by and (not column["numeric"] or column["distinct"] == 2)
        for column in source.columns
    )
    return (
        f"{by}={form.level('reference', 'Reference group', source, by, 'The others are measured against it.')}"
        if grouped
        else ""
    )


def _cell_types(form: Form) -> list[str]:
    references: dict[str, tuple[str, list[str]]] = {"": ("Blood cells (built in)", [])}
    references |= {
        f"signature:{name}": (f"The signature {name}", option("--signature", path))
        for name, path in form.uploads("signature").items()
    }
    references |= {
        f"markers:{name}": (f"The markers in {name}", option("--markers", path))
        for name, path in form.uploads("gene_sets").items()
    }
    references |= {
        key: (f"The signature {result.name}", option("--signature", result.whole()))
        for key, result in form.results(lambda result: result.command == "signature").items()
    }
    references |= {
        name: (f"{COLLECTIONS[name].content.capitalize()} (built in)", option("--markers", name))
        for name in ("tissue_cells", "brain_cells")
    }
    help = "For other tissues, add a signature matrix or marker lists to the study's files."
    return references[
        form.choice("cells", "Cell types", {key: label for key, (label, _) in references.items()}, help=help)
    ][1]


def _gene_sets(form: Form, label: str, default: str, help: str) -> list[str]:
    built_in = {name: f"{name}: {collection.content}" for name, collection in COLLECTIONS.items()}
    uploads = {f"file:{name}": path for name, path in form.uploads("gene_sets").items()}
    maps = form.results(lambda result: result.has_map)
    choices = (
        {DEFAULT: default}
        | {key: path.name for key, path in uploads.items()}
        | {key: f"The gates of {result.name}" for key, result in maps.items()}
    )
    chosen = form.several("sets", label, choices | built_in, [DEFAULT], help)
    return [
        str(uploads.get(key) or (form.gates(maps[key], "gates.gmt") if key in maps else key))
        for key in chosen
    ]


def analyse(form: Form) -> list[str]:
    study = form.source()
    by = form.column(
        "by", "Compare by", study, varies, study.group, none=None if study.group else "No comparison"
    )
    term(by)
    if not by:
        form.hint = "With no groups to compare, this finds the signals and does not test them."
    words = [
        "analyse",
        *study.words,
        *option("--by", by),
        *option("--reference", _reference_level(form, study, by)),
        *option("--subject", form.subject(study)),
    ]
    form.advanced = True
    return [*words, *_cell_types(form), *form.seed()]


def fit(form: Form) -> list[str]:
    study = form.source()
    k = form.number("k", "Number of LVs", "From the data")
    batch = form.column(
        "batch",
        "Batches",
        study,
        lambda column: column["distinct"] > 1,
        None,
        "Genes are standardised within each batch or study.",
        none="None",
    )
    form.advanced = True
    stability = form.flag(
        "stability",
        "Judge how stable each LV is",
        True,
        "By refitting on halves of the samples, which takes about ten times as long.",
    )
    subject = stability and form.subject(study)
    prior = _gene_sets(
        form,
        "Gene sets",
        "The built-in pathways and cell types",
        "LVs are named after these. With none, they have no names.",
    )
    sets = [] if prior == [DEFAULT] else option("--prior", prior) or ["--no-prior"]
    return [
        "fit",
        *study.words,
        *option("-k", k),
        *option("--batch", batch),
        *option("--stability", stability),
        *option("--subject", subject),
        *sets,
        *form.seed(),
    ]


def project(form: Form) -> list[str]:
    model = form.result(
        "model",
        "Model",
        lambda result: result.has_model,
        "This needs a model. Find latent variables first, or name a model's folder to “unplait explore”.",
    )
    study = form.source()
    reference = form.reference(
        study, "Measure against", "All the samples", "The samples that give each gene's mean and SD."
    )
    return ["project", str(model.file("model.h5ad")), *study.words, *reference]


def compare(form: Form) -> list[str]:
    source = form.source("What to test", lambda result: result.features)
    by = form.column(
        "by",
        "Compare by",
        source,
        varies,
        source.group,
        "Groups are compared in pairs. A number is tested for a slope.",
    )
    reference = _reference_level(form, source, by)
    subject = form.subject(source)
    form.advanced = True
    tests = {"moderated": "Moderated t, as in limma"} | (
        {"wilcoxon": "Wilcoxon's rank test"}
        if reference
        else {"pearson": "Pearson's correlation", "spearman": "Spearman's correlation"}
    )
    test, terms = form.choice("test", "Test", tests), [term(by)]
    if test == "moderated":
        others = {
            column["name"]: column["name"]
            for column in source.columns
            if varies(column) and column["name"] not in (by, subject)
        }
        crossed = form.column(
            "crossed",
            "Interaction with",
            source,
            lambda column: column["name"] in others,
            None,
            "Tests whether the difference depends on this too, such as time.",
            none="None",
        )
        adjusted = form.several(
            "adjusted", "Adjust for", {name: name for name in others if name != crossed}, []
        )
        terms = [" * ".join(map(term, filter(None, [by, crossed]))), *map(term, adjusted)]
    return [
        "compare",
        *source.words,
        *option("--design", formula_of(terms)),
        *option("--reference", reference),
        *option("--subject", subject),
        *option("--test", test != "moderated" and test),
    ]


def deconvolve(form: Form) -> list[str]:
    study = form.source()
    reference = _cell_types(form)
    form.advanced = True
    methods = {"": "The default", "dsa": "DSA", "scores": "Marker scores, and not fractions"}
    if "--signature" in reference:
        methods = {"": "The default", "svr": "ν-SVR, as in CIBERSORT", "nnls": "Non-negative least squares"}
    return [
        "deconvolve",
        *study.words,
        *reference,
        *option("--method", form.choice("method", "Method", methods)),
    ]


def enrich(form: Form) -> list[str]:
    result = form.result(
        "source",
        "Gates or LVs of",
        lambda result: result.has_map or result.has_model,
        "This needs a gene map or a model. Make one first.",
    )
    form.subject_matter = result.name
    lists = [str(result.whole())]
    if result.has_drawn_gates:
        lists = [str(form.gates(result, "gates.gmt")), *option("--background", result.whole())]
    sets = _gene_sets(form, "Gene sets", "GO processes, and the built-in pathways and cell types", "")
    return ["enrich", *lists, *option("--sets", sets != [DEFAULT] and sets)]


def prepare(form: Form) -> list[str]:
    study = form.source()
    scale = form.choice(
        "to",
        "Scale to write",
        {
            "log": "Log values",
            "linear": "Linear values",
            "cpm": "CPM, from counts",
            "tpm": "TPM, from counts",
        },
    )
    quantile = form.flag("quantile", "Give all samples one distribution")
    batch = form.column(
        "batch",
        "Remove batch effects of",
        study,
        is_groups,
        None,
        "By ComBat, which keeps the differences of the main comparison.",
        none="Nothing",
    )
    combat = (
        ["--combat", *option("--batch", batch), *option("--protect", study.group != batch and study.group)]
        if batch
        else []
    )
    return [
        "prepare",
        *study.words,
        *option("--to", scale != "log" and scale),
        *option("--quantile", quantile),
        *combat,
    ]


def _is_map(result: Result) -> bool:
    return result.has_map


def _prepared(result: Result) -> bool:
    return result.command in ("prepare", "pseudobulk")


ANALYSES = [
    Analysis("analyse", "Full analysis", "Latent variables, cell composition and a gene map, each compared between your groups, in one report. Start here.", "analysis", analyse, _prepared),
    Analysis("fit", "Find latent variables", "Learn the gene programmes that vary in a study, and name them after pathways and cell types.", "model", fit, _prepared),
    Analysis("project", "Apply a model", "Score a study, however small, on the latent variables of a model.", "activities", project, lambda result: result.has_model, "model"),
    Analysis("compare", "Compare groups", "Test which latent variables, cell fractions, gates or genes differ between groups.", "comparison", compare, lambda result: result.features),
    Analysis("deconvolve", "Estimate cell types", "Find the fraction of each cell type in each sample. Blood needs no settings.", "cells", deconvolve, _prepared),
    Analysis("map", "Map the genes", "Draw the variable genes on a map, where those that rise and fall together form islands to gate.", "map", map_forms.new_map, _prepared),
    Analysis("enrich", "Test for enrichment", "Find the pathways and GO processes that gates or latent variables are rich in.", "enrichment", enrich, lambda result: result.has_map or result.has_model),
    Analysis("classify-train", "Train a classifier", "Learn to tell a disease from controls and from other diseases, across studies.", "classifier", outcome_forms.train),
    Analysis("classify-predict", "Classify samples", "Give each sample of a new study a probability for each disease.", "predictions", outcome_forms.classify, outcome_forms.is_classifier, "classifier"),
    Analysis("survival-fit", "Test survival", "Learn a risk score from genes, gates, latent variables or cell fractions, and judge it on patients that it did not see.", "survival", outcome_forms.survival, lambda result: result.features),
    Analysis("survival-predict", "Predict risk", "Apply a survival signature to new patients.", "risk", outcome_forms.risk, outcome_forms.is_signature, "signature"),
    Analysis("prepare", "Prepare a clean table", "Write the study as current gene symbols on one scale, with batch effects removed if you wish.", "prepared", prepare),
    Analysis("remap", "Map again", "Change the filters or the embedding. The present map stays as it is.", "again", map_forms.remap, _is_map, listed=False),
    Analysis("zoom", "Map one gate", "Map a gate's genes on their own, to see the finer groups within it.", "map", map_forms.zoom, _is_map, listed=False),
    Analysis("gate", "Report on these gates", "Write a report and tables for the gates as they are now.", "gated", map_forms.keep_gates, lambda result: result.has_drawn_gates, listed=False),
]  # fmt: skip


def find_analysis(key: str) -> Analysis:
    found = next((analysis for analysis in ANALYSES if analysis.key == key), None)
    if found is None:
        raise NotFound(f"there is no analysis called {key}.")
    return found


def next_steps(result: Result) -> list[dict[str, str]]:
    return [
        analysis.describe() | {"through": analysis.through}
        for analysis in ANALYSES
        if analysis.takes and analysis.takes(result)
    ]
