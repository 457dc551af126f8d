"""Blood made of six cell types. Most diseases only shift the cells; one also changes neutrophils from within."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import human_genes

import unplait
from unplait.cells.blood import COMMON

HEALTHY, ILL = np.array([50, 8, 6, 6, 20, 10.0]), np.array([72, 8, 3, 3, 9, 5.0])


@pytest.fixture(scope="session")
def blood():
    random, built_in = np.random.default_rng(0), unplait.read_gene_sets("blood_cells")
    markers = {name: list(built_in[name]) for name in COMMON}
    taken = {gene for genes in built_in.values() for gene in genes}
    others = [gene for gene in human_genes(1100) if gene not in taken][:1000]
    genes = list(dict.fromkeys([*others, *(gene for name in COMMON for gene in markers[name])]))
    profiles = pd.DataFrame(np.tile(2 ** random.uniform(6, 10, len(genes)), (6, 1)), COMMON, genes)
    sets = {
        "myeloid": others[:60],
        "lymphoid": others[60:120],
        "within": others[120:150],
        "aged": others[150:180],
    }
    for name, own in [*markers.items(), ("Neutrophils", sets["myeloid"]), ("CD4 T cells", sets["lymphoid"])]:
        profiles.loc[name, own] *= 40

    def study(seed, size=24, **diseases):
        """Each disease is 'shift', 'within' (a shift too), 'older' or 'nothing'."""
        random = np.random.default_rng(seed)
        groups = pd.Series(np.repeat(["control", *diseases], size)).rename(lambda at: f"s{seed}x{at}")
        kinds = groups.map(diseases)
        centres = np.where(kinds.isin(["shift", "within"]).to_numpy()[:, None], ILL, HEALTHY)
        fractions = pd.DataFrame([random.dirichlet(row * 0.6) for row in centres], groups.index, COMMON)
        linear, age = fractions @ profiles, random.normal(40, 10, len(groups)) + 15 * (kinds == "older")
        changed = fractions["Neutrophils"] * (kinds == "within")
        linear[sets["within"]] += 3 * np.outer(changed, profiles.loc["Neutrophils", sets["within"]])
        logs = np.log2(linear) + random.normal(0, 0.1, linear.shape) + random.normal(0, 0.3, len(genes))
        logs[sets["aged"]] = logs[sets["aged"]].add(0.03 * age, axis=0)
        sheet = pd.DataFrame({"group": groups, "age": age, "sex": random.choice(["F", "M"], len(groups))})
        return {"expression": logs.round(4), "samples": sheet, "fractions": fractions}

    studies = {
        "a": study(1, flu="shift") | {"kind": "infection", "platform": "x"},
        "b": study(2, tb="shift", latent="nothing") | {"kind": "tb=infection; latent=quiet", "platform": "y"},
        "c": study(3, sepsis="within") | {"kind": "infection", "platform": "x"},
        "d": study(4, pox="shift") | {"kind": "infection", "platform": "y"},
        "e": study(5, dementia="older") | {"kind": "quiet", "platform": "x"},
        "f": study(6, insomnia="nothing") | {"kind": "quiet", "platform": "y"},
    }
    estimated = {
        name: {key: cell for key, cell in row.items() if key != "fractions"} for name, row in studies.items()
    }
    return SimpleNamespace(
        measured=studies, studies=estimated, study=study, sets=sets, profiles=profiles, markers=markers
    )
