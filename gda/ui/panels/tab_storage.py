"""Synchronization of the workspace with the browser tab's `sessionStorage`."""

import msgspec

from gda.errors import GDAError
from gda.study import session_recovery
from gda.study.workspace import Workspace
from gda.ui import compat, session_cleanup
from gda.ui.components.asset_loader import mount_script
from gda.ui.panels.file_input import receive_orphaned_uploads, set_upload_error
from gda.ui.session_state import get_session_state, get_widget_value


class _StorageMessage(msgspec.Struct):
    """A message from assets/session_storage.js: a stored session, the files that it lacks, or an upload."""

    session: str = ""
    choices: str = ""
    published_digests: set[str] = set()
    files: dict[str, str] = {}
    missing_digests: list[str] = []
    uploader: str = ""
    is_current: bool = False  # The tab has nothing to restore.


def sync_tab_storage(workspace: Workspace, request_reply: bool = False) -> bool:
    """Store the inputs of `workspace` in the browser tab. If the tab has those of an earlier session, restore them.

    Returns whether the tab has replied. A tab with nothing to restore replies only if `request_reply`.
    """
    session_cleanup.register_session(workspace)
    tab = get_session_state().tab_storage

    def on_message() -> None:
        try:
            message = msgspec.convert(get_widget_value("tab_storage").get("message"), _StorageMessage)
        except msgspec.ValidationError:
            return
        receive_orphaned_uploads(message.uploader)
        tab.sent_digests = tab.sent_digests.union(message.files).difference(message.missing_digests)
        if message.is_current and not tab.restored_session_id:
            tab.restored_session_id = tab.session_id
        if message.session and message.session != tab.restored_session_id:
            tab.restored_session_id = message.session
            get_session_state().link.opened_value = ""  # A link in the URL is opened again, over the restored table.
            try:
                all_inputs = session_recovery.deserialize_inputs(message.choices, message.files)
                session_recovery.restore_workspace(workspace, all_inputs, message.published_digests)
            except GDAError as error:
                set_upload_error(error)

    choices = session_recovery.serialize_indexes(workspace.all_inputs)
    files = session_recovery.serialize_files(
        workspace.all_inputs, session_recovery.MAX_STORAGE_CHARACTERS - len(choices)
    )
    tab.run_count += 1
    data = {
        "session": tab.session_id,
        "restored_session": tab.restored_session_id,
        "published_digests": list(session_recovery.get_published_files(workspace)),
        "run_count": tab.run_count,
        "is_reply_due": request_reply and not tab.restored_session_id,
        "received_count": get_session_state().uploads.received_count,
    }
    unsent = {digest: None if digest in tab.sent_digests else text for digest, text in files.items()}
    mount_script(
        "session_storage",
        "tab_storage",
        data=data | {"choices": choices, "files": unsent},
        on_message_change=on_message,
    )
    tab.sent_digests = set(files)
    return bool(tab.restored_session_id) or compat.get_session_id() is None  # Without a server there is no tab.
