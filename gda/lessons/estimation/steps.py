"""Guided steps of the estimation lesson."""

from collections.abc import Set

from gda.diagnostics.learning_curves import CLASS_SIZES
from gda.lessons import fish_example
from gda.lessons.course import Course, Step, Task
from gda.lessons.estimation import calibration_chart, likelihood_chart, sampling_chart
from gda.lessons.estimation.state import EstimationState
from gda.presentation.charts.scene import Scene, Viewport
from gda.presentation.text_format import format_fixed


def _build_scene(state: EstimationState, zoom: Viewport | None, layers: Set[str]) -> Scene:
    if "calibration" in layers:
        return calibration_chart.build_scene(state)
    builders = {
        "hand": likelihood_chart.build_scene,
        "divisors": sampling_chart.build_divisor_scene,
        "samples": sampling_chart.build_boundary_scene,
        "curves": sampling_chart.build_learning_curve_scene,
    }
    return builders[state.part](state, zoom, layers)


_FITTED_STATE = EstimationState(
    classes=fish_example.GAUSSIANS_2D,
    display_names=fish_example.DISPLAY_NAMES,
    frame=fish_example.FRAME,
    selected_class=1,
).with_mle_guesses()
_SALMON_SLIDERS = {"gaussian.1.x": "Mean μ of salmon", "gaussian.1.std_along": "Standard deviation σ of salmon"}
_HANDLES = ["gaussian.1.peak", "gaussian.1.inflection", "surface"]


def _describe_width(state: EstimationState) -> str:
    return (
        f"Your curve has a standard deviation of {format_fixed(state.guesses[1].std_along, 2)}, and the dots have "
        f"{format_fixed(state.fitted_model.standard_deviations[1, 0], 2)}. Too narrow, and the outlying fish are huge "
        "surprises. Too wide, and every fish is a small one."
    )


def _describe_peak_shift(state: EstimationState) -> str:
    first, current, true = (
        f"μ = {format_fixed(model.means[1, 0], 2)}, σ = {format_fixed(model.standard_deviations[1, 0], 2)}"
        for model in (_FITTED_STATE.fitted_model, state.fitted_model, state.build_model())
    )
    return (
        f"The peak went from {first} to {current}, while the truth is {true}. A fitted model carries the luck of its "
        "sample."
    )


def _describe_crossovers(state: EstimationState) -> str:
    first, *_, last = (
        f"about {curves.crossover:.0f}" if curves.crossover else f"over {CLASS_SIZES[-1]}"
        for curves in sampling_chart.get_learning_curves(state)
    )
    return (
        f"It takes {last} rows a class, where 2 features took {first}. A covariance of 20 features has 210 numbers, "
        "and QDA estimates one for each class. With few rows or many features, the simpler LDA is safer."
    )


def _describe_confidence(state: EstimationState) -> str:
    before, after = (
        calibration_chart.compute_confidence_bins(item.calibration_class_size, item.is_calibrated).format_top_bin()
        for item in (EstimationState(), state)
    )
    causes = []
    if state.calibration_class_size > EstimationState().calibration_class_size:
        causes.append("More rows leave less noise to take for evidence.")
    if state.is_calibrated:
        causes.append("Calibration makes the model admit its doubt.")
    return f"At the start it made {before}. Now it makes {after}. {' '.join(causes)}"


COURSE = Course(
    _build_scene,
    [
        Step(
            "Likelihood",
            _FITTED_STATE.apply_edit("surface", [4.5, 0.7]),
            {"table"},
            "In practice nobody gives us the curves, only a <b>sample</b>: here, a table with one <b>row</b> for each "
            "of 24 fish of known class. Each stem below is the logarithm of one fish's density, and is long if the "
            "curve makes that fish a surprise. Their sum, with the log priors, is the <b>log-likelihood</b>.",
            Task(
                "Fit the salmon curve: get the log-likelihood within 0.5 of its peak. Which curve will do best?",
                ["The narrowest", "As wide as the dots", "The widest"],
                "As wide as the dots",
                {
                    "get the log-likelihood within 0.5 of its peak": lambda state: (
                        likelihood_chart.compute_likelihood_deficit(state) <= 0.5
                    )
                },
                _describe_width,
            ),
            _SALMON_SLIDERS,
            _HANDLES,
        ),
        Step(
            "The peak",
            _FITTED_STATE,
            {"surface", "estimates"},
            "The second plot shades the log-likelihood of every mean and standard deviation for salmon. Its peak is "
            "the <b>maximum-likelihood estimate</b>. No search is needed, since the formulas under the chart give it, "
            "and that is all that fitting a model does.",
            Task(
                "Draw a new sample from the same sea. Will the peak stay where it is?",
                ["Yes", "No"],
                "No",
                {"draw a new sample": lambda state: state.seed != _FITTED_STATE.seed},
                _describe_peak_shift,
            ),
            _SALMON_SLIDERS,
            _HANDLES,
            {"New sample": ("resample", 1), "Jump to the peak": ("peak", 1)},
        ),
        Step(
            "n or n − 1",
            EstimationState(part="divisors", variance_sample_size=10),
            set(),
            "Maximum likelihood estimates a variance, σ², by adding up the squared distances from the sample's mean "
            "and dividing by the number of rows, <i>n</i>. Many textbooks divide by <i>n</i> − 1. Here we try both "
            "on 4,000 samples whose true variance is 1.",
            Task(
                "Lower <i>n</i> to 2. What will dividing by <i>n</i> give, on average?",
                ["0.5", "1", "2"],
                "0.5",
                {"lower <i>n</i> to 2": lambda state: state.variance_sample_size == 2},
                lambda _: (
                    "Rows lie closer to their own mean than to the true one, so the estimate is too small on "
                    "average. Dividing by <i>n</i> − 1 mends that, and with many rows it hardly matters."
                ),
            ),
            {"variance_sample_size": "Rows in a sample, n"},
        ),
        Step(
            "Many samples",
            EstimationState(part="samples", class_size=8),
            set(),
            "Each thin line is the boundary fitted to one sample, and the colours are the true regions. How far the "
            "lines scatter is a method's <b>variance</b>. How far they miss the truth even on average is its "
            "<b>bias</b>.",
            Task(
                "Raise the rows in each class to 200. Whose lines will close in on the true boundary?",
                ["LDA's", "QDA's", "Both"],
                "QDA's",
                {"raise the rows in each class to 200": lambda state: state.class_size >= 150},
                lambda _: (
                    "More rows cure variance, so both bundles tighten. But LDA's stays straight where the truth "
                    "is curved: more rows do not cure bias."
                ),
            ),
            {"class_size": "Rows in each class"},
        ),
        Step(
            "LDA or QDA?",
            EstimationState(part="curves", feature_count_index=0),
            set(),
            "A <b>learning curve</b> shows a method's error on new cases as its sample grows. QDA has more to "
            "estimate, so it starts behind LDA, and then nears the least error possible, the <b>Bayes error</b>. "
            "<i>Half pooled</i> is halfway between the two.",
            Task(
                "Go from 2 features to 20, of which 18 are noise. When will QDA overtake LDA?",
                ["Sooner", "At the same size", "Much later"],
                "Much later",
                {"choose 20 features": lambda state: state.feature_count_index == 3},
                _describe_crossovers,
            ),
            buttons={
                f"{count} features": ("feature_count_index", i) for i, count in enumerate(sampling_chart.FEATURE_COUNTS)
            },
        ),
        Step(
            "Too sure",
            EstimationState(),
            {"calibration"},
            "LDA has learnt from a few rows of 20 features, and takes its estimates for the truth. A call with a "
            "posterior of 0.99 should be wrong once in 100, but at the start it is wrong far more often. "
            "<b>Calibration</b> corrects the posteriors, by testing them on rows that were held out of the fit.",
            Task(
                "Calibrate, or raise the rows in each class to 200. How many calls will it then make at 0.99 or more?",
                ["More", "As many", "Fewer"],
                "Fewer",
                {
                    "calibrate, or raise the rows in each class to 200": lambda state: (
                        state.is_calibrated or state.calibration_class_size >= 150
                    )
                },
                _describe_confidence,
            ),
            {"calibration_class_size": "Rows in each class"},
            buttons={"As fitted": ("is_calibrated", 0), "Calibrated": ("is_calibrated", 1)},
        ),
        Step("Explore", EstimationState(), likelihood_chart.DEFAULT_LAYERS | {"crossovers"}),
    ],
)
