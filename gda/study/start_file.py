"""The published model or study on which every session opens. It is read again only if it changes."""

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock

from gda.errors import GDAError
from gda.limits import START_FILE_VARIABLE
from gda.study import study_file
from gda.study.source_files import SourceFile
from gda.study.study import Study, StudyFiles, StudyInputs
from gda.utils.formatting import format_names, quote_name

_read_lock = Lock()


@dataclass(frozen=True)
class StartFile:
    file: SourceFile
    study: Study  # Holds the cached steps that sessions share. For a model file, its table is a bundled example.

    @property
    def files_by_digest(self) -> dict[str, SourceFile]:
        """The start file and the files inside it."""
        files = [self.file] if self.file.is_model else [self.file, *self.study.inputs.files.by_role.values()]
        return {file.digest: file for file in files}

    @property
    def title(self) -> str:
        model = self.study.loaded_model
        return (model.title if model else self.study.config.title) or self.file.name

    @property
    def notice(self) -> str:
        """The start-up message."""
        name = quote_name(self.file.name)
        if self.file.is_model:
            return f"Publishing the model {name}. Every visitor can use it and download it."
        table_names = format_names(file.name for file in self.study.inputs.files.by_role.values() if not file.is_model)
        return f"Publishing the study {name}. Every visitor can see its rows, and download {table_names}."


def get_start_file() -> StartFile | None:
    """Return the file that `START_FILE_VARIABLE` names, if any, and print its `notice` when it is first read.

    Raises `GDAError` unless it is a usable model or study file. The message has the file's name but not its directory.
    """
    if not (path_text := os.environ.get(START_FILE_VARIABLE)):
        return None
    path = Path(os.path.expanduser(path_text))
    try:
        status = path.stat()
        with _read_lock:
            return _read_start_file(path, status.st_mtime_ns, status.st_size)
    except (OSError, GDAError) as error:
        cause = f"{error.strerror}. Check its path." if isinstance(error, OSError) else error
        raise GDAError(f"Cannot publish {quote_name(path.name)}. {cause}", code="file_unavailable") from None


@lru_cache(maxsize=1)
def _read_start_file(path: Path, *revision: int) -> StartFile:
    """`revision` is only a cache key, so that a replaced file is read again."""
    file = SourceFile(path.name, path.read_bytes(), is_published=True)
    if file.is_model:
        inputs = StudyInputs.from_default_example()
        inputs = replace(inputs, files=replace(inputs.files, saved=file))
    elif study_file.is_study_file(file):
        inputs = study_file.deserialize_study(file.contents)
        files = {role: _publish_member(member) for role, member in inputs.files.by_role.items()}
        inputs = replace(inputs, files=StudyFiles(**files))
    else:
        raise GDAError(
            "It is neither a model file nor a study file. Fit a table in the app, then download the Model or press "
            "Save study.",
            code="unsupported_format",
        )
    start_file = StartFile(file, study := Study(inputs))
    if not study.loaded_model:  # A search is too slow for the start, so only its data is checked.
        _ = study.data.training_set if study.config.fit_options.is_tuned else study.fit.model
    print(start_file.notice, flush=True)
    return start_file


def _publish_member(file: SourceFile) -> SourceFile:
    if file.is_absent:
        raise GDAError(f"The study does not contain {quote_name(file.name)}. Save it again.", code="file_unavailable")
    return file if file.example else replace(file, is_published=True)
