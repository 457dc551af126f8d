"""Each method beside R PLIER and beside its bare BLAS calls; then the whole command, --help and the first demo.

--no-r leaves out R, and --no-commands the whole commands.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import BLOOD, COMPENDIUM, PRIOR, PRIOR_OPTIONS, command, in_r, seconds, sheet_of

import unplait

# The options of each fit, and how often it is timed.
FITS = {
    "default": ({}, 5),
    "--holdout 0": ({"holdout": 0}, 3),
    "--stability": ({"stability": True}, 1),
    "--method plier": ({"method": "plier"}, 5),
}


def bare_blas(genes, samples, k, sets, iterations):
    """The decomposition and the matrix products of a fit of this shape, and nothing else."""
    random = np.random.default_rng(0)
    y, w, small, sums, screening = (
        random.standard_normal(shape, np.float32)
        for shape in ((samples, genes), (genes, k), (k, k), (k, sets), (sets, sets))
    )

    def work():
        np.linalg.eigh(y @ y.T)
        gram = y.T @ y if samples >= genes / 2 else None
        for _ in range(iterations):
            product = y.T @ (y @ w) if gram is None else gram @ w
            _ = w.T @ product, product @ small, w.T @ w, w @ small, sums @ screening

    return seconds(work, 3)


def time_fit(name, path, k, batch, folder):
    data, sets = unplait.read_expression(path, keep_ids=True), unplait.read_gene_sets(*PRIOR)
    ours = {}
    for title, (options, repeats) in FITS.items():
        plier = unplait.PLIER(sets, k, **options)
        ours[title] = seconds(partial(plier.fit_transform, data, batch=batch), repeats)
        genes = plier.loadings_.index
        line = f"{name}, {len(genes):,} × {len(data):,}, k = {k}, {title}: {ours[title]:.3f} s for {plier.n_iter_} iterations"
        if title in ("default", "--method plier"):
            line += (
                f"; bare BLAS {bare_blas(len(genes), len(data), k, len(plier.weights_), plier.n_iter_):.3f} s"
            )
        print(line, flush=True)
    if "--no-r" in sys.argv:
        return
    scores = unplait.prepare_expression(
        data[genes], None if batch is None else batch.to_frame(), within_study="z"
    )
    scores.T.to_csv(folder / "y.tsv", sep="\t")
    pd.DataFrame({title: genes.isin(members).astype(int) for title, members in sets.items()}, genes).to_csv(
        folder / "c.tsv", sep="\t"
    )
    if r := in_r("PLIER", "r_plier.R", folder / "y.tsv", folder / "c.tsv", k):
        ratios = ", ".join(f"{r[0] / took:.0f} times {title}" for title, took in ours.items())
        print(f"  R PLIER {r[0]:.1f} s in {r[1]:.0f} MB: {ratios}")


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    time_fit("whole_blood", BLOOD, 30, None, folder)
    time_fit("compendium", COMPENDIUM, 100, sheet_of(COMPENDIUM)["study"], folder)
    if "--no-commands" in sys.argv:
        sys.exit()
    for title, arguments in {
        "fit whole_blood -k 30, 628 sets": ["fit", BLOOD, "-k", 30, *PRIOR_OPTIONS, "-o", folder / "a"],
        "fit whole_blood, defaults": ["fit", BLOOD, "-o", folder / "a"],
        "fit compendium -k 100, 628 sets": [
            "fit",
            COMPENDIUM,
            "-k",
            100,
            *PRIOR_OPTIONS,
            "--samples",
            COMPENDIUM.with_name("samples.tsv"),
            "--batch",
            "study",
            "-o",
            folder / "a",
        ],
        "--help": ["--help"],
    }.items():
        print(
            "unplait {}: {:.2f} s, {:.0f} MB".format(title, *sorted(command(*arguments) for _ in range(3))[1])
        )
    cold = {"NUMBA_CACHE_DIR": str(folder / "numba"), "MPLCONFIGDIR": str(folder / "fonts")}
    print("unplait demo, first run: {:.1f} s, {:.0f} MB".format(*command("demo", "-o", folder / "b", **cold)))
