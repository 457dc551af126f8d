import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from unplait.classify.learners import Forest, SupportVectors
from unplait.classify.pool import Features, Pool
from unplait.classify.scaling import against_reference
from unplait.stats.roc import interval, placements


def data(seed, samples=80):
    random = np.random.default_rng(seed)
    values = random.normal(size=(samples, 9)) * np.arange(1, 10)
    return values, np.abs(values[:, 0]) + 0.3 * random.normal(size=samples) > 0.7


def test_the_svm_as_arrays_scores_as_libsvm_does():
    (values, cases), new = data(0), data(1)[0]
    learner, sds = SupportVectors(costs=(3.0,)), values.std(axis=0, ddof=1)
    (rule,) = learner.rules(values, cases, np.full(80, 1 / 80), 0)
    truth = SVC(C=3, gamma=1 / 9).fit(values / sds, cases).decision_function(new / sds)
    np.testing.assert_allclose(learner.scores(rule, new), truth, atol=1e-6)


def test_the_forest_as_arrays_votes_as_scikit_learns_does():
    (values, cases), new = data(0), data(1)[0]
    learner = Forest()
    (rule,) = learner.rules(values, cases, np.full(80, 1 / 80), 0, only=0)
    votes = RandomForestClassifier(200, random_state=0).fit(values, cases).predict_proba(new)[:, 1]
    assert np.abs(1 / (1 + np.exp(-learner.scores(rule, new))) - votes).mean() < 0.05
    assert learner.importances(rule).argmax() == 0


def test_each_reference_sample_is_scored_on_the_others():
    values, reference = data(0, 12)[0], np.arange(12) < 7
    values[2, 3], values[:7, 5] = np.nan, 4.0
    scores = against_reference(values, reference, prior=0)
    assert np.isnan(scores[:, 5]).all()
    for row in range(12):
        others = np.delete(values[reference & (np.arange(12) != row)], 5, axis=1)
        truth = (np.delete(values[row], 5) - np.nanmean(others, axis=0)) / np.nanstd(others, axis=0, ddof=1)
        np.testing.assert_allclose(np.delete(scores[row], 5), truth, rtol=1e-3)


def test_features_rank_by_t_and_must_be_measured_in_the_cases():
    values, cases = data(0)[0].astype(np.float32), np.arange(80) < 40
    truth = np.argsort(-np.abs(stats.ttest_ind(values[cases], values[~cases]).statistic))
    values[:30, truth[0]] = np.nan
    assert Features(values).ranked(cases, np.ones(80)).tolist() == truth[1:].tolist()


def test_inner_folds_keep_cohorts_apart_or_else_people():
    cohorts, people = np.repeat(np.arange(5), 24), np.arange(120) // 2
    labels = np.where(people % 2, -1, cohorts // 3)
    pool, random = Pool({}, labels, cohorts, cohorts, people), np.random.default_rng(0)
    folds = pool.inner_folds(0, cohorts >= 0, random)
    assert all(len(set(folds[cohorts == cohort])) == 1 for cohort in range(5))
    assert sorted(set(folds[labels == 0])) == sorted(set(folds)) == [0, 1, 2]
    folds = pool.inner_folds(0, cohorts >= 2, random)
    assert (folds[::2] == folds[1::2]).all() and (folds[cohorts < 2] == -1).all()
    assert len(set(folds[(labels == 0) & (cohorts == 2)])) == 3
    assert np.bincount(pool.roles(0), pool.weights(0, cohorts >= 1)) == pytest.approx([0.5, 0.25, 0.25])


def test_placements_give_the_auc_with_ties_and_a_perfect_auc_has_an_interval():
    values, cases = data(0)
    scores = np.abs(values[:, 0]).round()
    beaten = placements(scores[cases], scores[~cases], np.ones(np.sum(~cases)))
    assert beaten.mean() / np.sum(~cases) == pytest.approx(roc_auc_score(cases, scores))
    assert interval(1.0, 0.0, 20) == pytest.approx(
        stats.binomtest(20, 20).proportion_ci(method="wilson"), abs=1e-6
    )
