"""Samples that are not independent are found under any name, and no others are joined."""

import numpy as np
import pandas as pd
import pytest
from every_verb import clean
from helpers import run, shared, tsv

import unplait
from unplait.errors import InputError


def read(folder, **options):
    folder = shared(f"data/{folder}")
    return tsv(folder / "expression.tsv.gz", **options).T, tsv(folder / "samples.tsv")


@pytest.fixture(scope="module")
def airway():
    return read("experiments/airway_dexamethasone", nrows=1000)


@pytest.fixture(scope="module")
def paired(airway):
    return unplait.compare(*airway, "~ group", subject="subject").table


@pytest.fixture(scope="module")
def lupus():
    return read("mixtures/lupus_blood", nrows=4000)


@pytest.fixture(scope="module")
def covid():
    counts, sheet = read("studies/covid19", nrows=1000)
    return counts.loc[sheet.index[sheet["group"] == "control"]]


def visits(lupus, people, each, seed=0):
    """Patients split at random, each with several visits."""
    logs, sheet = lupus
    sheet = sheet.query("batch == 1 and group != 'control'").groupby("subject").head(each)
    sizes = sheet["subject"].value_counts().sort_index()
    chosen = sizes[sizes == each].sample(people, random_state=seed).index
    sheet = sheet.loc[sheet["subject"].isin(chosen), ["subject"]]
    sheet["group"] = np.where(sheet["subject"].isin(chosen[::2]), "case", "control")
    return logs.loc[sheet.index], sheet


NAMES = [
    "pair",
    "cell_line",
    "litter",
    "USUBJID",
    "patient id:ch1",
    "Donor.ID",
    "characteristics[individual]",
]


@pytest.mark.parametrize("name", [*NAMES, "cell", "code", "line", "replicate"])
def test_a_paired_study_is_paired_under_any_name(airway, paired, name):
    counts, sheet = airway
    ours = unplait.compare(counts, sheet.rename(columns={"subject": name}), "~ group")
    assert ours.adjustments() == [f"The tests allow for samples with the same {name!r}."]
    pd.testing.assert_frame_equal(ours.table, paired)


@pytest.mark.parametrize(
    ("people", "each", "numbered", "genes"),
    [
        (6, 4, False, None),
        (10, 3, True, None),
        (20, 2, False, None),
        (10, 3, False, 1200),
        (20, 5, True, 1200),
    ],
)
def test_visits_are_found_by_their_structure(lupus, people, each, numbered, genes):
    logs, sheet = visits(lupus, people, each)
    logs = logs.iloc[:, :genes]
    labels = pd.factorize(sheet["subject"])[0] + 101 if numbered else sheet["subject"]
    ours = unplait.compare(logs, sheet[["group"]].assign(code=labels), "~ group")
    assert ours.subject == "code"


def test_words_that_may_be_people_are_asked_about(lupus):
    logs, sheet = visits(lupus, 6, 4)
    names = np.array(["ash", "birch", "cedar", "elm", "fir", "oak"])[pd.factorize(sheet["subject"])[0]]
    sheet = sheet[["group"]].assign(alias=names)
    with pytest.raises(InputError, match=r"--subject alias.*--subject none"):
        unplait.compare(logs, sheet, "~ group")
    pd.testing.assert_frame_equal(
        unplait.compare(logs, sheet, "~ group", subject="none").table,
        unplait.compare(logs, sheet[["group"]], "~ group").table,
    )


def lanes(covid, pattern, people=6):
    counts = covid.iloc[:people]
    first = np.random.default_rng(0).binomial(counts.to_numpy(int), 0.5)
    ids = [pattern.format(person, lane) for lane in (1, 2) for person in range(people)]
    sheet = pd.DataFrame({"group": ["control", "case"] * people}, ids)
    return pd.DataFrame(np.vstack([first, counts - first]), ids, counts.columns), sheet


@pytest.mark.parametrize(
    ("pattern", "column"),
    [("S{}_L00{}", None), ("lib{}.lane{}", None), ("SRR{}{}", "Experiment"), ("SRR{}{}", "sample_name"),
     ("SRR{}{}", "BioSample"), ("SRR{}{}", "source_name")],
)  # fmt: skip
def test_two_lanes_of_a_library_are_one_sample(covid, pattern, column):
    counts, sheet = lanes(covid, pattern)
    libraries = [f"X{number}" for number in range(6)] * 2
    ours = unplait.compare(counts, sheet.assign(**{column: libraries}) if column else sheet, "~ group")
    truth = unplait.compare(counts, sheet.assign(who=libraries), "~ group", subject="who")
    pd.testing.assert_frame_equal(ours.table, truth.table)
    assert ours.table["fdr"].min() > 0.05


def test_likeness_alone_joins_no_samples(covid):
    assert unplait.compare(*lanes(covid, "SRR{}{}"), "~ group").subject is None


def test_labels_that_the_expression_does_not_follow_are_no_subjects(covid):
    random = np.random.default_rng(0)
    sheet = pd.DataFrame({"group": ["control", "case"] * 12}, covid.index)
    for number, size in enumerate([2, 2, 3, 3, 4, 6]):
        sheet[f"shelf {number}"] = [f"R{label}" for label in random.permutation(24) // size]
    assert unplait.compare(covid, sheet, "~ group").subject is None


@pytest.mark.parametrize("name", ["tissue", "cell_type", "site", "population", "sorted"])
def test_kinds_of_cell_are_no_subjects(name):
    logs, sheet = read("studies/tb_sorted_cells", nrows=1200)
    sheet = sheet[["group", "tissue"]].rename(columns={"tissue": name})
    assert unplait.compare(logs, sheet, "~ group").adjustments() == []


def test_a_subject_in_the_design_is_not_added_again(airway):
    assert unplait.compare(*airway, "~ subject + group").subject is None


def test_gsea_finds_the_subjects_too(lupus):
    logs, sheet = visits(lupus, 10, 3)
    sets = {str(number): list(logs.columns[number::150]) for number in range(5)}
    ours, truth = (
        unplait.gsea(
            logs, sets, sheet.rename(columns={"subject": "code"}), by="group", permutations=50, **given
        )
        for given in ({}, {"subject": "code"})
    )
    pd.testing.assert_frame_equal(ours.table, truth.table)


def test_two_people_are_not_sixteen(lupus):
    with pytest.raises(InputError, match="subject"):
        unplait.compare(*visits(lupus, 2, 8), "~ group")


def test_a_named_subject_reaches_the_next_verb(tmp_path, monkeypatch):
    monkeypatch.chdir(clean().write(tmp_path))
    clean().sheet.assign(code=[f"p{number // 2}" for number in range(32)]).to_csv("sheet.csv")
    study = ["study.tsv", "--samples", "sheet.csv", "--subject", "code", "--prior", "sets.gmt", "-k", 4]
    assert run("fit", *study, "-o", "fitted", "--no-report") is None
    assert unplait.compare("fitted", None, "~ group").subject == "code"
