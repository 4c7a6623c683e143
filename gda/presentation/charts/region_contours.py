"""Decision regions in the plane as polygons: the zero contours of each class's margin on a grid."""

from typing import NamedTuple

import numpy as np
from contourpy import contour_generator

from gda.core.model import Model
from gda.presentation.charts.scene import Viewport
from gda.utils.array_types import Floats

_PATH_SEPARATOR = np.full((1, 2), np.nan)
_MAX_MARGIN = 1e30  # Replaces the infinite margins that a zero prior gives.


class ContourGrid(NamedTuple):
    x: Floats
    y: Floats

    @classmethod
    def from_viewport(cls, viewport: Viewport, *models: Model, line_count: int = 128) -> ContourGrid:
        """Return a grid over the padded `viewport`, with dense lines across up to 8 classes narrower than a cell."""
        lines = []
        for axis_index, (low, high) in enumerate(viewport.add_padding(0.04)):
            dense_lines = [
                mean + standard_deviation * np.linspace(-6, 6, 25)
                for model in models
                for mean, standard_deviation in zip(
                    model.means[:, axis_index], model.standard_deviations[:, axis_index], strict=True
                )
                if standard_deviation < (high - low) / line_count
            ]
            coordinates = np.unique(np.concatenate([np.linspace(low, high, line_count), *dense_lines[:8]]))
            lines.append(coordinates[(low <= coordinates) & (coordinates <= high)])
        return cls(*lines)

    @property
    def points(self) -> Floats:
        """The grid points (n, 2), with x varying fastest."""
        return np.stack([np.tile(self.x, len(self.y)), np.repeat(self.y, len(self.x))]).T

    def trace_region(self, margin: Floats, level: float = 0.0) -> Floats:
        """Return closed rings (m, 2) around `margin > level`, each followed by NaN. `margin` (n,) is at `points`."""
        if not (margin > level).any():
            return _PATH_SEPARATOR
        surface = margin.clip(-_MAX_MARGIN, _MAX_MARGIN).reshape(len(self.y), len(self.x))
        generator = contour_generator(self.x, self.y, surface, fill_type="ChunkCombinedOffset")
        (points,), (offsets,) = generator.filled(level, np.inf)  # type: ignore[misc]
        rings = np.split(np.asarray(points), np.asarray(offsets)[1:-1])
        return np.concatenate([part for ring in rings for part in (_drop_collinear_points(ring), _PATH_SEPARATOR)])

    def trace_boundaries(self, scores: Floats) -> Floats:
        """Return the decision boundaries (m, 2), separated by NaN, for `scores` (n, K) at `points`.

        Each boundary is traced once, because overlapping dashed lines would look solid.
        """
        paths = [_PATH_SEPARATOR]
        for k, margin in enumerate(compute_margins(scores)[:-1]):
            surface = margin.clip(-_MAX_MARGIN, _MAX_MARGIN).reshape(len(self.y), len(self.x))
            runners_up = np.where(np.arange(scores.shape[1]) == k, -np.inf, scores).argmax(axis=1)
            masked_surface = np.ma.masked_array(surface, mask=runners_up < k)
            for path in contour_generator(self.x, self.y, masked_surface, line_type="Separate").lines(0):
                paths += [_drop_collinear_points(np.asarray(path)), _PATH_SEPARATOR]
        return np.concatenate(paths)


def compute_margins(scores: Floats) -> Floats:
    """Return each class's score minus the best other score, (K, n), for `scores` (n, K)."""
    scores = scores.T.clip(min=-_MAX_MARGIN)
    best, second = scores[0], np.full(scores.shape[1], -np.inf)
    for row in scores[1:]:
        best, second = np.maximum(best, row), np.maximum(second, np.minimum(best, row))
    class_margins = scores - np.where(scores == best, second, best)
    tied = np.flatnonzero(best == second)
    class_margins[scores[:, tied].argmax(axis=0), tied] = 1e-12  # A tie goes to the lowest class index.
    return class_margins


def compute_cost_scores(scores: Floats, costs: Floats) -> Floats:
    """Return scores (n, K) whose maximum is the decision of least expected cost under `costs` (K, K).

    They are negative logs of the expected regret, so that their margins stay nearly linear between grid lines.
    """
    regrets, best = costs - costs.min(axis=1, keepdims=True), scores.argmax(axis=1)
    # The best class is summed separately, so that the others do not underflow at any score difference.
    others = np.where(np.arange(len(costs)) == best[:, None], -np.inf, scores - scores.max(axis=1, keepdims=True))
    offsets = others.max(axis=1, keepdims=True).clip(min=-_MAX_MARGIN)
    with np.errstate(divide="ignore"):
        log_regrets = np.logaddexp(np.log(regrets)[best], offsets + np.log(np.exp(others - offsets) @ regrets + 1e-300))
    return -log_regrets


def _drop_collinear_points(ring: Floats) -> Floats:
    """Return `ring` (m, 2) without the interior points of its straight segments."""
    steps = np.diff(ring, axis=0)
    left, right = steps[:-1, 0] * steps[1:, 1], steps[:-1, 1] * steps[1:, 0]
    is_corner = (np.abs(left - right) > 1e-7 * np.abs(left + right)) | (np.vecdot(steps[:-1], steps[1:]) <= 0)
    return ring[np.concatenate([[True], is_corner, [True]])]
