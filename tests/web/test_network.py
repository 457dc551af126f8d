from dataclasses import replace

import numpy as np
import pytest

from unplait import plot
from unplait.latent.network import gene_links


def test_genes_are_linked_to_those_that_load_alike_on_the_other_lvs(fitted):
    loadings, random = fitted.model_.loadings.copy(), np.random.default_rng(0)
    genes = list(loadings.index[:8])
    # Two families of four, which both load heavily on LV1.
    patterns = np.repeat([[9, 3, 0, 2, 0, 0], [9, 0, 3, 0, 0, 2]], 4, axis=0)
    loadings.loc[genes] = (patterns + 0.2 * random.random(patterns.shape)).astype(loadings.dtypes.iloc[0])
    model = replace(fitted.model_, loadings=loadings)
    links = gene_links(model, "LV1", genes)
    assert len(links) == 12
    for gene, other, correlation in links.itertuples(index=False):
        assert genes.index(gene) // 4 == genes.index(other) // 4
        assert correlation == pytest.approx(np.corrcoef(loadings.loc[[gene, other]].iloc[:, 1:])[0, 1])
    assert set(genes) < {text.get_text() for text in plot.network(model, 1, 8).axes[0].texts}
