"""The Predict page's inputs (model, file of cases, manually entered case) and its charts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from gda.core.schema import Feature
from gda.data.parse_options import ParseOptions
from gda.data.table import Table
from gda.diagnostics.encoded_cases import FeatureValue
from gda.errors import GDAError
from gda.presentation import case_explanation
from gda.presentation.charts.decision_plot import DecisionPlot, Focus, ViewOptions
from gda.presentation.charts.fitted_plot import get_fitted_plot
from gda.presentation.text_format import sort_indices_naturally, truncate_middle
from gda.study import manual_input, prediction_batch
from gda.study.prediction_batch import PredictionBatch
from gda.study.source_files import SavedModel, SourceFile
from gda.study.workspace import Workspace
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import (
    create_control_row,
    render_number_input,
    render_paginator,
    render_segmented_control,
    render_selectbox,
)
from gda.ui.panels import file_input
from gda.ui.panels.decision_chart import DecisionChart
from gda.ui.session_state import get_session_state
from gda.utils.array_types import Floats
from gda.utils.formatting import quote_name

_MAX_INPUT_COUNT = 14
_INPUT_WIDTH = 145
_MAX_MIN_TYPICALITY = 0.5


def render_case_source(workspace: Workspace) -> None:
    study, sources = workspace.study, prediction_batch.list_case_sources(workspace.study)
    titles = {"typed": "One typed case", "fitted": "The fitted table"}
    if study.cases:
        titles["file"] = truncate_middle(study.cases.title, 24)
    if "unlabelled" in sources:
        titles["unlabelled"] = f"Rows with no label ({len(study.data.dataset.unlabelled):,})"

    def on_file(file: SourceFile) -> None:
        workspace.apply_changes(cases=file)

    if len(sources) > 1:
        options = {source: titles[source] for source in sources}
        render_segmented_control(
            "Cases",
            options,
            "case source",
            prediction_batch.get_case_source(study),
            lambda source_name: workspace.apply_changes(case_source=source_name),
        )
    file_input.render_uploader("A file of cases", "cases", on_file)
    file_input.render_paste_input("pasted cases", on_file)


def render_min_typicality(workspace: Workspace) -> None:
    render_number_input(
        "Resembles no class below",
        "min typicality",
        workspace.prediction_model.min_typicality,
        lambda min_typicality: workspace.apply_changes(min_typicality=min_typicality),
        0,
        _MAX_MIN_TYPICALITY,
        is_proportion=True,
        width=320,
        help="A typicality is the chance that a member of the class lies farther from it than the case does. "
        "A case is flagged if every class's is below this limit.",
    )


def render_calibrate_button(workspace: Workspace) -> None:
    """Render a button that calibrates the fitted model. A loaded model's rule has no rows to be derived from again."""
    if not workspace.loaded_model:
        st.button(
            "Calibrate the model",
            on_click=partial(workspace.apply_changes, calibrate=True),
            help="Make every page and download decide by the calibrated probabilities",
        )


def set_parse_options(workspace: Workspace, parse_options: ParseOptions) -> None:
    workspace.apply_changes(case_parse_options=parse_options)


def render_parse_options(workspace: Workspace, table: Table | None = None) -> None:
    """Render the parse options of the file of cases. `table` is that file, parsed with the model's schema."""
    if table_source := workspace.study.cases:
        file_input.render_parse_options("cases reading", table_source, partial(set_parse_options, workspace), table)


def render_assumptions(workspace: Workspace, batch: PredictionBatch) -> None:
    """Show what was assumed about the file of cases, with a button for each alternative."""
    parse_options = batch.table_source.parse_options
    for index, note in enumerate(batch.cases.notes):
        with st.container(horizontal=True, vertical_alignment="center", gap="small"):
            st.caption(escape_markdown(note), width="content")
            if note.remedy and note.remedy.is_applicable(parse_options):
                apply_remedy = partial(set_parse_options, workspace, note.remedy.apply_to(parse_options))
                st.button(escape_markdown(note.remedy.label), f"assumption.{index}", on_click=apply_remedy)


def render_column_aliases(workspace: Workspace) -> None:
    """Render a column menu for each feature that is absent from the file of cases."""
    if workspace.study.cases is None:
        return
    table, features, aliases = (
        workspace.study.cases.table,
        workspace.prediction_model.features,
        dict(workspace.study.config.aliases),
    )
    absent_features = [name for name in features if name not in table]
    if not 0 < len(absent_features) <= _MAX_INPUT_COUNT:
        return

    def set_alias(feature: str, column: str | None) -> None:
        other_aliases = {
            name: alias for name, alias in workspace.study.config.aliases if name != feature and alias != column
        }
        workspace.apply_changes(aliases=other_aliases if column is None else other_aliases | {feature: column})

    matched_columns = {table.resolve_name(name) for name in features if name in table}
    options: dict[str | None, str] = {
        None: "Choose one",
        **{column: column for column in table.columns if column not in matched_columns},
    }
    with create_control_row("aliases"):
        for name in absent_features:
            render_selectbox(
                f"Column for {escape_markdown(name)}",
                options,
                f"alias.{name}",
                aliases.get(name),
                partial(set_alias, name),
            )


def render_feature_inputs(workspace: Workspace) -> None:
    """Render an input for each feature of the manually entered case. An empty input is a missing value."""
    model, case = workspace.prediction_model, manual_input.get_case_values(workspace.study)

    def update_values(changes: dict[str, FeatureValue]) -> None:
        workspace.apply_changes(
            manual_values=dict(workspace.study.config.manual_values)
            | manual_input.get_case_values(workspace.study)
            | changes
        )

    def set_feature(name: str, value: FeatureValue) -> None:
        update_values({name: value})

    with create_control_row("typed"):
        for j in render_paginator("Features", model.features, "typed.group", _MAX_INPUT_COUNT):
            name = model.features[j]
            label, key, value, on_change = (
                escape_markdown(name),
                f"typed.input.{name}",
                case[name],
                partial(set_feature, name),
            )
            if name in model.codings:
                levels = [model.codings[name][k] for k in sort_indices_naturally(model.codings[name])]
                options: dict[str | None, str] = {None: "No value", **{level: level for level in levels}}
                render_selectbox(label, options, f"{key}.category", value, on_change, width=_INPUT_WIDTH)
            elif not isinstance(value, str):
                _render_feature_number_input(model.schema[name], key, value, on_change)
        st.button("Empty all", "gda-empty-all", on_click=update_values, args=(dict.fromkeys(case),), type="tertiary")
        if len(case) > _MAX_INPUT_COUNT:  # Inputs on other pages are hidden but still count.
            filled_count = sum(value is not None for value in case.values())
            st.caption(f"{filled_count:,} of the {len(case):,} features have a value.", width="content")


def _render_feature_number_input(
    feature: Feature, key: str, value: float | None, setter: Callable[[FeatureValue], None]
) -> None:
    """Render an input on the scale of the training table's text: 5.4 for 5.4%."""
    scale = 100 if feature.is_proportion else 1

    def normalize_text(text: str) -> str:
        text = text.strip().removeprefix(feature.unit).removesuffix(feature.unit).strip()
        if feature.unit and text[-1:].isalpha():
            message = f"{quote_name(text)} is not a number in {quote_name(feature.unit)}. Convert it."
            raise GDAError(message, code="unit_mismatch")
        is_grouped = feature.thousands and re.fullmatch(rf"-?[1-9]\d{{0,2}}([{feature.thousands}]\d{{3}})+", text)
        return text.replace(feature.thousands or "", "") if is_grouped else text

    def set_value(typed_value: float | None) -> None:
        setter(typed_value if typed_value is None or scale == 1 else round(typed_value / scale, 14))

    label = (
        f"{feature.name} ({feature.unit})" if feature.unit and f"({feature.unit})" not in feature.name else feature.name
    )
    options: dict[str, Any] = {"is_optional": True, "placeholder": "No value", "width": _INPUT_WIDTH}
    render_number_input(
        escape_markdown(label),
        key,
        None if value is None else scale * value,
        set_value,
        normalize=normalize_text,
        **options,
    )


def render_batch_chart(workspace: Workspace, batch: PredictionBatch) -> None:
    decision_plot = batch.memoize_call(_build_batch_plot, ViewOptions.from_config(workspace.study.config))
    chart = DecisionChart("cases", decision_plot, lambda: workspace.prediction_model, workspace.set_prediction_priors)
    chart.render_chart(partial(case_explanation.build_scene, batch.is_training_data))


def render_manual_case_chart(workspace: Workspace, case: Floats) -> None:
    """Plot the encoded `case` with the training rows, or alone if the model is from a file."""
    model_source = prediction_batch.get_model_source(workspace.study)
    if isinstance(model_source, SavedModel):
        decision_plot = model_source.memoize_call(_build_model_plot, ViewOptions.from_config(workspace.study.config))
    else:
        decision_plot = get_fitted_plot(workspace.study)
    chart = _ManualCaseChart(
        "typed", decision_plot, lambda: workspace.prediction_model, workspace.set_prediction_priors, case
    )
    if get_session_state().plotted_case_bytes != case.tobytes():
        get_session_state().plotted_case_bytes = case.tobytes()
        chart.set_focus(chart.get_initial_focus())
    chart.render_chart(partial(case_explanation.build_scene, True))
    if chart.get_focus().title != case_explanation.MANUAL_CASE_TITLE:
        st.button("Back to my case", on_click=chart.set_focus, args=(chart.get_initial_focus(),))


@dataclass
class _ManualCaseChart(DecisionChart):
    case: Floats

    def get_initial_focus(self) -> Focus:
        return self.decision_plot.select_case(self.case, case_explanation.MANUAL_CASE_TITLE)


def _build_batch_plot(batch: PredictionBatch, view: ViewOptions) -> DecisionPlot:
    return DecisionPlot.from_model(
        batch.model, batch.usable_features, batch.line_numbers[batch.cases.usable], None, view
    )


def _build_model_plot(saved_model: SavedModel, view: ViewOptions) -> DecisionPlot:
    return DecisionPlot.from_model(
        saved_model.model, np.empty((0, len(saved_model.model.features))), np.arange(0), None, view
    )
