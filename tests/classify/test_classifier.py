from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import ORTHOLOGS
from simulated_diseases import biology, blood_study, three_studies
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import unplait
from unplait import DiseaseClassifier, InputError
from unplait.notes import recording

NEW, SHEET, FRACTIONS = blood_study(50, control=12, tb=10, sle=10)
GROUPS, CONTROLS = SHEET["group"], "group=control"


def auc(table, disease="tb"):
    return roc_auc_score(disease == GROUPS, table[disease])


def untested():
    """No disease has two studies, so nothing is held out, and a fit is quick."""
    return {name: pair for name, pair in three_studies().items() if name != "b"}


@pytest.fixture(scope="module")
def trained():
    return DiseaseClassifier(top=(20, 60)).fit(three_studies())


def test_planted_diseases_are_told_apart_in_a_new_study(trained):
    before = NEW.copy()
    table = trained.predict_proba(NEW, SHEET, reference=CONTROLS)
    assert list(table) == ["sepsis", "sle", "tb"] and table.index.equals(NEW.index) and NEW.equals(before)
    assert auc(table) > 0.98 and auc(table, "sle") > 0.98
    assert (trained.predict(NEW, reference=GROUPS == "control") == GROUPS).mean() > 0.85
    assert trained.diseases_["status"].eq("not independently tested").tolist() == [True, True, False]
    found, planted = set(trained.gene_sets_["tb"]), set(biology()[1]["tb"])
    assert len(found & planted) >= 10 and len(found - planted) <= len(found) / 2


def test_fractions_see_illness_and_residuals_see_which(trained):
    aucs = trained.evaluation_.summary.set_index(["features", "against"])["auc"]
    assert min(aucs["fractions", "controls"], aucs["residuals", "other diseases"]) > 0.9
    fractions = trained.evaluation_.summary.query("features == 'fractions' and against == 'other diseases'")
    assert fractions["low"].item() < 0.5 < fractions["high"].item()
    assert aucs["auto"].min() > 0.95


def test_one_patient_gets_from_a_saved_reference_what_the_study_gave(trained, tmp_path):
    whole = trained.apply(NEW, SHEET, reference=CONTROLS)
    whole.reference.save(tmp_path / "reference.h5ad")
    for reference in (tmp_path / "reference.h5ad", whole.reference, NEW[GROUPS == "control"]):
        alone = trained.predict_proba(NEW.iloc[[15]], reference=reference)
        np.testing.assert_allclose(alone, whole.probabilities.iloc[[15]], rtol=1e-5)
    with pytest.raises(InputError, match="another platform"):
        trained.predict_proba(NEW.iloc[[15]] + 3, reference=whole.reference)
    with pytest.raises(InputError, match=r"only 3 of its 3 genes .* of the reference"):
        trained.predict_proba(NEW.iloc[[15], :3], reference=whole.reference)
    with pytest.raises(InputError, match="needs a reference"):
        trained.predict_proba(NEW)
    with pytest.raises(InputError, match="2 reference samples, and at least 4"):
        trained.predict_proba(NEW.iloc[10:], SHEET, reference=CONTROLS)


def test_references_serve_both_project_and_predict(trained, tmp_path):
    model = unplait.PLIER(None, 3).fit(NEW)
    projected = unplait.project(model, NEW, SHEET, reference=CONTROLS)
    unplait.save_reference(projected.reference, tmp_path / "means.h5ad")
    assert auc(trained.predict_proba(NEW, reference=tmp_path / "means.h5ad")) > 0.98
    trained.apply(NEW, SHEET, reference=CONTROLS).reference.save(tmp_path / "samples.h5ad")
    again = unplait.project(model, NEW, reference=tmp_path / "samples.h5ad")
    np.testing.assert_allclose(again.activities, projected.activities, atol=1e-5)


def test_counts_and_mouse_genes_are_predicted_too(trained):
    counts = pd.DataFrame(
        np.random.default_rng(0).poisson(2**NEW * np.linspace(1, 5, 32)[:, None]), NEW.index, NEW.columns
    )
    whole = trained.apply(counts, SHEET, reference=CONTROLS)
    assert auc(whole.probabilities) > 0.95
    alone = trained.predict_proba(counts.iloc[[15]], reference=whole.reference)
    np.testing.assert_allclose(alone, whole.probabilities.iloc[[15]], rtol=1e-4)
    mouse = NEW.rename(columns=ORTHOLOGS.set_index("human")["mouse"])
    assert auc(trained.predict_proba(mouse, SHEET, reference=CONTROLS)) > 0.95


def test_absent_genes_are_inferred_and_do_not_pass_for_health(trained):
    whole = trained.predict_proba(NEW, SHEET, reference=CONTROLS)["tb"][GROUPS == "tb"]
    part = trained.apply(NEW.drop(columns=biology()[1]["tb"][:9]), SHEET, reference=CONTROLS)
    assert part.coverage["tb"] < 0.9 and auc(part.probabilities) > 0.95
    assert part.probabilities["tb"][GROUPS == "tb"].mean() > whole.mean() - 0.2
    with pytest.raises(InputError, match="only 5 of its 5 genes"):
        trained.predict_proba(NEW[biology()[1]["tb"][:5]], SHEET, reference=CONTROLS)


@pytest.mark.parametrize(
    "options",
    [
        {"learner": "svm", "features": "product", "ols": True},
        {"learner": "forest", "features": "pattern", "diseases": "TB"},
        {"features": "residuals", "signature": np.log2(biology()[0]), "method": "svr"},
        {"features": "residuals", "markers": "blood_cells", "method": "dsa"},
        {"features": "lvs", "model": True},
    ],
)
def test_every_learner_and_source_of_features_survives_saving(options, tmp_path):
    if "model" in options:
        options = options | {"model": unplait.PLIER(biology()[1], 6).fit(blood_study(9, tb=15, sle=15)[0])}
    fitted = DiseaseClassifier(top=20, **options).fit(untested())
    fitted.save(tmp_path / "classifier.h5ad")
    loaded = DiseaseClassifier.load(tmp_path)
    table = loaded.predict_proba(NEW, SHEET, reference=CONTROLS)
    pd.testing.assert_frame_equal(table, fitted.predict_proba(NEW, SHEET, reference=CONTROLS))
    assert auc(table) > 0.85 and loaded.gene_sets_ == fitted.gene_sets_
    with h5py.File(tmp_path / "classifier.h5ad") as file:
        kinds = set()
        file.visititems(lambda _, item: kinds.add(getattr(item, "dtype", np.dtype(int)).kind))
    assert kinds <= set("fiOb")  # numbers, text and its masks of missing values, and no opaque bytes


def test_a_classifier_saved_by_the_first_release_still_works_and_a_damaged_one_is_refused(tmp_path):
    saved = Path(__file__).parents[1] / "saved"
    loaded = DiseaseClassifier.load(saved / "classifier_1.h5ad")
    assert auc(loaded.predict_proba(NEW, reference=saved / "reference_with_samples_1.h5ad")) > 0.98
    (tmp_path / "cut.h5ad").write_bytes((saved / "classifier_1.h5ad").read_bytes()[:9000])
    with pytest.raises(InputError, match="damaged or cut short"):
        DiseaseClassifier.load(tmp_path / "cut.h5ad")


def test_the_default_goes_on_with_few_controls_or_z_scores_and_says_so():
    studies = untested() | {"few": blood_study(5, control=4, sle=6)[:2]}
    expression, sheet = studies["c"]
    studies["c"] = (expression - expression.mean()) / expression.std(), sheet
    with recording() as notes:
        fitted = DiseaseClassifier(top=20).fit(studies)
    assert auc(fitted.predict_proba(NEW, SHEET, reference=CONTROLS), "sle") > 0.95
    for text in ("a: With 9 controls, merged", "few: Did without residuals", "c: Did without cell fractions"):
        assert any(note.startswith(text) for note in notes), text
    with pytest.raises(InputError, match="study c: cannot give residuals"):
        DiseaseClassifier(features="residuals").fit(studies)


def test_measured_fractions_are_needed_again_to_predict():
    made = {name: blood_study(seed, control=9, **{name: 8}) for seed, name in enumerate(["tb", "sle"])}
    studies = {
        name: dict(zip(["expression", "samples", "fractions"], parts, strict=True))
        for name, parts in made.items()
    }
    fitted = DiseaseClassifier(features="residuals", top=20).fit(studies)
    whole = fitted.apply(NEW, SHEET, reference=CONTROLS, fractions=FRACTIONS)
    alone = fitted.predict_proba(NEW.iloc[[15]], reference=whole.reference, fractions=FRACTIONS)
    np.testing.assert_allclose(alone, whole.probabilities.iloc[[15]], rtol=1e-5)
    assert auc(whole.probabilities) > 0.95
    with pytest.raises(InputError, match="cannot give the residuals"):
        fitted.predict_proba(NEW, SHEET, reference=CONTROLS)


def test_one_table_with_labels_works_in_a_pipeline():
    table = pd.concat(
        [expression.rename(index=(name + "{}").format) for name, (expression, _) in untested().items()]
    )
    labels = np.concatenate([sheet["group"] for _, sheet in untested().values()])
    pipeline = clone(
        make_pipeline(DiseaseClassifier(features="expression", top=20, reference=NEW[GROUPS == "control"]))
    )
    pipeline.fit(table, labels, diseaseclassifier__study=table.index.str[0])
    assert pipeline.score(NEW, GROUPS) > 0.85


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signature": biology()[0].iloc[:, :3]}, "genes are among the 3 of the signature"),
        ({"features": "lvs"}, "LVs need a model"),
        ({"method": "svr"}, "needs a signature"),
        ({"control": ["control", "helthy"]}, "no study has the label helthy"),
        ({"diseases": "flu"}, "no value 'flu'"),
        ({"learner": "tree"}, "Choose from: elastic_net, svm, forest"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        DiseaseClassifier(**options).fit(untested())


def test_evaluation_needs_a_disease_with_two_studies():
    with pytest.raises(InputError, match="two independent studies"):
        DiseaseClassifier(features="expression").evaluate(untested())
