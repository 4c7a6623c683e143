import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import chi2

import gda
from gda.core.class_statistics import compute_class_statistics
from gda.core.training_set import TrainingSet
from gda.diagnostics.assumptions import compute_chi_square_qq, compute_within_class_distances, run_box_m_test
from tests.support.datasets import load_reference_dataset, make_blobs


def test_box_m_matches_published_iris_result():
    result = run_box_m_test(compute_class_statistics(TrainingSet.from_arrays(*load_reference_dataset("iris"))))
    assert (round(result.chi_square, 3), result.df) == (140.943, 20)
    assert result.p_value == pytest.approx(chi2.sf(140.943, 20), rel=1e-3, abs=0)


def test_box_m_names_a_singular_class():
    with pytest.raises(gda.GDAError, match="“Tabl”") as error:
        run_box_m_test(compute_class_statistics(TrainingSet.from_arrays(*load_reference_dataset("fgl"))))
    assert error.value.code == "singular_covariance"


def test_qq_plot_matches_scipy():
    X, y = make_blobs((40, 1000))
    small, large = compute_chi_square_qq(
        compute_within_class_distances(gda.fit(X, y, "qda", unbiased=True), TrainingSet.from_arrays(X, y)),
        max_points=90,
    )
    for plot, class_mask in [(small, y == 0), (large, y == 1)]:
        class_rows = X[class_mask]
        distances = (
            cdist(X, [class_rows.mean(axis=0)], "mahalanobis", VI=np.linalg.inv(np.cov(class_rows.T)))[:, 0] ** 2
        )
        ranks = np.sort(distances[class_mask]).searchsorted(distances[plot.row_indices])
        assert_allclose(plot.observed, distances[plot.row_indices])
        assert_allclose(plot.expected, chi2.ppf((ranks + 0.5) / len(class_rows), 3))
        assert ranks[-30:].tolist() == list(range(len(class_rows) - 30, len(class_rows)))
    assert (len(small.row_indices), len(large.row_indices)) == (40, 90)


@pytest.mark.parametrize("kind", ["lda", "qda", "naive_bayes"])
def test_outlier_check_flags_a_mistyped_row(kind):
    X, y = load_reference_dataset("iris")
    X.iloc[60, 1] *= 10
    assert compute_within_class_distances(gda.fit(X, y, kind), TrainingSet.from_arrays(X, y)).outlier_indices[0] == 60


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_outlier_check_false_positive_rate_on_gaussian_data(kind):
    tables, y = np.random.default_rng(0).normal(size=(400, 30, 3)), np.arange(30) % 2
    has_outliers = [
        compute_within_class_distances(gda.fit(X, y, kind), TrainingSet.from_arrays(X, y)).outlier_indices.size > 0
        for X in tables
    ]
    assert 0.025 < np.mean(has_outliers) < 0.075


def test_qq_plot_is_diagonal_with_missing_values_and_categories():
    rng, y = np.random.default_rng(0), np.arange(3000) % 2
    X = pd.DataFrame(rng.normal(size=(3000, 5))).add_prefix("x").mask(rng.random((3000, 5)) < 0.2)
    X["site"] = rng.choice(list("abc"), 3000, p=[0.59, 0.4, 0.01])  # The rare level must not count as an outlier.
    distances = compute_within_class_distances(gda.fit(X, y), TrainingSet.from_arrays(X, y))
    assert len(distances.outlier_indices) == 0
    assert distances.observed_counts.tolist() == X.drop(columns="site").count(axis=1).tolist()
    for plot in compute_chi_square_qq(distances):
        assert_allclose(plot.observed[20:200], plot.expected[20:200], rtol=0.12)


def test_outlier_check_on_wide_data():
    X, y = np.random.default_rng(0).normal(size=(40, 3000)), np.arange(40) % 2
    X[7] *= 1.5
    distances = compute_within_class_distances(gda.fit(X, y, shrinkage="auto"), TrainingSet.from_arrays(X, y))
    assert (distances.outlier_indices.tolist(), distances.has_heavy_tails) == ([7], False)
