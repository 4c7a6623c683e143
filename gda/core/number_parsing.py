"""Vectorized parsing of text cells: the numbers of `number_grammar`, with units, currencies and accounting signs."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from math import isfinite
from string import ascii_letters
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gda.core.number_grammar import MINUS_PATTERN, NORMALIZATION_STEPS, SIGN_PATTERN, UNSIGNED_PATTERNS
from gda.core.schema import PERCENT, Feature
from gda.utils.array_types import Floats, Mask

_SPECIAL_MISSING = [f".{letter}" for letter in ("", "_", *ascii_letters)]  # SAS and Stata
MISSING_MARKERS = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "?", "#NULL!", *_SPECIAL_MISSING})
# Placeholders for an absent measurement in a numeric column. In a text column they may be levels.
NON_NUMERIC_MARKER_PATTERN = (
    r"(?i)^(?:[<>≤≥]=? ?(?:[\d.,]+|lo[dq]|dl)|#.*[!?]|[-+]?inf(?:inity)?|null|none|n[./]?[ad]\.?|b[dq]l|lo[dq]|"
    r"missing|unknown|refused|not [a-z]+|trace|[-–—*?~_]+)$"
)
PLAIN_CHARACTERS_PATTERN = r"[-+.,0-9eE]+"  # Matches every part of a cell that `parse_plain_numbers` accepts.
OTHER_MARK = {".": ",", ",": "."}
CURRENCIES = "$€£¥₹"
SYMBOL_PATTERN = f"[{PERCENT}{CURRENCIES}]"
MAX_EXACT_INTEGER = 2**53  # Larger integers lose digits as float64.

UNIT_PATTERN = re.compile(
    r"[^\d\s]*[/%°^²³µμ][^\s]*|[kcmnud]?(m|g|l|s|v|mol|pa|hz|cal)[23]?|[km][abjw]|mmhg|bpm|rpm|pp[mbt]|psi|db|ft|oz|"
    r"(year|yr|month|week|day|hour|min|sec|second|deg|degree|gram|met(er|re)|lb|count|unit)s?|h|in|inch(es)?|percent",
    re.IGNORECASE,
)

_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_SPACE = "[ \u00a0\u2009\u202f]"


class NumberFormat(NamedTuple):
    """The number format of a column. The fields are those of `Feature`."""

    decimal: str | None = None
    unit: str = ""
    percent_points: bool = False

    @property
    def is_proportion(self) -> bool:
        return self.unit == PERCENT and not self.percent_points


def _build_number_pattern(digits: str) -> str:
    """Return the pattern of a cell: `digits` with an optional symbol, and a sign as in -5, (5) or 5-."""
    amount = f"(?:{SYMBOL_PATTERN}{_SPACE}*{MINUS_PATTERN}?)?{digits}(?:{_SPACE}*{SYMBOL_PATTERN})?"
    return rf"^(?:{SIGN_PATTERN}?{amount}|\({amount}\)|{digits}-)$"


NUMBER_PATTERNS = {mark: _build_number_pattern(digits) for mark, digits in UNSIGNED_PATTERNS.items()}
_NUMBER = re.compile("|".join(NUMBER_PATTERNS.values()))


def is_number(cell: str) -> bool:
    """Return whether the trimmed `cell` is a number with either decimal mark."""
    return bool(_NUMBER.match(cell))


def normalize_code(cell: float | str) -> float | str:
    """Return a missing code or a level in comparable form, in which "-9", "-9.0" and -9 are equal."""
    with suppress(ValueError):
        if isfinite(number := float(cell)) and "_" not in str(cell):
            return number
    return cell


def match_pattern(cells: pa.ChunkedArray, pattern: str) -> Mask:
    return pc.match_substring_regex(cells, pattern).to_numpy()


def trim_cells(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return `cells` without surrounding whitespace, and without a copy if all are ASCII with no whitespace."""
    buffers = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in cells.chunks)
    return pc.utf8_trim_whitespace(cells) if any(data.min(initial=127) <= ord(" ") for data in buffers) else cells


def find_blank_cells(cells: pa.ChunkedArray) -> Mask:
    """Return a mask of the cells that are null, empty or one of `MISSING_MARKERS`."""
    return pc.is_in(pc.utf8_trim_whitespace(cells), pa.array([None, "", *MISSING_MARKERS])).to_numpy()


def infer_unit(cells: list[str]) -> str:
    """Return the unit that follows most `cells`, as in "39.1 mm", or "".

    A column with few distinct values, such as doses that name classes, has no unit.
    """
    matches = (re.fullmatch(r"(.*\d)\s*(\D\S*)", cell) for cell in cells if len(cell) < 40 and not is_number(cell))
    units = Counter(match[2] for match in matches if match and is_number(match[1]) and UNIT_PATTERN.fullmatch(match[2]))
    unit, count = units.most_common(1)[0] if units else ("", 0)
    return unit if 2 * count > len(cells) and len(set(cells)) > min(12, len(cells) / 2) else ""


def parse_numbers(cells: pa.ChunkedArray, number_format: NumberFormat, out: Floats | None = None) -> Floats:
    """Return the value of each text cell, or NaN if it is not a number in `number_format`.

    A cell in another unit is NaN. So is a nonzero cell without its sign among percentages that become proportions.
    """
    decimal, unit = number_format.decimal or ".", number_format.unit
    if unit and not re.fullmatch(SYMBOL_PATTERN, unit):
        cells = strip_unit(cells, unit)
    out = np.concatenate([np.zeros(0), *(parse_plain_numbers(chunk, decimal) for chunk in cells.chunks)], out=out)
    if (is_unparsed := (out != 0) if number_format.is_proportion else ~np.isfinite(out)).any():
        encoded = pc.utf8_trim_whitespace(cells.filter(is_unparsed)).combine_chunks().dictionary_encode()
        values = _parse_formatted_numbers(encoded.dictionary, decimal, number_format)
        if decimal == ",":  # 12.5 cannot be a number with a thousands mark
            values = np.where(
                np.isnan(values), _parse_formatted_numbers(encoded.dictionary, ".", number_format), values
            )
        out[is_unparsed] = np.where(np.isinf(values), np.nan, values)[encoded.indices.to_numpy()]
    return out


def parse_strings(strings: Sequence[str], feature: Feature) -> Floats:
    """Return the value of each string in the format of `feature`, or NaN if it is invalid or ambiguous."""
    cells = pa.chunked_array([pa.array(strings, pa.string())])
    unit = feature.unit if feature.unit != PERCENT or match_pattern(cells, PERCENT).any() else ""
    values = parse_numbers(cells, NumberFormat(feature.decimal, unit, feature.percent_points))
    if feature.decimal is None:
        values[match_pattern(cells, ",")] = np.nan
    elif feature.thousands is None:
        other_mark = OTHER_MARK[feature.decimal]
        other_values = parse_numbers(cells, NumberFormat(other_mark, unit, feature.percent_points))
        np.copyto(
            values,
            other_values,
            where=match_pattern(cells, f"[{other_mark}]") & ~match_pattern(cells, f"[{feature.decimal}]"),
        )
    return values


def strip_unit(cells: pa.ChunkedArray, unit: str) -> pa.ChunkedArray:
    return pc.replace_substring_regex(cells, _build_unit_pattern(unit), r"\1")


def find_unit(cells: pa.ChunkedArray, unit: str) -> Mask:
    """Return a mask of the cells that are written in `unit`."""
    pattern = f"[{unit}]" if re.fullmatch(SYMBOL_PATTERN, unit) else _build_unit_pattern(unit)
    return match_pattern(cells.fill_null(""), pattern)


def _build_unit_pattern(unit: str) -> str:
    prefix = unit[0] if unit[0] in "mM" else ""  # Case-sensitive: m is milli and M is mega.
    escaped = "".join(rf"\x{{{ord(character):x}}}" for character in unit.removeprefix(prefix))
    return rf"(\d)[\s\p{{Z}}]*{prefix}(?i:{escaped})\s*$"


def has_character(cells: pa.Array, character: bytes) -> bool:
    """Return whether the data buffer of `cells` contains `character`. This is much faster than a test of each cell."""
    return character in (cells.buffers()[2] or pa.py_buffer(b"")).to_pybytes()


def parse_plain_numbers(cells: pa.Array, decimal: str) -> Floats:
    """Return the value of each cell that Arrow can cast directly, and NaN for the others.

    One invalid cell fails the whole cast, so cells that do not start and end like a number are masked first.
    """
    cells = pc.ascii_trim_whitespace(cells) if has_character(cells, b" ") else cells
    with suppress(pa.ArrowInvalid):
        if len(cells) and (text := cells.buffers()[2]):
            offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, 4 * cells.offset)
            if decimal == ",":
                text = pa.py_buffer(text.to_pybytes().translate(_SWAP_MARKS))
            starts, ends, characters = offsets[:-1], offsets[1:], np.frombuffer(text, np.uint8)
            first, last = characters.take(starts, mode="clip"), characters.take(ends - 1, mode="clip")
            is_plain = (starts < ends) & (first - ord("+") <= ord("9") - ord("+")) & (last - ord("0") <= 9)
            mask = pa.py_buffer(np.packbits(is_plain, bitorder="little"))
            return _cast_to_floats(pa.StringArray.from_buffers(len(cells), pa.py_buffer(offsets), text, mask))
    return np.full(len(cells), np.nan)


def _parse_formatted_numbers(cells: pa.Array, decimal: str, number_format: NumberFormat) -> Floats:
    if not pc.any(pc.match_substring_regex(cells, "[0-9]")).as_py():  # Compiling the patterns takes milliseconds.
        return np.full(len(cells), np.nan)
    allowed_symbols = number_format.unit or CURRENCIES + PERCENT * number_format.percent_points
    is_valid = pc.match_substring_regex(cells, NUMBER_PATTERNS[decimal])
    if other_symbols := "".join(symbol for symbol in CURRENCIES + PERCENT if symbol not in allowed_symbols):
        is_valid = pc.and_not(is_valid, pc.match_substring_regex(cells, f"[{other_symbols}]"))
    if number_format.is_proportion:
        is_valid = pc.and_(is_valid, pc.match_substring_regex(cells, f"{PERCENT}|^[^1-9]*$"))  # Zero needs no sign.
    cells = pc.if_else(is_valid, cells, None)
    cells = pc.replace_substring_regex(cells, r"^\((.*)\)$|^(.*)-$", r"-\1\2")  # The accounting forms (5) and 5-.
    for pattern, replacement in NORMALIZATION_STEPS[decimal]:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    values = _cast_to_floats(pc.if_else(pc.starts_with(cells, "--"), None, cells))
    with np.errstate(over="ignore", invalid="ignore"):  # Rounded, so that 96.6% equals a spreadsheet's 0.966.
        return np.round(values / 100, 14) if number_format.is_proportion else values


def _cast_to_floats(cells: pa.Array) -> Floats:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
