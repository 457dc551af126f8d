"""The result of a comparison."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from unplait.comparison.contrasts import Contrast
from unplait.comparison.guide import Tested, normality_table
from unplait.comparison.question import Question
from unplait.core.features import Features
from unplait.errors import listing
from unplait.stats.fdr import benjamini_hochberg
from unplait.stats.linear import JointTest, Tests

FINDING_FDR = 0.05


@dataclass(frozen=True)
class Comparison:
    table: pd.DataFrame  # feature, contrast, effect, t, p, fdr, se, ci_low, ci_high
    f_tests: pd.DataFrame  # feature, term, F, p, fdr; for Kruskal-Wallis, H in place of F
    method: str
    variables: dict[str, tuple[str, ...]]  # for each contrast, the sheet's columns that it is about
    data: Features  # the values that were tested
    given: Features  # the same before any baseline was taken off, with the subjects in their sheet
    question: Question  # with the subjects that were found, so that it is answered alike for other features
    subject: str | None = None  # the sheet's column of subjects, if samples were repeated
    batches: tuple[str, ...] = ()  # the columns that were added to the design
    tested: tuple[Tested, ...] = ()

    def adjustments(self) -> list[str]:
        """A sentence on what the design gained, if anything."""
        covariates = self.data.origin.covariates
        gains = [
            *(f"the batch {name!r}" for name in self.batches),
            *([f"samples with the same {self.subject!r}"] if self.subject else []),
            *([] if covariates is None else [f"the fit to {listing(covariates.columns)}"]),
        ]
        return [f"The tests allow for {', and for '.join(gains)}."] if gains else []

    @cached_property
    def normality(self) -> pd.DataFrame:
        """D'Agostino and Pearson's test of each feature's residuals, and whether it suggests a t-test or a rank test."""
        return normality_table(self.tested)


class Tables(NamedTuple):
    """Of one stratum."""

    table: pd.DataFrame
    f_tests: pd.DataFrame
    method: str
    variables: dict[str, tuple[str, ...]]


def findings_by_contrast(table: pd.DataFrame) -> pd.DataFrame:
    found = table["fdr"] < FINDING_FDR
    counted = table.assign(
        tested=table["p"].notna(), higher=found & (table["effect"] > 0), lower=found & (table["effect"] < 0)
    )
    return (
        counted.groupby(["contrast", "stratum"] if "stratum" in table else ["contrast"], sort=False)[
            ["tested", "higher", "lower"]
        ]
        .sum()
        .reset_index()
    )


def assemble(
    data: Features,
    contrasts: list[Contrast],
    tests: Tests,
    joint: dict[str, JointTest],
    symbol: str,
    method: str,
) -> Tables:
    features = data.values.columns.to_numpy(object)

    def long(key: str, names: list[str], columns: dict[str, np.ndarray]) -> pd.DataFrame:
        """One block of rows for each name, smallest p first."""
        order = np.argsort(columns["p"], axis=1, kind="stable")
        columns = columns | {
            "fdr": np.array([benjamini_hochberg(p) for p in columns["p"]]).reshape(order.shape)
        }
        numbers = {
            name: np.take_along_axis(column, order, axis=1).ravel() for name, column in columns.items()
        }
        return pd.DataFrame(
            {
                "feature": features[order.ravel()],
                key: np.repeat(np.array(names, object), len(features)),
                **numbers,
            },
            copy=False,
        )

    shown = [position for position, contrast in enumerate(contrasts) if contrast.reported]
    columns = {
        "effect": tests.effect,
        "t": tests.statistic,
        "p": tests.p,
        "fdr": tests.p,
        "se": tests.se,
        "ci_low": tests.low,
        "ci_high": tests.high,
    }
    table = long(
        "contrast",
        [contrasts[position].name for position in shown],
        {name: column[shown] for name, column in columns.items()},
    )
    statistics, p = np.array(list(joint.values())).reshape(-1, 2, len(features)).transpose(1, 0, 2)
    variables = {contrasts[position].name: contrasts[position].variables for position in shown}
    return Tables(table, long("term", list(joint), {symbol: statistics, "p": p}), method, variables)
