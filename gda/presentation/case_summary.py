"""The sentences on one prediction. Words of certainty come only from a new, typical case's calibrated probability."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from gda.core.decision import UNSURE
from gda.core.model import Model
from gda.diagnostics.case_scores import CaseScores
from gda.diagnostics.critical_prior import find_critical_prior
from gda.diagnostics.novelty import find_diffuse_classes, find_outlying_features
from gda.model_selection.threshold import get_positive_class
from gda.presentation.text_format import format_probability, format_significant
from gda.utils.array_types import Floats
from gda.utils.formatting import format_names, quote_name

type CaseKind = Literal["new", "training", "projected"]

_CONFIDENCE_PHRASES = [(0.99, "Almost certainly"), (0.9, "Very likely"), (0.7, "Probably")]  # By minimum probability.
_CAVEATS: dict[CaseKind, str] = {
    "new": "The model has no held-out rows to check these numbers against.",
    "training": "This row made the model, so the numbers are optimistic.",
    "projected": "The point has only the coordinates of this view.",
}
_MIN_CRITICAL_PRIOR = 1e-3  # A smaller one depends on the tails of the Gaussians.
_MAX_DISPLAYED_RATIO = 1e6


class PredictionSummary(NamedTuple):
    headline: str
    details: str
    is_doubtful: bool = True


def summarize_prediction(model: Model, case: Floats, kind: CaseKind = "new") -> PredictionSummary:
    """Describe the prediction for the encoded `case` (q,) under the priors and rule of `model`."""
    scores = CaseScores(model, case[None])
    a, b = scores.find_compared_classes()
    name, comparison = quote_name(model.classes[a]), _compare_classes(model, scores.posterior[0], a, b)
    if np.isnan(case).all():
        return PredictionSummary("No measurements.", f"The priors alone give {name} {comparison}")
    if kind != "projected" and is_novel(scores):
        return PredictionSummary(
            "This case resembles no class.",
            f"Every typicality is below {model.min_typicality:g}, so its probabilities cannot be trusted: "
            f"{describe_outlying_features(model, case[None])[0]}.",
        )
    is_unsure = model.rule.decide(scores.posterior)[0] == UNSURE
    if kind == "new" and model.calibration and not is_unsure:
        return _summarize_with_certainty(scores, a, b)
    if is_unsure:
        return PredictionSummary("Unsure, by the rule.", f"The posterior of {name} is {comparison}")
    headline = f"Call it {name}, by the rule." if model.rule.costs else f"Predicted: {name}."
    return PredictionSummary(headline, f"Its posterior is {comparison} {_CAVEATS[kind]}", is_doubtful=False)


def is_novel(scores: CaseScores) -> bool:
    """Return whether the one case of `scores` resembles no class."""
    return bool(scores.typicality.max() < scores.model.min_typicality)


def has_custom_rule(model: Model) -> bool:
    """Return whether a decision can differ from the class with the largest posterior."""
    return model.rule.costs is not None or model.rule.certainty > 0


def describe_diffuse_classes(model: Model) -> str:
    """Return a warning that names the classes that accept very distant rows as typical, or "" if there are none."""
    if not (names := model.classes[find_diffuse_classes(model)].tolist()):
        return ""
    pronoun = "it" if len(names) == 1 else "them"
    return f"The rows of {format_names(names, 3)} are so scattered that an unknown class can pass as {pronoun}."


def describe_outlying_features(model: Model, terms: Floats) -> list[str]:
    """Return a phrase on the most outlying feature of each row of `terms` (n, q)."""
    feature_indices, values, expected_values = (array.tolist() for array in find_outlying_features(model, terms))
    return [
        f"{quote_name(name)} is {format_feature_value(model, name, value, 6)}, where its other values suggest about "
        f"{format_feature_value(model, name, expected, 4)}"
        for name, value, expected in zip(
            (model.features[j] for j in feature_indices), values, expected_values, strict=True
        )
    ]


def describe_likelihood_ratio(scores: CaseScores) -> str:
    """Return a sentence with the likelihood ratio of the compared classes of one case."""
    a, b = scores.find_compared_classes()
    ratio = format_likelihood_ratio(scores.compute_likelihood_ratios(np.array([a]), np.array([b])).item())
    first, second = (quote_name(scores.model.classes[k]) for k in (a, b))
    subject = "calibrated likelihood ratio" if scores.model.calibration else "likelihood ratio"
    return f"The {subject} of {first} to {second} is {ratio}."


def describe_critical_prior(model: Model, case: Floats) -> str:
    """Return a sentence on the prior at which the prediction for `case` changes.

    Returns "" if that prior is extreme, or concerns another pair than the compared classes.
    """
    critical = find_critical_prior(model.term_model, [case])
    compared_classes = CaseScores(model, case[None]).find_compared_classes()
    if critical.prior < _MIN_CRITICAL_PRIOR or (critical.predicted, critical.runner_up) != compared_classes:
        return ""
    predicted_name, runner_up_name = (quote_name(model.classes[k]) for k in (critical.predicted, critical.runner_up))
    return (
        f"{runner_up_name} would win if the prior of {predicted_name} fell from "
        f"{model.priors[critical.predicted]:.3g} to below {critical.prior:.3g}."
    )


def format_likelihood_ratio(ratio: float) -> str:
    return f">{_MAX_DISPLAYED_RATIO:,.0f}" if ratio > _MAX_DISPLAYED_RATIO else format_significant(ratio, 3)


def format_feature_value(model: Model, name: str, value: float, digits: int) -> str:
    """Format a feature's value on the scale of the training table: 5.4% for a proportion of 0.054."""
    return f"{100 * value:.{digits}g}%" if model.schema[name].is_proportion else f"{value:.{digits}g}"


def _summarize_with_certainty(scores: CaseScores, a: int, b: int) -> PredictionSummary:
    """Describe the decision for class `a`, against `b`, by the calibrated probabilities."""
    model, rule, calibrated = scores.model, scores.model.rule, scores.calibrated_posterior
    name, is_top_class_changed = quote_name(model.classes[a]), calibrated[0, b] > calibrated[0, a] and not rule.costs
    # A threshold for a sensitivity refers to the model's own scores, so it cannot be applied to calibrated ones.
    is_calibrated_unsure = rule.sensitivity is None and rule.decide(calibrated)[0] == UNSURE
    comparison = _compare_classes(model, calibrated[0], a, b)
    details = f"Its probability is {comparison}"
    is_decision_changed = rule.choose_classes(calibrated)[0] != a
    if is_decision_changed or is_calibrated_unsure or scores.is_changed_by_calibration[0]:
        details = f"Its calibrated probability is {comparison} {_describe_textbook_posterior(scores, a)}"
    if is_calibrated_unsure:
        details += " The rule reads that posterior: with a calibrated model it would say “unsure”."
    if is_top_class_changed:
        winner_name = quote_name(model.classes[b])
        return PredictionSummary(f"Unclear: the model picks {name}, but calibration favours {winner_name}.", details)
    phrase = next((phrase for minimum, phrase in _CONFIDENCE_PHRASES if calibrated[0, a] >= minimum), "")
    if is_calibrated_unsure or (rule.costs and not phrase):
        return PredictionSummary(f"Call it {name}, by the rule.", details)
    if not phrase:
        return PredictionSummary(f"Unclear, but leaning to {name}.", details)
    if rule.costs and replace(rule, certainty=_CONFIDENCE_PHRASES[-1][0]).decide(scores.posterior)[0] == UNSURE:
        return PredictionSummary(f"Call it {name}, but only just, by the rule.", details)
    return PredictionSummary(f"{phrase} {name}.", details, is_doubtful=False)


def _describe_textbook_posterior(scores: CaseScores, a: int) -> str:
    """Give the posterior of class `a` or, under a cut-off, the one that is compared with it."""
    model, posterior = scores.model, scores.posterior[0]
    if len(model.classes) > 2 or not model.rule.costs:
        return f"The textbook posterior is {format_probability(posterior[a])}."
    positive = get_positive_class(model)
    name = quote_name(model.classes[positive])
    return (
        f"The cut-off applies to the textbook posterior of {name}, which is {format_probability(posterior[positive])}."
    )


def _compare_classes(model: Model, probabilities: Floats, a: int, b: int) -> str:
    first, second = map(format_probability, probabilities[[a, b]])
    return f"{first}, against {second} for {quote_name(model.classes[b])}."
