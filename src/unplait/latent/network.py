"""The network of an LV's top genes: two genes are linked when the model uses them alike."""

import numpy as np
import pandas as pd

from unplait.errors import require
from unplait.latent.model import Model

LINKS_PER_GENE = 3


def gene_links(model: Model, lv: str, genes: list[str], least: float = 0.3) -> pd.DataFrame:
    """Each gene's strongest links, by the correlation of two genes' loadings across the other LVs.

    The LV itself is left out, since all its top genes load on it: it would link everything to everything.
    """
    require(0 <= least <= 1, f"the least correlation must be from 0 to 1, not {least}.")
    profiles = model.loadings.loc[genes].drop(columns=lv).to_numpy(float)
    linked, similarity = np.zeros((len(genes), len(genes)), bool), np.zeros((len(genes), len(genes)))
    if profiles.shape[1] > 2 and len(genes) > 1:
        centred = profiles - profiles.mean(axis=1, keepdims=True)
        unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)
        similarity = unit @ unit.T
        np.fill_diagonal(similarity, -1)
        np.put_along_axis(
            linked, np.argsort(-similarity, axis=1, kind="stable")[:, :LINKS_PER_GENE], True, axis=1
        )
    first, second = np.nonzero(np.triu(linked | linked.T, 1) & (similarity >= least) & (similarity > 0))
    names = np.array(genes, object)
    links = pd.DataFrame(
        {"gene": names[first], "other": names[second], "correlation": similarity[first, second]}
    )
    return links.sort_values("correlation", ascending=False, ignore_index=True)
