import numpy as np
import pytest
from gene_maps import modules
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from unplait.genemap import tsne
from unplait.genemap.agreement import shared_neighbours
from unplait.genemap.neighbours import affinities, nearest, nearest_on_map
from unplait.genemap.profiles import profiles_of

PROFILES = profiles_of(modules()[0].to_numpy()[None])
START = np.random.default_rng(0).normal(size=(len(PROFILES), 2)) * 1e-4
AFFINITIES = affinities(nearest(PROFILES, 90), 30)


def cost(positions):
    weights = 1 / (1 + cdist(positions, positions, "sqeuclidean"))
    np.fill_diagonal(weights, 0)
    p = AFFINITIES.toarray()
    return np.sum(p[p > 0] * np.log(p[p > 0] * weights.sum() / weights[p > 0]))


def test_neighbours_are_exact():
    distances = cdist(PROFILES, PROFILES, "sqeuclidean") + np.diag(np.full(len(PROFILES), np.inf))
    np.testing.assert_allclose(
        np.sort(nearest(PROFILES, 20).distances), np.sort(distances)[:, :20], atol=1e-5
    )


def test_affinities_and_map_are_as_good_as_opentsne():
    from openTSNE import TSNE

    theirs = TSNE(perplexity=30, initialization=START, neighbors="exact").fit(PROFILES.astype(float))
    assert abs(AFFINITIES - theirs.affinities.P).sum() < 1e-3
    ours, truth = tsne.embed(AFFINITIES, START), nearest(PROFILES, 15).indices
    assert ours.costs[-1, 1] == pytest.approx(cost(ours.positions), abs=1e-4)
    assert cost(ours.positions) < 1.03 * cost(np.asarray(theirs))
    kept = [
        shared_neighbours(truth, nearest_on_map(np.asarray(each), 15)) for each in (ours.positions, theirs)
    ]
    assert kept[0] > kept[1] - 0.02


def test_large_maps_go_to_opentsne(monkeypatch):
    monkeypatch.setattr(tsne, "MOST_EXACT_POINTS", 100)
    layout = tsne.embed(AFFINITIES, START, 100)
    assert layout.costs[-1, 1] == pytest.approx(cost(layout.positions), rel=0.05)
    assert cost(layout.positions) < 0.6 * cost(START)


def test_the_early_stops_and_the_callback():
    seen = []
    layout = tsne.embed(AFFINITIES, START, 5000, lambda *arguments: seen.append(arguments))
    assert layout.ended == "stopped improving" and seen[-1][0] < 2000
    np.testing.assert_array_equal(seen[-1][2], layout.positions)
    assert not np.array_equal(seen[0][2], layout.positions)
    flat = np.random.default_rng(0).normal(size=(len(START), 2)).astype(np.float32)
    easy = tsne.embed(affinities(nearest(flat, 399), 200), START)
    assert easy.ended == "reached a cost of 0.2" and easy.costs[-1, 1] <= 0.2
    assert tsne.embed(AFFINITIES, START, 110).costs[-1, 0] == 110


def test_the_map_does_not_depend_on_the_number_of_threads():
    profiles = profiles_of(modules(noise=900)[0].to_numpy()[None])
    given, start = (
        affinities(nearest(profiles, 30), 10),
        np.random.default_rng(0).normal(size=(len(profiles), 2)) * 1e-4,
    )
    maps = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            maps.append(tsne.embed(given, start, 100).positions)
    np.testing.assert_array_equal(*maps)
