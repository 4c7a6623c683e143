import json
import pickle
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gda
from gda.core.decision import Rule
from gda.data.model_file import deserialize_model, serialize_model
from gda.errors import Note, Remedy
from tests.support.datasets import (
    KINDS,
    compute_marginal_log_densities,
    compute_reference_posterior,
    load_reference_dataset,
    make_blobs,
    make_skewed_table,
)
from tests.support.error_codes import assert_raises_code
from tests.support.paths import DATA_DIRECTORY

VERSION_1 = DATA_DIRECTORY / "models" / "version-1.json"
VERSION_2 = VERSION_1.with_name("version-2.json")
VERSION_3 = VERSION_1.with_name("version-3.json")
CONTENTS = VERSION_1.read_bytes()
FIELDS = json.loads(CONTENTS)


def build_edited_file(**changes):
    return json.dumps(FIELDS | changes).encode()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["iris", "vehicle"])
def test_predictions_are_identical_after_loading(kind, name, tmp_path):
    X, y = load_reference_dataset(name)
    X = X.assign(batch=1.0)
    model = gda.fit(X, y, kind, unbiased=True, pooling=0.1, shrinkage="auto")
    gda.save(model, tmp_path / "model.json")
    loaded = gda.load(tmp_path / "model.json")
    for method in ("scores", "posterior", "predict"):
        assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    for field in ("features", "notes", "recipe"):
        assert getattr(loaded, field) == getattr(model, field)
    assert_array_equal(loaded.with_priors(None).priors, model.priors)


@pytest.mark.parametrize("classes", [[False, True], [-3, 2**62], [0.5, 1.0], ["1", "2"], ["", '"é" \n 😀']])
def test_classes_keep_their_type(classes):
    model = gda.Model.from_parameters([[0], [1]], [[[1]]], [0, 1], classes)
    assert repr(deserialize_model(serialize_model(model)).classes.tolist()) == repr(classes)


def test_notes_and_remedies_round_trip():
    notes = (Note("Mind.", Remedy("Use LDA", {"kind": "lda"})),)
    assert deserialize_model(serialize_model(replace(gda.fit(*make_blobs()), notes=notes))).notes == notes


@pytest.mark.parametrize(
    "options",
    [{"kind": "qda", "components": 2, "transform": "power"}, {"transform": {"a": "log"}, "select": np.int64(3)}],
)
def test_loaded_model_gives_the_same_decisions_on_a_raw_table(options):
    table, y = make_skewed_table()
    model = gda.fit(table, y, **options).with_rule(Rule(((0, 1, 1), (5, 0, 2), (1, 1, 0)), certainty=0.6))
    loaded = deserialize_model(serialize_model(model))
    assert_array_equal(loaded.posterior(table), model.posterior(table))
    assert loaded.decide(table).tolist() == model.decide(table).tolist()
    assert None in loaded.decide(table).tolist()
    assert loaded.recipe == model.recipe


@pytest.mark.parametrize("kind", ["lda", "qda"])
def test_low_rank_model_is_saved_without_its_residuals(kind):
    X, y = make_blobs((20, 25), p=300)
    model = gda.fit(X, y, kind, shrinkage=0.5)
    loaded = deserialize_model(serialize_model(model))
    assert_allclose(loaded.scores(X), model.scores(X), rtol=1e-10)
    residuals = X - model.means[y]
    assert np.abs(loaded.gaussians.covariance.basis[:, None] - residuals).max(axis=2).min() > 1


def test_file_holds_no_training_rows():
    X, y = make_blobs((5000, 5000))
    assert len(serialize_model(gda.fit(X, y, "qda"))) < 1400


def test_classes_that_json_cannot_hold_are_rejected():
    X, y = make_blobs()
    with assert_raises_code("invalid_label", "Convert the labels to text"):
        serialize_model(gda.fit(X, y.astype("datetime64[D]")))


def test_version_1_is_read():
    model, rows = gda.load(VERSION_1), pd.DataFrame({"sex": [0, 1, 1], "length": [-3, 0.5, 2]})
    expected = compute_reference_posterior(
        rows[["length", "sex"]], FIELDS["means"], FIELDS["covariances"], FIELDS["priors"]
    )
    for table in (rows, rows.assign(sex=["female", "male", "male"]), rows[["length", "sex"]].to_numpy()):
        assert_allclose(model.posterior(table), expected)


def test_version_1_keeps_its_fields_when_saved_again():
    model = gda.load(VERSION_1)
    unchanged_names = FIELDS.keys() - {"version", "codings", "recipe", "features"}
    saved_fields = json.loads(serialize_model(model))
    assert {name: saved_fields[name] for name in unchanged_names} == {name: FIELDS[name] for name in unchanged_names}
    assert FIELDS["recipe"].items() <= saved_fields["recipe"].items()


@pytest.mark.parametrize("path", [VERSION_2, VERSION_3])
def test_versions_2_and_3_are_read(path):
    model, fields = gda.load(path), json.loads(VERSION_2.read_bytes())
    rows = pd.DataFrame({"mass": [2.0, 9.0, 999.0], "site": ["south", "north", "west"]})
    terms = np.array([[np.log(2), 1, 0], [np.log(9), 0, 0], [np.nan, 0, 1]])
    densities = np.exp(
        compute_marginal_log_densities(terms, np.array(fields["means"]), np.array(fields["covariances"] * 3))
    )
    joint = np.column_stack([0.25 * densities[:, 0], 0.75 * (0.4 * densities[:, 1] + 0.6 * densities[:, 2])])
    assert_allclose(model.posterior(rows), joint / joint.sum(axis=1, keepdims=True))


def test_version_3_keeps_its_fields_when_saved_again():
    saved, original = json.loads(serialize_model(gda.load(VERSION_3))), json.loads(VERSION_3.read_bytes())
    for name in ("recipe", "rule"):
        saved[name] = {key: saved[name][key] for key in original[name]}
    assert {name: saved[name] for name in original} == original | {"version": 4}


def test_version_1_still_takes_level_indices_after_it_is_saved_again():
    model = gda.load(VERSION_1)
    assert_array_equal(
        deserialize_model(serialize_model(model)).posterior([[0.5, 1]]), model.posterior([[0.5, "male"]])
    )


def test_pickle_of_a_wide_model_holds_no_residuals():
    X, y = make_blobs((20, 25), p=300)
    model = gda.fit(X, y, shrinkage=0.5)
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.statistics is None
    assert np.abs(loaded.gaussians.covariance.basis[:, None] - (X - model.means[y])).max(axis=2).min() > 1
    assert_allclose(loaded.scores(X), model.scores(X), rtol=1e-10)


def test_pickle_keeps_classes_that_json_cannot_hold():
    X, y = make_blobs()
    model = gda.fit(X, pd.Series([(int(k), "x") for k in y]))
    assert pickle.loads(pickle.dumps(model)).predict(X).tolist() == model.predict(X).tolist()


def test_byte_order_mark_and_unknown_fields_are_ignored():
    assert serialize_model(deserialize_model(b"\xef\xbb\xbf" + build_edited_file(comment="mine"))) == serialize_model(
        gda.load(VERSION_1)
    )


@pytest.mark.parametrize("path", [VERSION_2, VERSION_3])
@given(st.data())
def test_mutated_version_2_or_3_loads_or_raises_gda_error(path, data):
    contents = bytearray(b"".join(path.read_bytes().split()))
    contents[data.draw(st.integers(0, len(contents) - 1))] = data.draw(st.sampled_from(b'0159-.,e"[]x'))
    with suppress(gda.GDAError):
        assert np.isfinite(deserialize_model(bytes(contents)).posterior([[1, "north"]])).all()


@pytest.mark.parametrize(
    "contents",
    [
        b"",
        b"a,b\n1,2\n",
        b"[]",
        b"{}",
        b"\xff\xfe\x00",
        b"[" * 100_000,
        pickle.dumps({}),
        build_edited_file(format="other"),
    ],
    ids=range(8),
)
def test_other_file_format_is_rejected(contents):
    with assert_raises_code("unsupported_format"):
        deserialize_model(contents)


def test_newer_version_is_rejected():
    with assert_raises_code("unsupported_version", r"version 5.*Upgrade"):
        deserialize_model(b'{"format": "gda-model", "version": 5, "anything": "else"}')


@pytest.mark.parametrize(
    "changes",
    [
        {"version": 0},
        {"classes": ["wide", "narrow"]},
        {"classes": ["wide", "wide"]},
        {"classes": ["wide", 1]},
        {"classes": []},
        {"features": ["length", "height"]},
        {"features": []},
        {"inputs": ["length", "sex", "sex"]},
        {"recipe": FIELDS["recipe"] | {"kind": "forest"}},
        {"counts": [10]},
        {"counts": [0, 40]},
        {"priors": [0.5, 0.6]},
        {"priors": [-0.5, 1.5]},
        {"means": [[0, 0], [1]]},
        {"means": [[0, 0], [1, None]]},
        {"means": [[0, 0], [1, 1e300]]},
        {"covariances": []},
        {"covariances": [[[1]]]},
        {"covariances": [[[1, 2], [2, 1]]]},
        {"covariances": [[[1, 0.5], [0, 1]]]},
        {"covariances": [[[1, "0"], [0, 1]]]},
    ],
    ids=str,
)
def test_inconsistent_field_is_reported_as_damage(changes):
    with assert_raises_code("damaged_file"):
        deserialize_model(build_edited_file(**changes))


def test_truncated_file_is_reported_as_damage():
    for size in range(40, len(CONTENTS.rstrip())):
        with assert_raises_code("damaged_file"):
            deserialize_model(CONTENTS[:size])


@given(st.integers(0, len(CONTENTS) - 1), st.binary(max_size=3))
def test_mutated_version_1_loads_or_raises_gda_error(index, replacement):
    with suppress(gda.GDAError):
        model = deserialize_model(CONTENTS[:index] + replacement + CONTENTS[index + 1 :])
        assert np.isfinite(model.posterior([1, 0])).all()


def test_oversized_model_is_rejected_before_its_matrices_are_decoded():
    names = [f"x{number}" for number in range(2000)]
    with assert_raises_code("limit_exceeded", "limit is 256 MB"):
        deserialize_model(build_edited_file(features=names, inputs=names, covariances=[[]] * 50))
    with assert_raises_code("limit_exceeded", "101 classes"):
        deserialize_model(build_edited_file(classes=list(range(101))))
