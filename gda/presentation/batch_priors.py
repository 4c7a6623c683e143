"""The sentence on a batch's class proportions, and the priors that it offers."""

from typing import NamedTuple

import numpy as np

from gda.core.calibration.prior_estimation import PriorEstimate
from gda.core.model import Model
from gda.model_selection.threshold import get_positive_class
from gda.presentation.text_format import format_percent
from gda.study.memory_budget import InsufficientMemoryError
from gda.study.prediction_batch import PredictionBatch
from gda.utils.array_types import Floats
from gda.utils.formatting import format_names, join_phrases, quote_name

_MIN_ROWS = 10
_MAX_INTERVAL_WIDTH = 0.5  # A wider interval is uninformative.
_MAX_NAMED_CLASSES = 3


class PriorSummary(NamedTuple):
    text: str = ""
    offered_priors: Floats | None = None
    is_warning: bool = False


def summarize_batch_priors(batch: PredictionBatch, model: Model) -> PriorSummary:
    """Describe the class proportions of `batch`, and offer them if their intervals exclude a prior of `model`."""
    if not _can_estimate(batch):
        return PriorSummary()
    try:
        estimate = batch.prior_estimate
    except InsufficientMemoryError as error:  # The predictions do not need the estimate.
        return PriorSummary(f"The batch was not checked for drift. {error}", is_warning=True)
    if drifted_features := estimate.drifted_features:
        return PriorSummary(
            f"{format_names(drifted_features)} {'has' if len(drifted_features) == 1 else 'have'} drifted from training "
            "by more than a change in the class proportions explains. Look for another unit, instrument or class: "
            "the predictions may be off, and the proportions cannot be estimated.",
            is_warning=True,
        )
    if batch.has_excess_novel_rows(model.min_typicality):
        return PriorSummary("Too many rows resemble no class to estimate the class proportions.", is_warning=True)
    if (estimate.upper - estimate.lower).max() > _MAX_INTERVAL_WIDTH:
        return PriorSummary("The class proportions of this batch are too uncertain to estimate.")
    text = _describe_estimate(estimate, batch.model)
    if has_batch_priors(batch, model):
        return PriorSummary(f"{text} The priors are now the batch's.")
    return PriorSummary(text, estimate.priors if _find_excluded_classes(estimate, model.priors) else None)


def has_batch_priors(batch: PredictionBatch, model: Model) -> bool:
    """Return whether the priors of `model` are those estimated from `batch`."""
    return _can_estimate(batch) and np.allclose(batch.prior_estimate.priors, model.priors)


def describe_estimator(batch: PredictionBatch) -> str:
    """Return a phrase for Methods with the batch, the estimator and the intervals."""
    estimate, model = batch.prior_estimate, batch.model
    classes = [get_positive_class(model)] if len(model.classes) == 2 else np.argsort(-estimate.priors).tolist()
    intervals = join_phrases(
        f"{estimate.lower[k]:.3f} to {estimate.upper[k]:.3f} for {quote_name(model.classes[k])}"
        for k in classes[:_MAX_NAMED_CLASSES]
    )
    return (
        f"estimated from {len(batch.usable_features):,} rows of {batch.table_source.file.name}, without labels, by "
        "expectation-maximisation adjusted for the errors of held-out rows (95% interval by the delta method, "
        f"{intervals})"
    )


def _can_estimate(batch: PredictionBatch) -> bool:
    return not batch.is_training_data and len(batch.usable_features) >= _MIN_ROWS


def _describe_estimate(estimate: PriorEstimate, model: Model) -> str:
    counts = model.class_counts
    reference, source = (model.priors, "in the model") if counts is None else (counts / counts.sum(), "in training")
    classes = [get_positive_class(model)] if len(reference) == 2 else _find_excluded_classes(estimate, reference)
    if not classes:
        return f"This batch shows no change from the class proportions {source}."
    named_classes, other_count = classes[:_MAX_NAMED_CLASSES], len(classes) - _MAX_NAMED_CLASSES
    digits = int((estimate.upper - estimate.lower)[named_classes].min() < 0.04)
    proportions = join_phrases(
        f"{format_percent(estimate.priors[k], digits)} {quote_name(model.classes[k])} "
        f"({100 * estimate.lower[k]:.{digits}f} to {100 * estimate.upper[k]:.{digits}f}%)"
        for k in named_classes
    )
    references = join_phrases(format_percent(reference[k], digits) for k in named_classes)
    remainder = f" The proportion has changed for {other_count:,} more." if other_count > 0 else ""
    return f"This batch looks {proportions}, against {references} {source}.{remainder}"


def _find_excluded_classes(estimate: PriorEstimate, proportions: Floats) -> list[int]:
    """Return the indices of the classes whose interval excludes their `proportions`, by descending difference."""
    order = np.argsort(-np.abs(estimate.priors - proportions), kind="stable").tolist()
    return [k for k in order if not estimate.lower[k] <= proportions[k] <= estimate.upper[k]]
