"""Once a map's gates are edited or drawn, every verb uses those, given the folder or a file in it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gene_maps import modules, two_conditions
from helpers import run, save, tsv

import unplait
from unplait.genemap import api, building
from unplait.io.gate_means import current_means
from unplait.io.map_folders import current_gates
from unplait.web import maps
from unplait.web.samples import sample_pages
from unplait.web.site import Site

EXPRESSION, TRUTH = modules(noise=60, sizes=(30, 30), samples=24, symbols=True)
MINE = [*TRUTH.index[TRUTH == 1][:12], *TRUTH.index[TRUTH == 2][:8]]
SHEET = pd.DataFrame(
    {"group": ["control", "case"] * 12, "months": np.arange(1, 25), "status": 1},
    EXPRESSION.index.rename("sample"),
)
MAP = [
    "map",
    "study.tsv",
    "--samples",
    "sheet.csv",
    "--min-cv",
    0,
    "--max-iter",
    300,
    "--sets",
    "sets.gmt",
    "--no-report",
]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gates")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        save(EXPRESSION, "study.tsv")
        SHEET.to_csv("sheet.csv")
        unplait.write_gmt({f"module {each}": TRUTH.index[each == TRUTH] for each in (1, 2)}, "sets.gmt")
        assert run(*MAP, "-o", "mapped") is None
    return folder


@pytest.fixture(autouse=True)
def mapped(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "own"))
    return Path("mapped")


def edit(name, gates, folder=Path("mapped")):
    """As a text editor does, or the first release's app."""
    content = json.loads((folder / "gates.json").read_text())
    (folder / name).write_text(json.dumps(content | {"gates": gates}))


def draw(name, genes):
    result = Site([Path("mapped")], Path("work")).catalogue.get("mapped")
    maps.save_gates(result, maps.current(result)[1], [{"name": name, "genes": genes}])
    return result


def done(*words):
    shutil.rmtree("out", ignore_errors=True)
    assert run(*words, "-o", "out", "--no-report") is None
    return Path("out")


@pytest.mark.parametrize("file", ["gates.json", "drawn-gates.json"])
def test_every_way_to_name_the_map(file, mapped):
    edit(file, [{"number": 1, "name": "mine", "genes": MINE, "annotation": "my words"}])
    gene_map = api.open_map(mapped / "map.h5ad")
    assert gene_map.gene_sets() == {"mine": MINE}
    for name in ("", file, "gates.json", "gates.gmt", "gates.tsv", "map.tsv", "map.h5ad"):
        assert unplait.read_gene_sets(mapped / name) == {"mine": MINE}, name
        assert api.read_gates(mapped / name, gene_map) == gene_map.gates, name
    mean = EXPRESSION[MINE].mean(axis=1)
    for name in ("", "gate_means.tsv"):
        table = tsv(done("compare", mapped / name, "--design", "group") / "comparison.tsv")
        assert list(table.index) == ["mine"] and table["name"].item() == "my words"
        assert table["effect"].item() == pytest.approx(mean[1::2].mean() - mean[::2].mean(), abs=1e-5)
    for name in ("", "gates.gmt", "map.h5ad"):
        assert list(tsv(done("enrich", mapped / name, "--sets", "sets.gmt") / "lists.tsv").index) == ["mine"]


def test_the_other_verbs_and_the_app(mapped):
    result = draw("mine", MINE)
    assert list(tsv(done("score", "study.tsv", "--sets", mapped) / "scores.tsv")) == ["mine"]
    assert list(unplait.PLIER(mapped / "gates.gmt", 2, max_iter=5).fit("study.tsv").model_.prior.sets) == [
        "mine"
    ]
    outcome = ["--samples", "sheet.csv", "--time", "months", "--event", "status", "--permutations", 0]
    by_genes = tsv(done("survival", "fit", "study.tsv", "--genes", mapped, *outcome) / "coefficients.tsv")
    assert set(by_genes.index) <= set(MINE) and len(by_genes)
    assert list(tsv(done("survival", "fit", mapped, *outcome) / "coefficients.tsv").index) == ["mine"]
    assert list(sample_pages(result).features) == ["mine"]
    edit("gates.json", [{"number": 1, "name": "typed", "genes": MINE[:5]}])
    assert list(maps.current(result)[0].gene_sets()) == list(sample_pages(result).features) == ["typed"]


def test_the_later_change_wins_and_drawn_gates_are_never_lost(mapped):
    edit("gates.json", [{"number": 1, "name": "typed", "genes": MINE}])
    draw("drawn", MINE[:9])
    assert list(unplait.read_gene_sets(mapped)) == ["drawn"]
    edit("gates.json", [{"number": 1, "name": "typed again", "genes": MINE}])
    assert list(unplait.read_gene_sets(mapped)) == ["typed again"]
    draw("drawn again", MINE[:7])
    assert list(unplait.read_gene_sets(mapped)) == ["drawn again"]
    assert unplait.read_gene_sets(mapped / "drawn-gates-2.json") == {"drawn": MINE[:9]}


def test_a_map_made_again_has_its_own_gates(mapped):
    draw("drawn", MINE)
    assert run(*MAP, "--gates", "sets.gmt", "-o", mapped) is None
    assert (
        list(current_means(mapped).values) == list(unplait.read_gene_sets(mapped)) == ["module 1", "module 2"]
    )


def test_a_file_that_was_itself_edited_is_read_as_it_is(mapped):
    unplait.write_gmt({"typed": MINE}, mapped / "gates.gmt")
    tsv(mapped / "gate_means.tsv")[2:].to_csv(mapped / "gate_means.tsv", sep="\t")
    assert len(current_means(mapped).values) == len(EXPRESSION) - 2
    draw("drawn", MINE[:9])
    assert unplait.read_gene_sets(mapped / "gates.gmt") == {"typed": MINE}
    assert "both changed" in run("compare", mapped, "--design", "group", "-o", "out")


def test_a_folder_that_lost_its_record(mapped):
    (mapped / "run.json").unlink()
    edit("gates.json", [{"number": 1, "name": "mine", "genes": MINE}])
    table = tsv(done("compare", mapped, "--samples", "sheet.csv", "--design", "group") / "comparison.tsv")
    assert list(table.index) == list(unplait.read_gene_sets(mapped)) == ["mine"]


def test_an_annotation_does_not_outlive_its_genes(mapped):
    one, two = json.loads((mapped / "gates.json").read_text())["gates"]
    edit("gates.json", [one | {"genes": one["genes"][1:]}, two | {"genes": list(TRUTH.index[:30])}])
    means = current_means(mapped)
    assert two["annotation"] and list(means.descriptions["name"]) == [one["annotation"], ""]
    np.testing.assert_allclose(means.values, api.open_map(mapped).gate_means(), rtol=1e-6)


def test_a_polygon_alone_decides_on_a_paired_map():
    visits, sheet, _ = two_conditions(subjects=8)
    gene_map = unplait.gene_map(visits, sheet, subject="person", condition="visit", min_cv=0, max_iter=300)
    Path("paired").mkdir()
    api.save_map(gene_map, "paired/map.h5ad")
    api.write_gates(gene_map, "paired/gates.json")
    right = [[0, -1e3], [1e3, -1e3], [1e3, 1e3], [0, 1e3]]
    edit(
        "gates.json",
        [{"number": 1, "polygon": right}, {"number": 2, "polygon": right, "condition": "after"}],
        Path("paired"),
    )
    points, (both, after) = gene_map.table().query("x > 0"), current_gates(Path("paired"))
    assert set(both.genes) == set(points["gene"])
    assert (
        set(after.genes)
        == set(both.by_condition["after"])
        == set(points.query("condition == 'after'")["gene"])
    )
    np.testing.assert_allclose(
        current_means(Path("paired")).values["gate2"], visits[list(after.genes)].mean(axis=1), rtol=1e-6
    )


def test_changed_gates_are_not_averaged_in_a_part_of_the_samples(monkeypatch):
    monkeypatch.setattr(building, "MOST_VALUES_KEPT", 1)
    monkeypatch.setattr(building, "_FEWEST_SAMPLES_KEPT", 16)
    assert run(*MAP, "-o", "large") is None
    first = json.loads(Path("large/gates.json").read_text())["gates"][0]
    edit("gates.json", [first | {"name": "renamed"}], Path("large"))
    assert current_means(Path("large")).values["renamed"].count() == len(EXPRESSION)
    edit("gates.json", [first | {"genes": MINE}], Path("large"))
    assert "only 16 of the 24 samples" in run("compare", "large", "--design", "group", "-o", "out")
