"""A client of Streamlit's WebSocket protocol, for load tests in which thirty browsers would not fit in memory."""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect

from tests.support.harness import Server

MAX_CACHED_MESSAGES = 3  # A browser evicts a message that its last runs did not use.
CONTEXT_INFO = {"timezone": "UTC", "timezone_offset": 0, "locale": "en-US", "color_scheme": "light"}


class ProtocolClient:
    """Sends what a browser sends: the values that widgets were given, and the hashes of its cached messages."""

    def __init__(self, socket, page: str) -> None:
        self.socket, (self.page, _, self.query) = socket, page.partition("?")
        self.widgets: dict[str, tuple[str, str]] = {}  # kind -> its id, and its fragment's
        self.selections: dict[str, list[str]] = {}  # By the id of a segmented control or of pills.
        self.message_cache: dict[str, ForwardMsg] = {}  # By hash, least recently used first.
        self.scene: dict = {}
        self.page_hash = ""
        self.error_count = self.message_count = 0
        self.response_time = 0.0

    async def rerun_script(self, kind: str = "", **value: object) -> None:
        """Rerun the script, with `value` for the widget `kind` if given, and read messages until it finishes."""
        request = BackMsg(
            rerun_script={
                "page_name": "" if self.page_hash else self.page,
                "page_script_hash": self.page_hash,
                "query_string": self.query,
                "cached_message_hashes": list(self.message_cache)[-MAX_CACHED_MESSAGES:],
                "context_info": CONTEXT_INFO,
            }
        )
        if kind:
            widget, request.rerun_script.fragment_id = self.widgets[kind]
            request.rerun_script.widget_states.widgets.add(id=widget, **value)
            for widget, selection in self.selections.items():
                request.rerun_script.widget_states.widgets.add(id=widget, string_array_value={"data": selection})
        await self.socket.send(request.SerializeToString())
        async with asyncio.timeout(120):
            while True:
                message = ForwardMsg.FromString(await self.socket.recv())
                if not message.HasField("script_finished"):
                    self._receive_message(message)
                elif message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                    return

    def _receive_message(self, message: ForwardMsg) -> None:
        if message.ref_hash:
            message = self.message_cache.pop(message.ref_hash)
        if message.metadata.cacheable:
            self.message_cache[message.hash] = message
        if message.HasField("navigation"):  # The start of a full run.
            self.page_hash, self.selections = message.navigation.page_script_hash, {}
        if message.HasField("page_info_changed"):
            self.query = message.page_info_changed.query_string
        element = message.delta.new_element
        self.error_count += element.HasField("exception")
        if element.button_group.set_value:
            self.selections[element.button_group.id] = list(element.button_group.raw_values)
        elif element.HasField("slider"):
            self.widgets["slider"] = element.slider.id, ""
        elif element.bidi_component.component_name == "gda_chart":
            chart = element.bidi_component
            if self.widgets.setdefault("gda_chart", (chart.id, message.delta.fragment_id))[0] == chart.id:
                self.scene, self.response_time = json.loads(chart.bytes), time.perf_counter()
        elif element.HasField("plotly_chart"):
            self.response_time = time.perf_counter()

    async def move_prior(self, value: float, pause: float) -> None:
        """Edit the prior, and end the gesture after `pause` seconds."""
        await self.edit_prior(value)
        await asyncio.sleep(pause)
        await self.end_gesture()

    async def edit_prior(self, value: float) -> float:
        """Return the seconds until the new chart arrives."""
        started = time.perf_counter()
        if "gda_chart" not in self.widgets:
            await self.rerun_script("slider", double_array_value={"data": [value]})
            self.error_count += self.response_time < started
            return self.response_time - started
        name = "prevalence" if self.page == "costs" else "prior.0"
        await self.send_edit(name, value)
        latency = self.response_time - started
        self.error_count += latency < 0 or abs(self.scene["values"][name] - value) > 1e-3
        return latency

    async def send_edit(self, name: str, value: float) -> None:
        await self._send_message(edits=[[self.message_count + 1, name, value, self.scene["step_index"]]])

    @property
    def page_rerun_time(self) -> float:
        """The time at which the live chart calls for `end_gesture`, unless another edit comes first."""
        return self.response_time + self.scene.get("page_rerun_delay", math.inf) / 1000

    async def end_gesture(self) -> None:
        """Send a gesture's final message, which reruns the whole page."""
        await self._send_message(is_final=True)

    async def _send_message(self, **message: object) -> None:
        self.message_count += 1
        message |= {
            "id": self.message_count,
            "zoom_key": self.scene["zoom_key"],
            "cached_digests": self.scene["digests"],
        }
        await self.rerun_script("gda_chart", json_value=json.dumps({"message": message}))


@asynccontextmanager
async def connect_client(server: Server, page: str = "") -> AsyncIterator[ProtocolClient]:
    """Connect to `page`, which may have a query. The client's `scene` is that of the page's first chart."""
    address = f"ws://127.0.0.1:{server.port}/_stcore/stream"
    async with connect(
        address, max_size=None, open_timeout=60, ping_interval=None, compression=None, proxy=None
    ) as socket:
        client = ProtocolClient(socket, page)
        await client.rerun_script()
        yield client
