"""Conversion of any array or DataFrame to a feature matrix and a schema. No lower layer inspects a DataFrame."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from gda.core.categories import Levels, encode_levels, is_categorical, is_numeral, match_levels
from gda.core.feature_matrix import FeatureMatrix
from gda.core.remedies import build_exclusion_remedies
from gda.core.schema import Feature, FeatureSchema
from gda.core.schema_attribute import get_attached_features
from gda.errors import GDAError
from gda.limits import MAX_FEATURES, MAX_LEVELS
from gda.utils.array_types import Floats
from gda.utils.formatting import format_count, format_names, quote_name

MAX_DECLARED_LEVELS = 200  # of a categorical column; plain text may have `MAX_LEVELS`
_TEXT_KINDS = "bOSU"  # the dtype kinds of booleans, objects, categoricals and strings


def read_features(X: Any, schema: FeatureSchema | None = None) -> tuple[FeatureMatrix, FeatureSchema]:
    """Convert an array or a DataFrame of any library to a feature matrix, with level indices for categories.

    X: the table, (n, p). A flat sequence is one feature, or one row if `schema` has several features.
    schema: a model's schema, by which the columns are matched and parsed. If None, it is inferred from X.

    Returns the matrix, and the schema found in X itself. An inferred schema's `names` omit text columns with too many
    levels. Raises `GDAError` if a column is absent, repeated or of an unusable type.
    """
    if isinstance(X, FeatureMatrix):
        schema = schema or FeatureSchema.from_names(X.names)
        return _match_columns(X, schema.by_name, schema), schema
    table = _convert_to_two_dimensions(convert_to_pandas(X), schema)
    is_frame = not isinstance(table, np.ndarray)
    matrix = (
        FeatureMatrix(_FrameSource(table), tuple(map(str, table.columns.tolist())))
        if is_frame
        else FeatureMatrix.from_array(table)
    )
    input_schema = FeatureSchema(matrix.names, matrix.names, is_frame, get_attached_features(table) if is_frame else {})
    if schema is None:
        return _infer_features(table, input_schema) if is_frame else (matrix, input_schema)
    matrix = _match_columns(matrix, is_frame and schema.by_name, schema)
    return _parse_features(table, matrix, schema) if schema.features_by_name else matrix, input_schema


def convert_to_pandas(X: Any) -> Any:
    """Return a table with named columns as a pandas object, and anything else unchanged."""
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _build_frame(X)
    if isinstance(X, np.ndarray | list | tuple | str | bytes) or hasattr(X, "iloc"):
        return X
    import narwhals

    table = narwhals.from_native(X, pass_through=True, allow_series=True)
    table = table.collect() if isinstance(table, narwhals.LazyFrame) else table
    return table.to_pandas() if hasattr(table, "to_pandas") else X


@dataclass(frozen=True, eq=False)
class _FrameSource:
    """A pandas DataFrame that is converted to NumPy a block at a time."""

    frame: Any

    def __len__(self) -> int:
        return len(self.frame)

    def read(self, row_indices: Any, column_indices: Sequence[int] | None) -> Any:
        is_whole = isinstance(row_indices, slice) and row_indices == slice(0, len(self))
        block = self.frame if is_whole else self.frame.iloc[row_indices]
        return (block if column_indices is None else block.iloc[:, column_indices]).to_numpy()


def _build_frame(array: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(array)


def _convert_to_two_dimensions(X: Any, schema: FeatureSchema | None) -> Any:
    """Return a pandas DataFrame or a two-dimensional array."""
    if hasattr(X, "iloc"):
        return X if X.ndim == 2 else X.to_frame().T if is_one_row(X, schema) else X.to_frame()
    if hasattr(X, "filled") and X.mask.any():  # A masked cell is missing, whatever its stored value.
        X = X.astype(np.float64).filled(np.nan)
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise GDAError(
            "The rows of X differ in length. Give every row one value for each feature.", code="invalid_shape"
        ) from error
    if array.dtype.kind == "U" and not isinstance(X, np.ndarray):
        array = np.asarray(X, dtype=object)  # Otherwise NaN would become "nan".
    if array.ndim == 1:
        return array[None, :] if is_one_row(array, schema) else array[:, None]
    if array.ndim == 0:
        message = f"X must be a dense array or a DataFrame; got {type(X).__name__}. {_suggest_conversion(X)}"
        raise GDAError(message, code="invalid_shape")
    if array.ndim != 2:
        raise GDAError(
            f"X must be a dense table of rows and columns, but it has {array.ndim} dimensions.", code="invalid_shape"
        )
    return array


def _suggest_conversion(X: Any) -> str:
    """Return a sentence on how to get a table in place of X, which is not one."""
    if isinstance(X, str | PathLike):
        return "Read a file first, with gda.read_dataset or pandas.read_csv."
    if isinstance(X, Mapping):
        return "Use pandas.DataFrame([X]) for one row, or pandas.DataFrame(X) for columns."
    remedies_by_attribute = {
        "X": "Pass its attribute X, as in data.X, and data.y for the labels.",
        "recipe": "This function fits its own model: pass X, y and **model.recipe.options.",
        "toarray": "Convert a sparse matrix with X.toarray().",
    }
    remedies = (remedy for name, remedy in remedies_by_attribute.items() if hasattr(X, name))
    return next(remedies, "Give a row of values for each case, as in [[1.5, 2.0]].")


def is_one_row(sequence: Any, schema: FeatureSchema | None) -> bool:
    """Return whether a flat `sequence` is one row, as opposed to the values of one feature."""
    if schema is None:
        return False
    if len(schema.names) > 1:
        return True
    if schema.by_name and hasattr(sequence, "iloc"):
        return str(sequence.name) != schema.names[0] and schema.names[0] in map(str, sequence.index)
    return len(sequence) == len(schema.input_names) > 1


def _match_columns(matrix: FeatureMatrix, by_name: bool, schema: FeatureSchema) -> FeatureMatrix:
    """Select the features of `schema`. By position, `matrix` may have only those columns, or all of its inputs."""
    if by_name:
        _check_unique_names(matrix.names, schema.names)
        return matrix.select_columns(schema.names)
    column_count, inputs = len(matrix.names), schema.input_names
    if column_count not in (len(schema.names), len(inputs)):
        raise GDAError(
            f"X has {format_count(column_count, 'column')}, but the model needs {len(inputs):,}: "
            f"{format_names(inputs)}.",
            code="invalid_shape",
        )
    names = schema.names if column_count == len(schema.names) else inputs
    return (matrix if matrix.names == names else replace(matrix, names=names)).select_columns(schema.names)


def _check_unique_names(names: tuple[str, ...], required_names: tuple[str, ...]) -> None:
    if len(set(names)) < len(names):
        counts = Counter(names)
        if repeated := [name for name in dict.fromkeys(required_names) if counts[name] > 1]:
            raise GDAError(
                f"More than one column is called {format_names(repeated)}. Give each its own name.",
                code="duplicate_column",
            )


def _infer_features(frame: Any, schema: FeatureSchema) -> tuple[FeatureMatrix, FeatureSchema]:
    names, kinds = schema.names, [dtype.kind for dtype in frame.dtypes]
    if len(names) > MAX_FEATURES:  # `TrainingSet` raises the error.
        return FeatureMatrix(_FrameSource(frame), names), schema
    _check_unique_names(names, names)
    if dates := [name for name, kind in zip(names, kinds, strict=True) if kind in "mM"]:
        raise GDAError(
            f"Dates and durations cannot be features. Convert {format_names(dates)} to a number, such as days, "
            "or exclude it.",
            *build_exclusion_remedies(dates, names),
            code="invalid_feature",
        )
    features_by_name = dict(schema.features_by_name) | {
        name: schema[name]._replace(levels=None) for name in schema.levels
    }
    frame, levels, excluded = frame.copy(deep=False), dict[str, Levels](), set[str]()
    max_text_levels = min(MAX_LEVELS, max(len(frame) // 2, 2))
    for index, name in enumerate(names):
        if kinds[index] in _TEXT_KINDS and is_categorical(column := frame.iloc[:, index]):
            value_indices, levels[name] = encode_levels(column)
            frame.isetitem(index, value_indices)
            features_by_name[name] = schema[name]._replace(levels=levels[name])
            if len(levels[name]) > (MAX_DECLARED_LEVELS if hasattr(column, "cat") else max_text_levels):
                excluded.add(name)
    used_names = tuple(name for name in names if name not in excluded) if excluded else names
    matrix = FeatureMatrix(_FrameSource(frame), names, levels=levels)
    return matrix, FeatureSchema(names, used_names, True, features_by_name)


def _parse_features(table: Any, matrix: FeatureMatrix, schema: FeatureSchema) -> FeatureMatrix:
    """Apply the schema's levels, number formats and missing rules to the matched columns of `table`."""
    is_array = isinstance(table, np.ndarray)
    kinds = [table.dtype.kind] * table.shape[1] if is_array else [dtype.kind for dtype in table.dtypes]
    if schema.levels or not set(kinds).isdisjoint(_TEXT_KINDS):
        frame = _build_frame(table) if is_array else table.copy(deep=False)
        for name, index in zip(matrix.names, matrix.column_indices or range(len(kinds)), strict=True):
            if name in schema.levels:
                frame.isetitem(index, _parse_category(frame.iloc[:, index], schema[name]))
            elif kinds[index] in _TEXT_KINDS:
                frame.isetitem(index, _parse_text_numbers(frame.iloc[:, index], schema[name]))
        matrix = replace(matrix, source=_FrameSource(frame), levels=schema.levels)
    if not schema.features_with_missing_rule:
        return matrix
    indices = {name: index for index, name in enumerate(matrix.names)}

    def apply_missing_rules(rows: FeatureMatrix) -> Floats:
        values = rows.to_array().copy()
        for feature in schema.features_with_missing_rule:
            column = values[:, indices[feature.name]]
            column[feature.find_missing(column)] = np.nan
        return values

    return replace(matrix.map_rows(apply_missing_rules, matrix.names), levels=matrix.levels)


def _parse_category(column: Any, feature: Feature) -> Floats:
    """Return each cell's index among the feature's levels, or NaN."""
    assert feature.levels is not None
    value_indices, values = encode_levels(column)
    level_indices = match_levels(values, feature.levels, feature.accepts_level_indices)
    is_numeric = bool(values) and column.dtype.kind in "fiu"
    if is_numeric and np.isnan(level_indices).all() and not any(map(is_numeral, feature.levels)):
        raise GDAError(
            f"Column {quote_name(feature.name)} holds numbers such as {values[0]}, but its levels in training were "
            f"{format_names(feature.levels)}. Replace the numbers with those levels.",
            code="invalid_value",
        )
    return level_indices[np.nan_to_num(value_indices, nan=-1).astype(np.intp)]


def _parse_text_numbers(column: Any, feature: Feature) -> Any:
    """Parse strings such as "22,345" or "60 kg" in the feature's format. `FeatureMatrix` reports invalid ones."""
    from gda.core.number_parsing import MISSING_MARKERS, parse_strings

    cells = column.to_numpy(object, copy=True)
    is_string = np.fromiter((isinstance(cell, str) for cell in cells), bool, len(cells))
    strings = cells[is_string]
    values = parse_strings(strings, feature)
    missing_markers = {"", *MISSING_MARKERS, *feature.missing_codes}
    is_parsed = ~np.isnan(values) | np.array([cell.strip() in missing_markers for cell in strings], dtype=bool)
    if feature.unit and not is_parsed.all():
        raise GDAError(
            f"{quote_name(strings[is_parsed.argmin()])} in column {quote_name(feature.name)} is not a number in "
            f"{quote_name(feature.unit)}, the unit of the training rows. Convert it, or replace it with NaN.",
            code="unit_mismatch",
        )
    cells[np.flatnonzero(is_string)[is_parsed]] = values[is_parsed]
    return cells
