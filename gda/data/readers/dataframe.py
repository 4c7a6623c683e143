"""Conversion of DataFrames, and of named Arrow columns, to a `RawTable`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gda.data.column import normalize_text
from gda.data.parse_options import ParseOptions
from gda.data.readers.raw_table import ColumnDeclarations, RawTable, check_shape, clear_text_options, unstack_columns

_UNSUPPORTED_TYPE_CHECKS = (
    *(pa.types.is_nested, pa.types.is_binary, pa.types.is_large_binary),
    *(pa.types.is_fixed_size_binary, pa.types.is_binary_view),
)


def read_dataframe(frame: pd.DataFrame, parse_options: ParseOptions) -> RawTable:
    """Convert `frame`. Categorical columns are declared as categories, and unsupported types become text."""
    check_shape(1, frame.shape[1])
    # The index becomes a column if it is named, as in Parquet, or if it holds a transposed table's feature names.
    if any(frame.index.names) or (parse_options.turned and not pd.api.types.is_numeric_dtype(frame.index)):
        frame = frame.reset_index(allow_duplicates=True)
    names, dtypes = list(map(str, frame.columns.tolist())), frame.dtypes.tolist()
    indices_by_dtype: dict[np.dtype, list[int]] = {}
    columns = {}
    for j, dtype in enumerate(dtypes):
        if isinstance(dtype, np.dtype) and dtype.kind in "iuf" and dtype.itemsize <= 8:
            indices_by_dtype.setdefault(dtype, []).append(j)
        else:
            columns[j] = _convert_series(frame.iloc[:, j])
    for (
        column_indices
    ) in indices_by_dtype.values():  # Converted in one call: a Series for each of 50,000 columns takes seconds.
        cells = pa.array(frame.iloc[:, column_indices].to_numpy().ravel(order="F"), from_pandas=True)
        columns.update(
            zip(column_indices, unstack_columns(pa.chunked_array([cells]), len(column_indices)), strict=True)
        )
    categories = [name for name, dtype in zip(names, dtypes, strict=True) if isinstance(dtype, pd.CategoricalDtype)]
    numeric_names = {names[j] for indices in indices_by_dtype.values() for j in indices}
    # A name that a numeric column also has is not declared as a category.
    categories = [name for name in categories if name not in numeric_names]
    return build_raw_table(names, [columns[j] for j in range(len(names))], categories, parse_options)


def build_raw_table(
    names: list[str], columns: list[pa.ChunkedArray], categories: list[str], parse_options: ParseOptions
) -> RawTable:
    line_numbers = np.arange(1, len(columns[0]) + 1 if columns else 0, dtype=np.int32)
    declared = ColumnDeclarations(categories=frozenset(map(normalize_text, categories)))
    return RawTable(
        list(map(normalize_text, names)),
        list(map(_cast_to_numbers_or_text, columns)),
        line_numbers,
        clear_text_options(parse_options),
        declared=declared,
    )


def is_supported_type(dtype: pa.DataType) -> bool:
    """Return whether Arrow can cast `dtype` to numbers or text."""
    if pa.types.is_dictionary(dtype):
        return is_supported_type(dtype.value_type)
    return not isinstance(dtype, pa.BaseExtensionType) and not any(check(dtype) for check in _UNSUPPORTED_TYPE_CHECKS)


def _convert_series(series: pd.Series) -> pa.ChunkedArray:
    if isinstance(series.dtype, pd.DatetimeTZDtype):  # pyarrow 24 would call a deprecated pandas method on it.
        series = series.astype(object)
    try:
        cells = pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:  # Mixed numbers and text.
        cells = None
    if cells is None or not is_supported_type(cells.type):
        cells = pa.array(series.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _cast_to_numbers_or_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    dtype = cells.type
    if pa.types.is_floating(dtype) or pa.types.is_integer(dtype) or pa.types.is_decimal(dtype):
        return cells
    text = cells.cast(pa.string()).fill_null("")
    return pc.utf8_capitalize(text) if pa.types.is_boolean(dtype) else text
