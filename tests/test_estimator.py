import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import gda
from tests.support.datasets import KINDS, load_reference_dataset, make_blobs, make_skewed_table
from tests.support.models import make_mixed_table


@pytest.mark.parametrize("kind", KINDS)
def test_estimator_passes_scikit_learn_checks(kind):
    results = check_estimator(gda.GaussianDiscriminant(kind), on_skip=None, on_fail=None)
    assert len(results) > 40
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


def test_pipeline_matches_scikit_learn_lda():
    X, y = load_reference_dataset("pima")
    pipeline, reference_pipeline = (
        make_pipeline(StandardScaler(), step).fit(X, y)
        for step in (gda.GaussianDiscriminant(), LinearDiscriminantAnalysis(solver="lsqr"))
    )
    for method in ("predict_proba", "predict_log_proba", "decision_function"):
        assert_allclose(getattr(pipeline, method)(X), getattr(reference_pipeline, method)(X), atol=1e-10)
    assert pipeline.predict(X).tolist() == reference_pipeline.predict(X).tolist()


def test_grid_search_scores_match_scikit_learn():
    X, y = load_reference_dataset("vehicle")
    search = GridSearchCV(gda.GaussianDiscriminant("qda"), {"pooling": [0, 1]}, cv=3).fit(X, y)
    references = QuadraticDiscriminantAnalysis(), LinearDiscriminantAnalysis(solver="lsqr")
    expected = [cross_val_score(reference, X, y, cv=3).mean() for reference in references]
    assert_allclose(search.cv_results_["mean_test_score"], expected)
    assert search.best_params_ == {"pooling": np.argmax(expected)}
    assert search.best_estimator_.model_.features == tuple(X.columns)


def test_estimator_matches_fit_with_missing_values_and_categories():
    table, y = make_skewed_table()
    options = {"transform": "power", "select": 4, "components": 2, "robust": True}
    pipeline = make_pipeline(clone(gda.GaussianDiscriminant().set_params(**options))).fit(table, y)
    assert_allclose(pipeline.predict_proba(table), gda.fit(table, y, **options).posterior(table))


def test_pipeline_is_not_a_transformer():
    pipeline = make_pipeline(gda.GaussianDiscriminant(transform="power")).fit(*make_skewed_table())
    assert not hasattr(pipeline, "transform")


def test_polars_frame_keeps_its_names_and_categories():
    X, y = make_mixed_table()
    estimator = gda.GaussianDiscriminant().fit(pl.from_pandas(X), y)
    assert_allclose(estimator.predict_proba(pl.from_pandas(X)), gda.fit(X, y).posterior(X))


@pytest.mark.parametrize("counts", [(20, 30), (20, 30, 25)])
@pytest.mark.parametrize("name", ["priors_", "means_", "coef_", "intercept_"])
def test_fitted_attribute_matches_scikit_learn(name, counts):
    X, y = make_blobs(counts)
    expected = getattr(LinearDiscriminantAnalysis(solver="lsqr").fit(X, y), name)
    assert_allclose(getattr(gda.GaussianDiscriminant().fit(X, y), name), expected, atol=1e-10, strict=True)


def test_coefficients_give_the_log_odds_when_columns_are_unused():
    X, y = make_blobs((20, 30), p=4)
    estimator = gda.GaussianDiscriminant(select=2).fit(X, y)
    assert_allclose(X @ estimator.coef_[0] + estimator.intercept_, estimator.decision_function(X))


@pytest.mark.parametrize("options", [{"kind": "qda"}, {"components": 2}, {"calibrate": True}])
def test_nonlinear_model_has_no_coefficients(options):
    assert not hasattr(gda.GaussianDiscriminant(**options).fit(*make_blobs()), "coef_")
