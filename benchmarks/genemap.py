"""Gene maps: python benchmarks/genemap.py tsne | gates | simulations | verbs | paired | genes | samples [FOLDER]."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import COMPENDIUM, DATA, HERE, command

import unplait
from unplait.data import FOLDER
from unplait.genemap import api
from unplait.genemap.agreement import shared_neighbours
from unplait.genemap.neighbours import affinities, nearest, nearest_on_map
from unplait.genemap.profiles import profiles_of
from unplait.genemap.tsne import embed

sys.path.insert(0, str(HERE.parent / "tests"))
from gene_maps import INTERFERON, modules, two_conditions

DEMO = FOLDER / "influenza.tsv.gz"


def tsne(_):
    """From the profiles to the positions. Both maps are judged against t-SNE's exact, dense affinities."""
    from openTSNE import TSNE
    from scipy.spatial.distance import pdist, squareform
    from sklearn.manifold._t_sne import _joint_probabilities

    expression = unplait.read_expression(DEMO)
    profiles = profiles_of(expression[expression.std().nlargest(2423).index].to_numpy()[None])
    p, truth = (
        _joint_probabilities(squareform(pdist(profiles, "sqeuclidean")), 50, 0),
        nearest(profiles, 30).indices,
    )

    def ours(seed):
        start = np.random.default_rng(seed).normal(size=(len(profiles), 2)) * 1e-4
        return embed(affinities(nearest(profiles, 150), 50), start).positions

    def theirs(seed):
        return np.asarray(TSNE(perplexity=50, n_jobs=-1, random_state=seed).fit(profiles))

    ours(0)
    rows = []
    for seed in range(3):
        for name, method in (("unplait", ours), ("openTSNE", theirs)):
            started = time.perf_counter()
            positions = method(seed)
            seconds, w = time.perf_counter() - started, 1 / (1 + pdist(positions, "sqeuclidean"))
            divergence = 2 * np.sum(p * np.log(p * 2 * w.sum() / w))
            rows.append((name, seconds, divergence, shared_neighbours(truth, nearest_on_map(positions, 30))))
    print(
        pd.DataFrame(rows, columns=["method", "seconds", "KL", "neighbours"])
        .groupby("method")
        .median()
        .round(4)
    )


def gates(_):
    from unplait.prepare.loading import load_study

    others = ("covid19", "sepsis_pediatric", "sle_mini_1", "sle_mini_2", "sle_mini_3", "burn")
    folders = [*sorted((DATA / "studies").glob("tb_*")), *(DATA / "studies" / name for name in others)]
    for name, path in [("demo", DEMO), *((folder.name, folder / "expression.tsv.gz") for folder in folders)]:
        study, found = load_study(path), []
        for seed in range(3):
            result = unplait.gene_map(study, seed=seed)
            labels = result.labels[result.genes.isin(INTERFERON)]
            gate = np.bincount(labels[labels > 0], minlength=2)[1:].argmax() + 1
            found.append(
                f"{np.sum(labels == gate)}/{len(labels)} in {np.mean(result.labels == gate):.0%} {result.gate(gate).annotation[:34]}"
            )
        print(name, len(result.genes), *found, sep=" | ", flush=True)


def simulations(_):
    from sklearn.metrics import adjusted_rand_score

    for samples, strength in ((12, 2), (20, 1.5), (40, 1), (200, 0.5)):
        scores = []
        for seed in range(100, 105):
            expression, truth = modules((300, 150, 100, 60, 40, 20), 1000, samples, strength, seed)
            result = unplait.gene_map(expression)
            scores.append(adjusted_rand_score(truth[result.genes], result.labels))
        print(
            f"{samples} samples, strength {strength}: ARI {np.mean(scores):.3f}, least {min(scores):.3f}",
            flush=True,
        )
    random, gated = np.random.default_rng(100), []
    for samples in (6, 12, 40, 200):
        shape = samples, 2000
        for values in (
            8 + random.normal(size=shape),
            8 + 0.3 * random.standard_t(3, size=shape),
            8 + 0.4 * random.normal(size=shape) * random.lognormal(0, 0.4, (samples, 1)),
            random.poisson(random.lognormal(4, 1.5, 2000) * random.lognormal(0, 0.7, (samples, 1))),
        ):
            gated.append(
                np.mean(unplait.gene_map(pd.DataFrame(values).rename(columns="g{}".format)).labels > 0)
            )
    print("Noise, share gated:", np.round(gated, 3))
    fates = []
    for seed in range(100, 110):
        expression, sheet, kinds = two_conditions(seed=seed)
        result = unplait.gene_map(expression, sheet, subject="person", condition="visit")
        before = result.table().query("condition == 'before'").set_index("gene")["gate"]
        table = api.gate_fates(result).set_index("gate")
        fates += [
            (kind, *table.loc[before[kinds == kind].mode()[0], ["fate", "shift"]])
            for kind in ("keeps", "moves", "splits")
        ]
    print(
        pd.DataFrame(fates, columns=["module", "fate", "shift"])
        .groupby(["module", "fate"])["shift"]
        .agg(["size", "mean"])
    )


def timed(title, *arguments):
    seconds, memory, output = command(*arguments)
    print(f"{title}: {seconds:.1f} s, {memory:.0f} MB. {output.splitlines()[0]}", flush=True)


def verbs(folder):
    sheet, flu = FOLDER / "influenza_samples.tsv", DATA / "studies/flu_vaccine_GSE59654"
    timed("map, demo", "map", DEMO, "--samples", sheet, "-o", folder / "demo")
    timed("map, demo, no report", "map", DEMO, "--no-report", "-o", folder / "bare")
    timed("map, compendium", "map", COMPENDIUM, "-o", folder / "compendium")
    paired = "--samples", flu / "samples.tsv", "--subject", "subject", "--condition", "time"
    timed("map, paired", "map", flu / "expression.tsv.gz", *paired, "-o", folder / "paired")
    timed("gate", "gate", folder / "demo", "-o", folder / "gated")
    timed("display", "display", folder / "demo", "--show", "rank", "--by", "outcome", "-o", folder / "shown")
    timed("display, movie", "display", folder / "demo", "--show", "rank", "--movie", "-o", folder / "movie")
    timed("robustness", "robustness", folder / "demo", "-o", folder / "checked")


def genes(folder):
    path = DATA / "studies/sepsis_pediatric/expression.tsv.gz"
    unplait.read_expression(path).iloc[:, :20_000].T.to_csv(folder / "genes.tsv", sep="\t")
    timed("map, 20,000 genes", "map", folder / "genes.tsv", "--min-cv", 0, "-o", folder / "genes")
    timed("gate", "gate", folder / "genes", "-o", folder / "regated")
    timed("display", "display", folder / "genes", "--show", "density", "-o", folder / "density")


def paired(folder):
    """The demo's 15 times make 22,500 points."""
    studies = [("demo", DEMO, FOLDER / "influenza_samples.tsv", "hours")]
    for name, column in (("tb_treatment_london", "time"), ("tb_sorted_cells", "tissue")):
        studies.append(
            (
                name,
                DATA / "studies" / name / "expression.tsv.gz",
                DATA / "studies" / name / "samples.tsv",
                column,
            )
        )
    for name, expression, sheet, column in studies[::-1]:
        options = "--samples", sheet, "--subject", "subject", "--condition", column
        timed(f"map, {name}", "map", expression, *options, "-o", folder / f"paired_{name}")


def samples(folder):
    """5,000 genes, of which 1,000 are in ten modules."""
    from sklearn.metrics import adjusted_rand_score

    from unplait.io.annotated import write_container

    truth = pd.Series(np.repeat(np.arange(11), [4000, *[100] * 10])).rename("g{}".format)
    random = np.random.default_rng(0)
    levels = random.uniform(5, 11, len(truth)).astype("f4")

    def blocks(number):
        for start in range(0, number, 5000):
            signals = random.standard_normal((5000, 11), "f4") * (np.arange(11) > 0)
            noise = random.standard_normal((5000, len(truth)), "f4")
            yield (
                levels + 0.4 * (noise + signals[:, truth]),
                pd.DataFrame(index=[f"s{start + row}" for row in range(5000)]),
            )

    for number in (25_000, 100_000):
        if not (path := folder / f"{number}.h5ad").exists():
            write_container(path, blocks(number), pd.DataFrame(index=truth.index), {})
        timed(f"map, {number:,} samples", "map", path, "-o", folder / str(number))
        result = api.open_map(folder / str(number))
        print(
            f"  ARI {adjusted_rand_score(truth[result.genes], result.labels):.3f}, {result.settings['iterations']} iterations"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        globals()[sys.argv[1]](Path(sys.argv[2] if len(sys.argv) > 2 else temporary))
