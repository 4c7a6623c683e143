"""Reader for Parquet files, and a writer that turns a table in memory into one."""

import io
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gda.data.parse_options import ParseOptions
from gda.data.readers.dataframe import build_raw_table, is_supported_type
from gda.data.readers.raw_table import RawTable, check_shape, check_unpacked_size, translate_errors
from gda.errors import Note
from gda.limits import MAX_UNPACKED_BYTES
from gda.utils.formatting import format_names

_DAMAGED_MESSAGE = (
    "The Parquet file is damaged, encrypted or compressed in an unsupported way. Save it again, or as CSV."
)


def read_parquet(file: BinaryIO, parse_options: ParseOptions) -> RawTable:
    """Read the numeric and text columns. Raises `GDAError` if the file is damaged or exceeds a size limit."""
    with translate_errors(_DAMAGED_MESSAGE):
        metadata = pq.read_metadata(file)
        _check_declared_size(metadata)
        schema = metadata.schema.to_arrow_schema()
        supported_names = [field.name for field in schema if is_supported_type(field.type)]
        table = _read_columns(file, metadata, supported_names)
        pandas_columns = (schema.pandas_metadata or {}).get("columns", [])
        categories = [str(column["field_name"]) for column in pandas_columns if column["pandas_type"] == "categorical"]
        categories += [field.name for field in schema if pa.types.is_dictionary(field.type)]
        raw = build_raw_table(table.column_names, table.columns, categories, parse_options)
    if unsupported_names := [field.name for field in schema if not is_supported_type(field.type)]:
        raw.notes.append(
            Note(f"Not read, as the cells are neither numbers nor text: {format_names(unsupported_names)}.")
        )
    return raw


def serialize_raw_table(raw: RawTable) -> bytes:
    """Return a file from which `read_parquet` gives the headings, cells and declared categories of `raw`."""
    columns = [
        cells.cast(pa.string()).dictionary_encode() if heading in raw.declared.categories else cells
        for heading, cells in zip(raw.headings, raw.columns, strict=True)
    ]
    pq.write_table(pa.Table.from_arrays(columns, raw.headings), file := io.BytesIO())
    return file.getvalue()


def _read_columns(file: BinaryIO, metadata: pq.FileMetaData, names: list[str]) -> pa.Table:
    """Read the columns `names`, checking the unpacked size of their text before it is allocated."""
    try:
        table = pq.ParquetFile(file, metadata=metadata, read_dictionary=names).read(names)
    except OSError:  # Arrow cannot read delta-encoded text into a dictionary
        _check_decoded_size(parquet := pq.ParquetFile(file, metadata=metadata), names)
        table = parquet.read(names)
    table.validate(full=True)
    dictionary_chunks = [
        chunk for column in table.columns if pa.types.is_dictionary(column.type) for chunk in column.chunks
    ]
    check_unpacked_size(sum(map(_compute_decoded_size, dictionary_chunks)))
    return table


def _check_decoded_size(parquet: pq.ParquetFile, names: list[str]) -> None:
    """Decode the text among the columns `names` in batches that fit in memory, and check its total size."""
    text_names = {column.path for column in parquet.schema if column.physical_type == "BYTE_ARRAY"}.intersection(names)
    byte_count = 0
    for index in range(parquet.num_row_groups):
        max_row_bytes = max(1, parquet.metadata.row_group(index).total_byte_size)
        batch_size = max(1, MAX_UNPACKED_BYTES // 4 // max_row_bytes)
        for batch in parquet.iter_batches(batch_size, [index], list(text_names), use_threads=False):
            check_unpacked_size(byte_count := byte_count + batch.nbytes)


def estimate_memory(file: BinaryIO) -> int:
    with translate_errors(_DAMAGED_MESSAGE):
        return _check_declared_size(pq.read_metadata(file))


def _check_declared_size(metadata: pq.FileMetaData) -> int:
    """Check the sizes in `metadata` against the limits, and return the approximate peak memory in bytes."""
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    row_count = max(metadata.num_rows, sum(group.num_rows for group in groups))
    check_shape(row_count, metadata.num_columns)
    # Arrow aborts the process if asked about a damaged column chunk, so only whole groups are measured.
    check_unpacked_size(byte_count := sum(group.total_byte_size for group in groups))
    return byte_count + 24 * row_count * metadata.num_columns


def _compute_decoded_size(cells: pa.DictionaryArray) -> int:
    return pc.sum(pc.binary_length(cells.dictionary.cast(pa.string())).take(cells.indices)).as_py() or 0
