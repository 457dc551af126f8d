"""A quick, seeded part of benchmarks/calibration.py."""

import numpy as np
import pytest
from null_splits import ROUTES, batches, depth, globin, pairs, plain, rates, replicates, visits

RUNS = 20


def mean_rates(route, layout, name, size, runs, real=False):
    studies = (layout(name, size, np.random.default_rng(run), real) for run in range(runs))
    parts = (study.of_genes(np.arange(0, len(study.genes), 4)) for study in studies)
    return np.mean([rates(ROUTES[route](part)) for part in parts], axis=0)


@pytest.mark.parametrize(
    ("route", "layout", "name", "size"),
    [
        ("compare", plain, "uterus", 3),
        ("compare", batches, "lupus", 12),
        ("compare", visits, "lupus", 10),
        ("compare", replicates, "lupus", 6),
        ("cssam --method sam", replicates, "lupus", 6),
        ("compare", pairs, "lupus", 10),
        ("compare", depth, "covid19", 6),
        ("compare", globin, "covid19", 6),
        ("compare, gsea", plain, "uterus", 6),
        ("compare, meta of unlike studies", plain, "ovarian", 9),
        ("prepare --combat, compare", batches, "lupus", 12),
    ],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_null_splits_of_real_people(route, layout, name, size):
    small, any_found, _ = mean_rates(route, layout, name, size, RUNS)
    # So few runs catch only a gross fault: 5 with a finding have a chance of 0.003 at a rate of 5%.
    assert 0.01 < small < 0.09 and any_found * RUNS < 5


def test_gene_sets_in_three_against_three():
    """Sets rise and fall together, so their rates take more runs."""
    small, any_found, _ = mean_rates("score --reference, compare", plain, "lupus", 3, 100)
    assert 0.03 < small < 0.07 and any_found <= 0.08


@pytest.mark.parametrize("route", ["compare", "compare, gsea", "compare, meta"])
def test_tumours_still_differ_from_normal_tissue(route):
    assert mean_rates(route, plain, "uterus", 9, 2, real=True)[0] > 0.25
