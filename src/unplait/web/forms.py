"""A form that asks its questions one after another. Each answer is checked against what was offered.

So a request can put nothing on a command line but numbers, and names and files that the app already serves.
"""

import hashlib
import math
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from unplait.errors import InputError, require
from unplait.io.results import whole_file
from unplait.web.catalogue import Result
from unplait.web.columns import describe_columns, is_groups, likely_group
from unplait.web.datasets import Dataset
from unplait.web.keeping import private_folder
from unplait.web.site import Site

Column = dict[str, Any]


class Unanswerable(InputError):
    """The form cannot go on until data is added or corrected."""


@dataclass(unsafe_hash=True)
class Source:
    """Something to analyse: an uploaded study, or a result."""

    name: str
    paths: list[Path] = field(compare=False)
    sheet: Path | None
    columns: list[Column] = field(compare=False)
    reading: list[str] = field(default_factory=list, compare=False)
    group: str | None = None
    control: str | None = None
    dataset: Dataset | None = None
    result: Result | None = None

    @property
    def words(self) -> list[str]:
        return [*map(str, self.paths), *option("--samples", self.sheet), *self.reading]

    def levels(self, name: str | None) -> list[str]:
        return next(
            ([level for level, _ in column["levels"]] for column in self.columns if column["name"] == name),
            [],
        )


def option(name: str, value: Any) -> list[str]:
    if value is None or value is False or value == "":
        return []
    if value is True:
        return [name]
    if isinstance(value, list):
        return [word for each in value for word in option(name, each)]
    text = f"{value:.12g}" if isinstance(value, float) else str(value)
    return [f"{name}={text}"] if text.startswith("-") else [name, text]


def of_dataset(dataset: Dataset) -> Source:
    understood, reading = dataset.state["understood"], dataset.reading
    columns = understood["columns"]
    chosen = dataset.state.get("group") in [column["name"] for column in columns]
    words = [
        word
        for name in ("scale", "species", "genes_in", "keep_ids", "id_map")
        for word in option("--" + name.replace("_", "-"), getattr(reading, name))
    ]
    group = dataset.state["group"] if chosen else likely_group(columns)
    return Source(
        dataset.state["name"],
        dataset.files("expression"),
        dataset.sheet,
        columns,
        words,
        group,
        dataset.state.get("control"),
        dataset,
    )


def of_result(result: Result) -> Source:
    from unplait.web.samples import result_sheet

    columns = describe_columns(result_sheet(result))
    return Source(
        result.name,
        [result.whole()],
        result.table("samples"),
        columns,
        group=likely_group(columns),
        result=result,
    )


class Form:
    """While it is being filled in, an answer that no longer fits gives way to the default. At the start of a job it is refused."""

    def __init__(self, site: Site, answers: Mapping[str, Any], *, final: bool) -> None:
        self.site, self.answers, self.final = site, answers, final
        self.fields: list[dict[str, Any]] = []
        self.advanced = False
        self.subject_matter = ""  # what the result is named after
        self.hint: str | None = None

    def _ask(self, name: str, kind: str, label: str, help: str, value: Any, **more: Any) -> Any:
        self.fields.append(
            {
                "name": name,
                "kind": kind,
                "label": label,
                "help": help,
                "value": value,
                "advanced": self.advanced,
                **more,
            }
        )
        return value

    def _answer(self, name: str, label: str, fits: Callable[[Any], bool], default: Any) -> Any:
        if name in self.answers and fits(self.answers[name]):
            return self.answers[name]
        require(
            name not in self.answers or not self.final,
            f"“{label}” cannot be {str(self.answers.get(name))[:60]!r}.",
        )
        return default

    def choice(
        self, name: str, label: str, choices: Mapping[str, str], default: str | None = None, help: str = ""
    ) -> str:
        default = default if default in choices else next(iter(choices))
        value = self._answer(name, label, lambda given: isinstance(given, str) and given in choices, default)
        return str(self._ask(name, "choice", label, help, value, choices=list(choices.items())))

    def several(
        self, name: str, label: str, choices: Mapping[str, str], default: list[str], help: str = ""
    ) -> list[str]:
        def fits(given: Any) -> bool:
            return isinstance(given, list) and all(
                isinstance(each, str) and each in choices for each in given
            )

        value = self._answer(name, label, fits, default)
        return list(
            self._ask(name, "several", label, help, value, choices=list(choices.items())) if choices else []
        )

    def flag(self, name: str, label: str, default: bool = False, help: str = "") -> bool:
        return bool(
            self._ask(
                name,
                "flag",
                label,
                help,
                self._answer(name, label, lambda given: isinstance(given, bool), default),
            )
        )

    def number(
        self,
        name: str,
        label: str,
        blank: str,
        help: str = "",
        *,
        whole: bool = True,
        slider: tuple[float, float, float] | None = None,
        default: float | None = None,
    ) -> Any:
        """Left blank, the command line decides; `blank` says how. A slider has its ends, and where it rests when blank."""

        def fits(given: Any) -> bool:
            return (
                given is None
                or type(given) is int
                or (type(given) is float and not whole and math.isfinite(given))
            )

        return self._ask(
            name,
            "number",
            label,
            help,
            self._answer(name, label, fits, default),
            blank=blank,
            whole=whole,
            slider=slider,
        )

    def column(
        self,
        name: str,
        label: str,
        source: Source,
        fits: Callable[[Column], Any],
        default: str | None = None,
        help: str = "",
        *,
        none: str | None = None,
    ) -> str:
        """With `none`, the label for choosing no column, it may be ''."""
        names = {column["name"]: column["name"] for column in source.columns if fits(column)}
        if not names and none is None:
            lacking = "a column in its sample sheet that fits" if source.columns else "a sample sheet"
            raise Unanswerable(f"“{label}” needs {source.name} to have {lacking}.")
        return self.choice(name, label, ({"": none} if none else {}) | names, default, help) if names else ""

    def level(self, name: str, label: str, source: Source, column: str, help: str = "") -> str:
        levels = source.levels(column)
        default = source.control if column == source.group else None
        return self.choice(name, label, {level: level for level in levels}, default, help) if levels else ""

    def subject(self, source: Source, earlier: str | None = None) -> str:
        """'none' where the command line would otherwise take a column that the user has turned down."""
        likely = next((column["name"] for column in source.columns if column["subject"]), None)
        help = "If some were sampled more than once, the column that says whose each sample is."
        chosen = self.column(
            "subject",
            "Same person or animal",
            source,
            lambda column: column["distinct"] > 2,
            earlier or likely,
            help,
            none="Each sample is from a different one",
        )
        return chosen or ("none" if likely else "")

    def reference(self, source: Source, label: str, none: str | None, help: str) -> list[str]:
        column = self.column(
            "reference_column", label, source, is_groups, None if none else source.group, help, none=none
        )
        return option(
            "--reference", column and f"{column}={self.level('reference', 'Reference group', source, column)}"
        )

    def datasets(self) -> dict[str, Dataset]:
        ready = (self.site.datasets.understood(dataset.id) for dataset in self.site.datasets.all())
        return {
            f"data:{dataset.id}": dataset
            for dataset in ready
            if "columns" in dataset.state.get("understood", {})
        }

    def results(self, fits: Callable[[Result], Any]) -> dict[str, Result]:
        newest = sorted(self.site.catalogue.results(), key=lambda result: -result.written)
        return {f"result:{result.id}": result for result in newest if fits(result)}

    def source(
        self,
        label: str = "Study",
        results: Callable[[Result], Any] | None = None,
        *,
        studies: bool = True,
        sheet: bool = True,
        help: str = "",
    ) -> Source:
        found = self.results(results or (lambda result: result.command in ("prepare", "pseudobulk")))
        datasets = self.datasets() if studies else {}
        choices = {
            key: f"{dataset.state['name']} (expression)" if results else dataset.state["name"]
            for key, dataset in datasets.items()
        }
        named = {key: result.name for key, result in found.items()}
        if not (choices or named):
            raise Unanswerable(
                "This needs your data first. Add a study."
                if studies
                else "No result that this can use is here yet."
            )
        key = self.choice("source", label, named | choices if results else choices | named, help=help)
        source = of_dataset(datasets[key]) if key in datasets else of_result(found[key])
        self.subject_matter = source.name
        if (
            source.result and source.result.has_drawn_gates
        ):  # its own means are of the gates that it was made with
            source.paths = [self.gates(source.result, "gate_means.tsv")]
        return source if source.dataset or not sheet else self._with_sheet(source)

    def _with_sheet(self, source: Source) -> Source:
        """A result keeps the sheet that it was made with, but its study may have a newer one."""
        assert source.result
        inputs = {Path(path).parent for path in self.site.catalogue.inputs_of(source.result)}
        studies = {key: of_dataset(dataset) for key, dataset in self.datasets().items() if dataset.sheet}
        origin = next(
            (key for key, study in studies.items() if study.sheet and study.sheet.parent in inputs), None
        )
        choices = ({"": "The result's own"} if source.sheet or not studies else {}) | {
            key: f"That of {study.name}" for key, study in studies.items()
        }
        key = self.choice("sheet", "Sample sheet", choices, origin) if studies else ""
        if key:
            study = studies[key]
            return replace(
                source, sheet=study.sheet, columns=study.columns, group=study.group, control=study.control
            )
        return source

    def result(
        self, name: str, label: str, fits: Callable[[Result], Any], missing: str, help: str = ""
    ) -> Result:
        found = self.results(fits)
        if not found:
            raise InputError(missing)
        return found[self.choice(name, label, {key: result.name for key, result in found.items()}, help=help)]

    def uploads(self, role: str) -> dict[str, Path]:
        """The files that were given this role, in any study."""
        return {
            f"{dataset.state['name']}/{path.name}": path
            for dataset in self.site.datasets.all()
            for path in dataset.files(role)
        }

    def seed(self, default: int | None = None) -> list[str]:
        return option(
            "--seed",
            self.number("seed", "Seed", "0", "The same seed gives the same result.", default=default),
        )

    def saved(self, name: str, write: Callable[[Path], Any]) -> Path:
        """A file for the command to read. Its place follows from its content, so the command can always be run again."""
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch, name))
            content = Path(scratch, name).read_bytes()
        inputs = self.site.work_dir / "inputs"
        path = inputs / hashlib.sha256(content).hexdigest()[:10] / name
        if self.final:
            private_folder(private_folder(inputs) / path.parent.name)
            with whole_file(path) as partial:
                partial.write_bytes(content)
        return path

    def gates(self, result: Result, name: str) -> Path:
        """A map's gates as they are now, as gates.json, gates.gmt or gate_means.tsv."""
        from unplait.web.maps import write_current

        return self.saved(name, lambda path: write_current(result, path))
