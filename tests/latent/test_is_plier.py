"""Against R PLIER's outputs, R's own functions, and real data."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import from_r, gene_set_files, relative_error, shared, tsv
from scipy import sparse

import unplait
from unplait.latent.gram import Gram
from unplait.latent.rank import tukey_smooth
from unplait.latent.regression import SetRegression
from unplait.latent.settings import Settings

BLOOD = "data/mixtures/whole_blood/expression.tsv.gz"


def as_in_r(**options):
    return unplait.PLIER(
        gene_set_files("iris_dmap", "canonical"), method="plier", keep_ids=True, holdout=0, **options
    )


def r_result(run, name):
    return tsv(shared(f"reference/r_plier/{run}/{name}.tsv.gz"))


def test_45_iterations():
    plier = as_in_r(n_components=30, max_iter=45)
    activities = plier.fit_transform(shared(BLOOD))
    z, b, u = (r_result("iteration_45", name) for name in "ZBU")
    assert relative_error(plier.loadings_.loc[z.index], z) < 2e-3
    assert relative_error(activities.loc[b.index], b) < 2e-3
    ours, u = plier.weights_.align(u, fill_value=0)
    assert np.maximum(ours, u).to_numpy()[(ours > 0) != (u > 0)].max(initial=0) < 1e-3
    penalties = json.loads(shared("reference/r_plier/iteration_45/penalties.json").read_text())
    assert [plier.model_.lambda1, plier.model_.lambda2, plier.model_.lambda3] == pytest.approx(
        list(penalties.values())
    )
    assert plier.associations_["auc"].notna().all() and plier.associations_["p"].isna().all()
    assert (plier.latent_variables_["name"] == "").all()


def test_convergence():
    plier = as_in_r(n_components=30)
    assert plier.fit_transform(shared(BLOOD)).corrwith(r_result("converged", "B")).min() > 0.99
    assert plier.loadings_.corrwith(r_result("converged", "Z")).min() > 0.99
    assert plier.model_.provenance["stop"] == "stalled"


@pytest.mark.parametrize(
    ("folder", "rule", "k"),
    [
        ("mixtures/whole_blood", "elbow", 30),
        ("mixtures/whole_blood", "multiplier", 20),
        ("mixtures/whole_blood", "permutation", 6),
        ("studies/tb_london_array", "elbow", 24),
        ("studies/sepsis_pediatric", "elbow", 44),
        ("compendium", "elbow", 242),
    ],
)
def test_automatic_k(folder, rule, k):
    batch = tsv(shared("data/compendium/samples.tsv"))["study"] if folder == "compendium" else None
    assert (
        as_in_r(max_iter=1, k_rule=rule)
        .fit(shared(f"data/{folder}/expression.tsv.gz"), batch=batch)
        .n_components_
        == k
    )


def test_smoother_matches_r():
    table = from_r("smooth").to_numpy()
    np.testing.assert_allclose(np.apply_along_axis(tukey_smooth, 0, table[:, :20]), table[:, 20:], atol=1e-12)


def test_regression_matches_glmnet():
    table = from_r("regression_input").to_numpy()
    z, weights = table[:, :1].astype(np.float32), np.zeros((1, 12))
    regression = SetRegression(
        sparse.csc_array(table[:, 1:] > 0),
        np.array([2, 0.5] + [1.0] * 10),
        Settings(method="plier", candidates=12).resolved(),
    )
    regression.update(z, np.sum(z**2, axis=0), weights, 0.005)
    np.testing.assert_allclose(weights.T, from_r("regression"), atol=1e-5)


def test_both_forms_of_the_product(monkeypatch):
    factored = as_in_r(n_components=30, max_iter=45).fit(shared(BLOOD))
    monkeypatch.setattr(Gram, "of", lambda scores, of=Gram.of: of(scores, stored=True))
    stored = as_in_r(n_components=30, max_iter=45).fit(shared(BLOOD))
    assert 0 < relative_error(stored.loadings_, factored.loadings_) < 1e-3


def test_blood_has_its_cell_types(blood_model, whole_blood):
    confirmed = " ".join(blood_model.associations_.query("fdr < 0.05")["gene_set"]).lower()
    assert "interferon" in confirmed
    for plier in (blood_model, unplait.PLIER().fit(whole_blood)):
        names = plier.latent_variables_["name"]
        for pattern in ("neutrophil", "b.?cell", "interferon"):
            assert names.str.contains(pattern, case=False).any(), pattern
        truth = tsv(shared("data/mixtures/whole_blood/truth.tsv")).filter(regex="(?i)neutro").iloc[:, 0]
        neutrophils = plier.transform(whole_blood).loc[:, names.str.contains("neutrophil", case=False)]
        assert neutrophils.corrwith(truth).max() > 0.7


def test_shuffled_genes_give_no_names(whole_blood):
    """benchmarks/quality.py does this 200 times."""
    sets, random, named = unplait.read_gene_sets(*gene_set_files()), np.random.default_rng(0), 0
    for seed in range(12):
        shuffled = pd.DataFrame(
            whole_blood.to_numpy(), whole_blood.index, random.permutation(whole_blood.columns)
        )
        named += (unplait.PLIER(sets, 30, random_state=seed).fit(shuffled).associations_["fdr"] < 0.05).any()
    assert named <= 2
