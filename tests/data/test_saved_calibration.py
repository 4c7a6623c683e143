import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gda
from gda.data.model_file import deserialize_model, serialize_model
from tests.support.error_codes import assert_raises_code
from tests.support.models import make_mixed_table

X, Y = make_mixed_table(missing_rate=0.05)
MODEL = gda.fit(X, Y, "qda", calibrate=True).with_min_typicality(0.05)


@pytest.mark.parametrize(
    "get_result",
    [
        lambda model: model.posterior(X),
        lambda model: model.compute_typicality(X),
        lambda model: model.estimate_priors(X[:50]).upper,
        lambda model: model.min_typicality,
    ],
    ids=["posterior", "typicality", "interval of the priors", "min_typicality"],
)
def test_result_survives_saving(get_result):
    assert_allclose(get_result(deserialize_model(serialize_model(MODEL))), get_result(MODEL), rtol=1e-12)


def test_pickle_keeps_the_calibration():
    assert_allclose(pickle.loads(pickle.dumps(MODEL)).posterior(X), MODEL.posterior(X))


def test_uncalibrated_model_keeps_its_evidence_and_its_posteriors():
    loaded = deserialize_model(serialize_model(MODEL.uncalibrated))
    assert_allclose(loaded.posterior(X), gda.fit(X, Y, "qda").posterior(X))
    assert_allclose(loaded.compute_calibrated_posterior(X), MODEL.posterior(X))


def test_file_size_does_not_grow_with_the_rows():
    x = np.random.default_rng(0).normal(size=(4000, 1))
    y = np.arange(4000) % 2
    assert len(serialize_model(gda.fit(x + y[:, None], y, calibrate=True))) < 3000


@pytest.mark.parametrize(
    "edit",
    [
        lambda file: file.update(calibration=None),
        lambda file: file.update(min_typicality=2),
        lambda file: file["calibration"].update(slope=-1),
        lambda file: file["calibration"].update(offsets=[0]),
        lambda file: file["calibration"]["typicality"].update(scales=[1]),
        lambda file: file["calibration"]["typicality"]["knots"].reverse(),
        lambda file: file["calibration"]["histogram"]["counts"].pop(),
        lambda file: file["calibration"]["drift"]["means"].pop(),
        lambda file: file["rule"].update(positive=1, sensitivity=0.9, log_likelihood_ratio=0),
    ],
)
def test_inconsistent_calibration_is_reported_as_damage(edit):
    file = json.loads(serialize_model(MODEL))
    edit(file)
    with assert_raises_code("damaged_file", "damaged"):
        deserialize_model(json.dumps(file).encode())
