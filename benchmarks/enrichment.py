"""Enrichment beside gseapy, and the enrichment and survival verbs as whole commands.

python benchmarks/enrichment.py peer
python benchmarks/enrichment.py verbs
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, command, seconds, sheet_of

import unplait
from unplait.genes.catalogue import symbols_of

STUDY = DATA / "studies/tb_london_array/expression.tsv.gz"


def peer():
    import gseapy

    groups = sheet_of(STUDY).query("group in ['tb', 'control']")[["group"]]
    x = unplait.read_expression(STUDY).loc[groups.index]
    hallmark, go = unplait.read_gene_sets("hallmark"), unplait.read_gene_sets("go_bp")
    ranking = unplait.gsea(x, hallmark, groups, by="group").ranking
    lists = {f"list {start}": list(ranking.index[start : start + 200]) for start in range(0, 1000, 200)}
    options = {"permutation_num": 1000, "threads": 2, "outdir": None, "min_size": 5}
    jobs = {
        "5 lists, GO": (
            lambda: unplait.enrich(lists, x.columns, go),
            lambda: [gseapy.enrich(genes, go, background=list(x.columns)) for genes in lists.values()],
        ),
        "two groups, hallmark": (
            lambda: unplait.gsea(x, hallmark, groups, by="group"),
            lambda: gseapy.gsea(data=x.T, gene_sets=hallmark, cls=list(groups.group), **options),
        ),
        "ranked list, hallmark": (
            lambda: unplait.gsea(ranking, hallmark),
            lambda: gseapy.prerank(rnk=ranking, gene_sets=hallmark, **options),
        ),
    }
    for name, (ours, theirs) in jobs.items():
        own, started = seconds(ours, 1), time.perf_counter()
        theirs()
        print(
            f"{name} | {own:.2f} | gseapy {gseapy.__version__} {time.perf_counter() - started:.2f}",
            flush=True,
        )


def large_cohort(folder, patients=1000, genes=20_000):
    random = np.random.default_rng(0)
    values = random.standard_normal((patients, genes), np.float32)
    death, last = (
        random.exponential(np.exp(-0.3 * values[:, :10].sum(axis=1))),
        random.exponential(2, patients),
    )
    table = pd.DataFrame(values + 7, columns=random.choice(symbols_of("human"), genes, replace=False))
    table = table.add_prefix("p", axis=0).rename_axis("sample")
    table.to_parquet(folder / "large.parquet")
    sheet = {"time": np.minimum(death, last), "event": death < last, "group": values[:, 0] > 0}
    pd.DataFrame(sheet, table.index).to_csv(folder / "large.csv")
    return folder / "large.parquet", "--samples", folder / "large.csv"


def verbs():
    with tempfile.TemporaryDirectory() as scratch:
        folder, lymphoma = Path(scratch), DATA / "survival/dlbcl_chop/expression.tsv.gz"
        large, genes = large_cohort(folder), unplait.read_expression(STUDY).columns
        random = np.random.default_rng(0)
        unplait.write_gmt({f"l{n}": random.choice(genes, 100) for n in range(1000)}, folder / "many.gmt")
        unplait.write_gmt({"one": genes[:100]}, folder / "one.gmt")
        (folder / "few.txt").write_text("\n".join(unplait.read_expression(lymphoma).columns[::100]))
        tb = [STUDY, "--samples", STUDY.with_name("samples.tsv"), "--by", "group", "--case", "tb"]
        small = [
            lymphoma,
            "--samples",
            lymphoma.with_name("samples.tsv"),
            "--time",
            "time_years",
            "--event",
            "event",
        ]
        outcome = ["--time", "time", "--event", "event"]
        jobs = {
            "enrich, 1 list": ["enrich", folder / "one.gmt", "--background", STUDY],
            "enrich, 1,000 lists": ["enrich", folder / "many.gmt", "--background", STUDY],
            "gsea, 1 set": ["gsea", *tb, "--sets", folder / "one.gmt"],
            "gsea, all sets": ["gsea", *tb],
            "gsea, all sets, large": ["gsea", *large, "--by", "group"],
            "stepwise": ["survival", "fit", *small, "--genes", folder / "few.txt"],
            "predict": ["survival", "predict", folder / "stepwise", *small],
            "penalised, large": ["survival", "fit", *large, *outcome],
            "predict, large": ["survival", "predict", folder / "penalised, large", *large, *outcome],
        }
        for name, arguments in jobs.items():
            print(
                "{} | {:.1f} s | {:.0f} MB".format(name, *command(*arguments, "-o", folder / name)),
                flush=True,
            )


if __name__ == "__main__":
    {"peer": peer, "verbs": verbs}[sys.argv[1]]()
