"""The plot of boundary position against one class's prior, with the exact priors of boundary events."""

import numpy as np

from gda.core.model import Model
from gda.diagnostics.prior_sweep import compute_critical_priors, find_boundary_events
from gda.presentation.charts.scene import Panel, Viewport
from gda.presentation.style import (
    GRAY,
    build_area,
    build_axis,
    build_labels,
    build_layout,
    build_line,
    build_markers,
    get_class_color,
)
from gda.presentation.tables.html_table import Html, render_table
from gda.presentation.text_format import escape_plot_text, format_fixed
from gda.utils.array_types import Floats

_EVENT_DESCRIPTIONS = {
    "appears": "The boundary with {} appears",
    "vanishes": "The boundary with {} vanishes",
    "crosses": "The hyperbola with {} becomes a pair of lines",
    "meets": "Three classes tie at one point, so a region opens or closes",
}


def compute_cross_section(model: Model, k: int, point: Floats) -> tuple[Floats, Floats]:
    """Return the origin and unit direction, each (p,), of the line along which boundary position is measured.

    With two features it passes through `point`, normal to the LDA boundary of class `k` and its best competitor there.
    """
    if len(point) == 1:
        return np.zeros(1), np.ones(1)
    competitor = compute_critical_priors(model, k, point[None])[1][0]
    normal = np.linalg.solve(
        model.covariances[k] + model.covariances[competitor], model.means[k] - model.means[competitor]
    )
    return point, normal / np.linalg.norm(normal) if normal.any() else np.array([1.0, 0.0])


def build_sweep_panel(model: Model, k: int, point: Floats, axis_names: tuple[str, ...], viewport: Viewport) -> Panel:
    low, high = viewport.x if len(point) == 1 else np.subtract(viewport.x, np.mean(viewport.x)).tolist()
    positions = np.linspace(low, high, 301)
    origin, direction = compute_cross_section(model, k, point)
    priors, competitors = compute_critical_priors(model, k, origin + positions[:, None] * direction)
    priors, outline = priors.round(4), np.concatenate([[low], positions, [high]])
    traces = [
        build_area(
            np.pad(priors if j == k else priors * (competitors == j), 1, constant_values=int(j == k)),
            outline,
            get_class_color(j, 0.17),
        )
        for j in range(len(model.classes))
    ]
    event_priors = np.round([event.prior for event in find_boundary_events(model, k)], 4)
    flip_prior = compute_critical_priors(model, k, point[None])[0].round(4)
    position = [(point - origin) @ direction]
    traces += [
        build_line(priors, positions, GRAY, 2),
        build_line(np.repeat(event_priors, 3), np.tile([low, high, np.nan], len(event_priors)), GRAY, 1, "dash"),
        build_labels(
            [event_priors.mean()] if len(event_priors) else [],
            [high],
            [", ".join(map(format_fixed, event_priors))],
            cliponaxis=False,
        ),
        build_line([0, 1], position * 2, width=1, dash="dot"),
        build_markers(flip_prior, position, size=9, name="the point changes class"),
        build_line([model.priors[k]] * 2, [low, high], get_class_color(k), 3),
    ]
    title = escape_plot_text(axis_names[0]) if len(point) == 1 else "on the dotted line"
    figure_layout = build_layout(
        build_axis(f"Prior of {escape_plot_text(model.classes[k])}", (0, 1)),
        build_axis(f"Boundary, {title}", (low, high)),
    )
    return Panel("Boundary position against prior", traces, figure_layout, height=385)


def list_sweep_events(model: Model, k: int, point: Floats | None) -> list[tuple[float, str]]:
    """Return sorted (prior of class `k`, description) pairs where a boundary changes type or `point` changes class."""
    sweep_events = [
        (event.prior, _EVENT_DESCRIPTIONS[event.kind].format(model.classes[event.other_class]))
        for event in find_boundary_events(model, k)
    ]
    if point is not None:
        (flip_prior,), (competitor,) = compute_critical_priors(model, k, point[None])
        sweep_events.append(
            (float(flip_prior), f"The point goes from {model.classes[competitor]} to {model.classes[k]}")
        )
    return sorted(sweep_events)


def format_event_table(name: str, sweep_events: list[tuple[float, str]]) -> Html:
    return render_table(
        ["Event", "At prior"],
        [[description, format_fixed(prior, 4)] for prior, description in sweep_events],
        f"As the prior of {name} rises",
    )
