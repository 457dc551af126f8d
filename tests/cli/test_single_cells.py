import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import follow, planted, run, tsv
from scipy import sparse


@pytest.fixture
def cells(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    logs = planted(samples=24)[0]
    groups = np.repeat(np.arange(24), [12] * 23 + [3])
    counts = np.random.default_rng(0).poisson(2 ** (logs.to_numpy()[groups] - 6)).astype(np.float32)
    obs = pd.DataFrame({"donor": groups // 2, "kind": np.where(groups % 2, "B", "T")}).rename(index=str)
    data = anndata.AnnData(sparse.csr_matrix(counts), obs, pd.DataFrame(index=logs.columns))
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad("cells.h5ad")
    return data


def test_lvs_are_stored_back_as_the_manual_says(cells):
    names = follow("single-cells.md", lambda words: [*words, *["--no-report"] * (words[0] == "fit")])
    stored = anndata.read_h5ad("stored/annotated.h5ad")
    assert (stored.X != cells.X).nnz == 0 and "X_unplait" not in anndata.read_h5ad("cells.h5ad").obsm
    found = stored.obsm["X_unplait"]
    np.testing.assert_allclose(found.iloc[40], tsv("model/activities.tsv").loc["1:B"], rtol=1e-6)
    assert found.isna().all(axis=1).to_list() == [False] * 276 + [True] * 3
    np.testing.assert_allclose(names["cells"].obsm["X_unplait"], found, atol=1e-3)
    assert "--sample" in run("annotate", "cells.h5ad", "model", "-o", "wrong")
    again = "stored/annotated.h5ad", "model", "--sample", "donor", "--cell-type", "kind", "-o", "again"
    assert "--key" in run("annotate", *again)
