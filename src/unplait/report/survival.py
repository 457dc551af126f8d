"""The sections of the survival reports."""

from typing import TYPE_CHECKING, Any

from unplait.plot import survival as plot

if TYPE_CHECKING:
    import pandas as pd

    from unplait.survival.fitting import Fitted
    from unplait.survival.performance import Performance
    from unplait.survival.predicting import Prediction


_TITLES = {
    "concordance_se": "SE",
    "hr_low": "95% from",
    "hr_high": "to",
    "log_rank": "log-rank χ²",
    "log_rank_p": "log-rank p",
    "per_sd": "per SD",
    "se": "SE",
    "wald_p": "Wald p",
}
_METHODS = {
    "stepwise": "A Cox model of all the features was fitted, the weak terms were dropped, and the rest were fitted again. "
    "The intervals and p-values here ignore that selection, so they describe and do not test.",
    "penalised": "An elastic net chose these terms and shrank their coefficients, with a penalty set by cross-validation. "
    "Correlated features stand in for one another, so another cohort would choose a somewhat different list.",
    "mean": "The score is the plain mean of the genes. A Cox model gives its direction and size.",
}


def _titled(table: pd.DataFrame) -> pd.DataFrame:
    return table.dropna(axis=1, how="all").rename(columns=_TITLES)


def _verdict(performance: Performance) -> str:
    p, added = performance.headline["p"], "covariates alone" in performance.table.index
    if not p >= 0:
        return ""
    claim = "adds to the covariates" if added else "foretells survival"
    return f"There is {'' if p <= 0.05 else 'no good '}evidence that the signature {claim}. "


def fit_sections(fitted: Fitted, performance: Performance) -> list[dict[str, Any]]:
    return [
        {
            "heading": "On patients that it did not see",
            "text": f"{_verdict(performance)}{performance.summary()} Each patient's risk comes from a signature that was "
            "chosen and fitted without them, and is split at the median of those it was fitted on.",
            "figure": plot.kaplan_meier(performance),
        },
        {
            "heading": "The figures",
            "text": "Concordance is the share of pairs of patients that the risk puts in the right order: 0.5 is chance. "
            "The p-values of cross-validation are one-sided, from repeating it all on shuffled patients. The training row "
            "judges the signature on the patients that chose it, which flatters it: quote the first row.",
            "table": _titled(performance.table.drop(columns="permutations")),
        },
        {
            "heading": "The signature",
            "text": f"{_METHODS[fitted.signature.method]} A coefficient and its hazard ratio are for one unit, which for a gene is a doubling.",
            "figure": plot.coefficients(fitted.terms),
            "table": _titled(fitted.terms),
        },
    ]


def prediction_sections(prediction: Prediction, performance: Performance | None) -> list[dict[str, Any]]:
    sections: list[dict[str, Any]] = []
    if performance:
        unknown = (prediction.risks["in_training"] == "unknown").any()
        caveat = (
            " These tests hold only if none of these patients helped to train the signature, which it cannot tell."
            if unknown
            else ""
        )
        sections.append(
            {
                "heading": "Outcomes in this cohort",
                "text": f"{_verdict(performance)}{performance.summary()}{caveat}",
                "figure": plot.kaplan_meier(performance),
                "table": _titled(performance.table),
            }
        )
    inputs = prediction.inputs
    return [
        *sections,
        {
            "heading": "Risks",
            "text": "A risk is the log of a patient's hazard against an average patient's, and the high group lies above the "
            "median. It ranks patients for research, and is not a clinical prognosis. The means, SDs and median came from "
            f"{prediction.reference}. Coverage is the share of the signature's weight that was measured, and in_training "
            "marks the samples that were recognised as having trained it.",
            "figure": plot.risks(prediction),
            "table": prediction.risks,
        },
        {
            "heading": "The signature's inputs",
            "text": "A weight is the change in risk for one SD. What was not measured is estimated from the rest.",
            "table": inputs.loc[inputs["weight"].abs().sort_values(ascending=False).index],
        },
    ]
