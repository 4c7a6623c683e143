"""The model's layer of a decision plot: its decision regions, and each Gaussian's density curve or ellipse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gda.core.decision import UNSURE, Rule
from gda.core.model import Model
from gda.core.preprocessing.transforms import Transform
from gda.diagnostics.decision_intervals import search_decision_intervals
from gda.diagnostics.projection import Projection
from gda.presentation.charts import density_traces, plane_traces
from gda.presentation.charts.region_contours import ContourGrid, compute_cost_scores, compute_margins
from gda.presentation.charts.scene import Span, Viewport
from gda.presentation.style import FigureLayout, Trace, build_area, build_line, get_class_color, split_xy
from gda.presentation.text_format import escape_plot_text, format_significant
from gda.utils.array_types import Floats, Indices

RUG_HEIGHT = 0.22  # The proportion of a one-feature plot's height that the rug plot takes.

_UNSURE_COLOR = "rgba(128,128,128,0.4)"
_GRID_SIZE_1D, _GRID_SIZE_2D, _COARSE_GRID_SIZE_2D = 300, 100, 64  # Lines per axis.
_MAX_FINE_GRID_CLASSES = 30


@dataclass(frozen=True, eq=False)
class RegionLayer:
    projection: Projection
    projected_model: Model  # The marginal model on the projection's axes.
    opacities: Sequence[float]  # One for each class.

    def decide_points(self, points: Floats) -> Indices:
        return self.projected_model.rule.decide(self.projected_model.posterior(self.projection.encode_points(points)))

    def choose_classes(self, points: Floats) -> Indices:
        return self.projected_model.rule.choose_classes(
            self.projected_model.posterior(self.projection.encode_points(points))
        )

    def compute_positions(self, axis_index: int, z_scores: Any) -> Floats:
        """Return the coordinates (G, m) on a numeric axis that lie `z_scores` (m,) from each Gaussian's mean."""
        gaussians, term = self.projected_model.gaussians, -axis_index  # The second axis has the last term.
        terms = gaussians.means[:, [term]] + np.sqrt(gaussians.variances[:, [term]]) * np.asarray(z_scores)
        return self.projection.axes[axis_index].decode_terms(terms.reshape(-1, 1)).reshape(terms.shape)

    def build_traces(self, viewport: Viewport) -> list[Trace]:
        return self._build_2d_traces(viewport) if len(self.projection.axes) == 2 else self._build_1d_traces(viewport.x)

    def build_figure_layout(self, viewport: Viewport) -> FigureLayout:
        axes = self.projection.axes
        if len(axes) == 2:
            figure_layout = plane_traces.build_plane_layout(viewport, self.projection.names, equal_scales=False)
        elif axes[0].levels:
            figure_layout = density_traces.build_stacked_layout(viewport.x, axes[0].name, [("", (0, 1), 1)])
            figure_layout["yaxis2"] |= {"visible": False}
        else:
            max_density = float(self._compute_densities(self._compute_grid_lines(0, viewport.x, _GRID_SIZE_1D)).max())
            rows = [("Prior × density", (0, 1.05 * max_density), 1 - RUG_HEIGHT), ("", (0, 1), RUG_HEIGHT)]
            figure_layout = density_traces.build_stacked_layout(viewport.x, axes[0].name, rows)
        for name, axis in zip(("xaxis", "yaxis"), axes, strict=False):
            if axis.levels:
                ticks = [escape_plot_text(level, 16) for level in axis.levels]
                figure_layout[name] |= {"tickvals": list(range(len(ticks))), "ticktext": ticks, "showgrid": False}
        return figure_layout

    def _build_2d_traces(self, viewport: Viewport) -> list[Trace]:
        line_count = _GRID_SIZE_2D if len(self.opacities) <= _MAX_FINE_GRID_CLASSES else _COARSE_GRID_SIZE_2D
        grid = ContourGrid(
            *(
                self._compute_grid_lines(axis_index, span, line_count)
                for axis_index, span in enumerate(viewport.add_padding(0.04))
            )
        )
        scores = self.projected_model.scores(self.projection.encode_points(grid.points))
        rule = self.projected_model.rule
        decision_scores = scores if rule.costs is None else compute_cost_scores(scores, np.array(rule.costs))
        traces = plane_traces.build_region_traces(grid, decision_scores, 0.17 * np.array(self.opacities))
        if rule.certainty:
            band = _trace_unsure_band(grid, scores, decision_scores, rule)
            traces.append(build_area(*split_xy(band), _UNSURE_COLOR, name="unsure"))
        if not any(axis.levels for axis in self.projection.axes):
            for g, k in enumerate(self.projected_model.moments.component_classes.tolist()):
                ellipse = self.projection.decode_terms(
                    self.projected_model.gaussians.unwhiten_points(g, plane_traces.ELLIPSE_CIRCLE)
                )
                traces.append(
                    build_line(*split_xy(ellipse), get_class_color(k, self.opacities[k]), 1.5, meta="ellipse")
                )
        return traces

    def _build_1d_traces(self, span: Span) -> list[Trace]:
        x = self._compute_grid_lines(0, span, _GRID_SIZE_1D)
        intervals = search_decision_intervals(self.choose_classes, x)
        traces = density_traces.build_region_bands(intervals, len(self.opacities), (x[0], x[-1]))
        if self.projected_model.rule.certainty:
            intervals = search_decision_intervals(self.decide_points, x)
            is_unsure = intervals.decisions == UNSURE
            unsure_bands = density_traces.build_bands(
                intervals.edges[:-1][is_unsure], intervals.edges[1:][is_unsure], (x[0], x[-1]), _UNSURE_COLOR
            )
            traces.append(unsure_bands | {"name": "unsure", "showlegend": True})
        if self.projection.axes[0].levels:
            return [
                *traces,
                density_traces.build_vertical_lines(intervals.breakpoints),
                build_line([], [], yaxis=density_traces.TOP_ROW_AXIS),
            ]
        curves = [
            build_line(x, heights, get_class_color(k, self.opacities[k]), 2.5, yaxis=density_traces.TOP_ROW_AXIS)
            for k, heights in enumerate((self._compute_densities(x) * self.projected_model.priors).T)
        ]
        return [
            *traces,
            *density_traces.build_boundary_traces(intervals.breakpoints, span, format_significant),
            *curves,
        ]

    def _compute_densities(self, x: Floats) -> Floats:
        """Return the class densities (n, K) at `x` in the original units, including a transform's Jacobian."""
        equal_prior_model = self.projected_model.uncalibrated.with_priors("equal")
        terms = self.projection.encode_points(x[:, None])
        heights = np.exp(equal_prior_model.scores(terms) - equal_prior_model.log_priors) / np.sqrt(2 * np.pi)
        return heights * np.gradient(terms[:, 0], x)[:, None] if self.projection.axes[0].transform else heights

    def _compute_grid_lines(self, axis_index: int, span: Span, line_count: int) -> Floats:
        """Return `line_count` uniform coordinates in `span`, plus dense ones around up to 8 narrow Gaussians."""
        axis, (low, high) = self.projection.axes[axis_index], span
        if axis.transform == Transform():  # The log is defined for positive values only.
            low, high = max(low, 1e-4 * abs(high)), max(high, 2e-4 * abs(high))
        uniform_lines = np.linspace(low, high, line_count)
        if axis.levels:  # Scores are constant within a level, so a line on each side of each step suffices.
            edges = (np.arange(axis.term_count)[:, None] + [0.499, 0.501]).ravel()
            return np.concatenate([[low], edges[(low < edges) & (edges < high)], [high]])
        component_lines = self.compute_positions(axis_index, np.linspace(-6, 6, 25))
        is_narrow = component_lines[:, 12] - component_lines[:, 10] < 4 * (high - low) / line_count
        dense_lines = component_lines[is_narrow][:8].ravel()
        return np.unique(np.append(uniform_lines, dense_lines[(low < dense_lines) & (dense_lines < high)]))


def _trace_unsure_band(grid: ContourGrid, scores: Floats, decision_scores: Floats, rule: Rule) -> Floats:
    """Return the whole grid with a hole for each class's decided region, which resolves a band narrower than a cell."""
    class_weights = rule.compute_class_weights(scores.shape[1])
    weighted_scores = scores + np.log(class_weights.clip(min=1e-300))
    log_odds = compute_cost_scores(weighted_scores, 1 - np.eye(len(class_weights)))
    log_odds += weighted_scores - weighted_scores.max(axis=1, keepdims=True)
    decided_margins = np.minimum(
        compute_margins(decision_scores), log_odds.T - np.log(rule.certainty / (1 - rule.certainty))
    )
    return np.concatenate(
        [grid.trace_region(np.ones(len(scores))), *(grid.trace_region(row)[::-1] for row in decided_margins)]
    )
