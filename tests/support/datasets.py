"""Datasets for the engine's tests, and unoptimized reference implementations to compare it with."""

import json

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import multivariate_normal

from tests.support.paths import DATA_DIRECTORY

REFERENCE_DIRECTORY = DATA_DIRECTORY / "references"
MASS_DATASETS = ["crabs", "fgl", "iris", "pima", "thyroid", "vehicle"]
KINDS = ["lda", "qda", "naive_bayes", "diagonal_lda", "spherical_lda"]


def load_reference_dataset(name):
    table = pd.read_csv(REFERENCE_DIRECTORY / f"{name}.csv", dtype={"class": str})
    return table.drop(columns="class").astype(float), table["class"].to_numpy()


def load_mass_results(name):
    return json.loads((REFERENCE_DIRECTORY / f"{name}.json").read_text())


def make_blobs(counts=(20, 30, 25), p=3, seed=0):
    """Return X and y for overlapping classes 0, 1, …, each with its own covariance, in random row order."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    mixing = np.eye(p) + rng.normal(0, 0.3 / np.sqrt(p), (len(counts), p, p))
    means = rng.normal(0, 1.5 / np.sqrt(p), (len(counts), p))
    return means[y] + np.matvec(mixing[y], rng.normal(size=(len(y), p))), y


def make_skewed_table(n=150, missing_rate=0.1, seed=0):
    """Return X and y for three skewed and two categorical features, all with missing values."""
    X, y = make_blobs((n // 3,) * 3, seed=seed)
    rng = np.random.default_rng(seed)
    site = np.array(["north", "south", "west"])[(rng.integers(2, size=len(y)) + y) % 3]
    table = pd.DataFrame(np.exp(X / 2), columns=["a", "b", "c"]).assign(site=site, smoker=X[:, 0] + X[:, 1] > 0)
    return table.mask(rng.random(table.shape) < missing_rate) if missing_rate else table, y


def compute_marginal_log_densities(X, means, covariances):
    """Return log N(x; μ_k, Σ_k) over each row's observed cells, (n, K), by SciPy."""
    return np.array(
        [
            [
                multivariate_normal(mean[is_observed], matrix[np.ix_(is_observed, is_observed)]).logpdf(
                    row[is_observed]
                )
                if is_observed.any()
                else 0.0
                for mean, matrix in zip(means, covariances, strict=True)
            ]
            for row, is_observed in zip(X, ~np.isnan(X), strict=True)
        ]
    )


def fit_reference_model(X, y, kind, unbiased=False, pooling=0.0, shrinkage=0.0):
    """Return the means (K, p) and covariances (K, p, p), computed one class at a time."""
    groups = [X[y == label] for label in np.unique(y)]
    means = [group.mean(axis=0) for group in groups]
    scatters = [(group - mean).T @ (group - mean) for group, mean in zip(groups, means, strict=True)]
    divisors = [len(group) - unbiased for group in groups]
    pooled_weight = 1 if kind.endswith("lda") else pooling
    covariances = []
    for scatter, divisor in zip(scatters, divisors, strict=True):
        matrix = ((1 - pooled_weight) * scatter + pooled_weight * sum(scatters)) / (
            (1 - pooled_weight) * divisor + pooled_weight * sum(divisors)
        )
        if kind in ("naive_bayes", "diagonal_lda"):
            matrix = np.diag(np.diag(matrix))
        if kind == "spherical_lda":
            matrix = np.diag(matrix).mean() * np.eye(len(matrix))
        covariances.append((1 - shrinkage) * matrix + shrinkage * np.diag(np.diag(matrix)))
    return np.array(means), np.array(covariances)


def compute_log_joint(X, means, covariances, priors):
    """Return log π_k + log N(x; μ_k, Σ_k), (n, K), by SciPy."""
    densities = [multivariate_normal(mean, matrix).logpdf(X) for mean, matrix in zip(means, covariances, strict=True)]
    return np.column_stack(densities) + np.log(priors)


def compute_reference_posterior(X, means, covariances, priors):
    return softmax(compute_log_joint(X, means, covariances, priors), axis=1)


def compute_class_proportions(y):
    return np.unique(y, return_counts=True)[1] / len(y)


def draw_shifted_classes(rng, row_count, priors=(0.5, 0.5), feature_count=4, degrees_of_freedom=None):
    """Return X and y. Class k is shifted by 2 along feature k, with t noise if `degrees_of_freedom` is given."""
    y = rng.choice(len(priors), row_count, p=priors)
    noise = rng.standard_normal((row_count, feature_count))
    if degrees_of_freedom:
        noise *= np.sqrt(degrees_of_freedom / rng.chisquare(degrees_of_freedom, row_count))[:, None]
    return noise + 2 * np.eye(feature_count)[y], y
