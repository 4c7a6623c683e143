"""Switches a running server to new source files, as after a push to Community Cloud, which updates them in place.

Streamlit's file watcher is not enough: it watches only while a session is connected, ignores JavaScript and CSS, and
leaves instances of the old classes in every session.
"""

import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import invalidate_caches
from pathlib import Path
from threading import Lock
from types import ModuleType

import streamlit as st

from gda.ui import compat
from gda.ui.session_state import SessionState, get_session_state

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_CACHE_TYPE = type(cache(len))
_DEBOUNCE_SECONDS = 0.5  # An update is complete once no file has changed for this long.

_unload_lock = Lock()
_is_unloaded = False  # This module's own version of the package has been removed from `sys.modules`.


def is_unloaded() -> bool:
    return _is_unloaded


def synchronize_session() -> None:
    """Discard a session state of an unloaded version. In a new or failed session, check for an update."""
    if not isinstance(get_session_state(), SessionState):
        st.session_state.clear()  # The browser restores it from the URL and the tab's storage, as after a restart.
    state = get_session_state()
    if state.page_title is None or state.error.has_failed:
        rerun_if_updated()


def rerun_if_updated() -> None:
    """If the source files have changed, unload the package and the compiled pages, and rerun on the new files."""
    global _is_unloaded
    if compat.get_session_id() is None or get_loaded_version() == (version := _compute_version()):
        return
    with _unload_lock:
        if not _is_unloaded:
            _wait_until_stable(version)
            _unload_package()
            _is_unloaded = True
            compat.rerun_idle_sessions()  # Otherwise each would apply its next edit to a state that is then discarded.
    st.rerun()


@cache
def get_loaded_version() -> str:
    """Return the version of the source files at the first call after this module was imported."""
    return _compute_version()


def _compute_version() -> str:
    """Return a hash of the path, size and modification time of every source file."""
    script_path = Path(compat.get_main_script_path())
    paths = [str(script_path), *_list_files(script_path.with_name("pages")), *_list_files(_PACKAGE_DIRECTORY)]
    digest = hashlib.sha256()
    for path in sorted(paths):
        with suppress(OSError):  # An update in progress may have removed the file.
            status = os.stat(path)
            digest.update(repr((path, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def _list_files(directory: Path | str) -> Iterator[str]:
    """Yield the paths under `directory`, except hidden files and bytecode caches."""
    with suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            if not entry.name.startswith((".", "__pycache__")):
                yield from _list_files(entry.path) if entry.is_dir() else [entry.path]


def _wait_until_stable(version: str) -> None:
    previous_version = None
    while version != previous_version:
        time.sleep(_DEBOUNCE_SECONDS)
        previous_version, version = version, _compute_version()


def _unload_package() -> None:
    invalidate_caches()
    compat.clear_script_cache()
    names = [name for name in sys.modules.copy() if name.partition(".")[0] == "gda"]
    modules = list(map(sys.modules.pop, names))  # One call under the GIL, so no thread imports a half-removed package.
    _clear_lru_caches(modules)


def _clear_lru_caches(modules: list[ModuleType]) -> None:
    """Free the cached start file and scenes, since `typing` and msgspec keep many of the `modules` alive.

    An unbounded `cache` is kept: it holds a constant, such as `get_loaded_version`, that a running script still needs.
    """
    for module in modules:
        for value in list(vars(module).values()):
            if isinstance(value, _CACHE_TYPE) and value.cache_parameters()["maxsize"]:
                value.cache_clear()
