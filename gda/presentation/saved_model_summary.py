"""A loaded model's description and held-out summary, as text and tables."""

from dataclasses import replace

import numpy as np

from gda.core.held_out_summary import HeldOutSummary
from gda.core.model import Model
from gda.metrics.confidence_intervals import Estimate
from gda.metrics.held_out_summary import build_summary_metrics
from gda.model_selection.threshold import get_positive_class
from gda.presentation import evaluation_summary
from gda.presentation.charts import confusion_matrix
from gda.presentation.tables import decision_rule
from gda.presentation.tables.result_table import ResultTable
from gda.presentation.text_format import format_significant
from gda.study.source_files import SourceFile
from gda.utils.formatting import format_count, quote_name

_MAX_LISTED_PRIORS = 6


def describe_saved_model(file: SourceFile, model: Model) -> str:
    """Return a sentence on the origin and the kind of `model`, which was read from `file`."""
    origin = "A shared model" if file.is_shared else f"Your saved model {quote_name(file.name)}"
    description = model.recipe.description if model.recipe else "given parameters"
    if model.class_counts is not None:
        description += f", fitted to {format_count(int(model.class_counts.sum()), 'row')}"
    return f"{origin}: {description}."


def build_headline(model: Model, summary: HeldOutSummary) -> tuple[str, str]:
    """Return the error of `summary`, and its interval, method and baseline."""
    has_custom_priors = model.class_counts is not None and not np.allclose(
        summary.priors, model.class_counts / model.class_counts.sum()
    )
    return evaluation_summary.describe_error(
        model.classes, build_summary_metrics(summary), summary.method, summary.priors if has_custom_priors else None
    )


def describe_conditions(model: Model, summary: HeldOutSummary) -> str:
    """Return sentences on the priors and the rule under which `summary` was measured."""
    priors = [
        f"{quote_name(name)} {format_significant(prior, 3)}"
        for name, prior in zip(model.classes, summary.priors.tolist(), strict=True)
    ]
    prior_text = ", ".join(priors[:_MAX_LISTED_PRIORS]) + (", …" if priors[_MAX_LISTED_PRIORS:] else "")
    return f"Measured with the priors {prior_text}. {decision_rule.describe_rule(_apply_conditions(model, summary))}"


def describe_changed_conditions(model: Model) -> str:
    """Return a warning if the priors or the rule of `model` differ from those of its summary, or else ""."""
    if (summary := model.held_out) is None:
        return ""
    K, rule = len(model.classes), model.rule
    if rule.log_likelihood_ratio is not None and replace(rule, costs=None) == replace(summary.rule, costs=None):
        return ""  # No prior moves a threshold on the likelihood ratio.
    is_same_rule = rule.certainty == summary.rule.certainty and np.allclose(
        rule.get_cost_matrix(K), summary.rule.get_cost_matrix(K), atol=0
    )
    changes = [
        *([] if np.allclose(model.priors, summary.priors, atol=0) else ["other priors"]),
        *([] if is_same_rule else ["another rule"]),
    ]
    if not changes:
        return ""
    return (
        f"The model now has {' and '.join(changes)}, so these figures do not describe its decisions. "
        "Test it on a labelled file to measure those."
    )


def build_summary_tables(model: Model, summary: HeldOutSummary) -> list[ResultTable]:
    """Return the confusion matrix and the rates of `summary`."""
    classes, performance = model.classes, build_summary_metrics(summary)
    if summary.auc is None:
        rates = confusion_matrix.build_class_rates_table(classes, performance)
    else:
        positive = get_positive_class(_apply_conditions(model, summary))
        rates = confusion_matrix.build_binary_rates_table(classes, performance, positive, Estimate(*summary.auc), None)
    return [confusion_matrix.build_confusion_table(classes, performance), replace(rates, title=rates.title or "Rates")]


def _apply_conditions(model: Model, summary: HeldOutSummary) -> Model:
    return model.with_priors(summary.priors).with_rule(summary.rule)
