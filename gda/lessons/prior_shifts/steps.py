"""Guided steps of the prior shifts lesson. Steps 2 to 4 can be verified by manual calculation."""

from collections.abc import Set

from msgspec.structs import replace

from gda.core.boundary import Boundary
from gda.diagnostics.prior_sweep import find_boundary_events
from gda.lessons import fish_example
from gda.lessons.course import Course, Step, Task
from gda.lessons.prior_shifts import batch_chart, chart
from gda.lessons.prior_shifts.boundary_description import describe_point_change, format_prior
from gda.lessons.prior_shifts.state import PRESETS, PriorShiftsState
from gda.presentation.charts.scene import Scene, Viewport
from gda.presentation.text_format import format_fixed

_MAX_MISFIT = 2  # In log-likelihood. The priors within it are an approximate 95% confidence interval.


def _build_scene(state: PriorShiftsState, zoom: Viewport | None, layers: Set[str]) -> Scene:
    return batch_chart.build_scene(state, zoom) if "batch" in layers else chart.build_scene(state, zoom, layers)


def _get_unshifted_preset(preset: str) -> PriorShiftsState:
    state = PRESETS[preset]
    return replace(state, shifted_weights=tuple(gaussian.weight for gaussian in state.classes))


def _compute_second_prior(state: PriorShiftsState) -> float:
    return state.shifted_weights[1] / sum(state.shifted_weights)


def _is_prior_near(state: PriorShiftsState, class_index: int, expected: float) -> bool:
    return abs(state.shifted_weights[class_index] / sum(state.shifted_weights) - expected) <= 0.015


def _compute_boundaries(state: PriorShiftsState) -> list[Boundary]:
    """Return the boundary of the first two classes before and after the shift."""
    return [model.boundary(*state.class_names[:2]) for model in state.last_model_pair]


def _format_event_priors(state: PriorShiftsState) -> str:
    """Format the priors of the second class at which the boundary changes type."""
    return ", ".join(format_fixed(event.prior) for event in find_boundary_events(state.last_model_pair[1], 1))


def _describe_ellipse(state: PriorShiftsState) -> str:
    if _compute_boundaries(state)[1].shape() == "ellipse":
        return (
            "The line stays parallel, while the ellipse closes in. What will be left of it past "
            f"{_format_event_priors(state)}?"
        )
    return (
        f"The line stays parallel, while the ellipse shrank to nothing at {_format_event_priors(state)}: QDA now calls "
        "every fish a salmon."
    )


def _describe_constant(state: PriorShiftsState) -> str:
    before, after = _compute_boundaries(state)
    first_prior, second_prior = map(format_prior, state.last_model_pair[1].priors[:2])
    old_root, new_root = (", ".join(map(format_fixed, boundary.roots())) for boundary in (before, after))
    return (
        "A prior adds its logarithm, log π, to one class's score and does nothing else. "
        f"The constant has changed by log({first_prior} / {second_prior}) = "
        f"{format_fixed(after.constant - before.constant)}, and the slope not at all. That moves the boundary from "
        f"{old_root} to {new_root}."
    )


def _describe_lines(state: PriorShiftsState) -> str:
    return (
        "The slopes come from the means and the shared covariance alone. A prior changes only the constants, so a "
        "line can only slide, parallel to where it was. The cross "
        f"{describe_point_change(*state.last_model_pair, state.point)}."
    )


def _describe_vanishing(state: PriorShiftsState) -> str:
    first_prior, second_prior = map(format_prior, state.last_model_pair[1].priors[:2])
    return (
        f"Twice the density cannot make up for less than half the prior, here {first_prior} against {second_prior}. "
        "Past 2/3, class 1 loses even at its best point, <i>x</i> = 0."
    )


def _describe_hyperbola(state: PriorShiftsState) -> str:
    return (
        f"At {_format_event_priors(state)} they touched, as two crossing lines, and now class 2 holds the middle. The "
        "same change of a constant only slides LDA's line."
    )


def _compute_prior_error(state: PriorShiftsState) -> float:
    """Return the second prior minus its estimate from the batch, or 0 if the misfit is at most `_MAX_MISFIT`."""
    if batch_chart.compute_misfit(state) <= _MAX_MISFIT:
        return 0.0
    return _compute_second_prior(state) - batch_chart.estimate_second_prior(state)


def _describe_batch(state: PriorShiftsState) -> str:
    row_count = sum(batch_chart.BATCH_CLASS_SIZES)
    return (
        f"The best fit is at {format_fixed(batch_chart.estimate_second_prior(state), 2)}, and the true share is "
        f"{format_fixed(batch_chart.BATCH_CLASS_SIZES[1] / row_count, 2)}. Counting gave "
        f"{format_fixed(batch_chart.count_second_class_predictions(state) / row_count, 2)}, because the heavy ones "
        "among so many bass pass for salmon. The Predict page makes this estimate for your own new cases."
    )


_PRIOR_SLIDER = {"prior.1": "Prior of class 2"}

BATCH_STEP = Step(
    "Unknown prior",
    PriorShiftsState(
        classes=fish_example.GAUSSIANS_1D,
        shifted_weights=(0.5, 0.5),
        display_names=fish_example.DISPLAY_NAMES,
        frame=(2.5, 0.0, 2.4),
    ),
    {"batch"},
    "Nobody tells you the new prior: a catch arrives with weights but no labels, and the grey bars count it. Last "
    "season's model, with equal priors, calls about a quarter of it salmon. But each prior also gives a "
    "<b>mixture</b>, the sum of the two curves, and the right prior makes it fit the bars.",
    Task(
        f"Move the prior of salmon until the misfit, under the chart, is {_MAX_MISFIT} or less. Where will that be?",
        ["Well below a quarter", "At a quarter", "Well above"],
        "Well below a quarter",
        {
            f"lower the prior until the misfit is {_MAX_MISFIT} or less": lambda state: (
                _compute_prior_error(state) <= 0
            ),
            f"raise the prior until the misfit is {_MAX_MISFIT} or less": lambda state: (
                _compute_prior_error(state) >= 0
            ),
        },
        _describe_batch,
    ),
    {"prior.1": "Prior of salmon"},
)

COURSE = Course(
    _build_scene,
    [
        Step(
            "A new season",
            PriorShiftsState(
                classes=fish_example.GAUSSIANS_2D,
                shifted_weights=(0.5, 0.5),
                kind="both",
                is_bivariate=True,
                display_names=fish_example.DISPLAY_NAMES,
                frame=fish_example.FRAME,
            ),
            {"cases"},
            "The season changes and salmon become commoner, though each kind of fish looks just as it did. Only the "
            "priors change: never a mean, never a covariance. Both models follow one slider, and the strong "
            "colour is the ground that has changed hands.",
            Task(
                "Raise the prior of salmon to 0.8. What will the two boundaries do?",
                ["Both slide", "LDA's turns, QDA's slides", "LDA's slides, QDA's shrinks"],
                "LDA's slides, QDA's shrinks",
                {"raise the prior of salmon to 0.8": lambda state: _compute_second_prior(state) >= 0.78},
                _describe_ellipse,
            ),
            {"prior.1": "Prior of salmon"},
            has_sweep=True,
        ),
        Step(
            "A threshold",
            _get_unshifted_preset("A threshold moves"),
            {"point", "formula", "table after"},
            "To see why, take one feature, with class 1 as N(0, 1), class 2 as N(2, 1), and a dotted point to classify "
            "at 0.5. LDA's decision function is a slope times <i>x</i> plus a constant, <i>n x</i> + <i>c</i>.",
            Task(
                "Raise the prior of class 2 to 0.8. Which part of the decision function will change?",
                ["The slope", "The constant", "Both"],
                "The constant",
                {"raise the prior of class 2 to 0.8": lambda state: _compute_second_prior(state) >= 0.78},
                _describe_constant,
            ),
            _PRIOR_SLIDER,
            answer_layers={"prior terms"},
        ),
        Step(
            "Three lines",
            _get_unshifted_preset("Three lines translate"),
            {"point", "table after", "prior terms"},
            "In the plane the slope <i>n</i> has two parts, which set the direction of a line. Three classes have a "
            "line for each pair, and the three meet at one point.",
            Task(
                "Type the priors 0.1, 0.6 and 0.3, from the top down. How many of the lines will turn?",
                ["None", "Two", "All three"],
                "None",
                {
                    "type 0.1 for class 1, then 0.6 for class 2": lambda state: _is_prior_near(state, 0, 0.1),
                    "type 0.6 for class 2, which leaves 0.3 for class 3": lambda state: _is_prior_near(state, 1, 0.6),
                },
                _describe_lines,
            ),
            {f"prior.{k}": f"Prior of class {k + 1}" for k in range(3)},
        ),
        Step(
            "Same mean",
            _get_unshifted_preset("A boundary vanishes"),
            {"point", "formula", "table after", "prior terms"},
            "Under QDA, class 1 is N(0, 1) and class 2 is N(0, 4): the same mean, but variance 4, so twice the "
            "standard deviation. With equal priors class 1 wins in the middle, where its density is at most twice as "
            "high. Once you predict, a second plot shows the two boundary points at every prior.",
            Task(
                "Press Play, or raise the prior of class 2 to 0.8. What will the two boundary points do?",
                ["Slide the same way", "Move apart", "Meet and vanish"],
                "Meet and vanish",
                {"raise the prior of class 2 to 0.8": lambda state: not len(_compute_boundaries(state)[1].roots())},
                _describe_vanishing,
            ),
            _PRIOR_SLIDER,
            has_sweep=True,
            answer_layers={"diagram"},
        ),
        Step(
            "A hyperbola",
            _get_unshifted_preset("A hyperbola flips"),
            {"cases", "formula", "prior terms"},
            "Here each class is the wider one in some direction, so QDA's boundary is a hyperbola, with two branches. "
            "At the start class 1 holds the middle, and cuts the ground of class 2 in two. Once more, a prior changes "
            "only the marked constant.",
            Task(
                "Press Play, or raise the prior of class 2 to 0.75. What will the two branches do?",
                ["Slide together", "Meet, and part the other way", "Vanish"],
                "Meet, and part the other way",
                {
                    "raise the prior of class 2 to 0.75": lambda state: (
                        (_compute_boundaries(state)[1].stationary_value or 0) < -0.1
                    )
                },
                _describe_hyperbola,
            ),
            _PRIOR_SLIDER,
            has_sweep=True,
        ),
        BATCH_STEP,
        Step("Explore", PRESETS["Slide or shrink"], chart.DEFAULT_LAYERS),
    ],
)
