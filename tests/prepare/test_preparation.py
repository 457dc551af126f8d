import numpy as np
import pandas as pd
import pytest
from helpers import from_r, planted, save, shared, tsv

import unplait
from unplait.core.moments import Moments
from unplait.prepare import harmonise
from unplait.prepare.loading import load_study

LOGS = planted(20, 600)[0]
RANDOM = np.random.default_rng(0)
COUNTS = pd.DataFrame(RANDOM.poisson(2**LOGS), LOGS.index, LOGS.columns)


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        (LOGS, "log"),
        (LOGS - 8, "log"),
        (2**LOGS, "linear"),
        (2**LOGS - 100, "linear"),
        (COUNTS, "counts"),
        (COUNTS + 0.37 * (RANDOM.random(COUNTS.shape) < 0.5), "counts"),
        ((LOGS - LOGS.mean()) / LOGS.std(), "z"),
    ],
)
def test_scales(values, scale):
    assert load_study(values).scale == scale
    assert unplait.prepare_expression(values).corrwith(LOGS).median() > 0.95


def test_stated_scale_is_obeyed():
    np.testing.assert_allclose(unplait.prepare_expression(LOGS, scale="linear"), np.log2(LOGS + 1))


def test_remembered_scale_lapses_when_the_values_change(tmp_path):
    counts = unplait.read_expression(save(2**LOGS, tmp_path / "a.tsv"), scale="counts")
    assert load_study(counts).scale == "counts"
    assert load_study(np.log2(counts)).scale == "log"


@pytest.mark.parametrize("other", [2**LOGS, (LOGS - LOGS.mean()) / LOGS.std()])
def test_mixed_scales(other):
    with pytest.raises(unplait.InputError, match="mixed scales"):
        unplait.read_expression(pd.concat([LOGS[:10], other[10:]]))


@pytest.mark.parametrize(("table", "rule"), [(COUNTS, "sum"), (LOGS, "mean"), (LOGS, "max")])
def test_repeated_genes(table, rule):
    repeated = table.set_axis([*table.columns[:590], *table.columns[:10]], axis=1)
    expected = repeated.T.groupby(level=0).agg(rule).T
    for order in (slice(None), slice(None, None, -1)):
        merged = unplait.read_expression(repeated.iloc[:, order], collapse="max" if rule == "max" else "mean")
        np.testing.assert_allclose(merged[expected.columns], expected)


def test_library_sizes_resist_composition():
    counts = pd.concat([COUNTS[:1]] * 4).set_axis(list("abcd"))
    counts.iloc[0, :20] *= 200
    counts.iloc[1] *= 3
    logs = unplait.prepare_expression(counts).iloc[:, 20:]
    np.testing.assert_allclose(logs, logs.iloc[[2] * 4], atol=1e-9)


def test_depth_does_not_become_an_lv():
    counts = tsv(shared("data/studies/covid19/expression.tsv.gz")).T
    random = np.random.default_rng(0)
    shares = np.exp(random.uniform(np.log(0.05), 0, len(counts)))
    thinned = pd.DataFrame(random.binomial(counts, shares[:, None]), counts.index, counts.columns)
    activities = unplait.PLIER(n_components=30).fit_transform(thinned)
    assert activities.corrwith(pd.Series(np.log(shares), counts.index)).abs().max() < 0.5


def test_moments_keep_a_small_variance_and_merge():
    values = (1e6 + RANDOM.normal(size=(300, 5))).astype(np.float32)
    values[0, 0] = np.nan
    for moments in (Moments.of(values), Moments.of(values[:100]) + Moments.of(values[100:])):
        np.testing.assert_allclose(moments.sds, np.nanstd(values.astype(float), axis=0, ddof=1), rtol=1e-9)


def test_combat_matches_r():
    ours = unplait.prepare_expression(
        from_r("shifted").T, from_r("sheet"), batch="batch", combat=True, protect="group"
    )
    np.testing.assert_allclose(ours, from_r("combat").T, atol=1e-4, rtol=0)


def test_combat_refuses_a_batch_that_is_the_group():
    sheet = from_r("sheet").assign(site=lambda sheet: sheet["group"] + " clinic")
    with pytest.raises(unplait.InputError, match=r"confounded.*site and group"):
        unplait.prepare_expression(from_r("shifted").T, sheet, batch="site", combat=True, protect="group")


def test_quantile_normalisation_matches_r():
    # R and NumPy round halves differently, and the ties must be R's.
    tied = from_r("tied").T
    np.testing.assert_allclose(
        unplait.prepare_expression(tied, quantile=True), from_r("quantile").T, atol=1e-5
    )
    target = np.sort(from_r("counts")["s01"]) / 1000
    np.testing.assert_allclose(
        harmonise.quantile_normalise(tied.to_numpy(), target), from_r("quantile_target").T, atol=1e-5
    )


def test_quantile_target_file(tmp_path):
    ours = unplait.prepare_expression(LOGS[:3], quantile_target=save(LOGS[5:6] + 1, tmp_path / "target.tsv"))
    np.testing.assert_allclose(np.sort(ours.iloc[0]), np.sort(LOGS.iloc[5] + 1), atol=0.02)


def test_units(tmp_path):
    lengths = pd.Series(RANDOM.integers(500, 5000, 600), COUNTS.columns)
    lengths.to_csv(tmp_path / "lengths.csv")
    cpm = COUNTS.div(COUNTS.sum(axis=1), axis=0) * 1e6
    rpkm = cpm / lengths * 1000
    for unit, expected in (("cpm", cpm), ("rpkm", rpkm), ("tpm", rpkm.div(rpkm.sum(axis=1), axis=0) * 1e6)):
        np.testing.assert_allclose(
            unplait.prepare_expression(COUNTS, to=unit, gene_lengths=tmp_path / "lengths.csv"), expected
        )
    np.testing.assert_allclose(unplait.prepare_expression(COUNTS, to="tpm").sum(axis=1), 1e6)


def test_lengths_as_people_save_them(tmp_path):
    lengths = pd.Series([700, 900, *range(1000, 6980, 10)], COUNTS.columns)
    lengths.to_csv(tmp_path / "clean.csv")
    pd.DataFrame({"bases": lengths.map("{:,}".format), "gene": lengths.index, "note": "x"}).to_csv(
        tmp_path / "saved.csv", index=False
    )
    clean, saved = (
        unplait.prepare_expression(COUNTS, to="rpkm", gene_lengths=tmp_path / name)
        for name in ("clean.csv", "saved.csv")
    )
    pd.testing.assert_frame_equal(saved, clean)


def test_imputation_beats_the_mean():
    gaps = RANDOM.random(LOGS.shape) < 0.03
    gaps[:, 240:] = False
    filled = unplait.prepare_expression(LOGS.mask(gaps), impute=True)
    assert (filled == LOGS).to_numpy()[~gaps].all()
    assert np.std((filled - LOGS).to_numpy()[gaps]) < 0.75 * np.std((LOGS - LOGS.mean()).to_numpy()[gaps])


def test_joining_studies(tmp_path):
    paths = [
        save(LOGS.iloc[:10, :500], tmp_path / "array.tsv"),
        save(COUNTS.iloc[10:, 50:], tmp_path / "reads.tsv"),
    ]
    joined = unplait.prepare_expression(paths, within_study="z")
    assert joined.shape == (20, 450)
    np.testing.assert_allclose(joined[10:].agg(["mean", "std"]).T, [[0, 1]] * 450, atol=1e-9)
    unit = unplait.prepare_expression(paths, within_study="unit")
    assert (unit[:10].min() == 0).all() and (unit[:10].max() == 1).all()
    with pytest.raises(unplait.InputError, match="repeated"):
        unplait.prepare_expression([paths[0], paths[0]])
