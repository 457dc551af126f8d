"""Every verb at three sizes of generated blood counts: as a command, and in a warm Python process with no report.

python benchmarks/sizes.py FOLDER [small|usual|large]... [VERB]...
"""

import contextlib
import io
import os
import shlex
import sys
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from common import command
from scipy import sparse

import unplait
from unplait.cli import main
from unplait.data import FOLDER

SIZES = {"small": (40, 5_000), "usual": (100, 20_000), "large": (1_000, 20_000)}
STUDY, SURVIVAL = "counts.tsv --samples sheet.csv", "--time months --event status"
# In an order in which each finds the results that it needs. A folder is named after its verb.
JOBS = {
    "analyse": f"analyse {STUDY} --by group",
    "prepare": "prepare counts.tsv",
    "fit": f"fit {STUDY}",
    "fit --stability": f"fit {STUDY} --stability",
    "project": f"project fit {STUDY} --reference group=control",
    "score": f"score {STUDY}",
    "compare": f"compare {STUDY} --design group+age",
    "compare (LVs)": "compare fit --design group",
    "compare (logs)": "compare prepare --samples sheet.csv --design group+age",
    "meta": "meta compare compare-logs --contrast age",
    "rank": "rank fit --study site",
    "assess": "assess fit --held-out wikipathways",
    "subsample": "subsample counts.tsv --sizes {half} --repeats 2",
    "summarise": "summarise counts.tsv --prior default",
    "plot": "plot fit --lv 1 --by group",
    "export": "export fit",
    "import": "import export",
    "qtl": "qtl fit dosages.tsv",
    "remove": "remove fit counts.tsv --lv 1",
    "deconvolve": f"deconvolve {STUDY}",
    "signature": "signature cells.h5ad --cell-type kind",
    "residuals": f"residuals {STUDY}",
    "cssam": f"cssam {STUDY}",
    "diseases": "diseases studies.tsv",
    "classify train": "classify train studies.tsv",
    "classify evaluate": "classify evaluate studies.tsv --repeats 1",
    "classify predict": f"classify predict classify-train {STUDY} --reference group=control",
    "map": f"map {STUDY}",
    "gate": "gate map --dbscan",
    "display": "display map --show rank --by group",
    "robustness": "robustness map --repeats 1",
    "enrich": "enrich map",
    "gsea": f"gsea {STUDY} --by group --case tb --sets hallmark",
    "survival fit": f"survival fit {STUDY} {SURVIVAL}",
    "survival predict": f"survival predict survival-fit {STUDY} {SURVIVAL}",
    "pseudobulk": "pseudobulk cells.h5ad --sample donor --cell-type kind",
    "annotate": "annotate cells.h5ad groups.tsv --sample donor --cell-type kind",
}
WITHOUT_REPORT = ("summarise", "plot", "export", "import", "pseudobulk", "annotate")
SHARES = {"Neutrophils": 55, "Monocytes": 8, "B cells": 4, "NK cells": 5, "CD4 T cells": 16, "CD8 T cells": 9}


def write(samples, width):
    """Cell types mixed in varying shares, 20 pathways that vary, and two diseases that each move some of them."""
    random, markers = np.random.default_rng(samples), unplait.read_gene_sets("blood_cells")
    pathways = list(unplait.read_gene_sets("hallmark").values())[::2][:20]
    others = pd.read_parquet(FOLDER / "human_lengths.parquet")["symbol"].sample(frac=1, random_state=0)
    known = sorted(set().union(*markers.values(), *pathways))
    genes = pd.Index([*known, *others]).unique()[:width]
    profiles = np.tile(2 ** random.normal(6, 2, width), (len(SHARES), 1))
    profiles[:, genes.isin(set().union(*markers.values()))] = 5
    for row, name in enumerate(SHARES):
        profiles[row, genes.isin([*markers[name], *markers["T cells"] * ("T cells" in name)])] = 8000
    ids, order = pd.Index([f"s{number}" for number in range(samples)], name="sample"), np.arange(samples)
    groups = np.where(order % 2, np.where(order % 8 < 4, "tb", "lupus"), "control")
    activities = random.normal(size=(samples, 20))
    activities[:, :3] += 2.5 * np.column_stack([groups != "control", groups == "tb", groups == "lupus"])
    loadings = np.array([genes.isin(members) * random.uniform(0, 0.6, width) for members in pathways])
    mixed = random.dirichlet(list(SHARES.values()), samples) @ profiles
    noisy = mixed * 2 ** (activities @ loadings + 0.3 * random.normal(size=mixed.shape))
    counts = pd.DataFrame(random.poisson(noisy * random.uniform(0.5, 2, (samples, 1))), ids, genes)
    sheet = pd.DataFrame({"group": groups, "age": random.integers(20, 70, samples), "site": order // 12}, ids)
    sheet["months"] = random.exponential(30 * np.exp(-0.7 * activities[:, 5])).round(2)
    sheet["status"] = random.choice(["Dead", "Dead", "Alive"], samples)
    counts.T.to_csv("counts.tsv", sep="\t")
    sheet.to_csv("sheet.csv")
    for part in range(4):  # two studies of each disease
        counts[order % 8 // 2 == part].T.to_csv(f"study{part}.tsv", sep="\t")
    parts = {
        "study": list("abcd"),
        "expression": [f"study{part}.tsv" for part in range(4)],
        "samples": "sheet.csv",
    }
    pd.DataFrame(parts).to_csv("studies.tsv", sep="\t", index=False)
    dosages = pd.DataFrame(random.binomial(2, 0.3, (20_000, samples)), columns=ids)
    dosages.rename(index=lambda number: f"1:{number + 1}").to_csv("dosages.tsv", sep="\t")
    kinds = np.arange(30 * samples) % 3
    blocks = [
        random.poisson(profiles[kinds[start : start + 1000]] / 3000) for start in range(0, len(kinds), 1000)
    ]
    obs = pd.DataFrame({"donor": np.arange(len(kinds)) // 60, "kind": np.array(list(SHARES))[kinds]})
    matrix = sparse.vstack([sparse.csr_matrix(block, dtype=np.float32) for block in blocks])
    anndata.AnnData(matrix, obs.rename(index=str), pd.DataFrame(index=genes)).write_h5ad("cells.h5ad")
    names = [f"{donor}:{kind}" for donor, kind in obs.drop_duplicates().to_numpy()]
    pd.DataFrame(random.normal(size=(len(names), 30)), pd.Index(names, name="sample")).add_prefix(
        "LV"
    ).to_csv("groups.tsv", sep="\t")


def in_python(words):
    started = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        main(words)
    return time.perf_counter() - started


if __name__ == "__main__":
    root, wanted = Path(sys.argv[1]).absolute(), sys.argv[2:]
    for size in [name for name in SIZES if name in wanted] or SIZES:
        (root / size).mkdir(parents=True, exist_ok=True)
        os.chdir(root / size)
        if not Path("groups.tsv").exists():
            write(*SIZES[size])
        for title in [name for name in JOBS if name in wanted] or JOBS:
            folder = "-".join(title.replace("(", "").replace(")", "").replace("--", "").split())
            words = [*shlex.split(JOBS[title].format(half=SIZES[size][0] // 2)), "-o", folder]
            try:
                seconds, memory, _ = command(*words)
            except SystemExit as failure:
                print(size, title, str(failure).splitlines()[-3:], sep="\t", flush=True)
                continue
            quiet = [*words[:-1], "python-" + folder, *["--no-report"] * (title not in WITHOUT_REPORT)]
            warm = [in_python(quiet) for _ in range(2 if size == "small" else 1)][-1]
            print(size, title, f"{seconds:.1f}", f"{memory:.0f}", f"{warm:.2f}", sep="\t", flush=True)
