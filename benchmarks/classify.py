"""Classifiers: python benchmarks/classify.py accuracy|unseen|null|glmnet|verbs|large. docs/benchmarks.md has the results."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import BLOOD, DATA, HERE, command, process, seconds, sheet_of

import unplait
from unplait.classify.learners import Net
from unplait.classify.prediction import UNLIKE
from unplait.classify.runs import on_all_cores
from unplait.classify.tuning import held_out_scores
from unplait.prepare.loading import load_study

TB = ["tb_london_array", "tb_sarcoid_bloom", "tb_children_venezuela"]
LUPUS = ["sle_mini_1", "sle_mini_2", "sle_mini_3"]
SEVEN = [*TB, "sepsis_pediatric", "burn", "covid19", "huntington"]
SPECIAL = {
    "tb_india": {"control": "latent_tb"},
    "tb_southafrica_rnaseq": {"control": "latent_tb"},
    "tb_treatment_london": {"subset": "time=0_months"},
}


def rows(names):
    folder = DATA / "studies"
    return {
        name: {"expression": folder / name / "expression.tsv.gz", "samples": folder / name / "samples.tsv"}
        | SPECIAL.get(name, {})
        for name in names
    }


def with_intervals(table):
    return table.assign(auc=[f"{row.auc:.3f} ({row.low:.2f}-{row.high:.2f})" for row in table.itertuples()])


def accuracy(*learners):
    """Every feature set and learner, on the tuberculosis and lupus studies."""
    classifier = unplait.DiseaseClassifier(
        diseases=["tb", "sle"], model=unplait.PLIER(n_components=30).fit(BLOOD)
    )
    for learner in learners or ["elastic_net", "svm", "forest"]:
        repeats = 3 if learner == "elastic_net" else 1
        found = classifier.evaluate(rows([*SEVEN, *LUPUS, *SPECIAL]), learner=learner, repeats=repeats)
        tuned = with_intervals(found.summary.query("top == 'tuned'"))
        print(
            learner,
            tuned.pivot(index="features", columns=["disease", "against"], values="auc").to_string(),
            sep="\n",
        )
        print(found.of_main(found.by_study).to_string(), found.by_disease.to_string(), sep="\n", flush=True)


def labelled(name):
    """A study's untreated patients and its controls, a sample a person."""
    path = next(DATA.glob(f"*/{name}/expression.tsv.gz"))
    sheet = sheet_of(path)
    if SPECIAL.get(name, {}).get("control"):
        sheet = sheet.replace({"group": {"latent_tb": "control"}})
    if name == "tb_indonesia":
        sheet = sheet[(sheet["group"] == "control") | (sheet["time"] == "0 weeks")]
    if name == "lupus_blood":
        sheet = sheet[sheet["batch"] == sheet["batch"].mode()[0]].drop_duplicates("subject")
    sheet, study = sheet[sheet["group"] != "latent_tb"], load_study(path)
    return study.of_samples(np.flatnonzero(study.samples.isin(sheet.index))), sheet[["group"]]


def unseen(*chosen):
    """The shares of samples that are marked, in every study that a classifier was not trained on."""
    trainings = {
        "tb, sepsis": [*TB, "sepsis_pediatric"],
        "tb": TB[:2],
        "tb, one study": TB[:1],
        "tb, lupus, sepsis": [
            *TB[:2],
            "tb_southafrica_rnaseq",
            "tb_india",
            "lupus_blood",
            "sepsis_pediatric",
        ],
        "tb, lupus, burn": ["tb_london_array", "tb_india", *LUPUS[1:], "burn"],
        "tb, covid19, huntington": [
            "tb_indonesia",
            "tb_sarcoid_germany",
            "tb_GSE107991",
            "covid19",
            "huntington",
        ],
        # The rule was chosen on those above, with much the same test studies, and not on these.
        "tb, burn": ["tb_GSE107991", "tb_southafrica_rnaseq", "burn"],
        "lupus, covid19": ["lupus_blood", "sle_mini_4", "covid19"],
        "tb, sepsis, other studies": ["tb_gambia", "tb_india", "tb_sarcoid_bloom", "sepsis_pediatric"],
    }
    blood = {name for names in trainings.values() for name in names}
    blood |= {*LUPUS, "sepsis_mini_GSE28750", "sepsis_mini_GSE40012", "tb_GSE6112"}
    tissues = ["colorectal_GSE4183", "renal_GSE781", "ovarian_GSE12470", "tcga_uterus"]
    tissues += ["cardiomyopathy_GSE1145", "alzheimer_GSE1297", "diabetes_GSE19420", "aml_GSE14924_CD4"]
    studies, tables = {name: labelled(name) for name in [*sorted(blood), *tissues]}, []
    for title in chosen or trainings:
        names = trainings[title]
        classifier = unplait.DiseaseClassifier().fit({name: studies[name] for name in names})
        print(title, classifier.diseases_.to_string(), sep="\n", flush=True)
        # One of these contains the other.
        shared = {"lupus_blood", "sle_mini_1"} if "lupus_blood" in names else set()
        for name in (name for name in studies if name not in {*names, *shared}):
            result = classifier.apply(*studies[name], reference="group=control")
            truth, table = result.sheet["group"].astype(str), result.probabilities.fillna(0)
            likeliest = table.idxmax(axis=1).where(table.max(axis=1) > 0.5, "control")
            kinds = np.where(truth.isin(classifier.classes_), "seen ", "unseen ") + truth
            kinds = kinds.mask(truth == "control", "control")
            if name in tissues:
                kinds = np.where(truth == "control", "tissue control", "unseen tissue")
            columns = {
                "training": title,
                "samples": kinds,
                "marked": result.calls == UNLIKE,
                "likeliest is a disease": likeliest != "control",
                "called a disease": result.calls.isin(classifier.classes_),
                "likeliest is right": likeliest == truth,
                "called rightly": result.calls == truth,
            }
            tables.append(pd.DataFrame(columns)[result.calls.notna()])
    table = pd.concat(tables)
    table["kind"] = table["samples"].str.replace(r"^(seen|unseen) (?!tissue).*", r"\1", regex=True)
    for by in (["training", "samples"], ["training", "kind"], ["samples"], ["kind"]):
        groups = table.groupby(by)
        print(groups.mean(numeric_only=True).round(2).assign(n=groups.size()).to_string())


def null(shuffles="20"):
    """With labels shuffled within each study."""
    given = rows([*TB, *LUPUS, "sepsis_pediatric"])
    studies = {
        name: (load_study(row["expression"]), sheet_of(row["expression"])[["group"]])
        for name, row in given.items()
    }
    classifier = unplait.DiseaseClassifier(
        diseases=["tb", "sle"], top=100, model=unplait.PLIER(n_components=30).fit(BLOOD)
    )
    tables = []
    for seed in range(100, 100 + int(shuffles)):
        random = np.random.default_rng(seed)
        shuffled = {
            name: (study, sheet.assign(group=random.permutation(sheet["group"])))
            for name, (study, sheet) in studies.items()
        }
        tables.append(classifier.set_params(random_state=seed).evaluate(shuffled, repeats=1).summary)
    table = (
        pd.concat(tables)
        .query("disease != 'all diseases'")
        .assign(covers=lambda t: (t["low"] < 0.5) & (t["high"] > 0.5))
    )
    figures = {
        "auc": ("auc", "mean"),
        "error": ("auc", "sem"),
        "sd": ("auc", "std"),
        "covers": ("covers", "mean"),
    }
    print(table.groupby(["against", "features"]).agg(**figures).round(3).to_string())


def glmnet():
    """Five folds and the final fit, each with 100 penalties."""
    random = np.random.default_rng(0)
    for samples, alpha in ((300, 0.1), (300, 0.5), (2400, 0.1), (2400, 0.5)):
        shared = random.normal(size=(samples, 10))
        values = 0.4 * shared @ random.normal(size=(10, 1000)) + random.normal(size=(samples, 1000))
        cases = random.logistic(size=samples) < 2 * shared[:, 0] + 0.3 * values[:, :10].sum(axis=1)
        folds, net = np.arange(samples) % 5, Net((alpha,), tuple(np.geomspace(1, 0.01, 100)))

        def fit(fold, values=values, cases=cases, folds=folds, net=net):
            train = folds != fold  # fold 5 is the final fit
            scores = held_out_scores(
                net, values[train], cases[train], np.ones(train.sum()), values[~train], 0
            )
            return 2 * (np.logaddexp(0, scores) - cases[~train] * scores).sum(axis=1)

        deviance = np.sum([fit(fold) for fold in range(5)], axis=0).min() / samples
        ours = seconds(lambda fit=fit: on_all_cores(fit, range(6), "Tuning"), 3)
        alone = seconds(lambda fit=fit: [fit(fold) for fold in range(6)], 3)
        with tempfile.NamedTemporaryFile() as file:
            np.column_stack([cases, folds, values]).tofile(file.name)
            theirs, time = map(
                float, process("Rscript", HERE / "r_glmnet.R", file.name, samples, alpha)[2].split()
            )
        print(
            f"{samples} × 1,000, alpha {alpha}: {ours:.3f} s ({alone:.3f} fold by fold), cv.glmnet {time:.3f} s; deviance {deviance:.4f}, {theirs:.4f}"
        )


def timed(name, *arguments):
    time, memory, _ = command("classify", *arguments)
    print(f"{name}: {time:.1f} s, {memory:.0f} MB", flush=True)


def time_verbs(title, studies, new, folder, evaluate=True):
    table = folder / f"{title}.tsv"
    pd.DataFrame(studies).T.rename_axis("study").to_csv(table, sep="\t")
    timed(f"train, {title}", "train", table, "-o", folder / title)
    if evaluate:
        timed(f"evaluate, {title}", "evaluate", table, "-o", folder / f"{title} tested")
    reference = ["--samples", new["samples"], "--reference", "group=control"]
    timed(
        f"predict, {title}",
        "predict",
        folder / title,
        new["expression"],
        *reference,
        "-o",
        folder / f"{title} new",
    )


def verbs():
    with tempfile.TemporaryDirectory() as name:
        folder, new = Path(name), rows(["tb_treatment_london"])["tb_treatment_london"]
        time_verbs("two small studies", rows(LUPUS[:2]), rows(LUPUS)[LUPUS[2]], folder)
        time_verbs("seven studies", rows(SEVEN), new, folder)
        pd.read_csv(new["expression"], sep="\t", usecols=[0, 13]).to_csv(
            folder / "one.tsv", sep="\t", index=False
        )
        saved = ["--reference", folder / "seven studies new"]
        timed(
            "predict, one patient",
            "predict",
            folder / "seven studies",
            folder / "one.tsv",
            *saved,
            "-o",
            folder / "one",
        )


def large():
    """Seven studies, each made 200 samples by mixing pairs of its own and adding noise."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder, studies = Path(name), {}
        for study, row in rows(SEVEN).items():
            logs, groups = (
                load_study(row["expression"]).log().frame(),
                sheet_of(row["expression"])["group"],
            )
            first = groups.sample(200, replace=True, random_state=0)
            second = [random.choice(groups.index[groups == group]) for group in first]
            values = (logs.loc[first.index].to_numpy() + logs.loc[second].to_numpy()) / 2
            values += 0.2 * random.standard_normal(values.shape, np.float32)
            ids = pd.Index([f"s{number}" for number in range(200)], name="sample")
            studies[study] = {"expression": folder / f"{study}.parquet", "samples": folder / f"{study}.tsv"}
            pd.DataFrame(values.astype(np.float32), ids, logs.columns).to_parquet(
                studies[study]["expression"], compression=None, use_dictionary=False
            )
            first.set_axis(ids).to_csv(studies[study]["samples"], sep="\t")
        time_verbs("1,400 samples", studies, studies[SEVEN[0]], folder, evaluate=False)


if __name__ == "__main__":
    {work.__name__: work for work in (accuracy, unseen, null, glmnet, verbs, large)}[sys.argv[1]](
        *sys.argv[2:]
    )
