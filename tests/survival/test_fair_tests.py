"""Patients shared with training, a patient's overall level, and times that depend on the outcome."""

import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import planted, shared

import unplait
from unplait import InputError, SurvivalSignature
from unplait.core.depth import find_anchors, sample_levels
from unplait.stats.sketch import Sketch

X, SETS, TRUTH = planted(samples=150, seed=4)
RANDOM = np.random.default_rng(1)
DEATH, LAST = RANDOM.exponential(500 * np.exp(-TRUTH["planted 0"])).round(), RANDOM.integers(9, 999, 150)
Y = pd.DataFrame({"time": np.minimum(DEATH, LAST), "event": (DEATH < LAST).astype(int)}, X.index)
DEAD = Y.event == 1
GATES = {name: SETS[name] for name in TRUTH}


def zscored(table):
    return (table - table.mean()) / table.std()


def recognised(signature, table):
    """Under new ids, and in another order."""
    risks = signature.predict_groups(table[::-1].add_prefix("new ", axis=0))
    assert risks.risk.notna().all()
    return list(risks.in_training[::-1] == "yes")


@pytest.fixture(scope="module")
def signature(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "signature.h5ad"
    SurvivalSignature().fit(X[:100], Y).save(path)
    with h5py.File(path) as file:
        assert file["uns/format_version"][()] == 2
    return SurvivalSignature.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.round(1),
        lambda x: x.iloc[:, ::2],
        lambda x: 2**x * 7,
        lambda x: zscored(x + np.outer(x.index >= "s100", np.cos(np.arange(600)) / 2)),
    ],
)
@pytest.mark.parametrize("first", [50, 95, 100])
def test_training_patients_are_recognised_and_strangers_are_not(signature, change, first):
    assert recognised(signature, change(X[first:])) == list(X.index[first:] < "s100")


def test_shared_patients_are_left_out_of_the_test(signature):
    mixed, strangers = signature.evaluate(X[50:], Y), signature.evaluate(X[100:], Y)
    pd.testing.assert_frame_equal(mixed.table, strangers.table)
    assert "leaves out 50 patients" in mixed.summary()
    assert np.isnan(signature.evaluate(X[30:101], Y).headline.p)


def test_recognising_counts_features_and_a_panel():
    random, truth = np.random.default_rng(0), [True] * 50 + [False] * 50
    counts = pd.DataFrame(random.poisson(2**X), X.index, X.columns)
    assert recognised(SurvivalSignature().fit(counts[:100], Y), counts[50:] * 3) == truth
    fractions = pd.DataFrame(random.dirichlet(np.full(9, 2), 150), X.index).add_prefix("type ")
    assert recognised(SurvivalSignature().fit(fractions[:100], Y), fractions[50:].round(3)) == truth
    genes = GATES["planted 0"]
    assert recognised(SurvivalSignature(genes, method="mean").fit(X[:100], Y), X[50:][genes]) == truth


def test_a_sketch_keeps_no_order_and_few_bits():
    first, second = Sketch.of(X.to_numpy()), Sketch.of(X.to_numpy()[::-1])
    np.testing.assert_array_equal(first.bits, second.bits)
    assert first.bits.shape == (150, 64) and first.bits.dtype == np.uint8


def test_two_lymphoma_cohorts_merged():
    chop, rchop = (shared(f"data/survival/dlbcl_{name}") for name in ("chop", "rchop"))
    first, second = (unplait.read_expression(each / "expression.tsv.gz") for each in (chop, rchop))
    fitted = SurvivalSignature(time="time_years").fit(first, chop / "samples.tsv")
    assert recognised(fitted, zscored(pd.concat([first[:20], second]))) == [True] * 20 + [False] * 233


@pytest.mark.parametrize("options", [{}, {"genes": GATES}, {"genes": GATES["planted 0"], "method": "mean"}])
@pytest.mark.parametrize("linear", [False, True])
def test_a_patients_overall_level_changes_nothing(options, linear):
    values = 2 ** (X - 4) if linear else X
    fitted, new = SurvivalSignature(**options).fit(values[:100], Y), values[100:]
    shifts = np.linspace(-1, 1, 50)[:, None]
    moved, risks = new * 2**shifts if linear else new + shifts, fitted.predict(new)
    np.testing.assert_allclose(fitted.predict(moved), risks, atol=1e-4)
    assert fitted.predict(moved[-1:]).iloc[0] == pytest.approx(risks.iloc[-1], abs=1e-4)
    np.testing.assert_allclose(fitted.predict(values[:100]), fitted.risks_.risk, atol=1e-4)


def test_the_level_on_another_platform(signature):
    other = X[100:] + 3 * np.cos(np.arange(600))
    np.testing.assert_allclose(signature.predict(other + np.eye(50, 1)), signature.predict(other), atol=1e-4)


def test_a_minority_of_genes_does_not_move_the_level():
    logs = X.to_numpy()
    anchors, changed = find_anchors(logs, always=True), logs + 0.5 + 2.5 * (np.arange(600) % 4 == 0)
    logs, changed, means = logs[:, anchors], changed[:, anchors], logs[:, anchors].mean(axis=0)
    assert np.mean(sample_levels(changed, means) - sample_levels(logs, means)) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "table", [X[GATES["planted 0"]], zscored(X), X.set_axis(range(600), axis=1).add_prefix("LV")]
)
def test_panels_z_scores_and_features_keep_their_level(table):
    fitted = SurvivalSignature(reference="training").fit(table, Y)
    weights, row = fitted.signature_.weights, table[:1]
    gain = fitted.predict(row + 0.5).iloc[0] - fitted.predict(row).iloc[0]
    assert gain == pytest.approx(0.5 * (weights / table.std()[weights.index]).sum(), rel=1e-3)


@pytest.mark.parametrize(
    ("death", "last", "blank"),
    [
        ("days_to_death", "days_to_last_follow_up", "'--"),
        ("demographic.days_to_death", "diagnoses.days_to_last_followup", "--"),
        ("death_days_to", "last_contact_days_to", "[Not Applicable]"),
    ],
)
def test_gdcs_two_times_are_joined(tmp_path, death, last, blank):
    # Some of the dead also have a last visit, which came earlier.
    visits = Y.time.mask(DEAD, Y.time // 2).mask(DEAD & (np.arange(150) % 2 == 0))
    columns = {death: Y.time.where(DEAD), last: visits, "event": DEAD.map({True: "Dead", False: "Alive"})}
    pd.DataFrame(columns).to_csv(sheet := tmp_path / "clinical.tsv", sep="\t", na_rep=blank)
    right = SurvivalSignature().fit(TRUTH[:100], Y)
    for time in (death, last):
        fitted = SurvivalSignature(time=time).fit(TRUTH[:100], sheet)
        pd.testing.assert_frame_equal(fitted.terms_, right.terms_)
        pd.testing.assert_frame_equal(
            fitted.evaluate(TRUTH[100:], sheet).table, right.evaluate(TRUTH[100:], Y).table
        )


@pytest.mark.parametrize(
    "changes",
    [
        {"time": Y.time.where(DEAD)},
        {"time": Y.time.where(DEAD, 0)},
        {"time": Y.time.mask(DEAD & (np.arange(150) % 3 > 0))},
        {"event": Y.event.where(DEAD)},
    ],
)
def test_blanks_that_go_with_the_outcome_are_refused(signature, changes):
    for verb in (SurvivalSignature().fit, signature.evaluate):
        with pytest.raises(InputError, match="would bias"):
            verb(X, Y.assign(**changes))


def test_blanks_at_random_are_left_out():
    assert len(SurvivalSignature().fit(TRUTH, Y.assign(time=Y.time[np.arange(150) % 3 > 0])).risks_) == 100
