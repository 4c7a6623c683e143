"""No cluster mean in a model file is a training row."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gda
from gda.data.model_file import serialize_model


def save_and_parse(model):
    return json.loads(serialize_model(model))


def compute_min_distance(means, X):
    return np.abs(np.array(means)[:, None] - X).max(axis=2).min()


@given(seed=st.integers(0, 1000), copies=st.sampled_from([1, 4]), refine=st.booleans(), components=st.integers(2, 30))
def test_no_cluster_mean_is_a_training_row(seed, copies, refine, components):
    X = np.random.default_rng(seed).standard_t(1.5, size=(80, 2)).repeat(copies, axis=0)
    model = gda.fit(X, (np.arange(80) % 2).repeat(copies), components=components, refine=refine)
    assert compute_min_distance(save_and_parse(model)["means"], X) > 1e-6


@pytest.mark.parametrize("refine", [False, True])
def test_file_records_the_row_count_of_each_cluster(refine):
    centers = np.repeat([0, 100, 200, 300], [10, 30, 15, 25])
    X = centers[:, None] + np.random.default_rng(0).normal(size=(80, 2))
    mixture = save_and_parse(gda.fit(X, centers > 150, components=2, refine=refine))["mixture"]
    assert sorted(zip(mixture["owners"], mixture["counts"], strict=True)) == [(0, 10), (0, 30), (1, 15), (1, 25)]
