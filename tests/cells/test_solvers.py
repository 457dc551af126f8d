import numpy as np
import pytest
from helpers import from_r
from scipy.optimize import nnls

import unplait
from unplait.cells import differences, least_squares, markers, regression, selection
from unplait.cells.svr import svr_weights


@pytest.mark.parametrize(("rows", "types"), [(30, 8), (7, 6), (60, 22)])
def test_fits_and_left_out_residuals_are_scipys(rows, types):
    random = np.random.default_rng(rows)
    design = random.dirichlet(random.uniform(0.5, 20, types), rows)
    targets = design @ random.gamma(0.4, 100, (types, 20)) + random.normal(size=(rows, 20))
    coefficients, residuals = least_squares.fit_leaving_out(design, targets)
    for gene, target in enumerate(targets.T):
        assert coefficients[:, gene] == pytest.approx(nnls(design, target)[0], abs=1e-5)
        for row in range(0, rows, 3):
            others = nnls(np.delete(design, row, 0), np.delete(target, row))[0]
            assert residuals[row, gene] == pytest.approx(target[row] - design[row] @ others, abs=1e-5)
    ordinary = least_squares.fit(design, targets, nonnegative=False)
    assert ordinary == pytest.approx(np.linalg.lstsq(design, targets)[0], rel=1e-5, abs=1e-5)


def test_gaps_and_redundant_columns():
    random = np.random.default_rng(0)
    design, targets = random.random((12, 3)), random.random((12, 3))
    targets[:2, 0], targets[2:, 1] = np.nan, np.nan
    coefficients, residuals = least_squares.fit_leaving_out(design, targets)
    assert coefficients[:, 0] == pytest.approx(nnls(design[2:], targets[2:, 0])[0])
    assert np.isnan(coefficients[:, 1]).all()
    assert list(np.isnan(residuals).sum(axis=0)) == [2, 12, 0]
    padded = np.column_stack([design, design[:, 0], np.zeros(12)])
    assert padded @ least_squares.fit(padded, targets)[:, 2] == pytest.approx(design @ coefficients[:, 2])


def test_svr_is_e1071s():
    result = unplait.deconvolve(from_r("cells_mixtures").T, signature=from_r("cells_signature"), method="svr")
    truth = from_r("cells_svr")
    assert result.fractions.join(result.fit)[truth.columns].to_numpy() == pytest.approx(
        truth.to_numpy(), abs=1e-3
    )
    assert (result.fit["p"] < 0.05).all()


def test_svr_with_an_exact_fit_and_with_outliers():
    from sklearn.svm import NuSVR

    random = np.random.default_rng(1)
    design = random.normal(size=(60, 4))
    exact = design @ [0.5, 0.3, 0.2, 0]
    for target in (exact, exact + 0.2 * random.standard_cauchy(60)):
        truth = NuSVR(kernel="linear", nu=0.5, tol=1e-7).fit(design, target).coef_
        assert svr_weights(design, target[None], 0.5) == pytest.approx(truth, abs=1e-3)


def test_p_values_of_random_mixtures_are_uniform():
    random = np.random.default_rng(2)
    signature, mixtures = random.lognormal(size=(60, 4)), random.lognormal(size=(300, 60))
    correlations = regression.fit_mixtures(regression.nnls, signature, mixtures)[2]
    p = regression.permutation_p(regression.nnls, signature, mixtures, correlations, 500, 0)
    assert np.quantile(p, [0.1, 0.5]) == pytest.approx([0.1, 0.5], abs=0.07)


def test_a_marker_that_goes_its_own_way_or_is_silent_counts_for_little():
    random = np.random.default_rng(3)
    logs = 0.4 * random.normal(size=(50, 1)) + 0.1 * random.normal(size=(50, 12))
    logs[:, 0], logs[:, 1:5] = random.normal(size=50), np.log(0.01)
    weights = markers.weigh(markers.Signal(logs, np.full(50, 0.01), np.ones(50)))[0]
    assert weights[:5].sum() < 0.05


def test_the_gap_rule():
    codes = np.array([0, 0, 1, 1, 2, 2])
    genes = [[9, 8, 5, 4, 1, 1], [9, 8, 8, 9, 1, 2], [9, 6, 5, 4, 4, 4], [1, 1, 1, 1, 7, 7]]
    assert [list(own) for own in selection.by_gap(np.array(genes, float).T, codes, 2)] == [[0, 1], [1], [3]]


def test_cssam_contrasts_each_groups_regression():
    random = np.random.default_rng(4)
    parts, values, cases = random.dirichlet([4, 3, 2], 30), random.normal(size=(30, 10)), np.arange(30) >= 14
    apart = [np.linalg.lstsq(parts[group], values[group])[0] for group in (~cases, cases)]
    found = differences.permutation_test(values, parts, cases, None, 20, 0)
    assert found.effect == pytest.approx(apart[1] - apart[0])


def test_sam_is_a_t_statistic_with_a_larger_sd():
    from scipy.stats import ttest_ind

    values, cases = np.random.default_rng(5).normal(size=(12, 30)), np.arange(12) >= 5
    found = differences.permutation_test(values, np.ones((12, 1)), cases, None, 20, 0)
    t = ttest_ind(values[cases], values[~cases]).statistic
    added = found.effect[0] / found.d[0] - found.effect[0] / t
    assert added[0] > 0 and added == pytest.approx(added[0])
