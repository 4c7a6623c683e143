"""Held-out performance as text, tables and charts, for the Evaluate page and the report."""

import math
from html import escape

from gda.core.model import Model
from gda.metrics.classification import ClassificationMetrics
from gda.metrics.confidence_intervals import Estimate
from gda.metrics.roc import RocCurve
from gda.model_selection.threshold import get_positive_class
from gda.presentation.charts import confusion_matrix, performance_curves
from gda.presentation.charts.prior_controls import build_prior_sliders
from gda.presentation.charts.scene import Panel, Scene
from gda.presentation.tables import decision_rule
from gda.presentation.tables.result_table import ResultTable
from gda.presentation.text_format import format_percent, format_significant
from gda.study import metrics
from gda.study.study import Study
from gda.utils.array_types import Floats, Labels
from gda.utils.formatting import format_count, format_names, quote_name


def describe_evaluation(study: Study) -> str:
    """Return a sentence that names the model, the table and the label, which may have been inferred."""
    label = format_names(study.data.dataset.label)
    description = study.fit.effective_options.description
    return f"{description} on {study.table_source.title}: how well it tells {label} for unseen rows."


def build_headline(study: Study) -> tuple[str, str]:
    """Return the lead and the details of the result, whose figures all come from `study.evaluation.headline`."""
    model, performance = study.model, metrics.get_headline_metrics(study)
    method, priors = study.evaluation.headline.method, _get_custom_priors(study)
    has_binary_rule = len(model.classes) == 2 and (model.rule.costs is not None or model.rule.sensitivity is not None)
    if has_binary_rule and performance.class_counts.all():
        return _describe_rates(model, performance, method, priors)
    return describe_error(model.classes, performance, method, priors)


def format_headline_error(study: Study) -> str:
    return _format_error(metrics.get_headline_metrics(study))


def describe_rule(study: Study) -> str:
    """Return sentences on the decision rule, with its mean cost and any caveat."""
    return " ".join(
        [decision_rule.describe_rule(study.model), *_describe_mean_cost(study), *_describe_error_tradeoff(study)]
    )


def build_scene(study: Study) -> Scene:
    """Return the headline, chart and rate tables as one scene, so that they update together during a drag."""
    model, performance = study.model, metrics.get_classification_metrics(study)
    lead, details = build_headline(study)
    tables = [_build_rates_table(study).html]
    if roc := metrics.get_roc_curve(study):
        panel = _build_roc_panel(study, roc, "ROC curve: drag the point")
        tables.insert(0, confusion_matrix.build_shaded_table(model.classes, performance, _label_source(study)))
    else:
        panel = confusion_matrix.build_heatmap_panel(model.classes, performance, _label_source(study))
    # Text that can appear during a drag goes below the chart, so that the chart does not shift under the pointer.
    sentence = " ".join([describe_rule(study), *_describe_threshold_tuning(study)])
    groups = [build_prior_sliders(model.classes, model.priors)]
    return Scene([panel], groups, sentence, "".join(tables), lead=f"<b>{escape(lead)}</b> {escape(details)}")


def build_detail_tables(study: Study) -> list[ResultTable]:
    """Return the confused-pairs and population tables, where they apply."""
    classes, performance = study.model.classes, metrics.get_classification_metrics(study)
    result_tables = (
        [confusion_matrix.build_confused_pairs_table(classes, performance)]
        if len(classes) > 2 and performance.error_count
        else []
    )
    if (priors := _get_custom_priors(study)) is not None:
        result_tables.append(confusion_matrix.build_population_table(classes, performance, priors))
    return result_tables


def build_report_items(study: Study) -> list[str | ResultTable | Panel]:
    """Return the contents of the report's Performance section."""
    model, performance = study.model, metrics.get_classification_metrics(study)
    items: list[str | ResultTable | Panel] = [
        *map(str, study.evaluation.notes),
        confusion_matrix.build_confusion_table(model.classes, performance, _label_source(study)),
        _build_rates_table(study),
        *build_detail_tables(study),
    ]
    if model.rule.costs is not None and model.rule.sensitivity is None:
        items.append(decision_rule.build_cost_item(model))
    if roc := metrics.get_roc_curve(study):
        items.append(_build_roc_panel(study, roc, "ROC curve, with the cut-off"))
    return items


def describe_methods(study: Study) -> str:
    """Return the Methods paragraph on validation and confidence intervals."""
    predictions = study.evaluation.headline.predictions
    method = f"{predictions.method} ({study.test.file.name})" if study.test else study.evaluation.headline.method
    interval = "Wilson's"
    if predictions.subjects is not None:
        has_subjects = study.evaluation.validation.evaluation_set.subjects is not None
        if has_subjects:
            method += f", with {quote_name(study.data.dataset.subject)} as the subject"
        interval += f", widened for the dependence {'within subjects' if has_subjects else 'between duplicate rows'}"
    sentences = [
        f"Error was estimated on {format_count(len(predictions.row_indices), 'row')} by {method}, "
        "with the priors held fixed.",
        *_describe_nesting(study),
        f"The 95% intervals of rates are {interval}.",
    ]
    if metrics.get_roc_curve(study):
        sentences.append(f"That of the AUC is {'DeLong' if predictions.subjects is None else 'Obuchowski'}'s.")
    if study.priors is not None:
        sentences.append("The weighted error averages the classes' errors by the priors, with a MOVER interval.")
    if study.rule.sensitivity is not None:
        sentences.append("The cut-off was chosen on this model's own cross-validated scores of the training rows.")
    return " ".join([*sentences, *([] if study.test else _describe_threshold_tuning(study))])


def _describe_nesting(study: Study) -> list[str]:
    """Return sentences that say which figures come from nested cross-validation."""
    evaluation = study.evaluation
    if evaluation.is_headline_separate:
        return [
            "Only the figures under Result are nested. Those under Performance are this model's own, by "
            f"{evaluation.predictions.method}, and optimistic, since the analyst chose it after seeing held-out errors."
        ]
    sentences = []
    if tuning := evaluation.validation.nested_tuning:
        sentences.append(f"The error, the rates and the curves are nested: each fold repeated {tuning.title}.")
    if evaluation.overridden_tunings:
        titles = " or ".join(tuning.title for tuning in evaluation.overridden_tunings)
        sentences.append(f"The analyst's choice of model is not nested, but nesting {titles} gave no higher error.")
    return sentences


def _label_source(study: Study) -> str:
    """Return a title for the tables and charts if the headline comes from other predictions, or else ""."""
    return "This model's own figures (optimistic)" if study.evaluation.is_headline_separate else ""


def _build_roc_panel(study: Study, roc: RocCurve, title: str) -> Panel:
    """Return the ROC panel. If each fold has its own fit options and threshold, the handle marks their rates."""
    predictions, rates = study.evaluation.predictions, None
    if predictions.thresholds is not None and study.evaluation.validation.nested_tuning:
        is_flagged = predictions.best_classes == get_positive_class(study.model)
        rates = float(is_flagged[~roc.is_positive].mean()), float(is_flagged[roc.is_positive].mean())
    if study.evaluation.is_headline_separate:
        title = "This model's own ROC curve"
    return performance_curves.build_threshold_panel(roc, study.model, title, rates)


def _describe_rates(
    model: Model, performance: ClassificationMetrics, method: str, priors: Floats | None
) -> tuple[str, str]:
    """Return the sensitivity and the specificity, and then one error: the weighted one if there are `priors`."""
    positive = get_positive_class(model)
    sensitivity, specificity = map(performance.sensitivity.get_element, (positive, 1 - positive))
    error = performance.error if priors is None else performance.compute_weighted_error(priors)
    error_name = "Held-out error:" if priors is None else "Weighted to your priors, the error is"
    sentences = [
        f"(95% intervals {_format_bounds(sensitivity)} and {_format_bounds(specificity)}) for "
        f"{quote_name(model.classes[positive])}, by {method}.",
        f"{error_name} {format_percent(error.value)} ({_format_bounds(error)}).",
        *_describe_unsure_rows(performance),
    ]
    lead = f"Sensitivity {format_percent(sensitivity.value)}, specificity {format_percent(specificity.value)}"
    return lead, " ".join(sentences)


def _describe_unsure_rows(performance: ClassificationMetrics) -> list[str]:
    decided_count, unsure_count = int(performance.class_counts.sum()), int(performance.unsure_counts.sum())
    if not unsure_count:
        return []
    decided_proportion = format_percent(decided_count / (decided_count + unsure_count))
    return [f"The rule decides {decided_proportion} of the rows, and is unsure of {unsure_count:,}."]


def describe_error(
    classes: Labels, performance: ClassificationMetrics, method: str, priors: Floats | None
) -> tuple[str, str]:
    """Return the held-out error, and its interval, method and baseline; with `priors`, also the weighted error."""
    decided_count = int(performance.class_counts.sum())
    row_count = decided_count + int(performance.unsure_counts.sum())
    if not decided_count:
        return "No held-out row is decided", f"(all {row_count:,} are unsure). Ask for less certainty."
    majority_class, baseline_error = performance.majority_baseline
    denominator = format_count(decided_count, "row" if decided_count == row_count else "decided row")
    sentences = [
        f"({_format_interval(performance.error)}; {performance.error_count:,} of {denominator}, "
        f"by {method}). "
        f"Always answering {quote_name(classes[majority_class])} "
        f"would miss {format_percent(baseline_error)}."
    ]
    sentences += _describe_unsure_rows(performance)
    if priors is not None:
        sentences.append(_describe_weighted_error(performance, priors))
    return _format_error(performance), " ".join(sentences)


def _describe_weighted_error(performance: ClassificationMetrics, priors: Floats) -> str:
    error = performance.compute_weighted_error(priors)
    baseline_error = 1 - performance.compute_decided_proportions(priors).max()
    if math.isnan(error.value):
        return "It cannot be weighted to your priors, since a class has no decided row."
    return (
        f"Weighted to your priors, the error is {format_percent(error.value)} ({_format_interval(error)}), against "
        f"{format_percent(float(baseline_error))} for the best fixed answer."
    )


def _get_custom_priors(study: Study) -> Floats | None:
    return None if study.priors is None else study.model.priors


def _build_rates_table(study: Study) -> ResultTable:
    model, performance = study.model, metrics.get_classification_metrics(study)
    if roc := metrics.get_roc_curve(study):
        positive, auc = get_positive_class(model), roc.auc_estimate
        return confusion_matrix.build_binary_rates_table(
            model.classes, performance, positive, auc, _get_custom_priors(study)
        )
    return confusion_matrix.build_class_rates_table(model.classes, performance)


def _describe_error_tradeoff(study: Study) -> list[str]:
    """Return a caveat if a cost-sensitive rule has a higher error rate than the majority-class baseline.

    With two classes, the headline already leads with each class's rate.
    """
    performance = metrics.get_headline_metrics(study)
    if (
        study.model.rule.costs is None
        or len(study.model.classes) == 2
        or not performance.error_count
        or performance.error.value <= performance.majority_baseline[1]
    ):
        return []
    return ["Your rule accepts more errors in all to avoid the worse kind, so judge it by each class's rate."]


def _describe_mean_cost(study: Study) -> list[str]:
    """Return a sentence on the mean cost, unless the costs are absent or only implied by a tuned threshold."""
    model, performance = study.model, metrics.get_headline_metrics(study)
    if model.rule.costs is None or model.rule.sensitivity is not None or not performance.class_counts.any():
        return []
    priors = _get_custom_priors(study)
    class_proportions = (
        performance.class_counts / performance.class_counts.sum()
        if priors is None
        else performance.compute_decided_proportions(priors)
    )
    cost, baseline_cost = performance.compute_mean_costs(
        model.rule.get_cost_matrix(len(class_proportions)), class_proportions
    )
    if math.isnan(cost):
        return []
    qualifier = "" if priors is None else " in your population"
    return [
        f"A case{qualifier} costs {format_significant(cost, 3)} on average; "
        f"the best fixed answer costs {format_significant(baseline_cost, 3)}."
    ]


def _describe_threshold_tuning(study: Study) -> list[str]:
    if study.rule.sensitivity is None:
        return []
    if study.test:
        return ["The cut-off was chosen on the training rows; the test rows were not used to tune it."]
    if study.evaluation.predictions.thresholds is None:  # `Evaluation.notes` has the caveat.
        return []
    return ["For these figures, each fold's cut-off was chosen without its rows."]


def _format_error(performance: ClassificationMetrics) -> str:
    return f"Held-out error: {format_percent(performance.error.value)}"


def _format_interval(estimate: Estimate) -> str:
    return f"95% interval {_format_bounds(estimate)}"


def _format_bounds(estimate: Estimate) -> str:
    return f"{format_percent(estimate.low)} to {format_percent(estimate.high)}"
