"""Simulated mixtures of cells."""

import numpy as np
import pandas as pd
from helpers import human_genes

import unplait
from unplait.cells.blood import MAIN

WHOLE_BLOOD, PBMC = [58, 7, 4, 5, 14, 8, 2, 2], [0.5, 20, 9, 12, 37, 20, 2, 0.5]


def blood(usual=WHOLE_BLOOD, samples=30, seed=0):
    """Linear expression in which the built-in markers follow their cell types, and the true fractions."""
    random, sets = np.random.default_rng(0), unplait.read_gene_sets("blood_cells")
    genes = sorted({*human_genes(1200), *(gene for name in sets for gene in sets[name])})
    profiles = pd.DataFrame(
        np.exp(random.normal(3, 1.5, len(genes)) + 0.5 * random.normal(size=(8, len(genes)))), MAIN, genes
    )
    profiles[sorted(set().union(*sets.values()))] = 1.0
    for name, markers in [
        *((name, sets[name]) for name in MAIN),
        *((f"CD{n} T cells", sets["T cells"]) for n in (4, 8)),
    ]:
        profiles.loc[name, markers] = np.exp(random.normal(6, 0.7, len(markers)))
    profiles.loc["Monocytes"] *= 2.5  # they hold more RNA
    random = np.random.default_rng(seed + 1)
    parts = pd.DataFrame(
        random.dirichlet(np.multiply(usual, 0.6), samples), [f"s{seed}_{n}" for n in range(samples)], MAIN
    )
    return (parts @ profiles * np.exp(0.1 * random.normal(size=(samples, len(genes))))).round(3), parts


def tissue(seed=0, sizes=(30, 30), planted=0, genes=600, noise=0.1):
    """Expression, a sheet, fractions and profiles of four cell types.

    Later groups have more of type a, and in the last the first `planted` genes are tripled within type b.
    """
    random, usual = np.random.default_rng(seed), np.array([10, 4, 6, 3])
    groups = np.repeat(["control", "ill", "worse"][: len(sizes)], sizes)
    parts = np.array(
        [random.dirichlet(usual * ([1] if group == "control" else [2, 1, 0.7, 1])) for group in groups]
    )
    profiles = np.exp(random.normal(5, 1.5, genes) + random.normal(size=(4, genes)))
    profiles[1, :planted] = profiles[:, :planted].max(axis=0)
    values = parts @ profiles
    values[-sizes[-1] :, :planted] += 2 * parts[-sizes[-1] :, [1]] * profiles[1, :planted]
    values *= np.exp(noise * random.normal(size=values.shape))
    samples, names = (
        pd.Index([f"s{n}" for n in range(len(groups))], name="sample"),
        [f"feature{n:03}" for n in range(genes)],
    )
    return (
        pd.DataFrame(values, samples, names),
        pd.DataFrame({"group": groups}, samples),
        pd.DataFrame(parts, samples, list("abcd")),
        pd.DataFrame(profiles, list("abcd"), names),
    )
