"""Results of the skewness, cluster, outlier and Box's M tests, as notes with remedies, a Q-Q plot and a table."""

from gda.core.fit_options import FitOptions
from gda.core.model import Model
from gda.diagnostics.assumptions import WithinClassDistances
from gda.diagnostics.distribution_shape import MIN_BIMODALITY_ROWS, DistributionShape
from gda.errors import GDAError, Note, Remedy
from gda.presentation.charts.scene import Panel
from gda.presentation.style import GRAY, build_axis, build_layout, build_line, build_markers
from gda.presentation.tables.result_table import Field, ResultTable, build_class_field, build_lazy_table, format_text
from gda.presentation.text_format import escape_plot_text, format_fixed, format_p_statement, sort_indices_naturally
from gda.study import memory_budget
from gda.study.fit_diagnostics import compute_qq_plots, compute_training_distances, run_box_m_test, run_shape_tests
from gda.study.fit_result import FitResult
from gda.study.study import Study
from gda.utils.formatting import format_count, format_names

_MAX_QQ_POINTS = 2_000
_SUGGESTED_COMPONENT_COUNT = 3


def check_assumptions(study: Study) -> list[Note]:
    """Return one note per check, those with a remedy first. Remedies apply to the fitted model's `FitOptions`."""
    try:
        return study.fit.memoize_call(_build_notes)
    except memory_budget.InsufficientMemoryError as error:
        return [Note(str(error))]


def build_qq_panel(study: Study) -> Panel | None:
    """Return the chi-square Q-Q plot, or None for a mixture, a wide model or a model with no numeric term."""
    model, distances = study.fit.model, study.fit.memoize_call(compute_training_distances)
    if model.mixture or model.gaussians.is_wide or not distances.observed_counts.any():
        return None
    plots = study.fit.memoize_call(compute_qq_plots, max(_MAX_QQ_POINTS // len(model.classes), 30))
    max_quantile = max(plot.expected.max(initial=0) for plot in plots)
    traces = [build_line((0, max_quantile), (0, max_quantile), GRAY, 1, "dot")]
    for k in sort_indices_naturally(model.classes):
        hover_text = [f"line {number:,}" for number in study.data.line_numbers[plots[k].row_indices].tolist()]
        name = escape_plot_text(model.classes[k])
        traces.append(build_markers(plots[k].expected, plots[k].observed, k, 5, 0.8, name=name, hovertext=hover_text))
    x_axis, y_axis = build_axis("Chi-square quantile"), build_axis("Squared distance to own class")
    return Panel("Chi-square Q-Q plot", traces, build_layout(x_axis, y_axis, "Gaussian classes follow the line"))


def build_outliers_table(study: Study) -> ResultTable | None:
    distances = study.fit.memoize_call(compute_training_distances)
    outlier_rows = distances.outlier_indices

    def build_fields(row_slice: slice) -> list[Field]:
        rows = outlier_rows[row_slice]
        return [
            Field("Line", study.data.line_numbers[rows], format_text),
            build_class_field("Class", study.fit.model.classes, distances.class_indices[rows]),
            Field("Squared distance", distances.squared[rows]),
            Field("Limit", distances.thresholds[rows]),
        ]

    note = "For Gaussian data, the probability that any row exceeds the limit is about 5%."
    return build_lazy_table("Outlying rows", len(outlier_rows), build_fields, note) if len(outlier_rows) else None


def _build_notes(fit: FitResult) -> list[Note]:
    model, options = fit.model, fit.model.recipe or FitOptions()
    if model.encoding.indicator_mask.all():
        return [Note("Every feature is a category, so there is no Gaussian shape to check.")]
    shape_tests, distances = fit.memoize_call(run_shape_tests), fit.memoize_call(compute_training_distances)
    notes = [
        _describe_skewness(shape_tests, options),
        _describe_clusters(shape_tests, model),
        _describe_outliers(distances, shape_tests, model, options),
    ]
    if not model.mixture:
        notes.append(_describe_box_m(fit))
    if model.encoding.indicator_mask.any():
        notes.append(Note("These checks leave out the categories, which are not assumed to be bell-shaped."))
    return sorted(notes, key=lambda note: note.remedy is None)


def _describe_skewness(shape_tests: DistributionShape, options: FitOptions) -> Note:
    if not shape_tests.skewed_features:
        return Note(f"No column is clearly skewed{' after the transform' if options.transform else ''}.")
    names = shape_tests.skewed_features
    finding = f"{format_count(len(names), 'column is', 'columns are')} skewed: {format_names(names, 4)}."
    if options.transform == "power":
        return Note(f"Even after the transform, {finding} No power evens out values that pile up at one end.")
    remedy = Remedy("Transform the columns", {"transform": "power"})
    return Note(f"{finding} A power transform, such as a log, pulls a long tail in.", remedy)


def _describe_clusters(shape_tests: DistributionShape, model: Model) -> Note:
    if model.mixture:
        return Note(
            "Each class is a mixture of clusters, so Box's M and the Q-Q plot, which assume one Gaussian, do not apply."
        )
    if model.class_counts is not None and model.class_counts.max() < MIN_BIMODALITY_ROWS:
        return Note("The classes have too few rows to show whether they fall into clusters.")
    if not shape_tests.bimodal_classes:
        return Note("No class clearly falls into separate clusters.")
    names = format_names(model.classes[list(shape_tests.bimodal_classes)], 4)
    remedy = Remedy(
        f"Fit {_SUGGESTED_COMPONENT_COUNT} clusters in each class", {"components": _SUGGESTED_COMPONENT_COUNT}
    )
    return Note(f"The rows of {names} fall into several clusters, which one Gaussian cannot follow.", remedy)


def _describe_outliers(
    distances: WithinClassDistances, shape_tests: DistributionShape, model: Model, options: FitOptions
) -> Note:
    if not (outlier_count := len(distances.outlier_indices)):
        return Note("No row is farther from its class than chance allows.")
    finding = f"{format_count(outlier_count, 'row is', 'rows are')} unusually far from the class."
    remedy = (
        None if options.robust or model.gaussians.is_wide else Remedy("Give far rows less weight", {"robust": True})
    )
    if shape_tests.skewed_features and options.transform != "power":
        return Note(f"{finding} The skewed columns are the likely cause, so deal with those first.")
    if distances.has_heavy_tails:
        return Note(f"{finding} That is too many for entry errors: the tails are heavier than a Gaussian's.", remedy)
    return Note(f"{finding} So few may be entry errors: check the lines listed below before you remove any.", remedy)


def _describe_box_m(fit: FitResult) -> Note:
    model = fit.model
    if model.gaussians.is_wide:
        return Note("With so many features for the rows, Box's M and the Q-Q plot do not apply.")
    try:
        result = fit.memoize_call(run_box_m_test)
    except memory_budget.InsufficientMemoryError:
        raise
    except GDAError as error:
        return Note(str(error))
    test_summary = (
        f"Box's M gives chi-square {format_fixed(result.chi_square)} on {result.df:,} degrees of freedom, "
        f"{format_p_statement(result.p_value)}"
    )
    observed_counts = fit.memoize_call(compute_training_distances).observed_counts
    if observed_counts.min() < observed_counts.max():
        test_summary += " (approximate, because of the missing values)"
    if result.p_value >= 0.001:
        return Note(f"The classes may well share one covariance: {test_summary}, against a customary level of 0.001.")
    remedy = Remedy("Use QDA", {"kind": "qda"}) if model.gaussians.has_shared_covariance else None
    return Note(
        f"The classes seem to differ in covariance, though heavy tails also set this test off: {test_summary}.", remedy
    )
