"""Controlled widgets. The caller owns each value, so it survives a page change and follows edits in the chart."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import inf, isnan
from time import monotonic
from typing import Any

import streamlit as st

from gda.errors import GDAError
from gda.presentation.number_input import format_number_input, parse_number_input
from gda.ui.components.markdown import escape_markdown
from gda.ui.session_state import WidgetBinding, get_session_state, get_widget_value, set_widget_value
from gda.utils import progress

_PROGRESS_DELAY_SECONDS, _PROGRESS_INTERVAL_SECONDS = 0.5, 0.1

type Setter = Callable[[Any], object]


def bind_widget(key: str, value: Any, setter: Setter) -> dict[str, Any]:
    """Return the `key` and `on_change` arguments that make a widget show `value` and pass changes to `setter`.

    The browser can miss a change made elsewhere if the widget is collapsed or the run is interrupted, and would then
    send its stale value as an edit. So the widget's key gets a new version after each such change. The browser shows
    the replaced version a little longer, and a value from it that is not stale is still an edit.
    """
    bindings = get_session_state().widget_bindings
    binding = bindings.setdefault(key, WidgetBinding(0, value, setter, value))
    is_changed_elsewhere = binding.rendered_value != value and not binding.is_edited
    if is_changed_elsewhere:
        binding = bindings[key] = WidgetBinding(binding.version + 1, value, setter, value)
    binding.rendered_value, binding.setter, binding.is_edited = value, setter, False
    widget_key = f"{key}.{binding.version}" if binding.version else key

    def on_change() -> None:
        new_value = get_widget_value(widget_key)
        is_current_version = binding is bindings[key]
        is_stale_value = new_value in (binding.rendered_value, binding.received_value)
        if is_current_version or not is_stale_value:
            binding.rendered_value = binding.received_value = new_value
            binding.is_edited = True
            bindings[key].setter(new_value)

    set_widget_value(widget_key, value)
    return {"key": widget_key, "on_change": on_change}


def render_segmented_control(
    label: str, options: Mapping[Any, str], key: str, value: Any, setter: Setter, **kwargs: Any
) -> None:
    """Render a bound segmented control. `options` maps each value to its label."""
    names = {option: escape_markdown(name) for option, name in options.items()}

    def on_select(option: Any) -> None:
        if option in options:  # Otherwise the event is from an outdated option list.
            setter(option)

    st.segmented_control(
        label,
        list(options),
        format_func=names.__getitem__,
        required=True,
        **bind_widget(key, value, on_select),
        **kwargs,
    )


def render_selectbox(
    label: str, options: Mapping[Any, str], key: str, value: Any, setter: Setter, **kwargs: Any
) -> None:
    """Render a bound selectbox. `options` maps each value, which may be None, to its label."""
    options_by_name: dict[str, Any] = {}
    for option, name in options.items():
        while name in options_by_name:  # The browser identifies options by label.
            name += "\N{NO-BREAK SPACE}"
        options_by_name[name] = option

    def on_select(name: str) -> None:
        if name in options_by_name:  # Otherwise the event is from an outdated option list.
            setter(options_by_name[name])

    selected_name = next(
        (name for name, option in options_by_name.items() if option == value), next(iter(options_by_name), None)
    )
    st.selectbox(label, list(options_by_name), **{"width": 180, **bind_widget(key, selected_name, on_select), **kwargs})


def render_number_input(
    label: str,
    key: str,
    value: float | None,
    setter: Setter,
    low: float = -inf,
    high: float = inf,
    is_proportion: bool = False,
    is_optional: bool = False,
    is_integer: bool = False,
    digits: int = 12,
    normalize: Callable[[str], str] = str.strip,
    **kwargs: Any,
) -> None:
    """Render a bound text input for a number in [`low`, `high`], shown to `digits` significant digits.

    The text passes through `normalize` and `parse_number_input`. If `is_optional`, empty text sets None. If the parser
    or `setter` raises `GDAError`, the value is unchanged and the message is shown under the input.
    """
    errors = get_session_state().number_errors

    def on_input(text: str) -> None:
        errors.pop(key, None)
        try:
            if text.strip():
                parsed = parse_number_input(normalize(text), low, high, is_proportion, is_integer)
                setter(int(parsed) if is_integer else parsed)
            elif is_optional:
                setter(None)
            else:
                raise GDAError("This box needs a number.", code="invalid_value")
        except GDAError as error:
            errors[key] = value_text, str(error)

    value_text = "" if value is None or isnan(value) else format_number_input(value, digits)
    with st.container(width=kwargs.pop("width", 160), gap="xxsmall"):
        st.text_input(label, autocomplete="off", **bind_widget(key, value_text, on_input), **kwargs)
        text_at_error, message = errors.get(key, (None, ""))
        if text_at_error == value_text and not get_session_state().has_page_changed:
            st.container(key=f"gda-error.{key}").caption(f":red[{escape_markdown(message)}]")
        else:
            errors.pop(key, None)


def create_control_row(name: str = "") -> Any:
    """Return a horizontal container that wraps on a narrow screen. `name` is the suffix of its key."""
    return st.container(horizontal=True, vertical_alignment="bottom", key=f"gda-options{name}")


def render_lazy_tabs(key: str, tabs: Mapping[str, Callable[[], object]]) -> None:
    """Render tabs, calling only the open tab's function."""
    for tab, render_tab in zip(st.tabs(list(tabs), key=key, on_change="rerun"), tabs.values(), strict=True):
        if tab.open:
            with tab:
                render_tab()


def render_paginator(label: str, names: Sequence[Any], key: str, page_size: int) -> range:
    """Return the indices of the selected page of `names`. A page menu is rendered if there are several pages."""
    pages = [range(start, min(start + page_size, len(names))) for start in range(0, len(names), page_size)]
    if len(pages) == 1:
        return pages[0]
    titles = [f"{names[page[0]]} to {names[page[-1]]}" if len(page) > 1 else str(names[page[0]]) for page in pages]
    page_indices = get_session_state().pagination_indices
    page_index = page_indices.get(key, 0) % len(pages)
    render_selectbox(
        label, dict(enumerate(titles)), key, page_index, lambda index: page_indices.update({key: index}), width=320
    )
    return pages[page_index]


@contextmanager
def show_progress(text: str) -> Iterator[None]:
    """Show a spinner and a `gda.utils.progress` bar once the block has run for `_PROGRESS_DELAY_SECONDS`.

    Each update of the bar also lets Streamlit interrupt a superseded run.
    """
    next_update_time = monotonic() + _PROGRESS_DELAY_SECONDS

    def update_bar(proportion: float) -> None:
        nonlocal next_update_time
        if monotonic() >= next_update_time:
            bar.progress(min(max(float(proportion), 0.0), 1.0))
            next_update_time = monotonic() + _PROGRESS_INTERVAL_SECONDS

    with st.spinner(text, show_time=True), progress.use_callback(update_bar):
        bar = st.empty()
        try:
            yield
        finally:
            bar.empty()
