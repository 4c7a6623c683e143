"""Controls for the label, the model kind, the priors, the fit options and the plot's projection."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from gda.core.fit_options import KINDS, FitOptions
from gda.core.model import Model
from gda.data.inference.label_column import find_selectable_labels
from gda.diagnostics.feature_importance import select_top_features
from gda.diagnostics.projection import count_canonical_axes
from gda.errors import GDAError
from gda.presentation.charts.decision_plot import ViewOptions
from gda.presentation.tables import column_editor
from gda.presentation.text_format import sort_indices_naturally
from gda.study.training_data import TrainingData
from gda.study.workspace import Workspace
from gda.ui.components.widgets import bind_widget, render_number_input, render_segmented_control, render_selectbox

type OptionsUpdater = Callable[..., None]  # Takes FitOptions fields as keyword arguments.

_COMPONENT_COUNTS = (1, 2, 3, 4, 6, 8)
_DEFAULT_FEATURE_COUNT = 5  # The initial value of `select` when the user switches to a fixed count.


def render_label_menu(workspace: Workspace) -> None:
    """Render the menu of label columns. It is also shown for invalid column options, unless the file is unreadable."""
    data = workspace.study.data
    try:
        titles = data.memoize_call(_build_label_titles)
    except GDAError:
        return
    render_selectbox(
        "Label", titles, "label", next(iter(titles)), lambda label: workspace.apply_changes(label=label), width=150
    )


def _build_label_titles(data: TrainingData) -> dict[tuple[str, ...] | None, str]:
    """Return the menu title of each label, with the current label first."""
    try:
        current = data.dataset.label
    except GDAError:
        current = tuple(
            column.name for column in data.memoize_call(column_editor.build_column_summaries) if column.role == "label"
        )
    choices: dict[tuple[str, ...] | None, str] = {
        (name,): name for name in find_selectable_labels(data.table_source.table)
    }
    return {current or None: " / ".join(current) or "Choose…", **choices}


def render_kind_menu(workspace: Workspace) -> None:
    current = workspace.study.config.fit_options.kind
    titles = {name: model_kind.title for name, model_kind in KINDS.items()}
    if current == "auto":
        titles["auto"] = "Best found"
    render_selectbox("Model", titles, "kind", current, lambda name: workspace.apply_changes(kind=name), width=150)


def render_priors_menu(workspace: Workspace) -> None:
    priors = workspace.study.config.decision_config.priors
    with suppress(GDAError):
        priors = workspace.study.priors
    current = "proportions" if priors is None else "equal" if priors == "equal" else "custom"
    titles = {"proportions": "Class proportions", "equal": "Equal"} | (
        {"custom": "As I set them"} if current == "custom" else {}
    )
    render_selectbox(
        "Priors",
        titles,
        "priors",
        current,
        lambda name: workspace.apply_changes(priors=name if name == "equal" else None),
        width=150,
    )


def get_editable_options(workspace: Workspace) -> FitOptions:
    """Return the fit options that edits start from: the configured ones, or the best candidate's after a search."""
    fit_options = workspace.study.config.fit_options
    if fit_options.kind != "auto":
        return fit_options
    try:
        return workspace.study.fit.fit_options
    except GDAError:
        return FitOptions()


def render_fit_options(workspace: Workspace) -> None:
    """Render the popover with every fit option except `kind`."""

    def update_options(**changes: Any) -> None:
        workspace.apply_changes(fit_options=replace(get_editable_options(workspace), **changes))

    fit_options = get_editable_options(workspace)
    with st.popover("Options", key="options"):
        left, right = st.container(width=620).columns(2, gap="medium")
        with left:
            _render_density_options(fit_options, update_options)
        with right:
            _render_covariance_options(fit_options, update_options)


def _render_density_options(fit_options: FitOptions, update_options: OptionsUpdater) -> None:
    transform = fit_options.transform or "none"
    transforms: dict[Any, str] = {"none": "None", "log": "Log", "power": "Best power"}
    transforms.setdefault(transform, "By column")
    render_segmented_control(
        "Transform skewed columns",
        transforms,
        "transform",
        transform,
        lambda method: update_options(transform=None if method == "none" else method),
    )

    selection_methods = {
        None: "All",
        "auto": "As many as help",
        "stepwise": "Stepwise",
        "count": "The best few, one by one",
    }
    selection_methods |= {"pair": "The best pair", "triple": "The best triple"}
    render_selectbox(
        "Features to keep",
        selection_methods,
        "select",
        "count" if isinstance(fit_options.select, int) else fit_options.select,
        lambda method: update_options(select=_DEFAULT_FEATURE_COUNT if method == "count" else method),
        width="stretch",
    )
    if isinstance(fit_options.select, int):
        render_number_input(
            "How many",
            "select.count",
            fit_options.select,
            lambda count: update_options(select=count),
            low=1,
            is_integer=True,
        )

    counts = {count: str(count) for count in sorted({*_COMPONENT_COUNTS, fit_options.components})}
    render_segmented_control(
        "Clusters in each class",
        counts,
        "components",
        fit_options.components,
        lambda count: update_options(components=count),
    )
    st.toggle(
        "Robust: give outliers less weight",
        **bind_widget("robust", fit_options.robust, lambda is_enabled: update_options(robust=is_enabled)),
    )


def _render_covariance_options(fit_options: FitOptions, update_options: OptionsUpdater) -> None:
    is_automatic, is_full = fit_options.shrinkage == "auto", fit_options.shape == "full"

    def render_slider(name: str, label: str, value: float, is_applicable: bool) -> None:
        binding = bind_widget(name, value, lambda proportion: update_options(**{name: proportion}))
        st.slider(
            f"{name.capitalize()}: {label}", 0.0, 1.0, step=0.01, format="%g", disabled=not is_applicable, **binding
        )

    divisors = {False: "n, maximum likelihood", True: "n − 1, as in R"}
    render_segmented_control(
        "Divisor", divisors, "unbiased", fit_options.unbiased, lambda is_enabled: update_options(unbiased=is_enabled)
    )
    render_slider(
        "pooling",
        "towards the shared covariance",
        float(fit_options.pooling_weight),
        not KINDS[fit_options.kind].has_shared_covariance,
    )
    render_slider(
        "shrinkage",
        "towards the diagonal",
        0.0 if is_automatic else float(fit_options.shrinkage),
        is_full and not is_automatic,
    )
    toggle_binding = bind_widget(
        "auto", is_automatic, lambda is_enabled: update_options(shrinkage="auto" if is_enabled else 0.0)
    )
    st.toggle("Automatic shrinkage (Ledoit-Wolf)", disabled=not is_full, **toggle_binding)
    st.toggle(
        "Calibrate the probabilities",
        help="Corrects them by held-out rows, so that they hold on new cases. The model then has no simple equation.",
        **bind_widget("calibrate", fit_options.calibrate, lambda is_enabled: update_options(calibrate=is_enabled)),
    )


def render_view_options(workspace: Workspace, model: Model) -> None:
    """Render the popover that selects the projection and the highlighted classes."""
    if len(model.features) <= 2 and len(model.classes) == 2:
        return
    popover = st.popover("View", key="view", on_change="rerun")
    if popover.open:  # Its menus may have 50,000 options.
        with popover:
            render_view_menus(workspace, model)


def render_view_menus(workspace: Workspace, model: Model) -> None:
    view = ViewOptions.from_config(workspace.study.config).restrict_to_model(model)
    if len(model.features) > 2:
        _render_projection_options(workspace, model, view)
    if len(model.classes) > 2:
        names = [str(model.classes[k]) for k in sort_indices_naturally(model.classes)]
        binding = bind_widget("highlight", list(view.highlight), lambda names: workspace.apply_changes(highlight=names))
        st.multiselect("Classes to highlight", names, placeholder="All", width=320, **binding)


def _render_projection_options(workspace: Workspace, model: Model, view: ViewOptions) -> None:
    projection_titles = {False: "Canonical axes", True: "Two features"}
    render_segmented_control(
        "Draw",
        projection_titles,
        "plane",
        bool(view.feature_pair),
        lambda is_enabled: workspace.apply_changes(view=select_top_features(model, 2) if is_enabled else ()),
    )
    if view.feature_pair:
        _render_axis_menus(workspace, "view", view.feature_pair, {name: name for name in model.features})
    elif (count := count_canonical_axes(model)) > 2:
        _render_axis_menus(workspace, "axes", view.axes, {i: f"Axis {i + 1}" for i in range(count)})


def _render_axis_menus(workspace: Workspace, field: str, pair: tuple[Any, ...], titles: dict[Any, str]) -> None:
    """Render menus for the x and y axes. Selecting the other axis's value swaps the two."""
    x_axis, y_axis = pair

    def set_axes(*selected: Any) -> None:
        workspace.apply_changes(**{field: (y_axis, x_axis) if selected[0] == selected[1] else selected})

    render_selectbox(
        "Across", titles, f"{field}.across", x_axis, lambda selected: set_axes(selected, y_axis), width=320
    )
    render_selectbox("Up", titles, f"{field}.up", y_axis, lambda selected: set_axes(x_axis, selected), width=320)
