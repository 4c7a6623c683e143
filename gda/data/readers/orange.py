"""Parser for the three header rows of Orange's text format: names, types and roles."""

import re
from itertools import zip_longest

from gda.data.column import normalize_text
from gda.data.readers.raw_table import ColumnDeclarations, Row

_TYPE = re.compile(r"[cdst]|continuous|discrete|string|time")
_ROLES = re.compile(r"((c|class|m|meta|i|ignore|w|weight|\S+=\S+)( |$))*")


def parse_declarations(leading_rows: list[Row]) -> ColumnDeclarations | None:
    """Return the declarations in the first three rows, or None if they are not an Orange header."""
    if len(leading_rows) < 4 or not all(map(_ROLES.fullmatch, leading_rows[2])) or leading_rows[1] == leading_rows[2]:
        return None
    # A discrete column may list its values in place of its type.
    if not any(map(_TYPE.fullmatch, leading_rows[1])) or not all(
        _TYPE.fullmatch(t) or " " in t or not t for t in leading_rows[1]
    ):
        return None
    columns = [
        (normalize_text(name), column_type, set(roles.split()))
        for name, column_type, roles in zip_longest(*leading_rows[:3], fillvalue="")
    ]
    return ColumnDeclarations(
        label=next((name for name, _, roles in columns if roles & {"c", "class"}), None),
        categories=frozenset(
            name for name, column_type, _ in columns if column_type in ("d", "discrete") or " " in column_type
        ),
        ignored_columns=tuple(
            name for name, _, roles in columns if name and roles & {"m", "meta", "i", "ignore", "w", "weight"}
        ),
    )
