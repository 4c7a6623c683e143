"""The `gda-dashboard [FILE] [OPTIONS]` command: `streamlit run` on the app that was installed with the package."""

import os
import sys
from pathlib import Path

from gda.errors import GDAError
from gda.limits import START_FILE_VARIABLE

_USAGE = """Usage: gda-dashboard [FILE] [OPTIONS]

FILE is a model or a study on which the app opens for every visitor.
OPTIONS are those of `streamlit run`, such as --server.port 8600. To list them: streamlit run --help"""


def main() -> None:
    from streamlit.web.cli import main as streamlit

    start_path, options = split_arguments(sys.argv[1:])
    if start_path is not None:
        os.environ[START_FILE_VARIABLE] = os.path.abspath(os.path.expanduser(start_path))
    if "--help" in options:
        print(_USAGE)
        return
    if os.environ.get(START_FILE_VARIABLE):
        _check_start_file()
    package_directory = Path(__file__).parent
    installed_path = package_directory / "_app" / "app.py"
    app_path = (
        installed_path if installed_path.exists() else package_directory.parent / "app.py"
    )  # An editable install has no _app.
    streamlit(["run", str(app_path), "--server.address", "127.0.0.1", *options], prog_name="streamlit")


def split_arguments(arguments: list[str]) -> tuple[str | None, list[str]]:
    """Return the first positional argument, if any, and the others. Each option of Streamlit takes one value."""
    index = 0
    while index < len(arguments) and arguments[index] != "--":
        if not arguments[index].startswith("-"):
            return arguments[index], arguments[:index] + arguments[index + 1 :]
        index += 1 if "=" in arguments[index] else 2
    return None, arguments


def _check_start_file() -> None:
    """Exit with a message unless the start file is usable. The server runs in this process, and reuses the result."""
    from gda.study.start_file import get_start_file

    try:
        get_start_file()
    except GDAError as error:
        sys.exit(f"gda-dashboard: {error}")
