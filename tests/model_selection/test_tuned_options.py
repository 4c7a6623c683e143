import numpy as np
import pytest
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import gda
from gda.core.decision import Rule
from gda.core.fit_options import FitOptions
from gda.core.training_set import TrainingSet
from gda.model_selection.feature_count import compute_feature_count_curve
from gda.model_selection.search import search_hyperparameters


def make_sample(row_count=80, shifts=(1.5, 0, 0), seed=0):
    y = np.arange(row_count) % 2
    return np.random.default_rng(seed).normal(size=(row_count, len(shifts))) + np.outer(y, shifts), y


def test_threshold_gives_the_sensitivity_on_leave_one_out_scores():
    X, y = make_sample()
    reference = LinearDiscriminantAnalysis(priors=[0.5, 0.5], solver="svd")
    scores = cross_val_predict(reference, X, y, cv=LeaveOneOut(), method="decision_function")
    is_flagged = scores > gda.fit(X, y, sensitivity={1: 0.9}).rule.log_likelihood_ratio
    assert is_flagged[y == 1].mean() >= 0.9
    assert is_flagged[y == 0].sum() == (scores[y == 0] > np.sort(scores[y == 1])[4]).sum()


def test_threshold_approaches_the_normal_quantile():
    X, y = make_sample(20_000, [2])
    threshold = gda.fit(X, y, priors=[0.98, 0.02], sensitivity={1: 0.9}).rule.log_likelihood_ratio
    assert threshold == pytest.approx(norm.ppf(0.1, loc=2, scale=2), abs=0.1)


def test_validation_tunes_the_threshold_without_the_held_out_rows():
    (X, y), folds = make_sample(), np.arange(80) // 20
    decisions = np.concatenate(
        [gda.fit(X[folds != i], y[folds != i], sensitivity={1: 1}).decide(X[folds == i]) for i in range(4)]
    )
    result = gda.validate(X, y, folds=folds, sensitivity={1: 1})
    assert result.sensitivity == decisions[y == 1].mean() < 1
    assert (result.specificity, result.error) == ((decisions[y == 0] == 0).mean(), (decisions != y).mean())


def test_leave_one_out_posteriors_do_not_depend_on_the_sensitivity():
    X, y = make_sample()
    assert (gda.leave_one_out(X, y, sensitivity={1: 0.9}) == gda.leave_one_out(X, y)).all()


def test_estimator_predicts_by_the_sensitivity():
    X, y = make_sample(2000)
    predicted = gda.GaussianDiscriminant(sensitivity={0: 0.99}).fit(X, y).predict(X)
    assert (predicted[y == 0] == 0).mean() == pytest.approx(0.99, abs=0.005)


@pytest.mark.parametrize("sensitivity", [0.9, {1: 90}, {1: 0}, {1: "0.9"}, {1: None}, {0: 0.9, 1: 0.9}, {2: 0.9}])
def test_invalid_sensitivity_is_rejected(sensitivity):
    with pytest.raises(gda.GDAError, match=r"sensitivity must|no class 2"):
        gda.fit(*make_sample(), sensitivity=sensitivity)


def test_rule_without_threshold_cannot_decide():
    rule = Rule().with_sensitivity(1, 0.9)
    with pytest.raises(gda.GDAError, match="no threshold"):
        rule.decide(np.eye(2))
    with pytest.raises(gda.GDAError, match="no threshold"):
        gda.fit(*make_sample()).with_rule(rule)


def test_max_features_needs_an_automatic_choice():
    with pytest.raises(gda.GDAError, match="select=2"):
        gda.fit(*make_sample(), max_features=2)


def test_automatic_count_keeps_the_informative_features():
    assert set(gda.fit(*make_sample(400, [1, 1, *[0] * 10]), select="auto").features) == {"x1", "x2"}


def test_automatic_count_respects_max_features():
    assert len(gda.fit(*make_sample(400, [1] * 6), select="auto", max_features=3).features) == 3


def test_every_ranked_candidate_respects_max_features():
    result = search_hyperparameters(TrainingSet.from_arrays(*make_sample(80, [1] * 6)), max_features=5)
    assert all(0 < score.options.select <= 5 for score in result.ranked)


def test_curve_is_weighted_to_the_priors():
    curve = compute_feature_count_curve(FitOptions(), TrainingSet.from_arrays(*make_sample()), priors=[0.98, 0.02])
    assert max(curve.errors) < 0.05


def test_curve_under_a_sensitivity_follows_the_false_positive_rate():
    training_set, rule = TrainingSet.from_arrays(*make_sample(4000, [1, 1])), Rule().with_sensitivity(1, 0.9)
    curve = compute_feature_count_curve(FitOptions(), training_set, priors=[0.98, 0.02], rule=rule)
    expected = 0.002 + 0.98 * norm.sf(np.sqrt([1, 2]) + norm.ppf(0.1))
    assert curve.errors == pytest.approx(expected, abs=0.04)
