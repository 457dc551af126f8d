"""Tests of contrasts when people are sampled repeatedly.

Whatever varies within subjects is estimated from differences within them, and the rest from their means. Each
contrast's variance comes from how much the subjects disagree about it (a cluster-robust variance, with Satterthwaite's
degrees of freedom), so it holds whatever the correlation between times and however people differ in their response.
For two paired times this is the paired test, and for two equal groups it is the test of the subjects' means.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from unplait.stats.linear import (
    JointTest,
    Tests,
    by_missingness,
    estimable,
    f_test,
    reduced_svd,
    t_tests,
    unit_columns,
)
from unplait.stats.moderation import moderate


def fit_repeated(
    values: np.ndarray,
    design: np.ndarray,
    contrasts: np.ndarray,
    subjects: np.ndarray,
    joint: Sequence[Sequence[int]] = (),
    *,
    trend: bool = False,
    moderated: bool = True,
    dependence: float = 0.0,
    widening: np.ndarray | float = 1.0,
) -> tuple[Tests, list[JointTest]]:
    """As fit_contrasts. A joint test is an F test with the Greenhouse-Geisser correction."""
    design, contrasts = unit_columns(design, contrasts)
    features = values.shape[1]
    effects, variances, df = np.full((3, len(contrasts), features), np.nan)
    sums, joint_variances, df1, df2 = np.full((4, len(joint), features), np.nan)
    levels = np.full(features, np.nan)
    for samples, columns in by_missingness(values):
        data = values[samples][:, columns].astype(float)
        fit = _Fit(design[samples], np.unique(subjects[samples], return_inverse=True)[1])
        levels[columns] = data.mean(axis=0)
        data[:, (data == data[0]).all(axis=0)] = np.nan
        residuals = data - design[samples] @ (fit.solver @ data)
        loads = contrasts @ fit.solver
        loads *= estimable(contrasts, loads @ design[samples])[:, None]
        effects[:, columns] = loads @ data
        for position in np.flatnonzero(np.isfinite(loads[:, 0])).tolist():
            shares, df[position, columns] = fit.shares(loads[position], residuals)
            variances[position, columns] = np.einsum("ij,ij->j", shares, shares)
        for position, group in enumerate(map(list, joint)):
            if np.isfinite(loads[group]).all():
                own = _joint(fit, np.linalg.qr(loads[group].T)[0].T, data, residuals)
                for part, result in zip((sums, joint_variances, df1, df2), own, strict=True):
                    part[position, columns] = result
    pooled = [
        moderate(own * widening, own_df, levels if trend else None, moderated, dependence)
        for own, own_df in zip(variances, df, strict=True)
    ]
    tests = t_tests(
        effects, np.sqrt([each.variances for each in pooled]), np.array([each.df for each in pooled])
    )
    joint_tests = []
    for total, variance, above, below in zip(sums, joint_variances, df1, df2, strict=True):
        shrunken = moderate(variance * widening, below, levels if trend else None, moderated, dependence)
        joint_tests.append(
            f_test(total / np.where(shrunken.variances > 0, shrunken.variances, np.nan), above, shrunken.df)
        )
    return tests, joint_tests


class _Fit:
    def __init__(self, design: np.ndarray, subjects: np.ndarray) -> None:
        self.design = design
        self.sums = sparse.csr_array((np.ones(len(subjects)), (subjects, np.arange(len(subjects)))))
        means = self.sums / self.sums.sum(axis=1)[:, None]
        between = means @ design
        left, sizes, varying = reduced_svd(design - between[subjects])
        within = varying.T @ (left / sizes).T
        left, sizes, constant = reduced_svd(between - between @ varying.T @ varying)
        # Coefficients = solver @ values.
        self.solver = within + constant.T @ (left / sizes).T @ (means.toarray() - between @ within)

    def shares(self, loads: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, float]:
        """Each subject's part in an estimate's error, scaled so that their squares add up to its variance; and the df.

        Scaling and df assume that subjects vary as much as the noise does. The variance itself does not rest on that.
        """
        own = sparse.csr_array(self.sums * loads)
        fitted = own.toarray() - own @ self.design @ self.solver
        totals = self.sums @ fitted.T
        covariance = fitted @ fitted.T + totals.T @ totals
        wanted = self.sums @ loads**2 + (self.sums @ loads) ** 2
        informative = np.diag(covariance) > 1e-10 * wanted.sum()
        if not informative.any():
            return np.full((len(wanted), residuals.shape[1]), np.nan), np.nan
        scales = np.sqrt(np.divide(wanted, np.diag(covariance), out=np.zeros(len(wanted)), where=informative))
        scales *= np.sqrt(wanted.sum() / wanted[informative].sum())
        covariance *= np.outer(scales, scales)
        return scales[:, None] * (own @ residuals), float(np.trace(covariance) ** 2 / np.sum(covariance**2))


def _joint(fit: _Fit, loads: np.ndarray, data: np.ndarray, residuals: np.ndarray) -> tuple[np.ndarray, ...]:
    """For orthonormal loads: the sum of squared estimates, its expectation under no effect, and the two df."""
    parts = [fit.shares(row, residuals) for row in loads]
    shares = np.stack([part[0] for part in parts]).transpose(2, 0, 1)
    covariances = shares @ shares.transpose(0, 2, 1)
    trace = np.trace(covariances, axis1=1, axis2=2)
    squares = np.sum(covariances**2, axis=(1, 2))
    effective = trace**2 / np.where(squares > 0, squares, np.nan)
    return np.sum((loads @ data) ** 2, axis=0), trace, effective, effective * min(part[1] for part in parts)
