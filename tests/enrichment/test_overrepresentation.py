import numpy as np
import pytest
from helpers import human_genes
from scipy import stats

from unplait.enrichment.background import Background
from unplait.genes.collections import default_collections
from unplait.stats.hypergeometric import overlap_p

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
