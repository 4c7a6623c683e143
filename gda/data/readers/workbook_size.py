"""Checks of a workbook's decompressed size, made by scanning its XML before Calamine allocates memory."""

import re
import zipfile
from array import array
from collections.abc import Iterator
from typing import BinaryIO

from gda.data.readers.raw_table import check_unpacked_size
from gda.errors import GDAError
from gda.limits import MAX_UNPACKED_BYTES, MEGABYTE
from gda.utils.chunks import BLOCK_BYTES

CELL_BYTES = 32  # Calamine allocates every cell in the bounding rectangle of the filled cells.

_XLSX_CELL = re.compile(rb"""<(?:\w+:)?c\s(?>[^<>]*?\br=["']([A-Za-z]{1,7})(\d{1,10})["'])[^<>]*+(?<!/)>""")
_XLSX_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
_XLSX_REFERENCE = re.compile(rb"""<(?:\w+:)?c\s(?>[^<>]*?\bt=["']s["'])[^<>]*+>\s*<(?:\w+:)?v>(\d{1,10})<""")
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)(?=[\s/>])([^<>]*)>")
_ODS_REPEAT = re.compile(rb"""-repeated=["'](\d{1,18})""")


def check_archive(file: BinaryIO) -> None:
    """Raise `GDAError` if a workbook's members, cells or repeated text would exceed `MAX_UNPACKED_BYTES`."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        check_unpacked_size(sum(member.file_size for member in members))
        shared_string_parts = [member for member in members if member.filename.lower().endswith("sharedstrings.xml")]
        string_lengths = (
            _measure_shared_strings(_iter_xml_blocks(archive, shared_string_parts[0]))
            if shared_string_parts
            else array("q")
        )
        for member in members:  # Reading a member to its end also verifies its declared size.
            if member.filename == "content.xml":
                _check_ods(_iter_xml_blocks(archive, member))
            else:
                _check_xlsx(_iter_xml_blocks(archive, member), string_lengths)


def _iter_xml_blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield the XML of `member` in blocks that end with a closing tag."""
    remainder = b""
    with archive.open(member) as part:
        while block := part.read(BLOCK_BYTES):
            block = remainder + block
            end = block.find(b">", max(block.rfind(b"</", 0, -100), 0)) + 1 or len(block)
            end = end if len(block) - end < BLOCK_BYTES else len(block)
            yield block[:end]
            remainder = block[end:]
    yield remainder


def _check_sheet_extent(row_count: int, column_count: int) -> None:
    if row_count * column_count * CELL_BYTES > MAX_UNPACKED_BYTES:
        raise GDAError(
            f"A sheet reaches row {row_count:,} and column {column_count:,}, which would unpack to more than "
            f"the limit of {MAX_UNPACKED_BYTES // MEGABYTE} MB. Delete any cells far from the table, "
            "or save the table as CSV.",
            code="limit_exceeded",
        )


def _measure_shared_strings(blocks: Iterator[bytes]) -> array[int]:
    """Return the byte length of each entry in an Excel workbook's shared string table."""
    string_lengths = array("q", [0])
    for block in blocks:
        remainder, *strings = _XLSX_STRING.split(block)
        string_lengths[-1] += len(remainder)
        string_lengths.extend(map(len, strings))
    return string_lengths[1:]


def _check_xlsx(blocks: Iterator[bytes], string_lengths: array[int]) -> None:
    row_count = column_count = text_bytes = 0
    for block in blocks:
        if addresses := _XLSX_CELL.findall(block):
            column_letters, row_numbers = map(set, zip(*addresses, strict=True))
            letters = max(map(bytes.upper, column_letters), key=lambda name: (len(name), name))
            column_count = max(
                column_count, sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
            )
            row_count = max(row_count, *map(int, row_numbers))
            _check_sheet_extent(row_count, column_count)
        text_bytes += sum(
            string_lengths[index] for index in map(int, _XLSX_REFERENCE.findall(block)) if index < len(string_lengths)
        )
        check_unpacked_size(text_bytes, "The text of a sheet")


def _check_ods(blocks: Iterator[bytes]) -> None:
    """Check the extent and text size of ODS sheets, whose rows and cells have repeat counts instead of addresses."""
    row_count = column_count = column_number = text_bytes = 0
    row_repeat = copy_count = 1
    for block in blocks:
        remainder, *parts = _ODS_TAG.split(block)
        text_bytes += copy_count * len(remainder)
        for tag, attributes, content in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            repeat = int(match[1]) if (match := _ODS_REPEAT.search(attributes)) else 1
            copy_count = 0
            if tag == b"table":
                row_count = column_count = 0
            elif tag == b"table-row":
                row_count, row_repeat, column_number = row_count + repeat, repeat, 0
            else:
                column_number += repeat
                if b"value" in attributes:
                    _check_sheet_extent(row_count, column_count := max(column_count, column_number))
                    copy_count = row_repeat * repeat
                    text_bytes += copy_count * len(content)
        check_unpacked_size(text_bytes, "The text of the sheets")
