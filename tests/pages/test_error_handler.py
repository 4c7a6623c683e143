"""An unexpected exception gives the error page, whose buttons lead back to a working page."""

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from gda.presentation.tables import descriptive_tables
from gda.study.memory_budget import InsufficientMemoryError
from gda.study.workspace import Workspace
from gda.ui import navigation
from gda.ui.components import chart
from gda.ui.error_handler import ERROR_MESSAGE
from gda.ui.lesson_controller import LessonController
from gda.ui.panels import export, model_settings
from tests.support.page_tables import encode_csv, make_frame

CELL = "Jane Doe"


def raise_error(*args, **kwargs):
    raise ValueError(CELL)


def inject_fault(monkeypatch, owner, name, condition):
    """Make `owner.name` raise whenever `condition` is true of its first argument."""
    original = getattr(owner, name)
    monkeypatch.setattr(
        owner,
        name,
        lambda first, *args, **kwargs: (raise_error if condition(first) else original)(first, *args, **kwargs),
    )


def get_button_labels(page):
    return [button.label for button in page.test.button]


@pytest.fixture
def app(app, monkeypatch):
    monkeypatch.setattr(app, "allow_error_page", True)
    return app


@pytest.fixture
def failed_page(app, monkeypatch):
    """The Fit page of an uploaded table after choosing QDA, under which it raises."""
    inject_fault(
        monkeypatch,
        model_settings,
        "render_priors_menu",
        lambda workspace: workspace.study.config.fit_options.kind == "qda",
    )
    return app("fit", encode_csv(make_frame())).select_option("Model", "QDA")


def test_error_page_shows_only_the_plain_message(failed_page):
    assert [error.value for error in failed_page.test.error] == [ERROR_MESSAGE]
    assert CELL not in failed_page.text
    assert not failed_page.test.selectbox


def test_log_has_the_type_and_frames_but_not_the_message(failed_page, caplog, capfd):
    failed_page.click_button("Try again")
    assert "ValueError" in caplog.text
    assert "in raise_error" in caplog.text
    assert CELL not in caplog.text + "".join(capfd.readouterr())


def test_undo_restores_the_previous_choices(failed_page):
    assert failed_page.click_button("Undo").find_widget("selectbox", "Model").value == "LDA"


def test_reset_keeps_the_uploaded_table_when_there_is_no_history(failed_page):
    failed_page.workspace.restore_inputs(failed_page.workspace.all_inputs)
    assert get_button_labels(failed_page.run_script()) == ["Reset this table's choices", "Try again"]
    assert failed_page.click_button("Reset this table's choices").find_widget("selectbox", "Model").value == "LDA"
    assert failed_page.workspace.study.table_source.file.contents == encode_csv(make_frame())


def test_reset_can_be_undone(failed_page):
    assert failed_page.click_button("Reset this table's choices").click_button("Undo").has_error_page


def test_table_that_fails_under_default_choices_can_be_left(app, monkeypatch):
    inject_fault(
        monkeypatch,
        model_settings,
        "render_priors_menu",
        lambda workspace: not workspace.study.table_source.file.example,
    )
    page = app("fit", encode_csv(make_frame())).click_button("Open the bundled penguins")
    assert not page.has_error_page
    assert page.workspace.uploaded_file.name == "table.csv"


def test_error_does_not_follow_to_another_page(failed_page):
    assert not failed_page.open_page("home").has_error_page


def test_exception_in_a_callback_is_handled(app, monkeypatch):
    page = app("fit")
    monkeypatch.setattr(Workspace, "apply_changes", raise_error)
    assert page.select_option("Model", "QDA").has_error_page
    assert page.click_button("Try again").find_widget("selectbox", "Model").value == "LDA"


def test_exception_in_a_fragment_is_handled(app, monkeypatch):
    monkeypatch.setattr(chart, "_mount_component", raise_error)
    assert get_button_labels(app("home")) == ["Reset the lesson", "Try again"]


def test_failed_download_is_not_repeated(app, monkeypatch):
    monkeypatch.setattr(export, "render_report", raise_error)
    page = app("fit").open_tab("fit", "Report and code")
    assert page.click_button("Report").has_error_page
    assert not page.click_button("Try again").open_tab("fit", "Report and code").has_error_page


def test_lesson_reset_drops_the_link_that_caused_the_error(app, monkeypatch):
    inject_fault(monkeypatch, LessonController, "render_chart", lambda lesson: lesson.is_exploring)
    page = app("univariate", query={"step": "explore"})
    assert page.click_button("Try again").has_error_page
    assert not page.click_button("Reset the lesson").has_error_page
    assert not page.test.query_params


def test_exception_in_the_router_does_not_rerun_forever(app, monkeypatch):
    monkeypatch.setattr(navigation, "build_stylesheet", raise_error)
    assert app("home").has_error_page


def test_harness_fails_on_the_error_page(app, monkeypatch):
    monkeypatch.setattr(app, "allow_error_page", False)
    monkeypatch.setattr(chart, "_mount_component", raise_error)
    with pytest.raises(AssertionError, match="raised an exception"):
        app("home")


@pytest.mark.parametrize(("control", "run_count"), [(st.stop, 1), (st.rerun, 2)])
def test_control_flow_exceptions_pass_through(control, run_count, caplog):
    def run_script(control):
        import streamlit as st

        from gda.ui.error_handler import install_error_handler

        install_error_handler()
        st.session_state.run_count = st.session_state.get("run_count", 0) + 1
        if st.session_state.run_count == 1:
            control()

    assert AppTest.from_function(run_script, args=(control,)).run().session_state.run_count == run_count
    assert "Traceback" not in caplog.text


def test_session_without_error_handler_keeps_the_default_handler(app):
    app("home")
    assert AppTest.from_string("raise ValueError('unguarded')").run().exception


def test_refused_job_shows_its_message_and_keeps_the_page(app, monkeypatch):
    def refuse_job(*_):
        raise InsufficientMemoryError("The summaries need 900 MB.", code="insufficient_memory")

    monkeypatch.setattr(descriptive_tables, "build_descriptive_tables", refuse_job)
    page = app("fit").open_tab("fit", "Estimates")
    assert not page.has_error_page
    assert "need 900 MB" in page.test.error[0].value
    assert not page.open_tab("fit", "Columns").test.error
