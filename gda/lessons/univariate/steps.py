"""Guided steps of the one-feature lesson."""

from html import escape

from gda.diagnostics.decision_intervals import compute_decision_intervals
from gda.lessons import fish_example
from gda.lessons.course import Course, Step, Task
from gda.lessons.phrases import format_boundary_points
from gda.lessons.univariate.chart import DEFAULT_LAYERS, build_scene
from gda.lessons.univariate.state import PRESETS, UnivariateState
from gda.presentation.charts.density_traces import compute_peak_heights
from gda.presentation.text_format import format_fixed, format_probability
from gda.utils.array_types import Floats

_EQUAL_PRIORS_STATE = UnivariateState(
    classes=fish_example.GAUSSIANS_1D, x=2.3, display_names=fish_example.DISPLAY_NAMES, frame=(2.5, 0.0, 2.4)
)
_UNEQUAL_PRIORS_STATE = _EQUAL_PRIORS_STATE.apply_edit("prior.1", [0.8]).replace_clamped(x=2.8)
_WEIGHT_SLIDER, _PRIOR_SLIDER = {"x": "Weight x of this fish"}, {"prior.1": "Prior of salmon"}
_STD_SLIDER = {"gaussian.1.std_along": "Standard deviation σ of salmon"}
_TINY_FISH_WEIGHT = 0.3


def _compute_posterior(state: UnivariateState) -> Floats:
    return state.constrained_model.posterior([state.point])[0]


def _compute_boundary_points(state: UnivariateState) -> Floats:
    return compute_decision_intervals(state.constrained_model).breakpoints


def _format_boundary(state: UnivariateState) -> str:
    return format_boundary_points(_compute_boundary_points(state), state.default_viewport.x)


def _describe_peak(state: UnivariateState) -> str:
    before, after = (
        format_fixed(compute_peak_heights(item.constrained_model, weighted=False)[1])
        for item in (_EQUAL_PRIORS_STATE, state)
    )
    return (
        f"The area stays 1, so a wider curve is lower: the peak fell from {before} to {after}. Salmon now vary more, "
        "and no one weight is as common."
    )


def _describe_boundary_shift(state: UnivariateState) -> str:
    return (
        "The salmon curve grew taller, with the same mean and width. The commoner class gains ground: the boundary "
        f"went from {_format_boundary(_EQUAL_PRIORS_STATE)} to {_format_boundary(state)}, so lighter fish are now "
        "called salmon."
    )


def _describe_tie(state: UnivariateState) -> str:
    return (
        f"On the boundary, at {_format_boundary(state)}, the curves are equally high, so each class has half, whatever "
        "the priors. For this fish, on or near it, the posterior of salmon is "
        f"{format_probability(_compute_posterior(state)[1])}."
    )


def _describe_scores(state: UnivariateState) -> str:
    bass_score, salmon_score = map(format_fixed, state.constrained_model.scores([state.point])[0])
    return (
        f"Bass scores {bass_score} against {salmon_score}, and its posterior is "
        f"{escape(format_probability(_compute_posterior(state)[0]))}. A score is the log posterior plus an amount that "
        "all classes share, and neither taking logs nor adding that amount changes their order."
    )


def _describe_two_boundaries(state: UnivariateState) -> str:
    return (
        f"The <i>x</i>² terms no longer cancel, so there are two boundary points, {_format_boundary(state)}. Far from "
        "both means, on either side, the wider class wins."
    )


COURSE = Course(
    build_scene,
    [
        Step(
            "Density",
            _EQUAL_PRIORS_STATE,
            {"notation"},
            "A boat lands two <b>classes</b> of fish, bass and salmon, and we must tell them apart by one "
            "<b>feature</b>: weight. Each curve is a <b>density</b>: it is high at the weights that are common in "
            "that class, and the area under it is 1. We take it to be the bell-shaped <b>Gaussian</b> N(μ, σ²), with "
            "mean μ and standard deviation σ.",
            Task(
                "Raise the standard deviation of salmon to 1. What will the peak of its curve do?",
                ["Rise", "Stay", "Fall"],
                "Fall",
                {"raise the standard deviation of salmon to 1": lambda state: state.classes[1].std_along >= 0.95},
                _describe_peak,
            ),
            _STD_SLIDER | _WEIGHT_SLIDER,
            ["gaussian.1.inflection", "point"],
        ),
        Step(
            "Prior",
            _EQUAL_PRIORS_STATE,
            {"priors", "products"},
            "A class's <b>prior</b>, π, is its share of the catch: how likely it is before we weigh the fish. We "
            "multiply each density by its prior, and call a fish by the highest curve at its weight. The "
            "<b>boundary</b> is where that choice changes.",
            Task(
                "Raise the prior of salmon to 0.8. Which way will the boundary go?",
                ["Left", "Nowhere", "Right"],
                "Left",
                {"raise the prior of salmon to 0.8": lambda state: state.priors[1] >= 0.78},
                _describe_boundary_shift,
            ),
            _PRIOR_SLIDER | _WEIGHT_SLIDER,
            ["point"],
        ),
        Step(
            "Posterior",
            _UNEQUAL_PRIORS_STATE,
            {"priors", "bayes"},
            "The <b>posterior</b> is the probability of a class after we have weighed the fish. By Bayes' rule it is "
            "that class's share of the heights of the curves at the fish's weight. So the highest curve always has "
            "the largest posterior.",
            Task(
                "Salmon start with a prior of 0.8. Move this fish onto the boundary. What will the posterior of "
                "salmon be?",
                ["0.2", "0.5", "0.8"],
                "0.5",
                {"move the fish onto the boundary": lambda state: abs(_compute_posterior(state)[1] - 0.5) < 0.04},
                _describe_tie,
            ),
            _WEIGHT_SLIDER | _PRIOR_SLIDER,
            ["point"],
            answer_layers={"posteriors"},
        ),
        Step(
            "Score",
            _UNEQUAL_PRIORS_STATE,
            {"priors", "scores", "score formula"},
            "A class's <b>score</b>, <i>g</i>, is the natural logarithm of its curve's height, less a constant that "
            "all classes share. The logarithm turns the product into a sum: the log prior, a charge for being wide "
            "(<b>volume</b>), and a charge for the fish's <b>distance</b> from the mean.",
            Task(
                "Move this fish left until bass has the larger score. Which will have the larger posterior?",
                ["Bass", "Salmon", "It could be either"],
                "Bass",
                {
                    "move the fish left until bass has the larger score": lambda state: (
                        _compute_posterior(state)[0] > 0.505
                    )
                },
                _describe_scores,
            ),
            _WEIGHT_SLIDER | _PRIOR_SLIDER,
            ["point"],
            answer_layers={"posteriors", "table"},
        ),
        Step(
            "Unequal widths",
            _EQUAL_PRIORS_STATE.replace_clamped(x=_TINY_FISH_WEIGHT),
            {"priors", "posteriors", "scores", "decision function"},
            "The difference of two scores is the <b>decision function</b>, and it is zero on the boundary. Each score "
            "has a term in <i>x</i>². While the standard deviations are equal those terms cancel, which leaves one "
            "boundary point.",
            Task(
                "Raise the standard deviation of salmon to 1.2. What will a tiny fish, of 0.3 kg, be called?",
                ["Bass", "Salmon"],
                "Salmon",
                {
                    "raise the standard deviation of salmon to 1.2": lambda state: (
                        len(points := _compute_boundary_points(state)) == 2
                        and _TINY_FISH_WEIGHT < points[0] < state.classes[0].x < points[1]
                    ),
                    "move the fish back to 0.3 kg": lambda state: state.x < _compute_boundary_points(state)[0],
                },
                _describe_two_boundaries,
            ),
            _STD_SLIDER | _WEIGHT_SLIDER,
            ["gaussian.1.inflection", "point"],
        ),
        Step("Explore", PRESETS["Unequal widths"], DEFAULT_LAYERS),
    ],
)
