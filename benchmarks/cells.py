"""Cell composition: python benchmarks/cells.py [mixtures] [calibration] [speed] [verbs]"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import BLOOD, COMPENDIUM, DATA, command, in_r, seconds, sheet_of

import unplait
from unplait.cells import regression
from unplait.cells.blood import COMMON
from unplait.cells.linear import values_of
from unplait.cells.references import match_signature
from unplait.prepare.loading import load_study
from unplait.prepare.reading import Reading

# How each table spells the six common cell types.
SPELLINGS = [
    "(?i)neutro|granulo",
    "(?i)mono|macro",
    r"(?i)^B\b|B_cell|Mem Ig",
    "NK|killer",
    r"CD4|Treg|^Th\b",
    r"CD8|MAIT|^Tc\b",
]
SIGNATURES = DATA / "signatures"


def common_types(table):
    found = {name: table.filter(regex=pattern) for name, pattern in zip(COMMON, SPELLINGS, strict=True)}
    return pd.DataFrame({name: part.sum(axis=1) for name, part in found.items() if part.shape[1]})


def mixture(name):
    folder = DATA / "mixtures" / name
    return load_study(folder / "expression.tsv.gz"), pd.read_csv(folder / "truth.tsv", sep="\t", index_col=0)


def mixtures():
    """The mean Pearson correlation over cell types; one that is zero in every sample counts as 0."""
    ways = {f"{method}, built-in": {"method": method} for method in ("blood", "dsa", "scores")}
    for method in ("weighted", "dsa", "scores"):
        ways[f"{method}, HaemAtlas"] = {"method": method, "markers": SIGNATURES / "haematlas_markers.tsv"}
    for name in ("immunostates", "til10", "abbas2009", "abis_rnaseq"):
        for method in regression.METHODS:
            ways[f"{method}, {name}"] = {"method": method, "signature": SIGNATURES / f"{name}.tsv"}
    table = {}
    for name in ("whole_blood", "pbmc_abis", "melanoma_racle"):
        study, truth = mixture(name)
        truth = common_types(truth)
        for way, options in ways.items():
            found = common_types(unplait.deconvolve(study, permutations=0, **options).table).loc[truth.index]
            lost = [cell for cell in truth if not found[cell].any()]
            each = found[truth.columns.difference(lost)].corrwith(truth).fillna(0)
            table.setdefault(name, {})[way] = f"{each.mean():.2f}" + f" ({len(lost)} lost)" * bool(lost)
            if way == "blood, built-in":
                print(
                    name,
                    pd.DataFrame({"r": each, "mean": found.mean(), "true": truth.mean()}).round(3),
                    sep="\n",
                )
    print(pd.DataFrame(table).to_string())
    study, truth = mixture("rat_liver_brain_lung")
    pure = truth.max(axis=1) == 1
    built = unplait.build_signature(study, truth.idxmax(axis=1).where(pure).to_frame("tissue"), "tissue")
    mixed = study.of_samples(np.flatnonzero(~pure[study.samples]))
    for kind, methods in (("signature", regression.METHODS), ("markers", ("weighted", "dsa", "scores"))):
        for method in methods:
            found = unplait.deconvolve(mixed, method=method, permutations=0, **{kind: built}).table
            error = (found - truth).abs().mean().mean()
            print(
                f"rat, {method} from {kind}:", found.corrwith(truth).round(4).to_dict(), f"error {error:.3f}"
            )


def simulated(seed, controls, cases, planted, genes=1500):
    """Four cell types with 10% noise. Cases have more of the first, and `planted` genes tripled in the second."""
    random, usual = np.random.default_rng(seed), np.array([10, 4, 6, 3])
    parts = np.vstack([random.dirichlet(usual, controls), random.dirichlet(usual * [2, 1, 0.7, 1], cases)])
    profiles = np.exp(random.normal(5, 1.5, genes) + random.normal(size=(4, genes)))
    profiles[1, :planted] = profiles[:, :planted].max(axis=0)
    values = parts @ profiles
    values[controls:, :planted] += 2 * parts[controls:, [1]] * profiles[1, :planted]
    values *= np.exp(0.1 * random.normal(size=values.shape))
    samples = [f"s{number}" for number in range(len(parts))]
    frame = pd.DataFrame(
        values, samples, [f"{'yes' if gene < planted else 'no'}{gene}" for gene in range(genes)]
    )
    sheet = pd.DataFrame({"group": ["control"] * controls + ["case"] * cases}, samples)
    return (
        load_study(frame, None, Reading("linear", "other", True)),
        sheet,
        pd.DataFrame(parts, samples, list("abcd")),
    )


def findings(study, sheet, parts):
    """The genes at FDR < 0.1: by residuals, in the whole sample, and within each cell type."""
    residual = unplait.residual_profiles(study, sheet, fractions=parts).differences.assign(
        cell_type="residuals"
    )
    table = pd.concat([residual, unplait.cssam(study, sheet, fractions=parts, permutations=100).table])
    return {name: rows["gene"][rows["fdr"] < 0.1] for name, rows in table.groupby("cell_type")}


def calibration(repeats=60):
    for controls, cases in ((30, 30), (15, 45)):
        for planted in (0, 150):
            rows = []
            for seed in range(repeats):
                for name, genes in findings(*simulated(seed, controls, cases, planted)).items():
                    true = sum(gene.startswith("yes") for gene in genes) * (name not in "acd")
                    rows.append((name, (len(genes) - true) / max(len(genes), 1), true / 150, len(genes)))
            means = (
                pd.DataFrame(rows, columns=["test", "false share", "power", "found"]).groupby("test").mean()
            )
            print(f"{controls} controls, {cases} cases, {planted} planted", means.round(2).T, sep="\n")
    # Real genes are correlated and skewed: healthy samples, split at random.
    study, random = load_study(BLOOD), np.random.default_rng(0)
    study, parts = study.of_genes(np.arange(0, len(study.genes), 5)), unplait.deconvolve(study).fractions
    runs = []
    for _ in range(repeats):
        sheet = pd.DataFrame({"group": random.permutation(["control", "case"] * 18)}, study.samples)
        runs.append({name: len(genes) > 0 for name, genes in findings(study, sheet, parts).items()})
    print(
        "whole_blood, split at random: share of runs with any gene",
        pd.DataFrame(runs).mean().round(2),
        sep="\n",
    )


def speed():
    from scipy.optimize import nnls

    from unplait.cells.residuals import fit_residuals

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / name for name in ("signature.tsv", "mixtures.tsv", "fractions.tsv")]
        for name, reference in (
            ("whole_blood", "immunostates"),
            ("whole_blood", "til10"),
            ("pbmc_abis", "immunostates"),
            ("pbmc_abis", "abis_rnaseq"),
        ):
            study = mixture(name)[0].unlogged()
            signature = match_signature(SIGNATURES / f"{reference}.tsv", study, None)
            values = values_of(study, signature.index)
            signature.to_csv(paths[0], sep="\t")
            pd.DataFrame(values.T, signature.index, study.samples).to_csv(paths[1], sep="\t")

            def ours(signature=signature, values=values):
                return regression.fit_mixtures(regression.svr, signature.to_numpy(), values)[0]

            # At its default tolerance e1071 can pick another ν where two fit almost alike.
            for tolerance in (0.001, 1e-6)[: 1 + (reference == "til10")]:
                if peer := in_r("e1071", "r_svr.R", *paths, tolerance):
                    own, gaps = (
                        seconds(ours),
                        np.abs(ours() - pd.read_csv(paths[2], sep="\t", index_col=0)).max(axis=1),
                    )
                    print(
                        f"{name}, {reference}, tolerance {tolerance}: {own:.4f} s, e1071 {peer[0]:.2f} s, {peer[0] / own:.0f} times;",
                        f"largest difference {gaps.max():.1e}; {sum(gaps < 0.01)} of {len(gaps)} samples within 0.01",
                    )
    random = np.random.default_rng(0)
    parts = random.dirichlet([60, 8, 4, 4, 14, 8, 2, 2], 100)
    values = parts @ random.gamma(0.5, size=(8, 20_000)) * np.exp(0.2 * random.normal(size=(100, 20_000)))
    own, theirs = seconds(lambda: fit_residuals(values, parts), 3), []
    peer = seconds(lambda: theirs.append([nnls(parts, gene)[0] for gene in values.T]), 1)
    gap = np.abs(fit_residuals(values, parts).profiles.T - theirs[0]).max()
    print(
        f"Residuals, 101 fits of 20,000 genes: {own:.2f} s; SciPy, one fit: {peer:.2f} s; largest difference {gap:.0e}"
    )


def verbs():
    covid, cells = (
        DATA / "studies/covid19/expression.tsv.gz",
        DATA / "studies/tb_sorted_cells/expression.tsv.gz",
    )
    small, signature = DATA / "studies/sle_mini_1/expression.tsv.gz", SIGNATURES / "immunostates.tsv"
    with tempfile.TemporaryDirectory() as folder:
        halves = Path(folder) / "halves.tsv"
        sheet = sheet_of(COMPENDIUM).iloc[:, :0]
        sheet.assign(group=np.where(np.arange(len(sheet)) % 2, "case", "control")).to_csv(halves, sep="\t")
        runs = [
            *(("deconvolve", path) for path in (BLOOD, COMPENDIUM)),
            *(
                ("deconvolve", path, "--signature", signature, "--method", "svr")
                for path in (BLOOD, COMPENDIUM)
            ),
            ("signature", cells, "--samples", cells.with_name("samples.tsv"), "--cell-type", "tissue"),
        ]
        for verb in ("residuals", "cssam"):
            runs += [(verb, path, "--samples", path.with_name("samples.tsv")) for path in (small, covid)]
            runs.append((verb, COMPENDIUM, "--samples", halves))
        for arguments in runs:
            took, memory, _ = command(*arguments, "-o", Path(folder) / arguments[0])
            print(
                arguments[0],
                arguments[1].parent.name,
                *arguments[5:],
                f"{took:.1f} s, {memory:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["mixtures", "calibration", "speed", "verbs"]:
        globals()[part]()
