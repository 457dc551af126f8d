import numpy as np
import pandas as pd
import pytest
from helpers import human_genes
from scipy import stats

import unplait


@pytest.fixture(scope="module")
def sheet(study):
    groups = (study[2]["planted 0"] > 0).map({True: "case", False: "control"})
    return groups.to_frame("group")


def walk(ranking, genes, power):
    """The running score, gene by gene, as the paper defines it."""
    hit = ranking.index.isin(genes)
    rises = np.abs(ranking.to_numpy()) ** power * hit
    return np.cumsum(rises / rises.sum() - ~hit / (~hit).sum())


@pytest.mark.parametrize("power", [0, 1, 1.5])
def test_scores_and_leading_edges_follow_the_definition(study, power):
    ranking = study[0].corrwith(study[2]["planted 0"] - study[2]["planted 1"])
    result = unplait.gsea(ranking, study[1], weight=power, permutations=100)
    for name, row in result.table.iterrows():
        scores = walk(result.ranking, study[1][name], power)
        assert abs(row.es) == pytest.approx(np.abs(scores).max())
        if name in ("planted 0", "planted 1"):
            peak = np.abs(scores).argmax()
            edge = result.ranking.index[: peak + 1] if name == "planted 0" else result.ranking.index[peak:]
            assert set(row.leading_edge.split(", ")) == set(edge) & set(study[1][name])
    assert list(result.table.enriched_in[["planted 0", "planted 1"]]) == ["top", "bottom"]


def test_two_groups_agree_with_gseapy(study, sheet):
    import gseapy

    ours = unplait.gsea(study[0], study[1], sheet, by="group").table
    centred = study[0] - study[0].mean()  # which keeps gseapy's floor under the SDs out of play
    peer = gseapy.GSEA(
        centred.T, study[1], list(sheet.group), outdir=None, permutation_num=1000, threads=1, seed=1
    )
    peer.pheno_pos, peer.pheno_neg = "case", "control"
    peer.run()
    theirs = peer.res2d.set_index("Term").loc[ours.index]
    np.testing.assert_allclose(ours.es, theirs.ES.astype(float), atol=1e-6)
    np.testing.assert_allclose(ours.nes, theirs.NES.astype(float), rtol=0.08)
    np.testing.assert_allclose(ours.p, theirs["NOM p-val"].astype(float), atol=0.11)
    assert ours.enriched_in["planted 0"] == "case" and ours.p["planted 0"] < 0.01


def test_p_is_uniform_for_correlated_genes_and_repeated_subjects(study):
    """Each subject is there three times, which must not count as evidence."""
    tripled = pd.concat([study[0].iloc[:20].add_suffix(f"_{copy}", axis=0) for copy in range(3)])
    random, p = np.random.default_rng(0), []
    for seed in range(40):
        sheet = pd.DataFrame(
            {"arm": np.tile(random.permutation(["a", "b"] * 10), 3), "person": list(range(20)) * 3},
            tripled.index,
        )
        sets = {name: study[1][name] for name in study[2]}
        options = {"by": "arm", "subject": "person", "permutations": 100, "seed": seed, "keep_ids": True}
        p += list(unplait.gsea(tripled, sets, sheet, scale="log", species="human", **options).table.p)
    assert stats.kstest(p, "uniform").pvalue > 0.01


def test_random_sets_on_a_ranking_are_uniform_even_with_ties():
    random, genes = np.random.default_rng(1), sorted(human_genes(1000))
    ranking = pd.Series(random.normal(size=1000).round(), genes)
    sets = {f"family {start}": genes[start : start + 10] for start in range(0, 1000, 10)}
    table = unplait.gsea(ranking, sets).table
    assert stats.kstest(table.p, "uniform").pvalue > 0.01 and table.fdr.min() > 0.05
    pd.testing.assert_frame_equal(table, unplait.gsea(ranking[::-1], sets).table)


def test_pairs_swap_only_with_each_other(study):
    before = study[0].iloc[:4]
    after = before + np.random.default_rng(0).normal(0, 0.05, before.shape)
    after[study[1]["planted 2"]] += 1
    both = pd.concat([before, after.add_suffix("_later", axis=0)])
    both.iloc[3, 130] = np.nan
    sheet = pd.DataFrame({"visit": ["pre"] * 4 + ["post"] * 4, "patient": list("abcd") * 2}, both.index)
    result = unplait.gsea(both, study[1]["planted 2"], sheet, by="visit").table.iloc[0]
    # Four pairs have 16 labellings, half of them on each side.
    assert result.enriched_in == "post" and result.es > 0.9 and result.p > 0.1


def test_mistakes(study, sheet):
    three = sheet.assign(group=["a", "b", "c", "d"] * 10)
    with pytest.raises(unplait.InputError, match="--case and --reference"):
        unplait.gsea(study[0], study[1], three, by="group")
    assert unplait.gsea(study[0], study[1], three, by="group", case="C", reference="d").ends == ("c", "d")
    with pytest.raises(unplait.InputError, match="--by"):
        unplait.gsea(study[0], study[1], sheet)
    with pytest.raises(unplait.InputError, match="at least 3"):
        unplait.gsea(study[0].iloc[:4], study[1], three.replace({"c": "a", "d": "b"}), by="group")
    with pytest.raises(unplait.InputError, match="no ranking"):
        unplait.gsea(pd.Series(1.0, study[0].columns), study[1])
    with pytest.raises(unplait.InputError, match="only 0 of"):
        unplait.gsea(study[0].mean(), {"other": list("ABCDEFG")})


def test_a_few_subjects_in_both_groups_do_not_displace_the_rest(study, sheet):
    people = pd.Series(sheet.index, sheet.index)
    cases, controls = (sheet.index[sheet.group == level][:3] for level in ("case", "control"))
    people[cases] = controls
    found = unplait.gsea(study[0], study[1], sheet.assign(patient=people), reference="group=control").table
    others = unplait.gsea(study[0].drop([*cases, *controls]), study[1], sheet, by="group").table
    assert found.p["planted 0"] < 0.01
    np.testing.assert_allclose(found.es[others.index], others.es)


@pytest.mark.parametrize(
    ("kind", "values"), [("p-values", np.linspace(0, 1, 600) ** 2), ("ranks", np.arange(1, 601))]
)
def test_a_ranking_whose_best_genes_are_smallest(study, kind, values):
    ranking = pd.Series(values, study[0].columns)
    with pytest.raises(unplait.InputError, match=f"look like {kind}"):
        unplait.gsea(ranking, study[1])
    assert (
        unplait.gsea(ranking, study[1], weight=0, permutations=50).table.enriched_in["planted 0"] == "bottom"
    )
