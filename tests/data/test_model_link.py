"""A model in a link: the same answers, no cell, and a bounded size."""

import json
import zlib
from base64 import urlsafe_b64encode
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gda
from gda.core.decision import Rule
from gda.data.model_file import deserialize_model, serialize_model
from gda.data.model_link import MAX_UNPACKED_BYTES, decode_link, encode_link
from gda.errors import Note
from tests.support.datasets import make_blobs, make_skewed_table
from tests.support.error_codes import assert_raises_code
from tests.support.paths import DATA_DIRECTORY

SMALL_MODEL = gda.Model.from_parameters([[0], [2]], [[[1]]])


def pack_contents(contents):
    return f"1.{urlsafe_b64encode(zlib.compress(contents)).decode()}"


@pytest.fixture(scope="module")
def skewed_fit():
    table, y = make_skewed_table()
    model = gda.fit(table, y, transform="power", calibrate=True, priors="equal")
    assert model.transforms
    return table, model.with_rule(Rule(certainty=0.7)).with_min_typicality(0.05)


@pytest.mark.parametrize("method", ["posterior", "compute_calibrated_posterior", "compute_typicality"])
def test_linked_model_gives_the_same_numbers(skewed_fit, method):
    table, model = skewed_fit
    linked = deserialize_model(decode_link(encode_link(model)))
    assert_allclose(getattr(linked, method)(table), getattr(model, method)(table), rtol=1e-10)


def test_linked_model_keeps_its_rule_and_typicality_limit(skewed_fit):
    linked = deserialize_model(decode_link(encode_link(skewed_fit[1])))
    assert (linked.rule, linked.min_typicality) == (Rule(certainty=0.7), 0.05)


def test_link_holds_no_cell(skewed_fit):
    table, model = skewed_fit
    text = decode_link(encode_link(replace(model, notes=(Note("Line 3 has “Jane Doe”."),)))).decode()
    cells = table.select_dtypes("number").stack().dropna()
    assert any(repr(cell) in serialize_model(model).decode() for cell in cells)
    assert not any(repr(cell) in text for cell in cells)
    assert "Jane Doe" not in text


def test_link_holds_no_scores_of_rows(skewed_fit):
    assert json.loads(decode_link(encode_link(skewed_fit[1])))["calibration"]["histogram"] is None


def test_link_of_a_linked_model_is_the_same(skewed_fit):
    link = encode_link(skewed_fit[1])
    assert encode_link(deserialize_model(decode_link(link))) == link


def test_link_omits_the_names_of_unused_columns():
    X, y = make_blobs(p=800)
    model = gda.fit(pd.DataFrame(X).add_prefix("gene "), y, select=2)
    assert json.loads(decode_link(encode_link(model)))["inputs"] == list(model.features)


@pytest.mark.parametrize("name", ["hidden", "2019"])
def test_link_omits_the_name_of_an_unused_transformed_column(name):
    table = pd.DataFrame({"used": [1, 2, 4, 11, 13, 14], name: [1, 5, 9, 2, 4, 8]})
    model = gda.fit(table, list("aaabbb"), select=1, transform={name: "log", "used": "log"})
    assert json.loads(decode_link(encode_link(model)))["recipe"]["transform"] == {"used": "log"}


def test_saved_model_that_discloses_a_row_is_refused():
    X, y = make_blobs()
    table = pd.DataFrame(X).add_prefix("x").assign(flag=np.eye(len(y))[7])
    with assert_raises_code("unsupported_operation", "“flag” occurs in only one row.*would disclose"):
        encode_link(deserialize_model(serialize_model(gda.fit(table, y))))


def test_model_file_without_a_check_is_refused():
    with assert_raises_code("unsupported_operation", "does not record"):
        encode_link(gda.load(DATA_DIRECTORY / "models" / "version-2.json"))


@pytest.mark.parametrize("feature_count", [30, 2000])
def test_large_model_is_told_to_use_a_file(feature_count):
    with assert_raises_code("limit_exceeded", "4,000 characters. Use a file"):
        encode_link(gda.fit(*make_blobs(p=feature_count), shrinkage=0.1))


@settings(max_examples=60, derandomize=True)
@given(st.data())
def test_truncated_link_is_reported_as_damaged(data):
    link = encode_link(SMALL_MODEL)
    with assert_raises_code("invalid_link", "This link is damaged"):
        decode_link(link[: data.draw(st.integers(0, len(link) - 1))])


@pytest.mark.parametrize("value", ["penguins", "0.AAAA", "1.é", pack_contents(b"{}"), pack_contents(b"a,b\n1,2")])
def test_other_text_is_reported_as_damaged(value):
    with assert_raises_code("invalid_link", "This link is damaged"):
        decode_link(value)


def test_unpacked_size_is_bounded():
    contents = serialize_model(SMALL_MODEL)
    assert decode_link(pack_contents(contents.ljust(MAX_UNPACKED_BYTES)))
    with assert_raises_code("invalid_link"):
        decode_link(pack_contents(contents.ljust(MAX_UNPACKED_BYTES + 1)))


def test_later_version_asks_for_an_upgrade():
    with assert_raises_code("unsupported_version", "Upgrade"):
        decode_link("2.AAAA")


def test_version_1_link_opens():
    model = deserialize_model(decode_link((DATA_DIRECTORY / "models" / "link-1.txt").read_text().strip()))
    assert_allclose(model.posterior([[2.0]])[0, 1], 1 / (1 + np.exp(-2)))  # N(0, 1) against N(2, 1).
