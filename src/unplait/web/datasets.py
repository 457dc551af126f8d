"""Uploaded studies: their files, the user's corrections, and what the library makes of them."""

import re
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel

from unplait.core.study import Study
from unplait.errors import InputError, concerning, require
from unplait.io.sheets import read_samples
from unplait.io.tsv import write_table
from unplait.io.worksheets import small_worksheets
from unplait.notes import prefixed, recording
from unplait.prepare.reading import Reading
from unplait.web.columns import describe_columns, likely_group
from unplait.web.keeping import free_name, kept, private_folder, read_state, write_state
from unplait.web.problems import NotFound

DATASET_VERSION = 1
MOST_BYTES = 1 << 30
MOST_FILES = 2000
STATE = ".dataset.json"
Role = Literal["expression", "sheet", "id_map", "gene_sets", "signature", "unused"]
_ONE_OF = ("sheet", "id_map")


class Corrections(BaseModel, extra="forbid"):
    name: str | None = None
    roles: dict[str, Role] | None = None
    scale: str | None = None
    species: str | None = None
    genes_in: str | None = None
    keep_ids: bool | None = None
    group: str | None = None
    control: str | None = None


@dataclass(frozen=True)
class Dataset:
    folder: Path
    state: dict[str, Any] = field(compare=False)

    @property
    def id(self) -> str:
        return self.folder.name

    def files(self, role: str) -> list[Path]:
        return [self.file(name) for name, its in self.state["roles"].items() if its == role]

    def file(self, name: str) -> Path:
        path = self.folder / name
        if name not in self.state["roles"] or path.name != name or path.is_symlink():
            raise NotFound(f"{self.state['name']} has no file {name}.")
        return path

    @property
    def sheet(self) -> Path | None:
        return next(iter(self.files("sheet")), None)

    @property
    def reading(self) -> Reading:
        chosen = {
            name: self.state[name]
            for name in ("scale", "species", "genes_in", "keep_ids")
            if self.state.get(name)
        }
        return Reading(**chosen, id_map=next(iter(self.files("id_map")), None))

    def describe(self) -> dict[str, Any]:
        understood = self.state.get("understood", {})
        return {"id": self.id, "name": self.state["name"]} | {
            key: understood.get(key) for key in ("samples", "genes", "problem")
        }

    def study(self) -> tuple[Study, list[str]]:
        """With the notes that reading it made."""
        paths = tuple(self.files("expression"))
        used = [*paths, *self.files("id_map")]
        return _load(paths, self.reading, tuple(path.stat().st_mtime_ns for path in used))


@kept(1)
def _load(paths: tuple[Path, ...], reading: Reading, stamps: tuple[int, ...]) -> tuple[Study, list[str]]:
    from unplait.prepare.loading import load_study

    with recording() as notes:
        return load_study(list(paths), None, reading), notes


class Datasets:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()

    def all(self) -> list[Dataset]:
        found = []
        for path in sorted(self.folder.glob(f"*/{STATE}")):
            with suppress(InputError):
                found += (
                    []
                    if path.parent.is_symlink()
                    else [Dataset(path.parent, read_state(path, DATASET_VERSION))]
                )
        return found

    def get(self, key: str) -> Dataset:
        found = next((dataset for dataset in self.all() if dataset.id == key), None)
        if found is None:
            raise NotFound(f"there is no study called {key}. It may have been deleted.")
        return found

    def create(self, name: str) -> Dataset:
        with self._lock:
            taken = [path.name for path in private_folder(self.folder).iterdir()]
            folder = private_folder(self.folder / free_name(name, taken))
            write_state(folder / STATE, DATASET_VERSION, {"name": folder.name, "roles": {}})
            return self.get(folder.name)

    def delete(self, key: str) -> None:
        shutil.rmtree(self.get(key).folder)

    def _change(self, key: str, change: Callable[[dict[str, Any]], Any], *, reread: bool = True) -> Dataset:
        with self._lock:
            dataset = self.get(key)
            change(dataset.state)
            dataset.reading  # noqa: B018 (refuses a scale or species that there is not)
            if reread:
                dataset.state.pop("understood", None)
                dataset.state["revision"] = dataset.state.get("revision", 0) + 1
            write_state(dataset.folder / STATE, DATASET_VERSION, dataset.state)
            return dataset

    def place_for(self, key: str, name: str) -> Path:
        dataset = self.get(key)
        require(
            name and name[0] != "." and len(name.encode()) <= 200 and not re.search(r"[/\\\x00-\x1f]", name),
            f"{name[:60]!r} cannot be a file's name here. Rename it: no slash, no leading dot, at most 200 bytes.",
        )
        require(len(dataset.state["roles"]) < MOST_FILES, f"a study can have at most {MOST_FILES:,} files.")
        return dataset.folder / name

    def add(self, key: str, name: str, role: Role) -> Dataset:
        """Take in a file that is already in its place."""
        return self._change(key, lambda state: _assign(state["roles"], name, role))

    def remove(self, key: str, name: str) -> None:
        path = self.get(key).file(name)
        self._change(key, lambda state: state["roles"].pop(name))
        path.unlink(missing_ok=True)

    def correct(self, key: str, corrections: Corrections) -> None:
        changes = corrections.model_dump(exclude_unset=True)
        roles = changes.pop("roles", None) or {}

        def change(state: dict[str, Any]) -> None:
            require(set(roles) <= set(state["roles"]), "there is no such file.")
            require((changes.get("name", state["name"]) or "").strip(), "give the study a name.")
            for name, role in roles.items():
                _assign(state["roles"], name, role)
            state |= ({"control": None} if "group" in changes else {}) | changes

        self._change(key, change, reread=bool(roles or set(changes) - {"name", "group", "control"}))

    def save_sheet(self, key: str, sheet: pd.DataFrame, stem: str) -> Dataset:
        """Under a new name each time, since earlier results name the sheet that they used."""
        with self._lock:
            dataset = self.get(key)
            name = free_name(stem, [Path(name).stem for name in dataset.state["roles"]]) + ".tsv"
            write_table(sheet, dataset.folder / name)
            return self.add(key, name, "sheet")

    def understood(self, key: str) -> Dataset:
        """With state["understood"], which is worked out once for each set of files and corrections."""
        dataset = self.get(key)
        if "understood" in dataset.state or not dataset.files("expression"):
            return dataset
        if "sheet" not in dataset.state["roles"].values() and not dataset.state.get("searched_workbook"):
            dataset = self._adopt_worksheet(dataset)
        found = {"understood": _understand(dataset)}
        revision = dataset.state.get("revision")
        return self._change(
            key, lambda state: state.update(found if state.get("revision") == revision else {}), reread=False
        )

    def _adopt_worksheet(self, dataset: Dataset) -> Dataset:
        """People keep the sample sheet in the same workbook as the values."""
        with suppress(InputError):
            samples = dataset.study()[0].samples
            for name, sheet in small_worksheets(dataset.files("expression")[0], len(samples)).items():
                with suppress(InputError), prefixed(None):
                    if len(read_samples(sheet, samples).dropna(axis=1, how="all").columns):
                        self._change(dataset.id, lambda state: state.update(searched_workbook=True))
                        return self.save_sheet(dataset.id, sheet, f"worksheet {name}")
        return dataset


def _assign(roles: dict[str, str], name: str, role: str) -> None:
    if role in _ONE_OF:
        roles |= {other: "unused" for other, its in roles.items() if its == role}
    roles[name] = role


def _understand(dataset: Dataset) -> dict[str, Any]:
    try:
        study, notes = dataset.study()
    except InputError as error:
        return {"problem": str(error)}
    corner = pd.DataFrame(study.values[:4][:, :5], study.samples[:4], study.genes[:5]).T
    found = {
        "samples": len(study.samples),
        "genes": len(study.genes),
        "species": study.species,
        "scale": study.scale,
        "corner": {
            "samples": list(corner.columns),
            "rows": [[gene, *(f"{value:.6g}" for value in row)] for gene, row in corner.iterrows()],
        },
        "notes": notes,
    }
    try:
        with recording() as more, concerning(dataset.sheet):
            columns = describe_columns(study.chosen(dataset.sheet).sheet)
    except InputError as error:
        return found | {"problem": str(error)}
    return found | {"columns": columns, "likely_group": likely_group(columns), "notes": [*notes, *more]}
