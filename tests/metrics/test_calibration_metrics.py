"""Scoring rules, the calibration slope, intercept and curve, and the assessment."""

import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import metrics

import gda
from gda.metrics.calibration import BIN_EDGES, Assessment, compute_calibration_metrics
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.presentation.calibration_summary import build_metrics_table, describe_assessment
from gda.presentation.charts.calibration_curve import build_calibration_panel

requires_r = pytest.mark.skipif(not shutil.which("Rscript") and not os.environ.get("CI"), reason="R is not installed")


def build_predictions(log_densities, y, priors="equal"):
    """Return predictions from `log_densities` (m, K)."""
    row_count, K = np.shape(log_densities)
    model, rows = gda.Model.from_parameters(np.arange(K)[:, None], np.ones((1, 1, 1)), priors), np.arange(row_count)
    return OutOfFoldPredictions("test", model, rows, np.asarray(y), np.array(log_densities, dtype=float).T, rows)


def draw_predictions(row_count, K=2, scale=1.0, priors="equal", seed=0, separation=1.5):
    """Return `scale` times the true log densities of equally frequent Gaussian classes."""
    y = np.arange(row_count) % K
    X = np.random.default_rng(seed).normal(separation * np.eye(K)[y])
    return build_predictions(scale * separation * X, y, priors)


def get_outcomes(predictions):
    """Return the probability and the outcome that the slope and the curve describe."""
    posterior, y = predictions.posterior, predictions.class_indices
    return (
        (posterior[:, 1], y == 1) if len(posterior.T) == 2 else (posterior.max(axis=1), posterior.argmax(axis=1) == y)
    )


@pytest.mark.parametrize("K", [2, 4])
@pytest.mark.parametrize(
    ("name", "reference"), [("log_loss", metrics.log_loss), ("brier_score", metrics.brier_score_loss)]
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_scoring_rule_matches_scikit_learn(K, name, reference, is_weighted):
    predictions = draw_predictions(400, K, 2, np.arange(1, K + 1) / (K * (K + 1) / 2))
    y, result = predictions.class_indices, compute_calibration_metrics(predictions, weight_to_priors=is_weighted)
    expected = reference(y, predictions.posterior, sample_weight=predictions.model.priors[y] if is_weighted else None)
    assert getattr(result, name).value == pytest.approx(expected)


def test_brier_interval_is_a_t_interval_on_the_log_scale():
    predictions = draw_predictions(100)
    losses = np.subtract(*get_outcomes(predictions)) ** 2
    expected = np.exp(stats.t.interval(0.95, 99, np.log(losses.mean()), stats.sem(losses) / losses.mean()))
    assert_allclose(compute_calibration_metrics(predictions).brier_score[1:], expected)


def test_log_loss_is_finite_when_the_posterior_underflows():
    predictions = build_predictions([[0, 2000], [2004, 0]], [0, 1])
    assert compute_calibration_metrics(predictions).log_loss.value == pytest.approx(2002)


@requires_r
@pytest.mark.parametrize("K", [2, 4])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_slope_and_intercept_match_glm(K, is_weighted, tmp_path):
    predictions = draw_predictions(400, K, 2, np.arange(1, K + 1) / (K * (K + 1) / 2))
    weights = predictions.model.priors[predictions.class_indices] if is_weighted else np.ones(400)
    np.savetxt(tmp_path / "rows.txt", np.column_stack([*get_outcomes(predictions), weights]))
    script = """d <- read.table("rows.txt"); x <- qlogis(d$V1)
    for (f in c(d$V2 ~ x, d$V2 ~ offset(x))) {
      fit <- glm(f, binomial, weights = d$V3, epsilon = 1e-12)
      cat(tail(cbind(coef(fit), confint.default(fit)), 1), "")
    }"""
    (tmp_path / "fit.R").write_text(script)
    output = subprocess.run(["Rscript", "fit.R"], cwd=tmp_path, capture_output=True, check=True).stdout
    result, count = compute_calibration_metrics(predictions, weight_to_priors=is_weighted), 1 if is_weighted else 3
    expected = np.array(output.split(), dtype=float).reshape(2, 3)
    assert_allclose(np.array([result.slope, result.intercept])[:, :count], expected[:, :count], atol=1e-5)


def test_intercept_converges_for_saturated_probabilities():
    predictions = build_predictions([[0, 30]] * 10, [1] * 7 + [0] * 3)
    assert compute_calibration_metrics(predictions).intercept.value == pytest.approx(special.logit(0.7) - 30)


def test_other_positive_class_negates_the_intercept():
    first, second = (compute_calibration_metrics(draw_predictions(200), k).intercept.value for k in (0, 1))
    assert first == pytest.approx(-second)


def test_table_explains_the_missing_slope_under_separation():
    predictions = draw_predictions(40, separation=9)
    table = build_metrics_table(predictions.classes, compute_calibration_metrics(predictions))
    assert "separate the outcomes" in table.note


@pytest.mark.parametrize("name", ["log_loss", "brier_score", "slope", "intercept"])
def test_copies_of_a_subject_do_not_narrow_the_interval(name):
    once, subjects = draw_predictions(600), np.arange(600).repeat(5)
    copies = replace(build_predictions(once.log_densities.T[subjects], once.class_indices[subjects]), subjects=subjects)
    expected, actual = (
        np.ptp(getattr(compute_calibration_metrics(predictions), name)) for predictions in (once, copies)
    )
    assert actual == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("K", [2, 4])
def test_curve_matches_binned_means(K):
    predictions = draw_predictions(600, K, 3)
    probabilities, outcomes = get_outcomes(predictions)
    expected = stats.binned_statistic(probabilities, [probabilities, outcomes], bins=[0, *BIN_EDGES, 1]).statistic
    curve = compute_calibration_metrics(predictions).curve
    assert_allclose([curve.mean_posterior, curve.observed_proportion.value], expected)


def test_weighted_curve_matches_weighted_means():
    predictions = draw_predictions(2000, priors=[0.9, 0.1])
    (probabilities, outcomes), weights = get_outcomes(predictions), predictions.model.priors[predictions.class_indices]
    sums, totals = stats.binned_statistic(probabilities, [weights * outcomes, weights], "sum", [0, *BIN_EDGES, 1])[0]
    observed = compute_calibration_metrics(predictions, weight_to_priors=True).curve.observed_proportion.value
    assert_allclose(observed[totals > 0], sums[totals > 0] / totals[totals > 0])


def test_chart_draws_wilson_intervals_in_log_odds():
    predictions = build_predictions([[0, 6]] * 50, [1] * 45 + [0] * 5)
    bars = build_calibration_panel(predictions.classes, compute_calibration_metrics(predictions)).traces[1]
    assert_allclose(bars["y"][:2], special.logit(stats.binomtest(45, 50).proportion_ci(method="wilson")), atol=1e-4)


@pytest.mark.parametrize("K", [2, 4])
@pytest.mark.parametrize(
    ("row_count", "scale", "expected"),
    [
        (2000, 1, Assessment.CALIBRATED),
        (2000, 2, Assessment.OVERCONFIDENT),
        (2000, 0.5, Assessment.UNDERCONFIDENT),
        (16, 1, Assessment.INCONCLUSIVE),
    ],
)
def test_assessment_identifies_scaled_log_densities(K, row_count, scale, expected):
    assert compute_calibration_metrics(draw_predictions(row_count, K, scale)).assessment is expected


@pytest.mark.parametrize("K", [2, 4])
def test_assessment_false_positive_rate_on_true_posteriors(K):
    assessments = [compute_calibration_metrics(draw_predictions(200, K, seed=seed)).assessment for seed in range(100)]
    assert sum(assessment in (Assessment.CALIBRATED, Assessment.INCONCLUSIVE) for assessment in assessments) >= 88


def test_many_correct_confident_rows_are_calibrated():
    assert compute_calibration_metrics(draw_predictions(1000, separation=9)).assessment is Assessment.CALIBRATED


@pytest.mark.parametrize(("is_weighted", "expected"), [(False, Assessment.BIASED), (True, Assessment.CALIBRATED)])
def test_other_priors_are_calibrated_only_after_weighting(is_weighted, expected):
    predictions = draw_predictions(2000, priors=[0.75, 0.25])
    assert compute_calibration_metrics(predictions, weight_to_priors=is_weighted).assessment is expected


def test_rows_of_one_class_give_no_assessment():
    predictions = build_predictions([[0, 6], [6, 0]] * 25, [0] * 50)
    assert describe_assessment(predictions, compute_calibration_metrics(predictions)).text.startswith(
        "Rows of one class"
    )


def test_first_sentence_counts_the_wrong_confident_rows():
    predictions = build_predictions([[0, 6], [6, 0]] * 25 + [[0, 1]], [1, 0] * 20 + [0, 1] * 5 + [0])
    text = describe_assessment(predictions, compute_calibration_metrics(predictions)).text
    assert text.startswith("No, the probabilities are overconfident; of 50 calls at 0.99 or more, 10 were wrong")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.integers(1, 12), st.integers(2, 3), st.sampled_from([0, 1, 1e4]), st.booleans(), st.booleans(), st.integers(1, 4)
)
def test_interval_contains_the_estimate_for_degenerate_rows(
    row_count, K, scale, has_zero_prior, is_weighted, subject_count
):
    priors = np.eye(K)[1] if has_zero_prior else "equal"
    predictions = draw_predictions(row_count, K, scale, priors, separation=0.5)
    predictions = replace(predictions, subjects=np.arange(row_count) % subject_count)
    result = compute_calibration_metrics(predictions, weight_to_priors=is_weighted)
    assert describe_assessment(predictions, result).text
    assert build_calibration_panel(predictions.classes, result).traces
    for value, low, high in (result.log_loss, result.brier_score, result.slope, result.intercept):
        assert not np.less([value, high], [low, value]).any()  # NaN compares as False.


@pytest.mark.parametrize("name", ["slope", "intercept", "log_loss"])
def test_weighted_interval_matches_the_sampling_deviation(name):
    samples = (draw_predictions(600, priors=[0.98, 0.02], seed=seed, separation=0.8) for seed in range(150))
    values, lows, highs = np.transpose(
        [getattr(compute_calibration_metrics(sample, weight_to_priors=True), name) for sample in samples]
    )
    assert np.mean(highs - lows) == pytest.approx(2 * 1.96 * values.std(), rel=0.25)


def test_weighted_confident_errors_are_per_thousand_calls():
    predictions = build_predictions([[9, 0]] * 80 + [[0, 0]] * 20, [0] * 50 + [1] * 50, [0.98, 0.02])
    text = describe_assessment(predictions, compute_calibration_metrics(predictions, weight_to_priors=True)).text
    assert f"at your priors, {1000 * 0.6 / 49.6:.0f} in 1,000 calls" in text  # 30 × 0.02, against 50 × 0.98


def test_many_rows_without_signal_are_uninformative():
    assert compute_calibration_metrics(draw_predictions(6000, separation=0.02)).assessment is Assessment.UNINFORMATIVE
