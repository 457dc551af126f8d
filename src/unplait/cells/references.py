"""The user's own signature or markers, matched to a study's genes."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from unplait.core.study import Data, Study
from unplait.errors import InputError, concerning, count, listing, require, require_choice
from unplait.genes import OTHER
from unplait.genes.identifiers import locate, too_few_in_common
from unplait.genes.sets import GeneSets, align_sets
from unplait.io.gene_sets import SetSources, gather_sets, ids_in_sets
from unplait.notes import note, prefixed
from unplait.prepare.loading import as_table, load_study
from unplait.prepare.naming import KnownIds
from unplait.prepare.reading import Reading

MOST_TYPES = 100
SIGNATURE_FILE, MARKERS_FILE = "signature.tsv", "markers.gmt"


def in_folder(source: Data, name: str) -> Data:
    """A folder that `signature` wrote stands for its file of this name."""
    if isinstance(source, list | tuple):
        return [in_folder(each, name) for each in source]
    is_ours = isinstance(source, str | Path) and (Path(source) / name).is_file()
    return Path(source) / name if is_ours else source


def name_of(source: Data) -> str:
    return str(source) if isinstance(source, str | Path) else ""


def known_ids(signature: Data, markers: SetSources | None) -> set[str]:
    """Ids that show which axis of a table holds its features, where they are not genes."""
    if signature is None:
        return ids_in_sets(markers)
    with prefixed(None), concerning(name_of(signature)):
        table = as_table(in_folder(signature, SIGNATURE_FILE), Reading())
    return {*max(table.rows.index, table.columns.index, key=len)}


def read_signature(source: Data, scale: str | None, as_written: bool, known: KnownIds = tuple) -> Study:
    """Its cell types are the samples, on the linear scale."""
    table = as_table(in_folder(source, SIGNATURE_FILE), Reading())
    require(
        min(table.values.shape) <= MOST_TYPES,
        f"has {min(table.values.shape):,} cell types, and the limit is {MOST_TYPES}. To build a signature from samples, use 'unplait signature'.",
    )
    # Its cell types differ as samples never do, so the checks for a study's scale would misfire.
    stated = scale or ("log" if _looks_logged(table.values) else "linear")
    shape = table.values.shape
    axis = None if min(shape) * 3 > max(shape) else "rows" if shape[0] > shape[1] else "columns"
    own = load_study(
        table,
        None,
        Reading(stated.replace("log", "log2"), None, as_written, genes_in=axis, zeros="real"),
        known,
    )
    require(len(own.samples) > 1, "has one cell type, and fractions need at least two.")
    require(
        stated == "log" or np.mean(own.values < 0) < 0.1,
        "has many negative values, so it does not hold levels of expression. Give linear values or logs.",
    )
    return own.unlogged()


def match_signature(source: Data, study: Study, scale: str | None) -> pd.DataFrame:
    """The study's genes × cell types, on the linear scale."""
    require_choice("the signature's scale", scale or "linear", ("linear", "log"))
    source, as_written = in_folder(source, SIGNATURE_FILE), study.keep_ids or study.species == OTHER
    with concerning(name_of(source) or "the signature"), prefixed("Signature: "):
        own = read_signature(source, scale, as_written, lambda: study.genes)
        own, written = own.as_species(study.species), own.genes
        signature = own.frame().T.rename_axis(index="gene", columns=None).astype(float)
        complete = signature.notna().all(axis=1) & signature.any(axis=1)
        if not complete.all():
            note(f"Dropped {count(int((~complete).sum()), 'gene')} with missing values or only zeros.")
    measured = study.genes[~np.isnan(study.values).all(axis=0)]
    found = np.where(complete, locate(signature.index.to_numpy(), measured.to_numpy(), exact=as_written), -1)
    signature, types = signature[found >= 0].set_axis(measured[found[found >= 0]]), signature.shape[1]
    signature = signature[~signature.index.duplicated()].sort_index().rename_axis("gene")
    needed = max(types + 1, min(len(written), 2 * types), min(len(written) // 4, 200))
    with concerning(study.source):
        if len(signature) < needed:
            raise too_few_in_common(len(signature), needed, study.genes, written, "the signature")
    note(f"Used {len(signature):,} of the signature's {len(written):,} genes, for {types} cell types.")
    with concerning(name_of(source)):
        _check_distinct(signature)
    return signature


def _looks_logged(values: np.ndarray) -> bool:
    """Logs stay under 40. Small linear values, such as shares of a total, have a long tail."""
    positive = values[np.isfinite(values) & (values > 0)]
    require(len(positive), "has no positive values.")
    return bool(1 < positive.max() < 40 and positive.max() < 15 * np.quantile(positive, 0.9))


def _check_distinct(signature: pd.DataFrame) -> None:
    values = signature.to_numpy()
    _, sizes, vectors = np.linalg.svd(values / (np.linalg.norm(values, axis=0) + 1e-300), full_matrices=False)
    tangled = np.abs(vectors[sizes < 1e-7 * sizes[0]]).sum(axis=0) > 1e-4
    if tangled.any():
        raise InputError(
            f"on the genes that were measured, the signature cannot tell apart {listing(signature.columns[tangled])}: "
            "one is empty, or a copy or blend of others. Leave it out."
        )


def match_markers(sources: SetSources, study: Study, *, exclusive: bool) -> GeneSets:
    """Each cell type's measured markers. If exclusive, without those that mark several."""
    with prefixed("Markers: "):
        given = gather_sets(sources, study.species)
        measured = study.genes[~np.isnan(study.values).all(axis=0)]
        found = align_sets(given, measured, study.species, keep_ids=study.keep_ids).to_sets()
    times, written = Counter(gene for genes in found.values() for gene in genes), sorted(ids_in_sets(given))
    with concerning(study.source):
        if len(times) < (needed := max(min(len(written), 2), min(len(written) // 10, 50))):
            raise too_few_in_common(len(times), needed, study.genes, written, "the markers")
    shared = {gene for gene in times if times[gene] > 1 and exclusive}
    if shared:
        note(f"Dropped {count(len(shared), 'marker')} of more than one cell type.")
    sets = {name: genes for name in given if (genes := sorted(set(found[name]) - shared))}
    if len(sets) < len(given):
        note(f"Left out {listing(name for name in given if name not in sets)}, with no marker left.")
    require(
        not exclusive or 2 <= len(sets) <= MOST_TYPES,
        f"fractions need 2 to {MOST_TYPES} cell types with markers of their own, and there are {len(sets):,}. Try --method scores.",
    )
    note(
        f"Used {len(times) - len(shared):,} of the {len(written):,} markers, for {count(len(sets), 'cell type')}."
    )
    return sets
