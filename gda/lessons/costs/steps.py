"""Guided steps of the priors and costs lesson."""

from collections.abc import Set
from html import escape

from gda.core.model import Model
from gda.diagnostics.true_error import compute_decision_rates
from gda.lessons.costs import screening_chart, triage_chart
from gda.lessons.costs.state import CostsState
from gda.lessons.course import Course, Step, Task
from gda.presentation.charts.scene import Scene, Viewport
from gda.presentation.text_format import format_fixed, format_percent, format_probability, format_significant


def _build_scene(state: CostsState, zoom: Viewport | None, layers: Set[str]) -> Scene:
    return (screening_chart.build_scene if state.part == "two" else triage_chart.build_scene)(state, zoom, layers)


def _compute_risk(model: Model, state: CostsState) -> float:
    """Return the posterior of ill under `model` at `state.point`."""
    return float(model.posterior([state.point])[0, 1])


def _format_risk(model: Model, state: CostsState) -> str:
    return escape(format_probability(_compute_risk(model, state)))


def _describe_risk(state: CostsState) -> str:
    return (
        f"It is now {_format_risk(state.model, state)}. The same result means less when the illness is rare, since it "
        "more often comes from one of the many healthy people. A prior changes what to believe."
    )


def _describe_misses(state: CostsState) -> str:
    correct_rates = compute_decision_rates(state.model, state.model).diagonal()
    return (
        f"The rule is right about {format_percent(state.model.priors @ correct_rates)} of people, yet finds only "
        f"{format_percent(correct_rates[1])} of the ill. Counting mistakes treats a miss as no worse than a false "
        "alarm."
    )


def _describe_decision(state: CostsState) -> str:
    old, new = (model.predict([state.point])[0] for model in (state.model, state.cost_weighted_model))
    decision = f"this person is still called {new}" if old == new else f"it is now wise to call this person {new}"
    return (
        f"The posterior is {_format_risk(state.model, state)} at any cost. The boundary moved to "
        f"{format_fixed(screening_chart.compute_threshold(state.cost_weighted_model))}, and {decision}. A prior "
        "changes the posterior; a cost changes only the decision."
    )


def _describe_reported_risk(state: CostsState) -> str:
    return (
        f"Their decisions are right, but they tell this person that the risk is "
        f"{_format_risk(state.cost_weighted_model, state)} when it is {_format_risk(state.model, state)}. Keep the "
        "prevalence as the prior, and use costs afterwards."
    )


def _describe_safe_decision(state: CostsState) -> str:
    healthy_cost, mild_cost, _ = map(format_significant, state.cost_matrix[[0, 2]].mean(axis=0))
    return (
        f"Where healthy and serious are equally likely, and almost nobody is mild, saying mild now costs {mild_cost} "
        f"on average against {healthy_cost}. It has become the safe call, and no prior could imitate that."
    )


_PREVALENCE_SLIDER, _RESULT_SLIDER = (
    {"prevalence": "Prior of ill: the prevalence"},
    {"x": "This person's test result x"},
)

COURSE = Course(
    _build_scene,
    [
        Step(
            "Prevalence",
            CostsState(prevalence=0.5, miss_cost=1.0),
            {"point", "bayes"},
            "A clinic screens people with a blood test, whose result tends to be higher in the ill. The prior of being "
            "ill is the <b>prevalence</b>: the share of those tested who have the illness. The lower plot "
            "is the posterior, the chance that a person with result <i>x</i> is ill.",
            Task(
                "A result of 1.5 starts with a posterior of 0.73. Lower the prevalence to 0.1. What will it be then?",
                ["Still 0.73", "About 0.6", "About 0.2"],
                "About 0.2",
                {
                    "move the result back to 1.5": lambda state: abs(state.x - 1.5) <= 0.1,
                    "set the prevalence to 0.1": lambda state: abs(_compute_risk(state.model, state) - 0.2) <= 0.075,
                },
                _describe_risk,
            ),
            _PREVALENCE_SLIDER | _RESULT_SLIDER,
            ["point"],
        ),
        Step(
            "Two mistakes",
            CostsState(prevalence=0.3, miss_cost=1.0),
            {"icon array"},
            "Calling each person by the likelier class makes the fewest mistakes, but they are of two kinds. A "
            "<b>miss</b> is an ill person called healthy. A <b>false alarm</b> is a healthy person called ill.",
            Task(
                "Lower the prevalence to 0.02, so that 20 people in 1,000 are ill. How many of them will be found?",
                ["Under a quarter", "About half", "Most"],
                "Under a quarter",
                {"lower the prevalence to 0.02": lambda state: state.prevalence <= 0.03},
                _describe_misses,
            ),
            _PREVALENCE_SLIDER,
        ),
        Step(
            "Costs",
            CostsState(miss_cost=1.0),
            {"point", "costs", "cost formula"},
            "A <b>cost</b> says how bad a mistake is. A decision's <b>expected cost</b> is the chance that it is "
            "wrong, times the cost of that mistake. The second plot picks the decision that is expected to cost "
            "less.",
            Task(
                "Raise the cost of a miss to 9. What will happen to this person's posterior?",
                ["It rises", "It stays", "It falls"],
                "It stays",
                {"raise the cost of a miss to 9": lambda state: state.miss_cost >= 8},
                _describe_decision,
            ),
            {"miss_cost": "Cost of a miss, in false alarms"} | _RESULT_SLIDER,
            ["point"],
        ),
        Step(
            "A cost is no prior",
            CostsState(miss_cost=9.0, x=3.0),
            {"point", "costs"},
            "A colleague skips the costs, and makes the prior of ill 9 times as large, against that of healthy. That "
            "gives just the same boundary. Once you predict, a dotted curve shows the posterior that they report.",
            Task(
                "Move the result to 1, the boundary, where the true chance of illness is 0.1. What will they report?",
                ["0.1", "0.5", "0.9"],
                "0.5",
                {
                    "move the result to 1": lambda state: (
                        abs(_compute_risk(state.cost_weighted_model, state) - 0.5) <= 0.05
                    )
                },
                _describe_reported_risk,
            ),
            _RESULT_SLIDER,
            ["point"],
            answer_layers={"weighted prior"},
        ),
        Step(
            "Three classes",
            CostsState(part="three", x=-2.0, y=1.8, costs=(50.0,) * 6),
            set(),
            "Now two markers sort people into healthy, mild and serious. The classes share a covariance, so any "
            "priors give straight boundaries. Each class can be mistaken in two ways, and each way has its own cost.",
            Task(
                "Every cost starts at 50. Lower the two costs of wrongly saying mild to 10. Do the lines stay "
                "straight?",
                ["Yes, they only slide", "No, they bend"],
                "No, they bend",
                {"lower both costs to 10": lambda state: max(state.costs[0], state.costs[5]) <= 15},
                _describe_safe_decision,
            ),
            {"cost.0": "Cost of calling a healthy case mild", "cost.5": "Cost of calling a serious case mild"},
            ["point"],
        ),
        Step("Explore", CostsState(), screening_chart.DEFAULT_LAYERS),
    ],
)
