import numpy as np
import pandas as pd
import pytest
from helpers import follow, run, save, shared, tsv
from scipy import stats

import unplait
from unplait import InputError, across_diseases
from unplait.diseases.sharing import expected_sharing
from unplait.notes import recording
from unplait.stats.fisher import fisher_p


@pytest.fixture(scope="module")
def result(blood):
    mine = {"mine": blood.sets["myeloid"][:10] + blood.sets["within"]}
    return across_diseases(blood.studies, genes=mine, permutations=30)


def two(blood, **changes):
    return {"a": blood.studies["a"] | changes, "d": blood.studies["d"]}


def test_the_diseases_that_shift_cells_cluster_and_share_those_cells_genes(blood, result):
    assert sorted(result.cluster) == ["a", "b/tb", "c", "d"]
    up, down = (set(result.gene_sets[f"common {way}"]) for way in ("up", "down"))
    assert len(up & set(blood.sets["myeloid"])) > 55 and down >= set(blood.sets["lymphoid"])
    alike_in_all_cells = blood.profiles.columns[blood.profiles.nunique() == 1]
    assert len((up | down) & set(alike_in_all_cells)) <= 2
    assert result.cell_sources.loc[list(up)].mean().idxmax() == "Neutrophils"
    assert result.cell_sources.loc[blood.sets["lymphoid"]].mean().idxmax() == "CD4 T cells"
    t = result.cell_changes.pivot(index="dataset", columns="cell_type", values="t")
    assert (t.loc[result.cluster, "Neutrophils"] > 5).all() and (
        t.loc[result.cluster, "CD4 T cells"] < -3
    ).all()
    assert t.drop(result.cluster).abs().max(axis=None) < 3.5


def test_profiles_are_those_of_least_squares_and_spearman(blood, result):
    logs, sheet = (blood.studies["e"][key] for key in ("expression", "samples"))
    design = np.column_stack(
        [sheet["group"] != "control", sheet["age"], sheet["sex"] == "F", np.ones(48)]
    ).astype(float)
    np.testing.assert_allclose(
        result.fold_changes.loc[logs.columns, "e"], np.linalg.lstsq(design, logs)[0][0], atol=1e-8
    )
    profiles = result.fold_changes.loc[result.informative]
    np.testing.assert_allclose(result.similarity, stats.spearmanr(profiles).statistic)
    assert 100 < len(profiles) <= 700
    raw = across_diseases({name: blood.studies[name] for name in "ef"}, covariates="none", permutations=0)
    assert raw.datasets.loc["e", "up"] >= 30 and result.datasets.loc["e", "up"] <= 1


def test_only_the_planted_change_is_within_cells(blood):
    found = across_diseases({name: blood.measured[name] for name in "acd"}, permutations=30)
    counts = found.within_cells.set_index(["dataset", "cell_type"])[["higher", "lower"]].sum(axis=1).unstack()
    assert (counts.pop("whole sample") > 150).all() and counts.loc["c", "Neutrophils"] >= 25
    assert counts.drop("c").sum().sum() < 10
    assert found.cohesion["whole sample"] > 0.5 > 0.25 > found.cohesion.drop("whole sample").max()
    assert list(found.cell_changes["method"].unique()) == ["measured", "blood"]


def test_the_cluster_follows_kind_and_not_platform(result):
    tests = result.cluster_tests.set_index(["property", "level"])
    assert tests.loc[("kind", ""), "p"] == pytest.approx(stats.fisher_exact([[4, 0], [0, 3]]).pvalue)
    assert tests.loc[("platform", "x"), "odds_ratio"] == 2 and tests.loc[
        ("platform", ""), "p"
    ] == pytest.approx(1)
    ages = result.datasets.groupby("in_cluster")["median age"].agg(list)
    assert tests.loc[("median age", ""), "p"] == pytest.approx(stats.mannwhitneyu(*ages).pvalue)


def test_a_signature_is_split_into_common_and_specific(blood, result):
    row, common = result.signatures.loc["mine"], len(result.gene_sets["common up"])
    assert (row["measured"], row["common_up"], row["common_share"]) == (40, 10, 0.25)
    truth = stats.fisher_exact(
        [[10, 30], [common - 10, len(result.genes) - common - 30]], alternative="greater"
    )
    assert (row["odds_ratio_up"], row["p_up"]) == pytest.approx((truth.statistic, truth.pvalue))
    assert set(result.gene_sets["mine, specific"]) == set(blood.sets["within"])


def test_chance_sharing_is_the_mean_of_real_permutations():
    random = np.random.default_rng(0)
    calls = (random.random((300, 4)) < [0.1, 0.3, 0.3, 0.5]).astype(float)
    calls[:, 2], calls[:100, 3] = calls[:, 1], np.nan
    totals = np.zeros(5)
    for _ in range(2000):
        counts = random.permutation(calls[:, 0]) + random.permutation(calls[:, 1:3].sum(axis=1))
        counts[100:] += random.permutation(calls[100:, 3])
        totals += (counts[:, None] >= np.arange(5)).sum(axis=0)
    np.testing.assert_allclose(expected_sharing(calls, np.array([0, 1, 1, 2])), totals / 2000, rtol=0.03)


def test_fisher_matches_r():
    # fisher.test(cbind(inside, totals - inside))$p.value; the second is too large to list.
    assert fisher_p(np.array([12, 4, 2]), np.array([19, 6, 8])) == pytest.approx(0.1703374852, rel=1e-6)
    assert fisher_p(np.array([9, 2, 5, 7, 1, 4, 6]), np.full(7, 10)) == pytest.approx(0.0037594179, rel=0.15)


def test_shared_controls_make_no_cluster(blood):
    studies = {
        "x": blood.study(7, 12, one="nothing", other="nothing"),
        "y": blood.study(8, 12, third="nothing"),
    }
    with recording() as notes:
        found = across_diseases(studies, permutations=0, genes=blood.sets["myeloid"], covariates="none")
    assert found.similarity.loc["x/one", "x/other"] > 0.3 and found.cluster.empty
    assert list(found.gene_sets) == ["informative"] and "was not judged" in "".join(notes)


def test_chance_shifts_of_cells_make_no_cluster(blood):
    studies = {f"s{seed}": blood.study(seed, 10, none="nothing") for seed in range(10, 15)}
    found = across_diseases(studies, permutations=0, min_correlation=0.15)
    assert np.triu(found.similarity, 1).max() > 0.15 and found.cluster.empty


def test_repeated_samples_add_no_evidence(blood):
    logs, sheet = (blood.studies["a"][key] for key in ("expression", "samples"))
    logs, sheet = (
        pd.concat([table, table.add_suffix("again", axis=0)])
        for table in (logs, sheet.assign(donor=sheet.index))
    )
    once, twice = (
        across_diseases(studies, permutations=0, covariates="none")
        for studies in (two(blood), two(blood, expression=logs, samples=sheet))
    )
    assert twice.datasets.loc["a", "cases"] == 24
    assert abs(twice.datasets.loc["a", "down"] - once.datasets.loc["a", "down"]) <= 5


def test_awkward_studies_go_as_far_as_they_can(blood):
    logs, sheet = (blood.studies["a"][key] for key in ("expression", "samples"))
    gappy = logs.mask(np.random.default_rng(0).random(logs.shape) < 0.002).assign(**{logs.columns[0]: 5.0})
    studies = {
        "z": {"expression": (logs - logs.mean()) / logs.std(), "samples": sheet},
        "tiny": blood.study(9, 3, rare="shift"),
        "gaps": {
            "expression": gappy.add_prefix("g", axis=0),
            "samples": sheet.assign(age=sheet["age"][1:]).add_prefix("g", axis=0),
        },
        "lone": {"expression": logs[:25], "samples": sheet},
    }
    with recording() as notes:
        found = across_diseases(studies, permutations=20)
    for text in (
        "z: Did not estimate cell",
        "tiny: No csSAM",
        "gaps: Did not adjust for age",
        "lone: Left out",
    ):
        assert text in "".join(notes)
    assert found.similarity.loc["z", "gaps"] > 0.7 and np.isnan(
        found.fold_changes.loc[logs.columns[0], "gaps"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "weight"}, "no study's sample sheet has a column weight"),
        ({"covariates": "group"}, "data set a.*confounded"),
        ({"cluster": "q"}, "data sets are a, d"),
        ({"control": "well"}, "no controls"),
        ({"method": "svr"}, "needs a signature"),
        ({"top": 2}, "no two data sets share 20"),
        ({"fdr": 10}, "between 0 and 1"),
    ],
)
def test_refusals(blood, options, message):
    with pytest.raises(InputError, match=message):
        across_diseases(two(blood), permutations=0, **options)


def test_one_data_set_is_refused(blood):
    with pytest.raises(InputError, match="unplait compare"):
        across_diseases({"a": blood.studies["a"]})


def test_the_manual(blood, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = []
    for name in "abcf":
        save(blood.studies[name]["expression"], f"{name}.tsv")
        blood.studies[name]["samples"].to_csv(f"{name}.csv")
        rows.append((f"=<b>{name}", f"{name}.tsv", f"{name}.csv", blood.studies[name]["kind"]))
    pd.DataFrame(rows, columns=["study", "expression", "samples", "kind"]).to_csv(
        "studies.tsv", sep="\t", index=False
    )
    changes = dict.fromkeys(blood.sets["within"], 1.5) | dict.fromkeys(blood.sets["lymphoid"], -2.0)
    pd.Series(changes, name="logFC").rename_axis("gene").to_csv("mine.csv")
    for name in ("signature.tsv", "sorted.tsv"):
        save(blood.profiles, name)
    names = follow("diseases.md", lambda words: [*words, "--permutations", 20])
    assert tsv("across/signatures.tsv")["common_share"].to_dict() == {"mine down": 1, "mine up": 0}
    np.testing.assert_allclose(tsv("across/similarity.tsv"), names["result"].similarity)
    assert set(tsv("paper/cell_changes.tsv").index) == {"dsa", "svr"}
    assert (tsv("paper/cell_sources.tsv").loc[blood.sets["lymphoid"]].idxmax(axis=1) == "CD4 T cells").all()
    assert (
        unplait.read_gene_sets("across/gene_sets.gmt")["common up"] == names["result"].gene_sets["common up"]
    )
    page = (tmp_path / "across/report.html").read_text()
    assert page.count("<figure>") == 6 and "=<b>" not in page


def test_real_infections_and_injuries_raise_neutrophils_and_lower_t_cells():
    folders = {
        name: shared(f"data/studies/{name}") for name in ("sepsis_pediatric", "burn", "tb_london_array")
    }
    found = across_diseases(
        {name: (at / "expression.tsv.gz", at / "samples.tsv") for name, at in folders.items()}, permutations=0
    )
    assert set(found.datasets.index) - set(found.cluster) == {"tb_london_array/latent_tb"}
    t = found.cell_changes.pivot(index="dataset", columns="cell_type", values="t").loc[found.cluster]
    assert (t["Neutrophils"] > 2).all() and (t["CD4 T cells"] < -2).all()


@pytest.mark.parametrize(("names", "genes", "figures"), [("ef", True, 1), ("ad", False, 2)])
def test_a_report_from_the_barest_input(blood, tmp_path, names, genes, figures):
    """No covariates or further columns; and no cluster or fractions, or features that are not genes."""
    for name in names:
        logs = blood.studies[name]["expression"].iloc[:, :400]
        save(
            logs if genes else logs.set_axis([f"peak{at}" for at in range(400)], axis=1),
            tmp_path / f"{name}.tsv",
        )
        blood.studies[name]["samples"][["group"]].rename_axis("sample").to_csv(tmp_path / f"{name}.csv")
    (tmp_path / "all.csv").write_text(
        "study,expression,samples\n" + "".join(f"{name},{name}.tsv,{name}.csv\n" for name in names)
    )
    assert run("diseases", tmp_path / "all.csv", "--permutations", 0, "-o", tmp_path / "out") is None
    assert (tmp_path / "out/report.html").read_text().count("<figure>") == figures


def test_shares_of_race_and_curated_numbers_are_tested(blood):
    studies = {}
    for name, race, age in zip(
        "adef", ["Asian", "asian", "White", None], ["61", "70", "30", "35"], strict=True
    ):
        sheet = blood.studies[name]["samples"][["group"]].assign(Ethnicity=race)
        studies[name] = blood.studies[name] | {"samples": sheet, "median age": age}
    tests = across_diseases(studies, permutations=0).cluster_tests.set_index("property")
    assert tests.loc["share of race asian", ["inside", "outside"]].to_list() == [1, 0]
    assert tests.loc["median age", ["inside", "outside", "p"]].to_list() == pytest.approx([65.5, 32.5, 1 / 3])


def test_a_signature_is_not_judged_against_its_own_disease(blood):
    studies = {name: blood.study(seed, tb="shift") for seed, name in enumerate("abc")}
    options = {"genes": blood.sets["myeloid"], "permutations": 0, "covariates": "C(sex),age"}
    found = across_diseases(studies, **options)
    assert len(found.cluster) == 3 and found.signatures.empty
    assert across_diseases(studies, cluster="all", **options).signatures["common_share"].item() > 0.8
