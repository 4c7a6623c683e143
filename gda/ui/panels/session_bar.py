"""The Undo and Save study buttons, and the data pages' recovery actions."""

from functools import partial

import streamlit as st

from gda.data.examples import DEFAULT_EXAMPLE
from gda.study import study_file
from gda.study.source_files import SourceFile
from gda.study.study import StudyInputs
from gda.study.workspace import Workspace
from gda.ui.components.downloads import render_download_button
from gda.ui.components.markdown import escape_markdown
from gda.ui.error_handler import set_recovery_actions
from gda.ui.panels.file_input import render_upload_outcome
from gda.ui.panels.tab_storage import sync_tab_storage
from gda.ui.session_state import RecoveryAction
from gda.utils.formatting import format_names


def render_session_bar(workspace: Workspace) -> None:
    set_recovery_actions(partial(_list_recovery_actions, workspace))
    sync_tab_storage(workspace)
    with st.container(horizontal=True, key="gda-session", width="content", vertical_alignment="center"):
        st.button(
            "Undo",
            icon=":material/undo:",
            type="tertiary",
            disabled=not workspace.can_undo,
            on_click=workspace.undo_change,
        )
        if not workspace.loaded_model:  # The study would hold a table that the pages do not show.
            _render_save_button(workspace)
    render_upload_outcome()


def _render_save_button(workspace: Workspace) -> None:
    help_text = "One file with all your choices. It contains your data. Open it on the Fit page."
    if omitted_files := study_file.find_oversized_files(workspace.study.inputs):
        file_names = escape_markdown(format_names(file.name for file in omitted_files))
        help_text += f" Its size limit excludes {file_names}, which it will ask for when opened."
    name = workspace.study.table_source.file.name.rsplit(".", 1)[0]
    render_download_button(
        "Save study",
        lambda: study_file.serialize_study(workspace.study.inputs),
        f"{name}.gda",
        key="save study",
        type="tertiary",
        help=help_text,
    )


def _list_recovery_actions(workspace: Workspace) -> list[RecoveryAction]:
    """Return the error page's actions. None of them reads the table, and each keeps an uploaded table."""
    inputs = workspace.study.inputs
    defaults = StudyInputs.from_file(inputs.files.table)
    actions = [RecoveryAction("Undo", workspace.undo_change)] if workspace.can_undo else []
    if inputs != defaults:
        reset = partial(workspace.apply_changes, **vars(defaults.files), **vars(defaults.config))
        actions.append(RecoveryAction("Reset this table's choices", reset))
    elif inputs.files.table.example != DEFAULT_EXAMPLE:
        actions.append(
            RecoveryAction(
                "Open the bundled penguins", partial(workspace.open_file, SourceFile.from_example(DEFAULT_EXAMPLE))
            )
        )
    return actions
