"""Spreadsheet expressions that parse a cell of the user's file as the model does.

An expression evaluates to an error for a missing value. It accepts both cell types that an import can
produce: the cell's text, or the number, date or boolean that the text was converted to.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import isfinite
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gda.core.number_parsing import CURRENCIES, normalize_code, parse_plain_numbers
from gda.core.preprocessing.transforms import Transform
from gda.core.schema import PERCENT, Feature
from gda.errors import GDAError
from gda.utils.array_types import Floats, Indices, Mask
from gda.utils.formatting import quote_name

MAX_ARGUMENTS = 255  # Excel's limit for one function call.

_LITERAL_CHUNK = 120  # Code points; each takes at most 2 of the 255 characters of an Excel string literal.
_LOCALE_DECIMAL = "MID(1/2,2,1)"
_REPLACEMENTS = dict.fromkeys(f"{CURRENCIES}'’\t\u00a0\u2009\u202f ", "") | dict.fromkeys("−–‐‑", "-")
_CONVERTIBLE_PATTERN = (
    rf"^\(?[-+]?[{CURRENCIES}]?\d[-\d.,/: ]*[%{CURRENCIES}]?\)?$"  # May become a number, date or time.
)
_BOOLEANS = ("TRUE", "FALSE")


class SourceColumn(NamedTuple):
    name: str
    reference: str  # Such as "B2".
    cells: pa.Array  # The text of each row, as the file has it.
    lines: Indices


def format_number(value: float) -> str:
    return f"{value:.15g}"


def format_string(text: str) -> str:
    """Return an expression for `text`, as a concatenation if it is long or has control characters."""
    parts = re.findall(rf"[\x00-\x1f]|[^\x00-\x1f]{{1,{_LITERAL_CHUNK}}}", text) or [""]
    return "&".join(f"CHAR({ord(part)})" if "" < part < " " else '"' + part.replace('"', '""') + '"' for part in parts)


def build_number_operand(
    column: SourceColumn, values: Floats, feature: Feature, transform: Transform | None, locale_decimal: str
) -> str:
    """Return an expression for the value of a numeric feature, before its `transform`.

    Raises `GDAError` if it would differ from `values`, which the model parsed from `column.cells`.
    """
    decimal = feature.decimal or "."
    text, replacements = _strip_formatting(column.cells, ~np.isnan(values), decimal, feature.unit)
    is_percent = _match_pattern(text, "%$")
    scale = 100 if feature.percent_points and is_percent.any() else 1
    numeric_codes = [code for code in feature.missing_codes if not isinstance(code, str)]
    codes = sorted({*numeric_codes, *(code / scale for code in numeric_codes)})  # -99 and -99%
    ranges = tuple((low / scale, high / scale) for low, high in feature.missing_ranges)

    numbers = parse_plain_numbers(pc.replace_substring_regex(text, rf"\{decimal}?%?$", ""), decimal)
    is_ambiguous = np.isnan(numbers) & _match_pattern(text, f"(?i){_CONVERTIBLE_PATTERN}|^({'|'.join(_BOOLEANS)})$")
    numbers = np.where(is_percent, numbers / 100, numbers)
    is_missing = feature._replace(missing_codes=tuple(codes), missing_ranges=ranges).find_missing(numbers)
    is_missing |= np.isinf(numbers) | (transform.is_out_of_domain(numbers) if transform else False)
    is_equal = np.isclose(np.where(is_missing, np.nan, numbers * scale), values, rtol=1e-9, atol=1e-13, equal_nan=True)
    if len(mismatches := np.flatnonzero(is_ambiguous | ~is_equal)):
        raise GDAError(
            f"There is no spreadsheet formula: it would not read {quote_name(column.cells[mismatches[0]])} in "
            f"{quote_name(column.name)}, on line {column.lines[mismatches[0]]:,}, as the model does. "
            "Correct that cell, or use Predict.",
            code="unsupported_operation",
        )

    is_plain = decimal == locale_decimal and not (replacements or is_percent.any())
    operand = _format_conversion(column.reference, replacements, decimal, is_plain)
    tests = [f"({operand}={format_number(code)})" for code in codes]
    for low, high in ranges:
        bounds = [f"({operand}{sign}{format_number(x)})" for sign, x in ((">=", low), ("<=", high)) if isfinite(x)]
        tests.append("*".join(bounds))
    operand = f"IF({'+'.join(tests)},NA(),{operand})" if tests else operand
    return operand if scale == 1 else f"({operand}*{scale})"


def build_level_index(column: SourceColumn, values: pd.Categorical, levels: Sequence[str]) -> str:
    """Return an expression for the 1-based index of a cell's level in `levels`, which is 0 for any other cell.

    `values` are the levels that the model parsed from `column.cells`. Raises `GDAError` if a spreadsheet cannot
    distinguish two levels.
    """
    spellings = defaultdict(list, {level: [level] for level in levels})
    pairs = pd.DataFrame({"level": values, "cell": column.cells.dictionary_encode().to_pandas()})
    for level, cell in pairs.dropna().drop_duplicates().itertuples(index=False):
        spellings[level].append(re.sub(" +", " ", cell).strip(" "))  # As TRIM does.

    level_by_value: dict[float | str, str] = {}
    for level in levels:
        for spelling in spellings[level]:
            value = spelling.upper() if spelling.upper() in _BOOLEANS else normalize_code(spelling.replace(",", "."))
            if (other := level_by_value.setdefault(value, level)) != level:
                raise GDAError(
                    f"There is no spreadsheet formula: a spreadsheet reads {quote_name(other)} and "
                    f"{quote_name(level)} in {quote_name(column.name)} as one value. "
                    "Rename one of them, or use Predict.",
                    code="unsupported_operation",
                )

    terms = []
    for index, level in enumerate(levels, 1):
        tests = (_build_tests(column.reference, spelling, len(levels)) for spelling in spellings[level])
        first, *others = dict.fromkeys(test for group in tests for test in group)
        terms.append(f"{index}*({'+'.join([first, *others])}>0)" if others else f"{index}*{first}")
    return "+".join(terms)


def _strip_formatting(cells: pa.Array, is_observed: Mask, decimal: str, unit: str) -> tuple[pa.Array, dict[str, str]]:
    """Return `cells` without the units, signs and thousands marks of observed values, and the replacements made."""
    text, replacements = pc.utf8_trim(cells, " "), {}
    irregular = text.filter(is_observed & np.isnan(parse_plain_numbers(text, decimal)) | _match_pattern(text, r"\t"))
    suffixes = pc.utf8_slice_codeunits(irregular, -len(unit)).unique().to_pylist() if unit not in ("", PERCENT) else []
    removed = [*(suffix for suffix in suffixes if suffix.lower() == unit.lower()), "," if decimal == "." else "."]
    for old, new in (dict.fromkeys(removed, "") | _REPLACEMENTS).items():
        if _match_pattern(irregular, rf"\Q{old}\E").any():
            replacements[old] = new
            text, irregular = (pc.utf8_trim(pc.replace_substring(part, old, new), " ") for part in (text, irregular))
    return text, replacements


def _format_conversion(reference: str, replacements: Mapping[str, str], decimal: str, is_plain: bool) -> str:
    """`is_plain` means that any text is in the spreadsheet's own number format, so that a short expression suffices."""
    if is_plain:
        return f"VALUE(TRIM({reference}))"  # TRIM turns an empty cell into "", which VALUE rejects.
    text = reference
    for old, new in replacements.items():
        text = f"SUBSTITUTE({text},{format_string(old)},{format_string(new)})"
    value = f'VALUE(SUBSTITUTE(TRIM({text}),"{decimal}",{_LOCALE_DECIMAL}))'
    return f"IF(ISNUMBER({reference}),{reference},{value})" if replacements else value


def _build_tests(reference: str, spelling: str, level_count: int) -> list[str]:
    """Return tests of which at least one is true if the cell was written as `spelling`."""
    text, literal = f"TRIM({reference})", format_string(spelling)
    tests = [f"EXACT({text},{literal})"]
    if spelling.upper() in _BOOLEANS:
        return [*tests, f"ISLOGICAL({reference})*({reference}={spelling.upper()}())"]
    if not isinstance(number := normalize_code(spelling), str):
        is_same_text = spelling.isdecimal() and format_number(number) == spelling
        return tests if is_same_text else [*tests, f"EXACT({text},{format_number(number)})"]
    may_be_localized_boolean = level_count == 2 and spelling.isalpha()  # Such as WAHR and FALSCH.
    if may_be_localized_boolean or re.match(_CONVERTIBLE_PATTERN, spelling):
        tests.append(f"IFERROR(EXACT({text},VALUE({literal})),0)")
    return tests


def _match_pattern(text: pa.Array, pattern: str) -> Mask:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)
