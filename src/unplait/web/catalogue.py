"""The result folders under the served folders. Requests name them by id, and never by path."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unplait.errors import InputError
from unplait.io.map_folders import gates_changed, gates_file, map_folder
from unplait.io.results import RECORD, read_record
from unplait.web.problems import NotFound
from unplait.web.publishing import REPORT, Choices, Shown

DEEPEST = 4
FEATURE_TABLES = ("activities", "scores", "fractions", "gate_means")
_SKIPPED = ("node_modules", "site-packages", "__pycache__", "uploads")


@dataclass(frozen=True)
class Result:
    """Equal to another only while its run.json is unchanged, so it serves as a key for what is loaded from it."""

    id: str
    folder: Path
    written: int
    name: str = field(compare=False)
    parent: str | None = field(compare=False)
    record: dict[str, Any] = field(compare=False)
    shown: Shown | None = None  # on a published site; otherwise all is

    @property
    def command(self) -> str:
        return str(self.record.get("command"))

    @property
    def summary(self) -> list[str]:
        """It may name samples and annotations, as the report may."""
        return list(self.record.get("summary") or []) if self.shows(REPORT) else []

    @property
    def own_files(self) -> list[str]:
        return [name for name in self.record["outputs"] if self._is_own(name)]

    @property
    def files(self) -> list[str]:
        return [name for name in self.own_files if self.shows(name)]

    def shows(self, name: str) -> bool:
        return self.shown is None or name in self.shown.files

    def shows_column(self, name: str) -> bool:
        return self.shown is None or self.shown.has_column(name)

    def _is_own(self, name: str) -> bool:
        path = self.folder / name
        return path.name == name and path.is_file() and not path.is_symlink()

    def file(self, name: str, *, withheld_too: bool = False) -> Path:
        """`withheld_too` is for a page that shows only a part of the file."""
        listed = name == RECORD or name in self.record["outputs"]
        if listed and self._is_own(name) and (withheld_too or self.shows(name)):
            return self.folder / name
        raise NotFound(f"{self.name} has no {'published ' * bool(self.shown)}file {name}.")

    def table(self, *stems: str, withheld_too: bool = False) -> Path | None:
        names = (f"{stem}{ending}" for stem in stems for ending in (".tsv", ".parquet"))
        files = self.own_files if withheld_too else self.files
        return next((self.folder / name for name in names if name in files), None)

    def whole(self) -> Path:
        """The folder, to hand to the library, once it is sure that nothing in it leads elsewhere."""
        if link := next((path for path in self.folder.iterdir() if path.is_symlink()), None):
            raise NotFound(
                f"{self.name}: {link.name} is a link, which the app does not follow. Copy the file in."
            )
        return self.folder

    @property
    def has_model(self) -> bool:
        return "model.h5ad" in self.record["outputs"]

    @property
    def has_map(self) -> bool:
        return "map.h5ad" in self.record["outputs"]

    @property
    def has_drawn_gates(self) -> bool:
        """Whether the gates were drawn or edited after the result was written."""
        try:
            return bool(self.has_map and map_folder(self.folder) and gates_changed(self.whole()))
        except InputError:  # the page that needs the gates says what is wrong with them
            return True

    @property
    def revision(self) -> str:
        """Changes whenever the result or its gates do."""
        if not self.has_drawn_gates:
            return str(self.written)
        return f"{self.written}-{hashlib.sha256(gates_file(self.whole()).read_bytes()).hexdigest()[:12]}"

    @property
    def features(self) -> Path | None:
        return self.table(*FEATURE_TABLES)

    def describe(self) -> dict[str, Any]:
        summary = self.summary or [""]
        return {
            "id": self.id,
            "name": self.name,
            "parent": self.parent,
            "command": self.command,
            "written": self.written // 1_000_000,
            "headline": str(summary[0]),
        }


class Catalogue:
    def __init__(self, roots: list[Path], published: Choices | None = None) -> None:
        self.published = published
        self.roots = list(dict.fromkeys(root.resolve() for root in roots))
        self._known: dict[str, Result] = {}

    def results(self) -> list[Result]:
        """Looks again, since the command line may have written more."""
        found: dict[str, Result] = {}
        by_folder: dict[Path, Result] = {}
        earlier = {result.folder: result for result in self._known.values()}
        for root in self.roots:
            for folder, written in _with_parts(root) if self.published else with_records(root, self.roots):
                old = earlier.get(folder)
                record = old.record if old and old.written == written else read_record(folder)
                if record is None or folder in by_folder:
                    continue
                parts = folder.relative_to(root.parent if (root / RECORD).exists() else root).parts
                # Ids outlive a restart, so that addresses do. One that is taken gets the folders above it too.
                ids = ("~".join(folder.parts[-number:]) for number in range(len(parts), len(folder.parts)))
                key = next((key for key in ids if key not in found), f"{folder.name}~{len(found)}")
                parent = by_folder.get(folder.parent)
                name = f"{parent.name}/{folder.name}" if parent else key.replace("~", "/")
                command = str(record.get("command"))
                shown = self.published.of(name, command, record["outputs"]) if self.published else None
                found[key] = by_folder[folder] = Result(
                    key, folder, written, name, parent.id if parent else None, record, shown
                )
        self._known = found
        return list(found.values())

    def get(self, key: str) -> Result:
        result = self._known.get(key)
        if result is None or _written(result.folder) != result.written:
            self.results()
            result = self._known.get(key)
        if result is None:
            raise NotFound(f"there is no result called {key}. It may have been moved or deleted.")
        return result

    def at(self, folder: Path) -> Result | None:
        return next((result for result in self.results() if result.folder == folder), None)

    def inputs_of(self, result: Result) -> dict[str, str]:
        """The checksum of each file that it was made from. A part of a full analysis has those of the whole."""
        whole = self._known.get(result.parent or "", result)
        return dict(result.record.get("inputs") or whole.record.get("inputs") or {})

    def serves(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(root) for root in self.roots)

    def model_of(self, result: Result) -> Result | None:
        """The model whose LVs a result is about, if it is served too."""
        if result.has_model:
            return result
        wanted = result.record.get("model")
        models = (other for other in self._known.values() if other.has_model)
        return next(
            (
                other
                for other in models
                if (other.parent == result.id and result.command in ("analyse", "demo"))
                or (wanted and other.record.get("model") == wanted)
            ),
            None,
        )


def _written(folder: Path) -> int | None:
    with suppress(OSError):
        if not (folder / RECORD).is_symlink() and folder.resolve() == folder:
            return (folder / RECORD).stat().st_mtime_ns
    return None


def _with_parts(folder: Path) -> Iterator[tuple[Path, int]]:
    """A result, and the results that its own run wrote inside it."""
    if (written := _written(folder)) is not None and (record := read_record(folder)):
        yield folder, written
        for path in sorted(folder.iterdir()):
            if path.name in record["outputs"] and path.is_dir():
                yield from _with_parts(path)


def with_records(root: Path, roots: list[Path]) -> Iterator[tuple[Path, int]]:
    for top, folders, files in os.walk(root):
        here = Path(top)
        deeper = len(here.parts) - len(root.parts) < DEEPEST
        folders[:] = sorted(
            name
            for name in folders
            if deeper
            and here / name not in roots
            and name[0] != "."
            and name not in _SKIPPED
            and not name.endswith(".zarr")
        )
        if RECORD in files and (written := _written(here)) is not None:
            yield here, written
