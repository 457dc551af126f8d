import json
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from gene_maps import modules, two_conditions
from helpers import documented, follow, run, save, tsv
from PIL import Image

import unplait


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """Where the manual's examples have run, and the names that they set."""
    folder = tmp_path_factory.mktemp("maps")
    (expression, truth), (visits, sheet, _) = modules(noise=100, samples=20, symbols=True), two_conditions()
    level = expression.loc[:, truth == 1].mean(axis=1)
    with chdir(folder):
        save(expression, "study.tsv")
        save(modules(noise=100, seed=1, symbols=True)[0], "other.tsv")
        save(visits, "visits.tsv")
        sheet.to_csv("visits_sheet.tsv", sep="\t")
        (level > level.median()).map({True: "case", False: "control"}).rename("group").rename_axis(
            "sample"
        ).to_csv("sheet.tsv", sep="\t")
        truth.rename_axis("gene").rename("module").to_csv("modules.csv")
        (folder / "polygons.csv").write_text(documented("map.md", "csv")[0])
        reported = ("mapped", "paired", "checked", "compared", "movie")
        names = follow("map.md", lambda words: words if words[-1] in reported else [*words, "--no-report"])
    return folder, names


@pytest.fixture(scope="module")
def folder(manual):
    return manual[0]


def test_the_files_agree_with_each_other_and_with_python(manual, monkeypatch):
    folder, names = manual
    monkeypatch.chdir(folder)
    table = tsv("mapped/map.tsv", index_col=None)
    pd.testing.assert_frame_equal(table, names["table"], check_dtype=False)
    sets = {f"gate{gate}": list(rows["gene"]) for gate, rows in table[table["gate"] > 0].groupby("gate")}
    assert unplait.read_gene_sets("mapped/gates.gmt") == sets and len(sets) == 3
    expression = unplait.read_expression("study.tsv")
    np.testing.assert_allclose(
        tsv("mapped/gate_means.tsv")["gate2"], expression[sets["gate2"]].mean(axis=1), rtol=1e-6
    )
    assert tsv("compared/comparison.tsv")["fdr"].min() < 1e-3 and len(tsv("compared/normality.tsv")) == 3
    assert "top_genes" in tsv("compared/comparison.tsv")
    assert list(tsv("scored/scores.tsv")) == list(sets)
    assert set(tsv("inside_gate1/map.tsv").index) == set(sets["gate1"])


def test_polygons_and_a_rerun(folder):
    drawn, rerun = tsv(folder / "by_hand/map.tsv"), tsv(folder / "rerun/map.tsv")
    assert (drawn["gate"] == (drawn["x"] > 0)).all() and drawn["x"].equals(
        tsv(folder / "mapped/map.tsv")["x"]
    )
    assert rerun["gate"].equals(drawn["gate"]) and not np.allclose(rerun["x"], drawn["x"])
    assert list(tsv(folder / "rerun/gate_means.tsv")) == ["right"] and (folder / "by_hand/map.xlsx").exists()


def test_saved_starting_positions_repeat_a_map(folder, tmp_path):
    assert (
        run(
            "map",
            folder / "study.tsv",
            "--start",
            folder / "mapped",
            "--seed",
            5,
            "--no-report",
            "-o",
            tmp_path / "out",
        )
        is None
    )
    pd.testing.assert_frame_equal(
        *(tsv(each / "map.tsv")[["x", "y"]] for each in (tmp_path / "out", folder / "mapped"))
    )


def test_paired_files_and_movies(folder):
    assert list(tsv(folder / "paired/map.tsv", index_col=None)) == ["gene", "x", "y", "gate", "condition"]
    assert sorted(tsv(folder / "paired/fates.tsv")["fate"]) == ["moves", "splits", "stays"]
    with (
        Image.open(folder / "paired/movement.gif") as moving,
        Image.open(folder / "movie/movie.gif") as ranks,
    ):
        assert moving.n_frames > 5 and ranks.n_frames == 20
    assert tsv(folder / "checked/agreement.tsv").loc["modules.csv", "ari"] > 0.9


@pytest.mark.parametrize(
    "options",
    [
        "--show plain",
        "--show highlight --genes g1,g130",
        "--show heat-map --by visit",
        "--show flow",
        "--condition after",
    ],
)
def test_other_displays(folder, tmp_path, options):
    assert (
        run(
            "display",
            folder / "paired",
            *options.split(),
            "--format",
            "svg",
            "--no-report",
            "-o",
            tmp_path / "out",
        )
        is None
    )
    assert (tmp_path / "out/figure.svg").stat().st_size > 5000 and len(tsv(tmp_path / "out/display.tsv"))


def test_a_map_with_no_gates_and_names_that_are_markup(tmp_path):
    noise = save(modules((), 60)[0].rename(columns={"g1": "<script>x</script>"}), tmp_path / "noise.tsv")
    assert run("map", noise, "-o", tmp_path / "none") is None
    assert (tsv(tmp_path / "none/map.tsv")["gate"] == 0).all() and "There are no gates" in (
        tmp_path / "none/report.html"
    ).read_text()
    (tmp_path / "own.gmt").write_text("=<i>$a$\tna\t<script>x</script>\tg2\n")
    assert run("gate", tmp_path / "none", "--gates", tmp_path / "own.gmt", "-o", tmp_path / "own") is None
    page = (tmp_path / "own/report.html").read_text()
    assert "<script>x" not in page and "<i>$" not in page and "&lt;script&gt;x" in page
    assert json.loads((tmp_path / "own/gates.json").read_text())["gates"][0]["name"] == "=<i>$a$"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (
            "map study.tsv --perplexity 200",
            "study.tsv: a perplexity of 200 needs at least 601 genes, and 280",
        ),
        ("map study.tsv --gates absent.json", "absent.json: "),
        ("map study.tsv --gate 1", "Give that map's folder"),
        ("map mapped --gate 9", "has no gate '9'. Its gates are: gate1"),
        ("map mapped --min-cv 2", "give the expression file"),
        ("gate study.tsv", "is not an unplait map"),
        ("gate mapped --gate-on before", "not paired"),
        ("display mapped --show ratio", "needs two groups"),
        ("display mapped --show rank --sample nobody", "no sample 'nobody'"),
        ("display mapped --show highlight --genes NOSUCH", "only 0 of"),
        ("robustness mapped --perplexity 500", "Use --perplexity 93 or less"),
    ],
)
def test_mistakes(folder, monkeypatch, command, message):
    monkeypatch.chdir(folder)
    assert message in run(*command.split(), "-o", "never") and not (folder / "never").exists()


def test_a_map_is_not_replaced_by_its_own_gate(folder):
    assert "is an input" in run("map", folder / "mapped", "--gate", 1, "-o", folder / "mapped")
