"""The linear model's tests of a design."""

from dataclasses import replace
from typing import Any

import numpy as np

from unplait.comparison.contrasts import Contrast, level_means, own_contrast, standard_contrasts
from unplait.comparison.question import Question
from unplait.comparison.tables import Tables, assemble
from unplait.core.design import Design
from unplait.core.features import Features
from unplait.core.origin import RESIDUALS
from unplait.errors import require
from unplait.stats.arrays import mean_of_seen
from unplait.stats.linear import JointTest, Tests, fit_contrasts, variance_dependence, voom_weights

# Among more features, moderation itself learns that their variances are unlike.
_MOST_AMOUNTS = 100
# These share genes, and follow the same few trends.
_MEANS_OF_GENES = ("scores", "gate means")
_MOST_THAT_NEED_A_PRIOR = 500  # samples


def linear_tests(data: Features, question: Question, design: Design, moderated: bool) -> Tables:
    contrasts = standard_contrasts(design)
    if question.contrast:
        contrasts = [
            *(own_contrast(design, text) for text in question.contrast),
            *(replace(each, reported=False) for each in contrasts if each.term),
        ]
    elif question.baseline:
        contrasts += level_means(design)
    require(
        any(contrast.reported for contrast in contrasts),
        f"the design {question.design!r} has nothing to compare: no number, and no column with up to 30 groups.",
    )
    values, sizes = data.values.to_numpy(), data.library_sizes
    options: dict[str, Any] = {"moderated": moderated, "trend": question.trend or data.raw}
    options["widening"] = data.origin.narrowing(data.values.columns)
    if data.origin.kind in _MEANS_OF_GENES and len(values) <= _MOST_THAT_NEED_A_PRIOR:
        options["dependence"] = variance_dependence(values, design.matrix)
    method = "moderated t-tests (Smyth, 2004)" if moderated else "t-tests"
    if design.subjects is not None:
        options["trend"] |= sizes is not None
        method += " with variances that are robust to repeated sampling of subjects (cluster-robust, with Satterthwaite's degrees of freedom)"
    elif options["trend"]:
        method += " with a mean-variance trend" * moderated
    elif sizes is not None:
        options["weights"] = voom_weights(values, sizes, design.matrix)
        method += " with voom weights (Law et al., 2014)"
    return assemble(data, contrasts, *fit_design(values, design, contrasts, **options), "F", method)


def fit_design(
    values: np.ndarray, design: Design, contrasts: list[Contrast], **options: Any
) -> tuple[Tests, dict[str, JointTest]]:
    """Each contrast's test, and each term's."""
    terms: dict[str, list[int]] = {}
    for position, contrast in enumerate(contrasts):
        if contrast.term:
            terms.setdefault(contrast.term, []).append(position)
    weights, groups = np.array([contrast.weights for contrast in contrasts]), list(terms.values())
    if design.subjects is None:
        tests, joint = fit_contrasts(values, design.matrix, weights, groups, **options)
    else:
        from unplait.stats.repeated import fit_repeated

        tests, joint = fit_repeated(values, design.matrix, weights, design.subject_codes, groups, **options)
    return tests, dict(zip(terms, joint, strict=True))


def share_a_scale(data: Features) -> bool:
    """Whether the features' variances say something of one another, as moderation takes them to.

    Those of amounts do not: a rare cell type would be given the variance of a common one, and never be found.
    """
    if data.origin.kind in ("fractions", RESIDUALS):
        return False
    values = data.values.to_numpy()
    if data.origin.kind or values.shape[1] > _MOST_AMOUNTS or np.any(values < 0):
        return True
    means = mean_of_seen(values, axis=0)[np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)]
    return not len(means) or bool(means.max() < 10 * means.min() and np.nanmax(values) > 1)
