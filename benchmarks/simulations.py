"""Expression with planted LVs, and a prior that describes them, in several shapes."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Simulated(NamedTuple):
    expression: pd.DataFrame  # samples × genes
    sets: dict[str, np.ndarray]
    activities: np.ndarray  # samples × planted LVs
    loadings: np.ndarray  # genes × planted LVs


def labelled(values, members, decoy_sizes, activities, loadings, random):
    genes = np.array([f"g{number:05}" for number in range(values.shape[1])], dtype=object)
    sets = {f"planted {lv}": genes[rows] for lv, rows in enumerate(members)}
    sets |= {f"decoy {at}": random.choice(genes, size, replace=False) for at, size in enumerate(decoy_sizes)}
    samples = [f"s{number:04}" for number in range(len(values))]
    return Simulated(pd.DataFrame(values, samples, genes), sets, activities, loadings)


def paper(seed, decoys=970, genes=5000, samples=300, lvs=30):
    """The PLIER paper's: Gamma(5, 1) loadings, Beta(1, 1) activities that sum to 1, and sets of the top 1 to 10% of genes."""
    random = np.random.default_rng(seed)
    loadings, activities = random.gamma(5, 1, (genes, lvs)), random.beta(1, 1, (samples, lvs))
    activities /= activities.sum(axis=1, keepdims=True)
    values = activities @ loadings.T + random.standard_normal((samples, genes))
    sizes = random.integers(1, 11, lvs + decoys) * genes // 100
    members = [np.argsort(-loadings[:, lv])[: sizes[lv]] for lv in range(lvs)]
    return labelled(values, members, sizes[lvs:], activities, loadings, random)


def modules(
    seed, samples=120, size=(100, 400), correlation=0.0, batches=0, wrong=0.0, down=0.0, genes=3000, lvs=15
):
    """Each LV drives some genes, at a strength of its own, and its set lists half of them.

    `wrong` is the share of LVs whose set is random, and of each other set's genes that are. `down` is the number of
    genes that an LV lowers for each that it raises.
    """
    random = np.random.default_rng(seed)
    loadings, members = np.zeros((genes, lvs)), []
    for lv in range(lvs):
        order, number = random.permutation(genes), random.integers(*size)
        driven, lowered = order[:number], order[number : number + round(down * number)]
        strength = random.uniform(0.5, 1.5) * 3 / np.sqrt(number) * (120 / samples) ** 0.25
        loadings[driven, lv] = strength * random.gamma(2, 0.5, len(driven))
        loadings[lowered, lv] = -strength * random.gamma(2, 0.5, len(lowered))
        listed = driven[: max(12, number // 2)].copy()
        replaced = random.random(len(listed)) < (1 if lv < wrong * lvs else wrong)
        listed[replaced] = order[::-1][: replaced.sum()]
        members.append(listed)
    shared = np.repeat(random.standard_normal((samples, -(-lvs // 3))), 3, axis=1)[:, :lvs]
    activities = (
        np.sqrt(1 - correlation) * random.standard_normal((samples, lvs)) + np.sqrt(correlation) * shared
    )
    values = activities @ loadings.T + random.standard_normal((samples, genes)) * random.uniform(
        0.5, 1.1, genes
    )
    if batches:
        values += 0.5 * random.standard_normal((batches, genes))[np.arange(samples) % batches]
    return labelled(values, members, random.integers(15, 200, 300), activities, loadings, random)


def graded(seed, shape, correlation=0.0, genes=2000, samples=80, lvs=12):
    """Every gene follows every LV, by a Gamma loading of this shape, and a set lists an LV's top 60 genes."""
    random = np.random.default_rng(seed)
    loadings = random.gamma(shape, 0.25 / np.sqrt(shape), (genes, lvs))
    activities = np.sqrt(1 - correlation) * random.standard_normal((samples, lvs))
    activities += np.sqrt(correlation) * random.standard_normal((samples, 1))
    values = activities @ loadings.T + random.standard_normal((samples, genes))
    members = [np.argsort(-column)[:60] for column in loadings.T]
    return labelled(values, members, [60] * 200, activities, loadings, random)


# Each with the k that it is fitted at: the planted number, and room for the batches or the lowered genes.
SHAPES = {
    "paper": (paper, 30),
    "modules": (modules, 15),
    "correlated LVs": (lambda seed: modules(seed, correlation=0.6), 15),
    "sparse loadings": (lambda seed: modules(seed, size=(15, 60)), 15),
    "batch effects": (lambda seed: modules(seed, batches=4), 20),
    "few samples": (lambda seed: modules(seed, samples=24, lvs=8), 8),
    "partly wrong prior": (lambda seed: modules(seed, wrong=0.4), 15),
    "genes up and down": (lambda seed: modules(seed, down=0.7), 20),
    "dense loadings": (lambda seed: graded(seed, 5), 12),
    "graded loadings": (lambda seed: graded(seed, 0.3), 12),
    "twice too many LVs": (modules, 30),
}
