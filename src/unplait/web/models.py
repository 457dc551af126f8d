"""What a model's pages show: its LVs, their genes and gene sets, and each gene's LVs."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from unplait.genes.identifiers import locate, to_symbols
from unplait.latent.model import Model
from unplait.latent.storage import load_model
from unplait.notes import prefixed
from unplait.web.catalogue import Result
from unplait.web.keeping import kept
from unplait.web.problems import NotFound

GENES_SEARCHED = 50
_FLAGS = ("one sample", "batch", "depth")


class ModelPages:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.labels = model.labels

    @cached_property
    def lvs(self) -> pd.DataFrame:
        table = self.model.table().loc[self.model.best_first].drop(columns=["p", "gene_sets"])
        return table.dropna(axis=1, how="all")[
            lambda kept: [*kept.columns.drop("top_genes"), "top_genes"]
        ].reset_index()

    @cached_property
    def searchable(self) -> pd.Series:
        """For each row of `lvs`, its gene sets and top genes."""
        sets = self.model.associations.groupby("lv")["gene_set"].agg(" ".join)
        genes = self.model.gene_sets(GENES_SEARCHED)
        return self.lvs["lv"].map(lambda lv: f"{sets.get(lv, '')} {' '.join(genes[lv])}")

    def key(self, lv: str) -> str:
        if lv not in self.model.lvs:
            raise NotFound(f"the model has no {lv}.")
        return lv

    def weights(self, lv: str) -> pd.DataFrame:
        column = self.model.loadings[self.key(lv)].to_numpy()
        rows = np.argsort(-column, kind="stable")[: np.count_nonzero(column > 0)]
        return pd.DataFrame(
            {
                "rank": np.arange(1, len(rows) + 1),
                "gene": self.model.genes[rows],
                "loading": column[rows],
                "in_gene_set": np.where(self.model.in_prior(lv)[rows], "yes", ""),
            }
        )

    def gene_sets(self, lv: str) -> pd.DataFrame:
        pairs = self.model.associations
        own = pairs.loc[
            pairs["lv"] == self.key(lv), ["gene_set", "auc", "fdr", "p", "weight", "genes_tested"]
        ]
        return own.sort_values(["p", "auc"], ascending=[True, False])

    def find_gene(self, name: str) -> str | None:
        """By its symbol in any letter case, or by an alias or id."""
        genes = self.model.genes
        position = locate([name], genes.to_numpy(), exact=False)[0]
        if position < 0 and not self.model.keep_ids:
            with prefixed(None):
                symbol = to_symbols([name], self.model.species, rows_of_table=False)[0]
            position = genes.get_indexer([symbol])[0]
        return None if position < 0 else str(genes[position])

    def suggestions(self, text: str, most: int = 8) -> list[str]:
        genes = self.model.genes
        starting = sorted(
            genes[genes.str.upper().str.startswith(text.upper())], key=lambda gene: (len(gene), gene)
        )
        return starting[:most] or list(filter(None, [self.find_gene(text)]))

    def gene(self, name: str) -> str:
        if (found := self.find_gene(name)) is None:
            raise NotFound(f"{name} is not among the model's {len(self.model.genes):,} genes.")
        return found

    def lvs_of(self, gene: str) -> pd.DataFrame:
        loadings = self.model.loadings
        own = loadings.loc[self.gene(gene)].to_numpy()
        table = pd.DataFrame(
            {
                "lv": loadings.columns,
                "name": self.labels.to_numpy(),
                "loading": own,
                "rank": (loadings.to_numpy() > own).sum(axis=0) + 1,
                "top_genes": list(self.model.descriptions["top_genes"].values()),
            }
        )
        return table[own > 0].sort_values(["rank", "loading"], ascending=[True, False])

    def sets_of(self, gene: str) -> pd.DataFrame:
        prior, pairs = self.model.prior, self.model.associations
        held = prior.matrix[[self.model.genes.get_loc(self.gene(gene))], :].nonzero()[1]
        users = pairs[pairs["gene_set"].isin(prior.sets[held])].groupby("gene_set")["lv"].agg(", ".join)
        table = pd.DataFrame({"gene_set": prior.sets[held], "genes": prior.sizes[held]})
        return table.assign(used_by=users.reindex(table["gene_set"], fill_value="").to_numpy()).sort_values(
            "genes"
        )


@kept(4)
def model_pages(result: Result) -> ModelPages:
    model = load_model(result.file("model.h5ad", withheld_too=True))
    if model.flags is not None and not result.shows("latent_variables.tsv"):
        # In its brackets, a flag names a sample or a column of the sheet.
        plain = ["; ".join(kind for kind in _FLAGS if f"; {kind}" in f"; {flags}") for flags in model.flags]
        model = replace(model, flags=np.array(plain, object))
    return ModelPages(model)
