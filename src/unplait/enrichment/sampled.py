"""Gene sets in a comparison of genes, tested on its samples.

Each set's score is put through the comparison's own design. So genes that rise and fall together count as one, where
a test of the ranking would count each, and find sets in any comparison.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from unplait.comparison.compare import answer
from unplait.comparison.question import Question
from unplait.comparison.saved import NOT_OF_GENES, comparison_folder, is_of_genes, load_samples
from unplait.comparison.tables import Comparison
from unplait.core.features import Features
from unplait.enrichment.scores import mean_scores, z_scores_of
from unplait.errors import listing, require, require_choice
from unplait.genes.sets import Membership
from unplait.notes import note, prefixed


@dataclass(frozen=True)
class Compared:
    table: pd.DataFrame  # the genes' tests
    data: Features
    question: Question

    @classmethod
    def of(cls, source: object) -> Compared | None:
        """From what compare returned or wrote. None for anything else."""
        if isinstance(source, Comparison):
            require(is_of_genes(source.data), NOT_OF_GENES)
            return cls(source.table, source.given, source.question)
        folder = comparison_folder(source)
        return None if folder is None else cls(*load_samples(folder))

    def contrast(self, wanted: str | None) -> str:
        names = list(contrast_names(self.table).unique())
        require(wanted or len(names) == 1, f"choose a --contrast from: {listing(names, 30)}.")
        require_choice("--contrast", wanted or names[0], names)
        return wanted or names[0]

    def test_sets(self, membership: Membership) -> pd.DataFrame:
        """Effect, t, p and fdr, by contrast and gene set."""
        data = self.data
        scores = z_scores_of(np.ascontiguousarray(data.values[membership.genes]))
        sets = Features(
            mean_scores(scores, membership, data.values.index), data.sheet, data.origin.derived("scores")
        )
        with prefixed(None):
            table = answer(sets, replace(self.question, trend=False)).table
        note("Tested each set's mean z-score in the samples, with the design of the comparison.")
        return table.set_index([contrast_names(table), "feature"])[["effect", "t", "p", "fdr"]]


def contrast_names(table: pd.DataFrame) -> pd.Series:
    return (table["contrast"] + (" in " + table["stratum"] if "stratum" in table else "")).rename("contrast")
