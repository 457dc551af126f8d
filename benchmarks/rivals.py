"""The decompositions that the PLIER paper compares with, and the ceiling. Each gives activities, samples × k."""

import warnings

import numpy as np
from scipy.stats import zscore
from sklearn.decomposition import NMF


def svd(data, k):
    return np.linalg.svd(zscore(data.expression.to_numpy()), full_matrices=False)[0][:, :k]


def nmf(data, k):
    with warnings.catch_warnings(action="ignore"):
        values = np.maximum(data.expression.to_numpy(np.float32), 0)
        return NMF(k, init="nndsvda", max_iter=300, random_state=0).fit_transform(values)


def sparse_pca(data, k, share=0.3):
    """Witten et al. (2009), with non-negative loadings on a share of the genes: one component at a time, deflating."""
    left, activities = zscore(data.expression.to_numpy(np.float32)), []
    for activity in svd(data, k).T.astype(np.float32):
        for _ in range(50):
            loadings = activity @ left
            loadings = np.maximum(loadings - np.quantile(loadings, 1 - share), 0)
            loadings /= np.linalg.norm(loadings)
            activity = left @ loadings
        left -= np.outer(activity, loadings)
        activities.append(activity)
    return np.transpose(activities)


def true_loadings(data, _):
    return np.linalg.lstsq(data.loadings, data.expression.to_numpy().T)[0].T


RIVALS = {"SVD": svd, "NMF": nmf, "sparse PCA": sparse_pca, "the true loadings": true_loadings}
