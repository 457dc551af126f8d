"""Which samples make up each subject's value in each condition. An unpaired study is one condition."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unplait.core.levels import as_labels, find_level, ordered_levels
from unplait.core.subjects import find_subjects
from unplait.errors import count, listing, require
from unplait.io.lazy import Matrix
from unplait.io.sheets import sheet_column
from unplait.notes import note

FEWEST_SAMPLES, ADVISED_SAMPLES = 3, 10


@dataclass(frozen=True)
class Pairing:
    conditions: list[str]  # empty unless paired
    condition: np.ndarray  # for each sample, its condition's number
    subject: np.ndarray  # for each sample, its subject's number, or -1 if it plays no part in the map

    @property
    def shape(self) -> tuple[int, int]:
        return max(len(self.conditions), 1), int(self.subject.max()) + 1

    def blocks(self, genes: int, values_at_once: int) -> list[np.ndarray]:
        """The subjects' numbers, in blocks."""
        conditions, subjects = self.shape
        step = max(1, values_at_once // (conditions * genes))
        return np.split(np.arange(subjects), range(step, subjects, step))

    def spread(self, most: int) -> np.ndarray:
        """Up to this many subjects, evenly spread."""
        return np.linspace(0, self.shape[1] - 1, min(most, self.shape[1])).round().astype(int)

    def of_samples(self, rows: np.ndarray) -> Pairing:
        kept = self.subject[rows]
        numbers = np.searchsorted(np.unique(kept[kept >= 0]), kept)
        return replace(self, condition=self.condition[rows], subject=np.where(kept >= 0, numbers, -1))

    def arrange(self, values: Matrix, subjects: np.ndarray | None = None) -> np.ndarray:
        """Conditions × subjects × genes, from samples × genes. Replicates are averaged."""
        subjects = np.arange(self.shape[1]) if subjects is None else subjects
        rows = np.flatnonzero(np.isin(self.subject, subjects))
        cells = self.condition[rows] * len(subjects) + np.searchsorted(subjects, self.subject[rows])
        block = values[rows]
        if len(cells) > self.shape[0] * len(subjects):
            block = pd.DataFrame(block).groupby(cells).mean().to_numpy()
        elif self.conditions:
            block = block[np.argsort(cells)]
        return block.reshape(self.shape[0], len(subjects), -1)


def pair_samples(
    sheet: pd.DataFrame, subject: str | None, condition: str | None, levels: list[str] | None
) -> Pairing:
    require(condition or not levels, "--level is for a paired map. Add --condition.")
    if condition:
        pairing = _paired(sheet, subject, condition, levels)
    else:
        pairing = Pairing([], np.zeros(len(sheet), int), np.arange(len(sheet)))
    size, unit = pairing.shape[1], "complete subject" if condition else "sample"
    require(
        size >= FEWEST_SAMPLES,
        f"a map needs at least {FEWEST_SAMPLES} {unit}s, and {ADVISED_SAMPLES} or more for a good one, but there "
        f"{'is' if size == 1 else 'are'} {size}.{' Choose fewer conditions with --level.' if condition else ''}",
    )
    if size < ADVISED_SAMPLES:
        note(f"Warning: with only {count(size, unit)}, unrelated genes often look alike. Expect few gates.")
    return pairing


def _paired(sheet: pd.DataFrame, subject: str | None, condition: str, levels: list[str] | None) -> Pairing:
    column = sheet_column(sheet, condition, complete=False)
    people = (
        sheet_column(sheet, subject, complete=False)
        if subject
        else find_subjects(sheet, None, [str(column.name)])
    )
    require(people is not None, "--condition needs --subject, the column that says whose each sample is.")
    assert people is not None
    require(people.name != column.name, "--subject and --condition must be different columns.")
    conditions = list(dict.fromkeys(find_level(column, level) for level in levels or ())) or ordered_levels(
        column
    )
    require(
        len(conditions) > 1,
        f"a paired map needs two or more conditions, and column {column.name!r} gives only {listing(conditions)}.",
    )
    if len(blank := sheet.index[column.isna() | people.isna()]):
        note(f"Left out {count(len(blank), 'sample')} with no subject or condition: {listing(blank, 20)}.")
    numbers, ids = pd.Index(conditions).get_indexer(as_labels(column)), as_labels(people)
    used = (numbers >= 0) & ids.notna().to_numpy()
    tally = pd.crosstab(ids[used].to_numpy(), numbers[used]).reindex(
        columns=range(len(conditions)), fill_value=0
    )
    complete = (tally > 0).all(axis=1)
    if not complete.all():
        lacking = [
            f"{name} (no {listing(np.array(conditions)[row == 0], 3)})"
            for name, row in zip(tally.index[~complete], tally[~complete].to_numpy(), strict=True)
        ]
        note(
            f"Left out of the map {count(len(lacking), 'subject')} lacking a condition: {listing(lacking, 50)}."
        )
    if (repeated := complete & (tally > 1).any(axis=1)).any():
        note(f"Averaged the repeated samples of one condition for {listing(tally.index[repeated], 20)}.")
    return Pairing(conditions, numbers, np.where(used, tally.index[complete].get_indexer(ids), -1))
