import numpy as np
import pytest
from helpers import from_r

from unplait.stats.elastic_net import ElasticNet, logistic_loss


@pytest.mark.parametrize("alpha", [0.2, 1])
@pytest.mark.parametrize("plain", [0, 1])
def test_the_path_is_glmnets(alpha, plain):
    data, truth = from_r("elastic_net_input").to_numpy(), from_r("elastic_net")
    truth = truth[(truth["alpha"] == alpha) & (truth["plain"] == plain)].to_numpy()
    outcomes, weights, values = data[:, 0], data[:, 1], data[:, 2:]
    if plain:
        net = ElasticNet(values, logistic_loss(outcomes), alpha, tolerance=1e-12)
        np.testing.assert_allclose(net.penalties(6, 0.02), truth[:, 2], rtol=1e-4)
    else:
        factors = np.array([1, 2, 0, *[1] * 47])
        loss = logistic_loss(outcomes, weights)
        net = ElasticNet(values, loss, alpha, factors, standardise=False, tolerance=1e-12)
    coefficients, intercepts = net.path(truth[:, 2])
    np.testing.assert_allclose(coefficients, truth[:, 4:], atol=3e-4)
    np.testing.assert_allclose(intercepts, truth[:, 3], atol=3e-3)


@pytest.mark.parametrize("seed", range(12))
def test_solutions_are_optimal_with_separable_classes_and_constant_or_repeated_features(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(random.integers(8, 80), random.integers(4, 200))) * 3
    values[:, 1], values[:, 2] = 7.1, values[:, 0]
    outcomes, alpha = values[:, 0] > np.median(values[:, 0]), random.uniform(0.05, 1)
    loss = logistic_loss(outcomes)
    net = ElasticNet(values, loss, alpha, standardise=False)
    for penalty in net.penalties(random.integers(2, 30), 0.002):
        beta, intercept = net.solve(penalty)
        gradient = loss(values @ beta + intercept)[1]
        slopes = -gradient @ (values - values.mean(axis=0)) - penalty * (1 - alpha) * beta
        assert abs(gradient.sum()) < 1e-3 and beta[1] == 0
        assert np.abs(slopes).max() < penalty * alpha + 1e-3
        np.testing.assert_allclose(slopes[beta != 0], penalty * alpha * np.sign(beta[beta != 0]), atol=1e-3)
