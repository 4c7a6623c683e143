import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import gda
from gda.diagnostics.contributions import compute_contributions
from tests.support.models import MODEL_OPTIONS, make_mixed_table, make_wide_table


def compute_log_density(model, k, points, observed):
    """Return SciPy's log density of class `k` on the terms `observed`."""
    gaussians, mixture = model.gaussians, model.mixture
    component_weights = (
        {k: 1} if mixture is None else {g: mixture.weights[g] for g in np.flatnonzero(mixture.component_classes == k)}
    )
    matrices = gaussians.broadcast_stack(gaussians.covariances)
    log_densities = [
        np.log(weight)
        + multivariate_normal(gaussians.means[g, observed], matrices[g][np.ix_(observed, observed)]).logpdf(points)
        for g, weight in component_weights.items()
    ]
    return logsumexp(log_densities, axis=0)


def test_linear_contributions_match_closed_form():
    model = gda.Model.from_parameters([[0, 0], [2, 4]], [np.diag([1, 4])], priors=[0.2, 0.8])
    contributions = compute_contributions(model, np.array([3, 1.0]), 1, 0)
    assert_allclose(
        [contributions.prior, contributions.baseline, *contributions.features], [np.log(4), 0, 2 * (3 - 1), 1 * (1 - 2)]
    )


@pytest.mark.parametrize("options", MODEL_OPTIONS.values(), ids=MODEL_OPTIONS)
def test_contributions_sum_to_log_odds(options):
    X, y = make_mixed_table(missing_rate=0.1)
    model = gda.fit(X, y, priors=[1, 2, 5], **options)
    for row, case in enumerate(model.encode(X[:25])):
        observed, contributions = np.flatnonzero(~np.isnan(case)), compute_contributions(model, case, 2, 0)
        log_odds = (
            compute_log_density(model, 2, case[observed], observed)
            - compute_log_density(model, 0, case[observed], observed)
            if len(observed)
            else 0
        )
        assert contributions.total == pytest.approx(np.log(5) + log_odds, abs=1e-10)
        assert not contributions.features[X.iloc[row][list(model.features)].isna()].any()


@pytest.mark.parametrize("name", ["qda", "lda mixture", "qda mixture"])
def test_contributions_equal_integrated_gradients(name):
    X, y = make_mixed_table()
    model = gda.fit(X, y, **MODEL_OPTIONS[name])
    case, start = model.encode(X[4:5])[0], (model.means[0] + model.means[1]) / 2
    path, all_terms = start + np.arange(0.5, 1000)[:, None] / 1000 * (case - start), np.arange(len(case))

    def compute_log_odds(points):
        return compute_log_density(model, 0, points, all_terms) - compute_log_density(model, 1, points, all_terms)

    gradients = np.array(
        [
            (compute_log_odds(path + step) - compute_log_odds(path - step)).mean() / 2e-5
            for step in 1e-5 * np.eye(len(case))
        ]
    )
    expected = np.add.reduceat(gradients * (case - start), [0, 1, 3, 4])  # the category has two terms
    assert_allclose(compute_contributions(model, case, 0, 1).features, expected, atol=2e-3)


@pytest.mark.parametrize("kind", ["lda", "qda", "naive_bayes"])
def test_contributions_with_more_features_than_rows(kind):
    X, y = make_wide_table()
    model, observed = gda.fit(X, y, kind, shrinkage=0.5), np.arange(7, 300)
    case = np.where(np.arange(300) < 7, np.nan, X.iloc[0])
    log_odds = compute_log_density(model, 0, case[observed], observed) - compute_log_density(
        model, 1, case[observed], observed
    )
    assert compute_contributions(model, case, 0, 1).total == pytest.approx(log_odds)


def test_row_without_values_has_only_the_prior_contribution():
    contributions = compute_contributions(
        gda.fit(*make_mixed_table(), "qda", priors=[1, 2, 5]), np.full(5, np.nan), 2, 1
    )
    assert contributions.total == contributions.prior == pytest.approx(np.log(2.5))


def test_calibration_contribution_completes_the_sum():
    X, y = make_mixed_table(missing_rate=0.1)
    model = gda.fit(X, y, priors=[1, 2, 5], calibrate=True)
    for case, posterior in zip(model.encode(X[:25]), model.posterior(X[:25]), strict=True):
        parts = compute_contributions(model, case, 2, 0)
        total = parts.prior + parts.baseline + parts.features.sum() + parts.calibration
        assert [total, parts.total] == pytest.approx([np.log(posterior[2] / posterior[0])] * 2)
