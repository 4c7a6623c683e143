"""The decision boundary between two classes: its quadratic form, roots and conic type."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gda.core.gaussians import Gaussians
from gda.errors import GDAError
from gda.utils.array_types import Floats
from gda.utils.linalg import solve_quadratic

type ConicShape = Literal["line", "pair of lines", "ellipse", "parabola", "hyperbola", "point", "none"]

_ZERO_TOLERANCE = 1e-11  # In standard deviations of class a, so independent of the features' units.


class DiagonalForm(NamedTuple):
    """d = Σ (curvatures·u² + slopes·u) + intercept, at the point x = origin + axes @ u."""

    curvatures: Floats
    slopes: Floats
    intercept: float
    origin: Floats
    axes: Floats


@dataclass(frozen=True, eq=False)
class Boundary:
    """d(x) = xᵀ quadratic x + linear·x + constant = g_a(x) − g_b(x): the log posterior odds of a against b."""

    gaussians: Gaussians
    a: int
    b: int
    log_prior_odds: float

    @property
    def quadratic(self) -> Floats:
        return 0.5 * (self.gaussians.compute_precision(self.b) - self.gaussians.compute_precision(self.a))

    @property
    def linear(self) -> Floats:
        mean_a, mean_b = self.gaussians.means[[self.a, self.b]]
        solve = self.gaussians.solve_system
        return solve(self.b, mean_a - mean_b) + (solve(self.a, mean_a) - solve(self.b, mean_a))

    @property
    def constant(self) -> float:
        log_densities = self.gaussians.compute_relative_log_densities(np.zeros_like(self.gaussians.means[:1]))[:, 0]
        return float(log_densities[self.a] - log_densities[self.b] + self.log_prior_odds)

    @cached_property
    def diagonal_form(self) -> DiagonalForm:
        """The function d in coordinates in which class a is standard normal and class b is uncorrelated."""
        gaussians, a, b = self.gaussians, self.a, self.b
        cholesky_factor = np.linalg.cholesky(gaussians.broadcast_stack(gaussians.covariances)[a])
        whitening_matrix = gaussians.broadcast_stack(gaussians.whiteners)[b]
        left_vectors, singular_values, right_vectors = np.linalg.svd(whitening_matrix @ cholesky_factor)
        mean_difference = left_vectors.T @ whitening_matrix @ (gaussians.means[a] - gaussians.means[b])
        intercept = (
            gaussians.log_normalizers[a]
            - gaussians.log_normalizers[b]
            + 0.5 * mean_difference @ mean_difference
            + self.log_prior_odds
        )
        curvatures, slopes = (
            _round_to_zero(0.5 * (singular_values**2 - 1)),
            _round_to_zero(singular_values * mean_difference),
        )
        return DiagonalForm(curvatures, slopes, float(intercept), gaussians.means[a], cholesky_factor @ right_vectors.T)

    @cached_property
    def stationary_value(self) -> float | None:
        """The value of d where its gradient is zero, or None if there is no such point.

        The boundary changes type, appears or vanishes exactly when a change of priors takes this value through zero.
        """
        curvatures, slopes, intercept, _, _ = self.diagonal_form
        is_curved = curvatures != 0
        if slopes[~is_curved].any():
            return None
        vertex_offsets = slopes[is_curved] ** 2 / (4 * curvatures[is_curved])
        value = intercept - vertex_offsets.sum()
        return 0.0 if abs(value) <= 1e-13 * (1 + np.abs(vertex_offsets).sum()) else float(value)

    @property
    def stationary_point(self) -> Floats:
        """The point (q,) at which d equals `stationary_value`."""
        curvatures, slopes, _, origin, axes = self.diagonal_form
        return origin - axes @ np.divide(slopes, 2 * curvatures, out=np.zeros_like(slopes), where=curvatures != 0)

    def roots(self) -> Floats:
        """Return the zero, one or two roots of d in ascending order. Raises `GDAError` unless there is one term."""
        self._check_feature_count(1, "roots")
        (a,), (b,), c, (origin,), ((axis,),) = self.diagonal_form
        stationary_value = self.stationary_value
        discriminant = None if stationary_value is None else -4 * float(a) * stationary_value
        offsets = solve_quadratic(a, b, c, discriminant)[: 1 if stationary_value == 0 else 2]
        return np.sort(origin + axis * offsets[~np.isnan(offsets)])

    def shape(self) -> ConicShape:
        """Return the conic type of the curve d = 0. Raises `GDAError` unless there are two terms."""
        self._check_feature_count(2, "shape")
        curvatures, stationary_value = self.diagonal_form.curvatures, self.stationary_value
        nonzero_curvatures = curvatures[curvatures != 0]
        if not np.isfinite(self.log_prior_odds):
            return "none"
        if stationary_value is None:
            return "parabola" if len(nonzero_curvatures) else "line"
        if len(nonzero_curvatures) == 2 and nonzero_curvatures[0] * nonzero_curvatures[1] < 0:
            return "hyperbola" if stationary_value else "pair of lines"
        if len(nonzero_curvatures) == 0 or nonzero_curvatures[0] * stationary_value > 0:
            return "none"
        if len(nonzero_curvatures) == 1:
            return "pair of lines" if stationary_value else "line"
        return "ellipse" if stationary_value else "point"

    def _check_feature_count(self, expected_count: int, method_name: str) -> None:
        if (p := self.gaussians.means.shape[1]) != expected_count:
            raise GDAError(
                f"{method_name}() requires a feature count of {expected_count}; got {p}.", code="unsupported_operation"
            )


def _round_to_zero(values: Floats) -> Floats:
    return np.where(np.abs(values) < _ZERO_TOLERANCE, 0.0, values)
