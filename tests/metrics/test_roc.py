import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from sklearn import metrics

import gda
from gda.core.decision import Rule
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.metrics.roc import RocCurve, iter_roc_curves
from gda.model_selection.threshold import (
    apply_fold_thresholds,
    convert_to_log_likelihood_ratio,
    find_nearest_sensitivity,
    find_threshold,
    get_positive_class,
)
from tests.support.datasets import make_blobs
from tests.support.out_of_fold import score_as_test_set

X, y = make_blobs((300, 200, 250))
X = X.round()  # Creates ties.
MODEL = gda.fit(X, y, "qda")


def make_binary_problem(seed, separation=1.0):
    rng = np.random.default_rng(seed)
    labels = np.arange(150) % 3 == seed % 2
    values = (rng.normal(size=(150, 2)) + separation * labels[:, None]).round(1)
    model = gda.fit(values, labels).with_priors(rng.dirichlet([1, 1])).with_rule(Rule(positive=seed % 2))
    return (
        model,
        values,
        labels == model.classes[seed % 2],
        list(iter_roc_curves(score_as_test_set(model, values, labels)))[seed % 2],
    )


@pytest.mark.parametrize("k", range(3))
def test_roc_curve_matches_scikit_learn(k):
    false_positive_rates, true_positive_rates, _ = metrics.roc_curve(
        y == k, MODEL.posterior(X)[:, k].round(13), drop_intermediate=False
    )
    roc = list(iter_roc_curves(score_as_test_set(MODEL, X, y)))[k]
    assert_allclose(
        roc.compute_rates(roc.sample_thresholds(1000)[::-1]), [false_positive_rates, true_positive_rates], atol=1e-12
    )
    assert roc.auc == pytest.approx(metrics.auc(false_positive_rates, true_positive_rates))
    sampled_points = np.transpose(roc.compute_rates(roc.sample_thresholds(30)))
    assert (len(sampled_points) <= 31, sampled_points[0].tolist(), sampled_points[-1].tolist()) == (
        True,
        [1, 1],
        [0, 0],
    )


@pytest.mark.parametrize("priors", [[0.2, 0.3, 0.5], [0, 0.5, 0.5]])
def test_log_likelihood_ratios_do_not_saturate(priors):
    distant_rows, model = X * 40, MODEL.with_priors(priors)
    log_densities = model.log_densities(distant_rows)
    for k, roc in enumerate(iter_roc_curves(score_as_test_set(model, distant_rows, y))):
        rest_scores = logsumexp(np.delete(log_densities + model.log_priors, k, axis=1), axis=1)
        assert_allclose(roc.log_likelihood_ratios, log_densities[:, k] - rest_scores, rtol=1e-9, atol=1e-9)


def test_roc_curve_is_none_for_an_absent_class():
    assert list(iter_roc_curves(score_as_test_set(MODEL, X[y < 2], y[y < 2])))[2] is None


def test_auc_interval_matches_delong():
    roc = make_binary_problem(0)[-1]
    comparisons = (
        np.sign(roc.log_likelihood_ratios[roc.is_positive, None] - roc.log_likelihood_ratios[~roc.is_positive]) + 1
    ) / 2
    half_width = 1.959964 * np.sqrt(
        sum(comparisons.mean(axis=axis).var(ddof=1) / comparisons.shape[1 - axis] for axis in (0, 1))
    )
    assert_allclose(roc.auc_estimate, comparisons.mean() + np.array([0, -half_width, half_width]), rtol=1e-6)


def test_auc_interval_is_unchanged_by_copies_within_subjects():
    roc = make_binary_problem(0)[-1]
    copies = np.repeat(np.arange(150), 7)
    assert_allclose(
        RocCurve(roc.log_likelihood_ratios[copies], roc.is_positive[copies], copies).auc_estimate, roc.auc_estimate
    )


def test_auc_interval_is_nan_for_perfect_ranking():
    assert_allclose(make_binary_problem(0, separation=20)[-1].auc_estimate, [1, np.nan, np.nan])


@pytest.mark.parametrize("seed", range(12))
def test_sensitivity_rule_minimizes_false_positives(seed):
    model, values, positive, roc = make_binary_problem(seed)
    k, sensitivity = get_positive_class(model), [0.9, 0.5, 1.0, 0.01, 0.73][seed % 5]
    rule = Rule(None, k, 0, sensitivity, find_threshold(roc, sensitivity)).apply_priors(model.priors)
    posterior = model.posterior(values)[:, k]
    is_flagged = model.with_rule(rule).decide(values) == model.classes[k]
    candidates = [posterior > threshold + 1e-12 for threshold in [-1, *posterior]]
    assert is_flagged[positive].mean() >= sensitivity
    assert is_flagged[~positive].sum() == min(
        c[~positive].sum() for c in candidates if c[positive].mean() >= sensitivity
    )
    assert_allclose(
        roc.compute_rates(convert_to_log_likelihood_ratio(model, rule.compute_threshold(k))),
        [is_flagged[~positive].mean(), is_flagged[positive].mean()],
    )
    # The threshold is unchanged by display at 6 digits.
    assert ((posterior > float(f"{rule.compute_threshold(k):.6g}")) == is_flagged).all()


@pytest.mark.parametrize("seed", range(4))
def test_nearest_sensitivity_is_at_the_nearest_vertex(seed):
    model, values, positive, roc = make_binary_problem(seed)
    k = get_positive_class(model)
    false_positive_rates, true_positive_rates, _ = metrics.roc_curve(
        positive, model.posterior(values)[:, k].round(13), drop_intermediate=False
    )
    nearest_index = np.hypot(false_positive_rates - 0.1, true_positive_rates - 0.8).argmin()
    assert find_nearest_sensitivity(roc, 0.1, 0.8) == pytest.approx(true_positive_rates[nearest_index], abs=0.001)


def build_sensitivity_predictions(scores, is_positive, folds):
    rule = Rule(positive=1, sensitivity=1.0, log_likelihood_ratio=0.0)
    model = gda.fit([[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1]).with_rule(rule)
    log_densities = np.array([np.zeros(len(scores)), scores])
    return OutOfFoldPredictions("folds", model, np.arange(len(scores)), is_positive.astype(int), log_densities, folds)


def test_cross_validated_sensitivity_is_not_optimistic():
    """A threshold below all n positive scores misses a new positive with probability 1 / (n + 1)."""
    rng, is_positive = np.random.default_rng(0), np.arange(200) < 10
    samples = (build_sensitivity_predictions(rng.normal(size=200), is_positive, np.arange(200)) for _ in range(100))
    assert 0.87 < np.mean([apply_fold_thresholds(sample).decisions[is_positive] for sample in samples]) < 0.93


def test_threshold_validation_is_none_with_one_positive_subject():
    predictions = build_sensitivity_predictions(np.arange(40.0), np.arange(40) < 4, np.arange(40) // 4)
    assert apply_fold_thresholds(predictions).thresholds is None


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        (["Case"] * 3 + ["Control"] * 3, "Case"),
        (["cancer"] * 4 + ["healthy"] * 2, "cancer"),
        ([1] * 4 + [0] * 2, 1),
        (["bad"] * 2 + ["good"] * 4, "bad"),
    ],
)
def test_control_class_is_not_positive(labels, positive):
    model = gda.fit(np.arange(6.0)[:, None], labels)
    assert model.classes[get_positive_class(model)] == positive
