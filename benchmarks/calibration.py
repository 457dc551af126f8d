"""Every route to a p-value, on null splits of real studies, with its power on a real difference.

calibration.py [RUNS [ROUTE...]]    200 runs of every route by default, which take an hour or two

A route is named as in the table, or is `qtl`, `survival` or `classify`. tests/null_splits.py has the splits.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the runs share the cores

import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from common import HERE

import unplait

sys.path.insert(0, str(HERE.parent / "tests"))
import null_splits as splits
from null_splits import ROUTES, STUDIES, batches, depth, globin, pairs, plain, replicates, visits

REAL_RUNS = 20
MOST_WITH_A_FINDING = 0.08  # past this, and where its model is another, the peer gets the null splits too
EVERY = [(plain, name, size) for name, size in product(STUDIES, (3, 6, 20))]
SOME = [(plain, "lupus", 3), (plain, "covid19", 20), (plain, "ovarian", 20), (plain, "uterus", 3)]
LARGER = [(plain, name, size) for name, size in zip(STUDIES, (9, 20, 20, 9), strict=True)]
BATCHES = [(batches, "lupus", 12)]
REPEATED = [(visits, "lupus", 6), (replicates, "lupus", 6)]
NESTED = [*BATCHES, *REPEATED, (pairs, "lupus", 6)]
LOADED = [(depth, "covid19", 6), (depth, "uterus", 3), (globin, "covid19", 6)]
BLOOD = [(plain, "lupus", 20), (plain, "covid19", 10)]
CASES = {
    "compare": [*EVERY, *NESTED, (visits, "lupus", 20), (pairs, "lupus", 20), *LOADED],
    "compare --trend": SOME,
    "compare --test wilcoxon": [*LARGER, *NESTED],
    "compare --test pearson": [*SOME, *BATCHES],
    "compare --test spearman": [*LARGER, *BATCHES],
    "compare, gsea": [*EVERY, *NESTED],
    "compare, enrich": SOME[-1:],
    "compare, meta": LARGER,
    "compare, meta of unlike studies": LARGER[::3],
    "gsea --by": [*LARGER, *NESTED],
    "project, compare": [*SOME, *NESTED, LOADED[0]],
    "project --reference, compare": [*SOME, (plain, "covid19", 3), (plain, "ovarian", 3)],
    "score, compare": [*SOME, *NESTED, LOADED[0]],
    "score --reference, compare": [*SOME, (plain, "covid19", 3), (plain, "ovarian", 3)],
    "prepare --combat, compare": BATCHES,
    "prepare --within-study z, compare": BATCHES,
    "remove, compare": [(plain, "lupus", 6), *SOME[1:3], (plain, "uterus", 6)],
    "deconvolve, compare": [(plain, "lupus", 3), (plain, "covid19", 5), *BLOOD, *NESTED],
    "residuals": [*BLOOD, *BATCHES],
    "residuals, compare": [*BLOOD, *BATCHES],
    "cssam": [BLOOD[1], *BATCHES],
    "cssam --method sam": [*SOME, *NESTED],
    "diseases": [(plain, "lupus", 12)],
    "analyse": [(plain, "covid19", 6), *BATCHES],
}
# The routes that are set beside limma, and whether they test gene sets.
PEERS = {"compare": False, "prepare --combat, compare": False, "compare, gsea": True, "compare, enrich": True}


def draws(case, runs, real):
    layout, name, size = case
    return (layout(name, size, np.random.default_rng([size, run]), real) for run in range(runs))


def rates(route, studies):
    """A row for each run; NaN where it was refused."""
    rows = []
    for study in studies:
        try:
            rows.append(splits.rates(ROUTES[route](study)))
        except unplait.InputError:
            rows.append([np.nan] * 3)
    return pd.DataFrame(rows, columns=["small", "any", "found"])


def peer(case, runs, real, sets):
    """What limma finds in the same draws with the right design, and in what share of them. For `sets`, its `fry`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if sets:
            unplait.write_gmt(unplait.read_gene_sets(splits.SETS), folder / "sets.gmt")
        for run, study in enumerate(draws(case, runs, real)):
            study.values.astype(float).tofile(folder / f"{run}.values")
            study.genes.to_series().to_csv(folder / f"{run}.genes", index=False, header=False)
            study.sheet.assign(logged=study.scale == "log").to_csv(folder / f"{run}.sheet")
        lines = subprocess.check_output(
            ["Rscript", HERE / "r_calibration.R", folder], text=True, stderr=subprocess.DEVNULL
        )
    return [float(line) for line in lines.split()]


def row(job):
    route, case, runs = job
    null, real = rates(route, draws(case, runs, False)), rates(route, draws(case, REAL_RUNS, True))
    theirs = ""
    if route in PEERS and shutil.which("Rscript"):
        theirs = f"{peer(case, REAL_RUNS, True, PEERS[route])[0]:.1f}"
        if null["any"].mean() > MOST_WITH_A_FINDING or (route == "compare" and case in REPEATED):
            theirs += f", null {peer(case, runs, False, PEERS[route])[1]:.1%}"
    layout, name, size = case
    return (
        f"{route} | {layout.__name__} | {name} | {size} | {null['small'].mean():.1%} | {null['any'].mean():.1%} | "
        f"{null['any'].isna().sum()} | {real['small'].mean():.0%} | {real['found'].mean():.1f} | {theirs}"
    )


def qtl(runs):
    from traits import calibration

    print(calibration(runs).round(3).to_string())


def survival(runs):
    from survival import calibration

    calibration(runs)


def classify(runs):
    """How often a classifier of a disease that is a random half of three studies passes its held-out test."""
    passed = []
    for run in range(runs):
        random = np.random.default_rng(run)
        parts = {name: plain(name, 10, random) for name in ("lupus", "covid19", "uterus")}
        studies = {name: (study, study.sheet) for name, study in parts.items()}
        classifier = unplait.DiseaseClassifier(features="expression", top=100, random_state=run)
        summary = classifier.evaluate(studies, repeats=1).summary
        passed.append(summary.query("disease == 'case' and against == 'controls'")["low"].gt(0.5).any())
    print(f"classify | passed its test in {np.mean(passed):.1%}")


def main(runs="200", *chosen):
    others = {"qtl": qtl, "survival": survival, "classify": classify}
    jobs = [(route, case, int(runs)) for route in chosen or CASES for case in CASES.get(route, ())]
    print(
        "route | split | study | each group | null: p < 0.05 | with a finding | refused | real: p < 0.05 | found | peer"
    )
    with ProcessPoolExecutor() as pool:
        for line in pool.map(row, jobs):
            print(line, flush=True)
    for name in others.keys() & (chosen or others):
        others[name](int(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
