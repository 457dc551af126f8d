"""Blood studies with planted diseases, each on its own platform."""

from functools import cache

import numpy as np
import pandas as pd
from helpers import human_genes, save

import unplait
from unplait.cells.blood import MAIN

TYPICAL = np.array([50, 8, 5, 6, 17, 9, 3, 2])


@cache
def biology():
    """Each cell type's expression, and the genes that each disease raises within cells."""
    sets = unplait.read_gene_sets("blood_cells")
    markers = {name: sorted(sets[name])[:8] for name in MAIN}
    taken = set().union(*sets.values())
    others = [gene for gene in human_genes(330) if gene not in taken][:300]
    genes, random = sorted(set().union(*markers.values())) + others, np.random.default_rng(0)
    profiles = pd.DataFrame(
        2 ** (random.uniform(5, 11, len(genes)) + random.normal(0, 0.7, (8, len(genes)))), MAIN, genes
    )
    for name, own in markers.items():
        profiles[own] = 40.0
        profiles.loc[name, own] = 8000.0
    raised = [gene for gene in others if profiles[gene].mean() > 300]
    return profiles, {"tb": raised[:15], "sle": raised[15:30], "sepsis": raised[30:45]}


def blood_study(seed, effect=0.7, **groups):
    """Log expression, a sheet and the true fractions. Every disease also brings more neutrophils."""
    (profiles, raised), random = biology(), np.random.default_rng(seed)
    labels = np.repeat(list(groups), list(groups.values()))
    amounts = TYPICAL * random.lognormal(0, 0.3, (len(labels), 8))
    amounts[labels != "control", 0] *= 1 + 2 * effect
    fractions = pd.DataFrame(
        amounts / amounts.sum(axis=1, keepdims=True), [f"s{row:02}" for row in range(len(labels))], MAIN
    )
    logs = np.log2(fractions @ profiles) + random.normal(0, 0.3, profiles.shape[1])
    logs += random.normal(0, 0.25, logs.shape)
    for disease, genes in raised.items():
        logs.loc[labels == disease, genes] += effect
    return logs.round(3), pd.DataFrame({"group": labels}, fractions.index.rename("sample")), fractions


def three_studies(**options):
    designs = {
        "a": {"control": 9, "tb": 8},
        "b": {"control": 8, "tb": 8, "sepsis": 6},
        "c": {"control": 8, "sle": 8},
    }
    return {
        name: blood_study(seed, **options, **groups)[:2]
        for seed, (name, groups) in enumerate(designs.items())
    }


def write_studies(studies, folder):
    lines = ["study\texpression\tsamples"]
    for name, (expression, sheet) in studies.items():
        save(expression, folder / f"{name}.tsv")
        sheet.to_csv(folder / f"{name}_samples.csv")
        lines.append(f"{name}\t{name}.tsv\t{name}_samples.csv")
    (folder / "studies.tsv").write_text("\n".join(lines) + "\n")
    return folder / "studies.tsv"
