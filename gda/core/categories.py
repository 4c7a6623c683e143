"""Detection of categorical columns, and the encoding and matching of their levels."""

import unicodedata
from typing import Any

import numpy as np

from gda.core.labels import is_missing
from gda.errors import GDAError
from gda.utils.array_types import Floats
from gda.utils.formatting import quote_name

type Levels = tuple[str, ...]


def is_categorical(column: Any) -> bool:
    """Return whether a pandas column of text, booleans or objects is categorical. Mostly numeric text is not."""
    if column.dtype.kind == "b" or hasattr(column, "cat"):
        return True
    values = [value for value in column.iloc[:: len(column) // 1000 + 1].tolist() if not is_missing(value)]
    return 2 * sum(_parse_float(value) is None for value in values) > len(values)


def encode_levels(column: Any) -> tuple[Floats, Levels]:
    """Encode a pandas column of n cells.

    Returns each cell's level index (n,), with NaN for a missing value, and the sorted levels. Raises `GDAError` if a
    cell is unhashable.
    """
    try:
        value_indices, unique_values = column.factorize()
    except TypeError as error:
        raise GDAError(
            f"Column {quote_name(column.name)} holds lists or other containers. Give each cell one value.",
            code="invalid_feature",
        ) from error
    texts = [*map(_format_level, unique_values.tolist()), ""]  # A missing value has the index −1.
    level_indices = {level: float(index) for index, level in enumerate(sorted(set(texts) - {""}))}
    return np.array([level_indices.get(text, np.nan) for text in texts])[value_indices], tuple(level_indices)


def match_levels(values: Levels, levels: Levels, accepts_indices: bool = False) -> Floats:
    """Return the index of each of `values` among `levels`, or NaN, followed by a NaN for missing cells.

    Other programs read “TRUE” as a boolean and “01” as a number, so such forms match unless two levels share one.
    """
    keys = list(map(_normalize_level, levels))
    indices: dict[str | float, int] = {float(index): index for index in range(len(levels))} if accepts_indices else {}
    indices |= {key: index for index, key in enumerate(keys) if keys.count(key) == 1}
    indices |= {level: index for index, level in enumerate(levels)}
    return np.array([*(indices.get(value, indices.get(_normalize_level(value), np.nan)) for value in values), np.nan])


def is_numeral(level: str) -> bool:
    """Return whether `level` denotes a number or a boolean."""
    return isinstance(_normalize_level(level), float)


def _format_level(value: Any) -> str:
    if is_missing(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value).strip())


def _parse_float(value: Any) -> float | None:
    try:
        return None if isinstance(value, bool | np.bool_) else float(value)
    except TypeError, ValueError, OverflowError:
        return None


def _normalize_level(level: str) -> str | float:
    number = {"false": 0.0, "true": 1.0}.get(level.lower(), _parse_float(level))
    return " ".join(level.split()) if number is None else number
