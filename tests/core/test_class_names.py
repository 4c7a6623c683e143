import numpy as np
import pytest
from numpy.testing import assert_allclose

import gda
from tests.support.error_codes import assert_raises_code

X = np.array([1, 2, 3, 3, 4, 5, 5, 6, 7.5])[:, None]
PRIORS = [0.7, 0.2, 0.1]
DOSES = np.repeat(["2", "5", "10"], 3)


def fit_estimator(X, y, priors):
    return gda.GaussianDiscriminant(priors=priors).fit(X, y)


@pytest.mark.parametrize("function", [gda.fit, gda.validate, gda.leave_one_out, fit_estimator])
def test_every_entry_point_rejects_an_ambiguous_prior_list(function):
    with assert_raises_code("invalid_parameter", r"ambiguous.*“10”, “2”.*mapping"):
        function(X, DOSES, priors=PRIORS)


@pytest.mark.parametrize(
    "classes",
    [
        ["2 mg", "5 mg", "10 mg"],
        ["day-2", "day-10", "control"],
        ["-2", "-1", "0"],
        ["-1", "0", "+1"],
        ["<5", "5-10", ">10"],
        ["1e-05", "0.001", "0.1"],
    ],
)
def test_prior_list_is_rejected_when_numeric_and_text_order_differ(classes):
    with assert_raises_code("invalid_parameter", "ambiguous"):
        gda.fit(X, np.repeat(classes, 3), priors=np.array(PRIORS))


@pytest.mark.parametrize(
    "classes", [[2, 5, 10], ["1", "2", "3"], ["0.25", "0.5", "1"], ["T-1", "T-2", "T-3"], ["A B", "A1", "b"]]
)
def test_prior_list_is_accepted_when_the_orders_agree(classes):
    assert_allclose(gda.fit(X, np.repeat(classes, 3), priors=PRIORS).priors, PRIORS)


def test_equal_prior_list_is_never_ambiguous():
    assert_allclose(gda.fit(X, DOSES, priors=[1, 1, 1]).priors, 1 / 3)


def test_with_priors_follows_the_order_of_classes():
    assert_allclose(gda.fit(X, DOSES).with_priors(PRIORS).priors, PRIORS)


@pytest.mark.parametrize("key_type", [int, float, str, np.int64])
@pytest.mark.parametrize("label_type", [int, float, str])
def test_prior_keys_match_by_value_or_text(key_type, label_type):
    model = gda.fit(X, DOSES.astype(label_type), priors=dict(zip(map(key_type, [2, 5, 10]), PRIORS, strict=True)))
    assert dict(zip(map(int, model.classes), model.priors, strict=True)) == pytest.approx({2: 0.7, 5: 0.2, 10: 0.1})


@pytest.mark.parametrize("keys", [(False, True), ("False", "True")])
@pytest.mark.parametrize("classes", [(False, True), ("False", "True"), ("FALSE", "TRUE")])
def test_boolean_keys_match_by_value_or_text(keys, classes):
    assert_allclose(gda.fit(X[:8], np.repeat(classes, 4), priors={keys[1]: 3, keys[0]: 1}).priors, [0.25, 0.75])


def test_exact_text_takes_precedence_over_value():
    model = gda.fit(X, np.repeat(["01", "1", "1.0"], 3), priors={"01": 0.7, 1: 0.2, "1.0": 0.1})
    assert_allclose(model.priors, PRIORS)


def test_two_keys_for_one_class_are_rejected():
    with assert_raises_code("invalid_parameter", "More than one prior was given for “2”"):
        gda.fit(X, DOSES, priors={2: 1, "2": 2, 5: 1, 10: 1})


def test_cost_keys_match_by_value():
    costs = {true: {decided: abs(true - decided) for decided in (2, 5, 10)} for true in (2, 5, 10)}
    assert gda.fit(X, DOSES).with_costs(costs).rule.costs == ((0, 8, 5), (8, 0, 3), (5, 3, 0))


def test_boundary_names_match_by_value():
    assert_allclose(gda.fit(X, DOSES).boundary(2, 5.0).roots(), [3])  # The midpoint of the means 2 and 4.
