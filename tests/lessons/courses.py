"""The courses, presets and instructed edits of the lessons, by page name."""

import html
import re
from importlib import import_module

COURSES = {
    name: import_module(f"gda.lessons.{name}.steps").COURSE
    for name in ("univariate", "lda_vs_qda", "prior_shifts", "costs", "estimation")
}
PRESETS = {
    name: import_module(f"gda.lessons.{name}.state").PRESETS for name in ("univariate", "lda_vs_qda", "prior_shifts")
}

# For each step, the edits that its question asks for, and the text expected in the resulting scene.
TASKS = {
    "univariate": [
        ({"gaussian.1.std_along": 1}, "N(3, 1²)"),
        ({"prior.1": 0.8}, "boundary is at 2.001"),
        ({"x": 2}, "= 0.499"),
        ({"x": 1.5}, "bass is chosen"),
        ({"gaussian.1.std_along": 1.2}, "0.30, salmon is chosen"),
    ],
    "lda_vs_qda": [
        ({"gaussian.1.tilt": -30}, "−0.60 for salmon"),
        ({"gaussian.1.x": 4.5}, "is a line"),
        ({"gaussian.1.std_across": 0.2}, "is a hyperbola"),
        ({"blend": 1}, "is a line"),
        ({"x": 0.5, "y": 0.5}, "LDA says bass and QDA says salmon"),
    ],
    "prior_shifts": [
        ({"prior.1": 0.91}, "(ellipse) vanish"),
        ({"prior.1": 0.8}, "from 1.000 to 0.307"),
        ({"prior.0.typed": 0.1, "prior.1.typed": 0.6}, "no turning. The point went from class 1 to class 2"),
        ({"prior.1": 0.8}, "−1.360 and 1.360 vanish"),
        ({"prior.1": 0.75}, "met and parted the other way"),
        ({"prior.1": 0.1}, "misfit between the sum and these 1,000 fish is"),
    ],
    "costs": [
        ({"prevalence": 0.1}, "= 0.232"),
        ({"prevalence": 0.02}, "3 ill, found"),
        ({"miss_cost": 9}, "= 0.232 × 9"),
        ({"x": 1}, "Costs put into the prior 0.500 1.000 0.500"),
        ({"cost.0": 10, "cost.5": 10}, "no prior gives"),
    ],
    "estimation": [
        ({"gaussian.1.x": 2.75, "gaussian.1.std_along": 1}, "0.00 below|this is the peak"),
        ({"resample": 1}, "below its peak"),
        ({"variance_sample_size": 2}, "dividing by n gives 0.5"),
        ({"class_size": 200}, "200 rows a class"),
        ({"feature_count_index": 3}, "with 20 features"),
        ({"is_calibrated": 1}, "at 0.99 or more"),
    ],
}
STEPS = [(name, step_index) for name, tasks in TASKS.items() for step_index in range(len(tasks))]


def strip_markup(markup):
    return " ".join(html.unescape(re.sub(r"</?(span|i|b|mark)\b[^>]*>", "", markup).replace("><", "> <")).split())
