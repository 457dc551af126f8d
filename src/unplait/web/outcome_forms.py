"""The forms that learn or predict an outcome: a disease, or survival."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from unplait.core.levels import REFERENCES
from unplait.errors import InputError, require
from unplait.io.tsv import write_table
from unplait.web.catalogue import Result
from unplait.web.columns import is_groups, varies
from unplait.web.forms import Form, Source, Unanswerable, of_dataset, option

_TIME = re.compile(r"time|days|months|years|follow|surv", re.I)
_EVENT = re.compile(r"event|status|dea(d|th)|censor|vital|relapse", re.I)
# GDC's sheets have many other days and statuses, such as days_to_birth, before these.
_GDC_TIME = re.compile(r"days.?to.?(death|last.?follow)", re.I)
_GDC_EVENT = re.compile(r"vital.?status", re.I)


def is_classifier(result: Result) -> bool:
    return "classifier.h5ad" in result.record["outputs"]


def is_signature(result: Result) -> bool:
    return "survival_signature.h5ad" in result.record["outputs"]


def train(form: Form) -> list[str]:
    studies = {key: of_dataset(dataset) for key, dataset in form.datasets().items()}
    labelled = {key: study for key, study in studies.items() if study.levels(study.group)}
    if not labelled:
        raise Unanswerable(
            "This needs studies whose sample sheets name the patients' diseases and the controls. Add some."
        )
    help = "With two or more studies of a disease, the classifier is tested on a study that it has not seen."
    # A study is ticked only if it plainly has controls: the first of two diseases must not pass for them.
    plain = [
        key
        for key, study in labelled.items()
        if study.control or any(name.fullmatch(study.levels(study.group)[0]) for name in REFERENCES)
    ]
    rows = []
    for key in form.several(
        "studies", "Studies", {key: study.name for key, study in labelled.items()}, plain, help
    ):
        study = labelled[key]
        assert study.dataset
        reading = study.dataset.reading
        if len(study.paths) > 1 or reading.genes_in or reading.keep_ids:
            raise Unanswerable(
                f"{study.name} has several files or “More corrections”, which a classifier cannot take. Run “Prepare a clean table” on it, and add that table as a study."
            )
        label = form.column(f"label {key}", f"Diseases in {study.name}", study, is_groups, study.group)
        control = form.level(f"control {key}", f"Controls in {study.name}", study, label)
        rows.append(
            {
                "study": study.dataset.id,
                "expression": study.paths[0],
                "samples": study.sheet,
                "label": label,
                "control": control,
            }
            | {"scale": reading.scale, "species": reading.species, "id_map": reading.id_map}
        )
    if not rows:
        raise InputError("Choose at least one study.")
    form.subject_matter, form.advanced = "disease", True
    features = {
        "auto": "Combine them by how each does",
        "expression": "Expression",
        "residuals": "Change within cells",
        "fractions": "Cell fractions",
    }
    chosen = form.choice("features", "Features", features)
    learner = form.choice(
        "learner",
        "Learner",
        {"elastic_net": "Elastic net", "svm": "Support vector machine", "forest": "Random forest"},
    )
    table = form.saved(
        "studies.tsv", lambda path: write_table(pd.DataFrame(rows).dropna(axis=1, how="all"), path)
    )
    return [
        "classify",
        "train",
        str(table),
        *option("--features", chosen != "auto" and chosen),
        *option("--learner", learner != "elastic_net" and learner),
        *form.seed(),
    ]


def classify(form: Form) -> list[str]:
    classifier = form.result(
        "classifier", "Classifier", is_classifier, "This needs a classifier. Train one first."
    )
    study = form.source()
    reference = form.reference(
        study, "Column with the healthy controls", None, "Each patient is measured against them."
    )
    return ["classify", "predict", str(classifier.whole()), *study.words, *reference]


def _named_like(source: Source, pattern: re.Pattern[str], *, numbers: bool) -> str | None:
    fitting = (column for column in source.columns if (column["distinct"] > 4) == numbers)
    return next((column["name"] for column in fitting if pattern.search(column["name"])), None)


def _outcome(form: Form, source: Source, none: str | None = None) -> tuple[list[str], set[str]]:
    """With the columns that it used."""
    time = form.column(
        "time",
        "Time",
        source,
        lambda column: column["numeric"] and column["distinct"] > 2,
        _named_like(source, _GDC_TIME, numbers=True) or _named_like(source, _TIME, numbers=True),
        "To the event, or to the last follow-up.",
        none=none,
    )
    if not time:
        return [], set()
    event = form.column(
        "event",
        "Event",
        source,
        lambda column: column["levels"] and column["name"] != time,
        _named_like(source, _GDC_EVENT, numbers=False) or _named_like(source, _EVENT, numbers=False),
        "The column that says who had it.",
    )
    levels = {"": "Work it out, and say so in the report"} | {level: level for level in source.levels(event)}
    value = form.choice("event_value", "The value that means the event", levels)
    return [*option("--time", time), *option("--event", f"{event}={value}" if value else event)], {
        time,
        event,
    }


def survival(form: Form) -> list[str]:
    source = form.source("Predict from", lambda result: result.features)
    outcome, used = _outcome(form, source)
    lists: dict[str, tuple[str, Path | Result]] = {}
    if source.dataset:
        lists |= {f"file:{name}": (path.name, path) for name, path in form.uploads("gene_sets").items()}
        lists |= {
            key: (f"The gates of {result.name}", result)
            for key, result in form.results(lambda result: result.has_map).items()
        }
    key = (
        form.choice(
            "genes", "Genes to start from", {"": "All"} | {key: label for key, (label, _) in lists.items()}
        )
        if lists
        else ""
    )
    genes, gate = lists[key][1] if key else None, ""
    if isinstance(genes, Result):
        from unplait.web.maps import current

        names = {name: name for name in current(genes)[0].gene_sets()}
        gate, genes = (
            form.choice("gate", "Gate", {"": "The mean of each"} | names),
            form.gates(genes, "gates.gmt"),
        )
    form.advanced = True
    others = {
        column["name"]: column["name"]
        for column in source.columns
        if varies(column) and column["name"] not in used
    }
    covariates = form.several("covariates", "Clinical covariates", others, [])
    return [
        "survival",
        "fit",
        *source.words,
        *outcome,
        *option("--genes", genes),
        *option("--only", gate),
        *option("--covariates", covariates),
        *form.seed(),
    ]


def _files_named(origin: Any) -> Iterator[Path]:
    if isinstance(origin, dict | list):
        for each in origin.values() if isinstance(origin, dict) else origin:
            yield from _files_named(each)
    elif isinstance(origin, str) and Path(origin).exists():
        yield Path(origin)


def risk(form: Form) -> list[str]:
    from unplait.survival.signature import sources_of

    signature = form.result(
        "signature", "Signature", is_signature, "This needs a survival signature. Learn one first."
    )
    origin = sources_of(signature.whole())
    for path in _files_named([origin.get(key) for key in ("model", "reference", "fractions")]):
        require(
            form.site.catalogue.serves(path) or path.resolve().is_relative_to(form.site.datasets.folder),
            f"{signature.name} needs {path}, which is not served. Name its folder to “unplait explore” too.",
        )
    study = form.source()
    return [
        "survival",
        "predict",
        str(signature.whole()),
        *study.words,
        *_outcome(form, study, "Not known")[0],
    ]
