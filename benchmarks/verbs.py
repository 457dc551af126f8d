"""Projection beside its bare products, compare beside limma, and the import of a large model. The inputs are generated."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import BLOOD, COMPENDIUM, PRIOR, command, in_r, seconds

import unplait
from unplait.data import FOLDER

random = np.random.default_rng(0)
GENES = (
    pd.read_parquet(FOLDER / "human_lengths.parquet")["symbol"]
    .drop_duplicates()
    .sample(20_000, random_state=0)
    .to_numpy(object)
)


def generated(samples, genes, dtype=float):
    return pd.DataFrame(
        random.normal(8, 1, (samples, len(genes))).astype(dtype),
        [f"s{number}" for number in range(samples)],
        genes,
    )


def projection():
    models = [
        unplait.PLIER(PRIOR, 30).fit(BLOOD),
        *(unplait.PLIER(PRIOR, k, max_iter=25).fit(COMPENDIUM) for k in (242, 987)),
    ]
    for model in models:
        data = generated(10_000, model.loadings_.index)
        values, z = data.to_numpy(), model.loadings_.to_numpy(float)
        bare = seconds(lambda values=values, z=z: values @ z @ np.linalg.inv(z.T @ z + np.eye(z.shape[1])))
        ours = seconds(lambda model=model, data=data: unplait.project(model, data))
        print(
            f"project 10,000 × {len(z):,}, k = {z.shape[1]}: {ours:.3f} s; bare products {bare:.3f} s; ratio {ours / bare:.1f}"
        )


def comparison(folder):
    logs = generated(500, GENES)
    sheet = pd.DataFrame(
        {"group": random.choice(list("abc"), 500), "age": random.uniform(20, 70, 500)}, logs.index
    )
    counts = pd.DataFrame(random.poisson(2**logs * random.uniform(0.3, 9, len(GENES))), logs.index, GENES)
    sheet.to_csv(folder / "sheet.tsv", sep="\t")
    for title, data in (("counts", counts), ("logs", logs)):
        data.T.to_csv(folder / f"{title}.tsv", sep="\t", float_format="%.4f")
        ours = seconds(lambda data=data: unplait.compare(data, sheet, "~ group + age"))
        r = in_r("edgeR", "r_limma.R", folder / f"{title}.tsv", folder / "sheet.tsv")
        print(
            f"compare 20,000 × 500 {title}: {ours:.3f} s"
            + (f"; limma {r[0]:.3f} s: {r[0] / ours:.1f} times ours" if r else "")
        )


def large_import(folder):
    pd.Series(GENES[:6750]).to_csv(folder / "genes.tsv", index=False)
    if in_r("base", "r_large_model.R", folder / "genes.tsv", folder / "large.rds"):
        print(
            "import, MultiPLIER's shape: {:.1f} s, {:.0f} MB".format(
                *command("import", folder / "large.rds", "-o", folder / "imported")
            )
        )


with tempfile.TemporaryDirectory() as scratch:
    parts = sys.argv[1:] or ["project", "compare", "import"]
    if "project" in parts:
        projection()
    if "compare" in parts:
        comparison(Path(scratch))
    if "import" in parts:
        large_import(Path(scratch))
