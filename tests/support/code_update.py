"""A copy of the app whose files are updated in place under a running server."""

import shutil
from pathlib import Path

from tests.support.harness import APP, ROOT


def copy_app(directory: Path) -> Path:
    """Copy the app's files into `directory`, and return the path of its main script."""
    for name in ("gda", "pages", ".streamlit"):
        shutil.copytree(ROOT / name, directory / name)
    return Path(shutil.copy(APP, directory))


def append_line(path: Path, line: str) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(f"\n{line}\n")


def update_app(directory: Path, version: int) -> None:
    """Make every page need a new constant and a new attribute of `SessionState`, and log and show `version`."""
    name = f"VERSION_{version}"
    append_line(directory / "gda/ui/session_state.py", f"{name} = SessionState.{name} = {version}")
    append_line(directory / "gda/ui/assets/chart/version.js", f"window.chartVersion = {version};")
    for path in (directory / "pages").glob("*.py"):
        header = f"""
import streamlit
from gda.ui.session_state import {name}, get_session_state
streamlit.text(f"Version {{get_session_state().{name}}}")
print(f"Ran {path.stem} at version {{{name}}}", flush=True)
"""
        path.write_text(header + path.read_text(encoding="utf-8"), encoding="utf-8")
