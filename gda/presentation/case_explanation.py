"""The chart of one prediction: each feature's contribution to the log odds, and each class's scores."""

from html import escape

import numpy as np

from gda.core.model import Model
from gda.diagnostics.case_scores import CaseScores
from gda.diagnostics.contributions import compute_contributions
from gda.diagnostics.encoded_cases import decode_feature_value
from gda.presentation import case_summary
from gda.presentation.charts.decision_plot import DecisionPlot, Focus
from gda.presentation.charts.scene import Panel, Scene, Viewport
from gda.presentation.style import GRAY, build_area, build_axis, build_labels, build_layout, build_line, get_class_color
from gda.presentation.tables.html_table import Html, render_score_table
from gda.presentation.tables.result_table import Field, ResultTable, format_text
from gda.presentation.text_format import (
    escape_plot_text,
    format_fixed,
    format_significant,
    truncate_middle,
)
from gda.utils.array_types import Floats
from gda.utils.formatting import quote_name

MANUAL_CASE_TITLE = "Your case"

_MAX_FEATURE_BARS = 8


def build_scene(
    are_training_rows: bool, decision_plot: DecisionPlot, model: Model, focus: Focus, viewport: Viewport | None
) -> Scene:
    """Return the scene of `decision_plot` with the contributions panel and the prediction summary for `focus`."""
    scene = decision_plot.build_scene(model, focus, viewport)
    if focus.case is None:  # A projected point has no values for the original features, and so no typicality.
        model, case = decision_plot.get_scoring_inputs(model, focus)
        outcome = _render_summary(focus.title, case_summary.summarize_prediction(model, case, "projected"))
    else:
        case, scores = focus.case, CaseScores(model, focus.case[None])
        sentences = [case_summary.describe_likelihood_ratio(scores)]
        if not (case_summary.has_custom_rule(model) or case_summary.is_novel(scores)):
            sentences.append(case_summary.describe_critical_prior(model, case))
        if focus.title == MANUAL_CASE_TITLE and not case_summary.is_novel(scores):  # A batch's summary has its own.
            sentences.append(case_summary.describe_diffuse_classes(model))
        outcome = f"<p>{escape(' '.join(filter(None, sentences)))}</p>"
        scene = scene._replace(readout=_render_case_table(scores, focus.title))
        if focus.title == MANUAL_CASE_TITLE:  # It has no line number, and the page shows its summary.
            scene = scene._replace(groups=scene.groups[:1])
        else:
            summary = case_summary.summarize_prediction(model, case, "training" if are_training_rows else "new")
            outcome = _render_summary(focus.title, summary) + outcome
    return scene._replace(panels=[build_contributions_panel(model, case), *scene.panels], outcome=outcome)


def _render_summary(title: str, summary: case_summary.PredictionSummary) -> str:
    return f"<p><b>{escape(title)}. {escape(summary.headline)}</b> {escape(summary.details)}</p>"


def _render_case_table(scores: CaseScores, title: str) -> Html:
    """Return the score table of one case, with its calibrated probabilities and typicalities."""
    model = scores.model
    return render_score_table(
        model.term_model,
        scores.terms[0],
        f"{title} (resembles no class)" if case_summary.is_novel(scores) else title,
        show_linear_scores=False,
        typicality=scores.typicality[0],
        calibrated_posterior=scores.calibrated_posterior[0] if model.calibration and not model.is_calibrated else None,
    )


def build_contributions_table(model: Model, case: Floats) -> ResultTable:
    """Return every contribution to the log odds for the encoded `case`, with features by descending magnitude."""
    a, b = CaseScores(model, case[None]).find_compared_classes()
    names, log_odds = _list_contributions(model, case, a, b, len(model.features))
    note = f"Above zero speaks for {quote_name(model.classes[a])}, and below for {quote_name(model.classes[b])}."
    return ResultTable(
        "Contributions to the log odds",
        [Field("Part", names, format_text), Field("Log odds", log_odds, format_fixed)],
        note,
    )


def build_contributions_panel(model: Model, case: Floats) -> Panel:
    """Return a bar chart of the contributions for the encoded `case`, each colored by the class that it favors."""
    a, b = CaseScores(model, case[None]).find_compared_classes()
    names, log_odds = _list_contributions(model, case, a, b, _MAX_FEATURE_BARS)
    # The range includes ±prior_extent, so that it rarely changes with the priors.
    feature_values = np.append(log_odds[:-2], log_odds[:-2].sum())
    prior_extent = min(4.6, 1 + np.abs(feature_values).max())
    low = min(feature_values.min(), -prior_extent, *log_odds[np.isfinite(log_odds)])
    high = max(feature_values.max(), prior_extent, *log_odds[np.isfinite(log_odds)])
    bar_ends, bar_positions = log_odds.clip(low, high), -np.arange(len(log_odds), dtype=np.float64)
    bar_positions[-1] -= 0.3
    xs, ys = bar_ends[:, None] * [0, 1, 1, 0, np.nan], bar_positions[:, None] + [-0.33, -0.33, 0.33, 0.33, np.nan]
    margin = 0.03 * (high - low)
    traces = [
        build_line((0, 0), (0.5, bar_positions[-1] - 0.5), GRAY, 1),
        build_line((low, high), (bar_positions[-1] + 0.65,) * 2, GRAY, 1),
        *(
            build_area(xs[mask].ravel(), ys[mask].ravel(), get_class_color(k, 0.85))
            for k, mask in ((a, bar_ends > 0), (b, bar_ends < 0))
        ),
        build_labels(
            np.full(len(bar_positions), high + margin),
            bar_positions,
            list(map(_format_signed, log_odds)),
            "middle right",
            cliponaxis=False,
        ),
    ]
    ticks = [*(escape_plot_text(name, 28) for name in names[:-1]), f"<b>{names[-1]}</b>"]
    predicted_name, runner_up_name = (escape_plot_text(model.classes[k], 16) for k in (a, b))
    is_overridden_by_costs = len(model.classes) > 2 and model.rule.costs is not None and log_odds[-1] < 0
    figure_layout = build_layout(
        build_axis(
            "Log odds, from the cut-off" if _compute_threshold_offset(model, a, b) else "Log odds",
            (low - margin, high + margin),
            showgrid=False,
            fixedrange=True,
        ),
        build_axis(
            "",
            (min(bar_positions[-1], -5) - 0.6, 0.6),
            tickvals=bar_positions,
            ticktext=ticks,
            showgrid=False,
            fixedrange=True,
        ),
        f"{predicted_name} against {runner_up_name}, before costs"
        if is_overridden_by_costs
        else f"Why {predicted_name}, and not {runner_up_name}",
    )
    figure_layout["title"] |= {"xref": "container"}
    figure_layout["margin"] |= {"r": 66}  # For the value labels.
    return Panel("Each feature's contribution to the log odds", traces, figure_layout, height=410)


def _list_contributions(model: Model, case: Floats, a: int, b: int, max_features: int) -> tuple[list[str], Floats]:
    """Return the names and values of the terms of the log odds of class `a` against `b`.

    The features come first, by descending magnitude, with those beyond `max_features` summed. The last two terms are
    the prior and the total.
    """
    decomposition = compute_contributions(model, case, a, b)
    order = np.argsort(-np.abs(decomposition.features), kind="stable")
    named_features, other_features = np.split(order, [len(order) if len(order) <= max_features else max_features - 1])
    rows = [(_format_feature_label(model, case, j), decomposition.features[j]) for j in named_features.tolist()]
    if len(other_features):
        rows.append((f"{len(other_features):,} other features", decomposition.features[other_features].sum()))
    if not model.uncalibrated.is_linear:
        rows.append(("A midway case", decomposition.baseline))
    if model.is_calibrated:
        rows.append(("Calibration", decomposition.calibration))
    if threshold_offset := _compute_threshold_offset(model, a, b):
        rows.append(("Cut-off", threshold_offset))
    names, log_odds = zip(
        *rows, ("Prior", decomposition.prior), ("Total", decomposition.total + threshold_offset), strict=True
    )
    return list(names), np.array(log_odds)


def _compute_threshold_offset(model: Model, a: int, b: int) -> float:
    """Return the offset to the log odds of `a` against `b` that moves the threshold to 0. It is 0 for K > 2."""
    class_weights = model.rule.compute_class_weights(len(model.classes))
    return (
        float(np.log(class_weights[a] / class_weights[b])) if len(class_weights) == 2 and class_weights.all() else 0.0
    )


def _format_feature_label(model: Model, case: Floats, feature_index: int) -> str:
    name, value = model.features[feature_index], decode_feature_value(model, case, feature_index)
    if value is None:
        return f"{name}: no value"
    if isinstance(value, str):
        return f"{name} = {truncate_middle(value, 14)}"
    return f"{name} = {case_summary.format_feature_value(model, name, value, 5)}"


def _format_signed(value: float) -> str:
    formatted = format_fixed(value, 2) if abs(value) < 1000 else format_significant(value, 2)
    return f"+{formatted}" if value >= 0.005 else formatted
