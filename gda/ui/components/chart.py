"""The server side of the live chart: sends scenes to assets/chart/, and applies the edits that it sends back."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import msgspec
import streamlit as st

from gda.errors import GDAError
from gda.presentation.charts.scene import Panel, Scene, Viewport, encode_json
from gda.ui.server_load import SERVER_LOAD
from gda.ui.session_state import ChartMessage, ChartState, get_session_state, get_widget_value

# Sent with every scene, so it only calls the bundle that the browser has cached.
_MOUNT_SCRIPT = """export default (chart) => {
  if (window.gdaRenderChart) gdaRenderChart(chart);
  else addEventListener("gda-loaded", () => gdaRenderChart(chart), { once: true });
};"""

type EditHandler = Callable[[str, list[float]], None]


@dataclass
class LiveChart:
    """An interactive chart. During a gesture only its fragment reruns; afterward the whole page does."""

    key: str
    build_scene: Callable[[Viewport | None], Scene]  # The argument is None if the chart is not zoomed.
    on_edit: EditHandler = lambda name, values: None  # A GDAError is shown under the control.
    get_zoom_key: Callable[[], str] = str  # The zoom is reset when the key changes.
    get_link: Callable[[], str | None] = lambda: None  # "?query" to copy; "" disables the button; None hides it.
    get_step_index: Callable[[], int | None] = lambda: None  # The browser labels each edit with it.
    build_step_chart: Callable[[int], LiveChart] | None = None  # Receives an edit that was made in another step.

    def render_chart(self) -> None:
        if get_widget_value(self.key) is None:  # The component is newly mounted.
            get_session_state().charts[self.key] = ChartState(ChartMessage(self._state.message.id))
        st.fragment(self._render_fragment, key=self.key)()

    @property
    def _state(self) -> ChartState:
        return get_session_state().charts[self.key]

    @property
    def _viewport(self) -> Viewport | None:
        message = self._state.message
        return Viewport(*message.viewport) if message.viewport and message.zoom_key == self.get_zoom_key() else None

    def _handle_message(self) -> None:
        try:
            message = msgspec.convert(get_widget_value(self.key).get("message"), ChartMessage)
        except msgspec.ValidationError:
            return
        last_applied_id = self._state.message.id
        self._state.message = message
        if message.edits:
            SERVER_LOAD.record_edit(id(get_session_state()))
        for edit in message.edits:
            if edit.id <= last_applied_id:
                continue
            if edit.step_index is None or edit.step_index == self.get_step_index():
                self._state.edit_error = self._apply_edit(edit.name, edit.value)
            elif self.build_step_chart:
                self.build_step_chart(edit.step_index)._apply_edit(edit.name, edit.value)
        if message.is_final:
            st.rerun()

    def _apply_edit(self, name: str, value: float | list[float] | str) -> dict[str, str] | None:
        """Apply an edit. Return its name and an error message if it is rejected or a typed value is adjusted."""
        try:
            if isinstance(value, str):
                self._apply_text_input(name, value)
            else:
                self.on_edit(name, value if isinstance(value, list) else [value])
        except GDAError as error:
            return {"name": name, "message": str(error)}
        return None

    def _apply_text_input(self, name: str, text: str) -> None:
        if slider := self.build_scene(self._viewport).sliders_by_input_name.get(name):
            number = slider.parse_input(text)
            self.on_edit(name, [number])
            updated_sliders = self.build_scene(self._viewport).sliders_by_input_name
            updated_sliders.get(name, slider._replace(value=number)).check_value_applied(number)

    def _render_fragment(self) -> None:
        metadata = {
            "ack": self._state.message.id,
            "zoom_key": self.get_zoom_key(),
            "step_index": self.get_step_index(),
            "link": self.get_link(),
            "error": self._state.edit_error,
            "page_rerun_delay": SERVER_LOAD.compute_page_rerun_delay(),
        }
        _mount_component(
            self.key,
            _serialize_scene(self.build_scene(self._viewport), self._state.message.cached_digests) | metadata,
            self._handle_message,
        )


def render_figures(key: str, *panels: Panel, sentence: str = "") -> None:
    """Render `panels` without controls or edits."""
    scene = Scene(list(panels), sentence=sentence)
    _mount_component(key, _serialize_scene(scene, ()) | {"ack": 0, "zoom_key": "", "link": None}, lambda: None)


def _mount_component(key: str, data: dict[str, Any], on_message: Callable[[], None]) -> None:
    component = st.components.v2.component(
        "gda_chart", html='<div class="gda-frame"></div>', js=_MOUNT_SCRIPT, isolate_styles=False
    )
    component(key=key, data=encode_json(data), on_message_change=on_message)


def _serialize_scene(scene: Scene, cached_digests: Collection[str]) -> dict[str, Any]:
    """Return the scene's JSON fields, with None for each large part whose digest is in `cached_digests`.

    `Channel.restoreCachedParts` in channel.js relies on the order of the digests.
    """
    digests = []

    def encode_part(value: object) -> msgspec.Raw | None:
        text = encode_json(value)
        digests.append(blake2b(text, digest_size=6).hexdigest())
        return None if digests[-1] in cached_digests else msgspec.Raw(text)

    return {
        "controls": encode_part(scene.controls_html),
        "lead": encode_part(str(scene.lead)),
        "readout": encode_part(str(scene.readout)),
        "panels": [
            msgspec.structs.asdict(panel)
            | {"layout": encode_part(panel.layout), "traces": list(map(encode_part, panel.traces))}
            for panel in scene.panels
        ],
        "digests": digests,
        "sentence": scene.sentence,
        "outcome": str(scene.outcome),
        "values": scene.values,
        "sweep": scene.sweep,
    }
