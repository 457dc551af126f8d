"""The samples and people that occur in two studies."""

from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from unplait.core.moments import Moments
from unplait.errors import count, listing
from unplait.notes import note, prefixed
from unplait.prepare.studies import Labelled
from unplait.stats.same_people import same_people, telling_genes

# Ids such as S1 recur by chance. An archive's do not.
_ACCESSION = r"(GSM|[SED]R[RXS]|SAM[NED][A-Z]?)\d{4,}"
_COLUMNS = ["study", "sample", "other_study", "other_sample", "evidence"]


class _Profile(NamedTuple):
    name: str
    samples: pd.Index
    values: np.ndarray
    columns: np.ndarray  # for each gene of any study, its place in `values`
    sds: np.ndarray  # for each of those genes, NaN unless it is well measured here
    people: dict[Any, np.ndarray]  # the rows with each id
    accessions: dict[Any, np.ndarray]

    @classmethod
    def of(cls, study: Labelled, logs: pd.DataFrame, genes: pd.Index) -> _Profile:
        moments, columns = Moments.of(logs.to_numpy()), logs.columns.get_indexer(genes)
        usable = (moments.counts == len(logs)) & (moments.means >= np.quantile(moments.means, 0.25))
        sds = np.append(np.where(usable, moments.sds, np.nan), np.nan)[columns]
        accessions = logs.index.to_series().astype(str).str.upper().str.extract(f"({_ACCESSION})")[0]
        ids = _rows_by_id(study.people), _rows_by_id(accessions)
        return cls(study.name, logs.index, logs.to_numpy(), columns, sds, *ids)


def find_overlaps(studies: list[Labelled], logs: list[pd.DataFrame] | None = None) -> pd.DataFrame:
    """A row for each pair of samples from one person. `logs` is each study's normalised expression, if at hand."""
    with prefixed(None):
        logs = logs or [each.study.log().frame() for each in studies]
    genes = pd.Index(dict.fromkeys(gene for table in logs for gene in table.columns))
    profiles, rows = [_Profile.of(each, table, genes) for each, table in zip(studies, logs, strict=True)], []
    for one, other in combinations(profiles, 2):
        chosen = telling_genes(one.sds, other.sds)
        alike = same_people(*(each.values[:, each.columns[chosen]] for each in (one, other)))
        found = dict.fromkeys(map(tuple, alike.tolist()), "expression")
        found |= dict.fromkeys(_equal(one.people, other.people), "subject id")
        found |= dict.fromkeys(_equal(one.accessions, other.accessions), "sample id")
        rows += [
            (one.name, one.samples[a], other.name, other.samples[b], why) for (a, b), why in found.items()
        ]
        if found:
            samples, reasons = one.samples[sorted({first for first, _ in found})], sorted(set(found.values()))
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


def _rows_by_id(ids: pd.Series) -> dict[Any, np.ndarray]:
    return ids.groupby(ids.to_numpy(object)).indices


def _equal(first: dict[Any, np.ndarray], second: dict[Any, np.ndarray]) -> list[tuple[int, int]]:
    return [pair for key in first if key in second for pair in product(first[key], second[key])]
