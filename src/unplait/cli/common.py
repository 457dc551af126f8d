"""What all verbs share: their options, and the one way that results are written."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from unplait.genes.collections import COLLECTIONS, DEFAULT
from unplait.io.resources import Resources
from unplait.notes import recording
from unplait.prepare.reading import Reading

if TYPE_CHECKING:
    import pandas as pd

    from unplait.core.origin import Origin
    from unplait.io.workspace import Workspace

Out = Annotated[Path, Parameter(name=["--out", "-o"], help="The folder for the results.")]
NoReport = Annotated[bool, Parameter(help="Skip report.html.")]
Samples = Annotated[
    Path | None,
    Parameter(help="A sample sheet: a table with one row for each sample, a CLS file or a GEO file."),
]
Expression = Annotated[
    list[Path], Parameter(help="Expression files, or a folder of recount3 studies.", consume_multiple=True)
]
ReadingOptions = Annotated[Reading, Parameter(name="*", group="Reading")]
Batch = Annotated[
    str | None,
    Parameter(help="A column of the sample sheet. Genes are standardised within each of its values."),
]
By = Annotated[
    list[str] | None,
    Parameter(help="Columns of the sample sheet to draw the results by. By default the report chooses."),
]
Subject = Annotated[
    str | None,
    Parameter(
        help="The column that says whose each sample is, or none. By default one that the sheet and the expression show."
    ),
]
AdjustedBatch = Annotated[
    str | None,
    Parameter(help="The column of batches to adjust for, or none. By default one plainly called a batch."),
]
Where = Annotated[
    list[str] | None,
    Parameter(help="Use only the samples with COLUMN=VALUE, or COLUMN=A,B. Repeat it for more."),
]
Exclude = Annotated[list[str] | None, Parameter(help="A sample to leave out. Repeat it for more.")]
Groups = Annotated[str | None, Parameter(help="The column of the sample sheet that holds the groups.")]
ReferenceGroup = Annotated[
    str | None,
    Parameter(
        help="COLUMN=VALUE, or beside --by the value: the group to compare with. By default the control, or else the first in order."
    ),
]
Only = Annotated[
    list[str] | None,
    Parameter(help="Use only this list, set, gate or LV, by name or number. Repeat it for more."),
]
MinSetSize = Annotated[int, Parameter(help="Leave out the sets with fewer measured genes.")]
Seed = Annotated[int, Parameter(help="The seed of the random choices.")]
ModelSource = Annotated[
    str, Parameter(help="A model.h5ad or its folder, a model from R, or multiplier or mousiplier.")
]
LargeOptions = Annotated[Resources, Parameter(name="*", group="Large inputs")]
DEFAULT_RESOURCES = Resources()
DEFAULT_READING = Reading()
MOST_ROWS_AS_TEXT = 20_000
_KEYWORDS = (*COLLECTIONS, DEFAULT, "study", "training", "annotated")


@dataclass
class Run:
    folder: Path
    record: dict[str, Any]
    summary: list[str]
    workspace: Workspace

    def table(self, name: str, table: pd.DataFrame) -> None:
        from unplait.io.tsv import write_table

        write_table(table, self.folder / name)

    def by_sample(self, stem: str, table: pd.DataFrame) -> None:
        """A table with a row for each sample: TSV, or Parquet for very many."""
        if len(table) > MOST_ROWS_AS_TEXT:
            table.to_parquet(self.folder / f"{stem}.parquet", use_dictionary=False, compression=None)
        else:
            self.table(f"{stem}.tsv", table)

    def samples(self, sheet: pd.DataFrame, origin: Origin | None = None) -> None:
        """The sample sheet and the values' origin go with the results, for the next verb to read."""
        if origin:
            self.record["origin"] = origin.record(sheet)
        if len(sheet.columns):
            self.by_sample("samples", sheet)

    def report(self, template: str, content: Callable[[], dict[str, Any]]) -> None:
        if not self.record["options"].get("no_report"):
            from unplait.report.page import render

            (self.folder / "report.html").write_text(
                render(template, self.record, **content()), encoding="utf-8"
            )

    @contextmanager
    def part(self, name: str, command: str, notes: list[str]) -> Iterator[Run]:
        """A folder inside this one, which is a whole result of another verb."""
        from unplait.io.results import result_folder

        record = {
            key: self.record[key]
            for key in ("program", "version", "command_line", "working_folder", "options", "seed")
        }
        record |= {"command": command, "notes": notes, "summary": []}
        with result_folder(self.folder / name, record, []) as folder:
            yield Run(folder, record, record["summary"], self.workspace)

    def say(self, line: str) -> None:
        self.summary.append(line)


@contextmanager
def running(command: str, arguments: dict[str, Any], extra_inputs: list[Path] | None = None) -> Iterator[Run]:
    """`arguments` are the verb's own. Those that name files count as its inputs."""
    from importlib.metadata import version

    from unplait.io.results import checksum, result_folder
    from unplait.io.workspace import working

    options: dict[str, Any] = {}
    for name, value in arguments.items():
        options |= asdict(value) if is_dataclass(value) and not isinstance(value, type) else {name: value}
    out, started = options.pop("out"), time.monotonic()
    given = [
        item
        for name, value in options.items()
        if name != "work_dir"
        for item in (value if isinstance(value, list) else [value])
    ]
    # --sets hallmark means the built-in collection, even beside a folder of that name.
    named = [path for path in extra_inputs or [] if path.is_file() or str(path).lower() not in _KEYWORDS]
    inputs = [item for item in [*given, *named] if isinstance(item, Path) and item.exists()]
    record: dict[str, Any] = {
        "program": "unplait",
        "version": version("unplait"),
        "command": command,
        "command_line": shlex.join(["unplait", *sys.argv[1:]]),
        "working_folder": str(Path.cwd()),
        "options": options,
        "seed": options.get("seed"),
    }
    resources = arguments.get("resources", DEFAULT_RESOURCES)
    with (
        recording() as notes,
        working(resources, out) as workspace,
        result_folder(out, record, inputs) as folder,
    ):
        record["notes"] = notes
        run = Run(folder, record, [], workspace)
        yield run
        record |= {
            "summary": run.summary,
            "inputs": {str(path): checksum(path) for path in inputs},
            "seconds": round(time.monotonic() - started, 2),
        }
        workspace.check_inputs()
    print(
        *run.summary,
        f"Wrote {out}" + ("" if "report.html" not in record["outputs"] else f"; open {out / 'report.html'}"),
        sep="\n",
    )


def columns_named(sheet: pd.DataFrame, names: list[str] | None) -> list[str] | None:
    """As the sheet spells them. A mistyped --by should not wait for the analysis."""
    from unplait.io.sheets import sheet_column

    return names and [str(sheet_column(sheet, name, complete=False).name) for name in names]


def title_of(paths: list[Path]) -> str:
    """A file's name, with its folder's where the name alone says nothing."""
    path = paths[0].absolute()
    name = (
        f"{path.parent.name}/{path.name}"
        if path.name.split(".")[0] in ("expression", "activities", "counts", "model")
        else path.name
    )
    return name if len(paths) == 1 else f"{name} and {len(paths) - 1:,} more"
