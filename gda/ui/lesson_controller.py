"""Binds a lesson's steps and state to the session, the URL query, the widgets and the live chart."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from gda.errors import GDAError
from gda.lessons.course import Course, Step
from gda.lessons.lesson_state import LessonState
from gda.presentation.charts.scene import Scene, Viewport
from gda.ui.components import widgets
from gda.ui.components.asset_loader import mount_script
from gda.ui.components.chart import LiveChart
from gda.ui.error_handler import set_recovery_actions
from gda.ui.navigation import PAGES, get_page_path
from gda.ui.session_state import RecoveryAction, get_session_state


class LessonController[State: LessonState]:
    """Create one at the top of a lesson's page. A URL query overrides the state stored in the session."""

    def __init__(self, name: str, course: Course[State]) -> None:
        self.name, self._course = name, course
        set_recovery_actions(lambda: [RecoveryAction("Reset the lesson", self._clear_state)])
        self._progress = get_session_state().lessons[name]
        query, has_page_changed = st.query_params.to_dict(), get_session_state().has_page_changed
        link_error = self._load_query(query, has_page_changed)
        self._update_url(query, has_page_changed)
        if len(course.steps) > 1:
            self._render_step_bar()
        # Created even if empty, so that the chart keeps its position in the element tree and is not remounted.
        self.options_row, self.notes_container = widgets.create_control_row(), st.container(gap="xsmall")
        if link_error:
            self.notes_container.warning(link_error, icon=":material/link_off:")

    def _clear_state(self) -> None:
        """Delete the lesson's state and the quiz answers from the session, and the query that would restore it."""
        get_session_state().lessons.pop(self.name, None)
        get_session_state().quiz_answers = {}
        st.query_params.clear()

    def _load_query(self, query: dict[str, str], has_page_changed: bool) -> str:
        """Load the state in `query` unless it is already known. Return the error message of an invalid query, or ""."""
        progress = self._progress
        # A quick second click still sends the query from before the first, which must not revert both.
        is_stale_query = progress.is_edited or query in progress.known_queries
        is_new_query = bool(query) if has_page_changed else not is_stale_query
        is_current_state = query == self._encode_query()
        if not is_new_query or is_current_state:
            return ""
        try:
            progress.step_index, state = self._course.decode_query(query)
        except GDAError as error:
            progress.step_index = 0
            with suppress(GDAError):
                progress.step_index, _ = self._course.decode_query({"step": query.get("step", "explore")})
            self.load_state(self.step.initial_state)
            return str(error)
        # A history entry lacks an edit that was made just before its step was left, and any imported classes.
        is_history_entry = not has_page_changed and query == progress.step_queries.get(progress.step_index)
        self.load_state(self.state if is_history_entry else state)
        return ""

    def _update_url(self, query: dict[str, str], has_page_changed: bool) -> None:
        """Write the state to the URL query.

        If `has_page_changed`, Streamlit would add the query to the previous page's history entry, where the browser's
        Back button would restore it. In that case lesson.js replaces the query instead.
        """
        is_initial_state = not query and self._progress.step_index == 0 and self.state == self.step.initial_state
        state_query = query if is_initial_state else self._encode_query()
        is_url_outdated = state_query != query
        if is_url_outdated and not has_page_changed:
            st.query_params.from_dict(state_query)
        self._progress.known_queries, self._progress.is_edited = [st.query_params.to_dict(), state_query], False
        self._progress.step_queries[self._progress.step_index] = state_query
        data = {
            "name": self.name,
            "step_index": self._progress.step_index,
            "is_exploring": self.is_exploring,
            "query": urlencode(state_query) if is_url_outdated and has_page_changed else None,
        }
        mount_script("lesson", "lesson_script", data=data)

    def _render_step_bar(self) -> None:
        steps, step_index, pages = self._course.steps, self._progress.step_index, list(PAGES)
        next_page = pages[pages.index(self.name) + 1]
        titles = [f"**{i + 1}** *{step.title}*" for i, step in enumerate(steps[:-1])] + [f"**{steps[-1].title}**"]
        with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="gda-steps"):
            st.button("Back", key="gda-back", on_click=self._move_by_steps, args=(-1,), disabled=step_index == 0)
            st.segmented_control(
                "Step",
                range(len(steps)),
                format_func=titles.__getitem__,
                required=True,
                label_visibility="collapsed",
                **widgets.bind_widget(f"{self.name}.step", step_index, self._select_step),
            )
            if not self.is_exploring:
                st.button("Next", key="gda-next", on_click=self._move_by_steps, args=(1,), type="primary")
            elif st.button("Next lesson", key="gda-next-lesson", type="primary", help=PAGES[next_page].title):
                st.switch_page(get_page_path(next_page))

    def _move_by_steps(self, offset: int) -> None:
        self._select_step(self._progress.step_index + offset)

    def _select_step(self, step_index: int) -> None:
        self._progress.step_index = min(max(step_index, 0), len(self._course.steps) - 1)
        self.load_state(self.state)

    @property
    def step(self) -> Step[State]:
        return self._course.steps[self._progress.step_index]

    @property
    def is_exploring(self) -> bool:
        return self.step is self._course.steps[-1]

    @property
    def state(self) -> State:
        return self._progress.states.get(self._progress.step_index, self.step.initial_state)

    def load_state(self, state: State) -> None:
        """Set the state and reset the chart's zoom."""
        self.set_state(state)
        self._progress.load_count += 1

    def set_state(self, state: State) -> None:
        self._progress.states[self._progress.step_index] = state
        self._progress.is_edited = True

    def set_field(self, field: str, value: Any) -> None:
        if self.is_exploring:  # Otherwise the event is from a widget of the previous step.
            self.set_state(self.state.with_field(field, value))

    def render_presets(self, presets: Mapping[str, State], label: str = "Examples") -> None:
        selected_name = next((name for name, state in presets.items() if state == self.state), None)

        def load_preset(name: str | None) -> None:
            # A click on the selected preset sends None. It may follow an edit that the widget does not show yet.
            nonlocal selected_name
            if (selected_name := name or selected_name) and self.is_exploring:
                self.load_state(presets[selected_name])

        st.pills(
            label,
            list(presets),
            label_visibility="collapsed",
            **widgets.bind_widget(f"{self.name}.preset", selected_name, load_preset),
        )

    def render_segmented_control(self, label: str, field: str, options: Mapping[Any, str], **kwargs: Any) -> None:
        widgets.render_segmented_control(label, options, *self._build_binding(field), **kwargs)

    def render_selectbox(self, label: str, field: str, options: Mapping[Any, str], **kwargs: Any) -> None:
        widgets.render_selectbox(label, options, *self._build_binding(field), **kwargs)

    def render_toggle(self, label: str, field: str, **kwargs: Any) -> None:
        st.toggle(label, **widgets.bind_widget(*self._build_binding(field)), **kwargs)

    def render_class_count(self, counts: range) -> None:
        self.render_segmented_control("Classes", "class_count", {count: str(count) for count in counts})

    def _build_binding(self, field: str) -> tuple[str, Any, widgets.Setter]:
        return f"{self.name}.{field}", getattr(self.state, field), partial(self.set_field, field)

    def render_guided_step(self) -> None:
        """On a guided step, render its chart and stop the script. Return only on the Explore step."""
        if not self.is_exploring:
            self.render_chart()
            st.stop()

    def render_chart(
        self,
        get_zoom_key: Callable[[State], object] = type,
        scene_builder: Callable[[State, Viewport | None], Scene] | None = None,
        on_reset: Callable[[], object] = lambda: None,
    ) -> None:
        """Render the live chart.

        `scene_builder` replaces the course's. The zoom is reset when `get_zoom_key(state)` changes. `on_reset` is
        called when the chart's Reset button is clicked.
        """
        self._build_chart(get_zoom_key, scene_builder, on_reset).render_chart()

    def _build_chart(
        self,
        get_zoom_key: Callable[[State], object],
        scene_builder: Callable[[State, Viewport | None], Scene] | None,
        on_reset: Callable[[], object],
    ) -> LiveChart:
        def build_scene(viewport: Viewport | None) -> Scene:
            if scene_builder:
                return scene_builder(self.state, viewport)
            return self._course.build_scene(self._progress.step_index, self.state, viewport)

        def apply_edit(name: str, values: list[float]) -> None:
            if name == "reset":
                on_reset()
                self.load_state(self.state.reset_to(self.step.initial_state))
                return
            with suppress(LookupError):  # A delayed edit of a class that has been removed.
                self.set_state(self.step.apply_edit(self.state, name, values))

        def build_step_chart(step_index: int) -> LiveChart:
            lesson = copy(self)
            lesson._progress = replace(self._progress)  # The copy shares `states`.
            lesson._select_step(step_index)
            return lesson._build_chart(get_zoom_key, scene_builder, on_reset)

        return LiveChart(
            f"{self.name}_chart",
            build_scene=build_scene,
            on_edit=apply_edit,
            get_zoom_key=lambda: f"{self._progress.load_count} {get_zoom_key(self.state)}",
            get_link=lambda: "" if self.state.is_private else f"?{urlencode(self._encode_query())}",
            get_step_index=lambda: self._progress.step_index,
            build_step_chart=build_step_chart,
        )

    def _encode_query(self) -> dict[str, str]:
        return self._course.encode_query(self._progress.step_index, self.state)
