"""Wide tables, mixtures and robust estimates, alone and combined with other options."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.mixture import GaussianMixture

import gda
from gda.data.model_file import deserialize_model, serialize_model
from gda.diagnostics.decision_intervals import compute_decision_intervals
from tests.support.datasets import (
    KINDS,
    compute_class_proportions,
    compute_reference_posterior,
    fit_reference_model,
    make_blobs,
    make_skewed_table,
)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("pooling", [0, 0.3])
def test_wide_model_equals_dense_formula(kind, pooling):
    X, y = make_blobs(p=130)
    new_rows, options = make_blobs(p=130, seed=1)[0][:5] / 4, {"unbiased": True, "pooling": pooling, "shrinkage": 0.6}
    model = gda.fit(X, y, kind, **options)
    means, covariances = fit_reference_model(X, y, kind, **options)
    assert model.gaussians.is_wide
    assert_allclose(model.covariances, covariances, atol=1e-12)
    assert_allclose(
        model.posterior(new_rows),
        compute_reference_posterior(new_rows, means, covariances, compute_class_proportions(y)),
        atol=1e-9,
    )
    assert_allclose(model.gaussians.solve_system(1, new_rows), new_rows @ np.linalg.inv(covariances[1]), atol=1e-9)


def test_automatic_shrinkage_of_wide_table_equals_ledoit_wolf():
    X, y = make_blobs(p=130)
    X += 2 * np.random.default_rng(1).normal(size=(len(y), 1))
    residuals = X - fit_reference_model(X, y, "lda")[0][y]
    intensity = ledoit_wolf_shrinkage(residuals / residuals.std(axis=0), assume_centered=True)
    assert_allclose(
        gda.fit(X, y, shrinkage="auto").covariances, fit_reference_model(X, y, "lda", shrinkage=intensity)[1]
    )


@pytest.mark.parametrize("options", [{"shrinkage": "auto"}, {"kind": "naive_bayes"}, {"select": 5}])
def test_wide_table_with_missing_values_allocates_no_square_matrix(options):
    X = np.random.default_rng(0).normal(size=(30, 10_000))
    X[::7, ::100] = np.nan
    tracemalloc.start()
    gda.validate(X, np.arange(30) % 2, folds=2, **options)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 12 * X.nbytes


@pytest.mark.parametrize(("kind", "covariance_type"), [("qda", "full"), ("naive_bayes", "diag")])
def test_mixtures_agree_with_scikit_learn(kind, covariance_type):
    rng = np.random.default_rng(0)
    y, cluster = np.arange(600) % 2, rng.integers(3, size=600)
    X = rng.normal(size=(600, 2)) + np.column_stack([7 * cluster + 2 * y, 6 * (cluster == 1)])
    references = [
        GaussianMixture(3, covariance_type=covariance_type, tol=1e-8, random_state=0).fit(X[y == k]) for k in (0, 1)
    ]
    expected = np.column_stack([reference.score_samples(X) for reference in references])
    model = gda.fit(X, y, kind, components=3)
    assert_allclose(model.scores(X) - np.log(0.5 * 2 * np.pi), expected, atol=0.1)
    assert_allclose(model.means[0], X[y == 0].mean(axis=0))
    assert_allclose(model.standard_deviations[0], X[y == 0].std(axis=0))


@pytest.mark.parametrize("kind", ["qda", "naive_bayes"])
def test_mixture_has_no_closed_form_boundary(kind):
    model = gda.fit(*make_blobs((60, 60)), kind, components=3)
    with pytest.raises(gda.GDAError, match="mixtures"):
        model.boundary(0, 1)


def test_small_class_gets_fewer_components():
    model = gda.fit(*make_blobs((60, 6)), components=3)
    assert np.bincount(model.mixture.component_classes).tolist() == [3, 1]
    assert "“1” had too few rows" in str(*model.notes)


def test_mixture_decision_intervals_with_costs_are_exact():
    X, y = make_blobs((80, 80), p=1)
    model = gda.fit(X + 5 * (np.arange(160) % 2)[:, None], y, "qda", components=2).with_costs([[0, 1], [2, 0]])
    intervals, grid = compute_decision_intervals(model), np.linspace(-6, 12, 2001)
    assert intervals.decisions[intervals.breakpoints.searchsorted(grid)].tolist() == model.decide(grid).tolist()
    assert_allclose(model.posterior(intervals.breakpoints)[:, 1], 1 / 3, atol=1e-8)


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_robust_estimates_solve_the_equations_of_a_t_distribution(kind):
    X, y = make_blobs((40, 50))
    X[0, 0] = 1e4
    model = gda.fit(X, y, kind, robust=True)
    residuals = X - model.means[y]
    weighted = residuals * (8 / (5 + model.distances(X)[np.arange(len(y)), y]))[:, None]
    row_mask = (y == y[0]) | (kind == "lda")
    assert_allclose(weighted[y == y[0]].mean(axis=0), 0, atol=1e-5)
    assert_allclose(model.covariances[y[0]], weighted[row_mask].T @ residuals[row_mask] / row_mask.sum(), atol=1e-5)


@pytest.mark.parametrize("seed", range(120))
def test_random_options_give_reproducible_model_after_remedies(seed):
    rng = np.random.default_rng(seed)

    def choose_option(*options):
        return options[rng.integers(len(options))]

    table, y = make_skewed_table(choose_option(12, 30, 90), choose_option(0, 0.05, 0.4), seed)
    extra = rng.normal(size=(len(y), choose_option(0, 0, 2, 120))).round(choose_option(0, 3))
    table = pd.concat([table, pd.DataFrame(extra).add_prefix("x")], axis=1)
    options = {
        "kind": choose_option(*KINDS, "lda", "qda"),
        "unbiased": choose_option(False, True),
        "pooling": choose_option(0, 0.3),
        "shrinkage": choose_option(0, 0.2, "auto"),
        "transform": choose_option(None, "power", {"a": "log"}),
        "select": choose_option(None, None, 2, "stepwise"),
        "components": choose_option(1, 1, 3),
        "robust": choose_option(False, False, True),
    }
    for _ in range(4):
        try:
            model = gda.fit(table, y, **options)
            break
        except gda.GDAError as error:
            change = dict(error.remedies[0].change)
            table = table.drop(columns=change.pop("without_features", []))
            options |= change
    posterior = model.posterior(table)
    assert_allclose(posterior.sum(axis=1), 1)
    assert_allclose(gda.fit(table, y, **model.recipe.options).posterior(table), posterior, atol=0)
    assert_allclose(deserialize_model(serialize_model(model)).posterior(table), posterior, atol=1e-7)


@pytest.mark.parametrize("kind", ["lda", "naive_bayes"])
def test_heavily_tied_column_sets_no_robust_weight(kind):
    X, y = make_blobs((50, 50))
    X[8:, 0] = 0
    assert_allclose(
        gda.fit(X, y, kind, robust=True).means[:, 1:], gda.fit(X[:, 1:], y, kind, robust=True).means, atol=1e-5
    )


@pytest.mark.parametrize("kind", ["lda", "naive_bayes"])
def test_robust_fit_on_only_tied_column_raises_with_remedy(kind):
    X, y = make_blobs((50, 50))
    X[8:, 0] = 0
    with pytest.raises(gda.GDAError, match="tied") as error:
        gda.fit(X[:, 0], y, kind, robust=True)
    assert error.value.code == "singular_covariance"
    assert error.value.remedies[0].change["robust"] is False
