"""Automatic gates: parts of the map whose genes agree more than shuffled genes do.

t-SNE draws clumps in pure noise too, so the map only proposes which genes to join, and their correlations decide.
"""

import heapq

import numpy as np
from scipy import sparse, special

from unplait.genemap.neighbours import nearest, nearest_on_map
from unplait.genemap.profiles import evened
from unplait.stats.arrays import unit_rows

FEWEST_GENES, FEWEST_SAMPLES = 10, 5
_CLOSEST = 12  # neighbours that measure how well a gene is accompanied
_NULL_GENES, _NULL_BINS, _NULL_SDS = 1024, 8, 3.0
_ADJACENT, _REACH = 12, 40  # neighbours on the map
# The correlation at which two parts join. It rises with their size, or every gate would be drawn into the largest.
_JOIN_SMALL, _JOIN_LARGE, _LARGE_SHARE = 0.75, 0.9, 0.2
_WEAKEST_MEMBER = 0.6  # of the median member's correlation with the gate
_ROUNDS = 3


def find_islands(
    profiles: np.ndarray, positions: np.ndarray, genes: int, seed: int = 0, people: np.ndarray | None = None
) -> np.ndarray:
    """A label for each point: 1 for the largest gate, and 0 for none.

    `profiles` are centred and of unit length. They hold each of the `genes` once, or once for each condition.
    `people` has a code for each sample, where some come from one person.
    """
    if genes <= FEWEST_GENES or profiles.shape[1] < FEWEST_SAMPLES:
        return np.zeros(len(profiles), int)
    even = evened(profiles)
    company = _company(even)
    core = company > _chance_company(even, genes, people, np.random.default_rng(seed))
    around = nearest_on_map(positions, _REACH)
    first, second = _mutual_pairs(around[:, :_ADJACENT], core)
    labels = _basins(profiles, company, first, second)
    labels = np.where(core, labels + 1, 0)
    for _ in range(_ROUNDS):
        labels = by_size(_merged(profiles, labels, first, second), genes)
        labels = _refined(profiles, labels, around)
    return by_size(labels, genes)


def by_size(labels: np.ndarray, genes: int, fewest: int = FEWEST_GENES) -> np.ndarray:
    """Renumber the labels above 0 from the largest down, and drop those with too few genes."""
    distinct = np.unique(labels.astype(np.int64) * genes + np.arange(len(labels)) % genes) // genes
    sizes = np.bincount(labels) * (np.bincount(distinct) >= fewest)
    sizes[0] = 0
    numbers = np.argsort(np.argsort(-sizes, kind="stable")) + 1
    return np.where(sizes > 0, numbers, 0)[labels]


def _fisher(correlations: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(correlations, -0.99999, 0.99999))


def _company(profiles: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """How closely each point's nearest neighbours follow it."""
    distances = nearest(profiles, min(_CLOSEST, len(profiles) // 2), among).distances
    return _fisher(1 - distances.mean(axis=1) / 2)


def _chance_company(
    profiles: np.ndarray, genes: int, people: np.ndarray | None, random: np.random.Generator
) -> np.ndarray:
    """What shuffled genes seldom exceed. Genes with an outlier find company more easily, and so do those that
    differ mainly between people, so like is held against like.
    """
    skews = np.abs(np.einsum("ij,ij,ij->i", profiles, profiles, profiles))
    if people is None:
        return _chance_along(skews, _shuffled(profiles, genes, random))
    people = np.unique(people, return_inverse=True)[1]
    means = _sums(profiles.T, people).T / np.bincount(people).astype(np.float32)
    # A person's samples stay together: their mean goes to another person, and the rest moves only among them.
    shuffled = _shuffled(means, genes, random)[:, people]
    for person in range(means.shape[1]):
        own = people == person
        shuffled[:, own] += _shuffled(profiles[:, own] - means[:, [person]], genes, random)
    shuffled = unit_rows(shuffled, centred=True)
    return np.maximum(_chance_along(skews, shuffled), _chance_along(means**2 @ np.bincount(people), shuffled))


def _shuffled(profiles: np.ndarray, genes: int, random: np.random.Generator) -> np.ndarray:
    """Each gene in an order of its own, which is the same in every condition."""
    orders = random.permuted(np.tile(np.arange(profiles.shape[1], dtype=np.int32), (genes, 1)), axis=1)
    by_gene = profiles.reshape(-1, genes, profiles.shape[1])
    return np.take_along_axis(by_gene, orders[None], axis=2).reshape(profiles.shape)


def _chance_along(ease: np.ndarray, shuffled: np.ndarray) -> np.ndarray:
    """For each point, from the shuffled ones that find company with about the same `ease`."""
    # More are drawn from the high end, where the chance level climbs.
    quantiles = 1 - np.linspace(1, 0, _NULL_GENES) ** 2
    drawn = np.argsort(ease, kind="stable")[np.unique((quantiles * (len(ease) - 1)).astype(int))]
    company = _company(shuffled, drawn)
    bins = np.array_split(np.arange(len(drawn)), np.clip(len(drawn) // 60, 1, _NULL_BINS))
    return np.interp(
        ease,
        [np.median(ease[drawn[rows]]) for rows in bins],
        [company[rows].mean() + _NULL_SDS * company[rows].std() for rows in bins],
    )


def _mutual_pairs(around: np.ndarray, core: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Core points that are among each other's neighbours, both ways round. No such pair spans a gap in the map."""
    first, second = np.repeat(np.arange(len(around)), around.shape[1]), around.ravel()
    kept = core[first] & core[second] & (around[second] == first[:, None]).any(axis=1)
    return first[kept], second[kept]


def _products(left: np.ndarray, first: np.ndarray, right: np.ndarray, second: np.ndarray) -> np.ndarray:
    step, products = max(1, (1 << 20) // left.shape[1]), np.empty(len(first))
    for start in range(0, len(first), step):
        part = slice(start, start + step)
        products[part] = np.einsum("ij,ij->i", left[first[part]], right[second[part]])
    return products


def _basins(profiles: np.ndarray, company: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each point follows its most similar neighbour in better company. Points that end at one peak are a basin."""
    uphill = (company[second] > company[first]) | ((company[second] == company[first]) & (second < first))
    first, second = first[uphill], second[uphill]
    order = np.lexsort((-_products(profiles, first, profiles, second), first))
    best = order[np.unique(first[order], return_index=True)[1]]
    peaks = np.arange(len(profiles))
    peaks[first[best]] = second[best]
    while not np.array_equal(peaks, further := peaks[peaks]):
        peaks = further
    return peaks


def _sums(profiles: np.ndarray, labels: np.ndarray) -> np.ndarray:
    marks = np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))
    return sparse.csr_array(marks) @ profiles


def _merged(profiles: np.ndarray, basins: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Join adjacent basins, the most alike first, while their mean profiles are the same signal but for noise."""
    labels = np.unique(basins, return_inverse=True)[1]
    both = (basins[first] > 0) & (basins[second] > 0)
    first, second = first[both], second[both]
    sums, sizes = _sums(profiles, labels).astype(float), np.bincount(labels)
    touching: list[set[int]] = [set() for _ in sizes]
    for one, other in np.unique(np.column_stack([labels[first], labels[second]]), axis=0).tolist():
        if one != other:
            touching[one].add(other)

    def signal(basin: int) -> float:
        # A mean keeps some of its members' noise: by chance, and because the map put like noise together.
        length = float(sums[basin] @ sums[basin]) / sizes[basin] ** 2
        noise = (1 - length) * (1 / max(sizes[basin] - 1, 1) + 2 / profiles.shape[1])
        return max(length - noise, length / 2, 1e-12)

    signals = [signal(basin) for basin in range(len(sizes))]

    def offer(one: int, other: int) -> tuple[float, int, int, int]:
        product = float(sums[one] @ sums[other]) / (sizes[one] * sizes[other])
        size = sizes[one] + sizes[other]
        needed = _JOIN_SMALL + (_JOIN_LARGE - _JOIN_SMALL) * min(1, size / len(labels) / _LARGE_SHARE)
        return needed - product / np.sqrt(signals[one] * signals[other]), one, other, size

    offers = [offer(one, other) for one, others in enumerate(touching) for other in others if one < other]
    heapq.heapify(offers)
    owners = np.arange(len(sizes))
    while offers and offers[0][0] <= 0:
        _, one, other, size = heapq.heappop(offers)
        if owners[one] != one or owners[other] != other or sizes[one] + sizes[other] != size:
            continue  # made before one of them grew
        owners[owners == other] = one
        sums[one] += sums[other]
        sizes[one] += sizes[other]
        signals[one] = signal(one)
        touching[one] = {int(owners[each]) for each in touching[one] | touching[other]} - {one}
        for each in touching[one]:
            heapq.heappush(offers, offer(one, each))
    return np.where(basins > 0, owners[labels] + 1, 0)


def _refined(profiles: np.ndarray, labels: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Give each point the nearby gate that it follows best, if it follows it well enough."""
    if not labels.any():
        return labels
    sums = _sums(profiles, labels)
    products, lengths = profiles @ sums.T, np.einsum("ij,ij->i", sums, sums)
    points = np.arange(len(labels))
    fits = products / np.sqrt(np.maximum(lengths, 1e-12))
    # A member is held against the others, or it would vouch for itself.
    own = products[points, labels]
    fits[points, labels] = (own - 1) / np.sqrt(np.maximum(lengths[labels] - 2 * own + 1, 1e-12))
    nearby = np.zeros(fits.shape, bool)
    nearby[points[:, None], np.column_stack([labels, labels[around]])] = True
    nearby[:, 0] = False
    best = np.argmax(np.where(nearby, fits, -2), axis=1)
    refined = np.zeros_like(labels)
    for gate in np.unique(best[best > 0]):
        candidates = np.flatnonzero(best == gate)
        candidates = candidates[np.argsort(-fits[candidates, gate], kind="stable")]
        ordered = np.clip(fits[candidates, gate], 0, 1)
        # Stop where the next gene is as likely to be an unrelated one that agrees by chance.
        by_chance = (len(labels) - len(candidates)) * special.betainc(
            (profiles.shape[1] - 2) / 2, 0.5, 1 - ordered**2
        )
        members = int(np.argmax(np.append(0, np.arange(1, len(ordered) + 1) - by_chance)))
        strong = ordered[:members] >= _WEAKEST_MEMBER * np.median(fits[labels == gate, gate])
        refined[candidates[:members][strong]] = gate
    return refined


def without_common_signal(profiles: np.ndarray, conditions: int) -> np.ndarray:
    """The genes of one gate all follow its mean. What else they share tells its parts apart."""
    parts = np.split(profiles, conditions)
    means = [unit_rows(part.mean(axis=0, keepdims=True)) for part in parts]
    return unit_rows(
        np.vstack([part - part @ mean.T * mean for part, mean in zip(parts, means, strict=True)])
    )
