"""The penalised Cox model beside cv.glmnet.

python benchmarks/survival.py concordance FOLDER    on the same repeated folds; glmnet's risks are kept in FOLDER
python benchmarks/survival.py speed
python benchmarks/survival.py null [SHUFFLES]       p-values and concordance with shuffled outcomes
python benchmarks/survival.py absent                risks with half the genes absent
python benchmarks/survival.py calibration [RUNS]    null runs with p < 0.05: fit, and predict with half the patients shared
python benchmarks/survival.py shared                training patients and strangers recognised, after several changes
python benchmarks/survival.py level                 risk groups that change when one patient reads 0.5 higher
"""

import sys
import tempfile
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, command, in_r, seconds, sheet_of
from scipy import stats
from sklearn.model_selection import StratifiedKFold

import unplait
from unplait.survival import measures
from unplait.survival.cox import Outcome

COHORTS = sorted((DATA / "survival").iterdir())
REPEATS, FOLDS = 4, 5


def load(cohort):
    sheet = sheet_of(cohort / "expression.tsv.gz").rename(columns=lambda name: name.split("_")[0])
    return unplait.read_expression(cohort / "expression.tsv.gz"), sheet[["time", "event"]]


def glmnet_risks(cohort, folder):
    sheet = sheet_of(cohort / "expression.tsv.gz")
    folds = pd.DataFrame(0, sheet.index, range(REPEATS))
    for repeat in folds:
        splits = StratifiedKFold(FOLDS, shuffle=True, random_state=repeat).split(sheet, sheet.event)
        for fold, (_, held_out) in enumerate(splits):
            folds.iloc[held_out, repeat] = fold
    folds_file, risks = folder / f"{cohort.name}_folds.tsv", folder / f"{cohort.name}_glmnet.tsv"
    if not risks.exists():
        folds.to_csv(folds_file, sep="\t")
        in_r("glmnet", "survival_glmnet.R", cohort, folds_file, risks)
    return folds, pd.read_csv(risks, sep="\t", index_col=0).loc[folds.index]


def concordance(folder):
    """Each fold is one paired comparison. The standard error is Nadeau and Bengio's, which allows for shared patients."""
    print("cohort | ours | cv.glmnet | difference | SE")
    for cohort in COHORTS:
        (x, y), (folds, theirs), pairs = load(cohort), glmnet_risks(cohort, Path(folder)), []
        for repeat, fold in product(folds, range(FOLDS)):
            out = y[folds[repeat] == fold].sort_values("time")
            ours = unplait.SurvivalSignature().fit(x.drop(out.index), y).predict(x.loc[out.index])
            outcome = Outcome(out.time.to_numpy(float), out.event.to_numpy(bool))
            risks = (ours, theirs.iloc[:, repeat][out.index])
            pairs.append([measures.concordance(outcome, risk.to_numpy(float))[0] for risk in risks])
        gaps = np.subtract(*np.transpose(pairs))
        error = gaps.std(ddof=1) * np.sqrt(1 / len(gaps) + 1 / (FOLDS - 1))
        print(cohort.name, *np.round([*np.mean(pairs, axis=0), gaps.mean(), error], 3), sep=" | ")


def speed():
    print("cohort | our fit | with nested validation | with permutations | whole command | cv.glmnet")
    for cohort in COHORTS:
        x, y = load(cohort)
        times = [
            seconds(lambda x=x, y=y: unplait.SurvivalSignature().fit(x, y)),
            seconds(lambda x=x, y=y: unplait.SurvivalSignature().fit(x, y).validate(0)),
            seconds(lambda x=x, y=y: unplait.SurvivalSignature().fit(x, y).validate(), 1),
        ]
        column = next(name for name in sheet_of(cohort / "expression.tsv.gz") if name.startswith("time"))
        with tempfile.TemporaryDirectory() as out:
            options = ["--samples", cohort / "samples.tsv", "--time", column, "--event", "event", "-o", out]
            times.append(command("survival", "fit", cohort / "expression.tsv.gz", *options)[0])
        peer = in_r("glmnet", "survival_glmnet.R", cohort)
        print(cohort.name, *np.round([*times, peer[0] if peer else np.nan], 2), sep=" | ")


def null(shuffles="200"):
    """The lymphoma cohort with its outcomes dealt to the wrong patients."""
    x, y = load(DATA / "survival/dlbcl_chop")
    print(
        "method | concordance (SE) | p ≤ 0.05 | KS p | log-rank p ≤ 0.05 | KS p | HR interval holds 1 | in training, p ≤ 0.05"
    )
    for name, genes in (("penalised", None), ("stepwise", list(x.columns[:: len(x.columns) // 20][:20]))):
        tables = [
            unplait.SurvivalSignature(genes, random_state=seed)
            .fit(x, y.sample(frac=1, random_state=seed).set_axis(y.index))
            .validate()
            .table
            for seed in range(int(shuffles))
        ]
        rows, own = (pd.DataFrame([table.iloc[row] for table in tables]) for row in (0, 1))
        tests = [
            f"{(p <= 0.05).mean():.3f} | {stats.kstest(p, 'uniform').pvalue:.2f}"
            for p in (rows.p, rows.log_rank_p)
        ]
        covered, flattered = ((rows.hr_low < 1) & (rows.hr_high > 1)).mean(), (own.log_rank > 3.841).mean()
        print(
            name,
            f"{rows.concordance.mean():.3f} ({rows.concordance.sem():.3f})",
            *tests,
            covered,
            flattered,
            sep=" | ",
        )


def absent():
    """Half the genes are removed from held-out patients: estimating them, against counting them as average."""
    print("cohort | method | error of the risk, in its SDs: estimated | average")
    for cohort in COHORTS:
        x, y = load(cohort)
        module = list(x.corrwith(x[x.var().idxmax()]).nlargest(20).index)
        for name, genes in (("penalised", None), ("stepwise", module), ("mean", module)):
            errors = []
            for seed in range(20):
                train = x.sample(frac=0.7, random_state=seed)
                new, lost = x.drop(train.index), x.columns.to_series().sample(frac=0.5, random_state=seed)
                signature = unplait.SurvivalSignature(genes, method=name, reference="training").fit(train, y)
                filled = new.mask(np.broadcast_to(new.columns.isin(lost), new.shape), train.mean(), axis=1)
                with suppress(unplait.InputError):  # too little of the weight is left
                    full, *partial = map(signature.predict, (new, new.drop(columns=lost), filled))
                    errors.append([(each - full).std() / full.std() for each in partial])
            print(cohort.name, name, *np.mean(errors, axis=0).round(2), sep=" | ")


def null_rates(runs=200, cohort="dlbcl_chop", permutations=40):
    """The shares of runs with p < 0.05 on shuffled outcomes, for each verb. Half of predict's cohort trained the fit."""
    (x, y), p = load(DATA / "survival" / cohort), []
    third = len(x) // 3
    for seed in range(runs):
        patients = x.sample(frac=1, random_state=seed)
        outcomes = y.sample(frac=1, random_state=runs + seed).set_axis(patients.index)
        signature = unplait.SurvivalSignature(random_state=seed).fit(patients[: 2 * third], outcomes)
        new = (table[third:].add_prefix("new ", axis=0) for table in (patients, outcomes))
        p.append([signature.validate(permutations).headline.p, signature.evaluate(*new).headline.p])
    return dict(zip(("survival fit", "survival predict"), np.mean(np.array(p) < 0.05, axis=0), strict=True))


def calibration(runs="200"):
    for verb, rate in null_rates(int(runs)).items():
        print(verb, f"{rate:.3f}", sep=" | ")


def shared():
    """Two thirds of each cohort train, and the last two thirds are new. Features are means of 20 co-expressed genes."""
    changes = {
        "as they were": lambda x: x,
        "rounded": lambda x: x.round(1 if x.shape[1] > 100 else 2),
        "z-scored": lambda x: (x - x.mean()) / x.std(),
        "half absent": lambda x: x.sample(frac=0.5, axis=1, random_state=0),
    }
    rows = []
    for cohort, width in product(COHORTS, (None, 20, 10, 5)):
        x, y = load(cohort)
        x, third = x.sample(frac=1, random_state=0), len(x) // 3
        if width:
            z = (x - x.mean()) / x.std()
            likeness = z.T @ z.sample(width, axis=1, random_state=0)
            x = pd.DataFrame({f"f {n}": x[likeness[n].nlargest(20).index].mean(axis=1) for n in likeness})
        signature = unplait.SurvivalSignature().fit(x[: 2 * third], y)
        for name, change in changes.items():
            with suppress(unplait.InputError):  # too little of the weight is left
                found = signature.predict_groups(change(x[third:])).in_training == "yes"
                rows.append(
                    (
                        width or "genes",
                        name,
                        found[:third].sum(),
                        third,
                        found[third:].sum(),
                        len(found) - third,
                    )
                )
    columns = ["inputs", "change", "found", "shared", "mistaken", "strangers"]
    print(pd.DataFrame(rows, columns=columns).groupby(["inputs", "change"], sort=False).sum().to_string())


def level():
    """40 held-out patients, each scored alone. The mean is of 20 co-expressed genes."""
    print("cohort | method | groups changed, of 40 | refused")
    for cohort in COHORTS:
        x, y = load(cohort)
        x = x.sample(frac=1, random_state=0)
        module = list(x.corrwith(x[x.var().idxmax()]).nlargest(20).index)
        for name, genes in (("penalised", None), ("mean", module)):
            signature, changed = unplait.SurvivalSignature(genes, method=name).fit(x[40:], y), []
            for row in range(40):
                with suppress(unplait.InputError):
                    groups = {
                        signature.predict_groups(x[row : row + 1] + add).group.iloc[0] for add in (0, 0.5)
                    }
                    changed.append(len(groups) > 1)
            print(cohort.name, name, sum(changed), 40 - len(changed), sep=" | ")


if __name__ == "__main__":
    benchmarks = (concordance, speed, null, absent, calibration, shared, level)
    {each.__name__: each for each in benchmarks}[sys.argv[1]](*sys.argv[2:])
