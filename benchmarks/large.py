"""Fits of compendium size, on generated data with planted LVs. Arguments: a scratch folder, then the parts to run."""

import json
import os
import resource
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import command, seconds

import unplait
from unplait.data import FOLDER
from unplait.io.annotated import write_container
from unplait.io.resources import Resources
from unplait.io.workspace import working
from unplait.latent.compendium import gather, summary_of
from unplait.latent.fit import Request, choose_prior
from unplait.latent.gram import Gram
from unplait.latent.procedure import Procedure
from unplait.latent.settings import Settings
from unplait.prepare.reading import Reading

SETS = 1003


def generate(folder, genes, samples, planted):
    """Each planted LV drives most of one set's genes, and a few others. Returns the first samples' true activities."""
    needed = 4.5 * genes * samples + 12 * genes**2
    if shutil.disk_usage(folder).free < needed:
        sys.exit(f"This needs {needed / 1e9:.0f} GB free in {folder}.")
    random = np.random.default_rng(0)
    names = pd.read_parquet(FOLDER / "orthologs.parquet")["mouse"].to_numpy(object)
    names = np.append(names, [f"Gm{number}x" for number in range(1000)])[:genes]
    members = [
        np.union1d(random.choice(genes, random.integers(20, 80)), np.arange(number, genes, SETS))
        for number in range(SETS)
    ]
    unplait.write_gmt(
        {f"set {number}": names[rows] for number, rows in enumerate(members)}, folder / "sets.gmt"
    )
    loadings = np.zeros((planted, genes), np.float32)
    for lv in range(planted):
        driven = np.append(members[lv][random.random(len(members[lv])) < 0.8], random.choice(genes, 20))
        loadings[lv, driven] = random.gamma(4, 0.15, len(driven)) * random.uniform(0.7, 1.5)
    levels, truth = random.uniform(4, 12, genes).astype(np.float32), []

    def blocks():
        for start in range(0, samples, 4096):
            ids = np.arange(start, min(start + 4096, samples))
            activities = random.standard_normal((len(ids), planted), np.float32)
            truth.append(activities[: 4096 * (start == 0)])
            noise = random.standard_normal((len(ids), genes), np.float32)
            yield (
                levels + activities @ loadings + noise,
                pd.DataFrame({"study": [f"SRP{row // 38}" for row in ids]}, [f"SRR{row}" for row in ids]),
            )

    write_container(folder / "data.h5ad", blocks(), pd.DataFrame(index=names), {})
    # So that the command reads from the disk, and not from what is still in memory.
    with (folder / "data.h5ad").open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return truth[0]


def bare_blas(genes, samples, k):
    """Seconds for G, for one product G W, and for B, in float32. G and B are scaled up from 8,192 samples."""
    random = np.random.default_rng(0)
    block, weights = (
        random.standard_normal((8192, genes), np.float32),
        random.standard_normal((genes, k), np.float32),
    )
    from scipy.linalg.blas import ssyrk

    gram = np.zeros((genes, genes), np.float32, order="F")
    first = seconds(lambda: ssyrk(1, block.T, c=gram, overwrite_c=True), 1)
    gram, _ = np.ascontiguousarray(gram), time.sleep(1)
    return (
        first * samples / 8192,
        seconds(lambda: gram @ weights, 3),
        seconds(lambda: block @ weights, 3) * samples / 8192,
    )


def whole_command(folder, genes, samples, k, *options):
    truth = generate(folder, genes, samples, k)
    took, memory, _ = command(
        "fit", folder / "data.h5ad", "--prior", folder / "sets.gmt", "-k", k, *options, "-o", folder / "out"
    )
    fit = json.loads((folder / "out/run.json").read_text())["fit"]
    table = folder / "out/activities.parquet"
    activities = (
        pd.read_parquet(table)
        if table.exists()
        else pd.read_csv(table.with_suffix(".tsv"), sep="\t", index_col=0)
    )[: len(truth)]
    recovery = np.nanmax(np.corrcoef(truth.T, activities.T)[:k, k:], axis=1)
    gram, product, second = bare_blas(genes, samples, k)
    bare = gram + fit["iterations"] * product + second
    print(
        f"{genes:,} × {samples:,}, k = {k} {' '.join(options)}: {took:.0f} s, {memory:.0f} MB; bare BLAS {bare:.0f} s, ratio {took / bare:.2f}; "
        f"{fit['iterations']} iterations of {fit['solver_seconds'] / fit['iterations']:.3f} s ({fit['stop']}; a bare product {product:.3f} s); "
        f"recovery: median r {np.median(recovery):.3f}, {np.mean(recovery > 0.9):.0%} above 0.9",
        flush=True,
    )


def archs4(folder, genes=18_423, samples=605_614, k=2366, part=16_384, iterations=6):
    """Part of the first pass, the start, and some iterations with the prior on, all at full width."""
    generate(folder, genes, part, 500)
    request = Request(folder / "sets.gmt", k, Settings(max_iter=iterations, holdout=0))
    with working(Resources(stream=True), folder / "out") as workspace:
        inputs, started = (
            gather(folder / "data.h5ad", None, None, Reading(), None, workspace),
            time.perf_counter(),
        )
        summary = summary_of(inputs, request, workspace, mark=False)
    first = (time.perf_counter() - started) * samples / part
    matrix, sds = summary.scatter, summary.moments.sds.astype(np.float32)
    matrix /= sds
    matrix /= sds[:, None]
    gram, started = Gram(part, matrix), time.perf_counter()
    values, vectors = gram.components(k)
    prior, random = choose_prior(request, summary.genes, "mouse", keep_ids=False), np.random.default_rng(0)
    procedure = Procedure(gram, prior.matrix, np.ones(SETS), request.settings.resolved(), random)
    state = procedure.start(values, vectors, random)
    start = time.perf_counter() - started
    ticks = [time.perf_counter() for _ in procedure.run(state)]
    iteration = (ticks[-1] - ticks[0]) / (iterations - 1)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    second = seconds(lambda: inputs.study.values[:4096] @ state.loadings, 1) * samples / 4096
    total = first + start + 350 * iteration + second
    print(
        f"ARCHS4's width: {memory:.0f} MB; start {start:.0f} s; {iteration:.1f} s an iteration. Extrapolated: first pass {first:.0f} s, second {second:.0f} s, total {total / 60:.0f} min"
    )


def ranking(folder):
    whole = folder / "out"
    data, sheet = pd.read_parquet(whole / "activities.parquet"), pd.read_parquet(whole / "samples.parquet")
    sheet = sheet.assign(sex=np.arange(len(sheet)) % 2, tissue=(np.arange(len(sheet)) % 3).astype(str))
    print(
        f"rank_studies, {sheet['study'].nunique():,} studies × {data.shape[1]} LVs: {seconds(lambda: unplait.rank_studies(data, sheet), 1):.1f} s"
    )
    print(
        "unplait rank: {:.1f} s, {:.0f} MB".format(*command("rank", whole, "-o", folder / "ranked")),
        flush=True,
    )


scratch = Path(sys.argv[1]) / "unplait-benchmark"
scratch.mkdir()
try:
    for name in sys.argv[2:] or ["archs4", "tenth", "mousiplier", "batches", "recount2"]:
        if name == "mousiplier":
            whole_command(scratch, 10_000, 190_111, 196)
            ranking(scratch)
        elif name == "recount2":
            # Planted data converge sooner than real data, which run for hundreds of iterations.
            for options in ([], ["--tol", "0"]):
                whole_command(scratch, 6750, 37_032, 987, *options)
        elif name == "batches":
            whole_command(scratch, 10_000, 190_111, 196, "--batch", "study")
        elif name == "archs4":
            archs4(scratch)
        else:
            whole_command(scratch, 10_000, 19_000, 196)
finally:
    shutil.rmtree(scratch)
