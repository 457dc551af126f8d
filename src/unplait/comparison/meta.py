"""What several comparisons agree on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.comparison.tables import Comparison
from unplait.errors import concerning, count, listing, require
from unplait.io.features import read_result_table
from unplait.io.results import read_record
from unplait.notes import note
from unplait.prepare.joining import study_names
from unplait.stats.fdr import benjamini_hochberg
from unplait.stats.meta import random_effects

_NUMBERS = ["effect", "se", "fdr", "ci_low", "ci_high"]


@dataclass(frozen=True)
class MetaAnalysis:
    table: pd.DataFrame  # one row for each feature, smallest p first
    studies: pd.DataFrame  # each study's own estimate of each feature


def meta_analyse(
    comparisons: Mapping[str, Any] | Sequence[Any],
    contrast: str | Sequence[str] | None = None,
    *,
    fdr: float = 0.05,
) -> MetaAnalysis:
    """Pool one contrast from each of several comparisons: results of `compare`, their tables, or their folders.

    Where studies name their groups differently, give several contrasts: each study takes the first that it has.
    """
    if not isinstance(comparisons, Mapping):
        paths = [Path(each).resolve() if isinstance(each, str | Path) else None for each in comparisons]
        given = [path for path in paths if path]
        require(len(set(given)) == len(given), "a comparison was given twice.")
        comparisons = dict(zip(study_names([str(path or "") for path in paths]), comparisons, strict=True))
    require(len(comparisons) >= 2, "a meta-analysis needs at least two comparisons.")
    require(0 < fdr < 1, f"fdr must be between 0 and 1, not {fdr}.")
    loaded = {name: _load(source) for name, source in comparisons.items()}
    models = {name: model for name, (_, model) in loaded.items() if model}
    require(
        len(set(models.values())) <= 1,
        f"the comparisons ({listing(models)}) are of LVs from different models, so the same key means different things. "
        "Project every study into one model.",
    )
    require(
        len({"r2" in table for table, _ in loaded.values()}) == 1,
        "some comparisons are correlations and others differences, which cannot be pooled.",
    )
    wanted = (
        [contrast]
        if isinstance(contrast, str)
        else list(contrast or _shared_contrast([table for table, _ in loaded.values()]))
    )
    studies = pd.concat(
        [_choose(name, table, wanted).assign(study=name) for name, (table, _) in loaded.items()],
        ignore_index=True,
    )
    studies = studies[studies["se"] > 0].reindex(columns=studies.columns.union(["p"], sort=False))
    wide = studies.pivot(index="study", columns="feature", values=["effect", "se", "p", "fdr"])
    shared = wide["se"].count() >= 2
    require(
        shared.any(),
        f"no feature is in two of the comparisons. They start: {listing(table['feature'].iloc[0] for table, _ in loaded.values())}.",
    )
    if not shared.all():
        note(f"Left out {count(int((~shared).sum()), 'feature')} found in one study only.")
    effects, errors, p, fdrs = (wide[name].loc[:, shared] for name in ("effect", "se", "p", "fdr"))
    table = pd.DataFrame(random_effects(effects.to_numpy(), errors.to_numpy(), p.to_numpy()), effects.columns)
    table.insert(5, "fdr", benjamini_hochberg(table["p"].to_numpy()))
    up, down = ((effects > 0) & (fdrs < fdr)).sum(), ((effects < 0) & (fdrs < fdr)).sum()
    table = table.assign(
        studies=effects.count(),
        up=up,
        down=down,
        differs_in=np.select(
            [up + down == len(loaded), up + down > len(loaded) / 2, up + down > 0],
            ["all", "most", "some"],
            "none",
        ),
        same_direction=np.maximum((effects > 0).sum(), (effects < 0).sum()) == effects.count(),
    )
    described = studies.drop_duplicates("feature").set_index("feature").filter(["name", "top_genes"])
    return MetaAnalysis(
        table.join(described).sort_values("p"), studies[["feature", "study", "contrast", *_NUMBERS]]
    )


def _load(source: Any) -> tuple[pd.DataFrame, str | None]:
    if isinstance(source, Comparison):
        return source.table, source.data.origin.model
    path = (
        None
        if isinstance(source, pd.DataFrame)
        else Path(source) / "comparison.tsv"
        if Path(source).is_dir()
        else Path(source)
    )
    with concerning(path):
        table = read_result_table(path, [*_NUMBERS, "p", "r2"]) if path else source
        absent = [name for name in ("feature", "contrast", *_NUMBERS) if name not in table]
        require(
            not absent,
            f"is not a comparison: it has no column {listing(absent)}. Give what 'unplait compare' wrote.",
        )
        require(
            "stratum" not in table or table["stratum"].nunique() == 1,
            "has several strata. Give each stratum's rows as a table of its own.",
        )
    return table, (read_record(path.parent) or {}).get("model") if path else None


def _reversed(contrast: str) -> str:
    parts = contrast.split(" - ")
    return " - ".join(parts[::-1]) if len(parts) == 2 and not set("(|+:") & set(contrast) else ""


def _has(table: pd.DataFrame, contrast: str) -> bool:
    return bool(
        {contrast.casefold(), _reversed(contrast).casefold()}
        & {name.casefold() for name in table["contrast"].unique()}
    )


def _shared_contrast(tables: list[pd.DataFrame]) -> list[str]:
    names = [list(table["contrast"].unique()) for table in tables]
    common = [name for name in names[0] if all(_has(table, name) for table in tables)]
    if len(common) == 1:
        return common
    require(
        all(len(own) == 1 for own in names),
        f"say which contrast to pool, with --contrast. The comparisons have: {listing(dict.fromkeys(name for own in names for name in own), 12)}.",
    )
    return [own[0] for own in names]


def _choose(study: str, table: pd.DataFrame, wanted: list[str]) -> pd.DataFrame:
    wanted = [re.sub(r"\s+", " ", name.strip()) for name in wanted]
    name = next((name for name in wanted if _has(table, name)), "")
    require(
        name,
        f"{study} has none of the contrasts {listing(wanted)}. It has: {listing(table['contrast'].unique(), 12)}.",
    )
    note(f"From {study}, pooled {name}.")
    folded = table["contrast"].str.casefold()
    if (folded == name.casefold()).any():
        return table[folded == name.casefold()]
    rows = table[folded == _reversed(name).casefold()]
    return rows.assign(
        contrast=name, effect=-rows["effect"], ci_low=-rows["ci_high"], ci_high=-rows["ci_low"]
    )
