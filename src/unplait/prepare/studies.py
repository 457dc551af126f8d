"""A table of studies: each one's expression, sample sheet, labels and controls."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.batches import indicators
from unplait.core.columns import is_named
from unplait.core.levels import REFERENCES, as_labels, ordered_levels
from unplait.core.selection import excluded_ids
from unplait.core.study import Study
from unplait.core.subjects import find_subjects
from unplait.errors import InputError, concerning, count, listing, require
from unplait.genes import OTHER
from unplait.io.grid import read_grid
from unplait.io.sheets import frame_from_grid, label_key, level_name, read_samples, sheet_column
from unplait.io.text import existing
from unplait.notes import note, prefixed
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading

# A table's path; the table itself; or by name, each study's (expression, sheet), AnnData, or dictionary of columns.
type Studies = str | Path | pd.DataFrame | Mapping[str, Any]
_FILES = ("expression", "samples", "id_map", "fractions")
_READING = ("scale", "species", "id_map", "layer")
_KNOWN = ("study", "label", "control", "subset", *_FILES, *_READING)
MAX_STUDIES, _MOST_CELLS = 500, 1_000_000


@dataclass(frozen=True)
class Labelled:
    """One study, without the samples that have no label."""

    name: str
    study: Study  # as read, and not yet normalised, in the species of most studies
    labels: pd.Series  # text, spelled one way across studies
    controls: np.ndarray  # a mask
    people: pd.Series  # each sample's subject id, or NaN
    facts: dict[str, Any] = field(default_factory=dict)  # the table's other columns, such as platform or kind
    fractions: Any = None  # measured ones, as given: a path or a table

    @property
    def sheet(self) -> pd.DataFrame:
        return self.study.sheet

    @property
    def diseases(self) -> list[str]:
        return sorted(set(self.labels[~self.controls]))


def study_rows(source: Studies) -> dict[str, dict[str, Any]]:
    """Each study's filled cells, by column, with paths made whole."""
    if isinstance(source, Mapping):
        rows = [{**_as_row(given), "study": str(name)} for name, given in source.items()]
        return _checked(rows, Path())
    if isinstance(source, pd.DataFrame):
        table = source.reset_index() if str(source.index.name).lower() == "study" else source
        return _checked(_records(table), Path())
    require(
        isinstance(source, str | Path),
        f"studies must be a table, its path, or a dictionary of (expression, sheet), not {type(source).__name__}.",
    )
    with concerning(source):
        path = existing(source)
        return _checked(_records(frame_from_grid(read_grid(path, _MOST_CELLS))), path.parent)


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    titles = table.columns.astype(str).str.strip().str.lower()
    require(
        titles.is_unique,
        f"has more than one column called {listing(titles[titles.duplicated()])}. Rename one.",
    )
    return table.to_dict("records")


def study_files(source: Studies) -> list[Path]:
    """The files that the table names, for the record of a run."""
    rows = study_rows(source).values()
    return [row[name] for row in rows for name in _FILES if isinstance(row.get(name), Path)]


def _as_row(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    if isinstance(given, tuple):
        require(len(given) == 2, "give each study as a pair: (expression, sample sheet).")
        return {"expression": given[0], "samples": given[1]}
    return {"expression": given}


def _checked(rows: Sequence[Mapping[Any, Any]], folder: Path) -> dict[str, dict[str, Any]]:
    require(rows, "lists no study. Give a row for each, under the header study, expression, samples.")
    titles = {str(title).strip().lower() for row in rows for title in row}
    require(
        {"study", "expression"} <= titles,
        f"a table of studies needs the columns study, expression and samples, and this has: {listing(rows[0])}.",
    )
    require(len(rows) <= MAX_STUDIES, f"lists {len(rows):,} studies, and the limit is {MAX_STUDIES}.")
    checked: dict[str, dict[str, Any]] = {}
    for number, given in enumerate(rows, 1):
        row = {
            str(title).strip().lower() if str(title).strip().lower() in _KNOWN else str(title): cell
            for title, cell in given.items()
            if not (pd.api.types.is_scalar(cell) and (pd.isna(cell) or not str(cell).strip()))
        }
        require(
            {"study", "expression"} <= set(row), f"row {number} lacks its study or expression. Fill it in."
        )
        name = level_name(row.pop("study")).strip()
        require(name not in checked, f"has more than one study called {name}. Give each its own name.")
        row |= {title: str(row[title]).strip().lower() for title in ("scale", "species") if title in row}
        for title in _FILES:
            if isinstance(row.get(title), str | Path):
                # The table may have been written on Windows, whose "Copy as path" adds quotes.
                row[title] = folder / Path(str(row[title]).strip(' "').replace("\\", "/")).expanduser()
                require(
                    row[title].exists(),
                    f"study {name}: there is no file {row[title]}. Relative paths start from the table's folder.",
                )
        checked[name] = row
    return checked


def read_studies(
    source: Studies,
    label: str = "group",
    control: str | Sequence[str] | None = None,
    reading: Reading | None = None,
    *,
    subject: str | None = None,
    fewest_controls: int = 2,
) -> list[Labelled]:
    """`control` is the label or labels of controls; by default the one called control, healthy or the like.

    A study's own cells override the arguments: label, control (several with ;), scale, species, id_map and layer.
    Its `subset` keeps the samples with COLUMN=VALUE (several conditions with ;).
    """
    wanted = [control] if isinstance(control, str | int | float) else list(control or [])
    studies, reading, applied = [], reading or Reading(), set[str]()
    for name, row in study_rows(source).items():
        with concerning(f"study {name}"), prefixed(f"{name}: "):
            studies.append(_read_one(name, row, label, wanted, reading, subject, applied))
            size, labels = int(studies[-1].controls.sum()), studies[-1].labels
            require(
                size >= fewest_controls,
                f"has {count(size, 'control') if size else 'no controls'}, and at least {fewest_controls} are needed, since each "
                f"study is measured against its own. Its labels are: {listing(ordered_levels(labels), 20)}. If one of these can "
                "stand for controls, give it in a column 'control' of the table of studies. Otherwise take the study out.",
            )
    require(
        subject is None or subject.casefold() == "none" or any(each.people.notna().any() for each in studies),
        f"no study's sample sheet has the column {subject!r}. Check the spelling of --subject.",
    )
    asked = [*(reading.where or ()), *excluded_ids(reading.exclude or (), pd.Index(applied))]
    unused = [choice for choice in asked if choice not in applied]
    require(
        not unused, f"no study has the column or sample of {listing(unused)}. Check --where and --exclude."
    )
    known = {label_key(name) for each in studies for name in each.labels}
    unknown = [value for value in wanted if label_key(level_name(value).strip()) not in known]
    require(not unknown, f"no study has the label {listing(unknown)}. Check the spelling of --control.")
    return _in_one_species(_spelled_alike(studies))


def _read_one(
    name: str,
    row: dict[str, Any],
    label: str,
    wanted: list[Any],
    reading: Reading,
    subject: str | None,
    applied: set[str],
) -> Labelled:
    def applying(sheet: pd.DataFrame) -> tuple[list[str], list[str]]:
        """A choice holds for the studies that have its column or its sample."""
        conditions = [*_parts(row.get("subset")), *(reading.where or ())]
        ids = excluded_ids(reading.exclude or (), sheet.index)
        return [each for each in conditions if _has_column(sheet, each)], [
            each for each in ids if each in sheet.index
        ]

    # What the sheet can decide is decided first, so that those samples have no say in the scale.
    with prefixed(None):
        where, exclude = applying(read_samples(row["samples"])) if "samples" in row else ([], [])
    own = replace(reading, where=where, exclude=exclude, **{key: row[key] for key in _READING if key in row})
    study = load_study(row["expression"], row.get("samples"), own)
    conditions, ids = applying(study.sheet)
    applied.update(where, exclude, conditions, ids)
    left = [each for each in dict.fromkeys([*_parts(row.get("subset")), *conditions]) if each not in where]
    study = study.chosen(None, left, ids)
    sheet, label = study.sheet, str(row.get("label", label))
    require(
        len(sheet.columns), "has no sample sheet. Name one in the column 'samples' of the table of studies."
    )
    labels = as_labels(sheet_column(sheet, label, complete=False))
    require(labels.notna().any(), f"no sample has a value in column {label!r}.")
    if (blank := labels.isna().to_numpy()).any():
        note(f"Left out {count(int(blank.sum()), 'sample')} with no {label}: {listing(labels.index[blank])}.")
        study, labels = study.of_samples(np.flatnonzero(~blank)), labels[~blank]
    values = _parts(row.get("control")) or wanted or _usual_controls(labels)
    controls = labels.map(label_key).isin({label_key(level_name(value).strip()) for value in values})
    people = _people(name, study, subject, str(labels.name))
    facts = {title: cell for title, cell in row.items() if title not in _KNOWN}
    return Labelled(name, study, labels, controls.to_numpy(bool), people, facts, row.get("fractions"))


def _has_column(sheet: pd.DataFrame, condition: str) -> bool:
    return any(
        condition.casefold().replace(" ", "").startswith(f"{title}=".casefold().replace(" ", ""))
        for title in sheet
    )


def _people(name: str, study: Study, subject: str | None, label: str) -> pd.Series:
    """Unlike within one study, a column of people matters even if no id repeats: its ids may recur in another study."""
    sheet, nobody = study.sheet, pd.Series(np.nan, study.samples, dtype=object)
    if subject:
        return next(
            (as_labels(sheet[title]) for title in sheet if title.casefold() == subject.casefold()), nobody
        )
    groups = np.column_stack([np.ones(len(sheet)), indicators(as_labels(sheet[label]))])
    with prefixed(None):
        values = study.log().values
    found = find_subjects(sheet, None, [label], values, groups)
    if found is not None and not is_named(found.name, "person"):
        return f"{name}: " + found  # pair 1 of one study is not pair 1 of another
    titles = [
        title
        for title in sheet
        if title != label and is_named(title, "person") and sheet[title].nunique() > 2
    ]
    return as_labels(sheet[titles[0] if found is None else found.name]) if titles else nobody


def _usual_controls(labels: pd.Series) -> list[str]:
    first = ordered_levels(labels)[0]
    return [first] if any(pattern.fullmatch(first) for pattern in REFERENCES) else []


def _parts(cell: Any) -> list[str]:
    if isinstance(cell, list | tuple):
        return [level_name(part) for part in cell]
    return [] if cell is None else [part for part in level_name(cell).split(";") if part.strip()]


def _spelled_alike(studies: list[Labelled]) -> list[Labelled]:
    uses = Counter(label for each in studies for label in each.labels)
    commonest = {label_key(label): label for label, _ in reversed(uses.most_common())}
    spelling = {label: commonest[label_key(label)] for label in uses}
    if changed := [f"{old} as {new}" for old, new in spelling.items() if old != new]:
        note(f"Across the studies, read {listing(changed)}.")
    return [replace(each, labels=each.labels.map(spelling)) for each in studies]


def _in_one_species(studies: list[Labelled]) -> list[Labelled]:
    species = Counter(each.study.species for each in studies).most_common(1)[0][0]
    alike = []
    for each in studies:
        if (each.study.species == OTHER) != (species == OTHER) and not each.study.keep_ids:
            usual = next(other for other in studies if other.study.species == species)
            raise InputError(
                f"the ids of study {each.name} ({listing(each.study.genes[:4])}) are of another kind than those of "
                f"{usual.name} ({listing(usual.study.genes[:4])}). Give it an id_map or a species in the table of studies."
            )
        with prefixed(f"{each.name}: "):
            alike.append(replace(each, study=each.study.as_species(species)))
    return alike
