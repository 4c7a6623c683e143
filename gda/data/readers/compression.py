"""Decompression of zip, gzip, bzip2, xz and Zstandard files, with a limit on the decompressed size."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable
from typing import Any, BinaryIO, Literal, NamedTuple

from gda.data.parse_options import ParseOptions
from gda.data.readers.raw_table import check_sheet, translate_errors
from gda.errors import GDAError
from gda.limits import MAX_UPLOAD_BYTES, MEGABYTE
from gda.utils.chunks import BLOCK_BYTES

_ZIP_SIGNATURE = rb"PK\x03\x04"
_OPENERS_BY_SIGNATURE: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: _open_zstandard(file, "rb"),
}
_DOCUMENT_PARTS = {"[Content_Types].xml", "content.xml"}  # Members that identify a workbook.
_HIDDEN_FILE = re.compile(r"(.*/)?(__MACOSX/.*|\.[^/]*|Thumbs\.db)?")
_NON_TABLE_FILE = re.compile(r".*(\.(names|md|pdf|docx?|html?|png|jpe?g|r|py)|(readme|licen[cs]e|index)(\.txt)?)", re.I)
_DAMAGED_MESSAGE = "The archive cannot be unpacked: it is damaged or has a password. Open the table inside it instead."


def is_compressed(file: BinaryIO) -> bool:
    if _has_signature(file, _ZIP_SIGNATURE):
        with translate_errors("The file is a damaged workbook or zip archive. Save the table again."):
            return not _DOCUMENT_PARTS.intersection(zipfile.ZipFile(file).namelist())
    return any(_has_signature(file, signature) for signature in _OPENERS_BY_SIGNATURE)


class Member(NamedTuple):
    stream: BinaryIO  # Decompresses as it is read, so seeking is slow.
    size: int
    name: str
    names: tuple[str, ...]  # Of all members that may be tables.


def open_member(file: BinaryIO, parse_options: ParseOptions) -> Member:
    """Open the member of the compressed `file` that holds the table.

    `parse_options.sheet` selects a member of a zip archive. The default is the largest, preferring names that contain
    "train". Raises `GDAError` if the archive is damaged, has no table or exceeds `MAX_UPLOAD_BYTES`.
    """
    with translate_errors(_DAMAGED_MESSAGE):
        stream, name, names = _open_stream(file, parse_options)
        size = _measure_stream(stream)
        stream.seek(0)
        return Member(stream, size, name, names)


def compress_bytes(contents: bytes) -> bytes:
    """Compress `contents` with Zstandard at a fast level, one block at a time."""
    file, view = io.BytesIO(), memoryview(contents)
    with _open_zstandard(file, "wb", level=1) as writer:
        writer.writelines(view[start : start + BLOCK_BYTES] for start in range(0, len(view), BLOCK_BYTES))
    return file.getvalue()


def _open_zstandard(file: BinaryIO, mode: Literal["rb", "wb"], **options: Any) -> Any:
    from compression import zstd  # Absent from a Python that was built without libzstd.

    return zstd.open(file, mode, **options)


def _has_signature(file: BinaryIO, signature: bytes) -> bool:
    file.seek(0)
    match = re.match(signature, file.read(8))
    file.seek(0)
    return bool(match)


def _open_stream(file: BinaryIO, parse_options: ParseOptions) -> tuple[Any, str, tuple[str, ...]]:
    for signature, opener in _OPENERS_BY_SIGNATURE.items():
        if _has_signature(file, signature):
            return opener(file), "", ()
    archive = zipfile.ZipFile(file)
    sizes = {
        member.filename: member.file_size
        for member in archive.infolist()
        if not _HIDDEN_FILE.fullmatch(member.filename)
    }
    names = tuple(name for name in sizes if not _NON_TABLE_FILE.fullmatch(name))
    if not names:
        raise GDAError("The zip archive holds no table.", code="unsupported_format")
    name = max(names, key=lambda name: ("train" in name.lower(), sizes[name]))
    if len(names) > 1:
        check_sheet(names, parse_options)
        name = parse_options.sheet or name
    return archive.open(name), name, names


def _measure_stream(stream: BinaryIO) -> int:
    """Return the decompressed size by reading and discarding `stream`: a declared size may be absent or wrong."""
    size = 0
    while block := stream.read(BLOCK_BYTES):
        if (size := size + len(block)) > MAX_UPLOAD_BYTES:
            raise GDAError(
                f"The file inside the archive is larger than the limit of {MAX_UPLOAD_BYTES // MEGABYTE} MB. "
                "Keep only the rows and columns you need, or save it as Parquet.",
                code="limit_exceeded",
            )
    return size
