"""Simulated studies for the tests of gene maps."""

import numpy as np
import pandas as pd
from helpers import human_genes

# Textbook interferon-stimulated genes, model-labelled.
INTERFERON = [
    *("IFI44L", "IFI44", "IFIT1", "IFIT2", "IFIT3", "ISG15", "MX1", "OAS1", "OAS2", "OAS3", "OASL"),
    *("RSAD2", "HERC5", "IFI6", "IFI27", "LY6E", "XAF1", "IRF7", "USP18", "SIGLEC1", "EPSTI1", "CMPK2"),
]


def modules(sizes=(60, 60, 60), noise=220, samples=30, strength=2.0, seed=0, symbols=False):
    """Log expression, and each gene's module; 0 is none."""
    random, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes) + 1), [noise, *sizes])
    signals = np.column_stack([np.zeros(samples), random.normal(size=(samples, len(sizes)))])
    values = random.uniform(5, 11, len(truth)) + 0.3 * (
        random.normal(size=(samples, len(truth))) + strength * signals[:, truth]
    )
    genes = human_genes(len(truth)) if symbols else [f"g{number}" for number in range(len(truth))]
    expression = pd.DataFrame(values.round(3), [f"s{number:02}" for number in range(samples)], genes)
    return expression, pd.Series(truth, genes)


def two_conditions(subjects=30, seed=0):
    """One module keeps its pattern at a higher level, one takes a new pattern, and one breaks in two."""
    random = np.random.default_rng(seed)
    kinds = pd.Series(np.repeat(["noise", "keeps", "moves", "splits"], [120, 60, 60, 80])).rename(
        "g{}".format
    )
    signals = np.column_stack([np.zeros(subjects), random.normal(size=(subjects, 6))])
    tables = []
    for sources, raised in (([0, 1, 2, 3, 3], 0), ([0, 1, 4, 5, 6], 2)):
        pattern = 2 * signals[:, np.repeat(sources, [120, 60, 60, 40, 40])]
        tables.append(
            8 + 0.3 * (pattern + random.normal(size=pattern.shape)) + raised * (kinds == "keeps").to_numpy()
        )
    sheet = pd.DataFrame(
        {
            "person": [f"p{number}" for number in range(subjects)] * 2,
            "visit": np.repeat(["before", "after"], subjects),
        },
        pd.Index([f"s{number}" for number in range(2 * subjects)], name="sample"),
    )
    return pd.DataFrame(np.vstack(tables).round(3), sheet.index, kinds.index), sheet, kinds
