"""What is reported of a signature: concordance, the hazard ratio, the log-rank test and the curves."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from unplait.errors import count
from unplait.stats import Z_95
from unplait.survival.clinical import FollowUp
from unplait.survival.cox import Outcome, cox_loss, fit_cox
from unplait.survival.measures import concordance, kaplan_meier, log_rank_z

GROUPS = ("low", "high")
CROSS_VALIDATION, COVARIATES, TRAINING, NEW_COHORT = (
    "cross-validation",
    "covariates alone",
    "training",
    "new cohort",
)
_OPENINGS = {
    CROSS_VALIDATION: "By cross-validation",
    NEW_COHORT: "In this cohort",
    TRAINING: "On its own training patients, who flatter it",
}
_COLUMNS = "patients events concordance concordance_se p hazard_ratio hr_low hr_high log_rank log_rank_p permutations"


@dataclass(frozen=True)
class Performance:
    table: pd.DataFrame  # a row for each way of judging; the first is the one to quote
    patients: pd.DataFrame  # time, event, risk and group, as that first row had them
    time_name: str
    meaning: str  # which value was taken as the event
    left_out: int = 0  # patients of a new cohort who trained the signature

    @property
    def headline(self) -> pd.Series:
        return self.table.iloc[0]

    def summary(self) -> str:
        row = self.headline
        parts = [
            f"concordance {row['concordance']:.2f} (SE {row['concordance_se']:.2f}{self._p('p', ', p')})"
        ]
        if not math.isnan(row["hazard_ratio"]):
            parts.append(f"high against low risk, {self.split_text()}")
        elif math.isnan(row["log_rank"]):
            parts.append("all patients fall in one risk group")
        else:
            parts.append(f"no finite hazard ratio{self._p('log_rank_p', '; log-rank p')}")
        text = f"{_OPENINGS[str(row.name)]}: {'; '.join(parts)}."
        if COVARIATES in self.table.index:
            alone = self.table.loc[COVARIATES, "concordance"]
            text += f" The covariates alone reach {alone:.2f}, and the p-values test what is added to them."
        if self.left_out:
            text += f" This leaves out {count(self.left_out, 'patient')} who trained the signature."
        return text

    def split_text(self) -> str:
        row = self.headline
        return (
            f"hazard ratio {row['hazard_ratio']:.2f} (95% CI {row['hr_low']:.2f} to {row['hr_high']:.2f})"
            f"{self._p('log_rank_p', ', one-sided log-rank p' if row.name == CROSS_VALIDATION else ', log-rank p')}"
        )

    def _p(self, column: str, label: str) -> str:
        p = self.headline[column]
        at_floor = p * (self.headline["permutations"] + 1) < 1.5
        return "" if math.isnan(p) else f"{label} {'≤' if at_floor else '='} {p:.2g}"

    def curves(self) -> pd.DataFrame:
        """Kaplan and Meier's estimate for each group at each time, with its 95% interval and the number at risk."""
        tables = [
            pd.DataFrame(
                kaplan_meier(Outcome(part["time"].to_numpy(), part["event"].to_numpy(bool)))._asdict()
            )
            .rename(columns={"times": "time"})
            .set_axis(pd.Index([group] * part["time"].nunique(), name="group"))
            for group in GROUPS
            if len(part := self.patients[self.patients["group"] == group])
        ]
        return pd.concat(tables)


def outcome_of(follow_up: FollowUp) -> Outcome:
    return Outcome(np.array(follow_up.times, float), np.array(follow_up.events, bool))


def judge(
    outcome: Outcome,
    risks: np.ndarray,
    high: np.ndarray,
    folds: np.ndarray | None = None,
    inflation: float = 1.0,
) -> dict[str, float]:
    """One row of the table, without p-values, which depend on how the risks came about."""
    index, error = concordance(outcome, risks, folds)
    row: dict[str, float] = {"patients": len(risks), "events": int(outcome.events.sum())}
    row |= {"concordance": index, "concordance_se": error * inflation}
    if high.any() and not high.all():
        row["log_rank"] = log_rank_z(outcome, high) ** 2
        if (fit := fit_cox(high[:, None] - high.mean(), outcome)).finite:
            logs = fit.coefficients[0] + np.array([0, -1, 1]) * Z_95 * fit.errors[0] * inflation
            row |= dict(zip(("hazard_ratio", "hr_low", "hr_high"), np.exp(logs.clip(-700, 700)), strict=True))
    return row


def log_rank_p(row: dict[str, float]) -> float:
    return math.erfc(math.sqrt(row.get("log_rank", math.nan) / 2))


def trend_p(outcome: Outcome, risks: np.ndarray) -> float:
    """One-sided: that the hazard rises with the risk, by the likelihood ratio of a Cox model."""
    if not np.ptp(risks):
        return math.nan
    scores, everyone = (risks - risks.mean()) / risks.std(), np.ones(len(risks), bool)
    slope = fit_cox(scores[:, None], outcome).coefficients[0]
    flat, fitted = (cox_loss(scores * each, *outcome, everyone, 1.0)[0] for each in (0.0, slope))
    return math.erfc(math.copysign(math.sqrt(max(flat - fitted, 0)), slope)) / 2


def performance(
    rows: dict[str, dict[str, float]], follow_up: FollowUp, risks: np.ndarray, high: np.ndarray
) -> Performance:
    table = pd.DataFrame(rows.values(), pd.Index(list(rows), name="judged_on"), _COLUMNS.split())
    patients = {
        "time": follow_up.times,
        "event": follow_up.events.astype(int),
        "risk": risks,
        "group": np.where(high, *GROUPS[::-1]).astype(object),
    }
    return Performance(table, pd.DataFrame(patients), str(follow_up.times.name), follow_up.meaning)


def on_cohort(follow_up: FollowUp, predicted: pd.DataFrame, seen: bool) -> Performance:
    """The ordinary tests hold, unless the signature has `seen` these patients."""
    outcome, predicted = outcome_of(follow_up), predicted.loc[follow_up.times.index]
    risks, high = predicted["risk"].to_numpy(), (predicted["group"] == "high").to_numpy()
    row = judge(outcome, risks, high)
    if seen:
        return performance({TRAINING: row}, follow_up, risks, high)
    row |= {"p": trend_p(outcome, risks), "log_rank_p": log_rank_p(row)}
    return performance({NEW_COHORT: row}, follow_up, risks, high)
