"""A scatter plot of the rows over a model's decision regions, projected onto one or two axes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gda.core.feature_matrix import FeatureMatrix
from gda.core.model import Model
from gda.data.table import Table
from gda.diagnostics.case_scores import CaseScores
from gda.diagnostics.projection import Projection, count_canonical_axes
from gda.model_selection.splitters import sample_stratified_rows
from gda.presentation.charts import density_traces, plane_traces
from gda.presentation.charts.prior_controls import build_prior_sliders
from gda.presentation.charts.region_layer import RUG_HEIGHT, RegionLayer
from gda.presentation.charts.scene import Panel, Scene, Slider, SliderGroup, Span, Viewport
from gda.presentation.style import Trace, build_markers, get_class_color, get_class_symbol, split_xy
from gda.presentation.tables.html_table import render_score_table
from gda.presentation.text_format import escape_plot_text, sort_indices_naturally, truncate_middle
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.chunks import compute_block_size
from gda.utils.formatting import format_count, join_phrases, quote_name
from gda.utils.linalg import apply_column_softmax

MAX_PLOTTED_ROWS = 1_200
_CLICK_RADIUS = 9  # Pixels around a marker within which a click selects its row.
_DIMMED_OPACITY = 0.15  # Of a class while other classes are highlighted.


class ViewOptions(NamedTuple):
    """The requested axes and highlighted classes. Values that are invalid for a model fall back to the defaults."""

    feature_pair: tuple[str, ...] = ()  # Empty for the canonical axes.
    axes: tuple[int, ...] = (0, 1)
    highlight: tuple[str, ...] = ()

    @classmethod
    def from_config(cls, config: Any) -> ViewOptions:
        return cls(config.view, config.axes, config.highlight)

    def restrict_to_model(self, model: Model) -> ViewOptions:
        classes = set(map(str, model.classes))
        return ViewOptions(
            self.feature_pair
            if len(set(self.feature_pair) & set(model.features)) == len(self.feature_pair) == 2
            else (),
            self.axes if len(set(self.axes) & set(range(count_canonical_axes(model)))) == 2 else (0, 1),
            tuple(name for name in self.highlight if name in classes),
        )

    def build_projection(self, model: Model) -> Projection:
        if len(model.features) <= 2:
            return Projection.from_model(model)
        pair, axes, _ = self.restrict_to_model(model)
        return Projection.from_features(model, pair) if pair else Projection.from_canonical_axes(model, axes)


DEFAULT_VIEW = ViewOptions()


class Focus(NamedTuple):
    """The selected case, or the selected point of the projection, which the score table explains."""

    point: Floats
    case: Floats | None = None  # Encoded, with NaN for missing values. None if only a point is selected.
    title: str = "The point, scored in this view"
    line: int | None = None


class PlottedRows(NamedTuple):
    """The sample of m rows that is plotted."""

    rows: Indices
    points: Floats  # (m, 2). With one feature, y separates the classes of the rug plot.
    is_imputed: Mask  # Whether a missing value was imputed to position the row.
    log_densities: Floats  # (m, K), under the full model


@dataclass(frozen=True, eq=False)
class DecisionPlot:
    """The parts of the plot that do not depend on the priors, the rule or the focus. They are computed once."""

    model: Model
    projection: Projection
    feature_matrix: FeatureMatrix
    lines: Indices  # Each row's line number in the file, ascending.
    class_indices: Indices | None  # None for unlabeled rows.
    highlight: tuple[str, ...] = ()
    table: Table | None = None  # The source of row identifiers.
    row_labels: Any = None  # Indexed by row. If given, they replace the line numbers on hover.

    @classmethod
    def from_model(
        cls,
        model: Model,
        X: Any,
        lines: Indices,
        class_indices: Indices | None = None,
        view: ViewOptions = DEFAULT_VIEW,
    ) -> DecisionPlot:
        return cls(
            model,
            view.build_projection(model),
            model.read_features(X),
            lines,
            class_indices,
            view.restrict_to_model(model).highlight,
        )

    @cached_property
    def plotted_rows(self) -> PlottedRows:
        model, axes = self.model, self.projection.axes
        class_indices = np.zeros(len(self.lines), dtype=np.uint8) if self.class_indices is None else self.class_indices
        rows = sample_stratified_rows(class_indices, MAX_PLOTTED_ROWS)
        points, is_imputed = np.empty((len(rows), 2)), np.empty(len(rows), dtype=bool)
        log_densities = np.empty((len(rows), len(model.classes)))
        is_term_plotted = self.projection.directions.any(axis=1)
        for block, cases in self._iter_encoded_blocks(rows):
            points[block, : len(axes)] = self.projection.project_rows(model.moments.impute_unlabeled_rows(cases))
            is_imputed[block] = (np.isnan(cases) & is_term_plotted).any(axis=1)
            log_densities[block] = model.term_model.log_densities(cases)
        jitter = np.random.default_rng(0).uniform(-0.35, 0.35, points.shape)
        for axis_index, axis in enumerate(axes):
            if axis.levels:
                points[:, axis_index] += jitter[:, axis_index]
        if len(axes) == 1:
            class_ranks = np.argsort(sort_indices_naturally(model.classes))[class_indices[rows]]
            points[:, 1] = (class_ranks + 0.5 + jitter[:, 1]) / (int(class_ranks.max(initial=0)) + 1)
            points[:, 1] *= 0.9 if axes[0].levels else RUG_HEIGHT
        return PlottedRows(rows, points, is_imputed, log_densities)

    @cached_property
    def default_viewport(self) -> Viewport:
        x, y, *_ = *map(self._compute_axis_range, range(len(self.projection.axes))), (0, 1)
        return Viewport(x, y).add_padding(0.03)

    def select_row(self, row: int) -> Focus:
        label = (
            ""
            if self.class_indices is None
            else f", labelled {quote_name(self.model.classes[self.class_indices[row]])}"
        )
        case, line = self.model.encode(self.feature_matrix.take_rows(np.array([row])))[0], int(self.lines[row])
        names = [] if self.table is None else self.table.get_row_names(self.lines[[row]])
        name = f" (ID {truncate_middle(names[0], 24)})" if any(names) else ""
        focus = self.select_case(case, f"Line {line:,}{name}{label}")._replace(line=line)
        plotted_points = self.plotted_rows.points[self.plotted_rows.rows == row, : len(focus.point)]
        return focus._replace(point=plotted_points[0]) if len(plotted_points) else focus

    def select_case(self, case: Floats, title: str) -> Focus:
        return Focus(self.projection.project_rows(self.model.moments.impute_unlabeled_rows(case[None]))[0], case, title)

    def get_initial_focus(self) -> Focus:
        """Select the plotted row with the smallest maximum posterior, preferring rows that need no imputation."""
        if not len(self.lines):
            return Focus(np.mean(self.default_viewport, axis=1)[: len(self.projection.axes)])
        ranks = self._compute_posterior(self.model).max(axis=1) + self.plotted_rows.is_imputed
        return self.select_row(int(self.plotted_rows.rows[ranks.argmin()]))

    def update_focus(self, focus: Focus, edit: str, values: list[float]) -> Focus:
        """Return the focus after the `edit` "line", "click" or "point". An absent line selects the next one."""
        if edit == "line":
            is_backward = focus.line is not None and values[0] < focus.line
            row = self.lines.searchsorted(values[0], "right") - 1 if is_backward else self.lines.searchsorted(values[0])
            return self.select_row(int(np.clip(row, 0, len(self.lines) - 1)))
        if edit == "click" and len(self.lines):
            pixel_distances = np.linalg.norm((self.plotted_rows.points - values[:2]) / values[2:], axis=1)
            if pixel_distances.min() <= _CLICK_RADIUS:
                return self.select_row(int(self.plotted_rows.rows[pixel_distances.argmin()]))
        return Focus(np.array(values[: len(self.projection.axes)]))

    def get_scoring_inputs(self, model: Model, focus: Focus) -> tuple[Model, Floats]:
        """Return the model and the encoded terms that score `focus`: the projected model if it is only a point."""
        if focus.case is None:
            return self._build_layer(model).projected_model, self.projection.encode_points(focus.point[None])[0]
        return model.term_model, focus.case

    def build_scene(self, model: Model, focus: Focus, viewport: Viewport | None) -> Scene:
        groups = [build_prior_sliders(model.classes, model.priors)]
        if len(self.lines):
            first, last = self.lines[[0, -1]].tolist()
            line_slider = Slider("line", "Row on line", "Line of the row to score", focus.line or first, first, last, 1)
            groups.append(SliderGroup("", [line_slider]))
        table = render_score_table(*self.get_scoring_inputs(model, focus), focus.title, show_linear_scores=False)
        return Scene([self.build_panel(model, focus, viewport)], groups, self.build_caption(model), table)

    def build_panel(self, model: Model, focus: Focus | None, viewport: Viewport | None) -> Panel:
        traces = [*self._build_layer(model).build_traces(viewport or self.default_viewport), *self._marker_traces]
        if self.class_indices is None:
            traces += self._build_novelty_traces(model.min_typicality)
        layout = self._region_layer.build_figure_layout(self.default_viewport)
        if focus is None:
            return Panel("Decision regions", traces, layout)
        if len(self.projection.axes) == 1:
            marker, handle = (
                density_traces.build_point_line(focus.point),
                density_traces.build_point_handle(focus.point),
            )
        else:
            marker, handle = plane_traces.build_point_marker(focus.point), plane_traces.build_point_handle(focus.point)
        return Panel("Decision regions", [*traces, marker], layout, [handle], is_zoom_linked=True, height=390)

    def build_caption(self, model: Model) -> str:
        plotted_rows, row_count = self.plotted_rows, len(self.lines)
        sentences = [self._describe_projection(model)]
        if len(plotted_rows.rows) < row_count:
            sample_phrase = "a random sample" if self.class_indices is None else "a stratified sample"
            sentences.append(
                f"All {row_count:,} rows are used; {sample_phrase} of {len(plotted_rows.rows):,} is drawn."
            )
        if model.rule.costs is not None:
            sentences.append("The regions follow your decision rule.")
        if model.is_calibrated:
            sentences.append("The regions are calibrated; the curves are the Gaussians' own.")
        if model.mixture is not None:
            sentences.append(f"The classes are made of {len(model.mixture.component_classes)} clusters in all.")
        if plotted_rows.is_imputed.any():
            sentences.append("Hollow marks have missing values, and lie where their other cells suggest.")
        low, high = np.transpose(self.default_viewport)
        if outside_count := int(((plotted_rows.points < low) | (plotted_rows.points > high)).any(axis=1).sum()):
            sentences.append(f"Zoom out to see {format_count(outside_count, 'far row')}.")
        return " ".join(sentences)

    def _describe_projection(self, model: Model) -> str:
        if len(model.features) <= 2:
            return "These are the model's own regions, since the view shows all its features."
        numbers = [str(number) for number in self.projection.canonical_numbers]
        axes_phrase = "the canonical axis and the widest direction left" if numbers else "these two"
        if len(numbers) == 2:
            axes_phrase = f"canonical axes {join_phrases(numbers)}"
        description = f"The {len(model.features):,} features are flattened onto {axes_phrase}"
        if not len(self.lines):
            return f"{description}."
        is_agreeing = self._build_layer(model).decide_points(self.plotted_rows.points) == model.rule.decide(
            self._compute_posterior(model)
        )
        row_count_text = format_count(len(is_agreeing), "row")
        return f"{description}; these regions agree with the full model for {is_agreeing.sum():,} of {row_count_text}."

    def _build_novelty_traces(self, min_typicality: float) -> list[Trace]:
        """Return a ring around each plotted row that resembles no class."""
        if not len(points := self.plotted_rows.points[self._max_typicalities < min_typicality]):
            return []
        ring = {"symbol": "circle-open", "line": {"width": 1.5}}
        return [build_markers(*split_xy(points), size=12, marker=ring, name="Resembles no class")]

    @cached_property
    def _max_typicalities(self) -> Floats:
        """The largest typicality of each plotted row."""
        typicalities = np.empty(len(rows := self.plotted_rows.rows))
        for block, cases in self._iter_encoded_blocks(rows):
            typicalities[block] = CaseScores(self.model, cases).typicality.max(axis=1)
        return typicalities

    def _iter_encoded_blocks(self, rows: Indices) -> Iterator[tuple[slice, Floats]]:
        block_size = compute_block_size(len(self.model.terms))
        for block in (slice(start, start + block_size) for start in range(0, len(rows), block_size)):
            yield block, self.model.encode(self.feature_matrix.take_rows(rows[block]))

    def _describe_rows(self, rows: Indices) -> list[str]:
        if self.row_labels is None:
            return [f"line {line:,}" for line in self.lines[rows].tolist()]
        return [f"row {escape_plot_text(self.row_labels[row])}" for row in rows.tolist()]

    def _compute_posterior(self, model: Model) -> Floats:
        return apply_column_softmax((self.plotted_rows.log_densities + model.log_priors).T).T

    @cached_property
    def _region_layer(self) -> RegionLayer:
        is_highlighted = [not self.highlight or str(name) in self.highlight for name in self.model.classes]
        return RegionLayer(
            self.projection,
            self.projection.project_model(self.model),
            np.where(is_highlighted, 1, _DIMMED_OPACITY).tolist(),
        )

    def _build_layer(self, model: Model) -> RegionLayer:
        """Return the region layer under the priors and rule of `model`."""
        return replace(
            self._region_layer,
            projected_model=self._region_layer.projected_model.with_priors(model.priors).with_rule(model.rule),
        )

    def _compute_axis_range(self, axis_index: int) -> Span:
        """Return a range that covers the Gaussians and the rows, up to 12 standard deviations from a mean."""
        axis = self.projection.axes[axis_index]
        if axis.levels:
            return -0.5, len(axis.levels) - 0.5
        outer_limits = self._region_layer.compute_positions(axis_index, [-12, 12])
        coordinates = self.plotted_rows.points[:, axis_index].clip(outer_limits.min(), outer_limits.max())
        # An inverse transform can map a Gaussian's tail far beyond the rows, so the rows alone set the range.
        if not (axis.transform and len(coordinates) and np.ptp(coordinates)):
            coordinates = np.append(coordinates, self._region_layer.compute_positions(axis_index, [-2.5, 2.5]))
        return float(coordinates.min()), float(coordinates.max())

    @cached_property
    def _marker_traces(self) -> list[Trace]:
        """The marker traces of the plotted rows, and a legend entry for each class."""
        plotted_rows, classes = self.plotted_rows, self.model.classes
        size = 6 if len(plotted_rows.rows) < 600 else 4.5

        def build_traces(row_mask: Mask, shape: str, **style: Any) -> list[Trace]:
            traces = []
            for mask, marker_symbol in (
                (row_mask & ~plotted_rows.is_imputed, shape),
                (row_mask & plotted_rows.is_imputed, f"{shape}-open"),
            ):
                if mask.any():
                    hover_text = self._describe_rows(plotted_rows.rows[mask])
                    marker_style = {"symbol": marker_symbol} | ({"opacity": 0.6} if self.class_indices is None else {})
                    traces.append(
                        build_markers(
                            *split_xy(plotted_rows.points[mask]),
                            size=size,
                            hovertext=hover_text,
                            marker=marker_style,
                            **style,
                        )
                    )
            return traces

        legend = [build_markers([], [], k, name=escape_plot_text(classes[k])) for k in sort_indices_naturally(classes)]
        if self.class_indices is None:
            return [*build_traces(np.ones(len(plotted_rows.rows), dtype=bool), "circle"), *legend]
        traces, opacities, class_indices = [], self._region_layer.opacities, self.class_indices[plotted_rows.rows]
        class_counts = np.bincount(class_indices, minlength=len(classes))
        for k in np.lexsort((-class_counts, np.array(opacities))).tolist():  # Small and highlighted ones on top.
            traces += build_traces(
                class_indices == k,
                get_class_symbol(k),
                k=k,
                opacity=0.85 * opacities[k],
                hoverlabel={"bgcolor": get_class_color(k)},
            )
        return traces + legend
