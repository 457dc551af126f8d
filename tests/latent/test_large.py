"""Streamed, merged, resumed and on a cluster, a fit gives the model that it gives in memory."""

import gzip
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from unittest import mock

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from helpers import gene_set_files, planted, relative_error, run, save, shared, tsv
from scipy import sparse

import unplait
from unplait import PLIER, InputError
from unplait.core import blocks
from unplait.io import conversion, lazy, workspace
from unplait.io.resources import Resources
from unplait.latent import gram
from unplait.latent.algebra import ridge_inverse, symmetric_product
from unplait.latent.summary import Summary
from unplait.prepare import loading

LOGS, SETS, TRUTH = planted(samples=300)
STUDY = pd.Series(np.repeat(list("abcdef"), [20, 130, 30, 40, 70, 10]), LOGS.index, name="study")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "_FEWEST_ROWS", 64)
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 1)
    monkeypatch.setattr(conversion, "TEXT_BYTES_AT_ONCE", 50_000)
    monkeypatch.setattr(lazy, "_VALUES_A_READ", 1)


def plier(**options):
    return PLIER(SETS, 4, **({"max_iter": 40} | options))


def write_anndata(frame, path, layout=np.asarray):
    data = anndata.AnnData(
        layout(frame.to_numpy()),
        pd.DataFrame({"study": STUDY}).reindex(frame.index),
        pd.DataFrame(index=frame.columns),
    )
    with (
        anndata.settings.override(allow_write_nullable_strings=True),
        warnings.catch_warnings(action="ignore"),
    ):
        (data.write_zarr if path.suffix == ".zarr" else data.write_h5ad)(path)
    return path


def write_archs4(frame, path):
    with h5py.File(path, "w") as file:
        file.create_dataset(
            "data/expression", data=frame.T.to_numpy(np.uint32), chunks=(600, 1), compression="gzip"
        )
        file["meta/genes/symbol"] = list(frame.columns)
        file["meta/samples/geo_accession"], file["meta/samples/series_id"] = list(frame.index), list(STUDY)
        file["meta/samples/singlecellprobability"] = np.arange(300) % 100 / 190
    return path


def write_gct(frame, path):
    path.write_text(
        "#1.2\n600\t300\n"
        + frame.T.assign(Description="x")[["Description", *frame.index]].to_csv(sep="\t", index_label="Name")
    )
    return path


WRITERS = {
    "a.h5ad": write_anndata,
    "csr.h5ad": lambda frame, path: write_anndata(frame, path, sparse.csr_matrix),
    "csc.h5ad": lambda frame, path: write_anndata(frame, path, sparse.csc_matrix),
    "a.zarr": write_anndata,
    "csr.zarr": lambda frame, path: write_anndata(frame, path, sparse.csr_matrix),
    "archs4.h5": write_archs4,
    "a.tsv.gz": save,
    "commas.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",") or path,
    "a.gct": write_gct,
    "many.tsv": lambda frame, path: [save(part, path.with_stem(name)) for name, part in frame.groupby(STUDY)],
}


@pytest.mark.parametrize("name", WRITERS)
def test_layouts(name, tmp_path):
    frame = (2**LOGS).round() if name in ("archs4.h5", "csr.h5ad", "many.tsv") else LOGS
    source = WRITERS[name](frame, tmp_path / name)
    for batch in (None, STUDY):
        assert (
            relative_error(
                plier(stream=True).fit_transform(source, batch=batch),
                plier().fit_transform(frame, batch=batch),
            )
            < 1e-4
        )


def test_interleaved_batches_gaps_and_constant_genes(tmp_path, monkeypatch):
    frame = LOGS.sample(frac=1, random_state=0)
    frame.iloc[:, 0], frame.iloc[:100, 1], frame.iloc[5, 2], frame.iloc[203, 3] = 7.0, np.nan, np.inf, np.nan
    path = write_anndata(frame, tmp_path / "a.h5ad")
    monkeypatch.setattr(lazy, "_PROBE_VALUES", 1)
    for batch in (None, STUDY):
        assert (
            relative_error(
                plier(stream=True).fit_transform(path, batch=batch), plier().fit_transform(frame, batch=batch)
            )
            < 1e-4
        )
    frame = LOGS.copy()
    frame.iloc[5, 2] = np.nan  # a gap that the probe does not see
    assert 5 not in lazy.probe_rows(lazy.Rows.of(lazy.Stored(path, "X", frame.shape, "")))
    assert (
        relative_error(
            plier(stream=True).fit(write_anndata(frame, path)).loadings_, plier().fit(frame).loadings_
        )
        < 2e-5
    )


def test_large_mean_and_small_variance(tmp_path, monkeypatch):
    monkeypatch.setattr(lazy, "_PROBE_VALUES", 1)
    path = write_anndata(1e6 + LOGS / 100, tmp_path / "a.h5ad")
    assert (
        relative_error(plier(stream=True, scale="log").fit_transform(path), plier().fit_transform(LOGS))
        < 1e-4
    )


@pytest.mark.parametrize(("rule", "k"), [("elbow", None), ("permutation", 4)])
def test_choice_of_k(rule, k, tmp_path):
    chosen = [
        PLIER(SETS, k_rule=rule, max_iter=1, stream=stream)
        .fit(write_anndata(LOGS, tmp_path / "a.h5ad"))
        .n_components_
        for stream in (True, False)
    ]
    assert chosen[0] == chosen[1] == (k or chosen[1])


def test_iterative_start_and_large_algebra(monkeypatch):
    exact = plier().fit(LOGS).loadings_
    monkeypatch.setattr(gram, "_EXACT_UP_TO", 10)
    assert 0 < relative_error(plier().fit(LOGS).loadings_, exact) < 1e-4
    tall = np.random.default_rng(0).normal(size=(900, 601))
    np.testing.assert_allclose(symmetric_product(tall, tall), tall.T @ tall, atol=1e-9)
    np.testing.assert_allclose(
        ridge_inverse(tall.T @ tall, 2.0), np.linalg.inv(tall.T @ tall + 2 * np.eye(601)), atol=1e-12
    )


def test_projection_and_preparation_in_blocks(tmp_path, monkeypatch):
    counts = (2**LOGS).round()
    path, model = write_archs4(counts, tmp_path / "a.h5"), plier().fit(LOGS)
    sheet = pd.DataFrame({"group": ["control", "case"] * 150}, LOGS.index)
    choices = ({}, {"reference": "group=control"}, {"reference": "group=control", "batch": "study"})
    expected = [unplait.project(model, path, sheet, **options).activities for options in choices]
    prepared = unplait.prepare_expression(
        path, drop_single_cell=True, to="tpm", quantile=True, within_study="z", genes_of=SETS
    )
    monkeypatch.setattr(loading, "STREAM_ABOVE_VALUES", 10)
    for options, activities in zip(choices, expected, strict=True):
        assert relative_error(unplait.project(model, path, sheet, **options).activities, activities) < 1e-5
    unplait.write_gmt(SETS, tmp_path / "sets.gmt")
    assert (
        run(
            "prepare",
            path,
            "--genes-of",
            tmp_path / "sets.gmt",
            "-o",
            tmp_path / "out",
            *["--drop-single-cell", "--to", "tpm", "--quantile", "--within-study", "z"],
        )
        is None
    )
    written = anndata.read_h5ad(tmp_path / "out/expression.h5ad")
    assert len(written) == 288 and "study" in written.obs and relative_error(written.to_df(), prepared) < 1e-4
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.h5", "out", "sets.gmt"]


@pytest.mark.parametrize("batched", [False, True])
def test_summaries_merge_and_extend(batched, tmp_path):
    batch = STUDY if batched else None
    shifted = LOGS + np.outer(STUDY < "c", np.linspace(0, 1, 600))
    parts = [shifted.iloc[:150], shifted.iloc[150:220, :-9], shifted.iloc[220:, ::-1]]
    whole = plier().fit(shifted.iloc[:, :-9], batch=batch)
    summaries = [unplait.summarise(part, batch=batch) for part in parts]
    summaries[0].save(tmp_path / "first.h5ad")
    np.testing.assert_array_equal(Summary.load(tmp_path / "first.h5ad").scatter, summaries[0].scatter)
    extended = unplait.summarise([tmp_path / "first.h5ad", parts[1], parts[2]], batch=batch)
    for source in (summaries, summaries[::-1], extended, extended):
        merged = plier().fit(source)
        assert (
            relative_error(merged.transform(shifted, batch=batch), whole.transform(shifted, batch=batch))
            < 1e-4
        )


def test_summaries_that_cannot_merge():
    first, counts = unplait.summarise(LOGS[:150]), (2**LOGS).round()
    cases = {
        "would count twice: s149": [first, unplait.summarise(LOGS[149:])],
        "different ids would count twice: s000 = copy": [
            first,
            unplait.summarise(LOGS.iloc[[0, 200, 201], ::-1].rename(index={"s000": "copy"})),
        ],
        "differ in their standardisation": [first, unplait.summarise(LOGS[150:], batch=STUDY)],
        "differ in their input": [first, unplait.summarise(counts[150:])],
        "differ in their normalisation": [unplait.summarise(counts[:150]), unplait.summarise(counts[150:])],
        "a batch is in more than one summary.*: b": [
            unplait.summarise(part, batch=STUDY) for part in (LOGS[:100], LOGS[100:])
        ],
    }
    for message, summaries in cases.items():
        with pytest.raises(InputError, match=message):
            unplait.summarise(summaries)
    assert len(unplait.summarise([unplait.summarise(counts[:150]), counts[150:]]).samples) == 300


@pytest.fixture
def cluster():
    from distributed import LocalCluster

    # Dask sets the BLAS threads in our own environment, which later tests would inherit.
    with (
        mock.patch.dict(os.environ),
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
        ) as started,
    ):
        yield started


def test_compendium_agrees_four_ways(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "TEXT_BYTES_AT_ONCE", 1 << 23)
    path, study = (
        shared("data/compendium/expression.tsv.gz"),
        tsv(shared("data/compendium/samples.tsv"))["study"],
    )
    data, prior = unplait.read_expression(path), gene_set_files()
    first = study.isin(study.unique()[::2])
    summaries = [unplait.summarise(part, batch=study, prior=prior) for part in (data[first], data[~first])]
    expected = PLIER(prior, 40, max_iter=60).fit(data, batch=study).loadings_
    for source, options in (
        (path, {"stream": True}),
        (summaries, {}),
        (path, {"scheduler": cluster.scheduler_address}),
    ):
        ours = PLIER(prior, 40, max_iter=60, work_dir=tmp_path, **options).fit(
            source, batch=study if source is path else None
        )
        print(options, error := relative_error(ours.loadings_, expected))
        assert error < 1e-3
    assert len(list(tmp_path.iterdir())) == 1  # converted once


def test_killing_a_worker(cluster, tmp_path, monkeypatch):
    from distributed import Client

    monkeypatch.setattr(blocks, "_FEWEST_ROWS", 8)
    path = write_anndata(LOGS, tmp_path / "a.h5ad")
    calm = plier(scheduler=cluster.scheduler_address).fit_transform(path)
    with Client(cluster, set_as_default=False) as client:
        pids = list(client.run(os.getpid).values())
    killed = []

    def kill_once_busy():
        deadline = time.monotonic() + 60
        while not killed and time.monotonic() < deadline:
            if any(
                task.state == "memory" and "delayed" not in str(task.key)
                for task in list(cluster.scheduler.tasks.values())
            ):
                killed.append(os.kill(pids[0], signal.SIGKILL))
            time.sleep(0.001)

    while cluster.scheduler.tasks:
        time.sleep(0.01)
    killer = threading.Thread(target=kill_once_busy)
    killer.start()
    shaken = plier(scheduler=cluster.scheduler_address).fit_transform(path)
    assert killed
    killer.join()
    pd.testing.assert_frame_equal(shaken, calm, check_exact=True)
    assert relative_error(calm, plier().fit_transform(LOGS)) < 1e-4


# Runs the command line with small blocks and a checkpoint at every step, and is killed after the second of one stage.
DYING = """
import os, sys
from unplait.cli import main
from unplait.io import workspace
from unplait.core import blocks
blocks._FEWEST_ROWS, blocks.BLOCK_VALUES, workspace.CHECKPOINT_SECONDS = 64, 1, 0
save, left = workspace.Workspace.save, [25 if sys.argv[1] == "solver" else 2]
def dying(self, stage, *arguments, **options):
    save(self, stage, *arguments, **options)
    left[0] -= stage == sys.argv[1]
    if not left[0]:
        os.kill(os.getpid(), 9)
workspace.Workspace.save = dying
main(sys.argv[2:])
"""


@pytest.mark.parametrize("stage", ["first pass", "solver", "second pass"])
def test_a_killed_fit_resumes(stage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_anndata(LOGS, tmp_path / "a.h5ad")
    unplait.write_gmt(SETS, "sets.gmt")
    command = ["fit", "a.h5ad", "--prior", "sets.gmt", "-k", "6", "--stream", "--no-report", "-o"]
    assert (
        subprocess.run([sys.executable, "-c", DYING, stage, *command, "out"], capture_output=True).returncode
        == -9
    )
    assert not (tmp_path / "out").exists()
    resumed, resume = [], workspace.Workspace.resume
    monkeypatch.setattr(
        workspace.Workspace,
        "resume",
        lambda self, name, key: (saved := resume(self, name, key), saved and resumed.append(name))[0],
    )
    assert run(*command, "out") is None and resumed[-1] == stage
    assert run(*command, "whole") is None
    for name in ("activities.tsv", "associations.tsv"):
        assert (tmp_path / "out" / name).read_text() == (tmp_path / "whole" / name).read_text()
    assert not list(tmp_path.glob(".*work"))


@pytest.mark.parametrize("change", ["input", "option"])
def test_a_checkpoint_of_something_else_is_not_used(change, tmp_path, monkeypatch, caplog):
    path = write_anndata(LOGS, tmp_path / "a.h5ad")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("unplait.latent.validation.pooled_associations", lambda *_: 1 / 0)
        plier(stream=True, work_dir=tmp_path / "work").fit(path)
    frame, options = (LOGS**1.1, {}) if change == "input" else (LOGS, {"random_state": 3})
    if change == "input":
        write_anndata(frame, path)
    ours = plier(stream=True, work_dir=tmp_path / "work", **options).fit(path)
    assert relative_error(ours.loadings_, plier(**options).fit(frame).loadings_) < 1e-4
    assert "Started the solver afresh" in caplog.text and ("Resumed the first pass" in caplog.text) == (
        change == "option"
    )


def test_a_truncated_file_is_named_and_finished_work_is_kept(tmp_path):
    paths = [save(part, tmp_path / f"{name}.tsv.gz") for name, part in LOGS.groupby(STUDY)]
    whole = paths[4].read_bytes()
    paths[4].write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match=r"e\.tsv\.gz: cannot be read"):
        plier(stream=True, work_dir=tmp_path / "work").fit(paths)
    kept = {path: path.stat().st_mtime_ns for path in (tmp_path / "work").iterdir()}
    paths[4].write_bytes(whole)
    plier(stream=True, work_dir=tmp_path / "work").fit(paths)
    assert len(kept) == 4 and all(path.stat().st_mtime_ns == when for path, when in kept.items())
    text = gzip.decompress(paths[1].read_bytes()).decode().split("\n")
    text[500] = text[500].rsplit("\t", 1)[0] + "\tlow"
    (tmp_path / "late.tsv").write_text("\n".join(text))
    with pytest.raises(InputError, match=r"late\.tsv: line 501 .* holds 'low'"):
        plier(stream=True).fit(tmp_path / "late.tsv")


def test_a_job_that_cannot_fit_says_so(tmp_path, monkeypatch):
    path = save(LOGS, tmp_path / "a.tsv")
    with monkeypatch.context() as patch, pytest.raises(InputError, match="GB of memory"):
        patch.setattr(workspace, "available_memory", lambda: 1e6)
        plier(stream=True).fit(path)
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 1000}))
    with pytest.raises(InputError, match="GB of disk"):
        plier(stream=True).fit(path)


def test_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unplait.write_gmt(SETS, "sets.gmt")
    write_anndata(LOGS[:150], tmp_path / "a.h5ad")
    write_anndata(LOGS[150:], tmp_path / "b.h5ad")
    for command in (
        "summarise a.h5ad -o first",
        "summarise first b.h5ad -o both",
        "fit both --prior sets.gmt -k 6 -o refitted",
        "fit a.h5ad b.h5ad --prior sets.gmt -k 6 --workers 2 -o direct",
        "project refitted a.h5ad b.h5ad --reference training --stream -o projected",
        "rank projected -o ranked",
    ):
        assert run(*command.split()) is None, command
    assert relative_error(tsv("projected/activities.tsv"), tsv("direct/activities.tsv")) < 1e-3
    assert "planted 0" in (tmp_path / "refitted/report.html").read_text()
    with pytest.raises(InputError, match="not both"):
        Resources(workers=1, scheduler="tcp://127.0.0.1:1")
