"""HTML tables for the pages and the report. Every value that is not `Html` is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from gda.core.decision import UNSURE
from gda.core.model import Model
from gda.presentation.style import get_class_color, get_class_glyph
from gda.presentation.text_format import format_fixed, format_probability, sort_indices_naturally
from gda.utils.array_types import Floats
from gda.utils.formatting import quote_name

_MAX_UNWRAPPED_LENGTH = 32  # Characters.


class Html(str):
    """Trusted markup, which is not escaped."""


def render_cell(cell: object) -> str:
    """Return `cell` as HTML. Long text is wrapped, never truncated."""
    if isinstance(cell, Html):
        return cell
    return (
        _render_element("span", escape(text), "name")
        if len(text := str(cell)) > _MAX_UNWRAPPED_LENGTH
        else escape(text)
    )


def render_class_label(k: int, name: object) -> Html:
    """Return `name`, preceded by the colored marker of class `k`."""
    return Html(
        f'<span style="color:{get_class_color(k)}" aria-hidden="true">{get_class_glyph(k)}</span>'
        f"&nbsp;{render_cell(str(name))}"
    )


def render_class_labels(classes: Iterable[object]) -> list[Html]:
    return [render_class_label(k, name) for k, name in enumerate(classes)]


def render_table(
    headings: Sequence[object],
    rows: Iterable[Sequence[object]],
    caption: str = "",
    note: str = "",
    highlighted_row: int | None = None,
    highlighted_column: int | None = None,
    css_class: str = "",
) -> Html:
    """Return a table whose first column holds the row headers. `css_class` is added to its <figure>."""

    def render_row(row: Sequence[object], tag: str) -> str:
        return "".join(
            _render_element(tag if i else "th", render_cell(cell), "stressed" if i == highlighted_column else "")
            for i, cell in enumerate(row)
        )

    body = "".join(
        _render_element("tr", render_row(row, "td"), "winner" if i == highlighted_row else "")
        for i, row in enumerate(rows)
    )
    caption_html = _render_element("figcaption", _escape_text(caption)) if caption else ""
    note_html = _render_element("small", _escape_text(note)) if note else ""
    css_classes = f"gda-table {css_class}".strip()
    return Html(
        f'<figure class="{css_classes}">{caption_html}<div tabindex="0">'  # Keys can then scroll it.
        f"<table><thead><tr>{render_row(headings, 'th')}</tr></thead>"
        f"<tbody>{body}</tbody></table></div>{note_html}</figure>"
    )


def _escape_text(text: str) -> str:
    return text if isinstance(text, Html) else escape(text)


def _render_element(tag: str, content: str, css_class: str = "") -> str:
    return f"<{tag} class={css_class}>{content}</{tag}>" if css_class else f"<{tag}>{content}</{tag}>"


def render_score_table(
    model: Model,
    point: Floats,
    caption: str,
    highlight_prior: bool = False,
    show_linear_scores: bool = True,
    typicality: Floats | None = None,
    calibrated_posterior: Floats | None = None,
) -> Html:
    """Return the terms of each class's score at `point` (p,), with the most probable class highlighted.

    `show_linear_scores` adds the log odds for two classes, and the linear discriminant δ for a linear model.
    `typicality` and `calibrated_posterior` (K,) each add a column beside the posterior.
    """
    scores, posterior = model.scores([point])[0], model.posterior([point])[0]
    predicted_class, notes = int(posterior.argmax()), []
    columns = _compute_score_terms(model, point) | {Html("Score<i>g</i>"): scores}
    if np.isnan(point).any():
        notes.append("It has missing values, and is scored on its other cells.")
    if (decision := model.rule.decide(posterior[None])[0]) != predicted_class:
        decision_phrase = "gives “unsure”" if decision == UNSURE else f"predicts {quote_name(model.classes[decision])}"
        notes.append(f"The decision rule {decision_phrase}.")
    if show_linear_scores and model.is_linear:
        slopes = model.means @ model.gaussians.compute_precision(0)
        linear = np.vecdot(slopes, point - 0.5 * model.means)
        columns |= {Html("No prior<i>δ − log π</i>"): linear, Html("Linear<i>δ</i>"): linear + model.log_priors}
        notes.append("δ is g without the terms that all classes share.")
    labels = render_class_labels(model.classes)
    is_tie = np.count_nonzero(posterior > posterior[predicted_class] * (1 - 1e-12)) > 1
    badge = "first of a tie" if is_tie else "✓&nbsp;wins" if decision == predicted_class else "likeliest"
    labels[predicted_class] = Html(f"{labels[predicted_class]} <b>{badge}</b>")
    is_scrollable = len(labels) > 8
    order = np.argsort(-posterior, kind="stable").tolist() if is_scrollable else sort_indices_naturally(model.classes)
    probabilities = {} if typicality is None else {Html("Typicality<i>P(farther | k)</i>"): typicality}
    probabilities[Html("Posterior<i>P(k | x)</i>")] = posterior
    if calibrated_posterior is not None:
        probabilities[Html("Calibrated<i>by held-out rows</i>")] = calibrated_posterior
    rows = [
        [
            labels[k],
            *(format_fixed(column[k]) for column in columns.values()),
            *(format_probability(column[k]) for column in probabilities.values()),
        ]
        for k in order
    ]
    if show_linear_scores and len(rows) == 2:
        first, second = scores[order]
        notes.append(
            f"Log odds: g₁ − g₂ = {format_fixed(first - second)}, so g₂ − g₁ = {format_fixed(second - first)}."
        )
    headings = ["Class", *columns, *probabilities]
    return render_table(
        headings,
        rows,
        caption,
        " ".join(notes),
        order.index(predicted_class),
        1 if highlight_prior else None,
        "gda-scores gda-compact" if model.is_calibrated or typicality is not None else "gda-scores",
    )


def _compute_score_terms(model: Model, point: Floats) -> dict[Html, Floats]:
    """Return the terms (K,) whose sum is the score at `point`, by heading."""
    log_normalizers = model.uncalibrated.compute_log_normalizers([point])[0]
    distance_terms = -0.5 * model.distances([point])[0]
    terms = {Html("Log prior<i>log π</i>"): model.log_priors}
    if model.mixture is None:
        normalizer_formula = "−log σ" if len(point) == 1 else "−½ log|Σ|"
        terms[Html(f"Volume<i>{normalizer_formula}</i>")] = log_normalizers
        terms[Html("Distance<i>−½ D²</i>")] = distance_terms
    else:
        terms[Html("Log density<i>over its clusters</i>")] = log_normalizers + distance_terms
    if model.is_calibrated:
        terms[Html("Calibration")] = model.compute_log_normalizers([point])[0] - log_normalizers
    return terms


def render_expected_costs(model: Model, point: Floats, costs: Floats) -> Html:
    """Return each decision's expected cost at `point` under `costs` (K, K), with the minimum highlighted."""
    expected = model.posterior([point])[0] @ costs
    rows = [
        [render_class_label(k, f"call it {name}"), format_fixed(expected[k])] for k, name in enumerate(model.classes)
    ]
    best = int(expected.argmin())
    rows[best][0] = Html(f"{rows[best][0]} <b>✓&nbsp;cheapest</b>")
    return render_table(["Decision", "Expected cost"], rows, "Decisions at that point", highlighted_row=best)
