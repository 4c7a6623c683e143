"""Conversion of a `Rule` to and from its struct in the model file."""

from dataclasses import asdict

from gda.core.decision import Rule
from gda.core.priors import parse_cost_matrix
from gda.data.model_format import SavedRule
from gda.data.saved_matrix import check_condition
from gda.utils.array_types import Labels


def serialize_rule(rule: Rule) -> SavedRule:
    return SavedRule(**asdict(rule))


def deserialize_rule(saved: SavedRule, classes: Labels) -> Rule:
    """Raises `GDAError` if `saved` is incompatible with a model with these `classes`."""
    check_condition(
        saved.log_likelihood_ratio is None or len(classes) == 2, "a rule for a sensitivity needs two classes"
    )
    costs = None if saved.costs is None else tuple(map(tuple, parse_cost_matrix(saved.costs, classes).tolist()))
    return Rule(costs, saved.positive, saved.certainty, saved.sensitivity, saved.log_likelihood_ratio)
