"""Atomic replacement of a file."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

type FilePath = str | os.PathLike[str]


def write_atomically(path: FilePath, contents: bytes) -> None:
    """Write `contents` to `path`. On an `OSError` or an interruption, an existing file keeps its contents."""
    if os.path.exists(path) and not (os.path.isfile(path) and os.access(path, os.W_OK)):
        Path(path).write_bytes(contents)  # A device or a pipe cannot be replaced, and a read-only file must raise.
        return
    target = Path(path).resolve()
    temporary = target.with_name(f".gda-{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            with suppress(OSError):  # There is no file yet, or the file system has no permissions.
                shutil.copymode(target, temporary)
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            temporary.unlink()
