"""A study as a zip archive of its files and one JSON index. docs/study-file.md describes the format."""

import io
import zipfile
import zlib

import msgspec

from gda.errors import GDAError
from gda.limits import MAX_UPLOAD_BYTES, MEGABYTE
from gda.study import memory_budget
from gda.study.source_files import SourceFile
from gda.study.study import StudyInputs
from gda.study.study_format import (
    FORMAT,
    VERSION,
    decode_inputs,
    encode_inputs,
    get_files_by_role,
    parse_index,
    parse_version,
)

INDEX_NAME = f"{FORMAT}.json"

_MAX_INDEX_BYTES = 20 * MEGABYTE
_DAMAGED_FILE_ERRORS = (msgspec.MsgspecError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)


def find_oversized_files(inputs: StudyInputs) -> list[SourceFile]:
    """Return the files whose contents a study file omits, in order to stay under `MAX_UPLOAD_BYTES`."""
    remaining_bytes, oversized_files = MAX_UPLOAD_BYTES - MEGABYTE, []
    for file in inputs.files.by_role.values():
        if len(file.contents) > remaining_bytes:
            oversized_files.append(file)
        else:
            remaining_bytes -= len(file.contents)
    return oversized_files


def serialize_study(inputs: StudyInputs) -> bytes:
    target, oversized_files = io.BytesIO(), find_oversized_files(inputs)
    with (
        memory_budget.reserve_memory(inputs.files.size, "Saving the study"),
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(INDEX_NAME, msgspec.json.format(msgspec.json.encode(encode_inputs(inputs))))
        for role, file in get_files_by_role(inputs.files).items():
            if not file.is_absent and file not in oversized_files:
                archive.writestr(role, file.contents)
    return target.getvalue()


def is_study_file(file: SourceFile) -> bool:
    """Return whether `file` has the extension .gda, or is a zip archive whose first member is the index."""
    return file.name.lower().endswith(".gda") or file.contents.startswith(INDEX_NAME.encode(), 30)


def deserialize_study(contents: bytes) -> StudyInputs:
    """Parse a study file. Raises `GDAError` if it is damaged or has a newer version."""
    try:
        with zipfile.ZipFile(io.BytesIO(contents)) as archive:
            text = _read_member(archive, INDEX_NAME, _MAX_INDEX_BYTES)
            if (version := parse_version(text)) <= VERSION:
                return _read_inputs(archive, text)
    except memory_budget.InsufficientMemoryError:
        raise
    except _DAMAGED_FILE_ERRORS as error:
        cause = "it is truncated or corrupt" if isinstance(error, zipfile.BadZipFile | zlib.error | EOFError) else error
        raise GDAError(
            f"This study file is damaged: {str(cause).rstrip('.')[:200]}. Save it again.", code="damaged_file"
        ) from None
    raise GDAError(
        f"This study file is of version {version}, and this release reads up to version {VERSION}. "
        "Upgrade GDA Dashboard to open it.",
        code="unsupported_version",
    )


def _read_inputs(archive: zipfile.ZipFile, index_text: bytes) -> StudyInputs:
    index = parse_index(index_text)
    sizes = {role: archive.getinfo(role).file_size for role in index.files if role in archive.namelist()}
    if sum(sizes.values()) > MAX_UPLOAD_BYTES:
        raise ValueError(f"its files unpack to more than {MAX_UPLOAD_BYTES // MEGABYTE} MB")
    with memory_budget.reserve_memory(3 * sum(sizes.values()), "Opening the study"):
        return decode_inputs(
            index, lambda role, _: _read_member(archive, role, MAX_UPLOAD_BYTES) if role in sizes else None
        )


def _read_member(archive: zipfile.ZipFile, name: str, max_bytes: int) -> bytes:
    if name not in archive.namelist():
        raise ValueError(f"it has no {name}")
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile decompresses other methods without a size limit.
        raise ValueError("it uses an unsupported compression method")
    with archive.open(name) as member:
        return member.read(min(archive.getinfo(name).file_size + 1, max_bytes))
