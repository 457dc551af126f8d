"""Take chosen LVs out of an expression table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unplait.core.covariates import column_terms, with_intercept
from unplait.core.study import Study
from unplait.errors import count, listing, require
from unplait.latent.model import Model
from unplait.latent.transfer import project_study
from unplait.notes import note
from unplait.stats.linear import by_missingness, reduced_svd

MIN_DF = 3
MUCH = 0.25


@dataclass(frozen=True)
class Removal:
    study: Study  # on a log scale
    activities: pd.DataFrame  # samples × the LVs removed
    genes: pd.Series  # the share of each gene's variance that went
    lvs: pd.DataFrame  # for every LV: name, removed, and the share of its variance that went


def without(values: np.ndarray, nuisance: np.ndarray, protected: np.ndarray) -> np.ndarray:
    """Each column less the part that `nuisance` has in a fit on both, as limma's removeBatchEffect. Means stay.

    A column with too few values for the fit becomes NaN.
    """
    design, size = np.hstack([nuisance, protected]), nuisance.shape[1]
    design = (design - design.mean(axis=0)) / design.std(axis=0)
    cleaned = np.full(values.shape, np.nan)
    for rows, columns in by_missingness(values):
        own = design[rows] - design[rows].mean(axis=0)
        if len(own) > design.shape[1] + MIN_DF:
            data, samples = values[rows][:, columns], np.arange(len(values))[rows]
            fitted = own[:, :size] @ (np.linalg.pinv(own)[:size] @ (data - data[0]))
            cleaned[np.ix_(samples, np.arange(values.shape[1])[columns])] = data - fitted
    return cleaned


def _keys(model: Model, wanted: Sequence[str | int]) -> list[str]:
    """LVs by number, key or name. A name stands for every LV that has it."""
    names, keys = model.names.str.casefold(), []
    for given in wanted:
        named = list(model.lvs[(names == str(given).strip().casefold()) & (names != "")])
        keys += named or [model.key(part.strip()) for part in str(given).split(",")]
    return list(dict.fromkeys(keys))


def _variance_lost(before: pd.DataFrame, after: pd.DataFrame) -> pd.Series:
    spread = before.var()
    return (1 - after.var() / spread.where(spread > 0)).rename("variance_removed")


def remove_from(
    model: Model,
    study: Study,
    lvs: Sequence[str | int],
    keep: Sequence[str | int],
    protect: Sequence[str],
) -> Removal:
    sheet = study.sheet
    removed, kept, columns = _keys(model, lvs), _keys(model, keep), column_terms(sheet, protect)
    require(removed, "no LV was chosen. Name one with --lv.")
    require(
        not set(removed) & set(kept),
        f"{listing(sorted(set(removed) & set(kept)))} cannot be both removed and kept.",
    )
    require(len(study.samples) >= 3, "removing LVs is a regression across samples, so it needs at least 3.")
    activities = project_study(model, study).activities.astype(float)
    used = activities[removed + kept]
    require(
        (used.std() > 0).all(),
        f"{listing(used.columns[~(used.std() > 0)])} cannot be scored in these data, which lack too many of the genes. Leave it out.",
    )
    require(
        used.notna().all(axis=None),
        f"too few genes are measured in {listing(used.index[used.isna().any(axis=1)])}. Leave those samples out.",
    )
    nuisance = used[removed].to_numpy()
    protected = np.hstack([used[kept].to_numpy(), with_intercept(sheet, columns)[:, 1:]])
    terms = len(removed) + protected.shape[1]
    require(
        len(used) > terms + MIN_DF,
        f"has {len(used)} samples, and fitting {count(terms, 'term')} to each gene needs {terms + MIN_DF + 1}. Remove or protect fewer.",
    )
    both = np.hstack([nuisance, protected])
    require(
        len(reduced_svd((both - both.mean(axis=0)) / both.std(axis=0) / 1e4)[1]) == terms,
        f"the effects of {listing([*removed, *kept, *columns], 20)} cannot be told apart in these samples. Leave one out.",
    )
    study = study.log()
    before = pd.DataFrame(study.values[:], study.samples, study.genes, copy=False)
    after = pd.DataFrame(without(before.to_numpy(float), nuisance, protected), before.index, before.columns)
    if len(lost := after.columns[after.isna().all()]):
        note(f"Dropped {count(len(lost), 'gene')} with too few values to fit: {listing(lost)}.")
        before, after = before.drop(columns=lost), after.drop(columns=lost)
    left = pd.DataFrame(without(activities.to_numpy(), nuisance, protected), columns=activities.columns)
    table = pd.DataFrame({"name": model.labels, "removed": model.lvs.isin(removed)}).join(
        _variance_lost(activities, left)
    )
    note(
        f"Regressed {listing(removed, 20)} out of every gene"
        + (f", protecting {listing([*kept, *columns], 20)}." if kept or columns else ".")
    )
    # Chance alone takes one degree of freedom for each LV removed.
    if len(
        along := table.index[
            ~table["removed"] & (table["variance_removed"] > MUCH + len(removed) / len(used))
        ]
    ):
        note(
            f"Over a quarter of the variance of {listing(along, 20)} went too, through correlation. --keep protects an LV."
        )
    spent = used[removed].add_suffix(f" of model {model.fingerprint[:6]}")
    if (earlier := study.origin.covariates) is not None:
        spent = spent.combine_first(earlier.reindex(spent.index))
    return Removal(
        replace(
            study,
            values=after.to_numpy(),
            genes=after.columns,
            origin=replace(study.origin, covariates=spent),
        ),
        used[removed],
        _variance_lost(before, after).rename_axis("gene"),
        table.rename_axis("lv"),
    )
