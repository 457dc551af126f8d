"""Which samples count."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from unplait.core.levels import select_samples
from unplait.errors import concerning, count, listing, require
from unplait.io.sheets import Sheet, match_sheet, read_samples, sheet_ids
from unplait.notes import note, prefixed


def choose_samples(
    own: pd.DataFrame, given: Sheet | None, where: Sequence[str] = (), exclude: Sequence[str] = ()
) -> tuple[pd.DataFrame, np.ndarray]:
    """The sheet of the samples that count, and their positions.

    `own` has the annotations that came with the data. A sheet that is given takes precedence over them, and the
    samples that it lacks are left out.
    """
    sheet, kept = read_samples(own), np.ones(len(own), bool)
    if given is not None:
        matched, kept = match_sheet(given, own.index)
        sheet = matched.assign(**dict(sheet.drop(columns=matched.columns, errors="ignore").items()))
        if not kept.all():
            note(f"Left out {count(int((~kept).sum()), 'sample')} not in the sheet.")
    if ids := excluded_ids(exclude, own.index):
        unknown = [name for name in ids if name not in own.index]
        # The sheet may have samples that an earlier verb left out.
        mistyped = [name for name in unknown if given is None or name not in sheet_ids(given)]
        require(
            not mistyped,
            f"there is no sample {listing(mistyped)} to exclude. The samples are {listing(own.index)}.",
        )
        kept = kept & ~own.index.isin(ids)
        note(
            f"Excluded {count(len(ids) - len(unknown), 'sample')}: {listing(own.index[own.index.isin(ids)], 20)}."
        )
    with concerning(given):
        for condition in where:
            kept = kept & select_samples(sheet, condition)
    if where:
        note(f"Kept the {count(int(kept.sum()), 'sample')} with {' and '.join(where)}.")
    require(kept.any(), "no sample is left. Check --where and --exclude.")
    if not kept.all():
        # A column may be numbers once the others' cells are gone.
        with prefixed(None):
            sheet = read_samples(sheet[kept])
    return sheet, np.flatnonzero(kept)


def excluded_ids(exclude: Sequence[str], samples: pd.Index) -> list[str]:
    parts = ([entry] if entry in samples else entry.split(",") for entry in exclude)
    return list(dict.fromkeys(name.strip() for part in parts for name in part))
