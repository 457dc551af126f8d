"""Jobs are the command line: the same numbers, the same messages, and nothing lost when the server dies."""

import shlex
import shutil
import threading
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from helpers import documented, run, tsv
from serving import Server

import unplait
from unplait.cli import app
from unplait.web import maps
from unplait.web.analyses import ANALYSES, find_analysis
from unplait.web.datasets import Corrections
from unplait.web.forms import Form
from unplait.web.site import Site

TRIANGLE = [[-100, -100], [100, -100], [0, 0]]


def test_a_job_gives_the_command_lines_numbers_and_shows_its_command(server, inputs, tmp_path):
    key = server.add_study("same", inputs / "study.tsv", inputs / "samples.csv")["id"]
    server.client.put(
        f"data/{key}/files?name=sets.gmt&role=gene_sets", content=(inputs / "sets.gmt").read_bytes()
    )
    server.call("PATCH", f"data/{key}", {"species": "human", "scale": "log"})
    job = server.finish(server.start("fit", source=f"data:{key}", k=4, seed=3, sets=["file:same/sets.gmt"]))
    assert job["state"] == "done", job
    assert server.get(f"results/{job['result']}")["command_line"] == job["command_line"]
    assert {"--stability", "--species", "--scale"} <= set(shlex.split(job["command_line"]))
    assert (
        run(
            "fit",
            inputs / "study.tsv",
            "--samples",
            inputs / "samples.csv",
            "-k",
            4,
            "--seed",
            3,
            "--prior",
            inputs / "sets.gmt",
            "--stability",
            "--no-report",
            "-o",
            tmp_path,
        )
        is None
    )
    for name in ("activities.tsv", "latent_variables.tsv"):
        assert (
            server.client.get(f"results/{job['result']}/files/{name}").content
            == (tmp_path / name).read_bytes()
        )
    shown = server.get(f"results/{job['result']}/tables/activities.tsv", limit=100)["rows"]
    assert [row[1:] for row in shown] == tsv(tmp_path / "activities.tsv").to_numpy().tolist()


def test_the_studies_of_an_lv_are_ranked_as_the_command_line_ranks_them(server, written):
    truth = unplait.rank_studies(written / "model", None, features=["LV2"])
    found = server.get("results/model/ranking", feature="LV2")
    shown = pd.DataFrame(found["rows"], columns=[column["name"] for column in found["columns"]])
    columns = ["study", "score", "low", "high", "annotation"]
    pd.testing.assert_frame_equal(shown[columns], truth[columns], check_dtype=False)


def test_a_cancelled_job_stops_and_writes_nothing(server, inputs):
    key = server.add_study("cancelled", inputs / "study.tsv")["id"]
    job = server.start("fit", source=f"data:{key}")
    (child,) = psutil.Process(server.process.pid).children()
    server.call("POST", f"jobs/{job}/cancel")
    assert server.finish(job)["state"] == "cancelled"
    assert not psutil.wait_procs([child], 5)[1]
    assert not list((server.folder / "results").glob("cancelled*"))
    server.call("DELETE", f"jobs/{job}")


def test_killing_the_server_loses_no_saved_gate_and_no_result(written, inputs, tmp_path):
    shutil.copytree(written / "map", tmp_path / "map")
    confirmed, enough = [], threading.Event()

    def edit(server):
        state = server.get("results/map/map/gates") | {"list": []}
        with suppress(httpx.TransportError):
            while True:
                state = server.call(
                    "PUT",
                    "results/map/map/gates",
                    {"revision": state["revision"], "gates": [*state["list"], {"polygon": TRIANGLE}]},
                )
                confirmed[:] = state["list"]
                if len(confirmed) == 5:
                    enough.set()

    with Server(tmp_path, cwd=tmp_path) as first:
        key = first.add_study("study", inputs / "study.tsv", inputs / "samples.csv")["id"]
        editing = threading.Thread(target=edit, args=(first,))
        editing.start()
        assert enough.wait(90)
        job = first.start("compare", source=f"data:{key}")
        assert first.get(f"jobs/{job}")["state"] == "running"
        first.kill()
        editing.join()
    with Server(tmp_path, cwd=tmp_path) as second:
        assert second.get("results/map/map/gates")["list"][: len(confirmed)] == confirmed
        finished = second.finish(job)
        assert second.get(f"results/{finished['result']}/tables/comparison.tsv")["total"] == 600
        assert second.get(f"data/{key}")["understood"]["samples"] == 48


@pytest.fixture(scope="module")
def site(written, inputs, tmp_path_factory):
    folder = shutil.copytree(written, tmp_path_factory.mktemp("forms") / "served")
    site = Site([folder], folder)
    site.datasets.create("study")
    for name, role in (("study.tsv", "expression"), ("samples.csv", "sheet"), ("sets.gmt", "gene_sets")):
        shutil.copy(inputs / name, site.datasets.place_for("study", name))
        site.datasets.add("study", name, role)
    return site


def submit(site, analysis, name, **answers):
    """Run the command that a form makes, here and not in a child, which would take longer to start than to run."""
    out = site.jobs.results / name
    assert (
        run(*find_analysis(analysis).ask(Form(site, answers, final=True)), "--no-report", "-o", out) is None
    )
    return out


def test_every_form_makes_a_command_that_runs_and_results_feed_the_next(site):
    study, markers = {"source": "data:study"}, {"cells": "markers:study/sets.gmt"}
    steps = [
        ("prepare", study),
        ("project", {"source": "result:prepare", "model": "result:model", "reference_column": "group"}),
        ("compare", {"source": "result:project", "by": "day", "subject": "who", "adjusted": ["months"]}),
        ("deconvolve", study | markers),
        ("enrich", {"source": "result:map"}),
        ("survival-fit", {"source": "result:model"}),
        ("survival-predict", study),
        ("classify-train", {"features": "expression"}),
        ("classify-predict", study),
        ("analyse", study | markers),
        ("map", study | {"condition": "day", "subject": "who", "min_cv": 1.5}),
    ]
    for analysis, answers in steps:
        submit(site, analysis, analysis.replace("map", "new"), **answers)
    assert {analysis.key for analysis in ANALYSES if analysis.listed} - dict(steps).keys() == {"fit"}
    assert "day 7 - day 0" in set(tsv(site.jobs.results / "compare/comparison.tsv")["contrast"])
    assert {"analyse~latent", "analyse~map"} <= {result.id for result in site.catalogue.results()}


def test_the_chosen_control_is_the_reference_of_later_results(site):
    site.datasets.correct("study", Corrections(group="day", control="day 7"))
    words = find_analysis("compare").ask(
        Form(site, {"source": "result:model", "sheet": "data:study"}, final=True)
    )
    site.datasets.correct("study", Corrections(group="group"))
    assert words[-4:] == ["--design", "~ day", "--reference", "day=day 7"]


def test_drawn_gates_feed_later_analyses_and_keep_their_genes_in_a_new_map(site):
    result = site.catalogue.get("map")
    drawn = maps.save_gates(result, maps.current(result)[1], [{"polygon": TRIANGLE, "name": "mine"}])["list"][
        0
    ]
    source = {"source": "result:map"}
    assert list(tsv(submit(site, "compare", "by-gate", **source) / "comparison.tsv").index) == ["mine"]
    assert list(tsv(submit(site, "enrich", "of-gate", **source) / "lists.tsv").index) == ["mine"]
    assert list(tsv(submit(site, "gate", "kept", **source) / "gate_means.tsv").columns) == ["mine"]
    assert set(tsv(submit(site, "zoom", "alone", **source) / "map.tsv").index) == set(drawn["genes"])
    form = Form(site, source | {"min_cv": 0.8, "seed": 5}, final=False)
    find_analysis("remap").ask(form)
    again = submit(site, "remap", "again", **form.answers)
    assert (
        form.hint.startswith(f"{len(tsv(again / 'map.tsv'))} genes will be mapped")
        and "600 genes" not in form.hint
    )
    assert unplait.read_gene_sets(again / "gates.gmt") == {"mine": list(drawn["genes"])}


def test_a_study_saved_in_format_1_keeps_its_corrections(inputs, tmp_path):
    folder = shutil.copytree(inputs, tmp_path / "uploads" / "old")
    shutil.copy(Path(__file__).parents[1] / "saved/app_study_1.json", folder / ".dataset.json")
    words = find_analysis("compare").ask(Form(Site([], tmp_path), {}, final=True))
    assert words[-6:] == ["--scale", "log", "--design", "~ day", "--reference", "day=day 7"]


def test_the_documented_commands_are_understood():
    lines = [line for block in documented("app.md", "console") for line in block.splitlines()]
    assert len(lines) == 3
    for line in lines:
        assert app.parse_args(shlex.split(line, comments=True)[2:])[0].__name__ == "explore"


def test_new_filters_use_a_maps_expression_only_if_that_is_served(written, inputs, tmp_path):
    answers = {"source": "result:map", "min_cv": 0.8}
    with pytest.raises(unplait.InputError, match="need its expression table"):
        find_analysis("remap").ask(Form(Site([written], tmp_path), answers, final=True))
    words = find_analysis("remap").ask(Form(Site([written, inputs], tmp_path), answers, final=True))
    assert words[:2] == ["map", str(inputs / "study.tsv")]
