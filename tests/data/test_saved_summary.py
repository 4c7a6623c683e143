"""The title and the held-out summary in a model file."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest

from gda.data.model_file import deserialize_model, serialize_model
from tests.support.datasets import load_reference_dataset
from tests.support.error_codes import assert_raises_code
from tests.support.paths import DATA_DIRECTORY

CONTENTS = (DATA_DIRECTORY / "models" / "version-4.json").read_bytes()  # LDA of Fisher's irises.


def edit_summary(**changes):
    fields = json.loads(CONTENTS)
    return json.dumps(fields | {"held_out": fields["held_out"] | changes}).encode()


def test_version_4_predicts():
    X, y = load_reference_dataset("iris")
    assert np.count_nonzero(deserialize_model(CONTENTS).predict(X) != y) == 3  # As MASS::lda.


def test_version_4_has_its_title_and_summary():
    model = deserialize_model(CONTENTS)
    assert (model.title, model.held_out.method) == ("Iris species", "leave-one-out")
    assert_array_equal(model.held_out.confusion_matrix, [[50, 0, 0], [0, 48, 2], [0, 1, 49]])  # As MASS::lda(CV=TRUE).
    assert_allclose(model.held_out.error, [0.02, *binomtest(3, 150).proportion_ci(method="wilson")], rtol=0.02)


def test_summary_survives_saving_again():
    saved_again = serialize_model(deserialize_model(CONTENTS))
    assert json.loads(saved_again)["held_out"] == json.loads(CONTENTS)["held_out"]


def test_undefined_rate_is_null():
    model = deserialize_model(edit_summary(error=[None] * 3))
    assert np.isnan(model.held_out.error).all()
    assert json.loads(serialize_model(model))["held_out"]["error"] == [None] * 3


def test_summary_keeps_its_priors_when_the_model_gets_others():
    model = deserialize_model(serialize_model(deserialize_model(CONTENTS).with_priors([0.8, 0.1, 0.1])))
    assert_allclose(model.held_out.priors, 1 / 3)


@pytest.mark.parametrize(
    "changes",
    [
        {"confusion": [[1, 2, 3], [1, 2], [1, 2, 3]]},
        {"unsure": [0, -1, 0]},
        {"priors": [0.5, 0.5, 0.5]},
        {"error": [2, 0, 1]},
        {"sensitivity": []},
        {"auc": [0.5, 0.4, 0.6]},
        {"rule": {"costs": [[0, 1], [1, 0]]}},
    ],
)
def test_inconsistent_summary_is_a_damaged_file(changes):
    with assert_raises_code("damaged_file"):
        deserialize_model(edit_summary(**changes))
