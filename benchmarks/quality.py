"""How good the LVs are: means over seeds, with 95% intervals, and paired differences from method plier.

Arguments: the parts to run, by default all. The method was chosen on the seeds and studies that --development uses.
Without that option, the benchmark uses others, which were set aside; only whole_blood is in both.
"""

import sys
from collections import defaultdict
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import simulations
from common import COMPENDIUM, DATA, PRIOR, sheet_of
from rivals import RIVALS
from scipy import stats
from scipy.optimize import linear_sum_assignment
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import unplait
from unplait.latent.assessment import held_out_sets
from unplait.latent.fit import NothingFound

DEVELOPMENT = {
    "first seed": 0,
    "mixtures": {"whole_blood": 30},
    "halves": ["studies/sepsis_pediatric", "studies/tb_london_array", "studies/tb_india"],
    "normalisations": ["studies/tb_india", "studies/huntington"],
    "transfer": {
        "tb_london_array": "tb",
        "tb_india": "tb",
        "sepsis_pediatric": "sepsis",
        "huntington": "huntington",
    },
    "held-out sets": "oncogenic",
}
SET_ASIDE = {
    "first seed": 100,
    "mixtures": {"whole_blood": 30, "pbmc_abis": 10, "rat_liver_brain_lung": 6},
    "halves": [
        "studies/covid19",
        "studies/burn",
        "studies/tb_southafrica_rnaseq",
        "studies/tb_sarcoid_bloom",
    ],
    "normalisations": ["studies/covid19", "studies/tb_hiv_uganda", "studies/tb_southafrica_rnaseq"],
    "transfer": {
        "tb_sarcoid_bloom": "tb",
        "tb_children_venezuela": "tb",
        "tb_southafrica_rnaseq": "tb",
        "covid19": "covid19",
        "burn": "burn",
    },
    "held-out sets": "chemgen",
}
PLAN = DEVELOPMENT if "--development" in sys.argv else SET_ASIDE
METHODS = {"plier": {"method": "plier"}, "default": {}}
SETS = unplait.read_gene_sets(*PRIOR)
AS_SIMULATED = {"keep_ids": True, "species": "other", "scale": "log", "all_genes": True}


def seeds(number):
    return range(PLAN["first seed"], PLAN["first seed"] + number)


def interval(values, sign=""):
    error = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return f"{np.mean(values):{sign}.3f} ± {error:.3f}"


def report(results):
    """`results` maps a measure and a method to a value for each seed. Differences are from the first method."""
    for measure in dict.fromkeys(measure for measure, _ in results):
        by_method = {method: values for (name, method), values in results.items() if name == measure}
        first, *others = by_method.values()
        cells = [f"{method} {interval(values)}" for method, values in by_method.items()]
        differences = [f"difference {interval(np.subtract(others[0], first), '+')}"] if others else []
        print(f"{measure} ({len(first)} seeds)", *cells, *differences, sep=" | ", flush=True)


def correlations(first, second):
    return np.nan_to_num(np.corrcoef(first, second, rowvar=False)[: first.shape[1], first.shape[1] :])


def recovery(truth, activities):
    return np.abs(correlations(truth, activities)).max(axis=1).mean()


def agreement(first, second):
    """One to one, so that many copies of one strong LV gain nothing."""
    table = correlations(first, second)
    return table[linear_sum_assignment(table, maximize=True)].mean()


@cache
def logs(folder, **options):
    return unplait.prepare_expression(DATA / folder / "expression.tsv.gz", **options)


def simulated_fit(data, k, seed, **options):
    plier = unplait.PLIER(**{"prior": data.sets} | options, n_components=k, random_state=seed, **AS_SIMULATED)
    return plier, plier.fit_transform(data.expression)


def shapes():
    for name, (simulate, k) in simulations.SHAPES.items():
        results = defaultdict(list)
        for seed in seeds(8):
            data = simulate(seed)
            for method, options in METHODS.items():
                results[name, method].append(
                    recovery(data.activities, simulated_fit(data, k, seed, **options)[1])
                )
        report(results)


def rivals():
    results = defaultdict(list)
    for seed in seeds(3):
        data = simulations.paper(seed)
        found = {name: rival(data, 30) for name, rival in RIVALS.items()}
        found["no prior"] = simulated_fit(data, 30, seed, prior=None)[1]
        for decoys in (100, 3000, 10_000):
            found[f"{decoys:,} decoys"] = simulated_fit(simulations.paper(seed, decoys), 30, seed)[1]
        for name, activities in found.items():
            results[f"paper, {name}", "recovery"].append(recovery(data.activities, activities))
    report(results)


def number_of_lvs():
    for name, (simulate, _) in list(simulations.SHAPES.items())[:-1]:
        chosen, results = defaultdict(list), defaultdict(list)
        for seed in seeds(3):
            data = simulate(seed)
            for method, options in METHODS.items():
                activities = simulated_fit(data, None, seed, **options)[1]
                chosen[method].append(activities.shape[1])
                results[f"{name}, at that k", method].append(recovery(data.activities, activities))
        print(f"k, {name}: planted {data.activities.shape[1]}", dict(chosen))
        report(results)
    for samples, genes in ((36, 3000), (300, 1000), (1000, 300)):
        found = 0
        for seed in seeds(50):
            random = np.random.default_rng(seed)
            noise = simulations.labelled(
                random.normal(size=(samples, genes)), [], [30] * 100, None, None, random
            )
            with suppress(NothingFound):
                simulated_fit(noise, None, seed, max_iter=1)
                found += 1
        print(f"k, noise of {genes:,} genes × {samples:,} samples: above 0 in {found} of 50", flush=True)


def mixtures():
    for name, k in PLAN["mixtures"].items():
        species = "mouse" if name.startswith("rat") else None  # whose symbols the rat mostly shares
        data, results = logs(f"mixtures/{name}", species=species), defaultdict(list)
        truth = pd.read_csv(DATA / "mixtures" / name / "truth.tsv", sep="\t", index_col=0).dropna()
        for seed in seeds(10):
            for method, options in METHODS.items():
                plier = unplait.PLIER(SETS, k, random_state=seed, species=species, **options)
                activities = plier.fit_transform(data).loc[truth.index]
                results[f"{name}, cell fractions", method].append(
                    correlations(truth.rank(), activities.rank()).max(axis=1).mean()
                )
                results[f"{name}, named LVs", method].append((plier.latent_variables_["name"] != "").sum())
        report(results)


def compare_pairs(title, pair_of, folders, methods=METHODS, repeats=5):
    """`pair_of` gives two tables to fit, and one on which both models' activities are compared."""
    overall = defaultdict(list)
    for folder in folders:
        results = defaultdict(list)
        for seed in seeds(repeats):
            *tables, whole = pair_of(folder, seed)
            for method, options in methods.items():
                fits = [
                    unplait.PLIER(SETS, 15, random_state=2 * seed + side, scale="log", **options).fit(table)
                    for side, table in enumerate(tables)
                ]
                loadings = fits[0].loadings_.align(fits[1].loadings_, "inner", axis=0)
                activities = [fit.transform(whole, reference="study") for fit in fits]
                results["loadings", method].append(agreement(*loadings))
                results["activities", method].append(agreement(*activities))
        report({(f"{title}, {folder}, {what}", method): values for (what, method), values in results.items()})
        for key, values in results.items():
            overall[key].append(values)
    report(
        {
            (f"{title}, all, {what}", method): np.mean(values, axis=0)
            for (what, method), values in overall.items()
        }
    )


def halved(folder, seed):
    shuffled = logs(folder).sample(frac=1, random_state=seed)
    return shuffled[::2], shuffled[1::2], shuffled


def halves():
    compare_pairs("halves", halved, PLAN["halves"])


def normalisations():
    def both(folder, _):
        return logs(folder), logs(folder, quantile=True), logs(folder)

    compare_pairs("normalisations", both, PLAN["normalisations"], repeats=4)


def consensus():
    methods = {"default": {}, "consensus": {"consensus": True}}
    compare_pairs("consensus halves", halved, PLAN["halves"][:2], methods, 3)


def transfer():
    data, sheet, results = unplait.read_expression(COMPENDIUM), sheet_of(COMPENDIUM), defaultdict(list)
    # The last two share people with tb_london_array, or may.
    left_out = [*DEVELOPMENT["transfer"], *SET_ASIDE["transfer"], "tb_treatment_london", "tb_sorted_cells"]
    training = data[~sheet["study"].isin(left_out)]
    held_out = unplait.read_gene_sets(DATA / f"gene_sets/{PLAN['held-out sets']}.gmt.gz")
    learner = make_pipeline(StandardScaler(), LogisticRegression(C=0.1))
    for seed in seeds(5):
        # Each seed has its own four fifths of the samples, so the interval covers more than the choice of hidden genes.
        drawn = training.groupby(sheet["study"]).sample(frac=0.8, random_state=seed)
        for method, options in METHODS.items():
            plier = unplait.PLIER(SETS, 80, random_state=seed, **options).fit(drawn, batch=sheet["study"])
            aucs = []
            for name, case in PLAN["transfer"].items():
                groups = sheet_of(DATA / "studies" / name / "expression.tsv.gz")["group"]
                groups = groups[groups.isin([case, "control" if "control" in set(groups) else "latent_tb"])]
                activities = unplait.project(plier, logs(f"studies/{name}"), scale="log").activities
                activities, cases = activities.loc[groups.index].dropna(axis=1), groups == case
                folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=seed)
                aucs.append(cross_val_score(learner, activities, cases, cv=folds, scoring="roc_auc").mean())
            results["transfer, AUC of cases", method].append(np.mean(aucs))
            covered = held_out_sets(plier.model_, held_out)["fdr"] < 0.05
            results["transfer, held-out sets covered", method].append(covered.mean())
            results["compendium, named LVs", method].append((plier.latent_variables_["name"] != "").sum())
    report(results)


def stability():
    for name, k in (
        ("paper", 45),
        ("modules", 30),
        ("sparse loadings", 30),
        ("partly wrong prior", 30),
        ("few samples", 16),
    ):
        aucs, surplus = [], []
        for seed in seeds(3):
            data = simulations.SHAPES[name][0](seed)
            plier, activities = simulated_fit(data, k, seed, stability=True)
            matched = linear_sum_assignment(correlations(data.activities, activities), maximize=True)[1]
            planted, values = np.isin(np.arange(k), matched), plier.model_.stability
            aucs.append(roc_auc_score(planted, values))
            surplus.append(values[~planted].max())
        print(
            f"stability, {name}, k = {k}: AUC",
            np.round(aucs, 3),
            f"largest of a surplus LV {max(surplus):.2f}",
            flush=True,
        )


def shuffles():
    """With gene labels shuffled on real data, how often does any association reach FDR < 0.05?"""
    data, random = logs("mixtures/whole_blood"), np.random.default_rng(PLAN["first seed"])
    for title, prior in (("628 sets", SETS), ("built-in prior", "default")):
        named = 0
        for seed in seeds(200):
            shuffled = data.set_axis(random.permutation(data.columns), axis=1)
            named += (
                unplait.PLIER(prior, 30, random_state=seed).fit(shuffled).associations_["fdr"] < 0.05
            ).any()
        print(f"shuffled prior, {title}: {named} of 200 runs", flush=True)


PARTS = [
    shapes,
    rivals,
    number_of_lvs,
    mixtures,
    halves,
    normalisations,
    transfer,
    stability,
    consensus,
    shuffles,
]
if __name__ == "__main__":
    by_name = {part.__name__: part for part in PARTS}
    for part in [by_name[word] for word in sys.argv[1:] if word != "--development"] or PARTS:
        part()
