"""Evaluation of a loaded model on a labeled file."""

from dataclasses import dataclass

from gda.core.held_out_summary import HeldOutSummary
from gda.core.model import Model
from gda.data.column import normalize_spelling
from gda.data.column_options import ColumnOptions
from gda.data.table import Table
from gda.errors import GDAError
from gda.limits import MAX_CLASSES
from gda.metrics.held_out_summary import summarize_held_out
from gda.metrics.out_of_fold import OutOfFoldPredictions
from gda.model_selection.cross_validation import predict_test_set
from gda.model_selection.splitters import Splitter
from gda.study import memory_budget
from gda.study.source_files import SavedModel, TableSource
from gda.study.study import Study
from gda.study.test_set import EvaluationSet, read_test_set
from gda.utils.formatting import format_names, quote_name


@dataclass(frozen=True, eq=False)
class SavedModelEvaluation:
    test_set: EvaluationSet
    predictions: OutOfFoldPredictions
    summary: HeldOutSummary


def evaluate_saved_model(study: Study) -> SavedModelEvaluation:
    """Test `study.loaded_model` on `study.saved_test`. Raises `GDAError` if that file cannot be used."""
    assert study.saved
    return study.saved.memoize_call(_evaluate_model, study.loaded_model, study.saved_test)


def _evaluate_model(_: SavedModel, model: Model, source: TableSource) -> SavedModelEvaluation:
    label = _find_label(source.table, model)
    column_options = ColumnOptions(
        merge_case=_has_distinct_spellings(model), na_is_class=_has_marker_class(source.table, label, model)
    )
    test_set = read_test_set(source.table, model, label, column_options)
    with memory_budget.reserve_memory(16 * len(test_set.rows) * len(model.classes), "Scoring the test file"):
        predictions = predict_test_set(model, Splitter(), test_set.X, test_set.y, compact=True)
    return SavedModelEvaluation(test_set, predictions, summarize_held_out(predictions, predictions.method, label))


def _find_label(table: Table, model: Model) -> tuple[str, ...]:
    """Return the label columns that the model records; failing that, the only other column that names its classes."""
    recorded_label = model.held_out.label if model.held_out else ()
    if recorded_label and all(name in table for name in recorded_label):
        return tuple(map(table.resolve_name, recorded_label))
    class_names = {normalize_spelling(str(name)) for name in model.classes}
    features = {table.resolve_name(name) for name in model.features if name in table}
    scores = {}  # The Jaccard index of a column's values and the classes.
    for name in table.examined_columns:
        if name not in features and table[name].has_at_most_levels(MAX_CLASSES):
            levels = set(map(normalize_spelling, table[name].levels))
            scores[name] = len(levels & class_names) / len(levels | class_names)
    best_columns = [name for name, score in scores.items() if 0 < score == max(scores.values())]
    if len(best_columns) == 1:
        return (best_columns[0],)
    if best_columns:
        message = f"Each of {format_names(best_columns)} could hold the true classes. Remove all but one."
    else:
        message = f"No column of it names the model's classes, {format_names(model.classes)}. Add one"
        candidates = [name for name in scores if 1 < len(table[name].levels) <= len(model.classes)]
        for name in candidates[:1]:
            message += f", or rename the values of {quote_name(name)}, which are {format_names(table[name].levels)}"
        message += "."
    raise GDAError(message, code="invalid_label")


def _has_distinct_spellings(model: Model) -> bool:
    """Return whether the classes differ by more than case, so that a label's case can be ignored."""
    return len({normalize_spelling(str(name)) for name in model.classes}) == len(model.classes)


def _has_marker_class(table: Table, label: tuple[str, ...], model: Model) -> bool:
    """Return whether a class of `model` is spelled like a missing value, such as “None”."""
    return any(str(name) in table[column].missing_markers for column in label for name in model.classes)
