"""Text that describes how a change of priors affects the decision boundary."""

from itertools import combinations

import numpy as np

from gda.core.model import Model
from gda.diagnostics.decision_intervals import compute_decision_intervals
from gda.presentation.text_format import format_fixed, format_percent
from gda.utils.array_types import Floats
from gda.utils.formatting import join_phrases


def describe_prior_change(before: Model, after: Model, k: int) -> str:
    """Return the sentence's subject: the new prior of class `k`, or all priors if there are over two classes."""
    if len(after.classes) > 2:
        return f"Changing the priors to {join_phrases(map(format_prior, after.priors))}"
    verb = "Raising" if after.priors[k] > before.priors[k] else "Lowering"
    return f"{verb} the prior of {after.classes[k]} to {format_prior(after.priors[k])}"


def describe_effect(before: Model, after: Model) -> str:
    """Return the sentence's predicate: how the boundary of `after` differs from that of `before`."""
    return _describe_effect_1d(before, after) if len(after.features) == 1 else _describe_effect_2d(before, after)


def describe_point_change(before: Model, after: Model, point: Floats) -> str:
    """Return a predicate that compares the classes that `before` and `after` predict at `point`."""
    old_class, new_class = (model.predict([point])[0] for model in (before, after))
    return f"stays with {new_class}" if old_class == new_class else f"went from {old_class} to {new_class}"


def format_prior(value: float) -> str:
    return format_fixed(value, 2 if abs(value - round(value, 2)) < 1e-6 else 3)


def _describe_effect_1d(before: Model, after: Model) -> str:
    old, new = compute_decision_intervals(before), compute_decision_intervals(after)
    old_points, new_points = (
        join_phrases(map(format_fixed, intervals.breakpoints)) if len(intervals.breakpoints) else ""
        for intervals in (old, new)
    )
    if old_points and new_points:
        return f"moved the boundary from {old_points} to {new_points}"
    if new_points:
        return f"made a boundary appear at {new_points}"
    winner = after.classes[new.decisions[0]]
    return (
        f"made the boundary at {old_points} vanish: {winner} wins everywhere"
        if old_points
        else f"left no boundary: {winner} wins everywhere"
    )


def _describe_effect_2d(before: Model, after: Model) -> str:
    changes, displacements, is_binary = [], [], len(after.classes) == 2
    for a, b in combinations(after.classes, 2):
        old, new = before.boundary(a, b), after.boundary(a, b)
        subject = "the boundary" if is_binary else f"the boundary of {a} and {b}"
        old_shape, new_shape = old.shape(), new.shape()
        if old_shape != new_shape:
            changes.append(
                f"made {subject} ({old_shape}) vanish" if new_shape == "none"
                else f"made {subject} appear ({new_shape})" if old_shape == "none"
                else f"changed {subject} from {old_shape} to {new_shape}"
            )  # fmt: skip
        elif old_shape == "hyperbola" and (old.stationary_value or 0) * (new.stationary_value or 0) < 0:
            changes.append(f"flipped {subject}: the hyperbola's branches met and parted the other way")
        elif old_shape == "line" and after.gaussians.has_shared_covariance:
            displacements.append(abs(new.log_prior_odds - old.log_prior_odds) / np.linalg.norm(new.linear))
    if changes:
        return join_phrases(changes[:2])
    if displacements:
        amount = (
            f"the line by {format_fixed(displacements[0])}"
            if is_binary
            else f"the lines by up to {format_fixed(max(displacements))}"
        )
        return f"slid {amount}, with no turning"
    if after.boundary(*after.classes[:2]).shape() == "none" and is_binary:
        return "left no boundary"
    if not is_binary:
        return "changed the type of no boundary"
    if after.boundary(*after.classes).shape() == "ellipse":
        old_depth, new_depth = (abs(model.boundary(*model.classes).stationary_value or 0) for model in (before, after))
        verb = "shrank" if new_depth < old_depth else "grew"
        return f"{verb} the ellipse to {format_percent(new_depth / old_depth, 0)} of its area"
    return "reshaped the boundary but kept its type"
