"""Reader for SPSS, Stata and SAS files, with their value labels, missing values, date formats and case weights."""

import pickle
import re
import subprocess
import sys
from dataclasses import replace
from math import inf, isnan
from typing import Any, BinaryIO

import pandas as pd

from gda.data.column import normalize_text
from gda.data.parse_options import ParseOptions
from gda.data.readers import readstat_worker
from gda.data.readers.dates import find_date_format
from gda.data.readers.raw_table import RawTable, check_shape, translate_errors
from gda.data.readers.spss_weights import find_weight_variable
from gda.data.readers.variables import VariableMetadata, read_variables
from gda.errors import Note
from gda.limits import MAX_UNPACKED_BYTES
from gda.utils.formatting import quote_name

# The program name and pyreadstat function for each file signature.
READERS_BY_SIGNATURE = {
    rb"\$FL[23]": ("SPSS", "read_sav"),
    rb".{0,200}ASCII SPSS PORT FILE": ("SPSS", "read_por"),
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": ("Stata", "read_dta"),
    rb"\0{12}\xc2\xea\x81\x60": ("SAS", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("SAS", "read_xport"),
}
_CELL_BYTES = 32  # pyreadstat makes a Python object of every cell


def read_statistics_file(file: BinaryIO, parse_options: ParseOptions) -> RawTable:
    """Read `file` in a child process. Raises `GDAError` if it is damaged or exceeds a size limit."""
    # All but old files declare their encoding, so only a non-default encoding is passed on.
    encoding = [] if parse_options.encoding == ParseOptions().encoding else [parse_options.encoding]
    contents = file.read()
    program, _ = _find_reader(contents)
    _, columns, header = _run_worker(contents, MAX_UNPACKED_BYTES // _CELL_BYTES, *encoding)
    entries = (_build_metadata(program, header, name) for name in columns)
    metadata = {index: entry for index, entry in enumerate(entries) if entry != VariableMetadata()}
    raw = read_variables(pd.DataFrame(columns, copy=False), metadata, parse_options)
    numeric_names = [name for name in columns if header["readstat_variable_types"][name] != "string"]
    if program == "SPSS" and columns and (weight := find_weight_variable(contents, numeric_names)):
        raw.declared = replace(raw.declared, ignored_columns=(*raw.declared.ignored_columns, normalize_text(weight)))
        text = f"SPSS weights the cases by {quote_name(weight)}. Here the rows are unweighted: each counts once."
        raw.notes.append(Note(text))
    return raw


def estimate_memory(file: BinaryIO) -> int:
    contents = file.read()
    (row_count, column_count), *_ = _run_worker(contents, 0)
    return 2 * len(contents) + (_CELL_BYTES + 8) * (row_count * column_count or len(contents) // 8)


def _find_reader(contents: bytes) -> tuple[str, str]:
    return next(
        reader for signature, reader in READERS_BY_SIGNATURE.items() if re.match(signature, contents, re.DOTALL)
    )


def _build_metadata(program: str, header: dict[str, Any], name: str) -> VariableMetadata:
    bounds = [(entry["lo"], entry["hi"]) for entry in header["missing_ranges"].get(name, ())]
    return VariableMetadata(
        value_labels=header["variable_value_labels"].get(name, {}),
        missing_codes=tuple(lower for lower, upper in bounds if lower == upper),
        missing_ranges=tuple(
            (_convert_bound(lower, -inf), _convert_bound(upper, inf)) for lower, upper in bounds if lower != upper
        ),
        date_format=find_date_format(program, header["original_variable_types"].get(name)),
    )


def _convert_bound(bound: float, infinity: float) -> float:
    """Return `infinity` for SPSS's LOWEST and HIGHEST, which pyreadstat reports as NaN or an extreme float."""
    return infinity if isnan(bound) or abs(bound) > 1e308 else bound


def _run_worker(contents: bytes, max_cells: int, *encoding: str) -> Any:
    """Return the table's checked shape, its columns, and the attributes of pyreadstat's metadata."""
    program, reader_name = _find_reader(contents)
    command = [sys.executable, "-P", readstat_worker.__file__, reader_name, str(max_cells), *encoding]
    with translate_errors(
        f"The {program} file is damaged, or its text is in another encoding. Save it again, or save the table as CSV."
    ):
        process = subprocess.run(command, input=contents, capture_output=True, check=True, timeout=120)
        output = pickle.loads(process.stdout)  # Trusted: `readstat_worker` wrote this pickle.
    row_count, column_count = output[0]
    check_shape(row_count, column_count, _CELL_BYTES)
    return output
