"""Child process that reads a file from stdin with pyreadstat, and pickles its shape, columns and metadata to stdout.

pyreadstat can crash on a damaged file, which would terminate every session if it ran in the server process. The
arguments are the name of pyreadstat's read function, the maximum cell count, and optionally an encoding.
"""

import io
import pickle
import sys
from typing import Any


def main(reader_name: str, max_cells: str, encoding: str | None = None) -> None:
    import numpy as np
    import pyreadstat

    contents = sys.stdin.buffer.read()

    def read_contents(**options: Any) -> Any:
        options |= {"encoding": encoding} if encoding else {}
        return getattr(pyreadstat, reader_name)(io.BytesIO(contents), output_format="dict", **options)

    metadata = read_contents(metadataonly=True, **({"user_missing": True} if reader_name == "read_sav" else {}))[1]
    row_count, max_rows = metadata.number_rows or 0, int(max_cells) // max(1, metadata.number_columns)
    columns = {}
    if row_count <= max_rows > 0:  # A file without a row count is read to one row past the limit.
        columns, read_metadata = read_contents(row_limit=row_count or max_rows + 1, disable_datetime_conversion=True)
        row_count = read_metadata.number_rows
    for name, cells in columns.items():
        if all(cell is None or isinstance(cell, float | int) for cell in cells):
            columns[name] = np.array(cells, dtype=float)
    pickle.dump(((row_count, metadata.number_columns), columns, vars(metadata)), sys.stdout.buffer)


if __name__ == "__main__":
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash must not write the user's data to disk
    main(*sys.argv[1:])
