"""Four common mistakes, each with a question and a scene that compares the incorrect rule with the correct one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gda.core.model import Model
from gda.lessons import prompts
from gda.lessons.gaussian_classes import ClassesState
from gda.lessons.gaussian_parameters import GaussianParameters, build_gaussian
from gda.lessons.practice.state import PracticeState, Question
from gda.lessons.prior_weights import build_weight_sliders
from gda.presentation.charts import plane_traces
from gda.presentation.charts.region_contours import ContourGrid
from gda.presentation.charts.scene import Panel, Scene, SliderGroup, Viewport
from gda.presentation.style import build_line, split_xy
from gda.presentation.tables.html_table import render_score_table
from gda.presentation.text_format import format_coordinates, format_probability
from gda.utils.array_types import Floats

type ScoreFunction = Callable[[Model, Floats], Floats]  # Maps points (n, 2) to scores (n, K).

_VIEWPORT = Viewport((-3.5, 3.5), (-3.5, 3.5))
_MISS_COST = 9  # Cost of predicting class 2 for class 1 in the fourth mistake; the reverse costs 1.


class Mistake(NamedTuple):
    title: str
    question: Question  # HTML
    classes: tuple[GaussianParameters, GaussianParameters]
    incorrect_title: str
    incorrect_rule: ScoreFunction
    correct_title: str
    correct_rule: ScoreFunction = Model.scores


def _compute_log_prior_odds(model: Model) -> float:
    return float(model.log_priors[1] - model.log_priors[0])


def _score_with_added_prior(model: Model, points: Floats) -> Floats:
    return model.with_priors(np.exp(model.priors)).scores(points)


def _score_with_rotation(model: Model, points: Floats) -> Floats:
    angle = 0.3 * _compute_log_prior_odds(model)
    return model.with_priors("equal").scores(
        points @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    )


def _score_with_translation(model: Model, points: Floats) -> Floats:
    return model.with_priors("equal").scores(points + np.array([0.6 * _compute_log_prior_odds(model), 0]))


def _score_with_cost_as_prior(model: Model, points: Floats) -> Floats:
    return model.with_priors([_MISS_COST, 1]).scores(points)


def _score_with_prior_and_cost(model: Model, points: Floats) -> Floats:
    return model.with_priors(model.priors * [_MISS_COST, 1]).scores(points)


_UNIT_GAUSSIANS = build_gaussian(-1, 0), build_gaussian(1, 0)

MISTAKES = [
    Mistake(
        "Adding π",
        Question(
            "The priors go from equal to 0.1 and 0.9. A program adds π to each score, where log π belongs. "
            "What happens to its boundary?",
            {
                "It is right anyway, since a logarithm keeps order": "A logarithm keeps the order of the priors, but a "
                "score is a sum, and the size of each term matters.",
                "It moves the right way, but not far enough": "The scores part by 0.9 − 0.1 = 0.8 where they should "
                "part by log 9 = 2.2. With π they can never part by more than 1.",
                "It moves too far": "Priors differ by less than 1, while their logarithms can differ without limit.",
            },
            1,
        ),
        _UNIT_GAUSSIANS,
        "Wrong: adds π",
        _score_with_added_prior,
        "Right: adds log π",
    ),
    Mistake(
        "Turning a line",
        Question(
            "Both classes share this tilted covariance. The priors go from equal to 0.1 and 0.9. What does the "
            "line do?",
            {
                "It turns towards the rarer class": ("Its direction is set by Σ⁻¹(μ₁ − μ₂), which has no prior in it."),
                "It slides into the region of class 2": "Class 2 became more common, so it gains ground.",
                "It slides into the region of class 1": (
                    "A prior changes only the constant, so the line stays parallel, and the rarer class loses ground."
                ),
            },
            2,
        ),
        (build_gaussian(-1, 0, 1.7, 1, 50), build_gaussian(1, 0, 1.7, 1, 50)),
        "Wrong: it turns",
        _score_with_rotation,
        "Right: it slides",
    ),
    Mistake(
        "Sliding a curve",
        Question(
            "Class 1 is narrow and class 2 is wide. The priors go from equal to 0.1 and 0.9. What becomes of the "
            "region of class 1?",
            {
                "It vanishes": "At its best point class 1 has about 4 times the density of class 2, which cannot make "
                "up for priors of 1 to 9. Raise its prior to see the region come back from a single point.",
                "It keeps its size and slides away": (
                    "Only a straight boundary just slides. A prior lowers the whole decision function, so its "
                    "closed contour shrinks."
                ),
                "It shrinks, but some always stays": (
                    "It does shrink. But class 1's lead has a largest value, and a prior can outweigh that."
                ),
            },
            0,
        ),
        (build_gaussian(-0.5, 0, 1.1, 0.9, 30), build_gaussian(0.3, 0, 2, 1.8)),
        "Wrong: it slides",
        _score_with_translation,
        "Right: it shrinks or grows",
    ),
    Mistake(
        "A cost as a prior",
        Question(
            "One case in ten is of class 1, and missing one costs 9 times as much as a false alarm. A colleague "
            "sets the "
            "priors to 0.9 and 0.1 to reflect that. Is this sound?",
            {
                "Yes: boundary and posteriors are right": (
                    "The priors now say that class 1 is the common one, so its posteriors are far too high."
                ),
                "The boundary is right, but not the posteriors": (
                    "That would hold for priors in the ratio of prevalence <i>times</i> cost, which is 1 to 1 here. "
                    "These have lost the prevalence."
                ),
                "No: neither is right": (
                    "Keep the prevalence as the prior, which gives true posteriors, and then choose the decision "
                    "with the least expected cost."
                ),
            },
            2,
        ),
        _UNIT_GAUSSIANS,
        "Wrong: cost as prior",
        _score_with_cost_as_prior,
        "Right: prior, then cost",
        _score_with_prior_and_cost,
    ),
]


def build_scene(state: PracticeState, zoom: Viewport | None) -> Scene:
    mistake = MISTAKES[state.mistake]
    question, options = mistake.question, list(mistake.question.feedback)
    lead = prompts.colorize_class_names(prompts.format_question(question.text, options, state.guess), state.class_names)
    model = ClassesState(classes=mistake.classes).build_model(priors=state.weights)
    grid = ContourGrid.from_viewport(zoom or _VIEWPORT)
    equal_prior_scores, overlay_traces = (
        model.with_priors("equal").scores(grid.points),
        [*plane_traces.build_ellipses(model), *plane_traces.build_mean_markers(model)],
    )
    if state.guess not in range(len(options)):
        layout = plane_traces.build_plane_layout(_VIEWPORT, ("x₁", "x₂"), "With equal priors")
        traces = plane_traces.build_region_traces(grid, equal_prior_scores) + overlay_traces
        return Scene([Panel("Regions with equal priors", traces, layout, is_zoom_linked=True, height=360)], lead=lead)

    overlay_traces += [
        build_line(*split_xy(grid.trace_boundaries(equal_prior_scores)), width=1.2, dash="dash"),
        plane_traces.build_point_marker(state.point),
    ]
    panels, winners = [], []
    for title, rule in (
        (mistake.incorrect_title, mistake.incorrect_rule),
        (mistake.correct_title, mistake.correct_rule),
    ):
        traces, layout = (
            plane_traces.build_region_traces(grid, rule(model, grid.points)) + overlay_traces,
            plane_traces.build_plane_layout(_VIEWPORT, ("x₁", "x₂"), title),
        )
        panels.append(Panel(title, traces, layout, [plane_traces.build_point_handle(state.point)], True, 360))
        winners.append(model.classes[rule(model, state.point[None]).argmax()])
    sentence = (
        f"The dashed boundary is that of equal priors. At the cross the wrong rule says {winners[0]} and the right one "
        f"says {winners[1]}; the true posterior of class 1 there is "
        f"{format_probability(model.posterior([state.point])[0, 0])}."
    )
    slider, _ = build_weight_sliders(model.classes, model.priors).sliders
    priors = SliderGroup("", [slider._replace(label=slider.title)])
    is_correct = state.guess == question.correct_index
    feedback = prompts.format_feedback(
        "Right." if is_correct else "Not quite.", question.feedback[options[state.guess]], is_correct
    )
    scores = render_score_table(
        model, state.point, f"True scores at {format_coordinates(state.point)}", show_linear_scores=False
    )
    groups = [priors, state.build_point_group(_VIEWPORT)]
    return Scene(
        panels, groups, sentence, scores, lead=lead, outcome=prompts.colorize_class_names(feedback, state.class_names)
    )
