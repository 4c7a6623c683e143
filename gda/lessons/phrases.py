"""Sentence fragments for edge cases: boundaries outside the viewport, and identical classes."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np

from gda.core.model import Model
from gda.presentation.charts.scene import Span
from gda.presentation.text_format import format_fixed
from gda.utils.formatting import join_phrases


def format_boundary_points(points: Iterable[float], span: Span) -> str:
    """List `points`, and mark those outside `span` as out of view."""
    return join_phrases(
        format_fixed(point) + ("" if span[0] <= point <= span[1] else " (out of view)") for point in points
    )


def describe_identical_classes(model: Model, prefix: str = "") -> str:
    """Describe the first two classes with equal priors, means and covariances; return "" if there are none."""
    for a, b in combinations(range(len(model.classes)), 2):
        if all(
            np.array_equal(parameter[a], parameter[b]) for parameter in (model.priors, model.means, model.covariances)
        ):
            first, second = model.classes[[a, b]]
            return f" {prefix or 'Here'}, {first} and {second} are identical and tie everywhere; a tie goes to {first}."
    return ""
