"""Tables of feature importance and canonical axes, and warnings on their validity."""

from contextlib import suppress
from functools import partial

import numpy as np

from gda.diagnostics.feature_importance import compute_rows_per_term
from gda.errors import GDAError
from gda.presentation.tables.result_table import (
    Field,
    ResultTable,
    build_class_table,
    build_matrix_fields,
    format_integer,
    format_text,
)
from gda.presentation.text_format import (
    format_fixed,
    format_p_statement,
    format_p_value,
    format_percent,
    format_significant,
)
from gda.study import fit_diagnostics
from gda.study.fit_result import FitResult
from gda.utils.array_types import Floats, Indices
from gda.utils.formatting import format_names, quote_name

_MIN_ROWS_PER_TERM = 5
_MIN_TOLERANCE = 0.1


def build_importance_section(fit: FitResult) -> tuple[str, ResultTable]:
    """Return a sentence on the top feature and Wilks' lambda, and the features ranked by F to remove."""
    wilks = fit.memoize_call(fit_diagnostics.run_wilks_test)
    removal = fit.memoize_call(fit_diagnostics.run_removal_tests)
    order, names = np.argsort(-removal.wilks_lambdas, kind="stable"), np.array(fit.model.features, dtype=object)
    finding = "The class means differ" if wilks.p_value < 0.05 else "There is no clear sign that the class means differ"
    sentence = (
        f"{quote_name(names[order[0]])} adds most to the other features. {finding}: Wilks' lambda is "
        f"{format_significant(wilks.value)}, F({wilks.df1}, {wilks.df2:.0f}) = {format_significant(wilks.f)}, "
        f"{format_p_statement(wilks.p_value)}."
    )
    fields = [
        Field("Feature", names[order], format_text),
        Field("F to remove", removal.f[order]),
        Field("df", _format_degrees_of_freedom(removal.df1[order], removal.df2[order]), format_text),
        Field("p", removal.p_values[order], format_p_value),
        Field("Wilks' lambda without it", removal.wilks_lambdas[order]),
        Field("Tolerance", removal.tolerance[order], format_fixed),
    ]
    note = "A low tolerance means that the other features nearly repeat it."
    return sentence, ResultTable("What each feature adds", fields, note)


def build_canonical_tables(fit: FitResult) -> list[ResultTable]:
    """Return the eigenvalues, tests, coefficients and centroids of the canonical axes, under the pooled covariance."""
    (axes, centroids, tests), terms = fit.memoize_call(fit_diagnostics.run_canonical_analysis), fit.model.terms
    names = [f"Axis {number + 1}" for number in range(len(axes.eigenvalues))]
    axis_fields = [
        Field("Axis", names, format_text),
        Field("Eigenvalue", axes.eigenvalues),
        Field("Canonical correlation", axes.correlations, format_fixed),
        Field("Proportion of trace", axes.proportion_of_trace, partial(format_percent, digits=2)),
        Field("Wilks' lambda", tests.wilks_lambdas),
        Field("χ²", tests.chi_squares, format_fixed),
        Field("df", tests.df, format_integer),
        Field("p", tests.p_values, format_p_value),
    ]
    raw_fields = build_matrix_fields(
        names, np.vstack([axes.constants, axes.coefficients]), partial(format_significant, digits=6)
    )
    return [
        ResultTable(
            "Canonical axes",
            axis_fields,
            "Wilks' lambda and Bartlett's χ² test each axis together with all later ones.",
        ),
        ResultTable(
            "Raw canonical coefficients",
            [Field("Term", ["Constant", *terms], format_text), *raw_fields],
            "A score is the constant plus each feature times its coefficient. Its SD within classes is 1.",
        ),
        build_class_table("Class centroids", fit.model.classes, build_matrix_fields(names, centroids, format_fixed)),
        ResultTable(
            "Standardised coefficients",
            [
                Field("Feature", terms, format_text),
                *build_matrix_fields(names, axes.standardized_coefficients, format_fixed),
            ],
            "Weights per standard deviation within classes. Each axis's largest is made positive.",
        ),
        ResultTable(
            "Structure coefficients",
            [Field("Feature", terms, format_text), *build_matrix_fields(names, axes.structure_matrix, format_fixed)],
            "Correlations of each feature with each axis, within classes.",
        ),
    ]


def list_warnings(fit: FitResult) -> list[str]:
    """Return the sample-size and ranking warnings."""
    return [*list_sample_size_warnings(fit), *list_ranking_warnings(fit)]


def list_sample_size_warnings(fit: FitResult) -> list[str]:
    model = fit.model
    if (ratio := compute_rows_per_term(model)) >= _MIN_ROWS_PER_TERM:
        return []
    subject_phrase = "The table has" if model.gaussians.has_shared_covariance else "The smallest class has"
    if model.mixture is not None and not model.gaussians.has_shared_covariance:
        subject_phrase = "The clusters of the smallest class have"
    size_phrase = (
        "fewer rows than features" if ratio < 1 else f"only {np.floor(10 * ratio) / 10:g} rows for each feature"
    )
    return [
        f"{subject_phrase} {size_phrase}; {_MIN_ROWS_PER_TERM} for each is the usual minimum. Coefficients, "
        "rankings and the plot fit chance, so judge the model by its held-out error, or keep fewer features."
    ]


def list_ranking_warnings(fit: FitResult) -> list[str]:
    """Return a sentence for each violated assumption of the tests and the canonical coefficients."""
    model, sentences = fit.model, []
    with suppress(GDAError):
        tolerance = fit.memoize_call(fit_diagnostics.run_removal_tests).tolerance
        if names := [model.features[j] for j in np.argsort(tolerance) if tolerance[j] < _MIN_TOLERANCE]:
            sentences.append(
                f"Collinear: the other features explain over {1 - _MIN_TOLERANCE:.0%} of {format_names(names, 5)}. "
                "Features that stand in for each other can all rank low, and their coefficients can change sign, so "
                "the top of this ranking need not be the best set."
            )
    if model.mixture is not None:
        sentences.append("These tests and axes assume one Gaussian for each class. Your model has several.")
    elif not model.gaussians.has_shared_covariance:
        sentences.append("These tests and axes assume one shared covariance, so they miss differences in variance.")
    if fit.fit_options.robust:
        sentences.append("These tests and axes give outliers their full weight, which your model does not.")
    if fit.fit_options.select:
        sentences.append("The features were selected on these same rows, so the p-values are too small.")
    if model.has_missing_values:
        sentences.append("The joint tests count incomplete rows in full, so their p-values are somewhat too small.")
    return sentences


def _format_degrees_of_freedom(df1: Floats | Indices, df2: Floats | Indices) -> list[str]:
    return [f"{a:.0f}, {b:.0f}" for a, b in zip(df1, df2, strict=True)]
