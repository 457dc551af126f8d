import numpy as np
import pandas as pd
import pytest
from scipy import stats

from unplait import InputError, compare

RANDOM = np.random.default_rng(0)
SHEET = pd.DataFrame(
    {"group": np.repeat(["control", "case"], 30), "subject": [f"p{n}" for n in range(30)] * 2}
).rename("s{}".format)
CASES = (SHEET["group"] == "case").to_numpy()
TABLE = pd.DataFrame(
    {
        "shifted": RANDOM.normal(size=60) + 9 * CASES,
        "skewed": RANDOM.lognormal(size=60),
        "gappy": RANDOM.normal(size=60),
        "flat": 1.1,
    },
    SHEET.index,
)
TABLE.loc[["s1", "s40"], "gappy"] = np.nan


def test_the_guide_tests_residuals_as_scipy_does():
    guide = compare(TABLE, SHEET, "group", subject="none").normality.set_index("feature")
    left = TABLE - TABLE.groupby(CASES).transform("mean")
    np.testing.assert_allclose(
        guide[["k2", "p"]].T, stats.normaltest(left[guide.index], nan_policy="omit"), rtol=1e-6
    )
    assert guide["suggests"].to_dict() == {"shifted": "t", "skewed": "rank", "gappy": "t"}
    assert compare(TABLE.iloc[27:33], SHEET, "group").normality.empty


def test_repeated_subjects_are_found_and_give_one_value_each():
    result = compare(TABLE, SHEET, "group")
    pd.testing.assert_frame_equal(result.table, compare(TABLE, SHEET, "group", subject="subject").table)
    changes = TABLE["skewed"][CASES].to_numpy() - TABLE["skewed"][~CASES].to_numpy()
    row = result.normality.set_index("feature").loc["skewed"]
    assert row["values"] == 30 and row["p"] == pytest.approx(stats.normaltest(changes).pvalue)
    assert compare(TABLE, SHEET, "group", baseline="group=control").table["p"].min() < 1e-10
    with pytest.raises(InputError, match="--baseline needs --subject"):
        compare(TABLE, SHEET[["group"]], "group", baseline="group=control")
