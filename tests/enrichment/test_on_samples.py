"""Gene sets in a comparison are tested on its samples, and a table of tests is its own background."""

import json
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from helpers import run, save, shared, tsv
from scipy import stats

import unplait


@pytest.fixture(scope="module")
def hallmarks(tmp_path_factory):
    sets = unplait.read_gene_sets(shared("data/raw/h.all.v7.5.1.symbols.gmt"))
    path = tmp_path_factory.mktemp("sets") / "hallmarks.gmt"
    unplait.write_gmt({name: sets[name] for name in [*sorted(sets)[::5], "HALLMARK_E2F_TARGETS"]}, path)
    return path


@pytest.fixture(scope="module")
def covid(hallmarks):
    folder = shared("data/studies/covid19")
    counts = unplait.read_expression(folder / "expression.tsv.gz")
    genes = set().union(*unplait.read_gene_sets(hallmarks).values())
    return counts.loc[:, counts.columns.isin(genes)], tsv(folder / "samples.tsv")


@pytest.fixture(scope="module")
def compared(covid, tmp_path_factory):
    """Twelve patients against twelve controls. The expression is gone, and the folder has moved."""
    folder, sheet = tmp_path_factory.mktemp("compared"), covid[1].groupby("group").head(12)
    with chdir(folder):
        sheet.to_csv("sheet.csv")
        study = [save(covid[0].loc[sheet.index], "study.tsv"), "--samples", "sheet.csv"]
        assert run("compare", *study, "--design", "group", "-o", "first", "--no-report") is None
    (folder / "study.tsv").unlink()
    return (folder / "first").rename(folder / "moved"), unplait.compare(covid[0], sheet, "~ group")


def test_controls_split_at_random_give_no_sets(covid, hallmarks):
    controls, found, sets = covid[1].query("group == 'control'"), [], unplait.read_gene_sets(hallmarks)
    for seed in range(6):
        sheet = controls.sample(6 + seed // 3 * 10, random_state=seed).pipe(
            lambda some: some.assign(group=np.resize(["a", "b"], len(some)))
        )
        result = unplait.compare(covid[0], sheet, "~ group")
        found.append(unplait.gsea(result, sets, permutations=20).table["fdr"].min() < 0.05)
    assert sum(found) <= 1


def test_a_folder_gives_what_the_result_gives_and_enrich_agrees(compared, hallmarks, tmp_path):
    folder, result = compared
    for verb, *options in (["gsea", "--permutations", 20], ["enrich"]):
        assert run(verb, folder, "--sets", hallmarks, *options, "-o", tmp_path / verb, "--no-report") is None
    ours = tsv(tmp_path / "gsea/gsea.tsv")
    truth = unplait.gsea(result, hallmarks, permutations=20).table
    np.testing.assert_allclose(ours["p"], truth["p"][ours.index], rtol=1e-2)
    enriched = tsv(tmp_path / "enrich/enrichment.tsv").set_index("gene_set")
    np.testing.assert_allclose(enriched["p"], ours["p"][enriched.index], rtol=1e-2)
    assert ours.query("p < 0.05").loc["HALLMARK_E2F_TARGETS", "nes"] > 0


def test_a_sets_test_is_close_to_a_t_test_of_its_mean_z_score(compared, hallmarks):
    result, sets = compared[1], unplait.read_gene_sets(hallmarks)
    values = result.data.values
    scores, cases = (values - values.mean()) / values.std(), result.data.sheet["group"] != "control"
    ours = unplait.gsea(result, hallmarks, permutations=20).table["p"]
    means = pd.DataFrame({name: scores.filter(sets[name]).mean(axis=1) for name in ours.index})
    assert stats.spearmanr(ours, stats.ttest_ind(means[cases], means[~cases]).pvalue)[0] > 0.95


def test_the_sets_test_keeps_the_comparisons_batch(covid, hallmarks):
    sheet = covid[1].groupby("group").head(8).sort_values("group")
    sheet = sheet.rename(columns={"group": "batch"}).assign(group=np.repeat(list("abab"), [6, 2, 2, 6]))
    ours, truth = (
        unplait.gsea(
            unplait.compare(covid[0], sheet, design), hallmarks, contrast="b - a", permutations=20
        ).table
        for design in ("~ group", "~ group + batch")
    )
    np.testing.assert_allclose(ours["p"], truth["p"], rtol=1e-4)


@pytest.mark.parametrize("verb", ["gsea", "enrich"])
@pytest.mark.parametrize("name", ["", "comparison.tsv"])
def test_an_older_folder_asks_for_the_expression(compared, hallmarks, verb, name, tmp_path):
    (older := tmp_path / "older").mkdir()
    record = json.loads((compared[0] / "run.json").read_text())
    (older / "run.json").write_text(
        json.dumps({key: record[key] for key in record.keys() - {"question", "origin"}})
    )
    (older / "comparison.tsv").write_bytes((compared[0] / "comparison.tsv").read_bytes())
    assert "expression" in run(verb, older / name, "--sets", hallmarks, "-o", tmp_path / "out")


LAYOUTS = {
    "DESeq2": ["log2FoldChange", "stat", "pvalue", "padj"],
    "limma": ["logFC", "t", "P.Value", "adj.P.Val"],
    "edgeR": ["logFC", "F", "PValue", "FDR"],
}


def results(compared, tool="DESeq2"):
    table = compared[1].table.set_index("feature").rename_axis(None)
    return table[["effect", "t", "p", "fdr"]].set_axis(LAYOUTS[tool], axis=1)


@pytest.mark.parametrize(
    ("tool", "name", "options"),
    [
        ("DESeq2", "res.csv", {}),
        ("limma", "res.tsv", {"sep": "\t", "index_label": False}),
        ("edgeR", "res.csv", {"sep": ";", "decimal": ","}),
    ],
)
def test_the_significant_rows_are_the_list_and_the_table_its_background(
    compared, hallmarks, tool, name, options, tmp_path
):
    table = results(compared, tool)
    table.iloc[-100:, -1] = np.nan
    table.to_csv(tmp_path / name, na_rep="NA", **options)
    adjusted = table.iloc[:, -1].dropna()
    ours = unplait.enrich(tmp_path / name, sets=hallmarks)
    truth = unplait.enrich(list(adjusted.index[adjusted < 0.05]), list(adjusted.index), hallmarks)
    assert ours.background == truth.background
    pd.testing.assert_frame_equal(ours.table[["gene_set", "p"]], truth.table[["gene_set", "p"]])


def test_a_table_with_nothing_significant_enriches_nothing(compared, hallmarks, tmp_path):
    table = results(compared)
    table.assign(padj=table["padj"].clip(lower=0.2)).to_csv(tmp_path / "res.csv")
    assert (
        run("enrich", tmp_path / "res.csv", "--sets", hallmarks, "-o", tmp_path / "out", "--no-report")
        is None
    )
    assert tsv(tmp_path / "out/enrichment.tsv").empty


@pytest.mark.parametrize("rule", ["padj < 0.05", "padj < 0.1", "pvalue < 0.05", "log2FoldChange > 1"])
def test_a_filtered_table_stays_one_list(compared, hallmarks, rule, tmp_path):
    table = results(compared)
    table.query(rule).to_csv(tmp_path / "res.csv")
    ours, truth = (
        unplait.enrich(source, list(table.index), hallmarks).table[["gene_set", "p"]]
        for source in (tmp_path / "res.csv", list(table.query(rule).index))
    )
    pd.testing.assert_frame_equal(ours, truth)
