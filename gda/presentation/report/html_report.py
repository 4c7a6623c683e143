"""The self-contained HTML report: results and methods, followed by an appendix of long tables."""

from collections.abc import Callable
from datetime import date
from importlib.resources import files
from itertools import combinations
from typing import Any

import msgspec
from jinja2 import Environment

from gda.errors import GDAError
from gda.presentation import calibration_summary, evaluation_summary, model_parameters
from gda.presentation.charts import assumption_checks
from gda.presentation.charts.decision_plot import DecisionPlot
from gda.presentation.charts.plotly_bundle import build_plotly_bundle
from gda.presentation.charts.scene import Panel, encode_json
from gda.presentation.codegen import scripts
from gda.presentation.report import methods
from gda.presentation.report.print_layout import paginate_table
from gda.presentation.tables import (
    data_summary,
    descriptive_tables,
    equation,
    feature_tables,
    search_ranking,
)
from gda.presentation.tables.result_table import Field, ResultTable, format_text
from gda.presentation.text_format import format_fixed, sort_indices_naturally
from gda.study.fit_diagnostics import compute_training_log_likelihood
from gda.study.memory_budget import InsufficientMemoryError
from gda.study.metrics import get_calibration_metrics
from gda.study.study import Study
from gda.version import VERSION


class Verbatim(str):
    """Preformatted text: code or an equation."""


type ReportItems = list[str | ResultTable | Panel]

_PACKAGE = files("gda.presentation")
_MAX_BODY_TERMS = 30  # With more terms, feature tables move to the appendix and matrices are omitted.
_MAX_MATRICES = 10
_MAX_FEATURE_NAMES = 500
_MAX_PAIRWISE_CLASSES = 4


def render_report(study: Study, decision_plot: DecisionPlot) -> bytes:
    model = study.model

    def render_section(*builders: Callable[[Study], Any]) -> list[dict[str, Any]]:
        return [_render_block(item) for builder in builders for item in _try_build_items(builder, study)]

    has_few_terms = len(model.terms) <= _MAX_BODY_TERMS
    has_short_equation = len(model.classes) == 2 and len(model.terms) <= equation.MAX_TERMS_PER_LINE
    features = render_section(
        _build_feature_items, lambda study: study.fit.memoize_call(feature_tables.build_importance_section)
    )
    body = {
        "Result": render_section(
            _build_headline_items, lambda study: _build_equation_items(study) if has_short_equation else []
        ),
        "Methods": render_section(
            methods.describe_data,
            methods.describe_estimation,
            evaluation_summary.describe_methods,
            lambda _: f"The analysis used GDA Dashboard {VERSION}.",
        ),
        "Performance": render_section(
            evaluation_summary.build_report_items,
            lambda study: calibration_summary.build_report_items(
                study.evaluation.predictions, get_calibration_metrics(study)
            ),
        ),
        "Decision regions": render_section(
            lambda _: [decision_plot.build_panel(model, None, None), decision_plot.build_caption(model)]
        ),
        "Features": features if has_few_terms else [],
        "Assumptions": render_section(lambda study: map(str, assumption_checks.check_assumptions(study))),
    }
    appendix = {
        "The data": render_section(_build_data_items),
        "The search": render_section(search_ranking.build_report_items),
        "Features": [] if has_few_terms else features,
        "Canonical axes": render_section(lambda study: study.fit.memoize_call(feature_tables.build_canonical_tables)),
        "Equations": render_section(
            lambda study: [] if has_short_equation else _build_equation_items(study), _build_coefficient_items
        ),
        "Parameters": render_section(_build_parameter_items),
        "Code": render_section(lambda study: [Verbatim(scripts.generate_python_script(study))]),
    }
    description = f"{study.fit.effective_options.description} on {study.table_source.title}"
    template = Environment(autoescape=True).from_string(
        (_PACKAGE / "report/templates/report.html").read_text(encoding="utf-8")
    )
    return template.render(
        title=f"{title}: {description}" if (title := study.config.title.strip()) else description,
        today=date.today().isoformat(),
        body=body,
        appendix=appendix,
        tables_css=(_PACKAGE / "tables/tables.css").read_text(encoding="utf-8"),
        plotly=build_plotly_bundle().decode(),
    ).encode()


def _try_build_items(builder: Callable[[Study], Any], study: Study) -> ReportItems:
    """Return the items of `builder(study)`, or the message of its `GDAError`. A memory error propagates."""
    try:
        items = builder(study)
        return [items] if isinstance(items, str) else list(items)
    except InsufficientMemoryError:
        raise
    except GDAError as error:
        return [str(error)]


def _build_headline_items(study: Study) -> ReportItems:
    return [
        " ".join(evaluation_summary.build_headline(study)),
        evaluation_summary.describe_rule(study),
        *feature_tables.list_sample_size_warnings(study.fit),
    ]


def _build_feature_items(study: Study) -> ReportItems:
    return [
        *study.fit.memoize_call(feature_tables.list_ranking_warnings),
        *study.fit.memoize_call(descriptive_tables.build_descriptive_tables),
    ]


def _build_data_items(study: Study) -> ReportItems:
    dataset, model, credit = study.data.dataset, study.model, study.table_source.file.credit
    items: ReportItems = [f"Credit: {credit}"] if credit else []
    items += map(str, (*study.data.notes, *model.notes))
    if len(model.features) > methods.MAX_LISTED_NAMES:
        suffix = "; the model file has the rest" if len(model.features) > _MAX_FEATURE_NAMES else ""
        items.append(f"The features are {', '.join(model.features[:_MAX_FEATURE_NAMES])}{suffix}.")
    if model.transforms:
        formulas = [transform.format_formula(name) for name, transform in model.transforms.items()]
        items.append(
            ResultTable(
                "Transforms",
                [Field("Feature", list(model.transforms), format_text), Field("As", formulas, format_text)],
            )
        )
    exclusion_tables = (
        data_summary.build_excluded_columns_table(dataset),
        data_summary.build_excluded_rows_table(dataset),
    )
    return [*items, *(result_table for result_table in exclusion_tables if len(result_table.fields[0].values))]


def _build_equation_items(study: Study) -> ReportItems:
    """Return a linear model's equations: of all class pairs for few classes, otherwise of the selected pair."""
    model = study.model
    if not model.is_linear:
        return []
    pairs = [equation.get_class_pair(study)]
    if 2 < len(model.classes) <= _MAX_PAIRWISE_CLASSES:
        pairs = list(combinations(sort_indices_naturally(model.classes), 2))
    items: ReportItems = []
    for formatted in (equation.format_equation(study, a, b) for a, b in pairs):
        if not formatted.weights:  # A table of weights would duplicate the coefficients table.
            items += [Verbatim(formatted.text), formatted.note]
    return items


def _build_coefficient_items(study: Study) -> ReportItems:
    model = study.model
    if model.is_calibrated:
        return [model_parameters.CALIBRATED_SCORE_NOTE]
    if model.mixture is not None:
        return ["A class's score is the log of its prior times the weighted sum of its clusters' Gaussian densities."]
    if model.is_linear:
        formula = "δ(x) = bᵀx + c, with b = Σ⁻¹μ and c = −½ μᵀΣ⁻¹μ + log π"
        return [f"Each class's score is {formula}.", model_parameters.build_coefficients_table(model)]
    formula = "g(x) = xᵀAx + bᵀx + c, with A = −½ Σ⁻¹, b = Σ⁻¹μ and c = −½ μᵀΣ⁻¹μ − ½ log|Σ| + log π"
    items: ReportItems = [f"Each class's score is {formula}."]
    if classes := _select_matrix_classes(study):
        items += [
            model_parameters.build_coefficients_table(model),
            *(model_parameters.build_quadratic_table(model, k) for k in classes),
        ]
    return items


def _build_parameter_items(study: Study) -> ReportItems:
    model, classes = study.model, _select_matrix_classes(study)
    items: ReportItems = [
        model_parameters.build_class_summary_table(model),
        model_parameters.build_standard_deviation_table(study.fit),
    ]
    if model.mixture is not None:
        items.append(model_parameters.build_components_table(model))
    items += [model_parameters.build_covariance_table(model, k) for k in classes]
    if len(classes) < (1 if model.uncalibrated.is_linear else len(model.classes)):
        items.append("The model file holds the covariance matrices that are too many or too large to print.")
    training_log_likelihood = study.fit.memoize_call(compute_training_log_likelihood, tuple(model.priors.tolist()))
    qualifier = " before calibration" if model.is_calibrated else ""
    return [*items, f"The log-likelihood{qualifier} is {format_fixed(training_log_likelihood, 2)}."]


def _select_matrix_classes(study: Study) -> list[int]:
    """Return the indices of the classes whose matrices are printed."""
    model = study.model
    if len(model.terms) > _MAX_BODY_TERMS:
        return []
    return sort_indices_naturally(model.classes)[: 1 if model.uncalibrated.is_linear else _MAX_MATRICES]


def _render_block(item: str | ResultTable | Panel) -> dict[str, Any]:
    if isinstance(item, ResultTable):
        return {"table": paginate_table(item)}
    if not isinstance(item, Panel):
        return {"verbatim" if isinstance(item, Verbatim) else "text": item}
    legend_entry_count = sum("name" in trace for trace in item.traces)
    legend = item.layout["legend"] | {"maxheight": 1000}  # A printed legend cannot scroll.
    layout = item.layout | {"legend": legend, "height": 360 + 10 * legend_entry_count}
    figure = msgspec.json.decode(encode_json({"data": item.traces, "layout": layout}))
    return {"figure": figure, "label": item.description}
