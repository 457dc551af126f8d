"""The samples and people that occur in two studies."""

from itertools import combinations

import numpy as np
import pandas as pd

from unplait.errors import count, listing
from unplait.notes import note, prefixed
from unplait.prepare.studies import Labelled
from unplait.stats.same_people import same_people

# Ids such as S1 recur by chance. An archive's do not.
_ACCESSION = r"(GSM|[SED]R[RXS]|SAM[NED][A-Z]?)\d{4,}"
_COLUMNS = ["study", "sample", "other_study", "other_sample", "evidence"]


def find_overlaps(studies: list[Labelled], logs: list[pd.DataFrame] | None = None) -> pd.DataFrame:
    """A row for each pair of samples from one person. `logs` is each study's normalised expression, if at hand."""
    with prefixed(None):
        logs = logs or [each.study.normalised().frame() for each in studies]
    profiles = [_well_measured(table) for table in logs]
    rows = []
    for (one, own), (other, theirs) in combinations(zip(studies, profiles, strict=True), 2):
        genes = own.columns.intersection(theirs.columns)
        alike = same_people(own[genes].to_numpy(), theirs[genes].to_numpy())
        found = dict.fromkeys(map(tuple, alike.tolist()), "expression")
        found |= dict.fromkeys(_equal(one.people, other.people), "subject id")
        found |= dict.fromkeys(_equal(_accessions(own.index), _accessions(theirs.index)), "sample id")
        rows += [(one.name, own.index[a], other.name, theirs.index[b], why) for (a, b), why in found.items()]
        if found:
            samples, reasons = own.index[sorted({first for first, _ in found})], sorted(set(found.values()))
            note(
                f"{one.name} and {other.name} are not independent: {count(len(samples), 'sample')} of the first "
                f"({listing(samples, 3)}) match the second by {' and '.join(reasons)}."
                + " If equal subject ids are different people, rename them."
                * ("subject id" in reasons)
            )
    return pd.DataFrame(rows, columns=_COLUMNS)


def cohorts(names: list[str], overlaps: pd.DataFrame) -> np.ndarray:
    """A number for each study, from 0. Studies that share anyone, even through a third, have the same."""
    numbers = np.arange(len(names))
    for one, other in zip(overlaps["study"], overlaps["other_study"], strict=True):
        numbers[numbers == numbers[names.index(other)]] = numbers[names.index(one)]
    return pd.factorize(numbers)[0]


def _well_measured(table: pd.DataFrame) -> pd.DataFrame:
    means = table.mean(skipna=False)
    return table.loc[:, means >= means.quantile(0.25)]


def _accessions(samples: pd.Index) -> pd.Series:
    return samples.to_series().astype(str).str.upper().str.extract(f"({_ACCESSION})")[0]


def _equal(first: pd.Series, second: pd.Series) -> list[tuple[int, int]]:
    one, other = (
        pd.DataFrame({"id": ids.to_numpy(object)}).reset_index().dropna() for ids in (first, second)
    )
    pairs = one.merge(other, on="id")
    return list(zip(pairs["index_x"], pairs["index_y"], strict=True))
