import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm

import gda
from gda.core.calibration.calibration import Calibration
from gda.core.calibration.posterior_map import PosteriorMap
from gda.data.parse_options import ParseOptions
from gda.presentation.predictions_file import build_predictions_file
from gda.study.prediction_batch import PredictionBatch
from gda.study.source_files import SourceFile, TableSource

# The log likelihood ratio of b is 2x − 2, and calibration halves it.
PLAIN_MODEL = gda.Model.from_parameters([[0], [2]], [[[1]]], [0.6, 0.4], ["a", "b"], ["x"])
MODEL = replace(PLAIN_MODEL, calibration=Calibration(PosteriorMap(0.5, 1e12, 0.0, np.zeros(2))))
X = np.array([-1.0, 1.1, 2.5, 9.0])


def read_predictions(model, values=X):
    file = SourceFile("new.csv", pd.DataFrame({"x": values}).to_csv(index=False).encode())
    batch = PredictionBatch.from_source(model, TableSource(file, ParseOptions(), every_row=True))
    return pd.read_csv(io.BytesIO(build_predictions_file(batch, model)))


def test_typicality_is_the_two_sided_normal_tail():
    assert_allclose(read_predictions(MODEL)["Typicality of b"], 2 * norm.sf(np.abs(X - 2)), atol=1e-7)


def test_posterior_stays_uncalibrated():
    assert_allclose(read_predictions(MODEL)["P(b)"], expit(2 * X - 2 + np.log(0.4 / 0.6)), atol=1e-9)


def test_calibrated_probability_matches_closed_form():
    assert_allclose(read_predictions(MODEL)["Calibrated probability of b"], expit(X - 1 + np.log(0.4 / 0.6)), atol=1e-9)


@pytest.mark.parametrize(("model", "slope"), [(PLAIN_MODEL, 2), (MODEL, 1)])
def test_likelihood_ratio_is_of_the_predicted_class_to_the_runner_up(model, slope):
    assert_allclose(read_predictions(model)["Likelihood ratio"], np.exp(slope * (X - 1) * [-1, -1, 1, 1]), rtol=1e-5)


def test_model_without_calibration_has_no_calibrated_columns():
    assert read_predictions(PLAIN_MODEL).filter(like="Calibrated").empty


def test_remark_follows_min_typicality():
    remarks = read_predictions(MODEL.with_min_typicality(0.35))["Remark"]
    assert remarks.str.startswith("Resembles no class", na=False).tolist() == [True, False, False, True]


def test_extreme_value_gives_finite_numbers():
    assert np.isfinite(read_predictions(MODEL, [1.0, 1e300]).filter(regex="P\\(|Calibrated|Typicality|ratio")).all(
        axis=None
    )
