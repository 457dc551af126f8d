import numpy as np
import pandas as pd
import pytest
from helpers import ORTHOLOGS, human_genes
from scipy import stats

import unplait
from unplait.enrichment.background import Background
from unplait.enrichment.lists import read_lists
from unplait.genes.collections import default_collections
from unplait.stats.fisher import overlap_p

INTERFERON = "IFI44L IFI27 RSAD2 IFIT1 IFIT3 ISG15 OAS1 OAS2 OAS3 MX1 IFI6 OASL".split()  # noqa: SIM905


@pytest.mark.parametrize(("total", "drawn"), [(12, 5), (30, 29), (500, 1), (4000, 300), (20000, 6000)])
def test_p_is_the_exact_test(total, drawn):
    random = np.random.default_rng(total)
    sizes = random.integers(1, total + 1, 300)
    overlaps = random.integers(np.maximum(0, sizes + drawn - total), np.minimum(sizes, drawn) + 1)
    overlaps[::2] = random.hypergeometric(sizes, total - sizes, drawn)[::2]
    exact = stats.hypergeom.sf(overlaps - 1, total, sizes, drawn)
    np.testing.assert_allclose(overlap_p(overlaps, sizes, drawn, total), exact, rtol=1e-8, atol=1e-300)


def test_a_table_matches_fisher_and_counts_every_set_in_the_fdr(study):
    genes, sets = list(study[0].columns), study[1]
    chosen = genes[40:75]
    table = Background.of(genes, "human", sets).test({"mine": [*chosen, chosen[0], "NOT_MEASURED"]})
    exact = {}
    for name, members in sets.items():
        both = len(set(members) & set(chosen))
        exact[name] = stats.fisher_exact([[both, 35 - both], [60 - both, 505 + both]], "greater").pvalue
    fdr = dict(zip(exact, stats.false_discovery_control(list(exact.values())), strict=True))
    assert list(table.gene_set[:2]) == ["planted 0", "planted 1"] and len(table) < len(sets)
    np.testing.assert_allclose(table.p, table.gene_set.map(exact), rtol=1e-9)
    np.testing.assert_allclose(table.fdr, table.gene_set.map(fdr), rtol=1e-9)
    assert table.genes[0] == ", ".join(genes[40:60]) and table.list_size[0] == 35


def test_built_in_sets_name_interferon_and_leave_chance_unnamed():
    genes = human_genes(6000)
    background = Background.of([*genes, *INTERFERON], "human")
    lists = {"ifn": INTERFERON, "chance": genes[:100], "empty": []}
    names = background.names(lists)
    assert "interferon" in names["ifn"].lower() and list(names[1:]) == ["", ""]
    assert "defense response to virus (GO:0051607)" in set(background.test(lists, top=20).gene_set)
    assert background.test({}).empty and "go_bp" not in default_collections("human")


def rows(pattern):
    return "".join(pattern.format(gene=gene, n=n, half=n % 2) + "\n" for n, gene in enumerate(INTERFERON))


@pytest.mark.parametrize(
    "text",
    [
        rows("{gene}"),
        ", ".join(INTERFERON),
        "\t".join(INTERFERON),
        "gene,logFC\n" + rows("{gene},{half}.5"),
        rows("{gene}\t{n}.25"),
        "logFC\tSymbol\tp\n" + rows("{n}.5\t{gene}\t0.01"),
        "symbol,description\n" + rows("{gene},the protein {n}"),
    ],
)
def test_one_list_as_people_keep_it(text, tmp_path):
    (tmp_path / "mine.txt").write_text(text)
    assert read_lists(tmp_path / "mine.txt") == {"mine": INTERFERON}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("gene,direction\n" + rows("{gene},way{half}"), ["way0", "way1"]),
        ("gene\tx\tgate\nACTB\t0.1\t0\n" + rows("{gene}\t{n}.5\t1{half}"), ["gate10", "gate11"]),
        (
            "up,down\n" + "\n".join(map("{},{}".format, INTERFERON[::2], INTERFERON[1::2], strict=True)),
            ["up", "down"],
        ),
    ],
)
def test_several_lists_in_a_table(text, names, tmp_path):
    (tmp_path / "mine.csv").write_text(text)
    assert read_lists(tmp_path / "mine.csv") == dict(
        zip(names, (INTERFERON[::2], INTERFERON[1::2]), strict=True)
    )


def test_lists_and_backgrounds_in_other_ids_and_species(study):
    genes, sets = list(study[0].columns), study[1]
    mouse = ORTHOLOGS.set_index("human").mouse
    plain = unplait.enrich(genes[:30], genes, sets).table.drop(columns="genes")
    for listed, background in (
        ([gene.lower() for gene in genes[:30]], study[0]),
        (genes[:30], list(mouse[genes])),
    ):
        pd.testing.assert_frame_equal(
            unplait.enrich(listed, background, sets).table.drop(columns="genes"), plain
        )


def test_a_table_of_results_is_a_background(study, tmp_path):
    genes = study[0].columns
    pd.DataFrame({"baseMean": 0, "log2FoldChange": -1.5, "padj": np.nan}, genes).to_csv(tmp_path / "de.csv")
    assert unplait.enrich(genes[:30], tmp_path / "de.csv", study[1]).background == len(genes)


def test_a_list_needs_a_background(study):
    genes, sets = list(study[0].columns[:30]), study[1]
    with pytest.raises(unplait.InputError, match="--background annotated"):
        unplait.enrich(genes, sets=sets)
    assert unplait.enrich(genes, "annotated", sets).background == len(set().union(*sets.values()))
