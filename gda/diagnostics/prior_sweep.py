"""Exact changes of the decision boundaries as one prior goes from 0 to 1 and the others keep their ratios."""

from typing import Literal, NamedTuple

import numpy as np

from gda.core.model import Model
from gda.core.priors import replace_prior
from gda.diagnostics.decision_intervals import compute_decision_intervals
from gda.utils.array_types import Floats, Indices


class BoundaryEvent(NamedTuple):
    """A change in the topology of the boundary with `other_class`, at `prior`.

    appears: the boundary exists only above `prior`.
    vanishes: it exists only below `prior`.
    crosses: a hyperbola degenerates to its asymptotes, and its branches change orientation.
    meets: with one feature, three classes tie, so an interval opens or closes.
    """

    prior: float
    kind: Literal["appears", "vanishes", "crosses", "meets"]
    other_class: int


def compute_critical_priors(model: Model, k: int, points: Floats) -> tuple[Floats, Indices]:
    """Return for each of `points`, (n, p), the prior above which class `k` is predicted, and the class below it."""
    scores = _with_class_prior(model, k, 0.5).scores(points)
    other_scores = np.where(np.arange(len(model.classes)) == k, -np.inf, scores)
    log_odds = scores[:, k] - other_scores.max(axis=1)
    return np.exp(-np.logaddexp(0, log_odds)), other_scores.argmax(axis=1)


def find_boundary_events(model: Model, k: int) -> list[BoundaryEvent]:
    """Return the events of the boundaries of class `k`, by ascending prior."""
    balanced_model, boundary_events = _with_class_prior(model, k, 0.5), []
    for other_class in np.flatnonzero(balanced_model.priors).tolist():
        boundary = balanced_model.boundary(model.classes[k], model.classes[other_class])
        curvatures = boundary.diagonal_form.curvatures
        if boundary.stationary_value is None or not curvatures.any():
            continue
        (prior,), (best_other_class,) = compute_critical_priors(model, k, boundary.stationary_point[None])
        if best_other_class == other_class:  # Otherwise the point lies in a third class's region.
            is_maximum, is_minimum = curvatures.max() <= 0, curvatures.min() >= 0
            boundary_events.append(
                BoundaryEvent(
                    float(prior), "appears" if is_maximum else "vanishes" if is_minimum else "crosses", other_class
                )
            )
    if len(model.features) == 1:
        priors, best_other_classes = compute_critical_priors(
            model, k, compute_decision_intervals(_with_class_prior(model, k, 0.0)).breakpoints
        )
        boundary_events += [
            BoundaryEvent(float(prior), "meets", int(best_other_class))
            for prior, best_other_class in zip(priors, best_other_classes, strict=True)
        ]
    return sorted(boundary_events)


def _with_class_prior(model: Model, k: int, prior: float) -> Model:
    return model.with_priors(replace_prior(model.priors, k, prior))
