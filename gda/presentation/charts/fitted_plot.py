"""The decision plot of a study's model and training rows."""

from dataclasses import replace

from gda.presentation.charts.decision_plot import DecisionPlot, ViewOptions
from gda.study.fit_diagnostics import reserve_decomposition_memory
from gda.study.fit_result import FitResult
from gda.study.study import Study


def get_fitted_plot(study: Study) -> DecisionPlot:
    """Return the cached plot in the configured view."""
    return study.fit.memoize_call(_build_fitted_plot, ViewOptions.from_config(study.config))


def _build_fitted_plot(fit: FitResult, view: ViewOptions) -> DecisionPlot:
    with reserve_decomposition_memory(fit, "Drawing the decision regions"):
        decision_plot = DecisionPlot.from_model(
            fit.model, fit.data.training_set.matrix, fit.data.line_numbers, fit.data.training_set.class_indices, view
        )
    return replace(decision_plot, table=fit.data.dataset.table)
