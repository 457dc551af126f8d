"""Real people split at random, and each route from such a split to p-values. benchmarks/calibration.py runs them all.

A split has the groups `control` and `case`. With `real`, they are the study's own controls and patients.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from helpers import shared

import unplait
from unplait.prepare.loading import load_study

STUDIES = {
    "lupus": "mixtures/lupus_blood",  # arrays, blood
    "covid19": "studies/covid19",  # counts, blood
    "ovarian": "training/ovarian_GSE12470",  # arrays, solid
    "uterus": "training/tcga_uterus",  # counts, solid
}
SETS = "hallmark"


@cache
def study_of(name):
    folder = shared(f"data/{STUDIES[name]}")
    return load_study(folder / "expression.tsv.gz", folder / "samples.tsv")


@cache
def model():
    return unplait.PLIER(n_components=40).fit(shared("data/compendium/expression.tsv.gz"))


def people(name, **having):
    """The sheet, with one sample of each person."""
    sheet = study_of(name).sheet
    for column, value in having.items():
        sheet = sheet[sheet[column] == value]
    return sheet.drop_duplicates("subject") if "subject" in sheet else sheet


def drawn(sheet, sizes, random, real):
    """The ids of so many controls and cases, or of all the controls that there are."""
    controls, patients = (
        random.permutation(sheet.index[(sheet["group"] == "control") == is_control])
        for is_control in (True, False)
    )
    return (controls if real else patients[sizes[1] :])[: sizes[0]], patients[: sizes[1]]


def split_of(name, controls, cases, **columns):
    study, ids = study_of(name), pd.Index([*controls, *cases], name="sample")
    sheet = pd.DataFrame({"group": ["control"] * len(controls) + ["case"] * len(cases)}, ids)
    sheet = sheet.assign(**{title: study.sheet[column] for title, column in columns.items()})
    return replace(study.of_samples(study.samples.get_indexer(ids)), sheet=sheet)


def plain(name, size, random, real=False):
    sheet = people(name, batch=1) if name == "lupus" else people(name)
    return split_of(name, *drawn(sheet, (size, size), random, real))


def batches(name, size, random, real=False):
    """Each group is mostly from another of two real batches, at five to one."""
    few, sheet = size // 6, people(name)
    first, second = (
        drawn(sheet[sheet["batch"] == batch], sizes, random, real)
        for batch, sizes in ((1, (size - few, few)), (2, (few, size - few)))
    )
    return split_of(name, *map(np.append, first, second, strict=True), batch="batch")


def visits(name, size, random, real=False):
    """Up to three samples of each person, under a column whose name says nothing."""
    sheet = study_of(name).sheet.query("batch == 1").groupby("subject").head(3)
    groups = drawn(sheet.drop_duplicates("subject"), (size, size), random, real)
    ids = (sheet.index[sheet["subject"].isin(sheet["subject"][group])] for group in groups)
    return split_of(name, *ids, code="subject")


def replicates(name, size, random, real=False):
    """Healthy people, each run in both batches. Patients were run once."""
    sheet = study_of(name).sheet
    twice = sheet[sheet["subject"].isin(sheet.query("technical_replicate == 'yes'")["subject"])]
    chosen = random.permutation(twice["subject"].unique())
    controls, cases = (twice.index[twice["subject"].isin(part)] for part in (chosen[:size], chosen[-size:]))
    cases = drawn(people(name), (0, size), random, real)[1] if real else cases
    return split_of(name, controls, cases, USUBJID="subject", batch="batch")


def pairs(name, size, random, real=False):
    """Two visits of each patient. With `real`, they are those with the least and the most active disease."""
    sheet = study_of(name).sheet.dropna(subset="sledai")
    sheet = sheet.sort_values("sledai") if real else sheet.sample(frac=1, random_state=random)
    ends = sheet.reset_index().groupby("subject").agg({"sample": ["first", "last"], "sledai": np.ptp})
    chosen = ends[ends["sledai", "ptp"] >= 10].sample(size, random_state=random)["sample"]
    return split_of(name, chosen["first"], chosen["last"], pair="subject")


def _rescaled(study, factors):
    """Values that are not whole, as length-scaled counts are. Their scale is left to be recognised."""
    values = pd.DataFrame(study.values * factors, study.samples, study.genes)
    return load_study(values.loc[:, values.mean() > 10], study.sheet)


def depth(name, size, random, real=False):
    """The cases are sequenced 1.6 times as deeply."""
    study = plain(name, size, random, real)
    deeper = (
        np.where(study.sheet[["group"]] == "case", 1.6, 1) * 2e7 / study.values.sum(axis=1, keepdims=True)
    )
    return _rescaled(study, deeper * random.uniform(0.9, 1.1, len(study.genes)))


def globin(name, size, random, real=False):
    """Values per million, of which globin takes 30% in the cases."""
    study = plain(name, size, random, real)
    left = np.where(study.sheet[["group"]] == "case", 0.7, 1)
    return _rescaled(study, left * 1e6 / study.values.sum(axis=1, keepdims=True))


def compared(table, study, design="group", **options):
    return unplait.compare(table, study.sheet, design, **options).table


def genes(study, **options):
    return compared(study, study, **options)


def trait(study, **options):
    """A number that tells the groups apart."""
    number = (study.sheet["group"] == "case") + np.linspace(0, 0.9, len(study.samples))[::-1] % 0.3
    return unplait.compare(study, study.sheet.assign(level=number), "level", **options).table


def genes_then(test, study, **options):
    return test(unplait.compare(study, None, "group"), sets=SETS, **options).table


def projected(study, **options):
    return compared(unplait.project(model(), study, **options).activities, study)


def scored(study, **options):
    return compared(unplait.score_gene_sets(study, SETS, **options), study)


def prepared(study, **options):
    return compared(unplait.prepare_expression(study, **options), study)


def cell_types(study):
    return (
        unplait.cssam(study)
        .table.query("cell_type != 'whole sample'")
        .rename(columns={"cell_type": "family"})
    )


def lenses(study):
    return unplait.analyse(study).comparison.rename(columns={"lens": "family"})


def pooled(study, spread=0.0):
    """The split as three studies. With a `spread`, in SDs, each has effects of its own, whose mean is zero."""
    logs, random = study.log(), np.random.default_rng(int(study.values.sum()))
    values, cases = logs.frame(), (study.sheet[["group"]] == "case").to_numpy()
    parts = study.sheet.groupby("group").cumcount().to_numpy() % 3
    values += cases * (spread * values.std().to_numpy() * random.normal(size=(3, len(logs.genes))))[parts]
    comparisons = [
        unplait.compare(
            replace(logs, values=values.to_numpy()).of_samples(np.flatnonzero(parts == part)), None, "group"
        )
        for part in range(3)
    ]
    return unplait.meta_analyse(comparisons).table


def diseases(study):
    """The split as three studies of one disease, whose common genes are the findings. They have no p."""
    parts = study.sheet.groupby("group").cumcount().to_numpy() % 3
    studies = {f"part {part}": study.of_samples(np.flatnonzero(parts == part)) for part in range(3)}
    result = unplait.across_diseases(
        {name: (each, each.sheet) for name, each in studies.items()}, permutations=0
    )
    common = result.genes["common"].reindex(result.fdr.index, fill_value="")
    return pd.DataFrame({"p": np.nan, "fdr": np.where(common == "", 1, 0)})


ROUTES = {
    "compare": genes,
    "compare --trend": lambda study: genes(study, trend=True),
    "compare --test wilcoxon": lambda study: genes(study, test="wilcoxon"),
    "compare --test pearson": lambda study: trait(study, test="pearson"),
    "compare --test spearman": lambda study: trait(study, test="spearman"),
    "compare, gsea": lambda study: genes_then(unplait.gsea, study, permutations=10),
    "compare, enrich": lambda study: genes_then(unplait.enrich, study),
    "compare, meta": pooled,
    "compare, meta of unlike studies": lambda study: pooled(study, 0.5),
    "gsea --by": lambda study: unplait.gsea(study, SETS, by="group", permutations=200).table,
    "project, compare": projected,
    "project --reference, compare": lambda study: projected(study, reference="group=control"),
    "score, compare": scored,
    "score --reference, compare": lambda study: scored(study, reference="group=control"),
    "prepare --combat, compare": lambda study: prepared(study, combat=True),
    "prepare --within-study z, compare": lambda study: prepared(study, within_study="z"),
    "remove, compare": lambda study: compared(unplait.remove_lvs(model(), study, [1, 2]), study),
    "deconvolve, compare": lambda study: compared(unplait.deconvolve(study).fractions, study),
    "residuals": lambda study: unplait.residual_profiles(study).differences,
    "residuals, compare": lambda study: compared(unplait.residual_profiles(study).z_scores, study),
    "cssam": cell_types,
    "cssam --method sam": lambda study: unplait.cssam(study, method="sam").table,
    "diseases": diseases,
    "analyse": lenses,
}


def rates(table):
    """The share of p under 0.05, the share of families of tests with a finding, and the findings in a family."""
    found = (table["fdr"] < 0.05).groupby(table.get("family", np.zeros(len(table)))).sum()
    return (table["p"].dropna() < 0.05).mean(), (found > 0).mean(), found.mean()
