import numpy as np
import pytest

import gda
from gda.core.decision import UNSURE, Rule
from tests.support.datasets import make_blobs

PROBABILITIES = np.linspace(0.0005, 0.9995, 1000)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("threshold", [0.03, 0.5, 0.8])
def test_threshold_rule_decides_above_the_threshold(positive, threshold):
    posterior = np.column_stack([1 - PROBABILITIES, PROBABILITIES])[:, :: 1 if positive else -1]
    rule = Rule.from_threshold(positive, threshold, certainty=0.75)
    assert rule.compute_threshold(positive) == pytest.approx(threshold)
    assert (rule.choose_classes(posterior) == positive).tolist() == (threshold < PROBABILITIES).tolist()


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("threshold", [0.03, 0.5, 0.8])
def test_threshold_rule_is_unsure_inside_its_band(positive, threshold):
    posterior = np.column_stack([1 - PROBABILITIES, PROBABILITIES])[:, :: 1 if positive else -1]
    rule = Rule.from_threshold(positive, threshold, certainty=0.75)
    odds = PROBABILITIES / (1 - PROBABILITIES) / (threshold / (1 - threshold))
    lower, upper = rule.compute_unsure_band(positive)
    is_unsure = (rule.decide(posterior) == UNSURE).tolist()
    assert (
        is_unsure
        == ((odds > 1 / 3) & (odds < 3)).tolist()
        == ((lower < PROBABILITIES) & (upper > PROBABILITIES)).tolist()
    )


def test_decide_applies_costs_and_predict_ignores_them():
    X, y = make_blobs()
    costs = np.array([[0, 1, 1], [9, 0, 9], [1, 1, 0]])
    model = gda.fit(X, y).with_costs(costs)
    posterior = model.posterior(X)
    assert model.predict(X).tolist() == model.decide(X, 1 - np.eye(3)).tolist() == posterior.argmax(axis=1).tolist()
    assert model.decide(X).tolist() == (posterior @ costs).argmin(axis=1).tolist() != model.predict(X).tolist()
