import numpy as np
from numpy.testing import assert_allclose
from scipy.linalg import eigh

import gda
from tests.support.datasets import fit_reference_model, make_blobs
from tests.support.error_codes import assert_raises_code

X, Y = make_blobs()


def test_canonical_scores_solve_the_generalized_eigenproblem():
    means, covariances = fit_reference_model(X, Y, "lda", unbiased=True)
    directions = eigh(np.cov(means[Y].T), covariances[0])[1][:, :0:-1]
    scores = gda.fit(X, Y, unbiased=True).compute_canonical_scores(X)
    assert_allclose(np.abs(scores), np.abs((X - X.mean(axis=0)) @ directions), atol=1e-9)


def test_canonical_scores_of_an_empty_row_are_the_center():
    assert_allclose(gda.fit(X, Y).compute_canonical_scores([[np.nan] * 3]), [[0, 0]], atol=1e-9)


def test_canonical_scores_of_a_wide_model_have_one_column_fewer_than_the_classes():
    wide, labels = make_blobs((5, 5, 5), p=300)
    assert gda.fit(wide, labels, shrinkage="auto").compute_canonical_scores(wide).shape == (15, 2)


def test_canonical_scores_reject_infinity():
    with assert_raises_code("invalid_value", "Row 2"):
        gda.fit(X, Y).compute_canonical_scores([[0, 0, 0], [0, np.inf, 0]])
