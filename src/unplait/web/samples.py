"""What the pages of samples show, for any samples × features result: studies, and features by annotation."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from unplait.comparison.ranking import annotations_of, rank_members, rankable, study_members
from unplait.io.features import describe_features, read_features
from unplait.io.sheets import read_samples
from unplait.notes import prefixed
from unplait.prepare.annotations import telling_views
from unplait.web.catalogue import Result
from unplait.web.keeping import kept
from unplait.web.problems import NotFound

MOST_GROUPS_DRAWN = 40
MOST_SAMPLES_DRAWN = 5000


class SamplePages:
    def __init__(self, result: Result) -> None:
        path = result.features
        if path is None:
            raise NotFound(f"{result.name} has no table of samples.")
        result.whole()
        self.values = pd.read_parquet(path) if path.suffix == ".parquet" else read_features(path)
        self.sheet = result_sheet(result).reindex(self.values.index)
        self.names = describe_features(path)[0].get("name", pd.Series(dtype=object))
        self.unit = {"activities": "activity", "fractions": "fraction", "scores": "score"}.get(
            path.stem, "mean"
        )
        wanted = ("study", str(result.record.get("options", {}).get("batch") or "study").casefold())
        self.study = next((name for want in wanted for name in self.sheet if name.casefold() == want), None)
        self.members = study_members(self.sheet[self.study]) if self.study else {}
        self._rankable = rankable(self.members)
        self.ranking = kept(32)(self._ranking)
        self.of_study = kept(8)(self._of_study)

    def feature(self, name: str) -> str:
        if name not in self.values:
            raise NotFound(f"there is no {name} in these results.")
        return name

    @cached_property
    def studies(self) -> pd.DataFrame:
        table = pd.DataFrame(
            {"study": list(self.members), "samples": [len(rows) for rows in self.members.values()]}
        )
        titles = [name for name in self.sheet if name.casefold() in ("study_title", "title")]
        firsts = [rows[0] for rows in self.members.values()]
        return table.assign(title=self.sheet[titles[0]].to_numpy()[firsts]) if titles else table

    def _ranking(self, feature: str) -> pd.DataFrame:
        table = rank_members(self.values[[self.feature(feature)]], self._rankable)
        return table[["rank", "study", "score", "silhouette", "low", "high", "difference"]]

    def explained(self, feature: str, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows of a ranking, with the annotation that best accounts for each split."""
        members = {study: self.members[study] for study in rows["study"]}
        found = rank_members(self.values[[feature]], members, self.sheet.drop(columns=self.study))
        return rows.join(found.set_index("study")[["annotation", "annotation_r2"]], on="study")

    def _of_study(self, study: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Its samples' values and annotations. With no name, those of all the samples."""
        if not study:
            return self.values, self.sheet
        if study not in self.members:
            raise NotFound(f"there is no study called {study}.")
        own = self.sheet.iloc[self.members[study]].drop(columns=self.study)
        unpacked = pd.DataFrame(
            dict(annotations_of({str(name): column.to_numpy() for name, column in own.items()})), own.index
        )
        with prefixed(None):
            return self.values.iloc[self.members[study]], read_samples(unpacked.dropna(axis=1, how="all"))

    def drawn(self, study: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        values, sheet = self.of_study(study)
        step = -(-len(values) // MOST_SAMPLES_DRAWN)
        return values.iloc[::step], sheet.iloc[::step]

    def annotations(self, study: str) -> list[str]:
        """Those that can be drawn."""
        return [
            str(name)
            for name, column in self.drawn(study)[1].items()
            if 1
            < column.nunique()
            <= (np.inf if pd.api.types.is_numeric_dtype(column) else MOST_GROUPS_DRAWN)
        ]

    def facts(self, study: str) -> dict[str, str]:
        """What all of a study's samples have in common."""
        sheet = self.of_study(study)[1] if study else pd.DataFrame()
        return {
            str(name): str(column.iloc[0])
            for name, column in sheet.items()
            if column.nunique(dropna=False) == 1
        }

    def best_view(self, study: str, feature: str | None) -> dict[str, str | None]:
        """The annotation that a feature follows most; with no feature, the best such pair."""
        values, sheet = self.drawn(study)
        views = telling_views(values[[self.feature(feature)]] if feature else values, sheet)
        best = max(views, key=lambda view: view.explained.iloc[0], default=None)
        if best is None:
            return {
                "feature": feature or values.columns[0],
                "by": next(iter(self.annotations(study)), None),
                "lines": None,
            }
        return {"feature": best.explained.index[0], "by": best.column, "lines": best.lines}

    def following(self, study: str, by: str | None) -> pd.DataFrame:
        """Each feature's mean and SD, and the share of its variance that an annotation accounts for."""
        values, sheet = self.drawn(study)
        table = pd.DataFrame({"mean": values.mean(), "sd": values.std()}).rename_axis("feature")
        if len(self.names):
            table.insert(0, "name", self.names)
        if views := telling_views(values, sheet[[by]], [by]) if by in sheet else None:
            table = table.assign(explained=views[0].explained).sort_values("explained", ascending=False)
        return table.reset_index()


@kept(4)
def _sheet(path: Path, written: int) -> pd.DataFrame:
    with prefixed(None):
        return pd.read_parquet(path) if path.suffix == ".parquet" else read_samples(path)


def result_sheet(result: Result) -> pd.DataFrame:
    path = result.table("samples")
    return _sheet(path, result.written) if path else pd.DataFrame()


@kept(3)
def sample_pages(result: Result) -> SamplePages:
    return SamplePages(result)
