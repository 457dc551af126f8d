import os

import pytest
from helpers import gene_set_files, planted, save, shared

import unplait

# The workers inherit these. They share the cores, so an idle thread of one must sleep, and not spin.
os.environ |= {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive"}


@pytest.fixture(scope="session")
def study():
    return planted()


@pytest.fixture(scope="session")
def fitted(study):
    return unplait.PLIER(study[1], 6).fit(study[0])


@pytest.fixture
def files(study, tmp_path):
    """The planted study as files: expression, gene sets, and a sheet whose groups follow the first LV."""
    expression, sets, activities = study
    unplait.write_gmt(sets, tmp_path / "sets.gmt")
    groups = (activities["planted 0"] > 0).map({True: "case", False: "control"})
    groups.rename("group").rename_axis("sample").to_csv(tmp_path / "samples.csv")
    return save(expression, tmp_path / "study.tsv"), tmp_path / "sets.gmt", tmp_path / "samples.csv"


@pytest.fixture(scope="session")
def whole_blood():
    return unplait.read_expression(shared("data/mixtures/whole_blood/expression.tsv.gz"))


@pytest.fixture(scope="session")
def blood_model(whole_blood):
    return unplait.PLIER(gene_set_files(), 30).fit(whole_blood)
