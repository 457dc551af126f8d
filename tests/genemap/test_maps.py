import anndata
import numpy as np
import pandas as pd
import pytest
from gene_maps import INTERFERON, modules, two_conditions
from helpers import run, shared, tsv
from sklearn.metrics import adjusted_rand_score

from unplait import InputError, gene_map
from unplait.data import FOLDER
from unplait.genemap import building, measuring
from unplait.genemap.api import Filters, gate_fates, moves, open_map
from unplait.genemap.filters import default_multiple
from unplait.genemap.neighbours import nearest
from unplait.genemap.profiles import profiles_of
from unplait.notes import recording

QUICK = {"max_iter": 100, "gates": {"any": [f"g{number}" for number in range(400)]}}


@pytest.mark.parametrize("study", ["demo", "tb_india"])
def test_interferon_genes_share_a_gate(study):
    result = gene_map(
        FOLDER / "influenza.tsv.gz" if study == "demo" else shared(f"data/studies/{study}/expression.tsv.gz")
    )
    gates = result.table().set_index("gene")["gate"]
    shares = gates[gates.index.isin(INTERFERON)].value_counts(normalize=True)
    assert 1500 <= len(gates) <= 4000
    assert shares.iloc[0] >= 0.8 and np.mean(gates == shares.index[0]) < 0.25
    assert "interferon" in result.gate(shares.index[0]).annotation.lower()


@pytest.mark.parametrize(("seed", "samples"), [(0, 20), (1, 40), (2, 150)])
def test_planted_modules_are_recovered(seed, samples):
    expression, truth = modules((200, 80, 40, 20), 400, samples, seed=seed)
    result = gene_map(expression)
    assert adjusted_rand_score(truth[result.genes], result.labels) > 0.9


@pytest.mark.parametrize("kind", ["normal", "heavy tails", "noisy samples", "counts", "few samples"])
def test_noise_is_left_ungated(kind):
    random, shape = np.random.default_rng(0), (30, 800)
    values = {
        "normal": 8 + random.normal(size=shape),
        "heavy tails": 8 + 0.3 * random.standard_t(3, size=shape),
        "noisy samples": 8 + 0.4 * random.normal(size=shape) * random.lognormal(0, 0.4, (30, 1)),
        "counts": random.poisson(random.lognormal(4, 1.5, 800) * random.lognormal(0, 0.7, (30, 1))),
        "few samples": 8 + random.normal(size=(6, 800)),
    }[kind]
    result = gene_map(pd.DataFrame(values).rename(index="s{}".format, columns="g{}".format))
    assert np.mean(result.labels > 0) < 0.03


def test_the_papers_filters_and_division():
    expression = modules()[0]
    result = gene_map(
        expression, scaling="paper", min_expression=7, min_samples=3, min_cv=1.2, perplexity=10, **QUICK
    )
    detected = expression.loc[:, (expression >= 7).sum() >= 3]
    cv = detected.std() / detected.mean()
    relative = cv / cv.groupby(pd.qcut(detected.mean(), 10), observed=True).transform("median")
    assert len(set(result.genes) ^ set(cv.index[relative >= 1.2])) <= 2  # at the edges of deciles
    np.testing.assert_allclose(
        np.sort(result.profiles("paper") + 1),
        np.sort((expression / expression.mean())[result.genes].T),
        rtol=1e-5,
    )
    live = result.statistics.select(Filters(7, 3, 1.2))
    assert set(result.statistics.genes[live.kept]) == set(result.genes)
    linear = 2 ** expression[result.genes]
    np.testing.assert_allclose(
        np.sort(result.profiles("linear") + 1), np.sort((linear / linear.mean()).T), rtol=1e-4
    )


def test_detection_is_in_the_inputs_units():
    linear = (2 ** modules()[0]).round(1)
    result = gene_map(linear, scale="linear", min_expression=300, min_samples=10, **QUICK)
    assert set(result.genes) == set(linear.columns[(linear >= 300).sum() >= 10])


@pytest.mark.parametrize("genes", [900, 2500, 20_000, 60_000])
@pytest.mark.parametrize("spread", [0.05, 1.0])
def test_default_thresholds_keep_1500_to_4000(genes, spread):
    relative = np.random.default_rng(0).lognormal(0, spread, genes)
    for conditions in (1, 3, 15):
        assert min(genes, 1500) <= np.sum(relative >= default_multiple(relative, conditions)) <= 4000


def test_logs_near_or_below_zero_give_the_same_map():
    expression, truth = modules()
    usual, shifted = (gene_map(expression - shift, min_cv=1.0) for shift in (0, 8))
    assert list(usual.genes) == list(shifted.genes)
    assert adjusted_rand_score(usual.labels, shifted.labels) > 0.95
    centred = gene_map(expression - expression.mean())
    assert adjusted_rand_score(truth[centred.genes], centred.labels) > 0.9
    with pytest.raises(InputError, match="near or below zero"):
        gene_map(expression - 8, scaling="paper")


def test_gaps_constant_genes_and_order_do_not_spoil_the_map():
    expression, truth = modules()
    expression = expression.mask(np.random.default_rng(0).random(expression.shape) < 0.05)
    expression = expression.assign(flat=7.0, empty=np.nan, twin=expression["g1"])
    expression.iloc[0, 300] = np.inf
    before = expression.copy()
    result = gene_map(expression)
    assert set(expression) - set(result.genes) == {"flat", "empty"}
    assert adjusted_rand_score(truth.reindex(result.genes, fill_value=0), result.labels) > 0.9
    assert result.gate_means().notna().all().all()
    pd.testing.assert_frame_equal(gene_map(expression.iloc[:, ::-1]).table(), result.table())
    pd.testing.assert_frame_equal(expression, before)


def test_too_few_genes_or_samples():
    expression = modules()[0]
    assert gene_map(expression.iloc[:, -40:]).settings["perplexity"] == 13
    with pytest.raises(
        InputError, match=r"perplexity of 50 needs at least 151 genes, and 40 .*--perplexity 13"
    ):
        gene_map(expression.iloc[:, -40:], perplexity=50)
    with pytest.raises(InputError, match="only 0 genes would be mapped"):
        gene_map(expression, min_expression=99)
    assert not gene_map(expression.iloc[:4]).gates
    with pytest.raises(InputError, match="at least 3 samples"):
        gene_map(expression.iloc[:2])


def test_a_gate_mapped_again_shows_its_parts():
    expression, truth = modules((50, 50), 0, 40, strength=1.5)
    common = np.random.default_rng(5).normal(size=(40, 1))
    whole = gene_map(
        pd.concat([expression + 2 * common, modules(seed=1, samples=40)[0].add_prefix("x")], axis=1),
        gates={"both": list(truth.index)},
    )
    parts = gene_map(whole, gate="both")
    assert adjusted_rand_score(truth[parts.genes], parts.labels) > 0.9
    assert not gene_map(gene_map(modules()[0]), gate=1).gates


@pytest.mark.parametrize("scaling", ["z", "linear"])
def test_a_study_on_disk_is_mapped_from_all_its_samples(scaling, tmp_path, monkeypatch):
    expression, truth = modules(samples=120)
    expression.iloc[:3] += np.random.default_rng(0).normal(size=(3, 400))
    anndata.AnnData(expression.astype("f4")).write_h5ad(tmp_path / "study.h5ad")
    monkeypatch.setattr(building, "MOST_VALUES_KEPT", 1)
    monkeypatch.setattr(building, "_FEWEST_SAMPLES_KEPT", 50)
    monkeypatch.setattr(measuring, "BLOCK_VALUES", 10_000)
    found = []
    monkeypatch.setattr(
        building,
        "affinities",
        lambda *given, real=building.affinities: found.append(given[0]) or real(*given),
    )
    assert (
        run(
            "map",
            tmp_path / "study.h5ad",
            "--stream",
            "--scaling",
            scaling,
            "--no-report",
            "-o",
            tmp_path / "map",
        )
        is None
    )
    result = open_map(tmp_path / "map")
    exact = nearest(profiles_of(expression[result.genes].to_numpy()[None], scaling), 150)
    np.testing.assert_allclose(np.sort(found[0].distances), np.sort(exact.distances), rtol=2e-3)
    assert len(result.values) == 50 and adjusted_rand_score(truth[result.genes], result.labels) > 0.9
    np.testing.assert_allclose(
        tsv(tmp_path / "map/gate_means.tsv")["gate1"],
        expression[list(result.gate(1).genes)].mean(axis=1),
        rtol=1e-5,
    )


@pytest.mark.parametrize("gate_on", [None, "before"])
def test_a_module_that_keeps_its_pattern_stays_and_others_move_or_split(gate_on):
    expression, sheet, kinds = two_conditions()
    result = gene_map(
        expression.sample(frac=1, random_state=0), sheet, subject="person", condition="visit", gate_on=gate_on
    )
    assert result.conditions == ["before", "after"]
    gates = result.table().pivot(index="gene", columns="condition", values="gate")
    fates = (
        gate_fates(result)
        .set_index("gate")
        .loc[[gates["before"][kinds == kind].mode()[0] for kind in ("keeps", "moves", "splits")]]
    )
    assert list(fates["fate"]) == (
        ["stays", "scatters", "scatters"] if gate_on else ["stays", "moves", "splits"]
    )
    assert fates["shift"].iloc[1:].min() > 3 * fates["shift"].iloc[0]
    assert gates["before"].equals(gates["after"]) == bool(gate_on)
    assert moves(result)["genes"].sum() == len(kinds)


def test_pairing_and_the_filters_across_conditions():
    expression, sheet, _ = two_conditions()
    after = sheet["visit"] == "after"
    expression.loc[after, "g0"] -= 5  # undetected in one condition
    expression.loc[after, "g1"] = 8 + 3 * np.sin(np.arange(30))  # variable in one
    expression.loc["again"], sheet.loc["again"] = expression.loc["s0"] + 1, sheet.loc["s0"]
    with recording() as notes:
        result = gene_map(
            expression.drop(["s3", "s37"]),
            sheet,
            subject="person",
            condition="visit",
            min_expression=6,
            min_cv=1.05,
            perplexity=5,
            **QUICK,
        )
    assert (
        "p3 (no before), p7 (no after)" in " ".join(notes)
        and "Averaged the repeated samples of one condition for p0." in notes
    )
    assert result.pairing.shape == (2, 28) and "g1" in result.genes and "g0" not in result.genes
    assert result.pairing.arrange(result.values[["g1"]].to_numpy())[0, 0, 0] == pytest.approx(
        expression.loc["s0", "g1"] + 0.5
    )
    for options, message in (
        ({"levels": ["before"]}, "Add --condition"),
        ({"condition": "visit", "subject": "visit"}, "different columns"),
        ({"condition": "visit", "levels": ["before"]}, "two or more conditions"),
        ({"condition": "visit", "gate_on": "later"}, "no value 'later'"),
    ):
        with pytest.raises(InputError, match=message):
            gene_map(expression, sheet, **options)


def test_a_real_paired_study():
    folder = shared("data/studies/flu_vaccine_GSE59654")
    result = gene_map(
        folder / "expression.tsv.gz",
        folder / "samples.tsv",
        subject="subject",
        condition="time",
        max_iter=400,
    )
    assert len(result.table()) == 2 * len(result.genes) and "stays" in set(gate_fates(result)["fate"])
