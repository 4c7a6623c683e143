"""Decision intervals of one feature, and boundary events as a prior changes."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gda
from gda.core.priors import replace_prior
from gda.diagnostics.decision_intervals import compute_decision_intervals
from gda.diagnostics.prior_sweep import compute_critical_priors, find_boundary_events
from tests.support.datasets import compute_log_joint


def make_univariate_model(seed):
    rng = np.random.default_rng(seed)
    return gda.Model.from_parameters(rng.normal(0, 2, (4, 1)), rng.uniform(0.2, 4, (4, 1, 1)), rng.uniform(0.1, 1, 4))


def with_class_prior(model, k, prior):
    return model.with_priors(replace_prior(model.priors, k, prior))


@pytest.mark.parametrize("seed", range(10))
def test_decision_intervals_match_log_joint(seed):
    model, x = make_univariate_model(seed), np.linspace(-40, 40, 4001)
    breakpoints, decisions = compute_decision_intervals(model)
    expected = compute_log_joint(x, model.means, model.covariances, model.priors).argmax(axis=1)
    assert decisions[breakpoints.searchsorted(x)].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("variances", "expected"),
    [
        ([4], (2 / 3, "vanishes")),
        ([0.25], (1 / 3, "appears")),
        ([4, 9], (6 / 7, "vanishes")),
        ([4, 1], (2 / 3, "vanishes")),
        ([9, 0.25], (0.6, "crosses")),
    ],
)
def test_concentric_event_is_where_peak_scores_are_equal(variances, expected):
    p = len(variances)
    (event,) = find_boundary_events(gda.Model.from_parameters(np.zeros((2, p)), [np.eye(p), np.diag(variances)]), 1)
    assert event == (pytest.approx(expected[0]), expected[1], 0)


def test_linear_boundary_has_no_events():
    assert find_boundary_events(gda.Model.from_parameters([[0, 0], [2, 0], [0, 2]], [np.eye(2)]), 0) == []


def test_middle_interval_opens_at_a_three_way_tie():
    (event,) = find_boundary_events(gda.Model.from_parameters([[-2], [0], [2]], [[[1]]]), 1)
    assert (event.prior, event.kind) == (pytest.approx(1 / (1 + 2 * np.e**2)), "meets")


@pytest.mark.parametrize("seed", range(10))
def test_interval_order_changes_only_at_events(seed):
    model = make_univariate_model(seed)
    edges = [
        1e-6,
        *(event.prior for event in find_boundary_events(model, 0) if 1e-6 < event.prior < 1 - 1e-6),
        1 - 1e-6,
    ]
    orders = [
        {
            tuple(compute_decision_intervals(with_class_prior(model, 0, low + step * (high - low))).decisions)
            for step in (0.001, 0.5, 0.999)
        }
        for low, high in pairwise(edges)
    ]
    assert all(len(order) == 1 for order in orders)
    assert all(before != after for before, after in pairwise(orders))


def test_critical_priors_match_closed_form():
    priors, other_classes = compute_critical_priors(
        gda.Model.from_parameters([[0], [2]], [[[1]]]), 1, np.array([[1], [1 - np.log(4) / 2]])
    )
    assert_allclose(priors, [0.5, 0.8])
    assert other_classes.tolist() == [0, 0]
