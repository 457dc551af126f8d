"""A published site gives away no sample, annotation or path unless the publisher chose it, and says what it serves."""

import gzip
import itertools
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import planted, run, save
from starlette.testclient import TestClient

import unplait
from unplait.io.results import result_folder
from unplait.web import server as starting
from unplait.web.app import create_app
from unplait.web.publishing import Choices, inventory
from unplait.web.routes import maps, models, results
from unplait.web.site import Site


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """Results in which every sample id, withheld annotation and input file has 'secret' in its name."""
    folder = tmp_path_factory.mktemp("publishing")
    expression, sets, _ = planted(samples=24, genes=300)
    expression = expression.add_prefix("secret", axis=0)
    expression.iloc[3, :60] += 9  # an LV of one sample, whose flag names it
    columns = {
        "arm": ["placebo", "drug"] * 12,
        "rare": ["few"] * 2 + ["many"] * 22,
        "secret_status": np.repeat(["secret yes", "secret no"], 12),
        "study": np.repeat(["secret A", "secret B", "secret C"], 8),
    }
    pd.DataFrame(columns, expression.index.rename("sample")).to_csv(folder / "secret.csv")
    unplait.write_gmt(sets, folder / "secret.gmt")
    study = [save(expression, folder / "secret.tsv"), "--samples", folder / "secret.csv", "--no-report"]
    assert run("fit", *study, "--prior", folder / "secret.gmt", "-k", 4, "-o", folder / "model") is None
    assert (
        run(
            "map",
            *study,
            "--min-cv",
            0,
            "--max-iter",
            300,
            "--sets",
            folder / "secret.gmt",
            "-o",
            folder / "map",
        )
        is None
    )
    assert "secret" in (folder / "model/latent_variables.tsv").read_text()
    return folder


def client(*folders, **choices):
    return TestClient(
        create_app(Site(list(folders), None, Choices(**choices)), None, 0), "http://localhost/api/"
    )


def everything(visitor, folder):
    """The answer of every route that a published site has, asked for each thing that the result holds."""
    name = [path.name for path in folder.iterdir()]
    options = {
        "result": [folder.name],
        "name": name,
        "lv": ["LV1"],
        "number": [1],
    }
    feature = {"feature": "LV1" if folder.name == "model" else "gate1", "gene": "-", "q": ""}
    queries = [
        {"download": True, "by": "arm", "kind": "expression"},
        {"by": "secret_status", "kind": "expression", "sample": "secrets000"},
        {"by": "sample", "kind": "rank", "group": "secret_status=wrong", "study": "secret A"},
    ]
    for route in (route for part in (results, models, maps) for route in part.router.routes):
        keys = re.findall(r"{(\w+)}", route.path)
        drawn = route.path.endswith(("network", "loadings", "legend"))  # they take none of these options
        for values, query in itertools.product(
            itertools.product(*(options[key] for key in keys)), queries[: 1 if drawn else None]
        ):
            path = route.path.format(**dict(zip(keys, values, strict=True)))
            answer = visitor.get(path, params=feature | query)
            content = gzip.decompress(answer.content) if answer.content[:2] == b"\x1f\x8b" else answer.content
            # A refusal may repeat what was asked.
            for asked in query.values() if answer.status_code != 200 else ():
                content = content.replace(str(asked).encode(), b"")
            yield path, answer.status_code, content


@pytest.mark.parametrize("name", ["model", "map"])
def test_no_route_tells_a_sample_an_annotation_or_a_path(name, private):
    served = set()
    for path, status, content in everything(client(private / name), private / name):
        assert status < 500 and not re.search(b"secret|placebo|" + re.escape(bytes(private)), content), path
        served |= {path.split(name, 1)[-1]} if status == 200 else set()
    assert {"model": "/lvs/LV1/genes", "map": "/map/gates/1/genes"}[name] in served
    assert not [
        path for path in served if re.search(r"h5ad|workbook|samples|activities|means|run\.json", path)
    ]


def test_only_the_chosen_tables_and_annotations_are_shown(private):
    visitor = client(
        private / "model", private / "map", files=["model/activities.tsv"], annotations=["arm", "rare"]
    )
    header = visitor.get("results/model/study/samples?feature=LV1&download=true").text.splitlines()[0]
    assert header.split("\t") == ["sample", "LV1", "arm", "rare"]
    assert visitor.get("results/model/study/figure?feature=LV1&by=arm").status_code == 200
    for path in ("study/figure?feature=LV1&by=secret_status", "ranking?feature=LV1", "files/samples.tsv"):
        assert visitor.get(f"results/model/{path}").status_code in (400, 404)
    layout = visitor.get("results/map/map").json()
    assert [each["name"] for each in layout["groupings"]] == ["arm"] and layout["samples"] == []
    asked = {"kind": "expression", "group": "arm=drug"}
    truth = pd.read_csv(private / "secret.tsv", sep="\t", index_col=0).iloc[:, 1::2].mean(axis=1)
    np.testing.assert_allclose(
        visitor.get("results/map/map/display", params=asked).json()["values"],
        truth[layout["genes"]],
        atol=1e-3,
    )
    for path in ("display?kind=expression&group=rare=few", "gates/1/figure?by=arm", "workbook"):
        assert visitor.get(f"results/map/map/{path}").status_code in (400, 404)


def test_a_result_brings_its_own_parts_and_no_other(private, tmp_path):
    with result_folder(tmp_path / "whole", {"program": "unplait", "command": "analyse"}, []) as staging:
        shutil.copytree(private / "model", staging / "latent")
        for name in ("signals.tsv", "new_kind.tsv", "report.html"):
            (staging / name).write_text("a\n1\n")
    shutil.copytree(private / "map", tmp_path / "whole/mine")
    visitor = client(tmp_path / "whole")
    assert [each["name"] for each in visitor.get("site").json()["results"]] == ["whole", "whole/latent"]
    assert [each["name"] for each in visitor.get("results/whole").json()["files"]] == ["signals.tsv"]


def test_what_is_printed_is_what_is_served(private, published):
    choices = {"files": ["samples.tsv"]}
    lines = inventory(Site([private / "map"], None, Choices(**choices)).catalogue.results())
    printed, visitor = (
        dict(line.strip().split(": ", 1) for line in lines[:-1]),
        client(private / "map", **choices),
    )
    for path in (private / "map").iterdir():
        served = visitor.get(f"results/map/files/{path.name}").status_code == 200
        assert served == (path.name in re.split(",? ", printed["files"])), path.name
    assert printed["annotations"] == "arm, rare, secret_status, study" and "map.h5ad" in printed["withheld"]
    said = "".join(itertools.takewhile(lambda line: "Ctrl-C" not in line, published.process.stdout))
    assert "model: unplait fit" in said and "loadings.tsv.gz" in said


def test_mistakes_are_refused_before_anything_listens(private, monkeypatch):
    monkeypatch.setattr(starting, "_listen", lambda *_: pytest.fail("it must refuse before it listens"))
    assert re.search("only the results named.*map.*model", run("explore", private, "--publish"))
    for words, message in (
        (["--share", "activity.tsv"], "They have: activities.tsv"),
        (["--share", "run.json"], "never published"),
        (["--annotation", "Arms"], "They have: arm"),
    ):
        assert message in run("explore", private / "model", "--publish", *words)
    assert "are for --publish" in run("explore", private, "--annotation", "arm")
