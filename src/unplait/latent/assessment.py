"""How good a model is, by the measures of the MultiPLIER paper."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from unplait.core.study import Data
from unplait.errors import InputError, listing, require
from unplait.genes.identifiers import to_symbols, too_few_in_common
from unplait.genes.sets import align_sets
from unplait.io.gene_sets import SetSources, gather_sets, ids_in_sets
from unplait.io.sheets import Sheet
from unplait.latent.exchange import open_model
from unplait.latent.model import NAMING_FDR, Model
from unplait.latent.transfer import load_for, model_columns, project_study
from unplait.notes import prefixed
from unplait.prepare.reading import Reading
from unplait.stats.auc import auc_matrix
from unplait.stats.fdr import benjamini_hochberg


@dataclass(frozen=True)
class Assessment:
    """A table is None if what it needs was not given."""

    summary: pd.Series
    sparsity: pd.DataFrame  # for each LV
    held_out: pd.DataFrame | None  # each set of the other collection, with its best LV
    separation: pd.DataFrame | None  # each pair of related groups of sets
    matches: pd.DataFrame | None  # each LV's best match in the other model
    components: (
        pd.DataFrame | None
    )  # each sample's first two principal components of all, named and unnamed LVs


def assess(
    model: Any,
    *,
    held_out: SetSources | None = None,
    separate: Sequence[tuple[str, str]] = (),
    against: Any = None,
    data: Data | None = None,
    samples: Sheet | None = None,
    **reading: Any,
) -> Assessment:
    """Judge a model. The options are those of `unplait assess`."""
    model = open_model(model)
    summary = coverage(model)
    activities = other_activities = held = matches = None
    if data is not None:
        study = load_for(model, data, samples, Reading(**reading))
        activities = project_study(model, study).activities
    if held_out is not None:
        held = held_out_sets(model, held_out)
        summary["held_out_coverage"] = float(np.mean(held["fdr"] < NAMING_FDR))
    if against is not None:
        other = open_model(against)
        with prefixed("Other model: "):
            other_activities = None if activities is None else project_study(other, study).activities
        matches = best_matches(model, other, activities, other_activities)
    separated = pd.DataFrame([separation(model, *pair) for pair in separate]) if separate else None
    components = None
    if activities is not None:
        components = principal_components(model, activities)
        components = components.join(
            study.sheet.drop(columns=components.columns, errors="ignore"), on="sample"
        )
    return Assessment(
        pd.Series(summary, name="value").rename_axis("measure"),
        sparsity(model),
        held,
        separated,
        matches,
        components,
    )


def confirmed(model: Model) -> pd.DataFrame:
    return model.associations[model.associations["fdr"] < NAMING_FDR]


def coverage(model: Model) -> dict[str, float]:
    """Without validation, nothing is known of coverage, which is not the same as none."""
    validated = len(model.prior.sets) and model.provenance.get("settings", {}).get("holdout")
    known = 1.0 if validated or model.associations["fdr"].notna().any() else np.nan
    return {
        "latent_variables": len(model.lvs),
        "pathway_coverage": known * confirmed(model)["gene_set"].nunique() / max(len(model.prior.sets), 1),
        "lvs_with_a_pathway": known * confirmed(model)["lv"].nunique() / len(model.lvs),
        "zero_loadings": float(np.mean(model.loadings.to_numpy() == 0)),
        "zero_gene_set_weights": float(np.mean(model.weights.to_numpy() == 0))
        if model.weights.size
        else np.nan,
    }


def sparsity(model: Model) -> pd.DataFrame:
    columns = {
        "name": model.names,
        "share_of_genes": (model.loadings > 0).mean(),
        "gene_sets": (model.weights > 0).sum(),
        "confirmed_gene_sets": confirmed(model)["lv"].value_counts().reindex(model.lvs, fill_value=0),
    }
    return pd.DataFrame(columns).rename_axis("lv")


def _symbols(model: Model) -> pd.Index:
    with prefixed(None):
        return (
            pd.Index(to_symbols(model.genes.to_numpy(), model.species), dtype=object)
            if model.keep_ids
            else model.genes
        )


def held_out_sets(model: Model, sources: SetSources, min_size: int = 10) -> pd.DataFrame:
    """Every set is tested against every LV, and the FDR is over all those tests."""
    with prefixed("Held-out sets: "):
        sets = gather_sets(sources, model.species)
        membership = align_sets(sets, _symbols(model), model.species, keep_ids=False)
    seen = membership.sets.intersection(model.prior.sets)
    require(
        seen.empty,
        f"{len(seen):,} of the held-out gene sets were in the model's prior, so they would test nothing: {listing(seen, 3)}.",
    )
    membership = membership.subset(
        sets=np.flatnonzero((membership.sizes >= min_size) & (membership.sizes < len(model.genes)))
    )
    if not len(membership.sets):
        raise too_few_in_common(0, min_size, model.genes, sorted(ids_in_sets(sets)), "the held-out gene sets")
    auc, p = auc_matrix(model.loadings.to_numpy(), membership.matrix)
    fdr = benjamini_hochberg(p.ravel()).reshape(p.shape)
    best = np.arange(len(p)), np.argmin(p, axis=1)
    columns = {
        "genes": membership.sizes,
        "lv": model.lvs[best[1]],
        "auc": auc[best],
        "p": p[best],
        "fdr": fdr[best],
    }
    return pd.DataFrame(columns, membership.sets.rename("gene_set")).sort_values("p")


def separation(model: Model, first: str, second: str) -> dict[str, Any]:
    """Two groups of sets, each given as a pattern, are separated if each has an LV that the other does not."""
    found = []
    for pattern in (first, second):
        try:
            names = [name for name in model.prior.sets if re.search(pattern, name, re.I)]
        except re.error as error:
            raise InputError(f"{pattern!r} is not a regular expression: {error}.") from error
        require(names, f"no gene set of the model matches {pattern!r}.")
        found.append(set(confirmed(model).loc[confirmed(model)["gene_set"].isin(names), "lv"]))
    own = {"first_only": found[0] - found[1], "second_only": found[1] - found[0], "both": found[0] & found[1]}
    listed = {name: ", ".join(model.lvs[model.lvs.isin(lvs)]) for name, lvs in own.items()}
    return {
        "first": first,
        "second": second,
        "separated": bool(own["first_only"] and own["second_only"]),
        **listed,
    }


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    centred = [np.nan_to_num(each - each.mean(axis=0)) for each in (first, second)]
    sizes = np.outer(*(np.linalg.norm(each, axis=0) for each in centred))
    return centred[0].T @ centred[1] / np.where(sizes > 0, sizes, np.nan)


def best_matches(
    model: Model,
    other: Model,
    activities: pd.DataFrame | None = None,
    other_activities: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Each LV's most correlated LV of another model: by loadings over their common genes, and by activities."""
    with prefixed(None):
        columns = model_columns(model, _symbols(other), other.species, keep_ids=False)
    common = columns >= 0
    if common.sum() < (needed := max(10, min(len(model.genes), len(other.genes)) // 10)):
        raise too_few_in_common(int(common.sum()), needed, model.genes, other.genes, "the other model")
    by_loadings = _correlations(model.loadings.to_numpy()[common], other.loadings.to_numpy()[columns[common]])
    rows, best = np.arange(len(model.lvs)), np.argmax(np.nan_to_num(by_loadings, nan=-2), axis=1)
    table = {
        "name": model.names,
        "match": other.lvs[best],
        "match_name": other.names.to_numpy()[best],
        "loadings_r": by_loadings[rows, best],
    }
    if activities is not None and other_activities is not None:
        by_activity = _correlations(activities.to_numpy(), other_activities.to_numpy())
        closest = np.argmax(np.nan_to_num(by_activity, nan=-2), axis=1)
        table |= {
            "activities_r": by_activity[rows, best],
            "match_by_activities": other.lvs[closest],
            "best_activities_r": by_activity[rows, closest],
        }
    return pd.DataFrame(table, model.lvs).rename_axis("lv")


def principal_components(model: Model, activities: pd.DataFrame) -> pd.DataFrame:
    activities, tables = activities.dropna(axis=1, how="all").dropna(), []
    named = (model.names[activities.columns] != "").to_numpy()
    for title, kept in (("all", np.ones(len(named), bool)), ("named", named), ("unnamed", ~named)):
        if kept.sum() >= 2:
            centred = activities.to_numpy()[:, kept] - activities.to_numpy()[:, kept].mean(axis=0)
            variances, axes = np.linalg.eigh(centred.T @ centred)
            scores, shares = centred @ axes[:, :-3:-1], variances[:-3:-1] / variances.sum()
            tables.append(
                pd.DataFrame(
                    {
                        "sample": activities.index,
                        "lvs": title,
                        "pc1": scores[:, 0],
                        "pc2": scores[:, 1],
                        "pc1_variance": shares[0],
                        "pc2_variance": shares[1],
                    }
                )
            )
    require(tables, "principal components need at least two LVs.")
    return pd.concat(tables, ignore_index=True)
