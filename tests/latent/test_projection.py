import numpy as np
import pandas as pd
import pytest
from helpers import ORTHOLOGS, gene_set_files, relative_error, shared, tsv

import unplait
from unplait import InputError, project
from unplait.data import FOLDER


def by_formula(model, scores, share=1.0, zero_fill=False):
    z = model.loadings_.astype(float)
    seen = z.loc[scores.columns.intersection(z.index)]
    system = (z.T @ z if zero_fill else seen.T @ seen) + model.model_.lambda2 * share * np.eye(z.shape[1])
    return np.linalg.solve(system, seen.T @ scores[seen.index].T).T


def test_formulas(study, fitted):
    part = study[0].iloc[:, ::2]
    share, sheet = (
        fitted.loadings_.index.isin(part).mean(),
        pd.DataFrame({"group": ["Control"] * 15 + ["case"] * 25}, part.index),
    )
    scores = (part - part.mean()) / part.std()
    np.testing.assert_allclose(project(fitted, part).activities, by_formula(fitted, scores, share), atol=1e-5)
    np.testing.assert_allclose(
        project(fitted, part, zero_fill=True).activities,
        by_formula(fitted, scores, zero_fill=True),
        atol=1e-5,
    )
    on_controls = project(fitted, part, sheet, reference="group=control").activities
    np.testing.assert_allclose(
        on_controls, by_formula(fitted, (part - part[:15].mean()) / part.std(), share), atol=1e-5
    )


def test_awkward_tables_give_the_clean_result(study, fitted):
    expression, clean = study[0], project(fitted, study[0]).activities
    ensembl = (
        pd.read_parquet(FOLDER / "human_identifiers.parquet").query("kind == 1").set_index("symbol")["key"]
    )
    mouse = ORTHOLOGS.set_index("human")["mouse"]
    for table in (
        expression.T,
        expression.rename(columns=str.lower),
        expression.rename(columns=ensembl),
        expression.rename(columns=mouse),
    ):
        np.testing.assert_allclose(project(fitted, table).activities, clean, atol=1e-5)
    spoiled = expression.copy()
    spoiled.iloc[:, 0], spoiled.iloc[3, 1] = 7.0, np.nan
    assert relative_error(project(fitted, spoiled).activities, clean) < 0.03


def test_a_missing_cell_is_an_unobserved_gene(study, fitted):
    gappy = study[0].copy()
    gappy.iloc[3, :100:2] = np.nan
    np.testing.assert_allclose(
        fitted.transform(gappy).iloc[[3]], fitted.transform(gappy.iloc[[3]].dropna(axis=1)), atol=1e-5
    )


@pytest.mark.parametrize("counts", [False, True])
def test_one_sample_against_a_saved_reference(counts, study, fitted, tmp_path):
    table = (2 ** study[0]).round() if counts else study[0]
    together = project(fitted, table)
    unplait.save_reference(together.reference, tmp_path / "reference.h5ad")
    alone = project(fitted, table.iloc[[7]], reference=tmp_path / "reference.h5ad")
    np.testing.assert_allclose(alone.activities, together.activities.iloc[[7]], atol=1e-5)
    with pytest.raises(InputError, match="saved reference"):
        project(fitted, table.iloc[[7]])


def test_a_reference_from_another_platform_is_refused(study, fitted):
    with pytest.raises(InputError, match="another platform"):
        project(fitted, study[0] + np.random.default_rng(0).normal(0, 2, 600), reference="training")
    with pytest.raises(InputError, match=r'another platform.*reference="study"'):
        fitted.transform(study[0] + np.random.default_rng(0).normal(0, 2, 600))
    with pytest.raises(InputError, match="holds linear values"):
        project(fitted, 2 ** study[0], reference="training")


def test_the_very_ill_are_not_taken_for_another_platform(blood_model):
    def load(name):
        return unplait.read_expression(shared(f"data/studies/{name}/expression.tsv.gz")), tsv(
            shared(f"data/studies/{name}/samples.tsv")
        )

    (burn, sheet), (other, _) = load("burn"), load("tb_london_array")
    together = project(blood_model, burn, sheet, reference="group=control")
    worst = together.samples["distance"].idxmax()
    alone = project(blood_model, burn.loc[[worst]], reference=together.reference)
    np.testing.assert_allclose(alone.activities, together.activities.loc[[worst]], atol=1e-4)
    with pytest.raises(InputError, match="another platform"):
        project(blood_model, other[:1], reference=together.reference)


def test_an_lv_without_its_genes_is_missing(study, fitted):
    lv = fitted.latent_variables_.query("name == 'planted 2'").index[0]
    projection = project(fitted, study[0].drop(columns=study[1]["planted 2"]))
    assert projection.coverage[lv] < 0.1 and projection.activities[lv].isna().all()
    assert projection.activities.notna().all().sum() >= 3


def test_a_model_that_does_not_suit_shows(study, fitted, caplog):
    assert project(fitted, study[0]).samples["explained"].median() > 0.2
    noise = pd.DataFrame(
        np.random.default_rng(0).normal(8, 1, study[0].shape), study[0].index, study[0].columns
    )
    assert project(fitted, noise).samples["explained"].median() < 0.03
    assert "does not suit" in caplog.text


def test_too_few_genes(study, fitted):
    with pytest.raises(
        InputError, match=r"only \d+ of its 10 genes are among the \d+ of the model.*look like"
    ):
        project(fitted, study[0].iloc[:, :10])


def test_hiding_half_of_the_genes(blood_model):
    errors, random = [], np.random.default_rng(0)
    for path in sorted(shared("data/studies").glob("*/expression.tsv.gz")):
        table = unplait.prepare_expression(path)
        if blood_model.loadings_.index.isin(table.columns).mean() >= 0.8:
            half = table.loc[:, random.random(table.shape[1]) < 0.5]
            errors.append(
                relative_error(project(blood_model, half).activities, project(blood_model, table).activities)
            )
    print(len(errors), np.median(errors), max(errors))
    assert len(errors) >= 10 and np.median(errors) <= 0.15 and max(errors) <= 0.25


def test_gene_set_scores(study):
    expression, sets, _ = study
    scores = unplait.score_gene_sets(expression, sets)
    expected = ((expression - expression.mean()) / expression.std())[sets["planted 1"]].mean(axis=1)
    np.testing.assert_allclose(scores["planted 1"], expected, atol=1e-5)


def test_assessment(study, fitted):
    expression, sets, _ = study
    held_out = {"half": sets["planted 0"][:30], "unrelated": list(expression.columns[::20])}
    other = unplait.PLIER(sets, 5, random_state=3).fit(expression[::2])
    result = unplait.assess(
        fitted,
        held_out=held_out,
        separate=[("planted 0", "planted 1"), ("planted 0", "decoy")],
        against=other,
        data=expression,
    )
    assert result.summary["pathway_coverage"] == 4 / 34 and result.summary["held_out_coverage"] == 0.5
    assert result.separation["separated"].to_list() == [True, False]
    named = result.matches.query("name != ''")
    assert (named["name"] == named["match_name"]).all() and named["activities_r"].min() > 0.9
    assert result.components["lvs"].value_counts().to_dict() == {"all": 40, "named": 40, "unnamed": 40}
    with pytest.raises(InputError, match="were in the model's prior"):
        unplait.assess(fitted, held_out=sets)


def test_coverage_grows_with_samples():
    sheet = tsv(shared("data/compendium/samples.tsv"))
    table = unplait.subsample(
        shared("data/compendium/expression.tsv.gz"),
        sheet,
        prior=gene_set_files(),
        sizes=[20, 200],
        repeats=1,
        batch="study",
    )
    assert (
        table["pathway_coverage"].is_monotonic_increasing
        and table["latent_variables"].is_monotonic_increasing
    )
