import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from gene_maps import modules, two_conditions
from matplotlib.path import Path as Outline
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from unplait import InputError, gene_map
from unplait.genemap import api
from unplait.genemap.agreement import jensen_shannon, map_divergence

EXPRESSION, TRUTH = modules()
SHEET = pd.DataFrame({"group": ["control", "case", "case"] * 10, "a/b": [1.5, np.nan] * 15}, EXPRESSION.index)
RIGHT = [(0, -999), (999, -999), (999, 999), (0, 999)]


@pytest.fixture(scope="module")
def mapped():
    return gene_map(EXPRESSION, SHEET)


@pytest.fixture(scope="module")
def paired():
    return gene_map(*two_conditions()[:2], subject="person", condition="visit")


def test_a_polygon_holds_exactly_the_genes_inside(mapped):
    random = np.random.default_rng(0)
    for _ in range(10):
        angles = np.sort(random.uniform(0, 2 * np.pi, 9))
        corners = random.uniform(2, 25, (9, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
        assert list(api.polygon_gate(mapped, corners).genes) == list(
            mapped.genes[Outline(corners).contains_points(mapped.positions)]
        )


def test_polygons_on_one_condition_or_on_all(paired):
    right = (paired.positions[:, 0] > 0).reshape(2, -1)
    on_all, on_one = (
        paired.with_gates([api.polygon_gate(paired, RIGHT, 1, condition=name)]) for name in (None, "After")
    )
    np.testing.assert_array_equal(on_all.labels, right.ravel())
    np.testing.assert_array_equal(on_one.labels, np.tile(right[1], 2))
    pd.testing.assert_frame_equal(api.moves(on_all), api.moves(on_one))


def test_dbscan_takes_the_users_settings(mapped):
    labels = mapped.with_gates(api.dbscan_gates(mapped, 1.0, 8)).labels
    theirs = DBSCAN(1.0, min_samples=8).fit_predict(mapped.positions)
    assert adjusted_rand_score(labels, theirs) == 1 and np.array_equal(labels == 0, theirs < 0)
    assert api.dbscan_gates(mapped) and not api.dbscan_gates(mapped, 1e-6)


def test_gates_keep_their_genes_on_another_map(mapped, tmp_path):
    drawn = mapped.with_gates([api.polygon_gate(mapped, RIGHT, 7, "=right <b>", "#112233")])
    api.write_gates(drawn, tmp_path / "gates.json")
    assert api.read_gates(tmp_path / "gates.json", mapped) == drawn.gates
    other = gene_map(EXPRESSION, seed=1, min_cv=1.0, gates=tmp_path / "gates.json")
    assert other.gates == (replace(drawn.gates[0], polygon=None),)
    assert set(other.genes[other.labels == 7]) == set(drawn.gates[0].genes) & set(other.genes)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "[1, 2", "cannot be read as a file of gates"),
        ("a.json", "{}", "not a file of unplait's gates"),
        ("a.json", json.dumps({"format": "unplait gates", "format_version": 2}), "newer than"),
        (
            "a.json",
            json.dumps(
                {"format": "unplait gates", "format_version": 1, "gates": [{"number": 1, "colour": "url(x)"}]}
            ),
            "colour",
        ),
        ("a.csv", "gate,x,y\nA,0,0\nA,1,1\n", "2 corners"),
        ("a.csv", "gate,x,y\nA,0,0\nA,1,\nA,1,0\n", "no number for x or y of A"),
        ("a.csv", "gate,x,y\nA,900,900\nA,901,901\nA,901,900\n", "no gene lies inside"),
        ("a.gmt", "A\tna\tTP53\tMYC\n", "only 0 of its 2 genes"),
    ],
)
def test_bad_gates(mapped, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        api.read_gates(tmp_path / name, mapped)


def test_a_saved_map_reopens_as_it_was(mapped, paired, tmp_path):
    for result in (mapped, paired):
        api.save_map(result, tmp_path / "map.h5ad")
        opened = api.open_map(tmp_path)
        assert opened.gates == result.gates and opened.settings == result.settings
        assert api.automatic_gates(opened) == result.gates
        pd.testing.assert_frame_equal(opened.table(), result.table())
        pd.testing.assert_frame_equal(opened.sheet, result.sheet.set_axis(result.sheet.index.astype(object)))
    api.write_gates(paired.with_gates(paired.gates[:1]), tmp_path / "gates.json")
    assert api.open_map(tmp_path).gates == paired.gates[:1]
    (tmp_path / "cut.h5ad").write_bytes((tmp_path / "map.h5ad").read_bytes()[:5000])
    with pytest.raises(InputError, match="cannot be read"):
        api.open_map(tmp_path / "cut.h5ad")


def test_a_map_of_format_1_still_opens():
    opened = api.open_map(Path(__file__).parents[1] / "saved" / "map_1.h5ad")
    assert opened.conditions == ["before", "after"] and opened.table().shape == (80, 5)
    assert api.gate_fates(opened)["fate"].tolist() == ["stays", "moves"]


def test_displays(mapped):
    values, cases = EXPRESSION[mapped.genes], SHEET["group"] == "case"
    for options, truth in (
        ({"kind": "expression"}, values.mean()),
        ({"kind": "expression", "sample": "s04"}, values.loc["s04"]),
        ({"kind": "relative", "group": "group=case"}, values[cases].mean() - values.mean()),
        (
            {"kind": "rank", "sample": "s04"},
            (values < values.loc["s04"]).sum() + ((values == values.loc["s04"]).sum() + 1) / 2,
        ),
        ({"kind": "rank", "group": "group=case"}, values.rank()[cases].mean()),
        (
            {"kind": "ratio", "group": "group=case", "versus": "group=control"},
            values[cases].mean() - values[~cases].mean(),
        ),
        ({"kind": "highlight", "genes": ["g3", "g5", "absent"]}, values.columns.isin(["g3", "g5"])),
        ({"kind": "gate"}, mapped.labels),
    ):
        np.testing.assert_allclose(api.display(mapped, **options).values, truth, atol=1e-5)
    density = api.display(mapped, "density").values
    assert density[mapped.labels > 0].mean() > 1.3 * density[mapped.labels == 0].mean()
    means = values[list(mapped.gate(2).genes)].mean(axis=1).groupby(SHEET["group"]).agg(["mean", "sem"])
    np.testing.assert_allclose(
        api.group_means(mapped, 2, "group")[["mean", "se"]], means.loc[["control", "case"]], rtol=1e-4
    )


def test_a_paired_display_shows_each_conditions_own_samples(paired):
    expression, sheet, _ = two_conditions()
    shown = api.display(paired, "expression", condition="after").values.reshape(2, -1)
    assert np.isnan(shown[0]).all()
    np.testing.assert_allclose(
        shown[1], expression.loc[sheet["visit"] == "after", paired.genes].mean(), rtol=1e-5
    )


def test_names_stay_text_in_the_workbook(tmp_path):
    names = {"g397": "MARCH1", "g398": "=1+1", "g399": "2310009E13"}
    result = gene_map(EXPRESSION.rename(columns=names), keep_ids=True)
    api.write_workbook(result, tmp_path / "map.xlsx")
    book = openpyxl.load_workbook(tmp_path / "map.xlsx")
    for sheet, column in (("map", "A"), ("gate genes", "B"), ("log2 values", "A")):
        assert {(name, "s", "@") for name in names.values()} <= {
            (cell.value, cell.data_type, cell.number_format) for cell in book[sheet][column]
        }
    np.testing.assert_allclose([cell.value for cell in book["map"]["B"][1:]], result.positions[:, 0])
    np.testing.assert_allclose(
        [cell.value for cell in book["log2 values"][2][1:]], result.values.iloc[:, 0], rtol=1e-6
    )


def test_divergence_allows_for_rotation_and_reflection(mapped):
    from scipy.spatial.distance import jensenshannon

    first, second = np.random.default_rng(0).dirichlet(np.ones(20), 2)
    assert jensen_shannon(first, second) == pytest.approx(jensenshannon(first, second, base=2) ** 2)
    turned = 3 * mapped.positions @ np.array([[np.cos(1), np.sin(1)], [np.sin(1), -np.cos(1)]]) + 7
    assert map_divergence(mapped.positions, turned) < 1e-4
    assert map_divergence(mapped.positions, np.random.default_rng(0).uniform(size=turned.shape)) > 0.1


def test_real_gates_hold_together_and_an_arbitrary_one_does_not(mapped):
    arbitrary = api.Gate.numbered(9, TRUTH.index[:30])
    result = api.robustness(mapped.with_gates([*mapped.gates, arbitrary]), repeats=1)
    gates, repeats = result.gates.set_index("gate"), result.repeats.set_index("change")
    assert gates.loc[[1, 2, 3], ["together", "jaccard"]].min().min() > 0.85 and gates.loc[9, "together"] < 0.3
    assert repeats.loc["another seed", "divergence"] < repeats.loc["random map", "divergence"]
    assert (
        repeats["genes"].min() == 200
        and repeats["samples"].min() == 15
        and set(repeats["perplexity"]) == {25, 50, 100}
    )


def test_other_clusterings(mapped, tmp_path):
    colours = TRUTH.map(dict(enumerate(["grey", "blue", "brown", "red"])))
    colours.rename_axis("gene").rename("module").to_csv(tmp_path / "wgcna.csv")
    TRUTH.to_csv(tmp_path / "numbers.csv", header=False)
    shuffled = pd.Series(np.random.default_rng(0).permutation(TRUTH), TRUTH.index)
    result = api.compare_clusterings(
        mapped, {"wgcna": tmp_path / "wgcna.csv", "numbers": tmp_path / "numbers.csv", "shuffled": shuffled}
    )
    agreement = result.agreement.set_index("method")
    assert list(agreement.loc[["wgcna", "numbers"], "ari"]) == pytest.approx(
        [adjusted_rand_score(TRUTH[mapped.genes], mapped.labels)] * 2
    )
    assert abs(agreement.loc["shuffled", "ari"]) < 0.05 and agreement.loc["k-means", "ari_gated"] > 0.9
    assert set(result.matches.query("method == 'wgcna'")["cluster"]) == {"blue", "brown", "red"}


@pytest.mark.parametrize("strength", [0, 2])
def test_genes_that_only_differ_between_people_make_no_gates(strength):
    expression, truth = modules(sizes=(60,), noise=600, samples=32, strength=strength)
    people = np.repeat(np.arange(8), 4)
    expression += 0.3 * np.random.default_rng(1).normal(size=(8, len(truth)))[people]
    sheet = pd.DataFrame({"patient": people}, expression.index)
    gated = gene_map(expression, sheet).table().set_index("gene")["gate"] > 0
    assert gated[truth == 0].mean() < 0.05 and (not strength or gated[truth == 1].mean() > 0.9)
    assert (gene_map(expression, sheet, subject="none").labels > 0).mean() > 0.3
