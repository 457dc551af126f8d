import numpy as np
import pandas as pd
import pytest
from helpers import from_r, tsv
from scipy import stats
from statsmodels.stats.meta_analysis import combine_effects

import unplait
from unplait import InputError, compare, meta_analyse
from unplait.data import FOLDER

LOGS, SHEET = from_r("logs").T, from_r("sheet").drop(columns="batch")
PAIRS = SHEET.assign(person=np.repeat(np.arange(9), 2))


def rows(table, name, features=LOGS.columns):
    return table[table.iloc[:, 1] == name].set_index("feature").loc[features]


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize(
    ("data", "expected", "options"),
    [
        ("logs", "limma", {}),
        ("logs", "limma_trend", {"trend": True}),
        ("gaps", "limma_gaps", {}),
        ("counts", "limma_voom", {"scale": "counts"}),
    ],
)
def test_matches_limma(data, expected, options):
    result, limma = compare(from_r(data).T, SHEET, "~ group + age", **options), from_r(expected)
    for column in ("effect", "t", "p", "fdr", "ci_low"):
        close(rows(result.table, "tb - control")[column], limma[column])
    close(rows(result.table, "age")["t"], limma["age_t"])
    # With gaps, limma's F borrows the complete design's correlations, and ours uses each feature's own.
    complete = from_r(data).notna().all(axis=1)
    close(rows(result.f_tests, "group")[["F", "p"]][complete], limma[["F", "F_p"]][complete])


def test_interactions_and_own_contrasts():
    limma, table = from_r("limma_contrasts"), compare(LOGS, SHEET, "group * sex").table
    close(rows(table, "(tb - control) x (m - f)")["t"], limma["interaction"])
    close(rows(table, "tb - control | sex=m")["t"], limma["in_men"])
    own = {
        "TB - (control + latent) / 2": "own",
        "tb:m - control:m": "in_men",
        "tb - 0.5*control - 0.5*latent": "own",
    }
    table = compare(LOGS, SHEET, "0 + group * sex", contrast=list(own)).table
    for contrast, name in own.items():
        close(rows(table, contrast)["t"], limma[name])


def test_paired_matches_limma():
    close(
        rows(compare(LOGS, PAIRS, "sex", subject="person").table, "m - f")[["t", "p"]], from_r("limma_paired")
    )
    close(
        rows(compare(LOGS, PAIRS, "sex", subject="person", baseline="sex=f").table, "change")[["t", "p"]],
        from_r("limma_paired"),
    )


def test_rank_tests_match_r():
    r = from_r("rank_tests")
    hundredths = from_r("hundredths").T
    close(
        rows(compare(hundredths, SHEET, "sex", test="wilcoxon").table, "m - f", r.index)["p"], r["wilcoxon"]
    )
    close(
        rows(compare(hundredths, PAIRS, "sex", test="wilcoxon", subject="person").table, "m - f", r.index)[
            "p"
        ],
        r["signed_rank"],
    )
    close(
        rows(compare(hundredths, SHEET, "group", test="wilcoxon").f_tests, "group", r.index)["p"],
        r["kruskal"],
    )
    close(
        rows(compare(hundredths, SHEET, "age", test="pearson").table, "age", r.index)[["p", "ci_low"]],
        r[["pearson", "pearson_low"]],
    )
    close(rows(compare(hundredths, SHEET, "age", test="spearman").table, "age", r.index)["p"], r["spearman"])


def test_dunn_and_shift():
    table = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7, 8, 19.0]}, list("abcdefghi"))
    result = rows(
        compare(table, pd.DataFrame({"g": list("uuuvvvwww")}, table.index), "g", test="wilcoxon").table,
        "w - u",
        ["x"],
    ).iloc[0]
    assert result["t"] == pytest.approx(6 / np.sqrt(9 * 10 / 12 * 2 / 3)) and result["effect"] == 6


@pytest.mark.parametrize("groups", [(6, 6), (3, 12)])
@pytest.mark.parametrize("design", ["group * C(time)", "group * time", "group + C(time)"])
def test_repeated_measures_keep_the_nominal_rate(groups, design):
    """People differ in level and in slope, by amounts that differ between features, and miss some visits."""
    random, people, features = np.random.default_rng(0), sum(groups), 3000
    sheet = pd.DataFrame(
        [(f"p{p}", "ab"[p >= groups[0]], t) for p in range(people) for t in range(4)],
        columns=["person", "group", "time"],
    )
    levels, slopes = (
        np.repeat(random.normal(size=(people, features)) * random.uniform(0, top, features), 4, axis=0)
        for top in (3, 1)
    )
    values = levels + slopes * sheet[["time"]].to_numpy() + random.normal(size=levels.shape)
    sheet.index = [f"s{row}" for row in sheet.index]
    result = compare(
        pd.DataFrame(values, sheet.index).add_prefix("x_").drop(["s17", "s22", "s43"]),
        sheet,
        design,
        subject="person",
    )
    for table in (result.table, result.f_tests):
        rates = (table["p"] < 0.05).groupby(table.iloc[:, 1]).mean()
        print(rates.describe().round(3).to_dict())
        assert rates.max() < 0.075 and rates.mean() < 0.06 and rates.mean() > 0.02


def test_repeated_measures_on_shuffled_people():
    expression, sheet = (
        unplait.read_expression(FOLDER / "influenza.tsv.gz").iloc[:, ::8],
        tsv(FOLDER / "influenza_samples.tsv"),
    )
    people, random, rates = sheet["subject"].unique(), np.random.default_rng(0), []
    for _ in range(30):
        shuffled = sheet.assign(arm=sheet["subject"].isin(random.choice(people, 8, replace=False)))
        table = compare(expression, shuffled, "arm * hours", subject="subject").table
        rates.append(
            (table["p"] < 0.05)
            .groupby(table["contrast"])
            .mean()[["True - False", "(True - False) x (hours)"]]
        )
    assert (pd.DataFrame(rates).mean() < 0.075).all()
    real = compare(expression, sheet, "outcome * hours", subject="subject").table
    assert (rows(real, "(ill - healthy) x (hours)", expression.columns)["fdr"] < 0.05).sum() > 20


@pytest.mark.parametrize(
    ("labels", "options", "contrast"),
    [
        (["Tumour", "healthy"], {}, "Tumour - healthy"),
        (["case", "Control"], {}, "case - Control"),
        ([1, 0], {}, "1 - 0"),
        (["Group 10", "Group 3"], {}, "Group 10 - Group 3"),
        (["control", "b"], {"reference": "disease state=B"}, "control - b"),
    ],
)
def test_reference_level(labels, options, contrast):
    sheet = pd.DataFrame({"Disease state": labels * 9, "unused": np.nan}, SHEET.index)[::-1]
    effects = rows(compare(LOGS, sheet, "~ disease state", **options).table, contrast)["effect"]
    close(effects, LOGS[::2].mean() - LOGS[1::2].mean())


def test_samples_missing_from_the_sheet_are_named(caplog):
    close(compare(LOGS, SHEET[1:], "group").table["t"], compare(LOGS[1:], SHEET, "group").table["t"])
    assert "lacks 1 sample: s01" in caplog.text


def test_constant_feature_does_not_spoil_the_rest():
    table = compare(LOGS.assign(flat=1.0, empty=np.nan), SHEET, "group + age").table
    close(rows(table, "tb - control")["fdr"], from_r("limma")["fdr"])
    assert rows(table, "age", ["flat", "empty"])["p"].isna().all()


@pytest.mark.parametrize(
    ("sheet", "design", "options", "message"),
    [
        (
            SHEET.assign(site=SHEET["group"] + "!"),
            "group + age + site",
            {},
            "confounded: the effects of group and site",
        ),
        (
            SHEET.assign(age=SHEET["age"].mask(SHEET.index == "s04")),
            "group + age",
            {},
            "'age'.*no value for s04",
        ),
        (
            SHEET.assign(age=SHEET["age"].astype(object).mask(SHEET.index == "s04", "old")),
            "age",
            {},
            "holds old for s04",
        ),
        (SHEET[["group"]].mask((SHEET.index == "s04")[:, None]), "group", {}, "no value for s04"),
        (SHEET, "grp", {}, "no column 'grp'"),
        (SHEET, "group +* age", {}, "cannot be read"),
        (SHEET, "__import__('os')", {}, "no column"),
        (SHEET.assign(one="a"), "one", {}, "one value only"),
        (SHEET, "group", {"contrast": "tb - nothing"}, "cannot be read"),
        (SHEET, "group", {"contrast": "tb + control"}, "add up to zero"),
        (SHEET, "group + age", {"test": "wilcoxon"}, "one column"),
    ],
)
def test_messages(sheet, design, options, message):
    with pytest.raises(InputError, match=message):
        compare(LOGS, sheet, design, **options)


def test_strata():
    table = compare(LOGS, SHEET, "age", strata="sex").table
    close(table.query("stratum == 'm'")["t"], compare(LOGS[1::2], SHEET, "age").table["t"])


def test_meta_analysis():
    random = np.random.default_rng(0)
    effect = np.outer(SHEET["sex"] == "m", np.arange(150) < 10) * 5
    tables = {
        name: LOGS + effect * size + random.normal(0, 0.3, LOGS.shape)
        for name, size in zip("abc", (1, 1.3, 0.7), strict=True)
    }
    results = {
        name: compare(table, SHEET, "sex", reference="sex=m" if name == "c" else None)
        for name, table in tables.items()
    }
    meta = meta_analyse(results)
    assert set(meta.table.query("differs_in == 'all' and same_direction").index) == set(LOGS.columns[:10])
    own, ours = meta.studies.query("feature == 'feature002'"), meta.table.loc["feature002"]
    theirs = combine_effects(own["effect"].to_numpy(), own["se"].to_numpy() ** 2, method_re="dl")
    close(
        ours[["effect", "se", "tau2", "i2"]].astype(float),
        [theirs.mean_effect_re, theirs.sd_eff_w_re, theirs.tau2, theirs.i2],
    )
    close(ours["p_heterogeneity"], stats.chi2.sf(theirs.q, 2))


def test_meta_analysis_refuses_different_models(study, fitted):
    expression, sets, truth = study
    sheet = (truth[["planted 0"]] > 0).set_axis(["ill"], axis=1)
    results = [
        compare(plier.transform(expression), sheet, "ill")
        for plier in (fitted, unplait.PLIER(sets, 5).fit(expression))
    ]
    assert results[0].table["name"].iloc[0] == "planted 0"
    with pytest.raises(InputError, match="different models"):
        meta_analyse(results)
