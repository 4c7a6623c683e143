"""Reader for R's .rds and .rda files, after decompression."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd

from gda.data.parse_options import ParseOptions
from gda.data.readers.dates import find_date_format
from gda.data.readers.raw_table import (
    RawTable,
    build_sheet_notes,
    check_shape,
    check_sheet,
    check_unpacked_size,
    translate_errors,
)
from gda.data.readers.variables import VariableMetadata, read_variables
from gda.errors import GDAError

SIGNATURE = rb"RD[XAB][23]\n|X\n\0\0\0[\x02\x03]|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n"

_ROW_NAMES = "row names"
_ENCODINGS_BY_FLAG = {1 << 3: "utf-8", 1 << 2: "latin-1", 1 << 6: "ascii", 1 << 1: None}  # None: raw bytes
_UNREADABLE_MESSAGE = (
    "The R file cannot be read: it holds an unsupported object, has text in another encoding, or is incomplete. "
    "Save the data frame alone with saveRDS, or as CSV."
)


@dataclass(frozen=True)
class _Vector:
    """A vector whose class carries metadata."""

    values: Any
    metadata: VariableMetadata


class _Table(NamedTuple):
    frame: pd.DataFrame
    metadata: dict[int, VariableMetadata]  # by column index


def read_r_data(file: BinaryIO, parse_options: ParseOptions) -> RawTable:
    """Read the data frame or matrix that `parse_options.sheet` names, by default the largest.

    Raises `GDAError` if the file is damaged, has no table or exceeds a size limit.
    """
    with translate_errors(_UNREADABLE_MESSAGE):
        tables = dict(_find_tables("", _parse_objects(file.read(), parse_options.encoding)))
    if not tables:
        raise GDAError("The R file holds no data frame or matrix. Save one with saveRDS.", code="unsupported_format")
    sheets = tuple(tables) if len(tables) > 1 else ()
    name = max(tables, key=lambda name: tables[name].frame.size)
    if sheets:
        check_sheet(sheets, parse_options)
        name = parse_options.sheet or name
    table, metadata = tables[name]
    check_shape(*table.shape)
    row_names = table.index
    has_row_names = not all(str(row).isdigit() for row in row_names) or (
        parse_options.turned and row_names.dtype.kind != "i"
    )
    if has_row_names:  # as a category, so that a name such as "2001,1" stays text
        table = table.set_axis(pd.CategoricalIndex(row_names, name=_ROW_NAMES))
    with translate_errors(_UNREADABLE_MESSAGE):
        raw = read_variables(table, metadata, replace(parse_options, sheet=name if sheets else None))
    if has_row_names and row_names.is_unique:  # a matrix's repeated row names may be its classes
        raw.declared = replace(raw.declared, ignored_columns=(_ROW_NAMES, *raw.declared.ignored_columns))
    return replace(raw, sheets=sheets, notes=build_sheet_notes(name, sheets, parse_options) + raw.notes)


def estimate_memory(file: BinaryIO) -> int:
    return 7 * file.seek(0, io.SEEK_END)


def _parse_objects(contents: bytes, encoding: str) -> Any:
    """Return the object in an .rds file, or the objects in an .rda file by name. `encoding` is for unmarked text."""
    from rdata import conversion, parser

    expanded_bytes = 0

    def limit_expansion(expand: Any) -> Any:
        def expand_sequence(state: Any) -> Any:  # R stores 1:1e9 in a few bytes
            nonlocal expanded_bytes
            check_unpacked_size(expanded_bytes := expanded_bytes + 8 * int(state.value[0]))
            return expand(state)

        return expand_sequence

    compact_constructors = {
        name: limit_expansion(constructor)
        for name, constructor in parser.DEFAULT_ALTREP_MAP.items()
        if name.startswith(b"compact")
    }
    parsed = parser.parse_data(
        contents,
        altrep_constructor_dict={**parser.DEFAULT_ALTREP_MAP, **compact_constructors},
        extension=".rda" if contents.startswith(b"RD") else ".rds",
    )

    if encoding == ParseOptions().encoding and parsed.extra.encoding:
        with suppress(LookupError):  # such as the C locale's "unknown"
            encoding = codecs.lookup(parsed.extra.encoding).name.replace("ascii", encoding)

    class Converter(conversion.SimpleConverter):
        def _convert_next(self, data: Any) -> Any:
            if data.info.type == parser.RObjectType.CHAR and data.value is not None:
                return _decode_string(data.value, data.info.gp, encoding)
            # Convert a data frame by position: rdata's dict keeps only the last column of a repeated name.
            if data.info.type == parser.RObjectType.VEC and data.info.object:
                attributes = conversion.convert_attrs(data, self._convert_next)
                if "data.frame" in attributes.get("class", ()):
                    columns = zip(attributes.get("names", ()), map(self._convert_next, data.value), strict=True)
                    return _build_table(columns, _parse_row_names(attributes["row.names"]))
            return super()._convert_next(data)

    convert: Callable[[Any], Any] = Converter(_ConstructorMap(), default_encoding=encoding).convert

    if not contents.startswith(b"RD"):
        return convert(parsed.object)
    objects, entry = {}, parsed.object
    while entry.info.type == parser.RObjectType.LIST:
        with suppress(Exception):  # a workspace may also hold functions and models, which need not be readable
            objects[convert(entry.tag)] = convert(entry.value[0])
        entry = entry.value[1]
    return objects


def _decode_string(value: bytes, flags: int, default_encoding: str) -> str | bytes:
    """Decode `value` by the encoding in R's `flags`. Returns it unchanged if it is raw bytes or invalid text.

    rdata does the same, but quotes invalid text in a warning, and file contents must not reach a log. A filter cannot
    prevent that: `warnings.catch_warnings` swaps the filters of all threads, so concurrent uses undo each other.
    """
    encoding = next((name for flag, name in _ENCODINGS_BY_FLAG.items() if flags & flag), default_encoding)
    try:
        return value.decode(encoding) if encoding else value
    except UnicodeDecodeError:
        return value


class _ConstructorMap(dict[str | bytes, Any]):
    """Maps every R class to `_construct_object`, which examines all of an object's classes together."""

    def get(self, *_: Any) -> Any:
        return _construct_object


def _construct_object(value: Any, attributes: Mapping[str, Any]) -> Any:
    classes = list(attributes["class"])
    if "factor" in classes:  # NA may be a code or, after addNA, a level
        codes = np.nan_to_num(np.ma.filled(_drop_names(value), 0)).astype(int)
        return pd.Categorical(np.array([None, *attributes["levels"]], dtype=object)[codes])
    if "integer64" in classes:  # bit64 stores an integer's bits in a double, and NA as the lowest integer
        integers = np.asarray(value, dtype=np.float64).view(np.int64)
        return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)
    if "POSIXlt" in classes:
        fields = {"year": value["year"] + 1900, "month": value["mon"] + 1, "day": value["mday"]}
        fields |= {"hour": value["hour"], "minute": value["min"], "second": value["sec"]}
        return pd.to_datetime(pd.DataFrame({name: _drop_names(field) for name, field in fields.items()})).array
    if date_format := next(filter(None, (find_date_format("R", name) for name in classes)), None):
        return _Vector(value, VariableMetadata(date_format=date_format))
    if {"haven_labelled", "labelled", "labelled_spss"} & set(classes):  # imported from SPSS, Stata or SAS
        labels, missing_range = attributes.get("labels", ()), attributes.get("na_range")
        # rdata keeps the names of numeric codes only.
        names = labels.to_series().dropna().items() if hasattr(labels, "dims") else ()
        metadata = VariableMetadata(
            value_labels={code: str(name) for name, code in names},
            missing_codes=tuple(np.asarray(attributes.get("na_values", ())).tolist()),
            missing_ranges=() if missing_range is None else ((float(missing_range[0]), float(missing_range[1])),),
        )
        return _Vector(value, metadata)
    return value


def _drop_names(values: Any) -> Any:
    """Return a NumPy array for a named vector, which rdata converts to an xarray."""
    return values.to_numpy() if hasattr(values, "dims") else values


def _parse_row_names(row_names: Any) -> pd.Index:
    is_automatic = len(row_names) == 2 and np.ma.is_masked(row_names)  # stored as NA and the row count
    return pd.RangeIndex(abs(row_names[1])) if is_automatic else pd.Index(_drop_names(row_names))


def _build_table(columns: Iterable[tuple[str, Any]], index: pd.Index) -> _Table:
    """Build a table from named vectors. A nested matrix or data frame is expanded to columns named "outer.inner"."""
    names: list[str] = []
    arrays: list[Any] = []
    metadata: dict[int, VariableMetadata] = {}
    for name, values in columns:
        if (inner := _convert_to_table(values)) is not None:
            metadata |= {len(names) + column_index: entry for column_index, entry in inner.metadata.items()}
            names += [f"{name}.{inner_name}" for inner_name in inner.frame.columns]
            arrays += [column.array for _, column in inner.frame.items()]
            continue
        if isinstance(values, _Vector):
            metadata[len(names)] = values.metadata
        names.append(name or "")
        arrays.append(_convert_vector(values))
    return _Table(pd.DataFrame(dict(enumerate(arrays)), index).set_axis(names, axis=1), metadata)


def _convert_vector(values: Any) -> Any:
    values = _drop_names(values.values if isinstance(values, _Vector) else values)
    if isinstance(values, list | dict):  # a list column
        cells = values.values() if isinstance(values, dict) else values
        return [None if cell is None else " ".join(map(str, np.ravel(cell))) for cell in cells]
    if isinstance(values, np.ma.MaskedArray):  # integers or logicals with NA
        return pd.Series(pd.array(values.data)).mask(values.mask).array
    return values


def _convert_to_table(value: Any) -> _Table | None:
    """Return a data frame or a matrix as a table, and None for anything else."""
    if isinstance(value, _Table):
        return value
    if getattr(value, "ndim", 0) != 2:
        return None
    if isinstance(value, np.ndarray):
        return _Table(pd.DataFrame(value, columns=[f"V{j + 1}" for j in range(value.shape[1])]), {})
    return _Table(value.to_pandas().rename_axis(index=None, columns=None), {})


def _find_tables(name: str, value: Any) -> Iterator[tuple[str, _Table]]:
    """Yield the path and table of each data frame and matrix in `value`, searching lists recursively.

    A matrix is extended with its sibling vectors, such as its labels.
    """
    if (table := _convert_to_table(value)) is not None:
        yield name, table
    elif isinstance(value, dict):
        for key, inner in value.items():
            for path, table in _find_tables(f"{name}${key}" if name else str(key), inner):
                yield path, _append_vectors(table, value) if getattr(inner, "ndim", 0) == 2 else table


def _append_vectors(matrix: _Table, objects: Mapping[str, Any]) -> _Table:
    """Append each of `objects` that is a vector with one element for each row of `matrix`."""
    row_count, column_count = matrix.frame.shape
    vectors = [
        (name, value)
        for name, value in objects.items()
        if getattr(value.values if isinstance(value, _Vector) else value, "shape", None) == (row_count,)
    ]
    frame, metadata = _build_table(vectors, matrix.frame.index)
    return _Table(
        pd.concat([matrix.frame, frame], axis=1), {column_count + index: entry for index, entry in metadata.items()}
    )
