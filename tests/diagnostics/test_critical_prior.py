import numpy as np
import pytest

import gda
from gda.core.priors import replace_prior
from gda.diagnostics.critical_prior import find_critical_prior
from tests.support.datasets import make_blobs


def test_critical_prior_matches_closed_form():
    critical = find_critical_prior(gda.Model.from_parameters([[0], [2]], [[[1]]]), [0.5])
    assert (critical.predicted, critical.runner_up, critical.prior) == (0, 1, pytest.approx(1 / (1 + np.e)))


@pytest.mark.parametrize("row", range(5))
def test_prediction_changes_at_critical_prior(row):
    X, y = make_blobs()
    model = gda.fit(X, y, "qda")
    critical = find_critical_prior(model, X[row])
    for factor, expected in [(1.0001, critical.predicted), (0.9999, critical.runner_up)]:
        shifted = model.with_priors(replace_prior(model.priors, critical.predicted, critical.prior * factor))
        assert shifted.predict(X[row]).item() == expected


def test_critical_prior_rejects_several_rows():
    X, y = make_blobs()
    with pytest.raises(gda.GDAError, match="one row; got 75") as error:
        find_critical_prior(gda.fit(X, y), X)
    assert error.value.code == "invalid_shape"
