"""The case weight variable of an SPSS file, which pyreadstat does not report."""

import re
import struct
from collections.abc import Sequence

_HEADER_BYTES = 176
_VARIABLE_RECORD = 2
# A portable file's variable count, its optional precision, and the length of the weight's name, all in base 30.
_PORTABLE_WEIGHT = re.compile(rb"SPSSPORT.*?4[0-9A-T]+/(?:5[0-9A-T]+/)?(?:6([0-9A-T]+)/|7)", re.DOTALL)


def find_weight_variable(contents: bytes, numeric_names: Sequence[str]) -> str | None:
    """Return the name of the weight variable, if any. `numeric_names` lists the numeric variables in file order."""
    if not contents.startswith(b"$FL"):
        header = contents[:4096].translate(None, b"\r\n")
        if (match := _PORTABLE_WEIGHT.search(header)) and match[1]:
            name = header[match.end() :][: int(match[1], 30)].decode("latin-1")
            return name if name in numeric_names else None
        return None
    byte_order = "<" if contents[64] else ">"  # the layout code is 2 or 3
    (weight_index,) = struct.unpack_from(f"{byte_order}i", contents, 76)
    # `weight_index` counts variable records from 1, and a string has one record for every 8 bytes.
    offset, numeric_count = _HEADER_BYTES, 0
    for record_index in range(1, weight_index + 1):
        record_type, string_width, has_label, missing_count = struct.unpack_from(f"{byte_order}4i", contents, offset)
        if record_type != _VARIABLE_RECORD:
            break
        if string_width == 0:
            if record_index == weight_index:
                return numeric_names[numeric_count]
            numeric_count += 1
        offset += 32
        if has_label:
            (label_length,) = struct.unpack_from(f"{byte_order}I", contents, offset)
            offset += 4 + (label_length + 3) // 4 * 4
        offset += 8 * abs(missing_count)
    return None
