"""The default method and its k, against planted truth. benchmarks/quality.py does this at length."""

import numpy as np
import pandas as pd
import pytest
from helpers import gene_set_files, planted, shared
from scipy import sparse
from scipy.optimize import nnls
from scipy.stats import kstest

import unplait
from unplait import PLIER, InputError
from unplait.latent import validation
from unplait.latent.gram import Gram
from unplait.latent.procedure import Procedure
from unplait.latent.regression import SetSelection
from unplait.latent.settings import Settings

SETTINGS = Settings().resolved()


def recovery(activities, truth):
    return np.mean([activities.corrwith(truth[name]).max() for name in truth])


def with_loadings(loadings, samples, random):
    """Expression with these loadings, a set of each LV's top genes among decoys, and the activities."""
    frame, _, _ = planted(samples, len(loadings), 0)
    truth = pd.DataFrame(random.normal(size=(samples, loadings.shape[1])), frame.index)
    sets = {
        f"top {lv}": list(frame.columns[np.argsort(-column)[:50]]) for lv, column in enumerate(loadings.T)
    }
    sets |= {
        f"decoy {number}": list(random.choice(frame.columns, 50, replace=False)) for number in range(100)
    }
    return frame + 0.4 * truth.to_numpy() @ loadings.T, sets, truth


@pytest.mark.parametrize("kind", ["faint and sparse", "dense"])
def test_it_recovers_more_than_plier(kind):
    random = np.random.default_rng(0)
    loadings = (
        random.gamma(5, 0.1, (1500, 10)) if kind == "dense" else 0.5 * (random.random((1500, 10)) < 0.04)
    )
    expression, sets, truth = with_loadings(loadings, 80, random)
    ours, plier = (
        recovery(PLIER(sets, 10, method=method, all_genes=True).fit_transform(expression), truth)
        for method in ("sparse", "plier")
    )
    assert ours > max(plier, 0.85)


def test_the_final_model_has_the_whole_prior(study, fitted):
    """A gene whose set stayed hidden would load less than its fellows, as in method plier."""
    model, plier = fitted.model_, PLIER(study[1], 6, method="plier").fit(study[0]).model_
    folds = validation.folds_of(len(model.genes), 0.2, np.random.default_rng(0).spawn(3)[2])
    assert not model.hidden.any() and np.mean(folds > 0) == pytest.approx(0.6, abs=0.01)

    def ratio(model, once_hidden):
        members = np.column_stack([model.genes.isin(study[1][name]) for name in model.names if name])
        loadings = model.loadings.loc[:, model.names != ""].to_numpy()
        return (
            loadings[members & once_hidden[:, None]].mean() / loadings[members & ~once_hidden[:, None]].mean()
        )

    assert ratio(plier, plier.hidden) < 0.9 < 0.97 < ratio(model, folds == 3)
    assert model.best_associations["genes_tested"].min() > 2 * plier.best_associations["genes_tested"].min()


def test_p_values_are_uniform_when_sets_mean_nothing(monkeypatch):
    """With a low threshold, many sets enter by chance. Each must then do no better than chance on later folds."""
    monkeypatch.setattr("unplait.latent.regression._STRICTNESS", 0.5)
    random, p = np.random.default_rng(0), []
    scores = (
        random.normal(size=(30, 8)) @ random.gamma(1, 1, (8, 1000)) + random.normal(size=(30, 1000))
    ).astype("f4")
    gram = Gram.of(scores - scores.mean(axis=0))
    for _ in range(8):
        procedure = Procedure(
            gram, sparse.csc_array(random.random((1000, 80)) < 0.05), np.ones(80), SETTINGS, random
        )
        state = procedure.start(*gram.components(8), random)
        list(procedure.run(state))
        tested = pd.DataFrame(
            np.ones((80, 8))
        )  # every pair that was ever tested, and not only those that stayed
        p.extend(validation.pooled_associations(state.tests, tested)["p"].dropna())
    assert len(p) > 300 and kstest(p, "uniform").pvalue > 0.01


def test_chosen_sets_get_least_squares_weights():
    random = np.random.default_rng(0)
    members = random.random((2000, 50)) < 0.05
    members[:, 1] |= members[:, 0] & (random.random(2000) < 0.5)
    loadings = (members[:, :2] @ [[1.0], [0.6]] + 0.5 * random.normal(size=(2000, 1))).astype(np.float32)
    weights = np.zeros((1, 50))
    SetSelection(sparse.csc_array(members), np.ones(50), SETTINGS).update(loadings, weights, choose=True)
    expected = nnls(members[:, :2] - members[:, :2].mean(axis=0), loadings[:, 0])[0]
    np.testing.assert_allclose(weights[0], [*expected, *[0] * 48], atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 1},
        {"max_iter": 1},
        {"max_iter": 7},
        {"n_components": 39},
        {"holdout": 0},
        {"holdout": 0.001},
    ],
    ids=str,
)
def test_extreme_settings(options, study):
    expression, sets, _ = study
    plier = PLIER({"all": list(expression.columns), "one": sets["planted 0"]}, 4).set_params(**options)
    assert plier.fit_transform(expression).std().gt(0).all() and plier.n_iter_ <= plier.max_iter
    assert "all" not in set(plier.associations_["gene_set"])


def test_an_option_of_plier_alone_chooses_plier(study, caplog):
    implied, named = (
        PLIER(study[1], 6, alpha=0.5, method=method).fit(study[0]) for method in (None, "plier")
    )
    assert implied.loadings_.equals(named.loadings_) and "Used method plier" in caplog.text


@pytest.mark.parametrize(("samples", "lvs"), [(20, 2), (40, 4), (200, 9), (3000, 6)])
def test_k_is_near_the_planted_number(samples, lvs):
    expression, sets, _ = planted(samples, lvs=lvs)
    k = PLIER(sets, max_iter=1).fit(expression).n_components_
    assert lvs <= k <= round(1.15 * (lvs + 1))  # one by chance, and the room that the rule leaves
    assert PLIER(sets, max_iter=1).fit(unplait.summarise(expression)).n_components_ == k


def test_k_counts_small_programmes_through_their_sets():
    random = np.random.default_rng(0)
    loadings = 0.35 * (np.arange(3000)[:, None] // 50 == np.arange(6))
    expression, sets, truth = with_loadings(loadings, 60, random)
    activities = PLIER(sets, all_genes=True).fit_transform(expression)
    assert 6 <= activities.shape[1] <= 8 and recovery(activities, truth) > 0.75
    decoys = {name: genes for name, genes in sets.items() if name.startswith("decoy")}
    with pytest.raises(InputError, match="nothing to find"):
        PLIER(decoys, all_genes=True).fit(expression + random.normal(0, 0.3, expression.shape))


@pytest.mark.parametrize("samples", [8, 300, 1500])
def test_nothing_is_found_in_noise(samples):
    noise, sets, _ = planted(samples, lvs=0)
    with pytest.raises(InputError, match="pure noise, so there is nothing to find"):
        PLIER(sets).fit(noise)
    if samples == 8:
        assert unplait.subsample(noise, prior=sets, repeats=1)["latent_variables"].to_list() == [0]


def test_many_lvs_beside_one_huge_component():
    """Studies that were not normalised together make every rotated LV correlate with every other."""
    model = (
        unplait.PLIER(gene_set_files(), 500, max_iter=8)
        .fit(shared("data/compendium/expression.tsv.gz"))
        .model_
    )
    assert np.isfinite(model.loadings.to_numpy()).all() and max(model.changes[3:]) < 0.05
