"""Enrichment, as functions."""

from __future__ import annotations  # help() must not look for names that only type checkers import

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from unplait.core.covariates import column_and_reference
from unplait.enrichment.background import MIN_SET_SIZE
from unplait.enrichment.lists import choose_lists, is_ids, read_lists
from unplait.enrichment.overrepresentation import (
    Enrichment,
    lists_and_background,
    of_comparison,
    over_representation,
)
from unplait.enrichment.sampled import Compared
from unplait.errors import InputError, concerning, require
from unplait.genes.collections import COLLECTIONS, DEFAULT
from unplait.io.features import read_named_numbers
from unplait.io.gene_sets import gather_sets, ids_in_sets
from unplait.io.sheets import Sheet
from unplait.prepare.reading import Reading

if TYPE_CHECKING:
    from unplait.enrichment.ranked import GSEA


def _set_sources(sets: Any) -> Any:
    """Gene sets as usual, and also a map's folder, or the ids of one set."""
    if not is_ids(sets):
        return sets
    sources = list(sets)
    if len(sources) >= MIN_SET_SIZE and not any(
        not isinstance(each, str) or each in (DEFAULT, *COLLECTIONS) or Path(each).exists()
        for each in sources
    ):
        return read_lists(sets)
    return [_set_sources(each) for each in sources] or None


def _compared(source: Any, reading: Reading) -> Compared | None:
    compared = Compared.of(source)
    require(
        not (compared and (reading.where or reading.exclude)),
        "a comparison keeps its samples. Give --where and --exclude to 'unplait compare'.",
    )
    return compared


def enrich(
    lists: Any,
    background: Any = None,
    sets: Any = None,
    *,
    only: Sequence[str | int] | str | int | None = None,
    top_genes: int = 50,
    min_set_size: int = MIN_SET_SIZE,
    max_set_size: int | None = None,
    **reading: Any,
) -> Enrichment:
    """Which gene sets hold more of a list's genes than chance would give. The options are those of `unplait enrich`.

    `lists` is a list of genes, a dictionary of lists, a file of either, a map or its folder, a fitted PLIER, a table
    of tests, or what `compare` returned or wrote.
    `background` is the measured genes: ids, a file of them, or the expression data. A map and a model know theirs.
    "annotated" takes every gene of the gene sets.
    `sets` are by default GO's biological processes and the built-in pathways and markers.
    """
    sets, how = _set_sources(sets), Reading(**reading)
    if compared := _compared(lists, how):
        require(background is None, "a comparison's own genes are its background. Leave out --background.")
        return of_comparison(compared, sets, only, min_set_size, max_set_size)
    named, measured = lists_and_background(lists, background, sets, how, top_genes)
    return over_representation(named, measured, sets, only, min_set_size, max_set_size, lists)


def gsea(
    data: Any,
    sets: Any = None,
    samples: Sheet | None = None,
    *,
    by: str | None = None,
    case: str | None = None,
    reference: str | None = None,
    subject: str | None = None,
    batch: str | None = None,
    contrast: str | None = None,
    only: Sequence[str | int] | str | int | None = None,
    permutations: int = 1000,
    weight: float = 1.0,
    min_set_size: int = MIN_SET_SIZE,
    max_set_size: int | None = None,
    seed: int = 0,
    **reading: Any,
) -> GSEA:
    """Whether gene sets gather at one end of a ranking. The options are those of `unplait gsea`.

    With `by`, a column of the sample sheet, `data` is expression, and samples are permuted. What `compare` returned
    or wrote is tested on its samples too. Otherwise `data` is a ranked list (a Series or a file), and genes are permuted.
    """
    from unplait.enrichment import ranked

    testing = ranked.Testing(permutations, weight, min_set_size, max_set_size, seed)
    sets, how = _set_sources(sets), Reading(**reading)
    if only:
        require(sets is not None, "--only chooses among the gene sets of --sets.")
        sets = choose_lists(gather_sets(sets, how.species or "human"), only)
    by, reference = column_and_reference(by, reference)
    if by:
        from unplait.prepare.loading import load_study

        require(not contrast, "--contrast is for a ranked list. Name the groups with --case and --reference.")
        study = load_study(data, samples, how, lambda: ids_in_sets(sets))
        return ranked.between_groups(study, sets, by, case, reference, subject, batch, testing)
    if isinstance(data, list | tuple) and len(data) == 1:
        data = data[0]
    if isinstance(data, pd.DataFrame) and data.shape[1] == 1:
        data = data.iloc[:, 0]
    advice = "To compare two groups of a study, name their column of the sample sheet with --by."
    require(samples is None and not (case or reference or subject or batch), advice)
    if compared := _compared(data, how):
        return ranked.of_comparison(compared, contrast, sets, testing)
    require(isinstance(data, pd.Series | str | Path), advice)
    require(not contrast, "--contrast is for the results of 'unplait compare'.")
    require(not (how.where or how.exclude), "a ranked list has no samples to choose among.")
    if isinstance(data, pd.Series):
        return ranked.on_ranking(data, sets, how, testing)
    try:
        ranking = read_named_numbers(Path(data))
    except InputError as error:
        error.args = (f"{error} {advice}" if "one column of numbers" in str(error) else str(error),)
        raise
    with concerning(data):
        return ranked.on_ranking(ranking, sets, how, testing)
