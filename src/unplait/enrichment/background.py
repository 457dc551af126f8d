"""Over-representation of gene lists among the genes that were measured."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from unplait.errors import count, require
from unplait.genes import OTHER
from unplait.genes.collections import enrichment_collections
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import Membership, align_sets
from unplait.io.gene_sets import SetSources, gather_sets
from unplait.notes import note, prefixed
from unplait.stats.fdr import benjamini_hochberg
from unplait.stats.fisher import overlap_p

SIGNIFICANT_FDR = 0.05
MIN_SET_SIZE = 5
Lists = Mapping[str, Collection[str]]


def measured_sets(
    genes: pd.Index,
    species: str,
    sets: SetSources | None,
    keep_ids: bool,
    min_size: int,
    max_size: int | None,
) -> Membership:
    """The gene sets among `genes`, without those too small or too large to test. By default the built-in ones."""
    require(
        sets is not None or species != OTHER,
        "the ids are not human or mouse genes, so the built-in gene sets do not apply. Give your own with --sets, "
        "or say --species.",
    )
    require(max_size is None or max_size >= min_size, "the largest set size is below the smallest.")
    with prefixed(None if sets is None else "Gene sets: "):
        given = gather_sets(enrichment_collections(species) if sets is None else sets, species)
        membership = align_sets(given, genes, species, keep_ids=keep_ids)
    sizes, smallest = membership.sizes, max(min_size, 1)
    if not (sizes >= smallest).any():
        others = sorted(set().union(*given.values()))
        raise too_few_in_common(int(sizes.max(initial=0)), smallest, genes, others, "the gene sets")
    largest = min(max_size or len(genes), len(genes) - 1)
    kept = np.flatnonzero((sizes >= smallest) & (sizes <= largest))
    require(
        len(kept),
        f"every gene set holds more than {largest:,} of the {len(genes):,} measured genes. Give all the measured genes, "
        "or raise --max-set-size.",
    )
    limits = f"{smallest} to {max_size:,}" if max_size else f"at least {smallest}"
    note(f"Tested {count(len(kept), 'gene set')} of {len(given):,} (those with {limits} measured genes).")
    return membership.subset(sets=kept)


class _Tests(NamedTuple):
    members: np.ndarray  # positions among the background's genes
    overlaps: np.ndarray
    p: np.ndarray
    fdr: np.ndarray
    best_first: np.ndarray  # the sets that overlap at all


@dataclass(frozen=True)
class Background:
    """The measured genes and their sets. Preparing it takes half a second; each list then takes milliseconds."""

    membership: Membership

    @classmethod
    def of(
        cls,
        genes: Sequence[str] | pd.Index,
        species: str,
        sets: SetSources | None = None,
        *,
        keep_ids: bool = False,
        min_set_size: int = MIN_SET_SIZE,
        max_set_size: int | None = None,
    ) -> Background:
        """`genes` are named as a Study names them. By default the sets are GO's processes and the built-in pathways."""
        distinct = pd.Index(genes, dtype=object).unique()
        return cls(measured_sets(distinct, species, sets, keep_ids, min_set_size, max_set_size))

    @cached_property
    def _by_gene(self) -> sparse.csr_array:
        return self.membership.matrix.tocsr()

    def _tests(self, genes: Collection[str]) -> _Tests:
        measured, sizes = self.membership.genes, self.membership.sizes
        positions = pd.unique(measured.get_indexer(pd.Index(list(genes), dtype=object)))
        members = positions[positions >= 0]
        overlaps = np.bincount(self._by_gene[members].indices, minlength=len(sizes))
        p = overlap_p(overlaps, sizes, len(members), len(measured))
        touched = np.flatnonzero(overlaps)
        order = np.lexsort((-overlaps[touched], p[touched]))
        # Sets with no overlap were tested too: leaving them out would make the FDR too small.
        return _Tests(members, overlaps, p, benjamini_hochberg(p), touched[order])

    def _rows(self, name: str, tests: _Tests, shown: np.ndarray) -> pd.DataFrame:
        sizes, overlaps = self.membership.sizes[shown], tests.overlaps[shown]
        expected = sizes * len(tests.members) / len(self.membership.genes)
        hits = self._by_gene[tests.members].tocsc()[:, shown]
        genes = self.membership.genes.to_numpy()[tests.members][hits.indices].tolist()
        ends = hits.indptr.tolist()
        return pd.DataFrame(
            {
                "list": np.full(len(shown), name, dtype=object),
                "gene_set": self.membership.sets[shown],
                "overlap": overlaps,
                "list_size": len(tests.members),
                "set_size": sizes,
                "expected": expected,
                "fold": overlaps / np.where(expected > 0, expected, np.nan),
                "p": tests.p[shown],
                "fdr": tests.fdr[shown],
                "genes": np.array([", ".join(genes[a:b]) for a, b in pairwise(ends)], dtype=object),
            }
        )

    def test(self, lists: Lists, *, top: int | None = None, max_p: float = 1.0) -> pd.DataFrame:
        """A row for each list and each set that it overlaps, best first. The FDR is within a list.

        Genes outside the background are passed over. `top` and `max_p` limit the rows, and leave the FDR as it is.
        """
        tables = []
        for name, genes in lists.items():
            tests = self._tests(genes)
            tables.append(self._rows(name, tests, tests.best_first[tests.p[tests.best_first] <= max_p][:top]))
        return pd.concat(tables, ignore_index=True) if tables else self.test({"": []})

    def describe(self, name: str, genes: Collection[str], tests: pd.DataFrame) -> pd.DataFrame:
        """The rows of `test`, for the gene sets of other `tests`, whose p and fdr they get."""
        rows = self._rows(name, self._tests(genes), self.membership.sets.get_indexer(tests.index))
        return rows.assign(p=tests["p"].to_numpy(), fdr=tests["fdr"].to_numpy())

    def names(self, lists: Lists) -> pd.Series:
        """Each list's best set, or '' where none has an FDR below 0.05."""
        return best_names(self.test(lists, top=1), list(lists))


def best_names(table: pd.DataFrame, lists: Sequence[str]) -> pd.Series:
    """The same, from a table of tests."""
    best = table[table["fdr"] < SIGNIFICANT_FDR].drop_duplicates("list").set_index("list")["gene_set"]
    return best.astype(object).reindex(lists, fill_value="").rename("name")
