"""Serialization of a workspace for the browser's session storage: each study's index, and the files that fit."""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from gda.errors import GDAError
from gda.limits import MEGABYTE
from gda.study.source_files import SourceFile
from gda.study.study import StudyInputs
from gda.study.study_format import FileV1, decode_inputs, encode_inputs, parse_index
from gda.study.workspace import Workspace

MAX_STORAGE_CHARACTERS = 4_800_000  # Browsers allow at least five million per tab.
_MAX_FILE_BYTES = 25 * MEGABYTE  # A larger file is unlikely to compress to `MAX_STORAGE_CHARACTERS`.
_ORIGINS_KEY = "origins"  # Added to the keys of an index.

_compressed_files: WeakKeyDictionary[SourceFile, str | None] = WeakKeyDictionary()


class _FileOrigins(msgspec.Struct):
    """The roles of the files that the user did not upload. A digest cannot tell, since an upload may be a copy."""

    published: list[str] = []
    linked: list[str] = []


def serialize_indexes(studies: list[StudyInputs]) -> str:
    """Return a JSON list of each study's index, with the roles of its published and linked files."""
    return msgspec.json.encode(list(map(_encode_index, studies))).decode()


def _encode_index(inputs: StudyInputs) -> dict[str, Any]:
    files = inputs.files.by_role
    origins = _FileOrigins(
        published=[role for role, file in files.items() if file.is_published],
        linked=[role for role, file in files.items() if file.is_linked],
    )
    return msgspec.structs.asdict(encode_inputs(inputs)) | {_ORIGINS_KEY: origins}


def serialize_files(studies: list[StudyInputs], max_characters: int) -> dict[str, str]:
    """Return uploads as compressed base64 by digest, up to `max_characters` in total. Earlier `studies` go first."""
    texts_by_digest = {}
    for file in (file for inputs in studies for file in inputs.files.by_role.values()):
        if file not in _compressed_files:
            _compressed_files[file] = _compress_file(file)
        if (text := _compressed_files[file]) and len(text) <= max_characters and file.digest not in texts_by_digest:
            texts_by_digest[file.digest] = text
            max_characters -= len(text)
    return texts_by_digest


def _compress_file(file: SourceFile) -> str | None:
    if file.example or file.is_published or file.is_absent or len(file.contents) > _MAX_FILE_BYTES:
        return None
    compressor, parts = zlib.compressobj(3), []
    for start in range(0, len(file.contents), MEGABYTE):
        parts.append(compressor.compress(file.contents[start : start + MEGABYTE]))
        if sum(map(len, parts)) * 4 / 3 > MAX_STORAGE_CHARACTERS:
            return None
    return b64encode(b"".join([*parts, compressor.flush()])).decode()


def get_published_files(workspace: Workspace) -> dict[str, SourceFile]:
    """Return the start file and its members by digest. Only the digests are stored in the tab."""
    return workspace.start_file.files_by_digest if workspace.start_file else {}


def restore_workspace(workspace: Workspace, all_inputs: list[StudyInputs], published_digests: set[str]) -> None:
    """Restore `all_inputs`, which were stored while the files with `published_digests` were published.

    If others are published now, keep only what the user added, and open the new start file over it.
    """
    published_files = get_published_files(workspace)
    if published_digests == published_files.keys():
        workspace.restore_inputs([_replace_published_files(inputs, published_files) for inputs in all_inputs])
        return
    user_inputs = [
        _replace_published_files(inputs, dict.fromkeys(published_digests))
        for inputs in all_inputs
        if not inputs.files.table.is_published
    ]
    workspace.restore_inputs(user_inputs or [StudyInputs.from_default_example()])
    workspace.open_start_file()


def _replace_published_files(inputs: StudyInputs, files_by_digest: Mapping[str, Any]) -> StudyInputs:
    files = {
        role: files_by_digest.get(file.digest, file) for role, file in inputs.files.by_role.items() if file.is_published
    }
    return replace(inputs, files=replace(inputs.files, **files))


def deserialize_inputs(indexes_json: str, files: dict[str, str]) -> list[StudyInputs]:
    """Invert `serialize_indexes` and `serialize_files`. Raises `GDAError` if the stored data is invalid."""
    remaining_bytes = 4 * _MAX_FILE_BYTES

    def read_contents(role: str, entry: FileV1) -> bytes | None:
        nonlocal remaining_bytes
        if entry.sha256 not in files or remaining_bytes <= 0:
            return None
        contents = zlib.decompressobj().decompress(b64decode(files[entry.sha256]), _MAX_FILE_BYTES)
        remaining_bytes -= len(contents)
        return contents

    def decode_index(index: dict[str, Any]) -> StudyInputs:
        origins = msgspec.convert(index.pop(_ORIGINS_KEY, {}), _FileOrigins)
        inputs = decode_inputs(parse_index(msgspec.json.encode(index)), read_contents)
        marked_files = {
            role: replace(file, is_published=role in origins.published, is_linked=role in origins.linked)
            for role, file in inputs.files.by_role.items()
            if role in origins.published + origins.linked
        }
        return replace(inputs, files=replace(inputs.files, **marked_files))

    try:
        if indexes := msgspec.json.decode(indexes_json, type=list[dict[str, Any]]):
            return list(map(decode_index, indexes))
    except msgspec.MsgspecError, zlib.error, ValueError:
        pass
    raise GDAError(
        "Your earlier work could not be restored, so this is a bundled example. Open your file again.",
        code="damaged_file",
    )
