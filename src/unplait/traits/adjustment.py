"""Which genotypes the structure is found in, and the account of what was adjusted for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from unplait.errors import concerning, count, listing, require
from unplait.notes import note, prefixed
from unplait.traits.genotypes import Source, genotypes_of, open_genotypes
from unplait.traits.markers import sample_variants
from unplait.traits.options import Scan
from unplait.traits.regression import Cohort
from unplait.traits.structure import MANY_MARKERS, MOST_PEOPLE, Structure, find_structure


@dataclass(frozen=True)
class Adjustment:
    summary: str
    markers: int  # the unlinked variants that it rests on
    ancestry: pd.DataFrame  # people × principal components
    relatives: pd.DataFrame  # pairs: person, relative, relatedness
    traits: pd.DataFrame  # heritability and genomic_control, each only if it was used


def structure_of(source: Source, wanted: pd.Index, people: pd.Index, options: Scan) -> Structure:
    """For `people`, who are those of the `wanted` that `source` has."""
    if options.structure == "none":
        return Structure.none(np.empty((0, len(people)), np.float32))
    require(
        len(people) <= MOST_PEOPLE,
        f"has {len(people):,} people, and ancestry and relatives can be found among {MOST_PEOPLE:,} at most. "
        "Leave out relatives, and give components of ancestry as --covariates, with --structure none.",
    )
    with concerning(options.structure_from), prefixed(None):
        if options.structure_from is None:
            genotypes = genotypes_of(source, wanted, options.field, options.keep_filtered)
        else:
            genotypes = genotypes_of(open_genotypes(options.structure_from), people, None, False)
        lacking = people.difference(genotypes.samples)
        require(lacking.empty, f"lacks {listing(lacking)}. --structure-from needs everyone who is tested.")
        variants = sample_variants(genotypes, options.min_call_rate)
        return find_structure(variants.take(genotypes.samples.get_indexer(people), axis=1))


def adjustment_of(
    structure: Structure, axes_added: int, cohorts: list[Cohort], values: pd.DataFrame, options: Scan
) -> Adjustment:
    people, pairs = values.index, sparse.triu(structure.relatedness).tocoo()
    twins = np.flatnonzero(structure.genomes != np.arange(len(people)))
    relatives = pd.DataFrame(
        {
            "person": people[np.append(structure.genomes[twins], pairs.row)],
            "relative": people[np.append(twins, pairs.col)],
            "relatedness": np.append(np.ones(len(twins)), pairs.data).round(3),
        }
    )
    traits = pd.DataFrame(
        {
            "heritability": np.concatenate([cohort.heritabilities[cohort.models] for cohort in cohorts]),
            "genomic_control": np.concatenate([cohort.control for cohort in cohorts]).round(3),
        },
        values.columns[np.concatenate([cohort.traits for cohort in cohorts])],
    )
    inflated = int((traits["genomic_control"] > 1).sum())
    steps = {
        f"ancestry, with {count(axes_added, 'principal component')}": axes_added,
        f"{count(pairs.nnz, 'pair')} of relatives, with a mixed model": pairs.nnz,
        f"{count(twins.size, 'repeated genome')} (twins, or one person twice), by averaging": twins.size,
        f"inflation in {count(inflated, 'trait')}, by genomic control": inflated,
    }
    summary = _summary([text for text, number in steps.items() if number], structure, options)
    note(summary, repeat=options.structure == "none")
    components = structure.ancestry / np.linalg.norm(structure.ancestry, axis=0)
    return Adjustment(
        summary,
        len(structure.markers),
        pd.DataFrame(components, people, [f"PC{at + 1}" for at in range(components.shape[1])]),
        relatives,
        traits.loc[:, [pairs.nnz > 0, inflated > 0]],
    )


def _summary(steps: list[str], structure: Structure, options: Scan) -> str:
    if options.structure == "none":
        return "Did not adjust for ancestry or relatives (--structure none)."
    markers = count(len(structure.markers), "unlinked common variant")
    sentences = []
    if steps:
        sentences.append(f"From {markers}, adjusted for {'; '.join(steps)}. --structure none turns this off.")
    if not structure.shows_relatives:
        unseen = "relatives" if structure.ancestry.size else "ancestry or relatives"
        sentences.append(
            f"Could not check for {unseen}: {markers} in {len(structure.genomes):,} people are too few. "
            "Give genome-wide genotypes with --structure-from."
        )
    elif structure.ancestry.size and len(structure.markers) < MANY_MARKERS:
        sentences.append(
            "So few variants show ancestry only roughly. Give genome-wide genotypes with --structure-from."
        )
    beyond = " beyond the covariates" * bool(structure.ancestry.size)
    return " ".join(sentences) or f"Found no relatives and no differences in ancestry{beyond}, in {markers}."
