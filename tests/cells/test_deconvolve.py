import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ORTHOLOGS, shared, tsv
from mixtures import PBMC, blood, tissue

import unplait
from unplait import InputError
from unplait.cells.blood import COMMON
from unplait.genes.catalogue import gene_lengths
from unplait.notes import recording

SIX = list(COMMON)


def agreement(found, truth):
    """Among white cells, since platelets and erythroid cells are in nominal units."""
    found, truth = (table[SIX].div(table[SIX].sum(axis=1), axis=0) for table in (found, truth))
    return found.corrwith(truth).min()


@pytest.fixture(scope="module")
def whole():
    return blood()


def test_blood_on_every_scale_and_in_mouse(whole):
    expression, truth = whole
    depths = np.linspace(1, 8, len(truth))[:, None]
    counts = (
        expression * np.nan_to_num(gene_lengths(expression.columns, "human"), nan=3000) / 300 * depths
    ).round()
    mouse, of_mouse = blood([15, 5, 42, 4, 18, 12, 2, 2])
    mouse = mouse.rename(columns=ORTHOLOGS.set_index("human")["mouse"].to_dict())
    mouse = mouse.loc[:, mouse.columns.isin(ORTHOLOGS["mouse"])]
    assert agreement(unplait.deconvolve(mouse).fractions, of_mouse) > 0.9
    before = expression.copy()
    for data in (expression, np.log2(expression + 8), counts):
        found = unplait.deconvolve(data).fractions
        assert found.sum(axis=1).to_numpy() == pytest.approx(1)
        assert agreement(found, truth) > 0.9
        assert found["Neutrophils"].mean() > 0.45
    assert expression.equals(before)


def test_pbmc_has_few_neutrophils():
    expression, truth = blood(PBMC)
    found = unplait.deconvolve(expression).fractions
    assert found["Neutrophils"].between(1e-5, 0.2).all() and found["Neutrophils"].mean() < 0.05
    assert (found[SIX].mean() - truth[SIX].mean()).abs().max() < 0.1


def test_real_blood(whole_blood):
    truth = tsv(shared("data/mixtures/whole_blood/truth.tsv"))
    truth = truth[["Neutrophil", "Monocyte", "B cell", "NK cell", "CD4 Tcell", "CD8 Tcell"]].set_axis(
        SIX, axis=1
    )
    found = unplait.deconvolve(whole_blood).fractions[SIX]
    assert found.corrwith(truth).mean() > 0.72
    assert (found.mean() - truth.mean()).abs().max() < 0.07


def test_real_pbmc():
    found = unplait.deconvolve(shared("data/mixtures/pbmc_abis/expression.tsv.gz")).fractions
    truth = tsv(shared("data/mixtures/pbmc_abis/truth.tsv"))
    for name, pattern in zip(SIX, ["Neutro", "Mono", r"^B\.", "NK", "CD4", "CD8|MAIT"], strict=True):
        own = truth.filter(regex=pattern).sum(axis=1)
        assert found[name].corr(own) > 0.7 and 2 / 3 < found[name].mean() / own.mean() < 1.5


def test_sorted_cells_are_not_drawn_towards_blood():
    folder = shared("data/studies/tb_sorted_cells")
    with recording() as notes:
        found = unplait.deconvolve(folder / "expression.tsv.gz").fractions
    assert any("unlike whole blood" in note for note in notes)
    means = found.groupby(tsv(folder / "samples.tsv")["tissue"]).mean()
    assert list(means.idxmax(axis=1)) == ["CD4 T cells", "CD8 T cells", "Monocytes", "Neutrophils"]
    assert means.max(axis=1).min() > 2 / 3


def test_rat_mixtures():
    folder = shared("data/mixtures/rat_liver_brain_lung")
    expression, truth = unplait.read_expression(folder / "expression.tsv.gz"), tsv(folder / "truth.tsv")
    pure = truth.max(axis=1) == 1
    built = unplait.build_signature(expression, truth[pure].idxmax(axis=1).to_frame("tissue"), "tissue")
    found = unplait.deconvolve(expression[~pure], signature=built, permutations=0).fractions
    assert found.corrwith(truth).min() >= 0.99


def test_one_sample_against_a_reference(whole):
    expression, _ = whole
    earlier = unplait.deconvolve(expression)
    assert "depend on the other samples" in earlier.dependence
    alone = unplait.deconvolve(expression.iloc[[3]], reference=earlier)
    assert alone.fractions.to_numpy() == pytest.approx(earlier.fractions.iloc[[3]].to_numpy())
    assert (unplait.deconvolve(expression.iloc[[3]]).fractions - alone.fractions).abs().max(axis=None) < 0.1
    other_platform = expression * np.random.default_rng(0).lognormal(size=expression.shape[1])
    with pytest.raises(InputError, match="fit the reference poorly"):
        unplait.deconvolve(other_platform, reference=earlier)


def test_a_saved_reference(tmp_path):
    saved = Path(__file__).parents[1] / "saved" / "cell_reference_1.json"
    expression, truth = blood(seed=1)
    assert agreement(unplait.deconvolve(expression, reference=saved).fractions, truth) > 0.9
    for text, message in (
        (saved.read_text()[:500], "cannot be read"),
        (json.dumps(json.loads(saved.read_text()) | {"format_version": 2}), "newer"),
        (saved.read_text().replace("Monocytes", "Other"), "damaged"),
    ):
        (tmp_path / "cell_reference.json").write_text(text)
        with pytest.raises(InputError, match=message):
            unplait.deconvolve(expression, reference=tmp_path)


def test_gaps_spoil_nothing_else(whole):
    expression = whole[0].copy()
    clean = unplait.deconvolve(expression).fractions
    expression.iloc[0], expression["CD19"] = 0, np.nan
    expression.loc[expression.index[1], "CD14"] = np.inf
    for method in ("blood", "dsa"):
        found = unplait.deconvolve(expression, method=method, scale="linear").fractions
        assert list(found.index[found.isna().any(axis=1)]) == [expression.index[0]]
    assert (unplait.deconvolve(expression, scale="linear").fractions - clean).abs().max(axis=None) < 0.03


def test_levels_are_needed(whole):
    logs = np.log2(whole[0])
    for data, message in (((logs - logs.mean()) / logs.std(), "z-scores"), (logs - logs.mean(), "centred")):
        with pytest.raises(InputError, match=message):
            unplait.deconvolve(data)
        assert unplait.deconvolve(data, method="scores").scores["B cells"].corr(whole[1]["B cells"]) > 0.8
    with pytest.raises(InputError, match="not human or mouse"):
        unplait.deconvolve(tissue()[0])
    with pytest.raises(InputError, match="above its background"):
        unplait.deconvolve(
            whole[0] * ~whole[0].columns.isin(set().union(*unplait.read_gene_sets("blood_cells").values()))
        )
    with pytest.raises(InputError, match="none is built in"):
        unplait.deconvolve(whole[0], method="svr")


def test_another_tissue_is_refused_unless_blood_is_asked_for(whole):
    expression, truth = whole
    sets = unplait.read_gene_sets("blood_cells", "tissue_cells")
    liver = expression.assign(**dict.fromkeys(sets["Hepatocytes"], 5000.5))
    markers = sorted({gene for name in (*SIX, "T cells") for gene in sets[name]})
    liver[markers] /= 3
    with pytest.raises(InputError, match="not look like blood: the markers of Hepatocytes"):
        unplait.deconvolve(liver)
    result = unplait.deconvolve(liver, method="blood")
    assert agreement(result.fractions, truth) > 0.9 and "CD19" in result.deconvolver.marker_genes["B cells"]


def test_scores_are_mean_logs_and_not_fractions(whole):
    result = unplait.deconvolve(whole[0], markers={"B": ["CD19", "CD20"]}, method="scores")
    assert result.scores["B"].to_numpy() == pytest.approx(
        np.log2(whole[0][["CD19", "MS4A1"]] + 1).mean(axis=1)
    )
    with pytest.raises(InputError, match="no fractions"):
        _ = result.fractions


@pytest.mark.parametrize("method", ["weighted", "nnls", "svr"])
def test_signatures_on_either_scale_and_samples_alone(method):
    expression, _, truth, profiles = tissue(sizes=(6,), genes=200, noise=0)

    def fractions(data, signature):
        return unplait.deconvolve(
            data, signature=signature, method=method, permutations=0
        ).fractions.to_numpy()

    found = fractions(expression, profiles)
    assert found == pytest.approx(truth.to_numpy(), abs=1e-3)
    assert fractions(np.log2(expression), np.log2(profiles).T) == pytest.approx(found, abs=1e-4)
    assert fractions(expression.iloc[[2], ::-1], profiles) == pytest.approx(found[[2]], abs=1e-6)
    expression.iloc[0, :20] = np.nan
    assert fractions(expression, profiles) == pytest.approx(found, abs=1e-3)


def test_signatures_that_cannot_work():
    expression, _, _, profiles = tissue(sizes=(6,), genes=200)
    barely = profiles.rename(columns=lambda name: name if name < "feature012" else f"other_{name}")
    with pytest.raises(InputError, match=r"only 12 of its 200 genes are among the 200 .*feature000"):
        unplait.deconvolve(expression, signature=barely)
    with pytest.raises(InputError, match="cannot tell apart a, copy"):
        unplait.deconvolve(expression, signature=profiles.T.assign(copy=profiles.loc["a"]))
    with pytest.raises(InputError, match="lost the genes' levels"):
        unplait.deconvolve(expression, signature=np.log2(profiles) - np.log2(profiles).mean())


@pytest.mark.parametrize("per_length", [False, True])
def test_counts_meet_a_signature_in_its_own_unit(whole, per_length):
    profiles, parts = whole[0].iloc[:3, :300], np.array([[0.6, 0.3, 0.1], [0.2, 0.2, 0.6]])
    profiles = profiles * np.random.default_rng(0).lognormal(size=profiles.shape)
    lengths = np.nan_to_num(gene_lengths(profiles.columns, "human"), nan=3000) if per_length else 3000
    counts = pd.DataFrame(parts @ profiles.to_numpy() * lengths, ["x", "y"], profiles.columns).round()
    assert unplait.deconvolve(
        counts, signature=profiles, permutations=0
    ).fractions.to_numpy() == pytest.approx(parts, abs=0.01)


def test_dsa_is_exact_on_true_markers_and_loses_no_type():
    expression, _, truth, _ = tissue(sizes=(20,), genes=100)
    sets = {name: [f"{name}_marker{n}" for n in range(5)] for name in truth}
    exact = {
        gene: truth[name] * 3000 * (1 + k) * (1 + n)
        for k, name in enumerate(sets)
        for n, gene in enumerate(sets[name])
    }
    expression = expression.assign(**exact)
    assert unplait.deconvolve(expression, markers=sets, method="dsa").fractions.to_numpy() == pytest.approx(
        truth.to_numpy()
    )
    assert unplait.deconvolve(expression, markers=sets).fractions.to_numpy() == pytest.approx(
        truth.to_numpy(), abs=0.02
    )
    panel = expression[list(exact)]
    assert unplait.deconvolve(panel, markers=sets).fractions.to_numpy() == pytest.approx(
        truth.to_numpy(), abs=0.01
    )
    # Markers that rise wherever the sum is too high already get no weight from plain DSA.
    loud = np.random.default_rng(0).lognormal(0, 0.3, (20, 1))
    expression *= loud
    expression[sets["d"]] *= loud**3
    with recording() as notes:
        found = unplait.deconvolve(expression, markers=sets, method="dsa", scale="linear").fractions
    assert found["d"].min() > 0 and any("Plain DSA put d" in note for note in notes)


@pytest.mark.parametrize("container", ["AnnData", "file", "table"])
def test_a_signature_from_single_cells(container, tmp_path):
    import anndata
    from scipy import sparse

    expression, _, truth, profiles = tissue(sizes=(8,), genes=300)
    shares, types = profiles.div(profiles.sum(axis=1), axis=0), np.tile(list("abcd"), 200)
    counts = np.random.default_rng(0).poisson(300 * shares.loc[types].to_numpy())
    obs = pd.DataFrame({"type": types}, [f"cell{n}" for n in range(len(types))])
    cells = anndata.AnnData(
        sparse.csr_matrix(counts.astype("float32")), obs, pd.DataFrame(index=profiles.columns)
    )
    if container == "file":
        with anndata.settings.override(allow_write_nullable_strings=True):
            cells.write_h5ad(tmp_path / "cells.h5ad")
    given = {"AnnData": (cells, None), "file": (tmp_path / "cells.h5ad", None), "table": (cells.to_df(), obs)}
    built = unplait.build_signature(*given[container], "type")
    assert list(built.sizes) == [200] * 4
    found = unplait.deconvolve(expression, signature=built, permutations=0).fractions
    of_rna = truth * profiles.sum(axis=1)
    assert found.to_numpy() == pytest.approx(of_rna.div(of_rna.sum(axis=1), axis=0).to_numpy(), abs=0.06)


def test_a_signature_of_given_genes():
    profiles = tissue()[3]
    sets = {"one": list(profiles.columns[:30]), "two": list(profiles.columns[30:60])}
    built = unplait.build_signature(profiles, genes=sets, only="two", scale="linear")
    assert built.signature.to_numpy() == pytest.approx(profiles[sets["two"]].to_numpy())


def test_logs_in_other_bases():
    expression, _, truth, profiles = tissue(sizes=(5,), genes=2000, noise=0)
    expression.iloc[:, 0] = profiles.iloc[:, 0] = 0
    per_million = expression.div(expression.sum(axis=1), axis=0) * 1e6
    for logs in (np.log1p(per_million), np.log10(per_million + 1), np.log2(per_million + 1)):
        found = unplait.deconvolve(logs, signature=profiles, signature_scale="linear", permutations=0)
        assert found.fractions.to_numpy() == pytest.approx(truth.to_numpy(), abs=0.01)
    with pytest.raises(InputError, match="too low to be in base 2"):
        unplait.deconvolve(np.log10(expression + 50), signature=profiles)
