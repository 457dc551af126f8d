from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import follow, planted, save, tsv

import unplait
from unplait import PLIER, InputError
from unplait.latent import trust
from unplait.latent.model import STABLE_FROM


@pytest.fixture(scope="module")
def judged(study):
    return PLIER(study[1], 10, stability=True).fit(study[0])


def test_stability_tells_planted_from_surplus(judged, study):
    table = judged.latent_variables_
    real = table["name"].str.startswith("planted")
    assert (
        real.sum() == 4
        and table["stability"][real].min() > 0.8 > STABLE_FROM > table["stability"][~real].max()
    )
    assert judged.loadings_.equals(PLIER(study[1], 10).fit(study[0]).loadings_)
    reordered = PLIER(study[1], 10, stability=True).fit(study[0].iloc[::-1, ::-1])
    np.testing.assert_allclose(reordered.model_.stability, table["stability"], atol=1e-3)


def test_repeated_samples_do_not_make_noise_stable():
    noise, sets, _ = planted(12, lvs=0)
    again = noise.iloc[np.repeat(range(12), 4)].set_axis([f"s{number}" for number in range(48)])
    again += 0.1 * np.random.default_rng(0).normal(size=again.shape)
    sheet = pd.DataFrame({"subject": [f"p{number // 4}" for number in range(48)]}, again.index)
    plier = PLIER(sets, 8, stability=True)
    assert plier.fit(again, samples=sheet).model_.stability.max() < STABLE_FROM
    assert np.median(plier.fit(again, samples=sheet, subject="none").model_.stability) > STABLE_FROM


@pytest.mark.parametrize("size", [2, 20])
def test_batches_do_not_make_noise_stable(size):
    noise, sets, _ = planted(40, lvs=0)
    plier = PLIER(sets, 5, stability=True).fit(noise, batch=np.arange(40) // size)
    assert plier.model_.stability.max() < STABLE_FROM


@pytest.mark.parametrize("batched", [False, True])
def test_a_streamed_compendium_is_judged_on_a_part(batched, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(trust, "MOST_SAMPLES", 61)
    expression, sets, _ = planted(200)
    batch = pd.Series(np.arange(200) // 10, expression.index) if batched else None
    plier = PLIER(sets, 6, stability=True, stream=True).fit(save(expression, tmp_path / "a.tsv"), batch=batch)
    assert (
        np.sum(plier.model_.stability > 0.8) == 4
        and f"The refits use {60 if batched else 61} of" in caplog.text
    )


def test_a_summary_has_no_stability(study):
    with pytest.raises(InputError, match="a summary holds none"):
        PLIER(study[1], 6, stability=True).fit(unplait.summarise(study[0]))


def test_the_consensus_keeps_the_planted_lvs(judged, study):
    expression, sets, truth = study
    plier = PLIER(sets, 10, consensus=True)
    activities, names = plier.fit_transform(expression), plier.latent_variables_["name"]
    pd.testing.assert_frame_equal(activities, plier.transform(expression))
    for lv, name in names[names != ""].items():
        true = plier.loadings_.index.isin(sets[name])
        assert activities[lv].corr(truth[name]) > 0.95 and np.corrcoef(plier.loadings_[lv], true)[0, 1] > 0.95
    assert not plier.loadings_.equals(judged.loadings_)
    np.testing.assert_array_equal(plier.model_.stability, judged.model_.stability)


def test_flags(study, fitted):
    logs, sets, _ = study
    random = np.random.default_rng(0)
    sheet = pd.DataFrame({"Plate ID": np.arange(40) % 2, "sex": np.arange(40) // 20}, logs.index)
    depth = random.normal(size=40)
    logs = logs.copy()
    for start, pattern in (
        (300, sheet["Plate ID"]),
        (360, 0.5 * depth),
        (420, 4 * (logs.index == "s007")),
        (480, sheet["sex"]),
    ):
        logs.iloc[:, start : start + 60] += 1.2 * np.asarray(pattern)[:, None]
    counts = (2 ** logs.add(depth, axis=0) * 4).round()
    table = PLIER(sets, 10).fit(counts, samples=sheet).latent_variables_
    assert set(table["flags"]) == {"", "batch (Plate ID)", "depth", "one sample (s007)"}
    assert not table["flags"][table["name"] != ""].any() and not fitted.model_.flags.any()
    from_sheet = PLIER(sets, 10).fit(logs, samples=sheet.assign(library_size=1e6 * np.exp(depth)))
    assert "depth (library_size)" in from_sheet.model_.flags


def test_six_samples_are_seldom_flagged_by_chance():
    flagged = 0
    for seed in range(10):
        expression, sets, _ = planted(6, seed=seed)
        sheet = pd.DataFrame({"batch": list("aaabbb")}, expression.index)
        flagged += PLIER(sets, 4, max_iter=10).fit(expression, samples=sheet).model_.flags.any()
    assert flagged <= 2


def test_trust_is_saved(judged, tmp_path):
    judged.save(tmp_path / "model.h5ad")
    assert PLIER.load(tmp_path).latent_variables_.to_csv() == judged.latent_variables_.to_csv()
    table = PLIER.load(Path(__file__).parents[1] / "saved" / "model_2.h5ad").latent_variables_
    assert table.query("stability > 0.5")["name"].sort_values().to_list() == ["planted 0", "planted 1"]
    assert "one sample (s000)" in set(table["flags"])


def test_the_manual(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("samples.csv").rename("sheet.csv")
    Path("sets.gmt").rename("mine.gmt")
    follow("fit.md")
    assert np.sum(tsv("out/latent_variables.tsv")["stability"] > 0.8) == 4
    assert "came back in two independent halves" in Path("out/report.html").read_text()
    assert Path("figures/stability.pdf").exists()
