"""Columns with the metadata of a statistics package: value labels, declared missing values and date formats."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gda.data.column import normalize_text
from gda.data.parse_options import ParseOptions
from gda.data.readers import dataframe
from gda.data.readers.dates import DateFormat, format_dates
from gda.data.readers.raw_table import RawTable
from gda.errors import Note
from gda.utils.formatting import format_names, quote_name


@dataclass(frozen=True)
class VariableMetadata:
    """The metadata of one column."""

    value_labels: Mapping[Any, str] = field(default_factory=dict)
    missing_codes: tuple[float | str, ...] = ()
    missing_ranges: tuple[tuple[float, float], ...] = ()  # inclusive bounds
    date_format: DateFormat | None = None

    def find_missing(self, values: pd.Series) -> pd.Series:
        """Return the mask of `values` that are declared missing."""
        mask = values.isin(self.missing_codes)
        for lower, upper in self.missing_ranges:
            mask |= values.between(lower, upper)
        return mask


def read_variables(
    table: pd.DataFrame, metadata: Mapping[int, VariableMetadata], parse_options: ParseOptions
) -> RawTable:
    """Convert `table` to a RawTable, applying the `metadata` of each column index. Modifies `table`."""
    headings = [normalize_text(str(name)) for name in table.columns]
    heading_counts = Counter(headings)
    missing_codes, missing_ranges, ignored_columns, notes = {}, {}, [], []
    for index, entry in metadata.items():
        heading, values = headings[index], table.iloc[:, index]
        values = values.mask(entry.find_missing(values))
        if entry.date_format and pd.api.types.is_numeric_dtype(values):
            if (dates := format_dates(values.to_numpy(float, na_value=np.nan), entry.date_format)) is None:
                ignored_columns.append(heading)
            table.isetitem(index, (values if dates is None else dates).array)
            continue
        names, ambiguous_codes = _label_codes(values.dropna().unique().tolist(), entry.value_labels)
        if ambiguous_codes:
            ambiguous_names = format_names(names[code] for code in ambiguous_codes)
            notes.append(
                Note(f"Codes in {quote_name(heading)} that share a value label are kept apart: {ambiguous_names}.")
            )
        table.isetitem(index, (values.map(names).astype("category") if names else values).array)
        # A value label that reads as a missing code, such as "0" for the code 1, must remain a value.
        if heading_counts[heading] == 1 and not _has_missing_name(entry, list(names.values())):
            if codes := tuple(float(code) for code in entry.missing_codes if not isinstance(code, str)):
                missing_codes[heading] = codes
            if entry.missing_ranges:
                missing_ranges[heading] = entry.missing_ranges
    raw = dataframe.read_dataframe(table, parse_options)
    declared = replace(
        raw.declared, ignored_columns=tuple(ignored_columns), missing_codes=missing_codes, missing_ranges=missing_ranges
    )
    return replace(raw, declared=declared, notes=notes)


def _label_codes(codes: Sequence[Any], value_labels: Mapping[Any, str]) -> tuple[dict[Any, str], list[Any]]:
    """Return a distinct name for each of `codes`, and the codes whose value label needed the code appended.

    Both are empty for a measurement: a column in which at most half of the codes have a value label.
    """
    if 2 * sum(code in value_labels for code in codes) <= len(codes):
        return {}, []
    # Unused codes count too, so that a name does not depend on the rows that the file holds.
    labels = {
        code: normalize_text(value_labels.get(code, "")) or _format_code(code) for code in (*codes, *value_labels)
    }
    label_counts = Counter(labels.values())
    ambiguous_codes = sorted(code for code in codes if label_counts[labels[code]] > 1)
    names = {code: labels[code] for code in codes}
    return names | {code: f"{labels[code]} ({_format_code(code)})" for code in ambiguous_codes}, ambiguous_codes


def _format_code(code: float | str) -> str:
    return code if isinstance(code, str) else str(code).removesuffix(".0")


def _has_missing_name(metadata: VariableMetadata, names: list[str]) -> bool:
    return bool(metadata.find_missing(pd.to_numeric(pd.Series(names, dtype=object), errors="coerce").dropna()).any())
