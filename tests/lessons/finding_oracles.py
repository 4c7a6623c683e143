"""For each guided step, a check of its answer and finding that uses SciPy, scikit-learn and raw fields.

An oracle asserts that the answer and the words of `finding` are true of `state`, and returns every number that
`finding` must contain, in order. No oracle calls the code that completes a task or formats a finding.
"""

import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.spatial.distance import mahalanobis
from scipy.special import expit, logit, softmax
from scipy.stats import multivariate_normal, norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gda
from gda.lessons.estimation import calibration_chart, sampling_chart
from gda.lessons.estimation.state import EstimationState
from gda.lessons.prior_shifts.batch_chart import draw_batch
from tests.lessons.courses import COURSES


def compute_covariance(gaussian):
    angle = np.radians(gaussian.tilt)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return rotation @ np.diag([gaussian.std_along**2, gaussian.std_across**2]) @ rotation.T


def get_means(state):
    return np.array([[gaussian.x, gaussian.y] for gaussian in state.classes])


def get_priors(state):
    weights = getattr(state, "shifted_weights", None) or [gaussian.weight for gaussian in state.classes]
    return np.divide(weights, sum(weights))


def compute_log_joint(state, x):
    """Return log prior + log density, (K, ...), of the univariate classes at `x`."""
    pairs = zip(get_priors(state), state.classes, strict=True)
    return np.array([np.log(prior) + norm.logpdf(x, gaussian.x, gaussian.std_along) for prior, gaussian in pairs])


def find_roots(state):
    def compute_log_odds(x):
        return np.subtract(*compute_log_joint(state, x))

    grid = np.linspace(-20, 20, 4000)
    return [brentq(compute_log_odds, *grid[i : i + 2]) for i in np.flatnonzero(np.diff(compute_log_odds(grid) > 0))]


def find_stationary_log_ratio(state):
    """Return log f₁ − log f₂ of the bivariate classes at the point where its gradient is zero."""
    means, covariances = get_means(state), [compute_covariance(gaussian) for gaussian in state.classes]
    first, second = np.linalg.inv(covariances)
    point = np.linalg.solve(first - second, first @ means[0] - second @ means[1])
    return np.subtract(*(multivariate_normal.logpdf(point, *pair) for pair in zip(means, covariances, strict=True)))


def check_density(state, finding):
    before, after = norm.pdf(0, scale=[0.6, state.classes[1].std_along])
    assert after < before
    return [1, before, after]


def check_prior(state, finding):
    (root,) = find_roots(state)
    assert root < 2.5
    return [2.5, root]


def check_posterior(state, finding):
    posterior = softmax(compute_log_joint(state, state.x))[1]
    assert round(posterior, 1) == 0.5
    assert "the posterior of salmon is" in finding
    return [*find_roots(state), posterior]


def check_score(state, finding):
    log_joint = compute_log_joint(state, state.x)
    assert log_joint[0] > log_joint[1]
    return [*(log_joint + 0.5 * np.log(2 * np.pi)), min(softmax(log_joint)[0], 0.999)]


def check_unequal_widths(state, finding):
    assert compute_log_joint(state, [0.3, state.x, -1e3, 1e3]).argmax(axis=0).tolist() == [1] * 4
    assert state.classes[1].std_along > state.classes[0].std_along
    first, second = find_roots(state)
    return [first, second]


def check_covariance(state, finding):
    covariance = compute_covariance(state.classes[1])
    assert covariance[0, 1] < 0
    return [covariance[0, 1] / np.sqrt(covariance.diagonal().prod())]


def check_lda(state, finding):
    distance = np.linalg.norm(np.subtract(*get_means(state)))
    assert "by 1 or more" in COURSES["lda_vs_qda"].steps[1].task.question
    assert np.linalg.norm(get_means(state)[1] - get_means(COURSES["lda_vs_qda"].steps[1].initial_state)[1]) >= 1
    assert distance > 0  # Otherwise there is no boundary.
    return [distance]


def check_qda(state, finding):
    low, high = np.linalg.eigvalsh(np.subtract(*map(compute_covariance, state.classes)))
    assert low < 0 < high
    return []


def check_blend(state, finding):
    assert state.blend == 1
    return []


def check_one_fish(state, finding):
    point, means, covariances = [state.x, state.y], get_means(state), list(map(compute_covariance, state.classes))
    pairs = list(zip(means, covariances, strict=True))
    assert np.argmin([mahalanobis(point, mean, np.linalg.inv(np.mean(covariances, axis=0))) for mean in means]) == 0
    assert np.argmax([multivariate_normal.logpdf(point, *pair) for pair in pairs]) == 1
    to_bass, to_salmon = (mahalanobis(point, mean, np.linalg.inv(covariance)) for mean, covariance in pairs)
    assert to_salmon < to_bass
    return [to_bass, to_salmon]


def check_new_season(state, finding):
    vanishing_prior, prior = expit(find_stationary_log_ratio(state)), get_priors(state)[1]
    assert prior > 0.5
    assert ("every fish a salmon" in finding) == (prior > vanishing_prior) != ("closes in" in finding)
    return [vanishing_prior]


def check_threshold(state, finding):
    first, second = get_priors(state)
    assert first != second
    return [first, second, np.log(first / second), 1, *find_roots(state)]


def check_three_lines(state, finding):
    scores = np.log(get_priors(state)) + multivariate_normal.logpdf(get_means(state), [state.x, state.y])
    assert get_priors(state) == pytest.approx([0.1, 0.6, 0.3], abs=0.03)
    return [1, scores.argmax() + 1]


def check_same_mean(state, finding):
    first, second = get_priors(state)
    assert np.subtract(*compute_log_joint(state, 0)) < 0
    assert first < second / 2
    return [first, second, 2, 3, 1, 0]


def check_hyperbola(state, finding):
    crossing_prior = expit(find_stationary_log_ratio(state))
    assert 0.25 < crossing_prior < get_priors(state)[1]
    return [crossing_prior, 2]


def fit_batch(state):
    """Return the maximum-likelihood prior of salmon, and the log-likelihood deficit of the prior in `state`."""
    densities = norm.pdf(draw_batch(state), [2, 3], 0.6)
    result = minimize_scalar(lambda prior: -np.log(densities @ [1 - prior, prior]).sum(), bounds=(0, 1))
    return result.x, -np.log(densities @ get_priors(state)).sum() - result.fun


def check_unknown_prior(state, finding):
    weights, (best_prior, misfit) = draw_batch(state)[:, 0], fit_batch(state)
    assert round(misfit, 1) <= 2
    assert get_priors(state)[1] < 0.2
    assert np.mean(weights > 2.5) == pytest.approx(0.25, abs=0.02)
    return [best_prior, 0.1, np.mean(weights > 2.5)]


def compute_risk(state, miss_cost=1):
    return expit(np.log(miss_cost) + logit(state.prevalence) + norm.logpdf(state.x, 2) - norm.logpdf(state.x))


def compute_threshold(state):
    return 1 + np.log((1 - state.prevalence) / (state.prevalence * state.miss_cost)) / 2


def check_prevalence(state, finding):
    assert 0.1 < compute_risk(state) < 0.3
    assert state.prevalence < 0.2
    return [compute_risk(state)]


def check_two_mistakes(state, finding):
    sensitivity, specificity = norm.sf(compute_threshold(state), 2), norm.cdf(compute_threshold(state))
    assert sensitivity < 0.25
    return [100 * (state.prevalence * sensitivity + (1 - state.prevalence) * specificity), 100 * sensitivity]


def check_costs(state, finding):
    risk = compute_risk(state)
    was_ill, is_ill = risk > 0.5, risk * state.miss_cost > 1 - risk
    if not np.isclose(state.x, compute_threshold(state)):  # A tie.
        assert ("still called" in finding) == (was_ill == is_ill)
        assert (" ill." in finding) == is_ill != (" healthy." in finding)
    return [np.clip(risk, 0.001, 0.999), compute_threshold(state)]


def check_cost_as_prior(state, finding):
    assert round(compute_risk(state, 9), 1) == 0.5
    return [compute_risk(state, 9), compute_risk(state)]


def check_three_classes(state, finding):
    healthy_as_mild, healthy_as_serious, _, _, serious_as_healthy, serious_as_mild = state.costs
    mild_cost = (healthy_as_mild + serious_as_mild) / 2
    assert mild_cost < healthy_as_serious / 2 == serious_as_healthy / 2
    assert healthy_as_mild != healthy_as_serious  # The condition for a curved boundary.
    return [mild_cost, serious_as_healthy / 2]


def fit_salmon(state):
    return norm.fit(state.training_set.matrix.source[state.training_set.class_indices == 1, 0])


def check_likelihood(state, finding):
    guessed_std, (_, sample_std) = state.guesses[1].std_along, fit_salmon(state)
    assert 0.75 < guessed_std / sample_std < 1.3
    return [guessed_std, sample_std]


def check_peak(state, finding):
    first, current = fit_salmon(COURSES["estimation"].steps[1].initial_state), fit_salmon(state)
    assert first != current
    return [*first, *current, state.classes[1].x, np.sqrt(compute_covariance(state.classes[1])[0, 0])]


def check_divisor(state, finding):
    assert (state.variance_sample_size - 1) / state.variance_sample_size == 0.5
    return [1]


def check_many_samples(state, finding):
    def measure_boundary_errors(state):
        """Return the median absolute true log odds along the plotted boundaries of LDA and of QDA."""
        for panel in sampling_chart.build_boundary_scene(state, None, set()).panels:
            (trace,) = (trace for trace in panel.traces if trace.get("opacity") == 0.4)
            points = np.column_stack([trace["x"], trace["y"]])
            points = points[~np.isnan(points[:, 0])]
            first, second = (
                np.log(gaussian.weight) + multivariate_normal.logpdf(points, mean, compute_covariance(gaussian))
                for mean, gaussian in zip(get_means(state), state.classes, strict=True)
            )
            yield np.median(np.abs(first - second))

    lda_error, qda_error = measure_boundary_errors(state)
    _, initial_qda_error = measure_boundary_errors(EstimationState(part="samples", class_size=8))
    assert qda_error < min(lda_error, initial_qda_error) / 2
    return []


def check_learning_curves(state, finding):
    def read_crossover(state):
        """Return the class size at which the plotted error of QDA falls 0.05 points below that of LDA."""
        lda, qda, *_ = sampling_chart.build_learning_curve_scene(state, None, set()).panels[0].traces
        leads = np.subtract(lda["y"], qda["y"]) - 0.05
        index = np.flatnonzero(~(leads > 0)).max()
        return np.exp(np.interp(0, leads[index : index + 2], np.log(lda["x"][index : index + 2])))

    first, last = read_crossover(COURSES["estimation"].steps[4].initial_state), read_crossover(state)
    assert last > 5 * first
    return [last, 2, first, 20, 20 * 21 / 2]


def count_confident_calls(class_size, is_calibrated):
    """Return the count of test rows with a posterior from 0.99 and their error count."""
    training_rows, test_set = calibration_chart.draw_samples()
    X, y, X_test = np.vstack(training_rows[:, :class_size]), np.repeat([0, 1], class_size), test_set.matrix.source
    if is_calibrated:
        posterior = gda.fit(X, y, "lda", calibrate=True).posterior(X_test)
    else:
        posterior = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).predict_proba(X_test)
    is_error = (posterior.argmax(axis=1) != test_set.class_indices)[posterior.max(axis=1) >= 0.99]
    return len(is_error), is_error.sum()


def check_too_sure(state, finding):
    before, after = (
        count_confident_calls(15, False),
        count_confident_calls(state.calibration_class_size, state.is_calibrated),
    )
    assert after[0] < 0.8 * before[0]
    assert before[1] > 0.1 * before[0]
    assert after[1] <= 0.02 * after[0]
    assert ("Calibration" in finding) == state.is_calibrated
    assert ("More rows" in finding) == (state.calibration_class_size > 15)
    return [number for number in (before[0], 0.99, before[1], after[0], 0.99, after[1]) if number]  # 0 is "no".


ORACLES = {
    "univariate": [check_density, check_prior, check_posterior, check_score, check_unequal_widths],
    "lda_vs_qda": [check_covariance, check_lda, check_qda, check_blend, check_one_fish],
    "prior_shifts": [
        check_new_season,
        check_threshold,
        check_three_lines,
        check_same_mean,
        check_hyperbola,
        check_unknown_prior,
    ],
    "costs": [check_prevalence, check_two_mistakes, check_costs, check_cost_as_prior, check_three_classes],
    "estimation": [
        check_likelihood,
        check_peak,
        check_divisor,
        check_many_samples,
        check_learning_curves,
        check_too_sure,
    ],
}
