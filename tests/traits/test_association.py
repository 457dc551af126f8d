import numpy as np
import pandas as pd
import pytest
from helpers import from_r
from scipy import stats

import unplait
from unplait import InputError, associate_genotypes
from unplait.notes import recording
from unplait.traits import genotypes

INPUT = from_r("traits_input")
SHEET, TRAITS, DOSAGES = INPUT.iloc[:, :2], INPUT.iloc[:, 2:5], INPUT.iloc[:, 5:]


def simulated(samples=200, variants=3000, traits=5, seed=0):
    random, people = np.random.default_rng(seed), [f"p{number}" for number in range(samples)]
    dosages = random.binomial(2, random.uniform(0.05, 0.5, variants), (samples, variants))
    return (
        pd.DataFrame(random.normal(size=(samples, traits)), people).add_prefix("trait"),
        pd.DataFrame(dosages, people, [f"chr{1 + at % 3}:{1000 * at + 1}" for at in range(variants)]),
    )


@pytest.mark.parametrize("transform", ["none", "rank"])
def test_matches_lm_with_covariates_and_gaps(transform):
    before = DOSAGES.copy()
    result = associate_genotypes(
        TRAITS, DOSAGES.iloc[::-1], SHEET, covariates="age,Site", transform=transform
    )
    truth = from_r("traits_lm").query("transform == @transform").set_index(["feature", "variant"]).iloc[:, 1:]
    ours = result.table.set_index(["feature", "variant"]).loc[truth.index]
    np.testing.assert_allclose(ours[truth.columns], truth, rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(ours["bonferroni"], np.minimum(1, 12 * truth["p"]), rtol=1e-4)
    assert result.traits["samples"].to_dict() == {"t1": 60, "t2": 60, "t3": 55}
    np.testing.assert_allclose(result.dosages["t1"], DOSAGES["rs1"].fillna(DOSAGES["rs1"].mean()), atol=1e-6)
    pd.testing.assert_frame_equal(DOSAGES, before)


def test_null_p_values_are_uniform_even_with_outliers():
    traits, dosages = simulated()
    result = associate_genotypes(np.exp(2 * traits), dosages)
    assert len(result.table) == result.tests == 15_000
    assert stats.kstest(result.table["p"], "uniform").pvalue > 0.01
    assert result.table["p"].min() > 1e-6 and result.traits["inflation"].between(0.85, 1.15).all()
    assert associate_genotypes(np.exp(2 * traits), dosages, transform="none").table["p"].min() < 1e-6


def test_keeping_few_tests_from_small_blocks_loses_no_finding(monkeypatch):
    traits, dosages = simulated()
    dosages.iloc[:, 1:30] = dosages.iloc[:, [0] * 29].to_numpy()
    traits["trait0"] += 2 * dosages.iloc[:, 0]
    traits.iloc[:20, 1] = np.nan
    whole = associate_genotypes(traits, dosages)
    monkeypatch.setattr(genotypes, "_VALUES_A_BLOCK", 20_000)
    with recording() as notes:
        few = associate_genotypes(traits, dosages, top=10)
    assert few.traits.loc["trait0", "significant"] >= 30 and len(few.table) < 40 and "--top" in "".join(notes)
    pd.testing.assert_frame_equal(
        few.traits.drop(columns="variant"), whole.traits.drop(columns="variant"), rtol=1e-4
    )
    both = few.table.merge(whole.table, on=["feature", "variant"])
    assert both["fdr_x"].between(both["fdr_y"] * 0.999, both["fdr_y"] * 1.05).all()


def test_a_variant_that_drives_a_pathway_is_found_through_its_lv_and_not_its_genes():
    random = np.random.default_rng(0)
    noise, dosages = simulated(300, 1000, 300)
    activity = random.normal(size=300) + 0.7 * stats.zscore(dosages.iloc[:, 0])
    noise.iloc[:, :60] += 0.2 * np.asarray(activity)[:, None]
    sets = {f"set {start}": list(noise.columns[start : start + 60]) for start in range(0, 300, 60)}
    lvs = unplait.PLIER(sets, 4, method="plier").fit(noise).transform(noise)
    found, genes = associate_genotypes(lvs, dosages), associate_genotypes(noise, dosages)
    assert found.table.iloc[0]["variant"] == "chr1:1" and found.table.iloc[0]["bonferroni"] < 1e-8
    assert genes.table["p"].min() > 1e5 * found.table["p"].min()


def test_with_the_adjustment_off_ancestry_is_warned_of_and_can_be_a_covariate():
    traits, dosages = simulated()
    sheet = pd.DataFrame({"origin": ["north", "south"] * 100}, traits.index)
    dosages.iloc[::2], traits.iloc[::2] = simulated(seed=1)[1].iloc[::2].to_numpy(), traits.iloc[::2] + 2
    with recording() as notes:
        assert associate_genotypes(traits, dosages, sheet, structure="none").traits["inflation"].min() > 2
    assert "Otherwise ancestry" in "".join(notes)
    given = associate_genotypes(traits, dosages, sheet, covariates="origin", structure="none")
    assert given.traits["inflation"].max() < 1.15


@pytest.mark.parametrize("by_sample", [False, True])
def test_samples_of_one_person_count_once(by_sample):
    twice = pd.concat([(TRAITS + 1).add_suffix("_a", axis=0), (TRAITS - 1).add_suffix("_b", axis=0)])
    sheet = pd.DataFrame({"donor": [*TRAITS.index] * 2}, twice.index)
    dosages = pd.concat([DOSAGES, DOSAGES]).set_axis(twice.index) if by_sample else DOSAGES
    np.testing.assert_allclose(
        associate_genotypes(twice, dosages, sheet).table["p"],
        associate_genotypes(TRAITS, DOSAGES).table["p"],
        rtol=1e-4,
    )


def test_what_cannot_be_tested_is_counted_and_spoils_nothing():
    odd = DOSAGES.assign(rare=[1] + [0] * 59, het=1, gaps=DOSAGES["rs1"][:30], none=np.nan)
    sheet = SHEET.assign(lead=DOSAGES["rs2"].fillna(DOSAGES["rs2"].mean()))
    with recording() as notes:
        result = associate_genotypes(
            TRAITS.assign(flat=3.3, empty=np.nan, age=SHEET["age"]), odd, sheet, covariates=["age", "lead"]
        )
    text = "".join(notes)
    assert "2 variants called in under 90%" in text and "1 variant with a minor allele" in text
    assert "2 variants with no variation" in text and "3 traits" in text
    assert result.traits.loc["t1", "variants"] == 11 and result.table["p"].notna().all()


@pytest.mark.parametrize(
    ("dosages", "options", "message"),
    [
        (DOSAGES - 1, {}, "not a dosage from 0 to 2"),
        (DOSAGES.add_prefix("other", axis=0), {}, "none of the 60 samples.*--subject"),
        (DOSAGES.iloc[:4], {}, "only 4 of the 60"),
        (DOSAGES * 0, {}, "no variant that can be tested.*12 variants"),
        (pd.concat([DOSAGES, DOSAGES[:1]]), {}, "repeated: p01"),
        (DOSAGES, {"covariates": "weight"}, "no column 'weight'"),
        (DOSAGES, {"covariates": "gappy"}, "no value for p01"),
        (DOSAGES, {"covariates": "age,months"}, "confounded"),
        (DOSAGES, {"min_maf": 5}, "0 to 0.5"),
    ],
)
def test_refusals(dosages, options, message):
    with pytest.raises(InputError, match=message):
        associate_genotypes(
            TRAITS, dosages, SHEET.assign(gappy=SHEET["age"][1:], months=12 * SHEET["age"]), **options
        )
