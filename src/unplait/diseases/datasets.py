"""A data set is one disease of one study, with that study's controls."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unplait.comparison.compare import answer
from unplait.comparison.question import Question
from unplait.core.batches import batch_columns
from unplait.core.covariates import beside_groups, column_terms, named_columns
from unplait.core.features import Features
from unplait.core.formula import formula_of
from unplait.errors import InputError, concerning, count, listing, require
from unplait.io.sheets import sheet_column
from unplait.notes import note, prefixed
from unplait.prepare.studies import Labelled

DEMOGRAPHICS = {
    "age": re.compile(r"age([ _.(]+(in.)?(years?|yrs?|y|months?)\)?)?", re.I),
    "sex": re.compile(r"sex|gender", re.I),
    "race": re.compile(r"race|ethnicity|ancestry", re.I),
}
MIN_CASES = 2
STATUS, PERSON = "case or control", "whose sample"


@dataclass(frozen=True)
class Dataset:
    name: str
    source: Labelled
    disease: str
    rows: np.ndarray  # a mask of the study's samples
    sheet: pd.DataFrame  # of those: whether a case, whose, the covariates and the batches
    covariates: list[str]
    batch: str | None  # as for --batch

    @property
    def people(self) -> pd.Series:
        """How many there are, by case and control."""
        return self.sheet.groupby(STATUS)[PERSON].nunique()

    def differences(self, data: Features) -> pd.DataFrame:
        """Cases against controls, by feature. `data` has all the study's samples."""
        own = replace(data.of_samples(self.rows), sheet=self.sheet)
        design = formula_of(column_terms(self.sheet, [STATUS, *self.covariates]).values())
        with concerning(f"data set {self.name}"), prefixed(None):
            table = answer(own, Question(design, PERSON, batch=self.batch)).table
        return table[table["contrast"] == "case - control"].set_index("feature")[["effect", "t", "p", "fdr"]]


def split_studies(studies: list[Labelled], wanted: list[str] | None, batch: str | None) -> list[Dataset]:
    names = named_columns(wanted, {title for study in studies for title in study.sheet})
    if [name.casefold() for name in names] == ["none"]:
        names = {}
    folded = {name.casefold(): grouped for name, grouped in names.items()}
    known = {title.casefold() for study in studies for title in study.sheet}
    unknown = [name for name in names if name.casefold() not in known]
    require(
        not unknown,
        f"no study's sample sheet has a column {listing(unknown)}. Check the spelling of --covariates.",
    )
    require(
        batch is None or batch.casefold() in {"none", *known},
        f"no study's sample sheet has a column {batch!r}. Check the spelling of --batch.",
    )
    datasets = []
    for study in studies:
        columns = (
            [title for title in study.sheet if title.casefold() in folded]
            if wanted
            else list(demographics(study).values())
        )
        own_batch = batch if batch is None or batch.casefold() in map(str.casefold, study.sheet) else "none"
        batches = [
            str(column.name) for column in batch_columns(study.sheet, own_batch, (), study.study.origin.batch)
        ]
        own_ids = "sample " + study.sheet.index.to_series().astype(str)
        people = study.people.where(study.people.notna(), own_ids)
        if not study.diseases:
            note(f"{study.name}: Left out, since it has only controls.")
        for disease in study.diseases:
            name = study.name if len(study.diseases) == 1 else f"{study.name}/{disease}"
            cases = (study.labels == disease).to_numpy()
            with concerning(f"data set {name}"), prefixed(f"{name}: "):
                if min(people[cases].nunique(), people[study.controls].nunique()) < MIN_CASES:
                    note(f"Left out, since it lacks {MIN_CASES} people in each group.")
                    continue
                rows = cases | study.controls
                sheet = study.sheet.loc[rows, list(dict.fromkeys([*columns, *batches]))].assign(
                    **{STATUS: np.where(cases[rows], "case", "control"), PERSON: people[rows]}
                )
                if not people[rows].is_unique:
                    note(
                        f"Allowed for repeated samples: {rows.sum():,} from {count(people[rows].nunique(), 'subject')}."
                    )
                if used := [name for name in batches if sheet[name].nunique() > 1]:
                    note(f"Adjusted for the batches of {listing(used)}. --batch none turns that off.")
                entries = {
                    title: f"C({title})" if folded.get(title.casefold()) else title for title in columns
                }
                datasets.append(
                    Dataset(
                        name, study, disease, rows, sheet, _usable(sheet, entries, bool(wanted)), own_batch
                    )
                )
    require(
        len(datasets) > 1,
        f"there is {'only one' if datasets else 'no'} data set, of a disease and its controls, and at least two are needed. For one, use 'unplait compare'.",
    )
    titles = pd.Index([dataset.name for dataset in datasets])
    require(
        titles.is_unique, f"two data sets are called {listing(titles[titles.duplicated()])}. Rename a study."
    )
    return datasets


def demographics(study: Labelled) -> dict[str, str]:
    """The sheet's column for each of age, sex and race that it has."""
    found = {
        kind: next(filter(pattern.fullmatch, study.sheet), None) for kind, pattern in DEMOGRAPHICS.items()
    }
    return {kind: title for kind, title in found.items() if title}


def _usable(sheet: pd.DataFrame, entries: dict[str, str], asked_for: bool) -> list[str]:
    """A covariate that the user named must work. One taken by default is given up if it does not."""
    usable: list[str] = []
    for name, entry in entries.items():
        if sheet[name].nunique() < 2:
            continue
        try:
            with prefixed(None):
                beside_groups(sheet, column_terms(sheet, [*usable, entry]), STATUS)
            usable.append(entry)
        except InputError as error:
            if asked_for:
                raise
            gaps = sheet_column(sheet, name, complete=False).isna().sum()
            note(
                f"Did not adjust for {name}: "
                + (f"it is missing for {count(int(gaps), 'sample')}." if gaps else str(error))
            )
    if usable:
        note(f"Adjusted for {listing(usable)}.")
    return usable
