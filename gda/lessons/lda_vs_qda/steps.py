"""Guided steps of the LDA and QDA lesson."""

import numpy as np

from gda.lessons import fish_example
from gda.lessons.course import Course, Step, Task
from gda.lessons.gaussian_parameters import GaussianParameters
from gda.lessons.lda_vs_qda.chart import DEFAULT_LAYERS, build_scene
from gda.lessons.lda_vs_qda.state import LdaVsQdaState
from gda.presentation.text_format import format_fixed

_FISH_STATE = LdaVsQdaState(
    classes=fish_example.GAUSSIANS_2D, x=3.6, y=3.4, display_names=fish_example.DISPLAY_NAMES, frame=fish_example.FRAME
)
_SHAPE_HANDLES = ["gaussian.1.along_axis", "gaussian.1.across_axis"]


def _compute_shapes(state: LdaVsQdaState) -> list[str]:
    """Return the conic types of the LDA and QDA boundaries."""
    return [state.compute_boundary(model).shape() for model in state.models]


def _compute_mean_distance(state: LdaVsQdaState, other: GaussianParameters) -> float:
    """Return the Euclidean distance from the mean of salmon to that of `other`."""
    return float(np.linalg.norm(state.classes[1].mean - other.mean))


def _describe_correlation(state: LdaVsQdaState) -> str:
    return (
        "An ellipse that slopes downwards means a negative correlation within the class, here "
        f"{format_fixed(state.correlations[1], 2)}: as one feature goes up, the other tends to go down."
    )


def _describe_line(state: LdaVsQdaState) -> str:
    return (
        f"The means are {format_fixed(_compute_mean_distance(state, state.classes[0]), 2)} apart. The boundary moves "
        "and turns with them, but with one shared covariance it is always straight. That is the “linear” in the name."
    )


def _describe_distances(state: LdaVsQdaState) -> str:
    to_bass, to_salmon = (format_fixed(value, 1) for value in np.sqrt(state.models[1].distances([state.point])[0]))
    return (
        "There LDA says bass, whose mean is nearer. But QDA counts in each class's own ellipse, and bass vary little: "
        f"this fish is {to_bass} steps from bass and only {to_salmon} from salmon."
    )


COURSE = Course(
    build_scene,
    [
        Step(
            "Covariance",
            _FISH_STATE.apply_edit("gaussian.1.std_across", [0.5]),
            set(),
            "Now we measure two features of each fish, so each is a point in a plane. Seen from above, a Gaussian is "
            "an ellipse around its mean, drawn here to hold 86% of the class. Its <b>covariance</b>, Σ, is the "
            "ellipse's shape: two standard deviations and a tilt.",
            Task(
                "Turn the tilt of salmon to −30°. What will heavier salmon then tend to have?",
                ["Wider scales", "Narrower scales"],
                "Narrower scales",
                {
                    "turn the tilt of salmon to −30°": lambda state: -75 <= state.classes[1].tilt <= -20,
                    "make the salmon ellipse longer along its tilt than across it": lambda state: (
                        state.correlations[1] <= -0.1
                    ),
                },
                _describe_correlation,
            ),
            {
                "gaussian.1.tilt": "Tilt of salmon, in degrees",
                "gaussian.1.std_along": "Standard deviation σ of salmon, along the tilt",
            },
            _SHAPE_HANDLES,
        ),
        Step(
            "LDA",
            _FISH_STATE,
            {"lda"},
            "<b>Linear discriminant analysis</b>, or LDA, gives every class the same <b>pooled</b> covariance: in the "
            "first plot, the average of their own. As before, a fish goes to the class with the highest score. The "
            "colours show which class that is.",
            Task(
                "Move the mean of salmon by 1 or more, in any direction. Can you make the boundary bend?",
                ["Yes", "Only when the means are close", "No"],
                "No",
                {
                    "move the mean of salmon 1 or more from where it started": lambda state: (
                        _compute_mean_distance(state, _FISH_STATE.classes[1]) >= 1
                    ),
                    "move the two means apart": lambda state: _compute_shapes(state)[0] == "line",
                },
                _describe_line,
            ),
            {"gaussian.1.x": "Mean weight of salmon", "gaussian.1.y": "Mean scale width of salmon"},
            ["gaussian.0.center", "gaussian.1.center"],
        ),
        Step(
            "QDA",
            _FISH_STATE,
            {"lda", "qda"},
            "<b>Quadratic discriminant analysis</b>, or QDA, lets each class keep its own covariance, as in the "
            "second plot. Its boundary can bend. At the start it closes round the bass, which vary less than the "
            "salmon in every direction.",
            Task(
                "Lower the standard deviation of salmon across its tilt to 0.2. Will the bass still be enclosed?",
                ["Yes, more tightly", "No, the curve will open"],
                "No, the curve will open",
                {
                    "lower the standard deviation of salmon across its tilt to 0.2": lambda state: (
                        state.classes[1].std_across <= 0.3
                    ),
                    "drag the salmon ellipse out along its tilt again": lambda state: (
                        _compute_shapes(state)[1] == "hyperbola"
                    ),
                },
                lambda _: (
                    "Far out, the wider class wins. Each class is now the wider one in some direction, so the "
                    "ellipse opens into a <b>hyperbola</b>, a curve with two branches. LDA can only turn its line."
                ),
            ),
            {"gaussian.1.std_across": "Standard deviation σ of salmon, across the tilt"},
            ["gaussian.1.center", *_SHAPE_HANDLES],
        ),
        Step(
            "Why it bends",
            _FISH_STATE,
            {"lda", "qda", "decision functions"},
            "The distance in a score is measured in that class's own ellipse, by the inverse covariance Σ⁻¹. That "
            "gives each score <b>quadratic terms</b> in the weight <i>x</i>₁ and the scale width <i>x</i>₂: their "
            "squares and their product. The boundary is where the difference of two scores, written under the chart, "
            "is zero.",
            Task(
                "Move the blend to 1, so that QDA's two ellipses become the same. What will the marked terms do?",
                ["Grow", "Stay", "Vanish"],
                "Vanish",
                {"move the blend to 1": lambda state: state.models[1].is_linear},
                lambda _: (
                    "With one covariance the quadratic terms are the same in both scores, and cancel exactly: "
                    "QDA has become LDA. With a covariance for each class they differ, and stay."
                ),
            ),
            {"blend": "Blend into the shared covariance"},
        ),
        Step(
            "One fish",
            _FISH_STATE,
            {"lda", "point", "predictions", "tables"},
            "The cross is a new fish, and the tables work out its scores. Under LDA both classes pay the same volume "
            "charge, so with equal priors the nearer mean wins. Nearness is counted in steps of the ellipse, which "
            "is called <b>Mahalanobis distance</b>, <i>D</i>.",
            Task(
                "Move the cross beyond the bass, to the corner at (0.5, 0.5). What will QDA call that fish?",
                ["Bass", "Salmon"],
                "Salmon",
                {
                    "move the cross to (0.5, 0.5)": lambda state: (
                        max(state.point) < 1 and state.predictions == ("bass", "salmon")
                    )
                },
                _describe_distances,
            ),
            {"x": "Weight x₁ of this fish", "y": "Scale width x₂ of this fish"},
            ["point"],
            answer_layers={"qda"},
        ),
        Step("Explore", LdaVsQdaState(), DEFAULT_LAYERS),
    ],
)
