"""A run never replaces its own input, and one that fails while it replaces a result loses nothing."""

import itertools
from pathlib import Path

import pytest
from helpers import planted, run, save

from unplait import InputError
from unplait.io.results import result_folder
from unplait.prepare import loading


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save(planted(samples=8)[0], tmp_path / "study.tsv")


@pytest.mark.parametrize(
    ("source", "out"),
    [
        ("pp", "pp"),
        ("pp/../pp", "pp"),
        ("link", "pp"),
        ("pp", "link"),
        ("links", "pp"),
        ("links/expression.tsv.gz", "pp"),
    ],
)
def test_an_input_is_refused_as_the_output_before_it_is_read(source, out, study, monkeypatch):
    assert run("prepare", study, "-o", "pp", "--no-report") is None
    Path("link").symlink_to("pp")
    Path("links").mkdir()
    Path("links/expression.tsv.gz").symlink_to("../pp/expression.tsv.gz")
    before = contents(Path("pp"))
    monkeypatch.setattr(loading, "load_study", lambda *_, **__: pytest.fail("the work started"))
    assert f"{source} is an input" in run("prepare", source, "--within-study", "z", "-o", out)
    assert contents(Path("pp")) == before


def test_a_result_may_be_replaced_inside_its_input_or_under_a_built_in_name(study):
    assert run("prepare", study, "-o", "pp", "--no-report") is None
    for _ in range(2):
        assert run("prepare", "pp", "-o", "pp/again", "--no-report") is None
        assert run("prepare", study, "-o", ".", "--no-report") is None
        assert (
            run("score", study, "--sets", "hallmark", "--min-set-size", 2, "-o", "hallmark", "--no-report")
            is None
        )


def write(folder, names, text):
    with result_folder(folder, {"program": "unplait", "command": "test"}, []) as staging:
        for name in names:
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


OLD, NEW = ["both.tsv", "old.tsv", "part/inner.tsv"], ["both.tsv", "new.tsv", "part/other.tsv"]
RENAMES = 8  # three names and run.json leave, and as many arrive


def break_renames(monkeypatch, fails, error, *, after=False):
    rename, calls = Path.rename, itertools.count()

    def broken(source, target):
        failing = fails(next(calls))
        if after or not failing:
            rename(source, target)
        if failing:
            raise error

    monkeypatch.setattr(Path, "rename", broken)


@pytest.mark.parametrize("step", range(RENAMES))
@pytest.mark.parametrize("fault", ["in use", "interrupt before", "interrupt after"])
def test_the_earlier_result_is_put_back_whichever_rename_fails(step, fault, tmp_path, monkeypatch):
    write(tmp_path / "out", OLD, "old")
    before = contents(tmp_path)
    error = PermissionError(13, "in use") if fault == "in use" else KeyboardInterrupt()
    break_renames(monkeypatch, lambda call: call == step, error, after=fault == "interrupt after")
    with pytest.raises(InputError if fault == "in use" else KeyboardInterrupt):
        write(tmp_path / "out", NEW, "new")
    assert contents(tmp_path) == before
    write(tmp_path / "out", NEW, "new")
    assert set(contents(tmp_path / "out")) == {*NEW, "part", "run.json"}


@pytest.mark.parametrize("step", range(1, RENAMES))
def test_what_cannot_be_put_back_is_kept_and_its_place_is_told(step, tmp_path, monkeypatch):
    write(out := tmp_path / "out", OLD, "old")
    before = contents(out)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="Nothing was deleted") as first:
        break_renames(patch, lambda call: call >= step, PermissionError(13, "in use"))
        write(out, NEW, "new")
    with pytest.raises(InputError, match="Nothing was deleted") as second:
        write(out, NEW, "new")
    (aside,) = out.glob("unplait-earlier-*")
    assert str(aside) in str(first.value) and str(aside) in str(second.value)
    assert (contents(out) | contents(aside)).items() >= before.items() and not (out / "run.json").exists()
