"""Matrices in a model file, and the check that reports a damaged field."""

import msgspec
import numpy as np

from gda.errors import GDAError
from gda.utils.array_types import Floats

_MAX_TEXT_MATRIX_SIZE = 10_000  # A matrix with more cells is written in Base64.


def serialize_matrix(matrix: Floats) -> msgspec.Raw:
    """Encode `matrix` as nested lists, or if it is large as little-endian doubles in Base64."""
    is_large = matrix.size > _MAX_TEXT_MATRIX_SIZE
    return msgspec.Raw(msgspec.json.encode(matrix.astype("<f8", copy=False).tobytes() if is_large else matrix.tolist()))


def deserialize_matrix(text: msgspec.Raw, column_count: int, row_count: int | None = None) -> Floats:
    decoded = msgspec.json.decode(text, type=bytes | list[list[float]])
    if isinstance(decoded, bytes):
        check_condition(column_count and len(decoded) % (8 * column_count) == 0, "a matrix has the wrong size")
        matrix = np.frombuffer(decoded, "<f8").reshape(-1, column_count)
    else:
        check_condition(all(len(row) == column_count for row in decoded), "a matrix has the wrong size")
        matrix = np.array(decoded, dtype=np.float64).reshape(len(decoded), column_count)
    check_condition(row_count in (None, len(matrix)), "a matrix has the wrong size")
    check_condition(np.isfinite(matrix).all(), "a matrix has a non-finite value")
    return matrix


def check_condition(condition: object, message: str) -> None:
    if not condition:
        raise GDAError(message, code="damaged_file")
