"""Missing codes such as −99: those that are declared, and common codes that are outliers in their column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile

import numpy as np

from gda.core.number_parsing import normalize_code
from gda.data.column import Column
from gda.data.column_options import ColumnOptions, MissingCodes
from gda.data.table import Table
from gda.errors import Note, Remedy
from gda.limits import MAX_CLASSES
from gda.utils.array_types import Floats, Indices
from gda.utils.formatting import format_names, quote_name

_NINES = [10**digits - offset for digits in range(2, 10) for offset in (1, 2, 3)]  # 99, 98, 97, 999…
_REPEATED_DIGITS = [int(digit * count) for digit in "78" for count in range(2, 6)]  # 77, 888…
_FLOAT_CODES = [9.99, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, 1e20, 1e30]
_HIGH_CODES = {9, *_NINES, *_REPEATED_DIGITS, *_FLOAT_CODES}
_LOW_CODES = {-code for code in (*_HIGH_CODES, 1, 7, 8, 200, 999.25, 32768)}
MAX_CODE_PROPORTION = 0.2  # a more frequent code is applied only if it is negative or over ten times every value
_TEXT_COLUMN_CODES = {*_NINES, *_LOW_CODES}  # 9 or 88 may be the name of a grade or a strain


def resolve_missing_codes(table: Table, names: Sequence[str], column_options: ColumnOptions) -> dict[str, MissingCodes]:
    """Return the codes to apply to each of the columns `names` that has any. Declared codes override detection."""
    declared = get_declared_codes(table, column_options)
    if None in declared:
        detected = dict.fromkeys(names, declared[None])
    else:
        detected = {name: applied for name, (applied, _) in _detect_codes(table, names).items()}
        text_columns = {table.columns[j] for j in np.flatnonzero(~table.numeric_mask)}.intersection(names)
        detected |= {name: _detect_text_column_codes(table[name]) for name in text_columns}
        detected |= {
            name: (*codes, *detected.get(name, ())) for name, codes in table.declarations.missing_codes.items()
        }
    return {name: codes for name in names if (codes := declared.get(name, detected.get(name)))}


def get_declared_codes(table: Table, column_options: ColumnOptions) -> dict[str | None, MissingCodes]:
    """Return `column_options.missing` by resolved column name. The key None applies to all other columns."""
    known = ((name, codes) for name, codes in column_options.missing if name is None or name in table)
    return {name and table.resolve_name(name): tuple(map(normalize_code, codes)) for name, codes in known}


def build_missing_code_notes(table: Table, names: Sequence[str], column_options: ColumnOptions) -> list[Note]:
    """Return a note for each set of undeclared codes: an undo if it is applied, or an offer if it may be a value."""
    declared, missing = get_declared_codes(table, column_options), resolve_missing_codes(table, names, column_options)
    if None in declared:
        return []
    names = [name for name in names if name not in declared]
    applied_columns, doubtful_columns = defaultdict(list), defaultdict(list)
    for name in names:
        if name in missing and missing[name] != table.declarations.missing_codes.get(name):
            applied_columns[missing[name]].append(name)
    for name, (_, doubtful_codes) in _detect_codes(table, names).items():
        if doubtful_codes:
            doubtful_columns[doubtful_codes].append(name)

    def build_remedy(label: str, codes: Mapping[str, MissingCodes]) -> Remedy:
        return Remedy(label, {"missing": (*column_options.missing, *codes.items())})

    notes = []
    for codes, columns in applied_columns.items():
        location = f"{format_codes(codes)} in {format_names(columns)}"
        text = f"Read as missing, since it stands apart from the other values: {location}."
        notes.append(Note(text, build_remedy(f"Read {format_codes(codes)} as measured", dict.fromkeys(columns, ()))))
    for codes, columns in doubtful_columns.items():
        text = f"Read as measured, but it may be a missing code: {format_codes(codes)} in {format_names(columns)}."
        all_codes = {name: (*missing.get(name, ()), *codes) for name in columns}
        notes.append(Note(text, build_remedy(f"Read {format_codes(codes)} as missing", all_codes)))
    return notes


def format_codes(codes: MissingCodes) -> str:
    return ", ".join(quote_name(code) if isinstance(code, str) else f"{code:.12g}" for code in codes)


def _detect_text_column_codes(column: Column) -> MissingCodes:
    """Return the common codes in a text column, if it contains no other numbers."""
    if not column.has_at_most_levels(MAX_CLASSES):
        return ()
    values = set(map(normalize_code, column.levels))
    numbers = {value for value in values if not isinstance(value, str)}
    return tuple(sorted(numbers)) if numbers <= _TEXT_COLUMN_CODES and len(values - numbers) > 1 else ()


def _detect_codes(table: Table, names: Sequence[str]) -> dict[str, tuple[MissingCodes, MissingCodes]]:
    """Return, by numeric column, the usual codes that cannot plausibly be values and those that can."""
    is_suspect = table.numeric_mask & (
        np.isin(table.minimums, list(_LOW_CODES)) | np.isin(table.maximums, list(_HIGH_CODES))
    )
    suspects = {table.columns[index] for index in np.flatnonzero(is_suspect)}
    return {name: _classify_codes(table.values[table.column_indices[name]]) for name in names if name in suspects}


def _classify_codes(column: Floats) -> tuple[MissingCodes, MissingCodes]:
    """Return the common codes that are outliers at either end of `column`: the implausible ones, then the others."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    low = len(list(takewhile(_LOW_CODES.__contains__, map(float, values))))
    high = len(list(takewhile(_HIGH_CODES.__contains__, map(float, values[::-1]))))
    size = len(values)
    # Each end is tested without the other's codes, and from the inside out, so that 98 and 99 go together.
    low_code_count = next(
        (n for n in range(low, 0, -1) if _is_outlying_code(values, counts, n - 1, slice(n, size - high))), 0
    )
    high_code_count = next(
        (n for n in range(high, 0, -1) if _is_outlying_code(values, counts, size - n, slice(low_code_count, size - n))),
        0,
    )
    implausible_codes, plausible_codes = list[float](), list[float]()
    for index in (*range(low_code_count), *range(size - high_code_count, size)):
        code, proportion = float(values[index]), float(counts[index] / counts.sum())
        is_plausible = _is_plausible(code, proportion, values[low_code_count : size - high_code_count])
        (plausible_codes if is_plausible else implausible_codes).append(code)
    return tuple(implausible_codes), tuple(plausible_codes)


def _is_plausible(code: float, proportion: float, other_values: Floats) -> bool:
    """Return whether `code`, an outlier among the sorted `other_values` in `proportion` of rows, may be a value."""
    lowest, highest = float(other_values[0]), float(other_values[-1])
    if code == -1:  # a step of a scale, or the sign of a change
        return lowest <= 0 or len(other_values) <= 10
    if code < 0:  # such as a temperature, among values that come as near to zero and extend much farther
        return code > -9 and lowest <= -code < highest / 2
    ratio = code / max(abs(lowest), abs(highest), 1e-300)
    sampled_values = other_values[:: len(other_values) // 100 + 1].tolist()
    if sum(f"{value:.12g}".endswith(("9", "95")) for value in sampled_values) > max(len(sampled_values) / 2, 1):
        return ratio < 100  # prices such as 1.99 and 49
    if ratio > 10:
        return False
    if code == 9:  # beside a rating from 1 or a yes and no, but not a count from 0
        return lowest == 0 and highest > 2
    if proportion > MAX_CODE_PROPORTION or f"{code:.12g}".endswith(".99"):
        return True
    max_plausible_distance = (highest - lowest) * (1 if len(other_values) > 20 else 10)  # few values show no tail
    return ratio < 4 and code - highest < max_plausible_distance


def _is_outlying_code(values: Floats, counts: Indices, index: int, others: slice) -> bool:
    """Return whether `values[index]` is an outlier relative to `values[others]`. `values` are sorted and distinct."""
    code, is_repeated, other_values = values[index], counts[index] > 1, values[others]
    if not len(other_values) or np.abs(other_values).max() > 1e100:
        return False
    value_range, distance = other_values[-1] - other_values[0], max(other_values[0] - code, code - other_values[-1])
    if code < -1 and other_values[0] >= 0:  # no other value is negative
        return bool(len(other_values) > 2 or distance > 3 * value_range)
    if not value_range:
        return False
    standard_deviation = np.sqrt(np.cov(other_values, fweights=counts[others], bias=True))
    is_integer = bool((other_values == np.rint(other_values)).all())
    if code == -1:  # often a real step of a scale
        is_count = is_integer and is_repeated and other_values[0] >= 0 and len(other_values) > 3
        return bool(
            is_count
            or (
                other_values[0] > 0
                and len(other_values) > 10
                and distance > standard_deviation * (0.5 if is_repeated else 3)
            )
        )
    if code == 9:  # in a short scale with no step unused; a lone 9 may be a count
        return bool(
            is_repeated
            and is_integer
            and other_values[0] >= 0
            and other_values[-1] <= 5
            and value_range == len(other_values) - 1
        )
    if value_range > 10 * standard_deviation or (
        abs(code) < 100 and not is_repeated and (is_integer or code != round(code))
    ):
        return bool(distance > 3 * value_range)  # a heavy tail, or chance, can produce such a value
    return bool(distance > 3 * standard_deviation and distance > value_range / 2)
