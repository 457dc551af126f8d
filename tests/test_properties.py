"""Order and naming do not change results."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from every_verb import CALLS, clean, outcome, sets, usual
from helpers import relative_error

import unplait

# They sort in another order than the names that they replace, and could pass for numbers, dates or markup.
NAMES = {
    f"s{row:02}": ("{:03}", '=<b>"{}"', "{}-Mar", "é {}.1")[row % 4].format(99 - row) for row in range(32)
}


def shuffled():
    random = np.random.default_rng(1)
    tables = {name: getattr(clean(), name) for name in ("logs", "sheet", "fractions", "dosages")}
    return replace(
        clean(),
        **{
            name: table.sample(frac=1, random_state=random).sample(frac=1, axis=1, random_state=random)
            for name, table in tables.items()
        },
    )


def renamed():
    return clean().renamed(NAMES)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_like=True, check_names=False, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("verb", CALLS)
def test_the_order_of_genes_samples_and_sheet_rows(verb):
    assert_same(outcome(verb, shuffled), usual(verb))


@pytest.mark.parametrize("verb", CALLS)
def test_the_names_of_samples(verb):
    # The names order the samples, and so choose GSEA's permutations as a seed does.
    columns = ["es"] if verb == "gsea" else slice(None)
    found, expected = outcome(verb, renamed).loc[:, columns], usual(verb).rename(NAMES).loc[:, columns]
    # In pandas 3, renaming changes the type that holds the names.
    assert_same(found, expected.set_axis(expected.index.astype(found.index.dtype)))


LENSES = {
    "fit": lambda logs, own: unplait.PLIER(own, 4, keep_ids=True).fit_transform(logs),
    "deconvolve": lambda logs, own: (
        unplait.deconvolve(logs, markers=dict(list(own.items())[:3]), keep_ids=True).fractions
    ),
    "map": lambda logs, own: unplait.gene_map(logs, sets=own, keep_ids=True).gate_means(),
    "compare": lambda logs, own: (
        unplait.compare(logs, clean().sheet, "~ group", keep_ids=True)
        .table[["t", "fdr"]]
        .sort_values("t", ignore_index=True)
    ),
    "survival": lambda logs, own: (
        unplait.SurvivalSignature(time="months", event="status", keep_ids=True)
        .fit(logs, clean().sheet)
        .predict(logs)
        .to_frame()
    ),
    "classify": lambda logs, own: (
        unplait.DiseaseClassifier(features="expression", top=20, keep_ids=True)
        .fit({"a": (logs[::2], clean().sheet), "b": (logs[1::2], clean().sheet)})
        .predict_proba(logs, clean().sheet, reference="group=control")
    ),
}


@pytest.mark.parametrize("lens", LENSES)
def test_the_names_of_genes(lens):
    results, genes = [], clean().logs.columns
    for seed in (0, 1):
        names = dict(
            zip(
                genes,
                map("feature {}".format, np.random.default_rng(seed).permutation(len(genes))),
                strict=True,
            )
        )
        own = {name: [names[gene] for gene in members] for name, members in sets().items()}
        results.append(LENSES[lens](clean().logs.rename(columns=names), own))
    # Names seed the held-out genes of a fit and the start of a map, so these change as with another seed.
    if lens == "map":
        assert (
            np.corrcoef(*(each.T for each in results))[: results[0].shape[1], results[0].shape[1] :]
            .max(axis=1)
            .min()
            > 0.9
        )
    else:
        assert relative_error(*results) < (0.01 if lens in ("fit", "survival") else 1e-4)


def test_summaries_merge_in_any_order_and_grouping():
    parts = [unplait.summarise(clean(seed).logs.add_prefix(str(seed), axis=0)) for seed in range(3)]
    whole = unplait.summarise(parts)
    for first, second, third in permutations(parts):
        merged = unplait.summarise([first, unplait.summarise([second, third])])
        assert relative_error(merged.scatter, whole.scatter) < 1e-5
