"""A fitted model's parameter estimates and discriminant functions, as tables and LaTeX."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gda.core.fit_options import FitOptions
from gda.core.model import Model
from gda.diagnostics.descriptive_statistics import detect_binary_columns
from gda.diagnostics.feature_importance import compute_fisher_ratios
from gda.presentation import latex
from gda.presentation.charts.decision_plot import DecisionPlot, Focus
from gda.presentation.charts.scene import Scene, Viewport
from gda.presentation.tables.html_table import Html, render_class_label, render_table
from gda.presentation.tables.result_table import (
    MAX_CLASS_COLUMNS,
    Field,
    ResultTable,
    build_class_field,
    build_matrix_fields,
    format_integer,
    format_text,
)
from gda.presentation.text_format import (
    format_mean_and_sd,
    format_percent,
    format_significant,
    sort_indices_naturally,
    truncate_middle,
)
from gda.study.fit_diagnostics import compute_term_moments
from gda.study.fit_result import FitResult
from gda.utils.array_types import Floats

MAX_EQUATION_TERMS = 4
MAX_MATRIX_TERMS = 500
CALIBRATED_SCORE_NOTE = (
    "This model is calibrated, so its scores are not polynomials, and no equation or table of coefficients gives its "
    "probabilities and decisions. The model file and the Python code do."
)
_MAX_OVERVIEW_COLUMNS = 5


def format_estimator_formulas(options: FitOptions) -> str:
    """Return LaTeX for the estimators of the priors, means and covariances under `options`."""
    class_divisor, pooled_divisor = ("n_k - 1", "n - K") if options.unbiased else ("n_k", "n")
    covariance = rf"\frac{{S_k}}{{{class_divisor}}}"
    if options.pooling_weight == 1:
        covariance = rf"\frac{{\sum_j S_j}}{{{pooled_divisor}}}"
    elif options.pooling:
        class_weight, pooled_weight = f"{1 - options.pooling:g}", f"{options.pooling:g}"
        covariance = (
            rf"\frac{{{class_weight}\,S_k + {pooled_weight}\sum_j S_j}}"
            rf"{{{class_weight}\,({class_divisor}) + {pooled_weight}\,({pooled_divisor})}}"
        )
    if options.shape == "diagonal":
        covariance = rf"\operatorname{{diag}}\Big({covariance}\Big)"
    elif options.shape == "spherical":
        covariance = rf"\tfrac1p \operatorname{{tr}}\Big({covariance}\Big)\, I"
    elif options.shrinkage:
        intensity = r"\gamma" if options.shrinkage == "auto" else f"{options.shrinkage:g}"
        covariance = rf"(1 - {intensity})\,C + {intensity} \operatorname{{diag}}(C), \quad C = {covariance}"
    return latex.align_equations(
        [
            r"\hat\pi_k &= \frac{n_k}{n} \qquad \hat\mu_k = \frac{1}{n_k}\sum_{y_i = k} x_i",
            r"S_k &= \sum_{y_i = k} (x_i - \hat\mu_k)(x_i - \hat\mu_k)^\top",
            rf"\hat\Sigma_k &= {covariance}",
            r"\ell &= \sum_i \big[\log \pi_{y_i} + \log N(x_i; \hat\mu_{y_i}, \hat\Sigma_{y_i})\big]",
        ]
    )


def describe_estimation(fit: FitResult, has_custom_priors: bool) -> str:
    """Return Markdown on how `fit` differs from the formulas of `format_estimator_formulas`."""
    model, options = fit.model, fit.fit_options
    remarks = {
        "Here $x$ is a row after its transforms.": model.transforms,
        "A category enters as indicators, whose part of the covariance all classes share.": model.codings,
        "A category's indicators count as one block: no correlation within it is dropped or shrunk.": (
            model.codings and not options.needs_full_rank
        ),
        "Missing values enter by expectation-maximisation, through their conditional means and covariances.": (
            model.has_missing_values
        ),
        "These formulas are for one Gaussian in each class. Here each cluster takes the place of a class.": (
            model.mixture is not None
        ),
        "Rows are weighted by their membership of each cluster.": model.mixture and (options.refine or options.robust),
        "Rows are weighted as under a $t$ distribution with 5 degrees of freedom.": options.robust,
        "These are the Gaussians before calibration, which changes only the probabilities.": model.is_calibrated,
        "Your priors take the place of $n_k / n$. They change no mean and no covariance.": has_custom_priors,
    }
    return " ".join(remark for remark, is_applicable in remarks.items() if is_applicable)


def build_overview_table(fit: FitResult) -> Html:
    """Return each class's observed mean and own standard deviation of the terms with the largest Fisher ratios."""
    model, names = fit.model, fit.model.terms
    term_indices, caption = np.arange(len(names)), "Each class's mean ± SD"
    if len(term_indices) > _MAX_OVERVIEW_COLUMNS:
        term_indices = np.argsort(-compute_fisher_ratios(model), kind="stable")[:_MAX_OVERVIEW_COLUMNS]
        caption += f": the {_MAX_OVERVIEW_COLUMNS} of {len(names):,} that differ most"
    numeric_indices = tuple(term_indices[~model.encoding.indicator_mask[term_indices]].tolist())
    moments = fit.memoize_call(compute_term_moments, numeric_indices)
    features = [model.features[j] for j in model.encoding.feature_indices[list(numeric_indices)]]
    is_binary = detect_binary_columns(fit.data.dataset.X[features].to_numpy(np.float64))

    def format_cell(k: int, j: int) -> str:
        if j not in numeric_indices:
            return format_percent(model.means[k, j].clip(0, 1), 0)
        column = numeric_indices.index(j)
        if is_binary[column] and features[column] not in model.transforms:
            return format_percent(moments.means[k, column], 0)
        return format_mean_and_sd(moments.means[k, column], moments.standard_deviations[k, column])

    order = sort_indices_naturally(model.classes)
    cells = [
        ["", *(render_class_label(k, truncate_middle(model.classes[k], 18)) for k in order)],
        ["Rows", *(format_integer(np.asarray(model.class_counts)[k]) for k in order)],
        *([truncate_middle(names[j], 24), *(format_cell(k, j) for k in order)] for j in term_indices.tolist()),
    ]
    headings, *rows = cells if len(order) <= _MAX_OVERVIEW_COLUMNS else zip(*cells, strict=True)
    return render_table(headings, rows, caption, css_class="gda-glance")


def build_scene(
    estimates: Html, decision_plot: DecisionPlot, model: Model, focus: Focus, viewport: Viewport | None
) -> Scene:
    """Return the scene of `decision_plot`, with `estimates` above its score table."""
    plot_scene = decision_plot.build_scene(model, focus, viewport)
    return plot_scene._replace(
        sentence=f"{plot_scene.sentence} Click a row to score it.", readout=estimates + plot_scene.readout
    )


def build_class_summary_table(model: Model) -> ResultTable:
    rows, names = np.vstack([model.priors, model.means.T]), ["Prior", *model.terms]
    if model.class_counts is None:
        return _build_term_table("Priors and means", model, names, rows)
    return _build_term_table("Counts, priors and means", model, ["Rows", *names], np.vstack([model.class_counts, rows]))


def build_standard_deviation_table(fit: FitResult) -> ResultTable:
    """Return the model's standard deviations. If it pools them, each class's own precede the pooled one."""
    model, title = fit.model, "Standard deviations"
    indices = np.flatnonzero(~model.encoding.indicator_mask)
    if not (model.uncalibrated.is_linear and len(indices)):
        return _build_term_table(title, model, model.terms, model.standard_deviations.T, "As the model estimates them.")
    moments = fit.memoize_call(compute_term_moments, tuple(indices.tolist()))
    divisor = "n − K" if fit.fit_options.unbiased else "n"
    note = (
        f"Each class's own is as observed, with divisor n − 1. The model uses the pooled one, with divisor {divisor}."
    )
    table = _build_term_table(title, model, [model.terms[j] for j in indices], moments.standard_deviations.T, note)
    pooled_field = Field("Pooled", model.standard_deviations[0, indices], _format_parameter)
    return replace(table, fields=[*table.fields, pooled_field])


def build_components_table(model: Model) -> ResultTable:
    """Return the class, weight and mean of each mixture component."""
    assert model.mixture is not None
    fields = [
        build_class_field("Class", model.classes, model.mixture.component_classes),
        Field("Weight", model.mixture.weights),
        *build_matrix_fields(model.terms, model.gaussians.means, _format_parameter),
    ]
    return ResultTable("Clusters and their means", fields)


def build_covariance_table(model: Model, k: int) -> ResultTable:
    """Return the covariance of class `k`. Raises `GDAError` if the model is too wide for a dense matrix."""
    title = "Shared covariance" if model.uncalibrated.is_linear else f"Covariance of {model.classes[k]}"
    names = model.terms
    note = "" if model.mixture is None else "Of the whole class, over all its clusters."
    return ResultTable(
        title, [Field("Feature", names, format_text), *build_matrix_fields(names, model.covariances[k])], note
    )


def build_coefficients_table(model: Model) -> ResultTable:
    """Return the constant and linear coefficients of each class's score. Raises `GDAError` if there are none."""
    coefficients = np.array(
        [np.append(c, b) for _, b, c in map(model.compute_score_coefficients, range(len(model.classes)))]
    )
    note = "Add up the constant and each feature times its coefficient. The class with the largest sum is likeliest."
    if not model.is_linear:
        note = "A class's score is its constant, plus each feature times its coefficient, plus its quadratic part."
    return _build_term_table("Discriminant coefficients", model, ["Constant", *model.terms], coefficients.T, note)


def build_quadratic_table(model: Model, k: int) -> ResultTable:
    fields = [
        Field("Feature", model.terms, format_text),
        *build_matrix_fields(model.terms, model.compute_score_coefficients(k)[0], _format_parameter),
    ]
    return ResultTable(
        f"Quadratic part of {model.classes[k]}", fields, "Each entry multiplies its row's and its column's feature."
    )


def format_score_equation(model: Model, k: int) -> str:
    """Return LaTeX for the score of class `k` as a polynomial."""
    name = rf"\delta_{{{k + 1}}}(x)" if model.is_linear else f"g_{{{k + 1}}}(x)"
    return f"{name} &= {latex.format_polynomial(*model.compute_score_coefficients(k), 6)}"


def _build_term_table(title: str, model: Model, names: Sequence[str], values: Floats, note: str = "") -> ResultTable:
    """Return a table with one column per class, from `values` (len(names), K)."""
    order = sort_indices_naturally(model.classes)
    fields = [
        Field("Term", names, format_text),
        *build_matrix_fields(model.classes[order].tolist(), values[:, order], _format_parameter),
    ]
    return ResultTable(title, fields, note, max_columns=MAX_CLASS_COLUMNS)


def _format_parameter(value: float) -> str:
    return format_significant(value, 6)
