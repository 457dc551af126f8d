"""A streamed job whose input changes, or whose work folder another job has, stops and says so."""

import os
import shutil
from pathlib import Path

import anndata
import pandas as pd
import pytest
from helpers import planted, run, save

import unplait
from unplait.io import conversion, workspace
from unplait.prepare import loading

LOGS, SETS, _ = planted(samples=30, genes=300)
FIT = ["--prior", "sets.gmt", "-k", "4", "--max-iter", "5", "--stream", "--no-report"]
VERBS = {
    "fit": ["fit", "INPUT", *FIT],
    "project": ["project", "model", "INPUT", "--stream", "--no-report"],
    "prepare": ["prepare", "INPUT", "--stream", "--no-report"],
    "summarise": ["summarise", "INPUT", "--stream"],
    "map": ["map", "INPUT", "--stream", "--no-report"],
}


def write(frame, path):
    if path.suffix == ".tsv":
        return save(frame, path)
    obs, var = (pd.DataFrame(index=axis.astype(object)) for axis in frame.axes)
    data = anndata.AnnData(frame.to_numpy(), obs, var)
    data.write_zarr(path) if path.suffix == ".zarr" else data.write_h5ad(path)
    return path


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unplait.write_gmt(SETS, "sets.gmt")


def once_after(monkeypatch, owner, name, action):
    original, pending = getattr(owner, name), [action]

    def hooked(*arguments, **options):
        result = original(*arguments, **options)
        if pending:
            pending.pop()()
        return result

    monkeypatch.setattr(owner, name, hooked)


@pytest.mark.parametrize(
    ("verb", "name"), [*((verb, "a.h5ad") for verb in VERBS), ("fit", "a.zarr"), ("prepare", "a.tsv")]
)
def test_an_input_replaced_meanwhile(verb, name, monkeypatch):
    path = write(LOGS, Path(name))
    if verb == "project":
        assert run("fit", path, *FIT, "-o", "model") is None

    def replace_keeping_the_time():
        status = path.stat()
        write(LOGS[::-1], path)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    once_after(monkeypatch, loading, "open_table", replace_keeping_the_time)
    words = [path if word == "INPUT" else word for word in VERBS[verb]]
    assert f"{name}: was changed, replaced or removed" in run(*words, "-o", "out")
    assert not Path("out").exists()
    if (verb, name) == ("fit", "a.h5ad"):  # nothing of the stopped run reaches the next
        assert run(*words, "-o", "out") is None and run(*words, "-o", "fresh") is None
        assert Path("out/activities.tsv").read_text() == Path("fresh/activities.tsv").read_text()


def test_only_the_values_of_a_store_replaced_and_from_python(monkeypatch):
    path, other = write(LOGS, Path("a.zarr")), write(LOGS[::-1], Path("b.zarr"))
    once_after(
        monkeypatch,
        loading,
        "open_table",
        lambda: shutil.copytree(other / "X", path / "X", dirs_exist_ok=True),
    )
    with pytest.raises(unplait.InputError, match="was changed"):
        unplait.PLIER(SETS, 4, max_iter=5, stream=True).fit(path)


def test_a_text_file_that_changes_while_it_is_converted_leaves_no_copy(monkeypatch):
    path = write(LOGS, Path("a.tsv"))
    once_after(monkeypatch, conversion, "read_plain", lambda: write(LOGS[::-1], path))
    assert "was changed" in run("prepare", path, "--stream", "--work-dir", "work", "-o", "out")
    assert not list(Path("work").iterdir())


@pytest.mark.parametrize("shared", [[], ["--work-dir", "work"]])
def test_a_second_job_in_the_same_place_is_refused_and_the_first_finishes(shared, monkeypatch):
    first, second, said = write(LOGS, Path("a.tsv")), write(LOGS[:20], Path("b.tsv")), []

    def meanwhile():
        said.append(run("fit", second, *FIT, *shared, "-o", "out"))
        said.append(run("fit", second, *FIT[:-2], "--no-report", *shared, "-o", "out"))  # in memory

    once_after(monkeypatch, workspace.Workspace, "save", meanwhile)
    assert run("fit", first, *FIT, *shared, "-o", "out") is None
    assert "another run is working in" in said[0] and said[1] is None
    assert len(pd.read_csv("out/activities.tsv", sep="\t")) == len(LOGS)
    assert not list(Path().glob(".*work"))
