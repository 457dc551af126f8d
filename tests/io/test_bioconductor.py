from pathlib import Path

import numpy as np
import pytest

from unplait import InputError, read_expression, read_samples
from unplait.prepare.loading import load_study

FOLDER = Path(__file__).parents[1] / "reference"
COUNTS = np.arange(10, 250, 10).reshape(4, 6)


@pytest.mark.parametrize("name", ["expression_set", "sparse_experiment", "deseq_data_set"])
def test_containers_give_values_and_sheet(name):
    study = load_study(FOLDER / f"{name}.rds")
    found = study.frame()[["TP53", "ACTB", "GAPDH", "EGFR", "MYC", "CD4"]]
    np.testing.assert_array_equal(found, COUNTS)
    for sheet in study.sheet, read_samples(FOLDER / f"{name}.rds"):
        assert sheet["group"].to_list() == ["tb", "control", "tb", "control"]
        assert sheet["age"].to_dict() == {"s1": 30, "s2": 41, "s3": 52, "s4": 63}


def test_assays_are_chosen_by_name():
    path = FOLDER / "summarized_experiment.rds"
    np.testing.assert_allclose(read_expression(path)["TP53"], np.log2(COUNTS[:, 0]), rtol=1e-6)
    np.testing.assert_array_equal(read_expression(path, layer="counts")["TP53"], COUNTS[:, 0])
    with pytest.raises(InputError, match="logs, counts"):
        read_expression(path, layer="tpm")
