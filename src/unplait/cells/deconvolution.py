"""Every method of deconvolution, in two steps: what is learned from a study, and what is then done to each sample."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from unplait.cells import blood, markers
from unplait.cells.linear import shares, values_of
from unplait.cells.marker_tables import (
    Estimate,
    gains_of,
    marker_levels,
    marker_rows,
    marker_table,
    weigh_markers,
)
from unplait.cells.references import match_markers, match_signature
from unplait.core.study import Data, Study
from unplait.errors import concerning, count, listing, require, require_choice
from unplait.genes import OTHER
from unplait.genes.catalogue import gene_lengths
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import GeneSets
from unplait.io.gene_sets import SetSources
from unplait.notes import note
from unplait.stats.arrays import mean_of_seen, row_correlations

METHODS = ("blood", "weighted", "svr", "nnls", "dsa", "scores")
# DSA has lost a cell type whose markers count for under this share of what they would if all types' were alike.
_LOST = 0.05
_FOREIGN = 2.5  # times the reference's own RMSE


@dataclass(frozen=True)
class Deconvolver:
    """Plain data, so that it can be saved. Applying it treats each sample alone."""

    method: str
    table: pd.DataFrame  # a signature (genes × cell types), or a row for each marker (see marker_tables)
    from_signature: bool = False
    per_length: bool = False  # counts are divided by gene length before they meet the signature
    misfit: float | None = None  # the RMSE of the typical sample that it was learned from

    @property
    def is_reference(self) -> bool:
        """Whether later samples gain from it: a signature needs none, and a few samples teach too little."""
        return self.misfit is not None and not self.from_signature

    @property
    def marker_genes(self) -> GeneSets:
        """Each cell type's markers; for a signature, the genes that are highest in it."""
        if self.from_signature:
            highest = self.table.idxmax(axis=1)
            return {name: list(highest.index[highest == name]) for name in self.table.columns}
        return {name: list(self.table["gene"].iloc[rows]) for name, rows in marker_rows(self.table).items()}

    @property
    def dependence(self) -> str:
        """Whether a sample's result depends on the samples that this was learned from."""
        if self.from_signature or self.method == "scores":
            return "A sample's result does not depend on the other samples."
        learned = (
            "each cell type's scale was"
            if self.method == "dsa"
            else "the markers' weights and each cell type's scale were"
        )
        return f"A sample's fractions depend on the other samples, from which {learned} learned. Deconvolve together the samples that you will compare, or give this result as --reference for later ones."


def learn(
    study: Study,
    signature: Data = None,
    markers: SetSources | None = None,
    method: str | None = None,
    signature_scale: str | None = None,
) -> Deconvolver:
    """No labels are used."""
    insisted = str(method).lower() == "blood"
    method = (method or ("blood" if signature is None and markers is None else "weighted")).lower()
    require_choice("method", method, METHODS)
    require(signature is None or markers is None, "give a signature or markers, and not both.")
    if signature is not None:
        require(
            method in ("weighted", "svr", "nnls"),
            f"method {method} works from markers. With a signature, choose from: weighted, svr, nnls.",
        )
        study = study.unlogged()
        table = match_signature(signature, study, signature_scale)
        return Deconvolver(method, table, True, _fits_better_per_length(study, table))
    require(
        method not in ("svr", "nnls"),
        f"method {method} needs a signature matrix, and none is built in. Give one with --signature, or build one "
        "from sorted or single cells with 'unplait signature'. For blood, the default method needs none.",
    )
    require(signature_scale is None, "--signature-scale is for --signature.")
    if markers is None and method in ("blood", "weighted"):
        return Deconvolver("blood", blood.learn_blood(study, any_tissue=insisted))
    require(
        method != "blood", "method blood has its own markers. With yours, choose from: weighted, dsa, scores."
    )
    sets = _marker_sets(study, markers, method)
    if method == "scores":
        return Deconvolver(method, marker_table(sets))
    study = study.unlogged()
    with concerning(study.source):
        table = weigh_markers(marker_table(sets), _signal(study, marker_table(sets)))[0]
        levels = _levels(study, table, method)[0].dropna()
        require(
            len(levels),
            "no sample has a marker of every cell type. Leave out the types that are not measured.",
        )
        silent = levels.columns[~levels.any()]
        require(silent.empty, f"the markers of {listing(silent)} are zero in every sample. Leave those out.")
    gains = pd.Series(1 / _scales(levels[levels.any(axis=1)], method), levels.columns)
    return Deconvolver(method, table.assign(gain=gains[table["markers"]].to_numpy()))


def apply(study: Study, deconvolver: Deconvolver, permutations: int = 0, seed: int = 0) -> Estimate:
    """For the method scores, `fractions` holds the scores."""
    method, table = deconvolver.method, deconvolver.table
    if method == "scores":
        return _scores(study, table)
    study = study.unlogged()
    if method == "blood":
        estimate = blood.apply_blood(study, table)
    elif deconvolver.from_signature:
        estimate = _regress(study, deconvolver, permutations, seed)
    else:
        levels, fit = _levels(study, table, method)
        amounts = levels.to_numpy() / gains_of(table)
        fractions = np.where(np.isnan(amounts), np.nan, shares(np.nan_to_num(amounts)))
        estimate = Estimate(pd.DataFrame(fractions, levels.index, levels.columns), fit)
    failed = estimate.fractions.isna().all(axis=1)
    with concerning(study.source):
        require(
            not failed.all(), "no sample could be fitted: the reference's genes are missing or alike in each."
        )
    if failed.any():
        note(
            f"Could not fit {count(int(failed.sum()), 'sample')}, with too few values or too little signal: {listing(study.samples[failed])}."
        )
    absent = estimate.fractions.columns[estimate.fractions.max() == 0]
    if len(absent) and len(study.samples) > 1:
        note(
            f"Zero in every sample: {listing(absent, 30)}. A cell type that is present can be lost to a similar one, "
            "so this is no evidence of absence."
        )
    return estimate


def apply_reference(study: Study, deconvolver: Deconvolver) -> Estimate:
    """Apply what was learned from another study, if this one's markers behave as they did there."""
    genes = deconvolver.table["gene"]
    with concerning(study.source):
        if (found := int(np.sum(study.columns(genes) >= 0))) < len(genes) / 2:
            raise too_few_in_common(found, (len(genes) + 1) // 2, study.genes, list(genes), "the reference")
        estimate = apply(study, deconvolver)
        own, usual = estimate.fit["rmse"].median(), deconvolver.misfit or 0
        require(
            own < _FOREIGN * usual + 0.05,
            f"its markers fit the reference poorly (RMSE {own:.2f}, against {usual:.2f} for its own samples), as "
            "between platforms or tissues. Leave out --reference.",
        )
    return estimate


def _marker_sets(study: Study, sources: SetSources | None, method: str) -> GeneSets:
    if sources is not None:
        return match_markers(sources, study, exclusive=method != "scores")
    sets = blood.blood_markers(study)
    return sets if method == "scores" else {name: sets[name] for name in blood.MAIN if name in sets}


def _signal(study: Study, table: pd.DataFrame) -> markers.Signal:
    columns = study.columns(table["gene"])
    return markers.measure(study.values, columns, np.where(columns >= 0, 1.0, np.nan))


def _levels(study: Study, table: pd.DataFrame, method: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    signal = _signal(study, table)
    levels, fit = marker_levels(table, signal, study.samples)
    if method == "dsa":
        return _means(values_of(study, table["gene"]), table, study.samples), fit
    depths = 1 if study.scale == "linear" else np.maximum(np.nansum(study.values, axis=1), 1) / 1e6
    return levels.mul(signal.units / depths, axis=0), fit


def _means(values: np.ndarray, table: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(
        {name: mean_of_seen(values[:, rows]) for name, rows in marker_rows(table).items()}, samples
    )


def _scales(levels: pd.DataFrame, method: str) -> np.ndarray:
    """DSA (Zhong 2013) finds the scales that bring each sample's sum closest to 1."""
    values = levels.to_numpy()
    if method == "dsa" and len(values) >= values.shape[1]:
        from unplait.cells.least_squares import fit

        scales = fit(values, np.ones((len(values), 1)))[:, 0]
        lost = scales * values.sum(axis=1).mean() < _LOST
        if not lost.any():
            return scales
        note(
            f"Plain DSA put {listing(levels.columns[lost], 30)} at or near zero in every sample, so the cell types' "
            "scales were drawn towards one another instead."
        )
    elif len(values) <= values.shape[1]:
        note("There are too few samples to learn each cell type's scale, so their markers count about alike.")
    return markers.anchored_scales(values)


def _scores(study: Study, table: pd.DataFrame) -> Estimate:
    """MCP-counter's (Becht 2016): the mean of the markers' logs."""
    logs = values_of(study, table["gene"])
    if study.scale not in ("log", "z"):
        note(f"Took log2({'value' if study.scale == 'linear' else 'CPM'} + 1).")
        logs = np.log2(np.maximum(logs, 0) + 1)
    note(
        "These are scores, and not fractions: compare one between samples, and never with another cell type's."
    )
    measured = pd.DataFrame({"markers": np.sum(~np.isnan(logs), axis=1)}, study.samples)
    return Estimate(_means(logs, table, study.samples), measured)


def _mixtures(study: Study, genes: pd.Index, per_length: bool) -> np.ndarray:
    values = values_of(study, genes)
    if not per_length or study.scale == "linear":
        return values
    lengths = gene_lengths(genes, study.species)
    return values * np.nan_to_num(np.nanmedian(lengths) / lengths, nan=1)


def _fits_better_per_length(study: Study, signature: pd.DataFrame) -> bool:
    """A signature does not say whether it holds TPM or CPM, but counts fit it better in its own unit."""
    if study.scale == "linear" or study.species == OTHER:
        return False
    if np.isnan(gene_lengths(signature.index, study.species)).mean() > 0.5:
        return False
    from unplait.cells.regression import fit_mixtures, weighted

    typical = np.array([mean_of_seen(_mixtures(study, signature.index, way).T) for way in (False, True)])
    fitted = fit_mixtures(weighted, signature.to_numpy(), typical)[0] @ signature.to_numpy().T
    plain, divided = row_correlations(fitted**0.25, typical**0.25)
    note(
        f"Took counts per million, {'and' if divided > plain else 'not'} divided by gene length, which fits the signature better."
    )
    return bool(divided > plain)


def _regress(study: Study, deconvolver: Deconvolver, permutations: int, seed: int) -> Estimate:
    from unplait.cells import regression

    method, table = regression.METHODS[deconvolver.method], deconvolver.table
    signature, mixtures = table.to_numpy(float), _mixtures(study, table.index, deconvolver.per_length)
    fractions, rmse, correlation = regression.fit_mixtures(method, signature, mixtures)
    fit = pd.DataFrame({"rmse": rmse, "correlation": correlation}, study.samples)
    if permutations and not np.isnan(correlation).all():
        fit["p"] = regression.permutation_p(method, signature, mixtures, correlation, permutations, seed)
    if (poor := correlation < 0.3).any():
        note(
            f"The signature fits {poor.sum():,} of {len(poor):,} samples poorly (correlation under 0.3): "
            f"{listing(study.samples[poor], 4)}. Check that it suits this tissue and platform."
        )
    return Estimate(pd.DataFrame(fractions, study.samples, table.columns), fit)
