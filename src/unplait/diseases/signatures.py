"""How much of a signature is merely the common response."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unplait.enrichment.lists import read_lists
from unplait.errors import InputError, listing
from unplait.genes.identifiers import too_few_in_common
from unplait.genes.sets import GeneSets, align_sets, combine
from unplait.io.features import read_named_numbers
from unplait.notes import note, prefixed
from unplait.stats.fisher import odds_ratio, overlap_p


def read_signatures(given: Any, species: str) -> GeneSets:
    """Gene sets, a list of genes, or genes with a signed number each, which make two sets. Or several such files."""
    if isinstance(given, list | tuple) and all(
        isinstance(each, Path) or Path(str(each)).is_file() for each in given
    ):
        return combine([read_signatures(each, species) for each in given])
    name, signed = "signature", given
    if isinstance(given, str | Path):
        with prefixed(None), suppress(InputError):
            name, signed = Path(given).name.split(".")[0], read_named_numbers(Path(given))
    # Sets with Entrez ids look the same, but their names repeat.
    if (
        isinstance(signed, pd.Series)
        and signed.dtype.kind == "f"
        and signed.index.nunique() > len(signed) / 2
    ):
        halves = {f"{name} up": signed.index[signed > 0], f"{name} down": signed.index[signed < 0]}
        return {title: list(map(str, genes)) for title, genes in halves.items() if len(genes)}
    return read_lists(given, species)


def common_shares(
    sets: GeneSets, genes: pd.DataFrame, datasets: int, species: str, keep_ids: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each signature, and one for each of its genes. Only genes measured in most of the cluster can be judged."""
    genes = genes[genes["measured"] > datasets / 2]
    with prefixed("Signatures: "):
        membership = align_sets(sets, genes.index, species, keep_ids=keep_ids)
    if not membership.sizes.any():
        raise too_few_in_common(0, 1, genes.index, sorted(set().union(*sets.values())), "the signature")
    if not membership.sizes.all():
        note(
            f"No gene of {listing(membership.sets[membership.sizes == 0])} was measured in most of the cluster."
        )
    sizes, total = membership.sizes, len(genes)
    table = pd.DataFrame(
        {"genes": [len(sets[name]) for name in membership.sets], "measured": sizes},
        membership.sets.rename("signature"),
    )
    for direction in ("up", "down"):
        common = (genes["common"] == direction).to_numpy(int)
        shared = table[f"common_{direction}"] = common @ membership.matrix
        table[f"odds_ratio_{direction}"] = [
            odds_ratio(np.array([own, common.sum() - own]), np.array([size, total - size]))
            for own, size in zip(shared, sizes, strict=True)
        ]
        table[f"p_{direction}"] = overlap_p(shared, sizes, int(common.sum()), total)
    table.insert(
        2, "common_share", (table["common_up"] + table["common_down"]) / table["measured"].where(sizes > 0)
    )
    table.insert(3, "share_by_chance", (genes["common"] != "").mean())
    members = {name: genes.iloc[np.sort(membership.members(at))] for at, name in enumerate(membership.sets)}
    table = table.sort_values("common_share", ascending=False, kind="stable")
    return table, pd.concat(members, names=["signature", "gene"]).reset_index()
