import numpy as np
import pandas as pd
import pytest
from helpers import planted, save, shared

from unplait import InputError
from unplait.prepare.overlaps import cohorts, find_overlaps
from unplait.prepare.studies import read_studies, study_files


def pair(seed, labels=("control", "tb"), samples=20):
    expression = planted(samples, 400, seed=seed)[0]
    return expression, pd.DataFrame({"group": np.resize(labels, samples)}, expression.index)


def test_a_table_as_people_save_it(tmp_path):
    (tmp_path / "data").mkdir()
    for name, labels in {"a": ("Control", "TB", "TB"), "b": ("latent", "tb", "")}.items():
        expression, sheet = pair(ord(name), labels, 12)
        save(expression, tmp_path / "data" / f"{name}.tsv")
        sheet.assign(visit=[1] * 9 + [2] * 3).rename_axis("sample").to_csv(tmp_path / "data" / f"{name}.csv")
    table = tmp_path / "studies.csv"
    table.write_text(
        "Study;Expression;Samples;control;subset;Platform\r\n001;data/a.tsv;data/a.csv;;visit=1;array\r\n"
        "b;data/b.tsv;data/b.csv;latent;;\r\n"
    )
    first, second = read_studies(table, "group", "control")
    assert (first.name, first.facts, first.controls.sum(), len(first.labels)) == (
        "001",
        {"Platform": "array"},
        3,
        9,
    )
    assert (second.controls.sum(), second.study.values.shape[0]) == (4, 8)
    assert first.diseases == second.diseases == ["TB"]
    assert len(study_files(table)) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name\tfile\na\tb\n", "needs the columns study, expression"),
        ("study\texpression\tsamples\na\tnone.tsv\ts.tsv\n", "study a: there is no file"),
        ("study\texpression\tsamples\na\tt.tsv\tt.tsv\na\tt.tsv\tt.tsv\n", "more than one study called a"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, text, message):
    (tmp_path / "t.tsv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_studies(tmp_path / "t.tsv")


def test_a_study_without_controls_is_named_with_its_labels():
    studies = {"a": pair(0), "b": pair(1, ("latent_tb", "tb"))}
    for control in (None, "control"):
        with pytest.raises(InputError, match=r"study b: has no controls.*latent_tb, tb"):
            read_studies(studies, "group", control)
    assert read_studies(studies, "group", ["control", "latent_tb"])[1].diseases == ["tb"]


def test_people_in_two_studies_are_found_and_equal_sample_ids_alone_are_not_enough():
    given = {name: pair(seed) for seed, name in enumerate("abcde")}
    rerun = given["a"][0].iloc[3] - given["a"][0].mean() + np.random.default_rng(0).normal(0, 0.1, 400)
    given["c"][0].iloc[7] = rerun + given["c"][0].mean()
    given["c"][1]["subject"] = [f"c{number}" for number in range(20)]
    given["e"][1]["Subject ID"] = ["c4", *(f"e{number}" for number in range(19))]
    overlaps = find_overlaps(read_studies(given))
    assert overlaps.to_numpy().tolist() == [
        ["a", "s003", "c", "s007", "expression"],
        ["c", "s004", "e", "s000", "subject id"],
    ]
    assert cohorts(list(given), overlaps).tolist() == [0, 1, 0, 2, 0]


def test_the_london_patients_are_found_in_both_their_studies():
    names = ["tb_london_array", "tb_sarcoid_bloom", "tb_treatment_london"]
    folders = {name: shared(f"data/studies/{name}") for name in names}
    studies = read_studies(
        {name: (at / "expression.tsv.gz", at / "samples.tsv") for name, at in folders.items()}
    )
    overlaps = find_overlaps(studies)
    assert cohorts(names, overlaps).tolist() == [0, 1, 0]
    assert len(overlaps) >= 5
    for column in ("age", "sex"):  # which the search does not see
        own, theirs = studies[0].sheet[column], studies[2].sheet[column]
        assert own[overlaps["sample"]].tolist() == theirs[overlaps["other_sample"]].tolist()
