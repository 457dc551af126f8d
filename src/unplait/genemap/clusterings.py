"""Gates beside other ways of grouping the same genes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.errors import concerning, count, listing, require
from unplait.genemap.agreement import best_match
from unplait.genemap.model import GeneMap
from unplait.genemap.storage import open_map
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import align_sets
from unplait.io.gene_sets import gather_sets
from unplait.io.grid import read_grid
from unplait.io.sheets import level_name
from unplait.io.text import existing, suffix
from unplait.notes import note, prefixed

# Average linkage holds every distance at once.
MOST_POINTS_IN_A_TREE = 10_000
_UNASSIGNED = ("grey", "gray", "0", "-1", "na", "none", "")


@dataclass(frozen=True)
class Clusterings:
    map: GeneMap
    labels: pd.DataFrame  # points × methods; empty where a method does not know the gene
    agreement: pd.DataFrame  # method, clusters, genes, ari, ari_gated
    matches: pd.DataFrame  # method, gate, cluster, jaccard
    components: np.ndarray  # points × 2: the first principal components


def compare_clusterings(
    gene_map: GeneMap | str | Path, clusters: Mapping[str, Any] | None = None, *, seed: int = 0
) -> Clusterings:
    """Compare the gates with PCA, k-means and hierarchical clustering, each asked for as many groups, and with your own.

    `clusters` maps a name to a file or table of gene and cluster, to gene sets, or to a Series indexed by gene.
    """
    from sklearn.metrics import adjusted_rand_score

    gene_map = open_map(gene_map)
    require(gene_map.gates, "the map has no gates to compare.")
    own = {name: _given(gene_map, source) for name, source in (clusters or {}).items()}
    standard, components = _standard(gene_map, abs(seed))
    labels, gates = pd.DataFrame(standard | own), gene_map.labels
    agreement, matches = [], []
    for method, column in labels.items():
        known = column.notna().to_numpy()
        assigned = known & ~column.astype(str).str.casefold().isin(_UNASSIGNED)
        codes, names = pd.factorize(column.where(assigned))
        gated = known & (gates > 0)
        scores = [
            adjusted_rand_score(gates[rows], codes[rows]) if rows.any() else np.nan for rows in (known, gated)
        ]
        agreement.append((method, len(names), int(known.sum()) // gene_map.pairing.shape[0], *scores))
        for gate in gene_map.gates:
            code, index = best_match(gene_map.members(gate)[known], codes[known] + 1)
            matches.append((method, gate.number, names[code - 1] if code else "", index))
    return Clusterings(
        gene_map,
        labels.set_axis(pd.Index(gene_map.table()["gene"])),
        pd.DataFrame(agreement, columns=["method", "clusters", "genes", "ari", "ari_gated"]),
        pd.DataFrame(matches, columns=["method", "gate", "cluster", "jaccard"]),
        components,
    )


def _standard(gene_map: GeneMap, seed: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.metrics import euclidean_distances

    profiles = gene_map.profiles(gene_map.settings["scaling"])
    groups = int(np.clip(len(gene_map.gates), 2, len(profiles)))
    components = PCA(2, random_state=seed).fit_transform(profiles)
    spaces = {"k-means": profiles, "k-means on PCA": components, "k-means on the map": gene_map.positions}
    labels = {
        name: KMeans(groups, n_init=3, random_state=seed).fit_predict(space) + 1
        for name, space in spaces.items()
    }
    if len(profiles) > MOST_POINTS_IN_A_TREE:
        note(f"Left out hierarchical clustering, which takes at most {MOST_POINTS_IN_A_TREE:,} points.")
    else:
        tree = linkage(squareform(euclidean_distances(profiles), checks=False), "average")
        labels["hierarchical"] = fcluster(tree, groups, "maxclust")
    return {name: numbers.astype(str).astype(object) for name, numbers in labels.items()}, components


def _given(gene_map: GeneMap, source: Any) -> np.ndarray:
    species = gene_map.settings["species"]
    with concerning(source), prefixed(None):
        sets = gather_sets(_as_sets(source), species)
        membership = align_sets(sets, gene_map.genes, species, keep_ids=gene_map.settings["keep_ids"])
        times = membership.matrix.sum(axis=1)
        if np.count_nonzero(times) < 3:
            ids = sorted(set().union(*sets.values()))
            raise too_few_in_common(int(np.count_nonzero(times)), 3, ids, list(gene_map.genes), "the map")
    labels = np.full(len(times), None, object)
    for position, name in enumerate(membership.sets):
        labels[membership.members(position)] = name
    labels[times > 1] = None
    if (times != 1).any():
        note(
            f"Compared {count(int(np.sum(times == 1)), 'gene')} with your clusters, and left out those in none or in several: "
            f"{listing(gene_map.genes[times != 1], 3)}."
        )
    return np.tile(labels, gene_map.pairing.shape[0])


def _as_sets(source: Any) -> Any:
    """In two columns, the genes are the one that does not repeat. Clusters may be bare numbers, like Entrez ids."""
    if isinstance(source, str | Path) and suffix(path := existing(source)) not in (".gmt", ".rds"):
        grid = read_grid(path)
        if grid.width == 2:
            genes, names = sorted((grid.column(0), grid.column(1)), key=lambda cells: -len(set(cells)))
            headed = names.count(names[0]) == 1
            source = pd.Series(names[headed:], genes[headed:])
    if isinstance(source, pd.Series):
        return {
            level_name(name): list(genes) for name, genes in source.groupby(source.to_numpy()).groups.items()
        }
    return source
