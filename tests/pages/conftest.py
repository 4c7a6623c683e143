import html
import json
import re
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from gda.study.source_files import SourceFile
from gda.ui.error_handler import ERROR_MESSAGE
from gda.ui.session_state import STATE_KEY, SessionState

APP = Path(__file__).parents[2] / "app.py"


class AppDriver:
    """Runs the app under AppTest. Every run must end without an exception, unless `allow_error_page` is set."""

    allow_error_page = False

    def __init__(self, page, table=None, query=None, **changes):
        self.test = AppTest.from_file(APP, default_timeout=120)
        self.state = self.test.session_state[STATE_KEY] = SessionState()
        self.workspace = self.state.workspace
        if table is not None:
            self.workspace.open_file(SourceFile("table.csv", table))
        self.workspace.apply_changes(**changes)
        self.open_page(page, query)

    def open_page(self, page, query=None):
        self.test.switch_page(f"pages/{page}.py")
        self.test.query_params = query or {}
        return self.run_script()

    def run_script(self):
        self.test.run()
        assert not self.test.exception, self.test.exception[0].stack_trace
        assert self.allow_error_page or not self.has_error_page, "The page raised an exception; see the captured log."
        return self

    @property
    def has_error_page(self):
        return any(ERROR_MESSAGE in error.value for error in self.test.error)

    def find_widget(self, kind, label):
        return next(element for element in self.test.get(kind) if element.label == label)

    def click_button(self, label):
        self.find_widget("button", label).click()
        return self.run_script()

    def set_widget(self, kind, label, value):
        self.find_widget(kind, label).set_value(value)
        return self.run_script()

    def select_option(self, label, option):
        return self.set_widget("selectbox", label, option)

    def type_text(self, label, text):
        return self.set_widget("text_input", label, str(text))

    def download_file(self, label):
        """Click a download button and return the file's contents."""
        return self.click_button(label).state.pending_downloads.popitem()[1].contents

    def open_tab(self, page, title):
        self.test.session_state[f"{page} tab"] = title
        return self.run_script()

    @property
    def scenes(self):
        return [
            json.loads(element.proto.bytes)
            for element in self.test.get("bidi_component")
            if element.proto.component_name == "gda_chart"
        ]

    @property
    def text(self):
        """The text of the page's elements and charts, without HTML tags."""
        kinds = ("markdown", "caption", "error", "warning", "info", "success", "latex", "code")
        markup = [element.proto.body for element in self.test.get("html")]
        markup += [scene[part] for scene in self.scenes for part in ("lead", "readout")]
        texts = [element.value for kind in kinds for element in self.test.get(kind)]
        texts += [scene["sentence"] for scene in self.scenes]
        return " ".join(texts + [html.unescape(re.sub(r"(<[^>]*>)+", " ", element)) for element in markup])


@pytest.fixture
def app():
    return AppDriver
