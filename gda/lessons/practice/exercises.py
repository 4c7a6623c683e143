"""Seeded exercise generators. Answers come from the engine; solutions show the manual calculation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from math import exp, log
from typing import Any

import numpy as np
from numpy.random import Generator

from gda.core.fit_options import FitOptions
from gda.core.fitting import fit_model
from gda.core.training_set import TrainingSet
from gda.diagnostics.prior_sweep import compute_critical_priors, find_boundary_events
from gda.lessons.gaussian_classes import ClassesState
from gda.lessons.gaussian_parameters import GaussianParameters, build_gaussian
from gda.lessons.lda_vs_qda.state import LdaVsQdaState
from gda.lessons.prior_shifts.state import PriorShiftsState
from gda.lessons.univariate.state import UnivariateState
from gda.presentation.latex import align_equations
from gda.presentation.number_input import parse_number_input
from gda.utils.array_types import Floats

_PRIORS = [0.1, 0.2, 0.25, 0.3, 0.4, 0.6, 0.7, 0.75, 0.8, 0.9]
_STANDARD_DEVIATIONS = [0.5, 1.0, 1.5, 2.0]


@dataclass(frozen=True)
class AnswerField:
    label: str
    answer: float
    tolerance: float = 0.02
    is_proportion: bool = False  # Whether a percentage is accepted.
    rounded_answers: tuple[float, ...] = ()  # Also accepted: results of rounding each step to two decimals.

    def is_correct(self, text: str) -> bool:
        """Return whether `text` (such as 0.67, 0,67, 2/3 or 67%) is within `tolerance` of an accepted answer.

        Raises `GDAError` if `text` is not a number.
        """
        value = parse_number_input(text, is_proportion=self.is_proportion)
        return any(abs(value - target) <= self.tolerance + 1e-9 for target in (self.answer, *self.rounded_answers))


def _build_probability_field(label: str, answer: float, *rounded_answers: float) -> AnswerField:
    return AnswerField(label, answer, 0.01, True, rounded_answers)


def _iter_rounded_weights(priors: Floats, scores: Floats) -> Iterator[Floats]:
    """Yield prior × density, (K,), with each step rounded to two decimals.

    Covers the product and the sum of logs, and both rounding directions of ties.
    """
    log_priors = np.log(priors)
    for offsets in product((-1e-6, 1e-6), repeat=len(priors)):
        exponents = (scores - log_priors + offsets).round(2)
        yield np.exp(log_priors.round(2) + exponents).round(2)
        yield (priors * np.exp(exponents).round(2) + offsets).round(2)
    yield np.exp(scores.round(2)).round(2)


def _compute_rounded_prior(*terms: float) -> float:
    """Return the prior whose log odds are `sum(terms)`, with each step rounded to two decimals."""
    return 1 / (1 + round(exp(-sum(round(term, 2) for term in terms)), 2))


@dataclass(frozen=True)
class Exercise:
    title: str
    prompt: str  # Markdown
    solution: str  # Markdown
    answer_fields: list[AnswerField]
    lesson: str  # The lesson page that opens `state`.
    state: ClassesState
    has_point: bool = True
    class_samples: list[Floats] = field(default_factory=list)  # Only for estimation exercises.


def generate_exercise(seed: int, number: int) -> Exercise:
    """Generate exercise `number` (from 1) of the set `seed`. Consecutive numbers cycle through the six kinds."""
    generators = (
        _generate_score_exercise,
        _generate_classification_exercise,
        _generate_boundary_exercise,
        _generate_flip_exercise,
        _generate_vanishing_exercise,
        _generate_estimation_exercise,
    )
    return generators[(number - 1) % len(generators)](np.random.default_rng([seed, number]))


def _sample_value(rng: Generator, values: Any) -> float:
    return float(rng.choice(values))


def _sample_half_integer(rng: Generator, low: float, high: float) -> float:
    return _sample_value(rng, np.arange(low, high + 0.25, 0.5))


def _sample_class_pair(
    rng: Generator, first_std: float, second_std: float
) -> tuple[GaussianParameters, GaussianParameters]:
    """Sample priors and means of two univariate classes. The second has the larger mean."""
    prior, mean = _sample_value(rng, _PRIORS), _sample_half_integer(rng, -2, 0)
    return GaussianParameters(prior, mean, first_std), GaussianParameters(
        round(1 - prior, 2), mean + _sample_half_integer(rng, 1.5, 3), second_std
    )


def _describe_classes(classes: tuple[GaussianParameters, ...], with_priors: bool = True) -> str:
    template = "Class {k} has mean ${x:g}$" + (
        ", variance ${v:g}$ and prior ${p:g}$." if with_priors else " and variance ${v:g}$."
    )
    return " ".join(
        template.format(k=k, x=gaussian.x, v=gaussian.std_along**2, p=gaussian.weight)
        for k, gaussian in enumerate(classes, 1)
    )


def _format_squared_difference(x: float, mean: float) -> str:
    return f"({x:g} {'-' if mean >= 0 else '+'} {abs(mean):g})^2"


def _format_display_math(*lines: str) -> str:
    return f"\n\n$$\n{align_equations(lines)}\n$$\n\n"


def _generate_score_exercise(rng: Generator) -> Exercise:
    classes = _sample_class_pair(rng, *rng.choice(_STANDARD_DEVIATIONS, 2, replace=False).tolist())
    state = UnivariateState(classes=classes, x=_sample_half_integer(rng, classes[0].x, classes[1].x))
    scores = state.build_model().scores([state.point])[0]
    steps = [
        rf"g_{k + 1} &= \log {gaussian.weight:g} - \log {gaussian.std_along:g} - "
        rf"\frac{{{_format_squared_difference(state.x, gaussian.x)}}}{{2 \cdot {gaussian.std_along**2:g}}} = "
        rf"{scores[k]:z.3f}"
        for k, gaussian in enumerate(classes)
    ]
    return Exercise(
        "Compute the scores",
        rf"{_describe_classes(classes)} With natural logarithms, find both scores $g_k = \log\pi_k - \log\sigma_k - "
        r"(x-\mu_k)^2 / 2\sigma_k^2$ at "
        rf"$x = {state.x:g}$.",
        rf"Use natural logarithms, and take $\sigma_k$ as the square root of the "
        rf"variance.{_format_display_math(*steps)}The larger score wins.",
        [AnswerField(f"Score of class {k + 1}", score) for k, score in enumerate(scores.tolist())],
        "univariate",
        state,
    )


def _generate_classification_exercise(rng: Generator) -> Exercise:
    while True:
        means = [
            (-_sample_half_integer(rng, 1, 2), _sample_half_integer(rng, -1, 0)),
            (_sample_half_integer(rng, 1, 2), _sample_half_integer(rng, -1, 0)),
            (_sample_half_integer(rng, -1, 1), _sample_half_integer(rng, 1, 2)),
        ]
        priors = rng.permutation([(0.2, 0.3, 0.5), (0.1, 0.3, 0.6), (0.1, 0.2, 0.7)][rng.integers(3)]).tolist()
        classes = tuple(build_gaussian(x, y, weight=prior) for (x, y), prior in zip(means, priors, strict=True))
        state = LdaVsQdaState(classes=classes, x=_sample_half_integer(rng, -1, 1), y=_sample_half_integer(rng, -0.5, 1))
        scores, posterior = (
            state.build_model().scores([state.point])[0],
            state.build_model().posterior([state.point])[0],
        )
        if np.diff(np.sort(scores))[-1] > 0.15:  # Reject near ties.
            break
    winner = int(scores.argmax())
    rounded_answers = [
        float(weights[winner] / weights.sum()) for weights in _iter_rounded_weights(np.array(priors), scores)
    ]
    steps = [
        rf"g_{k + 1} &= \log {gaussian.weight:g} - \tfrac12\big[{_format_squared_difference(state.x, gaussian.x)} + "
        rf"{_format_squared_difference(state.y, gaussian.y)}\big] = {scores[k]:z.3f}"
        for k, gaussian in enumerate(classes)
    ]
    listing = ", ".join(f"$({gaussian.x:g}, {gaussian.y:g})$" for gaussian in classes)
    return Exercise(
        "Classify a point",
        f"Three classes have means {listing}, priors ${', '.join(f'{prior:g}' for prior in priors)}$ and one "
        "covariance, the identity: standard deviations of 1 and no correlation. "
        f"Which class gets the point $({state.x:g}, {state.y:g})$, and with what posterior?",
        f"With the identity covariance, a score is the log prior less half the squared "
        f"distance.{_format_display_math(*steps)}Class {winner + 1} has the largest. Its posterior is "
        f"$e^{{g_{winner + 1}}} / (e^{{g_1}} + e^{{g_2}} + e^{{g_3}}) = {posterior[winner]:.3f}$.",
        [
            AnswerField("Class (1, 2 or 3)", winner + 1, 0),
            _build_probability_field("Its posterior", float(posterior[winner]), *rounded_answers),
        ],
        "lda_vs_qda",
        state,
    )


def _generate_boundary_exercise(rng: Generator) -> Exercise:
    std = _sample_value(rng, _STANDARD_DEVIATIONS[:3])
    a, b = _sample_class_pair(rng, std, std)
    state = UnivariateState(classes=(a, b), assumption_level="variances")
    (root,) = state.build_model().boundary(*state.class_names).roots()
    rounded_log_odds = log(round(a.weight / b.weight, 2)), round(log(a.weight), 2) - round(log(b.weight), 2)
    rounded_answers = tuple(
        (a.x + b.x) / 2 + round(std**2 / (b.x - a.x), 2) * round(log_odds, 2) for log_odds in rounded_log_odds
    )
    steps = _format_display_math(
        r"x &= \frac{\mu_1 + \mu_2}{2} + \frac{\sigma^2}{\mu_2 - \mu_1} \log\frac{\pi_1}{\pi_2}",
        rf"&= {(a.x + b.x) / 2:g} + \frac{{{std**2:g}}}{{{b.x - a.x:g}}} "
        rf"\log\frac{{{a.weight:g}}}{{{b.weight:g}}} = {root:z.3f}",
    )
    return Exercise(
        "Find the boundary",
        f"{_describe_classes((a, b))} At which $x$ are the two posteriors equal?",
        f"Set $g_1 = g_2$. The variances are equal, so the $x^2$ terms cancel and leave{steps}"
        "The boundary has moved from the midpoint in the direction of the rarer class.",
        [AnswerField("Boundary", float(root), rounded_answers=rounded_answers)],
        "univariate",
        state,
        has_point=False,
    )


def _build_shift_state(
    classes: tuple[GaussianParameters, GaussianParameters], prior: float, **changes: Any
) -> PriorShiftsState:
    equal_prior_classes = tuple(GaussianParameters(1.0, gaussian.x, gaussian.std_along) for gaussian in classes)
    return PriorShiftsState(
        classes=equal_prior_classes, shifted_weights=(round(1 - prior, 4), round(prior, 4)), **changes
    )


def _generate_flip_exercise(rng: Generator) -> Exercise:
    while True:
        std = _sample_value(rng, _STANDARD_DEVIATIONS[1:])
        a, b = classes = _sample_class_pair(rng, std, std)
        x = _sample_half_integer(rng, a.x - 0.5, b.x + 0.5)
        (prior,), _ = compute_critical_priors(_build_shift_state(classes, 0.5).build_model(), 1, np.array([[x]]))
        if 0.05 < abs(prior - 0.5) < 0.45:
            break
    log_odds = log(prior / (1 - prior))
    steps = _format_display_math(
        rf"\log\frac{{\pi_2}}{{1 - \pi_2}} &= \frac{{{_format_squared_difference(x, b.x)} - "
        rf"{_format_squared_difference(x, a.x)}}}{{2 \cdot {std**2:g}}} = {log_odds:z.3f}",
        rf"\pi_2 &= \frac{{1}}{{1 + e^{{{-log_odds:z.3f}}}}} = {prior:.3f}",
    )
    return Exercise(
        "Find the prior that flips a point",
        f"{_describe_classes(classes, with_priors=False)} Above which prior of class 2 does it win at $x = {x:g}$?",
        f"The point flips when the scores tie, so the log prior odds must make up the difference in distance.{steps}",
        [_build_probability_field("Prior of class 2", float(prior), _compute_rounded_prior(log_odds))],
        "prior_shifts",
        _build_shift_state(classes, float(prior), x=x),
    )


def _generate_vanishing_exercise(rng: Generator) -> Exercise:
    narrow, mean = _sample_value(rng, _STANDARD_DEVIATIONS[:3]), _sample_half_integer(rng, -1, 1)
    wide = narrow + _sample_half_integer(rng, 1, 2)
    a, b = classes = (
        GaussianParameters(1.0, mean, narrow),
        GaussianParameters(1.0, mean + _sample_half_integer(rng, -1, 1), wide),
    )
    (prior, _, _), *_ = find_boundary_events(_build_shift_state(classes, 0.5, kind="qda").build_model(), 1)
    log_odds = log(prior / (1 - prior))
    steps = _format_display_math(
        r"\log\frac{\pi_2}{1 - \pi_2} &= \log\frac{\sigma_2}{\sigma_1} + \frac{(\mu_1 - \mu_2)^2}{2(\sigma_2^2 - "
        r"\sigma_1^2)}",
        rf"&= \log\frac{{{wide:g}}}{{{narrow:g}}} + \frac{{{(a.x - b.x) ** 2:g}}}{{2({wide**2:g} - {narrow**2:g})}} "
        rf"= {log_odds:z.3f}",
        rf"\pi_2 &= \frac{{1}}{{1 + e^{{{-log_odds:z.3f}}}}} = {prior:.3f}",
    )
    return Exercise(
        "Find the prior that removes the boundary",
        f"{_describe_classes(classes, with_priors=False)} Above which prior of class 2 does it win everywhere?",
        "Class 1 is narrower, so $g_1 - g_2$ is a parabola that opens downwards. Its two roots meet and vanish when "
        f"its top falls to zero, which is when{steps}",
        [
            _build_probability_field(
                "Prior of class 2", prior, _compute_rounded_prior(log(wide / narrow), log_odds - log(wide / narrow))
            )
        ],
        "prior_shifts",
        _build_shift_state(classes, prior, kind="qda"),
        has_point=False,
    )


def _generate_estimation_exercise(rng: Generator) -> Exercise:
    class_samples = [
        np.sort(rng.choice(np.arange(low, low + 6.0), rng.integers(3, 6), replace=False)) for low in (-4, -1)
    ]
    training_set = TrainingSet.from_arrays(
        np.concatenate(class_samples), np.repeat([1, 2], [len(values) for values in class_samples])
    )
    model = fit_model(training_set, FitOptions("qda"))
    count, total = len(class_samples[0]), len(class_samples[0]) + len(class_samples[1])
    prior, mean, variance = float(model.priors[0]), float(model.means[0, 0]), float(model.covariances[0, 0, 0])
    classes = tuple(
        GaussianParameters().replace_clamped(weight=weight, x=x, std_along=std)
        for weight, (x,), (std,) in zip(model.priors, model.means, model.standard_deviations, strict=True)
    )
    first, second = (", ".join(f"{value:g}" for value in values) for values in class_samples)
    steps = _format_display_math(
        rf"\hat\pi_1 &= {count} / {total} = {prior:.3f}",
        rf"\hat\mu_1 &= {class_samples[0].sum():g} / {count} = {mean:z.3f}",
        rf"\hat\sigma_1^2 &= \tfrac1{count} \textstyle\sum (x_i - \hat\mu_1)^2 = {count * variance:.3f} / {count} = "
        rf"{variance:.3f}",
    )
    return Exercise(
        "Estimate from a few rows",
        f"Class 1 has the rows ${first}$, and class 2 has ${second}$. Give the maximum-likelihood prior, mean and "
        "variance of class 1.",
        f"The prior is the class's share, and maximum likelihood divides the scatter by {count}, not by "
        f"{count - 1}.{steps}",
        [_build_probability_field("Prior", prior), AnswerField("Mean", mean), AnswerField("Variance", variance)],
        "univariate",
        UnivariateState(classes=classes),
        has_point=False,
        class_samples=class_samples,
    )
