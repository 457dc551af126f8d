import numpy as np
import pandas as pd
import pytest
from mixtures import blood, tissue
from scipy.optimize import nnls

import unplait
from unplait import InputError
from unplait.cells.merging import merge_types, plan_merging

PLANTED = 60


def hits(table, **where):
    """The numbers of planted genes and of others, at FDR < 0.1."""
    rows = table[(table["fdr"] < 0.1) & (table[list(where)] == pd.Series(where)).all(axis=1)]
    true = int(sum(rows["gene"] < f"feature{PLANTED:03}"))
    return np.array([true, len(rows) - true])


def test_a_change_of_composition_leaves_residuals_and_cssam_null():
    p = []
    for seed in range(4):
        expression, sheet, parts, _ = tissue(seed)
        table = unplait.cssam(expression, sheet, fractions=parts, permutations=50).table
        assert hits(table, cell_type="whole sample").sum() > 200
        residuals = unplait.residual_profiles(expression, sheet, fractions=parts)
        p.append(
            [
                np.mean(own["p"] < 0.05)
                for own in (residuals.differences, table[table["cell_type"] != "whole sample"])
            ]
        )
    assert np.all((np.mean(p, axis=0) > 0.02) & (np.mean(p, axis=0) < 0.06))


def test_a_change_within_one_type_is_found_at_the_stated_fdr():
    found = np.zeros((3, 2))
    for seed in range(4):
        expression, sheet, parts, _ = tissue(seed, planted=PLANTED)
        table = unplait.cssam(expression, sheet, fractions=parts, permutations=50).table
        residuals = unplait.residual_profiles(expression, sheet, fractions=parts).differences
        found += [
            hits(residuals, contrast="ill - control"),
            hits(table, cell_type="b"),
            hits(table, cell_type="a"),
        ]
    assert (found[:2, 0] > 0.85 * 4 * PLANTED).all()
    assert (found[:2, 1] / found[:2].sum(axis=1) < 0.12).all()
    assert found[2].sum() < 5


def test_controls_are_left_out_with_their_subjects_other_samples():
    expression, sheet, parts, _ = tissue(sizes=(16, 6), genes=60)
    values, fractions = expression.to_numpy()[:, 0], parts.to_numpy()
    plain = unplait.residual_profiles(expression, sheet, fractions=parts).residuals.iloc[:, 0]
    assert plain.iloc[0] == pytest.approx(values[0] - fractions[0] @ nnls(fractions[1:16], values[1:16])[0])
    assert plain.iloc[20] == pytest.approx(values[20] - fractions[20] @ nnls(fractions[:16], values[:16])[0])
    sheet["subject"] = ["p0", *(f"p{n}" for n in range(21))]
    grouped = unplait.residual_profiles(expression, sheet, fractions=parts).residuals.iloc[:2, 0]
    assert grouped.to_numpy() == pytest.approx(
        values[:2] - fractions[:2] @ nnls(fractions[2:16], values[2:16])[0]
    )


def test_measured_fractions_in_any_layout():
    expression, sheet, parts, _ = tissue(genes=60)

    def residuals(fractions):
        return unplait.residual_profiles(expression, sheet, fractions=fractions).residuals

    plain = residuals(parts)
    for fractions in (
        100 * parts[::-1],
        parts.T,
        parts.reset_index(),
        parts.assign(RMSE=0.5, **{"P-value": 0}),
        parts[list("abc")],
        7000 * parts,
    ):
        assert residuals(fractions).to_numpy() == pytest.approx(plain.to_numpy(), abs=1e-6)
    assert list(residuals(parts[1:]).index) == list(parts.index[1:])
    with pytest.raises(InputError, match="negative"):
        residuals(parts - 0.2)


def test_few_controls_merge_types_and_none_get_a_message():
    expression, truth = blood()
    sheet = pd.DataFrame({"group": ["control"] * 9 + ["ill"] * 21}, truth.index)
    fractions = unplait.residual_profiles(expression, sheet).fractions
    assert list(fractions) == ["Myeloid cells", "Lymphocytes", "Platelets and erythroid cells"]
    assert fractions.sum(axis=1).to_numpy() == pytest.approx(1)
    with pytest.raises(InputError, match="3 controls, and at least 5"):
        unplait.residual_profiles(expression[6:], sheet)
    with pytest.raises(InputError, match="need controls"):
        unplait.residual_profiles(expression[9:], sheet)
    own = tissue()[2]
    merged = merge_types(own, plan_merging(own, 6))
    assert merged.shape[1] == 2 and merged.sum(axis=1).to_numpy() == pytest.approx(1)


def test_three_groups_and_a_covariate():
    expression, sheet, parts, _ = tissue(sizes=(30, 30, 30), planted=PLANTED)
    counts = (
        unplait.cssam(expression, sheet, fractions=parts, permutations=50)
        .counts()
        .set_index(["contrast", "cell_type"])
    )
    assert (
        counts.loc[("worse - control", "b"), "higher"] > 50
        and counts.loc[("ill - control", "b"), "higher"] < 3
    )
    expression, sheet, _, _ = tissue()
    random = np.random.default_rng(0)
    sheet["age"] = random.normal(40, 8, 60) + 10 * (sheet["group"] == "ill")
    logs = 8 + random.normal(0, 0.3, expression.shape) + np.outer(sheet["age"], random.normal(0, 0.02, 600))
    found = [
        unplait.cssam(
            pd.DataFrame(logs, sheet.index, expression.columns),
            sheet,
            method="sam",
            covariates=covariates,
            permutations=50,
        )
        .table["fdr"]
        .lt(0.1)
        .sum()
        for covariates in ((), "age")
    ]
    assert found[0] > 100 and found[1] < 5


def test_repeated_samples_are_not_replicates():
    random = np.random.default_rng(0)
    people = np.repeat(np.arange(10), 4)
    logs = pd.DataFrame(8 + random.normal(size=(10, 300))[people] + 0.1 * random.normal(size=(40, 300)))
    logs = logs.rename(index="s{}".format, columns="feature{:03}".format)
    sheet = pd.DataFrame(
        {"group": np.where(people < 5, "control", "ill"), "subject": [f"p{n}" for n in people]}, logs.index
    )

    def found(**options):
        return unplait.cssam(logs, sheet, method="sam", **options).table["fdr"].lt(0.05).sum()

    assert found() < 3 and found(subject="none") > 50
    sheet["group"] = np.tile(["control", "ill"], 20)
    logs.iloc[1::2, :50] += 0.5
    assert 40 < found() < 60
