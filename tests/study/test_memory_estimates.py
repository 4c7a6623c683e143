"""Each job's reservation, against its measured peak."""

from functools import cache, partial
from importlib import import_module

import pytest

from gda.data.model_file import serialize_model
from gda.limits import MEGABYTE
from gda.presentation.charts.assumption_checks import build_qq_panel
from gda.presentation.charts.fitted_plot import get_fitted_plot
from gda.presentation.codegen.scripts import build_training_csv
from gda.presentation.codegen.spreadsheet_formula import build_formula
from gda.presentation.predictions_file import iter_predictions_file
from gda.presentation.report.html_report import render_report
from gda.study import fit_diagnostics, metrics
from gda.study.fit_result import FitResult
from gda.study.prediction_batch import PredictionBatch
from gda.study.source_files import SavedModel, SourceFile, TableSource
from gda.study.study import Study, StudyInputs
from gda.study.study_file import deserialize_study, serialize_study
from gda.study.training_data import TrainingData
from gda.ui.panels import export
from tests.support.memory_peaks import TableShape, measure_job

MAX_UNRESERVED_BYTES = 25 * MEGABYTE  # Half of the budget's headroom.
MAX_RATIO, MAX_BLOCK_BYTES = 4, 35 * MEGABYTE  # An estimate may be this multiple of the peak, plus a few blocks.

SHAPES = {
    "tall": TableShape(300_000, 4, 2),
    "duplicates": TableShape(100_000, 3, 3, duplicate_proportion=0.1),
    "subjects": TableShape(60_000, 3, 2, has_subjects=True),
    "classes": TableShape(12_000, 3, 40),
    "wide": TableShape(120, 3_000, 3),
    "square": TableShape(1_600, 500, 3),
    "categories": TableShape(20_000, 3, 3, category_count=4),
    "many indicators": TableShape(40_000, 3, 3, category_count=16),  # Too many to be materialized.
    "missing": TableShape(50_000, 8, 3, missing_proportion=0.3),
}


@cache
def create_study(shape_name):
    """Return a study whose table is read. Two folds take the least time."""
    shape = SHAPES[shape_name]
    study = Study(StudyInputs.from_file(SourceFile("table.csv", shape.generate_csv())))
    study = study.apply_changes(label=("label",), subject="subject" if shape.has_subjects else False)
    _ = study.table_source.table
    return study.apply_changes(folds=2) if shape.missing_proportion or shape.has_subjects else study


def prepare_reading(study):
    source = TableSource(study.table_source.file, study.table_source.parse_options)
    return lambda: source.table


def prepare_dataset(study):
    data = TrainingData(study.table_source, study.data.requested_options)
    return lambda: data.dataset


def prepare_training_set(study):
    data = TrainingData(study.table_source, study.data.requested_options)
    _ = data.dataset
    return lambda: data.training_set


def prepare_fit(study, **options):
    _ = study.data.training_set
    fit = FitResult(study.data, study.apply_changes(**options).config.fit_options, None)
    return lambda: fit.model


def prepare_validation(study, **changes):
    evaluation = study.apply_changes(**changes).evaluation
    _ = evaluation.model, evaluation.validation.evaluation_set
    return lambda: evaluation.predictions


def prepare_test_set(study):
    shape = next(shape for shape in SHAPES.values() if shape.row_count == len(study.table_source.table))
    study = study.apply_changes(test=SourceFile("test.csv", shape.generate_csv(seed=1)))
    _ = study.model, study.test.table
    return lambda: study.evaluation.validation.evaluation_set


def prepare_search(study):
    fit = study.apply_changes(kind="auto").fit
    return lambda: fit.search


def prepare_count_selection(study):
    fit = study.apply_changes(select="auto").fit
    return lambda: fit.fit_options


def prepare_nested_validation(study):
    return prepare_validation(study, select="auto", folds=2)


def prepare_calibration(study):
    return lambda: study.fit.model_with_calibration


def prepare_diagnostic(function, study, *args):
    return partial(function, study.fit, *args)


def prepare_joint_test(function, study):
    study.fit.memoize_call(fit_diagnostics._estimate_statistics)
    return partial(function, study.fit)


def prepare_summaries(study):
    features = tuple(name for name in study.model.features if name not in study.model.codings)
    return partial(fit_diagnostics.summarize_features, study.fit, features)


def prepare_metric(function, study):
    _ = study.evaluation.predictions
    return partial(function, study)


def prepare_qq_plot(study):
    study.fit.memoize_call(fit_diagnostics.compute_training_distances)
    return partial(build_qq_panel, study)


def prepare_report(study):
    """The first report runs the jobs that have their own reservations."""
    render_report(study, get_fitted_plot(study))
    return partial(render_report, study, get_fitted_plot(study))


def prepare_batch_step(name, study):
    batch = PredictionBatch.from_study(study.apply_changes(case_source="fitted"))
    return partial(getattr, batch, name)


def prepare_predictions_file(study):
    batch = PredictionBatch.from_study(study.apply_changes(case_source="fitted"))
    _ = batch.max_typicalities
    return lambda: sum(map(len, iter_predictions_file(batch, batch.model)))


def prepare_model_reading(study):
    saved_model = SavedModel(SourceFile("model.json", serialize_model(study.model)))
    return lambda: saved_model.model


ALL = tuple(name for name in SHAPES if name != "many indicators")
NARROW = tuple(name for name in ALL if name != "wide")
LONG = ("tall", "duplicates", "subjects", "classes")
COPIED = ("tall", "wide", "square", "categories", "missing")

# Each job's preparation, which returns the call to measure, and the shapes on which it is measured.
JOBS = {
    "reading": (prepare_reading, ("tall", "wide", "categories", "missing")),
    "dataset": (prepare_dataset, ALL),
    "training set": (prepare_training_set, ("tall", "categories")),
    "LDA": (prepare_fit, ALL),
    "QDA": (partial(prepare_fit, kind="qda", shrinkage=0.1), ALL),
    "naive Bayes": (partial(prepare_fit, kind="naive_bayes"), COPIED),
    "transform": (partial(prepare_fit, transform="power"), (*COPIED, "many indicators")),
    "selection": (partial(prepare_fit, select=2), COPIED),
    "robust": (partial(prepare_fit, robust=True), COPIED),
    "mixture": (partial(prepare_fit, components=2), ("duplicates", "wide", "categories")),
    "calibration": (prepare_calibration, ALL),
    "validation": (prepare_validation, ALL),
    "k-fold QDA": (partial(prepare_validation, kind="qda", shrinkage=0.1, folds=3), ("tall", "classes", "square")),
    "test set": (prepare_test_set, ("tall", "categories")),
    "search": (prepare_search, ("tall", "classes")),
    "feature count": (prepare_count_selection, ("tall",)),
    "nested validation": (prepare_nested_validation, ("tall",)),
    "feature curve": (lambda study: partial(metrics.get_feature_count_curve, study), ("tall", "square")),
    "classification metrics": (partial(prepare_metric, metrics.get_classification_metrics), LONG),
    "row posteriors": (partial(prepare_metric, metrics.get_row_posteriors), LONG),
    "calibration metrics": (partial(prepare_metric, metrics.get_calibration_metrics), LONG),
    "ROC curve": (partial(prepare_metric, metrics.get_roc_curve), ("tall", "subjects")),
    "decision plot": (lambda study: partial(get_fitted_plot, study), ALL),
    "distances": (partial(prepare_diagnostic, fit_diagnostics.compute_training_distances), ALL),
    "shape tests": (partial(prepare_diagnostic, fit_diagnostics.run_shape_tests), ALL),
    "Box's M": (partial(prepare_diagnostic, fit_diagnostics.run_box_m_test), NARROW),
    "Q-Q plot": (prepare_qq_plot, ("tall", "missing")),
    "summaries": (prepare_summaries, COPIED),
    "pooled statistics": (partial(prepare_diagnostic, fit_diagnostics._estimate_statistics), NARROW),
    "Wilks' lambda": (partial(prepare_joint_test, fit_diagnostics.run_wilks_test), ("square",)),
    "F to remove": (partial(prepare_joint_test, fit_diagnostics.run_removal_tests), ("square",)),
    "canonical axes": (partial(prepare_joint_test, fit_diagnostics.run_canonical_analysis), ("square",)),
    "report": (prepare_report, ("tall", "duplicates", "wide")),
    "formula": (lambda study: partial(build_formula, study, 0, 1, "."), ("tall", "categories", "missing")),
    "matching": (lambda study: partial(PredictionBatch.from_source, study.model, study.table_source), COPIED),
    "predictions file": (prepare_predictions_file, ("classes", "missing")),
    "typicality": (partial(prepare_batch_step, "max_typicalities"), ALL),
    "prior estimate": (partial(prepare_batch_step, "prior_estimate"), ALL),
    "model writing": (lambda study: partial(export._serialize_model, study.model), ("wide", "square")),
    "model reading": (prepare_model_reading, ("wide", "square")),
    "study writing": (lambda study: partial(serialize_study, study.inputs), ("tall",)),
    "study reading": (lambda study: partial(deserialize_study, serialize_study(study.inputs)), ("tall",)),
    "training rows": (lambda study: partial(build_training_csv, study), ("missing",)),
    "held-out file": (partial(prepare_metric, lambda study: study.evaluation.export_predictions()), ("classes",)),
}


@pytest.fixture(scope="module", autouse=True)
def isolate_measurements():
    """Import the lazily imported modules, which would count toward a peak, and free the studies afterwards."""
    for name in ("scipy.linalg", "scipy.special", "scipy.stats", "scipy.sparse.csgraph"):
        import_module(name)
    yield
    create_study.cache_clear()


@pytest.mark.parametrize(
    ("shape_name", "job_name"), [(shape, job) for shape in SHAPES for job in JOBS if shape in JOBS[job][1]]
)
def test_reservation_covers_the_peak_without_far_exceeding_it(shape_name, job_name):
    study = create_study(shape_name)
    _ = study.model, study.data.may_have_groups
    peak_bytes, reserved_bytes = measure_job(JOBS[job_name][0](study))
    assert peak_bytes <= (reserved_bytes or MAX_UNRESERVED_BYTES)
    assert reserved_bytes <= MAX_RATIO * peak_bytes + MAX_BLOCK_BYTES
