"""Whether being in the cluster goes with a platform, the patients' demographics or a kind of disease."""

from typing import Any

import numpy as np
import pandas as pd

from unplait.core.levels import as_labels
from unplait.diseases.datasets import Dataset, demographics
from unplait.io.sheets import read_samples
from unplait.notes import prefixed
from unplait.stats.fdr import benjamini_hochberg
from unplait.stats.fisher import fisher_p, odds_ratio

_COLUMNS = ["property", "level", "test", "inside", "outside", "odds_ratio", "p", "fdr"]
_SEXES = {"f": 1, "female": 1, "woman": 1, "m": 0, "male": 0, "man": 0}


def properties(datasets: list[Dataset]) -> pd.DataFrame:
    """For each data set: its cases' median age and shares of sex and race, and the other columns of the table of studies."""
    rows = [_of_cases(dataset) | _given(dataset) for dataset in datasets]
    with prefixed(None):
        table = read_samples(pd.DataFrame(rows, [dataset.name for dataset in datasets]))
    races = [name for name in table if name.startswith("share of race ")]
    known = table[races].notna().any(axis=1)
    table.loc[known, races] = table.loc[known, races].fillna(0.0)
    return table.dropna(axis=1, how="all")


def _of_cases(dataset: Dataset) -> dict[str, Any]:
    study, found = dataset.source, {}
    cases = (study.labels == dataset.disease).to_numpy()
    cases = cases & ~(study.people.where(cases).duplicated() & study.people.notna()).to_numpy()
    for kind, title in demographics(study).items():
        column = study.sheet.loc[cases, title].dropna()
        if kind == "age":
            years = pd.to_numeric(column, errors="coerce").dropna() / (12 if "month" in title.lower() else 1)
            found["median age"] = years.median() if len(years) else np.nan
        elif kind == "sex":
            found["share of females"] = (
                column.map(lambda cell: _SEXES.get(str(cell).lower(), np.nan)).astype(float).mean()
            )
        elif not pd.api.types.is_numeric_dtype(column):  # codes mean something else in each study
            shares = as_labels(column).str.casefold().value_counts(normalize=True)
            found |= {f"share of race {race}": share for race, share in shares.items()}
    return found


def _given(dataset: Dataset) -> dict[str, Any]:
    """A cell such as 'tb=infection; sarcoidosis=inflammation' has a value for each disease of its study."""
    found = {}
    for title, cell in dataset.source.facts.items():
        pairs = (part.partition("=") for part in str(cell).split(";"))
        values = {disease.strip().casefold(): value.strip() for disease, equals, value in pairs if equals}
        by_disease = values.keys() & {disease.casefold() for disease in dataset.source.diseases}
        found[title] = values.get(dataset.disease.casefold()) if by_disease else cell
    return found


def cluster_tests(table: pd.DataFrame, inside: pd.Series, cohorts: pd.Series) -> pd.DataFrame:
    """Data sets of one cohort on the same side count once for each value, as they are not independent."""
    rows = []
    for name, column in table.items():
        own = pd.DataFrame({"value": column, "inside": inside, "cohort": cohorts}).dropna()
        if own["inside"].nunique() == 2 and own["value"].nunique() > 1:
            test = _of_number if pd.api.types.is_numeric_dtype(column) else _of_levels
            rows += [{"property": name, **row} for row in test(own)]
    tests = pd.DataFrame(rows, columns=_COLUMNS)
    return tests.assign(fdr=benjamini_hochberg(tests["p"].to_numpy(float)))


def _of_number(own: pd.DataFrame) -> list[dict[str, Any]]:
    from unplait.stats.ranks import rank_sums

    means = own.groupby(["inside", "cohort"])["value"].mean()
    p = rank_sums(means.to_numpy()[:, None], means.index.get_level_values(0).to_numpy(int), [(0, 1)])[
        0
    ].p.item()
    medians = means.groupby(level=0).median()
    return [{"level": "", "test": "Wilcoxon", "inside": medians[True], "outside": medians[False], "p": p}]


def _of_levels(own: pd.DataFrame) -> list[dict[str, Any]]:
    counts = own.drop_duplicates().groupby("value")["inside"].agg(["sum", "size"])
    inside, totals = counts["sum"].to_numpy(int), counts["size"].to_numpy(int)
    if totals.max() == 1:
        return []  # a name or an accession, which nothing shares
    rows = [
        {
            "level": "",
            "test": "Fisher",
            "inside": inside.sum(),
            "outside": (totals - inside).sum(),
            "p": fisher_p(inside, totals),
        }
    ]
    for level, chosen, total in zip(counts.index, inside, totals, strict=True):
        if total > 1:
            pair = np.array([chosen, inside.sum() - chosen]), np.array([total, totals.sum() - total])
            rows.append(
                {
                    "level": level,
                    "test": "Fisher",
                    "inside": chosen,
                    "outside": total - chosen,
                    "odds_ratio": odds_ratio(*pair),
                    "p": fisher_p(*pair),
                }
            )
    return rows
