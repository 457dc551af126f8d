"""Several files as one study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby
from pathlib import Path

import pandas as pd

from unplait.core.origin import Origin
from unplait.core.study import Study
from unplait.errors import concerning, require
from unplait.genes.identifiers import too_few_in_common
from unplait.io.lazy import stacked, take_columns
from unplait.io.table import Table
from unplait.notes import note, prefixed


def stack_samples(tables: list[Table], names: list[str]) -> Table:
    """Files of one sample each, which must all list the same genes."""
    first, rows = tables[0], []
    for table, name in zip(tables, names, strict=True):
        ids, wanted = table.columns.index, first.columns.index
        same = ids.equals(wanted)
        require(
            table.scale == first.scale
            and (same or (ids.is_unique and len(ids) == len(wanted) and ids.isin(wanted).all())),
            f"{name} has {len(ids):,} rows, which are not the {len(wanted):,} of {names[0]}. It is cut short, or was "
            "made with another tool or annotation. Quantify all the samples alike.",
        )
        rows.append(table.values if same else take_columns(table.values, ids.get_indexer(wanted)))
    return replace(first, values=stacked(rows), rows=pd.concat([table.rows for table in tables]))


def _stack(studies: Sequence[Study], untouched: bool) -> Study:
    return replace(
        studies[0],
        values=stacked([study.values for study in studies]),
        sheet=pd.concat([study.sheet for study in studies]),
        keep_ids=any(study.keep_ids for study in studies),
        origin=Origin(normalised=untouched),
    )


def join_studies(studies: Sequence[Study], untouched: bool) -> Study:
    """One study on the common genes. Each may be normalised in itself, so depth is looked for again, unless `untouched`."""
    scales = {study.scale for study in studies}
    require(
        "z" not in scales or len(scales) == 1,
        "some of the files hold z-scores and others do not, so they are on mixed scales.",
    )
    # Files with the very same genes and scale, as thousands may have, are dealt with together.
    groups = [
        _stack(list(alike), untouched)
        for _, alike in groupby(studies, lambda study: (id(study.genes), study.scale, study.base))
    ]
    if len(groups) > 1 and (
        len({(study.scale, study.base) for study in studies}) > 1 or scales == {"linear"}
    ):
        for position, group in enumerate(groups):
            with prefixed(f"{group.source}: " if group.source else ""):
                groups[position] = group.log()
    kinds = Counter(study.species for study in studies)
    groups = [group.as_species(max(sorted(kinds), key=lambda name: kinds[name])) for group in groups]
    genes = groups[0].genes
    for group in groups[1:]:
        common = genes.intersection(group.genes, sort=False)
        if len(common) < (needed := max(1, min(len(genes), len(group.genes)) // 10)):
            with concerning(group.source):
                raise too_few_in_common(len(common), needed, group.genes, genes, "the files before it")
        genes = common
    joined = replace(
        _stack([group.of_genes(group.genes.get_indexer(genes)) for group in groups], untouched), source=""
    )
    everything = reduce(pd.Index.union, (group.genes for group in groups))
    note(
        f"Joined {len(studies):,} studies, of {len(joined.samples):,} samples, on the {len(genes):,} genes that all have, of "
        f"{len(everything):,}. Column 'study' tells them apart."
    )
    return joined


def study_names(sources: Sequence[str]) -> list[str]:
    """The shortest names that tell files apart: their own, their folders', or their whole paths."""
    paths = [Path(source) for source in sources]
    for names in (
        [path.name.split(".")[0] for path in paths],
        [path.parent.name for path in paths],
        [path.name for path in paths],
        list(sources),
    ):
        if len(set(names)) == len(names) and all(names):
            return names
    return [f"study {number}" for number in range(1, len(sources) + 1)]
