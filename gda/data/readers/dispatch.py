"""File format detection by signature, and dispatch to the format's reader."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import pandas as pd

from gda.core.input import convert_to_pandas
from gda.data.parse_options import ParseOptions
from gda.data.readers import arff, compression, dataframe, delimited, parquet, r_data, spss_stata_sas, workbook
from gda.data.readers.raw_table import RawTable, build_sheet_notes
from gda.data.readers.transpose import flag_sample_columns, transpose_table
from gda.errors import GDAError
from gda.limits import MAX_UPLOAD_BYTES, MEGABYTE
from gda.utils.formatting import quote_name

type Source = str | os.PathLike[str] | bytes | BinaryIO | pd.DataFrame


class _FileFormat(NamedTuple):
    signature: bytes  # A regular expression for the first bytes.
    read_file: Callable[[BinaryIO, ParseOptions], RawTable]
    estimate_memory: Callable[[BinaryIO], int]  # Approximate peak bytes.


_FORMATS = [
    _FileFormat(rb"PK\x03\x04|\xd0\xcf\x11\xe0", workbook.read_workbook, workbook.estimate_memory),
    _FileFormat(rb"PAR1\x15", parquet.read_parquet, parquet.estimate_memory),
    _FileFormat(
        b"|".join(spss_stata_sas.READERS_BY_SIGNATURE),
        spss_stata_sas.read_statistics_file,
        spss_stata_sas.estimate_memory,
    ),
    _FileFormat(r_data.SIGNATURE, r_data.read_r_data, r_data.estimate_memory),
    _FileFormat(arff.SIGNATURE, arff.read_arff, arff.estimate_memory),
]
_UNSUPPORTED_FORMATS = {
    rb"%PDF-": "a PDF document",
    rb"\{\\rtf": "an RTF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP": "an image",
    rb"MATLAB \d\.\d MAT": "a MATLAB file",
    rb"\x89HDF|CDF[\x01\x02]": "an HDF5 or NetCDF file",
    rb"SQLite format 3\0|....Standard (Jet|ACE) DB": "a database",
    rb"ARROW1\0|FEA1\0": "an Arrow or Feather file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": "a 7z, RAR or tar archive",
    rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[{\[])': "JSON",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|table|\?xml)": "a web page or XML",
    rb".{0,500}\0{6}": "in a binary format",
}


def read_raw_table(source: Source, parse_options: ParseOptions) -> RawTable:
    """Return the table of `open_raw_table`, with the text of every cell."""
    with open_raw_table(source, parse_options, converts_numbers=False) as raw:
        return raw


@contextmanager
def open_raw_table(source: Source, parse_options: ParseOptions, converts_numbers: bool = True) -> Iterator[RawTable]:
    """Read a path, bytes, a binary file or a DataFrame, decompressing and transposing it if necessary.

    The text of the table's `converted` cells is available only within the context.
    Raises `GDAError` if `source` cannot be opened, is damaged, has an unsupported format or exceeds a size limit.
    """
    source = convert_to_pandas(source)
    with ExitStack() as stack:
        if isinstance(source, pd.DataFrame):
            raw = dataframe.read_dataframe(source, parse_options)
        else:  # A zip archive may contain a compressed R file.
            raw = _read_file(stack.enter_context(_open_source(source)), parse_options, converts_numbers, max_depth=2)
        if raw.parse_options.turned:
            raw = transpose_table(raw)
        elif parse_options.turned is None:
            raw = flag_sample_columns(raw)
        yield raw


def read_source_bytes(source: Source, turned: bool | None = None) -> bytes:
    """Return the contents of a file, or a DataFrame as Parquet. Raises `GDAError` if it cannot be opened.

    turned: whether a DataFrame will be transposed, which needs its index.
    """
    source = convert_to_pandas(source)
    if isinstance(source, pd.DataFrame):
        return parquet.serialize_raw_table(dataframe.read_dataframe(source, ParseOptions(turned=turned)))
    with _open_source(source) as file:
        file.seek(0)
        return file.read()


def iter_raw_blocks(source: Source, parse_options: ParseOptions, is_transposed: bool) -> Iterator[RawTable]:
    """Yield the rows of `read_raw_table`: in blocks if `source` is the bytes of delimited text, otherwise at once."""
    if isinstance(source, bytes) and not is_transposed and _is_text(file := _open_contents(source, parse_options)[0]):
        return delimited.iter_delimited_blocks(file, parse_options)
    return iter([read_raw_table(source, parse_options)])


def estimate_read_bytes(contents: bytes, block_layout: ParseOptions | None = None) -> int:
    """Return the approximate peak memory of reading `contents`, without storing the decompressed data.

    block_layout: the options detected in `contents`, to estimate for `iter_raw_blocks` and not for the whole table.
    """
    try:
        file, size = _open_contents(contents, block_layout or ParseOptions())
        if _is_text(file):
            is_blockwise = block_layout and not block_layout.turned
            estimate_memory = delimited.estimate_block_memory if is_blockwise else delimited.estimate_memory
            return estimate_memory(file.read(delimited.PREVIEW_BYTES), size)
        file_format = _detect_format(file) if isinstance(file, io.BytesIO) else None
        return file_format.estimate_memory(file) if file_format else 7 * size
    except GDAError:  # `read_raw_table` raises the same error.
        return 0


def compress_text(contents: bytes) -> bytes:
    """Return `contents`, compressed if it is delimited text. The readers give the same table for both."""
    with suppress(GDAError, ImportError):
        if _is_text(io.BytesIO(contents)):
            return compression.compress_bytes(contents)
    return contents


def _open_contents(contents: bytes, parse_options: ParseOptions) -> tuple[BinaryIO, int]:
    """Return `contents` as a file, which decompresses it if necessary, and the size of that file."""
    file = io.BytesIO(contents)
    return (
        compression.open_member(file, parse_options)[:2] if compression.is_compressed(file) else (file, len(contents))
    )


def _is_text(file: BinaryIO) -> bool:
    is_text = not compression.is_compressed(file) and not _detect_format(file)
    file.seek(0)
    return is_text


@contextmanager
def _open_source(source: str | os.PathLike[str] | bytes | BinaryIO) -> Iterator[BinaryIO]:
    """Yield `source` as a seekable file, at an unspecified position."""
    if isinstance(source, str | os.PathLike):
        try:
            with open(source, "rb") as file, _open_source(file) as checked_file:
                yield checked_file
                return
        except OSError as error:
            raise GDAError(
                f"The file {quote_name(source)} cannot be opened: {error.strerror}.", code="file_unavailable"
            ) from error
    if isinstance(source, io.TextIOBase):
        raise GDAError(
            "source must be a path, bytes or a file opened in binary mode; got a file in text mode.",
            code="invalid_parameter",
        )
    if isinstance(source, bytes | bytearray | memoryview):
        source = io.BytesIO(source)
    elif not hasattr(source, "seekable"):
        raise GDAError(
            f"source must be a path, bytes, a binary file or a DataFrame; got {type(source).__name__}.",
            code="invalid_parameter",
        )
    elif not source.seekable():
        source = io.BytesIO(source.read(MAX_UPLOAD_BYTES + 1))
    if source.seek(0, io.SEEK_END) > MAX_UPLOAD_BYTES:
        raise GDAError(
            f"The file is larger than the limit of {MAX_UPLOAD_BYTES // MEGABYTE} MB. "
            "Keep only the rows and columns you need, or save it as Parquet.",
            code="limit_exceeded",
        )
    yield source


def _read_file(file: BinaryIO, parse_options: ParseOptions, converts_numbers: bool, max_depth: int) -> RawTable:
    if not compression.is_compressed(file):
        if file_format := _detect_format(file):
            return file_format.read_file(file, parse_options)
        return delimited.read_delimited(file, parse_options, converts_numbers)
    if not max_depth:
        raise GDAError(
            "The file is an archive of archives. Unpack it, and open the table inside.", code="unsupported_format"
        )
    stream, size, name, names = compression.open_member(file, parse_options)
    member = stream if _is_text(stream) else io.BytesIO(stream.read(size))  # Any other format needs random access.
    if len(names) < 2:
        return _read_file(member, parse_options, converts_numbers, max_depth - 1)
    raw = _read_file(member, replace(parse_options, sheet=None), converts_numbers, max_depth - 1)
    notes = build_sheet_notes(name, names, parse_options) + raw.notes
    return replace(raw, parse_options=replace(raw.parse_options, sheet=name), sheets=names, notes=notes)


def _detect_format(file: BinaryIO) -> _FileFormat | None:
    """Return None for delimited text. Raises `GDAError` for an unsupported format."""
    file.seek(0)
    prefix = file.read(1 << 17)  # An ARFF file may start with long comments.
    file.seek(0)
    for file_format in _FORMATS:
        if re.match(file_format.signature, prefix, re.DOTALL):
            return file_format
    for signature, name in _UNSUPPORTED_FORMATS.items():
        if re.match(signature, prefix, re.DOTALL):
            raise GDAError(
                f"The file is {name}, which cannot be read here. Save the table as CSV or as a workbook.",
                code="unsupported_format",
            )
    return None
