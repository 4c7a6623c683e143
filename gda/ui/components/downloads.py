"""Download buttons.

`st.download_button` can build its file before an edit that preceded the click is applied, and can serve one session's
file to another. Here a click is an ordinary rerun that builds the file, which is then published at an unguessable URL
until assets/download.js has fetched it. A large file that is built in blocks is published one part at a time, so that
the server never holds all of it.
"""

import io
import mimetypes
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import streamlit as st

from gda.errors import GDAError
from gda.ui.compat import publish_bytes
from gda.ui.components.asset_loader import mount_script
from gda.ui.components.markdown import escape_markdown
from gda.ui.components.widgets import show_progress
from gda.ui.session_state import PendingDownload, get_session_state

_PART_BYTES = 4 << 20  # The minimum size of every part but the last.


@dataclass
class _PartSequence:
    """The parts of a file that is built in `blocks`. Only the current part is in memory."""

    blocks: Iterator[bytes]
    index: int = -1
    contents: bytes = b""  # From `index` 1 on, `prefix` and then the part.
    is_last: bool = False
    error: str = ""
    lock: Lock = field(default_factory=Lock)  # A superseded run may overlap the next one.

    @property
    def prefix(self) -> bytes:
        """Makes the URL of each part unique, since it is a hash of samples of `contents`."""
        return b"%d\n" % self.index if self.index else b""

    def build_next_part(self) -> None:
        self.index, file = self.index + 1, io.BytesIO()
        file.write(self.prefix)
        while file.tell() < _PART_BYTES and (block := next(self.blocks, None)) is not None:
            file.write(block)
        self.contents, self.is_last = file.getvalue(), file.tell() < _PART_BYTES


def render_download_button(
    label: str, build_contents: Callable[[], bytes | Iterator[bytes]], file_name: str, **kwargs: Any
) -> None:
    """Render a button that downloads `build_contents()`, which is called after all earlier edits are applied."""
    key = kwargs.pop("key", f"download.{label}.{file_name}")
    requested_keys = get_session_state().requested_downloads
    st.button(label, key, on_click=requested_keys.add, args=(key,), **{"icon": ":material/download:", **kwargs})
    if key not in requested_keys:
        return
    pending_downloads, sequences, token = (
        get_session_state().pending_downloads,
        get_session_state().part_sequences,
        secrets.token_hex(16),
    )
    try:
        with show_progress("Making the file…"):
            if not isinstance(contents := build_contents(), bytes):
                sequence = _PartSequence(contents)
                sequence.build_next_part()
                contents = sequence.contents if sequence.is_last else b""
                if not sequence.is_last:
                    sequences[token] = sequence
            pending_downloads[token] = PendingDownload(file_name, contents)
            requested_keys.discard(key)
    except GDAError as error:
        requested_keys.discard(key)
        st.error(escape_markdown(error), icon=":material/error:")
    else:
        _send_download(token)


def resume_downloads(cancel_requests: bool) -> None:
    """Republish the files that the browser has not fetched. `cancel_requests` drops requests that are not yet built."""
    if cancel_requests:
        get_session_state().requested_downloads = set()
    for token in list(get_session_state().pending_downloads):
        _send_download(token)


def _send_download(token: str) -> None:
    if token in get_session_state().part_sequences:
        st.fragment(_send_part)(token)  # A request for the next part does not rerun the page.
    else:
        _mount_download(token, get_session_state().pending_downloads[token].contents)


def _send_part(token: str) -> None:
    if (sequence := get_session_state().part_sequences.get(token)) is None:
        return
    received_count = st.session_state.get(f"parcel-{token}", {}).get("received") or 0
    with sequence.lock:
        if received_count > sequence.index and not sequence.is_last and not sequence.error:
            sequence.error = "Press its button again."  # Remains after any exception, which also ends `blocks`.
            try:
                sequence.build_next_part()
                sequence.error = ""
            except GDAError as error:
                sequence.error = str(error)
        contents = sequence.contents
        part = {"index": sequence.index, "start": len(sequence.prefix), "isLast": sequence.is_last}
    _mount_download(token, contents, **part, error=sequence.error)


def _mount_download(token: str, contents: bytes, **part: object) -> None:
    pending_downloads, sequences = get_session_state().pending_downloads, get_session_state().part_sequences
    file_name = pending_downloads[token].file_name

    def release_download() -> None:
        pending_downloads.pop(token, None)
        sequences.pop(token, None)

    data = {
        "token": token,
        # A compressed media type keeps the server from compressing the file if a proxy drops the Range header.
        "address": publish_bytes(contents, f"application/gzip; secret={token}"),
        "size": len(contents),
        "name": file_name,
        "type": mimetypes.guess_type(file_name)[0] or "application/octet-stream",
        **{"index": 0, "start": 0, "isLast": True, **part},
    }
    mount_script(
        "download", f"parcel-{token}", data=data, on_done_change=release_download, on_received_change=lambda: None
    )
