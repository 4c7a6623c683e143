"""Equations with current values and class colors. They are HTML, which renders fast enough for a drag or a sweep."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Literal

import numpy as np

from gda.core.model import Model
from gda.lessons.gaussian_classes import ClassesState
from gda.presentation import latex
from gda.presentation.charts.density_traces import compute_weighted_densities
from gda.presentation.style import get_class_color
from gda.presentation.text_format import format_fixed, format_probability, format_significant, truncate_middle
from gda.utils.array_types import Floats, Indices


def colorize_text(k: int, text: object) -> str:
    """Escape `text` and wrap it in the color of class `k`."""
    return f'<span class="gda-tint" style="--tint:{get_class_color(k)}">{escape(str(text))}</span>'


def compute_densities(model: Model, point: Floats) -> Floats:
    """Return the class densities, (K,), of a univariate `model` at `point`, (1,)."""
    return compute_weighted_densities(model, point)[0] / model.priors


def format_distributions(state: ClassesState) -> str:
    named_gaussians = enumerate(zip(state.class_names, state.classes, strict=True))
    return _align_equations(
        (colorize_text(k, name), f"N(μ, σ²) = {colorize_text(k, gaussian.notation)}")
        for k, (name, gaussian) in named_gaussians
    )


def format_weighted_densities(model: Model, point: Floats) -> str:
    """Format prior × density of each class at `point`."""
    factors = enumerate(zip(model.classes, model.priors, compute_densities(model, point), strict=True))
    return _align_equations(
        (
            colorize_text(k, name),
            f"prior × density = {format_fixed(prior, 2)} × {format_fixed(density)} = "
            f"{colorize_text(k, format_fixed(prior * density))}",
        )
        for k, (name, prior, density) in factors
    )


def format_bayes_rule(model: Model, point: Floats) -> str:
    """Format the second class's posterior at `point` as a ratio of prior-weighted densities."""
    terms = [
        colorize_text(k, format_significant(height, 3))
        for k, height in enumerate(compute_weighted_densities(model, point)[0])
    ]
    symbolic_fraction = _format_fraction("its prior × density", "the sum over all classes")
    result = colorize_text(1, format_probability(model.posterior([point])[0, 1]))
    left = f"P({colorize_text(1, model.classes[1])} | <i>x</i> = {format_fixed(point[0], 2)})"
    return _align_equations(
        [(left, f"= {symbolic_fraction}"), ("", f"= {_format_fraction(terms[1], ' + '.join(terms))} = {result}")]
    )


def format_scores(model: Model, point: Floats, has_table: bool) -> str:
    """Format the univariate score formula, then its value for each class at `point`.

    `has_table` adds a line that relates its symbols to those of the score table.
    """
    lines = [("score <i>g</i>", "= log π − log σ − ½ ((<i>x</i> − μ) / σ)²")]
    for k, score in enumerate(model.scores([point])[0]):
        prior, mean, standard_deviation = (
            format_significant(value, 3)
            for value in (model.priors[k], model.means[k, 0], model.standard_deviations[k, 0])
        )
        calculation = (
            f"= log {prior} − log {standard_deviation} − ½ (({format_significant(point[0], 3)} − {mean}) / "
            f"{standard_deviation})²"
        )
        lines.append((colorize_text(k, model.classes[k]), f"{calculation} = {colorize_text(k, format_fixed(score))}"))
    if has_table:
        lines.append(("in the table", "Σ is σ², and <i>D</i> is (<i>x</i> − μ) / σ"))
    return _align_equations(lines)


def format_decision_functions(models: Mapping[str, Model], highlighted: Literal["squares", "constant"] | None) -> str:
    """Format g₁ − g₂ for each of `models`, keyed by title, with the `highlighted` terms marked unless it is None."""
    lines = []
    for title, model in models.items():
        first, second = (f"<i>g</i>({colorize_text(k, truncate_middle(str(model.classes[k]), 12))})" for k in (0, 1))
        boundary = model.boundary(*model.classes[:2])
        names = ["x"] if len(model.features) == 1 else ["x₁", "x₂"]
        quadratic, linear = latex.round_for_display(boundary.quadratic), latex.round_for_display(boundary.linear)
        parts = {
            "squares": _format_signed_terms(latex.list_polynomial_terms(quadratic, 0 * linear, names, "²")),
            "slopes": _format_signed_terms(latex.list_polynomial_terms(0 * quadratic, linear, names, "²")),
            "constant": _format_signed_terms([(boundary.constant, "")]),
        }
        nonzero_parts = {part: text for part, text in parts.items() if text}
        leading = next(iter(nonzero_parts))
        nonzero_parts[leading] = nonzero_parts[leading].removeprefix("+ ")
        right = " ".join(
            f"<mark>{text}</mark>" if part == highlighted else text for part, text in nonzero_parts.items()
        )
        lines.append((f"<b>{title}</b> {first} − {second}", f"= {right}"))
    return _align_equations(lines)


def format_expected_costs(model: Model, point: Floats, miss_cost: float, false_alarm_cost: float) -> str:
    """Format the expected cost of both decisions of a two-class `model` at `point`."""
    posterior, lines = model.posterior([point])[0], []
    for k, (error_name, cost) in enumerate([("a miss", miss_cost), ("a false alarm", false_alarm_cost)]):
        error_probability, other_class = posterior[1 - k], colorize_text(1 - k, model.classes[1 - k])
        calculation = (
            f"P({other_class} | <i>x</i>) × cost of {error_name} = {format_fixed(error_probability)} × "
            f"{format_significant(cost, 3)}"
        )
        lines.append(
            (
                colorize_text(k, f"call {model.classes[k]}"),
                f"{calculation} = {colorize_text(k, format_fixed(error_probability * cost))}",
            )
        )
    return _align_equations(lines)


def format_estimates(fitted_model: Model, counts: Indices, k: int) -> str:
    """Format the maximum-likelihood estimates of class `k`. `counts`, (K,), has the rows of each class."""
    scatter = counts[k] * np.square(fitted_model.standard_deviations[k, 0])
    variance_formula = f"σ² = average squared distance from μ = {format_fixed(scatter, 2)} / {counts[k]}"
    return _align_equations(
        [
            (
                colorize_text(k, fitted_model.classes[k]),
                f"π = its share of the rows = {counts[k]} / {counts.sum()} = "
                f"{colorize_text(k, format_fixed(fitted_model.priors[k], 2))}",
            ),
            ("", f"μ = average of its rows = {colorize_text(k, format_fixed(fitted_model.means[k, 0], 2))}"),
            (
                "",
                f"{variance_formula} = "
                f"{colorize_text(k, format_fixed(fitted_model.standard_deviations[k, 0], 2) + '²')}",
            ),
        ]
    )


def _format_signed_terms(terms: Iterable[tuple[float, str]]) -> str:
    return " ".join(
        f"{'−' if round(value, 3) < 0 else '+'}&nbsp;{format_fixed(abs(value))}"
        + (f"&nbsp;<i>{name}</i>" if name else "")
        for value, name in terms
    ).replace("+&nbsp;", "+ ", 1)


def _format_fraction(numerator: str, denominator: str) -> str:
    return f'<span class="gda-fraction"><span>{numerator}</span><span>{denominator}</span></span>'


def _align_equations(lines: Iterable[tuple[str, str]]) -> str:
    """Lay out (left side, right side) pairs in two columns."""
    cells = "".join(f"<span>{left}</span><span>{right}</span>" for left, right in lines)
    return f'<div class="gda-equations">{cells}</div>'
