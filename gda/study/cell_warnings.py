"""Warnings about cells of a test or prediction file that the model treats as missing values."""

import numpy as np

from gda.data.cases import Cases, describe_cell_error
from gda.errors import Note
from gda.utils.formatting import format_count, format_names

_INVALID_REASONS = ("not a number", "a value not seen in training")
_MAX_EXAMPLES = 3


def build_cell_warnings(cases: Cases) -> list[Note]:
    """Return notes on the empty columns of `cases`, and on invalid numbers and unseen categories."""
    notes = []
    if empty_columns := [cases.columns[j] for j in np.flatnonzero(cases.missing_mask.all(axis=0))]:
        notes.append(Note(f"No row has a usable value for {format_names(empty_columns)}."))
    cell_errors = cases.find_row_errors(np.asarray(cases.missing_mask.any(axis=1)))
    if len(invalid_cells := cell_errors[[reason.startswith(_INVALID_REASONS) for reason in cell_errors["reason"]]]):
        examples = invalid_cells.drop_duplicates("column")[:_MAX_EXAMPLES].itertuples(index=False)
        locations = "; ".join(
            f"on line {line_number:,}, {describe_cell_error(*cell_error)}" for line_number, *cell_error in examples
        )
        notes.append(
            Note(
                f"In {format_count(len(invalid_cells), 'row')}, a cell that cannot be used is treated as a "
                f"missing value: {locations}."
            )
        )
    return notes
