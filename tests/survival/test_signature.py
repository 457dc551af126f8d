from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ORTHOLOGS, from_r, planted, save, shared
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import unplait
from unplait import InputError, SurvivalSignature
from unplait.core.depth import sample_levels
from unplait.notes import recording
from unplait.survival.cox import Outcome
from unplait.survival.learners import Penalised, Problem, Stepwise
from unplait.survival.validation import held_out, make_folds, permute

X, SETS, TRUTH = planted(samples=200, seed=3)
RANDOM = np.random.default_rng(0)
DEATH, LAST = RANDOM.exponential(np.exp(-1.2 * TRUTH["planted 0"])), RANDOM.exponential(3, 200)
Y = pd.DataFrame({"time": np.minimum(DEATH, LAST), "event": (DEATH < LAST).astype(int)}, X.index)
TRAIN, NEW = X[:120], X[120:]


@pytest.fixture(scope="module")
def signature():
    return SurvivalSignature().fit(TRAIN, Y)


def test_the_default_finds_a_planted_module(signature):
    assert signature.signature_.method == "penalised"
    assert signature.terms_.index[:10].isin(SETS["planted 0"]).sum() >= 8
    assert signature.predict(NEW).corr(TRUTH["planted 0"]) > 0.9
    inside, outside = signature.validate(39).headline, signature.evaluate(NEW, Y).headline
    assert inside.p == inside.log_rank_p == 1 / 40 and inside.hr_low > 1.5 and outside.p < 1e-6
    assert abs(inside.concordance - outside.concordance) < 0.08


def test_order_does_not_matter_and_inputs_are_not_changed(signature):
    shuffled = TRAIN.iloc[::-1, ::-1]
    kept = shuffled.copy()
    again = SurvivalSignature().fit(shuffled, Y.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(again.terms_, signature.terms_)
    pd.testing.assert_frame_equal(shuffled, kept)


def noise_problem(seed, features, forced=0):
    random = np.random.default_rng(seed)
    clinical = random.normal(size=(60, forced))
    values = np.hstack([random.normal(size=(60, features)) + clinical.sum(axis=1, keepdims=True), clinical])
    times = random.exponential(np.exp(-clinical.sum(axis=1)))
    outcome = Outcome(np.sort(times), random.random(60) < 0.7)
    return Problem(stats.zscore(values)[np.argsort(times)], outcome, make_folds(outcome, 3, seed), forced)


@pytest.mark.parametrize(
    ("method", "features", "forced"),
    [(partial(Penalised, l1_ratio=0.2), 60, 0), (partial(Stepwise, drop_above=0.1), 5, 1)],
)
def test_noise_gives_uniform_p_and_chance_concordance(method, features, forced):
    """With a covariate, the features follow it and so foretell survival, but add nothing to it."""
    p, indices = [], []
    for seed in range(50):
        problem = noise_problem(seed, features, forced)
        result = held_out(problem, method(problem))
        p.append(permute(problem, method, result, 19, seed).concordance_p)
        indices.append(result.concordance)
    assert stats.kstest(np.array(p) - 0.025, "uniform").pvalue > 0.01
    assert forced or abs(np.mean(indices) - 0.5) < 3 * stats.sem(indices)


def test_a_folds_outcomes_never_reach_its_signature():
    problem = noise_problem(0, 60)
    flipped = problem.outcome.events ^ (problem.folds == 1)
    other = replace(problem, outcome=Outcome(problem.outcome.times, flipped))
    np.testing.assert_array_equal(
        Penalised(problem, 0.2).coefficients(1), Penalised(other, 0.2).coefficients(1)
    )


def test_one_patient_gets_what_they_get_among_others(signature):
    together = signature.predict_groups(NEW)
    for row in (0, 7, 31):
        pd.testing.assert_frame_equal(signature.predict_groups(NEW.iloc[[row]]), together.iloc[[row]])
    pd.testing.assert_frame_equal(signature.predict_groups(TRAIN), signature.risks_)


def test_one_patient_of_counts_at_any_depth():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(2**X), X.index, X.columns)
    fitted = SurvivalSignature().fit(counts[:120], Y)
    alone = fitted.predict(counts.iloc[[150]] * 5)
    assert alone.iloc[0] == pytest.approx(fitted.predict(counts[120:]).iloc[30], abs=1e-4)


def test_another_platform_with_half_the_genes(signature):
    random = np.random.default_rng(1)
    other = (NEW * random.uniform(0.5, 1.5, 600) + random.normal(3, 2, 600)).iloc[:, ::2]
    with recording() as notes:
        risks = signature.predict(other)
    full = signature.predict(NEW)
    assert risks.corr(full) > 0.95 and 0.8 < risks.std() / full.std() < 1.2
    assert "another platform" in " ".join(notes) and "Estimated" in " ".join(notes)
    mouse = other.rename(columns=ORTHOLOGS.set_index("human").mouse)
    np.testing.assert_allclose(signature.predict(mouse), risks)
    assert signature.predict(2**other * 50).corr(risks) > 0.99
    with pytest.raises(InputError, match="Add other patients"):
        signature.predict(other[:1])
    with pytest.raises(InputError, match="of the weight"):
        signature.predict(NEW.drop(columns=signature.terms_.index[1:]))


def test_missing_values_spoil_nothing_else(signature):
    gaps = NEW.copy()
    gaps.iloc[0, :30], gaps.iloc[1] = np.nan, np.nan
    risks, full = signature.predict_groups(gaps), signature.predict(NEW)
    assert risks.coverage.iloc[0] < 1 and np.isfinite(risks.risk.iloc[0]) and np.isnan(risks.risk.iloc[1])
    np.testing.assert_allclose(risks.risk[2:], full[2:])
    holes = TRAIN.mask(np.random.default_rng(0).random(TRAIN.shape) < 0.05).assign(ACTB=7.0)
    assert SurvivalSignature().fit(holes, Y).predict(NEW).corr(full) > 0.9


def test_gates_are_features_and_one_gate_is_genes():
    gates = {f"gate{number + 1}": SETS[f"planted {number}"] for number in range(4)}
    by_gate = SurvivalSignature(gates).fit(TRAIN, Y)
    baseline = by_gate.signature_.reference.normalisation.anchors
    level = sample_levels(X[baseline.index].to_numpy(), baseline.to_numpy())
    means = pd.DataFrame({name: X[genes].mean(axis=1) - level for name, genes in gates.items()})
    from_table = SurvivalSignature(list(gates)).fit(means[:120], Y)
    assert by_gate.terms_.index[0] == "gate1" and by_gate.signature_.method == "stepwise"
    np.testing.assert_allclose(by_gate.predict(NEW), from_table.predict(means[120:]), atol=1e-6)
    one = SurvivalSignature(gates, only=1).fit(TRAIN, Y)
    assert one.signature_.method == "penalised" and one.terms_.index.isin(gates["gate1"]).all()


def test_fractions_that_sum_to_one():
    fractions = np.exp(TRUTH).div(np.exp(TRUTH).sum(axis=1), axis=0)
    with recording() as notes:
        fitted = SurvivalSignature(method="stepwise").fit(fractions[:120], Y)
    assert "other terms determine" in " ".join(notes) and fitted.score(fractions[120:], Y) > 0.65


def test_scikit_learn(signature):
    pipeline = make_pipeline(unplait.PLIER(SETS, 5), SurvivalSignature()).fit(TRAIN, Y[:120])
    assert pipeline.score(NEW, Y[120:]) > 0.7
    assert cross_val_score(clone(signature), X, Y, cv=3).mean() > 0.7
    records = np.rec.fromarrays([Y.event > 0, Y.time], names="event,time")
    assert SurvivalSignature().fit(TRUTH.to_numpy(), records).score(TRUTH.to_numpy(), records) > 0.7


def test_saved_signatures(signature, tmp_path):
    signature.save(tmp_path / "saved.h5ad")
    loaded = SurvivalSignature.load(tmp_path / "saved.h5ad")
    pd.testing.assert_frame_equal(
        loaded.predict_groups(NEW.iloc[:, ::2]), signature.predict_groups(NEW.iloc[:, ::2])
    )
    (tmp_path / "cut.h5ad").write_bytes((tmp_path / "saved.h5ad").read_bytes()[:5000])
    with pytest.raises(InputError, match="cannot be read"):
        SurvivalSignature.load(tmp_path / "cut.h5ad")


def test_format_1_still_opens():
    data, refit = from_r("survival_input"), from_r("survival_refit")["coef"]
    terms = data.assign(stageII=data.stage == "II", stageIII=data.stage == "III")[refit.index].astype(float)
    loaded = SurvivalSignature.load(Path(__file__).parents[1] / "saved" / "survival_1.h5ad")
    risks = loaded.predict(data.filter(regex=r"^f\d"), data)
    np.testing.assert_allclose(risks, (terms - terms.mean()) @ refit, atol=1e-6)
    assert (loaded.predict_groups(data.filter(regex=r"^f\d"), data).in_training == "unknown").all()


@pytest.mark.parametrize(
    ("event", "censored", "column"),
    [
        ("Dead", "Alive", "vital"),
        (2, 1, "status"),
        (True, False, "died"),
        ("1:DECEASED", "0:LIVING", "OS_STATUS"),
        ("relapse", "no relapse", "x"),
        ("yes", "No", "x"),
        (0, 1, "censored=0"),
        ("b", "a", "x=B"),
    ],
)
def test_ways_to_write_the_event(event, censored, column):
    name = column.split("=")[0]
    sheet = Y[["time"]].assign(**{name: Y.event.map({1: event, 0: censored})})
    fitted = SurvivalSignature(event=column, method="stepwise").fit(TRUTH, sheet)
    pd.testing.assert_frame_equal(fitted.terms_, SurvivalSignature(method="stepwise").fit(TRUTH, Y).terms_)
    assert fitted.validate(0).meaning.startswith(f"{name} = {event} as the event")


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"event": 0}, {}, "no events"),
        ({"event": "Alive"}, {}, "no events"),
        ({"event": 2}, {}, "not clear"),
        ({"event": np.arange(200) % 3}, {}, "not clear"),
        ({"censored": Y.event}, {"event": "censored"}, "not clear from a column of that name"),
        ({"event": np.arange(200) < 3}, {}, "at least 5"),
        ({"time": Y.time - 0.01}, {}, "negative times, for s"),
        ({"time": Y.time.astype(str).mask(Y.index == "s005", ">5")}, {}, ">5 for s005"),
        ({"time": Y.event}, {}, "right way round"),
        ({"patient": np.arange(200) // 2}, {}, "several samples"),
        ({"age": Y.time.where(Y.index != "s009")}, {"covariates": "age"}, "no value for s009"),
        ({}, {"covariates": "time"}, "cannot be covariates"),
        ({}, {"genes": ["nothing", "here"]}, "only 0 of"),
        ({}, {"method": "mean"}, "needs one list"),
        ({}, {"method": "stepwise"}, "cannot weigh"),
    ],
)
def test_mistakes(changes, options, message):
    with pytest.raises(InputError, match=message):
        SurvivalSignature(**options).fit(X, Y.assign(**changes))


def test_unknown_outcomes_are_named_and_left_out():
    sheet = Y.assign(event=Y.event.map({0: "Alive", 1: "Dead"}))
    sheet.loc["s003", "event"], sheet.loc["s004", "time"] = "Not Reported", np.nan
    with recording() as notes:
        fitted = SurvivalSignature().fit(TRUTH, sheet)
    assert len(fitted.risks_) == 198 and any("s003, s004" in text for text in notes)


def test_covariates_are_needed_to_predict():
    sheet = Y.assign(stage=np.where(TRUTH["planted 0"] > 0, "late", "early"))
    fitted = SurvivalSignature(covariates="stage").fit(TRAIN, sheet)
    table = fitted.validate(0).table
    assert table.concordance["cross-validation"] > table.concordance["covariates alone"] > 0.6
    with pytest.raises(InputError, match="--samples"):
        fitted.predict(NEW)
    with pytest.raises(InputError, match="trained on early, late"):
        fitted.predict(NEW, sheet.assign(stage="other"))


def test_breast_cancer():
    folder = shared("data/survival/breast_GSE3143")
    fitted = SurvivalSignature(time="time_months").fit(folder / "expression.tsv.gz", folder / "samples.tsv")
    table = fitted.validate(0).table
    assert 0.58 < table.concordance["cross-validation"] < table.concordance["training"]


def test_features_in_rows_keep_their_scale(tmp_path):
    features = 100 * np.exp(TRUTH)
    fitted = SurvivalSignature().fit(features, Y)
    np.testing.assert_allclose(
        fitted.predict(save(features, tmp_path / "rows.tsv")), fitted.risks_.risk, atol=1e-5
    )


def test_the_training_patients_are_no_new_cohort(signature):
    judged = signature.evaluate(TRAIN[::-1], Y)
    assert judged.headline.name == "training" and judged.headline[["p", "log_rank_p"]].isna().all()
    assert "p =" not in judged.summary()
    assert signature.evaluate(X[80:], Y).headline.name == "new cohort"
