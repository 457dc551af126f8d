"""What the pages of samples show, for any samples × features result: studies, and features by annotation."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import parquet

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


def thinned(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[:: -(-len(table) // MOST_SAMPLES_DRAWN)]


class SamplePages:
    def __init__(self, result: Result) -> None:
        path = result.features
        if path is None:
            raise NotFound(f"{result.name} has no table of samples.")
        result.whole()
        self._path, self.whole = path, kept(1)(self._whole)
        self._by_column = path.suffix == ".parquet" and not result.has_drawn_gates
        if self._by_column:
            self.samples = pd.read_parquet(path, columns=[]).index
            self.features = pd.Index(parquet.read_schema(path).names).drop(self.samples.name)
        else:
            self.samples, self.features = self.whole().axes
        self.sheet = result_sheet(result).reindex(self.samples)
        self.names = describe_features(path).get("name", pd.Series(dtype=object))
        self.unit = {"activities": "activity", "fractions": "fraction", "scores": "score"}.get(
            path.stem, "mean"
        )
        wanted = ("study", str(result.record.get("options", {}).get("batch") or "study").casefold())
        self.study = next((name for want in wanted for name in self.sheet if name.casefold() == want), None)
        self.members = study_members(self.sheet[self.study]) if self.study else {}
        self._rankable = rankable(self.members)
        self.ranking = kept(32)(self._ranking)
        self.sheet_of, self.column = kept(8)(self._sheet_of), kept(8)(self._column)

    def _whole(self) -> pd.DataFrame:
        if self._by_column:
            return parquet.read_table(self._path).to_pandas(split_blocks=True)
        return read_features(self._path)

    def _column(self, feature: str) -> pd.DataFrame:
        """Of a compendium it is read alone, in a hundredth of the time of the whole table."""
        if feature not in self.features:
            raise NotFound(f"there is no {feature} in these results.")
        if self._by_column:
            return pd.DataFrame(
                {feature: parquet.read_table(self._path, columns=[feature])[0].to_numpy()}, self.samples
            )
        return self.whole()[[feature]]

    def values(self, study: str, feature: str | None = None) -> pd.DataFrame:
        """One feature or all, in one study's samples or with '' in all."""
        table = self.column(feature) if feature else self.whole()
        return table.iloc[self._rows(study)] if study else table

    def _rows(self, study: str) -> np.ndarray:
        if study not in self.members:
            raise NotFound(f"there is no study called {study}.")
        return self.members[study]

    @cached_property
    def studies(self) -> pd.DataFrame:
        table = pd.DataFrame(
            {"study": list(self.members), "samples": [len(rows) for rows in self.members.values()]}
        )
        titles = [name for name in self.sheet if name.casefold() in ("study_title", "title")]
        firsts = [rows[0] for rows in self.members.values()]
        return table.assign(title=self.sheet[titles[0]].to_numpy()[firsts]) if titles else table

    def _ranking(self, feature: str) -> pd.DataFrame:
        table = rank_members(self.column(feature), self._rankable)
        return table[["rank", "study", "score", "silhouette", "low", "high", "difference"]]

    def explained(self, feature: str, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows of a ranking, with the annotation that best accounts for each split."""
        members = {study: self.members[study] for study in rows["study"]}
        found = rank_members(self.column(feature), members, self.sheet.drop(columns=self.study))
        return rows.join(found.set_index("study")[["annotation", "annotation_r2"]], on="study")

    def _sheet_of(self, study: str) -> pd.DataFrame:
        if not study:
            return self.sheet
        own = self.sheet.iloc[self._rows(study)].drop(columns=self.study)
        unpacked = pd.DataFrame(
            dict(annotations_of({str(name): column.to_numpy() for name, column in own.items()})), own.index
        )
        with prefixed(None):
            return read_samples(unpacked.dropna(axis=1, how="all"))

    def drawn(self, study: str, feature: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        return thinned(self.values(study, feature)), thinned(self.sheet_of(study))

    def annotations(self, study: str) -> list[str]:
        """Those that can be drawn."""
        return [
            str(name)
            for name, column in thinned(self.sheet_of(study)).items()
            if 1
            < column.nunique()
            <= (np.inf if pd.api.types.is_numeric_dtype(column) else MOST_GROUPS_DRAWN)
        ]

    def facts(self, study: str) -> dict[str, str]:
        """What all of a study's samples have in common."""
        sheet = self.sheet_of(study) if study else pd.DataFrame()
        return {
            str(name): str(column.iloc[0])
            for name, column in sheet.items()
            if column.nunique(dropna=False) == 1
        }

    def best_view(self, study: str, feature: str | None) -> dict[str, str | None]:
        """The annotation that a feature follows most; with no feature, the best such pair."""
        values, sheet = self.drawn(study, feature)
        views = telling_views(values, sheet)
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
        if views := telling_views(values, sheet[[by]], [by]) if by and by in sheet else None:
            table = table.assign(explained=views[0].explained).sort_values("explained", ascending=False)
        return table.reset_index()


@kept(4)
def _sheet(path: Path, written: int) -> pd.DataFrame:
    with prefixed(None):
        return pd.read_parquet(path) if path.suffix == ".parquet" else read_samples(path)


def whole_sheet(result: Result) -> pd.DataFrame:
    path = result.table("samples", withheld_too=True)
    return _sheet(path, result.written) if path else pd.DataFrame()


def result_sheet(result: Result) -> pd.DataFrame:
    """The columns that pages may show."""
    sheet = whole_sheet(result)
    return sheet[[name for name in sheet if result.shows_column(str(name))]]


@kept(3)
def _pages(result: Result, revision: str) -> SamplePages:
    return SamplePages(result)


def sample_pages(result: Result) -> SamplePages:
    return _pages(result, result.revision)
