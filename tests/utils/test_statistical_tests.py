import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency

from gda.utils.statistical_tests import run_pearson_test

TABLES = np.random.default_rng(0).integers(1, 40, size=(5, 3, 4))


def test_pearson_test_matches_scipy_for_each_table():
    expected = [(result.statistic, result.dof, result.pvalue) for result in map(chi2_contingency, TABLES)]
    assert_allclose(np.transpose(run_pearson_test(TABLES)), expected)


def test_pearson_test_ignores_empty_rows_and_columns():
    assert_allclose(run_pearson_test(np.pad(TABLES[0], 1)), run_pearson_test(TABLES[0]))


def test_pearson_test_bounds_small_variances():
    counts = np.array([[1, 0], [9, 10]])  # Each column deviates by 0.5, with variance 0.475.
    assert run_pearson_test(counts, min_variance=1)[0] == pytest.approx(2 * 0.5**2)
