"""Class and axis names that a user types in Explore, or that a link supplies."""

import unicodedata
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

MAX_CLASS_NAME_LENGTH, MAX_AXIS_NAME_LENGTH = 20, 40

# An empty name selects the default.
type ClassName = Annotated[str, Meta(max_length=MAX_CLASS_NAME_LENGTH)]
type AxisName = Annotated[str, Meta(max_length=MAX_AXIS_NAME_LENGTH)]

# Bidirectional controls, which would reorder the text that follows a name.
_BIDI_CONTROL_CLASSES = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")


def normalize_name(text: str) -> str:
    """Return `text` with single spaces, and without control characters."""
    characters = (
        " " if unicodedata.category(c) in ("Cc", "Cs") or unicodedata.bidirectional(c) in _BIDI_CONTROL_CLASSES else c
        for c in text
    )
    return " ".join("".join(characters).split())


def resolve_names(custom_names: Sequence[str], default_names: Sequence[str]) -> tuple[str, ...]:
    """Return a distinct name for each of `default_names`: its custom name unless empty, numbered if it is repeated."""
    names: list[str] = []
    for custom_name, default_name in zip(custom_names, default_names, strict=False):
        name = normalize_name(custom_name) or default_name
        while name in names:
            name += f" ({len(names) + 1})"
        names.append(name)
    return tuple(names)


def replace_name(names: Sequence[str], index: int, text: str, max_length: int) -> tuple[str, ...]:
    """Return `names` with the item at `index` set to `text`, normalized and truncated to `max_length`."""
    return (*names[:index], normalize_name(text)[:max_length], *names[index + 1 :])
