import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import gda
from gda.utils.chunks import limit_blas_threads
from tests.support.datasets import fit_reference_model, make_blobs
from tests.support.error_codes import assert_raises_code


def get_blas_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if "numpy" in library["filepath"]}


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_results_do_not_depend_on_the_number_of_threads(kind):
    X, y = make_blobs((60_000, 50_000, 9), p=8)
    X, y = X[y.argsort()] + 1e3, np.sort(y)  # Some chunks then lack a class.
    results = []
    for thread_count in (1, 2):
        with threadpool_limits(thread_count):
            model = gda.fit(X, y, kind)
            results.append(model.posterior(X))
    assert_array_equal(*results)
    assert_allclose(model.covariances, fit_reference_model(X, y, kind)[1], atol=1e-10)


def test_blas_thread_limit_is_restored_after_an_error():
    X, y = make_blobs((5_000, 5_000))
    X[-1, 0] = np.inf
    with threadpool_limits(2):
        initial_counts = get_blas_thread_counts()
        with limit_blas_threads(10**6):
            assert get_blas_thread_counts() == {1}
        with assert_raises_code("invalid_value"):
            gda.fit(X, y)
        assert get_blas_thread_counts() == initial_counts
