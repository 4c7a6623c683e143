"""Reader for ARFF files from Weka, OpenML and KEEL: attribute declarations followed by comma-separated rows."""

import io
import re
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from gda.data.column import normalize_text
from gda.data.parse_options import ParseOptions
from gda.data.readers.raw_table import (
    ColumnDeclarations,
    RawTable,
    Row,
    build_no_rows_error,
    check_shape,
    clear_text_options,
    convert_rows_to_columns,
)
from gda.data.readers.text_encoding import Utf8Text
from gda.errors import GDAError, Note
from gda.utils.formatting import format_count

SIGNATURE = rb"(?:\xef\xbb\xbf)?(?:\s*+%[^\r\n]*+)*+\s*+@(?i:relation)\s"

_QUOTED = r"""'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.|"")*+\""""
# A percent sign starts a comment, unless it is quoted or ends a value such as 5%.
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%]|(?<=[^\s,])%(?=[,}}]|$))*+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_COMMA_SEPARATED = re.compile(rf"(?:^|,)\s*+((?:{_QUOTED})(?=\s*+(?:,|$))|[^,]*)")
_SPACE_SEPARATED = re.compile(rf"{_QUOTED}|[^\s,]+")
_SPECIAL_CHARACTER = re.compile(r"""['"?\s]""")
_INSTANCE_WEIGHT = re.compile(r"\{ *[\d.eE+-]+ *\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_DIRECTIVES = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "dd": "%d"}
_DATE_DIRECTIVES |= {"HH": "%H", "mm": "%M", "ss": "%S", "'": ""}


def read_arff(file: BinaryIO, parse_options: ParseOptions) -> RawTable:
    """Read a dense ARFF file. Raises `GDAError` if it is sparse, relational, empty or malformed."""
    attributes, label, lines = _split_sections(b"".join(Utf8Text(file, parse_options.encoding).iter_blocks()).decode())
    if not lines or not attributes:
        raise build_no_rows_error()
    is_relational = any(attribute_type.lower() == "relational" for _, attribute_type in attributes)
    if is_relational or next(iter(lines.values())).startswith("{"):
        raise GDAError(
            "The file is sparse or relational ARFF, which cannot be read. Save it as plain ARFF or as CSV.",
            code="unsupported_format",
        )
    check_shape(len(lines), len(attributes))

    weighted_lines = {n: line[: match.start()] for n, line in lines.items() if (match := _INSTANCE_WEIGHT.search(line))}
    lines |= weighted_lines
    columns = convert_rows_to_columns(
        _parse_row(line, line_number, len(attributes)) for line_number, line in lines.items()
    )

    unparsed_dates = []
    for index, (name, attribute_type) in enumerate(attributes):
        if attribute_type.lower().startswith("date"):
            try:
                columns[index] = _format_dates(columns[index], _parse_value(attribute_type[len("date") :]))
            except ValueError:
                unparsed_dates.append(name)
    nominal_values = {
        name: attribute_type.strip("{}") for name, attribute_type in attributes if attribute_type.startswith("{")
    }
    declared = ColumnDeclarations(
        label=label,
        categories=frozenset(nominal_values),
        levels={
            name: frozenset(map(_parse_value, _SPACE_SEPARATED.findall(values)))
            for name, values in nominal_values.items()
        },
        ignored_columns=tuple(unparsed_dates),
    )
    headings, line_numbers = [name for name, _ in attributes], np.fromiter(lines, np.int32)
    weighted_rows = format_count(len(weighted_lines), "row")
    text = f"The file gives a weight to {weighted_rows}. Here the rows are unweighted: each counts once."
    return RawTable(
        headings,
        columns,
        line_numbers,
        clear_text_options(parse_options),
        [Note(text)] if weighted_lines else [],
        declared=declared,
    )


def estimate_memory(file: BinaryIO) -> int:
    """Return the approximate peak memory of `read_arff`, in bytes."""
    return 10 * file.seek(0, io.SEEK_END)


def _split_sections(text: str) -> tuple[list[tuple[str, str]], str | None, dict[int, str]]:
    """Return each attribute's name and type, KEEL's output attribute, and the uncommented data lines by number."""
    lines = ((line_number, _strip_comment(line.strip())) for line_number, line in enumerate(text.split("\n"), 1))
    attributes, label = [], None
    for _, line in lines:
        if match := _ATTRIBUTE.match(line):
            attributes.append((normalize_text(_parse_value(match[1])), match[2]))
        elif match := re.match(r"@outputs?\s+(.+)", line, re.IGNORECASE):
            label = normalize_text(match[1])
        elif re.match(r"@data\b", line, re.IGNORECASE):
            break
    return attributes, label, {line_number: line for line_number, line in lines if line}


def _strip_comment(line: str) -> str:
    return match[0].rstrip() if "%" in line and (match := _BEFORE_COMMENT.match(line)) else line


def _parse_row(line: str, line_number: int, attribute_count: int) -> Row:
    """Split `line` into `attribute_count` values, at commas and whitespace as Weka does, or else at commas only."""
    is_plain = not _SPECIAL_CHARACTER.search(line)
    tokens = line.split(",") if is_plain else _SPACE_SEPARATED.findall(line)
    if len(tokens) != attribute_count and not is_plain:
        tokens = _COMMA_SEPARATED.findall(line)
    if len(tokens) == attribute_count + 1 and not tokens[-1]:
        tokens.pop()
    if len(tokens) != attribute_count:
        raise GDAError(
            f"Line {line_number:,} of the ARFF file has {format_count(len(tokens), 'value')} for "
            f"{format_count(attribute_count, 'attribute')}. Correct it, and check its quotation marks.",
            code="invalid_layout",
        )
    if is_plain:
        return tokens
    if any(token.startswith(("'", '"')) and not token[1:].endswith(token[0]) for token in tokens):
        raise GDAError(
            f"A quotation mark on line {line_number:,} of the ARFF file is not closed. Close or remove it.",
            code="invalid_layout",
        )
    return list(map(_parse_value, tokens))


def _parse_value(token: str) -> str:
    """Return the value of `token`. An unquoted question mark is a missing value, and gives a blank."""
    token = token.strip()
    if not token.startswith(("'", '"')):
        return "" if token == "?" else token
    quote, value = token[0], token[1:-1]
    if "\\" in value or quote in value:
        return re.sub(rf"\\(.)|{quote}{quote}", lambda match: _ESCAPES.get(match[1], match[1] or quote), value)
    return value


def _format_dates(cells: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    """Convert `cells` from Java's date `pattern` to ISO 8601. Raises ValueError if one does not match it."""
    directives = re.sub("|".join(_DATE_DIRECTIVES), lambda match: _DATE_DIRECTIVES[match[0]], pattern)
    try:
        dates = pd.to_datetime(cells.to_pandas(), format=directives or "ISO8601")
    except re.error as error:  # a repeated directive
        raise ValueError(pattern) from error
    return pa.chunked_array([pa.array(dates.astype(str).where(dates.notna(), ""), pa.string())])
