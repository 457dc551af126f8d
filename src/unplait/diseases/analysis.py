"""What many diseases have in common (Wang et al. 2016): from a table of studies to the paper's four figures."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from unplait.diseases import composition, confounders, similarity
from unplait.diseases.datasets import Dataset, split_studies
from unplait.diseases.options import Survey
from unplait.diseases.sharing import common_response
from unplait.diseases.signatures import common_shares, read_signatures
from unplait.errors import concerning, listing, require
from unplait.genes.sets import GeneSets
from unplait.notes import note, prefixed
from unplait.prepare.features import genes_as_features
from unplait.prepare.overlaps import cohorts, find_overlaps
from unplait.prepare.reading import Reading
from unplait.prepare.studies import Labelled, Studies, read_studies
from unplait.progress import track


@dataclass(frozen=True)
class AcrossDiseases:
    """Data sets are in the order of the clustering. A table is empty where its analysis was not possible."""

    datasets: (
        pd.DataFrame
    )  # study, disease, in_cluster, cohort, sizes, covariates, counts of genes, properties
    fold_changes: pd.DataFrame  # genes × data sets, log2
    fdr: pd.DataFrame  # genes × data sets
    informative: pd.Index  # genes
    similarity: pd.DataFrame  # data sets × data sets
    tree: np.ndarray  # SciPy's linkage, whose leaves are numbered in that order
    genes: pd.DataFrame  # by gene: common ("up", "down" or ""), up_in, down_in, measured, mean_effect, fdr
    sharing: pd.DataFrame  # direction, at_least, genes, by_chance, fdr
    cell_sources: pd.DataFrame  # common genes × cell types
    from_sorted_cells: bool  # whether those are z-scores of expression, and not correlations with fractions
    cell_changes: pd.DataFrame  # method, dataset, cell_type, effect, t, p, fdr
    within_cells: (
        pd.DataFrame
    )  # dataset, cell_type, higher, lower, tested: by csSAM, and by SAM for "whole sample"
    cell_similarity: dict[str, pd.DataFrame]  # by cell type: data sets × data sets, clustered
    cluster_tests: pd.DataFrame
    signatures: pd.DataFrame
    signature_genes: pd.DataFrame

    @property
    def cluster(self) -> pd.Index:
        return self.datasets.index[self.datasets["in_cluster"]]

    @property
    def gene_sets(self) -> GeneSets:
        """The informative and the common genes, and what is left of each signature without the common ones."""
        sets = {"informative": list(self.informative)}
        sets |= {
            f"common {way}": list(self.genes.index[self.genes["common"] == way]) for way in ("up", "down")
        }
        for name in self.signatures.index:
            own = self.signature_genes[self.signature_genes["signature"] == name]
            sets[f"{name}, specific"] = list(own.loc[own["common"] == "", "gene"])
        return {name: genes for name, genes in sets.items() if genes}

    @property
    def cohesion(self) -> pd.Series:
        """The mean correlation of the cluster's independent pairs: of whole samples, and within each cell type."""
        members = self.datasets.loc[self.cluster, "cohort"]
        tables = {"whole sample": self.similarity, **self.cell_similarity}
        means = {name: similarity.mean_between(table, members) for name, table in tables.items()}
        return pd.Series(means, name="mean_correlation").rename_axis("profiles_of")


@dataclass
class _Findings:
    """What each study gives by itself."""

    logs: list[pd.DataFrame] = field(default_factory=list)
    tests: dict[str, pd.DataFrame] = field(default_factory=dict)
    changes: dict[tuple[str, str], pd.DataFrame] = field(default_factory=dict)
    within: dict[str, composition.Within] = field(default_factory=dict)
    following: list[tuple[pd.DataFrame, int]] = field(default_factory=list)

    def add(self, study: Labelled, datasets: list[Dataset], options: Survey) -> None:
        with concerning(f"study {study.name}"), prefixed(f"{study.name}: "):
            data, estimates = genes_as_features(study.study), composition.estimate_fractions(study, options)
            if study.study.scale == "z":
                note("Its fold changes are in SDs, since it holds z-scores.")
        self.logs.append(data.values)
        fractions = next(iter(estimates.values()), None)
        if fractions is not None and options.cells is None:
            self.following += filter(None, [composition.following(data.values, fractions, study.controls)])
        for dataset in datasets:
            self.tests[dataset.name] = dataset.differences(data)
            self.changes |= {
                (method, dataset.name): composition.cell_changes(dataset, table)
                for method, table in estimates.items()
            }
            with prefixed(f"{dataset.name}: "):
                if options.permutations and (
                    within := composition.changes_within(dataset, fractions, options)
                ):
                    self.within[dataset.name] = within


def survey(source: Studies, options: Survey, reading: Reading) -> AcrossDiseases:
    studies = read_studies(source, options.label, options.control, reading, subject=options.subject)
    datasets = split_studies(studies, options.covariates, options.batch)
    studies = list({dataset.source.name: dataset.source for dataset in datasets}.values())
    species, keep_ids = studies[0].study.species, studies[0].study.keep_ids
    chosen = _named_cluster(datasets, options.cluster)
    signatures = None if options.genes is None else read_signatures(options.genes, species)
    cells = None if options.cells is None else composition.sorted_cells(options, species)
    found = _Findings()
    for study in track(studies, "Analysing the studies", len(studies)):
        found.add(study, [dataset for dataset in datasets if dataset.source is study], options)
    names = [study.name for study in studies]
    cohort_of = dict(zip(names, cohorts(names, find_overlaps(studies, found.logs)) + 1, strict=True))

    tests = pd.concat(found.tests, axis=1, names=["dataset", None]).sort_index().rename_axis("gene")
    p, fdr = (tests.xs(column, axis=1, level=1) for column in ("p", "fdr"))
    effects = tests.xs("effect", axis=1, level=1).where(p.notna())
    informative = similarity.informative_genes(p, options.top)
    correlations = similarity.spearman(effects.loc[informative])
    _check_overlap(correlations, p)
    table = _describe(datasets, cohort_of, effects, fdr < options.fdr)
    table.insert(2, "in_cluster", _cluster(table, correlations, chosen, options.min_correlation))
    properties = confounders.properties(datasets)
    order, tree = similarity.in_tree_order(correlations)
    members = table.index[table["in_cluster"]]
    genes, sharing = common_response(
        effects[members],
        fdr[members] < options.fdr,
        table.loc[members, "cohort"].to_numpy(),
        options.common_fdr,
    )
    common = genes.index[genes["common"] != ""]
    shares = pd.DataFrame(), pd.DataFrame()
    one_disease = chosen is None and table.loc[members, "disease"].nunique() == 1
    if signatures is not None and one_disease:
        note(
            "Warning: the signature was not judged, since the genes of one disease are no common response. To judge it anyway, name a --cluster."
        )
    elif signatures is not None and len(common):
        shares = common_shares(signatures, genes, len(members), species, keep_ids)
    elif signatures is not None:
        note(
            "Warning: the signature was not judged, since these studies show no common response to hold it against."
        )
    if cells is not None and len(common):
        require(
            common.isin(cells.index).any(),
            f"the sorted cells have none of the common genes ({listing(common, 4)}), but {listing(cells.index, 4)}.",
        )
    return AcrossDiseases(
        table.join(properties, suffixes=("", " (given)")).loc[order],
        effects[order],
        fdr[order],
        informative,
        correlations.loc[order, order],
        tree,
        genes,
        sharing,
        composition.pooled(found.following, common) if cells is None else cells.reindex(common),
        cells is not None,
        _stacked(found.changes, ["method", "dataset"]),
        _stacked({name: within.counts for name, within in found.within.items()}, ["dataset"]),
        _cell_similarity(found.within, informative),
        confounders.cluster_tests(
            table[["disease"]].join(properties, suffixes=("", " (given)")),
            table["in_cluster"],
            table["cohort"],
        ),
        *shares,
    )


def _stacked(tables: dict, keys: list[str]) -> pd.DataFrame:
    return (
        pd.concat(tables, names=[*keys, None]).reset_index(keys).reset_index(drop=True)
        if tables
        else pd.DataFrame()
    )


def _describe(
    datasets: list[Dataset], cohort_of: dict[str, int], effects: pd.DataFrame, differs: pd.DataFrame
) -> pd.DataFrame:
    rows = [
        (
            each.source.name,
            each.disease,
            cohort_of[each.source.name],
            *each.people[["case", "control"]],
            ", ".join(each.covariates),
        )
        for each in datasets
    ]
    table = pd.DataFrame(
        rows, effects.columns, ["study", "disease", "cohort", "cases", "controls", "adjusted_for"]
    )
    return table.assign(
        genes=effects.count(), up=(differs & (effects > 0)).sum(), down=(differs & (effects < 0)).sum()
    )


def _check_overlap(correlations: pd.DataFrame, p: pd.DataFrame) -> None:
    alone = correlations.index[correlations.count() < 2]
    examples = "; ".join(
        f"{name} has {own.count():,} ({listing(own.dropna().index, 3)})" for name, own in list(p.items())[:3]
    )
    require(
        len(alone) < len(correlations),
        f"no two data sets share {similarity.FEWEST_GENES} informative genes: {examples}, and {p.notna().all(axis=1).sum():,} are in all. "
        "Check the kinds of id, or raise --top.",
    )
    if len(alone):
        note(
            f"Warning: {listing(alone)} share under {similarity.FEWEST_GENES} informative genes with any other data set, and could not be placed."
        )


def _named_cluster(datasets: list[Dataset], wanted: list[str] | None) -> np.ndarray | None:
    if not wanted:
        return None
    titles = [
        {name.casefold() for name in (each.name, each.source.name, each.disease, "all")} for each in datasets
    ]
    known = set().union(*titles)
    names = {
        part.strip().casefold()
        for name in wanted
        for part in ([name] if name.casefold() in known else name.split(","))
    }
    require(
        names <= known,
        f"--cluster names {listing(sorted(names - known))}, but the data sets are {listing((each.name for each in datasets), 30)}.",
    )
    return np.array([bool(own & names) for own in titles])


def _cluster(
    table: pd.DataFrame, correlations: pd.DataFrame, chosen: np.ndarray | None, least: float
) -> np.ndarray:
    differs, members = (table["up"] + table["down"] > 0).to_numpy(), chosen
    if members is None:
        members = similarity.tight_cluster(
            correlations.to_numpy(), table["cohort"].to_numpy(), differs, least
        )
    if (members & ~differs).any():
        note(
            f"No gene differs in {listing(table.index[members & ~differs])}, whose place in the cluster may be chance."
        )
    if not members.any():
        note(
            f"There is no tight cluster, since no branch joins independent data sets with differing genes at a correlation of {least:g}, and so there are no common genes. --cluster names one."
        )
    elif table.loc[members, "disease"].nunique() == 1:
        note(
            f"Warning: the cluster is all {table.loc[members, 'disease'].iloc[0]}, so its common genes may be specific to that. --cluster all takes every data set."
        )
    return members


def _cell_similarity(within: dict[str, composition.Within], informative: pd.Index) -> dict[str, pd.DataFrame]:
    """For the types of the data set that resolves most. In the others, a type stands for the one that it was merged into."""
    tables = {}
    for cell_type, members in max((found.plan for found in within.values()), key=len, default={}).items():
        profiles = {
            name: found.profiles[merged].reindex(informative)
            for name, found in within.items()
            for merged in found.plan
            if members[0] in found.plan[merged]
        }
        if len(profiles) > 1:
            table = similarity.spearman(pd.DataFrame(profiles))
            order = similarity.leaf_order(table)
            tables[cell_type] = table.loc[order, order]
    return tables
