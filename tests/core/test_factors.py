"""What analyse compares when it is given no design, and against which level."""

import anndata
import numpy as np
import pandas as pd
import pytest
from every_verb import clean, model, new_classifier, new_signature, sets
from helpers import run, shared, tsv

import unplait
from unplait.core.factors import evident_groups


def sheet_of(**columns):
    return pd.DataFrame(
        {name: np.resize(labels, 32) for name, labels in columns.items()}, clean().sheet.index
    )


HALVES = np.repeat([0, 1], 16)


def test_analyse_uses_both_crossed_factors():
    sheet = sheet_of(genotype=np.take(["WT", "KO"], HALVES), treatment=["PBS", "LPS"])
    sheet["treatment"] = pd.Categorical(sheet["treatment"], ["PBS", "unused", "LPS"])
    ours = unplait.analyse(clean().logs, sheet, prior=sets())
    truth = unplait.compare(ours.lenses["latent"].values, sheet.astype(str), "~ genotype * treatment").table
    np.testing.assert_allclose(ours.comparison.query("lens == 'latent'")["p"], np.sort(truth["p"]))
    assert {"KO - WT", "LPS - PBS"} <= set(ours.comparison["contrast"])


@pytest.mark.parametrize(
    ("columns", "groups"),
    [
        ({"strain": np.take(["B6", "NOD"], HALVES), "diet": ["chow", "fat"]}, ["strain", "diet"]),
        ({"group": np.take(["a", "b"], HALVES), "day": [0, 1, 3, 7]}, ["group", "day"]),
        ({"cell": np.take(["x", "y"], HALVES), "dex": ["untrt", "trt"]}, ["cell", "dex"]),
        ({"group": np.take(["a", "b"], HALVES), "sex": ["F", "M"], "batch": [1, 1, 2, 2]}, ["group"]),
        (
            {"group": np.take(["a", "b"], HALVES), "stim": ["no", "LPS"], "rep": [1, 1, 2, 2]},
            ["group", "stim"],
        ),
        ({"time": np.arange(32) * 1.5, "event": [0, 1]}, []),
        ({"OS.time": np.arange(32) * 30, "OS": [0, 1]}, []),
        ({"months": np.arange(32) * 1.5, "status": ["Dead", "Alive"]}, []),
        ({"months": np.arange(32) * 1.5, "relapse": ["yes", "no"]}, []),
        ({"months": np.arange(32) * 1.5, "status": ["relapsed", "censored"]}, []),
        ({"PFI.time": np.arange(32) * 30, "PFI": [0, 1]}, []),
        ({"t.dmfs": np.arange(32) * 30, "e.dmfs": [0, 1]}, []),
        ({"futime": np.arange(32) * 30, "fustat": [0, 1]}, []),
        ({"time": np.arange(32) * 1.5, "event": [0, 1], "group": np.take(["a", "b"], HALVES)}, ["group"]),
    ],
    ids=lambda value: " ".join(value) or "nothing",
)
def test_the_evident_groups(columns, groups):
    assert evident_groups(unplait.read_samples(sheet_of(**columns))) == groups


@pytest.mark.parametrize(
    ("folder", "groups"),
    [
        ("experiments/mouse_irak4_kinase_dead", ["group", "time"]),
        ("experiments/airway_dexamethasone", ["group"]),
        ("survival/aml_bullinger", []),
        ("survival/dlbcl_chop", []),
    ],
)
def test_the_evident_groups_of_real_sheets(folder, groups):
    assert evident_groups(unplait.read_samples(shared(f"data/{folder}/samples.tsv"))) == groups


@pytest.mark.parametrize(
    ("reference", "other"),
    [("untrt", "trt"), ("naive", "infected"), ("PBS", "LPS"), ("siNC", "siMYC"), ("WT", "KO"), ("DMSO", "Cpd"),
     ("non-tumor", "HCC"), ("Uninfected", "Flu"), ("shCtrl", "shBRD4"), ("PBS_24h", "LPS_24h")],
)  # fmt: skip
def test_a_reference_is_known_by_its_name(reference, other):
    table = unplait.compare(
        clean().logs, sheet_of(group=np.take([reference, other], HALVES)), "~ group"
    ).table
    assert set(table["contrast"]) == {f"{other} - {reference}"}


def factor():
    return sheet_of(group=np.take(["young", "old"], HALVES)).astype(
        pd.CategoricalDtype(["young", "unused", "old"])
    )


def test_a_factors_first_level_is_the_reference_also_after_a_folder(tmp_path):
    assert set(unplait.compare(clean().logs, factor(), "~ group").table["contrast"]) == {"old - young"}
    anndata.AnnData(clean().logs, factor()).write_h5ad(tmp_path / "study.h5ad")
    assert run("prepare", tmp_path / "study.h5ad", "-o", tmp_path / "prepared", "--no-report") is None
    assert run("deconvolve", tmp_path / "prepared", "-o", tmp_path / "cells", "--no-report") is None
    for source in ("study.h5ad", "prepared", "cells"):
        assert (
            run("compare", tmp_path / source, "--design", "group", "-o", tmp_path / "out", "--no-report")
            is None
        )
        assert set(tsv(tmp_path / "out/comparison.tsv")["contrast"]) == {"old - young"}, source


def test_categories_that_are_merely_alphabetical_do_not_displace_the_controls():
    """AnnData makes them of every column of text that it saves."""
    sheet = sheet_of(group=np.take(["control", "case"], HALVES)).astype("category")
    assert set(unplait.compare(clean().logs, sheet, "~ group").table["contrast"]) == {"case - control"}


LOGS, FRACTIONS = clean().logs, clean().fractions
CALLS = {
    "compare": lambda sheet: unplait.compare(LOGS, sheet, "~ group * sex", exclude="s00").table,
    "strata": lambda sheet: (
        unplait.compare(LOGS, sheet, "~ group", strata="sex", test="wilcoxon", batch="none").table
    ),
    "baseline": lambda sheet: unplait.compare(LOGS, sheet, "~ group", baseline="visit=after").table,
    "gsea": lambda sheet: unplait.gsea(LOGS, sets(), sheet, by="group", permutations=20).table,
    "cssam": lambda sheet: unplait.cssam(LOGS, sheet, "group", fractions=FRACTIONS, permutations=10).table,
    "residuals": lambda sheet: unplait.residual_profiles(LOGS, sheet, fractions=FRACTIONS).differences,
    "project": lambda sheet: (
        unplait.project(model(), LOGS, sheet, reference="group=control", batch="batch").activities
    ),
    "score": lambda sheet: unplait.score_gene_sets(LOGS, sets(), sheet, batch="batch", where="sex=F"),
    "prepare": lambda sheet: unplait.prepare_expression(LOGS, sheet, combat=True, batch="batch"),
    "remove": lambda sheet: unplait.remove_lvs(model(), LOGS, 1, sheet, protect="group"),
    "signature": lambda sheet: unplait.build_signature(LOGS, sheet, "group").signature,
    "map": lambda sheet: unplait.gene_map(
        LOGS, sheet, subject="patient", condition="visit", sets=sets()
    ).gate_means(),
    "rank": lambda sheet: unplait.rank_studies(FRACTIONS, sheet, "batch"),
    "qtl": lambda sheet: (
        unplait.associate_genotypes(
            FRACTIONS, clean().dosages, sheet, covariates="group", subject="none"
        ).table
    ),
    "survival": lambda sheet: (
        new_signature()
        .set_params(covariates="sex", folds=3, subject="none")
        .fit(FRACTIONS, sheet)
        .predict(FRACTIONS, sheet)
        .to_frame()
    ),
    "classify": lambda sheet: (
        new_classifier()
        .fit({"a": (LOGS, sheet), "b": (clean(1).logs, sheet)})
        .predict_proba(LOGS, sheet, reference="group=control")
    ),
}


@pytest.mark.parametrize("verb", CALLS)
def test_factors_give_what_text_gives(verb):
    sheet = sheet_of(
        group=clean().sheet["group"],
        patient=[f"p{number // 2:02}" for number in range(32)],
        visit=["after", "later"],
        sex=list("FFMM"),
        batch=list("aaaabbbb"),
    )
    factors = sheet.apply(lambda column: column.astype("category").cat.add_categories("unused"))
    outcome = clean().sheet[["months", "status"]]
    ours, truth = (CALLS[verb](each.join(outcome)) for each in (factors, sheet))
    pd.testing.assert_frame_equal(ours, truth)
