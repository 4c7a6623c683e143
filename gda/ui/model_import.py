"""Imports the Fit page's class Gaussians into a lesson."""

from typing import TYPE_CHECKING

import streamlit as st

from gda.errors import GDAError
from gda.lessons.gaussian_classes import ClassesState, ImportedClasses
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import show_progress
from gda.ui.lesson_controller import LessonController
from gda.ui.session_state import get_session_state, get_widget_value

if TYPE_CHECKING:
    from gda.presentation.charts.decision_plot import ViewOptions
    from gda.study.fit_result import FitResult
    from gda.study.source_files import SavedModel


_BUTTON_KEY = "import_model"


def render_import_button[State: ClassesState](lesson: LessonController[State]) -> None:
    """Render the button whose click `sync_imported_model` handles."""
    help_text = (
        "Take the Gaussians of the Fit page, as plotted there, as the truth: its five largest classes at most. "
        "They stay out of the link."
    )
    st.button(
        "Use my data", key=_BUTTON_KEY, help=help_text, type="primary" if lesson.state.is_private else "secondary"
    )


def sync_imported_model[State: ClassesState](lesson: LessonController[State]) -> None:
    """Import the Gaussians on request and whenever the fitted model changes, and render a caption on their source."""
    if get_widget_value(_BUTTON_KEY):  # Stored, because a click lasts for one run and the import may need several.
        lesson.set_field("is_import_pending", True)
    is_requested, progress = lesson.state.is_import_pending, get_session_state().lessons[lesson.name]
    if not (is_requested or lesson.state.is_private):
        if progress.has_imported_model:
            lesson.notes_container.caption("These are the lesson's own classes again. *Use my data* brings yours back.")
        return
    from gda.ui.panels.tab_storage import sync_tab_storage  # Lessons start faster without this import.

    with lesson.notes_container:
        # After a reload, only the browser has the user's table.
        if not sync_tab_storage(get_session_state().workspace, request_reply=True):
            st.caption("Looking for your table…")
            return
        try:
            with show_progress("Fitting your table…"):
                imported_classes = _get_imported_classes(lesson.state.feature_count)
        except GDAError:
            st.warning("The Fit page has no model just now. Correct its data or settings first.")
        else:
            if is_requested or imported_classes is not lesson.state.source:
                lesson.load_state(lesson.state.with_imported_classes(imported_classes))
            progress.has_imported_model = True
        if is_requested:
            lesson.set_field("is_import_pending", False)
        if source := lesson.state.source:
            st.caption(escape_markdown(source.format_caption(lesson.state.class_count)))


def _get_imported_classes(feature_count: int) -> ImportedClasses:
    # Lessons start faster without this import.
    from gda.presentation.charts.decision_plot import ViewOptions

    study = get_session_state().workspace.study
    source: FitResult | SavedModel = study.fit
    if study.saved and study.loaded_model:
        source, model, title = study.saved, study.loaded_model, study.loaded_model.title or study.saved.file.name
    else:
        model, title = study.model, study.table_source.title
    view = ViewOptions.from_config(study.config)
    return source.memoize_call(_build_imported_classes, view, tuple(model.priors), feature_count, title)


def _build_imported_classes(
    source: FitResult | SavedModel, view: ViewOptions, priors: tuple[float, ...], feature_count: int, table_title: str
) -> ImportedClasses:
    from gda.lessons.fitted_classes import import_classes

    return import_classes(
        source.model.with_priors(priors), view.build_projection(source.model), feature_count, table_title
    )
