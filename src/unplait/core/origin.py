"""How a table was made, as far as a later verb must know. It travels in run.json, and in a DataFrame's attrs."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

ATTRS = "unplait"
EXPRESSION, RESIDUALS = "expression", "residuals"
_KINDS = {
    "fit": "activities",
    "project": "activities",
    "score": "scores",
    "map": "gate means",
    "gate": "gate means",
}


@dataclass(frozen=True)
class Origin:
    kind: str = (
        EXPRESSION  # or activities, scores, fractions, gate means, residuals; "" for features of the user's
    )
    normalised: bool = False  # depth has been dealt with, or is to be left
    model: str | None = None  # the fingerprint of the model whose LVs these are
    batch: str | None = None  # the sheet's column that they were corrected for, or scaled within
    subject: str | None = None  # the sheet's column of subjects, as it was named or as the genes showed it
    # Samples × what was regressed out of them. A test must allow for that having been fitted.
    covariates: pd.DataFrame | None = field(default=None, compare=False)
    # By feature, its residual variance before ComBat over that after. A test must put back what was lost.
    narrowed: dict[str, float] = field(default_factory=dict)
    relative: bool = False  # centred on the study's own samples, so not comparable with another's
    factors: dict[str, list[str]] = field(default_factory=dict)  # the order of levels, which a TSV file loses
    fit_lost: bool = False  # they come from residuals whose fit is not at hand, so they cannot be tested
    scaled_on: str | None = (
        None  # COLUMN=VALUE, in a version 1 folder that took its SDs from those samples alone
    )

    def derived(self, kind: str, **facts: Any) -> Origin:
        """Of features that are made from this expression. What was done to it was done to them."""
        return replace(self, kind=kind, narrowed={"": self._mean_narrowing} if self.narrowed else {}, **facts)

    def narrowing(self, features: pd.Index) -> np.ndarray | float:
        if not self.narrowed:
            return 1.0
        return pd.Series(self.narrowed).reindex(features, fill_value=self._mean_narrowing).to_numpy()

    @property
    def _mean_narrowing(self) -> float:
        return round(float(np.mean(list(self.narrowed.values()))), 3)

    def record(self, sheet: pd.DataFrame) -> dict[str, Any]:
        """Plain values, for JSON."""
        factors = {
            name: list(column.cat.categories) for name, column in sheet.items() if column.dtype == "category"
        }
        covariates = None if self.covariates is None else self.covariates.to_dict("split")
        return vars(self) | {"covariates": covariates, "factors": factors}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Origin:
        covariates = record.get("covariates")
        return replace(cls(**record), covariates=None if covariates is None else pd.DataFrame(**covariates))

    @classmethod
    def of_run(cls, run: dict[str, Any]) -> Origin:
        """From a run.json. In version 1 of result folders, the options tell it."""
        if "origin" in run:
            return cls.from_record(run["origin"])
        command, options = str(run.get("command")), run.get("options", {})
        corrected = options.get("combat") or options.get("within_study")
        kind, reference = _KINDS.get(command, EXPRESSION), str(options.get("reference") or "study")
        if command == "deconvolve":
            kind = "scores" if run.get("method") == "scores" else "fractions"
        return cls(
            kind,
            normalised=bool(corrected),
            model=run.get("model") if kind == "activities" else None,
            batch=options.get("batch") or ("study" if corrected else None),
            relative=command in ("project", "score") and reference == "study",
            scaled_on=reference if "=" in reference and command in ("project", "score") else None,
        )

    def restore(self, sheet: pd.DataFrame) -> pd.DataFrame:
        """A sheet that was written as text, with its factors' levels in order again."""
        return sheet.astype(
            {name: pd.CategoricalDtype(levels) for name, levels in self.factors.items() if name in sheet}
        )


class Remembered(dict[str, Any]):
    """What a returned DataFrame keeps under attrs["unplait"].

    Its items are plain, since pandas writes attrs into Parquet as JSON. `source` is the object that the frame came
    from, for what JSON cannot hold.
    """

    source: Any = None

    def __deepcopy__(self, memo: Any) -> Remembered:
        # pandas copies attrs at every operation, and this never changes.
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def remember(
    frame: pd.DataFrame, origin: Origin, sheet: pd.DataFrame, source: Any = None, **facts: Any
) -> pd.DataFrame:
    """The frame has no sheet beside it, so the labels of a batch go with it."""
    kept = sheet[[origin.batch]].dropna().astype(object).to_dict() if origin.batch in sheet else {}
    remembered = Remembered(facts, origin=origin.record(sheet[[]]), sheet=kept)
    remembered.source = source
    frame.attrs = {ATTRS: remembered}
    return frame


def recall(remembered: dict[str, Any], annotations: pd.DataFrame) -> tuple[Origin, pd.DataFrame]:
    """A frame's origin, and its samples' annotations with the labels that went with it."""
    labels = pd.DataFrame(remembered["sheet"]).reindex(annotations.index)
    return Origin.from_record(remembered["origin"]), annotations.assign(**dict(labels.items()))
