import numpy as np
import pandas as pd
import pytest
from helpers import from_r

from unplait import InputError, remove_lvs
from unplait.traits.removal import without


@pytest.fixture(scope="module")
def first(study, fitted):
    return fitted.transform(study[0]).corrwith(study[2]["planted 0"]).idxmax()


def test_matches_limma():
    given = from_r("traits_input")
    sites = pd.get_dummies(given["site"], drop_first=True, dtype=float)
    ours = without(given[["t1", "t2"]].to_numpy(), given[["age"]].to_numpy(float), sites.to_numpy())
    np.testing.assert_allclose(ours, from_r("traits_removed"), atol=1e-9)


def test_the_planted_signal_goes_from_genes_outside_the_model_too(study, fitted, first):
    expression, sets, truth = study
    outside = next(gene for gene in ("XIST", "MALAT1") if gene not in expression)
    expression = expression.assign(**{outside: expression[sets["planted 0"]].mean(axis=1)})
    expression.iloc[3, 5] = np.nan
    cleaned = remove_lvs(fitted, expression, first)
    assert (
        cleaned[[*sets["planted 0"], outside]].var().mean()
        < 0.2
        < 0.4
        < expression[sets["planted 0"]].var().mean()
    )
    assert cleaned[outside].var() < 0.1 * expression[outside].var()
    assert cleaned[sets["planted 1"]].mean(axis=1).corr(truth["planted 1"]) > 0.9
    np.testing.assert_allclose(cleaned.mean()[expression.columns], expression.mean())
    assert cleaned.isna().sum().sum() == 1


def test_a_protected_effect_stays(study, fitted, first):
    expression, _, truth = study
    ill = truth["planted 0"] > 0
    expression = expression.copy()
    expression.iloc[:, -1] = 8 + 2.0 * ill
    gene, sheet = expression.columns[-1], ill.rename("ill").to_frame()
    np.testing.assert_allclose(
        remove_lvs(fitted, expression, first, sheet, protect="ill")[gene], expression[gene]
    )
    assert remove_lvs(fitted, expression, first)[gene].var() < 0.6 * expression[gene].var()


def test_refusals(study, fitted):
    for rows, lvs, keep, message in [
        (40, 99, None, "no 99"),
        (40, [], None, "no LV"),
        (40, "1,2", "lv2", "both"),
        (5, [1, 2], None, "needs 6"),
    ]:
        with pytest.raises(InputError, match=message):
            remove_lvs(fitted, study[0][:rows], lvs, keep=keep)
