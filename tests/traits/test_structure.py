import numpy as np
import pandas as pd
import pytest
from helpers import shared, tsv
from populations import ancestries, following, labelled, siblings, with_qtls
from scipy import sparse, stats

from unplait import InputError, associate_genotypes
from unplait.traits import genotypes, markers
from unplait.traits.mixed import HERITABILITIES
from unplait.traits.regression import Limits, cohort_of, p_values, scan, slopes


def siblings_of_two_ancestries(random):
    dosages, families = siblings(random, [3] * 50, 1200, fst=0.1)
    return dosages, np.column_stack([families, 2 * (families.argmax(axis=1) % 2)])


def far_apart(random):
    """So far that all the variants are correlated, as if in LD."""
    origin = np.arange(150)[:, None] % 2
    return random.binomial(2, 0.1 + 0.55 * origin, (150, 1200)), origin


PEOPLE = {
    "far apart": (far_apart, "ancestry, with 1 principal component"),
    "two ancestries": (
        lambda random: ancestries(random, [100, 50], 1200),
        "ancestry, with 1 principal component",
    ),
    "admixed": (
        lambda random: ancestries(random, [50] * 3, 1200, admixed=True),
        "with 2 principal components",
    ),
    "few variants": (lambda random: ancestries(random, [75, 75], 250), "ancestry"),
    "siblings": (
        lambda random: siblings(random, [1] * 30 + [2] * 30 + [6] * 10, 1200),
        "for 180 pairs of relatives",
    ),
    "both": (siblings_of_two_ancestries, "1 principal component; 150 pairs"),
    "twins": (
        lambda random: siblings(random, [1] * 90 + [2] * 60, 1200, identical=True),
        "for 60 repeated genomes",
    ),
}


def null_rate(result):
    return np.interp(0.05, result.quantiles["observed"], result.quantiles["expected"])


@pytest.mark.parametrize("people", PEOPLE)
def test_traits_that_follow_ancestry_or_family_are_calibrated_and_qtls_are_found(people):
    random, (simulate, said) = np.random.default_rng(0), PEOPLE[people]
    dosages, causes = simulate(random)
    null, table = labelled(following(random, causes, 300), "t"), labelled(dosages, "rs")
    assert null_rate(associate_genotypes(null, table, top=1, structure="none")) > 0.08
    result = associate_genotypes(null, table, top=1)
    assert 0.04 < null_rate(result) < 0.06 and (result.traits["significant"] > 0).mean() <= 0.08
    assert said in result.adjustment.summary
    traits, causal = with_qtls(random, null.iloc[:, :40], dosages, 0.9)
    best = associate_genotypes(traits, table, top=1).traits.loc[traits.columns]
    assert ((best["variant"] == table.columns[causal]) & (best["bonferroni"] < 0.05)).mean() >= 0.9


def test_ancestry_too_faint_for_a_component_gets_genomic_control():
    random = np.random.default_rng(0)
    dosages, causes = ancestries(random, [100, 100], 3000, fst=0.0015)
    traits = labelled(np.hstack([following(random, causes, 5, 0.8), random.normal(size=(200, 5))]), "t")
    plain, result = (
        associate_genotypes(traits, labelled(dosages, "rs"), structure=how) for how in ("none", "auto")
    )
    control = result.traits["genomic_control"][traits.columns]
    assert (control[:5] > 1.1).all() and control[5:].median() == 1 and result.traits["inflation"].max() < 1.1
    both = result.table.merge(plain.table, on=["feature", "variant"])
    np.testing.assert_allclose(both["effect_x"], both["effect_y"], atol=1e-5)
    np.testing.assert_allclose(both["se_x"], both["se_y"] * np.sqrt(both["feature"].map(control)), rtol=1e-3)


@pytest.mark.parametrize("sizes", [[1] * 20 + [2] * 20 + [5] * 4, [40, 40]])
def test_the_mixed_model_is_generalised_least_squares_at_the_best_heritability(sizes):
    random = np.random.default_rng(0)
    dosages, families = siblings(random, sizes, 5)
    kinship, kept = (families @ families.T + np.eye(80)) / 2, np.arange(80) % 7 > 0
    design = np.column_stack([np.ones(80), random.normal(size=80)])
    traits = np.hstack([following(random, families, 2, share) for share in (0.01, 0.3, 0.8)])
    cohort = cohort_of(traits, design, sparse.csr_array(kinship - np.eye(80)), kept, np.arange(6), False)
    found = scan(dosages[kept].T.astype(np.float32, order="C"), cohort, Limits(0, 0, 0), 0, 100)

    def fit(y, x, share):
        inverse = np.linalg.inv((share * kinship + (1 - share) * np.eye(80))[kept][:, kept])
        information, df = x.T @ inverse @ x, len(x) - x.shape[1]
        effects = np.linalg.solve(information, x.T @ inverse @ y)
        squares = (y - x @ effects) @ inverse @ (y - x @ effects)
        deviance = df * np.log(squares) - np.linalg.slogdet(inverse)[1] + np.linalg.slogdet(information)[1]
        return deviance, effects[-1], effects[-1] / np.sqrt(squares / df * np.linalg.inv(information)[-1, -1])

    for trait, y in enumerate(traits[kept].T):
        share = min(HERITABILITIES, key=lambda share, y=y: fit(y, design[kept], share)[0])
        _, effect, t = fit(y, np.column_stack([design, dosages[:, 0]])[kept], share)
        r = found.r[0, trait]
        assert r * slopes(found, cohort, 0, trait) == pytest.approx(effect, rel=1e-3)
        assert p_values(r, cohort.df) == pytest.approx(2 * stats.t.sf(abs(t), kept.sum() - 3), rel=1e-3)


def test_strangers_are_left_as_they_are_even_with_an_inversion():
    random = np.random.default_rng(0)
    dosages, inverted = ancestries(random, [200], 1500, fst=1e-6)[0], random.binomial(2, 0.4, (200, 1))
    dosages[:, 100:300] = random.binomial(2, 0.15 + 0.2 * inverted, (200, 200))
    traits, table = labelled(inverted * [0, 1] + random.normal(size=(200, 2)), "t"), labelled(dosages, "rs")
    result, plain = associate_genotypes(traits, table), associate_genotypes(traits, table, structure="none")
    assert result.adjustment.ancestry.empty and result.adjustment.relatives.empty
    pd.testing.assert_frame_equal(
        *(
            found.table.query("feature == 't0'").iloc[:, :-1].reset_index(drop=True)
            for found in (result, plain)
        )
    )
    assert result.traits.loc["t1", "significant"] > 0


def test_components_of_the_users_own_are_not_doubled():
    random = np.random.default_rng(0)
    dosages, causes = ancestries(random, [50] * 3, 1500)
    traits, table = labelled(following(random, causes, 20), "t"), labelled(dosages, "rs")
    sheet = labelled(np.linalg.svd(dosages - dosages.mean(axis=0), full_matrices=False)[0][:, :2], "PC")
    for covariates, said in {"PC0,PC1": "beyond the covariates", "PC0": "1 principal component"}.items():
        result = associate_genotypes(traits, table, sheet, covariates=covariates)
        assert said in result.adjustment.summary and 0.04 < null_rate(result) < 0.06


def test_a_few_variants_are_adjusted_from_another_file(tmp_path):
    random = np.random.default_rng(0)
    dosages, causes = ancestries(random, [50, 50], 1000)
    traits, table = labelled(following(random, causes, 50), "t"), labelled(dosages, "rs")
    assert (
        "Could not check for ancestry" in associate_genotypes(traits, table.iloc[:, :20]).adjustment.summary
    )
    table[::-1].T.to_csv(tmp_path / "all.csv")
    few = associate_genotypes(traits, table.iloc[:, :20], structure_from=tmp_path / "all.csv").table
    both = few.merge(associate_genotypes(traits, table).table, on=["feature", "variant"])
    np.testing.assert_allclose(both["t_x"], both["t_y"], atol=1e-4)
    with pytest.raises(InputError, match="lacks p0"):
        associate_genotypes(traits, table, structure_from=table[1:])


def test_markers_are_spread_over_a_long_file_whatever_its_blocks(monkeypatch):
    table = labelled(np.random.default_rng(0).binomial(2, 0.5, (40, 1000)), "rs")
    monkeypatch.setattr(markers, "MOST_MARKERS", 200)
    for size in (40 * 37, 40 * 1000):
        monkeypatch.setattr(genotypes, "_VALUES_A_BLOCK", size)
        opened = genotypes.genotypes_of(genotypes.open_genotypes(table), table.index, None, False)
        np.testing.assert_allclose(
            markers.sample_variants(opened, 0.9), stats.zscore(table.to_numpy()[:, ::8]).T, atol=1e-5
        )


def test_ld_in_real_regions_is_not_taken_for_ancestry():
    source = genotypes.open_genotypes(shared("data/genetics/onek1k/chr22.bed"))
    opened = genotypes.genotypes_of(source, pd.Index(source.header), None, False)
    dosages = np.vstack([opened.read(piece).dosages for piece in opened.pieces]).T
    trait = labelled(np.random.default_rng(0).normal(size=(100, 1)), "t")
    for start, width in [(0, 300), (23_500, 5000), (41_000, 5000), (59_000, 10_000), (30_000, 30_000)]:
        region = labelled(dosages[:, start : start + width], "rs")
        assert associate_genotypes(trait, region, top=1).adjustment.ancestry.empty


def test_one_real_chromosome_keeps_its_eqtl():
    folder = shared("data/genetics/onek1k")
    counts, sheet = tsv(folder / "expression.tsv.gz"), tsv(folder / "samples.tsv")
    trait = np.log2(1e6 * counts.loc["SMDT1"] / counts.sum() + 1).to_frame("trait")
    result = associate_genotypes(trait, folder / "chr22", sheet, covariates=list(sheet), transform="none")
    assert result.adjustment.summary.startswith("Found no relatives and no differences in ancestry")
    # From plink 1.9: --linear --keep-allele-order, with the same trait and covariates.
    best = result.traits.iloc[0]
    assert (best["variant"], best["allele"]) == ("chr22_42465260_T_C_b37", "C")
    assert (best["effect"], best["t"]) == pytest.approx((0.778, 23.24), rel=1e-3)
