"""Each answer is recomputed from the numbers in the exercise's prompt, in closed form or with SciPy."""

import re

import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar

from gda import GDAError
from gda.lessons.practice.exercises import AnswerField, generate_exercise


def parse_numbers(prompt):
    formulas = [part for part in re.findall(r"\$(.*?)\$", prompt) if "\\" not in part]
    return [[float(number) for number in re.findall(r"-?[\d.]+", part)] for part in formulas if part != "x"]


def compute_log_density(x, mean, variance):
    return np.log(np.exp(-((x - mean) ** 2) / (2 * variance)) / np.sqrt(variance))


def solve_scores(parameters):
    m1, v1, p1, m2, v2, p2, x = np.ravel(parameters)
    return [np.log(p1) + compute_log_density(x, m1, v1), np.log(p2) + compute_log_density(x, m2, v2)]


def solve_classification(parameters):
    *means, priors, point = parameters
    weights = priors * np.exp(-np.square(np.subtract(means, point)).sum(axis=1) / 2)
    assert np.sort(weights)[-1] > 1.1 * np.sort(weights)[-2]
    return [weights.argmax() + 1, weights.max() / weights.sum()]


def solve_boundary(parameters):
    return [brentq(lambda x: np.subtract(*solve_scores([*parameters, [x]])), -6, 6)]


def solve_flip_prior(parameters):
    m1, v1, m2, v2, x = np.ravel(parameters)
    return [brentq(lambda p: np.subtract(*solve_scores([m1, v1, 1 - p, m2, v2, p, x])), 0.04, 0.96)]


def solve_vanishing_prior(parameters):
    m1, v1, m2, v2 = np.ravel(parameters)
    x_max = minimize_scalar(lambda x: compute_log_density(x, m2, v2) - compute_log_density(x, m1, v1), bounds=(-5, 5)).x
    return solve_flip_prior([m1, v1, m2, v2, x_max])


def solve_estimation(parameters):
    first, second = parameters
    assert np.var(first) > 0.1
    return [len(first) / (len(first) + len(second)), np.mean(first), np.var(first)]


@pytest.mark.parametrize(
    ("number", "solve"),
    list(
        enumerate(
            [
                solve_scores,
                solve_classification,
                solve_boundary,
                solve_flip_prior,
                solve_vanishing_prior,
                solve_estimation,
            ],
            1,
        )
    ),
)
def test_exercises_are_well_posed_and_match_reference_solutions(number, solve):
    prompts = set()
    for seed in range(1, 401):
        exercise = generate_exercise(seed, number)
        expected = solve(parse_numbers(exercise.prompt))
        assert [answer_field.answer for answer_field in exercise.answer_fields] == pytest.approx(expected, abs=1e-6)
        assert all(
            answer_field.is_correct(f"{value:.2f}")
            for answer_field, value in zip(exercise.answer_fields, expected, strict=True)
        )
        assert (
            min(abs(float(token) - expected[-1]) for token in re.findall(r"= (-?\d+\.\d{3})", exercise.solution)) < 6e-4
        )
        assert type(exercise.state)().with_query(exercise.state.encode_query()) == exercise.state
        prompts.add(exercise.prompt)
    assert len(prompts) > 50


def solve_with_rounding(number, parameters):
    """Compute the last answer of exercise `number` by the solution's method, rounding each step to two decimals."""

    def round_step(value):
        return np.round(value, 2)

    if number == 2:
        *means, priors, point = parameters
        powers = round_step(
            np.exp(
                round_step(
                    round_step(np.log(priors)) - round_step(np.square(np.subtract(means, point)).sum(axis=1) / 2)
                )
            )
        )
        return round_step(powers.max() / powers.sum())
    if number == 6:
        return round_step(round_step(np.square(np.subtract(parameters[0], round_step(np.mean(parameters[0]))))).mean())
    if number in (1, 3):
        m1, v1, p1, m2, v2, p2, *x = np.ravel(parameters)
        if number == 1:
            return round_step(np.log(p2)) - round_step(np.log(np.sqrt(v2))) - round_step((x[0] - m2) ** 2 / (2 * v2))
        return round_step(
            (m1 + m2) / 2 + round_step(round_step(v1 / (m2 - m1)) * round_step(np.log(round_step(p1 / p2))))
        )
    m1, v1, m2, v2, *x = np.ravel(parameters)
    if number == 4:
        odds = round_step(((x[0] - m2) ** 2 - (x[0] - m1) ** 2) / (2 * v1))
    else:
        odds = round_step(np.log(round_step(np.sqrt(v2 / v1)))) + round_step((m1 - m2) ** 2 / (2 * (v2 - v1)))
    return round_step(1 / (1 + round_step(np.exp(-odds))))


@pytest.mark.parametrize("number", range(1, 7))
def test_rounded_calculation_is_accepted_and_large_error_is_rejected(number):
    for seed in range(1, 301):
        exercise = generate_exercise(seed, number)
        answer_field = exercise.answer_fields[-1]
        assert answer_field.is_correct(f"{solve_with_rounding(number, parse_numbers(exercise.prompt)):.2f}"), seed
        assert not answer_field.is_correct(
            f"{answer_field.answer + (0.25 if answer_field.answer < 0.5 else -0.25):.2f}"
        ), seed


@pytest.mark.parametrize(
    ("text", "expected"),
    [("2/3", True), ("0,67", True), (" .66 ", True), ("67%", True), ("3.3/5", True), ("0.7", False)],
)
def test_answer_field_parses_number_formats(text, expected):
    assert AnswerField("", 2 / 3, 0.01, is_proportion=True).is_correct(text) is expected


@pytest.mark.parametrize("text", ["two", "nan", "1/0", "1e999999999/2", "1,000"])
def test_answer_field_error_names_invalid_text(text):
    with pytest.raises(GDAError, match=text) as raised:
        AnswerField("", 1).is_correct(text)
    assert raised.value.code == "invalid_value"
