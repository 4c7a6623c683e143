"""Parse the rows of a table as model features, and report the missing and invalid cells of each row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from gda.core.categories import match_levels
from gda.core.input import read_features
from gda.core.model import Model
from gda.core.number_parsing import (
    MISSING_MARKERS,
    NumberFormat,
    is_number,
    normalize_code,
    parse_numbers,
    parse_strings,
)
from gda.core.schema import PERCENT, Feature, FeatureSchema
from gda.core.schema_attribute import attach_schema
from gda.core.units import check_unit
from gda.data.column import Column, EncodedLabels
from gda.data.column_options import MissingCodes
from gda.data.inference.table_schema import describe_formats, infer_schema, resolve_formats
from gda.data.table import Table
from gda.errors import GDAError, Note, Remedy
from gda.utils.array_types import Floats, Indices, Labels, Mask
from gda.utils.formatting import format_count, format_names, quote_name

type Codings = Mapping[str, Sequence[str]]  # the levels of each categorical feature

OVERLONG_REASON = "followed by more cells than there are columns"


@dataclass(frozen=True, eq=False, repr=False)
class Cases:
    table: Table
    row_indices: Indices  # the table index of each row of X
    X: pd.DataFrame  # floats and categoricals, with NaN for a missing value
    columns: tuple[str, ...]  # the table's column for each feature
    schema: FeatureSchema  # by which the rows were parsed
    number_notes: tuple[Note, ...]  # the assumptions about number formats and units

    @property
    def notes(self) -> tuple[Note, ...]:
        """The assumptions made in reading the file and parsing its numbers."""
        return self.table.reader_notes + self.number_notes

    @cached_property
    def missing_mask(self) -> Mask:
        """Which cells of X are missing, (n, p)."""
        mask = self.X.isna().to_numpy()
        return mask if mask.any() else np.zeros(mask.shape, bool, "F")  # Unwritten pages take no memory.

    @cached_property
    def usable(self) -> Mask:
        """Which rows have at least one value, and no more cells than there are columns."""
        return ~self.missing_mask.all(axis=1) & ~self.table.is_overlong[self.row_indices]

    @cached_property
    def reasons(self) -> Labels:
        """For each row, why it is unusable, or ""."""
        return np.where(self.usable, "", self.remarks)

    @property
    def remarks(self) -> Labels:
        """For each row, a description of its main error and the number of other missing values, or ""."""
        return self.get_remarks(slice(None))

    def get_remarks(self, rows: Indices | slice) -> Labels:
        """Return `remarks[rows]`, without storing a string reference for every row."""
        codes, messages = self._encoded_remarks
        return messages[codes[rows]]

    @cached_property
    def _encoded_remarks(self) -> tuple[Indices, Labels]:
        """Each row's index among the distinct remarks, and those remarks."""
        has_error = self.missing_mask.any(axis=1) | ~self.usable
        missing_counts = self.missing_mask[has_error].sum(axis=1)
        row_errors = self.find_row_errors(has_error).drop(columns="line")
        row_errors["more"] = np.where(row_errors["reason"] == OVERLONG_REASON, 0, missing_counts - 1)
        messages = [
            describe_cell_error(*row_error)
            + (f", with {format_count(other_count, 'more missing value')}" if other_count else "")
            for *row_error, other_count in row_errors.drop_duplicates().itertuples(index=False)
        ]
        codes = np.zeros(len(self.row_indices), np.min_scalar_type(len(messages)))
        codes[has_error] = 1 + row_errors.groupby(list(row_errors), sort=False).ngroup()
        return codes, np.array(["", *messages], dtype=object)

    def find_row_errors(self, row_mask: Mask) -> pd.DataFrame:
        """Return the line, column, cell and reason of one error for each row in `row_mask`, by table index.

        Extra cells take precedence over an invalid cell, and an invalid cell over a blank one.
        """
        rows, missing_mask = self.row_indices[row_mask], self.missing_mask[row_mask]
        feature_indices = (
            missing_mask.astype(np.int8) + (missing_mask & ~self.table.compute_blank_mask(self.columns, rows).T)
        ).argmax(axis=1)
        cells, reasons = np.empty((2, len(rows)), dtype=object)
        for j in np.unique(feature_indices):
            name, is_selected = self.columns[j], feature_indices == j
            encoded = self.table[name].to_text(rows[is_selected]).combine_chunks().dictionary_encode()
            distinct_cells = [cell.strip() for cell in encoded.dictionary.to_pylist()]
            distinct_reasons = _find_reasons(self.schema[self.schema.names[j]], distinct_cells)
            codes = encoded.indices.to_numpy()
            cells[is_selected], reasons[is_selected] = np.array([distinct_cells, distinct_reasons], object)[:, codes]
        columns, lines = np.array(self.columns, dtype=object)[feature_indices], self.table.line_numbers[rows]
        is_overlong = self.table.is_overlong[rows]
        columns[is_overlong], reasons[is_overlong] = self.table.columns[-1], OVERLONG_REASON
        cells[is_overlong] = [self.table.extra_cells[line] for line in lines[is_overlong].tolist()]
        return pd.DataFrame({"column": columns, "cell": cells, "reason": reasons}, rows, dtype=object).assign(
            line=lines
        )[["line", "column", "cell", "reason"]]


def _find_reasons(feature: Feature, cells: list[str]) -> list[str]:
    """Return the reason why each of `cells` is a missing value of `feature`."""
    values = parse_strings(cells, feature)

    def find_reason(cell: str, value: float, is_code: bool) -> str:
        if not cell or cell in MISSING_MARKERS:
            return "missing" if cell else "blank"
        if is_code or normalize_code(cell) in feature.missing_codes:
            return "a missing code"
        if feature.levels is not None:
            return "a value not seen in training"
        if value == 0 or (value < 0 and not feature.is_proportion):
            return "not a number with a logarithm"
        if PERCENT in cell and feature.unit in ("", PERCENT) and is_number(cell):
            return "not a number like the others in its column"
        return f"not a number in {quote_name(feature.unit)}" if feature.unit else "not a number"

    return list(map(find_reason, cells, values.tolist(), feature.find_missing(values).tolist(), strict=True))


def describe_cell_error(column: str, cell: str, reason: str) -> str:
    return f"{quote_name(column)} is {reason}" + (f" ({quote_name(cell)})" if cell else "")


def match_model(
    table: Table, model: Model, rows: Indices | None = None, aliases: Mapping[str, str] | None = None
) -> Cases:
    """Parse a table's columns by `model.schema`, matching them by name in any order.

    rows: the table indices of the rows to parse; all if None.
    aliases: feature name -> column name, for features that have no column of their own name.

    Raises `GDAError` if a column is absent, is mapped to two features, or has another unit than in training.
    """
    names = [name if name in table else (aliases or {}).get(name, name) for name in model.features]
    _check_columns(table, names)
    indices = [table.column_indices[table.resolve_name(name)] for name in names]
    features = dict(zip(indices, (model.schema[name] for name in model.features), strict=True))
    if len(features) < len(indices):
        repeated = next(table.columns[index] for index in indices if indices.count(index) > 1)
        raise GDAError(
            f"Column {quote_name(repeated)} stands for more than one feature. Give each feature its own column.",
            code="duplicate_column",
        )
    numeric_features = {index: feature for index, feature in features.items() if feature.levels is None}
    formats = resolve_formats(table, numeric_features)
    cases = _parse_cases(
        table, model.schema, indices, formats, rows, describe_formats(table, numeric_features, formats)
    )
    if decimal := next((formats[index].decimal for index in table.ambiguous_columns if index in formats), None):
        cases = replace(cases, table=replace(table, layout=replace(table.layout, decimal=decimal)))  # for the export
    values = read_features(cases.X, model.schema)[0]
    for index, (_, unit, percent_points) in formats.items():
        if unit != features[index].unit:
            parsed = features[index]._replace(unit=unit, percent_points=percent_points)
            check_unit(features[index], parsed, values, model.compute_magnitudes)
    for name, transform in model.transforms.items():
        if (is_invalid := transform.is_out_of_domain(cases.X[name])).any():
            cases.X[name] = cases.X[name].mask(is_invalid)
    attach_schema(cases.X, model.schema)
    return cases


def estimate_match_bytes(table: Table, model: Model, rows: Indices | None) -> int:
    """Return the approximate memory of `match_model` and of the masks of its result, in bytes."""
    features = {table.column_indices.get(name, -1): model.schema[name] for name in model.features}
    is_shared = (
        rows is None
        and not (-1 in features or model.schema.levels or model.transforms)
        and _is_view(features, _find_reparsed_formats(table, features, resolve_formats(table, features)))
    )
    return len(table if rows is None else rows) * (len(model.features) * (1 if is_shared else 9) + 4)


def match_cases(
    table: Table,
    features: Sequence[str],
    codings: Codings = MappingProxyType({}),
    rows: Indices | None = None,
    missing: Mapping[str, MissingCodes] = MappingProxyType({}),
) -> Cases:
    """Parse the columns `features` in the table's own number formats, matching them by name in any order.

    codings: the levels of each categorical feature.
    rows: the table indices of the rows to parse; all if None.
    missing: the missing codes of each feature.

    Raises `GDAError` if a column is absent.
    """
    _check_columns(table, features)
    schema = infer_schema(table, features, codings, missing)
    indices = [table.column_indices[table.resolve_name(name)] for name in schema.names]
    cases = _parse_cases(table, schema, indices, {}, rows, table.number_notes)
    attach_schema(cases.X, schema)
    return cases


def _parse_cases(
    table: Table,
    schema: FeatureSchema,
    column_indices: list[int],
    formats: Mapping[int, NumberFormat],
    rows: Indices | None,
    notes: Sequence[Note],
) -> Cases:
    """Parse the schema's features from the columns at `column_indices`. Any not in `formats` keep the table's own."""
    row_indices = np.arange(len(table), dtype=np.int32) if rows is None else np.asarray(rows, dtype=np.int32)
    features = [schema[name] for name in schema.names]
    numeric = [j for j, feature in enumerate(features) if feature.levels is None]
    values = _parse_numbers(table, {column_indices[j]: features[j] for j in numeric}, formats, rows)
    X = pd.DataFrame(values.T, columns=numeric, copy=False)
    if schema.levels:
        dtypes = {levels: pd.CategoricalDtype(pd.Index(levels, dtype=str)) for levels in set(schema.levels.values())}
        categories = {
            j: _parse_category(table[table.columns[column_indices[j]]], feature, dtypes[feature.levels], row_indices)
            for j, feature in enumerate(features)
            if feature.levels is not None
        }
        X = pd.concat([X, pd.DataFrame(categories)], axis=1).sort_index(axis=1)
    X.columns = list(schema.names)
    return Cases(table, row_indices, X, tuple(table.columns[index] for index in column_indices), schema, tuple(notes))


def _parse_numbers(
    table: Table, features: Mapping[int, Feature], formats: Mapping[int, NumberFormat], rows: Indices | None
) -> Floats:
    """Return the values, (features, rows). Adjacent columns that need no change share the table's memory."""
    indices, is_numeric = np.array(list(features), dtype=np.intp), table.numeric_mask.tolist()
    reparsed_formats = _find_reparsed_formats(table, features, formats)
    if rows is None and _is_view(features, reparsed_formats):
        return table.values[indices[0] : indices[-1] + 1]
    values = table.values[indices] if rows is None else table.values[np.ix_(indices, rows)]
    for column, (index, feature) in zip(values, features.items(), strict=True):
        if index in reparsed_formats:
            ambiguous = table.ambiguous_columns.get(index)
            cells = table.get_original_text(index) if ambiguous is None else ambiguous.cells
            if ambiguous and index in table.original_text:  # `original_text` retains the stripped units
                cells = pc.coalesce(table.get_original_text(index), cells)
            cells = cells if rows is None else cells.take(rows)
            has_text = cells.is_valid().to_numpy() if is_numeric[index] else True
            np.copyto(column, parse_numbers(cells.fill_null(""), reparsed_formats[index]), where=has_text)
        if feature.has_missing_rule:
            column[feature.find_missing(column)] = np.nan
    return values


def _find_reparsed_formats(
    table: Table, indices: Iterable[int], formats: Mapping[int, NumberFormat]
) -> dict[int, NumberFormat]:
    """Return the format of each column among `indices` that `table` has not parsed in it."""
    is_numeric, reparsed_formats = table.numeric_mask.tolist(), {}
    for index in indices:
        decimal, unit, percent_points = table.number_formats[index]
        table_format = NumberFormat(decimal or table.layout.decimal, unit, percent_points)
        if (number_format := formats.get(index, table_format)) != table_format or not is_numeric[index]:
            reparsed_formats[index] = number_format
    return reparsed_formats


def _is_view(features: Mapping[int, Feature], reparsed_formats: Mapping[int, NumberFormat]) -> bool:
    """Return whether `features`, by column index, are adjacent columns whose values need no change."""
    is_changed = bool(reparsed_formats) or any(feature.has_missing_rule for feature in features.values())
    return bool(features) and not is_changed and bool((np.diff(list(features)) == 1).all())


def _parse_category(column: Column, feature: Feature, dtype: pd.CategoricalDtype, rows: Indices) -> pd.Categorical:
    def match_cells(cells: EncodedLabels) -> Floats:
        level_indices = match_levels(tuple(cells.labels), feature.levels or (), feature.accepts_level_indices)
        return level_indices[cells.codes[rows]]

    codes = match_cells(column.encoded)
    if column.numbers is not None and column.original_text is not None:  # "1,5" is the level 1.5
        codes = np.where(np.isnan(codes), match_cells(replace(column, original_text=None).encoded), codes)
    return pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(np.int16), dtype=dtype, validate=False)


def _check_columns(table: Table, names: Sequence[str]) -> None:
    missing_names = [name for name in names if name not in table]
    if not missing_names:
        return
    text = (
        f"The table has no column {format_names(missing_names, 12)}. Its columns are {format_names(table.columns, 12)}."
    )
    remedies = []
    if not table.numeric_mask[0] and set(table[table.columns[0]].levels).issuperset(missing_names):
        remedies.append(Remedy("Transpose the table: the cases are in columns", {"turned": True}))
    elif table.layout.header is False:
        text += " It needs a header that names the features."
        if set(table.values[table.numeric_mask, 0].tolist()).issuperset(map(normalize_code, missing_names)):
            remedies.append(Remedy("Use the first row as the header", {"header": True}))
    raise GDAError(text, *remedies, code="unknown_column")
