"""Against R's survival and glmnet, on data with many ties (tests/reference/survival.R)."""

import numpy as np
import pytest
from helpers import from_r

from unplait import SurvivalSignature
from unplait.stats.elastic_net import ElasticNet
from unplait.survival.cox import Outcome, cox_loss
from unplait.survival.measures import concordance
from unplait.survival.performance import on_cohort

DATA = from_r("survival_input")
X = DATA.filter(regex=r"^f\d")
NAMES = {"stageII": "stage: II - I", "stageIII": "stage: III - I"}


@pytest.fixture(scope="module")
def stepwise():
    return SurvivalSignature(list(X), covariates=["age", "stage"]).fit(X, DATA)


def test_the_papers_procedure(stepwise):
    for ours, name in ((stepwise._fitted.first_fit, "first"), (stepwise.terms_, "refit")):
        theirs = from_r(f"survival_{name}").rename(index=NAMES)
        assert set(ours.index) == set(theirs.index)
        np.testing.assert_allclose(
            ours.loc[theirs.index, ["coefficient", "hazard_ratio", "se", "wald_p"]],
            theirs.iloc[:, [0, 1, 2, 4]],
            atol=1e-7,
        )
    assert len(stepwise.terms_) < len(stepwise._fitted.first_fit)


def test_concordance_hazard_ratio_log_rank_and_curve(stepwise):
    theirs = from_r("survival_judged")["stepwise"]
    # R tests the training patients as a new cohort, which `evaluate` would recognise.
    ours = on_cohort(stepwise._fitted.follow_up, stepwise.predict_groups(X, DATA), seen=False)
    np.testing.assert_allclose(ours.headline[theirs.index], theirs, rtol=1e-7)
    training = stepwise.validate(0).table.loc["training"]
    np.testing.assert_allclose(training[theirs.index[:-1]], theirs[:-1], rtol=1e-7)
    assert np.isnan(training["log_rank_p"])  # these patients chose the signature
    curve = from_r("survival_curve")
    curve = curve[curve.survival > 0]
    np.testing.assert_allclose(ours.curves().loc["high", curve.columns][: len(curve)], curve, atol=1e-9)


def test_the_plain_mean_keeps_its_ordinary_test():
    fitted = SurvivalSignature(["f1", "f3"], method="mean").fit(X, DATA)
    assert fitted.predict(X).corr(X.f1 + X.f3) == pytest.approx(1)
    theirs = from_r("survival_judged")["mean"][2:]
    np.testing.assert_allclose(fitted.validate(0).table.loc["training", theirs.index], theirs, rtol=1e-7)


def test_concordance_with_tied_scores_in_strata():
    data = DATA.sort_values("time")
    outcome = Outcome(data.time.to_numpy(float), data.event.to_numpy(bool))
    ours = concordance(outcome, data.f1.round().to_numpy(), data.stage.factorize()[0])
    np.testing.assert_allclose(ours, from_r("survival_tied").iloc[:, 0], rtol=1e-9)


def test_the_penalised_path_is_glmnets():
    data = DATA.sort_values("exact")
    arguments = (np.array(data.exact), np.array(data.event, bool), np.ones(len(data), bool), 1 / len(data))
    net = ElasticNet(data[X.columns].to_numpy(), lambda s: cox_loss(s, *arguments), 0.2, intercept=False)
    np.testing.assert_allclose(net.path(np.array([0.5, 0.2, 0.05]))[0].T, from_r("survival_net"), atol=1e-3)


def test_patients_left_out_play_no_part_in_the_loss():
    data, random = DATA.sort_values("time"), np.random.default_rng(0)
    times, events = np.array(data.time, float), np.array(data.event, bool)
    scores, used = random.normal(size=len(data)), random.random(len(data)) < 0.7
    masked = cox_loss(scores, times, events, used, 1.0)
    alone = cox_loss(scores[used], times[used], events[used], used[used], 1.0)
    assert masked[0] == pytest.approx(alone[0]) and not masked[1][~used].any() and not masked[2][~used].any()
    np.testing.assert_allclose(np.array(masked[1:])[:, used], alone[1:], atol=1e-12)
