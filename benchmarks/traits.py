"""qtl: its speed beside the reading and the bare products, its power, and its p-values under the null.

python benchmarks/traits.py write FOLDER [VARIANTS] | speed FOLDER [FILE...] | removal | power [REPEATS] | null | calibration [RUNS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import BLOOD, COMPENDIUM, DATA, HERE, command, in_r
from scipy import stats
from xopen import xopen

import unplait
from unplait.threads import in_background, own_threads
from unplait.traits.genotypes import genotypes_of, open_genotypes

sys.path.insert(0, str(HERE.parent / "tests"))
from populations import ancestries, following, labelled, siblings, with_qtls

SAMPLES, TRAITS, COVARIATES, STEP = 1000, 100, 10, 5000
PEOPLE = pd.Index([f"p{number}" for number in range(SAMPLES)], name="sample")
VCF = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"
FILES = {
    "dosages.tsv": ("id", "", ["0", "1", "2"]),
    "calls.vcf": (VCF, "GT", ["0|0", "0|1", "1|1"]),
    "calls.vcf.gz": (VCF, "GT", ["0|0", "0|1", "1|1"]),
    "imputed.vcf.gz": (VCF, "GT:DS", ["0|0:0.012", "0|1:0.987", "1|1:1.964"]),
}


def genotypes(random, variants, samples=SAMPLES):
    frequencies = random.uniform(0.05, 0.5, (variants, 1)).astype(np.float32)
    return (random.random((2, variants, samples), np.float32) < frequencies).sum(axis=0, dtype=np.uint8)


def write(folder, variants=500_000):
    random, folder, variants = np.random.default_rng(0), Path(folder), int(variants)
    folder.mkdir(exist_ok=True)
    pool = genotypes(random, STEP)
    for name, (header, keys, cells) in FILES.items():
        table = np.array([f"\t{cell}" for cell in cells], bytes)[pool]
        with xopen(folder / name, "wb", compresslevel=1, threads=0) as file:
            file.write(("\t".join([header, *PEOPLE]) + "\n").encode())
            for start in range(0, variants, STEP):
                # Turning the samples round makes new variants far more quickly than drawing them.
                for at, row in enumerate(np.roll(table, start // STEP, axis=1), start):
                    chrom = 1 + 22 * at // variants
                    front = f"{chrom}\t{at}\trs{at}\tA\tG\t.\tPASS\t.\t{keys}" if keys else f"{chrom}:{at}"
                    file.write(front.encode() + row.tobytes() + b"\n")
    traits = pd.DataFrame(random.normal(size=(SAMPLES, TRAITS)), PEOPLE).add_prefix("LV")
    traits.iloc[:, :5] += 0.5 * pool[::1000].T
    traits.to_csv(folder / "traits.tsv", sep="\t")
    pd.DataFrame(random.normal(size=(SAMPLES, COVARIATES)), PEOPLE).add_prefix("PC").to_csv(
        folder / "sheet.tsv", sep="\t"
    )


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def speed(folder, *names):
    folder, covariates = Path(folder), ",".join(f"PC{number}" for number in range(COVARIATES))
    traits, sheet = folder / "traits.tsv", folder / "sheet.tsv"
    block, right = (
        np.ones((STEP, SAMPLES), np.float32),
        np.ones((SAMPLES, TRAITS + COVARIATES + 1), np.float32),
    )
    for name in names or FILES:
        path = folder / name
        if name == "MatrixEQTL":
            print("Matrix eQTL, seconds and MB:", in_r("MatrixEQTL", "traits_matrixeqtl.R", folder))
            continue

        def read(path=path):
            opened = genotypes_of(open_genotypes(path), PEOPLE, None, False)
            with own_threads() as cores:
                return sum(len(part.dosages) for part in in_background(opened.read, opened.pieces, cores + 1))

        warm = genotypes_of(open_genotypes(path), PEOPLE, None, False)
        unplait.associate_genotypes(traits, pd.DataFrame(warm.read(next(warm.pieces)).dosages.T, PEOPLE))
        variants, reading = min(timed(read) for _ in range(2))  # the first also brings the file into memory
        products = timed(lambda variants=variants: [(block @ right).shape for _ in range(variants // STEP)])[
            1
        ]
        call = timed(
            lambda path=path: unplait.associate_genotypes(traits, path, sheet, covariates=covariates)
        )[1]
        words = ["qtl", traits, path, "--samples", sheet, "--covariates", covariates, "-o", folder / "out"]
        (whole, memory, _), bare = command(*words), command(*words, "--no-report")[0]
        ratios = [
            f"{seconds:.2f} s ({seconds / (reading + products):.2f}×)" for seconds in (call, bare, whole)
        ]
        print(
            f"{name}: reading {reading:.2f} s, products {products:.2f} s; function, command, with report: {', '.join(ratios)}; {memory:.0f} MB"
        )


def removal():
    """On a small study and on the compendium, with a model of each."""
    with tempfile.TemporaryDirectory() as folder:
        for expression in (BLOOD, COMPENDIUM):
            model, out = Path(folder) / "model", Path(folder) / "out"
            command("fit", expression, "-k", 20, "-o", model, "--no-report")
            seconds, memory, _ = command("remove", model, expression, "--lv", "1,2,3", "-o", out)
            print(f"{expression.parent.name}: {seconds:.1f} s, {memory:.0f} MB")


def power(repeats=10, samples=500, genes=2000, pathways=20, size=60):
    """Each pathway has a variant that explains a share of its activity. A gene has a tenth of its variance from that."""
    threshold, rows = 0.05 / 500_000, []
    names = [f"feature{number}" for number in range(genes)]
    sets = {f"set{at}": names[at * size : (at + 1) * size] for at in range(pathways)}
    shares = np.resize([0.05, 0.1, 0.2, 0.3], pathways)
    for seed in range(int(repeats)):
        random = np.random.default_rng(seed)
        dosages = pd.DataFrame(genotypes(random, pathways, samples).T, PEOPLE[:samples]).add_prefix("rs")
        activities = np.sqrt(shares) * stats.zscore(dosages.to_numpy()) + np.sqrt(1 - shares) * random.normal(
            size=dosages.shape
        )
        values = random.normal(size=(samples, genes))
        values[:, : pathways * size] += np.repeat(activities, size, axis=1) * random.uniform(
            0.15, 0.5, pathways * size
        )
        expression = pd.DataFrame(values, dosages.index, names)
        lvs = unplait.PLIER(sets, 25).fit(expression).transform(expression)
        best = [
            unplait.associate_genotypes(table, dosages).table.groupby("variant")["p"].min()
            for table in (lvs, expression)
        ]
        rows.append(
            pd.DataFrame({"LVs": best[0] < threshold, "genes": best[1] < threshold})
            .loc[dosages.columns]
            .set_axis(shares)
        )
    print(pd.concat(rows).groupby(level=0).agg(["mean", "size"]))


def null(variants=50_000, samples=300):
    random = np.random.default_rng(0)
    frequencies = 10 ** random.uniform(-2, np.log10(0.5), variants)
    dosages = random.binomial(2, frequencies, (samples, variants)).astype(np.float32)
    dosages[random.random(dosages.shape, np.float32) < 0.02] = np.nan
    dosages = pd.DataFrame(dosages, PEOPLE[:samples])
    sheet = pd.DataFrame(random.normal(size=(samples, 3)), dosages.index, list("abc"))
    for shape, draw in {"normal": random.normal, "log-normal": random.lognormal}.items():
        traits = (
            pd.DataFrame(draw(size=(samples, 2000)), dosages.index).add(sheet["a"], axis=0).add_prefix("LV")
        )
        for transform in ("rank", "none"):
            found = unplait.associate_genotypes(
                traits, dosages, sheet, covariates=list("abc"), transform=transform, top=200_000
            )
            ratios = [
                f"{(found.table['p'] < p).sum() / found.tests / p:.2f} at {p:g}" for p in (1e-3, 1e-4, 1e-5)
            ]
            print(
                f"{shape}, {transform}: {found.tests:,} tests, λ {found.traits['inflation'].mean():.3f}, observed / expected {', '.join(ratios)}; "
                f"traits past Bonferroni {(found.traits['significant'] > 0).mean():.3f}"
            )


def onek1k():
    """People × variants."""
    source = open_genotypes(DATA / "genetics/onek1k/chr22")
    opened = genotypes_of(source, pd.Index(source.header), None, False)
    return np.vstack([opened.read(piece).dosages for piece in opened.pieces]).T


def calibration(runs=200, structure="auto", cohorts=10):
    """A row for each kind of people: the share of null p under 0.05, of null traits with a finding, and the power.

    A run is one null trait, with 60% of its variance from ancestry or family, and a finding is a Bonferroni p under
    0.05. The runs are spread over `cohorts` draws of the people. For the power, each trait gets a variant of 0.6 SD
    for each copy, or 1.2 SD among onek1k's 100 people, which must itself be a finding.
    """
    real, twice = onek1k(), np.r_[:100, :40]

    def siblings_of_two_ancestries(random):
        dosages, families = siblings(random, [4] * 50, 5000, fst=0.1)
        return dosages, np.column_stack([families, 2 * (families.argmax(axis=1) % 2)])

    kinds = {
        "onek1k": lambda random: (real, np.eye(100)),
        "onek1k, 40 people twice": lambda random: (real[twice], np.eye(100)[twice]),
        "strangers": lambda random: (ancestries(random, [200], 5000)[0], np.eye(200)),
        "two ancestries": lambda random: ancestries(random, [100, 100], 5000),
        "two ancestries, 190:10": lambda random: ancestries(random, [190, 10], 5000),
        "two ancestries, Fst 0.001": lambda random: ancestries(random, [100, 100], 5000, 0.001),
        "two ancestries, 300 variants": lambda random: ancestries(random, [100, 100], 300),
        "five ancestries": lambda random: ancestries(random, [40] * 5, 5000),
        "three ancestries, admixed": lambda random: ancestries(random, [67] * 3, 5000, admixed=True),
        "pairs of siblings": lambda random: siblings(random, [2] * 100, 5000),
        "families of 1 to 10": lambda random: siblings(random, [*range(1, 11)] * 4, 5000),
        "siblings of two ancestries": siblings_of_two_ancestries,
        "identical twins": lambda random: siblings(random, [2] * 200, 5000, identical=True),
    }
    rows = {}
    for kind, simulate in kinds.items():
        for seed in range(cohorts):
            dosages, causes = simulate(random := np.random.default_rng(seed))
            null = labelled(following(random, causes, int(runs) // cohorts), "trait")
            traits, causal = with_qtls(random, null, dosages, 1.2 if "onek1k" in kind else 0.6)
            table = labelled(dosages, "rs")
            nothing, something = (
                unplait.associate_genotypes(values, table, top=1, structure=structure)
                for values in (null, traits)
            )
            found = something.table.query("bonferroni < 0.05").set_index(["feature", "variant"]).index
            rows[kind, seed] = {
                "p < 0.05": np.interp(0.05, nothing.quantiles["observed"], nothing.quantiles["expected"]),
                "with a finding": (nothing.traits["significant"] > 0).mean(),
                "power": np.mean([pair in found for pair in zip(traits, table.columns[causal], strict=True)]),
            }
    return pd.DataFrame(rows).T.groupby(level=0, sort=False).mean()


def show_calibration(runs=200):
    print(pd.concat({how: calibration(runs, how) for how in ("none", "auto")}, axis=1).round(3).to_string())


if __name__ == "__main__":
    verbs = {"write": write, "speed": speed, "removal": removal, "power": power, "null": null}
    (verbs | {"calibration": show_calibration})[sys.argv[1]](*sys.argv[2:])
