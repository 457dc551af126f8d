"""diseases on public studies: what it finds, what it finds when the labels are shuffled, and how long it takes.

python benchmarks/diseases.py findings | null [REPEATS] | speed
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, command

import unplait
from unplait.prepare.loading import load_study

SMALL = ["sle_mini_1", "sle_mini_2", "sle_mini_3", "sepsis_mini_GSE28750"]
LARGE = [
    "tb_london_array",
    "tb_sarcoid_bloom",
    "tb_children_venezuela",
    "covid19",
    "sepsis_pediatric",
    "burn",
]
ALL = [*LARGE, *SMALL, "mouse_burn", "huntington", "tb_treatment_london"]


def table(names):
    folders = [DATA / "studies" / name for name in names]
    return pd.DataFrame(
        {
            "study": names,
            "expression": [folder / "expression.tsv.gz" for folder in folders],
            "samples": [folder / "samples.tsv" for folder in folders],
            "subset": ["time=0_months" * (name == "tb_treatment_london") for name in names],
        }
    )


def findings():
    cells = DATA / "studies/tb_sorted_cells"
    result = unplait.across_diseases(
        table(ALL), cells=cells / "expression.tsv.gz", cell_samples=cells / "samples.tsv", cell_type="tissue"
    )
    print(
        result.datasets,
        len(result.informative),
        result.genes["common"].value_counts(),
        result.cohesion,
        sep="\n",
    )
    print(result.genes.query("common != ''").groupby("common")["fdr"].max())
    highest = result.cell_sources.dropna().idxmax(axis=1)
    print(pd.crosstab(result.genes["common"], highest, normalize="index"))
    changes = result.cell_changes[result.cell_changes["dataset"].isin(result.cluster)]
    print(pd.crosstab(changes["cell_type"], np.sign(changes["t"]) * (changes["p"] < 0.05)))
    within = result.within_cells[result.within_cells["dataset"].isin(result.cluster)]
    counts = (
        (within["higher"] + within["lower"])
        .groupby([within["dataset"], within["cell_type"] == "whole sample"])
        .sum()
    )
    print("Median genes by csSAM (False) and SAM (True):", counts.groupby(level=1).median())


def null(repeats=40):
    given = table([*LARGE[:1], "sepsis_pediatric", "burn", *SMALL])
    studies = {
        row.study: (load_study(row.expression), unplait.read_samples(row.samples))
        for row in given.itertuples()
    }
    random, rows = np.random.default_rng(0), []
    for _ in range(int(repeats)):
        shuffled = {
            name: (study, sheet.assign(group=random.permutation(sheet["group"])))
            for name, (study, sheet) in studies.items()
        }
        result = unplait.across_diseases(shuffled, permutations=0)
        rows.append({"cluster": len(result.cluster), "common genes": (result.genes["common"] != "").sum()})
    print(pd.DataFrame(rows).T.to_string())


def speed():
    with tempfile.TemporaryDirectory() as folder:
        for names in (SMALL, ALL):
            table(names).to_csv(path := Path(folder) / "studies.tsv", sep="\t", index=False)
            seconds, memory, _ = command("diseases", path, "-o", Path(folder) / "out")
            print(f"{len(names)} studies: {seconds:.1f} s, {memory:.0f} MB")


if __name__ == "__main__":
    {"findings": findings, "null": null, "speed": speed}[sys.argv[1]](*sys.argv[2:])
