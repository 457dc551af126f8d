"""A column's name is only ever a name, and a formula does only what the manual lists."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from every_verb import clean, model, sets
from helpers import run, save, tsv
from scipy import stats

import unplait
from unplait.errors import InputError
from unplait.web.analyses import find_analysis
from unplait.web.forms import Form
from unplait.web.site import Site

CODE = "age` + I((`age`).to_csv('.marker')) + `age"
ODD = [CODE, "BMI>=30", "a~b", "dose (mg/kg), day 1", "C(age)", "2", "v1", "log", "größe\\", "age + sex"]


@pytest.fixture(autouse=True)
def nothing_is_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not Path(".marker").exists()


def annotations(seed=0, **names):
    sheet = clean(seed).sheet.assign(
        age=np.random.default_rng(0).uniform(20, 70, 32).round(1), sex=list("FM") * 16, lot=list("aabb") * 8
    )
    return sheet.rename(columns=names)


def table_of(design, sheet=None, **options):
    return unplait.compare(
        clean().fractions, annotations() if sheet is None else sheet, design, **options
    ).table


def diseases(sheets, name):
    rows = ["study,expression,samples"]
    for seed, sheet in enumerate(sheets):
        save(clean(seed).logs.add_prefix(f"{seed}", axis=0), f"{seed}.tsv")
        sheet.add_prefix(f"{seed}", axis=0).to_csv(f"{seed}.csv")
        rows.append(f"study{seed},{seed}.tsv,{seed}.csv")
    Path("studies.csv").write_text("\n".join(rows))
    return ["diseases", "studies.csv", "--permutations", 20, *name]


STUDY, FRACTIONS = ["study.tsv", "--samples", "sheet.csv"], ["--fractions", "fractions.csv"]
# The column that is renamed, the table to look at, and the command, in which {} is that column.
USES = [
    ("lot", "comparison.tsv", ["compare", *STUDY, "--design", "group", "--batch", "{}"]),
    ("lot", "comparison.tsv", ["compare", *STUDY, "--design", "group", "--strata", "{}"]),
    ("group", "gsea.tsv", ["gsea", *STUDY, "--by", "{}", "--sets", "sets.gmt", "--permutations", 20]),
    ("group", "differences.tsv", ["cssam", *STUDY, *FRACTIONS, "--by", "{}", "--permutations", 10]),
    ("lot", "differences.tsv", ["cssam", *STUDY, *FRACTIONS, "--covariates", "{}", "--permutations", 10]),
    ("group", "differences.tsv", ["residuals", *STUDY, *FRACTIONS, "--reference", "{}=control"]),
    ("lot", "qtl.tsv", ["qtl", "fractions.csv", "dosages.csv", *STUDY[1:], "--covariates", "{}"]),
    ("lot", "risk.tsv", ["survival", "fit", "fractions.csv", *STUDY[1:], "--time", "months", "--event", "status",
                         "--permutations", 0, "--folds", 3, "--covariates", "{}"]),
    ("group", "expression.tsv.gz", ["prepare", *STUDY, "--combat", "--batch", "lot", "--protect", "{}"]),
]  # fmt: skip


@pytest.mark.parametrize(("column", "table", "words"), USES, ids=[f"{use[2][0]} {use[0]}" for use in USES])
def test_a_verb_gives_the_same_numbers_under_any_name(column, table, words):
    save(clean().logs, "study.tsv")
    clean().fractions.to_csv("fractions.csv")
    clean().dosages.to_csv("dosages.csv")
    unplait.write_gmt(sets(), "sets.gmt")
    results = []
    for name in [column, f"a~b, BMI>=30 {CODE}"]:
        annotations(**{column: name}).to_csv("sheet.csv")
        message = run(*(str(word).replace("{}", name) for word in words), "-o", "out", "--no-report")
        assert message is None, name
        results.append(tsv(f"out/{table}").select_dtypes("number").to_numpy())
        np.testing.assert_array_equal(results[-1], results[0], name)


def test_diseases_takes_any_name_for_the_label_and_a_covariate():
    results = []
    for label, covariate in (("group", "lot"), (f"a~b {CODE}", f"dose, BMI>=30 {CODE}")):
        sheets = [annotations(seed, group=label, lot=covariate) for seed in (0, 1)]
        words = diseases(sheets, ["--label", label, "--covariates", covariate])
        assert run(*words, "-o", "out", "--no-report") is None
        results.append(tsv("out/fold_changes.tsv.gz"))
        pd.testing.assert_frame_equal(results[-1], results[0])


@pytest.mark.parametrize("name", ODD[:3])
def test_remove_protects_a_column_of_any_name(name):
    plain, odd = (
        unplait.remove_lvs(model(), clean().logs, 1, annotations(group=each), protect=each)
        for each in ("group", name)
    )
    pd.testing.assert_frame_equal(odd, plain)


def test_analyse_finds_groups_under_a_header_that_is_code():
    name = "age` + I((`age`).to_csv('.marker')) + `group"
    found = unplait.analyse(clean().logs, annotations(group=name)[[name, "age"]], prior=sets())
    assert set(found.variables.values()) == {(name,)}
    assert set(found.comparison["contrast"]) == {"tb - control"}


def test_a_design_takes_any_name_between_backticks():
    truth = table_of("~ age + group", reference="group=tb")
    for name in ODD:
        quoted = "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
        ours = table_of(f"~ age + {quoted}", annotations(group=name), reference=f"{name}=tb")
        np.testing.assert_array_equal(ours["t"], truth["t"], name)


@pytest.mark.parametrize("name", ["BMI>=30", "a~b", "treatment arm", "dose (mg/kg)", "disease state:ch1"])
def test_a_design_takes_an_odd_name_as_it_is(name):
    ours = table_of(f"{name} + age", annotations(group=name))
    np.testing.assert_array_equal(ours["t"], table_of("group + age")["t"])


@pytest.mark.parametrize(
    "term",
    [
        "I((age).to_csv('.marker'))",
        f"`{CODE}`",
        "{age.to_csv('.marker')}",
        "I(open('.marker', 'w'))",
        "np.log(age)",
        "C(sex, contr.sum)",
        "I(age[0])",
        "I(age > 40)",
        "I(lambda: age)",
        "age | sex",
        "poly(age, 999)",
        "log(",
        "I(age / 0)",
        "log(sex)",
        "I(age(age))",
        "I(1 / 0)",
        "bs(age, df=1)",
    ],
)
def test_anything_else_is_refused(term):
    with pytest.raises(InputError, match=r"design|column"):
        table_of(f"~ group + {term}")


@pytest.mark.parametrize(
    ("term", "by_hand"),
    [
        ("log(age)", np.log),
        ("log2(age + 1)", lambda age: np.log2(age + 1)),
        ("I(age**2)", np.square),
        ("I(age^2)", np.square),
        ("scale(age)", stats.zscore),
        ("exp(age / 50)", lambda age: np.exp(age / 50)),
    ],
)
def test_a_function_is_the_column_made_by_hand(term, by_hand):
    sheet = annotations().assign(made=lambda sheet: by_hand(sheet["age"]))
    ours, truth = (
        table_of(f"~ group + {each}", sheet).query("contrast == 'tb - control'") for each in (term, "made")
    )
    np.testing.assert_allclose(ours["t"], truth["t"], rtol=1e-5)


@pytest.mark.parametrize("name", [CODE, "-BMI>=30"])
def test_the_apps_form_takes_any_name(name, tmp_path):
    site = Site([tmp_path], tmp_path)
    site.datasets.create("study")
    save(clean().logs, "study.tsv")
    annotations(group=name, lot="lot + 1").to_csv("samples.csv")
    for file, role in (("study.tsv", "expression"), ("samples.csv", "sheet")):
        shutil.copy(file, site.datasets.place_for("study", file))
        site.datasets.add("study", file, role)
    answers = {"source": "data:study", "by": name, "adjusted": ["lot + 1"]}
    words = find_analysis("compare").ask(Form(site, answers, final=True))
    assert run(*words, "-o", "out", "--no-report") is None
    ours, truth = (
        table.query("contrast == 'tb - control'")["t"]
        for table in (
            tsv("out/comparison.tsv"),
            unplait.compare(clean().logs, annotations(), "~ group + lot").table,
        )
    )
    np.testing.assert_allclose(ours, truth, atol=1e-3)
