"""How each method drives the solver: where it starts, and when it sees which genes' sets."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from unplait.latent import validation
from unplait.latent.gram import Gram
from unplait.latent.regression import SetRegression, SetSelection
from unplait.latent.settings import Settings
from unplait.latent.solver import SELECT_EVERY, State, iterate

_PULL = {"plier": 0.5, "sparse": 1 / 3}  # λ₁, as a share of the k-th singular value
_FIRST_TEST, _BETWEEN_TESTS = 20, 10  # in iterations
_ROTATION_STEPS = 30


class Procedure:
    """Method plier never sees the sets of the `hidden` genes.

    Method sparse hides some `folds` at first. It is tested on one and then shown it, in turn, so it ends with the
    whole prior, and yet every test is on genes that are new to it.
    """

    def __init__(
        self,
        gram: Gram,
        membership: sparse.csc_array,
        penalty_weights: np.ndarray,
        settings: Settings,
        random: np.random.Generator,
    ) -> None:
        self.gram, self.membership, self.penalty_weights, self.settings = (
            gram,
            membership,
            penalty_weights,
            settings,
        )
        genes, sets = membership.shape
        self.hidden, self.folds = np.zeros(genes, bool), np.zeros(genes, int)
        if sets and settings.method == "plier":
            self.hidden = validation.hide_genes(genes, settings.holdout, random)
        elif sets:
            self.folds = validation.folds_of(genes, settings.holdout, random)

    def _without(self, hidden: np.ndarray) -> SetRegression | SetSelection | None:
        if not self.membership.shape[1]:
            return None
        visible = self.membership.copy()
        visible.data &= ~hidden[visible.indices]
        visible.eliminate_zeros()
        kind = SetRegression if self.settings.method == "plier" else SetSelection
        return kind(visible, self.penalty_weights, self.settings)

    def start(self, values: np.ndarray, vectors: np.ndarray, random: np.random.Generator) -> State:
        """From the k leading singular values, and their vectors over the genes."""
        settings, vectors = self.settings, np.ascontiguousarray(vectors)
        state = State(
            vectors,
            np.zeros_like(vectors),
            np.zeros((len(values), self.membership.shape[1])),
            float(settings.lambda1 or values[-1] * _PULL[str(settings.method)]),
            float(settings.lambda2 or values[-1]),
            settings.lambda3,
        )
        if settings.method == "sparse":
            roots = np.sqrt(values).astype(np.float32)
            first = (
                random.standard_normal((len(values), len(values)), np.float32)
                if settings.random_start
                else None
            )
            rotation = _skewing_rotation(
                vectors * roots, self._without(self.folds > 0), float(np.mean(self.folds == 0)), first
            )
            state.projector = (vectors / roots) @ rotation[:, np.argsort(-(values @ rotation**2))]
            state.unshrunk = np.zeros_like(vectors)
        elif settings.random_start:
            state.projector = random.standard_normal(vectors.shape, dtype=np.float32)
            state.projector *= values / np.sqrt(np.diag(self.gram.times(state.projector)[1]))
        return state

    def run(self, state: State) -> Iterator[State]:
        """Advance the state to the end, from wherever it was saved, yielding after each iteration."""
        gram, settings, tests = self.gram, self.settings, int(self.folds.max())
        ends = _FIRST_TEST + _BETWEEN_TESTS * np.arange(tests + 1)
        ends = ends * min(settings.max_iter, ends[-1]) // ends[-1]
        for fold, end in enumerate(ends[:-1], 1):
            # The tests at `end` come after its iteration was yielded, so a state saved then does not have them.
            if len(state.changes) <= end:
                yield from iterate(gram, self._without(self.folds >= fold), state, settings, end)
                found = validation.tests_on(np.flatnonzero(self.folds == fold), self.membership, state)
                state.tests = np.vstack([state.tests, found])
        regression = self._without(self.hidden)
        if tests:
            yield from iterate(gram, regression, state, settings, min(ends[-2] + SELECT_EVERY, ends[-1]))
        yield from iterate(gram, regression, state, settings)


def _skewing_rotation(
    loadings: np.ndarray, sets: SetRegression | SetSelection | None, visible: float, first: np.ndarray | None
) -> np.ndarray:
    """The rotation that gives each component a few large loadings and a few matching sets.

    It maximises the sum of cubes of the positive scores. A set's score is a z-score like a gene's, so chance treats
    the two alike, and a set that really matches stands far out. It is scaled to what all the genes
    would give, of which only a share is `visible`.
    """
    scores = loadings / np.sqrt(np.mean(loadings * loadings))
    if sets:
        spreads = np.sqrt(visible * len(scores) * sets.set_means * (1 - sets.set_means))
        by_set = sets.sums(scores - scores.mean(axis=0))[1] / np.where(spreads > 0, spreads, np.inf)[:, None]
        scores = np.vstack([scores, by_set.astype(np.float32)])
    signs = np.where(np.einsum("ij,ij,ij->j", scores, scores, scores) < 0, -1, 1)
    rotation = np.diag(signs).astype(np.float32) if first is None else _nearest_rotation(first)
    zeros = np.zeros_like(scores)
    for _ in range(_ROTATION_STEPS):
        positive = np.maximum(scores @ rotation, zeros)
        rotation = _nearest_rotation(
            scores.T @ np.square(positive, out=positive) + np.float32(1e-3) * rotation
        )
    return rotation


def _nearest_rotation(matrix: np.ndarray) -> np.ndarray:
    """M (MᵀM)^-½, which takes a third of the time of an SVD."""
    matrix = matrix.astype(float)
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    return (matrix @ (vectors / np.sqrt(np.maximum(values, 1e-15 * values[-1]))) @ vectors.T).astype(
        np.float32
    )
