"""The exact decision regions of a model with one feature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gda.core.model import Model
from gda.utils.array_types import Floats, Indices
from gda.utils.linalg import solve_quadratic

type DecisionFunction = Callable[[Floats], Indices]  # Maps points (n, dimensions) to class indices (n,).


class DecisionIntervals(NamedTuple):
    """A partition of the real line. Interval i ends at `breakpoints[i]` and has class `decisions[i]`."""

    breakpoints: Floats
    decisions: Indices

    @property
    def edges(self) -> Floats:
        return np.concatenate([[-np.inf], self.breakpoints, [np.inf]])


def compute_decision_intervals(model: Model) -> DecisionIntervals:
    """Return the decision intervals of a model with one term, ignoring the rule's `certainty`."""
    model = model.term_model
    standard_deviations = np.sqrt(model.gaussians.variances)
    center = model.gaussians.means[standard_deviations.argmin(), 0]
    has_closed_form = model.mixture is None and not model.is_calibrated and model.rule.costs is None
    ties = np.sort(_solve_pairwise_ties(model, center) if has_closed_form else _search_ties(model) - center)
    # Merge ties that differ only by rounding.
    ties = ties[np.diff(ties, prepend=-np.inf) > 1e-6 * standard_deviations.min()]

    extent = 2 * np.abs(ties).max(initial=0) + standard_deviations.max()
    edges = np.concatenate([[-extent], ties, [extent]])
    decisions = _decide_points(model, center + 0.6 * edges[:-1] + 0.4 * edges[1:])
    is_breakpoint = decisions[1:] != decisions[:-1]
    return DecisionIntervals(center + ties[is_breakpoint], decisions[np.append(True, is_breakpoint)])


def search_decision_intervals(decide: DecisionFunction, x: Floats, iteration_count: int = 6) -> DecisionIntervals:
    """Locate each change of `decide` between adjacent values of the ascending grid `x`, by repeated subdivision."""
    decisions = decide(x[:, None])
    change_indices = np.flatnonzero(decisions[1:] != decisions[:-1])
    lower_bounds, upper_bounds = x[change_indices], x[change_indices + 1]
    for _ in range(iteration_count if len(change_indices) else 0):  # Each iteration narrows the brackets 16-fold.
        grid = np.linspace(lower_bounds, upper_bounds, 17, axis=1)
        is_changed = decide(grid.reshape(-1, 1)).reshape(grid.shape) != decisions[change_indices, None]
        first_changes = is_changed.argmax(axis=1).clip(min=1)
        lower_bounds, upper_bounds = np.take_along_axis(
            grid, np.stack([first_changes - 1, first_changes], axis=1), axis=1
        ).T
    return DecisionIntervals((lower_bounds + upper_bounds) / 2, decisions[np.append(0, change_indices + 1)])


def _decide_points(model: Model, points: Floats) -> Indices:
    return model.rule.choose_classes(model.posterior(points[:, None]))


def _solve_pairwise_ties(model: Model, center: float) -> Floats:
    """Return the positions, relative to `center`, at which two classes have equal scores."""
    offsets, a = model.means[:, 0] - center, -0.5 / model.standard_deviations[:, 0] ** 2
    b, c = -2 * a * offsets, model.log_priors + model.gaussians.log_normalizers + a * offsets**2
    active_classes = np.flatnonzero(model.priors)
    i, j = (active_classes[indices] for indices in np.triu_indices(len(active_classes), 1))
    ties = solve_quadratic(a[i] - a[j], b[i] - b[j], c[i] - c[j]).ravel()
    return ties[~np.isnan(ties)]


def _search_ties(model: Model) -> Floats:
    """Return the decision changes on a grid that is dense near each Gaussian's mean and sparse in the tails."""
    points = np.unique(model.gaussians.means + np.sqrt(model.gaussians.variances) * np.sinh(np.linspace(-8, 8, 401)))
    return search_decision_intervals(
        lambda positions: _decide_points(model, positions[:, 0]), points, iteration_count=10
    ).breakpoints
