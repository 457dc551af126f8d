from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import planted, relative_error
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from unplait import PLIER, InputError, read_gene_sets
from unplait.core.reference import Reference
from unplait.latent.summary import Summary


def recovery(activities, truth):
    return min(activities.corrwith(truth[name]).max() for name in truth)


def test_planted_signal_is_found_and_named(study, fitted):
    expression, _, truth = study
    activities, names = fitted.transform(expression), fitted.latent_variables_["name"]
    assert set(names) == {"", *truth}
    for name in truth:
        assert activities.loc[:, names == name].corrwith(truth[name]).max() > 0.95


def test_order_does_not_matter_and_input_is_unchanged(study, fitted):
    shuffled = study[0].sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    before = shuffled.copy()
    again = PLIER(dict(reversed(study[1].items())), 6).fit(shuffled)
    pd.testing.assert_frame_equal(again.loadings_, fitted.loadings_)
    pd.testing.assert_frame_equal(shuffled, before)
    assert list(again.transform(shuffled).index) == list(shuffled.index)


@pytest.mark.parametrize(
    "options",
    [
        {"lambda1": 3.0},
        {"lambda2": 3.0},
        {"lambda3": 0.01},
        {"annotated_share": 1.0},
        {"alpha": 0.5},
        {"method": "plier"},
        {"method": "plier", "random_start": True},
        {"method": "plier", "set_weights": {"planted 0": 50}},
        {"holdout": 0.5},
        {"consensus": True},
        {"candidates": 1, "own_candidates": True, "lambda3": 1e-5},
        {"set_weights": {"planted 0": 50}},
        {"all_genes": True},
        {"random_start": True},
        {"tol": 1e-3},
        {"random_state": 5},
        {"unlogged": True},
        {"prior": None},
    ],
    ids=str,
)
def test_each_option_acts(options, study, fitted):
    plier = clone(fitted).set_params(**options)
    assert recovery(plier.fit_transform(study[0]), study[2]) > 0.8
    assert not plier.loadings_.equals(fitted.loadings_)
    if plier.model_.provenance["settings"]["method"] == "plier" and options != {"method": "plier"}:
        assert not plier.loadings_.equals(clone(fitted).set_params(method="plier").fit(study[0]).loadings_)
    assert not options.get("own_candidates") or (plier.weights_ > 0).sum().max() == 1


def test_batches_are_standardised_apart(study):
    expression, sets, truth = study
    batch = pd.Series(np.arange(40) % 2, expression.index)
    shifted = expression + np.outer(batch, np.random.default_rng(0).normal(size=600))
    data = anndata.AnnData(shifted, batch.to_frame("run"))
    plier = PLIER(sets, 6)
    activities = plier.fit_transform(data, batch="run")
    assert activities.corrwith(batch).abs().max() < 1e-4 and recovery(activities, truth) > 0.9
    np.testing.assert_allclose(plier.transform(shifted, batch=batch[::-1]), activities)
    with pytest.raises(InputError, match="no training means"):
        plier.transform(shifted)


def test_bad_genes_do_not_spoil_the_rest(study, fitted):
    spoiled = study[0].assign(TP53=5.0, ACTB=np.nan)
    spoiled.iloc[0, :2] = [np.nan, np.inf]
    sets = study[1] | {"decoy 0": [*study[1]["decoy 0"], "TP53", "ACTB"]}
    activities = PLIER(sets, 6).fit_transform(spoiled)
    assert activities.corrwith(fitted.transform(study[0])).sort_values()[2:].min() > 0.999


def test_pipeline(study):
    expression, sets, truth = study
    pipeline = make_pipeline(PLIER(sets, 5), LogisticRegression()).set_output(transform="pandas")
    assert cross_val_score(pipeline, expression, truth["planted 0"] > 0, cv=3, scoring="roc_auc").mean() > 0.9


def test_genes_and_reconstruction(study, fitted, tmp_path):
    expression, sets, _ = study
    lv = fitted.latent_variables_.query("name == 'planted 1'").index[0]
    top = fitted.top_genes(20).query("lv == @lv")
    assert set(top["gene"]) <= set(sets["planted 1"]) and top["in_prior"].all()
    markers = fitted.top_genes(markers=True)
    assert (fitted.loadings_.idxmax(axis=1)[markers["gene"]].to_numpy() == markers["lv"]).all()
    fitted.write_gmt(tmp_path / "a.gmt", 20)
    assert read_gene_sets(tmp_path / "a.gmt")[lv] == list(top["gene"])
    rebuilt = fitted.inverse_transform(fitted.transform(expression))[sets["planted 1"]]
    assert (rebuilt - expression[rebuilt.columns]).to_numpy().std() < 0.45


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (4, {}, "at least 6.*unplait project"),
        (10, {"n_components": 10}, "at most 9.*unplait project"),
        (
            40,
            {"prior": {"a": [f"other{n}" for n in range(99)]}},
            "only 0 of its 600 genes are among the 99.*other0",
        ),
        (40, {"min_set_size": 100}, "no gene set has 100"),
        (40, {"method": "sparse", "alpha": 0.5}, "only method plier has alpha"),
        (40, {"refits": 5}, "refits must be a whole number from 20"),
        (40, {"holdout": 2}, "holdout must be"),
        (40, {"prior": "nonsense"}, "no such file or built-in collection"),
    ],
)
def test_messages(rows, options, message, study):
    with pytest.raises(InputError, match=message):
        PLIER(**({"prior": study[1]} | options)).fit(study[0][:rows])


@pytest.mark.parametrize("prior", [True, False])
def test_saving_is_exact(prior, tmp_path):
    logs, sets, _ = planted()
    counts = (2**logs).round()
    plier = PLIER(sets if prior else None, 5).fit(counts)
    plier.save(tmp_path / "model.h5ad")
    loaded = PLIER.load(tmp_path)
    np.testing.assert_array_equal(loaded.transform(counts), plier.transform(counts))
    for table in ("loadings_", "weights_", "associations_", "latent_variables_"):
        assert getattr(loaded, table).to_csv() == getattr(plier, table).to_csv()
    assert anndata.read_h5ad(tmp_path / "model.h5ad").shape == plier.components_.shape


def test_format_1_still_opens(study):
    plier = PLIER.load(Path(__file__).parents[1] / "saved" / "model_1.h5ad")
    assert {"planted 0", "planted 3"} <= set(plier.latent_variables_["name"])
    assert recovery(plier.transform(study[0]), study[2]) > 0.95


def test_format_1_of_references_and_summaries_still_opens(study):
    saved = Path(__file__).parents[1] / "saved"
    expression = study[0].iloc[:, :80]
    np.testing.assert_allclose(Reference.load(saved / "reference_1.h5ad").sds, study[0].std())
    summary = Summary.load(saved / "summary_1.h5ad")
    np.testing.assert_allclose(summary.scatter, 39 * expression[summary.genes].cov(), atol=1e-3)


def test_damaged_and_newer_models(fitted, study, tmp_path):
    path = tmp_path / "model.h5ad"
    fitted.save(path)
    whole = path.read_bytes()
    with h5py.File(path, "r+") as file:
        inside = file["X"].id.get_chunk_info(0).byte_offset + 100
        file["uns/format_version"][()] = 99
    with pytest.raises(InputError, match="version 99, which is newer"):
        PLIER.load(path)
    for damaged in (whole[: len(whole) // 2], b"", whole[:inside] + bytes(8) + whole[inside + 8 :]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="cannot be read"):
            PLIER.load(path)
    with h5py.File(path, "w"), pytest.raises(InputError, match="not an unplait model"):
        PLIER.load(path)


def test_transform_uses_the_observed_genes(study, fitted):
    assert relative_error(fitted.transform(study[0].iloc[:, ::2]), fitted.transform(study[0])) < 0.3
