import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid

import gda
from gda.core.fitting import compute_log_likelihood
from gda.core.training_set import TrainingSet
from tests.support.datasets import (
    KINDS,
    MASS_DATASETS,
    compute_class_proportions,
    compute_log_joint,
    compute_reference_posterior,
    fit_reference_model,
    load_mass_results,
    load_reference_dataset,
    make_blobs,
)


@pytest.mark.parametrize("name", MASS_DATASETS)
@pytest.mark.parametrize("kind", ["lda", "qda"])
@pytest.mark.parametrize("method", ["mle", "moment"])
def test_fit_matches_mass(name, kind, method):
    (X, y), mass_results = load_reference_dataset(name), load_mass_results(name)
    expected = mass_results[kind][method]
    if "error" in expected:
        with pytest.raises(gda.GDAError, match="“Tabl” has 9"):
            gda.fit(X, y, kind, unbiased=method == "moment")
        return
    model = gda.fit(X, y, kind, unbiased=method == "moment")
    assert model.classes.tolist() == mass_results["classes"]
    assert_allclose(model.means, mass_results["means"], atol=1e-12)
    for variant, expected_results in [
        (model, expected),
        (model.with_priors(mass_results["prior"]), expected["with_prior"]),
    ]:
        assert_allclose(variant.posterior(X)[mass_results["rows"]], expected_results["posterior"], rtol=0, atol=1e-9)
        assert (variant.predict(X) != y).sum() == expected_results["errors"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("unbiased", [False, True])
@pytest.mark.parametrize(("pooling", "shrinkage"), [(0, 0), (0.3, 0), (0, 0.4), (0.7, 0.2), (1, 1)])
def test_covariances_match_reference_formula(kind, unbiased, pooling, shrinkage):
    X, y = make_blobs()
    model = gda.fit(X, y, kind, unbiased=unbiased, pooling=pooling, shrinkage=shrinkage)
    means, covariances = fit_reference_model(X, y, kind, unbiased, pooling, shrinkage)
    assert_allclose(model.covariances, covariances, atol=1e-12)
    assert_allclose(
        model.posterior(X), compute_reference_posterior(X, means, covariances, compute_class_proportions(y)), atol=1e-11
    )


@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        ("lda", LinearDiscriminantAnalysis(solver="lsqr")),
        ("qda", QuadraticDiscriminantAnalysis()),
        ("naive_bayes", GaussianNB(var_smoothing=0)),
    ],
)
@pytest.mark.parametrize(
    ("counts", "p"), [((40_000, 30_000), 1), ((9_000,) * 5, 3), ((400, 500), 17), ((200,) * 4, 50)], ids=str
)
def test_fit_matches_scikit_learn_over_many_blocks(kind, reference, counts, p):
    X, y = make_blobs(counts, p)
    expected = reference.fit(X, y).predict_proba(X)
    class_order = y.argsort()  # so that some blocks lack a class
    assert_allclose(gda.fit(X[class_order], y[class_order], kind).posterior(X), expected, atol=1e-10)
    assert_allclose(gda.fit(pd.DataFrame(X), y, kind).posterior(pd.DataFrame(X)), expected, atol=1e-10)


def test_spherical_lda_with_equal_priors_is_the_nearest_mean():
    X, y = make_blobs()
    model = gda.fit(X, y, "spherical_lda", priors="equal")
    assert model.predict(X).tolist() == NearestCentroid().fit(X, y).predict(X).tolist()


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_automatic_shrinkage_is_ledoit_wolf_on_standardized_residuals(kind):
    X, y = load_reference_dataset("iris")
    residuals = (X - X.groupby(y).transform("mean")).to_numpy()
    model = gda.fit(X, y, kind, shrinkage="auto")
    for k, label in enumerate(model.classes):
        class_residuals = residuals if kind == "lda" else residuals[y == label]
        intensity = ledoit_wolf_shrinkage(class_residuals / class_residuals.std(axis=0))
        assert 0 < intensity < 1
        assert_allclose(model.covariances[k], fit_reference_model(X.to_numpy(), y, kind, shrinkage=intensity)[1][k])


@pytest.mark.parametrize("kind", KINDS)
def test_priors_do_not_change_covariances(kind):
    X, y = make_blobs()
    model = gda.fit(X, y, kind, priors=[8, 1, 1], pooling=0.5)
    assert_allclose(model.priors, [0.8, 0.1, 0.1])
    assert_allclose(model.covariances, fit_reference_model(X, y, kind, pooling=0.5)[1], atol=1e-12)
    assert_allclose(model.with_priors(None).priors, compute_class_proportions(y))


@pytest.mark.parametrize("kind", KINDS)
def test_log_likelihood_matches_scipy(kind):
    X, y = make_blobs()
    expected = compute_log_joint(X, *fit_reference_model(X, y, kind, unbiased=True), compute_class_proportions(y))[
        np.arange(len(y)), y
    ].sum()
    model = gda.fit(X, y, kind, unbiased=True)
    assert compute_log_likelihood(model, TrainingSet.from_arrays(X, y)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ({"kind": "rda"}, "kind “rda”"),
        ({"pooling": 1.5}, "pooling.*1.5"),
        ({"pooling": np.nan}, "pooling.*nan"),
        ({"shrinkage": "best"}, "shrinkage.*“best”"),
        ({"shrinkage": np.array([0.1, 0.2])}, "shrinkage"),
    ],
)
def test_invalid_option_error_names_option(options, pattern):
    with pytest.raises(gda.GDAError, match=pattern) as error:
        gda.fit(*make_blobs(), **options)
    assert error.value.code == "invalid_parameter"
