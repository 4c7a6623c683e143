"""Detection of a revised file, which keeps the settings of the file that it replaces."""

from gda.errors import GDAError
from gda.study.source_files import TableSource

PASTED_FILE_NAME = "Pasted cells.txt"


def is_revision(new: TableSource | None, old: TableSource | None) -> bool:
    """Return whether `new`, which is parsed with the options of `old`, has the same name and the same columns.

    Every pasted table has the same name, so one is a revision only if its text is identical.
    """
    if new is None or old is None or new.file.name != old.file.name:
        return False
    if new.file.digest == old.file.digest:
        return True
    try:
        return new.file.name != PASTED_FILE_NAME and (old.file.is_absent or new.table.columns == old.table.columns)
    except GDAError:
        return False
