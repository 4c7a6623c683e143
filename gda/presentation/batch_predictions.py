"""The summary and the tables of a batch's predictions."""

import numpy as np

from gda.core.model import Model
from gda.diagnostics.case_scores import CaseScores
from gda.presentation.case_summary import describe_diffuse_classes, has_custom_rule
from gda.presentation.predictions_file import build_prediction_fields, build_remark_field, list_source_columns
from gda.presentation.tables import decision_rule
from gda.presentation.tables.result_table import MAX_DISPLAYED_ROWS, Field, ResultTable, build_lazy_table, format_text
from gda.presentation.text_format import format_probability
from gda.study.prediction_batch import PredictionBatch
from gda.study.study import Study
from gda.utils.formatting import format_count, quote_name

_MAX_NAMED_CLASSES = 5
_MAX_PREVIEW_COLUMNS = 20


def describe_fitted_model(study: Study) -> str:
    """Return a sentence that names the fitted model and its training table."""
    return f"The model: {study.fit.effective_options.description}, fitted to {study.table_source.title}."


def summarize_predictions(batch: PredictionBatch, model: Model) -> tuple[str, str]:
    """Return a sentence with the count of each decision under `model`'s priors and rule, and its caveats."""
    (counts, unsure_count, *_), cases = batch.count_decisions(model), batch.cases
    ranked_classes = [k for k in np.argsort(-counts, kind="stable") if counts[k]]
    parts = [f"{counts[k]:,} {quote_name(model.classes[k])}" for k in ranked_classes[:_MAX_NAMED_CLASSES]]
    if other_classes := ranked_classes[_MAX_NAMED_CLASSES:]:
        parts.append(
            f"{counts[other_classes].sum():,} in {format_count(len(other_classes), 'other class', 'other classes')}"
        )
    if unsure_count:
        parts.append(f"{unsure_count:,} unsure")
    if novel_count := batch.count_novel_rows(model.min_typicality):
        parts.append(f"{novel_count:,} that {'resembles' if novel_count == 1 else 'resemble'} no class")
    lead = f"Scored {len(batch.usable_features):,} of {format_count(len(batch), 'row')}"

    remarks = []
    if has_custom_rule(model):
        remarks += [decision_rule.describe_rule(model), "In the file, Decision follows this rule; Predicted does not."]
    if not batch.is_training_data:
        remarks += [_describe_chance_flags(batch, model) if novel_count else "", describe_diffuse_classes(model)]
    if incomplete_count := int((cases.missing_mask.any(axis=1) & cases.usable).sum()):
        remarks.append(
            f"{format_count(incomplete_count, 'row has', 'rows have')} missing values: the other cells decide."
        )
    if unscored_count := len(batch) - len(batch.usable_features):
        remarks.append(f"{format_count(unscored_count, 'row')} cannot be scored.")
    if batch.is_training_data:
        remarks.append("These rows made the model, so the results are optimistic: quote the held-out error.")
    return f"{lead}: {', '.join(parts)}." if parts else f"{lead}.", " ".join(filter(None, remarks))


def describe_calibration_effect(batch: PredictionBatch, model: Model) -> str:
    """Return sentences on how the calibrated probabilities differ from the posteriors, or "" if they do not."""
    counts = batch.count_decisions(model)
    if batch.is_training_data or not counts.changed_posteriors:
        return ""
    rows = format_count(counts.changed_posteriors, "row")
    text = f"The calibrated probabilities differ from the textbook posteriors in {rows}."
    if model.rule.sensitivity is not None:
        return f"{text} Decisions follow the posteriors: calibration would set a new cut-off for the sensitivity."
    if not counts.changed_decisions:
        return text
    return f"{text} Decisions follow the posteriors: calibration would change {counts.changed_decisions:,}."


def _describe_chance_flags(batch: PredictionBatch, model: Model) -> str:
    expected_count = model.min_typicality * len(batch.usable_features)
    expected = "under 1 row" if expected_count < 1 else f"about {format_count(round(expected_count), 'row')}"
    condition = "" if model.calibration else ", if the classes are Gaussian"
    return f"On average, {expected} would resemble no class by chance{condition}."


def build_preview_table(batch: PredictionBatch, model: Model) -> ResultTable:
    """Return the first rows of the predictions file, with the probabilities of the decided class only."""
    row_slice, table = slice(MAX_DISPLAYED_ROWS), batch.cases.table
    names = list_source_columns(table.columns)[:_MAX_PREVIEW_COLUMNS]
    source_fields = [
        Field(name, cells.array, format_text)
        for name, cells in table.to_frame(batch.cases.row_indices[row_slice], names).items()
    ]
    leading_count = 0 if names[0] in batch.cases.columns else 1  # A leading non-feature is usually an identifier.
    groups = build_prediction_fields(batch, model, row_slice)
    scores = CaseScores(model, model.encode(batch.cases.X[row_slice]))
    chosen_classes = model.rule.choose_classes(scores.posterior)
    probabilities = {"Posterior": scores.posterior}
    if model.calibration and not model.is_calibrated:
        probabilities["Calibrated"] = scores.calibrated_posterior
    probabilities["Typicality"] = scores.typicality
    is_scored, cells = batch.cases.usable[row_slice], (np.arange(len(chosen_classes)), chosen_classes)
    prediction_fields = [
        groups.decisions[-1],
        *(
            Field(name, np.where(is_scored, values[cells], np.nan), format_probability)
            for name, values in probabilities.items()
        ),
        *groups.remarks,
    ]
    note = "The figures are for the class that each row is given, or is nearest to being given. The file has all."
    fields = [
        Field("Line", batch.line_numbers[row_slice], format_text),
        *source_fields[:leading_count],
        *prediction_fields,
        *source_fields[leading_count:],
    ]
    return ResultTable("Every case", fields, note, row_count=len(batch))


def build_remarks_table(batch: PredictionBatch, model: Model) -> ResultTable:
    flagged_rows = batch.find_flagged_rows(model.min_typicality)

    def build_fields(row_slice: slice) -> list[Field]:
        rows = flagged_rows[row_slice]
        return [Field("Line", batch.line_numbers[rows], format_text), build_remark_field(batch, model, rows)]

    return build_lazy_table("Rows to check", len(flagged_rows), build_fields)
