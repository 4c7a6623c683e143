"""The state of one browser session, as one typed object. Only its start file is shared with other sessions.

The rest of `st.session_state` holds only the values of widgets, under their keys.

The router imports this module before its first output, so importing it must not load NumPy, pandas or SciPy.
"""

import secrets
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import streamlit as st

from gda.ui import compat

if TYPE_CHECKING:
    from gda.presentation.charts.decision_plot import DecisionPlot, Focus
    from gda.study.source_files import SourceFile
    from gda.study.start_file import StartFile
    from gda.study.study import StudyInputs
    from gda.study.workspace import Workspace

STATE_KEY = "gda.session_state"

type FileHandler = Callable[[SourceFile], object]


class RecoveryAction(NamedTuple):
    """A button of the error page, whose `callback` changes the state that may have caused the exception."""

    label: str
    callback: Callable[[], object]


@dataclass
class ErrorState:
    page_title: str | None = None  # The page that the other fields describe.
    list_actions: Callable[[], list[RecoveryAction]] = list
    has_failed: bool = False
    rerun_count: int = 0  # Exceptions since the error page was last rendered.


@dataclass
class WidgetBinding:
    """One version of a bound widget."""

    version: int
    rendered_value: Any
    setter: Callable[[Any], object]
    received_value: Any  # From the last edit; `rendered_value` if there was none.
    is_edited: bool = False  # Since it was last rendered.


class ChartEdit(msgspec.Struct, array_like=True):
    id: int
    name: str
    value: float | list[float] | str
    step_index: int | None = None  # The lesson step that the chart showed.


class ChartMessage(msgspec.Struct):
    """A message from the live chart's JavaScript. Messages and edits share one sequence of ids."""

    id: int = 0
    edits: list[ChartEdit] = []  # Every unacknowledged edit.
    viewport: tuple[tuple[float, float], tuple[float, float]] | None = None  # The zoomed (x, y) ranges.
    zoom_key: str = ""
    cached_digests: frozenset[str] = frozenset()  # Digests of the scene parts that the browser has cached.
    is_final: bool = False  # The gesture has ended.


@dataclass
class ChartState:
    message: ChartMessage = field(default_factory=ChartMessage)
    edit_error: dict[str, str] | None = None  # The name of the last edit and the message, if it was rejected.


@dataclass
class LessonProgress:
    step_index: int = 0
    states: dict[int, Any] = field(default_factory=dict)  # By step index.
    load_count: int = 0  # An increment resets the chart's zoom.
    is_edited: bool = False  # Since the page last ran.
    known_queries: list[dict[str, str]] = field(default_factory=list)  # Those the browser may send for that run.
    step_queries: dict[int, dict[str, str]] = field(default_factory=dict)  # The last one written, by step index.
    has_imported_model: bool = False  # "Use my data" has been clicked.


class PendingDownload(NamedTuple):
    file_name: str
    contents: bytes


@dataclass
class UploadState:
    versions: dict[str, int] = field(default_factory=dict)  # By uploader key; an increment replaces the widget.
    handlers: dict[str, tuple[str, FileHandler]] = field(default_factory=dict)  # CSS key -> (key, handler).
    received_count: int = 0
    error: tuple[str, StudyInputs] | None = None  # The message, which is shown until the inputs change.
    should_open_predict: bool = False  # A model file was received on another page.


@dataclass
class TabStorageState:
    """The server's record of the browser tab's `sessionStorage`."""

    session_id: str = field(default_factory=lambda: secrets.token_hex(8))
    restored_session_id: str = ""
    sent_digests: set[str] = field(default_factory=set)
    run_count: int = 0  # Changes the script's data, so that the script runs again and resends a lost message.


@dataclass
class ModelLinkState:
    opened_value: str = ""  # The URL parameter that was last opened.
    requested_inputs: StudyInputs | None = None  # When "Copy link" was clicked; the link is shown until they change.
    request_count: int = 0


@dataclass
class SessionState:
    # Routing
    page_title: str | None = None
    has_page_changed: bool = False  # This is the first full run since the page was opened.
    is_first_page: bool = False  # This is the session's first run.
    is_routed: bool = False  # The router is about to run the page's script.
    has_error_handler: bool = False
    error: ErrorState = field(default_factory=ErrorState)

    # Widgets and charts, by key
    widget_bindings: dict[str, WidgetBinding] = field(default_factory=dict)  # The current version of each.
    number_errors: dict[str, tuple[str, str]] = field(default_factory=dict)  # (text in the input, message)
    pagination_indices: dict[str, int] = field(default_factory=dict)
    charts: defaultdict[str, ChartState] = field(default_factory=lambda: defaultdict(ChartState))
    chart_focus: dict[str, tuple[DecisionPlot, Focus]] = field(default_factory=dict)

    # Lessons
    lessons: defaultdict[str, LessonProgress] = field(default_factory=lambda: defaultdict(LessonProgress))
    quiz_answers: dict[str, Any] = field(default_factory=dict)

    # Data pages
    uploads: UploadState = field(default_factory=UploadState)
    requested_downloads: set[str] = field(default_factory=set)  # Button keys; they remain after an interrupted run.
    pending_downloads: dict[str, PendingDownload] = field(default_factory=dict)  # By secret token.
    part_sequences: dict[str, Any] = field(default_factory=dict)  # By token, if a pending download has several parts.
    start_file: StartFile | None = None  # Immutable, and shared by the sessions that began on the same file.
    link: ModelLinkState = field(default_factory=ModelLinkState)
    tab_storage: TabStorageState = field(default_factory=TabStorageState)
    last_column_edit_id: str = ""
    column_edit_error: str = ""
    plotted_case_bytes: bytes | None = None  # The typed case that the Predict chart last focused on.

    @cached_property
    def workspace(self) -> Workspace:
        from gda.study.workspace import Workspace  # Imports the file readers, which lessons do not need.

        return Workspace(on_concurrent_change=compat.stop_if_superseded, start_file=self.start_file)


def get_session_state() -> SessionState:
    """Return the current session's state. Streamlit stops a superseded run at this call."""
    return st.session_state.get(STATE_KEY) or st.session_state.setdefault(STATE_KEY, SessionState())


def get_widget_value(key: str) -> Any:
    """Return the value of the widget with this `key`, or None if Streamlit has none."""
    return st.session_state.get(key)


def set_widget_value(key: str, value: object) -> None:
    st.session_state[key] = value
